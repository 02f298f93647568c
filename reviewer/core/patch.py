"""Turns one file's patch into hunks that may be shown, within the limits."""

import re
from collections.abc import Sequence

from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchSet

from reviewer.core.change import Hunk, Line
from reviewer.core.errors import ReviewError, TooLargeError
from reviewer.core.mask import MASK, is_masked, mask

MAX_PATCH_BYTES = 2_000_000
MAX_PATCH_LINES = 50_000
MAX_LINE_CHARACTERS = 100_000
_UNCHANGED_LINE_CHARACTERS = 2000
_CUT = " [the rest of this unchanged line is not shown]"
_SECTION_BYTES = 76  # git cuts a hunk's heading at 80, less a character that would not fit
_HEADER = ("--- a/file\n", "+++ b/file\n")  # real paths come from the API or `git -z`, never from a header


def parse_patch(patch: str) -> tuple[Hunk, ...]:
    """The hunks of one file's patch, which starts at its first `@@`. They still hold its secrets."""
    if len(patch) > MAX_PATCH_BYTES or patch.count("\n") > MAX_PATCH_LINES:
        raise oversized()
    if not patch:
        return ()
    rows = patch.removesuffix("\n").split("\n")  # splitlines() would also split at form feeds
    try:
        (parsed,) = PatchSet([*_HEADER, *(f"{row}\n" for row in rows)])
    except (UnidiffParseError, ValueError):
        raise TooLargeError("its patch is cut short") from None
    hunks = []
    for hunk in parsed:
        lines = []
        for line in hunk:
            if line.source_line_no or line.target_line_no:
                text = line.value.removesuffix("\n")
                lines.append(Line(line.line_type, line.source_line_no, line.target_line_no, text))
        hunks.append(Hunk(hunk.section_header, tuple(lines)))
    return tuple(hunks)


def shown_hunks(hunks: Sequence[Hunk], old: Sequence[str], new: Sequence[str]) -> tuple[Hunk, ...]:
    """These hunks with the lines of each side's `View`, masked. Raises if a changed line is too long to read."""
    texts = []
    for hunk in hunks:
        texts.append(_whole_words(hunk.section))
        for line in hunk.lines:
            texts.append(_text_of(line, old, new))
    masked = iter(mask("\n".join(texts)).split("\n"))
    shown = []
    for hunk in hunks:
        section, lines = next(masked), []
        for line in hunk.lines:
            lines.append(Line(line.mark, line.old, line.new, _within_limit(line.mark, next(masked))))
        shown.append(Hunk(section, tuple(lines)))
    return tuple(shown)


def are_same_lines(stored: Sequence[str], shown: Sequence[str]) -> bool:
    """Whether these are the lines of a patch, as `shown_hunks` gives them."""
    if len(stored) != len(shown):
        return False
    for whole, part in zip(stored, shown, strict=True):
        whole, part = whole.removeprefix("\ufeff").removesuffix("\r"), part.removeprefix("\ufeff").removesuffix("\r")
        start = part.partition(MASK)[0].removesuffix(_CUT)
        if whole != part and (start == part or not whole.startswith(start.rstrip())):
            return False
    return True


def oversized() -> ReviewError:
    return TooLargeError(f"its diff is over {MAX_PATCH_BYTES // 10**6} MB or {MAX_PATCH_LINES:,} lines")


def _text_of(line: Line, old: Sequence[str], new: Sequence[str]) -> str:
    if line.old and (line.new is None or is_masked(old[line.old - 1])):
        return old[line.old - 1]
    return new[(line.new or 0) - 1]


def _whole_words(section: str) -> str:
    """The mask would not know a token that git has cut."""
    if len(section.encode()) < _SECTION_BYTES:
        return section
    return re.sub(r"\S+$", "", section).rstrip()


def _within_limit(mark: str, text: str) -> str:
    if len(text) <= _UNCHANGED_LINE_CHARACTERS:
        return text
    if mark == " ":
        return text[:_UNCHANGED_LINE_CHARACTERS] + _CUT
    if len(text) > MAX_LINE_CHARACTERS:
        raise TooLargeError(f"a line is longer than {MAX_LINE_CHARACTERS:,} characters")
    return text
