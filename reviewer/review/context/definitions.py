"""Definitions and imports, told by indentation and a few keywords. That needs no grammar for any language."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from reviewer.domain.change import Hunk

_LOOK_LINES = 400
_WHOLE_DEFINITION_LINES = 160
_HEAD_LINES = 5
_NEARBY_LINES = 30
_IMPORT_CHARACTERS = 3000

_DEFINITION = re.compile(
    r"""^\s*(?:(?:export|default|pub(?:\(\w+\))?|public|private|protected|internal|static|final|abstract|async|unsafe
    |override|open|sealed|partial|data|local)\s+)*(?:
      (?:def|class|function\*?|func|fn|fun|sub|module|interface|struct|enum|trait|impl|record|type)\s+
        (?:\([^()]*\)\s*|self\.)?(\w+)
    | (?:const|let|var)\s+(\w+)\s*(?::[^=]+)?=\s*(?:async\s*)?(?:function\b|\([^()]*(?:$|\)[^=]*=>)|\w+\s*=>)
    | (?!(?:if|else|elif|for|foreach|while|switch|catch|return|new|await|throw|raise|with|assert|yield|using|case|do
        |go|defer|lock|match|not|and|or|print|except|from|import|synchronized|try|when|unless|until|elseif|fixed)\b)
      (?:(?=\w)(?![^<(]*,)(?:[\w:<>\[\],?.*&]+(?<!:)(?<!\bnew)\s+){1,5}[*&]*(?:\w+::)*(\w+)\s*\([^;]*$
      | (\w+)\s*\([^;()]*\)[^;()=]*\{\s*$)
    )""",
    re.VERBOSE | re.ASCII,
)
_IMPORT = re.compile(
    r"""\ufeff?\s*(?: import[\s({"'] | from\s+[\w.]+\s+import\b | (?:pub\s+)?use\s+[\w:\\]+(?:[;{*]|\s+as\b|\s*$)
    | (?:global\s+)?using\s+[\w. =]+; | \#\s*(?:include|import)\s*[<"] | extern\s+crate\b | package\s+[\w.]+;?\s*$
    | (?:require|require_relative|require_once|include_once|library)[\s(]
    | (?:const|let|var|local)\s[^=]+=\s*require\b | export\s.*\bfrom\s+["'] ) | const\s+\{\s*$""",
    re.VERBOSE | re.ASCII,
)
_BLOCK_END = re.compile(r"\s*(?:[}\]]|end\b)")


class ChangedPosition(NamedTuple):
    """A changed line, by the new file's number at or before it."""

    number: int
    text: str


def defined_name(line: str) -> str | None:
    match = _DEFINITION.match(line[:200].rstrip())
    return match and match[match.lastindex or 0]


def is_import(line: str) -> bool:
    return bool(_IMPORT.match(line[:200]))


def find_imports(lines: Sequence[str]) -> list[int]:
    """The numbers of the lines with a file's first imports, those that go on over several lines included."""
    numbers, room, open_brackets, is_continued = [], _IMPORT_CHARACTERS, 0, False
    for number, line in enumerate(lines[:_LOOK_LINES], 1):
        if not (is_continued or is_import(line)):
            continue
        room -= len(line) + 1
        if room < 0:
            break
        numbers.append(number)
        open_brackets = max(open_brackets + sum(map(line.count, "({")) - sum(map(line.count, ")}")), 0)
        is_continued = open_brackets > 0 or line.rstrip().endswith("\\")
    return numbers


def find_enclosing_lines(lines: Sequence[str], hunk: Hunk) -> list[int]:
    """The numbers of the function or class around a hunk; of a long one, its first lines and those nearby."""
    numbers: set[int] = set()
    for place in _changed_places(hunk):
        whole = _definition_around(lines, place)
        if len(whole) <= _WHOLE_DEFINITION_LINES:
            numbers.update(whole)
        else:
            numbers.update(whole[:_HEAD_LINES])
            numbers.update(number for number in whole if abs(number - place.number) <= _NEARBY_LINES)
    return sorted(numbers)


def enclosing_names(lines: Sequence[str], hunk: Hunk) -> list[str]:
    names = []
    for place in _changed_places(hunk):
        whole = _definition_around(lines, place)
        if whole and (name := defined_name(lines[whole.start - 1])):
            names.append(name)
    return names


def _depth(line: str) -> int | None:
    """None for a line that says nothing about nesting."""
    text = line.lstrip()
    if not text or text.startswith(("#", "//", "/*", "*", ")", "{")):
        return None
    return len(line[: len(line) - len(text)].expandtabs(4))


def _changed_places(hunk: Hunk) -> list[ChangedPosition]:
    """The first and the last changed line with text."""
    places, number = [], next((line.new for line in hunk.lines if line.new), 1)
    for line in hunk.lines:
        number = line.new or number
        if line.mark != " " and _depth(line.text) is not None:
            places.append(ChangedPosition(number, line.text))
    return places[:1] + places[1:][-1:]


def _definition_around(lines: Sequence[str], place: ChangedPosition) -> range:
    """Empty if there is none."""
    start = _definition_start(lines, place)
    if start is None:
        return range(0)
    depth, last = _depth(lines[start - 1]) or 0, min(place.number + _LOOK_LINES, len(lines))
    for below in range(max(place.number, start) + 1, last + 1):
        inner = _depth(lines[below - 1])
        if inner is not None and inner <= depth:
            if _BLOCK_END.match(lines[below - 1]):
                return range(start, below + 1)
            return range(start, below)
    return range(start, last + 1)


def _definition_start(lines: Sequence[str], place: ChangedPosition) -> int | None:
    number, text = place
    if defined_name(text) and number <= len(lines) and lines[number - 1] == text:
        return number
    depth = _depth(text) or 0
    for above in range(min(number, len(lines)), max(number - _LOOK_LINES, 0), -1):
        outer = _depth(lines[above - 1])
        if outer is not None and outer < depth:
            depth = outer
            if defined_name(lines[above - 1]) or not depth:
                return above
    return None
