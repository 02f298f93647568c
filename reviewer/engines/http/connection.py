"""Sends requests to one server through the OpenAI SDK, and converts the SDK's exceptions to ours."""

import contextlib
import functools
import os
import ssl
import urllib.request
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2
import openai

from reviewer.engines.http.conversation import Json
from reviewer.engines.http.server_errors import parse_server_error
from reviewer.engines.prices import OPENAI_URL
from reviewer.engines.protocol import replace_lone_surrogates
from reviewer.support.errors import BadConfigError, ReviewError, UnavailableError
from reviewer.support.network import CERTIFICATE_ADVICE, ca_bundle_path, is_certificate_error, normalize_socks_proxies
from reviewer.support.retry import Deadline

_SILENCE_SECONDS = 600
_CONNECT_SECONDS = 10

Create = Callable[..., contextlib.AbstractContextManager[openai.APIResponse[Any]]]
Endpoint = Callable[[openai.OpenAI], Create]


class StreamInterrupted(UnavailableError):
    """No complete response arrived. The server received the request, so it may still bill for it."""

    def __init__(self, cause: str = "The provider's response was incomplete, or was not an API response.") -> None:
        super().__init__(cause)


class Connection:
    """An SDK client for one endpoint of one server."""

    def __init__(self, *, url: str, key: str, model: str, endpoint: Endpoint) -> None:
        address = urlsplit(url)
        self._model = model
        self._endpoint = endpoint
        self._headers = _withheld_headers(url) | {"Authorization": openai.Omit()}
        if key:
            self._headers["Authorization"] = f"Bearer {key}"
        self._client = openai.OpenAI(
            api_key=key or "none",
            base_url=address._replace(query="", fragment="").geturl(),
            default_query=dict(parse_qsl(address.query, keep_blank_values=True)),
            http_client=_make_http_client(url),
            max_retries=0,  # the SDK would also retry errors that cannot pass, such as an exhausted quota
        )

    def warm_up(self, body: Json) -> None:
        """Makes a request to a mock transport, because the SDK loads a few hundred types for its first request."""
        mock_client = httpx2.Client(transport=httpx2.MockTransport(lambda _: httpx2.Response(204)))
        with self._endpoint(self._client.with_options(http_client=mock_client))(**body):
            pass

    @contextlib.contextmanager
    def stream(self, body: Json, seconds: float) -> Iterator[Iterator[Json]]:
        """Sends a request and yields the response's events. A response that is not streamed is a single event."""
        create = self._endpoint(self._client)
        deadline = Deadline(seconds)
        timeout = openai.Timeout(min(seconds, _SILENCE_SECONDS), connect=_CONNECT_SECONDS)
        try:
            with create(**replace_lone_surrogates(body), extra_headers=self._headers, timeout=timeout) as response:
                try:
                    yield _read_events(response, body["stream"], deadline)
                except (ValueError, LookupError, TypeError, AttributeError):  # no JSON, or JSON of another shape
                    raise StreamInterrupted from None
        except openai.APIStatusError as error:
            raise parse_server_error(
                error.body, model=self._model, status=error.status_code, headers=error.response.headers
            ) from None
        except (openai.APIConnectionError, httpx2.RequestError) as error:
            raise _to_connection_error(error) from None
        except openai.APIError as error:  # inside the stream
            raise parse_server_error(error.body, model=self._model) from None


def _read_events(response: openai.APIResponse[Any], is_streamed: bool, deadline: Deadline) -> Iterator[Any]:
    """Yields the events as plain dictionaries. The SDK's models take 0.1 s to build, and we read only a few fields."""
    content_type = response.headers.get("content-type", "")
    if "html" in content_type:
        raise UnavailableError("The server answered with a web page instead of an API response.")
    # Some servers ignore `stream`, and some proxies label every response as JSON.
    if not is_streamed or ("json" in content_type and response.read().lstrip().startswith(b"{")):
        yield response.json()
        return
    try:
        for event in response.parse(to=openai.Stream[object]):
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
        # The SDK refuses any proxy in the environment that it cannot use, even one that is not for this server.
        with contextlib.suppress(ValueError, httpx2.InvalidURL):
            return openai.DefaultHttpxClient(verify=context)
        return openai.DefaultHttpxClient(verify=context, trust_env=False, proxy=_find_proxy(url))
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


def _withheld_headers(url: str) -> dict[str, str | openai.Omit]:
    """Returns the headers that must not be sent to this server.

    The SDK builds headers from the `OPENAI_*` variables, which are meant only for OpenAI or `OPENAI_BASE_URL`.
    """
    intended_url = os.environ.get("OPENAI_BASE_URL", "").strip() or OPENAI_URL
    if url.rstrip("/") == intended_url.rstrip("/"):
        return {}
    names = ["OpenAI-Organization", "OpenAI-Project"]
    for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines():
        names.append(line.partition(":")[0].strip())
    return dict.fromkeys(names, openai.Omit())
