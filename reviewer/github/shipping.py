"""This module makes the requests that only a pull request's author needs: opening, merging and cleaning up.

The action never imports it, because the action only reviews.
"""

import contextlib
from typing import NamedTuple, Self
from urllib.parse import quote

from reviewer.github.client import Forbidden, GitHubError, Json, NotFound
from reviewer.github.models import Post, Thread, parse_login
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
    )


def list_issue_comments(repo: RepositoryApi, number: int) -> list[Post]:
    """Returns the comments on an issue."""
    return PullApi(repo, number).list_comments()  # Issues and pull requests share this endpoint.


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


def delete_branch(repo: RepositoryApi, branch: str) -> None:
    """Deletes a branch on GitHub, if it still exists."""
    try:
        repo.client.delete(f"{repo.path}/git/refs/heads/{quote(branch)}")
    except GitHubError as error:
        if "does not exist" not in error.cause:  # GitHub has no error code for this.
            raise
