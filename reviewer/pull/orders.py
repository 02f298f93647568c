"""The runs that call no model: `help`, `pause`, `waive`, and a merge queue's status."""

from reviewer.core.errors import ReviewError
from reviewer.core.phrasing import clip
from reviewer.core.review import Review
from reviewer.github.values import Post
from reviewer.pull.commands import HELP, Command, Verb
from reviewer.pull.errand import Errand
from reviewer.pull.markers import CommandMarker, NoticeMarker, Waiver
from reviewer.pull.snapshot import Snapshot
from reviewer.pull.status import status_of
from reviewer.pull.writes import BestEffort, PutComment, Write
from reviewer.report.text import inline

_REASON_CHARACTERS = 500


def obey(errand: Errand, command: Command, comment: Post) -> Review:
    if command.verb is Verb.PAUSE:  # the comment itself is the record
        return Review().skipped("Pushes are not reviewed until `/codex-review resume`.")
    try:
        return _help_or_waive(errand, command, comment)
    except ReviewError as error:
        # A comment of its own: the notice is about the head, and a waiver is mostly asked for when there is one.
        said = f"`/codex-review {command.verb}` failed. {inline(error.cause)} {inline(error.advice)}"
        notes = errand.outlet.apply([BestEffort(PutComment(said), "That could not be posted.")], None)
        return Review().failed(error).with_notes(*notes)


def _help_or_waive(errand: Errand, command: Command, comment: Post) -> Review:
    errand, now = errand.begin()
    if not now.pull.is_open:
        return now.review.skipped("The pull request is closed.")
    if comment.id in now.answered_commands:
        return now.review.skipped("This command has been answered before.")
    marker = CommandMarker(label=errand.settings.label, comment=comment.id)
    if command.verb is Verb.HELP:
        errand.outlet.apply([PutComment(f"{HELP}\n\n{marker}")], now)
        return now.review.skipped("The commands are listed on the pull request.")

    head = now.pull.head
    plan: list[Write] = []
    said = (
        f"Not waived: no summary or notice before your comment names the current head, {head[:7]}. "
        "Wait for its review to end, or comment `/codex-review` if none is running. Read the result, and then waive it."
    )
    if _was_head_shown(now, comment):
        waiver = Waiver(head=head, login=comment.author, reason=clip(command.reason, _REASON_CHARACTERS))
        marker = marker.model_copy(update={"waiver": waiver})
        status = status_of(now.review, fail_on=None, waiver=waiver)
        plan.append(errand.outlet.signals.set_status(head, status, comment.url, is_required=True))
        said = f"{inline(waiver.login)} waived the review of {head[:7]}: {inline(waiver.reason)}"
    errand.outlet.apply([*plan, PutComment(f"{said}\n\n{marker}")], now)
    return now.review.skipped(said)


def _was_head_shown(now: Snapshot, comment: Post) -> bool:
    """A waiver is about the commit that its author saw the result of, never about one that was pushed since."""
    naming_head = []
    summary = now.memory.summary
    if summary and summary.marker.head == now.pull.head:
        naming_head.append(summary.post._replace(updated=summary.written_at))
    for post in now.memory.notices:
        notice = NoticeMarker.found_in(post.body)
        if notice and notice.head == now.pull.head:
            naming_head.append(post)
    return any(post.moment < comment.moment and post.updated <= comment.created for post in naming_head)


def pass_on_status(errand: Errand, commit: str) -> Review:
    """A merge queue tests a commit of its own, which gets the status of its pull request."""
    errand, now = errand.begin()
    review = now.review
    if errand.setup_error:
        review = review.failed(errand.setup_error)
    status = status_of(review, errand.settings.fail_on, now.waiver)
    errand.outlet.apply([errand.outlet.signals.set_status(commit, status, review.url, is_required=True)], now)
    if errand.setup_error and not now.waiver:
        return review
    return review.skipped(f"The merge queue's commit has its pull request's status: {status.state}.")
