"""Reads the user's checkout and runs commands in it. Nothing here resets, cleans, stashes or force-pushes."""

import fcntl
import functools
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from reviewer.git.command import GitError, decode, with_settings
from reviewer.git.repository import Repository
from reviewer.support import process
from reviewer.support.errors import GITHUB_TOKEN_NAME, UsageError, sanitize_message
from reviewer.support.mask import mask
from reviewer.writer.report import format_names

_MAX_OUTPUT_CHARACTERS = 12_000
_MASKED_BYTES = 500_000  # far more than is shown, because a secret that is cut in two is not recognised
_NO_HOOKS = [("core.hooksPath", os.devnull), ("core.fsmonitor", "false")]
_MODEL_KEY_NAME = re.compile(
    r"(.*_)?(OPENAI|CODEX|ANTHROPIC|CLAUDE|GEMINI|OPENROUTER|BEDROCK)(_.*)?_(KEY|TOKEN|HEADERS)|INPUT_.*_KEY"
)
_LIST_CHANGED_PATHS = ("diff", "--name-only", "--no-renames", "--no-ext-diff", "--ignore-submodules=dirty", "-z")


class CommandResult(NamedTuple):
    """The exit code and output of a check, a hook or a git command."""

    code: int
    output: str  # the end of it, with secrets masked


