"""Which events start a review."""

from pathlib import Path

import pytest

from tests.support.fakes import LABEL
from tests.support.posts import writes
from tests.support.standard_pull import REVIEWED, SKIPPED


@pytest.mark.parametrize("name", ["push", "workflow_dispatch"])
def test_an_event_without_a_pull_request_says_what_to_set(world, name):
    run = world.action({"ref": "refs/heads/main", "inputs": None}, name)
    assert (run.code, run.outcome, world.github.server.requests) == (3, ("failed", "bad_config"), [])
    assert "`pr_number`" in run.summary


def test_outside_a_runner_the_action_points_to_the_other_commands(world):
    world.open_buggy_pull()
    env = world.action_env()
    Path(env["GITHUB_EVENT_PATH"]).write_text("not json")
    world.action_env = lambda *_, **__: env
    run = world.action()
    assert (run.code, run.outcome) == (3, ("failed", "bad_config"))
    assert "`codex-review diff`" in run.stdout


def test_workflow_dispatch_takes_the_number_and_reviews_a_draft(world):
    world.open_buggy_pull()
    world.github.draft = True
    wrong = world.action({"inputs": {}}, "workflow_dispatch", pr_number=99)
    assert wrong.code == 3 and "has a pull request 99" in wrong.summary
    run = world.action({"inputs": {"pr_number": " #7"}}, "workflow_dispatch", review_drafts="false")
    assert (run.outcome, world.labelled) == (REVIEWED, True)


def test_an_event_that_requests_no_review_changes_nothing(world):
    world.open_buggy_pull()
    world.github.labels, world.github.members["triager"] = [LABEL], "triage"
    on_an_issue = world.comment_event()
    del on_an_issue["issue"]["pull_request"]
    comments = [
        world.comment_event("/codex-reviewer"),
        world.comment_event("Try /codex-review"),
        world.comment_event(login="triager"),
        world.comment_event() | {"action": "edited"},
        on_an_issue,
    ]
    runs = [world.action(event, "issue_comment") for event in comments]
    runs.append(world.action(world.event("edited") | {"changes": {"title": {"from": "Old"}}}))
    assert {(run.code, run.outcome) for run in runs} == {(0, SKIPPED)}
    assert (writes(world), world.model.calls) == ([], [])


def test_a_skipped_draft_keeps_its_label_only_while_its_head_is_reviewed(world):
    world.open_buggy_pull()
    world.action()
    world.github.draft = True
    assert (world.sync(review_drafts="false").outcome, world.labelled) == (SKIPPED, True)
    assert (world.sync({"b.py": "b()\n"}, review_drafts="false").outcome, world.labelled) == (SKIPPED, False)
    assert (world.model.calls, world.bot_comments) == ([], [])


def test_a_skipped_draft_loses_its_label_when_its_base_changes(world):
    world.repo.commit("stacked", {"below.py": "unread()\n"})
    world.github.base = "stacked"
    world.open_buggy_pull()
    world.action()
    assert world.labelled
    world.github.draft, world.github.base = True, "main"
    run = world.action(world.event("edited") | {"changes": {"base": {}}}, review_drafts="false")
    assert (run.outcome, world.labelled) == (SKIPPED, False)


def test_dependabot_is_skipped_without_a_key_and_reviewed_with_one(world):
    world.open_buggy_pull()
    world.github.author, world.github.labels = "dependabot[bot]", [LABEL]
    run = world.action(openai_api_key="")
    assert (run.code, run.outcome, world.labelled, world.bot_comments) == (0, SKIPPED, False, [])
    assert "Dependabot" in run.summary and "`/codex-review`" in run.summary
    assert (world.action().outcome, world.labelled) == (REVIEWED, True)


def test_a_fork_with_a_stale_label_and_a_read_only_token_is_skipped(world):
    world.open_buggy_pull()
    world.github.fork, world.github.can_write, world.github.labels = True, False, [LABEL]
    run = world.action(openai_api_key="")
    assert (run.code, run.outcome, world.posted) == (0, SKIPPED, "")


def test_a_fork_is_labelled_only_under_pull_request_target(world):
    head = world.open_buggy_pull()
    world.github.fork = True
    assert world.action(name="pull_request_target", openai_api_key="").outcome == ("failed", "missing_key")
    run = world.action(world.comment_event(" /Codex-Review\r\nplease"), "issue_comment")
    assert (run.outcome, world.labelled, world.bot_comments) == (REVIEWED, False, [])
    assert "Pull requests from forks are not labelled" in world.posted and f"Commit {head[:7]}" in world.posted
    assert (world.action(name="pull_request_target").outcome, world.labelled) == (REVIEWED, True)
