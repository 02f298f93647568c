"""What the people with write access have said. Nobody else's words reach the writer."""

import contextlib
import re
from collections.abc import Iterable

from reviewer.core.decision import Kind
from reviewer.core.finding import Record
from reviewer.core.phrasing import clip, fitting
from reviewer.github import shipping
from reviewer.github.client import Forbidden, NotFound
from reviewer.github.pulls import Repo
from reviewer.github.values import Post, Thread
from reviewer.pull.answers import is_the_writers
from reviewer.pull.markers import has_marker
from reviewer.pull.snapshot import Snapshot

_REMARK_CHARACTERS = 8_000
_ALL_REMARKS_CHARACTERS = 30_000
# A closed list, since the model that reads replies puts "thanks" and "do not merge this" in one class.
_COURTESY = re.compile(
    r"""(?: (?: thanks | thank[ ]you | thx | ok | okay | done | lgtm | looks[ ]good | great | perfect
              | (?:good|nice)[ ]catch | nice | :\+1: | [👍🙏🎉✅] ) [\s.,!\ufe0f\U0001f3fb-\U0001f3ff]* )+""",
    re.IGNORECASE | re.VERBOSE,
)


def is_maintainer(repo: Repo, login: str) -> bool:
    if login.endswith("[bot]"):
        return False
    try:
        return repo.may_write(login)
    except Forbidden:  # only a token with write access may ask, and only such a token can merge
        return False


def said_under_issue(repo: Repo, number: int) -> list[str]:
    with contextlib.suppress(NotFound):
        return _remarks(repo, shipping.issue_comments(repo, number))
    return []


def said_about(repo: Repo, now: Snapshot, record: Record) -> list[str]:
    return _remarks(repo, _posts_about(now, record.id))


def unresolved_threads(repo: Repo, now: Snapshot) -> list[Thread]:
    """Those with a maintainer in them that are about no finding. They have no set words, so resolving ends them."""
    waiting = []
    for thread in now.pull.threads:
        if thread.resolved_by or thread in now.memory.threads.values():
            continue
        if any(_is_a_maintainers(repo, post) for post in thread.posts):
            waiting.append(thread)
    return waiting


def unsettled_remark(repo: Repo, now: Snapshot, id_: str) -> Post | None:
    """The last thing that a maintainer said about this finding, unless it led to a decision.

    Only a maintainer ends it. The writer's answer, the reviewer's reply and a confirmed fix do not show that what was
    asked for was done.
    """
    for post in reversed(_posts_about(now, id_)):
        if not _is_a_maintainers(repo, post):
            continue
        if _settles(post, now, id_) or _was_resolved_since(post, repo, now, id_):
            return None
        if not _COURTESY.fullmatch(_own_words(post)):
            return post
    return None


def _settles(post: Post, now: Snapshot, id_: str) -> bool:
    """By its set words, or by the decision that a model took from it."""
    typed = [answer.decision.kind for answer in now.memory.answers.get(id_, ()) if answer.post == post]
    if typed:
        return typed[-1] is not Kind.REOPENED
    return any(held.stored.after == post.moment for held in now.memory.held.get(id_, ()))


def _was_resolved_since(post: Post, repo: Repo, now: Snapshot, id_: str) -> bool:
    """GitHub does not say when a thread was resolved. It is taken to be when the judge or a person first decided."""
    thread = now.memory.threads.get(id_)
    if not (thread and thread.resolved_by and is_maintainer(repo, thread.resolved_by)):
        return False
    holding = {held.post_id for held in now.memory.held.get(id_, ())}
    for other in _posts_about(now, id_):
        if other.id in holding or (_settles(other, now, id_) and not is_the_writers(other)):
            return post.moment < other.moment
    return thread.resolved_by == post.author  # the resolving is the only decision


def _posts_about(now: Snapshot, id_: str) -> list[Post]:
    """The replies in a finding's thread and the answers that name it, oldest first."""
    posts = {answer.post for answer in now.memory.answers.get(id_, ())}
    if thread := now.memory.threads.get(id_):
        posts.update(thread.posts[1:])
    return sorted(posts, key=lambda post: post.moment)


def _own_words(post: Post) -> str:
    """Without what it quotes."""
    return re.sub(r"(?m)^ *>.*", "", post.body).strip()


def _is_a_maintainers(repo: Repo, post: Post) -> bool:
    """The reviewer and the writer can post under a maintainer's login too."""
    if has_marker(post.body) or is_the_writers(post):
        return False
    return is_maintainer(repo, post.author)


def _remarks(repo: Repo, posts: Iterable[Post]) -> list[str]:
    """Oldest first. If they are too long together, the latest are kept."""
    remarks = []
    for post in posts:
        if _is_a_maintainers(repo, post):
            remarks.append(f"{post.author}: {clip(post.body.strip(), _REMARK_CHARACTERS)}")
    return fitting(reversed(remarks), _ALL_REMARKS_CHARACTERS)[::-1]
