"""Splits a change into chunks. Each chunk is one request, and is small enough for a model to read carefully."""

import posixpath
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from reviewer.domain.change import FileChange, Hunk, Line
from reviewer.files.paths import ReviewOrder, review_order, subject_name
from reviewer.review.halving import split_in_half

CHUNK_BYTES = 80_000  # the most diff in one chunk; with its context, about 25,000 tokens
LINE_OVERHEAD_BYTES = 7  # a line's number, mark and line break
_HEADING_OVERHEAD_BYTES = 60
_MAX_SOURCES_PER_TEST = 50  # how many source files with a matching name are compared with a test


class FileSlice(NamedTuple):
    """All or some of one file's diff."""

    file: FileChange
    hunks: tuple[Hunk, ...]
    size: int  # estimated bytes in a request


Chunk = list[FileSlice]


def chunk_size(chunk: Chunk) -> int:
    """Estimates how many bytes a chunk takes in a request."""
    return sum(file_slice.size for file_slice in chunk)


def diff_size(file: FileChange) -> int:
    """Estimates how many bytes a file's diff takes in a request."""
    return _heading_size(file) + sum(_line_size(line) for line in file.lines)


def limit_files(files: Sequence[FileChange], max_bytes: int) -> list[FileChange]:
    """Returns as many of the files as fit in `max_bytes`, source files first."""
    bytes_left = max_bytes
    chosen = []
    for file in sorted(files, key=lambda file: review_order(file.path)):
        size = diff_size(file)
        if size <= bytes_left:
            chosen.append(file)
            bytes_left -= size
    return chosen


def plan_chunks(files: Sequence[FileChange], affordable_bytes: int) -> list[Chunk]:
    """Splits files into chunks, in the order in which they are read.

    The diffs of a push (`is_push`) come first, so that the budget does not run out before they are read.
    A source file shares a chunk with its tests. If the budget may run out, all source files come before any test.
    """
    groups = []
    slices_by_path = {}
    for file in files:
        slices = list(_slice_file(file, file.hunks, CHUNK_BYTES))
        if file.is_push:
            groups.append(slices)
        else:
            slices_by_path[file.path] = slices

    fits_budget = sum(chunk_size(slices) for slices in slices_by_path.values()) <= affordable_bytes
    for paths in _group_paths(sorted(slices_by_path), pair_tests=fits_budget):
        group = []
        for path in paths:
            group += slices_by_path[path]
        groups.append(group)
    return _pack(groups)


def split_chunk(chunk: Chunk) -> list[Chunk]:
    """Splits a chunk into two or more smaller ones. A chunk of one line is returned as it is."""
    if len(chunk) > 1:
        return split_in_half(chunk, size=lambda file_slice: file_slice.size)
    (only,) = chunk
    # The limit is a little over half, so that an uneven split does not leave a small third slice.
    return [[file_slice] for file_slice in _slice_file(only.file, only.hunks, max_bytes=only.size * 3 // 5)]


def _group_paths(paths: Sequence[str], *, pair_tests: bool) -> list[list[str]]:
    """Returns groups in reading order. Each is one file, or with `pair_tests` a source file and its tests."""
    sources_by_subject: dict[str, list[str]] = {}
    for path in paths:
        if pair_tests and review_order(path) is ReviewOrder.SOURCE:
            sources_by_subject.setdefault(subject_name(path), []).append(path)
    groups: dict[str, list[str]] = {}
    for path in sorted(paths, key=review_order):
        first_path = path
        if review_order(path) is ReviewOrder.TEST:
            sources = sources_by_subject.get(subject_name(path), [])
            first_path = _nearest_source(path, sources[:_MAX_SOURCES_PER_TEST])
        groups.setdefault(first_path, []).append(path)
    return sorted(groups.values(), key=lambda group: (review_order(group[0]), posixpath.split(group[0])))


def _nearest_source(test: str, sources: Sequence[str]) -> str:
    """Returns the source file that shares the most folder names with the test, or the test if there is none."""
    folders = set(test.split("/"))
    return max(sources, key=lambda source: len(folders.intersection(source.split("/"))), default=test)


def _pack(groups: Sequence[list[FileSlice]]) -> list[Chunk]:
    """Fills chunks with groups, in order. A group is split only if it is larger than a whole chunk."""
    chunks: list[Chunk] = []
    bytes_left = 0
    for group in groups:
        needs_new_chunk = bytes_left < chunk_size(group) <= CHUNK_BYTES
        if needs_new_chunk:
            bytes_left = 0
        for file_slice in group:
            if file_slice.size > bytes_left:
                chunks.append([])
                bytes_left = CHUNK_BYTES
            chunks[-1].append(file_slice)
            bytes_left -= file_slice.size
    return chunks


def _slice_file(file: FileChange, hunks: Sequence[Hunk], max_bytes: int) -> Iterator[FileSlice]:
    """Cuts a file's hunks into slices: between hunks where possible, and otherwise between lines."""
    heading_size = _heading_size(file)
    current: list[Hunk] = []
    size = heading_size
    for whole_hunk in hunks:
        for hunk, hunk_size in _split_hunk(whole_hunk, max_bytes - heading_size):
            if current and size + hunk_size > max_bytes:
                yield FileSlice(file, tuple(current), size)
                current = []
                size = heading_size
            current.append(hunk)
            size += hunk_size
    yield FileSlice(file, tuple(current), size)


def _split_hunk(hunk: Hunk, max_bytes: int) -> Iterator[tuple[Hunk, int]]:
    """Yields smaller hunks with their sizes. A single line is never cut, even if it is too large."""
    start = 0
    size = 0
    for index, line in enumerate(hunk.lines):
        if size and size + _line_size(line) > max_bytes:
            yield Hunk(hunk.section, hunk.lines[start:index]), size
            start = index
            size = 0
        size += _line_size(line)
    yield Hunk(hunk.section, hunk.lines[start:]), size


def _heading_size(file: FileChange) -> int:
    return len(file.path) + len(file.note) + _HEADING_OVERHEAD_BYTES


def _line_size(line: Line) -> int:
    return len(line.text.encode()) + LINE_OVERHEAD_BYTES
