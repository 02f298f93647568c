"""Whether a maintainer still waits for something in a finding's thread. No merge and no resolving passes that. Pure."""

import re

from reviewer.core.decision import Kind
from reviewer.github.values import Post
from reviewer.pull.answers import is_the_writers
from reviewer.pull.markers import has_marker
from reviewer.pull.snapshot import Snapshot
from reviewer.report.text import restored

# A closed list, since the model that reads replies puts "thanks" and "do not merge this" in one class.
_COURTESY = re.compile(
    r"""(?: (?: thanks | thank[ ]you | thx | ok | okay | done | lgtm | looks[ ]good | great | perfect
              | (?:good|nice)[ ]catch | nice | :\+1: | [👍🙏🎉✅] ) [\s.,!\ufe0f\U0001f3fb-\U0001f3ff]* )+""",
    re.IGNORECASE | re.VERBOSE,
)


def unsettled_remark(now: Snapshot, id_: str) -> Post | None:
    """The last thing that a maintainer said about this finding, unless it led to a decision.

    Only a maintainer ends it. The writer's answer, the reviewer's reply and a confirmed fix do not show that what was
    asked for was done.
    """
    for post in reversed(posts_about(now, id_)):
        if has_marker(post.body) or is_the_writers(post) or not now.trust.may_answer(post.author):
            continue
        if _settles(post, now, id_) or _was_resolved_since(post, now, id_):
            return None
        if not _COURTESY.fullmatch(own_words(post)):
            return post
    return None


def _settles(post: Post, now: Snapshot, id_: str) -> bool:
    """By its set words, or by the decision that a model took from it."""
    typed = [answer.decision.kind for answer in now.memory.answers.get(id_, ()) if answer.post == post]
    if typed:
        return typed[-1] is not Kind.REOPENED
    return any(held.stored.after == post.moment for held in now.memory.held.get(id_, ()))


def _was_resolved_since(post: Post, now: Snapshot, id_: str) -> bool:
    """GitHub does not say when a thread was resolved. It is taken to be when the judge or a person first decided."""
    thread = now.memory.threads.get(id_)
    if not (thread and now.trust.may_answer(thread.resolved_by)):
        return False
    holding = {held.post_id for held in now.memory.held.get(id_, ())}
    for other in posts_about(now, id_):
        if other.id in holding or (_settles(other, now, id_) and not is_the_writers(other)):
            return post.moment < other.moment
    return thread.resolved_by == post.author  # the resolving is the only decision


def posts_about(now: Snapshot, id_: str) -> list[Post]:
    """The replies in a finding's thread and the answers that name it, oldest first."""
    posts = {answer.post for answer in now.memory.answers.get(id_, ())}
    if thread := now.memory.threads.get(id_):
        posts.update(thread.posts[1:])
    return sorted(posts, key=lambda post: post.moment)


def words_of(post: Post) -> str:
    """As a reader sees them."""
    return re.sub(r"(?s)<!--.*?-->", "", restored(post.body)).replace("\r\n", "\n").strip()


def own_words(post: Post) -> str:
    """Without what it quotes."""
    return re.sub(r"(?m)^ *>.*", "", words_of(post)).strip()
