"""Reviews one pull request, from reading its state to setting its label. Start reading here."""

import contextlib
import functools
from dataclasses import replace
from pathlib import Path

from reviewer.domain.result import Report, RunResult, Skipped
from reviewer.github.pulls import PullApi
from reviewer.pull.context import PullContext, load_context
from reviewer.pull.precedents import start_precedent_lookup
from reviewer.pull.publish.failures import report_failure, report_unreadable
from reviewer.pull.publish.publisher import Publisher, PullRequestChanged
from reviewer.pull.publish.review import confirm_review, publish_nothing_to_review, publish_review
from reviewer.pull.replies import answer_replies
from reviewer.pull.state.pull_state import PullState
from reviewer.pull.trigger import (
    SkipReason,
    Trigger,
    choose_mode,
    is_up_to_date,
    reason_for_missing_key,
    reason_to_wait_for_request,
)
from reviewer.review.pipeline import review_change
from reviewer.review.reviewer import Reviewer
from reviewer.support.errors import ReviewError, as_review_error
from reviewer.support.process import in_background

_FORK_NOT_LABELLED = (
    "Pull requests from forks are not labelled, because GitHub would not let us remove the label after a new push."
)
_CHANGED = "During this review a newer commit was pushed, the base branch changed, or the pull request was closed."


def review_pull(
    api: PullApi, reviewer: Reviewer, trigger: Trigger, scratch: Path, setup_error: ReviewError | None = None
) -> RunResult:
    """Reviews the pull request and posts the result. A failure is posted too, and returned as `Failed`."""
    label_may_be_stale = trigger.is_automatic
    try:
        try:
            context, initial = load_context(api, reviewer, trigger, scratch, setup_error)
        except Exception as error:  # noqa: BLE001 - the pull request must be told of any failure
            return report_unreadable(Publisher(api, reviewer.settings, trigger), as_review_error(error))
        label_may_be_stale = not initial.qualifies_for_label
        return _run(context, initial).with_notes(*context.publisher.warnings)
    except KeyboardInterrupt:
        if label_may_be_stale:  # the job was cancelled, and no later run may come to remove the label
            with contextlib.suppress(ReviewError):
                api.remove_label(reviewer.settings.label)
        raise


def _run(context: PullContext, state: PullState) -> RunResult:
    publisher = context.publisher
    trigger = context.trigger
    report = state.report
    try:
        # 1. See whether there is anything to do.
        if not state.pull.is_open:
            return Skipped("The pull request is closed.", report=report)
        if trigger.is_automatic and (reason := reason_to_wait_for_request(state, context.settings)):
            publisher.mark_skipped(state, reason)
            return Skipped(reason, report=report)
        if reason := reason_for_missing_key(trigger, state, context.settings):
            return _run_without_key(context, state, reason)
        if context.setup_error:
            raise context.setup_error
        notes = list(state.trust.notes)
        if not publisher.may_label(state):
            notes.append(_FORK_NOT_LABELLED)
        if is_up_to_date(trigger, state):
            return confirm_review(publisher, state).with_notes(*notes)

        # 2. Load the change, and meanwhile show that a review is running.
        loading = in_background(functools.partial(context.load_change, state))
        precedents = start_precedent_lookup(context.api, trigger.reviewer_login)
        publisher.mark_in_progress(state)
        loaded = loading.result()

        # 3. Answer the replies first, because they may close findings.
        state, reply_usage, reply_error = answer_replies(context, state, loaded)
        if reply_error:
            notes.append(f"A reply to a finding could not be read. The next run will try again. {reply_error.cause}")

        # 4. Review the change.
        review = review_change(
            context.reviewer,
            loaded.change,
            loaded.tree,
            history=replace(state.history, precedents=precedents),
            mode=choose_mode(trigger, state),
            spent_tokens=reply_usage.total,
        )
        report = Report.from_review(review).adding(*notes)
        if review.checkpoint is None:
            assert review.coverage.error, "only a review that read nothing has no checkpoint"
            raise review.coverage.error

        # 5. Post the review, and then set the status and the label.
        result = publish_review(
            publisher,
            state,
            report=report,
            checkpoint=review.checkpoint,
            hosted=loaded.hosted,
            max_comments=context.settings.max_comments,
        )
        return replace(result, report=result.report.adding(usage=reply_usage))
    except PullRequestChanged:
        return Skipped(_CHANGED, report=report)
    except Exception as error:  # noqa: BLE001 - the pull request must be told of any failure
        return report_failure(publisher, state, report, as_review_error(error))


def _run_without_key(context: PullContext, state: PullState, reason: SkipReason) -> RunResult:
    """A change with nothing to review needs no key. The token may be read-only, so no error fails this run."""
    with contextlib.suppress(ReviewError):
        if not (context.setup_error or state.is_reviewed):
            change = context.load_change(state, will_comment=False).change
            if not (change.files or change.unread):
                return publish_nothing_to_review(context.publisher, state, change)
    context.publisher.mark_skipped(state, reason)
    return Skipped(reason, report=state.report)
