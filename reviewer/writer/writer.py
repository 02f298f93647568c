"""Asks a coding agent to implement a task, fix findings or repair a failed check, and runs the user's checks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from reviewer.config.settings import Settings
from reviewer.domain.finding import TrackedFinding
from reviewer.domain.usage import Usage
from reviewer.engines.agents.session import SessionFile
from reviewer.engines.budget import MAX_OUTPUT_TOKENS
from reviewer.engines.protocol import Allowance, ModelOutput, Request, Scheduler, parse_answer
from reviewer.github.job_logs import FailedJob
from reviewer.report import phrases
from reviewer.review.prompt.base import answer_schema, data_block
from reviewer.review.prompt.finding_text import describe_finding
from reviewer.support.errors import OverBudgetError
from reviewer.support.mask import mask
from reviewer.support.text import clip_line, count
from reviewer.writer import context
from reviewer.writer.errors import UserActionNeeded
from reviewer.writer.messages import commit_body, subject_line
from reviewer.writer.report import CheckRun, WriterReport
from reviewer.writer.resume_state import FindingAnswer
from reviewer.writer.workspace.checkout import Checkout
from reviewer.writer.workspace.checks import Checks
from reviewer.writer.workspace.copy import WriterCopy
from reviewer.writer.workspace.pending_edits import PendingEdits

MAX_REPAIRS = 2
_MAX_SUMMARY_CHARACTERS = 1500
_MAX_REASON_CHARACTERS = 600


class CodingAgent(Protocol):
    """A coding agent that can edit files, such as `claude` or `codex`."""

    def edit(self, request: Request, folder: Path, scheduler: Scheduler, session: SessionFile | None = None) -> str:
        """Lets the agent edit the files in `folder`, and returns its final answer."""


class Task(NamedTuple):
    """What the writer is asked to implement, or what the pull request under review is meant to do."""

    text: str
    base: str = ""  # the tip of the branch that the work is for; the rules files and the diff are taken from it


@dataclass(frozen=True)
class Feedback:
    """The feedback on a pull request that does not come from the reviewer. It is false if there is none."""

    failed_jobs: Sequence[FailedJob] = ()
    comments: Sequence[str] = ()

    def __bool__(self) -> bool:
        return bool(self.failed_jobs or self.comments)


class Rename(ModelOutput):
    """A file or folder that the writer wants renamed."""

    old_path: str
    new_path: str


class WriterOutput(ModelOutput):
    """What the writer returns at the end of every turn."""

    summary: str
    subject: str
    body: str | None
    unfinished: list[str]
    delete: list[str]  # we delete and rename for the writer, since `claude` has no tool for that
    rename: list[Rename]


class ImplementOutput(WriterOutput):
    """What the writer returns when it has implemented a task."""

    description: str


class FixOutput(WriterOutput):
    """What the writer returns when it has worked through a review."""

    answers: list[FindingAnswer]


T = TypeVar("T")
OutputT = TypeVar("OutputT", bound=WriterOutput)


@dataclass(frozen=True)
class Writer:
    """Runs the coding agent on a copy of the checkout, one turn at a time, and applies its edits."""

    get_agent: Callable[[], CodingAgent]  # called only when there is something to write
    checkout: Checkout
    pending_edits: PendingEdits
    checks: Checks
    conversation: SessionFile  # all turns of a run are in one conversation
    settings: Settings
    report: WriterReport
    progress: Callable[[str], None]
    warn: Callable[[str], None]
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
        self, task: Task, records: Sequence[TrackedFinding], remarks: Mapping[str, Sequence[str]], feedback: Feedback
    ) -> list[FindingAnswer]:
        """Has the writer fix or skip each finding. Returns at most one answer for each.

        `remarks` holds the maintainers' comments, by finding id.
        """
        amounts = {"finding": len(records), "failed job": len(feedback.failed_jobs), "comment": len(feedback.comments)}
        work = ", ".join(count(amount, noun) for noun, amount in amounts.items() if amount)
        self.progress(f"The writer is working on {work}")
        blocks = []
        for record in records:
            blocks.append(data_block("finding", _describe_for_writer(record)))
            blocks += [data_block("maintainer", remark) for remark in remarks.get(record.id, ())]
        blocks += [data_block("failed-job", f"{job.name}\n\n{job.log}") for job in feedback.failed_jobs]
        blocks += [data_block("review-comment", comment) for comment in feedback.comments]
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
        repairs_left = MAX_REPAIRS
        while failed := self.checks.run():
            if not repairs_left or not self.repair(task, failed):
                raise UserActionNeeded(f"The check `{failed.command}` still fails.")
            repairs_left -= 1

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

    def _run_turn(self, prompt: str, task: Task, *, blocks: list[str], shape: type[OutputT]) -> OutputT:
        """Runs the agent once with the named prompt, and applies its edits to the checkout."""
        agent = self.get_agent()
        self.before_turn()
        request = self._build_request(prompt, task, blocks=blocks, shape=shape)
        with self.pending_edits.open_copy() as copy:
            output = parse_answer(agent.edit(request, copy.folder, self._schedule, self.conversation), shape)
            self.report.summaries.append(clip_line(output.summary, _MAX_SUMMARY_CHARACTERS))
            unfinished = [*output.unfinished, *_delete_and_rename(copy, output)]
        self.pending_edits.add_unfinished(unfinished)
        return output

    def _build_request(self, prompt: str, task: Task, *, blocks: list[str], shape: type[WriterOutput]) -> Request:
        """Builds a turn's request. It is complete in itself, because a resumed run starts a new conversation."""
        checkout = self.checkout
        excluded = self.pending_edits.exclusions.read()
        change = context.load_change(checkout, task.base, self.pending_edits.write_temporary_commit(), excluded)
        paths = None if prompt == "implement" else [file.path for file in change.files]
        instructions = [_read_prompt("writer"), _read_prompt(prompt)]
        if rules := context.format_rules(checkout, task.base, paths, excluded):
            instructions += [_read_prompt("rules"), *rules]
        sections = [
            data_block("task", task.text),
            data_block("log", checkout.recent_subjects()),
            *context.format_change(change),
            *blocks,
        ]
        return Request(mask("\n\n".join(instructions)), mask("\n\n".join(sections)), answer_schema(shape))

    def _schedule(self, size: int, send: Callable[[Allowance], T]) -> T:
        """Runs the agent in this thread, so that it has ended before its edits are read, even after Ctrl-C."""

        def record_usage(usage: Usage) -> None:
            self.report.usage += usage

        seconds = self.settings.timeout_minutes * 60
        try:
            return send(Allowance(MAX_OUTPUT_TOKENS, seconds, may_use_tools=True, record_usage=record_usage))
        except OverBudgetError as error:  # the usual advice is about a review
            error.advice = "The writer's turn was cut short. Run it again, or raise that limit."
            raise


def _read_prompt(name: str) -> str:
    return (Path(__file__).with_name("prompts") / f"{name}.md").read_text(encoding="utf-8").strip()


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
    if decision := phrases.describe_decision(record):
        rows.append(f"Why it still holds: {decision}")
    return "\n".join(rows)
