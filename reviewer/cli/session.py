"""What the commands share: settings from flags and the policy, the choice of engine, and showing a review."""

import functools
import os
import re
import time
from argparse import Namespace
from pathlib import Path

from reviewer.cli.keys import JUDGE_KEY, OPENAI_KEY, SERVER_KEY, KeyNames, key_in, key_names
from reviewer.cli.screen import Screen
from reviewer.core.errors import BadConfigError, InvalidKeyError, MissingKeyError, ReviewError, UsageError, classified
from reviewer.core.gate import MergeDecision, decide_merge
from reviewer.core.policy import with_policy
from reviewer.core.result import Failed, RunResult
from reviewer.core.settings import Settings, read_settings
from reviewer.engines.choose import PROGRAMS, Engines, make_agent, make_engines
from reviewer.git.command import GitError
from reviewer.logs import show_debug_log
from reviewer.report import data, markdown, terminal, words
from reviewer.report.files import result_files
from reviewer.retry import Deadline
from reviewer.review.reviewer import Reviewer

_WAYS = """Pick one:
  an OpenAI API key:       export OPENAI_API_KEY=sk-...
  a ChatGPT subscription:  npm install -g @openai/codex && codex login
  a Claude subscription:   add --engine claude
  a local model:           add --engine chat --base-url http://localhost:8080/v1 --model NAME
  no model, just to look:  add --dry-run"""


