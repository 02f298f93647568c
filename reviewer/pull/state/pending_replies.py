"""Finds the replies to findings that a model has yet to read. It does no I/O."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from reviewer.domain.merge_decision import is_unchecked_skip
from reviewer.github.models import Post
from reviewer.pull.state.findings import PostedFinding
from reviewer.pull.state.keywords import is_by_writer, parse_answers, visible_text
from reviewer.pull.state.markers import has_marker
from reviewer.pull.state.pull_state import PullState
from reviewer.pull.state.trust import Trust
from reviewer.review.replies import Discussion, Message


class PendingReply(NamedTuple):
    """The unread replies to one finding, with the discussion that they are part of."""

    discussion: Discussion
    posts: Sequence[Post]  # the unread ones, oldest first
    has_new_code: bool  # the finding's file has changed since the judge last checked it


def find_pending_replies(state: PullState, pushed_paths: Collection[str] = ()) -> list[PendingReply]:
    """Returns one entry for each finding with unread replies. `pushed_paths` have changed since the last review."""
    pending = []
    for posted in state.posted.values():
        record = posted.record
        replies = [post for post in posted.replies if _may_reach_model(post, state.trust)]
        unread = [post for post in replies if post.moment > posted.last_read_reply and _needs_model(post, posted)]
        # Once a person has joined in, the writer's skip is only context for what the person says.
        unread = [post for post in unread if not is_by_writer(post)] or unread
        if not unread:
            continue
        messages = [Message(_name_speaker(post), visible_text(post), is_new=post in unread) for post in replies]
        awaits_verdict = state.checkpoint is not None and record.id in state.checkpoint.unjudged
        has_new_code = awaits_verdict or any(path in pushed_paths for path in record.paths)
        pending.append(PendingReply(Discussion(record, messages), unread, has_new_code))
    return pending


def _may_reach_model(post: Post, trust: Trust) -> bool:
    """Only the words of maintainers and of the reviewer itself are sent to a model."""
    return trust.is_maintainer(post.author) or (has_marker(post.body) and trust.is_reviewer(post))


def _needs_model(post: Post, posted: PostedFinding) -> bool:
    """Keywords need no model, except that the judge checks the reason for the writer's skip."""
    if has_marker(post.body) or not visible_text(post):
        return False
    has_keyword_for_it = any(answer.post == post for answer in posted.answers)
    if post in posted.mentions and not has_keyword_for_it:
        return True
    if not parse_answers(post, posted.record.id):
        return True
    is_latest_answer = bool(posted.answers) and posted.answers[-1].post == post
    return is_latest_answer and is_unchecked_skip(posted.record)


def _name_speaker(post: Post) -> str:
    if has_marker(post.body):
        return "you, the reviewer"
    if is_by_writer(post):
        return "the coding agent that wrote the change"
    return post.author
