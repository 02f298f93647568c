"""Finds the default branch of the user's repository, and the commit at which a branch left it."""

import functools
from collections.abc import Iterable, Sequence

from reviewer.git.command import Git, GitError, decode

_MAIN_NAMES = ("main", "master")
_MAIN_REMOTES = ("upstream", "origin")  # In a fork's checkout, `upstream` is the team's repository.


class Branches:
    """Looks up the branches and revisions of the user's repository."""

    def __init__(self, git: Git) -> None:
        self._git = git

    def commit(self, revision: str) -> str:
        """Returns the commit that `revision` names, or ""."""
        return self._query("rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}")

    @property
    def current(self) -> str:
        """Returns the name of the branch that is checked out, or ""."""
        return self._query("symbolic-ref", "-q", "HEAD").removeprefix("refs/heads/")

    def setting(self, name: str) -> str:
        """Returns a value from git's configuration, or ""."""
        return self._query("config", "--get", name)

    @functools.cached_property
    def remotes(self) -> list[str]:
        """Returns the remotes that may have the team's branches, with the most authoritative first."""
        remotes = self._git.text("remote").split()
        return [name for name in _MAIN_REMOTES if name in remotes] or remotes

    @functools.cached_property
    def _base_remotes(self) -> list[str]:
        """Returns `remotes`, and then the remotes that the current branch and the local default branch track."""
        refs = [f"refs/heads/{name}" for name in (self.current, *_MAIN_NAMES) if name]
        tracked = self._git.text("for-each-ref", "--format=%(upstream:remotename)", *refs).split()
        return list(dict.fromkeys([*self.remotes, *tracked]))

    def _published_defaults(self, remotes: Sequence[str]) -> list[str]:
        """Returns the default branch's tip on each remote, as it was last fetched."""
        tips = []
        for remote in remotes:
            if tip := self._first_commit(f"refs/remotes/{remote}/{name}" for name in ("HEAD", *_MAIN_NAMES)):
                tips.append(tip)
        return tips

    def _local_default(self) -> str:
        if tip := self._first_commit(f"refs/heads/{name}" for name in _MAIN_NAMES):
            return tip
        return self.commit(f"refs/heads/{self.setting('init.defaultBranch')}")

    def default_tips(self) -> list[str]:
        """Returns the tips of the default branch.

        The local branch counts only if no remote has one, because it may be behind or hold the user's unpushed work.
        """
        if published := self._published_defaults(self._base_remotes):
            return published
        if local := self._local_default():
            return [local]
        return []

    def policy_tips(self) -> list[str]:
        """Returns the commits in which to look for the policy, in order.

        The local default branch comes last, so that a team's first policy applies as soon as it is committed. A
        tracked remote may be a contributor's fork, so its policy does not replace that of `upstream` or `origin`.
        """
        tips = self.newest(self._published_defaults(self.remotes))
        tips += [tip for tip in self.newest(self.default_tips()) if tip not in tips]
        local = self._local_default()
        if local and local not in tips and local in self.newest([*tips, local]):
            tips.append(local)
        return tips

    def tips_named(self, branch: str) -> list[str]:
        """Returns the branch's tips here and on the remotes. Any of them may be behind the others."""
        names = [branch, f"{branch}@{{upstream}}"]
        for remote in self._base_remotes:
            names.append(f"refs/remotes/{remote}/{branch}")
        commits = [self.commit(name) for name in names]
        return [commit for commit in commits if commit]

    def newest(self, commits: Sequence[str]) -> list[str]:
        """Returns those of the commits that are not an ancestor of another, in their order."""
        distinct = list(dict.fromkeys(commits))
        if len(distinct) < 2:
            return distinct
        independent = self._git.text("merge-base", "--independent", *distinct).split()
        return [commit for commit in distinct if commit in independent]

    def fork_point(self, tips: Sequence[str], heads: Sequence[str]) -> str:
        """Returns the last commit that a merge of `heads` shares with any of `tips`, or ""."""
        shared = []
        for tip in dict.fromkeys(tips):
            if commit := self._query("merge-base", tip, *heads):
                shared.append(commit)
        return next(iter(self.newest(shared)), "")

    def _first_commit(self, revisions: Iterable[str]) -> str:
        for revision in revisions:
            if commit := self.commit(revision):
                return commit
        return ""

    def _query(self, *args: str) -> str:
        """Returns git's output, or "" if git found nothing. Raises a `GitError` if git was stopped."""
        done = self._git.attempt(*args)
        if done.code < 0:
            raise GitError("git timed out or was stopped")
        if done.code:
            return ""
        return decode(done.stdout).strip()
