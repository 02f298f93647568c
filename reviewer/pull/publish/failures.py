"""Tells a pull request that a run has failed, and makes sure that no label claims otherwise."""

import contextlib
from dataclasses import replace

from reviewer.domain.coverage import Coverage
from reviewer.domain.result import Failed, Report, RunResult, Skipped
from reviewer.github.client import GitHubError, NotFound
from reviewer.github.models import Post
from reviewer.pull.publish.publisher import Publisher, PullRequestChanged
from reviewer.pull.publish.reconcile import was_finished_by_another_run
from reviewer.pull.state.pull_state import PullState
from reviewer.pull.state.summaries import Job, find_error_comments
from reviewer.pull.state.trust import Trust
from reviewer.support.errors import GitHubPermissionError, ReviewError

_LABEL_NOT_REMOVED = "The label could not be removed, so do not trust it."
_REVIEWED_MEANWHILE = "Another run has reviewed this commit meanwhile, and its review still applies."


def report_failure(publisher: Publisher, initial: PullState, report: Report, error: ReviewError) -> RunResult:
    """Reports a failed review, unless a newer commit was pushed or another run has reviewed this one meanwhile."""
    try:
        current = _try_reading_again(publisher, initial)
        if current and _is_superseded(publisher, initial, current):
            return Failed(
                error, report=replace(report, coverage=Coverage(), url=current.report.url).adding(_REVIEWED_MEANWHILE)
            )

        review_stands = current is not None and publisher.shows_as_reviewed(current)
        may_be_labelled = current is None or current.pull.has_label(publisher.label)
        if may_be_labelled and not review_stands:
            error = _remove_label(publisher, error)
        if review_stands:  # the files that this run did not read have been reviewed before
            report = replace(report, coverage=Coverage())
        result = Failed(error, report=replace(report, url=""))  # the status links to the job, not to an older summary
        state = current or initial
        publisher.put_error_comment(result, state.error_comments, state.pull.post_ids, review_stands=review_stands)
        if not review_stands:
            publisher.show_status(state, result, is_optional=True)

        current = _try_reading_again(publisher, initial)
        if current and _is_superseded(publisher, initial, current):
            publisher.delete_error_comments(current)
        return Failed(error, report=replace(report, url=state.report.url))
    except PullRequestChanged:
        return Skipped(f"A newer commit was pushed during this run, which had failed: {error.cause}", report=report)


def report_unreadable(publisher: Publisher, error: ReviewError) -> RunResult:
    """Reports a review that failed before it had read the pull request."""
    if isinstance(error, NotFound):
        hint = f"Check that {publisher.api.repo.name} has a pull request {publisher.api.number}."
        return Failed(error.with_message(advice=f"{hint} {error.advice}"))
    if isinstance(error, GitHubPermissionError):
        return Failed(error)
    publisher.allow_time_to_post()
    result = Failed(_remove_label(publisher, error))
    with publisher.optional("The error comment could not be posted."):
        publisher.put_error_comment(result, _read_error_comments(publisher), known_posts=())
    return result.with_notes(*publisher.warnings)


def report_unanswered_comment(publisher: Publisher, error: ReviewError) -> RunResult:
    """Reports that the run for a comment failed. That says nothing of the head, so its label and status stay."""
    result = Failed(error)
    with contextlib.suppress(GitHubError):
        if not _read_error_comments(publisher):
            publisher.put_error_comment(result, existing=(), known_posts=(), review_stands=True)
    return result.with_notes(*publisher.warnings)


def _remove_label(publisher: Publisher, error: ReviewError) -> ReviewError:
    """Returns the error to report, which says so if the label could not be removed."""
    try:
        publisher.remove_label()
    except GitHubError:
        return error.with_message(cause=f"{error.cause} {_LABEL_NOT_REMOVED}")
    return error


def _read_error_comments(publisher: Publisher) -> tuple[Post, ...]:
    """Uses the REST API, which may work while GraphQL does not."""
    trust = Trust(publisher.trigger.reviewer_login)
    return find_error_comments(publisher.api.list_comments(), trust, Job(publisher.label))


def _try_reading_again(publisher: Publisher, initial: PullState) -> PullState | None:
    with contextlib.suppress(GitHubError):
        return publisher.read_again(initial)
    return None


def _is_superseded(publisher: Publisher, initial: PullState, current: PullState) -> bool:
    return not publisher.may_have_posted and was_finished_by_another_run(initial, current)
