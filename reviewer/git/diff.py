"""Lists the files that differ between two trees, and makes their patches."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from reviewer.git.command import Entry, Git, encode_lines
from reviewer.git.index import add_entries, private_index

_STATUS = {"A": "added", "D": "removed", "R": "renamed"}
_SECTION = re.compile(rb"^diff --git a/(\d+) b/\d+$", re.MULTILINE)


class Delta(NamedTuple):
    """One file that differs between two trees."""

    path: str
    old_path: str
    status: str
    old: Entry
    new: Entry

    @property
    def blobs(self) -> list[str]:
        """Returns the object ids of the content on both sides."""
        return [entry.oid for entry in (self.old, self.new) if entry.is_blob]

    @property
    def latest(self) -> Entry:
        """Returns the new entry, or the old one if the file was removed."""
        if self.status == "removed":
            return self.old
        return self.new

    @property
    def mode_note(self) -> str:
        """Describes a change of mode, or returns "" if the lines show everything."""
        old = self.old
        new = self.new
        if old.mode == new.mode:
            return ""
        if new.is_link and old.is_file:
            return "was a file, and is now a symbolic link"
        if new.is_link:
            return "a symbolic link"
        if old.is_link and new.is_file:
            return "was a symbolic link, and is now a file"
        if old.is_file and new.is_executable:
            return f"became executable: mode {old.mode} to {new.mode}"
        if old.is_executable and new.is_file:
            return f"no longer executable: mode {old.mode} to {new.mode}"
        return ""


def list_deltas(git: Git, base: str, head: str, renames: str = "-M100%") -> list[Delta]:
    """Lists the files that differ. By default it finds only exact renames, which needs no file's content."""
    fields = iter(git.fields("diff-tree", "-r", "-z", "--no-abbrev", renames, base, head))
    deltas = []
    for meta in fields:
        old_mode, new_mode, old_oid, new_oid, status = meta[1:].split()
        old_path = next(fields)
        path = next(fields) if status[0] == "R" else old_path
        old = Entry(old_mode, old_oid)
        new = Entry(new_mode, new_oid)
        deltas.append(Delta(path, old_path, status=_STATUS.get(status[0], "modified"), old=old, new=new))
    return deltas


def touched_paths(deltas: Iterable[Delta]) -> frozenset[str]:
    """Returns all the paths of these files, including both names of a renamed one."""
    paths: set[str] = set()
    for delta in deltas:
        paths |= {delta.path, delta.old_path}
    return frozenset(paths)


def list_renames(deltas: Iterable[Delta]) -> dict[str, str]:
    """Returns the new path of each renamed file, by its old path."""
    return {delta.old_path: delta.path for delta in deltas if delta.status == "renamed"}


def detect_edited_renames(git: Git, deltas: Sequence[Delta]) -> list[Delta]:
    """Pairs each removed file with an added one that resembles it. Only files whose content was fetched take part."""
    removed = {delta.path: delta.old for delta in deltas if delta.status == "removed" and delta.old.is_file}
    added = {delta.path: delta.new for delta in deltas if delta.status == "added" and delta.new.is_file}
    if not (removed and added):
        return list(deltas)
    compared = list_deltas(git, _write_tree(git, removed), _write_tree(git, added), "-M")
    by_path = {delta.path: delta for delta in deltas}
    for delta in compared:
        if delta.status == "renamed" and delta.old_path in removed and delta.path in added:
            del by_path[delta.old_path]
            by_path[delta.path] = delta
    return list(by_path.values())


def _write_tree(git: Git, entries: Mapping[str, Entry]) -> str:
    """Writes a tree of those entries whose content is in the repository."""
    available = git.sizes(entry.oid for entry in entries.values())
    with private_index(git) as index:
        add_entries(index.git, {path: entry for path, entry in entries.items() if entry.oid in available})
        return index.git.text("write-tree")


def make_patches(git: Git, pairs: Sequence[tuple[str | bytes, str | bytes]]) -> list[bytes]:
    """Returns the patch from each old side to its new one.

    A side is a blob's object id, its content, or "" if there is none. It compares two flat trees whose files are named
    by number, so no path needs quoting and no attribute applies.
    """
    if not pairs:
        return []
    olds, news = zip(*pairs, strict=True)
    _, *sections = _SECTION.split(
        git("diff-tree", "-p", "--text", _write_flat_tree(git, olds), _write_flat_tree(git, news))
    )
    patches = [b""] * len(pairs)
    for number, section in zip(sections[::2], sections[1::2], strict=True):
        _, start, rest = section.partition(b"\n@@ ")
        patches[int(number)] = start[1:] + rest
    return patches


def _write_flat_tree(git: Git, sides: Sequence[str | bytes]) -> str:
    stored = iter(git.write_blobs([side for side in sides if isinstance(side, bytes)]))
    rows = []
    for number, side in enumerate(sides):
        if isinstance(side, bytes):
            side = next(stored)
        if side:
            rows.append(f"100644 blob {side}\t{number}")
    return git.text("mktree", stdin=encode_lines(rows))
