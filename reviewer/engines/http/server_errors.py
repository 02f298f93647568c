"""Converts a model server's error response to an exception with a cause, advice and a retry delay."""

import contextlib
import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from reviewer.support.errors import (
    BadConfigError,
    BadModelError,
    BadOutputError,
    InvalidKeyError,
    NoAccessError,
    NoQuotaError,
    RateLimitedError,
    RefusedError,
    ReviewError,
    TooLargeError,
    UnavailableError,
    sanitize_message,
)
from reviewer.support.retry import parse_retry_after

_MESSAGE_CHARACTERS = 2000
_RETRY_HINT = re.compile(r"(?:try again|retry) (?:in|after) ((?:\d+(?:\.\d+)? ?[a-z]+ ?)+)")
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?) ?(ms|milli|[smh])")
_UNIT_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}
_CONCURRENCY_ERROR = re.compile(r"context size has been exceeded|in-flight requests")
_REGIONAL_HOST = re.compile(r"\b[a-z]{2,8}\.api\.openai\.com\b")


class _ErrorRule(NamedTuple):
    """The exception to raise for the server errors that match a pattern."""

    pattern: str  # is searched for in "status type code message", in lower case
    error_class: type[ReviewError]
    cause: str
    advice: str = ""  # replaces the class's default advice


# The first rule that matches decides.
_ERROR_RULES = (
    _ErrorRule(
        r"incorrect_hostname|incorrect regional hostname|data_residency",
        NoAccessError,
        "The key's project is served from another region's address",
        "Set `base_url` to `https://{host}/v1`. A new key does not help.",
    ),
    _ErrorRule(
        r"^40[13].*(ip_not_authorized|\bip\b.{0,40}(not (authori[sz]ed|allowed)|allow.?list))",
        NoAccessError,
        "The account does not allow this machine's IP address",
        "Add the address to the account's IP allowlist, or use a runner that is on it. A new key does not help.",
    ),
    _ErrorRule(
        r"unsupported_country|location is not supported",
        NoAccessError,
        "The provider does not serve this machine's country or region",
        "Run the review from a country or region that the provider serves.",
    ),
    _ErrorRule(
        r"must be verified",
        NoAccessError,
        "The provider offers this only to verified organisations",
        "Complete the organisation's verification in the provider's settings, or use another `model`.",
    ),
    _ErrorRule(
        r"missing scopes",
        NoAccessError,
        "The API key lacks a permission",
        "Give the key the permission to call models, in the provider's settings.",
    ),
    _ErrorRule(r"model_access_denied", BadModelError, "The API key may not use the model `{model}`"),
    _ErrorRule(
        r"^402|insufficient_quota|credit.balance|billing_(not_active|hard_limit)|(usage|spend)_limit_exceeded"
        r"|budget_exceeded",
        NoQuotaError,
        "The account is out of quota",
    ),
    _ErrorRule(r"^401|invalid_api_key|pass a valid api key", InvalidKeyError, "The provider rejected the API key"),
    _ErrorRule(
        r"(tool_use|json_validate|output_parse)_failed",
        BadOutputError,
        "The provider rejected the model's output as invalid",
    ),
    _ErrorRule(
        r"request too large.*per min|token rate limit.*after 86400 seconds",  # Azure's "one day" means never
        TooLargeError,
        "The request is larger than the account's limit of tokens per minute",
        "Raise the account's rate limit, or add the listed files to `exclude`.",
    ),
    _ErrorRule(
        r"^413|request too large|^(?!429).*(context.(length|window|size|limit)(?!`)|prompt is too long"
        r"|too many tokens|>= n_ctx|inputs. tokens \+"
        r"|string_above_max_length|maximum (input|prompt|model length)|input.{0,30}(too (long|large)|exceeds))",
        TooLargeError,
        "The request is too large for the model",
    ),
    _ErrorRule(
        r"^429|rate_limit|slow_down|too_many_requests",
        RateLimitedError,
        "The provider's rate limit was reached",
    ),
    _ErrorRule(
        r"model_not_found|deploymentnotfound|^40[04].*(model.*(not found|not exist)|(invalid|not a valid) model)",
        BadModelError,
        "The model `{model}` does not exist or is not available to this account",
    ),
    _ErrorRule(
        r"cyber_policy",
        RefusedError,
        "The provider refused the request under its cybersecurity policy",
        "Review the listed files yourself and add them to `exclude`. If other changes are refused too, the provider "
        "may have suspended access: see its email to the account's owner.",
    ),
    _ErrorRule(r"_policy|invalid_prompt|content_filter", RefusedError, "The provider refused to review this content"),
    _ErrorRule(r"^403", NoAccessError, "The provider denies access"),
    # An error inside a stream comes with status 200.
    _ErrorRule(r"^(5|408|409|200(?! invalid_request))", UnavailableError, "The provider failed to answer"),
)


