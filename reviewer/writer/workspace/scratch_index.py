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
from typing import NamedTuple, Self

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
    """Reads the states of files, and builds trees and commits from them."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._git = checkout.git
        self._commits: dict[str, dict[str, str]] = {}

    def paths_in(self, commit: str) -> set[str]:
        """Returns the paths of all the files in a commit."""
        return set(self._read_commit(commit))

    def states_in(self, commit: str, paths: Collection[str]) -> dict[str, str]:
        """Returns the state of each of these paths in a commit."""
        return {path: self._read_commit(commit).get(path, ABSENT) for path in paths}

    def states_on_disk(self, folder: Path, paths: Collection[str]) -> dict[str, str]:
        """Returns the state of each of these paths in `folder`, which is the checkout or a copy of it.

        The content of the files is stored in git's objects.
        """
        states = dict.fromkeys(paths, ABSENT)
        present = {file.path for file in find_disk_files(folder, paths)}
        if not present:
            return states
        at_head = self._read_commit(self._checkout.head)
        # These entries of the head decide how line ends and modes are stored.
        relevant = {path: state for path, state in at_head.items() if path in present or is_attributes_file(path)}
        with private_index(self._git) as index:
            self._write_states(index.git, relevant)
            add_files(self._with_work_tree(folder, index.git), present)
            stored = _parse_states(index.git("ls-files", "--stage", "-z"), oid_column=1)
        return states | {path: stored[path] for path in present & stored.keys()}

    def ignored(self, folder: Path, paths: Collection[str]) -> set[str]:
        """Returns those of the paths that the `.gitignore` files in `folder`, or the user's settings, ignore."""
        if not paths:
            return set()
        # Without "./", git reads a leading colon as pathspec magic.
        query = join_with_nul(f"./{path}" for path in paths)
        git = self._with_work_tree(folder, self._git)
        done = git.attempt("check-ignore", "--no-index", "-z", "--stdin", stdin=query)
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
        ref = f"refs/codex-review/{kind}/{tree[:10]}"
        self._git("update-ref", ref, self.commit_tree(tree, commit, message))
        return ref

    def commit_tree(self, tree: str, parent: str, message: str) -> str:
        """Makes a commit that no ref points to, and returns its id. `parent` is "" before the first commit."""
        parents = ["-p", parent] if parent else []
        return self._git.with_env(**_IDENTITY).text("commit-tree", "--no-gpg-sign", *parents, "-m", message, tree)

    def _read_commit(self, commit: str) -> dict[str, str]:
        """Returns the state of every file in a commit."""
        if commit not in self._commits:
            listing = self._git("ls-tree", "-r", "-z", self._checkout.tree_of(commit))
            self._commits[commit] = _parse_states(listing, oid_column=2)
        return self._commits[commit]

    def _write_states(self, git: Git, states: Mapping[str, str]) -> None:
        removal = f"0 {'0' * len(self._checkout.empty_tree)}"
        rows = join_with_nul(f"{state or removal}\t{path}" for path, state in states.items())
        git("update-index", "--replace", "-z", "--index-info", stdin=rows)

    def _with_work_tree(self, folder: Path, git: Git) -> Git:
        """Returns a `Git` for this repository that has `folder` as its work tree."""
        git_dir = self._git.text("rev-parse", "--absolute-git-dir")
        return replace(git.with_env(GIT_DIR=git_dir, GIT_WORK_TREE=str(folder)), cwd=folder)


class Stamp(NamedTuple):
    """The facts by which a change to a file is noticed without reading it."""

    inode: int
    size: int
    mode: int
    modified: int
    changed: int

    @classmethod
    def from_status(cls, status: os.stat_result) -> Self:
        """Takes the facts from the result of `lstat`."""
        return cls(status.st_ino, status.st_size, status.st_mode, status.st_mtime_ns, status.st_ctime_ns)


class DiskFile(NamedTuple):
    """A regular file or a symbolic link on disk."""

    folder: Path
    path: str  # relative to the folder
    stamp: Stamp

    @property
    def place(self) -> Path:
        """The absolute path."""
        return self.folder / self.path

    @property
    def is_link(self) -> bool:
        """Returns whether it is a symbolic link."""
        return stat.S_ISLNK(self.stamp.mode)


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
        try:
            status = os.lstat(f"{folder}/{path}")  # a `Path` for each would cost more than the call
        except (FileNotFoundError, NotADirectoryError):
            continue
        if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            yield DiskFile(folder, path, Stamp.from_status(status))


def is_file(folder: Path, path: str) -> bool:
    """Returns whether the path is a file or a link in `folder`, with no link among its parent folders."""
    return any(find_disk_files(folder, [path]))


def is_attributes_file(path: str) -> bool:
    """Returns whether the path is that of a `.gitattributes` file."""
    return path.endswith("/.gitattributes") or path == ".gitattributes"


def _parse_states(listing: bytes, oid_column: int) -> dict[str, str]:
    """Parses the output of `ls-tree -z` or `ls-files --stage -z`."""
    states = {}
    for row in os.fsdecode(listing).split("\0")[:-1]:
        metadata, _, path = row.partition("\t")
        columns = metadata.split()
        states[path] = f"{columns[0]} {columns[oid_column]}"
    return states
