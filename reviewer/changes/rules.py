"""Reads the rules files that the team wrote for reviewers, such as `AGENTS.md`.

They come from the base branch, so that a change cannot rewrite the rules of its own review.
"""

import posixpath
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from reviewer.files.classify import is_binary
from reviewer.files.file_text import is_notebook, read_text
from reviewer.files.path_filter import PathFilter
from reviewer.files.paths import Secrecy
from reviewer.files.rules_file import RulesFile, parse_rules_file
from reviewer.git.command import Entry, Git, GitError
from reviewer.git.index import add_entries, private_index

MAX_RULES_BYTES = 64_000
_MAX_DEPTH = 5  # This limits chains of imports and of links.
_TOO_LARGE = f"the rules files together may hold {MAX_RULES_BYTES // 1000} KB"
_ATTRIBUTES = ".gitattributes"
_RULES_FILE = re.compile(
    r"""(?:(?P<folder>.*?)/)?? (?: (?:agents|claude|review)\.md | \.claude/(?:claude|rules/.*)\.md | \.cursor/bugbot\.md
    | \.github/(?:copilot-instructions|instructions/.*)\.md )""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)


class Rules(NamedTuple):
    """The rules that apply to one change."""

    texts: Mapping[str, str]  # The texts are keyed by path, outermost first.
    scopes: Mapping[str, str]  # Only a text that does not simply cover its own folder has one.
    notes: Sequence[str]  # These name the files that could not be used in full.


def folders_above(path: str) -> list[str]:
    """Returns the folders from the root, which is "", down to the file's own folder."""
    folders = path.split("/")[:-1]
    return ["/".join(folders[:depth]) for depth in range(len(folders) + 1)]


def is_rules_file(path: str) -> bool:
    """Returns whether a file at this path would affect reviews."""
    return _folder_covered_by(path) is not None


def _folder_covered_by(path: str) -> str | None:
    if path.endswith(_ATTRIBUTES) and posixpath.basename(path) == _ATTRIBUTES:
        return posixpath.dirname(path)
    if path[-3:].lower() == ".md" and (rules_file := _RULES_FILE.fullmatch(path)):
        return rules_file["folder"] or ""
    return None


def find_applicable(base: dict[str, Entry], paths: Iterable[str]) -> dict[str, Entry]:
    """Returns the rules files and `.gitattributes` in the folders above these paths, outermost first."""
    folders: set[str] = set()
    for path in paths:
        folders.update(folders_above(path))
    found = []
    for path, entry in base.items():
        folder = _folder_covered_by(path)
        if folder is not None and folder in folders and entry.is_blob:
            depth = posixpath.join(folder, "").count("/")
            found.append((depth, path.count("/"), path))
    return {path: base[path] for *_, path in sorted(found)}


def find_generated(git: Git, base: dict[str, Entry], paths: Iterable[str]) -> frozenset[str]:
    """Returns those of the paths that the base branch marks `linguist-generated`."""
    paths = list(paths)
    attributes = {path: entry for path, entry in find_applicable(base, paths).items() if path.endswith(_ATTRIBUTES)}
    if not attributes:
        return frozenset()
    query = "\0".join([*paths, ""]).encode()
    with private_index(git) as index:
        add_entries(index.git, attributes)
        fields = index.git.fields("check-attr", "--cached", "-z", "--stdin", "linguist-generated", stdin=query)
    values = zip(fields[::3], fields[2::3], strict=True)
    return frozenset(path for path, value in values if value.lower() in ("set", "true"))


@dataclass
class RulesReader:
    """Collects the rules for one change, following imports and symbolic links. Use each reader only once."""

    git: Git
    base: dict[str, Entry]
    path_filter: PathFilter
    fetch_missing: Callable[[Iterable[str]], None]
    _bytes_left: int = MAX_RULES_BYTES
    _path_by_text: dict[str, str] = field(default_factory=dict)
    _scopes: dict[str, list[str]] = field(default_factory=dict)  # The key is a path.
    _opened: dict[str, RulesFile | None] = field(default_factory=dict)
    _followed: set[tuple[str, str]] = field(default_factory=set)  # Imports are followed once for each path and scope.
    _notes: list[str] = field(default_factory=list)

    def read(self, changed: Sequence[str]) -> Rules:
        """Returns the rules for these files.

        A text that appears in several places is given once, with all its scopes.
        """
        for path, prefix, rules in self._open_above(changed):
            if rules.covers(_list_under(prefix, changed)):
                self._add(path, rules, _describe_scope(prefix, rules.patterns), _MAX_DEPTH)
            elif pattern := rules.find_unclear_pattern(_list_under(prefix, self.base)):
                reason = f"its pattern `{pattern[:80]}` matches no file. Check that it is in `.gitignore` syntax"
                self._note_unused(path, reason)
        scopes = {}
        for path, path_scopes in self._scopes.items():
            if _describe_scope("") in path_scopes:
                path_scopes = [_describe_scope("")]
            if path_scopes != [_describe_scope(posixpath.join(posixpath.dirname(path), ""))]:
                scopes[path] = ", ".join(path_scopes)
        texts = {path: text for text, path in self._path_by_text.items()}
        return Rules(texts, scopes, list(dict.fromkeys(self._notes)))

    def list_covering(self, paths: Collection[str]) -> dict[str, set[str]]:
        """Returns, for each of these paths, the rules files that apply to it."""
        covering: dict[str, set[str]] = {path: set() for path in paths}
        for rules_path, prefix, rules in self._open_above(paths):
            for path in _list_under(prefix, paths):
                if rules.covers([path]):
                    covering[prefix + path].add(rules_path)
        return covering

    def _open_above(self, paths: Iterable[str]) -> Iterator[tuple[str, str, RulesFile]]:
        """Yields each rules file above these paths: its path, the folder that it covers, and its content."""
        for path in find_applicable(self.base, paths):
            rules = None if path.endswith(_ATTRIBUTES) else self._open(path)
            if rules and rules.is_for_reviews:
                yield path, posixpath.join(_folder_covered_by(path) or "", ""), rules

    def _add(self, path: str, rules: RulesFile, scope: str, depth_left: int) -> None:
        if rules.body not in self._path_by_text:
            if (size := len(rules.body.encode())) > self._bytes_left:
                self._note_unused(path, _TOO_LARGE)
                return
            self._bytes_left -= size
            self._path_by_text[rules.body] = path
            if "\ufffd" in rules.body:
                self._notes.append(f"{path} is not UTF-8, so some of its characters were lost.")
        scopes = self._scopes.setdefault(self._path_by_text[rules.body], [])
        if scope not in scopes:
            scopes.append(scope)
        if (path, scope) in self._followed:
            return
        self._followed.add((path, scope))
        for written in rules.imports:
            target = self._resolve(self._follow_links(path) or path, written) or self._resolve(path, written)
            if target and not depth_left:
                self._note_unused(target, f"imports may be nested at most {_MAX_DEPTH} levels deep")
            elif target and (imported := self._open(target)):
                self._add(target, imported, scope, depth_left - 1)

    def _open(self, path: str) -> RulesFile | None:
        if path not in self._opened:
            self._opened[path] = self._parse(path)
        return self._opened[path]

    def _parse(self, path: str) -> RulesFile | None:
        """Reads and parses a rules file. Returns None if it is empty or may not be used."""
        if not (target := self._follow_links(path)):
            self._note_unused(path, "it is a symbolic link that leads to no file in the repository")
            return None
        for name in (path, target):
            is_excluded = name in self.path_filter.excluded and not is_rules_file(name)
            if is_excluded or self.path_filter.secrecy(name) not in (None, Secrecy.TEMPLATE):
                self._note_unused(name, "it is excluded, or may hold secrets")
                return None
        limit = 2 * MAX_RULES_BYTES + 2  # The file may be in UTF-16.
        content = self._content(self.base[target], limit + 1)
        if content is None or is_binary(target, content):
            self._note_unused(path, "it could not be read as text")
            return None
        if len(content) > limit:
            self._note_unused(path, _TOO_LARGE)
            return None
        file_text = read_text(content, self.path_filter.secrecy(target), as_notebook=is_notebook(target))
        rules = parse_rules_file(file_text.text)
        return rules if rules.body else None

    def _follow_links(self, path: str) -> str | None:
        """Returns the file that `path` is or points to. A link is followed only within the commit."""
        for _ in range(_MAX_DEPTH):
            if self.base[path].is_file:
                return path
            written = self._content(self.base[path], 4096) or b""
            if not (target := self._resolve(path, written.decode(errors="replace"))):
                break
            path = target
        return None

    def _resolve(self, path: str, written: str) -> str | None:
        """Returns the file that a relative path, written in the file at `path`, refers to."""
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), written))
        for spelling in (target, unicodedata.normalize("NFC", target), unicodedata.normalize("NFD", target)):
            if spelling in self.base and self.base[spelling].is_blob:
                return spelling
        return None

    def _content(self, entry: Entry, limit: int) -> bytes | None:
        if content := self.git.read_start(entry.oid, limit):
            return content
        try:
            self.fetch_missing([entry.oid])
        except GitError:
            return None
        return self.git.read_start(entry.oid, limit)

    def _note_unused(self, path: str, reason: str) -> None:
        self._notes.append(f"{path} was not used as rules: {reason}.")


def _list_under(prefix: str, paths: Iterable[str]) -> list[str]:
    """Returns the paths that are in a folder, relative to that folder."""
    return [path.removeprefix(prefix) for path in paths if path.startswith(prefix)]


def _describe_scope(prefix: str, patterns: Sequence[str] = ()) -> str:
    """Describes for a model which files some rules cover. `prefix` is a folder with its slash, or ""."""
    if patterns:
        return ", ".join(prefix + pattern for pattern in patterns)
    if prefix:
        return f"files in {prefix}"
    return "every file"
