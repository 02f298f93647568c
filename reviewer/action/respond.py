"""Starts the right kind of run for each kind of event."""

import contextlib
import functools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from reviewer.action.event import CommandEvent, Event, IgnoredEvent, MergeQueueEvent, PushEvent, ReplyEvent
from reviewer.action.outputs import log
from reviewer.config.settings import Settings
from reviewer.domain.history import ReviewMode
from reviewer.domain.result import Failed, Report, RunResult, Skipped
from reviewer.engines.choose import make_engines, warm_up
from reviewer.github.models import Post
from reviewer.github.pulls import PullApi
from reviewer.github.repository import RepositoryApi
from reviewer.pull.commands import PAUSED, copy_status_to_queue, run_command
from reviewer.pull.context import PullContext, load_context
from reviewer.pull.publish.failures import report_unanswered_comment
from reviewer.pull.publish.publisher import Publisher
from reviewer.pull.replies import run_for_reply
from reviewer.pull.run import review_pull
from reviewer.pull.state.pull_state import PullState
from reviewer.pull.state.slash_commands import REVIEW_MODES, Command, Verb
from reviewer.pull.trigger import Trigger
from reviewer.report.escape import escape_inline
from reviewer.review.reviewer import Reviewer
from reviewer.support.errors import BadConfigError, ReviewError
from reviewer.support.process import in_background
from reviewer.support.retry import Deadline


def respond(
    event: Event,
    repo: RepositoryApi,
    *,
    settings: Settings,
    trigger: Trigger,
    scratch: Path,
    setup_error: ReviewError | None,
) -> RunResult:
    """Does what the event asks for: a review, an answer to a reply, a command, or a merge queue's status."""
    if isinstance(event, IgnoredEvent):
        return Skipped(event.reason)
    if not (number := settings.pr_number or event.number):
        advice = "Run the action on `pull_request` or `issue_comment`, or set the `pr_number` input."
        raise setup_error or BadConfigError("The event that started this job names no pull request.", advice=advice)
    api = PullApi(repo, number)
    reviewer = Reviewer(settings, functools.cache(make_engines), Deadline(repo.client.deadline.left), log)
    open_pull = functools.partial(load_context, api, reviewer, trigger, scratch, setup_error)

    try:
        if isinstance(event, CommandEvent | ReplyEvent) and not _is_maintainer(repo, event.comment.author):
            return Skipped("Only someone with write access can ask for a review or answer a finding.")
        if isinstance(event, ReplyEvent):
            in_background(lambda: warm_up(settings.engine))
            return run_for_reply(*open_pull(), event.comment)
    except ReviewError as error:
        return report_unanswered_comment(Publisher(api, settings, trigger), error)

    match event:
        case MergeQueueEvent():
            return copy_status_to_queue(*open_pull(), event.commit)
        case CommandEvent():
            with contextlib.suppress(ReviewError):
                api.add_eyes_reaction(event.comment.id)
            if event.command.verb not in REVIEW_MODES:
                return _run_without_review(api, open_pull, event.command, event.comment)
            trigger = replace(trigger, mode=REVIEW_MODES[event.command.verb])
            if event.command.verb is Verb.FOCUS:
                reviewer = replace(reviewer, focus=event.command.text)
        case PushEvent():
            trigger = replace(
                trigger,
                mode=ReviewMode.PUSH,
                is_dependabot=event.is_dependabot,
                event_commits=event.event_commits,
            )
    in_background(lambda: warm_up(settings.engine))  # imports the SDK while GitHub answers
    return review_pull(api, reviewer, trigger, scratch, setup_error)


def _is_maintainer(repo: RepositoryApi, login: str) -> bool:
    return not login.endswith("[bot]") and repo.has_write_access(login)


def _run_without_review(
    api: PullApi, open_pull: Callable[[], tuple[PullContext, PullState]], command: Command, comment: Post
) -> RunResult:
    report = Report()
    try:
        context, state = open_pull()
        report = state.report
        return run_command(context, state, command, comment)
    except ReviewError as error:
        if command.verb is Verb.PAUSE:  # later runs find the comment itself, so the pause holds
            return Skipped(PAUSED, report=report).with_notes(error.cause)
        # This is a comment of its own: the error comment is about the head, and is often why a waiver was asked for.
        try:
            api.post_comment(
                f"`/codex-review {command.verb}` failed. {escape_inline(error.cause)} {escape_inline(error.advice)}", ()
            )
        except ReviewError as failure:
            return Failed(error, report=report).with_notes(f"This error could not be posted. {failure.cause}")
        return Failed(error, report=report)
