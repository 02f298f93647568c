"""The notes that let `fix` and `ship` go on after a stop. Stored user data: a later release reads every earlier one."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field, PrivateAttr

from reviewer.core.errors import UsageError
from reviewer.engines.protocol import Answer
from reviewer.handoff.report import Report, Work
from reviewer.storage import write_atomically


class Edits(BaseModel):
    """What the writer has done since the last push."""

    pending: dict[str, str] = {}  # each path that awaits the commit, with its state as `Store` names it
    touched: set[str] = set()  # committed or not
    subject: str = ""
    body: str = ""
    commit: str = ""  # the last one that was made of these edits
    is_refused: bool = False  # by the pre-push hook, so that the next commit replaces it
    unfinished: list[str] = []  # and not yet told on the pull request
    lacks_states: bool = False  # the first release noted only which paths the writer had changed


class Outcome(Answer):
    id: str
    outcome: Literal["fixed", "skipped"]
    reason: str


class Pass(BaseModel):
    """How far a fix pass has come."""

    head: str  # the reviewed commit
    ids: list[str]
    outcomes: list[Outcome] | None = None  # None until the writer has answered
    added: list[str] = []  # the ids that a later `--only` added, until the writer has answered those too
    commit: str = ""  # set before the push
    done: bool = False


class Notes(BaseModel):
    """Without a file, as for `loop`, they last for one run."""

    version: Literal[1] = 1
    work: Work = Field(default_factory=Work)
    edits: Edits = Field(default_factory=Edits)
    _file: Path | None = PrivateAttr(None)

    @classmethod
    def load(cls, file: Path) -> Self:
        notes = cls()
        try:
            if file.exists():
                notes = cls.model_validate_json(file.read_bytes())
        except ValueError:
            raise UsageError(f"{file} cannot be read, or is from a newer release. Delete it to start afresh.") from None
        if notes.work.changed and "edits" not in notes.model_fields_set:
            notes.edits = Edits(touched=set(notes.work.changed), lacks_states=True)
        notes._file = file
        return notes

    def carry_on(self, report: Report) -> None:
        """The report takes up the earlier runs' work, and is saved from now on."""
        vars(report).update(vars(self.work))
        self.work = report

    def save(self) -> None:
        if self._file:
            write_atomically(self._file, self.model_dump_json(indent=2).encode())

    def delete(self) -> None:
        if self._file:
            self._file.unlink(missing_ok=True)


class FixNotes(Notes):
    current: Pass | None = None


class ShipNotes(Notes):
    title: str = ""  # the issue as it was accepted: its author can edit it later
    body: str = ""
    base: str = ""
    start: str = ""
    summary: str | None = None  # set once the writer has implemented it
    pull_description: str = ""  # the repository's template, as the writer filled it in
    fix: Pass | None = None
    paid_reviews: tuple[str, ...] = ()  # the heads whose review is counted in the cost
