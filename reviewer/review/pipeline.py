"""Reviews a change. It waits for the model twice: to find bugs and recheck earlier findings, and then to judge."""

from collections.abc import Sequence
from dataclasses import replace

from reviewer.config.settings import Settings
from reviewer.domain.change import Change
from reviewer.domain.coverage import Coverage, Unread
from reviewer.domain.decision import DecisionKind
from reviewer.domain.finding import TrackedFinding, at_least, sort_by_severity
from reviewer.domain.history import History, ReviewMode
from reviewer.domain.repeats import deduplicate, may_repeat
from reviewer.domain.review import Dropped, Findings, LinkTargets, Review
from reviewer.engines.budget import Budget
from reviewer.git.tree import Tree
from reviewer.review.checkpoint import build_checkpoint
from reviewer.review.finder import Finder, FinderResult
from reviewer.review.finder_answer import build_findings
from reviewer.review.judge import verdicts
from reviewer.review.judge.judge import Judge, JudgeResult
from reviewer.review.judge.repeats import group_known_findings, split_repeats
from reviewer.review.locate.tracker import Tracker
from reviewer.review.plan import ReviewPlan, describe_unshown_code
from reviewer.review.preparation import PreparedReview, prepare_review
from reviewer.review.prompt.judge_prompt import JudgePrompt
from reviewer.review.reviewer import Reviewer
from reviewer.support.errors import TooLargeError
from reviewer.support.process import in_background
from reviewer.support.text import clip, count

_SUMMARY_CHARACTERS = 1500


def review_change(
    reviewer: Reviewer,
    change: Change,
    tree: Tree | None,
    *,
    history: History | None = None,
    mode: ReviewMode = ReviewMode.PUSH,
    spent_tokens: int = 0,
) -> Review:
    """Reviews what `history` does not show as read. `spent_tokens` of the budget went to earlier steps of the run."""
    settings = reviewer.settings
    token_budget = max(settings.token_budget - spent_tokens, 1)
    prepared = prepare_review(
        change,
        tree,
        history=history or History(),
        mode=mode,
        settings=settings,
        token_budget=token_budget,
        focus=reviewer.focus,
    )
    calls = _ModelCalls(reviewer, prepared, token_budget)

    reading, rechecks = calls.find_and_recheck()
    reading, unshown_notes = _excuse_too_large_reverted_code(reading, prepared.plan)
    coverage = _measure_coverage(prepared, reading)
    findings = Findings(earlier=prepared.earlier)
    checkpoint = None
    notes = [*prepared.notes, *unshown_notes]

    if coverage.status != "failed":
        findings, judge_notes = _judge_findings(calls, prepared, reading, rechecks, settings)
        notes += judge_notes
        checkpoint = build_checkpoint(prepared, coverage, findings.earlier, settings)
        if reading.has_unread_push:  # the next run must be shown this push again
            checkpoint = prepared.history.checkpoint or checkpoint

    return Review(
        head=change.commit,
        merge_base=change.version.base,
        model=calls.finder_model,
        summary=clip(reading.summary, _SUMMARY_CHARACTERS),
        findings=findings,
        coverage=coverage,
        link_targets=_find_link_targets(prepared, findings),
        checkpoint=checkpoint,
        notes=tuple(dict.fromkeys([*notes, *calls.notes])),
        usage=calls.budget.usage,
    )


class _ModelCalls:
    """The requests of one review, which share a budget. If there is nothing to ask, no engine is built."""

    def __init__(self, reviewer: Reviewer, prepared: PreparedReview, token_budget: int) -> None:
        self.budget = Budget(token_budget, reviewer.deadline)
        self._reviewer = reviewer
        self._prepared = prepared
        self._token_budget = token_budget
        self._engines = reviewer.engines(reviewer.settings) if prepared.chunks or prepared.plan.rechecks else None

    @property
    def finder_model(self) -> str:
        """The model that read the change, or "" if nothing had to be read."""
        return self._engines.finder.model if self._engines and self._prepared.chunks else ""

    @property
    def notes(self) -> list[str]:
        """Where the budget or the server limited the review."""
        if not self._engines:
            return []
        return [*self.budget.notes, *self._engines.finder.notes, *self._engines.judge.notes]

    def find_and_recheck(self) -> tuple[FinderResult, JudgeResult]:
        """Does both at once, unless the reading may need all the tokens: without it there is no review."""
        prepared = self._prepared
        records = [recheck.record for recheck in prepared.plan.rechecks]
        prompt = JudgePrompt(prepared.prompt, prepared.change_index, is_recheck=True)
        if prepared.is_budget_tight:
            return self._find(), self._judge(prompt, records)
        rechecking = in_background(lambda: self._judge(prompt, records))
        return self._find(), rechecking.result()

    def judge_new(self, records: Sequence[TrackedFinding], earlier: Sequence[TrackedFinding]) -> JudgeResult:
        """Has the judge check and rate the new findings. Without `verify`, it is asked only about possible repeats."""
        prepared = self._prepared
        prompt = JudgePrompt(prepared.prompt, prepared.change_index, earlier=earlier)
        if not self._reviewer.settings.verify:
            records = [record for record in records if any(may_repeat(record.finding, old) for old in earlier)]
        elif records:
            prompt = replace(
                prompt,
                files=prepared.plan.diffs,
                code_context=prepared.prompt.code_context,
                precedents=prepared.history.precedents(),
            )
        return self._judge(prompt, records)

    def _find(self) -> FinderResult:
        prepared = self._prepared
        if not (self._engines and prepared.chunks):
            return FinderResult()
        paths = {file.path for file in prepared.plan.diffs}
        self._reviewer.progress(f"Reading {count(len(paths), 'file')}")
        if self._reviewer.settings.verify or prepared.earlier:
            self.budget.reserve(prepared.tokens_for_judge(self._token_budget))
        finder = Finder(prepared.prompt, self._engines.finder, self.budget, self._reviewer.progress)
        reading = finder.read(prepared.chunks)
        self.budget.reserve(0)
        return reading

    def _judge(self, prompt: JudgePrompt, records: Sequence[TrackedFinding]) -> JudgeResult:
        if not (self._engines and records):
            return JudgeResult()
        self._reviewer.progress(f"Checking {count(len(records), 'finding')}")
        tokens_left = max(self._token_budget - self.budget.usage.total, 0)
        return Judge(prompt, self._engines.judge, self.budget).verify(records, tokens_left=tokens_left)


