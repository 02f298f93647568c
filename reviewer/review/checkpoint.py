"""What a review leaves for the next one to go on from. Pure."""

from reviewer.core.change import Change
from reviewer.core.decision import Kind
from reviewer.core.finding import Check
from reviewer.core.history import Checkpoint, ReadBits
from reviewer.core.identity import brief_digest, description_digest, settings_digest
from reviewer.core.review import Review
from reviewer.core.settings import Settings
from reviewer.review.agenda import Agenda


def checkpoint_after(
    review: Review, change: Change, has_git: bool, agenda: Agenda, last: Checkpoint | None, settings: Settings
) -> Checkpoint:
    brief, upheld = brief_digest(change), set[str]()
    if last and agenda.unchanged:
        brief = last.brief  # the unchanged files were held against no newer one
    if last and last.version == change.version:
        upheld.update(last.upheld)
    description = description_digest(change)
    if change.lacks_an_issue:
        description = last.description if last else ""
    records = {record.id: record for record in review.earlier}
    unjudged = []
    for recheck in agenda.rechecks:
        record = records[recheck.record.id]
        if record.check is Check.NO_VERDICT and recheck.if_refuted is Kind.FIXED:
            unjudged.append(record.id)
        elif record.check is Check.ANSWERED and record.state == "open":
            upheld.add(record.id)
    return Checkpoint(
        version=change.version,
        read=ReadBits.of(change.paths, {*review.coverage.read, *review.coverage.unchanged}),
        settings=settings_digest(settings),
        brief=brief,
        description=description,
        had_git=has_git,
        upheld=tuple(sorted(upheld)),
        unjudged=tuple(unjudged),
    )
