"""Answers the replies to findings, as a step of a review or as a run of its own."""

from dataclasses import replace
from typing import NamedTuple

from reviewer.changes.pull_request import PullChange
from reviewer.domain.change import pushed_paths
from reviewer.domain.result import Failed, RunResult, Skipped
from reviewer.domain.usage import Usage
from reviewer.pull.context import PullContext
from reviewer.pull.publish.answers import publish_answer
from reviewer.pull.publish.publisher import PullRequestChanged
from reviewer.pull.publish.review import refresh_summary
from reviewer.pull.state.pending_replies import find_pending_replies
from reviewer.pull.state.pull_state import PullState
from reviewer.pull.trigger import reason_to_skip
from reviewer.review.replies import classify_replies
from reviewer.support.errors import ReviewError, as_review_error


class AnsweredReplies(NamedTuple):
    """The outcome of answering a pull request's replies."""

    state: PullState  # with the decisions that followed from them
    usage: Usage = Usage()
    error: ReviewError | None = None  # why some replies are left for the next run


def answer_replies(context: PullContext, initial: PullState, loaded: PullChange) -> AnsweredReplies:
    """Has the judge read each unread reply, and posts its answers."""
    pending = find_pending_replies(initial, pushed_paths(loaded.change))
    if not pending:
        return AnsweredReplies(initial)
    discussions = [reply.discussion for reply in pending]
    assessments, usage = classify_replies(context.reviewer, loaded.change, loaded.tree, discussions)

    publisher = context.publisher
    current = publisher.read_again(initial)
    error = None
    unrecorded_usage = usage  # the first marker that is posted records the cost of all
    for reply, assessment in zip(pending, assessments, strict=True):
        if isinstance(assessment, ReviewError):
            error = assessment
            continue
        try:
            publish_answer(publisher, reply, assessment, usage=unrecorded_usage, initial=initial, current=current)
            unrecorded_usage = Usage()
        except ReviewError as failure:
            error = failure
    return AnsweredReplies(publisher.read_again(initial), usage, error)


def run_for_reply(context: PullContext, initial: PullState) -> RunResult:
    """The run that a reply starts: it answers, and updates the summary and the status. It reviews no code."""
    if reason := reason_to_skip(context.trigger, initial, context.settings):
        return Skipped(reason, report=initial.report)
    answered = AnsweredReplies(initial, error=context.setup_error)
    try:
        if not context.setup_error and find_pending_replies(initial):
            answered = answer_replies(context, initial, context.load_change(initial, will_comment=False))
    except PullRequestChanged:
        return Skipped(
            "A newer commit was pushed during this run. Its review reads the replies.", report=initial.report
        )
    except Exception as error:  # noqa: BLE001 - the person who replied must be told
        answered = AnsweredReplies(initial, error=as_review_error(error))

    current = answered.state
    report = current.result.report.adding(usage=answered.usage)
    result: RunResult
    if answered.error:
        result = Failed(answered.error, report=report)
    elif current.result.is_complete:
        result = replace(current.result, report=report)
    else:
        result = Skipped("This commit has no complete review, and a reply does not start one.", report=report)

    # A head without a complete review keeps the status and the error comment that its own run left.
    publisher = context.publisher
    refresh_summary(publisher, current)
    if current.result.is_complete and not context.setup_error:
        publisher.show_status(current, current.result)
    if current.is_reviewed and answered.error:
        publisher.put_error_comment(result, current.error_comments, current.pull.post_ids, review_stands=True)
    elif publisher.shows_as_reviewed(current):
        publisher.delete_error_comments(current)
    return result.with_notes(*publisher.warnings)
