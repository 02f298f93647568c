"""The base class of the `codex` and `claude` engines, which run an installed program with its own login."""

import json
import os
import re
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

from reviewer.domain.usage import Usage
from reviewer.engines.agents.session import SessionFile
from reviewer.engines.protocol import Allowance, Request, Scheduler
from reviewer.support import process
from reviewer.support.errors import (
    GITHUB_TOKEN_NAME,
    BadConfigError,
    BadOutputError,
    NotLoggedInError,
    ReviewError,
    TooLargeError,
    UnavailableError,
    sanitize_message,
)
from reviewer.support.mask import mask_value
from reviewer.support.retry import time_limit_error

EFFORTS = ("low", "medium", "high", "xhigh", "max")
CHECK_SECONDS = 30
_UNKNOWN_OPTION = re.compile(r"error: (unexpected argument|unknown (option|configuration field))", re.IGNORECASE)
_WITHHELD_VARIABLES = re.compile(
    # These would bill a key instead of the subscription.
    r"OPENAI_.*|CODEX_API_KEY|CODEX_REVIEW_.*|CLAUDE_CODE_API_KEY_.*"
    r"|ANTHROPIC_(API_KEY|AUTH_TOKEN|CUSTOM_HEADERS|PROFILE|IDENTITY_TOKEN.*|FEDERATION_.*)"
    # GitHub's tokens, the action's inputs, and what a git hook or a calling Claude Code passes down.
    rf"|{GITHUB_TOKEN_NAME.pattern}|INPUT_.*|GIT_.*|CLAUDECODE|CLAUDE_CODE_EFFORT_LEVEL"
)


class ConversationLost(BadConfigError):
    """The program no longer has the conversation that it was asked to resume."""


@dataclass(frozen=True)
class Invocation:
    """The input for one run of the program."""

    folder: Path
    may_edit: bool
    input: bytes
    instructions_file: Path
    schema_file: Path
    temp_folder: Path  # empty at the start
    session: SessionFile | None  # without one, the program does not store the conversation

    @property
    def resume_id(self) -> str | None:
        """The id of the conversation to resume, or None to start a new one."""
        if self.session and self.session.saved:
            return str(self.session.saved.id)
        return None


@dataclass(frozen=True)
class AgentOutput:
    """What one run of the program reported."""

    answer: str = ""
    error_message: str = ""  # taken only from the program's error event, because a good answer may quote any message
    usage: Usage | None = None
    conversation_id: str = ""


