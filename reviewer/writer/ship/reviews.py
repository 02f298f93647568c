"""The two ways to get a review: wait for the action, or review on this machine."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from reviewer.domain.history import ReviewMode
from reviewer.domain.usage import Usage
from reviewer.github.pulls import PullApi
from reviewer.pull.run import review_pull
from reviewer.pull.state.pull_state import PullState
from reviewer.pull.trigger import Trigger
from reviewer.review.reviewer import Reviewer
from reviewer.support.errors import GitHubUnavailableError, ReviewError
from reviewer.writer.fix.answers import poll_with_backoff, read_pull_state, wait_for_review


class HeadReview(NamedTuple):
    """The pull request's state after a review, and the review's error if it had one."""

    state: PullState
    error: ReviewError | None
    local_usage: Usage | None = None  # None if the review ran elsewhere


class ReviewSource(Protocol):
    """A way to get a pull request's current head reviewed."""

    login: str
    needs_workflow: bool

    def get_review(self, api: PullApi, replaced: str) -> HeadReview:
        """Gets the review. `replaced` is the head before our own push, which GitHub may still show for a moment."""


@dataclass
class ActionReviews:
    """Gets reviews from the repository's workflow."""

    login: str  # another account whose reviews count
    seconds: float
    progress: Callable[[str], None]
    needs_workflow: bool = True

    def get_review(self, api: PullApi, replaced: str) -> HeadReview:
        """Waits for the action's review of the current head."""
        self.progress("Waiting for the review of the latest commit")
        state, review = wait_for_review(api, self.login, self.seconds, replaced)
        return HeadReview(state, review.error)


@dataclass
class LocalReviews:
    """Reviews on this machine, for `ship --review-here`."""

    login: str
    seconds: float
    reviewer: Callable[[], Reviewer]  # makes one with a fresh time limit
    needs_workflow: bool = False

    def get_review(self, api: PullApi, replaced: str) -> HeadReview:
        """Waits until GitHub shows the pushed commit, then reviews it and posts the result."""
        for _ in poll_with_backoff(self.seconds):
            if api.read_position().head != replaced:
                break
        else:
            raise GitHubUnavailableError("GitHub does not show the pushed commit in the pull request.")
        with tempfile.TemporaryDirectory() as scratch:
            trigger = Trigger(ReviewMode.REQUEST, reviewer_login=self.login)
            review = review_pull(api, self.reviewer(), trigger, Path(scratch))
        return HeadReview(read_pull_state(api, self.login), review.error, review.report.usage)
