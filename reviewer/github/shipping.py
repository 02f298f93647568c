"""Makes the GitHub requests that only the writer's commands need, such as opening and merging a pull request.

The action never imports it, because the action only reviews.
"""

import contextlib
import json
from collections.abc import Iterable
from typing import NamedTuple, Self
from urllib.parse import quote, urlencode

from reviewer.github.client import Forbidden, GitHubError, Json, NotFound
from reviewer.github.models import Thread, parse_login
from reviewer.github.pulls import PullApi
from reviewer.github.repository import RepositoryApi

_METHOD_BY_SETTING = {"allow_merge_commit": "merge", "allow_squash_merge": "squash", "allow_rebase_merge": "rebase"}


class MergeRefused(Exception):
    """GitHub refused to merge the pull request in its current state."""


class PullReference(NamedTuple):
    """Identifies a pull request and says whether it is open."""

    number: int
    is_open: bool

    @classmethod
    def from_json(cls, pull: Json) -> Self:
        """Parses a pull request from the REST API."""
        return cls(pull["number"], pull["state"] == "open")


class IssueDetails(NamedTuple):
    """Describes an issue. `is_pull` is True if the number belongs to a pull request."""

    title: str
    body: str
    author: str
    is_open: bool
    is_pull: bool
    state_reason: str  # completed, not_planned, duplicate, reopened, or empty

    @property
    def is_abandoned(self) -> bool:
        """Returns True if the issue was closed because its work is not wanted."""
        return not self.is_open and self.state_reason in ("not_planned", "duplicate")


class Branch(NamedTuple):
    """Describes a branch on GitHub."""

    tip: str
    is_protected: bool


def read_default_branch(repo: RepositoryApi) -> str:
    """Returns the name of the repository's default branch."""
    return str(repo.client.call("GET", repo.path)["default_branch"])


def read_issue(repo: RepositoryApi, number: int) -> IssueDetails:
    """Returns the issue with this number."""
    issue = repo.read_issue(number)
    return IssueDetails(
        title=issue["title"],
        body=issue["body"] or "",
        author=parse_login(issue.get("user")),
        is_open=issue["state"] == "open",
        is_pull="pull_request" in issue,
        state_reason=issue.get("state_reason") or "",
    )


def read_issues(repo: RepositoryApi, numbers: Iterable[int]) -> dict[int, IssueDetails]:
    """Returns the issues with these numbers, leaving out pull requests and issues that do not exist."""
    issues = {}
    for number in numbers:
        try:
            issues[number] = read_issue(repo, number)
        except GitHubError as error:
            if error.status not in (404, 410):  # 410 means deleted.
                raise
    return {number: issue for number, issue in issues.items() if not issue.is_pull}


def read_issue_editor(repo: RepositoryApi, number: int) -> str:
    """Returns who last edited an issue's body, or "" if nobody has."""
    issue = repo.queries.run("issue(number: $number) { editor { __typename login } }", number=number)["issue"]
    return parse_login(issue["editor"]) if issue["editor"] else ""


def read_comment_places(api: PullApi) -> dict[int, str]:
    """Returns the file and line of each review comment, by its id. An outdated comment has no line."""
    places = {}
    for comment in api.repo.client.pages(f"{api.repo.path}/pulls/{api.number}/comments"):
        line = comment.get("line")
        places[comment["id"]] = f"{comment['path']}:{line}" if line else comment["path"]
    return places


def read_text_file(repo: RepositoryApi, commit: str, path: str) -> str:
    """Returns the text of a file at `commit`, or "" if there is no such text file."""
    expression = json.dumps(f"{commit}:{path}", ensure_ascii=False)
    blob = repo.queries.run(f"object(expression: {expression}) {{ ... on Blob {{ text }} }}")["object"]
    return (blob or {}).get("text") or ""


def read_branch(repo: RepositoryApi, name: str) -> Branch | None:
    """Returns a branch, or None if it does not exist."""
    try:
        branch = repo.client.call("GET", f"{repo.path}/branches/{quote(name)}")
    except GitHubError as error:
        if error.status in (404, 422):
            return None
        raise
    return Branch(tip=branch["commit"]["sha"], is_protected=branch["protected"])


