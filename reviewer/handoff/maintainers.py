"""What the people with write access have said. Nobody else's words reach the writer."""

import contextlib
from collections.abc import Iterable

from reviewer.core.finding import Record
from reviewer.core.phrasing import clip, fitting
from reviewer.github import shipping
from reviewer.github.client import Forbidden, NotFound
from reviewer.github.repository import Repo
from reviewer.github.values import Post, Thread
from reviewer.pull.keywords import is_by_writer
from reviewer.pull.markers import has_marker
from reviewer.pull.pull_state import PullState

_REMARK_CHARACTERS = 8_000
_ALL_REMARKS_CHARACTERS = 30_000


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


def said_about(repo: Repo, now: PullState, record: Record) -> list[str]:
    return _remarks(repo, now.posted[record.id].replies)


def unresolved_threads(repo: Repo, now: PullState) -> list[Thread]:
    """Those with a maintainer in them that are about no finding. They have no set words, so resolving ends them."""
    waiting = []
    for thread in now.pull.threads:
        if thread.resolved_by or any(thread == posted.thread for posted in now.posted.values()):
            continue
        if any(_is_a_maintainers(repo, post) for post in thread.posts):
            waiting.append(thread)
    return waiting


def _is_a_maintainers(repo: Repo, post: Post) -> bool:
    """The reviewer and the writer can post under a maintainer's login too."""
    if has_marker(post.body) or is_by_writer(post):
        return False
    return is_maintainer(repo, post.author)


def _remarks(repo: Repo, posts: Iterable[Post]) -> list[str]:
    """Oldest first. If they are too long together, the latest are kept."""
    remarks = []
    for post in posts:
        if _is_a_maintainers(repo, post):
            remarks.append(f"{post.author}: {clip(post.body.strip(), _REMARK_CHARACTERS)}")
    return fitting(reversed(remarks), _ALL_REMARKS_CHARACTERS)[::-1]
