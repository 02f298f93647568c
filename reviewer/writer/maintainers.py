"""Reads the comments of people with write access. Nobody else's comments reach the writer."""

import contextlib
from collections.abc import Iterable

from reviewer.domain.finding import TrackedFinding
from reviewer.github import shipping
from reviewer.github.client import Forbidden, NotFound
from reviewer.github.models import Post, Thread
from reviewer.github.repository import RepositoryApi
from reviewer.pull.state.keywords import is_by_writer
from reviewer.pull.state.markers import has_marker
from reviewer.pull.state.pull_state import PullState
from reviewer.support.text import clip, limit_rows

_MAX_COMMENT_CHARACTERS = 8_000
_MAX_TOTAL_CHARACTERS = 30_000


def is_maintainer(repo: RepositoryApi, login: str) -> bool:
    """Returns True if `login` is a person with write access to the repository."""
    if login.endswith("[bot]"):
        return False
    try:
        return repo.has_write_access(login)
    except Forbidden:  # only a token with write access may ask, and only such a token can merge
        return False


def comments_on_issue(repo: RepositoryApi, number: int) -> list[str]:
    """Returns the maintainers' comments on an issue."""
    with contextlib.suppress(NotFound):
        return _format_comments(repo, shipping.list_issue_comments(repo, number))
    return []


def comments_on_finding(repo: RepositoryApi, state: PullState, record: TrackedFinding) -> list[str]:
    """Returns the maintainers' comments on a finding."""
    return _format_comments(repo, state.posted[record.id].replies)


def unresolved_threads(repo: RepositoryApi, state: PullState) -> list[Thread]:
    """Returns the unresolved review threads that have a maintainer's comment and are not about a finding."""
    unresolved = []
    for thread in state.pull.threads:
        if thread.resolved_by or any(thread == posted.thread for posted in state.posted.values()):
            continue
        if any(_is_by_maintainer(repo, post) for post in thread.posts):
            unresolved.append(thread)
    return unresolved


def _is_by_maintainer(repo: RepositoryApi, post: Post) -> bool:
    """Returns True if a maintainer wrote the post, and not the reviewer or the writer under their login."""
    if has_marker(post.body) or is_by_writer(post):
        return False
    return is_maintainer(repo, post.author)


def _format_comments(repo: RepositoryApi, posts: Iterable[Post]) -> list[str]:
    """Returns the maintainers' posts, oldest first. If they are too long together, the latest are kept."""
    comments = []
    for post in posts:
        if _is_by_maintainer(repo, post):
            comments.append(f"{post.author}: {clip(post.body.strip(), _MAX_COMMENT_CHARACTERS)}")
    return limit_rows(reversed(comments), _MAX_TOTAL_CHARACTERS)[::-1]
