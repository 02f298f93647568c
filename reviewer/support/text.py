"""Helpers that decode text, shorten it, and make it safe to print."""

import re
from collections.abc import Iterable

import webencodings  # type: ignore[import-untyped]

from reviewer.support.mask import mask

ZERO_WIDTH_SPACE = "\u200b"  # It is invisible, but stops GitHub from recognising the syntax around it.

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_WORKFLOW_COMMAND = re.compile(r"(?:^|(?<=\r))[^\S\r\n]*:(?=:)|#(?=#\[)", re.MULTILINE)


def decode_file(content: bytes) -> str:
    """Decodes a file as UTF-8, or as UTF-16 if its byte order mark says so. Invalid bytes become U+FFFD."""
    text: str = webencodings.decode(content, "utf-8")[0]
    return text


def count(number: int, noun: str) -> str:
    """Returns the number with its noun, such as "1 file" or "2,000 files"."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"


def clip(text: str, limit: int) -> str:
    """Shortens the text to `limit` characters. It ends in an ellipsis if anything was removed."""
    if len(text) <= limit:
        return text
    return f"{text[: limit - 1]}…"


def clip_line(text: str, limit: int) -> str:
    """Joins the text into one line and shortens it to `limit` characters."""
    return clip(" ".join(text.split()), limit)


def limit_rows(rows: Iterable[str], characters: int) -> list[str]:
    """Returns the first rows that fit in this many characters, counting a line break after each."""
    selected = []
    for row in rows:
        characters -= len(row) + 1
        if characters < 0:
            break
        selected.append(row)
    return selected


def printable(text: str) -> str:
    """Masks secrets, and replaces terminal escapes and characters that reorder the display."""
    return _CONTROL.sub("\ufffd", mask(text).replace("\r\n", "\n"))


def one_line(text: str) -> str:
    """Returns the text as one printable line."""
    return " ".join(printable(text).split())


def log_line(text: str) -> str:
    """Returns the text as one printable line that the runner cannot take for a workflow command."""
    return escape_workflow_commands(one_line(text))


def escape_workflow_commands(text: str) -> str:
    """Disables the workflow commands in text for a job's log.

    The runner obeys `::` at the start of a line, after any spaces, and `##[` anywhere.
    """
    return _WORKFLOW_COMMAND.sub(rf"\g<0>{ZERO_WIDTH_SPACE}", text)
