"""Reads the issues that a pull request says it closes. The change is checked against them."""

import re
from typing import NamedTuple

from reviewer.domain.change import Issue
from reviewer.github.client import GitHubError, RequestFailed
from reviewer.github.models import PullRequest
from reviewer.github.repository import RepositoryApi
from reviewer.support.text import clip

_MAX_LOOKUPS = 10
_MAX_CHARACTERS = 70_000  # This limits all linked issues together.
_CLOSES = re.compile(
    r"\b(?:clos(?:e[sd]?)|fix(?:e[sd])?|resolve[sd]?):?\s+(?:([\w.-]+/[\w.-]+)?#|https?://[^\s/]+/([\w.-]+/[\w.-]+)/issues/)"
    r"(\d{1,9})\b",
    re.IGNORECASE,
)


class LinkedIssues(NamedTuple):
    """This holds the linked issues that were read, with a note on any that were not."""

    issues: tuple[Issue, ...]
    notes: tuple[str, ...] = ()
    has_outage: bool = False  # An issue is missing only because GitHub failed.


def read_linked_issues(repo: RepositoryApi, pull: PullRequest) -> LinkedIssues:
    """Reads the linked issues of this repository.

    Issues of another repository are not read, because they may be private and the review could quote them in public.
    """
    this_repository = repo.name.casefold()
    known = {(repository.casefold(), issue.number): issue for repository, issue in pull.closes}
    text = re.sub(r"(?s)<!--.*?(?:-->|\Z)", "", pull.body)  # An example in a template's comment links nothing.
    mentioned = []
    for name_in_reference, name_in_url, digits in _CLOSES.findall(text):
        name = name_in_reference or name_in_url or this_repository
        mentioned.append((name.casefold(), int(digits)))
    issues = []
    unread = []
    characters_left = _MAX_CHARACTERS
    has_outage = False
    for index, (repository, number) in enumerate(dict.fromkeys([*mentioned, *known])):
        if repository != this_repository:
            unread.append(f"{repository}#{number}")
            continue
        issue = known.get((repository, number))
        if not issue and index < _MAX_LOOKUPS:
            try:
                found = repo.read_issue(number)
                issue = Issue(number, found["title"], found["body"] or "")
            except GitHubError as error:
                has_outage |= isinstance(error, RequestFailed) and error.status != 410  # 410 means deleted.
        if issue and len(issue.body) <= characters_left:
            issues.append(issue)
            characters_left -= len(issue.body)
        else:
            unread.append(f"#{number}")
    if not unread:
        return LinkedIssues(tuple(issues))
    note = f"Could not read the linked issue {clip(', '.join(unread), 200)}."
    return LinkedIssues(tuple(issues), notes=(note,), has_outage=has_outage)
