"""Finds the lines that a new finding is about.

Models quote code more reliably than they count lines. So the quote decides, and the line number only breaks ties.
"""

import posixpath
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from reviewer.domain.change import Side
from reviewer.domain.finding import Anchor
from reviewer.review.locate.line_index import ChangeIndex, LineIndex, line_key, shorten_quote

_MAX_MISCOUNT = 2  # a line number that is off by this much still counts as near
_MIN_FRAGMENT_CHARACTERS = 8
_MAX_NEIGHBOUR_DISTANCE = 4
_MAX_UNKNOWN_PATH_CHARACTERS = 300
_MAX_PATH_CHARACTERS = 4096
_ABSOLUTE_PATH = re.compile(r"(?:file:|\w:|~)?[/\\]")
_PATH_DECORATION = re.compile(r"^(?:\.?/)+|(?::\d+)+$")  # a leading `./` or `/`, or a trailing `:12:5`
_DIFF_PREFIX = re.compile(r"^\s*\d+ [-+ ]|^[-+]")  # the line number and mark that the prompt puts before a line
_SIDES: tuple[Side, ...] = ("new", "old")

_Search = Callable[[LineIndex, list[str]], list[int]]


class Placement(NamedTuple):
    """Where a quote was found. If it was not found, only `anchor` is set."""

    anchor: Anchor
    code: tuple[str, ...] = ()  # the quoted lines, exactly as they are in the file
    is_on_changed_lines: bool = False
    neighbours: tuple[str, ...] = ()  # the nearest non-blank line above, and the nearest below


class _Penalty(NamedTuple):
    """How badly an occurrence fits the model's line number. Fields are compared in order, and the lowest wins."""

    is_another_line: bool
    is_unchanged: bool
    is_far: bool
    is_removed: bool  # moved code is on both sides, and the new side wins unless the line number says otherwise
    distance: int


class _Occurrence(NamedTuple):
    """One place where a quote occurs."""

    penalty: _Penalty
    path: str
    side: Side
    start: int


def place_quote(change_index: ChangeIndex, path: str, line: int | None, quote: str | None) -> Placement:
    """Finds the code that a model means by this path, line number and quote.

    If the quote is not found, or is ambiguous, the finding is attached to the file and has no line.
    """
    best_path, other_paths = _resolve_path(change_index, path)
    commit = change_index.change.version.head
    quoted_lines = re.sub(r"\A\s*\n", "", (quote or "").rstrip()).split("\n")
    keys = [line_key(text) for text in quoted_lines]
    if not any(keys):
        index = change_index.for_file(best_path, "new")
        if line not in index.lines:
            line = None
        return Placement(Anchor(best_path, line, commit=commit, cell=index.cell(line)))

    occurrences = _find_quote(change_index, paths=[best_path], line=line, quoted_lines=quoted_lines)
    if not occurrences:
        occurrences = _find_quote(change_index, paths=other_paths, line=line, quoted_lines=quoted_lines)
    if not occurrences or _is_ambiguous(occurrences, line):
        return Placement(Anchor(best_path, quote=shorten_quote(keys), length=len(keys), commit=commit))

    best = occurrences[0]
    index = change_index.for_file(best.path, best.side)
    anchor = index.make_anchor(best.start, len(keys), commit)
    return Placement(
        anchor,
        code=tuple(index.lines[number].removesuffix("\r") for number in anchor.line_numbers),
        is_on_changed_lines=index.touches_change(best.start, len(keys)),
        neighbours=_neighbours(index, anchor.line_numbers),
    )


def _resolve_path(change_index: ChangeIndex, given: str) -> tuple[str, list[str]]:
    """Returns the file that the model's path most likely means, and other files to search for the quote."""
    given = given.strip()
    cleaned = _PATH_DECORATION.sub("", given.replace("\\", "/"))
    folded = line_key(cleaned).casefold()
    spellings = [given, change_index.change.renames.get(given, ""), cleaned, re.sub("^[ab]/", "", cleaned)]

    longer_paths = []  # the model left out leading folders
    for path in change_index.paths_by_name.get(posixpath.basename(folded), ()):
        folded_path = line_key(path).casefold()
        if folded_path == folded:
            spellings.append(path)
        elif folded_path.endswith(f"/{folded}"):
            longer_paths.append(path)
    matches = [path for path in spellings if path and change_index.exists(path)]

    shorter_paths = []  # the model added leading folders, such as those of a checkout
    tail = cleaned[-_MAX_PATH_CHARACTERS:]
    while not matches and (tail := tail.partition("/")[2]):
        if change_index.exists(tail):
            shorter_paths.append(tail)

    if _ABSOLUTE_PATH.match(given):
        matches += shorter_paths
    if len(longer_paths) == 1:
        matches += longer_paths
    best_path = matches[0] if matches else given[:_MAX_UNKNOWN_PATH_CHARACTERS]
    return best_path, longer_paths + shorter_paths


def _find_quote(
    change_index: ChangeIndex, *, paths: Sequence[str], line: int | None, quoted_lines: list[str]
) -> list[_Occurrence]:
    """Returns the occurrences of a quote, best first.

    It looks for the quote as it is, then without line numbers and diff marks, and then as part of a line.
    """
    keys = [line_key(text) for text in quoted_lines]
    keys_without_prefix = [line_key(_DIFF_PREFIX.sub("", text)) for text in quoted_lines]
    attempts = [(keys, LineIndex.find), (keys_without_prefix, LineIndex.find), (keys, _find_fragment)]
    for wanted, search in attempts:
        occurrences = []
        for path in paths:
            occurrences += _find_in_file(change_index, path=path, line=line, keys=wanted, search=search)
        if occurrences:
            return sorted(occurrences)
    return []


def _find_in_file(
    change_index: ChangeIndex, *, path: str, line: int | None, keys: list[str], search: _Search
) -> list[_Occurrence]:
    if not any(keys):
        return []
    occurrences = []
    for side in _SIDES:
        index = change_index.for_file(path, side)
        for start in search(index, keys):
            is_changed = index.touches_change(start, len(keys))
            if not is_changed and side == "old":
                continue  # the new side has the same lines
            distance = abs(start - line) if line else 0
            penalty = _Penalty(
                is_another_line=start != line,
                is_unchanged=not is_changed,
                is_far=distance > _MAX_MISCOUNT,
                is_removed=side == "old",
                distance=distance,
            )
            occurrences.append(_Occurrence(penalty, path, side, start))
    return occurrences


def _find_fragment(index: LineIndex, keys: list[str]) -> list[int]:
    """Returns the numbers of the changed lines that contain a one-line quote."""
    if len(keys) > 1 or len(keys[0]) < _MIN_FRAGMENT_CHARACTERS:
        return []
    return [number for number in index.changed if keys[0] in index.keys[number]]


def _is_ambiguous(occurrences: Sequence[_Occurrence], line: int | None) -> bool:
    """Returns True if the best occurrence is tied with one in another file, or is tied and there is no line number."""
    best, *others = occurrences
    tied = [other for other in others if other.penalty == best.penalty]
    return any(line is None or other.path != best.path for other in tied)


def _neighbours(index: LineIndex, numbers: range) -> tuple[str, ...]:
    above = range(numbers.start - 1, numbers.start - 1 - _MAX_NEIGHBOUR_DISTANCE, -1)
    below = range(numbers.stop, numbers.stop + _MAX_NEIGHBOUR_DISTANCE)
    neighbours = []
    for nearby in (above, below):
        non_blank = [index.lines[number] for number in nearby if index.keys.get(number)]
        neighbours += non_blank[:1]
    return tuple(neighbours)
