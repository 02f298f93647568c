"""What a handoff did, as it goes: the report that it ends with, and the notes that let it go on after a stop."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, PrivateAttr

from reviewer.engines.protocol import Usage
from reviewer.errors import ReviewError, UsageError
from reviewer.review.result import Finding


class Stop(Exception):
    """Nothing broke, but a person must decide: exit code 1."""


class CheckRun(NamedTuple):
    command: str
    kind: str  # check or guard
    passed: bool
    output: str


@dataclass
class Round:
    head: str
    findings: list[Finding]  # those that this review raised, each with its latest fate


@dataclass
class Report:
    status: Literal["done", "stopped", "failed"] = "done"
    message: str = ""
    error: ReviewError | None = None
    go_on: str = ""  # the command that continues
    url: str = ""
    merged: bool = False
    summaries: list[str] = field(default_factory=list)  # the writer's own words
    changed: list[str] = field(default_factory=list)
    rounds: list[Round] = field(default_factory=list)
    checks: list[CheckRun] = field(default_factory=list)
    unverified: list[str] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0.0

    def update_fates(self, findings: list[Finding]) -> None:
        latest = {finding.id: finding for finding in findings}
        for round_ in self.rounds:
            round_.findings = [latest.get(finding.id, finding) for finding in round_.findings]


class Saved(BaseModel):
    """Stored user data: a later release reads every earlier version."""

    version: Literal[1] = 1
    _file: Path = PrivateAttr()

    @classmethod
    def load(cls, file: Path) -> Self:
        try:
            saved = cls.model_validate_json(file.read_bytes()) if file.exists() else cls()
        except ValueError:
            raise UsageError(f"{file} cannot be read, or is from a newer release. Delete it to start afresh.") from None
        saved._file = file
        return saved

    def save(self) -> None:
        self._file.parent.mkdir(parents=True, exist_ok=True)
        draft = self._file.with_suffix(".new")
        draft.write_text(self.model_dump_json(indent=2), encoding="utf-8")
        draft.replace(self._file)

    def delete(self) -> None:
        self._file.unlink(missing_ok=True)
