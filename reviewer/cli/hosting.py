"""Which GitHub, which repository, which pull request and which token. The token goes to the configured host alone."""

import contextlib
import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from reviewer import process
from reviewer.cli.remotes import REPOSITORY_NAME, repositories_on
from reviewer.core.errors import GitHubPermissionError, UsageError
from reviewer.git.branches import Branches
from reviewer.git.local import Repository
from reviewer.github.client import Client, Json, NotFound
from reviewer.github.pulls import Repo
from reviewer.retry import Deadline

_WHEN_REFUSED = "Check the number or URL, and that your GitHub token is valid and may do this there."
_NUMBER = r"[1-9]\d{0,8}"
_GIT_SECONDS = 60


class Site(NamedTuple):
    url: str
    api: str

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc.lower()

    def client(self, seconds: float) -> Client:
        return Client(self.api, _token(self.host), Deadline(seconds), _WHEN_REFUSED)


def locate(given: str | None, kind: str, seconds: float) -> tuple[Repo, int]:
    """`given` is a number, a URL, or None for the current branch's pull request. `kind` is "pull" or "issues"."""
    site = _site()
    if given is None:
        return _pull_of_branch(site, seconds)
    given = given.strip()
    if number := re.fullmatch(f"#?({_NUMBER})", given):
        names = _team_repositories(_checkout())
        if len(names) != 1:
            advice = "Give the URL instead of a number."
            raise UsageError(f"The remotes do not name one repository on {site.host}. {advice}")
        return Repo(site.client(seconds), site.url, names[0]), int(number[1])
    url = re.fullmatch(rf"(?i)(?:https?://)?([^/]+)/({REPOSITORY_NAME})/{kind}/({_NUMBER})(?:[/?#].*)?", given)
    if not url:
        raise UsageError(f"Not a number or a URL like {site.url}/OWNER/REPO/{kind}/42: {given}")
    if url[1].lower().removeprefix("www.") != site.host:
        advice = "GH_HOST names another GitHub."
        raise UsageError(f"That URL is not on {site.host}, and the token goes nowhere else. {advice}")
    return Repo(site.client(seconds), site.url, url[2]), int(url[3])


def checkout_repo(seconds: float) -> Repo:
    """The repository that this checkout's pull requests go to: in a fork's checkout, `upstream`."""
    site = _site()
    names = _team_repositories(_checkout())
    if not names:
        raise UsageError(f"No remote of this checkout is on {site.host}. GH_HOST names another GitHub.")
    return Repo(site.client(seconds), site.url, names[0])


def remote_repositories(repository: Repository) -> dict[str, str]:
    """Each remote that is on the configured GitHub, with its OWNER/REPO."""
    return repositories_on(urlsplit(_site().url).hostname or "", repository)


def remotes_of(repo: Repo, repository: Repository) -> list[str]:
    """The remotes that are `repo`, under its present name or a former one."""
    remotes = remote_repositories(repository)
    found = [remote for remote, name in remotes.items() if name.casefold() == repo.name.casefold()]
    if found or not remotes:
        return found
    wanted = _details(repo.client, repo.name)["id"]
    for remote, name in remotes.items():
        with contextlib.suppress(NotFound):
            if _details(repo.client, name)["id"] == wanted:
                found.append(remote)
    return found


def _pull_of_branch(site: Site, seconds: float) -> tuple[Repo, int]:
    repository = _checkout()
    branches, remotes = repository.branches, remote_repositories(repository)
    if not (branch := branches.current):
        raise UsageError("No branch is checked out. Give the pull request's number or URL.")
    if not remotes:
        raise UsageError(f"No remote of this checkout is on {site.host}. Give the pull request's URL.")
    client = site.client(seconds)
    tracked_remote, tracked = branches.setting(f"branch.{branch}.remote"), branches.setting(f"branch.{branch}.merge")
    # `gh pr checkout` notes the number of a pull request whose branch cannot be pushed to.
    if (noted := re.fullmatch(f"refs/pull/({_NUMBER})/head", tracked)) and tracked_remote in remotes:
        return Repo(client, site.url, remotes[tracked_remote]), int(noted[1])

    targets = _team_repositories(repository)
    for remote in _push_remotes(branches, branch, list(remotes)):
        source = _details(client, remotes[remote])  # after a rename, only GitHub knows the owner
        if parent := source.get("parent"):
            targets.append(parent["full_name"])
        for name in _pushed_names(branches, branch, tracked, source["default_branch"]):
            if pull := _open_pull(client, targets, source, name):
                return Repo(client, site.url, pull["base"]["repo"]["full_name"]), pull["number"]
    raise UsageError(f"The branch {branch} has no open pull request. Give a number or URL.")


