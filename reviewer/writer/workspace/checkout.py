"""Reads the user's checkout, switches and rebases it, and fetches and pushes.

Nothing here resets, cleans, stashes or force-pushes.
"""

import functools
import os
import re

from reviewer.git.command import GitError, decode
from reviewer.git.repository import Repository
from reviewer.support.errors import UsageError
from reviewer.writer.errors import format_names
from reviewer.writer.workspace.runner import CommandResult, CommandRunner

_LIST_CHANGED_PATHS = ("diff", "--name-only", "--no-renames", "--no-ext-diff", "--ignore-submodules=dirty", "-z")


class Checkout:
    """The user's working tree. Whatever may run a hook or needs the token goes through `runner`."""

    def __init__(self, repository: Repository, runner: CommandRunner) -> None:
        self.repository = repository
        self.root = repository.root
        self.git = repository.git
        self.runner = runner

    @property
    def head(self) -> str:
        """The commit at HEAD, or "" before the first commit."""
        return self.repository.commit("HEAD")

    @property
    def branch(self) -> str:
        """The current branch, or "" if HEAD is detached."""
        return self.repository.branches.current

    def tip(self, branch: str) -> str:
        """Returns the commit of a local branch, or "" if there is no such branch."""
        return self.repository.commit(f"refs/heads/{branch}")

    @functools.cached_property
    def empty_tree(self) -> str:
        """The id of the empty tree, which depends on the repository's hash function."""
        return self.git.text("mktree")

    def tree_of(self, commit: str) -> str:
        """Returns a revision for the commit's tree, or the empty tree if `commit` is empty."""
        if not commit:
            return self.empty_tree
        return f"{commit}^{{tree}}"

    def has_tree(self, commit: str, tree: str) -> bool:
        """Returns True if the repository has `commit`, and its tree has this id."""
        if not (tree and self.repository.commit(commit)):
            return False
        return self.git.text("rev-parse", self.tree_of(commit)) == tree

    def is_ancestor(self, commit: str, descendant: str) -> bool:
        """Returns True if `commit` is `descendant` or is in its history."""
        return self.git.attempt("merge-base", "--is-ancestor", commit, descendant).code == 0

    def merge_base(self, first: str, second: str) -> str:
        """Returns the last commit that two commits share, or ""."""
        return self.repository.branches.fork_point([first], [second])

    def recent_subjects(self) -> str:
        """Returns the subjects of the latest commits, as examples for the writer."""
        return decode(self.git.attempt("log", "-15", "--no-merges", "--no-show-signature", "--format=%s").stdout)

    def has_recent_sign_offs(self) -> bool:
        """Returns True if one of the latest commits has a `Signed-off-by` line."""
        return b"\nSigned-off-by: " in self.git.attempt("log", "-15", "--no-show-signature", "--format=%B").stdout

    def first_subject(self, since: str) -> str:
        """Returns the subject of the first commit after `since`."""
        listing = ("log", "--reverse", "--first-parent", "--no-show-signature", "--format=%s", f"{since}..HEAD")
        return self.git.text(*listing).partition("\n")[0]

    def list_paths(self, *args: str, stdin: bytes = b"") -> set[str]:
        """Runs a git command that lists paths with `-z`, and returns them."""
        return {os.fsdecode(path) for path in self.git(*args, stdin=stdin).split(b"\0")[:-1]}

    def tracked_paths(self) -> set[str]:
        """Returns the paths in the index."""
        return self.list_paths("ls-files", "-z")

    def untracked_paths(self) -> set[str]:
        """Returns the untracked paths that are not ignored. A nested repository counts as one path."""
        return {path.removesuffix("/") for path in self.list_paths("ls-files", "-z", "-o", "--exclude-standard")}

    def ignored_paths(self) -> set[str]:
        """Returns the ignored paths. A wholly ignored folder counts as one path, and ends in a slash."""
        return self.list_paths("ls-files", "-z", "-o", "-i", "--exclude-standard", "--directory")

    def paths_changed_since(self, since: str, *options: str) -> set[str]:
        """Returns the tracked paths that differ from the commit `since`, staged or not."""
        listing = (*_LIST_CHANGED_PATHS, *options)
        tree = self.tree_of(since)
        return self.list_paths(*listing, tree, "--") | self.list_paths(*listing, "--cached", tree, "--")

    def uncommitted_paths(self) -> set[str]:
        """Returns the modified and the untracked paths."""
        return self.paths_changed_since(self.head) | self.untracked_paths()

    def committed_since(self, commit: str) -> set[str]:
        """Returns the paths that differ between `commit` and HEAD."""
        return self.list_paths(*_LIST_CHANGED_PATHS, commit, "HEAD", "--")

    def modified_files(self) -> set[str]:
        """Returns the tracked files that differ from HEAD. Submodules are left out: they differ after any switch."""
        return self.paths_changed_since(self.head, "--ignore-submodules=all")

    def added_in(self, commit: str) -> set[str]:
        """Returns the paths that `commit` has and HEAD lacks."""
        return self.list_paths(*_LIST_CHANGED_PATHS, "--diff-filter=A", "HEAD", commit, "--")

    def moved_submodules(self) -> set[str]:
        """Returns the submodules that are checked out at another commit than the index names."""
        return self.list_paths(*_LIST_CHANGED_PATHS) - self.list_paths(*_LIST_CHANGED_PATHS, "--ignore-submodules=all")

    def missing_submodules(self) -> set[str]:
        """Returns the submodules that are not checked out."""
        rows = self.list_paths("ls-files", "--stage", "-z")
        paths = {row.partition("\t")[2] for row in rows if row.startswith("160000 ")}
        return {path for path in paths if not (self.root / path / ".git").exists()}

    def require_clean(self) -> None:
        """Raises `UsageError` if a tracked file is modified.

        Untracked files may stay, because they are neither shown to the writer nor committed.
        """
        # In a fresh clone, git would otherwise read every file again for each diff.
        self.git.attempt("update-index", "-q", "--refresh")
        if edited := self.modified_files():
            raise UsageError(f"Commit your changes first: {format_names(edited)}. Or stash them: git stash -u")

    def switch(self, *target: str) -> None:
        """Runs `git switch`, unless that could lose edits or commits."""
        self.require_clean()
        if not self.branch and not self.git("for-each-ref", "--count=1", "--contains=HEAD"):
            raise UsageError("HEAD has commits that are on no branch. Keep them first: git switch -c NAME")
        self.runner.git_with_hooks("switch", "--quiet", "--no-overwrite-ignore", *target)

    def rebase(self, since: str, onto: str) -> set[str]:
        """Moves the commits after `since` onto another commit. If files conflict, it undoes that and returns them."""
        command = ("rebase", "--quiet", "--merge", "--no-autostash", "--onto", onto, since)
        settings = [("rebase.updateRefs", "false"), ("rerere.enabled", "false")]
        try:
            self.runner.git_without_hooks(*command, settings=settings)
        except (GitError, KeyboardInterrupt):
            conflicts = self.list_paths(*_LIST_CHANGED_PATHS, "--diff-filter=U")
            self.git.attempt("rebase", "--abort")
            if not conflicts:
                raise
            return conflicts
        return set()

    def remote_tip(self, remote: str, branch: str) -> str:
        """Returns the commit of `branch` on the remote, or "" if there is no such branch."""
        listing = self.runner.git_with_token("ls-remote", remote, f"refs/heads/{branch}")
        found = re.search(rf"(?m)^([0-9a-f]+)\trefs/heads/{re.escape(branch)}$", listing)
        return found[1] if found else ""

    def fetch(self, remote: str, branch: str) -> str:
        """Fetches `branch` and returns its commit."""
        self.runner.git_with_token("fetch", "--quiet", remote, f"refs/heads/{branch}")
        return self.repository.commit("FETCH_HEAD")

    def run_pre_push_hook(self, remote: str, branch: str) -> CommandResult:
        """Runs the pre-push hook, if there is one.

        The hook may run the writer's code, so it runs separately from the push, which has the token.
        """
        hook = self.root / self.runner.git_with_hooks("rev-parse", "--git-path", "hooks/pre-push").splitlines()[-1]
        if not os.access(hook, os.X_OK):
            return CommandResult(0, "")
        commit = self.head
        ref = f"refs/heads/{branch}"
        url = self.git.text("ls-remote", "--get-url", remote)
        remote_commit = self.remote_tip(remote, branch) or "0" * len(commit)
        update = f"{ref} {commit} {ref} {remote_commit}\n"  # what git gives the hook
        return self.runner.hook(hook, remote, url, stdin=update)

    def push(self, remote: str, branch: str, commit: str) -> None:
        """Pushes `commit` to `branch`, without running hooks."""
        self.runner.git_with_token("push", "--quiet", "--no-follow-tags", remote, f"{commit}:refs/heads/{branch}")
