"""Builds the requests that ask a model to find problems in a chunk of the diff."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from reviewer.domain.change import Change, FileChange
from reviewer.domain.decision import DecisionKind
from reviewer.domain.finding import TrackedFinding, sort_by_severity
from reviewer.engines.protocol import Request
from reviewer.git.tree import Tree
from reviewer.review.chunks import Chunk, chunk_size, diff_size
from reviewer.review.context.code_context import CONTEXT_BYTES, CodeContext
from reviewer.review.finder_answer import FinderAnswer
from reviewer.review.prompt.base import BasePrompt, data_block, join_blocks
from reviewer.review.prompt.diff_text import format_path, format_slice
from reviewer.support.text import clip_line, limit_rows

_MAX_EARLIER_CHARACTERS = 12_000
_MAX_ELSEWHERE_CHARACTERS = 2000  # for the earlier findings in files that this review does not read
_SMALL_PUSH_BYTES = 8000


class FindPrompt(BasePrompt):
    """The finder's prompt. It adds the earlier findings, a chunk's diff and that diff's context to the base.

    Args:
        earlier: The findings that have been reported already, so that the model does not repeat them.
        files: All the files that the review will read.
        focus: What a maintainer asked this review to pay particular attention to.
    """

    def __init__(
        self,
        change: Change,
        tree: Tree | None,
        team_instructions: str,
        earlier: Sequence[TrackedFinding] = (),
        files: Sequence[FileChange] = (),
        focus: str = "",
    ) -> None:
        self._total_diff_bytes = sum(diff_size(file) for file in files)
        is_small_push = change.push is not None and self._total_diff_bytes < _SMALL_PUSH_BYTES
        super().__init__(change, tree, team_instructions, has_short_outline=is_small_push)
        if earlier:
            text = _format_earlier_findings(earlier, read_paths={file.path for file in files})
            self.shared_blocks.append(data_block("raised-earlier", text))
        self._prompts = ["find"]
        if focus:
            self._prompts.append("focus")
            self.shared_blocks.append(data_block("focus", focus))
        self.code_context = CodeContext(tree, files)

    def build_chunk_request(
        self, chunk: Chunk, *, context_bytes: int = CONTEXT_BYTES, with_tools: bool = True
    ) -> Request:
        """Builds the request for one chunk."""
        context = self.code_context.for_chunk(chunk, context_bytes)
        diffs = [format_slice(file_slice, context.lines.get(file_slice.file.path, {})) for file_slice in chunk]
        prompts = list(self._prompts)
        if any(file_slice.file.is_push for file_slice in chunk):
            prompts.append("push")
        blocks = [*self.shared_blocks, data_block("diff", "\n\n".join(diffs))]
        blocks += [data_block(name, text) for name, text in context.related.items()]

        request = self.build_request(prompts, blocks, FinderAnswer)
        if not with_tools:
            request = replace(request, tree=None)
        has_other_chunks = chunk_size(chunk) < self._total_diff_bytes
        if has_other_chunks:
            request = replace(request, shared_length=len(join_blocks(self.shared_blocks)))
        return request

    def estimate_bytes(self, chunk: Chunk) -> int:
        """Estimates the size of a chunk's request in bytes, without its context."""
        return chunk_size(chunk) + self.fixed_bytes


def _format_earlier_findings(earlier: Sequence[TrackedFinding], read_paths: Collection[str]) -> str:
    """Lists the findings one to a line. Only those in the files being read have their bodies, if there is room.

    Withdrawn findings come first, wherever they are, because a push to any file can bring one back.
    """
    withdrawn = []
    nearby = []
    elsewhere = []
    for record in sort_by_severity(earlier):
        if record.kind is DecisionKind.WITHDRAWN:
            withdrawn.append(record)
        elif any(path in read_paths for path in record.paths):
            nearby.append(record)
        else:
            elsewhere.append(record)
    rows = [_format_finding(record, in_full=True) for record in (*withdrawn, *nearby)]
    if sum(len(row) for row in rows) > _MAX_EARLIER_CHARACTERS:
        rows = limit_rows([_format_finding(record) for record in (*withdrawn, *nearby)], _MAX_EARLIER_CHARACTERS)
    rows += limit_rows([_format_finding(record) for record in elsewhere], _MAX_ELSEWHERE_CHARACTERS)
    return "\n".join(rows)


def _format_finding(record: TrackedFinding, *, in_full: bool = False) -> str:
    is_withdrawn = record.kind is DecisionKind.WITHDRAWN
    status: str = "withdrawn" if is_withdrawn else record.state
    if record.decision and record.decision.reason and (in_full or is_withdrawn):
        status += f": {clip_line(record.decision.reason, 200)}"
    locations = ", ".join(format_path(str(location)) for location in record.locations)
    row = f"- {locations} {record.finding.title} ({status})"
    return f"{row} {clip_line(record.finding.body, 400)}" if in_full else row