def _push_remotes(branches: Branches, branch: str, remotes: list[str]) -> list[str]:
    """Where the branch may have been pushed, the likeliest first."""
    settings = (f"branch.{branch}.pushRemote", "remote.pushDefault", f"branch.{branch}.remote")
    likely = [*map(branches.setting, settings), "origin"]
    return [remote for remote in dict.fromkeys(likely) if remote in remotes] or remotes


def _pushed_names(branches: Branches, branch: str, tracked: str, default: str) -> list[str]:
    """The tracked branch may only be the one that this started from, whose pull request is another's."""
    tracked = tracked.removeprefix("refs/heads/")
    if tracked in ("", branch, default):
        return [branch]
    is_pushed_there = branches.setting("push.default") in ("upstream", "tracking")
    if is_pushed_there or branches.commit("HEAD") == branches.commit("@{upstream}"):
        return [branch, tracked]
    return [branch]


def _open_pull(client: Client, targets: list[str], source: Json, branch: str) -> Json | None:
    query = urlencode({"state": "open", "head": f"{source['owner']['login']}:{branch}"})
    for target in dict.fromkeys(targets):
        listed: list[Json] = client.call("GET", f"/repos/{target}/pulls?{query}")
        pulls = [pull for pull in listed if pull["head"]["ref"] == branch]
        if len(pulls) > 1:
            numbers = ", ".join(f"#{pull['number']}" for pull in pulls)
            raise UsageError(f"The branch {branch} has several open pull requests: {numbers}. Give one.")
        if pulls:
            return pulls[0]
    return None


def _details(client: Client, name: str) -> Json:
    found: Json = client.call("GET", f"/repos/{name}")
    return found


def _checkout() -> Repository:
    return Repository(Path.cwd(), Deadline(_GIT_SECONDS))


def _team_repositories(repository: Repository) -> list[str]:
    """Those of `upstream` and `origin`, else those of the other remotes, each once."""
    remotes = remote_repositories(repository)
    main_remotes = [remote for remote in repository.branches.remotes if remote in remotes]
    names: dict[str, str] = {}
    for remote in main_remotes or remotes:
        names.setdefault(remotes[remote].casefold(), remotes[remote])
    return list(names.values())


def _site() -> Site:
    url, api, host = map(_variable, ("GITHUB_SERVER_URL", "GITHUB_API_URL", "GH_HOST"))
    url = url or api.removesuffix("/api/v3").replace("://api.", "://") or f"https://{host.lower() or 'github.com'}"
    if urlsplit(url).scheme not in ("http", "https"):
        raise UsageError("GITHUB_SERVER_URL and GITHUB_API_URL must be http(s) URLs.")
    if api:
        return Site(url, api)
    if re.search(r"(//github|\.ghe)\.com$", url):
        return Site(url, url.replace("://", "://api."))
    return Site(url, f"{url}/api/v3")


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip().rstrip("/")


def _token(host: str) -> str:
    token = os.environ.get("GITHUB_TOKEN", "").strip() or os.environ.get("GH_TOKEN", "").strip()
    with contextlib.suppress(FileNotFoundError):
        token = token or process.run(["gh", "auth", "token", "--hostname", host], seconds=20).stdout.decode().strip()
    if not re.fullmatch("[!-~]+", token):
        advice = "Set `GITHUB_TOKEN` or `GH_TOKEN`, or run `gh auth login`."
        raise GitHubPermissionError("There is no usable GitHub token.", advice=advice)
    return token
