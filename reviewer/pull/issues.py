"""The issues that a pull request says it closes. They are its requirement."""

import re
from typing import NamedTuple

from reviewer.core.change import Issue
from reviewer.core.phrasing import clip
from reviewer.github.client import GitHubError, RequestFailed
from reviewer.github.pulls import Repo
from reviewer.github.values import Pull

_ISSUES = 10
_ISSUE_CHARACTERS = 70_000  # all linked issues together
_CLOSES = re.compile(
    r"\b(?:clos(?:e[sd]?)|fix(?:e[sd])?|resolve[sd]?):?\s+(?:([\w.-]+/[\w.-]+)?#|https?://[^\s/]+/([\w.-]+/[\w.-]+)/issues/)"
    r"(\d{1,9})\b",
    re.IGNORECASE,
)


class Linked(NamedTuple):
    issues: tuple[Issue, ...]
    notes: tuple[str, ...] = ()
    has_outage: bool = False  # an issue is missing only because GitHub failed


def linked_issues(repo: Repo, pull: Pull) -> Linked:
    """Only this repository's: another's may be private, and the review could repeat it in public."""
    here = repo.name.casefold()
    known = {(repository.casefold(), issue.number): issue for repository, issue in pull.closes}
    text = re.sub(r"(?s)<!--.*?(?:-->|\Z)", "", pull.body)  # a template's hidden example links nothing
    named = [((short or long or here).casefold(), int(number)) for short, long, number in _CLOSES.findall(text)]
    issues, unread, room = [], [], _ISSUE_CHARACTERS
    has_outage = False
    for index, (repository, number) in enumerate(dict.fromkeys([*named, *known])):
        if repository != here:
            unread.append(f"{repository}#{number}")
            continue
        issue = known.get((repository, number))
        if not issue and index < _ISSUES:
            try:
                found = repo.issue(number)
                issue = Issue(number, found["title"], found["body"] or "")
            except GitHubError as error:
                has_outage |= isinstance(error, RequestFailed) and error.status != 410  # 410: it was deleted
        if issue and len(issue.body) <= room:
            issues.append(issue)
            room -= len(issue.body)
        else:
            unread.append(f"#{number}")
    if unread:
        return Linked(tuple(issues), (f"Could not read the linked issue {clip(', '.join(unread), 200)}.",), has_outage)
    return Linked(tuple(issues))
