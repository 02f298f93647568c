"""Finds a maintainer's comment on a finding that still waits for action. Such a comment keeps its thread open."""

import re
from collections.abc import Collection

from reviewer.domain.decision import DecisionKind
from reviewer.github.models import Post
from reviewer.pull.state.findings import PostedFinding
from reviewer.pull.state.keywords import is_by_writer, unquoted_text
from reviewer.pull.state.markers import has_marker
from reviewer.pull.state.trust import Trust

# A fixed list, because the model that reads replies puts "thanks" and "do not merge this" in the same class.
_COURTESY = re.compile(
    r"""(?: (?: thanks | thank[ ]you | thx | ok | okay | done | lgtm | looks[ ]good | great | perfect
              | (?:good|nice)[ ]catch | nice | :\+1: | [👍🙏🎉✅] ) [\s.,!\ufe0f\U0001f3fb-\U0001f3ff]* )+""",
    re.IGNORECASE | re.VERBOSE,
)


def may_resolve_thread(posted: PostedFinding, trust: Trust, answered: Collection[Post] = ()) -> bool:
    """True if the thread of this closed finding can be resolved now. `answered` are the comments that just closed it.

    Under a maintainer's token, resolving would look like their answer to a comment that still waits.
    """
    if not (posted.thread and posted.thread.can_resolve) or posted.is_thread_resolved:
        return False
    waiting = find_waiting_comment(posted, trust)
    return waiting is None or waiting in answered


def find_waiting_comment(posted: PostedFinding, trust: Trust) -> Post | None:
    """Returns a maintainer's latest comment on the finding, unless it led to a decision.

    Only a maintainer can clear it. An answer of the writer or the reviewer, or a confirmed fix, does not show that
    what the maintainer asked for was done.
    """
    for post in reversed(posted.replies):
        if has_marker(post.body) or is_by_writer(post) or not trust.is_maintainer(post.author):
            continue
        if _decides(post, posted) or _was_resolved_after(post, posted, trust):
            return None
        if not _COURTESY.fullmatch(unquoted_text(post)):
            return post
    return None


def _decides(post: Post, posted: PostedFinding) -> bool:
    """True if the comment closes the finding, by a keyword or as a model read it."""
    keywords = [answer.decision.kind for answer in posted.answers if answer.post == post]
    if keywords:
        return keywords[-1] is not DecisionKind.REOPENED
    return any(decision.stored.after == post.moment for decision in posted.decisions)


def _was_resolved_after(post: Post, posted: PostedFinding, trust: Trust) -> bool:
    """GitHub does not say when a thread was resolved, so the time of the first decision stands for it."""
    if not (posted.thread and trust.is_maintainer(posted.thread.resolved_by)):
        return False
    posts_with_decisions = {decision.post_id for decision in posted.decisions}
    for other in posted.replies:
        if other.id in posts_with_decisions or (_decides(other, posted) and not is_by_writer(other)):
            return post.moment < other.moment
    return posted.thread.resolved_by == post.author  # resolving is the only decision
