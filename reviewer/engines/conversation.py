"""One request to a model with the look-ups so far, and what is left to try when it cannot go on."""

import json
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from reviewer.core.errors import BadConfigError, BadOutputError, OverBudgetError, ReviewError, TooLargeError
from reviewer.engines.protocol import Request

Json = dict[str, Any]

TIGHT_BUDGET = "`token_budget` was tight, so the model could not look up all the code that it may have needed."
_FULL_WINDOW = "The model's look-ups outgrew what the server takes in one request, so it answered without some of them."
_NOT_TAKEN_BACK = "The server refused a request with the model's look-ups, so it was asked again without them."
_FAULTY = "The server kept dropping the model's answers as faulty, so it was asked again without look-ups."
_ENDLESS = "The model would not stop calling tools, so it was asked again without look-ups."


class KeepsCalling(BadOutputError):
    def __init__(self) -> None:
        super().__init__("The model kept calling tools instead of answering.")


class LookUps(NamedTuple):
    """One turn's calls and their results."""

    items: list[Json]  # as the API wants them back
    size: int  # in bytes


@dataclass(frozen=True)
class Conversation:
    request: Request
    look_ups: tuple[LookUps, ...] = ()
    shortfall: str = ""  # for the reader: why the looking was ended early

    @property
    def items(self) -> list[Json]:
        """What follows the first message."""
        items = []
        for turn in self.look_ups:
            items += turn.items
        return items

    @property
    def text_size(self) -> int:
        asked = self.request.instructions + self.request.input
        return len(asked.encode(errors="replace")) + sum(turn.size for turn in self.look_ups)

    @property
    def size(self) -> int:
        return self.text_size + len(json.dumps(self.request.schema))

    def after(self, error: ReviewError) -> "Conversation | None":
        """Look-ups never cost the answer: the last ones are dropped, and then all. None if they are not the cause."""
        afresh = replace(self.request, tree=None)
        if isinstance(error, KeepsCalling) and self.request.tree:
            return Conversation(afresh, shortfall=_ENDLESS)
        if error.server_message and isinstance(error, BadOutputError) and self.request.tree:
            return Conversation(afresh, shortfall=_FAULTY)
        if isinstance(error, BadConfigError) and self.look_ups:
            return Conversation(afresh, shortfall=_NOT_TAKEN_BACK)
        if not (isinstance(error, TooLargeError | OverBudgetError) and self.look_ups):
            return None
        shortfall = _FULL_WINDOW if isinstance(error, TooLargeError) else TIGHT_BUDGET
        if self.shortfall:
            return Conversation(afresh, shortfall=shortfall)
        return Conversation(self.request, self.look_ups[:-1], shortfall)
