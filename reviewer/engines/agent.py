"""What Codex and Claude Code share: an installed program, on its own login, as reviewer or writer."""

import json
import os
import re
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Literal
from uuid import UUID

from pydantic import BaseModel

from reviewer import process
from reviewer.core.errors import (
    ERROR_CLASSES,
    GITHUB_TOKEN_NAME,
    BadConfigError,
    BadOutputError,
    ErrorClass,
    NotLoggedInError,
    ReviewError,
    quotable,
)
from reviewer.core.mask import without
from reviewer.core.usage import Usage
from reviewer.engines.protocol import Gate, Grant, Request
from reviewer.retry import out_of_time
from reviewer.storage import write_atomically

EFFORTS = ("low", "medium", "high", "xhigh", "max")
CHECK_SECONDS = 30
_UNKNOWN_OPTION = re.compile(r"error: (unexpected argument|unknown (option|configuration field))", re.IGNORECASE)
_WITHHELD = re.compile(
    # These would bill a key instead of the subscription.
    r"OPENAI_.*|CODEX_API_KEY|CODEX_REVIEW_.*|CLAUDE_CODE_API_KEY_.*"
    r"|ANTHROPIC_(API_KEY|AUTH_TOKEN|CUSTOM_HEADERS|PROFILE|IDENTITY_TOKEN.*|FEDERATION_.*)"
    # GitHub's tokens, the action's inputs, and what a git hook or a calling Claude Code passes down.
    rf"|{GITHUB_TOKEN_NAME.pattern}|INPUT_.*|GIT_.*|CLAUDECODE|CLAUDE_CODE_EFFORT_LEVEL"
)


class _Saved(BaseModel):
    """Stored user data: a later release reads every earlier version."""

    version: Literal[1]
    engine: str
    id: UUID
    used: Usage = Usage()  # so far, since both programs report a resumed conversation's running total


