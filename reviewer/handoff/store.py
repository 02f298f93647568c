"""Files as git would commit them, worked out in a private index so that the user's own stays as it is.

A file's state is its mode and its blob's name, as in "100644 e69de29…", or `ABSENT`.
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
from reviewer.handoff.checkout import Checkout

ABSENT = ""
_IDENTITY = {
    "GIT_AUTHOR_NAME": "codex-review",
    "GIT_AUTHOR_EMAIL": "codex-review@localhost",
    "GIT_COMMITTER_NAME": "codex-review",
    "GIT_COMMITTER_EMAIL": "codex-review@localhost",
}


class Store:
    def __init__(self, checkout: Checkout) -> None:
        self._checkout, self._git = checkout, checkout.git

    def paths_in(self, commit: str) -> set[str]:
        return self._checkout.paths("ls-tree", "-r", "-z", "--name-only", self._checkout.tree_of(commit))

    def states_in(self, commit: str, paths: Collection[str]) -> dict[str, str]:
        if not paths:
            return {}
        return _states(self._git, self._checkout.tree_of(commit), paths)

    def states_on_disk(self, folder: Path, paths: Collection[str]) -> dict[str, str]:
        """`folder` is the checkout or a copy of it. The files' content is stored in git's objects."""
        present = [file.path for file in files_among(folder, paths)]
        if not present:
            return dict.fromkeys(paths, ABSENT)
        with private_index(self._git) as index:
            # The head's entries decide how line ends and modes are stored.
            index.git("read-tree", self._checkout.tree_of(self._checkout.head))
            git = self._over(folder, index.git)
            add_files(git, present)
            tree = git.text("write-tree", "--missing-ok")
        return dict.fromkeys(paths, ABSENT) | _states(self._git, tree, present)

    def ignored(self, folder: Path, paths: Collection[str]) -> set[str]:
        """Which of these paths the `.gitignore` files in `folder`, or the user's settings, leave out."""
        if not paths:
            return set()
        asked = join_with_nul(f"./{path}" for path in paths)  # so that a leading colon is no pathspec magic
        done = self._over(folder, self._git).attempt("check-ignore", "--no-index", "-z", "--stdin", stdin=asked)
        return {os.fsdecode(name).removeprefix("./") for name in done.stdout.split(b"\0")[:-1]}

    def tree(self, commit: str, states: Mapping[str, str]) -> str:
        with self.index(commit, states) as file:
            return use_index(self._git, file).text("write-tree", "--missing-ok")

    @contextlib.contextmanager
    def index(self, commit: str, states: Mapping[str, str]) -> Iterator[Path]:
        """Creates a temporary index file that holds `commit` with these changes."""
        # The user's index knows which files are unchanged, and which ones a sparse checkout omits.
        with private_index(self._git, copy_of=self._checkout.repository.path("index")) as index:
            index.git("read-tree", "--reset", self._checkout.tree_of(commit))
            self._put(index.git, states)
            yield index.file

    def staged_in(self, index: Path, commit: str) -> set[str]:
        """The paths in which an index file differs from `commit`."""
        git = use_index(self._git, index)
        listing = git("diff-index", "--cached", "--name-only", "--ignore-submodules=all", "-z", commit, "--")
        return set(map(os.fsdecode, listing.split(b"\0")[:-1]))

    def stage(self, states: Mapping[str, str]) -> None:
        """Brings the user's index up to a commit that was made from a private one."""
        if states:
            self._put(self._git, states)
            self._git.attempt("update-index", "-q", "--refresh")

    def keep(self, kind: str, commit: str, states: Mapping[str, str], message: str) -> str:
        """Saves these changes as a commit of no branch. Returns its ref."""
        tree, parents = self.tree(commit, states), []
        if commit:
            parents = ["-p", commit]
        kept = self._git.with_env(**_IDENTITY).text("commit-tree", "--no-gpg-sign", *parents, "-m", message, tree)
        ref = f"refs/codex-review/{kind}/{tree[:10]}"
        self._git("update-ref", ref, kept)
        return ref

    def _put(self, git: Git, states: Mapping[str, str]) -> None:
        removal = f"0 {'0' * len(self._checkout.empty_tree)}"
        rows = join_with_nul(f"{state or removal}\t{path}" for path, state in states.items())
        git("update-index", "--replace", "-z", "--index-info", stdin=rows)

    def _over(self, folder: Path, git: Git) -> Git:
        """Returns a `Git` for this repository that has `folder` as its work tree."""
        git_dir = self._git.text("rev-parse", "--absolute-git-dir")
        return replace(git.with_env(GIT_DIR=git_dir, GIT_WORK_TREE=str(folder)), cwd=folder)


class FoundFile(NamedTuple):
    path: str
    place: Path
    mode: int
    size: int

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)


def files_among(folder: Path, paths: Iterable[str]) -> Iterator[FoundFile]:
    """The paths at which a file or a link stands, with no link on the way to it."""

    @functools.cache  # the paths may be all of a repository's, and share few folders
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
            yield FoundFile(path, place, status.st_mode, status.st_size)


def is_file(folder: Path, path: str) -> bool:
    return any(files_among(folder, [path]))


def _states(git: Git, tree: str, paths: Collection[str]) -> dict[str, str]:
    states = dict.fromkeys(paths, ABSENT)
    for row in os.fsdecode(git("ls-tree", "-r", "-z", tree)).split("\0")[:-1]:
        about, _, path = row.partition("\t")
        if path in states:
            mode, _, blob = about.split()
            states[path] = f"{mode} {blob}"
    return states
