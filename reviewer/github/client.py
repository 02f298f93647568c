"""Sends requests to GitHub through PyGithub, classifies failures, and retries without writing twice."""

import contextlib
import functools
import itertools
import json
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import github
from github.Requester import Requester

from reviewer.support.errors import GitHubPermissionError, GitHubUnavailableError, ReviewError, sanitize_message
from reviewer.support.mask import register_secret
from reviewer.support.network import CERTIFICATE_ADVICE, ca_bundle_path, is_certificate_error, normalize_socks_proxies
from reviewer.support.retry import Deadline, parse_retry_after, retry

Json = dict[str, Any]
REQUEST_SECONDS = 20
PAGE_SIZE = 100
_SECONDARY_LIMIT_WAIT_SECONDS = 60
_MAX_REDIRECTS = 3
_TIMEOUT_STATUSES = (0, 502, 504)  # A GraphQL error of a type that is not listed below counts as 502.
_STATUS_BY_GRAPHQL_ERROR = {
    "NOT_FOUND": 404,
    "FORBIDDEN": 403,
    "INSUFFICIENT_SCOPES": 403,
    "RATE_LIMITED": 429,
    "RATE_LIMIT": 429,
}


class GitHubError(ReviewError):
    """A request to GitHub failed. `status` is the HTTP status, or 0 if there was no response."""

    def __init__(self, status: int, cause: str, wait: float | None = None, final: bool = False):
        super().__init__(cause, retry_after=wait, final=final)
        self.status = status


class RequestFailed(GitHubError, GitHubUnavailableError):
    """The request failed for a reason other than the token's permissions."""


class Unauthorized(GitHubError, GitHubPermissionError):
    """The token is missing or not valid."""


class Forbidden(GitHubError, GitHubPermissionError):
    """The token lacks the permission for this request."""


class NotFound(GitHubError, GitHubPermissionError):
    """The resource does not exist, or the token is not allowed to see it."""


class SecondaryRateLimit(RequestFailed):
    """GitHub applied a secondary rate limit. A write that is too large triggers it on every attempt."""


class QueryTooHeavy(RequestFailed):
    """A query exceeded GitHub's resource limits or timed out. A smaller page helps, and a retry does not."""


_PERMISSION_ERRORS: dict[int, type[GitHubError]] = {401: Unauthorized, 403: Forbidden, 404: NotFound}