class Conversation:
    """A reviewer's conversation, kept across runs. The program has the turns; `file` says which they are."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self.saved: _Saved | None = None
        try:
            self.saved = _Saved.model_validate_json(file.read_bytes())
        except FileNotFoundError:
            pass
        except (OSError, ValueError):
            raise self.unusable("cannot be read, or is from a newer release") from None

    def save(self, engine: str, conversation_id: str, used: Usage) -> None:
        self.saved = _Saved(version=1, engine=engine, id=UUID(conversation_id), used=used)
        try:
            write_atomically(self.file, f"{self.saved.model_dump_json()}\n".encode())
        except OSError:
            raise self.unusable("cannot be written") from None

    def unusable(self, why: str) -> ReviewError:
        advice = "Use another `--session` name, or delete that file to start afresh."
        return BadConfigError(f"The session `{self.file}` {why}.", advice=advice)


@dataclass(frozen=True)
class Turn:
    """One run of the program."""

    folder: Path
    writes: bool
    instructions: Path
    schema: Path
    spare: Path  # an empty folder
    keep: bool  # whether the program stores the conversation
    resume: str | None


@dataclass(frozen=True)
class Outcome:
    answer: str = ""
    failure: str = ""  # from the program's error event only: a good answer may quote any message
    used: Usage | None = None
    conversation_id: str = ""


class Agent(ABC):
    name: str
    notes: Sequence[str] = ()
    default_model: ClassVar[str]
    subscription: ClassVar[str]
    package: ClassVar[str]
    login_command: ClassVar[str]
    variables: ClassVar[Mapping[str, str]] = {}
    failures: ClassVar[Mapping[ErrorClass, str]]  # the first pattern that matches decides
    gives_up_at_once: ClassVar[tuple[str, ...]] = ()  # the program has already retried any other failure
    lost_conversation: ClassVar[str]

    def __init__(self, model: str, effort: str | None, conversation: Conversation | None = None) -> None:
        self.model = model or self.default_model
        self.effort = effort or "high"
        self.payer = self.subscription
        self.parallel = 4
        if conversation:  # it takes one turn at a time
            self.parallel = 1
        self._conversation = conversation
        self._checked = False
        if self.effort not in EFFORTS:
            raise BadConfigError(f"`effort` is not valid: `{self.name}` takes {', '.join(EFFORTS)}.")
        if conversation and conversation.saved and conversation.saved.engine != self.name:
            raise conversation.unusable(f"belongs to `{quotable(conversation.saved.engine)}`, not to `{self.name}`")

    @abstractmethod
    def _who_pays(self) -> str | None:
        """None when the program is not logged in."""

    @abstractmethod
    def _arguments(self, turn: Turn) -> list[str]: ...

    @abstractmethod
    def _outcome(self, events: list[dict[str, Any]]) -> Outcome: ...

    def _input(self, turn: Turn, text: bytes) -> bytes:
        return text

    def check_login(self) -> None:
        payer = self._who_pays()
        if payer is None:
            raise NotLoggedInError(f"`{self.name}` is not logged in.", advice=self._login_advice())
        self.payer, self._checked = payer, True

    def ask(self, request: Request, gate: Gate) -> str:
        folder = None
        if request.tree:
            folder = request.tree.export()
        return self._work(request, folder, gate, self._conversation, writes=False)

    def edit(self, request: Request, folder: Path, gate: Gate) -> str:
        """Like `ask`, but the program may change the files in `folder`. Always a fresh conversation."""
        return self._work(request, folder, gate, conversation=None, writes=True)

    def _work(
        self, request: Request, folder: Path | None, gate: Gate, conversation: Conversation | None, *, writes: bool
    ) -> str:
        if not self._checked:
            self.check_login()
        resume = None
        if conversation and conversation.saved:
            resume = str(conversation.saved.id)
        instructions, text = request.instructions.encode(errors="replace"), request.input.encode(errors="replace")
        with tempfile.TemporaryDirectory(prefix="codex-review-") as name:
            scratch = Path(name).resolve()
            turn = Turn(
                folder=(folder or scratch / "empty").resolve(),
                writes=writes,
                instructions=scratch / "rules.md",
                schema=scratch / "schema.json",
                spare=scratch / "empty",
                keep=conversation is not None,
                resume=resume,
            )
            turn.spare.mkdir()
            turn.instructions.write_bytes(instructions)
            turn.schema.write_text(json.dumps(request.schema))
            return gate(len(instructions) + len(text), lambda grant: self._send(turn, text, conversation, grant))

    def _send(self, turn: Turn, text: bytes, conversation: Conversation | None, grant: Grant) -> str:
        done = self._run(self._arguments(turn), cwd=turn.folder, stdin=self._input(turn, text), seconds=grant.seconds)
        if done.timed_out:
            raise out_of_time()
        if conversation and done.code and self.lost_conversation in done.stderr:
            raise conversation.unusable(f"names a conversation that `{self.name}` no longer has")
        events = filter(None, map(json_object, done.stdout.split(b"\n")))
        outcome = self._outcome(list(events))
        if outcome.used:
            before = Usage()
            if conversation and conversation.saved:
                before = conversation.saved.used
            grant.record(self._charged(outcome.used, before))
            # The program may not have stored a conversation whose first turn failed.
            if conversation and (conversation.saved or not outcome.failure):
                conversation.save(self.name, outcome.conversation_id, outcome.used)
        if outcome.failure or done.code:
            raise self._error(outcome.failure or last_words(done), turn)
        if json_object(outcome.answer) is None:
            raise BadOutputError(f"`{self.name}` ended without a structured answer.")
        return outcome.answer

    def _charged(self, total: Usage, before: Usage) -> Usage:
        if total.total < before.total:  # the program began its count again
            before = Usage()
        cost = total.cost_usd
        if cost is not None:
            cost -= before.cost_usd or 0
        used = Usage(
            total.input_tokens - before.input_tokens,
            total.cached_tokens - before.cached_tokens,
            total.output_tokens - before.output_tokens,
            cost,
        )
        if self.payer == self.subscription:
            return replace(used, cost_usd=0.0, subscription_tokens=used.total)
        return replace(used, cost_usd=self._cost(used))

    def _cost(self, used: Usage) -> float | None:
        return used.cost_usd

    def _error(self, message: str, turn: Turn) -> ReviewError:
        for name, value in os.environ.items():
            if re.search("TOKEN|KEY|SECRET", name):
                message = without(value, message)
        cause = f"`{self.name}` failed: {quotable(message)}"
        kind, advice = self._class_of(message), ""
        if kind == "not_logged_in":
            advice = self._login_advice()
        elif kind == "unavailable":
            advice = f"Check the provider's status page, and that `{self.name}` works by itself."
        elif kind == "too_large" and turn.resume:
            advice = "Use another `--session` name: this conversation may be full."
        final = turn.writes or not any(words in message for words in self.gives_up_at_once)
        return ERROR_CLASSES[kind](cause, advice=advice, final=final)

    def _class_of(self, message: str) -> ErrorClass:
        for kind, pattern in self.failures.items():
            if re.search(pattern, message, re.IGNORECASE):
                return kind
        return "unavailable"

    def _login_advice(self) -> str:
        return f"Log in with `{self.login_command}`."

    def _run(
        self,
        arguments: Sequence[str],
        *,
        cwd: Path | None = None,
        stdin: bytes = b"",
        seconds: float = CHECK_SECONDS,
        variables: Mapping[str, str] | None = None,
    ) -> process.Finished:
        """Without `cwd` it runs in an empty folder, where no repository's settings apply."""
        env = {name: value for name, value in os.environ.items() if not _WITHHELD.fullmatch(name)}
        env |= {**self.variables, **(variables or {})}
        # A relative entry would find a program among the reviewed files.
        env["PATH"] = os.pathsep.join(entry for entry in os.get_exec_path() if Path(entry).is_absolute())
        with tempfile.TemporaryDirectory(prefix="codex-review-") as empty:
            try:
                command = [self.name, *arguments]
                done = process.run(command, cwd=cwd or Path(empty), env=env, stdin=stdin, seconds=seconds)
            except (FileNotFoundError, PermissionError):
                advice = f"Install it with `npm install -g {self.package}`. {self._login_advice()}"
                raise NotLoggedInError(f"`{self.name}` is not installed.", advice=advice) from None
        if done.code and _UNKNOWN_OPTION.match(last_words(done)):
            cause = f"This release of `{self.name}` does not fit: {quotable(last_words(done))}"
            advice = f"Update it with `npm install -g {self.package}@latest`, and codex-pr-reviewer too."
            raise BadConfigError(cause, advice=advice)
        return done


def json_object(text: str | bytes) -> dict[str, Any] | None:
    try:
        value = json.loads(text)
    except ValueError:
        return None
    if not isinstance(value, dict):
        return None
    return value


def last_words(done: process.Finished) -> str:
    """Why a program ended without an error event. Its log comes first, and usage hints may follow."""
    lines = done.stderr.strip().splitlines() or [f"it ended with exit code {done.code}"]
    for line in lines:
        if line.lower().startswith("error"):
            return line
    return lines[-1]
