"""Tracks which request options a server accepts, and chooses what to drop when it rejects a request."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum

from reviewer.engines.http.server_errors import is_concurrency_error
from reviewer.support.errors import BadConfigError, NoQuotaError, ReviewError, TooLargeError

_NO_LIMIT = 10**9
_SHORT_ANSWER_TOKENS = 4096  # used when an error does not say how much would fit
_SHORTEST_ANSWER_TOKENS = 1000

# This leaves out `gpt-oss`, which anyone may serve, and `gpt-4` and older, whose names local servers reuse.
_OPENAI_MODEL = re.compile(r"(\w+/)?(gpt-[5-9][\d.]*|o\d)(-[a-z]+){0,2}(-[\d-]+)?")

_UNSUPPORTED = re.compile(r"not support|unsupported|cannot use|requires --|that support|verified to stream")
_OUTPUT_LIMIT = r"max_(\w+_)?tokens|max.?output.?tokens|(completion|output) tokens"
_TOO_HIGH = re.compile(r"too (large|high|big)|at most|maximum|exceed|less than|greater than|range|between|fewer|[<>]")
_INPUT_TOO_LONG = re.compile(r"input exceeds|prompt is too long")
_STATED_LIMIT = re.compile(r"(?:limit|context (?:length|size|window)|must be <)(?: is| of)?\W{1,3}(\d{3,9})\b")


class Option(Enum):
    """A part of a request that a review can do without. The value matches the errors that mention it."""

    CACHE_BREAKPOINT = r"breakpoint|content.{0,40}\bstr(ing)?\b"
    CACHE_KEY = r"prompt_cache_key"
    SAFETY_IDENTIFIER = r"safety_identifier"
    ENCRYPTED_REASONING = r"encrypted.content|['\"`]include\b"
    USAGE_IN_STREAM = r"stream_options|include_usage"
    STREAM = r"\bstream(ing)?\b"
    OUTPUT_LIMIT = _OUTPUT_LIMIT  # `max_tokens` or `max_output_tokens`
    MAX_COMPLETION_TOKENS = r"max_completion_tokens"  # the newer name of `max_tokens`
    TOOLS = r"\btools?(\b|_)|\bfunction"
    EFFORT = r"effort|reasoning(?! model|\.encrypted)|thinking"
    SCHEMA = r"schema(?! for function)|response.format|text\.format|structured.output|grammar|mime type"
    JSON_MODE = r"response.format|text\.format|json.(object|mode)|mime type"  # the fallback for SCHEMA


_NOTES = {
    Option.TOOLS: "The server does not accept tools, so `{model}` could not look up other code in the repository.",
    Option.EFFORT: "The server rejected the `effort` setting, so `{model}` used its default reasoning effort.",
    Option.SCHEMA: "The server rejected structured output, so `{model}` was given the JSON schema in its prompt.",
}


@dataclass(frozen=True)
class ServerCapabilities:
    """The options and output limits that this server accepts."""

    rejected: frozenset[Option] = frozenset()
    model_output_limit: int = _NO_LIMIT
    tokens_per_minute: int = _NO_LIMIT  # the account's limit, which counts the input and the output limit
    request_output_limit: int = _NO_LIMIT  # applies to one request only

    def allows(self, option: Option) -> bool:
        """Returns True unless the server has rejected the option."""
        return option not in self.rejected

    def without(self, option: Option) -> "ServerCapabilities":
        """Returns a copy in which the option is rejected."""
        return replace(self, rejected=self.rejected | {option})

    def output_limit(self, input_tokens: int) -> int:
        """Returns the number of output tokens to ask for in a request of this size."""
        within_rate_limit = max(self.tokens_per_minute - input_tokens, _minimum_output(input_tokens))
        return min(self.request_output_limit, self.model_output_limit, within_rate_limit)

    def notes(self, model: str) -> list[str]:
        """Returns a note for the user about each rejected option that may make the review worse."""
        return [note.format(model=model) for option, note in _NOTES.items() if option in self.rejected]

    def merge(self, accepted: "ServerCapabilities") -> "ServerCapabilities":
        """Adds what an accepted request showed about the server, except the limit that applied only to that request."""
        return ServerCapabilities(
            rejected=self.rejected | accepted.rejected,
            model_output_limit=min(self.model_output_limit, accepted.model_output_limit),
            tokens_per_minute=min(self.tokens_per_minute, accepted.tokens_per_minute),
        )

    def fallbacks(self, error: ReviewError, input_tokens: int) -> Iterator["ServerCapabilities"]:
        """Yields reduced capabilities that might avoid this error, the most likely first."""
        if is_concurrency_error(error):
            return
        message = error.server_message
        # Azure says only "token rate limit" about a request that can never fit its limit per minute.
        if isinstance(error, TooLargeError) or "token rate limit" in message:
            yield from self._lower_request_limit(message, input_tokens)
        elif isinstance(error, NoQuotaError):
            # The remaining credit may cover the answer, although it does not cover the requested limit.
            yield from self._lower_model_limit(message, input_tokens, minimum=_SHORT_ANSWER_TOKENS)
        elif isinstance(error, BadConfigError) or _UNSUPPORTED.search(message):
            yield from self._lower_model_limit(message, input_tokens, minimum=_SHORTEST_ANSWER_TOKENS)
            for option in _find_options(message):
                yield self.without(option)

    def _lower_request_limit(self, message: str, input_tokens: int) -> Iterator["ServerCapabilities"]:
        """Asks for less output this once. Many context windows, and all limits per minute, count the output limit."""
        if _INPUT_TOO_LONG.search(message):
            return
        requested = self.output_limit(input_tokens)
        capabilities = self
        limit = _SHORT_ANSWER_TOKENS
        if "rate limit" in message:  # it may only be a busy minute, so give up no more than needed
            limit = max(limit, requested // 2)
        if stated := _STATED_LIMIT.search(message):
            total = int(stated[1])
            limit = total - input_tokens
            if limit >= requested:  # the input must have more tokens than we estimated
                limit = requested // 2
            if "per min" in message:
                capabilities = replace(self, tokens_per_minute=total)
        limit = max(limit, _minimum_output(input_tokens))
        if limit < requested:
            yield replace(capabilities, request_output_limit=limit)

    def _lower_model_limit(self, message: str, input_tokens: int, minimum: int) -> Iterator["ServerCapabilities"]:
        """Asks for less output from now on, if the error says that the output limit is too high."""
        if not (re.search(_OUTPUT_LIMIT, message) and _TOO_HIGH.search(message)):
            return
        requested = self.output_limit(input_tokens)
        numbers = [int(digits) for digits in re.findall(r"(?<![\w-])\d{4,9}\b", message.replace(",", ""))]
        limit = max((number for number in numbers if number < requested), default=requested // 2)
        if limit >= minimum:
            yield replace(self, model_output_limit=limit)


def is_openai_model(name: str) -> bool:
    """Returns True for a model that only OpenAI serves.

    Behind any gateway, such a model follows a schema and rejects a prompt that does not fit its context window.
    """
    return bool(_OPENAI_MODEL.fullmatch(name))


def _minimum_output(input_tokens: int) -> int:
    """Returns the lowest useful output limit. Below it the answer would be cut off, so the input must shrink."""
    return max(_SHORTEST_ANSWER_TOKENS, input_tokens // 2)


def _find_options(message: str) -> list[Option]:
    """Returns the options that an error mentions, in order. Errors name the rejected one before its alternatives."""
    positions = {}
    for option in Option:
        if match := re.search(option.value, message):
            positions[option] = match.start()
    return sorted(positions, key=lambda option: positions[option])
