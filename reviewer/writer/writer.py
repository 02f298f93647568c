"""Asks a coding agent to implement a task, fix findings or repair a failed check, and runs the user's checks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from reviewer.config.settings import Settings
from reviewer.domain.finding import TrackedFinding
from reviewer.engines.budget import Budget
from reviewer.engines.protocol import ModelOutput, Request, Scheduler, parse_answer
from reviewer.report import phrases
from reviewer.review.prompt.base import answer_schema, data_block
from reviewer.review.prompt.finding_text import describe_finding
from reviewer.support.errors import OverBudgetError, ReviewError
from reviewer.support.mask import mask
from reviewer.support.retry import Deadline
from reviewer.support.text import clip_line, count
from reviewer.writer.messages import commit_body, subject_line
from reviewer.writer.report import CheckKind, CheckRun, UserActionNeeded, WriterReport
from reviewer.writer.resume_state import FindingAnswer
from reviewer.writer.workspace.checkout import Checkout
from reviewer.writer.workspace.copy import WriterCopy
from reviewer.writer.workspace.pending_edits import PendingEdits

MAX_REPAIRS = 2
_MAX_SUMMARY_CHARACTERS = 1500
_MAX_REASON_CHARACTERS = 600


class CodingAgent(Protocol):
    """A coding agent that can edit files, such as `claude` or `codex`."""

    def edit(self, request: Request, folder: Path, scheduler: Scheduler) -> str:
        """Lets the agent edit the files in `folder`, and returns its final answer."""


class Task(NamedTuple):
    """What the writer is asked to implement, or what the pull request under review is meant to do."""

    text: str
    comments: Sequence[str] = ()  # the maintainers' comments on the issue


# The JSON that the writer returns. These classes have no docstrings, which would become part of its schema.
class Rename(ModelOutput):
    old_path: str
    new_path: str


class WriterOutput(ModelOutput):
    summary: str
    subject: str
    body: str | None
    unfinished: list[str]
    delete: list[str]  # we delete and rename for the writer, since `claude` has no tool for that
    rename: list[Rename]


class ImplementOutput(WriterOutput):
    description: str


class FixOutput(WriterOutput):
    answers: list[FindingAnswer]


OutputT = TypeVar("OutputT", bound=WriterOutput)


@dataclass(frozen=True)
class Writer:
    """Runs the coding agent on a copy of the checkout, one turn at a time, and applies its edits."""

    get_agent: Callable[[], CodingAgent]  # called only when there is something to write
    checkout: Checkout
    pending_edits: PendingEdits
    checks: Sequence[str]  # commands whose failure the writer is asked to repair
    guards: Sequence[str]  # commands whose failure stops the run
    settings: Settings
    report: WriterReport
    progress: Callable[[str], None]
    warn: Callable[[str], None]  # unlike progress, this stays on the screen
    before_turn: Callable[[], None] = lambda: None

    def implement(self, task: Task, template: str = "") -> ImplementOutput:
        """Has the writer implement the task, and fill in the pull request `template` if there is one."""
        self.progress("The writer is implementing the task")
        blocks = []
        if template:
            blocks.append(data_block("template", template))
        output = self._run_turn("implement", task, blocks=blocks, shape=ImplementOutput)
        self._use_commit_message(output)
        return output.model_copy(update={"summary": clip_line(output.summary, _MAX_SUMMARY_CHARACTERS)})

    def fix(
        self, task: Task, records: Sequence[TrackedFinding], remarks: Mapping[str, Sequence[str]]
    ) -> list[FindingAnswer]:
        """Has the writer fix or skip each finding. Returns at most one answer for each.

        `remarks` holds the maintainers' comments, by finding id.
        """
        self.progress(f"The writer is working on {count(len(records), 'finding')}")
        blocks = []
        for record in records:
            blocks.append(data_block("finding", _describe_for_writer(record)))
            blocks += _comment_blocks(remarks.get(record.id, ()))
        output = self._run_turn("fix", task, blocks=blocks, shape=FixOutput)
        self._use_commit_message(output)

        asked = {record.id for record in records}
        outcomes = {}
        for answer in output.answers:
            reason = clip_line(answer.reason, _MAX_REASON_CHARACTERS)
            if answer.id in asked and (reason or answer.outcome == "fixed"):  # a skip without a reason does not count
                outcomes[answer.id] = answer.model_copy(update={"reason": reason})
        return list(outcomes.values())

    def run_checks(self, task: Task) -> None:
        """Runs the guards and the checks, and has the writer repair a failed check. Stops if one still fails."""
        self.report.checked = False
        for repairs_left in range(MAX_REPAIRS, -1, -1):
            if failed := self._run_until_failure(self.guards, "guard"):
                raise UserActionNeeded(f"The guard `{failed.command}` failed.")
            if not (failed := self._run_until_failure(self.checks, "check")):
                self.report.checked = bool(self.checks)
                return
            if not repairs_left or not self.repair(task, failed):
                raise UserActionNeeded(f"The check `{failed.command}` still fails.")

    def repair(self, task: Task, failed: CheckRun) -> bool:
        """Has the writer repair a failed check or hook. Returns False if it changed nothing."""
        self.progress(f"The writer is working on the failed {failed.kind}")
        self.before_turn()
        edits = self.pending_edits.edits
        before = edits.model_copy()
        blocks = [
            data_block("check", f"$ {failed.command}\n{failed.output}"),
            data_block("subject", edits.subject),
            data_block("body", edits.body),
        ]
        output = self._run_turn("repair", task, blocks=blocks, shape=WriterOutput)
        will_commit_again = edits.pending or edits.is_refused
        if failed.kind == "hook" and will_commit_again:  # the hook may have refused the message
            self._use_commit_message(output)
        return (edits.pending, edits.subject, edits.body) != (before.pending, before.subject, before.body)

    def _use_commit_message(self, output: WriterOutput) -> None:
        if subject := subject_line(commit_body(output.subject)):
            self.pending_edits.edits.subject = subject
            self.pending_edits.edits.body = commit_body(output.body or "")

    def _run_until_failure(self, commands: Sequence[str], kind: CheckKind) -> CheckRun | None:
        for command in commands:
            self.progress(f"Running the {kind}: {command}")
            result = self.checkout.check(command)
            self.report.checks.append(
                CheckRun(command=command, kind=kind, passed=result.code == 0, output=result.output)
            )
            if result.code:
                return self.report.checks[-1]
        return None

    def _run_turn(self, prompt: str, task: Task, *, blocks: list[str], shape: type[OutputT]) -> OutputT:
        """Runs the agent once with the named prompt, and applies its edits to the checkout."""
        editor = self.get_agent()
        self.before_turn()
        log = data_block("log", self.checkout.recent_subjects())
        text = "\n\n".join([data_block("task", task.text), *_comment_blocks(task.comments), log, *blocks])
        request = Request(_read_instructions(prompt), mask(text), answer_schema(shape))
        with self.pending_edits.open_copy() as copy:
            output = parse_answer(self._run_agent(editor, request, copy.folder), shape)
            self.report.summaries.append(clip_line(output.summary, _MAX_SUMMARY_CHARACTERS))
            unfinished = [*output.unfinished, *_delete_and_rename(copy, output)]
        self.pending_edits.add_unfinished(unfinished)
        return output

    def _run_agent(self, editor: CodingAgent, request: Request, folder: Path) -> str:
        budget = Budget(self.settings.token_budget, Deadline(self.settings.timeout_minutes * 60))
        (result,) = budget.run([(0, lambda scheduler: editor.edit(request, folder, scheduler))], 1)
        self.report.usage += budget.usage
        if isinstance(result, ReviewError):
            if isinstance(result, OverBudgetError):  # the usual advice is about a review
                result.advice = "The writer's turn was cut short. Run it again, or raise that limit."
            raise result
        return result


def _read_instructions(prompt: str) -> str:
    folder = Path(__file__).with_name("prompts")
    return "\n".join((folder / f"{name}.md").read_text(encoding="utf-8") for name in ("writer", prompt))


def _comment_blocks(remarks: Sequence[str]) -> list[str]:
    return [data_block("maintainer", remark) for remark in remarks]


def _delete_and_rename(copy: WriterCopy, output: WriterOutput) -> list[str]:
    """Deletes and renames the files that the writer listed. Returns the steps that failed."""
    failed = []
    for path in output.delete:
        if not copy.delete(path):
            failed.append(f"Delete {path}")
    for move in output.rename:
        if not copy.rename(move.old_path, move.new_path):
            failed.append(f"Rename {move.old_path} to {move.new_path}")
    return failed


def _describe_for_writer(record: TrackedFinding) -> str:
    finding = record.finding
    location = record.location
    rows = [describe_finding(record, location=record.location_text)]
    if location.quote:
        rows += ["The code:", *location.quote]
    if finding.suggestion:
        rows += ["Suggested in its place:", finding.suggestion]
    if fate := phrases.describe_decision(record):
        rows.append(f"Why it still holds: {fate}")
    return "\n".join(rows)
