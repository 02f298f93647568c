"""Reads what a fix pass works on besides the findings: CI's failed jobs and the maintainers' review comments."""

from collections.abc import Sequence
from dataclasses import dataclass

from reviewer.github.job_logs import FailedJob, read_failed_jobs
from reviewer.github.pulls import PullApi
from reviewer.pull.state.pull_state import PullState
from reviewer.writer.maintainers import review_comments


@dataclass(frozen=True)
class Feedback:
    """The feedback on a pull request that does not come from the reviewer. It is false if there is none."""

    failed_jobs: Sequence[FailedJob] = ()
    comments: Sequence[str] = ()

    def __bool__(self) -> bool:
        return bool(self.failed_jobs or self.comments)


def read_feedback(api: PullApi, state: PullState) -> Feedback:
    """Returns the jobs that have failed on the head so far, and the review comments that are not resolved."""
    return Feedback(read_failed_jobs(api), review_comments(api.repo, state))
