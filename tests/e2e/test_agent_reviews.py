"""`diff` on the real `codex`, `claude` and `llama-server`."""

import json
import signal
import subprocess
import threading

import pytest

from reviewer.engines.agents.claude import ClaudeAgent
from reviewer.engines.agents.codex import CodexAgent
from tests.support.agents import write
from tests.support.fakes import BUG, faults
from tests.support.fakes.model import FINDING_ID
from tests.support.programs import AgentTurn, llama_server

real = pytest.mark.real_programs
ENGINES = {"codex": CodexAgent, "claude": ClaudeAgent}


@pytest.fixture(params=ENGINES)
def name(request):
    return request.param


@pytest.fixture
def model(programs, name):
    return getattr(programs, name)


def reviews(verdict="confirmed", reads=()):
    finding = {"path": "deploy.py", "line": 8, "quote": BUG, "title": "Off by one", "severity": "high"}

    def script(prompt):
        if prompt.kind == "find":
            return AgentTurn({"findings": [finding]}, reads=reads)
        return {"verdicts": [{"id": id_, "verdict": verdict} for id_ in set(FINDING_ID.findall(prompt.text))]}

    return script


def kinds(model):
    return [prompt.kind for prompt in model.prompts]


@real
def test_diff_reviews_on_a_subscription(world, programs, name, model):
    world.open_buggy_pull({".gitignore": "ignored.txt\n"})
    write(world.repo.path, {".env": "private words\n", "ignored.txt": "private words\n"})
    model.script = reviews(reads=["deploy.py", ".env", "ignored.txt", world.repo.path / ".env"])
    run = world.cli("diff", "--engine", name, "--format", "json", env=programs.env)

    result = json.loads(run.stdout)
    assert (run.code, result["status"], result["usage"]["cost_usd"]) == (0, "reviewed", 0)
    assert [(finding["path"], finding["line"]) for finding in result["findings"]] == [("deploy.py", 8)]
    assert kinds(model) == ["find", "judge"] and "CUTOFF_HOUR = 15" in model.prompts[0].results[0]
    assert not any(b"private words" in sent.body for sent in model.server.requests)
    assert name in run.stderr and "subscription" in run.stderr and not world.model.calls


@real
def test_diff_lets_the_other_vendor_judge(world, programs):
    world.open_buggy_pull()
    programs.codex.script, programs.claude.script = reviews(), reviews("refuted")
    run = world.cli("diff", "--engine", "codex", "--verify-engine", "claude", "--format", "json", env=programs.env)
    assert (run.code, json.loads(run.stdout)["findings"]) == (0, [])
    assert (kinds(programs.codex), kinds(programs.claude)) == (["find"], ["judge"])


@real
def test_diff_without_a_key_takes_a_logged_in_codex(world, programs):
    world.open_buggy_pull()
    programs.codex.script = reviews()
    env = programs.env | {"OPENAI_BASE_URL": ""}  # with a server, no command chooses Codex
    run = world.cli("diff", key=None, env=env)
    assert run.code == 0 and "deploy.py:8" in run.stdout and "ChatGPT subscription" in run.log

    programs.log_out("codex")
    run = world.cli("diff", key=None, env=env)
    assert run.code == 3 and "codex login" in run.log and "OPENAI_API_KEY" in run.log


@real
def test_ctrl_c_stops_the_program(world, programs, name, model):
    world.forks = False
    world.open_buggy_pull()
    asked = threading.Event()
    model.server.inject(faults.hang(after_effect=True), path=model.path)
    model.script = lambda prompt: asked.set() or {}
    job = world.start_cli("diff", "--engine", name, env=programs.env)
    assert asked.wait(60)
    job.send_signal(signal.SIGINT)
    run = job.finish(timeout=10)

    assert run.code in (130, -signal.SIGINT) and "Traceback" not in run.log
    state = ["ps", "-o", "stat=", "-p", str(programs.last_start(name)[0])]
    assert subprocess.run(state, capture_output=True, text=True).stdout.strip()[:1] in ("", "Z")
    assert not list((programs.root / "tmp").glob("codex-review-*"))


@real
def test_codex_finds_and_the_api_judges(world, programs):
    world.open_buggy_pull()
    programs.codex.script = reviews()
    run = world.cli("diff", "--engine", "codex", "--verify-engine", "openai", "--format", "json", env=programs.env)
    assert (run.code, json.loads(run.stdout)["findings"][0]["verified"]) == (0, True)
    assert [call.kind for call in world.model.calls] == ["judge"]


@real
def test_diff_reviews_on_a_real_local_model(world, tmp_path):
    """The protocol only: a model this small finds nothing of use."""
    world.open_buggy_pull()
    with llama_server(tmp_path) as url:
        flags = ("--engine", "chat", "--base-url", url, "--model", "smol", "--verify", "false", "--format", "json")
        run = world.start_cli("diff", *flags, key=None).finish(timeout=600)
    result = json.loads(run.stdout)
    assert (run.code, result["status"], result["not_read"]) == (0, "reviewed", [])
    assert result["usage"]["input_tokens"] > 500 and result["usage"]["output_tokens"] > 0


@real
def test_a_local_model_with_too_small_a_context_gives_no_complete_review(world, tmp_path):
    world.open_buggy_pull()
    with llama_server(tmp_path, context=512) as url:
        run = world.action(engine="chat", base_url=url, model="smol")
    assert (run.outcome, world.labelled) == (("failed", "too_large"), False)
    assert "larger context window" in world.posted
