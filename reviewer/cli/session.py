"""This module holds what every command needs: its settings, its engines, and a way to print its result."""

import functools
import os
import re
import time
from argparse import Namespace
from pathlib import Path

from reviewer.changes.local_exclusions import LocalExclusions
from reviewer.cli.api_keys import JUDGE_KEY, OPENAI_KEY, SERVER_KEY, KeyVariables, choose_key_variables, read_key
from reviewer.cli.screen import Screen
from reviewer.config.policy import apply_policy
from reviewer.config.settings import Settings, read_settings
from reviewer.domain.merge_decision import MergeDecision, decide_merge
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
            raise MissingKeyError("OPENAI_BASE_URL is set, but OPENAI_API_KEY is not.", advice=_SERVER_KEY_ADVICE)
        try:
            make_agent("codex", "", None)
        except ReviewError:
            if has_key:
                return
            cause = "No model is available: OPENAI_API_KEY is not set, and codex is not installed or not logged in."
            raise MissingKeyError(cause, advice=_ENGINE_CHOICES) from None
        self.settings = apply_policy(self.settings.model_copy(update={"engine": "codex"}), self._policy)

    def create_engines(self, *, prefer_subscription: bool = False, conversation: Path | None = None) -> Engines:
        """Creates the engines that review and verify, and prints which models they use and who pays."""
        self.choose_engine(prefer_subscription=prefer_subscription)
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

    def finish(self, result: RunResult, repository_url: str = "") -> int:
        """Prints the result in the chosen format, writes the result files, and returns the exit code."""
        seconds = time.monotonic() - self.started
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
        if self.args.command in ("diff", "pr") and not self.args.dry_run:
            for file in result_files(self.settings):
                file.write(result, seconds)
        if result.error:
            self.screen.stop_spinner()
            self.screen.print_to_stderr(terminal.failure(result.error))
            return 3
        # Only the flag affects the exit code. The policy's `fail_on` is for the commit status.
        if threshold := getattr(self.args, "fail_on", None):
            return self._report_merge_decision(decide_merge(result, threshold))
        return 0

    def get_advice(self, error: ReviewError) -> str:
        """Returns the advice to print for an error.

        The usual advice about keys names OPENAI_API_KEY, which is not sent to a server that a flag names.
        """
        keys = self._keys
        has_custom_server = keys.reviewer == SERVER_KEY or keys.judge == JUDGE_KEY
        is_about_key = isinstance(error, MissingKeyError | InvalidKeyError) and error.advice not in (
            _ENGINE_CHOICES,
            _SERVER_KEY_ADVICE,
        )
        if not (is_about_key and has_custom_server):
            return error.advice
        advice = f"Set `{keys.reviewer}` to the API key for the review"
        if keys.judge:
            advice += f", and `{keys.judge}` to the API key for verification"
        return f"{advice}. `{OPENAI_KEY}` is sent only to OpenAI or to `OPENAI_BASE_URL`."

    def _report_merge_decision(self, decision: MergeDecision) -> int:
        """Returns the exit code for `--fail-on`, and explains it where the list of findings does not."""
        if not decision.is_reviewed:
            self.screen.print_message(
                "--fail-on cannot pass, because this commit has not been completely reviewed.", "red"
            )
            return 3
        for record in decision.blocking:
            if record.state != "open":  # It is listed as closed, so explain why it still counts.
                self.screen.print_message(
                    f"{record.id} still counts for --fail-on: {phrases.describe_decision(record)}", "yellow"
                )
        return 0 if decision.may_merge else 1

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
