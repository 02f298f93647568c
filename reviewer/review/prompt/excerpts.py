"""Selects the code that the judge is shown: the lines around each finding, whole diffs, and the last push."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from reviewer.domain.change import FileChange, Hunk, Line
from reviewer.domain.finding import Anchor, TrackedFinding
from reviewer.review.chunks import Chunk, FileSlice, diff_size
from reviewer.review.locate.line_index import ChangeIndex
from reviewer.review.prompt.diff_text import format_heading, format_line, format_path
from reviewer.support.text import clip, limit_rows

_LINES_AROUND_FINDING = 25  # on each side
_LINES_FOR_CONTEXT = 8  # on each side: the lines whose definitions are looked up
_LINES_WITHOUT_LOCATION = 200  # for a finding that has no line
_MAX_LINE_CHARACTERS = 1000
_MAX_CHARACTERS_PER_LOCATION = 10_000
_MAX_PUSH_CHARACTERS = 60_000


def unique_paths(records: Iterable[TrackedFinding]) -> list[str]:
    """Returns the paths of these findings in order, each once."""
    paths = []
    for record in records:
        paths += record.paths
    return list(dict.fromkeys(paths))


def choose_whole_diffs(
    files: Sequence[FileChange], *, preferred_paths: Collection[str], max_bytes: int
) -> list[FileChange]:
    """Returns all the files if their diffs fit, or else as many of the preferred ones as fit."""
    if sum(diff_size(file) for file in files) <= max_bytes:
        return list(files)
    chosen = []
    bytes_left = max_bytes
    for file in sorted(files, key=diff_size):
        if file.path in preferred_paths and diff_size(file) <= bytes_left:
            chosen.append(file)
            bytes_left -= diff_size(file)
    return chosen


def slice_around_findings(files: Sequence[FileChange], records: Sequence[TrackedFinding]) -> Chunk:
    """Returns the parts of these diffs that are close to the findings, for which the judge is shown related code."""
    nearby: dict[str, set[tuple[str, int | None]]] = {}  # each path's sides and line numbers
    for record in records:
        for location in record.locations:
            if location.line:
                numbers = range(
                    location.line - _LINES_FOR_CONTEXT, location.line + location.length + _LINES_FOR_CONTEXT
                )
                nearby.setdefault(location.path, set()).update((location.side, number) for number in numbers)
    chunk = []
    for file in files:
        if file.path not in nearby:
            continue
        hunks = []
        for hunk in file.hunks:
            hunks += _split_nearby_lines(hunk, nearby[file.path])
        chunk.append(FileSlice(file, tuple(hunks), diff_size(replace(file, hunks=tuple(hunks)))))
    return chunk


def _split_nearby_lines(hunk: Hunk, nearby: set[tuple[str, int | None]]) -> list[Hunk]:
    """Returns a hunk for each run of nearby lines. A removed line is where the line before it now is."""
    position = next((line.new for line in hunk.lines if line.new), None)
    marked = []
    for line in hunk.lines:
        position = line.new or position
        marked.append((("new", position) in nearby or ("old", line.old) in nearby, line))
    runs = itertools.groupby(marked, key=lambda pair: pair[0])
    return [Hunk(hunk.section, tuple(line for _, line in run)) for is_near, run in runs if is_near]


def format_current_code(
    path: str,
    records: Sequence[TrackedFinding],
    change_index: ChangeIndex,
    *,
    extra_lines: Collection[int] = (),
    with_diff: bool = False,
) -> str:
    """Formats the current code around the findings in one file, and the `extra_lines`. `with_diff` adds its diff.

    If a finding's code is gone, this shows the lines where it used to be, and the start of the diff.
    """
    lines = _merge_diff_into_file(path, change_index)
    file = change_index.files.get(path)
    if not (lines or file):
        return f"File: {format_path(path)}\nThis path is no longer part of the change, or does not exist."

    selected = {index for index, line in enumerate(lines) if line.new in extra_lines}
    if with_diff:
        selected.update(_diff_indexes(lines))
    for record in records:
        for location, origin in zip(record.locations, record.finding.places, strict=True):
            if location.path == path:
                indexes = _indexes_near(location, origin, lines)
                selected.update(_limit_indexes(indexes, lines))

    heading = f"File: {format_path(path)}"
    if file:
        heading = format_heading(file, is_whole=selected.issuperset(_diff_indexes(lines)))
    rows = [heading]
    for index in sorted(selected):
        follows_gap = index > 0 and index - 1 not in selected
        if follows_gap:
            rows.append("...")
        rows.append(_format_clipped(lines[index]))
    return "\n".join(rows)


def format_diffs(files: Iterable[FileChange]) -> Iterator[str]:
    """Yields the rows of these files' whole diffs."""
    for file in files:
        yield format_heading(file)
        for hunk in file.hunks:
            yield f"... {hunk.section}".rstrip()
            for line in hunk.lines:
                yield _format_clipped(line)


def format_push(files: Sequence[FileChange], *, first_paths: Collection[str]) -> str:
    """Formats as much of a push's diff as fits: the files in `first_paths` first, and small files before large."""
    ordered = sorted(files, key=lambda file: (file.path not in first_paths, diff_size(file)))
    all_rows = list(format_diffs(ordered))
    rows = limit_rows(all_rows, _MAX_PUSH_CHARACTERS)
    if len(rows) < len(all_rows):
        rows.append("The rest of the push is too long to show. Look up what you need.")
    return "\n".join(rows)


def _merge_diff_into_file(path: str, change_index: ChangeIndex) -> list[Line]:
    """Returns all known lines of a file in order, with the removed lines where they used to be."""
    positioned = []
    in_diff = set()
    if path in change_index.files:
        position = 0
        for line in change_index.files[path].lines:
            position = line.new or position
            positioned.append((position, line))
            in_diff.add(line.new)
    for number, text in change_index.for_file(path, "new").lines.items():
        if number not in in_diff:
            positioned.append((number, Line(" ", None, number, text)))
    positioned.sort(key=lambda pair: pair[0])
    return [line for _, line in positioned]


def _diff_indexes(lines: Sequence[Line]) -> list[int]:
    """Returns the indexes of the lines that came from the diff. The other lines have no old number and no mark."""
    return [index for index, line in enumerate(lines) if line.old or line.mark != " "]


def _indexes_near(location: Anchor, origin: Anchor, lines: Sequence[Line]) -> list[int]:
    """Returns the indexes of the lines to show for one location, the nearest first."""
    number = location.line or origin.line
    nearby: list[int] = []
    for center, line in enumerate(lines):
        if number and line.number(location.side) == number:
            start = max(center - _LINES_AROUND_FINDING, 0)
            stop = min(center + location.length + _LINES_AROUND_FINDING, len(lines))
            nearby = sorted(range(start, stop), key=lambda index: abs(index - center))
            break
    if nearby and location.line:
        return nearby
    diff_or_file = _diff_indexes(lines) or range(len(lines))
    return list(dict.fromkeys([*nearby, *diff_or_file[:_LINES_WITHOUT_LOCATION]]))


def _limit_indexes(indexes: Sequence[int], lines: Sequence[Line]) -> Sequence[int]:
    """Returns the first indexes whose lines fit the limit for one location."""
    rows = limit_rows((_format_clipped(lines[index]) for index in indexes), _MAX_CHARACTERS_PER_LOCATION)
    return indexes[: len(rows)]


def _format_clipped(line: Line) -> str:
    return clip(format_line(line), _MAX_LINE_CHARACTERS)