def has_open_pull(repo: RepositoryApi, branch: str) -> bool:
    """Returns True if an open pull request has this branch as its base or as its head."""
    owner = repo.name.partition("/")[0]
    for side in ({"base": branch}, {"head": f"{owner}:{branch}"}):
        if repo.client.call("GET", f"{repo.path}/pulls?state=open&{urlencode(side)}"):
            return True
    return False


def find_pull(repo: RepositoryApi, branch: str) -> PullReference | None:
    """Returns the newest pull request from this branch, in any state."""
    if pull := _find_newest_pull(repo, branch):
        return PullReference.from_json(pull)
    return None


def open_pull(repo: RepositoryApi, branch: str, base: str, title: str, body: str) -> PullReference:
    """Opens a pull request from `branch` into `base`."""
    payload = {"head": branch, "base": base, "title": title, "body": body}
    pull = repo.client.create(f"{repo.path}/pulls", payload, find_created=lambda: _find_newest_pull(repo, branch))
    return PullReference.from_json(pull)


def _find_newest_pull(repo: RepositoryApi, branch: str) -> Json | None:
    owner = repo.name.partition("/")[0]
    head = quote(f"{owner}:{branch}", safe="")
    pulls: list[Json] = repo.client.call("GET", f"{repo.path}/pulls?state=all&head={head}")
    return pulls[0] if pulls else None


def unresolve_thread(repo: RepositoryApi, thread: Thread) -> None:
    """Marks a review thread as unresolved."""
    mutation = "mutation($id: ID!) { unresolveReviewThread(input: {threadId: $id}) { thread { id } } }"
    repo.client.graphql(mutation, {"id": thread.id})


def merge(api: PullApi, head: str, base: str) -> None:
    """Merges the pull request with the first method that GitHub accepts.

    Raises `MergeRefused` if none is accepted, or if `head` is no longer the head commit.
    """

    def check_merged() -> Json | None:
        if api.read_position().state == "MERGED":
            return {"merged": True}
        return None

    path = f"{api.repo.path}/pulls/{api.number}/merge"
    cause = ""
    for method in _read_merge_methods(api.repo, base):
        try:
            api.repo.client.create(path, {"sha": head, "merge_method": method}, check_merged, method="PUT")
        except GitHubError as error:
            if error.status == 409:
                raise MergeRefused(error.cause) from None
            # Branch protection, which few tokens can read, forbids a method with 405. The next method may be allowed.
            if error.status != 405:
                raise
            cause = error.cause
        else:
            return
    raise MergeRefused(cause or "No merge method is allowed by both the repository's settings and its rulesets.")


def _read_merge_methods(repo: RepositoryApi, base: str) -> list[str]:
    """Returns the allowed merge methods. Rulesets are read here because GitHub lets some tokens bypass them."""
    settings = repo.client.call("GET", repo.path)
    allowed = {method for setting, method in _METHOD_BY_SETTING.items() if settings.get(setting, True)}
    with contextlib.suppress(Forbidden, NotFound):  # Not every plan or server has rulesets.
        for rule in repo.client.pages(f"{repo.path}/rules/branches/{quote(base)}"):
            if rule["type"] == "required_linear_history":
                allowed.discard("merge")
            allowed &= set((rule.get("parameters") or {}).get("allowed_merge_methods", allowed))
    return [method for method in _METHOD_BY_SETTING.values() if method in allowed]


def close_issue(repo: RepositoryApi, number: int) -> None:
    """Closes an issue as completed."""
    repo.client.call("PATCH", f"{repo.path}/issues/{number}", {"state": "closed", "state_reason": "completed"})


def delete_branch(repo: RepositoryApi, branch: str) -> bool:
    """Deletes a branch on GitHub, if it still exists. Returns False if GitHub refuses, as a ruleset can make it do."""
    try:
        repo.client.delete(f"{repo.path}/git/refs/heads/{quote(branch)}")
    except GitHubError as error:
        if "does not exist" in error.cause:  # GitHub has no error code for this.
            return True
        if isinstance(error, Forbidden) or error.status == 422:
            return False
        raise
    return True
