"""Parses one file's patch into hunks, and masks and shortens them for a model."""

import re
from collections.abc import Sequence

from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchSet

from reviewer.domain.change import Hunk, Line
from reviewer.support.errors import ReviewError, TooLargeError
from reviewer.support.mask import MASK, is_masked, mask

MAX_PATCH_BYTES = 2_000_000
MAX_PATCH_LINES = 50_000
MAX_LINE_CHARACTERS = 100_000
_UNCHANGED_LINE_CHARACTERS = 2000
_TRUNCATED = " [the rest of this unchanged line is not shown]"
_SECTION_BYTES = 76  # git cuts a hunk's heading at 80 bytes, less a character that would not fit.
_HEADER = ("--- a/file\n", "+++ b/file\n")  # Real paths come from the API or `git -z`, never from a header.


def parse_patch(patch: str) -> tuple[Hunk, ...]:
    """Parses one file's patch, which starts at its first `@@`. The hunks are not masked yet."""
    if len(patch) > MAX_PATCH_BYTES or patch.count("\n") > MAX_PATCH_LINES:
        raise patch_too_large()
    if not patch:
        return ()
    rows = patch.removesuffix("\n").split("\n")  # `splitlines` would also split at form feeds.
    try:
        (parsed,) = PatchSet([*_HEADER, *(f"{row}\n" for row in rows)])
    except (UnidiffParseError, ValueError):
        raise TooLargeError("its patch is incomplete") from None
    hunks = []
    for hunk in parsed:
        lines = []
        for line in hunk:
            if line.source_line_no or line.target_line_no:
                text = line.value.removesuffix("\n")
                lines.append(Line(line.line_type, line.source_line_no, line.target_line_no, text))
        hunks.append(Hunk(hunk.section_header, tuple(lines)))
    return tuple(hunks)


def mask_hunks(hunks: Sequence[Hunk], old: Sequence[str], new: Sequence[str]) -> tuple[Hunk, ...]:
    """Returns the hunks with secrets masked. `old` and `new` are the lines of each side's `FileText`.

    Raises `TooLargeError` if a changed line is too long to read.
    """
    texts = []
    for hunk in hunks:
        texts.append(_drop_cut_word(hunk.section))
        for line in hunk.lines:
            texts.append(_line_text(line, old, new))
    masked = iter(mask("\n".join(texts)).split("\n"))
    shown = []
    for hunk in hunks:
        section = next(masked)
        lines = []
        for line in hunk.lines:
            lines.append(Line(line.mark, line.old, line.new, _limit_line(line.mark, next(masked))))
        shown.append(Hunk(section, tuple(lines)))
    return tuple(shown)


def are_same_lines(stored: Sequence[str], shown: Sequence[str]) -> bool:
    """Returns whether `shown` is what `mask_hunks` could have made of the lines `stored`."""
    if len(stored) != len(shown):
        return False
    return all(_is_same_line(one, other) for one, other in zip(stored, shown, strict=True))


def _is_same_line(stored: str, shown: str) -> bool:
    stored = stored.removeprefix("\ufeff").removesuffix("\r")
    shown = shown.removeprefix("\ufeff").removesuffix("\r")
    if stored == shown:
        return True
    visible_start = shown.partition(MASK)[0].removesuffix(_TRUNCATED)
    return visible_start != shown and stored.startswith(visible_start.rstrip())


def patch_too_large() -> ReviewError:
    """Returns the error for a patch that is over the size limits."""
    return TooLargeError(f"its diff is over {MAX_PATCH_BYTES // 10**6} MB or {MAX_PATCH_LINES:,} lines")


def _line_text(line: Line, old: Sequence[str], new: Sequence[str]) -> str:
    if line.old and (line.new is None or is_masked(old[line.old - 1])):
        return old[line.old - 1]
    return new[(line.new or 0) - 1]


def _drop_cut_word(section: str) -> str:
    """Removes the last word of a heading that git has cut, because `mask` cannot recognise half a token."""
    if len(section.encode()) < _SECTION_BYTES:
        return section
    return re.sub(r"\S+$", "", section).rstrip()


def _limit_line(mark: str, text: str) -> str:
    if len(text) <= _UNCHANGED_LINE_CHARACTERS:
        return text
    if mark == " ":
        return text[:_UNCHANGED_LINE_CHARACTERS] + _TRUNCATED
    if len(text) > MAX_LINE_CHARACTERS:
        raise TooLargeError(f"a line is longer than {MAX_LINE_CHARACTERS:,} characters")
    return text
