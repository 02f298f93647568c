"""A change cut down to some of its files. The model can still look up the others."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from reviewer.core.change import Change, Version
from reviewer.core.errors import UsageError
from reviewer.git.command import Git
from reviewer.git.deltas import Delta


def changed_paths(git: Git, version: Version, pathspecs: Sequence[str] = ()) -> set[str]:
    listing = ("diff-tree", "-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")
    return set(git.fields(*listing, version.base, version.head, "--", *pathspecs))


def paths_matching(git: Git, version: Version, folder: Path, pathspecs: Sequence[str]) -> set[str]:
    """The changed and the untracked files that match. As for git, the `pathspecs` are relative to `folder`."""
    root, git = git.cwd, replace(git, cwd=folder)

    def matching(given: Sequence[str]) -> set[str]:
        listed = git.fields("ls-files", "-z", "--full-name", "--cached", "--others", "--exclude-standard", "--", *given)
        return changed_paths(git, version, given).union(listed)

    for pathspec in pathspecs:
        place = Path(os.path.normpath(folder / pathspec))
        if not (place.is_relative_to(root) or place.resolve().is_relative_to(root)):
            raise UsageError(f"{pathspec} is outside this repository.")
        if not os.path.lexists(place) and not matching([pathspec]):
            if pathspec.startswith("-"):
                raise UsageError(f"No file matches {pathspec}. Options go before `--`.")
            raise UsageError(f"No file matches {pathspec}")
    return matching(pathspecs)


def deltas_for(wanted: Collection[str], deltas: Sequence[Delta]) -> list[Delta]:
    """Every removal stays: a wanted file may be an excluded or a secret one under a new name."""
    return [delta for delta in deltas if delta.status == "removed" or delta.path in wanted or delta.old_path in wanted]


def narrowed(change: Change, wanted: Collection[str]) -> Change:
    new_names = {new for old, new in change.renames.items() if old in wanted}

    def is_wanted(path: str) -> bool:
        return path in wanted or path.rstrip("/") in wanted or path in new_names

    return replace(
        change,
        files=tuple(file for file in change.files if is_wanted(file.path)),
        left_out=tuple(file for file in change.left_out if is_wanted(file.path)),
        unread=tuple(file for file in change.unread if is_wanted(file.path)),
    )
