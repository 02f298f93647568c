"""Builds the checkpoint from which the next review of a change resumes."""

from collections.abc import Sequence

from reviewer.core.coverage import Coverage
from reviewer.core.decision import Kind
from reviewer.core.finding import Check, Record
from reviewer.core.history import Checkpoint, ReadBits
from reviewer.core.identity import brief_digest, description_digest
from reviewer.core.settings import Settings, settings_digest
from reviewer.review.preparation import PreparedReview


def build_checkpoint(
    prepared: PreparedReview, coverage: Coverage, earlier: Sequence[Record], settings: Settings
) -> Checkpoint:
    """Records what was read and which earlier findings were rechecked. `earlier` holds this run's verdicts."""
    change = prepared.change
    last = prepared.history.checkpoint

    requirements = brief_digest(change)
    if last and prepared.plan.unchanged:
        requirements = last.brief  # the unchanged files were not checked against the newer ones
    description = description_digest(change)
    if change.lacks_an_issue:
        description = last.description if last else ""

    confirmed = set(last.upheld) if last and last.version == change.version else set()
    without_verdict = []
    by_id = {record.id: record for record in earlier}
    for recheck in prepared.plan.rechecks:
        record = by_id[recheck.record.id]
        if record.check is Check.NO_VERDICT and recheck.if_refuted is Kind.FIXED:
            without_verdict.append(record.id)
        elif record.check is Check.ANSWERED and record.state == "open":
            confirmed.add(record.id)

    return Checkpoint(
        version=change.version,
        read=ReadBits.of(change.paths, {*coverage.read, *coverage.unchanged}),
        settings=settings_digest(settings),
        brief=requirements,
        description=description,
        had_git=prepared.listings.tree is not None,
        upheld=tuple(sorted(confirmed)),
        unjudged=tuple(without_verdict),
    )