class Agent(ABC):
    """An engine that runs a coding agent, as reviewer or writer. Each subclass knows one program's flags and output."""

    name: str
    notes: Sequence[str] = ()
    default_model: ClassVar[str]
    subscription: ClassVar[str]
    npm_package: ClassVar[str]
    login_command: ClassVar[str]
    environment: ClassVar[Mapping[str, str]] = {}
    error_patterns: ClassVar[Mapping[type[ReviewError], str]]  # the first pattern that matches decides
    retryable_messages: ClassVar[tuple[str, ...]] = ()  # the program has already retried every other failure
    missing_conversation_message: ClassVar[str]

    def __init__(self, model: str, effort: str | None, session: SessionFile | None = None) -> None:
        self.model = model or self.default_model
        self.effort = effort or "high"
        self.payer = self.subscription
        self.parallel = 1 if session else 4  # a conversation takes one message at a time
        self._session = session
        self._is_login_checked = False
        if self.effort not in EFFORTS:
            raise BadConfigError(f"`effort` is not valid: `{self.name}` takes {', '.join(EFFORTS)}.")
        if session and session.saved and session.saved.engine != self.name:
            raise session.make_error(f"belongs to `{sanitize_message(session.saved.engine)}`, not to `{self.name}`")

    def check_login(self) -> None:
        """Sets `payer` from the program's login. Raises `NotLoggedInError` if it has none."""
        payer = self._find_payer()
        if payer is None:
            raise NotLoggedInError(f"`{self.name}` is not logged in.", advice=self._login_advice())
        self.payer = payer
        self._is_login_checked = True

    def ask(self, request: Request, scheduler: Scheduler) -> str:
        """Returns the program's answer. It may read an exported copy of the request's tree."""
        folder = request.tree.export() if request.tree else None
        return self._invoke(request, scheduler, folder=folder, session=self._session, may_edit=False)

    def edit(self, request: Request, folder: Path, scheduler: Scheduler, session: SessionFile | None = None) -> str:
        """Lets the program change the files in `folder`, and returns its answer.

        It continues the conversation in `session`, or starts another if the program no longer has that one.
        """
        try:
            return self._invoke(request, scheduler, folder=folder, session=session, may_edit=True)
        except ConversationLost:
            return self._invoke(request, scheduler, folder=folder, session=None, may_edit=True)

    @abstractmethod
    def _find_payer(self) -> str | None:
        """Returns who pays for the program's requests, or None if it is not logged in."""

    @abstractmethod
    def _build_arguments(self, invocation: Invocation) -> list[str]:
        """Returns the program's command-line arguments."""

    @abstractmethod
    def _parse_events(self, events: list[dict[str, Any]]) -> AgentOutput:
        """Reads the JSON objects that the program printed."""

    def _build_stdin(self, invocation: Invocation) -> bytes:
        return invocation.input

    def _calculate_cost(self, usage: Usage) -> float | None:
        """Returns what an API key is billed for this usage."""
        return usage.cost_usd

    def _invoke(
        self,
        request: Request,
        scheduler: Scheduler,
        *,
        folder: Path | None,
        session: SessionFile | None,
        may_edit: bool,
    ) -> str:
        if not self._is_login_checked:
            self.check_login()
        instructions = request.instructions.encode(errors="replace")
        with tempfile.TemporaryDirectory(prefix="codex-review-") as name:
            scratch = Path(name).resolve()
            invocation = Invocation(
                folder=(folder or scratch / "empty").resolve(),
                may_edit=may_edit,
                input=request.input.encode(errors="replace"),
                instructions_file=scratch / "rules.md",
                schema_file=scratch / "schema.json",
                temp_folder=scratch / "empty",
                session=session,
            )
            invocation.temp_folder.mkdir()
            invocation.instructions_file.write_bytes(instructions)
            invocation.schema_file.write_text(json.dumps(request.schema))
            size = len(instructions) + len(invocation.input)
            return scheduler(size, lambda allowance: self._send(invocation, allowance))

    def _send(self, invocation: Invocation, allowance: Allowance) -> str:
        """Runs the program once, records its usage and returns its answer."""
        session = invocation.session
        result = self._run(
            self._build_arguments(invocation),
            cwd=invocation.folder,
            stdin=self._build_stdin(invocation),
            seconds=allowance.seconds,
        )
        if result.timed_out:
            raise time_limit_error()
        if session and result.code and self.missing_conversation_message in result.stderr:
            error = session.make_error(f"refers to a conversation that `{self.name}` no longer has")
            raise ConversationLost(error.cause, advice=error.advice)
        events = [event for line in result.stdout.split(b"\n") if (event := parse_json_object(line))]
        output = self._parse_events(events)
        if output.usage:
            earlier = session.saved.used if session and session.saved else Usage()
            allowance.record_usage(self._usage_since(earlier, total=output.usage))
            # The program may not have stored a conversation whose first turn failed.
            if session and output.conversation_id and (session.saved or not output.error_message):
                session.save(self.name, output.conversation_id, output.usage)
        if output.error_message or result.code:
            raise self._to_error(output.error_message or find_error_line(result), invocation)
        if parse_json_object(output.answer) is None:
            raise BadOutputError(f"`{self.name}` ended without a structured answer.")
        return output.answer

    def _usage_since(self, earlier: Usage, total: Usage) -> Usage:
        """Returns the usage of the latest run, given the conversation's totals before and after it."""
        if total.total < earlier.total:  # the program has restarted its count
            earlier = Usage()
        cost = total.cost_usd
        if cost is not None:
            cost -= earlier.cost_usd or 0
        usage = Usage(
            input_tokens=total.input_tokens - earlier.input_tokens,
            cached_tokens=total.cached_tokens - earlier.cached_tokens,
            output_tokens=total.output_tokens - earlier.output_tokens,
            cost_usd=cost,
        )
        if self.payer == self.subscription:
            return replace(usage, cost_usd=0.0, subscription_tokens=usage.total)
        return replace(usage, cost_usd=self._calculate_cost(usage))

    def _to_error(self, message: str, invocation: Invocation) -> ReviewError:
        for name, value in os.environ.items():
            if re.search("TOKEN|KEY|SECRET", name):
                message = mask_value(value, message)
        error_class = self._classify_error(message)
        advice = ""
        if error_class is NotLoggedInError:
            advice = self._login_advice()
        elif error_class is UnavailableError:
            advice = f"Check the provider's status page, and that `{self.name}` works when you run it yourself."
        elif error_class is TooLargeError and invocation.resume_id and invocation.may_edit:
            advice = "Resume the run: the writer then starts a new conversation."
        elif error_class is TooLargeError and invocation.resume_id:
            advice = "Use another `--session` name: this conversation may have filled the model's context window."
        # A failed edit may already have changed files, so it is never repeated.
        may_retry = not invocation.may_edit and any(text in message for text in self.retryable_messages)
        return error_class(f"`{self.name}` failed: {sanitize_message(message)}", advice=advice, final=not may_retry)

    def _classify_error(self, message: str) -> type[ReviewError]:
        for error_class, pattern in self.error_patterns.items():
            if re.search(pattern, message, re.IGNORECASE):
                return error_class
        return UnavailableError

    def _login_advice(self) -> str:
        return f"Log in with `{self.login_command}`."

    def _run(
        self,
        arguments: Sequence[str],
        *,
        cwd: Path | None = None,
        stdin: bytes = b"",
        seconds: float = CHECK_SECONDS,
        environment: Mapping[str, str] | None = None,
    ) -> process.ProcessResult:
        """Runs the program. Without `cwd` it runs in an empty folder, where no repository's settings apply."""
        env = {name: value for name, value in os.environ.items() if not _WITHHELD_VARIABLES.fullmatch(name)}
        env |= {**self.environment, **(environment or {})}
        # A relative entry would find a program among the reviewed files.
        env["PATH"] = os.pathsep.join(entry for entry in os.get_exec_path() if Path(entry).is_absolute())
        with tempfile.TemporaryDirectory(prefix="codex-review-") as empty:
            try:
                command = [self.name, *arguments]
                result = process.run(command, cwd=cwd or Path(empty), env=env, stdin=stdin, seconds=seconds)
            except (FileNotFoundError, PermissionError):
                advice = f"Install it with `npm install -g {self.npm_package}`. {self._login_advice()}"
                raise NotLoggedInError(f"`{self.name}` is not installed.", advice=advice) from None
        if result.code and _UNKNOWN_OPTION.match(find_error_line(result)):
            cause = (
                f"The installed version of `{self.name}` is not supported: {sanitize_message(find_error_line(result))}"
            )
            advice = f"Update it with `npm install -g {self.npm_package}@latest`, and update codex-pr-reviewer too."
            raise BadConfigError(cause, advice=advice)
        return result


def parse_json_object(text: str | bytes) -> dict[str, Any] | None:
    """Returns the JSON object that the text holds, or None if it holds anything else."""
    try:
        value = json.loads(text)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def find_error_line(result: process.ProcessResult) -> str:
    """Returns the line of standard error that says why a program failed, among its logs and usage hints."""
    lines = result.stderr.strip().splitlines() or [f"it ended with exit code {result.code}"]
    for line in lines:
        if line.lower().startswith("error"):
            return line
    return lines[-1]