def is_concurrency_error(error: ReviewError) -> bool:
    """Returns True if what ran out, a context window or credit, is shared by all the requests in flight."""
    return bool(_CONCURRENCY_ERROR.search(error.server_message))


def parse_server_error(
    body: object, *, model: str, status: int = 200, headers: Mapping[str, str] | None = None
) -> ReviewError:
    """Converts the body of an error response to a `ReviewError`. An error inside a stream has status 200."""
    fields = _unwrap_error(body)
    if status == 200 and re.fullmatch(r"[45]\d\d", str(fields.get("code"))):  # a gateway's status, inside a stream
        status = int(fields["code"])
    message = " ".join(str(fields.get("message") or fields.get("detail") or "").split())[:_MESSAGE_CHARACTERS]
    description = f"{status} {fields.get('type')} {fields.get('code')} {message}".lower()
    code = sanitize_message(str(fields.get("code") or f"HTTP {status}"))[:60]
    for rule in _ERROR_RULES:
        if re.search(rule.pattern, description):
            cause = f"{rule.cause.format(model=model)} (`{code}`)."
            error = rule.error_class(cause, advice=rule.advice.format(host=_find_regional_host(description)))
            break
    else:
        cause = f"The provider refused the request (`{code}`): {sanitize_message(message)}"
        error = BadConfigError(cause, advice="Check `model`, `effort`, `engine` and `base_url`.")
    if isinstance(error, BadOutputError):  # the model's next answer may be valid
        error.is_retryable = True
    # The model's name is removed, because a name that ends in `-thinking` would look like a rejected option.
    model_name = rf"(?<![\w-]){re.escape(model.lower())}(?![\w-])"
    error.server_message = re.sub(model_name, "", f"{message} {fields.get('param') or ''} {code}".lower())
    error.retry_after = _find_retry_delay(description, headers or {}, fields.get("headers"))
    return error


def _unwrap_error(body: object) -> dict[str, Any]:
    """Returns the error's own fields. Servers nest them in a list, `error`, `detail` or a router's `metadata`."""
    if isinstance(body, list) and body and isinstance(body[0], dict) and "error" in body[0]:
        return _unwrap_error(body[0])
    if not isinstance(body, dict):
        return {"message": body}
    for name in ("error", "detail"):
        if isinstance(body.get(name), dict):
            return _unwrap_error(body[name])
    if isinstance(body.get("metadata"), dict) and (relayed := body["metadata"].get("raw")):
        with contextlib.suppress(ValueError, TypeError):
            relayed = json.loads(relayed)
        return body | {name: value for name, value in _unwrap_error(relayed).items() if value}
    if not (body.get("message") or body.get("detail")):
        return body | {"message": body.get("error")}
    return body


def _find_regional_host(description: str) -> str:
    if host := _REGIONAL_HOST.search(description):
        return host[0]
    return "REGION.api.openai.com"


def _find_retry_delay(description: str, headers: Mapping[str, str], headers_in_stream: object) -> float | None:
    """Returns the seconds to wait, from the headers or else from a phrase such as "try again in 2s"."""
    if isinstance(headers_in_stream, dict):
        headers = {name.lower(): str(value) for name, value in headers_in_stream.items()}
    if (seconds := parse_retry_after(headers)) is not None:
        return seconds
    if (hint := _RETRY_HINT.search(description)) and (amounts := _AMOUNT.findall(hint[1])):
        return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in amounts)
    return None