class GitHubClient:
    """Sends REST and GraphQL requests with one token, and retries them until a deadline. It is thread-safe.

    If `permission_advice` is given, it replaces the usual advice to check the workflow's `permissions`.
    """

    def __init__(self, api_url: str, token: str, deadline: Deadline, permission_advice: str = "") -> None:
        self.token = token
        self.deadline = deadline
        self._permission_advice = permission_advice
        register_secret(token)
        normalize_socks_proxies()
        self.api_url = api_url.rstrip("/")
        self._timeout = int(min(REQUEST_SECONDS, max(deadline.left, 3)))
        self._thread_local = threading.local()

    @property
    def _requester(self) -> Requester:
        if not self.token:
            raise Unauthorized(401, "No usable GitHub token was given.")
        if not hasattr(self._thread_local, "requester"):
            self._thread_local.requester = github.Github(
                auth=github.Auth.Token(self.token),
                base_url=self.api_url,
                timeout=self._timeout,
                retry=None,
                lazy=True,
                per_page=PAGE_SIZE,
                seconds_between_requests=None,
                seconds_between_writes=None,
                verify=ca_bundle_path() or True,
            ).requester
        requester: Requester = self._thread_local.requester
        return requester

    def call(self, method: str, path: str, body: object = None) -> Any:
        """Sends a REST request that is safe to repeat, and returns the parsed response."""
        return self._retry(lambda: self._send(method, path, body)[1])

    def create(
        self,
        path: str,
        body: object,
        find_created: Callable[[], Json | None],
        *,
        method: str = "POST",
        can_shrink: bool = False,
    ) -> Json:
        """Sends a write that must not happen twice, and returns what it created.

        A request can fail after the write took effect, so `find_created` looks for the result before each retry.
        With `can_shrink`, a secondary rate limit is raised after the wait that GitHub asks for, so that the caller can
        send a smaller body.
        """
        failure: GitHubError | None = None

        def attempt() -> Json:
            nonlocal failure
            if can_shrink and isinstance(failure, SecondaryRateLimit):
                failure.is_retryable = False
                raise failure
            if failure and (existing := find_created()):
                return existing
            try:
                created: Json = self._send(method, path, body)[1]
            except GitHubError as error:
                failure = error
                raise
            return created

        try:
            created: Json = self._retry(attempt)
        except GitHubError as error:
            if isinstance(error, GitHubPermissionError) or not (existing := find_created()):
                raise
            return existing
        return created

    def delete(self, path: str) -> None:
        """Deletes a resource, if it exists."""
        with contextlib.suppress(NotFound):
            self.call("DELETE", path)

    def pages(self, path: str) -> Iterator[Json]:
        """Yields the items of a paginated REST list."""
        for page in itertools.count(1):
            page_path = f"{path}?per_page={PAGE_SIZE}&page={page}"
            headers, items = self._retry(functools.partial(self._send, "GET", page_path, None))
            yield from items
            if 'rel="next"' not in headers.get("link", ""):
                return

    def graphql(self, query: str, variables: Json, optional: str = "", *, can_shrink: bool = False) -> Json:
        """Runs a GraphQL query and returns its data. An error inside the field `optional` leaves that field empty.

        With `can_shrink`, `QueryTooHeavy` is raised in place of a retry, so that the caller can ask for less.
        """

        def attempt() -> Json:
            try:
                return self._send_query(query, variables, optional)
            except RequestFailed as error:
                if can_shrink and error.status in _TIMEOUT_STATUSES:
                    raise QueryTooHeavy(error.status, error.cause, final=True) from None
                raise

        data: Json = self._retry(attempt)
        return data

    def _send_query(self, query: str, variables: Json, optional: str) -> Json:
        headers, response = self._send("POST", self._requester.graphql_url, {"query": query, "variables": variables})
        errors = [error for error in response.get("errors") or [] if optional not in (error.get("path") or [])]
        if errors or not response.get("data"):
            first_error: Json = errors[0] if errors else {}
            status = _STATUS_BY_GRAPHQL_ERROR.get(first_error.get("type", ""), 502)
            raise self._build_error(status, headers, first_error)
        data: Json = response["data"]
        return data

    def _retry(self, attempt: Callable[[], Any]) -> Any:
        try:
            return retry(attempt, self.deadline)
        except ReviewError as error:
            error.is_retryable = False  # Otherwise an outer retry would multiply the attempts.
            raise

    def _send(self, method: str, path: str, body: object) -> tuple[Json, Any]:
        status, headers, text = self._follow_redirects(method, path, body)
        if status == 204:
            return headers, {}
        try:
            response = json.loads(text)
        except ValueError:
            response = None
        if status < 300 and isinstance(response, dict | list):
            return headers, response
        if not isinstance(response, dict):
            response = {}
        raise self._build_error(status, headers, response)

    def _follow_redirects(self, method: str, path: str, body: object) -> tuple[int, Json, str]:
        """Sends a request and follows redirects on the same host, as after a repository is renamed.

        PyGithub follows the 301 that a read gets, but not the 307 that a write gets.
        """
        for _ in range(_MAX_REDIRECTS):
            try:
                status, headers, text = self._requester.requestJson(method, path, input=body)
            except OSError as error:  # This covers all of `requests`. Its message may contain the token.
                raise _build_connection_error(error) from None
            except RuntimeError:  # PyGithub raises this for a 301 that it will not follow.
                break
            if status not in (307, 308):
                return status, headers, text
            location = headers.get("location", "")
            if not location.lower().startswith(f"{self.api_url.lower()}/"):
                break
            path = location[len(self.api_url) :]
        cause = (
            "GitHub redirected the request too many times, or to another host. The token is not sent to other hosts."
        )
        redirect_error = RequestFailed(0, cause, final=True)
        redirect_error.advice = "Check `GITHUB_API_URL` or `GH_HOST`."
        raise redirect_error

    def _build_error(self, status: int, headers: Json, response: Json) -> GitHubError:
        message = _extract_message(response)
        cause = f"GitHub answered {status} ({message})."
        wait = parse_retry_after(headers)
        mentions_rate_limit = wait is not None or "rate limit" in message.lower() or "too quickly" in message
        if status == 429 or (status in (403, 422) and mentions_rate_limit):
            if headers.get("x-ratelimit-remaining") == "0":  # The hourly quota is used up.
                if wait is None:
                    wait = max(0.0, float(headers.get("x-ratelimit-reset", 0)) - time.time())
                return RequestFailed(status, cause, wait)
            if wait is None and "secondary" in message:
                wait = _SECONDARY_LIMIT_WAIT_SECONDS
            return SecondaryRateLimit(status, cause, wait)
        if status in _PERMISSION_ERRORS:
            refusal = _PERMISSION_ERRORS[status](status, cause)
            refusal.advice = self._permission_advice or refusal.advice
            return refusal
        return RequestFailed(status, cause, wait, final=300 <= status < 500)


def _build_connection_error(error: OSError) -> GitHubError:
    if not is_certificate_error(error):
        return RequestFailed(0, "GitHub did not answer.")
    untrusted = RequestFailed(0, "GitHub's certificate is not trusted.", final=True)
    untrusted.advice = CERTIFICATE_ADVICE
    return untrusted


def _extract_message(response: Json) -> str:
    parts = [response.get("message") or "the response did not come from the GitHub API"]
    for detail in response.get("errors") or []:
        if isinstance(detail, dict):
            parts.append(detail.get("message") or detail.get("code", ""))
        else:
            parts.append(detail)
    return sanitize_message(": ".join(str(part) for part in parts))