class Checkout:
    """The user's working tree. Checks and hooks run in it without GitHub's token or the models' keys."""

    def __init__(self, repository: Repository, seconds: float, credentials: Sequence[tuple[str, str]] = ()) -> None:
        """`seconds` limits each check and hook. `credentials` are the git settings for fetching and pushing."""
        self.repository = repository
        self.root = repository.root
        self.git = repository.git
        self._seconds = seconds
        self._credentials = list(credentials)
        self._env = _without_keys(os.environ)

    def lock(self) -> None:
        """Takes a lock that refuses a second run in this checkout until this process ends."""
        file = self.work_tree_file("running")
        file.parent.mkdir(exist_ok=True)
        try:
            fcntl.flock(os.open(file, os.O_RDWR | os.O_CREAT, 0o666), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(
                "Another `fix`, `ship` or `loop` is running in this checkout. Wait for it to end."
            ) from None

    def work_tree_file(self, name: str) -> Path:
        """Returns the path of a file under `.git/codex-review` that linked work trees do not share."""
        return self.root / self.git.text("rev-parse", "--git-dir") / "codex-review" / name

    def state_file(self, name: str) -> Path:
        """Returns the path of a saved state under `.git/codex-review`."""
        return self.root / self.git.text("rev-parse", "--git-common-dir") / "codex-review" / f"{name}.json"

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
        return (
            bool(tree and self.repository.commit(commit)) and self.git.text("rev-parse", self.tree_of(commit)) == tree
        )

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

    def modified_paths(self, since: str, *options: str) -> set[str]:
        """Returns the tracked paths that differ from the commit `since`, staged or not."""
        listing = (*_LIST_CHANGED_PATHS, *options)
        tree = self.tree_of(since)
        return self.list_paths(*listing, tree, "--") | self.list_paths(*listing, "--cached", tree, "--")

    def uncommitted_paths(self) -> set[str]:
        """Returns the modified and the untracked paths."""
        return self.modified_paths(self.head) | self.untracked_paths()

    def committed_since(self, commit: str) -> set[str]:
        """Returns the paths that differ between `commit` and HEAD."""
        return self.list_paths(*_LIST_CHANGED_PATHS, commit, "HEAD", "--")

    def modified_files(self) -> set[str]:
        """Returns the modified paths, except submodules, which differ after any switch of branches."""
        return self.modified_paths(self.head, "--ignore-submodules=all")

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
        self.git.attempt("update-index", "-q", "--refresh")  # or each diff in a fresh clone reads every file
        if edited := self.modified_files():
            raise UsageError(f"Commit your changes first: {format_names(edited)}. Or stash them: git stash -u")

    def switch(self, *target: str) -> None:
        """Runs `git switch`, unless that could lose edits or commits."""
        self.require_clean()
        if not self.branch and not self.git("for-each-ref", "--count=1", "--contains=HEAD"):
            raise UsageError("HEAD has commits that are on no branch. Keep them first: git switch -c NAME")
        self.run("switch", "--quiet", "--no-overwrite-ignore", *target)

    def rebase(self, since: str, onto: str) -> set[str]:
        """Moves the commits after `since` onto another commit. If files conflict, it undoes that and returns them."""
        env = with_settings(self._env, [*_NO_HOOKS, ("rebase.updateRefs", "false"), ("rerere.enabled", "false")])
        try:
            self._run(("rebase", "--quiet", "--merge", "--no-autostash", "--onto", onto, since), env)
        except (GitError, KeyboardInterrupt):
            conflicts = self.list_paths(*_LIST_CHANGED_PATHS, "--diff-filter=U")
            self.git.attempt("rebase", "--abort")
            if not conflicts:
                raise
            return conflicts
        return set()

    def has_syntax_error(self, command: str) -> bool:
        """Returns True if the shell cannot parse the command."""
        return process.run(["sh", "-n", "-c", command], env=self._env).code != 0

    def check(self, command: str) -> CommandResult:
        """Runs a --check or --guard command in a shell."""
        finished = process.run(
            ["sh", "-c", command], cwd=self.root, env=self._env, seconds=self._seconds, merge_stderr=True
        )
        result = _mask_result(finished)
        if finished.timed_out:
            return result._replace(output=f"{result.output}\n[stopped at the time limit]")
        return result

    def commit(self, index: Path, message: str, options: Sequence[str]) -> CommandResult:
        """Commits the index file `index`, with the user's hooks. The result's code is 1 if a hook refuses."""
        command = ["git", "commit", "--quiet", "--cleanup=whitespace", "--file=-", *options]
        env = self._env | {"GIT_INDEX_FILE": str(index)}
        result = _mask_result(self._run_in_terminal(command, env, stdin=message, seconds=self._seconds))
        if result.code not in (0, 1):
            raise _git_error("commit", result)
        return result

    def amend_without_hooks(self, index: Path) -> None:
        """Replaces the files of the last commit with those in `index`."""
        env = with_settings(self._env, _NO_HOOKS) | {"GIT_INDEX_FILE": str(index)}
        self._run(("commit", "--quiet", "--amend", "--no-edit", "--allow-empty"), env)

    def remote_tip(self, remote: str, branch: str) -> str:
        """Returns the commit of `branch` on the remote, or "" if there is no such branch."""
        listing = self._run_remote("ls-remote", remote, f"refs/heads/{branch}")
        found = re.search(rf"(?m)^([0-9a-f]+)\trefs/heads/{re.escape(branch)}$", listing)
        return found[1] if found else ""

    def fetch(self, remote: str, branch: str) -> str:
        """Fetches `branch` and returns its commit."""
        self._run_remote("fetch", "--quiet", remote, f"refs/heads/{branch}")
        return self.repository.commit("FETCH_HEAD")

    def run_pre_push_hook(self, remote: str, branch: str) -> CommandResult:
        """Runs the pre-push hook, if there is one.

        The hook may run the writer's code, so it runs separately from the push, which has the token.
        """
        hook = self.root / self.run("rev-parse", "--git-path", "hooks/pre-push").splitlines()[-1]
        if not os.access(hook, os.X_OK):
            return CommandResult(0, "")
        commit = self.head
        ref = f"refs/heads/{branch}"
        url = self.git.text("ls-remote", "--get-url", remote)
        remote_commit = self.remote_tip(remote, branch) or "0" * len(commit)
        update = f"{ref} {commit} {ref} {remote_commit}\n"  # what git gives the hook
        command = ["sh", "-c", '"$0" "$@"', str(hook), remote, url]
        return _mask_result(self._run_in_terminal(command, self._env, stdin=update, seconds=self._seconds))

    def push(self, remote: str, branch: str, commit: str) -> None:
        """Pushes `commit` to `branch`, without running hooks."""
        self._run_remote("push", "--quiet", "--no-follow-tags", remote, f"{commit}:refs/heads/{branch}")

    def run(self, *args: str) -> str:
        """Runs git with the user's hooks and without the token, and returns its output."""
        return self._run(args, self._env)

    def _run_remote(self, *args: str) -> str:
        """Runs git with the token and without hooks."""
        return self._run(args, with_settings(self._env, [*self._credentials, *_NO_HOOKS]))

    def _run(self, args: Sequence[str], env: Mapping[str, str]) -> str:
        """The output is parsed and never shown, so it is not masked."""
        finished = self._run_in_terminal(["git", *args], env)
        if finished.code:
            raise _git_error(args[0], _mask_result(finished))
        return os.fsdecode(finished.stdout)

    def _run_in_terminal(
        self, command: Sequence[str], env: Mapping[str, str], *, stdin: str = "", seconds: float | None = None
    ) -> process.ProcessResult:
        """Runs git or a hook in the user's terminal, where it may ask for a passphrase."""
        finished = process.run(
            command,
            cwd=self.root,
            env=env,
            stdin=stdin.encode(),
            seconds=seconds,
            merge_stderr=True,
            keep_terminal=True,
        )
        if finished.timed_out:
            raise GitError("A git hook did not end within --timeout-minutes.")
        return finished


def _without_keys(environment: Mapping[str, str]) -> dict[str, str]:
    """Returns the environment without GitHub's tokens, the models' keys, or any copy of them."""
    names = {name for name in environment if GITHUB_TOKEN_NAME.fullmatch(name) or _MODEL_KEY_NAME.fullmatch(name)}
    keys = {environment[name] for name in names if len(environment[name]) >= 12}  # a shorter one is a placeholder
    return {name: value for name, value in environment.items() if name not in names and value not in keys}


def _mask_result(finished: process.ProcessResult) -> CommandResult:
    output = mask(decode(finished.stdout[-_MASKED_BYTES:]))
    return CommandResult(finished.code, output[-_MAX_OUTPUT_CHARACTERS:])


def _git_error(subcommand: str, result: CommandResult) -> GitError:
    output = " ".join(line for line in result.output.strip().split("\n") if not line.startswith("hint:"))
    cause = sanitize_message(output[-300:]).rstrip(".") or f"exit code {result.code}"
    return GitError(f"`git {subcommand}`: {cause}.")
