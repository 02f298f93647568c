"""`merge` waits for the review and for CI, merges any pull request, and cleans up only what is safe to."""

import pytest

from tests.support.author_machine import DRAFT, FINAL, ISSUE
from tests.support.fakes import AUTHOR, NUMBER, faults

slow = pytest.mark.slow
MERGE = ("merge", NUMBER, "--timeout-minutes", "1")
AT_ONCE = ("--timeout-minutes", "60")  # a test that waited this long would never end


@pytest.fixture
def machine(machine):
    """A reviewed pull request without findings, which a person opened. Its branch is checked out."""
    machine.world.push({"deploy.py": FINAL})
    machine.github.body = f"Closes #{ISSUE}"
    machine.review()
    machine.clone("feature")
    return machine


def at_each_look_at_ci(hub, *steps):
    """Takes one step after each of the product's reads of the checks."""
    left = list(steps)
    step = faults.call(lambda _: left.pop(0)(), after_effect=True)
    hub.inject(step, times=len(steps), when=lambda request: b"statusCheckRollup" in request.body)


def test_it_merges_closes_only_the_issues_that_the_description_closes_and_cleans_up(machine):
    hub = machine.github
    hub.closes_issues = False
    hub.issues |= {number: {"title": "Another"} for number in (4, 5, 6)}
    hub.body += "\r\nSee #4. Write `Fixes #5` to close one. Fixes other/repo#6, fixes #99"
    run = machine.run("merge")
    assert run.code == 0 and "Done: Merged. #3 is closed. The branch feature is deleted." in run.stdout
    assert [number for number in hub.issues if hub.issue(number)["state"] == "closed"] == [ISSUE]
    assert machine.git("branch") == "* main" and machine.read("deploy.py") == FINAL and not hub.unknown

    hub.issues[ISSUE] |= {"state": "open", "state_reason": "reopened"}
    assert "already merged" in machine.report(*MERGE)["message"] and hub.issue(ISSUE)["state"] == "open"


@slow
def test_it_needs_no_checkout(machine, tmp_path):
    machine.path = tmp_path
    assert machine.report("merge", machine.world.pull_url)["merged"] and not machine.world.repo.sha("feature")


@slow
def test_a_finding_of_the_first_review_needs_an_answer(machine):
    machine.plant("low", None)
    machine.world.model.verdict = lambda call: "confirmed"
    machine.world.sync({"deploy.py": DRAFT})
    assert "has no answer" in machine.report(*MERGE, code=1)["message"]


@slow
@pytest.mark.parametrize(("conclusion", "code"), [("SUCCESS", 0), ("FAILURE", 1)])
def test_it_waits_for_a_job_that_has_not_started(machine, conclusion, code):
    hub = machine.github
    hub.check_runs, hub.suites = [("lint", "SUCCESS")], [("CI", "IN_PROGRESS", None)]

    def finish():
        hub.check_runs.append(("test", conclusion))
        hub.suites = [("CI", "COMPLETED", conclusion)]

    at_each_look_at_ci(hub, lambda: None, finish)
    report = machine.report(*MERGE, code=code)
    assert len(hub.check_runs) == 2 and ("failed (CI / test)" in report["message"]) == bool(code)


@slow
def test_it_waits_for_a_merge_state_that_lags(machine):
    hub = machine.github
    hub.merge_state = "BLOCKED"
    at_each_look_at_ci(hub, lambda: None, lambda: setattr(hub, "merge_state", "CLEAN"))
    assert machine.report(*MERGE)["merged"]


@slow
def test_a_merge_queue_and_an_unwanted_issue_stop_it_before_ci_ends(machine):
    hub = machine.github
    hub.checks, hub.has_merge_queue = "PENDING", True
    hub.issues[ISSUE] |= {"state": "closed", "state_reason": "not_planned"}
    report = machine.report(*MERGE, *AT_ONCE, code=1)
    assert "merge queue" in report["message"] and "#3 was closed as not planned" in report["message"]
    assert report["go_on"] is None and not hub.merged


@slow
def test_an_unwanted_issue_that_was_linked_by_hand_stops_it(machine, monkeypatch):
    hub = machine.github
    hub.body = ""
    monkeypatch.setattr(type(hub), "linked_issues", [ISSUE])
    hub.issues[ISSUE] |= {"state": "closed", "state_reason": "not_planned"}
    assert "#3 was closed as not planned" in machine.report(*MERGE, code=1)["message"]


