"""Reads the issues that a pull request says it closes. The change is checked against them."""

import contextlib
import functools
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from reviewer.domain.change import Issue
from reviewer.github.client import Forbidden, GitHubError, NotFound, RequestFailed
from reviewer.github.models import Post, PullRequest
from reviewer.github.pulls import PullApi
from reviewer.github.repository import RepositoryApi
from reviewer.support.process import in_background
from reviewer.support.text import clip, limit_rows

_MAX_LOOKUPS = 10
_MAX_CHARACTERS = 100_000  # This limits all linked issues together.
_MAX_COMMENT_CHARACTERS = 8_000
_MAX_DISCUSSION_CHARACTERS = 30_000
_PARALLEL_LOOKUPS = 8
_COMMENTS_HEADING = "Comments by the maintainers, oldest first. A later one overrides what came before:"
# GitHub links nothing in code or in an HTML comment, such as a template's example.
_NOT_LINKED = re.compile(r"<!--.*?(?:-->|\Z)|(`{3,}|~{3,}).*?(?:\1|\Z)|`[^`\n]*`", re.DOTALL)
_CLOSES = re.compile(
    r"\b(?:clos(?:e[sd]?)|fix(?:e[sd])?|resolve[sd]?):?\s+(?:([\w.-]+/[\w.-]+)?#|https?://[^\s/]+/([\w.-]+/[\w.-]+)/issues/)"
    r"(\d{1,9})\b",
    re.IGNORECASE,
)


class LinkedIssues(NamedTuple):
    """The linked issues that were read, with a note on any that were not."""

    issues: tuple[Issue, ...]
    notes: tuple[str, ...] = ()
    has_outage: bool = False  # An issue is missing only because GitHub failed.


def read_linked_issues(repo: RepositoryApi, pull: PullRequest) -> LinkedIssues:
    """Reads the linked issues of this repository. Each one's body ends with its maintainers' comments.

    Issues of another repository are not read, because they may be private and the review could quote them in public.
    """
    this_repository = repo.name.casefold()
    known = {(repository.casefold(), issue.number): issue for repository, issue in pull.closes}
    references = list(dict.fromkeys([*_find_references(repo, pull.body), *known]))
    readings = {}
    for index, reference in enumerate(references):
        repository, number = reference
        if repository == this_repository and (reference in known or index < _MAX_LOOKUPS):
            readings[reference] = in_background(functools.partial(_read_issue, repo, number, known.get(reference)))

    issues = []
    unread = []
    characters_left = _MAX_CHARACTERS
    has_outage = False
    for repository, number in references:
        issue = None
        if reading := readings.get((repository, number)):
            try:
                issue = reading.result()
            except GitHubError as error:
                has_outage |= isinstance(error, RequestFailed) and error.status != 410  # 410 means deleted.
        if issue and len(issue.body) <= characters_left:
            issues.append(issue)
            characters_left -= len(issue.body)
        else:
            unread.append(f"#{number}" if repository == this_repository else f"{repository}#{number}")
    if not unread:
        return LinkedIssues(tuple(issues))
    note = f"Could not read the linked issue {clip(', '.join(unread), 200)}."
    return LinkedIssues(tuple(issues), notes=(note,), has_outage=has_outage)


def _read_issue(repo: RepositoryApi, number: int, known: Issue | None) -> Issue:
    if known:
        return add_comments(repo, known)
    found = repo.read_issue(number)
    return add_comments(repo, Issue(number, found["title"], found["body"] or ""))


def find_closed_issues(repo: RepositoryApi, description: str) -> list[int]:
    """Returns the numbers of this repository's issues that a pull request's description says it closes."""
    return [number for name, number in _find_references(repo, description) if name == repo.name.casefold()]


def _find_references(repo: RepositoryApi, description: str) -> list[tuple[str, int]]:
    """Returns the repository, in lower case, and the number of each issue that the description says it closes."""
    closed = []
    for name_in_reference, name_in_url, digits in _CLOSES.findall(_NOT_LINKED.sub("", description)):
        name = name_in_reference or name_in_url or repo.name
        closed.append((name.casefold(), int(digits)))
    return list(dict.fromkeys(closed))


def add_comments(repo: RepositoryApi, issue: Issue) -> Issue:
    """Returns the issue with its maintainers' comments after its text. Both reviewer and writer are given this."""
    posts = []
    with contextlib.suppress(Forbidden, NotFound):
        posts = PullApi(repo, issue.number).list_comments()  # Issues and pull requests share this endpoint.
    authors = {post.author for post in posts}
    with ThreadPoolExecutor(_PARALLEL_LOOKUPS) as pool:
        lookups = {author: pool.submit(is_maintainer, repo, author) for author in authors}
    if comments := format_comments(post for post in posts if lookups[post.author].result()):
        return issue._replace(body="\n\n".join([issue.body, _COMMENTS_HEADING, *comments]))
    return issue


def is_maintainer(repo: RepositoryApi, login: str) -> bool:
    """Returns True if `login` is a person with write access to the repository."""
    if login.endswith("[bot]"):
        return False
    try:
        return repo.has_write_access(login)
    except Forbidden:  # Only a token with write access may ask, and only such a token can merge.
        return False


def format_comments(posts: Iterable[Post]) -> list[str]:
    """Returns each post that is not hidden, after its author's name. If not all fit, the last ones are kept."""
    visible = [post for post in posts if not post.is_hidden]
    comments = [f"{post.author}: {clip(post.body.strip(), _MAX_COMMENT_CHARACTERS)}" for post in visible]
    return limit_rows(reversed(comments), _MAX_DISCUSSION_CHARACTERS)[::-1]
