"""Where the definitions that a change touches are used. A line that only holds the same word is no use."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

from reviewer.domain.change import FileChange
from reviewer.files.paths import review_order
from reviewer.git.tree import Mention, Tree, split_lines
from reviewer.review.context.definitions import defined_name, enclosing_names, find_imports, is_import

_NAMES = 100
_HOMES_PER_NAME = 10  # each is held against every mention of the name
_USES_PER_NAME = 6
_FILES_PER_NAME = 200
_WIDESPREAD_FILES = 8  # a name that more files hold probably has namesakes
_FILES = 1000  # that are read, to see whether they can reach a definition
_LINE_CHARACTERS = 300
_SEARCH_SECONDS = 5

# Files that can call each other. Any other suffix is a language of its own.
_FAMILIES = (
    ("py", "pyi", "pyx", "ipynb"),
    ("js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts", "vue", "svelte", "astro"),
    ("java", "kt", "kts", "scala", "groovy"),
    ("c", "h", "cc", "cpp", "cxx", "hh", "hpp", "cu", "m", "mm"),
    ("rb", "rake", "erb", "haml", "slim", "jbuilder"),
    ("cs", "cshtml", "razor"),
    ("ex", "exs", "heex"),
    ("sh", "bash", "zsh"),
)
_SEE_THEIR_FOLDER = ("go", "java", "cs", "swift", "c")  # without an import
_WORD = re.compile(r"\w+")
_COMPOUND = re.compile(r"[^\W_]_[^\W_]|[a-z\d][A-Z]")  # `total_price` seldom has a namesake; `create` has many
_CONSTANT = re.compile(r"^(?:export\s+)?(?:(?:pub\s+)?const\s+|#define\s+)?([A-Z][A-Z0-9_]{3,})\b\s*[:=\s]")
_TYPE = re.compile(r"\b(?:class|interface|struct|trait|impl|module|record|enum)\s+([A-Z]\w*)")
_UNCALLED = re.compile(r"__|(?:constructor|initialize|main)$")  # no caller spells these out
_NO_CODE = re.compile(r""" "[^"{$]*" | '[^'{$]*' | \s(?:\#|//)\s.* """, re.VERBOSE)
_WORD_PART = re.compile(r"[A-Z]?[a-z]{3,}")
_COMMENT = re.compile(r"\s*(?:#|//|/?\*+)(?:\s|$)")


@dataclass(frozen=True)
class DefiningFile:
    """A changed file, as other code knows it."""

    path: str
    names: tuple[str, ...]  # of the definitions that the change touches
    aliases: frozenset[str]  # its module's and its types' names, folded


@dataclass(frozen=True)
class UsingFile:
    """A file that holds one of the names."""

    words: frozenset[str]  # folded
    imported: frozenset[str]  # those of its imports


class UseRank(NamedTuple):
    """The least is shown first."""

    is_definition: bool  # an override
    is_test: bool
    distance: int


def find_uses(
    tree: Tree, files: Sequence[FileChange], texts: Iterable[tuple[str, list[str]]]
) -> dict[str, list[Mention]]:
    """For each changed file, the lines outside the diff that use its changed definitions. One search serves all."""
    diffs: dict[str, list[FileChange]] = defaultdict(list)  # of the change, and of what a push took back
    for file in files:
        diffs[file.path].append(file)
    homes = []
    for path, lines in texts:
        if review_order(path) == 0:
            homes.append(_home(diffs[path], lines))
    # New code has few users that the diff does not show, so it comes last.
    homes.sort(key=lambda home: diffs[home.path][0].status == "added")
    mentions = _mentions(tree, homes, files)

    candidates = {}
    homes_of: Counter[str] = Counter()
    for home in homes:
        for name in home.names:
            homes_of[name] += 1
            if name in mentions and homes_of[name] <= _HOMES_PER_NAME:
                candidates[home, name] = _nearest(home, mentions[name])
    users = _users(tree, candidates.values())

    uses: dict[str, list[Mention]] = defaultdict(list)
    for (home, name), paths in candidates.items():
        found = []
        for path in paths:
            if path in users and _can_reach(home, name, users[path], mentions[name][path]):
                found += _calls(name, users[path], mentions[name][path])
        if len(mentions[name]) > _WIDESPREAD_FILES:
            found = [match for match in found if _points_at(home, name, users[match.path], match)]
        uses[home.path] += _best(home, name, found)
    return uses


