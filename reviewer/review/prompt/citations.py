"""Finds the lines that a text cites as `path:line`, so that the judge need not look them up."""

import itertools
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from reviewer.review.locate.line_index import ChangeIndex

MAX_CITED_CHARACTERS = 24_000
_LINES_AROUND = 10  # on each side
_MAX_RANGE_LINES = 60
_MAX_CITATIONS_PER_TEXT = 8
_LINE_CHARACTERS = 1000  # `excerpts.py` cuts a longer line here
_NUMBERS = r":L?(\d{1,7})(?:[-\u2013]L?(\d{1,7}))?"
# A path in backticks may contain spaces.
_CITATIONS = (re.compile(rf"`([^`:\n]+){_NUMBERS}"), re.compile(rf"(?<![^\s`'\",;])([^\s`'\",;:]+){_NUMBERS}"))
_OPENING_MARK = re.compile(r"[(\[<*]")
_MAX_NAME_CHARACTERS = 500


class _Citation(NamedTuple):
    """A range of lines that a text names."""

    name: str  # the path as it is written
    first: int
    last: int


def find_cited_lines(texts: Iterable[str], change_index: ChangeIndex, max_characters: int) -> dict[str, set[int]]:
    """Returns, by path, the numbers of the cited lines and of those around them. Hidden files are left out."""
    by_text = [list(dict.fromkeys(_parse_citations(text)))[:_MAX_CITATIONS_PER_TEXT] for text in texts]
    # If not all fit, each text's first citation comes before any text's second.
    citations = [citation for turn in itertools.zip_longest(*by_text) for citation in turn if citation]
    paths = _resolve_paths({citation.name for citation in citations}, change_index)

    cited: dict[str, set[int]] = {}
    for name, first, last in citations:
        if not (path := paths.get(name)):
            continue
        lines = change_index.for_file(path, "new").lines
        nearby = range(first - _LINES_AROUND, last + _LINES_AROUND + 1)
        numbers = {number for number in nearby if number in lines} - cited.get(path, set())
        size = sum(min(len(lines[number]), _LINE_CHARACTERS) for number in numbers)
        if numbers and size <= max_characters:
            max_characters -= size
            cited.setdefault(path, set()).update(numbers)
    return cited


def _parse_citations(text: str) -> Iterator[_Citation]:
    for pattern in _CITATIONS:
        for name, start, end in pattern.findall(text):
            first = int(start)
            last = min(max(int(end or 0), first), first + _MAX_RANGE_LINES - 1)
            yield _Citation(name[-_MAX_NAME_CHARACTERS:], first, last)


def _resolve_paths(names: set[str], change_index: ChangeIndex) -> dict[str, str]:
    """Returns the file that each name means, if a model may see it. A name may leave out leading folders."""
    by_file_name = defaultdict(list)
    if not all(change_index.exists(name) for name in names):
        for path in change_index.tree.files_under("") if change_index.tree else change_index.files:
            by_file_name[posixpath.basename(path)].append(path)
    paths = {}
    for name in names:
        for spelling in _list_spellings(name):
            matches = [spelling]
            if not change_index.exists(spelling):
                matches = [path for path in by_file_name[posixpath.basename(spelling)] if path.endswith(f"/{spelling}")]
                matches = [path for path in matches if path in change_index.files] or matches
            if len(matches) == 1:
                paths[name] = matches[0]
                break
    return {name: path for name, path in paths.items() if _may_show(path, change_index)}


def _list_spellings(name: str) -> list[str]:
    """Returns the name, and what follows each `(`, `[`, `<` or `*`, which may be punctuation or part of the path."""
    starts = [0, *(mark.end() for mark in _OPENING_MARK.finditer(name))]
    return [name[start:].removeprefix("./") for start in starts]


def _may_show(path: str, change_index: ChangeIndex) -> bool:
    if file := change_index.files.get(path):
        return not file.hides_values
    return change_index.can_show(path)
