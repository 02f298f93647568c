"""A wrong finding is dismissed once for a branch, and a blocked commit is told what to do."""

import json
import re

import pytest

from tests.support.checkout import write
from tests.support.fakes import faults
from tests.support.fakes.world import BUG, DEPLOY
from tests.support.local_review import diff

HOOK = ("diff", "--staged", "--fail-on", "high")
REASON = "The cutoff is exclusive."


@pytest.fixture
def blocked(world):
    """A staged bug that the hook has refused once. `world.id` is the finding's id."""
    world.open_pull({"deploy.py": DEPLOY.format("    return False")}, {})
    world.model.plant("deploy.py", 8, BUG)
    stage(world, {"deploy.py": DEPLOY.format(BUG)})
    world.refusal = world.cli(*HOOK)
    assert world.refusal.code == 1
    (world.id,) = re.findall(r"codex-review dismiss (\S+)", world.refusal.stderr)
    world.model.calls.clear()
    return world


def stage(world, files):
    write(world.repo.path, files)
    world.repo.git("add", *files)


def exit_code(world, *args):
    return world.cli("diff", "--fail-on", "high", *args).code


def test_trying_the_same_commit_again_costs_nothing(blocked):
    write(blocked.repo.path, {"deploy.py": "unstaged()\n"})
    again = blocked.cli(*HOOK)
    assert (again.code, blocked.model.calls) == (1, []) and BUG in again.stdout
    assert exit_code(blocked, "--staged", "--full") == 1 and blocked.files_read == ["deploy.py"]


def test_a_finding_does_not_block_another_commit(blocked):
    blocked.repo.git("commit", "-qm", "Skip the hook")
    blocked.model.findings.clear()
    stage(blocked, {"deploy.py": DEPLOY.format(BUG) + "more()\n"})
    assert (blocked.cli(*HOOK).code, blocked.files_read) == (0, ["deploy.py"])


def test_the_hook_says_what_to_do(blocked):
    stage(blocked, {"new.py": "fresh()\n"})
    blocked.model.inject(faults.status(400), times=float("inf"))
    outage = blocked.cli(*HOOK)
    no_key = blocked.cli(*HOOK, key=None)
    for run in (blocked.refusal, outage, no_key):
        assert run.code and "SKIP=codex-review git commit" in run.stderr and "git commit --no-verify" in run.stderr
    assert "dismiss" not in outage.stderr and "--no-verify" not in blocked.cli("diff").log


def test_a_dismissal_holds_for_every_diff_of_the_branch_and_after_edits(blocked):
    assert exit_code(blocked) == 1
    blocked.model.calls.clear()
    assert blocked.cli("dismiss", blocked.id.lower(), REASON).code == 0
    assert (exit_code(blocked, "--staged"), exit_code(blocked), blocked.model.calls) == (0, 0, [])
    assert diff(blocked)[1]["notes"] == [f"Dismissed on this branch, and not shown: {blocked.id}."]
    stage(blocked, {"deploy.py": "import os\n" + DEPLOY.format(BUG)})
    assert [exit_code(blocked, *args) for args in (["--staged"], [], ["--full"], ["--exclude", "x"])] == [0] * 4
    blocked.repo.git("commit", "-qm", "Add the cutoff")
    assert exit_code(blocked, "main...feature") == 0
    blocked.model.plant("new.py", 1, "broken()", "Another fault")
    stage(blocked, {"new.py": "broken()\n"})
    assert blocked.cli(*HOOK).code == 1


def test_a_dismissed_findings_text_is_not_sent_after_the_exclusions_change(blocked):
    blocked.cli("dismiss", blocked.id, REASON)
    assert exit_code(blocked) == 0 and "Why: Boundary" in blocked.model.prompts()
    blocked.model.calls.clear()
    assert exit_code(blocked, "--exclude", "payments/") == 0 and "Why: Boundary" not in blocked.model.prompts()


@pytest.mark.parametrize("scope", [["main...feature"], ["--", "deploy.py"]])
def test_a_finding_in_a_range_or_in_some_paths_can_be_dismissed(world, scope):
    world.open_buggy_pull()
    (finding_id,) = re.findall(r"F-\w{8}", world.cli("diff", *scope).stdout)
    world.model.calls.clear()
    assert (exit_code(world, *scope), world.files_read) == (1, ["deploy.py"])
    assert world.cli("dismiss", finding_id, REASON).code == 0
    assert (exit_code(world, *scope), exit_code(world)) == (0, 0)


def test_nothing_of_a_dismissed_finding_is_sent_once_its_file_is_excluded(blocked):
    blocked.cli("dismiss", blocked.id, REASON)
    blocked.repo.git("commit", "-qm", "Add the cutoff")
    blocked.model.findings.clear()
    blocked.model.plant("new.py", 1, "broken()", "Another fault")
    stage(blocked, {"new.py": "broken()\n"})
    assert exit_code(blocked, "--staged", "--exclude", "deploy.py") == 1
    assert not [text for text in ("Boundary", BUG.strip(), REASON) if text in blocked.model.prompts()]


def test_a_dismissal_holds_on_no_other_branch(blocked):
    blocked.cli("dismiss", blocked.id, REASON)
    blocked.repo.git("switch", "-qc", "other")
    assert blocked.cli("dismiss", blocked.id, REASON).code == 2
    assert blocked.cli(*HOOK).code == 1


def test_a_dismissal_does_not_affect_the_pull_request(world):
    world.open_buggy_pull()
    (finding,) = diff(world)[1]["findings"]
    assert world.cli("dismiss", finding["id"], REASON).code == 0
    for flags in ([], ["--post"]):
        assert world.cli("pr", world.pull_url, "--fail-on", "high", *flags).code == 1
    assert REASON not in world.posted
    listed = world.cli("findings", world.pull_url).stdout
    assert re.search(rf"8 │ +{re.escape(BUG.strip())}", listed)


@pytest.mark.parametrize(("verdict", "code"), [("confirmed", 1), ("refuted", 0)])
@pytest.mark.parametrize(("flags", "env"), [(["--as-writer"], {}), ([], {"CLAUDECODE": "1"})])
def test_the_writers_dismissal_is_checked_once(blocked, flags, env, verdict, code):
    blocked.model.verdict = lambda call: verdict
    assert blocked.cli("dismiss", blocked.id, REASON, *flags, env=env).code == 0
    assert blocked.cli(*HOOK).code == code and REASON in blocked.model.prompts("judge")
    blocked.model.calls.clear()
    assert (blocked.cli(*HOOK).code, blocked.model.calls) == (code, [])


def test_the_writers_dismissal_does_not_pass_without_a_verdict_or_replace_a_persons(blocked):
    blocked.cli("dismiss", blocked.id, REASON, "--as-writer")
    blocked.model.inject(faults.status(400), times=float("inf"))
    run = blocked.cli(*HOOK, "--format", "json")
    assert run.code and [finding["decided_by"] for finding in json.loads(run.stdout)["findings"]] == ["writer"]
    blocked.cli("dismiss", blocked.id, REASON)
    blocked.cli("dismiss", blocked.id, "I agree.", "--as-writer")
    assert blocked.cli(*HOOK).code == 0


@pytest.mark.parametrize("args", [["F-00000000", REASON], ["../x", REASON], ["ID", " "]])
def test_an_unknown_id_or_a_blank_reason_is_refused(blocked, args):
    assert blocked.cli("dismiss", args[0].replace("ID", blocked.id), args[1]).code == 2
    assert blocked.cli(*HOOK).code == 1
