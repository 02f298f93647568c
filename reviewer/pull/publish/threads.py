"""Resolves the thread of a closed finding, without clearing a maintainer's comment in it."""

from collections.abc import Collection

from reviewer.github.models import Post, Thread
from reviewer.github.pulls import PullApi
from reviewer.pull.state.findings import PostedFinding
from reviewer.pull.state.pull_state import PullState
from reviewer.pull.state.waiting_comments import ResolvedMarker, find_waiting_comments


def resolve_thread(api: PullApi, state: PullState, posted: PostedFinding, answered: Collection[Post] = ()) -> None:
    """Resolves the finding's thread if the token may, unless a maintainer's comment in it is waiting.

    `answered` are the comments that have just closed the finding. A bot's token resolves the thread in spite of them,
    because that clears no comment.
    """
    thread = posted.thread
    if not (thread and thread.can_resolve) or thread.resolved_by:
        return
    comments = find_waiting_comments(state, state.trust.is_maintainer)
    waiting = {comment.post for comment in comments if comment.thread == thread}
    if waiting.difference(answered):
        return
    login = api.repo.client.graphql("query { viewer { login } }", {})["viewer"]["login"]
    if not login.endswith("[bot]"):
        if waiting:
            return
        _add_marker(api, thread, ResolvedMarker(login=login))
    api.resolve(thread)


def _add_marker(api: PullApi, thread: Thread, marker: ResolvedMarker) -> None:
    """Adds the marker to the thread's first comment. That is read again, because this run may have edited it."""
    comment_id = thread.posts[0].id
    body = api.repo.client.call("GET", f"{api.repo.path}/pulls/comments/{comment_id}")["body"]
    if ResolvedMarker.is_in(body):
        api.edit_thread_comment(comment_id, marker.replace_in(body))
    else:
        api.edit_thread_comment(comment_id, f"{body}\n{marker}")
