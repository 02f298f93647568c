"""The fake GitHub's HTTP server. It checks the token, then hands a request to REST, GraphQL or git."""

import base64
import contextlib
import copy
import os
import re
import subprocess
from urllib.parse import unquote, urlencode

from . import faults, github_graphql
from .github import BOT, NAME, NUMBER, GitHubRefusal, GitHubState, require
from .github_rest import ROUTES
from .repo import GIT_ENV
from .server import Reply, Server


class FakeGitHub(GitHubState):
    """The fake GitHub's state, served over HTTP."""

    def __init__(self, repo):
        self.latency = 0.0
        self.before = lambda request: None  # lets a test act between two API requests
        # Called after a git push or a new pull request, before the client hears of it. It may run the action.
        self.on_push = lambda: None
        self.unknown = []  # what the product asked for and the stand-in lacks
        self.server = Server(self.handle)
        self.inject = self.server.inject
        super().__init__(repo, self.server.url)

    def fail(self, method, pattern, reply, times=1, after_effect=False):
        """Answer the next matching requests with `reply`; with `after_effect` the write still happens."""
        return self.inject(faults.answer(reply, after_effect), method=method, path=pattern, times=times)

    def handle(self, request):
        request.closing.wait(self.latency)
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        token = base64.b64decode(secret).decode().partition(":")[2] if scheme.lower() == "basic" else secret
        request.login = self.tokens.get(token)
        if git := re.fullmatch(rf"/{NAME}(?:\.git)?(/(?:info/refs|git-.*))", request.path):
            return self._serve_git(request, git[1])
        if log := re.fullmatch(r"/job-logs/(\d+)", request.path):
            if "authorization" in request.headers:
                return Reply(401, b"The store of logs takes no token.")
            return Reply(200, self.job_logs[self.check_runs[int(log[1]) - 1][0]].encode())
        self.before(request)
        with self.lock:
            try:
                reply = copy.deepcopy(self._dispatch(request))
            except GitHubRefusal as refusal:
                reply = refusal.reply
        if reply.status == 201 and request.path.endswith("/pulls"):
            self.on_push()
        return reply

    def _dispatch(self, request):
        if not request.login:
            raise GitHubRefusal(401, "Bad credentials")
        if request.path == "/api/graphql":
            return Reply(200, github_graphql.execute(self, request))
        require(request.method == "GET" or self.can_write)
        path = request.path.removeprefix(f"/api/v3/repos/{NAME}")
        if not self.opened and re.match(rf"/(pulls|issues)/{NUMBER}\b", path):
            raise GitHubRefusal(404, "Not Found")
        for method, pattern, handler in ROUTES:
            if method == request.method and (match := pattern.fullmatch(path)):
                result = handler(self, request, *map(unquote, match.groups()))
                if isinstance(result, list):
                    return self._page(request, result)
                return result if isinstance(result, Reply) else Reply(200, result)
        self.unknown.append(f"{request.method} {request.path}")
        raise GitHubRefusal(404, "Not Found")

    def _page(self, request, items):
        size, page = min(int(request.query.get("per_page", 30)), 100), int(request.query.get("page", 1))
        last = -(-len(items) // size)
        links = [
            f'<{self.server.url}{request.path}?{urlencode({**request.query, "page": number})}>; rel="{rel}"'
            for rel, number in (("next", page + 1), ("last", last))
        ]
        return Reply(200, items[(page - 1) * size : page * size], {"Link": ", ".join(links)} if page < last else {})

    def _serve_git(self, request, path):
        if not request.login:
            return Reply(401, b"", {"WWW-Authenticate": 'Basic realm="GitHub"'})
        pushing = path == "/git-receive-pack"
        with self.lock:
            if self.opened:
                self.repo.git("update-ref", f"refs/pull/{NUMBER}/head", self.head)
        env = GIT_ENV | {
            "GIT_PROJECT_ROOT": os.fspath(self.repo.path / ".git" if pushing else self.repo.served),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": path,
            "REQUEST_METHOD": request.method,
            "QUERY_STRING": urlencode(request.query),
            "CONTENT_TYPE": request.headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("content-encoding", ""),
            "GIT_PROTOCOL": request.headers.get("git-protocol", ""),
            **({} if request.login == BOT else {"REMOTE_USER": request.login}),  # git lets only a named user push
        }
        with self.repo.detached() if pushing else contextlib.nullcontext():
            output = subprocess.run(["git", "http-backend"], input=request.body, env=env, capture_output=True).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        reply = Reply(int(headers.pop("Status", "200")[:3]), body, headers)
        if pushing and b"ok refs/heads/" in body:
            self.on_push()
        return reply


def is_write(request):
    return request.method != "GET" and not re.search("graphql|git-upload-pack", request.path)