def test_requested_changes_stop_it_even_where_no_review_is_required(machine):
    hub = machine.github
    hub.members["lead"] = "write"
    hub.add_review("guest", "No.", "REQUEST_CHANGES", None, [])
    hub.add_review("lead", "", "REQUEST_CHANGES", None, [{"path": "deploy.py", "line": 8, "body": "Use UTC."}])
    hub.add_review("lead", "", "COMMENT", None, [{"path": "deploy.py", "line": 8, "body": "And here."}])
    for comment in hub.review_comments:
        hub.resolve(AUTHOR, comment)
    assert machine.report(*MERGE, code=1)["message"] == "Not merged: a person has requested changes."
    hub.add_review("lead", "", "APPROVE", None, [])
    assert machine.report(*MERGE)["merged"]


@slow
def test_it_does_not_merge_if_it_cannot_tell_whether_a_maintainer_objected(machine):
    hub = machine.github
    hub.add_review("lead", "Do not merge this.", "COMMENT", None, [])
    hub.inject(faults.status(403, "Resource not accessible"), path="/permission$", times=99)
    assert machine.report(*MERGE, code=3)["error"] == "github_permission" and not hub.merged


@slow
def test_a_branch_that_github_refuses_to_delete_does_not_fail_the_merge(machine):
    machine.github.inject(faults.status(422, "Cannot delete this branch"), method="DELETE", path="/git/refs/")
    message = machine.report(*MERGE)["message"]
    assert message.startswith("Merged.") and "refused to delete the branch feature" in message


@slow
def test_a_head_that_moves_during_the_wait_is_reviewed_first(machine):
    hub = machine.github
    at_each_look_at_ci(hub, lambda: machine.world.push({"later.py": "x = 1\n"}))
    hub.inject(faults.call(lambda _: machine.review()), 2, when=lambda request: b"mergeable" in request.body)
    assert machine.report(*MERGE)["merged"] and "later.py" in machine.world.model.prompts()
    assert machine.git("branch") == "* main" and machine.read("later.py")  # the local branch was only behind


@slow
@pytest.mark.parametrize(("command", "code"), [(MERGE, 1), (("findings", NUMBER, "--wait"), 3)])
def test_a_conflict_is_named_instead_of_waiting_for_a_review(machine, command, code):
    machine.world.push({"later.py": "x = 1\n"})
    machine.github.merge_state = "DIRTY"
    assert "merge conflict" in machine.report(*command, *AT_ONCE, code=code)["message"]


@slow
@pytest.mark.parametrize(
    ("setting", "value", "why"),
    [("protected", {"feature"}, "is protected"), ("stacked_on", {"feature"}, "another open"), ("fork", True, "Merged")],
)
def test_a_branch_that_others_need_is_not_deleted(machine, setting, value, why):
    setattr(machine.github, setting, value)
    assert why in machine.report(*MERGE)["message"]
    assert machine.world.repo.sha("feature") and machine.git("branch", "--show-current") == "feature"


@slow
def test_the_default_branch_is_not_deleted(machine):
    hub = machine.github
    machine.world.repo.git("branch", "release", "main")
    machine.world.repo.commit("main", {"more.py": "x = 1\n"})
    hub.base, hub.branch, hub.protected = "release", "main", set()
    machine.review()
    assert "main is the default branch" in machine.report(*MERGE)["message"] and machine.world.repo.sha("main")


@slow
@pytest.mark.parametrize("runs_in_linked_worktree", [True, False])
def test_it_cleans_up_beside_another_worktree(machine, runs_in_linked_worktree):
    linked = machine.world.root / "linked"
    machine.git("switch", "main")
    machine.git("worktree", "add", linked, "feature")
    if runs_in_linked_worktree:
        machine.path = linked
    message = machine.report(*MERGE)["message"]
    assert "not brought up to date" not in message and (linked / "deploy.py").read_text() == FINAL
    assert (
        bool(machine.git("branch", "--list", "feature")) == ("another worktree" in message) != runs_in_linked_worktree
    )


@slow
def test_a_local_commit_that_was_never_pushed_is_kept(machine):
    machine.commit({"mine.py": "x = 1\n"})
    assert "work that was not merged" in machine.report(*MERGE)["message"] and machine.read("mine.py")
