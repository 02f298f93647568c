"""The user's own repository: its policy file, and the commits that a range or a branch stands for."""

import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from reviewer.core.errors import UsageError
from reviewer.core.policy import POLICY_FILE
from reviewer.git.branches import Branches
from reviewer.git.command import Git, GitError
from reviewer.retry import Deadline

_DEEPEN = "This is a shallow clone: `git fetch --unshallow` brings the rest of its history."
_RESOLUTION = "The resolution of a merge. What the merge itself brings in is not under review"


@dataclass(frozen=True)
class Span:
    base: str  # "" before the first commit
    head: str  # "" for the work tree or the index
    rules_from: str
    title: str = ""  # if the commit messages cannot stand in for one
    merged: tuple[str, ...] = ()  # a file that is as one of these commits has it is not the user's work


class Repository:
    def __init__(self, folder: Path, deadline: Deadline) -> None:
        env = {**os.environ, "GIT_OPTIONAL_LOCKS": "0"}
        try:
            here = Git(folder, env, deadline)
            self.root = Path(os.fsdecode(here("rev-parse", "--show-toplevel")).removesuffix("\n"))
        except GitError as error:
            raise UsageError(f"Run this inside a git repository ({error}).") from None
        # These are relative to where the command runs; a hook's GIT_INDEX_FILE is relative to the root.
        for name in env.keys() & {"GIT_DIR", "GIT_WORK_TREE"}:
            env[name] = str(folder / env[name])
        self.folder = folder
        self.git = Git(self.root, env, deadline)
        self.branches = Branches(self.git)

    def commit(self, revision: str) -> str:
        """The commit that `revision` names, or ""."""
        return self.branches.commit(revision)

    def path(self, name: str) -> Path:
        """Where git keeps `name`, in a linked work tree too."""
        return self.root / os.fsdecode(self.git("rev-parse", "--git-path", name)).removesuffix("\n")

    def policy(self, otherwise: str = "HEAD") -> bytes | None:
        """The policy file at the default branch's tip, if it has one. Raises a `GitError` if git cannot tell.

        Where no default branch is known, as in a clone of one branch, it comes from the revision `otherwise`.
        """
        tips = self.branches.policy_tips() or [self.commit(otherwise)]
        with tempfile.TemporaryDirectory() as fetched:  # for what a partial clone lacks
            borrow_objects(self.path("objects"), Path(fetched))
            git = self.git.with_env(GIT_OBJECT_DIRECTORY=fetched)
            for tip in filter(None, tips):
                if git.text("ls-tree", tip, "--", POLICY_FILE).split()[1:2] == ["blob"]:
                    return git("cat-file", "blob", f"{tip}:{POLICY_FILE}")
        return None

    def span(self, revisions: str | None, staged: bool = False, base: str | None = None) -> Span:
        """Without `revisions`, all since the branch left `base`, or the default branch."""
        if revisions:
            return self._range(revisions)
        current = self.commit("HEAD")
        if staged:
            return self._staged(current)
        if base:
            tips = self.branches.copies_of(base)
            if not tips:
                raise self._missing(f"Unknown branch: {base}.")
        elif not current:
            return Span("", "", "")
        elif not (tips := self.branches.defaults()):
            raise self._missing("There is no origin/HEAD, main or master. Name the base with --base BRANCH.")
        return Span(self._fork_point(tips, [current, *self._merging()]), "", self.branches.newest(tips)[0])

    def _range(self, revisions: str) -> Span:
        if revisions.endswith("^!"):
            head = self._known(revisions[:-2])
            parent = self.commit(f"{head}^")
            header = self.git.text("cat-file", "commit", head).partition("\n\n")[0]
            if not parent and "\nparent " in header:
                raise self._missing(f"The parent of {revisions[:-2]} is not here.")
            return Span(parent, head, parent)
        first, *rest = re.split(r"(\.\.\.?)", revisions, maxsplit=1)
        base = self._known(first or "HEAD")
        if not rest:
            return Span(base, "", base)
        dots, last = rest
        head = self._known(last or "HEAD")
        if dots == "...":
            return Span(self._fork_point([base], [head]), head, base)
        return Span(base, head, base)

    def _staged(self, current: str) -> Span:
        if not (merging := self._merging()):
            return Span(current, "", current)
        # git notes what it made of the merge by itself, conflict markers included. Not every strategy does.
        if (automatic := self.path("AUTO_MERGE")).is_file():
            return Span(automatic.read_text().strip(), "", current, _RESOLUTION)
        return Span(current, "", current, _RESOLUTION, merged=tuple(merging))

    def _merging(self) -> list[str]:
        """The commits that an unfinished merge brings in."""
        if (heads := self.path("MERGE_HEAD")).is_file():
            return heads.read_text().split()
        return []

    def _known(self, revision: str) -> str:
        if commit := self.commit(revision):
            return commit
        if os.path.lexists(self.folder / revision):
            raise UsageError(f"Unknown revision: {revision}. A path goes after `--`.")
        raise self._missing(f"Unknown revision: {revision}.")

    def _fork_point(self, tips: Sequence[str], heads: Sequence[str]) -> str:
        if not (commit := self.branches.fork_point(tips, heads)):
            raise self._missing("The two revisions share no history here.")
        return commit

    def _missing(self, what: str) -> UsageError:
        if self.git.text("rev-parse", "--is-shallow-repository") == "true":
            return UsageError(f"{what} {_DEEPEN}")
        return UsageError(what)

    def writing_to(self, objects: Path) -> Git:
        """The user's git, which sees the repository's objects and puts new ones into this folder."""
        borrow_objects(self.path("objects"), objects)
        return self.git.with_env(GIT_OBJECT_DIRECTORY=str(objects))


def borrow_objects(lender: Path, borrower: Path) -> None:
    """Lets one folder of git objects see those of another."""
    (borrower / "info").mkdir(parents=True, exist_ok=True)
    (borrower / "info/alternates").write_bytes(os.fsencode(lender) + b"\n")
