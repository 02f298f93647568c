"""Applies the judge's decisions on which new findings repeat earlier ones."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from reviewer.domain.change import Change, all_pushed_paths
from reviewer.domain.decision import DecisionKind
from reviewer.domain.finding import TrackedFinding
from reviewer.domain.repeats import drop_as_repeat, find_exact_original, may_repeat
from reviewer.domain.review import Dropped
from reviewer.review.judge.rechecks import may_affect
from reviewer.review.prompt.judge_prompt import Verdict


class KnownFindings(NamedTuple):
    """The earlier findings that a new one might repeat. Those that an earlier push fixed are not among them."""

    standing: Sequence[TrackedFinding]  # a repeat leaves them as they are
    reopenable: Sequence[TrackedFinding]  # closed, but a repeat that the judge confirms reopens them

    @property
    def all(self) -> list[TrackedFinding]:
        """The findings of both groups."""
        return [*self.standing, *self.reopenable]


class JudgedRepeats(NamedTuple):
    """New findings, split by whether the judge took them for earlier ones."""

    new: tuple[TrackedFinding, ...]
    repeats: tuple[Dropped, ...]
    reopened: Mapping[str, Verdict]  # by the id of a closed finding: the verdict that confirms it again


def group_known_findings(earlier: Sequence[TrackedFinding], change: Change) -> KnownFindings:
    """Groups the earlier findings by what a repeat does to them."""
    head = change.version.head
    pushed = all_pushed_paths(change)

    def is_unaffected_since(commit: str, record: TrackedFinding) -> bool:
        is_before_push = change.push is not None and commit == change.push.since.head
        return commit == head or (is_before_push and not may_affect(pushed, record))

    standing = []
    reopenable = []
    for record in earlier:
        decision = record.decision
        if record.kind is DecisionKind.FIXED:
            if record.is_fix_in_doubt or record.was_closed_at(head):
                reopenable.append(record)
        elif decision and decision.kind is DecisionKind.WITHDRAWN and not is_unaffected_since(decision.commit, record):
            reopenable.append(record)
        else:
            standing.append(record)
    return KnownFindings(standing, reopenable)


def split_repeats(
    records: Sequence[TrackedFinding], verdicts: Mapping[str, Verdict], known: KnownFindings
) -> JudgedRepeats:
    """Takes the repeats out of the new findings.

    A finding without a verdict stays. The exception is an exact repeat of one whose fix is in doubt, because that one
    already blocks merging and is checked again by the next run.
    """
    known_by_id = {record.id: record for record in known.all}
    reopenable_ids = {record.id for record in known.reopenable}
    in_doubt = [record for record in known.reopenable if record.is_fix_in_doubt]
    new = []
    repeats = []
    reopened = {}
    for record in records:
        verdict = verdicts.get(record.id)
        original = known_by_id.get(_follow_same_as(record.id, verdicts))
        original = original or find_exact_original(record.finding, known.reopenable if verdict else in_doubt)
        if original is None or not may_repeat(record.finding, original):
            new.append(record)
            continue
        repeats.append(drop_as_repeat(record, original))
        if original.id in reopenable_ids and verdict and verdict.verdict == "confirmed":
            reopened[original.id] = verdict
    return JudgedRepeats(tuple(new), tuple(repeats), reopened)


def _follow_same_as(finding_id: str, verdicts: Mapping[str, Verdict]) -> str:
    """Returns the id at which a chain of `same_as` ends. A new finding may name another that names an earlier one."""
    seen = set()
    while finding_id in verdicts and finding_id not in seen:
        seen.add(finding_id)
        finding_id = verdicts[finding_id].same_as or finding_id
    return finding_id
