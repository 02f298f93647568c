"""The command line's surface: help, formats, messages, `init` and installation."""

import contextlib
import json
import os
import pty
import re
import shlex
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from reviewer.cli.parser import build_parser
from tests.programs.installed import installed
from tests.standins.model import error
from tests.standins.world import BUG, DEPLOY, PROGRAM

ROOT = Path(__file__).parents[1]
WORKFLOW = ".github/workflows/codex-review.yml"
COMMANDS = ["diff", "pr", "init", "findings", "reply", "fix", "ship", "loop"]


def in_terminal(world, *args, **variables):
    """Everything that a terminal would be sent."""
    ours, theirs = pty.openpty()
    env = world.cli_env() | {"TERM": "xterm-256color", "COLUMNS": "100"} | variables
    shown = b""
    with subprocess.Popen([PROGRAM, *args], env=env, cwd=world.repo.path, stdin=theirs, stdout=theirs, stderr=theirs):
        os.close(theirs)
        with os.fdopen(ours, "rb", buffering=0) as screen, contextlib.suppress(OSError):  # how Linux ends it
            while chunk := screen.read(4096):
                shown += chunk
    return shown.decode()


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_that_the_parser_takes(command):
    shown = subprocess.run([PROGRAM, command, "--help"], capture_output=True, text=True, check=True).stdout
    examples = re.findall(r"(?m)^  codex-review (.*)", shown)
    assert {build_parser().parse_args(shlex.split(example)).command for example in examples} == {command}


def imported(command, env, cwd):
    done = subprocess.run(command, env=env | {"PYTHONPROFILEIMPORTTIME": "1"}, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0
    return set(re.findall(r"(?m)\| +(\w+)[\w.]*$", done.stderr))


def test_help_imports_no_sdk_and_the_action_no_terminal_library(world):
    assert not {"openai", "github"} & imported([PROGRAM, "--help"], world.cli_env(), world.root)
    world.open_buggy_pull()
    modules = imported([PROGRAM, "action"], world.action_env(), world.root)
    assert "openai" in modules and not {"rich", "shtab", "pygments"} & modules


def test_bash_completes_commands_and_flags(world):
    script = world.cli("--completion", "bash").stdout
    function = re.search(r"complete .*-F (\S+) codex-review", script)[1]
    ask = f'{script}\nCOMP_WORDS=(codex-review diff --sta); COMP_CWORD=2; {function}; echo "${{COMPREPLY[@]}}"'
    assert subprocess.run(["bash", "-c", ask], capture_output=True, text=True).stdout.split() == ["--staged"]


def test_text_has_the_place_the_code_the_suggestion_and_the_cost(world):
    world.open_buggy_pull()
    world.model.findings.clear()
    world.model.plant("deploy.py", 3, BUG, body="At 15:00 " + "long " * 40 + "end.", suggestion=BUG.replace(">", ">="))
    run = world.cli("diff")
    assert "HIGH deploy.py:8 Boundary is off by one" in run.stdout and "long " * 40 + "end." in run.stdout
    assert f"8 │ {BUG}" in run.stdout and f"+ │ {BUG.replace('>', '>=')}" in run.stdout
    assert re.search(r"input tokens .* \$\d.* s$", run.stdout.strip()) and "\x1b" not in run.log
    assert "openai, gpt-6.2-sol, paid by your API key" in run.stderr


def test_a_terminal_gets_colour_unless_no_color_is_set(world):
    world.open_buggy_pull()
    colour = r"\x1b\[(?:\d+;)*3\d[;m]"
    assert re.search(colour, in_terminal(world, "diff"))
    plain = in_terminal(world, "diff", NO_COLOR="1")
    assert "deploy.py:8" in plain and not re.search(colour, plain)


@pytest.mark.parametrize("flags", [["--format", "text"], ["--format", "markdown"], ["--format", "json"], ["--dry-run"]])
def test_no_escape_from_the_code_or_the_model_reaches_the_terminal(world, flags):
    escape = "\x1b]0;title\x07\x9b2J\u202e"
    world.open_pull({}, {"a.py": f"broken()  # {escape}\n"})
    hostile = dict.fromkeys(("title", "body", "suggestion"), f"[red]x{escape}")
    world.model.plant("a.py", 1, f"broken()  # {escape}", **hostile)
    run = world.cli("diff", *flags)
    assert run.code == 0 and "a.py" in run.stdout and not re.search("[\x1b\x07\x9b\u202e]", run.log)


def test_without_any_way_to_a_model_one_message_lists_them(world, tmp_path):
    world.open_buggy_pull()
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(subprocess.check_output(["sh", "-c", "command -v git"], text=True).strip())
    run = world.cli("diff", "--format", "json", key=None, env={"PATH": str(tmp_path / "bin")})
    assert (run.code, json.loads(run.stdout)["error"]) == (3, "missing_key")
    assert all(
        way in run.stderr for way in ("export OPENAI_API_KEY=", "codex login", "--engine claude", "--engine chat")
    )


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--token-budget", "lots"], "--token-budget"),
        (["--base-url", "localhost"], "--base-url"),
        (["--effort", "x"], "--effort"),
    ],
)
def test_a_wrong_flag_is_named(world, flags, named):
    world.open_buggy_pull()
    run = world.cli("diff", *flags)
    assert (run.code, world.model.calls) == (2, []) and named in run.stderr


