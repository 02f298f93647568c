"""Defines the interface between a review and any engine, and parses a model's answers."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from types import NoneType
from typing import Any, Protocol, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, model_validator

from reviewer.domain.usage import Usage
from reviewer.git.tree import Tree
from reviewer.support.errors import BadOutputError, RefusedError
from reviewer.support.mask import mask

T = TypeVar("T")
A = TypeVar("A", bound="ModelOutput")

BYTES_PER_TOKEN = 3.0  # a cautious estimate for code, used until the provider reports its own counts
_FENCED_OBJECT = re.compile(r"(?m)^ *```\w*\s{0,20}(?=\{)")
# A server's template may have opened the block, so that only its end is in the answer.
_REASONING_BLOCK = re.compile(r"(?s)\A(<think.*?</think(ing)?>|.*?</think>(?= ?[\r\n{]))")


@dataclass(frozen=True)
class Request:
    """A prompt for a model, with the JSON schema that its answer must match."""

    instructions: str  # trusted text: our prompt and the repository's rules
    input: str  # everything that the change's author controls
    schema: dict[str, Any]  # strict: every field required, every object closed
    tree: Tree | None = None  # the code that the model may read and search
    shared_length: int = 0  # the length of the input's prefix that the run's other requests share


@dataclass(frozen=True)
class Allowance:
    """The tokens and time that one call to the model may use, and where to report what it used."""

    max_output_tokens: int
    seconds: float
    may_use_tools: bool  # false when the budget would not pay for another turn
    record_usage: Callable[[Usage], None]  # call it as soon as the usage is known, even if the answer is unusable
    add_note: Callable[[str], None] = lambda _: None  # tells the user about a limit that affected the review
    name: str = "request"  # what the log calls it


class AnswerCutOff(BadOutputError):
    """The answer reached the output limit. A smaller request may get a complete answer."""

    def __init__(self) -> None:
        super().__init__("The model's answer was cut off.")


class MalformedAnswer(BadOutputError):
    """The answer is not JSON, or does not match the schema."""

    def __init__(self) -> None:
        super().__init__("The model's answer did not match the requested JSON schema.")


class ModelRefused(RefusedError):
    """The model answered with a refusal, or a content filter stopped it."""

    def __init__(self) -> None:
        super().__init__("The model refused to review this content.")


class PossiblyTruncated(BadOutputError):
    """The model answered, but nothing shows that it saw the whole request."""

    def __init__(self, answer: str) -> None:
        cause = "The server reports no usable token count, so it may have truncated the request without saying so."
        super().__init__(cause, advice="Use a server or gateway that reports `usage` with its answers.")
        self.answer = answer


class Scheduler(Protocol):
    """Applies the token budget, the time limit and retries. Every call to a model goes through one."""

    def __call__(self, size: int, send: Callable[[Allowance], T]) -> T:
        """Calls `send` when the budget allows it, and returns its result. `size` is the input's size in bytes."""


class Engine(Protocol):
    """A way to send requests to one model."""

    name: str
    model: str
    payer: str  # completes "paid by ..."; empty if no key is sent
    parallel: int  # how many requests it takes at once

    @property
    def notes(self) -> Sequence[str]:
        """Notes for the user about the server's limits that affected the review."""

    def ask(self, request: Request, scheduler: Scheduler) -> str:
        """Returns the model's final answer, not yet checked against the schema. Raises `ReviewError` on failure."""


class ModelOutput(BaseModel):
    """The base class of every JSON shape that a model is asked to produce."""

    # No `defer_build`: pydantic can fail when several threads ask for the schema of a shape that is not yet built.
    model_config = ConfigDict(frozen=True, json_schema_extra={"additionalProperties": False})

    @model_validator(mode="before")
    @classmethod
    def _default_missing_fields_to_null(cls, given: object) -> object:
        """Fills in missing nullable fields. A strict schema requires them, but not every server enforces it."""
        if not isinstance(given, dict):
            return given
        nullable = [name for name, field in cls.model_fields.items() if NoneType in get_args(field.annotation)]
        return dict.fromkeys(nullable) | given


def ask(engine: Engine, request: Request, shape: type[A], scheduler: Scheduler) -> A:
    """Sends a request and parses the answer as `shape`.

    After a malformed answer the request is sent once more, so do not use this for a request that changes files.
    """
    try:
        return _ask_once(engine, request, shape, scheduler)
    except MalformedAnswer:
        second_request = add_schema_to_instructions(request)
        # The input must differ too, or a deterministic server would repeat its answer.
        second_request = replace(second_request, input=f"{second_request.input}\n\nAnswer with the JSON object alone.")
        return _ask_once(engine, second_request, shape, scheduler)


def _ask_once(engine: Engine, request: Request, shape: type[A], scheduler: Scheduler) -> A:
    try:
        return parse_answer(engine.ask(request, scheduler), shape)
    except PossiblyTruncated as error:
        parse_answer(error.answer, shape)  # its findings are still used, so it must match the schema too
        raise


def add_schema_to_instructions(request: Request) -> Request:
    """Returns the request with its schema written in the instructions, for servers that do not enforce one."""
    schema = json.dumps(request.schema, separators=(",", ":"))
    suffix = f"\n\nYour final answer is one JSON object that fits this JSON Schema, and nothing else:\n{schema}"
    return replace(request, instructions=request.instructions.removesuffix(suffix) + suffix)


def parse_answer(text: str, shape: type[A]) -> A:
    """Parses a model's answer as `shape`, and masks any secrets in it. Raises `MalformedAnswer` on failure."""
    try:
        answer = json.loads(_extract_json_object(text), strict=False)
        return shape.model_validate(_transform_strings(replace_lone_surrogates(answer), mask))
    except (ValueError, RecursionError):
        raise MalformedAnswer from None


def replace_lone_surrogates(value: Any) -> Any:
    """Replaces unpaired surrogates in a JSON value's strings, because no request or output can encode them."""
    return _transform_strings(value, lambda text: text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def _extract_json_object(text: str) -> str:
    """Removes any code fence, surrounding prose and reasoning block. The reasoning may hold draft answers."""
    text = text.strip()
    if not (text.startswith("{") or _FENCED_OBJECT.match(text)):
        text = _REASONING_BLOCK.sub("", text).strip()
    if text.startswith("<think"):  # the reasoning never ended
        return ""
    start = text.find("{")
    if start > 0 and (fence := _FENCED_OBJECT.search(text)):
        start = fence.end()
    return text[start : text.rfind("}") + 1]


def _transform_strings(value: Any, transform: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return transform(value)
    if isinstance(value, list):
        return [_transform_strings(item, transform) for item in value]
    if isinstance(value, dict):
        return {name: _transform_strings(item, transform) for name, item in value.items()}
    return value
