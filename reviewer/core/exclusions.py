"""The user's `exclude` patterns. One that is accepted holds: another tool's spelling is translated or refused."""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator

from pathspec import GitIgnoreSpec

from reviewer.core.globs import expand_braces, split_list

_NEXT_LIST = ""  # parts two lists of patterns. `read_patterns` never returns it
_TRANSLATIONS = (
    (r"^(!?)(?:\.[/\\])+", r"\1/"),  # ./vendor
    (r"(?<=[^\\/])\\+(?=\w|\*\*|\*\.|\*?$)", "/"),  # vendor\lib
    (r"(?<=/)\*\*(?=[^/*])", "**/*"),  # src/**.js
    (r"(?<=\.)\{(\w+)\}$", r"\1"),  # *.{js}
)
_REFUSALS = (
    (r"""^["']|["']$|^\[[^\]]*$|^[^\[]*\]$""", "has a stray quote or bracket: write `vendor/, *.pb.go`"),
    (r"\{[^}]*$|^[^{]*\}|\{\w+\.\.\w+\}", "has braces that list nothing: write `*.{js,ts}`"),
    (r"[@+?*!]\(.*\||\.[@+]\(|\|", "lists choices with `|`: write `*.{js,ts}`"),
    (r"^\^|\$$|\.[*+]\\\.", "is a regular expression: write a gitignore pattern, such as `vendor/`"),
    (r"^:[!^(]", "is a git pathspec: write a gitignore pattern, such as `vendor/`"),
    (r",\s|(?:/|\*|\*\.\w+),", "holds a comma: in a TOML list, write each pattern in its own quotes"),
    (r"\s#", "holds a comment: write it on a line of its own"),
    (r";|(?:/|\*|\*\.[\w.]+)\s+\S|\s\*\S", "holds several patterns: put commas between them"),
    (r"^[^/*\\]+\s[^/*.]+$|\.\w+\s", "holds a space: put commas between patterns, or `\\` before a space in a name"),
    (r"(?:^|/)\.\.(?:/|$)|//", "is no path in the repository: start at its root, as in `src/vendor/`"),
)


class Excluded:
    """The paths that gitignore patterns match."""

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self._specs = [GitIgnoreSpec.from_lines(one, backend="simple") for one in _apart(map(_composed, patterns))]

    def __contains__(self, path: str) -> bool:
        return any(spec.match_file(_composed(path)) for spec in self._specs)


def together(*lists: tuple[str, ...]) -> tuple[str, ...]:
    """Patterns that exclude all that any of the lists does: a `!pattern` holds only within its own list."""
    distinct: dict[tuple[str, ...], None] = {}
    for given in lists:
        distinct |= dict.fromkeys(_apart(given))
    patterns: list[str] = []
    for one in distinct:
        patterns += [*one, _NEXT_LIST]
    return tuple(patterns[:-1])


def read_patterns(given: object) -> tuple[str, ...]:
    """From an input's text or the policy's list. Raises a `ValueError` that says what is wrong."""
    if isinstance(given, str):
        given = list(split_list(given))
    if not isinstance(given, list) or not all(isinstance(pattern, str) for pattern in given):
        raise ValueError("it must be a list of patterns")
    patterns: list[str] = []
    for pattern in filter(None, map(str.strip, given)):
        if pattern.startswith("#"):
            patterns.append(pattern)  # it matches nothing, but is part of the stored digest of the settings
        else:
            patterns += map(_as_gitignore, filter(None, expand_braces(pattern)))
    try:
        Excluded(patterns)
    except re.error as error:
        raise ValueError(error.msg) from None
    return tuple(patterns)


def _as_gitignore(given: str) -> str:
    pattern = given
    for spelling, translation in _TRANSLATIONS:
        pattern = re.sub(spelling, translation, pattern)
    for spelling, advice in _REFUSALS:
        if re.search(spelling, pattern):
            raise ValueError(f"`{given[:80]}` {advice}")
    return pattern


def _apart(patterns: Iterable[str]) -> Iterator[tuple[str, ...]]:
    for is_break, group in itertools.groupby(patterns, key=lambda pattern: pattern == _NEXT_LIST):
        if not is_break:
            yield tuple(group)


def _composed(text: str) -> str:
    """macOS may store an accent apart from its letter."""
    return unicodedata.normalize("NFC", text)
