"""What a review needs from a model, whoever serves it."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from types import NoneType
from typing import Any, Protocol, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, model_validator

from reviewer.core.errors import BadOutputError, RefusedError
from reviewer.core.mask import mask
from reviewer.core.usage import Usage
from reviewer.git.tree import Tree

T = TypeVar("T")
A = TypeVar("A", bound="Answer")

BYTES_PER_TOKEN = 3.0  # on the safe side for code, until the provider's own counts come in
_FENCED_OBJECT = re.compile(r"(?m)^ *```\w*\s{0,20}(?=\{)")
# A server's template may have opened the block, so that only its end is in the answer.
_THOUGHTS = re.compile(r"(?s)\A(<think.*?</think(ing)?>|.*?</think>(?= ?[\r\n{]))")


@dataclass(frozen=True)
class Request:
    instructions: str  # ours and the team's
    input: str  # everything that the change's author controls
    schema: dict[str, Any]  # strict: every field required, every object closed
    tree: Tree | None = None  # the code that the model may read and search
    shared_length: int = 0  # how many of the input's first characters the run's other requests begin with too


@dataclass(frozen=True)
class Grant:
    """What one call to the model may use."""

    max_output_tokens: int
    seconds: float
    may_use_tools: bool  # false when the budget would not pay for another turn
    record: Callable[[Usage], None]  # call it as soon as the usage is known, also when the answer is unusable
    note: Callable[[str], None] = lambda _: None  # for the reader: where this review had to make do with less
    name: str = "request"  # what the log calls it


class AnswerCutOff(BadOutputError):
    """The answer reached the output limit. A request about less may be answered whole."""

    def __init__(self) -> None:
        super().__init__("The model's answer was cut off.")


class MalformedAnswer(BadOutputError):
    def __init__(self) -> None:
        super().__init__("The model's answer did not have the form asked for.")


class ModelRefused(RefusedError):
    def __init__(self) -> None:
        super().__init__("The model refused to review this content.")


class Unchecked(BadOutputError):
    """There is an answer, but nothing shows that the model saw the whole request."""

    def __init__(self, answer: str) -> None:
        cause = "The server gives no usable count of tokens, so it may have cut the request unnoticed."
        super().__init__(cause, advice="Use a server or gateway that reports `usage` with its answers.")
        self.answer = answer


class Gate(Protocol):
    """Every call to a model passes here, for the budget, the time limit and retries. `size` is the input in bytes."""

    def __call__(self, size: int, send: Callable[[Grant], T]) -> T: ...


class Engine(Protocol):
    name: str
    model: str
    payer: str  # completes "paid by ..."; empty if no key is sent
    parallel: int  # how many requests it takes at once

    @property
    def notes(self) -> Sequence[str]:
        """For the reader: where the server had the review make do with less."""

    def ask(self, request: Request, gate: Gate) -> str:
        """The model's final answer, not yet checked against the schema. Fails with a `ReviewError`."""


class Answer(BaseModel):
    """The base of every shape that a model is asked for."""

    # No `defer_build`: pydantic can fail when several threads ask for the schema of a shape that is not yet built.
    model_config = ConfigDict(frozen=True, json_schema_extra={"additionalProperties": False})

    @model_validator(mode="before")
    @classmethod
    def _left_out_means_null(cls, given: object) -> object:
        """A strict schema requires every field, but not every server enforces it."""
        if not isinstance(given, dict):
            return given
        nullable = [name for name, field in cls.model_fields.items() if NoneType in get_args(field.annotation)]
        return dict.fromkeys(nullable) | given


def ask(engine: Engine, request: Request, shape: type[A], gate: Gate) -> A:
    """A malformed answer is asked for once more, so this is not for a request that changes files."""
    try:
        return _ask_once(engine, request, shape, gate)
    except MalformedAnswer:
        again = with_form_in_words(request)
        # A server that samples without chance would answer the same request in the same way.
        again = replace(again, input=f"{again.input}\n\nAnswer with the JSON object alone.")
        return _ask_once(engine, again, shape, gate)


def _ask_once(engine: Engine, request: Request, shape: type[A], gate: Gate) -> A:
    try:
        return parse_answer(engine.ask(request, gate), shape)
    except Unchecked as error:
        parse_answer(error.answer, shape)  # its findings are still of use, so it too must have the form
        raise


def with_form_in_words(request: Request) -> Request:
    """For a server that does not hold the model to the schema."""
    schema = json.dumps(request.schema, separators=(",", ":"))
    words = f"\n\nYour final answer is one JSON object that fits this JSON Schema, and nothing else:\n{schema}"
    return replace(request, instructions=request.instructions.removesuffix(words) + words)


def parse_answer(text: str, shape: type[A]) -> A:
    """A model's words hold no secret from here on."""
    try:
        answer = json.loads(_object_in(text), strict=False)
        return shape.model_validate(_with_each_text(well_formed(answer), mask))
    except (ValueError, RecursionError):
        raise MalformedAnswer from None


def well_formed(value: Any) -> Any:
    """The JSON value without halves of surrogate pairs, which no request or output can encode."""
    return _with_each_text(value, lambda text: text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def _object_in(text: str) -> str:
    """Without the model's thoughts, which may hold drafts, and without a code fence or words around it."""
    text = text.strip()
    if not (text.startswith("{") or _FENCED_OBJECT.match(text)):
        text = _THOUGHTS.sub("", text).strip()
    if text.startswith("<think"):  # they never ended
        return ""
    start = text.find("{")
    if start > 0 and (fence := _FENCED_OBJECT.search(text)):
        start = fence.end()
    return text[start : text.rfind("}") + 1]


def _with_each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [_with_each_text(item, change) for item in value]
    if isinstance(value, dict):
        return {name: _with_each_text(item, change) for name, item in value.items()}
    return value
