"""Collects the unchanged code that is shown with a diff, so that the model seldom has to look anything up."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from reviewer.domain.change import FileChange, Hunk
from reviewer.files.paths import is_documentation, review_order
from reviewer.files.source.languages import language_family
from reviewer.files.source.parse import parse_files
from reviewer.files.source.source_file import WORD, SourceFile, outermost_block
from reviewer.git.command import GitError
from reviewer.git.tree import Tree, split_lines
from reviewer.review.chunks import Chunk, FileSlice, chunk_size
from reviewer.review.context.changed_names import ChangedNames, find_changed_names, restore_old_lines
from reviewer.review.context.excerpts import Excerpt, Excerpts
from reviewer.review.context.related_files import RelatedFiles
from reviewer.review.context.used_definitions import find_used_definitions
from reviewer.review.context.uses import find_callers, find_field_uses

CONTEXT_BYTES = 24_000
_SMALL_DIFF_BYTES = 10_000
_PARSE_BYTES = 2_000_000
_WHOLE_DEFINITION_LINES = 100
_HEAD_LINES = 5
_NEARBY_LINES = 20


class ChunkContext(NamedTuple):
    """The extra code that is shown with one chunk."""

    lines: dict[str, dict[int, str]]  # lines around the hunks, by path and line number
    related: dict[str, str]  # code from elsewhere, by the name of its block in the prompt


class CodeContext:
    """Looks up the context of the files that a review will read. Without git, there is none."""

    def __init__(self, tree: Tree | None, files: Sequence[FileChange]) -> None:
        self._tree = tree
        self._changes: dict[str, list[ChangedNames]] = {}
        self._related: RelatedFiles | None = None
        if tree:
            with contextlib.suppress(GitError):
                changes = _parse_changes(tree, files)
                for change in changes:
                    self._changes.setdefault(change.file.path, []).append(change)
                self._related = RelatedFiles(tree, changes)

    def for_chunk(self, chunk: Chunk, context_bytes: int) -> ChunkContext:
        """Returns the context of one chunk, in at most `context_bytes`."""
        shown: dict[str, set[int]] = {}
        for file_slice in chunk:
            numbers = shown.setdefault(file_slice.file.path, set())
            numbers.update(line.new for hunk in file_slice.hunks for line in hunk.lines if line.new)
        changes = [change for file_slice in chunk for change in self._names_in(file_slice)]

        excerpts = Excerpts(shown)
        around = [*self._enclosing_code(chunk), *(excerpt for change in changes for excerpt in _used_imports(change))]
        lines: dict[str, dict[int, str]] = {path: {} for path in shown}
        lines |= excerpts.take(around, context_bytes * 5 // 8)
        if not self._related:
            return ChunkContext(lines, {})

        # A small diff gets less, so that a small push stays cheap.
        scale = min(context_bytes, _SMALL_DIFF_BYTES + 4 * chunk_size(chunk))
        callers = excerpts.take(find_callers(changes, self._related, excerpts), scale // 8)
        fields = excerpts.take(find_field_uses(changes, self._related, excerpts), scale // 12)
        bytes_left = min(context_bytes - excerpts.bytes_taken, scale // 3)
        definitions = excerpts.take(find_used_definitions(changes, self._related), bytes_left)
        blocks = {"definitions": definitions, "callers": callers, "other-uses-of-fields": fields}
        return ChunkContext(lines, {name: excerpts.format(taken) for name, taken in blocks.items() if taken})

    def _names_in(self, file_slice: FileSlice) -> Iterator[ChangedNames]:
        """Yields the names in a file's diff. If the slice is only part of that, `used` is limited to its lines."""
        for change in self._changes.get(file_slice.file.path, ()):
            if file_slice.hunks != file_slice.file.hunks:
                change = replace(change)
                lines = [line for hunk in file_slice.hunks for line in hunk.lines]
                change.set_used(line.new for line in lines if line.mark == "+" and line.new)
            yield change

    def _enclosing_code(self, chunk: Chunk) -> Iterator[Excerpt]:
        """Yields the function or block around each hunk, without the lines that another chunk's diff shows."""
        slices: dict[str, list[FileSlice]] = {}
        for file_slice in chunk:
            if file_slice.file.status not in ("added", "removed") and not is_documentation(file_slice.file.path):
                slices.setdefault(file_slice.file.path, []).append(file_slice)
        for file in self._read_files(list(slices)):
            for file_slice in slices[file.path]:
                in_diff = {line.new for line in file_slice.file.lines}
                for hunk in file_slice.hunks:
                    yield Excerpt(file, sorted(_enclosing_lines(file, hunk) - in_diff))

    def _read_files(self, paths: Sequence[str]) -> Iterator[SourceFile]:
        """Yields the parsed files, and then the others, in which only indentation shows a block."""
        yield from (self._changes[path][0].file for path in paths if path in self._changes)
        if self._tree:
            with contextlib.suppress(GitError):
                for path, text in self._tree.texts(path for path in paths if path not in self._changes):
                    lines = split_lines(text)
                    yield SourceFile(path, lines, code=lines)


