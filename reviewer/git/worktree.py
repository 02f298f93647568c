"""Uncommitted work as a git tree, built without writing to the user's index or objects."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

from reviewer.core.coverage import LeftOut, Unread
from reviewer.core.errors import UsageError
from reviewer.core.exclusions import Excluded
from reviewer.git.command import Entry, Git
from reviewer.git.index import add_files
from reviewer.git.untracked import classify_untracked

_EDITED_SUBMODULE = re.compile(r"1 \S\S S.(?:M.|.U) (?:\S+ ){5}(.*)", re.DOTALL)  # a row of `status --porcelain=v2`


@dataclass(frozen=True)
class Snapshot:
    """The work as a tree, and the untracked files that stayed out of it."""

    tree: str
    left_out: tuple[LeftOut, ...] = ()
    unread: tuple[Unread, ...] = ()


def staged_snapshot(git: Git) -> Snapshot:
    if git("ls-files", "--unmerged"):
        raise UsageError("The index has unresolved conflicts.")
    return Snapshot(git.text("write-tree"))


def whole_snapshot(git: Git, excluded: Excluded) -> Snapshot:
    """The tree that committing everything would make. `git` must work on a copy of the index."""
    included, left_out, unread = [], [], []
    for path in untracked(git):
        match classify_untracked(git.cwd, path, excluded):
            case LeftOut() as file:
                left_out.append(file)
            case Unread() as file:
                unread.append(file)
            case None:
                included.append(path)
    git("add", "--update")
    add_files(git, included)
    return Snapshot(git.text("write-tree"), tuple(left_out), tuple(unread))


def untracked(git: Git) -> list[str]:
    names = git("ls-files", "-z", "-o", "--exclude-standard").split(b"\0")[:-1]
    return list(map(os.fsdecode, names))


def edited_submodules(git: Git, entries: Mapping[str, Entry]) -> list[LeftOut]:
    """A tree holds only a submodule's commit, so it shows nothing of the uncommitted work in there."""
    submodules = [f":(literal){path}" for path, entry in entries.items() if entry.is_submodule]
    if not submodules:
        return []
    status = ("status", "--porcelain=v2", "-z", "--no-renames", "--ignore-submodules=none", "--untracked-files=normal")
    edited = []
    for row in git.fields(*status, "--", *submodules):
        if match := _EDITED_SUBMODULE.fullmatch(row):
            edited.append(LeftOut(f"{match[1]}/", "edits inside a submodule: run `codex-review diff` there"))
    return edited
