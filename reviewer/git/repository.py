"""Reads the user's own repository: its policy file, and the commits that a range or a branch stands for."""

import functools
import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from reviewer.config.policy import POLICY_FILE
from reviewer.git.branches import Branches
from reviewer.git.command import Git, GitError
from reviewer.support.errors import UsageError
from reviewer.support.retry import Deadline

_SHALLOW_ADVICE = "This is a shallow clone: run `git fetch --unshallow` to get the rest of its history."
_MERGE_TITLE = "The resolution of a merge. What the merge itself brings in is not under review"


@dataclass(frozen=True)
class RevisionRange:
    """The range of revisions that a local review covers."""

    base: str  # "" before the first commit
    head: str  # "" for the work tree or the index
    rules_from: str  # The rules files are read from this commit.
    title: str = ""  # set if the commit messages would not describe the change
    merged: tuple[str, ...] = ()  # A file that is the same as in one of these commits is not the user's work.


class Repository:
    """The git repository that contains the folder in which the command was run."""

    def __init__(self, folder: Path, deadline: Deadline) -> None:
        env = {**os.environ, "GIT_OPTIONAL_LOCKS": "0"}
        try:
            git_in_folder = Git(folder, env, deadline)
            self.root = Path(os.fsdecode(git_in_folder("rev-parse", "--show-toplevel")).removesuffix("\n"))
        except GitError as error:
            raise UsageError(f"Run this inside a git repository ({error}).") from None
        # These are relative to where the command runs; a hook's GIT_INDEX_FILE is relative to the root.
        for name in env.keys() & {"GIT_DIR", "GIT_WORK_TREE"}:
            env[name] = str(folder / env[name])
        self.folder = folder
        self.git = Git(self.root, env, deadline)
        self.branches = Branches(self.git)

    def commit(self, revision: str) -> str:
        """Returns the commit that `revision` names, or ""."""
        return self.branches.commit(revision)

    def path(self, name: str) -> Path:
        """Returns where git keeps its file `name`. This also works in a linked work tree."""
        return self.root / os.fsdecode(self.git("rev-parse", "--git-path", name)).removesuffix("\n")

    @functools.cached_property
    def state_folder(self) -> Path:
        """Returns the folder `.git/codex-review`, which all linked work trees share."""
        return self.root / os.fsdecode(self.git("rev-parse", "--git-common-dir")).removesuffix("\n") / "codex-review"

    def read_policy(self, otherwise: str = "HEAD") -> bytes | None:
        """Returns the policy file at the default branch's tip, or None. Raises a `GitError` if git cannot tell.

        If no default branch is known, as in a clone of one branch, the file comes from the revision `otherwise`.
        """
        tips = self.branches.policy_tips() or [self.commit(otherwise)]
        with tempfile.TemporaryDirectory() as fetched:  # A partial clone fetches what it lacks into here.
            borrow_objects(self.path("objects"), Path(fetched))
            git = self.git.with_env(GIT_OBJECT_DIRECTORY=fetched)
            for tip in tips:
                if tip and git.text("ls-tree", tip, "--", POLICY_FILE).split()[1:2] == ["blob"]:
                    return git("cat-file", "blob", f"{tip}:{POLICY_FILE}")
        return None

    def resolve_range(self, revisions: str | None, staged: bool = False, base: str | None = None) -> RevisionRange:
        """Works out what to review. Without `revisions` or `staged`, that is all the work since the branch left `base`.

        `base` defaults to the default branch. Raises a `UsageError` if a revision is not known.
        """
        if revisions:
            return self._parse_range(revisions)
        current = self.commit("HEAD")
        if staged:
            return self._staged_range(current)
        if base:
            tips = self.branches.tips_named(base)
            if not tips:
                raise self._history_error(f"Unknown branch: {base}.")
        elif not current:
            return RevisionRange(base="", head="", rules_from="")
        elif not (tips := self.branches.default_tips()):
            raise self._history_error(
                "Could not find a default branch (origin/HEAD, main or master). Name the base with --base BRANCH."
            )
        fork_point = self._fork_point(tips, [current, *self._merge_heads()])
        return RevisionRange(base=fork_point, head="", rules_from=self.branches.newest(tips)[0])

    def _parse_range(self, revisions: str) -> RevisionRange:
        if revisions.endswith("^!"):
            head = self._require_commit(revisions[:-2])
            parent = self.commit(f"{head}^")
            header = self.git.text("cat-file", "commit", head).partition("\n\n")[0]
            if not parent and "\nparent " in header:
                raise self._history_error(f"The parent of {revisions[:-2]} is not in this repository.")
            return RevisionRange(base=parent, head=head, rules_from=parent)
        first, *rest = re.split(r"(\.\.\.?)", revisions, maxsplit=1)
        base = self._require_commit(first or "HEAD")
        if not rest:
            return RevisionRange(base=base, head="", rules_from=base)
        dots, last = rest
        head = self._require_commit(last or "HEAD")
        if dots == "...":
            return RevisionRange(base=self._fork_point([base], [head]), head=head, rules_from=base)
        return RevisionRange(base=base, head=head, rules_from=base)

    def _staged_range(self, current: str) -> RevisionRange:
        if not (merging := self._merge_heads()):
            return RevisionRange(base=current, head="", rules_from=current)
        # git records what it made of the merge by itself, conflict markers included. Not every strategy does.
        if (automatic := self.path("AUTO_MERGE")).is_file():
            return RevisionRange(base=automatic.read_text().strip(), head="", rules_from=current, title=_MERGE_TITLE)
        return RevisionRange(base=current, head="", rules_from=current, title=_MERGE_TITLE, merged=tuple(merging))

    def _merge_heads(self) -> list[str]:
        """Returns the commits that an unfinished merge brings in."""
        if (heads := self.path("MERGE_HEAD")).is_file():
            return heads.read_text().split()
        return []

    def _require_commit(self, revision: str) -> str:
        if commit := self.commit(revision):
            return commit
        if os.path.lexists(self.folder / revision):
            raise UsageError(f"Unknown revision: {revision}. A path goes after `--`.")
        raise self._history_error(f"Unknown revision: {revision}.")

    def _fork_point(self, tips: Sequence[str], heads: Sequence[str]) -> str:
        if not (commit := self.branches.fork_point(tips, heads)):
            raise self._history_error("The two revisions have no common ancestor in this repository.")
        return commit

    def _history_error(self, message: str) -> UsageError:
        if self.git.text("rev-parse", "--is-shallow-repository") == "true":
            return UsageError(f"{message} {_SHALLOW_ADVICE}")
        return UsageError(message)

    def with_object_folder(self, objects: Path) -> Git:
        """Returns a `Git` that reads the repository's objects but writes new ones to the folder `objects`."""
        borrow_objects(self.path("objects"), objects)
        return self.git.with_env(GIT_OBJECT_DIRECTORY=str(objects))


def borrow_objects(source: Path, target: Path) -> None:
    """Makes the git objects in the folder `source` readable from the folder `target`."""
    (target / "info").mkdir(parents=True, exist_ok=True)
    (target / "info/alternates").write_bytes(os.fsencode(source) + b"\n")
