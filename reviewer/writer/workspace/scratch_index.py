"""Works out what git would commit, in a private index, so that the user's own index stays as it is.

A file's state is its mode and the object id of its content, as in "100644 e69de29…", or `ABSENT`.
"""

import contextlib
import functools
import os
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from reviewer.git.command import Git
from reviewer.git.index import add_files, join_with_nul, private_index, use_index
from reviewer.writer.workspace.checkout import Checkout

ABSENT = ""
_IDENTITY = {
    "GIT_AUTHOR_NAME": "codex-review",
    "GIT_AUTHOR_EMAIL": "codex-review@localhost",
    "GIT_COMMITTER_NAME": "codex-review",
    "GIT_COMMITTER_EMAIL": "codex-review@localhost",
}


class ScratchIndex:
    """This reads the states of files, and builds trees and commits from them."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._git = checkout.git

    def paths_in(self, commit: str) -> set[str]:
        """Returns the paths of all the files in a commit."""
        return self._checkout.list_paths("ls-tree", "-r", "-z", "--name-only", self._checkout.tree_of(commit))

    def states_in(self, commit: str, paths: Collection[str]) -> dict[str, str]:
        """Returns the state of each of these paths in a commit."""
        if not paths:
            return {}
        return _read_states(self._git, self._checkout.tree_of(commit), paths)

    def states_on_disk(self, folder: Path, paths: Collection[str]) -> dict[str, str]:
        """Returns the state of each of these paths in `folder`, which is the checkout or a copy of it.

        The content of the files is stored in git's objects.
        """
        present = [file.path for file in find_disk_files(folder, paths)]
        if not present:
            return dict.fromkeys(paths, ABSENT)
        with private_index(self._git) as index:
            # The head's entries decide how line ends and modes are stored.
            index.git("read-tree", self._checkout.tree_of(self._checkout.head))
            git = self._with_work_tree(folder, index.git)
            add_files(git, present)
            tree = git.text("write-tree", "--missing-ok")
        return dict.fromkeys(paths, ABSENT) | _read_states(self._git, tree, present)

    def ignored(self, folder: Path, paths: Collection[str]) -> set[str]:
        """Returns those of the paths that the `.gitignore` files in `folder`, or the user's settings, ignore."""
        if not paths:
            return set()
        query = join_with_nul(
            f"./{path}" for path in paths
        )  # Without "./", git reads a leading colon as pathspec magic.
        done = self._with_work_tree(folder, self._git).attempt(
            "check-ignore", "--no-index", "-z", "--stdin", stdin=query
        )
        return {os.fsdecode(name).removeprefix("./") for name in done.stdout.split(b"\0")[:-1]}

    def write_tree(self, commit: str, states: Mapping[str, str]) -> str:
        """Writes the tree of `commit` with these changes, and returns its object id."""
        with self.temporary_index(commit, states) as file:
            return use_index(self._git, file).text("write-tree", "--missing-ok")

    @contextlib.contextmanager
    def temporary_index(self, commit: str, states: Mapping[str, str]) -> Iterator[Path]:
        """Creates a temporary index file that holds `commit` with these changes."""
        # The user's index knows which files are unchanged, and which ones a sparse checkout omits.
        with private_index(self._git, copy_of=self._checkout.repository.path("index")) as index:
            index.git("read-tree", "--reset", self._checkout.tree_of(commit))
            self._write_states(index.git, states)
            yield index.file

    def staged_in(self, index: Path, commit: str) -> set[str]:
        """Returns the paths in which an index file differs from `commit`."""
        git = use_index(self._git, index)
        listing = git("diff-index", "--cached", "--name-only", "--ignore-submodules=all", "-z", commit, "--")
        return set(os.fsdecode(listing).split("\0")[:-1])

    def stage(self, states: Mapping[str, str]) -> None:
        """Writes these states to the user's own index, after a commit was made from a private one."""
        if states:
            self._write_states(self._git, states)
            self._git.attempt("update-index", "-q", "--refresh")

    def save_as_ref(self, kind: str, commit: str, states: Mapping[str, str], message: str) -> str:
        """Saves these changes as a commit that is on no branch, and returns its ref."""
        tree = self.write_tree(commit, states)
        parents = []
        if commit:
            parents = ["-p", commit]
        saved = self._git.with_env(**_IDENTITY).text("commit-tree", "--no-gpg-sign", *parents, "-m", message, tree)
        ref = f"refs/codex-review/{kind}/{tree[:10]}"
        self._git("update-ref", ref, saved)
        return ref

    def _write_states(self, git: Git, states: Mapping[str, str]) -> None:
        removal = f"0 {'0' * len(self._checkout.empty_tree)}"
        rows = join_with_nul(f"{state or removal}\t{path}" for path, state in states.items())
        git("update-index", "--replace", "-z", "--index-info", stdin=rows)

    def _with_work_tree(self, folder: Path, git: Git) -> Git:
        """Returns a `Git` for this repository that has `folder` as its work tree."""
        git_dir = self._git.text("rev-parse", "--absolute-git-dir")
        return replace(git.with_env(GIT_DIR=git_dir, GIT_WORK_TREE=str(folder)), cwd=folder)


class DiskFile(NamedTuple):
    """This is a regular file or a symbolic link on disk."""

    path: str
    place: Path
    mode: int
    size: int

    @property
    def is_link(self) -> bool:
        """Returns whether it is a symbolic link."""
        return stat.S_ISLNK(self.mode)


def find_disk_files(folder: Path, paths: Iterable[str]) -> Iterator[DiskFile]:
    """Yields those of the paths that are files or links in `folder`, with no link among their parent folders."""

    @functools.cache  # There may be very many paths, but they share few folders.
    def leads_through_link(parent: str) -> bool:
        if not parent:
            return False
        return leads_through_link(parent.rpartition("/")[0]) or (folder / parent).is_symlink()

    for path in paths:
        if leads_through_link(path.rpartition("/")[0]):
            continue
        place = folder / path
        try:
            status = place.lstat()
        except (FileNotFoundError, NotADirectoryError):
            continue
        if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            yield DiskFile(path, place, status.st_mode, status.st_size)


def is_file(folder: Path, path: str) -> bool:
    """Returns whether the path is a file or a link in `folder`, with no link among its parent folders."""
    return any(find_disk_files(folder, [path]))


def _read_states(git: Git, tree: str, paths: Collection[str]) -> dict[str, str]:
    states = dict.fromkeys(paths, ABSENT)
    for row in os.fsdecode(git("ls-tree", "-r", "-z", tree)).split("\0")[:-1]:
        metadata, _, path = row.partition("\t")
        if path in states:
            mode, _, blob = metadata.split()
            states[path] = f"{mode} {blob}"
    return states
