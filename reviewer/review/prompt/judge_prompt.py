"""Builds the requests that ask the judge to verify findings, and defines the judge's answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from reviewer.domain.change import FileChange
from reviewer.domain.decision import DecisionKind, Role
from reviewer.domain.finding import TrackedFinding
from reviewer.domain.history import Precedent
from reviewer.engines.protocol import ModelOutput, Request
from reviewer.review.locate.line_index import ChangeIndex
from reviewer.review.prompt import excerpts
from reviewer.review.prompt.base import BasePrompt, data_block
from reviewer.review.prompt.diff_text import format_path
from reviewer.review.prompt.finding_text import describe_finding
from reviewer.review.prompt.precedents import format_precedents

DIFF_BYTES = 80_000  # the most diff in one request, in addition to the lines around each finding
_FINDING_ID = re.compile(r"\bF-[0-9a-f]{8}\b")
_AUTHOR_ANSWERS = {
    DecisionKind.CLAIMED: "fixed",
    DecisionKind.DECLINED: "declined",
    DecisionKind.REOPENED: "it still holds",
}


class Verdict(ModelOutput):
    """The judge's answer about one finding."""

    id: str
    reason: str
    verdict: Literal["confirmed", "refuted"]
    worth: int | None  # see `Finding.worth`
    same_as: str | None  # the id of another finding with the same cause


class JudgeAnswer(ModelOutput):
    """The judge's answer to one request."""

    verdicts: list[Verdict]


@dataclass(frozen=True)
class JudgePrompt:
    """The judge's prompt. It adds findings and their code to the base prompt."""

    base: BasePrompt
    change_index: ChangeIndex
    is_recheck: bool = False  # the findings are from an earlier review
    files: Sequence[FileChange] = ()  # the files whose whole diffs are shown, as far as they fit
    precedents: Sequence[Precedent] = ()

    def build_request(self, batch: Sequence[TrackedFinding], diff_bytes: int) -> Request:
        """Builds the request for a batch of findings, with at most `diff_bytes` of whole diffs."""
        prompts = ["judge"]
        background = [*self.base.requirement, self.base.outline]
        if self.precedents:
            prompts.append("precedents")
            background.append(data_block("declined-before", format_precedents(self.precedents, batch)))
        blocks = [_hide_ids(block) for block in background]
        blocks += [data_block("finding", self._describe(record)) for record in batch]

        paths = excerpts.unique_paths(batch)
        whole_diffs = excerpts.choose_whole_diffs(self.files, preferred_paths=paths, max_bytes=diff_bytes)
        for path in paths:
            code = excerpts.format_current_code(path, batch, self.change_index, with_diff=path in whole_diffs)
            blocks.append(data_block("code-now", code))
        other_files = [file for path, file in whole_diffs.items() if path not in paths]
        if other_files:
            blocks.append(data_block("rest-of-the-change", "\n".join(excerpts.format_diffs(other_files))))
        if self.is_recheck:
            prompts.append("recheck")
            if push := self.base.change.push:
                blocks.append(data_block("last-push", excerpts.format_push(push.files, first_paths=paths)))
        return self.base.build_request(prompts, blocks, JudgeAnswer)

    def _describe(self, record: TrackedFinding) -> str:
        """Describes a finding, with what has happened to it and to its code since it was reported."""
        lines = [describe_finding(record)]
        for other in record.locations[1:]:
            lines.append(f"Another of its places is now at {format_path(str(other))}.")
        if self.is_recheck:
            lines.append("It was raised on an earlier version. Does it still hold?")

        quote = record.finding.origin.quote
        is_quote_in_file = record.location.line is not None and record.location.quote == quote
        if quote and not is_quote_in_file:
            lines += ["It quoted this, which was not found at one place in the file as it is now:", *quote]

        decision = record.decision
        if decision and decision.kind is DecisionKind.FIXED:
            lines.append(f"It was closed as fixed, and that fix may have been reverted: {decision.reason}")
        elif decision and decision.role is not Role.JUDGE and not decision.by_resolving:
            lines.append(f"The author answered: {_AUTHOR_ANSWERS[decision.kind]}. {decision.reason}")
        return record.id + _hide_ids("\n".join(lines).removeprefix(record.id))


def _hide_ids(text: str) -> str:
    """Replaces finding ids, so that the judge sees only the ids that it is asked about."""
    return _FINDING_ID.sub("(a finding)", text)
