"""Describes a source file: its lines, its definitions, and the names that each line uses."""

import functools
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

WORD = re.compile(r"[^\W\d]\w*")
_MAX_LINE_CHARACTERS = 400  # A longer line is data or minified code.
_IMPORT_KEYWORDS = {"import", "from", "as", "use", "using", "const", "let", "var", "type", "static", "pub", "self"}
_MAX_BLOCK_LINES = 400
_MAX_COMMENT_LINES = 4
_NAME = re.compile(r"(\.|->|::|@)?\b([^\W\d]\w*)")
_CALL = re.compile(r"[!?]?\s*(?:<[\w\s,.<>\[\]]*>)?\(")
_ASSIGNMENT = re.compile(r"(?:\[[^\]]*\])*\s*(?::[\w\s\[\],.|]+)?(?:(?:[-+*/%|&^?]{1,2}|<<|>>)?=(?![=>~])|\+\+|--)")
_RECEIVER = re.compile(r"(\w*)(?:\([^()]*\))?[?!&]?$")
_COMPOUND = re.compile(r"[^\W_]_[^\W_]|[a-z\d][A-Z]")
_DEPENDENCY = re.compile(r"\s*(?:#\s*include|require|source |(?:pub )?mod |(?:export|\}).*\bfrom\b)")
_BLOCK_END = re.compile(r"\s*(?:[}\]]|end\b)")


class Definition(NamedTuple):
    """The definition of a name, with the numbers of its first and last lines."""

    name: str
    kind: Literal["function", "type", "constant", "field"]
    first: int
    last: int


class Reference(NamedTuple):
    """One use of a name in a line of code."""

    name: str
    receiver: str | None  # the word before `.`, `->` or `::`, which may be ""; None if the name is not a member
    is_call: bool
    is_assigned: bool


@dataclass(frozen=True, eq=False)
class SourceFile:
    """A file with its definitions. Line numbers start at 1."""

    path: str
    lines: Sequence[str]
    code: Sequence[str]  # the same lines without comments and strings
    definitions: Sequence[Definition] = ()  # in the file's order, without those that are local to a function
    imports: Sequence[range] = ()  # the line numbers of each import statement

    @functools.cached_property
    def by_name(self) -> dict[str, list[Definition]]:
        """The definitions, by name."""
        by_name: dict[str, list[Definition]] = {}
        for definition in self.definitions:
            by_name.setdefault(definition.name, []).append(definition)
        return by_name

    @functools.cached_property
    def import_lines(self) -> set[int]:
        """The numbers of the lines that belong to an import statement."""
        return {number for statement in self.imports for number in statement}

    @functools.cached_property
    def imported_names(self) -> set[str]:
        """The names in the import statements."""
        return set(WORD.findall("\n".join(self.code[number - 1] for number in self.import_lines))) - _IMPORT_KEYWORDS

    @functools.cached_property
    def dependency_lines(self) -> list[int]:
        """The numbers of the lines that name another file: imports, and statements such as `#include`."""
        others = {number for number, line in enumerate(self.lines, 1) if _DEPENDENCY.match(line)}
        return sorted(self.import_lines | others)

    @functools.cached_property
    def import_words(self) -> set[str]:
        """The words of the imports, including those of quoted paths, each as `fold` returns it."""
        imports = [self.lines[number - 1] for number in self.dependency_lines]
        return {fold(word) for word in re.findall(r"\w+(?:-\w+)*", "\n".join(imports))}

    @functools.cached_property
    def words(self) -> set[str]:
        """The words of the code and of its imports, each as `fold` returns it."""
        return self.import_words | {fold(word) for word in set(WORD.findall("\n".join(self.code)))}

    @functools.cached_property
    def _innermost(self) -> dict[int, Definition]:
        innermost = {}
        waiting = list(reversed(self.definitions))
        enclosing: list[Definition] = []
        for number in range(1, len(self.lines) + 1):
            while waiting and waiting[-1].first <= number:
                enclosing.append(waiting.pop())
            while enclosing and enclosing[-1].last < number:
                enclosing.pop()
            if enclosing:
                innermost[number] = enclosing[-1]
        return innermost

    def definition_at(self, number: int) -> Definition | None:
        """Returns the innermost definition that contains a line."""
        return self._innermost.get(number)

    def owner(self, member: Definition) -> str | None:
        """Returns the name of the innermost type or object that contains a definition."""
        return self._owners.get(member)

    @functools.cached_property
    def _owners(self) -> dict[Definition, str]:
        owners = {}
        enclosing: list[Definition] = []
        for definition in self.definitions:
            while enclosing and enclosing[-1].last <= definition.first:
                enclosing.pop()
            if enclosing:
                owners[definition] = enclosing[-1].name
            enclosing.append(definition)
        return owners

    def references(self, number: int) -> Iterator[Reference]:
        """Yields the names that a line uses. They include the language's keywords."""
        line = self.code[number - 1]
        if len(line) > _MAX_LINE_CHARACTERS:
            return
        for match in _NAME.finditer(line):
            receiver = None
            if match[1] and (before := _RECEIVER.search(line, max(match.start() - 60, 0), match.start())):
                receiver = "self" if match[1] == "@" else before[1]
            is_call = bool(_CALL.match(line, match.end()))
            is_assigned = not is_call and bool(_ASSIGNMENT.match(line, match.end()))
            yield Reference(match[2], receiver, is_call, is_assigned)

    def lines_with_comment(self, definition: Definition) -> range:
        """Returns a definition's line numbers, starting with the decorators and the end of the comment above it."""
        first = definition.first
        while first > max(definition.first - _MAX_COMMENT_LINES, 1):
            code = self.code[first - 2].strip()
            if not self.lines[first - 2].strip() or (code and not code.startswith(("@", "#["))):
                break
            first -= 1
        return range(first, definition.last + 1)