def test_flags_as_people_type_them(world):
    world.open_buggy_pull(after={"a.snap": "snap-text\n", "gen/b.py": "gen_text = 1\n"})
    run = world.cli(
        "diff", "--effort", " LOW ", "--fail-on", "High", "--exclude", "*.snap, x", "--exclude", "gen/", "--no-verify"
    )
    (call,) = world.model.calls
    assert (run.code, call.sent["reasoning"]["effort"]) == (1, "low") and not re.search("snap-text|gen_text", call.text)


def test_a_dry_run_shows_exactly_what_is_sent(world):
    world.open_buggy_pull()
    dry = json.loads(world.cli("diff", "--dry-run", "--format", "json", key=None).stdout)
    world.cli("diff")
    sent = world.model.calls[0].sent
    assert dry["requests"] == [{"instructions": sent["instructions"], "input": sent["input"][0]["content"]}]
    assert dry["estimate"]["cost_usd"] > 0


@pytest.fixture(scope="module")
def sarif_schema():
    return json.loads(installed("sarif-schema.json").read_bytes())


@pytest.mark.real_programs
def test_sarif_is_valid_and_its_fingerprints_survive_moves_and_rewording(world, sarif_schema):
    world.open_buggy_pull(before={"a b.py": "check()\nx = 1\n"}, after={"a b.py": "x = 1\n"})
    world.model.plant("a b.py", 1, "check()", title="Removed {0}", severity="low")
    world.model.plant("deploy.py", None, None, title="No test", seen=BUG, category="tests")
    first = json.loads(world.cli("diff", "--format", "sarif").stdout)
    jsonschema.validate(first, sarif_schema)
    world.push({"deploy.py": "import os\n\n" + DEPLOY.format(BUG)})
    world.model.findings[0][1].update(title="Other words", category="logic")
    second = json.loads(world.cli("diff", "--format", "sarif").stdout)
    prints = [
        sorted(str(result["partialFingerprints"]) for result in log["runs"][0]["results"]) for log in (first, second)
    ]
    assert prints[0] == prints[1] and len(set(prints[0])) == 3


@pytest.mark.real_programs
def test_a_failure_is_valid_sarif_that_says_so(world, sarif_schema):
    world.open_buggy_pull()
    world.model.script = lambda call: error(401, "invalid_api_key", "No.")
    run = world.cli("diff", "--sarif-path", world.root / "out/a.sarif")
    log = json.loads((world.root / "out/a.sarif").read_text())
    jsonschema.validate(log, sarif_schema)
    assert (run.code, log["runs"][0]["invocations"][0]["executionSuccessful"]) == (3, False)


def uses(world):
    (job,) = yaml.safe_load((world.repo.path / WORKFLOW).read_text())["jobs"].values()
    return job["steps"][0]["uses"]


def test_init_fills_in_the_action_or_says_that_it_could_not(world):
    assert world.cli("init", "--action", "a/b@c\n- run: x").code == 2
    assert "placeholder" in world.cli("init").stdout and uses(world) == "<OWNER>/<REPO>@<COMMIT>"
    (world.repo.path / WORKFLOW).unlink()
    assert "placeholder" not in world.cli("init", "--action", "acme/reviewer@v1").stdout
    assert "already exists" in world.cli("init", "--action", "acme/other@v2").stdout
    assert uses(world) == "acme/reviewer@v1"


def test_init_installs_the_skill(world):
    assert world.cli("init", "--skill").code == 0
    _, header, body = (world.repo.path / ".claude/skills/codex-review/SKILL.md").read_text().split("---\n", 2)
    assert yaml.safe_load(header)["name"] == "codex-review" and "codex-review findings PR --wait" in body


def test_the_pre_commit_hook_stops_a_faulty_commit(world):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    world.open_pull({}, {"a.py": "fine()\n"})
    world.model.plant("a.py", 1, "broken()")
    (world.repo.path / "a.py").write_text("broken()\n")
    command = [*hook["entry"].split()[1:], *hook["args"]]
    assert world.cli(*command).code == 0
    world.repo.git("add", "a.py")
    assert world.cli(*command).code == 1


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout_it_reviews(world, tmp_path, source):
    def run(*command, **variables):
        subprocess.run(list(map(str, command)), env=os.environ | variables, check=True)

    # The dependencies are borrowed from this environment; the project's own files are not.
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    (packages,) = (tmp_path / "venv").glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(str(Path(pytest.__file__).parents[1]))
    pip, offline = (
        [tmp_path / "venv/bin/python", "-m", "pip", "-q"],
        ["--no-deps", "--no-build-isolation", "--no-index"],
    )
    url = "https://github.com/acme/reviewer"
    if source == "wheel":
        run(*pip, "wheel", *offline, "-w", tmp_path, ROOT)
        run(*pip, "install", "--ignore-installed", *offline, *tmp_path.glob("*.whl"))
    else:
        local = {
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": f"url.{ROOT.as_uri()}.insteadOf",
            "GIT_CONFIG_VALUE_0": url,
        }
        run(*pip, "install", "--ignore-installed", *offline, f"git+{url}", **local)
    assert (packages / "reviewer/handoff/prompts/writer.md").exists()
    world.open_buggy_pull()
    program = str(tmp_path / "venv/bin/codex-review")
    reviewed = world.run([program, "diff"], world.cli_env(), world.repo.path)
    assert reviewed.code == 0 and "deploy.py:8" in reviewed.stdout
    world.run([program, "init"], world.cli_env(), world.repo.path)
    assert re.fullmatch("<OWNER>.*" if source == "wheel" else "acme/reviewer@[0-9a-f]{40}", uses(world))
