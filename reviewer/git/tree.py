"""Reads one commit's files as a model may see them. Everything comes from git's objects, never from the file system."""

import copy
import functools
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self

from reviewer.config.exclusions import Exclusions
from reviewer.files.classify import FileFacts, is_binary, is_bulky_name, reason_to_leave_out
from reviewer.files.file_text import UTF_16_MARKS, is_notebook, read_text
from reviewer.files.path_filter import PathFilter
from reviewer.files.paths import Secrecy
from reviewer.files.secret_files import confirm_secrecy
from reviewer.git.command import MAX_BLOB_BYTES, Entry, Git, batches, decode, decode_path
from reviewer.git.diff import Delta
from reviewer.support.mask import mask

MAX_FILE_BYTES = 4_000_000
_BATCH_BYTES = 4_000_000
# This table for `bytes.translate` turns every byte that cannot be part of an identifier into a space.
_WORD_BYTES = bytes(byte if byte > 127 or chr(byte).isalnum() or chr(byte) == "_" else 32 for byte in range(256))
# A fetched tree can hold names that a checkout refuses, and an agent's settings would configure the reviewer.
_NOT_EXPORTED = frozenset({"", ".", "..", ".git", ".codex", ".claude", ".agents", ".mcp.json"})


class Tree:
    """Gives the files of one commit as masked text, and hides excluded and secret files.

    `lines(path)` returns a file's lines, or None if it cannot be shown. `shows(path)` returns whether the file exists
    and is not hidden. Both are cached.
    """

    def __init__(
        self,
        git: Git,
        oid: str,
        entries: dict[str, Entry],
        excluded: Exclusions,
        fetch: Callable[[Sequence[str]], None] | None = None,
        fetched_folders: Sequence[str] = ("",),
    ) -> None:
        """Takes a `fetch` that downloads missing objects, and the folders that are already fetched ("" is the root)."""
        self._git = git
        self._oid = oid
        self._entries = entries
        self._path_filter = PathFilter(excluded)
        self._fetch = fetch
        self._fetched_folders = list(fetched_folders)
        self._deltas: dict[str, Delta] = {}
        self._lock = threading.RLock()
        self._export: Path | None = None
        self._reset_caches()

    def _reset_caches(self) -> None:
        self.lines = functools.lru_cache(maxsize=16)(self._lines)
        self.shows = functools.cache(self._shows)
        self._unmasked: set[str] = set()  # the files that have nothing to mask

    def with_change(self, deltas: Iterable[Delta], path_filter: PathFilter) -> Self:
        """Returns a copy that knows each file's version before the change, and hides the files that the diff hides."""
        tree = copy.copy(self)
        tree._path_filter = path_filter
        tree._deltas = {}
        for delta in deltas:
            tree._deltas[delta.path] = delta
            tree._deltas.setdefault(delta.old_path, delta)
        tree._reset_caches()
        return tree

    def has(self, path: str) -> bool:
        """Returns whether the tree has an entry at this path, hidden or not."""
        return path in self._entries

    def is_folder(self, path: str) -> bool:
        """Returns whether the path is a folder. The root is ""."""
        return not path or (self.has(path) and self._entries[path].mode == "040000")

    def files_under(self, path: str) -> list[str]:
        """Returns the files at or below this path, including hidden ones."""
        return [name for name, entry in self._entries.items() if entry.is_file and is_within(name, path)]

    def _shows(self, path: str) -> bool:
        return self.has(path) and not self.why_hidden(path)

    def why_hidden(self, path: str) -> str | None:
        """Returns why a model may not see this path, or None if it may. The tree must have the path."""
        return self._why_hidden(path, self._entries[path])

    def _why_hidden(self, path: str, entry: Entry) -> str | None:
        if path in self._path_filter.excluded:
            return "it is excluded from review"
        if not entry.is_file:
            return "it is a folder, a link or a submodule"
        secrecy = self._path_filter.secrecy(path)
        if secrecy and (entry.is_executable or "." not in path.rpartition("/")[2]):  # It may be a script.
            secrecy = confirm_secrecy(secrecy, decode(self._git.read_start(entry.oid, 2)))
        if secrecy in (None, Secrecy.TEMPLATE):
            return None
        return "such a file holds secrets"

    def texts(self, paths: Iterable[str]) -> Iterator[tuple[str, str]]:
        """Yields the path and masked text of each of these files, except hidden, binary, large and unfetched ones."""
        return self._read_texts({path: self._entries[path].oid for path in paths if self.shows(path)})

    def _read_texts(self, oids: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        sizes = self._git.sizes(oids.values())
        wanted = [(path, sizes[oid]) for path, oid in oids.items() if _is_small_enough(path, sizes.get(oid))]
        for batch in batches(wanted, _BATCH_BYTES):
            blobs = self._git.blobs({oids[path] for path in batch})
            for path in batch:
                content = blobs[oids[path]]
                if not is_binary(path, content):
                    text = read_text(content, self._path_filter.secrecy(path), as_notebook=is_notebook(path)).text
                    yield path, self._mask(text, f"{oids[path]} {path}")

    def _mask(self, text: str, version: str) -> str:
        """Masks a file, and remembers if there was nothing to mask. Masking is most of the work of a search."""
        if version in self._unmasked:
            return text
        masked = mask(text)
        if masked == text:
            self._unmasked.add(version)
        return masked

    def _lines(self, path: str) -> list[str] | None:
        if not self.shows(path):
            return None
        return self._read_lines(path, self._entries[path])

    def _read_lines(self, path: str, entry: Entry) -> list[str] | None:
        found = dict(self._read_texts({path: entry.oid}))
        if not found and self._fetch_file(entry.oid):
            found = dict(self._read_texts({path: entry.oid}))
        if path not in found:
            return None
        return split_lines(found[path])

    def existed_before(self, path: str) -> bool:
        """Returns whether this file existed before the change, possibly under another name."""
        if delta := self._deltas.get(path):
            return delta.status != "added"
        return self.has(path)

    def lines_before(self, path: str) -> list[str] | None:
        """Returns the file's lines before the change, or None if it is hidden under either of its names."""
        if not (delta := self._deltas.get(path)):
            return self.lines(path)
        if self._why_hidden(delta.old_path, delta.old) or self._why_hidden(delta.path, delta.old):
            return None
        return self._read_lines(delta.old_path, delta.old)

    def too_large(self, paths: Iterable[str]) -> list[str]:
        """Returns the paths that `texts` omits for their size.

        That includes unfetched ones, as a fetch omits large files.
        """
        oids = {path: self._entries[path].oid for path in paths}
        sizes = self._git.sizes(oids.values())
        return [path for path, oid in oids.items() if not _is_small_enough(path, sizes.get(oid))]

    def grep_files(self, text: str, under: str, seconds: float) -> set[str] | None:
        """Returns the files that may contain `text`, or None if git could not tell.

        `git grep` is fast but sees only the stored bytes, so the result only narrows a search.
        """
        patterns = b"".join(pattern + b"\n" for pattern in (text.encode(), *UTF_16_MARKS))
        if "\\" in under:  # It may stand for a byte that is not UTF-8.
            under = ""
        arguments = ("grep", "-l", "-z", "--text", "-F", "-f", "-", self._oid, "--", under or ".")
        done = self._git.attempt(*arguments, stdin=patterns, seconds=seconds)
        if done.code not in (0, 1):
            return None
        return {name.partition(":")[2] for name in decode_path(done.stdout).split("\0")[:-1]}

    def limit_size(self, paths: Iterable[str], max_bytes: int) -> list[str]:
        """Returns those of the paths that fit in `max_bytes` together, in order. Unfetched files are left out."""
        return [path for path, _ in self._fitting_sizes(paths, max_bytes)]

    def _fitting_sizes(self, paths: Iterable[str], max_bytes: int) -> Iterator[tuple[str, int]]:
        oids = {path: self._entries[path].oid for path in paths if self.has(path)}
        sizes = self._git.sizes(oids.values())
        for path, oid in oids.items():
            if _is_small_enough(path, sizes.get(oid)) and sizes[oid] <= max_bytes:
                max_bytes -= sizes[oid]
                yield path, sizes[oid]

    def find_words(self, paths: Iterable[str], words: Collection[str], max_bytes: int) -> dict[str, set[str]]:
        """Returns which of the words each of these files contains, for the first `max_bytes` of files.

        Hidden and generated files are left out. The stored bytes are not masked, so the result only narrows a search.
        """
        if not words:
            return {}
        wanted = {word.encode() for word in words}
        found = {}
        for batch in batches(self._fitting_sizes(paths, max_bytes), _BATCH_BYTES):
            blobs = self._git.blobs({self._entries[path].oid for path in batch})
            for path in batch:
                content = blobs[self._entries[path].oid]
                if content.startswith(UTF_16_MARKS):
                    content = content.decode("utf-16", errors="replace").encode()
                matches = wanted.intersection(content.translate(_WORD_BYTES).split())
                if matches and self._is_plain_source(path):
                    found[path] = {word.decode() for word in matches}
        return found

    def _is_plain_source(self, path: str) -> bool:
        if is_notebook(path) or is_bulky_name(path) or reason_to_leave_out(FileFacts(path)):
            return False
        return self._path_filter.secrecy(path) is None and self.shows(path)

    def fetch_path(self, under: str) -> None:
        """Fetches a file, or a folder without its large files."""
        if not self.is_folder(under):
            self._fetch_file(self._entries[under].oid)
            return
        with self._lock:
            if self._fetch and not any(is_within(under, folder) for folder in self._fetched_folders):
                self._fetch([self._entries.get(under, Entry("", self._oid)).oid])
                self._fetched_folders.append(under)

    def _fetch_file(self, oid: str) -> bool:
        """Fetches a blob if it is missing, and returns whether it was."""
        if not self._fetch or self._git.sizes([oid]):
            return False
        self._fetch([oid])
        return True

    def export(self) -> Path:
        """Writes the text that a model may see to a folder, once, for an agent that reads files by itself."""
        with self._lock:
            if not self._export:
                self.fetch_path("")
                folder = self._git.cwd.with_name(f"{self._git.cwd.name}-export")
                folder.mkdir(exist_ok=True)
                for path, text in self.texts(name for name in self._entries if _may_be_exported(name)):
                    (folder / path).parent.mkdir(parents=True, exist_ok=True)
                    (folder / path).write_bytes(text.encode())
                self._export = folder
            return self._export


def _is_small_enough(path: str, size: int | None) -> bool:
    if size is not None and is_notebook(path):  # Most of a notebook is output, which is not shown.
        return size < MAX_BLOB_BYTES
    return size is not None and size < MAX_FILE_BYTES


def _may_be_exported(path: str) -> bool:
    return _NOT_EXPORTED.isdisjoint(path.casefold().split("/"))


def is_within(path: str, folder: str) -> bool:
    """Returns whether the path is the folder or lies below it. The root is ""."""
    return not folder or f"{path}/".startswith(f"{folder}/")


def split_lines(text: str) -> list[str]:
    """Splits text into lines as git does, at line feeds only."""
    if not text:
        return []
    return text.removesuffix("\n").split("\n")
