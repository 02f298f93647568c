"""One exchange with a server: what the request is made from, and what came back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from reviewer.core.errors import ReviewError
from reviewer.engines.conversation import Conversation, Json
from reviewer.engines.protocol import BYTES_PER_TOKEN
from reviewer.engines.terms import Option, Terms


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: str


class Tokens(NamedTuple):
    """As the server counted them; 0 where it did not."""

    input: int = 0
    cached: int = 0
    cache_written: int = 0
    output: int = 0

    @classmethod
    def reported(cls, usage: Json | None, input_name: str, output_name: str) -> "Tokens":
        usage = usage or {}
        details = usage.get(f"{input_name}_details") or {}
        return cls(
            input=int(usage.get(input_name) or 0),
            cached=int(details.get("cached_tokens") or 0),
            cache_written=int(details.get("cache_write_tokens") or 0),
            output=int(usage.get(output_name) or 0),
        )


@dataclass(frozen=True)
class Turn:
    tokens: Tokens
    text: str = ""
    calls: Sequence[ToolCall] = ()
    items: list[Json] = field(default_factory=list)  # to send back with the calls' results
    flaw: ReviewError | None = None  # why this turn, though it is paid for, is of no use
    model: str = ""  # as the server names it: some answer with the one that is loaded, whichever was asked for


class Call(NamedTuple):
    """All that one HTTP request is made from."""

    conversation: Conversation
    terms: Terms
    may_use_tools: bool

    @property
    def input_tokens(self) -> int:
        return int(self.conversation.size / BYTES_PER_TOKEN)

    @property
    def output_limit(self) -> int:
        return self.terms.output_limit(self.input_tokens)

    @property
    def has_tools(self) -> bool:
        return bool(self.conversation.request.tree) and self.terms.allows(Option.TOOLS)

    @property
    def tool_choice(self) -> str:
        return "auto" if self.may_use_tools else "none"

    def messages(self, text_type: str) -> list[Json]:
        """The text that the run's other requests begin with too ends in a cache breakpoint."""
        request = self.conversation.request
        shared, own = request.input[: request.shared_length], request.input[request.shared_length :]
        content: str | list[Json] = request.input
        if shared and own and self.terms.allows(Option.CACHE_BREAKPOINT):
            content = [
                {"type": text_type, "text": shared, "prompt_cache_breakpoint": {"mode": "explicit"}},
                {"type": text_type, "text": own},
            ]
        return [{"role": "user", "content": content}, *self.conversation.items]
