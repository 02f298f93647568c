"""Works out the commit status that shows where the review of a commit stands."""

import re
from typing import Literal, NamedTuple

from reviewer.config.settings import DEFAULT_LABEL
from reviewer.domain.finding import Severity
from reviewer.domain.merge_decision import decide_merge
from reviewer.domain.result import RunResult, Skipped
from reviewer.pull.state.markers import Waiver
from reviewer.pull.trigger import SkipReason
from reviewer.report import phrases
from reviewer.support.text import clip, count, one_line

_DESCRIPTION_CHARACTERS = 140


class CommitStatus(NamedTuple):
    """The state and the one-line description of a commit status."""

    state: Literal["pending", "success", "error", "failure"]
    description: str


IN_PROGRESS = CommitStatus("pending", "Codex is reviewing this commit.")


def status_name(label: str | None) -> str:
    """Returns the name of a job's status, which GitHub calls its context."""
    if label is None or label == DEFAULT_LABEL:
        return "codex-review"
    return f"codex-review/{_clean_status_text(label)}"


def skipped_status(reason: SkipReason) -> CommitStatus:
    """Returns the status of a commit that is not reviewed until somebody asks."""
    return CommitStatus("pending", reason.replace("`", ""))


def find_skip_reason(description: str) -> SkipReason | None:
    """Returns the reason that a status gives, if `skipped_status` wrote it."""
    return next((reason for reason in SkipReason if skipped_status(reason).description == description), None)


def says_nothing_to_review(state: str, description: str) -> bool:
    """True if a status is a success that comes from neither a review nor a waiver."""
    return state == "success" and not description.startswith(("Reviewed", "Waived"))


def waived_status(waiver: Waiver) -> CommitStatus:
    """Returns the status of a commit that a maintainer has waived."""
    return CommitStatus("success", _clean_status_text(f"Waived by {waiver.login}: {waiver.reason}"))


def status_for(result: RunResult, fail_on: Severity | None, waiver: Waiver | None) -> CommitStatus:
    """Returns the status of the commit that this result is about."""
    if waiver:
        return waived_status(waiver)
    if result.error:
        what = "The review is incomplete" if result.status == "incomplete" else "The review failed"
        return CommitStatus("error", f"{what} ({result.error.kind}). A comment on the pull request says what to do.")
    if not result.is_complete:
        return CommitStatus("error", "This commit has not been reviewed. To start a review, comment /codex-review.")
    if fail_on and (blocking := decide_merge(result, fail_on).blocking):
        what = f"{count(len(blocking), 'unresolved finding')} of {fail_on} severity or above."
        return CommitStatus("failure", f"{what} Push a fix or reply. After resolving a thread, comment /codex-review.")
    if isinstance(result, Skipped):
        return CommitStatus("success", result.reason)
    return CommitStatus("success", f"Reviewed: {phrases.headline(result.status, result.report.findings)}.")


def _clean_status_text(text: str) -> str:
    """Returns the text on one line, shortened and without emoji, because GitHub refuses any other in a status."""
    return clip(re.sub("[\U00010000-\U0010ffff]", "", one_line(text)), _DESCRIPTION_CHARACTERS)
