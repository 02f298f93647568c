"""Sends requests to one server through the OpenAI SDK, and converts the SDK's exceptions to ours."""

import contextlib
import functools
import json
import os
import socket
import ssl
import sys
import urllib.request
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2
import openai

from reviewer.engines.http.conversation import Json
from reviewer.engines.http.server_errors import parse_server_error
from reviewer.engines.protocol import replace_lone_surrogates
from reviewer.engines.urls import OPENAI_URL, is_openai_url, is_same_url
from reviewer.support.errors import BadConfigError, InvalidKeyError, NoAccessError, ReviewError, UnavailableError
from reviewer.support.network import CERTIFICATE_ADVICE, ca_bundle_path, is_certificate_error, normalize_socks_proxies
from reviewer.support.retry import Deadline

_SILENCE_SECONDS = 600
_CONNECT_SECONDS = 10
_KEEPALIVE_SECONDS = 60
if sys.platform == "darwin":
    _TCP_IDLE_OPTION = socket.TCP_KEEPALIVE
else:
    _TCP_IDLE_OPTION = socket.TCP_KEEPIDLE


class StreamInterrupted(UnavailableError):
    """No complete response arrived. The server received the request, so it may still bill for it."""

    def __init__(self, cause: str = "The provider's response was incomplete, or was not an API response.") -> None:
        super().__init__(cause)


class Connection:
    """An SDK client for one endpoint of one server."""

    def __init__(self, *, url: str, key: str, model: str, endpoint: str) -> None:
        address = urlsplit(url)
        self._model = model
        self._endpoint = endpoint
        withheld = []
        self._lacks_custom_headers = False
        if not _is_intended_server(url):
            custom_headers = _list_custom_headers()
            withheld += ["OpenAI-Organization", "OpenAI-Project", *custom_headers]
            self._lacks_custom_headers = bool(custom_headers) and not is_openai_url(url)
        self._headers: dict[str, str | openai.Omit] = dict.fromkeys(withheld, openai.Omit())
        self._headers["Authorization"] = f"Bearer {key}" if key else openai.Omit()
        self._client = openai.OpenAI(
            api_key=key or "none",
            base_url=address._replace(query="", fragment="").geturl(),
            default_query=dict(parse_qsl(address.query, keep_blank_values=True)),
            http_client=_make_http_client(url),
            max_retries=0,  # the SDK would also retry errors that cannot pass, such as an exhausted quota
        )

    @contextlib.contextmanager
    def stream(self, body: Json, seconds: float) -> Iterator[Iterator[Json]]:
        """Sends a request and yields the response's events. A response that is not streamed is a single event."""
        deadline = Deadline(seconds)
        try:
            with self._post(body, seconds) as stream:
                try:
                    yield _read_events(stream, body["stream"], deadline)
                except (ValueError, LookupError, TypeError, AttributeError):  # no JSON, or JSON of another shape
                    raise StreamInterrupted from None
        except openai.APIStatusError as error:
            raise self._to_refusal(error) from None
        except (openai.APIConnectionError, httpx2.RequestError) as error:
            raise _to_connection_error(error) from None
        except openai.APIError as error:  # inside the stream
            raise parse_server_error(error.body, model=self._model) from None

    def _post(self, body: Json, seconds: float) -> openai.Stream[object]:
        """Uses the SDK's generic `post`, because its typed methods first import hundreds of generated classes."""
        timeout = openai.Timeout(min(seconds, _SILENCE_SECONDS), connect=_CONNECT_SECONDS)
        return self._client.post(
            self._endpoint,
            body=replace_lone_surrogates(body),
            options={"headers": self._headers, "timeout": timeout},
            cast_to=object,
            stream=True,
            stream_cls=openai.Stream[object],
        )

    def _to_refusal(self, error: openai.APIStatusError) -> ReviewError:
        """Converts an error response. If the server may have missed the user's custom headers, the error says so."""
        status = error.status_code
        refusal = parse_server_error(error.body, model=self._model, status=status, headers=error.response.headers)
        if self._lacks_custom_headers and isinstance(refusal, InvalidKeyError | NoAccessError | BadConfigError):
            refusal.cause += " The headers in `OPENAI_CUSTOM_HEADERS` were not sent to this server."
            other_advice = "Check the API key." if isinstance(refusal, InvalidKeyError) else refusal.advice
            refusal.advice = f"If the server needs them, set `OPENAI_BASE_URL` to its address. {other_advice}"
        return refusal


