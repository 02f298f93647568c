"""Reads and matches the user's `exclude` patterns, which have gitignore syntax.

A pattern in another tool's syntax is translated or refused, so that no accepted pattern silently excludes nothing.
"""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator

from pathspec import GitIgnoreSpec

from reviewer.config.globs import expand_braces, split_list

_LIST_SEPARATOR = ""  # This separates two lists of patterns. `read_patterns` never returns it.
_UNESCAPED_BRACKET = re.compile(r"(?<!\\)[\[\]]")
_BRACKETED_NAME = re.compile(r"\[\[|\[[a-z]{2,}(?:-[a-z]{2,})+\]")  # such as `[[...slug]]` or `[post-id]`
_TRANSLATIONS = (
    (r"^(!?)(?:\.[/\\])+", r"\1/"),  # ./vendor
    (r"(?<=[^\\/])\\+(?=\w|\*\*|\*\.|\*?$)", "/"),  # vendor\lib
    (r"(?<=/)\*\*(?=[^/*])", "**/*"),  # src/**.js
    (r"(?<=\.)\{(\w+)\}$", r"\1"),  # *.{js}
)
_REFUSALS = (
    (r"""^["']|["']$|^\[[^\]]*$|^[^\[]*\]$""", "has a stray quote or bracket: write `vendor/, *.pb.go`"),
    (r"\{[^}]*$|^[^{]*\}|\{\w+\.\.\w+\}", "has braces without a list of choices: write `*.{js,ts}`"),
    (r"[@+?*!]\(.*\||\.[@+]\(|\|", "lists choices with `|`: write `*.{js,ts}`"),
    (r"^\^|\$$|\.[*+]\\\.", "is a regular expression: write a gitignore pattern, such as `vendor/`"),
    (r"^:[!^(]", "is a git pathspec: write a gitignore pattern, such as `vendor/`"),
    (r",\s|(?:/|\*|\*\.\w+),", "contains a comma: in a TOML list, write each pattern in its own quotes"),
    (r"\s#", "contains a comment: write it on a line of its own"),
    (r";|(?:/|\*|\*\.[\w.]+)\s+\S|\s\*\S", "contains several patterns: put commas between them"),
    (r"^[^/*\\]+\s[^/*.]+$|\.\w+\s", "has a space: put commas between patterns, or `\\` before a space in a name"),
    (r"(?:^|/)\.\.(?:/|$)|//", "is not a path in the repository: start at its root, as in `src/vendor/`"),
)


class Exclusions:
    """The set of paths that some gitignore patterns match. Test a path with `in`."""

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        lists = _split_lists(_normalize(pattern) for pattern in patterns)
        self._specs = [GitIgnoreSpec.from_lines(_spell_brackets(lines), backend="simple") for lines in lists]

    def __contains__(self, path: str) -> bool:
        return any(spec.match_file(_normalize(path)) for spec in self._specs)


def combine_patterns(*lists: tuple[str, ...]) -> tuple[str, ...]:
    """Returns patterns that exclude whatever any of the lists excludes.

    A `!pattern` applies only within its own list.
    """
    distinct: dict[tuple[str, ...], None] = {}
    for given in lists:
        distinct |= dict.fromkeys(_split_lists(given))
    patterns: list[str] = []
    for one in distinct:
        patterns += [*one, _LIST_SEPARATOR]
    return tuple(patterns[:-1])


def read_patterns(given: object) -> tuple[str, ...]:
    """Parses an input's text or the policy's list. Raises a `ValueError` that says what is wrong."""
    if isinstance(given, str):
        given = list(split_list(given))
    if not isinstance(given, list) or not all(isinstance(pattern, str) for pattern in given):
        raise ValueError("it must be a list of patterns")
    patterns: list[str] = []
    for written in given:
        pattern = written.strip()
        if pattern.startswith("#"):
            patterns.append(pattern)  # A comment matches nothing, but is part of the stored digest of the settings.
        else:
            patterns += [_to_gitignore(expanded) for expanded in expand_braces(pattern) if expanded]
    try:
        Exclusions(patterns)
    except re.error as error:
        raise ValueError(error.msg) from None
    return tuple(patterns)


def _to_gitignore(given: str) -> str:
    pattern = given
    for spelling, translation in _TRANSLATIONS:
        pattern = re.sub(spelling, translation, pattern)
    for spelling, advice in _REFUSALS:
        if re.search(spelling, pattern):
            raise ValueError(f"`{given[:80]}` {advice}")
    return pattern


def _spell_brackets(patterns: Iterable[str]) -> Iterator[str]:
    """Yields both meanings of brackets: they list letters in `*.[jt]s`, and are part of a name in `app/[locale]/`."""
    for pattern in patterns:
        literal = _UNESCAPED_BRACKET.sub(r"\\\g<0>", pattern)
        if literal != pattern and not _BRACKETED_NAME.search(pattern):
            yield pattern
        yield literal


def _split_lists(patterns: Iterable[str]) -> Iterator[tuple[str, ...]]:
    for is_break, group in itertools.groupby(patterns, key=lambda pattern: pattern == _LIST_SEPARATOR):
        if not is_break:
            yield tuple(group)


def _normalize(text: str) -> str:
    """Joins accents to their letters, because macOS may store them separately."""
    return unicodedata.normalize("NFC", text)
