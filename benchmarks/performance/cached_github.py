"""A fake GitHub that caches its own work, so that it is not timed, and has the routes that PR-Agent needs."""

import base64
import functools
import time
from typing import Any
from urllib.parse import unquote

import graphql

from tests.support.fakes import NAME
from tests.support.fakes.github import EPOCH, GitHubRefusal
from tests.support.fakes.github_graphql import Resolvers, schema
from tests.support.fakes.github_server import FakeGitHub
from tests.support.fakes.repo import Repo
from tests.support.fakes.server import Reply, Request

LATENCY = 0.05
# Parsed once and not validated: PR-Agent asks for an id that the schema here lacks, of comments that it never has.
_parse_query = functools.cache(graphql.parse)


def size_in_kilobytes(repo: Repo) -> int:
    """Returns the compressed size of a repository's history."""
    return int(repo.git("rev-list", "--all", "--objects", "--disk-usage")) // 1000


class CachedGitHub(FakeGitHub):
    """A fake GitHub that caches git's output. Make every commit first, then set `head` to simulate a push."""

    head = ""

    def __init__(self, repo: Repo) -> None:
        super().__init__(repo)
        repo.git = functools.cache(repo.git)
        self.opened = True
        self.busy_seconds = 0.0
        self._git_replies: dict[object, Reply] = {}

    def reset(self) -> None:
        """Removes all reviews, comments, labels and statuses from the pull request."""
        for items in (self.reviews, self.review_comments, self.comments, self.labels, self.repo_labels):
            items.clear()
        self.statuses.clear()

    def handle(self, request: Request) -> Reply:
        """Answers a request, taking at least `LATENCY` seconds including the server's own work."""
        started = time.monotonic()
        reply = super().handle(request)
        spent = time.monotonic() - started
        self.busy_seconds += spent
        time.sleep(max(LATENCY - spent, 0))
        return reply

    def repository(self) -> dict[str, Any]:
        """Returns the repository's JSON with its size, as GitHub's events have it."""
        return super().repository() | {"size": size_in_kilobytes(self.repo)}

    def pull(self) -> dict[str, Any]:
        """Returns the pull request's JSON with the number of changed files."""
        return super().pull() | {"changed_files": len(self.files())}

    def _serve_git(self, request: Request, path: str) -> Reply:
        key = (self.head, request.login, path, str(request.query), request.body)
        if key not in self._git_replies:
            self._git_replies[key] = super()._serve_git(request, path)
        return self._git_replies[key]

    def _dispatch(self, request: Request) -> Reply:
        if request.path == "/api/graphql":
            sent = request.json
            root = Resolvers(self, request.login)
            result = graphql.execute_sync(schema(), _parse_query(sent["query"]), root, None, sent.get("variables"))
            self.unknown += [f"GraphQL: {error.message}" for error in result.errors or ()]
            return Reply(200, result.formatted)
        path = unquote(request.path.removeprefix(f"/api/v3/repos/{NAME}"))
        match request.method, *path.split("/")[1:]:
            case "GET", "api", "v3", "user":
                raise GitHubRefusal(403, "Resource not accessible by integration")  # as for every job's token
            case "GET", "languages":
                return Reply(200, {"Python": 1})
            case "GET", "commits", ref:
                return Reply(200, self._commit(ref))
            case "GET", "branches", name:
                return Reply(200, {"name": name, "commit": self._commit(name)})
            case "GET", "pulls", _, "commits":
                shas = self.repo.git("rev-list", "--reverse", f"{self.base}..{self.head}").decode().split()
                return self._page(request, [self._commit(sha) for sha in shas])
            case "GET", "contents", *parts:
                return Reply(200, self._content(request.query.get("ref", self.base), "/".join(parts)))
            case "GET", "issues", _, "comments":
                return self._page(request, self.comments)
            case "GET", "pulls", _, "comments":
                return self._page(request, self.review_comments)
            case "GET", "issues", _, "labels":
                return self._page(request, self.label_list())
            case "PUT", "issues", _, "labels":
                self.labels = list(request.json)
                return Reply(200, self.label_list())
        return super()._dispatch(request)

    def _commit(self, ref: str) -> dict[str, Any]:
        sha = self.repo.sha(ref)
        person = {"date": f"{EPOCH:%Y-%m-%dT%H:%M:%SZ}"}
        links = {"url": f"{self.url}/commits/{sha}", "html_url": f"{self.html}/commit/{sha}"}
        tree = {"sha": self.repo.git("rev-parse", f"{sha}^{{tree}}").decode().strip()}
        details = {"message": "change", "author": person, "committer": person, "tree": tree}
        return links | {"sha": sha, "commit": details}

    def _content(self, ref: str, path: str) -> dict[str, Any]:
        if self.repo.git("cat-file", "-t", f"{ref}:{path}", check=False) != b"blob\n":
            raise GitHubRefusal(404, "Not Found")
        data = self.repo.git("cat-file", "blob", f"{ref}:{path}")
        content = base64.b64encode(data).decode()
        return {"type": "file", "path": path, "size": len(data), "encoding": "base64", "content": content}
