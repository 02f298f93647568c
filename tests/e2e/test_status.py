"""The commit status."""

import pytest

from tests.support.fakes import AUTHOR, NUMBER, error
from tests.support.posts import error_comment
from tests.support.standard_pull import BUGGY_CODE, FIXED_CODE, REVIEWED, reply


def queue(world, **inputs):
    """The run for a merge queue's commit. Returns it with that commit's status."""
    commit, base = "c" * 40, world.repo.sha("main")
    group = {"head_sha": commit, "head_ref": f"refs/heads/gh-readonly-queue/release/pr-1/pr-{NUMBER}-{base}"}
    world.model.calls.clear()
    run = world.action({"action": "checks_requested", "merge_group": group}, "merge_group", **inputs)
    assert not world.model.calls
    return run.code, world.status(commit)


def test_the_status_is_pending_during_a_review_and_then_shows_the_result(world):
    first = world.open_buggy_pull()
    seen = world.during_model_call(world.status)
    world.action()
    assert (seen, world.status()) == (["pending"], "success")
    assert world.github.statuses[-1]["target_url"] == world.reviews[0]["html_url"]
    world.model.script = lambda call: error(400, "cyber_policy", "No.")
    world.sync({"more.py": "more()\n"})
    assert (world.status(), world.status(first)) == ("error", "success")


@pytest.mark.parametrize(
    ("files", "state"), [({"poetry.lock": "[[package]]\n"}, "success"), ({"a.py": "a()\n" * 60_000}, "error")]
)
def test_nothing_to_review_passes_and_an_unread_file_does_not(world, files, state):
    world.open_pull({}, files)
    world.action(fail_on="low")
    assert world.status() == state


def test_with_fail_on_a_blocking_finding_fails_the_status_but_not_the_job(reviewed):
    assert (reviewed.sync(fail_on="high").code, reviewed.status(), reviewed.labelled) == (0, "failure", True)
    assert "reply" in reviewed.github.statuses[-1]["description"]
    for words, state in (("Fixed", "failure"), ("Skipped: intended", "success"), ("Reopen: it is not", "failure")):
        reviewed.run_reply(words, fail_on="high")
        assert reviewed.status() == state, words
    reviewed.sync({"deploy.py": FIXED_CODE}, fail_on="high")
    assert reviewed.status() == "success"


def test_the_policy_sets_fail_on(world):
    world.open_buggy_pull(before={".github/codex-review.toml": 'fail_on = "high"\n'})
    world.action()
    assert (world.status(), queue(world)) == ("failure", (0, "failure"))


def test_without_the_permission_only_fail_on_is_a_failure(world):
    world.open_buggy_pull()
    world.github.can_set_status = False
    assert (world.action(fail_on="high").outcome, world.model.calls) == (("failed", "github_permission"), [])
    assert "`statuses: write`" in error_comment(world)
    run = world.action()
    assert (run.outcome, world.bot_comments, world.result["notes"]) == (REVIEWED, [], [])


def test_forks_and_other_labels_get_a_status_and_the_command_line_sets_none(world):
    world.open_buggy_pull()
    world.cli("pr", world.pull_url, "--post")
    assert not world.github.statuses
    world.github.fork = True
    world.run_command(label="security")
    assert (world.status(context="codex-review/security"), world.status()) == ("success", None)


def test_a_merge_queues_commit_gets_its_pull_requests_status(world):
    world.open_buggy_pull()
    assert queue(world) == (0, "error")
    world.action(openai_api_key="")
    world.run_command("/codex-review waive Outage.", openai_api_key="")
    assert queue(world) == (0, "success")
    world.sync({"more.py": "more()\n"})
    assert (queue(world), queue(world, fail_on="high")) == ((0, "success"), (0, "failure"))
    world.github.can_set_status = False
    assert queue(world)[0] == 3


def test_resolving_a_thread_while_its_claim_is_found_false_does_not_turn_it_green(reviewed):
    reply(reviewed, "Fixed")
    reviewed.during_model_call(lambda: reviewed.github.resolve(AUTHOR, reviewed.inline[0]))
    reviewed.sync({"deploy.py": BUGGY_CODE + "more()\n"}, fail_on="high")
    assert (reviewed.status(), reviewed.gate()) == ("failure", 1)


def test_the_status_agrees_with_findings_when_force_pushes_go_back_and_forth(reviewed):
    buggy = reviewed.github.head
    reviewed.sync({"deploy.py": FIXED_CODE})
    for head, expected in [(buggy, ("failure", 1)), (reviewed.github.head, ("success", 0))] * 2:
        reviewed.repo.git("reset", "-q", "--hard", head)
        reviewed.sync(fail_on="high")
        assert (reviewed.status(), reviewed.gate()) == expected


def test_a_paused_pull_request_is_not_green_against_another_base(world):
    world.github.base = "stack"
    world.open_pull({"lower.py": "unread()\n"}, {"upper.py": "fine()\n"})
    world.action()
    world.run_command("/codex-review pause")
    world.github.base = "main"
    world.action(world.event("edited") | {"changes": {"base": {}}})
    assert (world.status(), world.labelled) == ("error", False)


def test_a_failed_second_run_leaves_a_forks_reviewed_head_green(world):
    world.open_buggy_pull()
    world.github.fork = True
    world.run_command()
    world.model.script = lambda call: error(400, "cyber_policy", "No.")
    assert world.run_command("/codex-review full").outcome == ("failed", "refused")
    assert world.status() == "success" and "the earlier review still applies" in error_comment(world)


def test_a_refused_status_is_not_tried_again(world):
    world.open_buggy_pull()
    world.github.can_set_status = False
    world.action()
    assert world.labelled and sum("/statuses/" in request.path for request in world.github.server.requests) == 1


@pytest.mark.parametrize("path", ["uv.lock", "notes.snap"])
def test_nothing_to_review_does_not_stay_green_against_another_base(world, path):
    world.github.base = "stack"
    world.open_pull({"lower.py": "unread()\n"}, {path: 'version = "2"\n'})
    world.action(exclude="*.snap")
    world.run_command("/codex-review pause")
    assert (world.status(), world.gate()) == ("success", 0)
    world.github.base = "main"
    world.action(world.event("edited") | {"changes": {"base": {}}}, exclude="*.snap")
    assert (world.status(), world.gate()) == ("pending", 3)