def _parse_changes(tree: Tree, files: Sequence[FileChange]) -> list[ChangedNames]:
    """Parses the changed source files before and after their diffs. If not all fit, edited files come first."""
    sources = [file for file in files if language_family(file.path)]
    sources.sort(key=lambda file: (review_order(file.path), file.status == "added"))
    texts = dict(tree.texts(tree.limit_size([file.path for file in sources], _PARSE_BYTES)))
    diffs = []
    versions = []
    bytes_left = _PARSE_BYTES  # for old versions
    for file in sources:
        if file.path in texts or file.status == "removed":
            lines = split_lines(texts.get(file.path, ""))
            needs_old_version = bytes_left > 0 and bool(file.line_texts("-"))
            old_lines, removed = restore_old_lines(file, lines) if needs_old_version else ([], [])
            bytes_left -= sum(len(line) for line in old_lines)
            diffs.append((file, removed))
            versions += [(file.path, lines), (file.old_path, old_lines)]
    parsed = parse_files(versions)
    return [
        find_changed_names(diff, removed, new=new, old=old)
        for (diff, removed), new, old in zip(diffs, parsed[::2], parsed[1::2], strict=True)
    ]


def _enclosing_lines(file: SourceFile, hunk: Hunk) -> set[int]:
    """Returns the numbers of the definitions around a hunk's changes. Of a long one, only the nearest lines count."""
    changed = []
    number = next((line.new for line in hunk.lines if line.new), 1)
    for line in hunk.lines:
        number = line.new or number
        if line.mark != " " and line.text.strip() and number <= len(file.lines):
            changed.append(number)

    numbers: set[int] = set()
    for number in changed[:1] + changed[-1:]:
        definition = file.definition_at(number)
        if definition:
            whole = range(definition.first, definition.last + 1)
        else:
            whole = outermost_block(file.lines, number)
        if definition and definition.kind == "type" and len(whole) > 2 * _NEARBY_LINES:
            numbers.add(whole.start)  # The other members of a class say little about a new one.
        elif len(whole) <= _WHOLE_DEFINITION_LINES:
            numbers.update(whole)
        else:
            numbers.update(whole[:_HEAD_LINES])
            numbers.update(range(max(number - _NEARBY_LINES, whole.start), min(number + _NEARBY_LINES + 1, whole.stop)))
    return numbers


def _used_imports(change: ChangedNames) -> Iterator[Excerpt]:
    """Yields the import statements that bring in a name which the changed lines use."""
    file = change.file
    used = {reference.name for reference in change.used if reference.receiver is None} & file.imported_names
    for statement in file.imports:
        numbers = [number for number in statement if not used.isdisjoint(WORD.findall(file.code[number - 1]))]
        if numbers:
            yield Excerpt(file, [statement[0], *numbers, statement[-1]])
