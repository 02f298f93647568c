"""The writes that only an author makes: opening, merging and tidying up. The action never imports this."""

from typing import NamedTuple
from urllib.parse import quote

from reviewer.github.client import GitHubError, Json
from reviewer.github.pulls import PullApi, Repo

_METHODS = {"allow_merge_commit": "merge", "allow_squash_merge": "squash", "allow_rebase_merge": "rebase"}


class Readiness(NamedTuple):
    state: str  # GitHub's MergeStateStatus
    checks: str  # its StatusState; SUCCESS when there are no checks
    changes_requested: bool


def details(repo: Repo) -> Json:
    found: Json = repo.client.call("GET", repo.path)
    return found


def find_pull(repo: Repo, branch: str) -> Json | None:
    """The newest pull request from this branch, in any state."""
    head = quote(f"{repo.name.partition('/')[0]}:{branch}", safe="")
    return next(iter(repo.client.call("GET", f"{repo.path}/pulls?state=all&head={head}")), None)


def open_pull(repo: Repo, branch: str, base: str, title: str, body: str) -> Json:
    sent = {"head": branch, "base": base, "title": title, "body": body}
    return repo.client.create(f"{repo.path}/pulls", sent, lambda: find_pull(repo, branch))


def readiness(api: PullApi) -> Readiness:
    pull = api.query(
        "mergeStateStatus reviewDecision commits(last: 1) { nodes { commit { statusCheckRollup { state } } } }"
    )
    rollup = pull["commits"]["nodes"][0]["commit"]["statusCheckRollup"] or {"state": "SUCCESS"}
    return Readiness(pull["mergeStateStatus"], rollup["state"], pull["reviewDecision"] == "CHANGES_REQUESTED")


def merge(api: PullApi, head: str) -> None:
    """GitHub refuses if the head has moved."""
    allowed = details(api.repo)
    method = next((method for setting, method in _METHODS.items() if allowed.get(setting)), "merge")
    sent, path = {"sha": head, "merge_method": method}, f"{api.repo.path}/pulls/{api.number}/merge"
    api.repo.client.create(path, sent, lambda: {"merged": True} if api.position().state == "MERGED" else None, "PUT")


def close_issue(repo: Repo, number: int) -> None:
    repo.client.call("PATCH", f"{repo.path}/issues/{number}", {"state": "closed", "state_reason": "completed"})


def delete_branch(repo: Repo, branch: str) -> None:
    try:
        repo.client.delete(f"{repo.path}/git/refs/heads/{quote(branch)}")
    except GitHubError as error:
        if "does not exist" not in error.cause:
            raise