def fold(word: str) -> str:
    """Returns one spelling for `order_item`, `order-item` and `OrderItem`."""
    return word.replace("_", "").replace("-", "").casefold()


def is_compound(name: str) -> bool:
    """Returns whether a name has several words. `total_price` seldom has a namesake, whereas `create` has many."""
    return bool(_COMPOUND.search(name))


@functools.cache
def module_name(path: str) -> str:
    """Returns the name under which a file is imported."""
    folder, name = posixpath.split(path)
    stem = name.partition(".")[0]
    if stem in ("__init__", "index", "mod"):
        return posixpath.basename(folder)
    return stem


def indentation(line: str) -> int | None:
    """Returns a line's indentation, or None if the line says nothing about nesting."""
    text = line.lstrip()
    if not text or text.startswith(("#", "//", "/*", "*", ")", "{")):
        return None
    return len(line[: len(line) - len(text)].expandtabs(4))


def block_end(lines: Sequence[str], first: int) -> int:
    """Returns the last line of the indented block that the line `first` opens."""
    depth = indentation(lines[first - 1]) or 0
    last = first
    for number in range(first + 1, min(first + _MAX_BLOCK_LINES, len(lines)) + 1):
        inner = indentation(lines[number - 1])
        if inner is not None and inner <= depth:
            is_closed_here = inner == depth and _BLOCK_END.match(lines[number - 1])
            return number if is_closed_here else last
        if lines[number - 1].strip():
            last = number
    return last


def outermost_block(lines: Sequence[str], number: int) -> range:
    """Returns the numbers of the unindented statement that contains a line, or none if it starts too far above."""
    for first in range(number, max(number - _MAX_BLOCK_LINES, 0), -1):
        if indentation(lines[first - 1]) == 0 and not _BLOCK_END.match(lines[first - 1]):
            block = range(first, block_end(lines, first) + 1)
            return block if number in block else range(0)
    return range(0)
