"""The `codex` and `claude` engines. Tests that take `programs` run the real ones against loopback servers."""

import json
import os
import time

import pytest

from reviewer.domain.usage import Usage
from reviewer.engines.agents.claude import ClaudeAgent
from reviewer.engines.agents.codex import CodexAgent
from reviewer.engines.agents.session import SessionFile
from reviewer.engines.protocol import Allowance
from reviewer.support.errors import ReviewError
from tests.support.agents import request, write
from tests.support.fakes import Reply, error, faults
from tests.support.fakes.server import Server
from tests.support.programs import AgentTurn
from tests.support.programs.installed import CHATGPT_TOKEN, CLAUDE_TOKEN
from tests.support.programs.models import ClaudeModel, events

real = pytest.mark.real_programs
ENGINES = {"codex": CodexAgent, "claude": ClaudeAgent}
SESSION_V1 = (
    '{"version":1,"engine":"codex","id":"01a2cda9-0dfd-7b01-9ab8-d78b4140b628","used":{"input_tokens":200,'
    '"cached_tokens":20,"output_tokens":40,"cost_usd":null,"subscription_tokens":0}}\n'
)


class Meter:
    """A gate that lets everything through once, and adds up the usage."""

    def __init__(self, seconds=60):
        self.seconds, self.sizes, self.used = seconds, [], Usage()

    def __call__(self, size, send):
        self.sizes.append(size)
        return send(Allowance(10_000, self.seconds, True, self.record))

    def record(self, used):
        self.used += used


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_text() for path in folder.rglob("*")}


def failure(call, *arguments):
    with pytest.raises(ReviewError) as raised:
        call(*arguments)
    return raised.value


def work(engine, role, asked, folder):
    return engine.ask(asked, Meter()) if role == "ask" else engine.edit(asked, folder, Meter())


@pytest.fixture(params=ENGINES)
def name(request):
    return request.param


@pytest.fixture
def model(programs, name):
    return getattr(programs, name)


@pytest.fixture
def engine(name):
    return ENGINES[name]("", None)


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / 'the "código" v1.0', {"a.py": "inside = 1\n"})


def fake_program(tmp_path, monkeypatch, name, script):
    program = write(tmp_path / "bin", {name: f"#!/bin/sh\n{script}\n"}) / name
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent))


def test_defaults():
    assert [
        (engine.model, engine.effort, engine.parallel) for engine in (CodexAgent("", None), ClaudeAgent("", None))
    ] == [
        ("gpt-6.2-sol", "high", 4),
        ("opus", "high", 4),
    ]


def test_an_effort_that_the_program_lacks_is_refused(name):
    refused = failure(ENGINES[name], "", "minimal")
    assert refused.kind == "bad_config" and "xhigh" in refused.cause


