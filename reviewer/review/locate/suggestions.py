"""Decides whether a model's suggestion is safe to offer as a change that can be committed with one click."""

import re
from collections import Counter
from collections.abc import Sequence

from reviewer.review.locate.line_index import line_key
from reviewer.review.locate.placement import Placement

# Committing a suggestion could corrupt a carriage return, an undecodable byte or a byte order mark.
_UNSAFE_CHARACTER = re.compile("[\r\ufffd\ufeff]")
_CLOSING_LINE = re.compile(r"\W*|end")


def can_apply(suggestion: str, quote: str, placement: Placement) -> bool:
    """Returns True if committing the suggestion would replace only the intended lines, and keep their indentation."""
    code = placement.code
    if not placement.is_on_changed_lines or placement.anchor.side == "old":
        return False
    if _UNSAFE_CHARACTER.search(suggestion + "".join(code)):
        return False
    quoted_lines = quote.removesuffix("\n").split("\n")
    # A model that copied line numbers or diff marks into its quote may have put them in its suggestion too.
    is_exact_quote = [line_key(line) for line in quoted_lines] == [line_key(line) for line in code]
    changes_nothing = suggestion == "\n".join(code)
    if not is_exact_quote or changes_nothing or _repeats_a_neighbour(suggestion, placement):
        return False
    return _keeps_indentation(suggestion, quoted_lines, code)


def _repeats_a_neighbour(suggestion: str, placement: Placement) -> bool:
    """Returns True if the suggestion adds a line that is already next to the quote, and so would appear twice."""
    suggested = Counter(_comparable(line) for line in suggestion.split("\n"))
    replaced = Counter(_comparable(line) for line in placement.code)
    added = suggested - replaced
    return any(_comparable(line) in added for line in placement.neighbours)


def _comparable(line: str) -> str:
    """Normalizes a line. A closing bracket keeps its indentation, which shows which block it closes."""
    if _CLOSING_LINE.fullmatch(line_key(line)):
        return line.rstrip()
    return line_key(line)


def _keeps_indentation(suggestion: str, quoted_lines: Sequence[str], code: Sequence[str]) -> bool:
    suggested_indent = _indentation(suggestion.lstrip("\n"))
    code_indent = _indentation(code[0])
    is_quoted_with_indentation = [_indentation(line) for line in quoted_lines] == [_indentation(line) for line in code]
    if is_quoted_with_indentation:
        # The model may re-indent on purpose, but it must not drop the indentation altogether.
        return bool(suggested_indent) or not code_indent
    return suggested_indent == code_indent and (bool(suggested_indent) or len(code) == 1)


def _indentation(line: str) -> str:
    return line.removesuffix(line.lstrip(" \t"))
