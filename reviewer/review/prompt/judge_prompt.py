"""Builds the requests that ask the judge to verify findings, and defines the judge's answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from reviewer.domain.change import FileChange
from reviewer.domain.decision import DecisionKind, Role
from reviewer.domain.finding import TrackedFinding
from reviewer.domain.history import Precedent
from reviewer.engines.protocol import ModelOutput, Request
from reviewer.review.context.code_context import CONTEXT_BYTES, ChunkContext, CodeContext
from reviewer.review.locate.line_index import ChangeIndex
from reviewer.review.prompt import excerpts
from reviewer.review.prompt.base import BasePrompt, data_block
from reviewer.review.prompt.citations import MAX_CITED_CHARACTERS, find_cited_lines
from reviewer.review.prompt.diff_text import format_path
from reviewer.review.prompt.earlier_findings import MAX_EARLIER_CHARACTERS, format_earlier_findings
from reviewer.review.prompt.finding_text import describe_finding, hide_ids
from reviewer.review.prompt.precedents import format_precedents

DIFF_BYTES = 80_000  # the most diff in one request, in addition to the lines around each finding
_MIN_EXTRA_CHARACTERS = 5000  # for cited lines and for earlier findings, however small the request must be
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
    same_as: str | None  # the id of another new finding with the same cause, or of the earlier one that it repeats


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
    code_context: CodeContext | None = None  # the finder's, which has parsed `files`
    earlier: Sequence[TrackedFinding] = ()  # the findings that the new ones might repeat

    def build_request(self, batch: Sequence[TrackedFinding], diff_bytes: int) -> Request:
        """Builds the request for a batch of findings, with at most `diff_bytes` of whole diffs."""
        prompts = ["judge"]
        background = [*self.base.requirement, self.base.outline]
        if self.precedents:
            prompts.append("precedents")
            background.append(data_block("declined-before", format_precedents(self.precedents, batch)))
        blocks = [hide_ids(block) for block in background]
        extra_characters = max(diff_bytes, _MIN_EXTRA_CHARACTERS)
        if earlier := self._list_earlier(batch, min(extra_characters, MAX_EARLIER_CHARACTERS)):
            prompts.append("repeats")
            blocks.append(data_block("reported-before", earlier))
        blocks += [data_block("finding", self._describe(record)) for record in batch]

        texts = [_citing_text(record) for record in batch]
        cited = find_cited_lines(texts, self.change_index, min(extra_characters, MAX_CITED_CHARACTERS))
        blocks += self._code_blocks(batch, cited, diff_bytes)
        if self.is_recheck:
            prompts.append("recheck")
            if push := self.base.change.push:
                text = excerpts.format_push(
                    [*push.files, *push.left_out_files], first_paths=excerpts.unique_paths(batch)
                )
                blocks.append(data_block("last-push", text))
        return self.base.build_request(prompts, blocks, JudgeAnswer)

    def _list_earlier(self, batch: Sequence[TrackedFinding], max_characters: int) -> str:
        hidden_paths = {path for path in excerpts.unique_paths(self.earlier) if not self.change_index.can_show(path)}
        return format_earlier_findings(batch, self.earlier, hidden_paths=hidden_paths, max_characters=max_characters)

    def _code_blocks(
        self, batch: Sequence[TrackedFinding], cited: Mapping[str, set[int]], diff_bytes: int
    ) -> list[str]:
        """Returns the code around the findings, the lines that they cite, related code, and the diffs that fit."""
        context = ChunkContext(lines={}, related={})
        if self.code_context and diff_bytes:
            chunk = excerpts.slice_around_findings(self.files, batch)
            context = self.code_context.for_chunk(chunk, min(diff_bytes, CONTEXT_BYTES))
        paths = list(dict.fromkeys([*excerpts.unique_paths(batch), *cited]))
        whole_diffs = excerpts.choose_whole_diffs(self.files, preferred_paths=paths, max_bytes=diff_bytes)
        inline_paths = {file.path for file in whole_diffs if file.path in paths and not file.is_push}
        blocks = []
        for path in paths:
            extra_lines = {*cited.get(path, ()), *context.lines.get(path, ())}
            code = excerpts.format_current_code(
                path, batch, self.change_index, extra_lines=extra_lines, with_diff=path in inline_paths
            )
            blocks.append(data_block("code-now", code))
        other_files = [file for file in whole_diffs if file.is_push or file.path not in inline_paths]
        if other_files:
            blocks.append(data_block("rest-of-the-change", "\n".join(excerpts.format_diffs(other_files))))
        return blocks + [data_block(name, text) for name, text in context.related.items()]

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
            lines += ["It quoted this, which has been edited since or was not found in the file:", *quote]

        decision = record.decision
        if decision and decision.kind is DecisionKind.FIXED:
            lines.append(f"It was closed as fixed, and that fix may have been reverted: {decision.reason}")
        elif decision and decision.role is not Role.JUDGE and not decision.by_resolving:
            lines.append(f"The author answered: {_AUTHOR_ANSWERS[decision.kind]}. {decision.reason}")
        return hide_ids("\n".join(lines), keep=record.id)


def _citing_text(record: TrackedFinding) -> str:
    """Returns the texts that may cite code: the finding's own, and the reason for its latest decision."""
    reason = record.decision.reason if record.decision else ""
    return f"{record.finding.title}\n{record.finding.body}\n{reason}"
