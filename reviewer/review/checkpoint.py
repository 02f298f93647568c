"""Builds the checkpoint from which the next review of a change resumes."""

from collections.abc import Sequence

from reviewer.config.settings import Settings, settings_digest
from reviewer.domain.coverage import Coverage
from reviewer.domain.decision import DecisionKind
from reviewer.domain.finding import JudgeStatus, TrackedFinding
from reviewer.domain.history import Checkpoint, ReadBitmap
from reviewer.domain.identity import description_digest, requirements_digest
from reviewer.review.preparation import PreparedReview


def build_checkpoint(
    prepared: PreparedReview, coverage: Coverage, earlier: Sequence[TrackedFinding], settings: Settings
) -> Checkpoint:
    """Records what was read and which earlier findings were rechecked. `earlier` holds this run's verdicts."""
    change = prepared.change
    last = prepared.history.checkpoint

    requirements = requirements_digest(change)
    if last and (prepared.plan.unchanged or any(file.is_push for file in prepared.plan.files)):
        requirements = last.brief  # the unchanged lines were not checked against the newer ones
    description = description_digest(change)
    if change.has_unloaded_issue:
        description = last.description if last else ""

    confirmed = set(last.upheld) if last and last.version == change.version else set()
    without_verdict = []
    by_id = {record.id: record for record in earlier}
    for recheck in prepared.plan.rechecks:
        record = by_id[recheck.record.id]
        if record.check is JudgeStatus.NO_VERDICT and recheck.if_refuted is DecisionKind.FIXED:
            without_verdict.append(record.id)
        elif record.check is JudgeStatus.ANSWERED and record.state == "open":
            confirmed.add(record.id)

    return Checkpoint(
        version=change.version,
        read=ReadBitmap.from_paths(change.paths, {*coverage.read, *coverage.unchanged}),
        settings=settings_digest(settings),
        brief=requirements,
        description=description,
        had_git=prepared.change_index.tree is not None,
        upheld=tuple(sorted(confirmed)),
        unjudged=tuple(without_verdict),
    )
