"""What a server refuses: the option that its error names is given up, and the request is sent again."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum

from reviewer.core.errors import BadConfigError, NoQuotaError, ReviewError, TooLargeError
from reviewer.engines.failures import may_be_crowding

_NO_LIMIT = 10**9
_SHORT_ANSWER_TOKENS = 4096  # where an error does not say how much would fit
_SHORTEST_ANSWER_TOKENS = 1000

_UNSUPPORTED = re.compile(r"not support|unsupported|cannot use|requires --|that support|verified to stream")
_OUTPUT_LIMIT = r"max_(\w+_)?tokens|max.?output.?tokens|(completion|output) tokens"
_TOO_HIGH = re.compile(r"too (large|high|big)|at most|maximum|exceed|less than|greater than|range|between|fewer|[<>]")
_INPUT_ALONE = re.compile(r"input exceeds|prompt is too long")
_WINDOW = re.compile(r"(?:limit|context (?:length|size|window)|must be <)(?: is| of)?\W{1,3}(\d{3,9})\b")


class Option(Enum):
    """A part of a request that a review can do without, and the words by which an error names it."""

    CACHE_BREAKPOINT = r"breakpoint|content.{0,40}\bstr(ing)?\b"
    CACHE_KEY = r"prompt_cache_key"
    SAFETY_IDENTIFIER = r"safety_identifier"
    KEPT_REASONING = r"encrypted.content|['\"`]include\b"
    USAGE_IN_STREAM = r"stream_options|include_usage"
    STREAM = r"\bstream(ing)?\b"
    OUTPUT_LIMIT = _OUTPUT_LIMIT  # under its first name
    RENAMED_OUTPUT_LIMIT = r"max_completion_tokens"
    TOOLS = r"\btools?(\b|_)|\bfunction"
    EFFORT = r"effort|reasoning(?! model|\.encrypted)|thinking"
    SCHEMA = r"schema(?! for function)|response.format|text\.format|structured.output|grammar|mime type"
    JSON_MODE = r"response.format|text\.format|json.(object|mode)|mime type"  # what stands in for the schema


_NOTES = {
    Option.TOOLS: "The server refused tools, so `{model}` worked without look-ups in the rest of the code.",
    Option.EFFORT: "The server refused the `effort`, so `{model}` worked at its default.",
    Option.SCHEMA: "The server refused the answer's schema, so `{model}` was asked for that form in words.",
}


@dataclass(frozen=True)
class Terms:
    """On which a server takes a request."""

    given_up: frozenset[Option] = frozenset()
    most_output: int = _NO_LIMIT  # the model's own limit
    most_a_minute: int = _NO_LIMIT  # the account's limit, which counts the input and the output limit
    room: int = _NO_LIMIT  # for the answer to this one request

    def allows(self, option: Option) -> bool:
        return option not in self.given_up

    def without(self, option: Option) -> "Terms":
        return replace(self, given_up=self.given_up | {option})

    def output_limit(self, input_tokens: int) -> int:
        return min(self.room, self.most_output, max(self.most_a_minute - input_tokens, _least_room(input_tokens)))

    def notes(self, model: str) -> list[str]:
        return [note.format(model=model) for option, note in _NOTES.items() if option in self.given_up]

    def with_lessons_of(self, accepted: "Terms") -> "Terms":
        """What holds for the rest of the run. The room that one request had does not."""
        return Terms(
            given_up=self.given_up | accepted.given_up,
            most_output=min(self.most_output, accepted.most_output),
            most_a_minute=min(self.most_a_minute, accepted.most_a_minute),
        )

    def concessions(self, error: ReviewError, input_tokens: int) -> Iterator["Terms"]:
        """The terms that might mend this error, the likeliest first."""
        if may_be_crowding(error):
            return
        # Azure says no more than this of a request that its limit by the minute can never take.
        if isinstance(error, TooLargeError) or "token rate limit" in error.server_message:
            yield from self._less_room(error.server_message, input_tokens)
        elif isinstance(
            error, NoQuotaError
        ):  # the credit may cover the answer, though not the limit that was asked for
            yield from self._lower_output_limit(error.server_message, input_tokens, least=_SHORT_ANSWER_TOKENS)
        elif isinstance(error, BadConfigError) or _UNSUPPORTED.search(error.server_message):
            yield from self._lower_output_limit(error.server_message, input_tokens, least=_SHORTEST_ANSWER_TOKENS)
            for option in _named_in(error.server_message):
                yield self.without(option)

    def _less_room(self, words: str, input_tokens: int) -> Iterator["Terms"]:
        """Many windows, and every limit by the minute, count the room for the answer as well."""
        if _INPUT_ALONE.search(words):
            return
        asked, terms = self.output_limit(input_tokens), self
        room = _SHORT_ANSWER_TOKENS
        if "rate limit" in words:  # it may only be a busy minute, so give up no more than needed
            room = max(room, asked // 2)
        if stated := _WINDOW.search(words):
            window = int(stated[1])
            room = window - input_tokens
            if room >= asked:  # so the input has more tokens than we estimated
                room = asked // 2
            if "per min" in words:
                terms = replace(self, most_a_minute=window)
        room = max(room, _least_room(input_tokens))
        if room < asked:
            yield replace(terms, room=room)

    def _lower_output_limit(self, words: str, input_tokens: int, least: int) -> Iterator["Terms"]:
        if not (re.search(_OUTPUT_LIMIT, words) and _TOO_HIGH.search(words)):
            return
        asked = self.output_limit(input_tokens)
        numbers = map(int, re.findall(r"(?<![\w-])\d{4,9}\b", words.replace(",", "")))
        most = max((number for number in numbers if number < asked), default=asked // 2)
        if most >= least:
            yield replace(self, most_output=most)


def _least_room(input_tokens: int) -> int:
    """Below this the answer would only be cut off, so it is the input that must shrink."""
    return max(_SHORTEST_ANSWER_TOKENS, input_tokens // 2)


def _named_in(words: str) -> list[Option]:
    """In the order of their mention: an error names the culprit first, and then what it would take in its place."""
    places = {}
    for option in Option:
        if found := re.search(option.value, words):
            places[option] = found.start()
    return sorted(places, key=places.__getitem__)
