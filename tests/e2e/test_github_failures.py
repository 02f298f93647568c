"""What the action does when GitHub refuses a request."""

import pytest

from tests.support.fakes import LABEL, error, faults
from tests.support.posts import error_comment
from tests.support.standard_pull import REVIEWED

ALWAYS = float("inf")


@pytest.mark.parametrize("token", ["", "expired-0123456789", "two words"])
def test_an_unusable_github_token_is_explained_in_the_job(world, token):
    world.open_buggy_pull()
    run = world.action(github_token=token)
    assert (run.code, run.outcome, world.model.calls) == (3, ("failed", "github_permission"), [])
    assert "pull-requests: write" in run.summary


def test_a_re_run_adds_a_missing_label_without_a_model_call(world):
    world.open_buggy_pull()
    world.github.can_create_labels = False
    assert world.action().outcome == ("failed", "github_permission")
    assert "The review is posted, but the label could not be added" in error_comment(world)
    world.github.can_create_labels = True
    assert (world.sync().outcome, world.model.calls, world.bot_comments, world.labelled) == (REVIEWED, [], [], True)


def test_a_label_that_cannot_come_off_is_not_to_be_trusted(world):
    world.open_buggy_pull()
    world.github.labels = [LABEL]
    world.github.inject(faults.status(500), method="DELETE", times=ALWAYS)
    assert world.action().outcome == ("failed", "github_unavailable")
    assert "do not trust it" in error_comment(world)


def test_with_graphql_down_the_error_comment_still_goes_up_once(world):
    world.open_buggy_pull()
    world.github.inject(faults.status(502), path="graphql", times=ALWAYS)
    assert [world.action().outcome for _ in range(2)] == [("failed", "github_unavailable")] * 2
    assert "GitHub's status page" in error_comment(world)


def test_an_error_comment_deleted_during_the_run_is_posted_again(world):
    world.open_buggy_pull()
    world.action(openai_api_key="")
    world.model.script = lambda call: world.github.comments.clear() or error(400, "cyber_policy", "Flagged.")
    world.action()
    assert "`refused`" in error_comment(world)
