"""Builds a git tree of uncommitted work, without writing to the user's index or objects."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from reviewer.changes.local.untracked import classify_untracked
from reviewer.config.exclusions import Exclusions
from reviewer.domain.coverage import LeftOut, Unread
from reviewer.git.command import Entry, Git, decode_path
from reviewer.git.index import add_files
from reviewer.support.errors import UsageError

# This matches a row of `git status --porcelain=v2`.
_EDITED_SUBMODULE = re.compile(r"1 \S\S S.(?:M.|.U) (?:\S+ ){5}(.*)", re.DOTALL)


@dataclass(frozen=True)
class WorkSnapshot:
    """The work as a tree, with the untracked files that are in it and those that were kept out."""

    tree: str
    untracked: tuple[str, ...] = ()
    left_out: tuple[LeftOut, ...] = ()
    unread: tuple[Unread, ...] = ()


def snapshot_index(git: Git) -> WorkSnapshot:
    """Writes the tree of the staged work. `git` must use a copy of the index."""
    if git("ls-files", "--unmerged"):
        raise UsageError("The index has unresolved conflicts. Resolve them and stage the result with `git add`.")
    return WorkSnapshot(git.text("write-tree"))


def snapshot_work_tree(git: Git, excluded: Exclusions, writer_paths: Collection[str]) -> WorkSnapshot:
    """Writes the tree of the tracked files and of untracked code. `git` must use a copy of the index."""
    included = []
    left_out = []
    unread = []
    for path in _list_untracked(git):
        match classify_untracked(git.cwd, path, excluded, is_from_writer=path in writer_paths):
            case LeftOut() as file:
                left_out.append(file)
            case Unread() as file:
                unread.append(file)
            case None:
                included.append(path)
    git("add", "--update")
    add_files(git, included)
    untracked = tuple(decode_path(os.fsencode(path)) for path in included)
    return WorkSnapshot(git.text("write-tree"), untracked=untracked, left_out=tuple(left_out), unread=tuple(unread))


def _list_untracked(git: Git) -> list[str]:
    names = git("ls-files", "-z", "-o", "--exclude-standard").split(b"\0")[:-1]
    return [os.fsdecode(name) for name in names]


def list_edited_submodules(git: Git, entries: Mapping[str, Entry]) -> list[LeftOut]:
    """Lists the submodules that have uncommitted work.

    A tree holds only their commits, so that work is not reviewed.
    """
    submodules = [f":(literal){path}" for path, entry in entries.items() if entry.is_submodule]
    if not submodules:
        return []
    status = ("status", "--porcelain=v2", "-z", "--no-renames", "--ignore-submodules=none", "--untracked-files=normal")
    edited = []
    for row in git.fields(*status, "--", *submodules):
        if match := _EDITED_SUBMODULE.fullmatch(row):
            edited.append(LeftOut(f"{match[1]}/", "edits inside a submodule: run `codex-review diff` there"))
    return edited