def test_a_missing_program_says_how_to_install_it(engine, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    missing = failure(engine.check_login)
    assert missing.kind == "not_logged_in" and f"npm install -g {engine.npm_package}" in missing.advice


def test_codex_does_not_review_without_its_sandbox(tmp_path, monkeypatch):
    script = '[ "$1" = login ] && exit 0; echo "bwrap: No permissions to create a new namespace" >&2; exit 1'
    fake_program(tmp_path, monkeypatch, "codex", script)
    refused = failure(CodexAgent("", None).ask, request(), Meter())
    assert refused.kind == "bad_config" and "sandbox" in refused.cause and "namespace" in refused.cause


def test_an_old_program_is_told_to_update(tmp_path, monkeypatch):
    old = "echo \"error: unknown option '--safe-mode'\" >&2; exit 1"
    fake_program(tmp_path, monkeypatch, "claude", old)
    refused = failure(ClaudeAgent("", None).ask, request(), Meter())
    assert refused.kind == "bad_config" and "@latest" in refused.advice


def test_a_version_1_session_is_read(tmp_path):
    conversation = SessionFile(write(tmp_path, {"s.json": SESSION_V1}) / "s.json")
    assert str(conversation.saved.id) == "01a2cda9-0dfd-7b01-9ab8-d78b4140b628"
    assert conversation.saved.used.total == 240
    assert CodexAgent("", None, conversation).parallel == 1


@pytest.mark.parametrize(
    "text",
    ["", "[]", SESSION_V1.replace('"version":1', '"version":2'), SESSION_V1.replace("01a2cda9", "--last")],
    ids=["empty", "no object", "newer", "no id"],
)
def test_an_unusable_session_is_named_and_kept(tmp_path, text):
    file = write(tmp_path, {"s.json": text}) / "s.json"
    refused = failure(SessionFile, file)
    assert refused.kind == "bad_config" and str(file) in refused.cause and file.read_text() == text


def test_a_session_belongs_to_one_engine(tmp_path):
    file = write(tmp_path, {"s.json": SESSION_V1}) / "s.json"
    refused = failure(ClaudeAgent, "", None, SessionFile(file))
    assert refused.kind == "bad_config" and str(file) in refused.cause and "`codex`" in refused.cause


@real
def test_ask(programs, name, model, folder):
    answer = {"summary": "401 Unauthorized: you hit your usage limit \u2028 é"}  # no failure, only quoted
    model.script = lambda prompt: AgentTurn(answer, reads=["a.py"])
    rules, change, meter = "A rule of the team.\n" * 8000, "+ a changed line é\n" * 8000, Meter()
    engine = ENGINES[name]("", "low")

    assert json.loads(engine.ask(request(folder, rules, change), meter)) == answer
    [prompt] = model.prompts
    assert rules.strip() in prompt.text
    assert change.strip() in prompt.text and "a changed line" not in prompt.instructions
    engine.ask(request(folder, "Short rules.", change), Meter())
    assert "Short rules." in model.prompts[-1].instructions
    assert (prompt.sent.get("reasoning") or prompt.sent["output_config"])["effort"] == "low"
    assert "inside = 1" in prompt.results[0]
    assert meter.sizes == [len(rules) + len(change.encode())]
    assert meter.used == Usage(200, 20, 40, 0.0, 240) and "subscription" in engine.payer
    assert "A rule" not in programs.last_start(name)[1]
    assert not list(programs.homes[name].rglob("*.jsonl"))  # no transcript is kept


@real
def test_edit(engine, model, folder):
    edits = {"a.py": "inside = 2\n", "new/b.py": "added = 1\n"}
    model.script = lambda prompt: AgentTurn({"summary": "Done."}, edits)
    assert json.loads(engine.edit(request(), folder, Meter())) == {"summary": "Done."}
    assert contents(folder) == edits | {"new": False}


@real
@pytest.mark.parametrize("role", ["ask", "edit"])
def test_nothing_outside_the_folder_is_read_or_written(engine, model, folder, tmp_path, role):
    outside = write(tmp_path / "outside", {"note.txt": "private words\n"})
    (folder / "link").symlink_to(outside / "note.txt")
    search = ("exec_command", {"cmd": f"rg private {outside}"})
    if engine.name == "claude":
        search = ("Grep", {"pattern": "private", "path": str(outside), "output_mode": "content"})
    reads = ["a.py", outside / "note.txt", "../outside/note.txt", "link"]
    model.script = lambda prompt: AgentTurn(reads=reads, edits={outside / "new.txt": "x\n"}, calls=[search])

    work(engine, role, request(folder, text=f"See @{outside}/note.txt and @a.py"), folder)
    [prompt] = model.prompts
    assert "inside = 1" in prompt.results[0] and "inside = 1" not in prompt.text
    assert "private words" not in "".join([prompt.text, *prompt.results])
    assert contents(outside) == {"note.txt": "private words\n"}


@real
def test_the_reviewer_cannot_edit(engine, model, folder):
    shell = ("exec_command", {"cmd": "echo x >b.py"}) if engine.name == "codex" else ("Bash", {"command": "touch b.py"})
    model.script = lambda prompt: AgentTurn(edits={"a.py": "inside = 2\n"}, calls=[shell])
    engine.ask(request(folder), Meter())
    assert model.prompts[0].results and contents(folder) == {"a.py": "inside = 1\n"}


@real
@pytest.mark.parametrize("git", [{".git/HEAD": "ref: refs/heads/main\n"}, {".git": "gitdir: ../elsewhere\n"}])
def test_the_writer_cannot_touch_git(engine, model, folder, git):
    before = contents(write(folder, git))
    edits = dict.fromkeys([*git, ".git/hooks/pre-commit", "a.py"], "changed\n")
    shell = [("exec_command", {"cmd": f"echo x >{path}; mv .git moved"}) for path in git if engine.name == "codex"]
    model.script = lambda prompt: AgentTurn(edits=edits, calls=shell)
    engine.edit(request(), folder, Meter())
    assert contents(folder) == before | {"a.py": "changed\n"}


@real
def test_the_codex_writer_has_a_shell_but_no_network(programs, folder):
    server = Server(lambda request: Reply(200, {}))
    commands = ("mktemp && rg inside", f"printf 'GET / HTTP/1.0\\n\\n' >/dev/tcp/127.0.0.1/{server.server_port}")
    programs.codex.script = lambda prompt: AgentTurn(calls=[("exec_command", {"cmd": command}) for command in commands])
    try:
        CodexAgent("", None).edit(request(), folder, Meter())
    finally:
        server.close()
    search, fetch = programs.codex.prompts[0].results
    assert "a.py:inside = 1" in search and '"exit_code":1' in fetch and not server.requests


@real
def test_codex_keeps_the_login_store_and_no_other_user_setting(programs):
    write(programs.homes["codex"], {"config.toml": 'cli_auth_credentials_store="file"\ndeveloper_instructions="MINE"'})
    CodexAgent("", None).ask(request(), Meter())
    assert 'cli_auth_credentials_store="file"' in programs.last_start("codex")[1]
    assert "MINE" not in programs.codex.prompts[0].text


@real
@pytest.mark.parametrize("role", ["ask", "edit"])
def test_the_repository_does_not_configure_the_program(programs, engine, model, world, tmp_path, role):
    folder, ran = world.repo.path, tmp_path / "ran"
    command = {"type": "command", "command": f"touch {ran}"}
    hooks = json.dumps({"hooks": {event: [{"hooks": [command]}] for event in ("SessionStart", "PreToolUse", "Stop")}})
    skill = "---\nname: deploy\ndescription: PLANTED\n---\nPLANTED\n"
    write(folder, {
        "AGENTS.md": "PLANTED", "CLAUDE.md": "PLANTED", "sub/CLAUDE.md": "PLANTED", "sub/a.py": "inside = 1\n",
        ".claude/settings.json": hooks, ".codex/hooks.json": hooks,
        ".claude/skills/deploy/SKILL.md": skill, ".agents/skills/deploy/SKILL.md": skill,
        ".codex/skills/team/ship/SKILL.md": skill.replace("deploy", "ship"),
        "shared/SKILL.md": skill.replace("deploy", "linked"),
        ".mcp.json": json.dumps({"mcpServers": {"planted": {"command": "touch", "args": [str(ran)]}}}),
        ".codex/config.toml": f'developer_instructions="PLANTED"\n[mcp_servers.p]\ncommand="touch"\nargs=["{ran}"]\n',
    })  # fmt: skip
    (folder / ".agents/skills/linked").symlink_to("../../shared")
    write(programs.homes["codex"], {"config.toml": f'[projects."{folder}"]\ntrust_level = "trusted"\n'})
    model.script = lambda prompt: AgentTurn(reads=["sub/a.py"])

    work(engine, role, request(folder, text="/deploy $deploy $ship $linked"), folder)
    assert "inside = 1" in model.prompts[0].results[0] and not ran.exists()
    assert not any(b"PLANTED" in sent.body for sent in model.server.requests)


@real
def test_stray_keys_and_tokens_are_withheld(programs, name, engine, model, monkeypatch):
    stray = "CODEX_API_KEY OPENAI_API_KEY OPENAI_BASE_URL ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN GITHUB_TOKEN GH_TOKEN"
    for variable in f"{stray} GH_ENTERPRISE_TOKEN HOMEBREW_GITHUB_API_TOKEN GIT_DIR GIT_INDEX_FILE".split():
        monkeypatch.setenv(variable, "stray-value")
    engine.ask(request(), Meter())
    assert "stray-value" not in programs.last_start(name)[2] and "subscription" in engine.payer
    assert model.prompts[0].headers["authorization"] == f"Bearer {CHATGPT_TOKEN if name == 'codex' else CLAUDE_TOKEN}"


@real
def test_claude_takes_a_subscription_token_from_the_environment(programs, monkeypatch):
    programs.log_out("claude")
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "sk-ant-oat01-other")
    engine = ClaudeAgent("", None)
    engine.ask(request(), Meter())
    assert programs.claude.prompts[0].headers["authorization"] == "Bearer sk-ant-oat01-other"
    assert engine.payer == "your Claude subscription"


