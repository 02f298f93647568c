"""Holds what every command needs: its settings, its engines, and a way to print its result."""

import functools
import os
import re
import time
from argparse import Namespace
from pathlib import Path

from reviewer.changes.local.exclusions import LocalExclusions
from reviewer.cli.api_keys import JUDGE_KEY, OPENAI_KEY, SERVER_KEY, KeyVariables, choose_key_variables, read_key
from reviewer.cli.screen import Screen
from reviewer.config.policy import apply_policy
from reviewer.config.settings import Settings, read_settings
from reviewer.domain.decision import Role
from reviewer.domain.merge_decision import decide_merge
from reviewer.domain.result import Failed, RunResult
from reviewer.engines.choose import AGENT_ENGINES, Engines, make_agent, make_engines
from reviewer.git.command import GitError
from reviewer.report import json_output, markdown, phrases, terminal
from reviewer.report.result_files import result_files
from reviewer.review.reviewer import Reviewer
from reviewer.support.errors import (
    BadConfigError,
    InvalidKeyError,
    MissingKeyError,
    ReviewError,
    UsageError,
    as_review_error,
)
from reviewer.support.logs import show_debug_log
from reviewer.support.retry import Deadline

_ENGINE_CHOICES = """Choose one of these:
  an OpenAI API key:       export OPENAI_API_KEY=sk-...
  a ChatGPT subscription:  npm install -g @openai/codex && codex login
  a Claude subscription:   add --engine claude
  a local model:           add --engine chat --base-url http://localhost:8080/v1 --model NAME
  no model, only preview:  add --dry-run"""
_SERVER_KEY_ADVICE = (
    "Set `OPENAI_API_KEY` to that server's key. If the server takes no key, add `--engine chat`. "
    "To send the code to your own Codex login instead, add `--engine codex`."
)
_AFTER_ERROR = "The staged changes have no complete review. When the problem above is solved, commit again."
_AFTER_FINDING = "Fix the findings and stage the fix. If a finding is wrong, dismiss it and commit again:"
_SKIP_HOOK = """To commit without a review:
  SKIP=codex-review git commit   # with pre-commit
  git commit --no-verify         # with any other hook; this skips all checks"""


