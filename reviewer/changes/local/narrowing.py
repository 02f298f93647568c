"""Limits a local change to some of its files. The model can still look up the others."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from reviewer.domain.change import Change, Version
from reviewer.git.command import Git
from reviewer.git.diff import Delta
from reviewer.support.errors import UsageError


def changed_paths(git: Git, version: Version, pathspecs: Sequence[str] = ()) -> set[str]:
    """Returns the paths that differ between the version's base and head."""
    listing = ("diff-tree", "-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")
    return set(git.fields(*listing, version.base, version.head, "--", *pathspecs))


def paths_matching(git: Git, version: Version, folder: Path, pathspecs: Sequence[str]) -> set[str]:
    """Returns the changed, tracked and untracked files that match. As in git, `pathspecs` are relative to `folder`.

    Raises a `UsageError` if a pathspec is outside the repository or matches nothing.
    """
    root = git.cwd
    git = replace(git, cwd=folder)

    def matching(given: Sequence[str]) -> set[str]:
        listed = git.fields("ls-files", "-z", "--full-name", "--cached", "--others", "--exclude-standard", "--", *given)
        return changed_paths(git, version, given).union(listed)

    for pathspec in pathspecs:
        target = Path(os.path.normpath(folder / pathspec))
        if not (target.is_relative_to(root) or target.resolve().is_relative_to(root)):
            raise UsageError(f"{pathspec} is outside this repository.")
        if not os.path.lexists(target) and not matching([pathspec]):
            if pathspec.startswith("-"):
                raise UsageError(f"No file matches {pathspec}. Options go before `--`.")
            raise UsageError(f"No file matches {pathspec}")
    return matching(pathspecs)


def select_deltas(wanted: Collection[str], deltas: Sequence[Delta]) -> list[Delta]:
    """Returns the deltas of the wanted paths, and every removal.

    Removals are kept so that a wanted file can be recognised as an excluded or secret file that was renamed.
    """
    return [delta for delta in deltas if delta.status == "removed" or delta.path in wanted or delta.old_path in wanted]


def narrow_change(change: Change, wanted: Collection[str]) -> Change:
    """Returns the change with only the wanted files."""
    new_names = {new for old, new in change.renames.items() if old in wanted}

    def is_wanted(path: str) -> bool:
        return path in wanted or path.rstrip("/") in wanted or path in new_names

    return replace(
        change,
        files=tuple(file for file in change.files if is_wanted(file.path)),
        left_out=tuple(file for file in change.left_out if is_wanted(file.path)),
        unread=tuple(file for file in change.unread if is_wanted(file.path)),
    )
