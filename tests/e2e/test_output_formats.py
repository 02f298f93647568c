"""A review as text and as SARIF."""

import contextlib
import json
import os
import pty
import re
import subprocess

import jsonschema
import pytest

from tests.support.fakes.model import error
from tests.support.fakes.world import BUG, DEPLOY, PROGRAM
from tests.support.local_review import plant_one_in_each
from tests.support.programs.installed import installed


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


def open_pull_with_minor_and_merged_findings(world):
    plant_one_in_each(world, ["medium"] * 6)
    world.model.worth = {f"Fault {n}": 10 for n in range(4)}
    world.model.same_as = {"Fault 5": "Fault 4"}


def test_text_starts_with_the_important_findings_and_a_terminal_repeats_them_last(world):
    open_pull_with_minor_and_merged_findings(world)
    piped = world.cli("diff").stdout
    assert piped.index("Fault 4") < piped.index("4 minor findings") < piped.index("Why: Fault 0.")
    assert "Fault 4" not in piped.partition("4 minor findings")[2]
    assert "Fault 4" in in_terminal(world, "diff").partition("Why: Fault 3.")[2]


@pytest.mark.real_programs
def test_in_sarif_a_minor_finding_is_a_note_and_other_places_are_related(world, sarif_schema):
    open_pull_with_minor_and_merged_findings(world)
    log = json.loads(world.cli("diff", "--format", "sarif").stdout)
    jsonschema.validate(log, sarif_schema)
    results = [(result["level"], len(result["relatedLocations"])) for result in log["runs"][0]["results"]]
    assert results == [("note", 0)] * 4 + [("warning", 1)]


@pytest.mark.real_programs
def test_a_security_finding_has_the_score_that_github_reads_from_its_rule(world, sarif_schema):
    plant_one_in_each(world, ["critical", "medium"], category="security")
    log = json.loads(world.cli("diff", "--format", "sarif").stdout)
    jsonschema.validate(log, sarif_schema)
    run = log["runs"][0]
    rules = {rule["id"]: rule for rule in run["tool"]["driver"]["rules"]}
    assert [rules[result["ruleId"]]["properties"] for result in run["results"]] == [
        {"tags": ["security"], "security-severity": score} for score in ("9.5", "5.5")
    ]
