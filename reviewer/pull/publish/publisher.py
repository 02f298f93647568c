"""Writes a job's label, commit status and error comment to a pull request."""

import contextlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from reviewer.config.settings import Settings, settings_digest
from reviewer.domain.result import RunResult
from reviewer.github.client import Forbidden, GitHubError, NotFound
from reviewer.github.models import Post
from reviewer.github.pulls import PullApi
from reviewer.pull.publish.status import (
    IN_PROGRESS,
    CommitStatus,
    says_nothing_to_review,
    skipped_status,
    status_for,
    status_name,
)
from reviewer.pull.publish.threads import resolve_thread
from reviewer.pull.state.findings import PostedFinding
from reviewer.pull.state.markers import ErrorMarker
from reviewer.pull.state.pull_state import PullState, read_state
from reviewer.pull.state.summaries import Job
from reviewer.pull.trigger import SkipReason, Trigger
from reviewer.pull.unreviewed import explain_missing_review
from reviewer.report import markdown
from reviewer.support.errors import ReviewError
from reviewer.support.process import in_background

_POSTING_SECONDS = 120  # on top of the time limit, so that what was found can still be posted
_STATUS_ADVICE = "Add `statuses: write` to the job's `permissions`. `fail_on`, waivers and merge queues need it."


class PullRequestChanged(Exception):
    """During the run, the pull request got a newer head or another base branch, or was closed."""


