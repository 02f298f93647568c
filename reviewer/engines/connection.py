"""One server, reached through the OpenAI SDK."""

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

from reviewer.certificates import UNTRUSTED_ADVICE, authorities, is_untrusted
from reviewer.core.errors import BadConfigError, ReviewError, UnavailableError
from reviewer.engines.conversation import Json
from reviewer.engines.failures import failure
from reviewer.engines.prices import OPENAI_URL
from reviewer.engines.protocol import well_formed
from reviewer.proxies import name_socks_version
from reviewer.retry import Deadline

_SILENCE_SECONDS = 600
_CONNECT_SECONDS = 10

Create = Callable[..., contextlib.AbstractContextManager[openai.APIResponse[Any]]]
Endpoint = Callable[[openai.OpenAI], Create]


class BrokeOff(UnavailableError):
    """The server had the request, so it may bill it, but no whole answer came."""

    def __init__(self, cause: str = "The provider's answer broke off, or was not an API's answer.") -> None:
        super().__init__(cause)


class Connection:
    def __init__(self, url: str, key: str, model: str, endpoint: Endpoint) -> None:
        address = urlsplit(url)
        self._model, self._endpoint = model, endpoint
        self._headers = _withheld_headers(url) | {"Authorization": openai.Omit()}
        if key:
            self._headers["Authorization"] = f"Bearer {key}"
        self._client = openai.OpenAI(
            api_key=key or "none",
            base_url=address._replace(query="", fragment="").geturl(),
            default_query=dict(parse_qsl(address.query, keep_blank_values=True)),
            http_client=_http_client(url),
            max_retries=0,  # it would retry a spent quota too
        )

    def warm_up(self, body: Json) -> None:
        """Has the SDK make a request that goes nowhere. It loads a few hundred types for its first one."""
        nowhere = httpx2.Client(transport=httpx2.MockTransport(lambda _: httpx2.Response(204)))
        with self._endpoint(self._client.with_options(http_client=nowhere))(**body):
            pass

    @contextlib.contextmanager
    def events(self, body: Json, seconds: float) -> Iterator[Iterator[Json]]:
        """The events of the answer's stream, or the whole answer if the server does not stream."""
        create, deadline = self._endpoint(self._client), Deadline(seconds)
        timeout = openai.Timeout(min(seconds, _SILENCE_SECONDS), connect=_CONNECT_SECONDS)
        try:
            with create(**well_formed(body), extra_headers=self._headers, timeout=timeout) as response:
                try:
                    yield _events_of(response, body["stream"], deadline)
                except (ValueError, LookupError, TypeError, AttributeError):  # no JSON, or JSON of another shape
                    raise BrokeOff from None
        except openai.APIStatusError as error:
            raise failure(self._model, error.status_code, error.body, error.response.headers) from None
        except (openai.APIConnectionError, httpx2.RequestError) as error:
            raise _lost(error) from None
        except openai.APIError as error:  # inside the stream
            raise failure(self._model, 200, error.body) from None


def _events_of(response: openai.APIResponse[Any], is_streamed: bool, deadline: Deadline) -> Iterator[Any]:
    """As plain dictionaries: the SDK's models of all its events take 0.1 s to build, and we read a few fields."""
    content_type = response.headers.get("content-type", "")
    if "html" in content_type:
        raise UnavailableError("The server answered with a web page, not as an API.")
    # Some servers ignore `stream`, and some proxies call every answer JSON.
    if not is_streamed or ("json" in content_type and response.read().lstrip().startswith(b"{")):
        yield response.json()
        return
    try:
        for event in response.parse(to=openai.Stream[object]):
            if not deadline.left:  # hanging up stops the model, and the bill
                raise BrokeOff
            yield event
    except openai.APIConnectionError:
        raise
    except openai.APIError as error:  # the SDK raises for an error event, but the request may have to be charged
        yield {"error": error.body}


def _lost(error: Exception) -> ReviewError:
    if is_untrusted(error):
        cause = "The provider's certificate is not trusted."
        return UnavailableError(cause, advice=UNTRUSTED_ADVICE, final=True)
    if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
        return UnavailableError("The connection to the provider failed.")
    if isinstance(error, openai.APITimeoutError | httpx2.TimeoutException):
        return BrokeOff("The provider did not answer in time.")
    return BrokeOff("The connection to the provider broke off.")


def _http_client(url: str) -> httpx2.Client:
    name_socks_version()
    try:
        context = _tls_context(authorities())
        # The SDK refuses any proxy in the environment that it cannot use, even one that is not for this server.
        with contextlib.suppress(ValueError, httpx2.InvalidURL):
            return openai.DefaultHttpxClient(verify=context)
        return openai.DefaultHttpxClient(verify=context, trust_env=False, proxy=_proxy_for(url))
    except ssl.SSLError:
        raise BadConfigError("The file in `SSL_CERT_FILE` holds a damaged certificate.") from None
    except (ValueError, httpx2.InvalidURL):  # its message may hold the proxy's password
        cause = "`HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` or `NO_PROXY` is not valid."
        advice = "Use an `http://`, `https://`, `socks5://` or `socks5h://` proxy, or name the server in `NO_PROXY`."
        raise BadConfigError(cause, advice=advice) from None


def _proxy_for(url: str) -> str | None:
    address, proxies = urlsplit(url), urllib.request.getproxies()
    proxy = proxies.get(address.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(address.netloc):
        return None
    if "://" not in proxy:
        return f"http://{proxy}"
    return proxy


@functools.cache  # reading the authorities takes longer than all else in making a client
def _tls_context(authorities_path: str | None) -> ssl.SSLContext:
    if authorities_path:
        return ssl.create_default_context(cafile=authorities_path)
    return httpx2.create_ssl_context()


def _withheld_headers(url: str) -> dict[str, str | openai.Omit]:
    """The SDK makes headers of the `OPENAI_*` variables. They are meant for OpenAI, or for `OPENAI_BASE_URL`."""
    meant_for = os.environ.get("OPENAI_BASE_URL", "").strip() or OPENAI_URL
    if url.rstrip("/") == meant_for.rstrip("/"):
        return {}
    names = ["OpenAI-Organization", "OpenAI-Project"]
    for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines():
        names.append(line.partition(":")[0].strip())
    return dict.fromkeys(names, openai.Omit())
