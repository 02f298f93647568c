"""All local: write, check, review, fix, until the review is clean or the rounds run out."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from reviewer.core.decision import Decision, Kind, Role
from reviewer.core.errors import BadOutputError
from reviewer.core.exclusions import Excluded
from reviewer.core.finding import Check
from reviewer.core.gate import is_unchecked_skip
from reviewer.core.history import History
from reviewer.core.phrasing import count
from reviewer.core.review import Review
from reviewer.git.local import Repository, Span
from reviewer.git.local_change import load_local_change
from reviewer.handoff.report import Round, Stop, some_of
from reviewer.handoff.writer import Task, Writer
from reviewer.review.pipeline import review_change
from reviewer.review.reviewer import Reviewer

_NO_TASK = "Finish the changes that are in the working tree and on this branch."


class Loop:
    def __init__(self, writer: Writer, reviewer: Callable[[], Reviewer], span: Span, task: str, scratch: Path) -> None:
        """`reviewer` makes one for each round, with a fresh time limit."""
        self._writer = replace(writer, before_turn=self._save_the_users_work)
        self._reviewer, self._span, self._task, self._scratch = reviewer, span, task, scratch
        self._report, self._checkout, self._draft = writer.report, writer.checkout, writer.draft
        self._ignored_at_first = self._checkout.ignored()
        self._save_the_users_work()

    def implement(self) -> None:
        before = self._draft.edits.pending
        self._writer.implement(Task(self._task))
        if self._draft.edits.pending == before:
            raise Stop("The writer changed nothing.")

    def run(self, max_rounds: int) -> None:
        history, were_open = History(), set[str]()
        task = Task(self._task or _NO_TASK)
        for number in range(1, max_rounds + 1):
            self._writer.pass_checks(task)
            self._writer.progress(f"Review {number} of at most {max_rounds}")
            review = self._review(number, history)
            open_ids = {record.id for record in review.findings.open if not record.finding.is_minor}
            if not open_ids:
                self._report.message = self._conclusion(review, number)
                return
            still_open = count(len(review.findings.open), "finding")
            if number == max_rounds:
                raise Stop(f"Out of rounds: {still_open} open after {count(number, 'review')}.")
            if were_open and were_open <= open_ids:
                raise Stop(f"Round {number} settled nothing: {still_open} open.")
            history, were_open = self._fix(task, review), open_ids

    def _save_the_users_work(self) -> None:
        """Before each turn, since the user may have gone on editing."""
        self._require_still_ignored()
        already_saved = len(self._report.saved)
        self._draft.adopt_uncommitted_work()
        for ref in self._report.saved[already_saved:]:
            self._writer.tell(f"Your uncommitted work is saved as {ref}")

    def _require_still_ignored(self) -> None:
        """Or an edit to `.gitignore` would show the models what git was told to ignore."""
        uncovered = set()
        for path in self._checkout.untracked() - self._draft.edits.touched:
            folders = (f"{parent}{os.sep}" for parent in Path(path).parents)
            if not self._ignored_at_first.isdisjoint([path, *folders]):
                uncovered.add(path)
        if uncovered and any(Path(path).name == ".gitignore" for path in self._draft.edits.touched):
            raise Stop(f"After the writer's edit, git no longer ignores {some_of(uncovered)}. Look at that first.")

    def _conclusion(self, review: Review, number: int) -> str:
        if review.coverage.status == "skipped":
            if self._task or number > 1:
                raise Stop("There are no changed lines to review.")
            return "There are no changed lines to review."
        message = f"Clean after {count(number, 'review')}."
        if review.findings.open:
            message = f"Only {count(len(review.findings.open), 'minor finding')} open after {count(number, 'review')}."
        if self._report.unfinished:
            message += " The writer did not finish everything."
        return message

    def _fix(self, task: Task, review: Review) -> History:
        self._save_the_users_work()
        before = self._draft.edits.pending
        outcomes = self._writer.fix(task, review.findings.open, remarks={})
        declined = {given.id: given.reason for given in outcomes if given.outcome == "skipped"}
        if not declined and self._draft.edits.pending == before:
            raise Stop(
                f"The writer changed nothing and declined nothing: {count(len(review.findings.open), 'finding')} open."
            )
        history = _with_skips(review, declined)
        self._report.update_fates(history.records)
        return history

    def _review(self, number: int, history: History) -> Review:
        self._require_still_ignored()
        reviewer, report = self._reviewer(), self._report
        change, tree = load_local_change(
            Repository(self._checkout.root, reviewer.deadline),
            self._span,
            Excluded(reviewer.settings.exclude),
            self._scratch / f"round-{number}",
            since=history.version,
            snapshots=self._scratch / "snapshots",
        )
        if self._task:
            change = replace(change, title=self._task.partition("\n")[0][:200], description=self._task)
        review = review_change(reviewer, change, tree, history=history)
        report.usage += review.usage
        if review.coverage.status in ("reviewed", "incomplete"):
            report.rounds.append(Round(change.commit, list(review.findings.new)))
        report.update_fates(review.findings.earlier)
        report.review_notes = list(review.notes)
        for file in review.coverage.not_read:
            report.review_notes.append(f"Not read: {file.path} ({file.reason})")
        if review.coverage.error:
            raise review.coverage.error
        if _lacks_verdicts(review, history):
            raise BadOutputError("The judge gave no verdict on the findings that were open.")
        return review


def _lacks_verdicts(review: Review, history: History) -> bool:
    """Whether a skip of the writer's would stand unweighed, or the round brought nothing at all."""
    at_stake = [record for record in review.findings.earlier if record.state == "open" or record.id in history.disputed]
    unjudged = {record.id for record in at_stake if record.check is Check.NO_VERDICT}
    if unjudged & history.disputed:
        return True
    return bool(unjudged) and len(unjudged) == len(at_stake) and not review.findings.new


def _with_skips(review: Review, reasons: Mapping[str, str]) -> History:
    """The writer never passes its own work, so the judge weighs each of its skips."""
    records = []
    for record in review.findings.all:
        if record.id in reasons:
            record = record.decided(Decision(Kind.DECLINED, Role.WRITER, reasons[record.id]))
        records.append(record)
    return History(
        tuple(records),
        review.checkpoint,
        disputed=frozenset(record.id for record in records if record.id in reasons and is_unchecked_skip(record)),
    )
