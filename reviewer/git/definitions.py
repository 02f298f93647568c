"""Looks up the definitions of one name in a commit."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from reviewer.files.paths import review_order
from reviewer.files.source.languages import language_family
from reviewer.files.source.parse import parse_files
from reviewer.files.source.source_file import WORD, Definition, SourceFile, fold, module_name
from reviewer.git.tree import Tree, split_lines

_SEARCH_BYTES = 200_000_000
_READ_BYTES = 16_000_000
_PARSE_BYTES = 3_000_000
_IMPORT = re.compile(r"\s*(?:import|from|use|using)\b|[\w\s]*,\s*$")


class DefinitionSearch(NamedTuple):
    """The definitions that were found, the likeliest first."""

    found: Sequence[tuple[SourceFile, Definition]]
    unparsed: int  # how many files contain the name but were not parsed, because there were too many


def find_definitions(tree: Tree, name: str, under: str, qualifier: str) -> DefinitionSearch:
    """Finds the definitions of a name at or below a path. Hidden files are not read.

    If some of them belong to the type or module that `qualifier` names, only those are returned.
    """

    def rank_path(path: str) -> tuple[bool, int]:
        is_named_module = fold(module_name(path)) in (fold(name), fold(qualifier))
        return not is_named_module, review_order(path)

    tree.fetch_path(under)
    sources = [path for path in tree.files_under(under) if language_family(path) or path == under]
    paths = list(tree.find_words(sorted(sources, key=rank_path), {name}, max_bytes=_SEARCH_BYTES))

    # A definition is less indented than most uses, so those files are parsed first.
    word = re.compile(rf"\b{name}\b")
    ranked = []
    for path, text in tree.texts(tree.limit_size(paths, _READ_BYTES)):
        lines = [line for line in split_lines(text) if name in line and word.search(line) and not _IMPORT.match(line)]
        depth = min((len(line) - len(line.lstrip()) for line in lines), default=100)
        ranked.append((rank_path(path), depth, path))
    chosen = tree.limit_size([path for *_, path in sorted(ranked)], _PARSE_BYTES)

    found = []
    for file in parse_files([(path, split_lines(text)) for path, text in tree.texts(chosen)]):
        found += [(file, definition) for definition in file.by_name.get(name, ())]
    if qualifier:
        found = [match for match in found if _belongs_to(qualifier, *match)] or found
    return DefinitionSearch(found, unparsed=len(paths) - len(chosen))


def _belongs_to(qualifier: str, file: SourceFile, definition: Definition) -> bool:
    """Returns whether the qualifier names the definition's type or module, or is on its first line, as in Go."""
    names = [file.owner(definition) or module_name(file.path), *WORD.findall(file.code[definition.first - 1])]
    return fold(qualifier) in {fold(name) for name in names}
