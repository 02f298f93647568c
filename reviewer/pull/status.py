"""The commit status: where the review of one commit stands. Pure."""

import re
from typing import Literal, NamedTuple

from reviewer.core.gate import gate
from reviewer.core.phrasing import clip, count
from reviewer.core.review import Review
from reviewer.core.settings import DEFAULT_LABEL
from reviewer.core.severity import Severity
from reviewer.pull.markers import Waiver
from reviewer.report import words
from reviewer.report.text import one_line

_DESCRIPTION_CHARACTERS = 140


class CommitStatus(NamedTuple):
    state: Literal["pending", "success", "error", "failure"]
    description: str


READING = CommitStatus("pending", "The change is being read.")


def context_of(label: str) -> str:
    if label == DEFAULT_LABEL:
        return "codex-review"
    return f"codex-review/{_acceptable(label)}"


def status_of(review: Review, fail_on: Severity | None, waiver: Waiver | None) -> CommitStatus:
    if waiver:
        return CommitStatus("success", _acceptable(f"Waived by {waiver.login}: {waiver.reason}"))
    if review.error:
        said = f"Review {review.status} ({review.error.kind}). The comment on the pull request says what to do."
        return CommitStatus("error", said)
    if not review.outcome.is_complete:
        return CommitStatus("error", "This commit has not been reviewed. Comment /codex-review.")
    if fail_on and (obstacles := gate(review, fail_on).obstacles):
        unsettled = f"{count(len(obstacles), 'finding')} at {fail_on} or above unsettled."
        return CommitStatus("failure", f"{unsettled} Push a fix, or reply to it: resolving a thread starts no run.")
    if review.status == "skipped":
        return CommitStatus("success", "There are no changed lines to review.")
    return CommitStatus("success", f"Reviewed: {words.verdict(review)}.")


def _acceptable(text: str) -> str:
    """GitHub refuses a longer description, and one with an emoji."""
    return clip(re.sub("[\U00010000-\U0010ffff]", "", one_line(text)), _DESCRIPTION_CHARACTERS)
