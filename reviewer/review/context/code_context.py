"""Collects the code that is shown beside a diff: imports, the definitions around the changes, and their uses."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from reviewer.domain.change import FileChange
from reviewer.files.paths import is_documentation
from reviewer.git.command import GitError
from reviewer.git.tree import Mention, Tree, split_lines
from reviewer.review.chunks import LINE_OVERHEAD_BYTES, Chunk, FileSlice
from reviewer.review.context import definitions
from reviewer.review.context.uses import find_uses
from reviewer.review.prompt.diff_text import format_path
from reviewer.support.text import limit_rows

CONTEXT_BYTES = 24_000  # for definitions and their uses; imports have a separate limit of the same size


class ChunkContext(NamedTuple):
    """The extra code that is shown with one chunk."""

    lines: dict[str, dict[int, str]]  # lines that the chunk's diff does not show, by path and line number
    uses: list[str]  # lines that use a changed definition, each as `path:line: text`

    @property
    def related(self) -> dict[str, str]:
        """Code from elsewhere in the repository, by the name of its block in the prompt."""
        return {"some-uses-of-the-changed-definitions": "\n".join(self.uses)} if self.uses else {}


class _Allowance:
    """A number of bytes to spend on lines of context."""

    def __init__(self, bytes_left: int) -> None:
        self.bytes_left = bytes_left

    def take(self, lines: Sequence[str], numbers: Iterable[int]) -> dict[int, str]:
        """Returns the lines with these numbers if all of them fit, and otherwise none."""
        wanted = {number: lines[number - 1] for number in numbers}
        cost = sum(len(text) + LINE_OVERHEAD_BYTES for text in wanted.values())
        if cost > self.bytes_left:
            return {}
        self.bytes_left -= cost
        return wanted


class CodeContext:
    """Looks up the context of the files that a review will read. Without git, only new files have any."""

    def __init__(self, tree: Tree | None, files: Sequence[FileChange]) -> None:
        self._tree = tree
        self._uses: dict[str, list[Mention]] = {}
        if tree:
            with contextlib.suppress(GitError):
                self._uses = find_uses(tree, files, self._read_files(files))

    def for_chunk(self, chunk: Chunk, context_bytes: int) -> ChunkContext:
        """Returns the context of one chunk. Definitions may take three quarters of the bytes, and uses the rest."""
        slices_by_path: dict[str, list[FileSlice]] = {}
        for file_slice in chunk:
            if not file_slice.file.is_push:
                slices_by_path.setdefault(file_slice.file.path, []).append(file_slice)

        for_definitions = _Allowance(context_bytes * 3 // 4)
        for_imports = _Allowance(context_bytes)
        context_lines = {}
        for path, lines in self._read_files([slices[0].file for slices in slices_by_path.values()]):
            definition_lines = _definition_lines(slices_by_path[path], lines, for_definitions)
            import_lines = _import_lines(slices_by_path[path], lines, for_imports)
            context_lines[path] = definition_lines | import_lines

        uses = []
        for file_slice in chunk:
            for match in self._uses.get(file_slice.file.path, ()):
                if match.line not in context_lines.get(match.path, ()):
                    uses.append(f"{format_path(match.path)}:{match.line}: {match.text.strip()}")
        bytes_for_uses = for_definitions.bytes_left + context_bytes // 4
        return ChunkContext(context_lines, limit_rows(dict.fromkeys(uses), bytes_for_uses))

    def _read_files(self, files: Sequence[FileChange]) -> Iterator[tuple[str, list[str]]]:
        """Yields each path with its lines at the head. An added, removed or unreadable file has no lines."""
        remaining = {file.path: file for file in files}
        edited = {file.path: file for file in files if file.status not in ("added", "removed")}
        if self._tree:
            with contextlib.suppress(GitError):
                for path, text in self._tree.texts(edited):
                    del remaining[path]
                    yield path, split_lines(text)
        for path in remaining:
            yield path, []


def _definition_lines(slices: Sequence[FileSlice], lines: Sequence[str], allowance: _Allowance) -> dict[int, str]:
    """Returns the lines of the definitions around these hunks that the file's diff does not show."""
    if not lines:
        return {}
    in_diff = {line.new for line in slices[0].file.lines}
    taken: dict[int, str] = {}
    for file_slice in slices:
        for hunk in file_slice.hunks:
            missing = set(definitions.find_enclosing_lines(lines, hunk)) - in_diff - taken.keys()
            taken |= allowance.take(lines, missing)
    return taken


def _import_lines(slices: Sequence[FileSlice], lines: Sequence[str], allowance: _Allowance) -> dict[int, str]:
    """Returns the file's imports that these hunks do not show, even if another chunk does."""
    file = slices[0].file
    if is_documentation(file.path):
        return {}
    if file.status == "added":
        lines = file.line_texts("+")
    numbers = set(definitions.find_imports(lines))
    for file_slice in slices:
        for hunk in file_slice.hunks:
            numbers -= {line.new for line in hunk.lines}
    return allowance.take(lines, numbers)
