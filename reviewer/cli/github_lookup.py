"""Finds the GitHub server, repository, pull request and token that a command should use.

The token is sent only to the configured server.
"""

import contextlib
import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from reviewer.cli.remotes import REPOSITORY_NAME, find_remotes_on_host
from reviewer.git.branches import Branches
from reviewer.git.repository import Repository
from reviewer.github.client import GitHubClient, Json, NotFound
from reviewer.github.repository import RepositoryApi
from reviewer.support import process
from reviewer.support.errors import GitHubPermissionError, UsageError
from reviewer.support.retry import Deadline

_PERMISSION_ADVICE = "Check the number or URL, and that your GitHub token is valid and has access to the repository."
_HOST_ADVICE = "To use another GitHub server, set GH_HOST."
_NUMBER = r"[1-9]\d{0,8}"
_GIT_SECONDS = 60


class GitHubServer(NamedTuple):
    """Holds the web and API addresses of github.com or of a GitHub Enterprise server."""

    url: str
    api_url: str

    @property
    def host(self) -> str:
        """Returns the host name, with its port if it has one."""
        return urlsplit(self.url).netloc.lower()

    def create_client(self, seconds: float) -> GitHubClient:
        """Creates a client with the user's token, which stops retrying after `seconds`."""
        return GitHubClient(self.api_url, _read_token(self.host), Deadline(seconds), _PERMISSION_ADVICE)


def resolve_reference(reference: str | None, kind: str, seconds: float) -> tuple[RepositoryApi, int]:
    """Returns the repository and the number of the pull request or issue that the user named.

    `reference` is a number, a URL, or None for the current branch's pull request. `kind` is "pull" or "issues".
    """
    server = _read_server_config()
    if reference is None:
        return _find_current_pull(server, seconds)
    reference = reference.strip()
    if number := re.fullmatch(f"#?({_NUMBER})", reference):
        names = _list_base_repositories(_open_checkout())
        if len(names) != 1:
            cause = f"The git remotes do not point to exactly one repository on {server.host}."
            raise UsageError(f"{cause} Give the URL instead of a number.")
        return RepositoryApi(server.create_client(seconds), server.url, names[0]), int(number[1])
    url = re.fullmatch(rf"(?i)(?:https?://)?([^/]+)/({REPOSITORY_NAME})/{kind}/({_NUMBER})(?:[/?#].*)?", reference)
    if not url:
        raise UsageError(f"Expected a number or a URL like {server.url}/OWNER/REPO/{kind}/42, but got: {reference}")
    if url[1].lower().removeprefix("www.") != server.host:
        raise UsageError(f"That URL is not on {server.host}, and your token is not sent to other hosts. {_HOST_ADVICE}")
    return RepositoryApi(server.create_client(seconds), server.url, url[2]), int(url[3])


def find_base_repository(seconds: float) -> RepositoryApi:
    """Returns the repository that this checkout's pull requests go to. In a clone of a fork, that is `upstream`."""
    server = _read_server_config()
    names = _list_base_repositories(_open_checkout())
    if not names:
        raise UsageError(f"No remote of this checkout is on {server.host}. {_HOST_ADVICE}")
    return RepositoryApi(server.create_client(seconds), server.url, names[0])


def _list_github_remotes(repository: Repository) -> dict[str, str]:
    """Returns the OWNER/REPO of each remote on the configured server, by remote name."""
    return find_remotes_on_host(urlsplit(_read_server_config().url).hostname or "", repository)


def find_remotes(repo: RepositoryApi, repository: Repository) -> list[str]:
    """Returns the names of the remotes that point to `repo`, under its current name or a former one."""
    remotes = _list_github_remotes(repository)
    matching = [remote for remote, name in remotes.items() if name.casefold() == repo.name.casefold()]
    if matching or not remotes:
        return matching
    repository_id = _read_repository(repo.client, repo.name)["id"]
    for remote, name in remotes.items():
        with contextlib.suppress(NotFound):
            if _read_repository(repo.client, name)["id"] == repository_id:
                matching.append(remote)
    return matching


