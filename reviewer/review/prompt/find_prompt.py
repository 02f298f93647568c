"""Builds the requests that ask a model to find problems in a chunk of the diff."""

from collections.abc import Sequence
from dataclasses import replace

from reviewer.domain.change import Change, FileChange
from reviewer.domain.finding import TrackedFinding, sort_by_severity
from reviewer.engines.protocol import Request
from reviewer.git.tree import Tree
from reviewer.review.chunks import Chunk, chunk_size, diff_size
from reviewer.review.context.code_context import CONTEXT_BYTES, CodeContext
from reviewer.review.finder_answer import FinderAnswer
from reviewer.review.prompt.base import BasePrompt, data_block, join_blocks
from reviewer.review.prompt.diff_text import format_path, format_slice
from reviewer.support.text import clip, clip_line, limit_rows

_MAX_EARLIER_CHARACTERS = 12_000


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
        super().__init__(change, tree, team_instructions)
        if earlier:
            self.shared_blocks.append(data_block("raised-earlier", _format_earlier_findings(earlier)))
        self._prompts = ["find"]
        if focus:
            self._prompts.append("focus")
            self.shared_blocks.append(data_block("focus", focus))
        self._total_diff_bytes = sum(diff_size(file) for file in files)
        self._code_context = CodeContext(tree, files)

    def build_chunk_request(
        self, chunk: Chunk, *, context_bytes: int = CONTEXT_BYTES, with_tools: bool = True
    ) -> Request:
        """Builds the request for one chunk."""
        context = self._code_context.for_chunk(chunk, context_bytes)
        diffs = []
        reverted = []
        for file_slice in chunk:
            if file_slice.file.is_push:
                reverted.append(format_slice(file_slice, context={}))
            else:
                diffs.append(format_slice(file_slice, context.lines[file_slice.file.path]))

        prompts = list(self._prompts)
        blocks = list(self.shared_blocks)
        if diffs:
            blocks.append(data_block("diff", "\n\n".join(diffs)))
        if reverted:
            prompts.append("taken-back")
            blocks.append(data_block("taken-back", "\n\n".join(reverted)))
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


def _format_earlier_findings(earlier: Sequence[TrackedFinding]) -> str:
    """Lists the findings one to a line. If that is too long, it leaves out their bodies and reasons."""
    long_rows = []
    short_rows = []
    for record in sort_by_severity(earlier):
        locations = ", ".join(format_path(str(location)) for location in record.locations)
        start = f"- {locations} {record.finding.title}"
        status: str = record.state
        if record.decision and record.decision.reason:
            status += f": {clip(record.decision.reason, 200)}"
        long_rows.append(f"{start} ({status}) {clip_line(record.finding.body, 400)}")
        short_rows.append(f"{start} ({record.state})")
    if sum(len(row) for row in long_rows) <= _MAX_EARLIER_CHARACTERS:
        return "\n".join(long_rows)
    return "\n".join(limit_rows(short_rows, _MAX_EARLIER_CHARACTERS))
