"""Requests to GitHub through PyGithub: what each failure means, and retries that never write twice."""

import contextlib
import functools
import json
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import github
from github.Requester import Requester

from reviewer.certificates import UNTRUSTED_ADVICE, authorities, is_untrusted
from reviewer.core.errors import GitHubPermissionError, GitHubUnavailableError, ReviewError, quotable
from reviewer.core.mask import keep_secret
from reviewer.proxies import name_socks_version
from reviewer.retry import Deadline, retry, retry_after

Json = dict[str, Any]
REQUEST_SECONDS = 20
_SECONDARY_LIMIT_SECONDS = 60
_REDIRECTS = 3
_GRAPHQL_STATUS = {
    "NOT_FOUND": 404,
    "FORBIDDEN": 403,
    "INSUFFICIENT_SCOPES": 403,
    "RATE_LIMITED": 429,
    "RATE_LIMIT": 429,
}


class GitHubError(ReviewError):
    """A request to GitHub failed. `status` is 0 if no answer came."""

    def __init__(self, status: int, cause: str, wait: float | None = None, final: bool = False):
        super().__init__(cause, retry_after=wait, final=final)
        self.status = status


class RequestFailed(GitHubError, GitHubUnavailableError):
    """The request failed for a reason other than the token's permissions."""


class Unauthorized(GitHubError, GitHubPermissionError):
    """The token is missing or not valid."""


class Forbidden(GitHubError, GitHubPermissionError):
    """The token may not do this."""


class NotFound(GitHubError, GitHubPermissionError):
    """There is no such thing, or the token may not see it."""


class TooMuchAtOnce(RequestFailed):
    """A secondary rate limit. A write that is too large draws it each time, however long one waits."""


_REFUSALS: dict[int, type[GitHubError]] = {401: Unauthorized, 403: Forbidden, 404: NotFound}


