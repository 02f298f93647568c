"""Has a model read what people answered to a finding, with the code at hand."""

import functools
from collections.abc import Sequence
from typing import Literal, NamedTuple

from reviewer.core.change import Change
from reviewer.core.errors import ReviewError
from reviewer.core.finding import Record
from reviewer.core.phrasing import clip, count
from reviewer.core.usage import Usage
from reviewer.engines.protocol import Answer, Gate, ask
from reviewer.git.tree import Tree
from reviewer.review import excerpts
from reviewer.review.budget import Budget
from reviewer.review.diff_text import shown
from reviewer.review.listing import Listings
from reviewer.review.pipeline import Reviewer
from reviewer.review.requests import Briefing, data_block
from reviewer.review.tracker import Tracker

_MESSAGES = 20  # the latest of a thread
_MESSAGE_CHARACTERS = 6000


class Message(NamedTuple):
    speaker: str
    text: str
    is_new: bool


class Conversation(NamedTuple):
    record: Record
    messages: Sequence[Message]


class Understood(Answer):
    intent: Literal["question", "objection", "fixed", "declined", "other"]
    verdict: Literal["confirmed", "refuted"] | None
    reply: str | None


class Listening(NamedTuple):
    results: Sequence[Understood | ReviewError]  # one for each conversation
    usage: Usage


def listen(reviewer: Reviewer, change: Change, tree: Tree | None, conversations: Sequence[Conversation]) -> Listening:
    """The judge's engine reads them, side by side."""
    engine = reviewer.engines(reviewer.settings).judge
    briefing, listings = Briefing(change, tree, reviewer.settings.instructions), Listings(change, tree)
    records = Tracker(listings).locate([conversation.record for conversation in conversations])

    def read(record: Record, messages: Sequence[Message], gate: Gate) -> Understood:
        is_in_sight = listings.can_show(record.location.path)
        blocks = [*briefing.requirement, data_block("finding", _described(record, is_in_sight))]
        if is_in_sight:
            blocks.append(data_block("code-now", excerpts.code_now(record.location.path, [record], listings)))
        else:
            blocks.append("The file of this finding cannot be shown, so no objection to it can be checked.")
        blocks += map(_message_block, messages[-_MESSAGES:])
        understood = ask(engine, briefing.request(["reply"], blocks, Understood), Understood, gate)
        if understood.verdict == "refuted" and not is_in_sight:  # a judge that cannot see the code closes nothing
            return Understood(intent="other", verdict=None, reply=None)
        return understood

    reviewer.progress(f"Reading the replies to {count(len(conversations), 'finding')}")
    budget = Budget(reviewer.settings.token_budget, reviewer.deadline)
    jobs = []
    for record, conversation in zip(records, conversations, strict=True):
        jobs.append((briefing.fixed_bytes, functools.partial(read, record, conversation.messages)))
    results = budget.run(jobs, engine.parallel)
    return Listening(results, budget.usage)


def _described(record: Record, is_in_sight: bool) -> str:
    """A finding's text shows its file's code, and the file may have been excluded since."""
    finding = record.finding
    where = f"At {shown(str(record.location))} ({finding.severity}, {finding.category}). Its state: {record.state}."
    rows = [f"{finding.id}: {finding.title}", where]
    if is_in_sight:
        rows.append(finding.body)
    if is_in_sight and finding.origin.quote:
        rows += ["It quoted:", *finding.origin.quote]
    return "\n".join(rows)


def _message_block(message: Message) -> str:
    name = "earlier-message"
    if message.is_new:
        name = "new-message"
    return data_block(name, f"From {message.speaker}:\n{clip(message.text, _MESSAGE_CHARACTERS)}")