class CommandSession:
    """Holds the state of one run of a command: the parsed flags, the settings, the terminal and a scratch folder."""

    def __init__(self, args: Namespace, scratch: Path) -> None:
        self.args = args
        self.scratch = scratch
        self.screen = Screen(is_verbose=bool(self._get_flag("verbose")))
        if self._get_flag("verbose"):
            show_debug_log()
        self.started = time.monotonic()
        self._policy: bytes | None = None
        self._is_engine_chosen = False
        self._missing_key: MissingKeyError | None = None  # It is raised only if a model is needed.

    @functools.cached_property
    def settings(self) -> Settings:
        """Returns the settings from the flags and the environment. Raises `UsageError` if one is invalid."""
        values = {name: value for name, value in vars(self.args).items() if name in Settings.model_fields}
        values["exclude"] = "\n".join(values.get("exclude") or [])
        values["base_url"] = self._get_flag("base_url") or os.environ.get("OPENAI_BASE_URL")
        values["openai_api_key"] = read_key(self._keys.reviewer)
        values["verify_api_key"] = read_key(self._keys.judge)
        settings, error = read_settings(values)
        if error:
            raise UsageError(re.sub(r"`(\w+)`", lambda name: self._name_source(name[1]), error.cause))
        for file in result_files(settings):
            try:
                file.check()
            except OSError as failure:
                raise UsageError(f"Cannot write {file.path}: {failure.strerror}.") from None
        return settings

    @property
    def _keys(self) -> KeyVariables:
        return choose_key_variables(self._get_flag("base_url"), self._get_flag("verify_base_url"))

    def _get_flag(self, name: str) -> str:
        """Returns a flag's value, or "" if it was not given or the command has no such flag."""
        return (getattr(self.args, name, None) or "").strip()

    def _name_source(self, setting: str) -> str:
        """Returns the flag or environment variable that a setting came from."""
        variables = {"openai_api_key": self._keys.reviewer, "verify_api_key": self._keys.judge}
        if not self._get_flag("base_url"):
            variables["base_url"] = "OPENAI_BASE_URL"
        return variables.get(setting, f"--{setting.replace('_', '-')}")

    @property
    def timeout_seconds(self) -> float:
        """Returns the value of `--timeout-minutes` in seconds."""
        return self.settings.timeout_minutes * 60

    @property
    def role(self) -> Role:
        """Returns whether a person or a coding agent runs this command. The command must have `--as-writer`."""
        return Role.WRITER if self.args.as_writer or os.environ.get("CLAUDECODE") else Role.PERSON

    def apply_policy(self, content: bytes | None) -> None:
        """Merges the repository's policy file into the settings. Call it before anything is sent to a model."""
        self.settings = apply_policy(self.settings, content)
        self._policy = content

    def read_local_exclusions(self, root: Path) -> LocalExclusions:
        """Reads the exclusions in the working tree's policy file, and prints the new ones. Call `apply_policy` first.

        The settings stay as they are, because a review that is posted must not use these exclusions.
        """
        exclusions = LocalExclusions(root, self.settings.exclude)
        exclusions.read()
        if note := exclusions.describe():
            self.screen.print_message(note, "yellow")
        return exclusions

    def apply_local_exclusions(self, root: Path) -> LocalExclusions:
        """Does what `read_local_exclusions` does, and adds them to the settings. Use it only if nothing is posted."""
        exclusions = self.read_local_exclusions(root)
        self.settings = self.settings.model_copy(update={"exclude": exclusions.patterns})
        return exclusions

    def choose_engine(self, *, prefer_subscription: bool = False) -> None:
        """Chooses between an API key and a logged-in codex, without importing an SDK.

        Nothing is chosen if `--engine` or `--base-url` was given: code meant for that server must not go elsewhere.
        For the same reason, codex is never chosen while `OPENAI_BASE_URL` is set.
        """
        if self._is_engine_chosen or self._get_flag("engine") or self._get_flag("base_url"):
            return
        self._is_engine_chosen = True
        has_key = bool(self.settings.openai_api_key.get_secret_value())
        has_server = bool(self.settings.base_url)
        if has_key and (has_server or not prefer_subscription):
            return
        if has_server:
            cause = "OPENAI_BASE_URL is set, but the key for it is missing: OPENAI_API_KEY is not set."
            self._missing_key = MissingKeyError(cause, advice=_SERVER_KEY_ADVICE)
            return
        try:
            make_agent("codex", "", None)
        except ReviewError:
            if not has_key:
                cause = "No model is available: OPENAI_API_KEY is not set, and codex is not installed or not logged in."
                self._missing_key = MissingKeyError(cause, advice=_ENGINE_CHOICES)
            return
        self.settings = apply_policy(self.settings.model_copy(update={"engine": "codex"}), self._policy)

    def create_engines(self, *, prefer_subscription: bool = False, conversation: Path | None = None) -> Engines:
        """Creates the engines that review and verify, and prints which models they use and who pays."""
        self.choose_engine(prefer_subscription=prefer_subscription)
        if self._missing_key:
            raise self._missing_key
        if conversation and self.settings.engine not in AGENT_ENGINES:
            raise UsageError("--session needs a logged-in agent. Add --engine codex or --engine claude.")
        engines = make_engines(self.settings, conversation)
        # The verifying engine is named only if it differs from the reviewing one.
        for role, engine in zip(("Reviewer", "Verifier"), dict.fromkeys(engines), strict=False):
            payment = ". No API key is sent."
            if engine.payer:
                payment = f", paid by {engine.payer}"
            self.screen.print_message(f"{role}: {engine.name}, {engine.model}{payment}", "dim")
        return engines

    def create_reviewer(self, engines: Engines | None = None) -> Reviewer:
        """Creates a reviewer. If `engines` is not given, they are created only when the review needs a model."""
        self.choose_engine()
        get_engines = functools.cache(lambda: engines or self.create_engines())
        return Reviewer(
            self.settings, lambda _: get_engines(), Deadline(self.timeout_seconds), self.screen.show_progress
        )

    def finish(self, result: RunResult, repository_url: str = "", *, cannot_pass: str = "") -> int:
        """Prints the result in the chosen format, writes the result files, and returns the exit code.

        `cannot_pass` is a reason why `--fail-on` must fail whatever the findings are.
        """
        seconds = time.monotonic() - self.started
        self._print_result(result, repository_url, seconds)
        has_written_files = self._write_result_files(result, seconds)
        if result.error or not has_written_files:
            return self._fail_commit(_AFTER_ERROR, exit_code=3)
        # Only the flag affects the exit code. The policy's `fail_on` is for the commit status.
        threshold = getattr(self.args, "fail_on", None)
        if not threshold:
            return 0
        decision = decide_merge(result, threshold)
        if not decision.is_reviewed:
            cannot_pass = "--fail-on cannot pass, because this commit has not been completely reviewed."
        if cannot_pass:
            self.screen.print_message(cannot_pass, "red")
            return self._fail_commit(_AFTER_ERROR, exit_code=3)
        if decision.may_merge:
            return 0
        for record in decision.blocking:
            if record.state != "open":  # It is listed as closed, so explain why it still counts.
                reason = phrases.describe_decision(record)
                self.screen.print_message(f"{record.id} still counts for --fail-on: {reason}", "yellow")
        dismiss_commands = [f'  codex-review dismiss {record.id} "REASON"' for record in decision.blocking]
        return self._fail_commit("\n".join([_AFTER_FINDING, *dismiss_commands]), exit_code=1)

    def _fail_commit(self, advice: str, *, exit_code: int) -> int:
        """Returns the exit code. `diff --staged` runs as a commit hook, so it first prints what the user can do."""
        if getattr(self.args, "staged", False):
            self.screen.print_message(f"{advice}\n{_SKIP_HOOK}")
        return exit_code

    def _print_result(self, result: RunResult, repository_url: str, seconds: float) -> None:
        report = result.report
        if result.error:
            result.error.advice = self.get_advice(result.error)
        has_text_to_show = result.status != "failed" or report.findings.all or report.coverage.unread
        match getattr(self.args, "format", "text"):
            case "json":
                self.screen.write(json_output.as_json(result, seconds))
            case "sarif":
                self.screen.write(json_output.as_sarif(result))
            case "markdown":
                self.screen.write(markdown.full_report(result, repository_url=repository_url, seconds=seconds))
            case _ if has_text_to_show:
                self.screen.print_result(terminal.render(result, wrap=self.screen.is_terminal, seconds=seconds))
        if result.error:
            self.screen.stop_spinner()
            self.screen.print_to_stderr(terminal.failure(result.error))

    def _write_result_files(self, result: RunResult, seconds: float) -> bool:
        """Writes the files of `--json-path` and `--sarif-path`. If that fails, it says why and returns False."""
        if self.args.command not in ("diff", "pr") or self.args.dry_run:
            return True
        for file in result_files(self.settings):
            try:
                file.write(result, seconds)
            except OSError as failure:
                self.screen.print_message(f"Cannot write {file.path}: {failure.strerror}.", "red")
                return False
        return True

    def get_advice(self, error: ReviewError) -> str:
        """Returns the advice to print for an error.

        The usual advice about keys names OPENAI_API_KEY, which is not sent to a server that a flag names.
        """
        keys = self._keys
        has_custom_server = keys.reviewer == SERVER_KEY or keys.judge == JUDGE_KEY
        lacks_key = isinstance(error, MissingKeyError) and not self._missing_key  # That one has its own advice.
        has_wrong_key = isinstance(error, InvalidKeyError) and error.advice == error.default_advice
        if not (has_custom_server and (lacks_key or has_wrong_key)):
            return error.advice
        advice = f"Set `{keys.reviewer}` to the API key for the review"
        if keys.judge:
            advice += f", and `{keys.judge}` to the API key for verification"
        return f"{advice}. `{OPENAI_KEY}` is sent only to OpenAI or to `OPENAI_BASE_URL`."

    def fail(self, error: Exception) -> int:
        """Prints an error as a failed result, and returns the exit code."""
        return self.finish(Failed(to_review_error(error)))


def to_review_error(error: Exception) -> ReviewError:
    """Converts any exception to a `ReviewError`. Errors from git and the file system count as configuration errors."""
    if isinstance(error, GitError):
        return BadConfigError(f"git failed: {error}", advice="Fix the problem that git reports, and try again.")
    if isinstance(error, OSError) and error.strerror:
        return BadConfigError(f"{error.filename or 'A file'}: {error.strerror}.", advice="Fix that and try again.")
    return as_review_error(error)
