"""Finds the maintainers' comments that stop a merge until somebody clears them. It does no I/O of its own."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from reviewer.domain.decision import DecisionKind, Role
from reviewer.github.models import Post, Thread
from reviewer.pull.state.findings import PostedFinding
from reviewer.pull.state.keywords import is_by_writer, parse_answers, unquoted_text, visible_text
from reviewer.pull.state.markers import Marker, has_marker
from reviewer.pull.state.pull_state import PullState
from reviewer.pull.state.slash_commands import parse_command

IsMaintainer = Callable[[str], bool]
_STARTS_WITH_ANSWER = re.compile(r"[\W\d_]*(fixed|skipped)", re.IGNORECASE)


class ResolvedMarker(Marker):
    """In a thread's first comment, records that we resolved the thread with a maintainer's token.

    GitHub shows that as the maintainer's own act, and does not say when it happened. Without this marker, it would
    clear the comments that are written in the thread afterwards.
    """

    kind = "resolved"
    login: str


class WaitingComment(NamedTuple):
    """A maintainer's comment that nobody has cleared, with its thread and the findings that it is about."""

    post: Post
    thread: Thread | None
    findings: Sequence[PostedFinding]


def find_waiting_comments(state: PullState, is_maintainer: IsMaintainer) -> list[WaitingComment]:
    """Returns the maintainers' comments that stop a merge, oldest first."""
    pull = state.pull
    threads = {post.id: thread for thread in pull.threads for post in thread.posts}
    findings: dict[int, list[PostedFinding]] = {}
    for posted in state.posted.values():
        for post in posted.replies:
            findings.setdefault(post.id, []).append(posted)
    approvals = [review for review in pull.reviews if review.review_state == "APPROVED"]

    waiting = []
    for post in sorted(pull.posts, key=lambda post: post.moment):
        comment = WaitingComment(post, threads.get(post.id), findings.get(post.id, ()))
        if _stops_merge(post) and is_maintainer(post.author) and not _is_cleared(comment, approvals, is_maintainer):
            waiting.append(comment)
    return waiting


def _is_resolved_by_person(thread: Thread, is_maintainer: IsMaintainer) -> bool:
    """True if a maintainer resolved the thread, and it was not we who did so with their token."""
    if not (thread.resolved_by and is_maintainer(thread.resolved_by)):
        return False
    marker = ResolvedMarker.parse(thread.posts[0].body)
    return marker is None or marker.login != thread.resolved_by


def _stops_merge(post: Post) -> bool:
    """True for any text but a command, `Fixed`, `Skipped:`, an approval, and the reviewer's or the writer's posts."""
    if has_marker(post.body) or is_by_writer(post) or parse_command(post.body) or post.review_state == "APPROVED":
        return False
    keywords = {answer.decision.kind for answer in parse_answers(post, thread_finding="any")}
    if keywords and _STARTS_WITH_ANSWER.match(unquoted_text(post)):  # any text before the keyword may be an objection
        return DecisionKind.REOPENED in keywords
    return bool(visible_text(post))


def _is_cleared(comment: WaitingComment, approvals: Sequence[Post], is_maintainer: IsMaintainer) -> bool:
    post = comment.post
    if post.is_hidden:
        return True
    if any(approval.author == post.author and approval.moment > post.moment for approval in approvals):
        return True
    if comment.thread and _is_resolved_by_person(comment.thread, is_maintainer):
        return True
    return bool(comment.findings) and all(_is_answered_after(posted, post) for posted in comment.findings)


def _is_answered_after(posted: PostedFinding, post: Post) -> bool:
    """True if a maintainer, and not the writer, answered the finding with `Fixed` or `Skipped:` after `post`."""
    for answer in posted.answers:
        closes_finding = answer.decision.role is Role.PERSON and answer.decision.kind is not DecisionKind.REOPENED
        if closes_finding and answer.post.moment > post.moment:
            return True
    return False
