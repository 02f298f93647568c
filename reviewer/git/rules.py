"""What the team wrote for reviewers. It is read from the base branch, so a change cannot rewrite its own review."""

import posixpath
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from reviewer.core import kinds
from reviewer.core.names import Names
from reviewer.core.paths import Secrecy
from reviewer.core.rules_text import RulesText, parse_rules
from reviewer.core.view import is_notebook, view_of
from reviewer.git.command import Entry, Git, GitError
from reviewer.git.index import add_entries, private_index

MAX_RULES_BYTES = 64_000
_MOST_HOPS = 5  # of imports, and of links
_TOO_LARGE = f"the rules files together may hold {MAX_RULES_BYTES // 1000} KB"
_ATTRIBUTES = ".gitattributes"
_RULES_FILE = re.compile(
    r"""(?:(?P<folder>.*?)/)?? (?: (?:agents|claude|review)\.md | \.claude/(?:claude|rules/.*)\.md | \.cursor/bugbot\.md
    | \.github/(?:copilot-instructions|instructions/.*)\.md )""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)


class Rules(NamedTuple):
    texts: Mapping[str, str]  # by path, outermost first
    scopes: Mapping[str, str]  # for each text that does not simply cover its own folder
    notes: Sequence[str]  # on each file that could not be used as it stands


def folders_above(path: str) -> list[str]:
    """From the root, which is "", down to the file's own folder."""
    names = path.split("/")[:-1]
    return ["/".join(names[:depth]) for depth in range(len(names) + 1)]


def is_rules_file(path: str) -> bool:
    """Whether a file at this path would shape reviews."""
    return _governed_folder(path) is not None


def _governed_folder(path: str) -> str | None:
    if path.endswith(_ATTRIBUTES) and posixpath.basename(path) == _ATTRIBUTES:
        return posixpath.dirname(path)
    if path[-3:].lower() == ".md" and (rules_file := _RULES_FILE.fullmatch(path)):
        return rules_file["folder"] or ""
    return None


def governing(base: dict[str, Entry], paths: Iterable[str]) -> dict[str, Entry]:
    """The rules files and `.gitattributes` of the folders above these paths, outermost first."""
    folders: set[str] = set()
    for path in paths:
        folders.update(folders_above(path))
    found = []
    for path, entry in base.items():
        if (folder := _governed_folder(path)) is not None and folder in folders and entry.is_blob:
            found.append((len(folders_above(posixpath.join(folder, "_"))), path.count("/"), path))
    return {path: base[path] for *_, path in sorted(found)}


def find_generated(git: Git, base: dict[str, Entry], paths: Iterable[str]) -> frozenset[str]:
    """Returns those of the paths that the base branch marks `linguist-generated`."""
    paths = list(paths)
    attributes = {path: entry for path, entry in governing(base, paths).items() if path.endswith(_ATTRIBUTES)}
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
    git: Git
    base: dict[str, Entry]
    names: Names
    bring: Callable[[Iterable[str]], None]  # fetches those of these objects that are not here
    _room: int = MAX_RULES_BYTES
    _first_path: dict[str, str] = field(default_factory=dict)  # by text
    _scopes: dict[str, list[str]] = field(default_factory=dict)  # by path
    _opened: dict[str, RulesText | None] = field(default_factory=dict)
    _followed: set[tuple[str, str]] = field(default_factory=set)  # each file's imports, once for each scope
    _notes: list[str] = field(default_factory=list)

    def read(self, changed: Sequence[str]) -> Rules:
        """The rules for these files. A text that stands in several places is given once, with all its scopes."""
        for path in governing(self.base, changed):
            if path.endswith(_ATTRIBUTES) or not (rules := self._open(path)) or not rules.is_for_reviews:
                continue
            prefix = posixpath.join(_governed_folder(path) or "", "")
            if rules.covers([name.removeprefix(prefix) for name in changed if name.startswith(prefix)]):
                self._add(path, rules, _scope(prefix, rules.patterns), _MOST_HOPS)
        scopes = {}
        for path, places in self._scopes.items():
            if _scope("") in places:
                places = [_scope("")]
            if places != [_scope(posixpath.join(posixpath.dirname(path), ""))]:
                scopes[path] = ", ".join(places)
        texts = {path: text for text, path in self._first_path.items()}
        return Rules(texts, scopes, list(dict.fromkeys(self._notes)))

    def _add(self, path: str, rules: RulesText, scope: str, hops_left: int) -> None:
        if rules.body not in self._first_path:
            if (size := len(rules.body.encode())) > self._room:
                self._refuse(path, _TOO_LARGE)
                return
            self._room -= size
            self._first_path[rules.body] = path
            if "\ufffd" in rules.body:
                self._notes.append(f"{path} is not UTF-8, so some of its characters were lost.")
        scopes = self._scopes.setdefault(self._first_path[rules.body], [])
        if scope not in scopes:
            scopes.append(scope)
        if (path, scope) in self._followed:
            return
        self._followed.add((path, scope))
        for written in rules.imports:
            target = self._beside(self._behind_links(path) or path, written) or self._beside(path, written)
            if target and not hops_left:
                self._refuse(target, f"imports may be nested {_MOST_HOPS} deep")
            elif target and (imported := self._open(target)):
                self._add(target, imported, scope, hops_left - 1)

    def _open(self, path: str) -> RulesText | None:
        if path not in self._opened:
            self._opened[path] = self._parsed(path)
        return self._opened[path]

    def _parsed(self, path: str) -> RulesText | None:
        """None if there is nothing to use."""
        if not (target := self._behind_links(path)):
            return None
        for name in (path, target):
            is_excluded = name in self.names.excluded and not is_rules_file(name)
            if is_excluded or self.names.secrecy(name) not in (None, Secrecy.TEMPLATE):
                self._refuse(name, "it is excluded, or may hold secrets")
                return None
        limit = 2 * MAX_RULES_BYTES + 2  # in UTF-16
        content = self._content(self.base[target], limit + 1)
        if content is None or kinds.is_binary(target, content):
            self._refuse(path, "it could not be read as text")
        elif len(content) > limit:
            self._refuse(path, _TOO_LARGE)
        elif (rules := parse_rules(view_of(content, self.names.secrecy(target), is_notebook(target)).text)).body:
            return rules
        return None

    def _behind_links(self, path: str) -> str | None:
        """The file that `path` is or points to. A link is followed only within the commit."""
        for _ in range(_MOST_HOPS):
            if self.base[path].is_file:
                return path
            written = self._content(self.base[path], 4096) or b""
            if not (target := self._beside(path, written.decode(errors="replace"))):
                break
            path = target
        return None

    def _beside(self, path: str, written: str) -> str | None:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), written))
        for spelling in (target, unicodedata.normalize("NFC", target), unicodedata.normalize("NFD", target)):
            if spelling in self.base and self.base[spelling].is_blob:
                return spelling
        return None

    def _content(self, entry: Entry, limit: int) -> bytes | None:
        if content := self.git.start_of(entry.oid, limit):
            return content
        try:
            self.bring([entry.oid])
        except GitError:
            return None
        return self.git.start_of(entry.oid, limit)

    def _refuse(self, path: str, why: str) -> None:
        self._notes.append(f"{path} was not used as rules: {why}.")


def _scope(prefix: str, patterns: Sequence[str] = ()) -> str:
    """In words for a model. `prefix` is a folder with its slash, or ""."""
    if patterns:
        return ", ".join(prefix + pattern for pattern in patterns)
    if prefix:
        return f"files in {prefix}"
    return "every file"
