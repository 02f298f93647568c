"""Runs checks, hooks and git commands in the user's checkout.

Checks and hooks may run the writer's code. So no command gets a model's key, and a command that gets GitHub's token
runs no hook.
"""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from reviewer.git.command import GitError, decode, with_settings
from reviewer.support import process
from reviewer.support.errors import GITHUB_TOKEN_NAME, sanitize_message
from reviewer.support.mask import mask

_MAX_OUTPUT_CHARACTERS = 12_000
_BYTES_SEARCHED_FOR_SECRETS = 500_000  # far more than is shown, because a secret that is cut in two is not recognised
_NO_HOOKS = [("core.hooksPath", os.devnull), ("core.fsmonitor", "false")]
_MODEL_KEY_NAME = re.compile(
    r"(.*_)?(OPENAI|CODEX|ANTHROPIC|CLAUDE|GEMINI|OPENROUTER|BEDROCK)(_.*)?_(KEY|TOKEN|HEADERS)|INPUT_.*_KEY"
)


class CommandResult(NamedTuple):
    """The exit code and output of a check, a hook or a git command."""

    code: int
    output: str  # the end of it, with secrets masked


class CommandRunner:
    """Runs commands in one checkout. Only `git_with_token` passes on any credential."""

    def __init__(self, root: Path, seconds: float, credentials: Sequence[tuple[str, str]] = ()) -> None:
        """`seconds` limits each check and hook. `credentials` are the git settings for fetching and pushing."""
        self._root = root
        self._seconds = seconds
        self._credentials = credentials
        self._env = _without_keys(os.environ)

    def check(self, command: str) -> CommandResult:
        """Runs a --check or --guard command in a shell."""
        finished = process.run(
            ["sh", "-c", command], cwd=self._root, env=self._env, seconds=self._seconds, merge_stderr=True
        )
        result = _mask_result(finished)
        if finished.timed_out:
            return result._replace(output=f"{result.output}\n[stopped at the time limit]")
        return result

    def has_syntax_error(self, command: str) -> bool:
        """Returns True if the shell cannot parse the command."""
        return process.run(["sh", "-n", "-c", command], env=self._env).code != 0

    def hook(self, file: Path, *args: str, stdin: str) -> CommandResult:
        """Runs a git hook."""
        command = ["sh", "-c", '"$0" "$@"', str(file), *args]  # like git, a shell also runs a script that lacks `#!`
        return _mask_result(self._run_in_terminal(command, self._env, stdin=stdin, seconds=self._seconds))

    def commit(self, index: Path, message: str, options: Sequence[str]) -> CommandResult:
        """Commits the index file `index`, with the user's hooks. The result's code is 1 if a hook refuses."""
        command = ["git", "commit", "--quiet", "--cleanup=whitespace", "--file=-", *options]
        env = self._env | {"GIT_INDEX_FILE": str(index)}
        result = _mask_result(self._run_in_terminal(command, env, stdin=message, seconds=self._seconds))
        if result.code not in (0, 1):
            raise _git_error("commit", result)
        return result

    def amend_without_hooks(self, index: Path) -> None:
        """Replaces the files of the last commit with those in the index file `index`."""
        env = with_settings(self._env, _NO_HOOKS) | {"GIT_INDEX_FILE": str(index)}
        self._run_git(("commit", "--quiet", "--amend", "--no-edit", "--allow-empty"), env)

    def git_with_hooks(self, *args: str) -> str:
        """Runs git as the user would, and returns its output."""
        return self._run_git(args, self._env)

    def git_without_hooks(self, *args: str, settings: Sequence[tuple[str, str]]) -> str:
        """Runs git with these further settings and without hooks, and returns its output."""
        return self._run_git(args, with_settings(self._env, [*settings, *_NO_HOOKS]))

    def git_with_token(self, *args: str) -> str:
        """Runs git with GitHub's token and without hooks, and returns its output."""
        return self.git_without_hooks(*args, settings=self._credentials)

    def _run_git(self, args: Sequence[str], env: Mapping[str, str]) -> str:
        """Returns the output unmasked, because it is parsed and never shown."""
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
            cwd=self._root,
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
    output = mask(decode(finished.stdout[-_BYTES_SEARCHED_FOR_SECRETS:]))
    return CommandResult(finished.code, output[-_MAX_OUTPUT_CHARACTERS:])


def _git_error(subcommand: str, result: CommandResult) -> GitError:
    output = " ".join(line for line in result.output.strip().split("\n") if not line.startswith("hint:"))
    cause = sanitize_message(output[-300:]).rstrip(".") or f"exit code {result.code}"
    return GitError(f"`git {subcommand}`: {cause}.")
