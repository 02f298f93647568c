"""The review itself. It waits for the model twice: to read and recheck, and then to judge what was found."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from reviewer.core.change import Change
from reviewer.core.coverage import Coverage, Unread
from reviewer.core.decision import Kind
from reviewer.core.finding import Record, by_severity
from reviewer.core.history import History, Occasion
from reviewer.core.phrasing import clip, count
from reviewer.core.repeats import admit
from reviewer.core.review import Review
from reviewer.core.settings import Settings
from reviewer.core.severity import at_least
from reviewer.engines.choose import Engines
from reviewer.engines.protocol import BYTES_PER_TOKEN, Request
from reviewer.git.tree import Tree
from reviewer.process import in_background
from reviewer.retry import Deadline
from reviewer.review import verdicts
from reviewer.review.agenda import Agenda, plan_agenda
from reviewer.review.budget import MIN_OUTPUT_TOKENS, Budget
from reviewer.review.checkpoint import checkpoint_after
from reviewer.review.docket import DIFF_BYTES, Docket
from reviewer.review.findings import findings_in
from reviewer.review.judge import Judge, Judgement
from reviewer.review.listing import Listings
from reviewer.review.parts import PART_BYTES, Part, affordable_push, plan_parts, size_of
from reviewer.review.reading import Reader, Reading
from reviewer.review.requests import Briefing
from reviewer.review.tracker import Tracker

_VERDICT_TOKENS = 12_000  # for the findings' text, and for the judge's reasoning and answer
_SUMMARY_CHARACTERS = 1500
_NO_HISTORY = History()


@dataclass(frozen=True)
class Work:
    """All that is settled before a model is asked."""

    change: Change
    history: History
    listings: Listings
    earlier: tuple[Record, ...]  # located at this version
    agenda: Agenda
    briefing: Briefing
    parts: Sequence[Part]
    notes: tuple[str, ...]
    is_tight: bool  # the budget may not last for the reading

    def judge_tokens(self, token_budget: int) -> int:
        """What the finder must leave: enough to judge with the diffs, or without them if the reading needs the rest."""
        least = self.briefing.fixed_bytes / BYTES_PER_TOKEN + MIN_OUTPUT_TOKENS
        ample = least + min(sum(map(size_of, self.parts)), DIFF_BYTES) / BYTES_PER_TOKEN + _VERDICT_TOKENS
        spare = token_budget - sum(map(self.briefing.estimate, self.parts)) / BYTES_PER_TOKEN
        return int(max(least, min(ample, spare / 2)))


def prepare(change: Change, tree: Tree | None, history: History, occasion: Occasion, settings: Settings) -> Work:
    listings = Listings(change, tree)
    earlier = Tracker(listings).locate(history.records)
    agenda = plan_agenda(listings, history, earlier, occasion, settings)
    # A finding's text shows its file's code, and the file may have been excluded since.
    in_sight = [record for record in earlier if all(map(listings.can_show, record.paths))]
    briefing = Briefing(change, tree, settings.instructions, in_sight, [*agenda.taken_back, *agenda.files])
    share = PART_BYTES / (PART_BYTES + briefing.fixed_bytes)  # every part repeats the shared text
    affordable_bytes = int(settings.token_budget * BYTES_PER_TOKEN * share / 2)
    taken_back = affordable_push(agenda.taken_back, affordable_bytes)
    notes = (*change.notes, *agenda.notes)
    if too_long := len(agenda.taken_back) - len(taken_back):
        notes += (f"What this push took back in {count(too_long, 'file')} was too long to show to the model.",)
    parts = plan_parts([*taken_back, *agenda.files], affordable_bytes)
    is_tight = sum(map(size_of, parts)) > affordable_bytes
    return Work(change, history, listings, earlier, agenda, briefing, parts, notes, is_tight)


def first_requests(
    change: Change,
    tree: Tree | None,
    settings: Settings,
    history: History = _NO_HISTORY,
    occasion: Occasion = Occasion.PUSH,
) -> list[Request]:
    """What a review would send, before any tool call or verification."""
    work = prepare(change, tree, history, occasion, settings)
    return list(map(work.briefing.find, work.parts))


@dataclass(frozen=True)
class Reviewer:
    settings: Settings
    engines: Callable[[Settings], Engines]  # called only when a model is needed
    deadline: Deadline
    progress: Callable[[str], None]

    def review(
        self, change: Change, tree: Tree | None, history: History = _NO_HISTORY, occasion: Occasion = Occasion.PUSH
    ) -> Review:
        work = prepare(change, tree, history, occasion, self.settings)
        budget = Budget(self.settings.token_budget, self.deadline)
        if not (work.parts or work.agenda.rechecks):
            return self._concluded(_after_reading(work, Reading()), work, Reading())
        engines = self.engines(self.settings)
        reading, recheck = self._read_and_recheck(work, engines, budget)
        review = _after_reading(work, reading)
        if work.parts:
            review = replace(review, model=engines.finder.model)
        if review.status != "failed":
            # The old findings first: one that has just closed must not hide a new fault on its lines.
            review = _with_rechecks(review, work, recheck)
            review = _with_new_findings(review, work, reading, self.settings)
            review = self._judged(review, work, engines, budget)
        review = review.with_notes(*budget.notes, *engines.finder.notes, *engines.judge.notes)
        return replace(self._concluded(review, work, reading), usage=budget.usage)

    def _read_and_recheck(self, work: Work, engines: Engines, budget: Budget) -> tuple[Reading, Judgement]:
        """Side by side, unless the reading may need all the tokens: without it there is no review."""
        records = [recheck.record for recheck in work.agenda.rechecks]
        judge = Judge(Docket(work.briefing, work.listings, is_recheck=True), engines.judge, budget)
        recheck = functools.partial(self._judge, judge, records)
        if work.is_tight:
            return self._read(work, engines, budget), recheck()
        rechecking = in_background(recheck)
        return self._read(work, engines, budget), rechecking.result()

    def _read(self, work: Work, engines: Engines, budget: Budget) -> Reading:
        if not work.parts:
            return Reading()
        paths = {file.path for file in (*work.agenda.files, *work.agenda.taken_back)}
        self.progress(f"Reading {count(len(paths), 'file')}")
        if self.settings.verify:
            budget.keep_back(work.judge_tokens(self.settings.token_budget))
        reading = Reader(work.briefing, engines.finder, budget, self.progress).read(work.parts)
        budget.keep_back(0)
        return reading

    def _judged(self, review: Review, work: Work, engines: Engines, budget: Budget) -> Review:
        if not (review.new and self.settings.verify):
            return review
        docket = Docket(work.briefing, work.listings, files=work.agenda.files, precedents=work.history.precedents())
        judgement = self._judge(Judge(docket, engines.judge, budget), review.new)
        verified = verdicts.verified(review.new, judgement.verdicts, self.settings.min_worth)
        return replace(review, new=verified.kept, refuted=verified.refuted).with_notes(*judgement.notes)

    def _judge(self, judge: Judge, records: Sequence[Record]) -> Judgement:
        if not records:
            return Judgement()
        self.progress(f"Checking {count(len(records), 'finding')}")
        return judge.judge(records, tokens_left=max(self.settings.token_budget - judge.budget.usage.total, 0))

    def _concluded(self, review: Review, work: Work, reading: Reading) -> Review:
        """With what is needed to post it and to go on from it, unless it has failed."""
        last = work.history.checkpoint
        if review.status == "failed":
            return review
        existing = set()
        for record in review.records:
            if not record.location.quote and work.listings.of(record.location.path, "new").lines:
                existing.add(record.location.path)
        review = replace(review, existing_paths=frozenset(existing))
        if last and reading.has_missed_the_push:
            return replace(review, checkpoint=last)  # so that the next run is shown this push again
        return replace(
            review,
            checkpoint=checkpoint_after(
                review, work.change, work.listings.tree is not None, work.agenda, last, self.settings
            ),
        )


def _after_reading(work: Work, reading: Reading) -> Review:
    change, errors = work.change, reading.errors
    read, unread = [], list(change.unread)
    for file in work.agenda.files:
        if file.path not in errors:
            read.append(file.path)
    for path, error in errors.items():
        unread.append(Unread(path, error.cause, error.kind))
    coverage = Coverage(
        read=tuple(read),
        unchanged=work.agenda.unchanged,
        left_out=change.left_out,
        unread=tuple(unread),
        answers=len(reading.answers),
        failures=tuple(errors.values()),
        is_resumed=bool(work.agenda.unchanged) and work.history.version == change.version,
    )
    review = Review(
        head=change.commit,
        merge_base=change.version.base,
        summary=clip(reading.summary, _SUMMARY_CHARACTERS),
        earlier=work.earlier,
        coverage=coverage,
        old_paths={new: old for old, new in change.renames.items()},
        notes=work.notes,
    )
    if review.status == "skipped":
        return review.with_notes("There are no changed lines to review.")
    if review.status == "failed":
        return review
    return replace(review, rules=tuple(change.rules), issues=tuple(issue.number for issue in change.issues))


def _with_rechecks(review: Review, work: Work, judgement: Judgement) -> Review:
    rechecks = {recheck.record.id: recheck for recheck in work.agenda.rechecks}
    tracker, earlier = Tracker(work.listings), []
    for before, record in zip(work.history.records, work.earlier, strict=True):
        if record.id in rechecks:
            verdict, is_disputed = judgement.verdicts.get(record.id), record.id in work.history.disputed
            record = verdicts.rechecked(rechecks[record.id], verdict, work.change, is_disputed)
            if record.kind is Kind.FIXED:  # it goes on watching for its faulty lines, not for their edit
                (record,) = tracker.locate([replace(record, location=before.location, other_locations=())])
        earlier.append(record)
    return replace(review, earlier=tuple(earlier)).with_notes(*judgement.notes)


def _with_new_findings(review: Review, work: Work, reading: Reading, settings: Settings) -> Review:
    found = findings_in(reading.answers, work.listings, {record.id for record in review.earlier})
    admitted = admit(by_severity(map(Record.of, found)), review.earlier, work.change.version.head)
    new = [record for record in admitted.new if at_least(record.finding.severity, settings.min_severity)]
    review = replace(review, new=tuple(new), repeats=admitted.repeats)
    if hidden := len(admitted.new) - len(new):
        return review.with_notes(f"{count(hidden, 'finding')} below `min_severity` not shown.")
    return review