def _read_events(stream: openai.Stream[object], is_streamed: bool, deadline: Deadline) -> Iterator[Any]:
    """Yields the events as plain dictionaries."""
    response = stream.response
    content_type = response.headers.get("content-type", "")
    if "html" in content_type:
        raise UnavailableError("The server answered with a web page instead of an API response.")
    # Some servers ignore `stream`, and some proxies label every response as JSON.
    if not is_streamed or ("json" in content_type and response.read().lstrip().startswith(b"{")):
        yield json.loads(response.read())
        return
    try:
        for event in stream:
            if not deadline.left:  # closing the connection stops the model and the billing
                raise StreamInterrupted
            yield event
    except openai.APIConnectionError:
        raise
    except openai.APIError as error:  # the SDK raises for an error event, but the request may have to be charged
        yield {"error": error.body}


def _to_connection_error(error: Exception) -> ReviewError:
    if is_certificate_error(error):
        cause = "The provider's certificate is not trusted."
        return UnavailableError(cause, advice=CERTIFICATE_ADVICE, final=True)
    if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
        return UnavailableError("The connection to the provider failed.")
    if isinstance(error, openai.APITimeoutError | httpx2.TimeoutException):
        return StreamInterrupted("The provider did not answer in time.")
    return StreamInterrupted("The connection to the provider was interrupted.")


def _make_http_client(url: str) -> httpx2.Client:
    normalize_socks_proxies()
    try:
        context = _tls_context(ca_bundle_path())
        hooks = {"request": [_request_keepalive]}
        # The SDK refuses any proxy in the environment that it cannot use, even one that is not for this server.
        with contextlib.suppress(ValueError, httpx2.InvalidURL):
            return openai.DefaultHttpxClient(verify=context, event_hooks=hooks)
        return openai.DefaultHttpxClient(verify=context, event_hooks=hooks, trust_env=False, proxy=_find_proxy(url))
    except ssl.SSLError:
        raise BadConfigError("The file in `SSL_CERT_FILE` contains an invalid certificate.") from None
    except (ValueError, httpx2.InvalidURL):  # its message may hold the proxy's password
        cause = "`HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` or `NO_PROXY` is not valid."
        advice = "Use an `http://`, `https://`, `socks5://` or `socks5h://` proxy, or list the server in `NO_PROXY`."
        raise BadConfigError(cause, advice=advice) from None


def _find_proxy(url: str) -> str | None:
    address = urlsplit(url)
    proxies = urllib.request.getproxies()
    proxy = proxies.get(address.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(address.netloc):
        return None
    if "://" not in proxy:
        return f"http://{proxy}"
    return proxy


@functools.cache  # reading the certificates is the slowest part of making a client
def _tls_context(bundle_path: str | None) -> ssl.SSLContext:
    if bundle_path:
        return ssl.create_default_context(cafile=bundle_path)
    return httpx2.create_ssl_context()


def _request_keepalive(request: httpx2.Request) -> None:
    """Has keepalive turned on if the request opens a connection. httpx's `socket_options` do not reach every proxy."""
    request.extensions["trace"] = _turn_on_keepalive


def _turn_on_keepalive(event: str, details: dict[str, Any]) -> None:
    """A gateway may be silent while the model reasons, and GitHub's runners drop a connection after four minutes."""
    if event.endswith(".connect_tcp.complete"):
        connection = details["return_value"].get_extra_info("socket")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        connection.setsockopt(socket.IPPROTO_TCP, _TCP_IDLE_OPTION, _KEEPALIVE_SECONDS)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, _KEEPALIVE_SECONDS)


def _is_intended_server(url: str) -> bool:
    """Returns True if the headers that the SDK builds from the `OPENAI_*` variables are meant for this server."""
    return is_same_url(url, os.environ.get("OPENAI_BASE_URL", "").strip() or OPENAI_URL)


def _list_custom_headers() -> list[str]:
    lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
    return [line.partition(":")[0].strip() for line in lines if ":" in line]
