"""Applies the judge's verdicts to findings. Only an explicit `refuted` drops or closes a finding."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from reviewer.domain.change import Change, all_pushed_paths
from reviewer.domain.decision import Decision, DecisionKind, Role
from reviewer.domain.finding import JudgeStatus, TrackedFinding
from reviewer.domain.review import Dropped
from reviewer.files.paths import is_documentation
from reviewer.review.judge.merging import merge_findings
from reviewer.review.judge.rechecks import Recheck, is_disputed
from reviewer.review.prompt.judge_prompt import Verdict
from reviewer.support.text import clip_line

_MAX_REASON_CHARACTERS = 300
_MAX_FIX_FILES = 20


class VerifiedFindings(NamedTuple):
    """The new findings after the judge's verdicts."""

    kept: tuple[TrackedFinding, ...]  # those that were confirmed, and those without a verdict
    refuted: tuple[Dropped, ...] = ()


def apply_verdicts(
    records: Sequence[TrackedFinding], verdicts: Mapping[str, Verdict], min_worth: int
) -> VerifiedFindings:
    """Applies verdicts to new findings.

    Refuted findings are dropped. Confirmed ones are merged if they share a cause, and are marked minor if their worth
    is below `min_worth`. Findings without a verdict are kept, as unverified.
    """
    confirmed = {}
    unverified = []
    refuted = []
    for record in records:
        verdict = verdicts.get(record.id)
        if verdict is None:
            unverified.append(replace(record, check=JudgeStatus.NO_VERDICT))
        elif verdict.verdict == "confirmed":
            worth = None if verdict.worth is None else min(max(verdict.worth, 0), 100)
            confirmed[record.id] = replace(
                record, finding=replace(record.finding, worth=worth), check=JudgeStatus.ANSWERED
            )
        else:
            refuted.append(Dropped(record, clip_line(verdict.reason, _MAX_REASON_CHARACTERS)))

    same_as = {}
    for finding_id in confirmed:
        other_id = verdicts[finding_id].same_as
        if other_id and other_id in confirmed and other_id != finding_id:
            same_as[finding_id] = other_id
    merged = merge_findings(list(confirmed.values()), same_as)
    rated = [record.with_min_worth(min_worth) for record in merged]
    return VerifiedFindings(kept=(*rated, *unverified), refuted=tuple(refuted))


def apply_recheck(recheck: Recheck, verdict: Verdict | None, change: Change) -> TrackedFinding:
    """Applies a verdict to an earlier finding. If it is refuted, it is closed as fixed or withdrawn."""
    if verdict is None:
        return replace(recheck.record, check=JudgeStatus.NO_VERDICT)
    head = change.version.head
    if verdict.verdict == "confirmed":
        return confirm_again(recheck.record, verdict, head)
    reason = clip_line(verdict.reason, _MAX_REASON_CHARACTERS)
    files = _files_of_fix(recheck.record, change) if recheck.if_refuted is DecisionKind.FIXED else ()
    decision = Decision(recheck.if_refuted, Role.JUDGE, reason, commit=head, files=files)
    return replace(recheck.record, check=JudgeStatus.ANSWERED).with_decision(decision)


def confirm_again(record: TrackedFinding, verdict: Verdict, head: str) -> TrackedFinding:
    """Records that an earlier finding still holds. That reopens it, unless it is open or its skip stands."""
    record = replace(record, check=JudgeStatus.ANSWERED)
    reason = clip_line(verdict.reason, _MAX_REASON_CHARACTERS)
    if record.kind in (DecisionKind.CLAIMED, DecisionKind.FIXED, DecisionKind.WITHDRAWN) or is_disputed(record):
        return record.with_decision(Decision(DecisionKind.REOPENED, Role.JUDGE, reason, commit=head))
    return replace(record, remark=reason)


def _files_of_fix(record: TrackedFinding, change: Change) -> tuple[str, ...]:
    """Returns the files in which a later edit could revert the fix. An empty result means any file."""
    if record.check is JudgeStatus.NO_VERDICT:  # the fix may have come with an earlier push
        return ()
    files = all_pushed_paths(change)
    if not is_documentation(record.location.path):
        files = {path for path in files if not is_documentation(path)}
    if record.decision and record.decision.kind is DecisionKind.FIXED:
        if not record.decision.files:
            return ()
        files.update(record.decision.files)
    if len(files) > _MAX_FIX_FILES:
        return ()
    return tuple(sorted(files))
