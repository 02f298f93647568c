"""Has the judge read people's replies to a finding, with the finding's code in view."""

import functools
from collections.abc import Sequence
from typing import Literal, NamedTuple

from reviewer.domain.change import Change
from reviewer.domain.finding import TrackedFinding
from reviewer.domain.usage import Usage
from reviewer.engines.budget import Budget
from reviewer.engines.protocol import ModelOutput, Scheduler, ask
from reviewer.git.tree import Tree
from reviewer.review.locate.line_index import ChangeIndex
from reviewer.review.locate.tracker import Tracker
from reviewer.review.prompt import excerpts
from reviewer.review.prompt.base import BasePrompt, data_block
from reviewer.review.prompt.citations import MAX_CITED_CHARACTERS, find_cited_lines
from reviewer.review.prompt.finding_text import describe_finding
from reviewer.review.reviewer import Reviewer
from reviewer.support.errors import ReviewError
from reviewer.support.text import clip, count

_MAX_MESSAGES = 20  # only the latest of a thread are sent
_MESSAGE_CHARACTERS = 6000


class Message(NamedTuple):
    """One reply to a finding."""

    speaker: str
    text: str
    is_new: bool  # no model has read it yet


class Discussion(NamedTuple):
    """A finding and the replies to it, oldest first."""

    record: TrackedFinding
    messages: Sequence[Message]


class ReplyAssessment(ModelOutput):
    """What the judge makes of the new replies to a finding."""

    intent: Literal["question", "objection", "fixed", "declined", "other"]
    verdict: Literal["confirmed", "refuted"] | None
    reply: str | None


def classify_replies(
    reviewer: Reviewer, change: Change, tree: Tree | None, discussions: Sequence[Discussion]
) -> tuple[list[ReplyAssessment | ReviewError], Usage]:
    """Returns an assessment or a failure for each discussion, and what the requests cost. They run in parallel."""
    engine = reviewer.engines(reviewer.settings).judge
    prompt = BasePrompt(change, tree, reviewer.settings.instructions)
    change_index = ChangeIndex(change, tree)
    records = Tracker(change_index).locate([discussion.record for discussion in discussions])

    def assess(record: TrackedFinding, messages: Sequence[Message], gate: Scheduler) -> ReplyAssessment:
        can_show = change_index.can_show(record.location.path)
        blocks = [*prompt.requirement, data_block("finding", _describe(record, can_show))]
        if can_show:
            texts = [*(message.text for message in messages if message.is_new), record.finding.body]
            cited = find_cited_lines(texts, change_index, MAX_CITED_CHARACTERS)
            for path in dict.fromkeys([record.location.path, *cited]):
                code = excerpts.format_current_code(path, [record], change_index, extra_lines=cited.get(path, ()))
                blocks.append(data_block("code-now", code))
        else:
            blocks.append("The file of this finding cannot be shown, so no objection to it can be checked.")
        blocks += [_message_block(message) for message in messages[-_MAX_MESSAGES:]]
        assessment = ask(engine, prompt.build_request(["reply"], blocks, ReplyAssessment), ReplyAssessment, gate)
        if assessment.verdict == "refuted" and not can_show:  # a judge that cannot see the code may close nothing
            return ReplyAssessment(intent="other", verdict=None, reply=None)
        return assessment

    reviewer.progress(f"Reading the replies to {count(len(discussions), 'finding')}")
    budget = Budget(reviewer.settings.token_budget, reviewer.deadline)
    jobs = []
    for record, discussion in zip(records, discussions, strict=True):
        jobs.append((prompt.fixed_bytes, functools.partial(assess, record, discussion.messages)))
    assessments = budget.run(jobs, engine.parallel)
    return assessments, budget.usage


def _describe(record: TrackedFinding, can_show: bool) -> str:
    """A finding's body and quote show its file's code, so they are left out if the file has been excluded since."""
    lines = [describe_finding(record, with_body=can_show), f"Its state: {record.state}."]
    if can_show and record.finding.origin.quote:
        lines += ["It quoted:", *record.finding.origin.quote]
    return "\n".join(lines)


def _message_block(message: Message) -> str:
    name = "new-message" if message.is_new else "earlier-message"
    return data_block(name, f"From {message.speaker}:\n{clip(message.text, _MESSAGE_CHARACTERS)}")