def _home(diffs: Sequence[FileChange], lines: Sequence[str]) -> DefiningFile:
    names, aliases = [], []
    for file in diffs:
        names += _changed_names(file, lines)
        aliases += [_module(file.path), _module(file.old_path)]
        aliases += _TYPE.findall("\n".join([*lines, *file.line_texts("+"), *file.line_texts("-")]))
    return DefiningFile(diffs[0].path, tuple(dict.fromkeys(names)), frozenset(map(_folded, aliases)))


def _changed_names(file: FileChange, lines: Sequence[str]) -> list[str]:
    """The definitions that the diff rewrites, removes or reaches into."""
    names: list[str | None] = []
    if file.is_push and file.status in ("renamed", "removed"):  # whoever imported it by its old name is affected
        names.append(re.sub(r"\W.*", "", PurePosixPath(file.old_path).name))
        names += map(defined_name, lines)
    for hunk in file.hunks:
        for line in hunk.lines:
            if line.mark != " ":
                constant = _CONSTANT.match(line.text)
                names.append(defined_name(line.text) or (constant and constant[1]))
        names += enclosing_names(lines, hunk)
    return [name for name in names if name and len(name) > 2 and not _UNCALLED.match(name)]


def _mentions(
    tree: Tree, homes: Sequence[DefiningFile], files: Sequence[FileChange]
) -> dict[str, dict[str, list[Mention]]]:
    """By name and then by path: the lines of code outside the diff that hold it."""
    names: list[str] = []
    for home in homes:
        names += home.names
    wanted = set(list(dict.fromkeys(names))[:_NAMES])
    in_diff = {}
    for file in files:
        if not file.is_push:
            in_diff[file.path] = {line.new for line in file.lines}
    mentions: dict[str, dict[str, list[Mention]]] = defaultdict(dict)
    for match in tree.find_mentions(sorted(wanted), _SEARCH_SECONDS):
        is_code = review_order(match.path) < 2 and len(match.text) < _LINE_CHARACTERS and not _COMMENT.match(match.text)
        if is_code and match.line not in in_diff.get(match.path, ()):
            for name in wanted.intersection(_WORD.findall(_code_in(match.text))):
                mentions[name].setdefault(match.path, []).append(match)
    return mentions


def _code_in(line: str) -> str:
    """Without its plain strings and its closing comment. An import may name its module in a string."""
    if is_import(line):
        return line
    return _NO_CODE.sub("", line)


def _nearest(home: DefiningFile, by_path: Mapping[str, Sequence[Mention]]) -> list[str]:
    """The files in the home's language, the likeliest users first. A script without a suffix may be in any."""
    language = _language(home.path)
    paths = [path for path in by_path if not language or _language(path) in (language, "")]

    def order(path: str) -> tuple[bool, int]:
        return home.aliases.isdisjoint(_words_in(by_path[path])), _distance(home.path, path)

    return sorted(paths, key=order)[:_FILES_PER_NAME]


def _users(tree: Tree, candidates: Iterable[Sequence[str]]) -> dict[str, UsingFile]:
    """Each name's likeliest files are read before any name's unlikely ones."""
    ranked: list[tuple[int, str]] = []
    for paths in candidates:
        ranked += enumerate(paths)
    users = {}
    for path, text in tree.texts(list(dict.fromkeys(path for _, path in sorted(ranked)))[:_FILES]):
        lines = split_lines(text)
        users[path] = UsingFile(
            words=_words(lines), imported=_words(lines[number - 1] for number in find_imports(lines))
        )
    return users