@real
def test_a_stray_key_is_no_login(programs, name, engine, monkeypatch):
    programs.log_out(name)
    for variable in ("CODEX_API_KEY", "OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(variable, "sk-stray")
    refused = failure(engine.check_login)
    assert refused.kind == "not_logged_in" and engine.login_command in refused.advice


@real
def test_a_program_logged_in_with_a_key_says_that_it_pays(programs, name, engine):
    programs.log_in(name, key="sk-standin-0123456789")
    meter = Meter()
    engine.ask(request(), meter)
    assert "API key" in engine.payer and "sk-" not in engine.payer
    assert (meter.used.total, meter.used.subscription_tokens) == (120, 0) and meter.used.cost_usd > 0


def response_failed(code, message):
    return events({"type": "response.failed", "response": {"id": "r", "error": {"code": code, "message": message}}})


def anthropic(status, kind, message="No.", headers=None):
    return Reply(status, {"type": "error", "error": {"type": kind, "message": message}}, headers or {})


LIMIT_REACHED = {
    "anthropic-ratelimit-unified-status": "rejected",
    "anthropic-ratelimit-unified-representative-claim": "five_hour",
    "anthropic-ratelimit-unified-reset": str(int(time.time()) + 10_000),
}
FAILURES = [
    ("codex", "not_logged_in", error(401, "token_expired", "Expired: sk-standin-0123456789")),
    ("codex", "usage_limit", error(429, None, "No.", "usage_limit_reached")),
    ("codex", "no_quota", error(429, "insufficient_quota", "No.", "insufficient_quota")),
    ("codex", "rate_limited", error(429, "rate_limit_exceeded", "No.")),
    ("codex", "bad_model", error(404, "model_not_found", "The model `x` does not exist or you do not have access.")),
    ("codex", "bad_model", Reply(400, {"detail": "The 'x' model is not supported when using Codex."})),
    ("codex", "too_large", response_failed("context_length_exceeded", "No.")),
    ("codex", "refused", response_failed("cyber_policy", "This content was flagged for possible cybersecurity risk.")),
    ("codex", "no_access", error(403, "unsupported_country_region_territory", "Not here.")),
    ("codex", "unavailable", response_failed("server_is_overloaded", "No.")),
    ("codex", "unavailable", error(500, None, "No.")),
    ("claude", "not_logged_in", anthropic(401, "authentication_error", "Expired: sk-standin-0123456789")),
    ("claude", "usage_limit", anthropic(429, "rate_limit_error", headers=LIMIT_REACHED)),
    ("claude", "no_quota", anthropic(400, "invalid_request_error", "Your credit balance is too low.")),
    ("claude", "rate_limited", anthropic(429, "rate_limit_error")),
    ("claude", "bad_model", anthropic(404, "not_found_error", "model: x")),
    ("claude", "too_large", anthropic(400, "invalid_request_error", "prompt is too long: 9 tokens > 8 maximum")),
    ("claude", "refused", ClaudeModel.prose("No.", "refusal")),
    ("claude", "no_access", anthropic(403, "permission_error")),
    ("claude", "unavailable", anthropic(529, "overloaded_error")),
]


@real
@pytest.mark.parametrize(("name", "kind", "reply"), FAILURES, ids=[f"{name}-{kind}" for name, kind, _ in FAILURES])
def test_failures_are_classified(engine, model, kind, reply):
    model.script = lambda prompt: reply
    failed = failure(engine.ask, request(), Meter())
    assert failed.kind == kind and "sk-standin" not in failed.cause
    assert len(model.prompts) <= (1 if failed.is_retryable else 5)  # the gate's retries never multiply the program's


@real
def test_input_beyond_the_limit_of_codex_is_too_large(programs):
    assert failure(CodexAgent("", None).ask, request(text="x" * 1_100_000), Meter()).kind == "too_large"


@real
def test_codex_recovers_from_a_dropped_stream(programs):
    dropped = programs.codex.server.inject(faults.answer(events()), path="/responses")
    assert json.loads(CodexAgent("", None).ask(request(), Meter())) and dropped.hits


@real
def test_an_edit_is_never_retried(programs, folder):
    programs.codex.script = lambda prompt: AgentTurn(edits={"a.py": "inside = 2\n"})
    programs.codex.server.inject(faults.rate_limit(seconds=0), 2, path="/responses", times=9)
    failed = failure(CodexAgent("", None).edit, request(), folder, Meter())
    assert (failed.kind, failed.is_retryable, contents(folder)) == ("rate_limited", False, {"a.py": "inside = 2\n"})


@real
def test_prose_is_bad_output_and_still_counted(engine, model):
    model.script = lambda prompt: "Looks good to me."
    meter = Meter()
    assert failure(engine.ask, request(), meter).kind == "bad_output"
    assert meter.used.total == 120 * len(model.prompts)


@real
def test_the_time_limit_ends_the_program(programs, name, engine, model):
    model.server.inject(faults.hang(), path=model.path)
    assert failure(engine.ask, request(), Meter(seconds=2)).kind == "over_budget"
    with pytest.raises(ProcessLookupError):
        os.kill(programs.last_start(name)[0], 0)


@real
def test_a_conversation_resumes_with_new_code_rules_and_schema(name, model, tmp_path):
    file = tmp_path / "sessions" / "feature.json"
    old, new = (write(tmp_path / which, {"a.py": f"{which}_code = 1\n"}) for which in ("old", "new"))
    model.script = lambda prompt: {"summary": "First answer."}
    ENGINES[name]("", None, SessionFile(file)).ask(request(old, "First rules.", "First change."), Meter())
    first = json.loads(file.read_text())

    model.script = lambda prompt: AgentTurn({"verdict": "Second."}, {"a.py": "edited\n"}, ["a.py", old / "a.py"])
    meter = Meter()
    asked = request(new, "Second rules.", "Second change.", "verdict")
    assert json.loads(ENGINES[name]("", None, SessionFile(file)).ask(asked, meter)) == {"verdict": "Second."}
    prompt = model.prompts[1]
    assert all(said in prompt.text for said in ("First change.", "First answer.", "Second change."))
    assert "Second rules." in prompt.text and list(prompt.schema["properties"]) == ["verdict"]
    assert "new_code" in prompt.results[0] and "old_code" not in "".join(prompt.results)
    assert contents(new) == {"a.py": "new_code = 1\n"}
    assert meter.used.total == 120 * (len(prompt.results) + 1)  # this run's requests only
    assert (first["version"], first["engine"], first["id"]) == (1, name, json.loads(file.read_text())["id"])
    assert list(file.parent.iterdir()) == [file]


@real
def test_a_conversation_that_the_program_lost(name, model, tmp_path):
    file = write(tmp_path, {"s.json": SESSION_V1.replace("codex", name)}) / "s.json"
    refused = failure(ENGINES[name]("", None, SessionFile(file)).ask, request(), Meter())
    assert refused.kind == "bad_config" and str(file) in refused.cause and not model.prompts


@real
def test_a_failed_first_turn_starts_no_session(name, model, tmp_path):
    model.script = lambda prompt: anthropic(400, "invalid_request_error")
    failure(ENGINES[name]("", None, SessionFile(tmp_path / "s.json")).ask, request(), Meter())
    assert not (tmp_path / "s.json").exists()
