"""The state that `fix`, `ship` and `loop` save so that they can resume.

It is stored under `.git/codex-review`. Field names must not change, because later releases read these files.
"""

import fcntl
import json
import os
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field, PrivateAttr

from reviewer.engines.protocol import ModelOutput
from reviewer.git.repository import Repository
from reviewer.pull.state.legacy import upgrade_resume_state
from reviewer.support.errors import UsageError
from reviewer.support.storage import write_atomically
from reviewer.writer.report import WorkLog, WriterReport


def shared_state_path(repository: Repository, name: str) -> Path:
    """Returns the path of a file under `.git/codex-review` that all of the repository's worktrees share."""
    return repository.root / repository.git.text("rev-parse", "--git-common-dir") / "codex-review" / name


def private_state_path(repository: Repository, name: str) -> Path:
    """Returns the path of a file under `.git` that belongs to this worktree alone."""
    return repository.root / repository.git.text("rev-parse", "--git-dir") / "codex-review" / name


def lock_worktree(repository: Repository) -> None:
    """Takes a lock that refuses a second run in this worktree until this process ends."""
    file = private_state_path(repository, "running")
    file.parent.mkdir(exist_ok=True)
    try:
        fcntl.flock(os.open(file, os.O_RDWR | os.O_CREAT, 0o666), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise UsageError("Another `fix`, `ship` or `loop` is running in this checkout. Wait for it to end.") from None


class EditState(BaseModel):
    """Records what the writer has done since the last push."""

    pending: dict[str, str] = {}  # each uncommitted path, with its mode and blob id
    touched: set[str] = set()  # every path that it changed, committed or not
    subject: str = ""
    body: str = ""
    commit: str = ""  # the latest commit of these edits
    is_refused: bool = False  # the pre-push hook refused that commit, so the next one amends it
    unfinished: list[str] = []  # not yet posted on the pull request
    on_remote: str = ""  # the remote branch's commit that the unpushed work builds on
    changed_by_checks: set[str] = set()  # the user must commit or restore these before anything is pushed
    lacks_states: bool = False  # `pending` is unknown, and must be read from the files in `touched`

    @property
    def may_be_pushed(self) -> set[str]:
        """The paths that a push may change. A commit of any other path is the user's own."""
        return self.touched | self.changed_by_checks


class FindingAnswer(ModelOutput):
    """The writer's answer to one finding."""

    id: str
    outcome: Literal["fixed", "skipped"]
    reason: str


class FixProgress(BaseModel):
    """Records how far one round of fixing findings has come."""

    head: str  # the reviewed commit
    ids: list[str]
    outcomes: list[FindingAnswer] | None = None  # None until the writer has answered
    added: list[str] = []  # the ids that a later `--only` added, until the writer has answered those too
    findings_only: bool = False  # with `--only`, failed jobs and review comments are left out
    commit: str = ""  # set before the push
    replaced: str = ""  # the head that this push replaces
    done: bool = False


class ResumeState(BaseModel):
    """The state that all of the writer's commands save."""

    version: Literal[1] = 1
    work: WorkLog = Field(default_factory=WorkLog)
    edits: EditState = Field(default_factory=EditState)
    checks: list[str] = []
    guards: list[str] = []
    passed_tree: str = ""  # the tree on which those checks and guards last passed
    _file: Path | None = PrivateAttr(None)

    @classmethod
    def load(cls, file: Path) -> Self:
        """Reads the state from `file`, or starts a new one. `save` writes it there."""
        state = cls()
        try:
            if file.exists():
                state = cls.model_validate(upgrade_resume_state(json.loads(file.read_bytes())))
        except ValueError:
            raise UsageError(f"{file} cannot be read, or is from a newer release. Delete it to start over.") from None
        state._file = file
        return state

    def update_commands(self, checks: list[str], guards: list[str]) -> None:
        """Replaces the saved checks if any are given, and likewise the guards."""
        commands = (checks or self.checks, guards or self.guards)
        if commands != (self.checks, self.guards):
            self.checks, self.guards = commands
            self.passed_tree = ""

    def attach_report(self, report: WriterReport) -> None:
        """Copies the earlier runs' work into `report`, and saves that report from now on."""
        vars(report).update(vars(self.work))
        self.work = report

    def save(self) -> None:
        """Writes the state to its file, if it has one."""
        if self._file:
            write_atomically(self._file, self.model_dump_json(indent=2).encode())

    def delete(self) -> None:
        """Deletes the state's file, once there is nothing left to resume."""
        if self._file:
            self._file.unlink(missing_ok=True)


class FixState(ResumeState):
    """The saved state of `fix` for one pull request."""

    current: FixProgress | None = None


class LoopState(ResumeState):
    """The saved state of `loop` for one work tree."""

    def start_run(self, untracked: set[str], *, resume: bool) -> None:
        """Forgets what does not carry over to this run. The writer's `untracked` files must still be reviewed."""
        unfinished = self.edits.unfinished
        if not resume:
            unfinished = []
            self.checks = []
            self.guards = []
        self.edits = EditState(touched=self.edits.touched & untracked, unfinished=unfinished)


class ShipState(ResumeState):
    """The saved state of `ship` for one issue."""

    title: str = ""  # the text as it was last read, so that a later edit is noticed
    body: str = ""
    base: str = ""  # the branch to merge into
    start: str = ""  # the commit of that branch on which the work began
    summary: str | None = None  # set once the writer has implemented it
    pull_description: str = ""  # the repository's template, as the writer filled it in
    fix: FixProgress | None = None
    paid_reviews: tuple[str, ...] = ()  # the heads whose review is counted in the cost