def _can_reach(home: DefiningFile, name: str, user: UsingFile, mentions: Sequence[Mention]) -> bool:
    """Whether the name, in this file, may mean the home's definition."""
    path, folder = mentions[0].path, posixpath.dirname(home.path)
    if path == home.path or not user.imported.isdisjoint(home.aliases):
        return True
    if not user.words.isdisjoint(home.aliases - {_folded(name)}):
        return True
    if any(defined_name(match.text) == name and not match.text[0].isspace() for match in mentions):
        return False  # it has a namesake of its own
    if posixpath.dirname(path) == folder and _language(path) in _SEE_THEIR_FOLDER:
        return True
    package = _folded(posixpath.basename(folder))  # as in `from shop import create`, or Go's `shop.Create`
    if package in _words_in(mentions):
        return True
    return bool(_COMPOUND.search(name))


def _calls(name: str, user: UsingFile, mentions: Sequence[Mention]) -> list[Mention]:
    """A plain word such as `order` is more often a variable, unless it is imported, called or a member."""
    if _COMPOUND.search(name) or name[0].isupper() or _folded(name) in user.imported:
        return list(mentions)
    call = re.compile(rf"(?:[.:&@]|->){name}\b|\b{name}(?:\s*\(|[!?<])")
    return [match for match in mentions if call.search(_code_in(match.text))]


def _points_at(home: DefiningFile, name: str, user: UsingFile, match: Mention) -> bool:
    """Whether the line itself suggests this home: `orders.create()` does for `order.py`, `URI.create()` does not."""
    member = re.search(rf"(\w*)(?:\([^()]*\))?[?&!]?(?:\.|->|::){name}\b", match.text)
    if member is None or member[1] in ("self", "this", "super"):
        return match.path == home.path or _folded(name) in user.imported or bool(_COMPOUND.search(name))
    known_as = {*home.aliases, _folded(posixpath.basename(posixpath.dirname(home.path)))}
    if _folded(member[1]) in known_as:
        return True
    if not (words := _WORD_PART.findall(member[1])):
        return False
    noun = words[-1].casefold().removesuffix("s")  # the last word says what it is
    return any(noun in alias for alias in known_as)


def _best(home: DefiningFile, name: str, found: Sequence[Mention]) -> list[Mention]:
    """An import is shown only where nothing else is."""

    def rank(match: Mention) -> UseRank:
        return UseRank(defined_name(match.text) == name, review_order(match.path) > 0, _distance(home.path, match.path))

    calls = [match for match in found if not is_import(match.text)]
    return sorted(calls or found, key=rank)[:_USES_PER_NAME]


def _language(path: str) -> str:
    suffix = PurePosixPath(path).suffix[1:].lower()
    for family in _FAMILIES:
        if suffix in family:
            return family[0]
    return suffix


def _module(path: str) -> str:
    """The name under which the file is imported."""
    folder, name = posixpath.split(path)
    stem = name.partition(".")[0]
    if stem in ("__init__", "index", "mod"):
        return posixpath.basename(folder)
    return stem


def _distance(one: str, other: str) -> int:
    """The more folders two paths share, the less."""
    return -len(set(one.split("/")[:-1]) & set(other.split("/")[:-1]))


def _words_in(matches: Iterable[Mention]) -> frozenset[str]:
    return _words(match.text for match in matches)


def _words(lines: Iterable[str]) -> frozenset[str]:
    words = set(re.findall(r"\w+(?:-\w+)*", "\n".join(lines)))
    return frozenset(map(_folded, words))


def _folded(word: str) -> str:
    """`order_item`, `order-item` and `OrderItem` name one thing."""
    return word.replace("_", "").replace("-", "").casefold()