class Publisher:
    """Keeps one job's label, commit status and error comment true to the pull request's state."""

    def __init__(self, api: PullApi, settings: Settings, trigger: Trigger) -> None:
        self.api = api
        self.trigger = trigger
        self.label = settings.label
        self.job = Job(settings.label, settings_digest(settings))
        self.warnings: list[str] = []  # one for each optional write that failed
        self.may_have_posted = False  # once set, a summary of this head may be this run's own
        self.newer_head = ""  # see `read_again`
        self._fail_on = settings.fail_on
        self._has_added_label = False
        self._is_status_refused = False

    @contextlib.contextmanager
    def optional(self, warning: str = "") -> Iterator[None]:
        """Turns a failed write into a warning. Use it for a write without which the result is still true."""
        try:
            yield
        except ReviewError as error:
            if warning:
                self.warnings.append(f"{warning} {error.cause}")

    def allow_time_to_post(self) -> None:
        """Extends the time limit of GitHub's client, which the review may have used up."""
        self.api.repo.client.deadline.allow_at_least(_POSTING_SECONDS)

    def read_again(self, initial: PullState, *, despite_push: bool = False) -> PullState:
        """Returns the current state. Raises `PullRequestChanged`, and leaves no label on unread code, after a push.

        With `despite_push`, a newer commit that no run has reviewed only sets `newer_head`, and the state is returned
        as if the head had not moved. Such a commit may never get a run, so this run's work must not be lost.
        """
        self.allow_time_to_post()
        current = read_state(self.api, job=self.job, reviewer_login=self.trigger.reviewer_login)
        before = initial.pull.position
        now = current.pull.position
        if now == before:
            return current
        has_moved = (now.head, now.base_branch) != (before.head, before.base_branch)
        may_be_labelled = self._has_added_label or current.pull.has_label(self.label)
        if has_moved and may_be_labelled and not current.qualifies_for_label:
            self.remove_label()

        only_head_moved = now._replace(head=before.head) == before
        known_heads = (before.head, initial.summary.marker.head if initial.summary else "")
        has_newer_review = current.summary is not None and current.summary.marker.head not in known_heads
        if not (despite_push and only_head_moved) or has_newer_review or current.head_summary:
            raise PullRequestChanged
        self.newer_head = now.head
        pull = replace(current.pull, position=before)
        return read_state(self.api, job=self.job, reviewer_login=self.trigger.reviewer_login, pull=pull)

    def may_label(self, state: PullState) -> bool:
        """False for a fork's pull request, if the run for its next push could not remove the label."""
        return self.trigger.labels_forks or not state.pull.is_fork

    def shows_as_reviewed(self, state: PullState) -> bool:
        """True if the head's review is complete, and the pull request has the label if it may."""
        return state.qualifies_for_label and (state.pull.has_label(self.label) or not self.may_label(state))

    def mark_in_progress(self, state: PullState) -> None:
        """Removes an outdated label and sets the status to pending, unless the head is already reviewed."""
        if state.qualifies_for_label:
            return
        if state.pull.has_label(self.label):
            self.remove_label()
        if self.trigger.sets_status and not state.waiver:
            self.set_status(state.pull.head, IN_PROGRESS, self.trigger.run_url, is_required=bool(self._fail_on))

    def mark_skipped(self, state: PullState, reason: SkipReason) -> None:
        """Removes an outdated label, and gives the reason in the status of a head that has no result.

        The token of a fork or Dependabot may do neither, which is not a failure.
        """
        if state.is_reviewed and state.merge_base:
            return
        if state.pull.has_label(self.label):
            with self.optional():
                self.remove_label()
        if state.head_summary:  # the review is incomplete, or the same commit was reviewed on another base
            self.show_status(state, explain_missing_review(self.api, state).result, is_optional=True)
        elif self.trigger.sets_status:
            with self.optional():
                if not self._has_final_status(state):
                    self.set_status(state.pull.head, skipped_status(reason), state.pull.url, is_required=False)

    def _has_final_status(self, state: PullState) -> bool:
        """True if the head's status is a review's result, a waiver, or a "nothing to review" that is still true."""
        statuses = self.api.read_statuses(state.pull.head, status_name(self.label))
        if not statuses or statuses[0].state == "pending":
            return False
        if says_nothing_to_review(statuses[0].state, statuses[0].description):  # the base branch may have changed
            return explain_missing_review(self.api, state).result.is_complete
        return True

    def resolve_threads(self, state: PullState, posted: PostedFinding, answered: Collection[Post] = ()) -> None:
        """Resolves a closed finding's threads, where that is allowed. `answered` are the comments that closed it."""
        for thread in posted.threads:
            with self.optional():
                resolve_thread(self.api, state, replace(posted, threads=[thread]), answered=answered)

    def show_status_and_add_label(self, state: PullState, result: RunResult) -> None:
        """Sets the status and adds the label, both at once.

        With `fail_on` the status comes first, because a workflow that the label starts may merge by it.
        """
        status_task = in_background(lambda: self.show_status(state, result))
        if self._fail_on:
            status_task.result()
        try:
            self._add_label()
        except ReviewError:
            status_task.result()  # so that it cannot overwrite the status that reports this failure
            raise
        status_task.result()

    def _add_label(self) -> None:
        self._has_added_label = True
        try:
            self.api.add_label(self.label)
        except GitHubError as error:
            raise error.with_message(
                cause=f"The review is posted, but the label could not be added. {error.cause}"
            ) from None

    def remove_label(self) -> None:
        """Removes the job's label, if it is there."""
        self.api.remove_label(self.label)

    def show_status(self, state: PullState, result: RunResult, *, is_optional: bool = False) -> None:
        """Sets the head's commit status from a result. With `fail_on` that must succeed, unless it `is_optional`."""
        if not self.trigger.sets_status:
            return
        status = status_for(result, self._fail_on, state.waiver)
        url = result.report.url or self.trigger.run_url
        self.set_status(state.pull.head, status, url, is_required=bool(self._fail_on) and not is_optional)

    def set_status(self, commit: str, status: CommitStatus, url: str, *, is_required: bool) -> None:
        """Sets a commit status. Most workflows lack the permission, which is an error only if it `is_required`."""
        if self._is_status_refused and not is_required:
            return
        try:
            self.api.repo.set_status(commit, status_name(self.label), status.state, status.description, url)
        except GitHubError as error:
            cause = f"The commit status could not be set. {error.cause}"
            is_refused = isinstance(error, Forbidden | NotFound)
            self._is_status_refused = is_refused
            if is_required:
                raise error.with_message(cause=cause, advice=_STATUS_ADVICE if is_refused else "") from None
            if not is_refused and status != IN_PROGRESS:  # a later status replaces that one
                self.warnings.append(cause)

    def put_error_comment(
        self, result: RunResult, existing: Sequence[Post], known_posts: Collection[int], *, review_stands: bool = False
    ) -> None:
        """Posts the error comment, or edits the `existing` one. `review_stands` if the head's review is unaffected."""
        error = result.error.kind if result.error else None
        report = result.report
        marker = ErrorMarker(
            label=self.label, head=report.head, merge_base=report.merge_base, status=result.status, error=error
        )
        body = f"{markdown.error_comment(result, self.trigger.run_url, review_stands)}\n\n{marker}"
        with self.optional("The error comment could not be posted."):
            with contextlib.suppress(NotFound):  # somebody has deleted it meanwhile
                if existing:
                    self.api.edit_comment(max(comment.id for comment in existing), body)
                    return
            self.api.post_comment(body, known_posts)

    def delete_error_comments(self, state: PullState) -> None:
        """Deletes the job's error comments."""
        for comment in state.error_comments:
            with self.optional("An earlier error comment could not be deleted."):
                self.api.delete_comment(comment.id)