class Client:
    def __init__(self, api_url: str, token: str, deadline: Deadline, when_refused: str = "") -> None:
        """`when_refused` replaces the advice about a job's `permissions`."""
        self.token, self.deadline, self._when_refused = token, deadline, when_refused
        keep_secret(token)
        name_socks_version()
        self._api_url = api_url.rstrip("/")
        self._timeout = int(min(REQUEST_SECONDS, max(deadline.left, 3)))
        self._threads = threading.local()

    @property
    def _requester(self) -> Requester:
        if not self.token:
            raise Unauthorized(401, "No usable GitHub token was given.")
        if not hasattr(self._threads, "requester"):
            self._threads.requester = github.Github(
                auth=github.Auth.Token(self.token), base_url=self._api_url, timeout=self._timeout, retry=None,
                lazy=True, per_page=100, seconds_between_requests=None, seconds_between_writes=None,
                verify=authorities() or True,
            ).requester  # fmt: skip
        requester: Requester = self._threads.requester
        return requester

    def call(self, method: str, path: str, body: object = None) -> Any:
        """For a request that does no harm when it is repeated."""
        return self._retry(lambda: self._send(method, path, body)[1])

    def create(
        self, path: str, body: object, landed: Callable[[], Json | None], method: str = "POST", can_shrink: bool = False
    ) -> Json:
        """A failure may come after the write took effect, so `landed` looks for it before each further attempt.

        A caller that `can_shrink` the body gets `TooMuchAtOnce` after GitHub's wait, in place of a further attempt.
        """
        failure: GitHubError | None = None

        def attempt() -> Json:
            nonlocal failure
            if can_shrink and isinstance(failure, TooMuchAtOnce):
                failure.is_retryable = False
                raise failure
            if failure and (found := landed()):
                return found
            try:
                created: Json = self._send(method, path, body)[1]
            except GitHubError as error:
                failure = error
                raise
            return created

        try:
            created: Json = self._retry(attempt)
        except GitHubError as error:
            if isinstance(error, GitHubPermissionError) or not (found := landed()):
                raise
            return found
        return created

    def delete(self, path: str) -> None:
        with contextlib.suppress(NotFound):
            self.call("DELETE", path)

    def pages(self, path: str) -> Iterator[Json]:
        page, more = 0, True
        while more:
            page += 1
            headers, items = self._retry(functools.partial(self._send, "GET", f"{path}?per_page=100&page={page}", None))
            more = 'rel="next"' in headers.get("link", "")
            yield from items

    def graphql(self, query: str, variables: Json, optional: str = "") -> Json:
        """An error inside the field named `optional` leaves that field empty."""

        def attempt() -> Json:
            headers, reply = self._send("POST", self._requester.graphql_url, {"query": query, "variables": variables})
            errors = [error for error in reply.get("errors") or [] if optional not in (error.get("path") or [])]
            if errors or not reply.get("data"):
                first: Json = next(iter(errors), {})
                raise self._failure(_GRAPHQL_STATUS.get(first.get("type", ""), 502), headers, first)
            data: Json = reply["data"]
            return data

        data: Json = self._retry(attempt)
        return data

    def _retry(self, attempt: Callable[[], Any]) -> Any:
        try:
            return retry(attempt, self.deadline)
        except ReviewError as error:
            error.is_retryable = False  # or a retry around this one would multiply the attempts
            raise

    def _send(self, method: str, path: str, body: object) -> tuple[Json, Any]:
        status, headers, text = self._exchange(method, path, body)
        if status == 204:
            return headers, {}
        try:
            reply = json.loads(text)
        except ValueError:
            reply = None
        if status < 300 and isinstance(reply, dict | list):
            return headers, reply
        if not isinstance(reply, dict):
            reply = {}
        raise self._failure(status, headers, reply)

    def _exchange(self, method: str, path: str, body: object) -> tuple[int, Json, str]:
        """Follows a renamed repository. PyGithub does so for reads, which get a 301, but a write gets a 307."""
        for _ in range(_REDIRECTS):
            try:
                status, headers, text = self._requester.requestJson(method, path, input=body)
            except OSError as error:  # every exception of `requests` is one; its message may hold the token
                raise _no_connection(error) from None
            except RuntimeError:  # PyGithub's word for a 301 that it will not follow
                break
            if status not in (307, 308):
                return status, headers, text
            location = headers.get("location", "")
            if not location.lower().startswith(f"{self._api_url.lower()}/"):
                break
            path = location[len(self._api_url) :]
        cause = "GitHub's answer leads to another host, where the token may not go, or in a circle."
        moved = RequestFailed(0, cause, final=True)
        moved.advice = "Check `GITHUB_API_URL` or `GH_HOST`."
        raise moved

    def _failure(self, status: int, headers: Json, reply: Json) -> GitHubError:
        said = _words_of(reply)
        cause, wait = f"GitHub answered {status} ({said}).", retry_after(headers)
        speaks_of_pace = wait is not None or "rate limit" in said.lower() or "too quickly" in said
        if status == 429 or (status in (403, 422) and speaks_of_pace):
            if headers.get("x-ratelimit-remaining") == "0":  # the hour's requests are used up
                if wait is None:
                    wait = max(0.0, float(headers.get("x-ratelimit-reset", 0)) - time.time())
                return RequestFailed(status, cause, wait)
            if wait is None and "secondary" in said:
                wait = _SECONDARY_LIMIT_SECONDS
            return TooMuchAtOnce(status, cause, wait)
        if status in _REFUSALS:
            refusal = _REFUSALS[status](status, cause)
            refusal.advice = self._when_refused or refusal.advice
            return refusal
        return RequestFailed(status, cause, wait, final=300 <= status < 500)


def _no_connection(error: OSError) -> GitHubError:
    if not is_untrusted(error):
        return RequestFailed(0, "GitHub did not answer.")
    untrusted = RequestFailed(0, "GitHub's certificate is not trusted.", final=True)
    untrusted.advice = UNTRUSTED_ADVICE
    return untrusted


def _words_of(reply: Json) -> str:
    words = [reply.get("message") or "not an answer of its API"]
    for detail in reply.get("errors") or []:
        if isinstance(detail, dict):
            words.append(detail.get("message") or detail.get("code", ""))
        else:
            words.append(detail)
    return quotable(": ".join(map(str, words)))
