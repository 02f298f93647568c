"""The runs that call no model: the commands `help`, `pause` and `waive`, and the status for a merge queue."""

import contextlib
from typing import assert_never

from reviewer.domain.result import Failed, RunResult, Skipped
from reviewer.github.client import Forbidden, NotFound
from reviewer.github.models import Post
from reviewer.pull.context import PullContext
from reviewer.pull.publish.status import find_skip_reason, status_for, status_name, waived_status
from reviewer.pull.state.markers import CommandMarker, Waiver
from reviewer.pull.state.pull_state import PullState
from reviewer.pull.state.slash_commands import HELP, Command, Verb
from reviewer.pull.trigger import SkipReason
from reviewer.pull.unreviewed import explain_missing_review
from reviewer.report.escape import escape_inline
from reviewer.support.text import clip

PAUSED = "Reviews are paused. To restart them, comment `/codex-review resume`."
_REASON_CHARACTERS = 500


def run_command(context: PullContext, state: PullState, command: Command, comment: Post) -> RunResult:
    """Runs `pause`, `help` or `waive`, and returns what it did as the reason why nothing was reviewed."""
    if not state.pull.is_open:
        return Skipped("The pull request is closed.", report=state.report)
    if comment.id in state.answered_commands:
        return Skipped("This command has already been answered.", report=state.report)
    match command.verb:
        case Verb.PAUSE:
            outcome = _pause(context, state)
        case Verb.HELP:
            outcome = _list_commands(context, state, command, comment)
        case Verb.WAIVE:
            outcome = _waive(context, state, command, comment)
        case Verb.REVIEW | Verb.FULL | Verb.FOCUS | Verb.RESUME:
            raise ValueError(f"`{command.verb}` starts a review, so `review_pull` runs it.")
        case _:
            assert_never(command.verb)
    return Skipped(outcome, report=state.report)


def _pause(context: PullContext, state: PullState) -> str:
    """Nothing is stored: later runs read the pause from the comment."""
    if not state.is_paused:
        return "Reviews are not paused: they have been resumed since, or the comment was deleted."
    context.publisher.mark_skipped(state, SkipReason.PAUSED)
    return PAUSED


def _list_commands(context: PullContext, state: PullState, command: Command, comment: Post) -> str:
    _answer(context, state, comment, f"{command.mistake}\n\n{HELP}".lstrip())
    return "The list of commands was posted on the pull request."


def _waive(context: PullContext, state: PullState, command: Command, comment: Post) -> str:
    head = state.pull.head
    if not (_had_result_before(state, comment) or _was_skipped_before(context, state, comment)):
        refusal = (
            f"Not waived: the latest commit, {head[:7]}, had no review result when you commented. Wait for its review "
            "to end, or comment `/codex-review` if none is running. Read the result, and then waive it again."
        )
        _answer(context, state, comment, refusal)
        return refusal
    waiver = Waiver(head=head, login=comment.author, reason=clip(command.text, _REASON_CHARACTERS))
    context.publisher.set_status(head, waived_status(waiver), comment.url, is_required=True)
    outcome = f"{escape_inline(waiver.login)} waived the review of {head[:7]}: {escape_inline(waiver.reason)}"
    _answer(context, state, comment, outcome, waiver)
    return outcome


def _answer(context: PullContext, state: PullState, comment: Post, text: str, waiver: Waiver | None = None) -> None:
    marker = CommandMarker(label=context.settings.label, comment=comment.id, waiver=waiver)
    context.api.post_comment(f"{text}\n\n{marker}", state.pull.post_ids)


def _had_result_before(state: PullState, comment: Post) -> bool:
    """True if the head's result was posted before the comment. A waiver must not cover a commit nobody has seen."""
    results = [post for post, _ in state.head_error_comments]
    if summary := state.head_summary:
        results.append(summary.post._replace(updated=summary.written_at))
    return any(post.moment < comment.moment and post.updated <= comment.created for post in results)


def _was_skipped_before(context: PullContext, state: PullState, comment: Post) -> bool:
    """True if the head's status said before the comment that no review would come."""
    statuses = []
    with contextlib.suppress(Forbidden, NotFound):
        statuses = context.api.read_statuses(state.pull.head, status_name(context.settings.label))
    return any(find_skip_reason(status.description) and status.created <= comment.created for status in statuses)


def copy_status_to_queue(context: PullContext, state: PullState, commit: str) -> RunResult:
    """Gives the commit that a merge queue tests the status of its pull request."""
    result = explain_missing_review(context.api, state).result
    if context.setup_error:
        result = Failed(context.setup_error, report=result.report)
    status = status_for(result, context.settings.fail_on, state.waiver)
    context.publisher.set_status(commit, status, result.report.url, is_required=True)
    if context.setup_error and not state.waiver:
        return result
    return Skipped(
        f"The merge queue's commit was given its pull request's status: {status.state}.", report=result.report
    )
