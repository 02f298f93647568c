"""One commit's files as a model may see them. Everything comes from git's objects, never from the file system."""

import copy
import functools
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from reviewer.core import kinds
from reviewer.core.exclusions import Excluded
from reviewer.core.kinds import FileFacts, reason_to_leave_out
from reviewer.core.mask import mask
from reviewer.core.names import Names
from reviewer.core.paths import Secrecy
from reviewer.core.secret_files import confirmed
from reviewer.core.view import UTF_16_MARKS, is_notebook, view_of
from reviewer.git.command import MAX_BLOB_BYTES, Entry, Git, batches, decode, decode_path
from reviewer.git.deltas import Delta

MAX_FILE_BYTES = 4_000_000
_BATCH_BYTES = 4_000_000
_MENTIONS_BYTES = 1_000_000
_MENTION = re.compile(rb"^\w+:([^\0]+)\0(\d+)\0(.*)\n", re.MULTILINE)
_MAY_BE_A_KEY = re.compile(r"[A-Za-z0-9+/]{40}")
# A fetched tree can hold names that a checkout refuses, and an agent's settings would configure the reviewer.
_NOT_EXPORTED = frozenset({"", ".", "..", ".git", ".codex", ".claude", ".agents", ".mcp.json"})


class Match(NamedTuple):
    path: str
    line: int
    text: str


