"""Formats diffs, and the list of changed files, as text for a prompt."""

import itertools
import json
import posixpath
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from reviewer.domain.change import Change, FileChange, Line
from reviewer.review.chunks import FileSlice
from reviewer.support.text import limit_rows

_MAX_OUTLINE_CHARACTERS = 3500  # about 1,000 tokens
_MAX_OUTLINE_FILES = 40


class _LineGroup(NamedTuple):
    """Consecutive lines: a hunk, or one line of context."""

    start: int  # the line number in the new file
    section: str
    lines: tuple[Line, ...]


def format_path(path: str) -> str:
    """Quotes a path if it has unprintable characters, so that it cannot start a new line of the prompt."""
    if path.isprintable():
        return path
    return json.dumps(path, ensure_ascii=False)


def format_line(line: Line) -> str:
    """Formats a diff line as its number, its mark and its text."""
    return f"{line.new or line.old} {line.mark}{line.text}"


def format_heading(file: FileChange, *, is_whole: bool = True) -> str:
    """Formats the line that introduces a file's diff. `is_whole` is False if only some of the diff follows."""
    status = file.status
    if file.status == "renamed":
        status += f" from {format_path(file.old_path)}"
    if file.remark:
        status += f"; {format_path(file.remark)}"
    if not is_whole:
        status += "; only part of its diff"
    label = "In the last push" if file.is_push else "File"
    return f"{label}: {format_path(file.path)} ({status})"


def format_slice(file_slice: FileSlice, context: Mapping[int, str]) -> str:
    """Formats a file's hunks and its `context` lines in the file's order, with `...` for each gap."""
    groups = [_LineGroup(number, "", (Line(" ", None, number, text),)) for number, text in context.items()]
    position = 0
    for hunk in file_slice.hunks:
        position = next((line.new for line in hunk.lines if line.new), position)
        groups.append(_LineGroup(position, hunk.section, hunk.lines))

    rows = [format_heading(file_slice.file, is_whole=file_slice.hunks == file_slice.file.hunks)]
    last_number = 0
    for group in sorted(groups, key=lambda group: group.start):
        if group.start > last_number + 1:
            rows.append(f"... {group.section}".rstrip())
        for line in group.lines:
            rows.append(format_line(line))
            last_number = max(last_number, line.new or 0)
    return "\n".join(rows)


def format_outline(change: Change) -> str:
    """Lists the changed files in as much detail as fits: by file, by folder, or only the largest folders."""
    paths = [file.path for file in (*change.files, *change.hidden_files)]
    rows = _file_rows(change)
    if len(rows) > _MAX_OUTLINE_FILES or _is_too_long(rows):
        rows = _folder_rows(paths)
    if _is_too_long(rows):
        file_counts = Counter(posixpath.dirname(path) for path in paths)
        rows = [f"{format_path(folder or '.')}/: {count} files" for folder, count in file_counts.most_common()]
    return "\n".join([f"The whole change, {len(paths)} files:", *limit_rows(rows, _MAX_OUTLINE_CHARACTERS)])


def _is_too_long(rows: Sequence[str]) -> bool:
    return sum(len(row) for row in rows) > _MAX_OUTLINE_CHARACTERS


def _file_rows(change: Change) -> list[str]:
    details = {}
    for file in change.files:
        details[file.path] = f"{file.status} +{len(file.line_texts('+'))} -{len(file.line_texts('-'))}"
    for hidden in change.hidden_files:
        details[hidden.path] = f"not shown: {hidden.reason}"
    for old_path, new_path in change.renames.items():
        if new_path in details:
            details[new_path] += f" (was {format_path(old_path)})"
    return [f"{format_path(path)} {detail}" for path, detail in details.items()]


def _folder_rows(paths: Sequence[str]) -> list[str]:
    rows = []
    for folder, folder_paths in itertools.groupby(sorted(paths, key=posixpath.split), key=posixpath.dirname):
        names = [format_path(posixpath.basename(path)) for path in folder_paths]
        rows.append(f"{format_path(folder or '.')}/: {' '.join(names)}")
    return rows
