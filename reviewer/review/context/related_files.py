"""Finds and parses the files that may define or use the names in a change."""

import functools
import itertools
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from reviewer.files.paths import review_order
from reviewer.files.source.languages import language_family
from reviewer.files.source.parse import parse_files
from reviewer.files.source.source_file import WORD, Reference, SourceFile, fold, is_compound, module_name
from reviewer.git.tree import Tree, split_lines
from reviewer.review.context.changed_names import ChangedNames

T = TypeVar("T")
_SEARCH_FILES = 5000
_SEARCH_BYTES = 24_000_000
_PARSE_BYTES = 1_500_000
_MAX_LOOKUPS = 2000
_RANKED_PER_NAME = 1000
_FILES_PER_NAME = 8
_FILES_PER_DEFINITION = 4


class RelatedFiles:
    """The parsed files that contain each name. One search serves the whole change, and the nearest files come first."""

    def __init__(self, tree: Tree, changes: Sequence[ChangedNames]) -> None:
        lookups = list(itertools.islice(interleave(_lookups(change) for change in changes), _MAX_LOOKUPS))
        self._files = {change.file.path: change.file for change in changes}
        self._paths: dict[str, list[str]] = defaultdict(list)  # by name
        self._paths_in_family: dict[tuple[str, str | None], list[str]] = defaultdict(list)  # by name and language
        names = {name for _, name in lookups}
        for path, found in tree.find_words(_paths_to_search(tree, self._files), names, _SEARCH_BYTES).items():
            for name in found:
                self._paths[name].append(path)
                self._paths_in_family[name, language_family(path)].append(path)

        # Each name's likeliest file is parsed before any name's second.
        candidates = interleave(self._likeliest_paths(change, name) for change, name in lookups)
        paths = tree.limit_size(dict.fromkeys(candidates), _PARSE_BYTES)
        for file in parse_files([(path, split_lines(text)) for path, text in tree.texts(paths)]):
            self._files[file.path] = file

    def containing(self, name: str, origin: SourceFile) -> list[SourceFile]:
        """Returns `origin` and the other files of its language that contain the name, the nearest first."""
        in_family = self._paths_in_family.get((name, language_family(origin.path)), ())
        paths = [path for path in in_family if path in self._files and path != origin.path]
        paths.sort(key=lambda path: (review_order(path), _distance(origin.path, path)))
        return [origin, *(self._files[path] for path in paths)]

    def is_rare(self, name: str) -> bool:
        """Returns whether so few files contain the name that it probably has one meaning."""
        return len(self._paths.get(name, ())) <= _FILES_PER_NAME

    def _likeliest_paths(self, change: ChangedNames, name: str) -> list[str]:
        origin = change.file
        is_defined_here = name in change.called or name in change.named or name == longest_word(change.former_module)
        # A file that uses a definition usually names its module, and so does the changed file for what it uses.
        mentions: Counter[str] = Counter()
        for word in _module_words(change) if is_defined_here else ():
            mentions.update(self._paths.get(word, ()))
        is_distinctive = is_compound(name) or self.is_rare(name)
        folded_name = fold(name)
        ranked = []
        for path in self._paths_in_family.get((name, language_family(origin.path)), [])[:_RANKED_PER_NAME]:
            if path in self._files:
                continue
            links = mentions[path] if is_defined_here else int(names_module(origin, path))
            distance = _distance(origin.path, path)
            if links or is_defined_here or is_distinctive or distance == 0:
                is_its_module = _folded_module(path) == folded_name
                ranked.append((not is_its_module, review_order(path), -links, distance, path))
        limit = _FILES_PER_NAME if is_defined_here or name in change.fields else _FILES_PER_DEFINITION
        return [path for *_, path in sorted(ranked)[:limit]]


def names_module(file: SourceFile, path: str) -> bool:
    """Returns whether a file mentions the module at `path`, which in Go is its folder."""
    return _folded_module(path) in file.words


@functools.cache
def _folded_module(path: str) -> str:
    return fold(posixpath.basename(posixpath.dirname(path)) if path.endswith(".go") else module_name(path))


def is_in_scope(file: SourceFile, path: str) -> bool:
    """Returns whether a file can use the definitions at `path` without an import, as a neighbour can in Go or Java."""
    is_neighbour = posixpath.dirname(file.path) == posixpath.dirname(path)
    return is_neighbour and language_family(path) in ("go", "java", "cs", "swift", "c")


def receiver_names(receiver: str, file: SourceFile, owner: str | None) -> bool:
    """Returns whether the word before a dot suggests this file or type, as `pending_orders` does `order.py`."""
    if fold(receiver) == fold(posixpath.basename(posixpath.dirname(file.path))) != "":
        return True
    words = re.findall(r"[A-Z]?[a-z]{3,}", receiver)
    noun = words[-1].casefold().removesuffix("s") if words else None  # The last word says what it is.
    names = [fold(name) for name in (module_name(file.path), owner) if name]
    return any(fold(receiver) == name or (noun and name.removesuffix("s").endswith(noun)) for name in names)


def interleave(groups: Iterable[Iterable[T]]) -> Iterator[T]:
    """Yields the first item of each group, then the second of each, and so on."""
    for items in itertools.zip_longest(*groups):
        yield from (item for item in items if item is not None)


def _lookups(change: ChangedNames) -> list[tuple[ChangedNames, str]]:
    used = [reference.name for reference in change.used if may_have_definition(reference, change.file)]
    names = [*change.called, *change.named, *change.fields, *used]
    if change.called or change.named or change.former_module:
        names = [longest_word(change.former_module), *_module_words(change), *names]
    return [(change, name) for name in dict.fromkeys(names) if name]


def _module_words(change: ChangedNames) -> list[str]:
    """Returns the words that an import of the changed file may contain."""
    folder = posixpath.basename(posixpath.dirname(change.file.path))
    return sorted({longest_word(name) for name in (*change.modules, folder)})


def longest_word(name: str) -> str:
    """Returns the word by which to search for a file name such as `my-cart`."""
    return max(WORD.findall(name), key=len, default="")


def may_have_definition(reference: Reference, file: SourceFile) -> bool:
    """Returns whether a name may be defined in another file. Keywords and most local variables are not."""
    if reference.receiver is None and reference.name in file.by_name:
        return False
    if reference.receiver is not None or reference.is_call or not reference.name.islower():
        return True
    # C's types, and Ruby's calls without parentheses, look like variables.
    return reference.name in file.imported_names or (
        is_compound(reference.name) and language_family(file.path) in ("c", "rb")
    )


def _paths_to_search(tree: Tree, changed: Iterable[str]) -> list[str]:
    """Returns the files in the languages of the change, those that share the deepest folder with it first."""
    families = {language_family(path) for path in changed}
    folders = {folder for path in changed for folder in _folders(path)}

    paths = [path for path in tree.files_under("") if language_family(path) in families]
    return sorted(paths, key=lambda path: len(_folders(path) & folders), reverse=True)[:_SEARCH_FILES]


def _distance(one: str, other: str) -> int:
    """Returns how many folders lie on the way from one file to the other."""
    return len(_folders(one) ^ _folders(other))


@functools.cache
def _folders(path: str) -> frozenset[str]:
    return frozenset(path[:index] for index, character in enumerate(path) if character == "/")
