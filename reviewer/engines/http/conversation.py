"""Holds a request with the model's tool calls so far, and drops those calls when they cause a failure."""

import json
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from reviewer.engines.protocol import Request
from reviewer.support.errors import BadConfigError, BadOutputError, OverBudgetError, ReviewError, TooLargeError

Json = dict[str, Any]

LOW_BUDGET_NOTE = "`token_budget` ran low, so the model could not look up all the code that it may have needed."
_TOO_LARGE_NOTE = "The code that the model looked up did not fit in one request, so it answered without some of it."
_REJECTED_NOTE = "The server rejected a request that held the model's tool calls, so it was sent again without tools."
_INVALID_OUTPUT_NOTE = "The server kept rejecting the model's output, so the request was sent again without tools."
_ENDLESS_NOTE = "The model kept calling tools instead of answering, so the request was sent again without tools."


class EndlessToolCalls(BadOutputError):
    """The model called a tool after it was told to answer."""

    def __init__(self) -> None:
        super().__init__("The model kept calling tools instead of answering.")


class ToolRound(NamedTuple):
    """The tool calls of one turn, with their results."""

    items: list[Json]  # in the form in which the API takes them back
    size: int  # in bytes


@dataclass(frozen=True)
class ToolConversation:
    """A request and the rounds of tool calls that have followed it."""

    request: Request
    tool_rounds: tuple[ToolRound, ...] = ()
    tools_stopped_note: str = ""  # tells the user why the model may not call any more tools

    @property
    def items(self) -> list[Json]:
        """The messages that follow the first one."""
        return [item for tool_round in self.tool_rounds for item in tool_round.items]

    @property
    def text_size(self) -> int:
        """The bytes of the prompt and the tool rounds."""
        prompt = self.request.instructions + self.request.input
        return len(prompt.encode(errors="replace")) + sum(tool_round.size for tool_round in self.tool_rounds)

    @property
    def size(self) -> int:
        """The bytes of the prompt, the tool rounds and the schema."""
        return self.text_size + len(json.dumps(self.request.schema))

    def recover_from(self, error: ReviewError) -> "ToolConversation | None":
        """Returns the conversation to try next, or None if tool calls cannot have caused the error.

        An answer without tools is better than none. If the conversation is too large, its last round is dropped
        first, and then all of them.
        """
        if isinstance(error, EndlessToolCalls) and self.request.tree:
            return self._restart_without_tools(_ENDLESS_NOTE)
        if isinstance(error, BadOutputError) and error.server_message and self.request.tree:
            return self._restart_without_tools(_INVALID_OUTPUT_NOTE)
        if not self.tool_rounds:
            return None
        if isinstance(error, BadConfigError):
            return self._restart_without_tools(_REJECTED_NOTE)
        if not isinstance(error, TooLargeError | OverBudgetError):
            return None
        note = _TOO_LARGE_NOTE if isinstance(error, TooLargeError) else LOW_BUDGET_NOTE
        if self.tools_stopped_note:
            return self._restart_without_tools(note)
        return replace(self, tool_rounds=self.tool_rounds[:-1], tools_stopped_note=note)

    def _restart_without_tools(self, note: str) -> "ToolConversation":
        return ToolConversation(replace(self.request, tree=None), tools_stopped_note=note)
