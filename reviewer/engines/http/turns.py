"""Describes one HTTP request to a model and its response, in a form that both APIs share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from reviewer.engines.http.capabilities import Option, ServerCapabilities
from reviewer.engines.http.conversation import Json, ToolConversation
from reviewer.engines.protocol import BYTES_PER_TOKEN
from reviewer.support.errors import ReviewError


class ToolCall(NamedTuple):
    """A model's call of one tool. `arguments` is JSON text."""

    id: str
    name: str
    arguments: str


class TokenCounts(NamedTuple):
    """The tokens of one request, as the server counted them. A count that it did not report is 0."""

    input: int = 0
    cached: int = 0
    cache_written: int = 0
    output: int = 0
    service_tier: str = ""  # it decides what these tokens cost

    @classmethod
    def from_response(cls, response: Json, *, input_key: str, output_key: str) -> "TokenCounts":
        """Reads a response's `service_tier` and its `usage` object, whose keys differ between the two APIs."""
        usage = response.get("usage") or {}
        details = usage.get(f"{input_key}_details") or {}
        return cls(
            input=int(usage.get(input_key) or 0),
            cached=int(details.get("cached_tokens") or 0),
            cache_written=int(details.get("cache_write_tokens") or 0),
            output=int(usage.get(output_key) or 0),
            service_tier=str(response.get("service_tier") or ""),
        )


@dataclass(frozen=True)
class TurnResponse:
    """The server's response to one request: an answer, tool calls or an error."""

    tokens: TokenCounts
    text: str = ""
    tool_calls: Sequence[ToolCall] = ()
    items: list[Json] = field(default_factory=list)  # the messages to send back with the tools' results
    error: ReviewError | None = None  # why the response cannot be used, although it may be billed
    model: str = ""  # as the server names it: some use the model that is loaded, whichever was asked for


@dataclass(frozen=True)
class TurnRequest:
    """Everything that the body of one request is built from."""

    conversation: ToolConversation
    capabilities: ServerCapabilities
    may_use_tools: bool

    @property
    def input_tokens(self) -> int:
        """An estimate of the input's tokens."""
        return int(self.conversation.size / BYTES_PER_TOKEN)

    @property
    def output_limit(self) -> int:
        """The most output tokens to ask for."""
        return self.capabilities.output_limit(self.input_tokens)

    @property
    def has_tools(self) -> bool:
        """True if the request defines the tools, whether or not the model may call them in this turn."""
        return bool(self.conversation.request.tree) and self.capabilities.allows(Option.TOOLS)

    @property
    def tool_choice(self) -> str:
        """The value of the API's `tool_choice`."""
        return "auto" if self.may_use_tools else "none"

    def messages(self, text_type: str) -> list[Json]:
        """Returns the messages to send, with a cache breakpoint after the text that other requests share."""
        request = self.conversation.request
        shared = request.input[: request.shared_length]
        rest = request.input[request.shared_length :]
        content: str | list[Json] = request.input
        if shared and rest and self.capabilities.allows(Option.CACHE_BREAKPOINT):
            content = [
                {"type": text_type, "text": shared, "prompt_cache_breakpoint": {"mode": "explicit"}},
                {"type": text_type, "text": rest},
            ]
        return [{"role": "user", "content": content}, *self.conversation.items]