class Tree:
    def __init__(
        self,
        git: Git,
        oid: str,
        entries: dict[str, Entry],
        excluded: Excluded,
        fetch: Callable[[Sequence[str]], None] | None = None,
        at_hand: Sequence[str] = ("",),
    ) -> None:
        """`fetch` brings objects that are not here yet; `at_hand` names the folders that are, "" being the root."""
        self._git, self._oid, self._entries, self._names = git, oid, entries, Names(excluded)
        self._fetch, self._at_hand = fetch, list(at_hand)
        self._before: dict[str, Delta] = {}
        self._lock = threading.RLock()
        self._export: Path | None = None
        self._start_caches()

    def _start_caches(self) -> None:
        self.lines = functools.lru_cache(maxsize=16)(self._lines)
        self.shows = functools.cache(self._shows)
        self._unmasked: set[str] = set()  # the files in which the mask has found nothing

    def after(self, deltas: Iterable[Delta], names: Names) -> Self:
        """This tree as the end of a change: it knows each file's former version, and hides what the diff hides."""
        tree = copy.copy(self)
        tree._names, tree._before = names, {}
        for delta in deltas:
            tree._before[delta.path] = delta
            tree._before.setdefault(delta.old_path, delta)
        tree._start_caches()
        return tree

    def has(self, path: str) -> bool:
        return path in self._entries

    def is_folder(self, path: str) -> bool:
        return not path or (self.has(path) and self._entries[path].mode == "040000")

    def files_under(self, path: str) -> list[str]:
        """Hidden ones too. A file is under itself."""
        return [name for name, entry in self._entries.items() if entry.is_file and is_within(name, path)]

    def _shows(self, path: str) -> bool:
        return self.has(path) and not self.why_hidden(path)

    def why_hidden(self, path: str) -> str | None:
        """For a path that the tree has."""
        return self._why_hidden(path, self._entries[path])

    def _why_hidden(self, path: str, entry: Entry) -> str | None:
        if path in self._names.excluded:
            return "it is excluded from review"
        if not entry.is_file:
            return "it is a folder, a link or a submodule"
        secrecy = self._names.secrecy(path)
        if secrecy and (entry.is_executable or "." not in path.rpartition("/")[2]):  # it may be a script
            secrecy = confirmed(secrecy, decode(self._git.start_of(entry.oid, 2)))
        if secrecy in (None, Secrecy.TEMPLATE):
            return None
        return "such a file holds secrets"

    def texts(self, paths: Iterable[str]) -> Iterator[tuple[str, str]]:
        """The text files among `paths` that are here, up to `MAX_FILE_BYTES` each."""
        return self._texts({path: self._entries[path].oid for path in paths if self.shows(path)})

    def _texts(self, oids: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        sizes = self._git.sizes(oids.values())
        wanted = [(path, sizes[oid]) for path, oid in oids.items() if _fits(path, sizes.get(oid))]
        for batch in batches(wanted, _BATCH_BYTES):
            blobs = self._git.blobs({oids[path] for path in batch})
            for path in batch:
                content = blobs[oids[path]]
                if not kinds.is_binary(path, content):
                    text = view_of(content, self._names.secrecy(path), is_notebook(path)).text
                    yield path, self._masked(text, f"{oids[path]} {path}")

    def _masked(self, text: str, version: str) -> str:
        """Every search reads the files anew, and masking is most of that work."""
        if version in self._unmasked:
            return text
        masked = mask(text)
        if masked == text:
            self._unmasked.add(version)
        return masked

    def _lines(self, path: str) -> list[str] | None:
        if not self.shows(path):
            return None
        return self._lines_of(path, self._entries[path])

    def _lines_of(self, path: str, entry: Entry) -> list[str] | None:
        found = dict(self._texts({path: entry.oid}))
        if not found and self._bring_file(entry.oid):
            found = dict(self._texts({path: entry.oid}))
        if path not in found:
            return None
        return lines_of(found[path])

    def had(self, path: str) -> bool:
        """Whether this file was there before the change, maybe under another name."""
        if delta := self._before.get(path):
            return delta.status != "added"
        return self.has(path)

    def lines_before(self, path: str) -> list[str] | None:
        """None if the file is hidden under either of its names."""
        if not (delta := self._before.get(path)):
            return self.lines(path)
        if self._why_hidden(delta.old_path, delta.old) or self._why_hidden(delta.path, delta.old):
            return None
        return self._lines_of(delta.old_path, delta.old)

    def too_large(self, paths: Iterable[str]) -> list[str]:
        """Those that `texts` passes over for their size. A fetch leaves large files behind."""
        oids = {path: self._entries[path].oid for path in paths}
        sizes = self._git.sizes(oids.values())
        return [path for path, oid in oids.items() if not _fits(path, sizes.get(oid))]

    def may_hold(self, text: str, under: str, seconds: float) -> set[str] | None:
        """Narrows a search by git's own, which is fast but sees the stored bytes. None if git could not tell."""
        patterns = b"".join(pattern + b"\n" for pattern in (text.encode(), *UTF_16_MARKS))
        if "\\" in under:  # it may stand for a byte that is not UTF-8
            under = ""
        arguments = ("grep", "-l", "-z", "--text", "-F", "-f", "-", self._oid, "--", under or ".")
        done = self._git.attempt(*arguments, stdin=patterns, seconds=seconds)
        if done.code not in (0, 1):
            return None
        return {name.partition(":")[2] for name in decode_path(done.stdout).split("\0")[:-1]}

    def mentions(self, names: Sequence[str], seconds: float) -> list[Match]:
        """The lines of source that hold one of these identifiers, in the folders that are at hand."""
        if not (names and self._at_hand):
            return []
        folders = [folder or "." for folder in self._at_hand]
        arguments = ("grep", "-I", "-z", "-n", "-w", "-E", "-e", "|".join(names), self._oid, "--", *folders)
        done = self._git.attempt(*arguments, seconds=seconds, max_bytes=_MENTIONS_BYTES)
        is_source = functools.cache(self._is_plain_source)
        matches = []
        for name, number, line in _MENTION.findall(done.stdout):
            path, text = decode_path(name), decode(line)
            if is_source(path) and not _MAY_BE_A_KEY.search(text):  # one line cannot show that it is part of a key
                matches.append(Match(path, int(number), mask(text)))
        return matches

    def _is_plain_source(self, path: str) -> bool:
        if is_notebook(path) or kinds.is_bulky_name(path) or reason_to_leave_out(FileFacts(path)):
            return False
        return self._names.secrecy(path) is None and self.shows(path)

    def bring(self, under: str) -> None:
        """Fetches a file, or a folder but for its large files."""
        if not self.is_folder(under):
            self._bring_file(self._entries[under].oid)
            return
        with self._lock:
            if self._fetch and not any(is_within(under, folder) for folder in self._at_hand):
                self._fetch([self._entries.get(under, Entry("", self._oid)).oid])
                self._at_hand.append(under)

    def _bring_file(self, oid: str) -> bool:
        """Returns whether it had to be fetched."""
        if not self._fetch or self._git.sizes([oid]):
            return False
        self._fetch([oid])
        return True

    def export(self) -> Path:
        """A folder with the text that the model may see, for a program that reads by itself."""
        with self._lock:
            if not self._export:
                self.bring("")
                folder = self._git.cwd.with_name(f"{self._git.cwd.name}-export")
                folder.mkdir(exist_ok=True)
                for path, text in self.texts(filter(_may_be_exported, self._entries)):
                    (folder / path).parent.mkdir(parents=True, exist_ok=True)
                    (folder / path).write_bytes(text.encode())
                self._export = folder
            return self._export


def _fits(path: str, size: int | None) -> bool:
    if size is not None and is_notebook(path):  # most of it is outputs
        return size < MAX_BLOB_BYTES
    return size is not None and size < MAX_FILE_BYTES


def _may_be_exported(path: str) -> bool:
    return _NOT_EXPORTED.isdisjoint(path.casefold().split("/"))


def is_within(path: str, folder: str) -> bool:
    return not folder or f"{path}/".startswith(f"{folder}/")


def lines_of(text: str) -> list[str]:
    if not text:
        return []
    return text.removesuffix("\n").split("\n")
