"""The writer: asks an agent to implement, repair or fix, and holds it to the user's checks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from reviewer.core.errors import OverBudgetError, ReviewError
from reviewer.core.finding import Record
from reviewer.core.mask import mask
from reviewer.core.phrasing import count, short_line
from reviewer.core.settings import Settings
from reviewer.engines.protocol import Answer, Gate, Request, parse_answer
from reviewer.handoff.checkout import Checkout
from reviewer.handoff.copy import Copy
from reviewer.handoff.draft import Draft
from reviewer.handoff.messages import commit_body, subject_line
from reviewer.handoff.notes import Outcome
from reviewer.handoff.report import CheckKind, CheckRun, Report, Stop
from reviewer.report import words
from reviewer.retry import Deadline
from reviewer.review.budget import Budget
from reviewer.review.requests import data_block, schema_of

REPAIRS = 2
_SUMMARY_CHARACTERS = 1500
_REASON_CHARACTERS = 600


class Editor(Protocol):
    def edit(self, request: Request, folder: Path, gate: Gate) -> str: ...


class Task(NamedTuple):
    text: str
    remarks: Sequence[str] = ()  # what maintainers said under the issue


class Rename(Answer):
    old_path: str
    new_path: str


class Written(Answer):
    summary: str
    subject: str
    body: str | None
    unfinished: list[str]
    delete: list[str]  # these two are carried out for the writer, since `claude` has no tool for them
    rename: list[Rename]


class Implemented(Written):
    description: str


class Answered(Written):
    answers: list[Outcome]


W = TypeVar("W", bound=Written)


@dataclass(frozen=True)
class Writer:
    editor: Callable[[], Editor]  # called only when there is something to write
    checkout: Checkout
    draft: Draft
    checks: Sequence[str]
    guards: Sequence[str]
    settings: Settings
    report: Report
    progress: Callable[[str], None]
    tell: Callable[[str], None]  # unlike progress, this stays on the screen
    before_turn: Callable[[], None] = lambda: None

    def implement(self, task: Task, template: str = "") -> Implemented:
        """`template` is the repository's one for pull requests."""
        self.progress("The writer is implementing the task")
        blocks = []
        if template:
            blocks.append(data_block("template", template))
        answer = self._turn("implement", task, blocks, Implemented)
        self._take_message(answer)
        return answer.model_copy(update={"summary": short_line(answer.summary, _SUMMARY_CHARACTERS)})

    def fix(self, task: Task, records: Sequence[Record], remarks: Mapping[str, Sequence[str]]) -> list[Outcome]:
        """One answer at most for each finding. `remarks` are the maintainers', by finding id."""
        self.progress(f"The writer is working on {count(len(records), 'finding')}")
        blocks = []
        for record in records:
            blocks.append(data_block("finding", _described(record)))
            blocks += _remark_blocks(remarks.get(record.id, ()))
        answer = self._turn("fix", task, blocks, Answered)
        self._take_message(answer)

        asked, outcomes = {record.id for record in records}, {}
        for given in answer.answers:
            reason = short_line(given.reason, _REASON_CHARACTERS)
            if given.id in asked and (reason or given.outcome == "fixed"):  # a skip without a reason is no answer
                outcomes[given.id] = given.model_copy(update={"reason": reason})
        return list(outcomes.values())

    def pass_checks(self, task: Task) -> None:
        """A failing check goes back to the writer, for as long as that changes something. A guard does not."""
        self.report.checked = False
        for repairs_left in range(REPAIRS, -1, -1):
            if failed := self._first_failure(self.guards, "guard"):
                raise Stop(f"The guard `{failed.command}` failed.")
            if not (failed := self._first_failure(self.checks, "check")):
                self.report.checked = bool(self.checks)
                return
            if not (repairs_left and self.repair(task, failed)):
                raise Stop(f"The check `{failed.command}` still fails.")

    def repair(self, task: Task, failed: CheckRun) -> bool:
        """Returns False if nothing has changed, so that it would fail again."""
        self.progress(f"The writer is repairing what a {failed.kind} refused")
        self.before_turn()
        edits = self.draft.edits
        before = edits.model_copy()
        blocks = [
            data_block("check", f"$ {failed.command}\n{failed.output}"),
            data_block("subject", edits.subject),
            data_block("body", edits.body),
        ]
        answer = self._turn("repair", task, blocks, Written)
        if failed.kind == "hook" and (edits.pending or edits.is_refused):  # else no commit is left to take it
            self._take_message(answer)
        return (edits.pending, edits.subject, edits.body) != (before.pending, before.subject, before.body)

    def _take_message(self, answer: Written) -> None:
        if subject := subject_line(commit_body(answer.subject)):
            self.draft.edits.subject, self.draft.edits.body = subject, commit_body(answer.body or "")

    def _first_failure(self, commands: Sequence[str], kind: CheckKind) -> CheckRun | None:
        for command in commands:
            self.progress(f"Running the {kind}: {command}")
            ran = self.checkout.check(command)
            self.report.checks.append(CheckRun(command, kind, not ran.code, ran.output))
            if ran.code:
                return self.report.checks[-1]
        return None

    def _turn(self, prompt: str, task: Task, blocks: list[str], shape: type[W]) -> W:
        editor = self.editor()
        self.before_turn()
        log = data_block("log", self.checkout.recent_subjects())
        text = "\n\n".join([data_block("task", task.text), *_remark_blocks(task.remarks), log, *blocks])
        request = Request(_instructions(prompt), mask(text), schema_of(shape))
        with self.draft.copy() as copy:
            answer = parse_answer(self._ask(editor, request, copy.folder), shape)
            self.report.summaries.append(short_line(answer.summary, _SUMMARY_CHARACTERS))
            unfinished = [*answer.unfinished, *_move_files(copy, answer)]
        self.draft.add_unfinished(unfinished)
        return answer

    def _ask(self, editor: Editor, request: Request, folder: Path) -> str:
        budget = Budget(self.settings.token_budget, Deadline(self.settings.timeout_minutes * 60))
        (result,) = budget.run([(0, lambda gate: editor.edit(request, folder, gate))], 1)
        self.report.usage += budget.usage
        if isinstance(result, ReviewError):
            if isinstance(result, OverBudgetError):  # the usual advice is about a review
                result.advice = "The writer's turn was cut short. Run it again, or raise that limit."
            raise result
        return result


def _instructions(prompt: str) -> str:
    folder = Path(__file__).with_name("prompts")
    return "\n".join((folder / f"{name}.md").read_text(encoding="utf-8") for name in ("writer", prompt))


def _remark_blocks(remarks: Sequence[str]) -> list[str]:
    return [data_block("maintainer", remark) for remark in remarks]


def _move_files(copy: Copy, answer: Written) -> list[str]:
    """Returns what could not be done."""
    undone = []
    for path in answer.delete:
        if not copy.delete(path):
            undone.append(f"Delete {path}")
    for move in answer.rename:
        if not copy.rename(move.old_path, move.new_path):
            undone.append(f"Rename {move.old_path} to {move.new_path}")
    return undone


def _described(record: Record) -> str:
    finding, location = record.finding, record.location
    where = f"{record.place}{words.side_note(location)}"
    rows = [f"{finding.id} at {where} ({finding.severity}, {finding.category}): {finding.title}", finding.body]
    if location.quote:
        rows += ["The code:", *location.quote]
    if finding.suggestion:
        rows += ["Suggested in its place:", finding.suggestion]
    if fate := words.fate(record):
        rows.append(f"Why it still holds: {fate}")
    return "\n".join(rows)
