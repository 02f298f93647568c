"""Runs `loop`: writes, checks, reviews and fixes locally, until the review is clean or no round is left."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from reviewer.changes.local.load import load_local_change
from reviewer.domain.change import Change
from reviewer.domain.decision import Decision, DecisionKind, Role
from reviewer.domain.finding import JudgeStatus
from reviewer.domain.history import History
from reviewer.domain.merge_decision import is_unchecked_skip
from reviewer.domain.review import Review
from reviewer.git.repository import Repository, RevisionRange
from reviewer.review.pipeline import review_change
from reviewer.review.reviewer import Reviewer
from reviewer.support.errors import BadOutputError
from reviewer.support.text import count
from reviewer.writer.errors import UserActionNeeded, format_names
from reviewer.writer.report import ReviewRound
from reviewer.writer.workspace.scratch_index import is_file
from reviewer.writer.writer import Feedback, Task, Writer

_DEFAULT_TASK = "Finish the changes that are in the working tree and on this branch."


class Loop:
    """Alternates between the writer and the reviewer in the user's checkout. It commits nothing."""

    def __init__(
        self, writer: Writer, reviewer: Callable[[], Reviewer], span: RevisionRange, task: str, scratch: Path
    ) -> None:
        """Saves the user's uncommitted work. `reviewer` makes a reviewer for each round, with a fresh time limit."""
        self._writer = replace(writer, before_turn=self._save_user_work)
        self._make_reviewer = reviewer
        self._span = span
        self._task = task
        self._scratch = scratch
        self._report = writer.report
        self._checkout = writer.checkout
        self._pending_edits = writer.pending_edits
        self._initially_ignored = self._checkout.ignored_paths()
        self._save_user_work()

    def implement(self) -> None:
        """Has the writer implement the task."""
        before = self._pending_edits.edits.pending
        self._writer.implement(Task(self._task, base=self._span.rules_from))
        if self._pending_edits.edits.pending == before:
            raise UserActionNeeded("The writer changed nothing.", can_resume=False)

    def run(self, max_rounds: int) -> None:
        """Checks, reviews and fixes until only minor findings are open. Stops if a round makes no progress."""
        history = History()
        previously_open = set[str]()
        task = Task(self._task or _DEFAULT_TASK, base=self._span.rules_from)
        for number in range(1, max_rounds + 1):
            self._writer.run_checks(task)
            self._writer.progress(f"Review {number} of at most {max_rounds}")
            change, review = self._review(number, history)
            open_ids = {record.id for record in review.findings.open if not record.finding.is_minor}
            if not open_ids:
                if reason := self._pending_edits.exclusions.explain_unreviewed(change):
                    raise UserActionNeeded(reason)
                self._report.message = self._final_message(review, number)
                return
            still_open = count(len(review.findings.open), "finding")
            if number == max_rounds:
                raise UserActionNeeded(f"Reached --max-rounds: {still_open} open after {count(number, 'review')}.")
            if previously_open and previously_open <= open_ids:
                raise UserActionNeeded(f"Round {number} resolved no finding: {still_open} open.")
            history = self._fix(task, review)
            previously_open = open_ids

    def _save_user_work(self) -> None:
        """Saves the user's uncommitted work. This runs before each turn, since the user may still be editing."""
        self._check_gitignore()
        already_saved = len(self._report.backup_refs)
        self._pending_edits.adopt_uncommitted_work()
        for ref in self._report.backup_refs[already_saved:]:
            self._writer.warn(f"Your uncommitted work is saved as {ref}")

    def _check_gitignore(self) -> None:
        """Stops if the writer's edit to `.gitignore` would show ignored files to the models, or hide code from them."""
        edits = self._pending_edits.edits
        if not any(Path(path).name == ".gitignore" for path in edits.touched):
            return
        untracked = self._checkout.untracked_paths()
        no_longer_ignored = set()
        for path in untracked - edits.touched:
            folders = (f"{parent}{os.sep}" for parent in Path(path).parents)
            if not self._initially_ignored.isdisjoint([path, *folders]):
                no_longer_ignored.add(path)
        if no_longer_ignored:
            raise UserActionNeeded(
                f"After the writer's edit, git no longer ignores {format_names(no_longer_ignored)}. "
                "Check the change to .gitignore first."
            )
        unlisted = edits.pending.keys() - untracked - self._checkout.tracked_paths()
        if now_ignored := [path for path in unlisted if is_file(self._checkout.root, path)]:
            raise UserActionNeeded(
                f"After the writer's edit, git ignores {format_names(now_ignored)}, so no review would read that. "
                "Check the change to .gitignore first."
            )

    def _final_message(self, review: Review, number: int) -> str:
        if review.coverage.status == "skipped":
            message = "There are no changed lines to review."
            if any(not file.has_no_lines for file in review.coverage.left_out):
                message = "All changed files are excluded from review."
            if self._task or number > 1:
                raise UserActionNeeded(message, can_resume=False)
            return message
        reviews = count(number, "review")
        result = f"No findings are open after {reviews}"
        if review.findings.open:
            result = f"Only {count(len(review.findings.open), 'minor finding')} open after {reviews}"
        if self._report.unfinished:
            return f"{result}, but the writer did not finish everything."
        return f"{result}." if review.findings.open else f"Clean after {reviews}."

    def _fix(self, task: Task, review: Review) -> History:
        self._save_user_work()
        before = self._pending_edits.edits.pending
        outcomes = self._writer.fix(task, review.findings.open, remarks={}, feedback=Feedback())
        skipped = {answer.id: answer.reason for answer in outcomes if answer.outcome == "skipped"}
        if not skipped and self._pending_edits.edits.pending == before:
            raise UserActionNeeded(
                f"The writer changed nothing and skipped nothing: {count(len(review.findings.open), 'finding')} open."
            )
        history = _history_with_skips(review, skipped)
        self._report.update_findings(history.records)
        return history

    def _review(self, number: int, history: History) -> tuple[Change, Review]:
        self._check_gitignore()
        reviewer = self._make_reviewer()
        report = self._report
        change, tree = load_local_change(
            Repository(self._checkout.root, reviewer.deadline),
            self._span,
            self._pending_edits.exclusions.read(),
            self._scratch / f"round-{number}",
            since=history.version,
            snapshots=self._scratch / "snapshots",
            writer_paths=self._pending_edits.edits.touched,
            task=self._task,
        )
        review = review_change(reviewer, change, tree, history=history)
        report.usage += review.usage
        if review.coverage.status in ("reviewed", "incomplete"):
            report.rounds.append(ReviewRound(change.commit, list(review.findings.new)))
        report.update_findings(review.findings.earlier)
        report.review_notes = list(review.notes)
        for file in review.coverage.not_read:
            report.review_notes.append(f"Not read: {file.path} ({file.reason})")
        if review.coverage.error:
            raise review.coverage.error
        if _lacks_verdicts(review):
            raise BadOutputError("The reviewer gave no verdict on the findings that were open.")
        return change, review


def _lacks_verdicts(review: Review) -> bool:
    """Returns True if the judge did not check one of the writer's skips, or the review produced nothing."""
    if any(is_unchecked_skip(record) for record in review.findings.earlier):
        return True
    to_judge = [record for record in review.findings.earlier if record.state == "open"]
    has_no_verdict = all(record.check is JudgeStatus.NO_VERDICT for record in (*to_judge, *review.findings.new))
    return bool(to_judge) and has_no_verdict


def _history_with_skips(review: Review, reasons: Mapping[str, str]) -> History:
    """Returns the history for the next review, in which the judge checks the writer's skips."""
    records = []
    for record in review.findings.all:
        if record.id in reasons:
            record = record.with_decision(Decision(DecisionKind.DECLINED, Role.WRITER, reasons[record.id]))
        records.append(record)
    return History(tuple(records), review.checkpoint)
