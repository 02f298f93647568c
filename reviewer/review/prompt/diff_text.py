"""Formats diffs, and the list of changed files, as text for a prompt."""

import difflib
import itertools
import json
import posixpath
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from reviewer.domain.change import Change, FileChange, Line
from reviewer.domain.coverage import LeftOut, Unread
from reviewer.review.chunks import FileSlice
from reviewer.support.text import limit_rows

_MAX_OUTLINE_CHARACTERS = 3500  # about 1,000 tokens
_MAX_SHORT_OUTLINE_CHARACTERS = 800
_MAX_OUTLINE_FILES = 40
_MIN_REINDENTED_LINES = 3
_REAL_CHANGE = "[more than the indentation changed:]"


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
    if file.note:
        status += f"; {format_path(file.note)}"
    if not is_whole:
        status += "; only part of its diff"
    if file.is_push:
        status += "; in the last push"
    return f"File: {format_path(file.path)} ({status})"


def format_slice(file_slice: FileSlice, context: Mapping[int, str]) -> str:
    """Formats a file's hunks and its `context` lines in the file's order, with `...` for each gap."""
    groups = []
    in_hunks: set[int | None] = set()
    position = 0
    for hunk in file_slice.hunks:
        position = next((line.new for line in hunk.lines if line.new), position)
        groups.append(_LineGroup(position, hunk.section, hunk.lines))
        in_hunks.update(line.new for line in hunk.lines)
    for number in context.keys() - in_hunks:
        groups.append(_LineGroup(number, "", (Line(" ", None, number, context[number]),)))

    rows = [format_heading(file_slice.file, is_whole=file_slice.hunks == file_slice.file.hunks)]
    last_number = 0
    for group in sorted(groups, key=lambda group: group.start):
        if group.start > last_number + 1:
            rows.append(f"... {group.section}".rstrip())
        rows += _format_lines(group.lines)
        last_number = max(last_number, *(line.new or 0 for line in group.lines), 0)
    return "\n".join(rows)


def _format_lines(lines: Sequence[Line]) -> Iterator[str]:
    """Yields a row for each line. In a re-indented block, extra rows say which lines changed in other ways too."""
    shifts = _find_reindented(lines)
    last_note = ""
    for line in lines:
        if shifts and line.mark != " " and line.text.strip() and shifts.get(line) != 0:
            note = f"[only the indentation changed, by {shifts[line]:+}:]" if line in shifts else _REAL_CHANGE
            if note != last_note:
                yield note
            last_note = note
        yield format_line(line)


def _find_reindented(lines: Sequence[Line]) -> dict[Line, int]:
    """Returns the lines that are on both sides apart from their indentation, each with the characters that it gained.

    It returns none if too few of them moved to count as a block.
    """
    removed = {line.text.lstrip() for line in lines if line.mark == "-"}
    if sum(line.mark == "+" and line.text.lstrip() in removed for line in lines) < _MIN_REINDENTED_LINES:
        return {}
    old = [line for line in lines if line.mark != "+" and line.text.strip()]
    new = [line for line in lines if line.mark != "-" and line.text.strip()]
    matcher = difflib.SequenceMatcher(a=[line.text.lstrip() for line in old], b=[line.text.lstrip() for line in new])
    shifts = {}
    for old_start, new_start, length in matcher.get_matching_blocks():
        for offset in range(length):
            before = old[old_start + offset]
            after = new[new_start + offset]
            shifts[before] = shifts[after] = len(after.text) - len(before.text)
    moved = sum(1 for line in new if shifts.get(line))
    return shifts if moved >= _MIN_REINDENTED_LINES else {}


def format_outline(change: Change, *, is_short: bool = False) -> str:
    """Lists the changed files in as much detail as fits: by file, by folder, or only the largest folders."""
    limit = _MAX_SHORT_OUTLINE_CHARACTERS if is_short else _MAX_OUTLINE_CHARACTERS
    # Even the name of an untracked file that stays out of the diff may be private.
    hidden_files = [file for file in change.hidden_files if file.path in change.paths]
    paths = [file.path for file in (*change.files, *hidden_files)]
    rows = _file_rows(change, hidden_files)
    if len(rows) > _MAX_OUTLINE_FILES or _is_too_long(rows, limit):
        rows = _folder_rows(paths)
    if _is_too_long(rows, limit):
        file_counts = Counter(posixpath.dirname(path) for path in paths)
        rows = [f"{format_path(folder or '.')}/: {count} files" for folder, count in file_counts.most_common()]
    rows = [f"The whole change, {len(paths)} files:", *limit_rows(rows, limit)]
    if len(hidden_files) < len(change.hidden_files):
        rows.append("Some other files, such as untracked ones, are not listed, and the tools cannot see them.")
    return "\n".join(rows)


def _is_too_long(rows: Sequence[str], limit: int) -> bool:
    return sum(len(row) for row in rows) > limit


def _file_rows(change: Change, hidden_files: Sequence[LeftOut | Unread]) -> list[str]:
    details = {}
    for file in change.files:
        details[file.path] = f"{file.status} +{len(file.line_texts('+'))} -{len(file.line_texts('-'))}"
    for hidden in hidden_files:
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
