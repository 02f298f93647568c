"""What a model server's error means, what the user does about it, and how long to wait."""

import contextlib
import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from reviewer.core.errors import ERROR_CLASSES, BadConfigError, BadOutputError, ErrorClass, ReviewError, quotable
from reviewer.retry import retry_after

_WORDS_CHARACTERS = 2000
_WAIT = re.compile(r"(?:try again|retry) (?:in|after) ((?:\d+(?:\.\d+)? ?[a-z]+ ?)+)")
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?) ?(ms|milli|[smh])")
_UNIT_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}
_CROWDING = re.compile(r"context size has been exceeded|in-flight requests")
_REGIONAL_HOST = re.compile(r"\b[a-z]{2,8}\.api\.openai\.com\b")


class _Meaning(NamedTuple):
    pattern: str  # for "status type code message", in lower case
    kind: ErrorClass
    cause: str
    advice: str = ""  # in place of its class's


# The first that matches decides.
_MEANINGS = (
    _Meaning(
        r"incorrect_hostname|incorrect regional hostname|data_residency",
        "no_access",
        "The key's project is served from another region's address",
        "Set `base_url` to `https://{host}/v1`. A new key does not help.",
    ),
    _Meaning(
        r"^40[13].*(ip_not_authorized|\bip\b.{0,40}(not (authori[sz]ed|allowed)|allow.?list))",
        "no_access",
        "The account does not allow this machine's IP address",
        "Add the address to the account's IP allowlist, or use a runner that is on it. A new key does not help.",
    ),
    _Meaning(
        r"unsupported_country|location is not supported",
        "no_access",
        "The provider does not serve this machine's country or region",
        "Run the review from a country or region that the provider serves.",
    ),
    _Meaning(
        r"must be verified",
        "no_access",
        "The provider offers this only to verified organisations",
        "Complete the organisation's verification in the provider's settings, or use another `model`.",
    ),
    _Meaning(
        r"missing scopes",
        "no_access",
        "The API key lacks a permission",
        "Give the key the permission to call models, in the provider's settings.",
    ),
    _Meaning(r"model_access_denied", "bad_model", "The API key may not use the model `{model}`"),
    _Meaning(
        r"^402|insufficient_quota|credit.balance|billing_(not_active|hard_limit)|(usage|spend)_limit_exceeded"
        r"|budget_exceeded",
        "no_quota",
        "The account is out of quota",
    ),
    _Meaning(r"^401|invalid_api_key|pass a valid api key", "invalid_key", "The provider rejected the API key"),
    _Meaning(r"(tool_use|json_validate|output_parse)_failed", "bad_output", "The provider dropped a faulty answer"),
    _Meaning(
        r"request too large.*per min|token rate limit.*after 86400 seconds",  # Azure names a day and means never
        "too_large",
        "The request is larger than the account's limit of tokens a minute",
        "Raise the account's rate limit, or add the files named to `exclude`.",
    ),
    _Meaning(
        r"^413|request too large|^(?!429).*(context.(length|window|size|limit)(?!`)|prompt is too long"
        r"|too many tokens|>= n_ctx|inputs. tokens \+"
        r"|string_above_max_length|maximum (input|prompt|model length)|input.{0,30}(too (long|large)|exceeds))",
        "too_large",
        "The request is too large for the model",
    ),
    _Meaning(
        r"^429|rate_limit|slow_down|too_many_requests",
        "rate_limited",
        "The provider's rate limit was reached",
    ),
    _Meaning(
        r"model_not_found|deploymentnotfound|^40[04].*(model.*(not found|not exist)|(invalid|not a valid) model)",
        "bad_model",
        "The provider does not offer this account the model `{model}`",
    ),
    _Meaning(
        r"cyber_policy",
        "refused",
        "The provider refused the request under its cybersecurity policy",
        "Review the files named yourself and add them to `exclude`. If other changes are refused too, the provider "
        "may have suspended access: see its email to the account's owner.",
    ),
    _Meaning(r"_policy|invalid_prompt|content_filter", "refused", "The provider refused to review this content"),
    _Meaning(r"^403", "no_access", "The provider denies access"),
    # An error inside a stream comes with status 200.
    _Meaning(r"^(5|408|409|200(?! invalid_request))", "unavailable", "The provider failed to answer"),
)


def may_be_crowding(error: ReviewError) -> bool:
    """True if what ran out, a context window or credit, is shared by all the requests in flight."""
    return bool(_CROWDING.search(error.server_message))


def failure(model: str, status: int, body: object, headers: Mapping[str, str] | None = None) -> ReviewError:
    error = _innermost(body)
    if status == 200 and re.fullmatch(r"[45]\d\d", str(error.get("code"))):  # a gateway's status, inside a stream
        status = int(error["code"])
    message = " ".join(str(error.get("message") or error.get("detail") or "").split())[:_WORDS_CHARACTERS]
    said = f"{status} {error.get('type')} {error.get('code')} {message}".lower()
    code = quotable(str(error.get("code") or f"HTTP {status}"))[:60]
    for meaning in _MEANINGS:
        if re.search(meaning.pattern, said):
            cause = f"{meaning.cause.format(model=model)} (`{code}`)."
            advice = meaning.advice.format(host=_regional_host(said))
            result = ERROR_CLASSES[meaning.kind](cause, advice=advice)
            break
    else:
        cause = f"The provider refused the request (`{code}`): {quotable(message)}"
        result = BadConfigError(cause, advice="Check `model`, `effort`, `engine` and `base_url`.")
    if isinstance(result, BadOutputError):  # the next answer may be sound
        result.is_retryable = True
    words = f"{message} {error.get('param') or ''} {code}".lower()
    result.server_message = re.sub(
        rf"(?<![\w-]){re.escape(model.lower())}(?![\w-])", "", words
    )  # it may end in `-thinking`
    result.retry_after = _wait(said, headers or {}, error.get("headers"))
    return result


def _innermost(body: object) -> dict[str, Any]:
    """Servers wrap their error in a list, under `error` or under `detail`, and a router relays one in `metadata`."""
    if isinstance(body, list) and body and isinstance(body[0], dict) and "error" in body[0]:
        return _innermost(body[0])
    if not isinstance(body, dict):
        return {"message": body}
    for name in ("error", "detail"):
        if isinstance(body.get(name), dict):
            return _innermost(body[name])
    if isinstance(body.get("metadata"), dict) and (relayed := body["metadata"].get("raw")):
        with contextlib.suppress(ValueError, TypeError):
            relayed = json.loads(relayed)
        return body | {name: value for name, value in _innermost(relayed).items() if value}
    if not (body.get("message") or body.get("detail")):
        return body | {"message": body.get("error")}
    return body


def _regional_host(said: str) -> str:
    if host := _REGIONAL_HOST.search(said):
        return host[0]
    return "REGION.api.openai.com"


def _wait(said: str, headers: Mapping[str, str], headers_in_stream: object) -> float | None:
    if isinstance(headers_in_stream, dict):
        headers = {name.lower(): str(value) for name, value in headers_in_stream.items()}
    if (seconds := retry_after(headers)) is not None:
        return seconds
    if (hint := _WAIT.search(said)) and (amounts := _AMOUNT.findall(hint[1])):
        return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in amounts)
    return None