def _excuse_too_large_reverted_code(reading: FinderResult, plan: ReviewPlan) -> tuple[FinderResult, list[str]]:
    """Turns such failures into a note. The code is no longer in the change, and no later run could read it either."""
    reverted_paths = {file.path for file in plan.reverted}
    failures = []
    unshown = set()
    for file, error in reading.failures:
        if file.is_push and file.path in reverted_paths and isinstance(error, TooLargeError):
            unshown.add(file.path)
        else:
            failures.append((file, error))
    notes = [describe_unshown_code(len(unshown))] if unshown else []
    return replace(reading, failures=tuple(failures)), notes


def _measure_coverage(prepared: PreparedReview, reading: FinderResult) -> Coverage:
    change = prepared.change
    errors = reading.errors
    unchanged = prepared.plan.unchanged
    coverage = Coverage(
        read=tuple(file.path for file in prepared.plan.files if file.path not in errors),
        unchanged=unchanged,
        left_out=change.left_out,
        unread=(*change.unread, *(Unread(path, error.cause, error.kind) for path, error in errors.items())),
        answers=len(reading.answers),
        failures=tuple(errors.values()),
        is_resumed=bool(unchanged) and prepared.history.version == change.version,
    )
    if coverage.status in ("skipped", "failed"):  # nothing was checked against the rules or the issues
        return coverage
    return replace(coverage, rules=tuple(change.rules), issues=tuple(issue.number for issue in change.issues))


def _judge_findings(
    calls: _ModelCalls, prepared: PreparedReview, reading: FinderResult, rechecks: JudgeResult, settings: Settings
) -> tuple[Findings, list[str]]:
    """Returns the findings after all the judge's verdicts, and notes for the user."""
    # The earlier findings come first: one that has just closed must not hide a new bug on its lines.
    earlier = _apply_rechecks(prepared, rechecks)
    known = group_known_findings(earlier, prepared.change)
    found = build_findings(reading.answers, prepared.change_index, {record.id for record in earlier})
    unique = deduplicate(sort_by_severity(TrackedFinding.from_finding(finding) for finding in found), known.standing)
    candidates = [record for record in unique.new if at_least(record.finding.severity, settings.min_severity)]
    notes = list(rechecks.notes)
    if hidden := len(unique.new) - len(candidates):
        notes.append(f"This review leaves out {count(hidden, 'finding')} below `min_severity`.")

    judgement = calls.judge_new(candidates, known.all)
    new, repeats, reopened = split_repeats(candidates, judgement.verdicts, known)
    refuted: tuple[Dropped, ...] = ()
    if settings.verify:
        new, refuted = verdicts.apply_verdicts(new, judgement.verdicts, settings.min_worth)
        notes += judgement.notes
    elif judgement.missing:
        notes.append(
            f"Codex could not compare {count(judgement.missing, 'finding')} with the earlier ones. {judgement.cause}"
        )

    # Starting from the finding as it was before its recheck, no finding is closed and reopened in one run.
    head = prepared.change.version.head
    earlier = tuple(
        verdicts.confirm_again(before, reopened[record.id], head) if record.id in reopened else record
        for before, record in zip(prepared.earlier, earlier, strict=True)
    )
    return Findings(new=new, earlier=earlier, refuted=refuted, repeats=unique.repeats + repeats), notes


def _apply_rechecks(prepared: PreparedReview, judgement: JudgeResult) -> tuple[TrackedFinding, ...]:
    """Returns the earlier findings with the decisions that follow from the base branch and the judge's verdicts."""
    rechecks = {recheck.record.id: recheck for recheck in prepared.plan.rechecks}
    base_decisions = prepared.plan.base_decisions
    tracker = Tracker(prepared.change_index)
    earlier = []
    for before, record in zip(prepared.history.records, prepared.earlier, strict=True):
        if record.id in base_decisions:
            record = record.with_decision(base_decisions[record.id])
        elif record.id in rechecks:
            record = verdicts.apply_recheck(rechecks[record.id], judgement.verdicts.get(record.id), prepared.change)
            if record.kind is DecisionKind.FIXED:
                # Keep following the lines with the bug, not the lines that replaced them.
                (record,) = tracker.locate([replace(record, location=before.location, other_locations=())])
        earlier.append(record)
    return tuple(earlier)


def _find_link_targets(prepared: PreparedReview, findings: Findings) -> LinkTargets:
    existing = set()
    for record in findings.all:
        if not record.location.quote and prepared.change_index.for_file(record.location.path, "new").lines:
            existing.add(record.location.path)
    old_paths = {new: old for old, new in prepared.change.renames.items()}
    return LinkTargets(old_paths, frozenset(existing))
