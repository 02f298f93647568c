"""The user's checkout, and the commands that run in it. Nothing here resets, cleans, stashes or forces."""

import fcntl
import functools
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from reviewer import process
from reviewer.core.errors import GITHUB_TOKEN_NAME, UsageError, quotable
from reviewer.core.mask import mask
from reviewer.git.command import GitError, decode
from reviewer.git.local import Repository
from reviewer.git.remote import with_settings
from reviewer.handoff.report import some_of

_OUTPUT_CHARACTERS = 12_000
_MASKED_BYTES = 500_000  # far more than is kept, since a secret that is cut in two is no longer recognised
_NO_HOOKS = [("core.hooksPath", os.devnull), ("core.fsmonitor", "false")]
_MODEL_KEY_NAME = re.compile(
    r"(.*_)?(OPENAI|CODEX|ANTHROPIC|CLAUDE|GEMINI|OPENROUTER|BEDROCK)(_.*)?_(KEY|TOKEN|HEADERS)|INPUT_.*_KEY"
)
_DIFFERING_PATHS = ("diff", "--name-only", "--no-renames", "--no-ext-diff", "--ignore-submodules=dirty", "-z")


class Ran(NamedTuple):
    code: int
    output: str  # its end, masked


class Checkout:
    def __init__(self, repository: Repository, seconds: float, credentials: Sequence[tuple[str, str]] = ()) -> None:
        """`seconds` limits each check and hook. `credentials` are git settings for talking to the remote."""
        self.repository, self.root, self.git = repository, repository.root, repository.git
        self._seconds, self._credentials = seconds, list(credentials)
        self._env = _without_keys(os.environ)

    def lock(self) -> None:
        """Refuses a second run until this process has ended, however it ends."""
        file = self.root / self.git.text("rev-parse", "--git-dir") / "codex-review" / "running"
        file.parent.mkdir(exist_ok=True)
        try:
            fcntl.flock(os.open(file, os.O_RDWR | os.O_CREAT, 0o666), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError("Another `fix`, `ship` or `loop` is running in this checkout. Wait for it.") from None

    def notes_file(self, name: str) -> Path:
        return self.root / self.git.text("rev-parse", "--git-common-dir") / "codex-review" / f"{name}.json"

    @property
    def head(self) -> str:
        """Empty before the first commit."""
        return self.repository.commit("HEAD")

    @property
    def branch(self) -> str:
        return self.repository.branches.current

    def tip(self, branch: str) -> str:
        return self.repository.commit(f"refs/heads/{branch}")

    @functools.cached_property
    def empty_tree(self) -> str:
        return self.git.text("mktree")

    def tree_of(self, commit: str) -> str:
        """A name for the commit's tree, which is empty before the first commit."""
        if not commit:
            return self.empty_tree
        return f"{commit}^{{tree}}"

    def recent_subjects(self) -> str:
        return decode(self.git.attempt("log", "-15", "--no-merges", "--no-show-signature", "--format=%s").stdout)

    def has_recent_sign_offs(self) -> bool:
        return b"\nSigned-off-by: " in self.git.attempt("log", "-15", "--no-show-signature", "--format=%B").stdout

    def first_subject(self, since: str) -> str:
        """Of the commits after `since`."""
        listing = ("log", "--reverse", "--first-parent", "--no-show-signature", "--format=%s", f"{since}..HEAD")
        return self.git.text(*listing).partition("\n")[0]

    def paths(self, *args: str, stdin: bytes = b"") -> set[str]:
        """The paths that a git command lists with `-z`."""
        return set(map(os.fsdecode, self.git(*args, stdin=stdin).split(b"\0")[:-1]))

    def tracked(self) -> set[str]:
        return self.paths("ls-files", "-z")

    def untracked(self) -> set[str]:
        """Not the ignored ones. Another repository inside this one counts as one path."""
        return {path.removesuffix("/") for path in self.paths("ls-files", "-z", "-o", "--exclude-standard")}

    def ignored(self) -> set[str]:
        """A folder that is ignored whole counts as one path, and ends in a slash."""
        return self.paths("ls-files", "-z", "-o", "-i", "--exclude-standard", "--directory")

    def edited(self, since: str, *options: str) -> set[str]:
        """The tracked paths that differ from a commit, staged or not."""
        listing, tree = (*_DIFFERING_PATHS, *options), self.tree_of(since)
        return self.paths(*listing, tree, "--") | self.paths(*listing, "--cached", tree, "--")

    def uncommitted(self) -> set[str]:
        return self.edited(self.head) | self.untracked()

    def committed_since(self, commit: str) -> set[str]:
        return self.paths(*_DIFFERING_PATHS, commit, "HEAD", "--")

    def edited_files(self) -> set[str]:
        """Without submodules, which a mere switch of branches leaves at another commit."""
        return self.edited(self.head, "--ignore-submodules=all")

    def require_clean(self) -> None:
        """Untracked files may stay: they are neither shown to the writer nor committed."""
        self.git.attempt("update-index", "-q", "--refresh")  # or, in a fresh clone, each later diff reads every file
        if edited := self.edited_files():
            raise UsageError(f"Commit your changes first: {some_of(edited)}. Or put them aside: git stash -u")

    def switch(self, *target: str) -> None:
        self.require_clean()
        if not self.branch and not self.git("for-each-ref", "--count=1", "--contains=HEAD"):
            raise UsageError("HEAD has commits that are on no branch. Keep them first: git switch -c NAME")
        self.run("switch", "--quiet", "--no-overwrite-ignore", *target)

    def check(self, command: str) -> Ran:
        done = process.run(["sh", "-c", f"exec 2>&1\n{command}"], cwd=self.root, env=self._env, seconds=self._seconds)
        output = _end_of(done.stdout + done.stderr.encode())
        if done.timed_out:
            output += "\n[stopped at the time limit]"
        return Ran(done.code, output)

    def commit(self, index: Path, message: str, options: Sequence[str]) -> Ran:
        """Commits what `index` holds. The code is 1 if a hook refuses."""
        command = ["git", "commit", "--quiet", "--cleanup=whitespace", "--file=-", *options]
        ran = self._attempt(command, self._env | {"GIT_INDEX_FILE": str(index)}, message, self._seconds)
        if ran.code not in (0, 1):
            raise _failure("commit", ran)
        return ran

    def amend_without_hooks(self, index: Path) -> None:
        env = with_settings(self._env, _NO_HOOKS) | {"GIT_INDEX_FILE": str(index)}
        self._run(("commit", "--quiet", "--amend", "--no-edit", "--allow-empty"), env)

    def remote_tip(self, remote: str, branch: str) -> str:
        listing = self._run_online("ls-remote", remote, f"refs/heads/{branch}")
        found = re.search(rf"(?m)^([0-9a-f]+)\trefs/heads/{re.escape(branch)}$", listing)
        if not found:
            return ""
        return found[1]

    def fetch(self, remote: str, branch: str) -> str:
        self._run_online("fetch", "--quiet", remote, f"refs/heads/{branch}")
        return self.repository.commit("FETCH_HEAD")

    def ask_pre_push_hook(self, remote: str, branch: str) -> Ran:
        """The hook may run the writer's code, so it runs apart from the push, which has the token."""
        hook = self.root / self.run("rev-parse", "--git-path", "hooks/pre-push").splitlines()[-1]
        if not os.access(hook, os.X_OK):
            return Ran(0, "")
        commit, ref = self.head, f"refs/heads/{branch}"
        url = self.git.text("ls-remote", "--get-url", remote)
        update = f"{ref} {commit} {ref} {self.remote_tip(remote, branch) or '0' * len(commit)}\n"
        return self._attempt(["sh", "-c", '"$0" "$@"', str(hook), remote, url], self._env, update, self._seconds)

    def push(self, remote: str, branch: str, commit: str) -> None:
        self._run_online("push", "--quiet", "--no-follow-tags", remote, f"{commit}:refs/heads/{branch}")

    def run(self, *args: str) -> str:
        """git with the user's hooks, and without the token."""
        return self._run(args, self._env)

    def _run_online(self, *args: str) -> str:
        return self._run(args, with_settings(self._env, [*self._credentials, *_NO_HOOKS]))

    def _run(self, args: Sequence[str], env: Mapping[str, str]) -> str:
        ran = self._attempt(["git", *args], env)
        if ran.code:
            raise _failure(args[0], ran)
        return ran.output

    def _attempt(
        self, command: Sequence[str], env: Mapping[str, str], stdin: str = "", seconds: float | None = None
    ) -> Ran:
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
        return Ran(finished.code, _end_of(finished.stdout))


def _without_keys(environment: Mapping[str, str]) -> dict[str, str]:
    """Without GitHub's tokens and the models' keys, under whatever name they stand."""
    names = {name for name in environment if GITHUB_TOKEN_NAME.fullmatch(name) or _MODEL_KEY_NAME.fullmatch(name)}
    keys = {environment[name] for name in names if len(environment[name]) >= 12}  # a shorter one is a placeholder
    kept = {}
    for name, value in environment.items():
        if name not in names and value not in keys:
            kept[name] = value
    return kept


def _end_of(output: bytes) -> str:
    return mask(decode(output[-_MASKED_BYTES:]))[-_OUTPUT_CHARACTERS:]


def _failure(subcommand: str, ran: Ran) -> GitError:
    said = " ".join(row for row in ran.output.strip().split("\n") if not row.startswith("hint:"))
    return GitError(f"`git {subcommand}`: {quotable(said[-300:]).rstrip('.') or f'exit code {ran.code}'}.")