def _find_current_pull(server: GitHubServer, seconds: float) -> tuple[RepositoryApi, int]:
    repository = _open_checkout()
    branches = repository.branches
    remotes = _list_github_remotes(repository)
    if not (branch := branches.current):
        raise UsageError("No branch is checked out. Give the pull request's number or URL.")
    if not remotes:
        raise UsageError(f"No remote of this checkout is on {server.host}. Give the pull request's URL.")
    client = server.create_client(seconds)
    tracked_remote = branches.setting(f"branch.{branch}.remote")
    tracked = branches.setting(f"branch.{branch}.merge")
    # If it cannot push to the branch, `gh pr checkout` tracks a ref that contains the pull request's number.
    if (pull_ref := re.fullmatch(f"refs/pull/({_NUMBER})/head", tracked)) and tracked_remote in remotes:
        return RepositoryApi(client, server.url, remotes[tracked_remote]), int(pull_ref[1])

    targets = _list_base_repositories(repository)
    for remote in _list_push_remotes(branches, branch, list(remotes)):
        source = _read_repository(client, remotes[remote])  # After a rename, the remote's URL has the old owner.
        if parent := source.get("parent"):
            targets.append(parent["full_name"])
        for name in _list_pushed_names(branches, branch, tracked=tracked, default=source["default_branch"]):
            if pull := _find_open_pull(client, targets=targets, source=source, branch=name):
                return RepositoryApi(client, server.url, pull["base"]["repo"]["full_name"]), pull["number"]
    raise UsageError(f"The branch {branch} has no open pull request. Give a pull request's number or URL.")


def _list_push_remotes(branches: Branches, branch: str, remotes: list[str]) -> list[str]:
    """Returns the remotes that the branch may have been pushed to, the most likely first."""
    settings = (f"branch.{branch}.pushRemote", "remote.pushDefault", f"branch.{branch}.remote")
    likely = [branches.setting(name) for name in settings] + ["origin"]
    return [remote for remote in dict.fromkeys(likely) if remote in remotes] or remotes


def _list_pushed_names(branches: Branches, branch: str, tracked: str, default: str) -> list[str]:
    """Returns the names that the branch may have on the remote.

    The tracked branch is not always one of them. It may be the branch that this one started from, which has its own
    pull request.
    """
    tracked = tracked.removeprefix("refs/heads/")
    if tracked in ("", branch, default):
        return [branch]
    is_pushed_there = branches.setting("push.default") in ("upstream", "tracking")
    if is_pushed_there or branches.commit("HEAD") == branches.commit("@{upstream}"):
        return [branch, tracked]
    return [branch]


def _find_open_pull(client: GitHubClient, targets: list[str], source: Json, branch: str) -> Json | None:
    query = urlencode({"state": "open", "head": f"{source['owner']['login']}:{branch}"})
    for target in dict.fromkeys(targets):
        listed: list[Json] = client.call("GET", f"/repos/{target}/pulls?{query}")
        pulls = [pull for pull in listed if pull["head"]["ref"] == branch]
        if len(pulls) > 1:
            numbers = ", ".join(f"#{pull['number']}" for pull in pulls)
            raise UsageError(
                f"The branch {branch} has several open pull requests: {numbers}. Give one of these numbers."
            )
        if pulls:
            return pulls[0]
    return None


def _read_repository(client: GitHubClient, name: str) -> Json:
    details: Json = client.call("GET", f"/repos/{name}")
    return details


def _open_checkout() -> Repository:
    return Repository(Path.cwd(), Deadline(_GIT_SECONDS))


def _list_base_repositories(repository: Repository) -> list[str]:
    """Returns the distinct repositories of `upstream` and `origin`, or else those of the other remotes."""
    remotes = _list_github_remotes(repository)
    main_remotes = [remote for remote in repository.branches.remotes if remote in remotes]
    names: dict[str, str] = {}
    for remote in main_remotes or remotes:
        names.setdefault(remotes[remote].casefold(), remotes[remote])
    return list(names.values())


def _read_server_config() -> GitHubServer:
    api = _read_variable("GITHUB_API_URL")
    host = _read_variable("GH_HOST").lower() or "github.com"
    url_from_api = api.removesuffix("/api/v3").replace("://api.", "://")
    url = _read_variable("GITHUB_SERVER_URL") or url_from_api or f"https://{host}"
    if urlsplit(url).scheme not in ("http", "https"):
        raise UsageError("GITHUB_SERVER_URL and GITHUB_API_URL must be http(s) URLs.")
    if api:
        return GitHubServer(url, api)
    if re.search(r"(//github|\.ghe)\.com$", url):
        return GitHubServer(url, url.replace("://", "://api."))
    return GitHubServer(url, f"{url}/api/v3")


def _read_variable(name: str) -> str:
    return os.environ.get(name, "").strip().rstrip("/")


def _read_token(host: str) -> str:
    token = os.environ.get("GITHUB_TOKEN", "").strip() or os.environ.get("GH_TOKEN", "").strip()
    with contextlib.suppress(FileNotFoundError):
        token = token or process.run(["gh", "auth", "token", "--hostname", host], seconds=20).stdout.decode().strip()
    if not re.fullmatch("[!-~]+", token):
        advice = "Set `GITHUB_TOKEN` or `GH_TOKEN`, or run `gh auth login`."
        raise GitHubPermissionError("There is no usable GitHub token.", advice=advice)
    return token
