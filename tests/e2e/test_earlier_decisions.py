"""The judge is shown what the team declined in other pull requests."""

import pytest

from tests.support.fakes import faults
from tests.support.standard_pull import REVIEWED, reply

REASON = "Our cutoff is exclusive on purpose."


def judged_again(world):
    """The same change as a new pull request. Returns what its judge was shown."""
    world.github.start_over()
    assert (world.sync().outcome, len(world.inline)) == (REVIEWED, 1)
    return world.model.prompts("judge")


@pytest.mark.parametrize("words", [f"Skipped: {REASON}", f"We keep it. {REASON}"])
def test_a_persons_decision_is_shown_with_its_reason(reviewed, words):
    reviewed.model.reply = {"intent": "declined", "verdict": None, "reply": None}
    reviewed.run_reply(words)
    assert REASON in judged_again(reviewed)


@pytest.mark.parametrize(
    "said",
    [
        [("guest", f"Skipped: {REASON}")],
        [("dev", f"Skipped: {REASON} (the writer model)")],
        [("dev", f"Skipped: {REASON}"), ("dev", "Reopen: it is not.")],
    ],
    ids=["an outsider", "the writer", "reopened"],
)
def test_only_a_maintainers_current_decision_is_shown(reviewed, said):
    for login, words in said:
        reply(reviewed, words, login)
    assert REASON not in judged_again(reviewed)


def test_a_review_continues_when_earlier_decisions_cannot_be_read(reviewed):
    reply(reviewed, f"Skipped: {REASON}")
    failure = reviewed.github.inject(faults.status(500), path="app/pulls/comments$", times=float("inf"))
    assert REASON not in judged_again(reviewed) and failure.hits


def test_an_unexpected_error_in_the_look_up_does_not_fail_the_review(world):
    world.open_buggy_pull()
    world.constants["reviewer.pull.precedents._read_precedents"] = None
    assert (world.action().outcome, world.labelled) == (("reviewed", None), True)