class Session:
    def __init__(self, args: Namespace, scratch: Path) -> None:
        self.args, self.scratch = args, scratch
        self.screen = Screen(is_verbose=bool(self._flag("verbose")))
        if self._flag("verbose"):
            show_debug_log()
        self.started = time.monotonic()
        self._policy: bytes | None = None
        self._is_engine_chosen = False

    @functools.cached_property
    def settings(self) -> Settings:
        given = {name: value for name, value in vars(self.args).items() if name in Settings.model_fields}
        given["exclude"] = "\n".join(given.get("exclude") or [])
        given["base_url"] = self._flag("base_url") or os.environ.get("OPENAI_BASE_URL")
        given["openai_api_key"] = key_in(self._keys.reviewer)
        given["verify_api_key"] = key_in(self._keys.judge)
        settings, error = read_settings(given)
        if error:
            raise UsageError(re.sub(r"`(\w+)`", lambda name: self._as_typed(name[1]), error.cause))
        for file in result_files(settings):
            try:
                file.check()
            except OSError as failure:
                raise UsageError(f"Cannot write {file.path}: {failure.strerror}.") from None
        return settings

    @property
    def _keys(self) -> KeyNames:
        return key_names(self._flag("base_url"), self._flag("verify_base_url"))

    def _flag(self, name: str) -> str:
        """Returns "" if it is not given, or the command has no such flag."""
        return (getattr(self.args, name, None) or "").strip()

    def _as_typed(self, setting: str) -> str:
        """The flag or the variable that a setting came from."""
        variables = {"openai_api_key": self._keys.reviewer, "verify_api_key": self._keys.judge}
        if not self._flag("base_url"):
            variables["base_url"] = "OPENAI_BASE_URL"
        return variables.get(setting, f"--{setting.replace('_', '-')}")

    @property
    def seconds(self) -> float:
        return self.settings.timeout_minutes * 60

    def use_policy(self, content: bytes | None) -> None:
        """Call this before anything is sent to a model."""
        self.settings = with_policy(self.settings, content)
        self._policy = content

    def choose_engine(self, prefer_subscription: bool = False) -> None:
        """Settles `settings.engine`, without importing an SDK. Code meant for `--base-url` goes nowhere else."""
        if self._is_engine_chosen or self._flag("engine") or self._flag("base_url"):
            return
        self._is_engine_chosen = True
        has_key = bool(self.settings.openai_api_key.get_secret_value())
        if has_key and not prefer_subscription:
            return
        try:
            make_agent("codex", "", None)
        except ReviewError:
            if has_key:
                return
            cause = "There is no OPENAI_API_KEY, and no logged-in codex."
            raise MissingKeyError(cause, advice=_WAYS) from None
        self.settings = with_policy(self.settings.model_copy(update={"engine": "codex"}), self._policy)

    def engines(self, prefer_subscription: bool = False, conversation: Path | None = None) -> Engines:
        self.choose_engine(prefer_subscription)
        if conversation and self.settings.engine not in PROGRAMS:
            raise UsageError("--session needs a logged-in codex, or --engine claude.")
        engines = make_engines(self.settings, conversation)
        for role, engine in zip(("Reviewer", "Judge"), dict.fromkeys(engines), strict=False):
            payment = ". No API key is sent."
            if engine.payer:
                payment = f", paid by {engine.payer}"
            self.screen.say(f"{role}: {engine.name}, {engine.model}{payment}", "dim")
        return engines

    def reviewer(self, engines: Engines | None = None) -> Reviewer:
        """Without `engines`, they are made only when the review turns out to need a model."""
        self.choose_engine()
        made = functools.cache(lambda: engines or self.engines())
        return Reviewer(self.settings, lambda _: made(), Deadline(self.seconds), self.screen.progress)

    def finish(self, result: RunResult, repository_url: str = "") -> int:
        """Prints the result in the chosen format, writes the result files, and returns the exit code."""
        seconds = time.monotonic() - self.started
        report = result.report
        if result.error:
            result.error.advice = self.advice(result.error)
        match getattr(self.args, "format", "text"):
            case "json":
                self.screen.write(data.as_json(result, seconds))
            case "sarif":
                self.screen.write(data.as_sarif(result))
            case "markdown":
                self.screen.write(markdown.full_report(result, repository_url=repository_url, seconds=seconds))
            case _ if result.status != "failed" or report.findings.all or report.coverage.unread:
                self.screen.show(terminal.render(result, wrap=self.screen.wraps, seconds=seconds))
        if self.args.command in ("diff", "pr") and not self.args.dry_run:
            for file in result_files(self.settings):
                file.write(result, seconds)
        if result.error:
            self.screen.stop()
            self.screen.aside(terminal.failure(result.error))
            return 3
        if threshold := getattr(self.args, "fail_on", None):  # the policy's never decides an exit code
            return self._exit_code(decide_merge(result, threshold))
        return 0

    def advice(self, error: ReviewError) -> str:
        """The usual advice on a key names OPENAI_API_KEY, which would not reach a server that a flag names."""
        keys = self._keys
        names_a_server = keys.reviewer == SERVER_KEY or keys.judge == JUDGE_KEY
        if not isinstance(error, MissingKeyError | InvalidKeyError) or error.advice == _WAYS or not names_a_server:
            return error.advice
        advice = f"Set `{keys.reviewer}` to the reviewer's key"
        if keys.judge:
            advice += f", and `{keys.judge}` to the judge's"
        return f"{advice}. `{OPENAI_KEY}` goes only to OpenAI, or to `OPENAI_BASE_URL`."

    def _exit_code(self, decision: MergeDecision) -> int:
        if not decision.is_reviewed:
            self.screen.say("This commit has no complete review, so it does not pass --fail-on.", "red")
            return 3
        for record in decision.blocking:
            if record.state != "open":  # it looks settled, so say why it is not
                self.screen.say(f"{record.id} does not pass --fail-on: {words.describe_decision(record)}", "yellow")
        return int(not decision.may_merge)

    def fail(self, error: Exception) -> int:
        return self.finish(Failed(local_failure(error)))


def local_failure(error: Exception) -> ReviewError:
    if isinstance(error, GitError):
        return BadConfigError(f"git failed: {error}", advice="Correct what git names, and try again.")
    if isinstance(error, OSError) and error.strerror:
        return BadConfigError(f"{error.filename or 'A file'}: {error.strerror}.", advice="Correct that.")
    return classified(error)
