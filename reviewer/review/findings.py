"""The finder's answers become findings: placed, named, and each said once."""

import re
from collections.abc import Collection, Sequence
from typing import Annotated, NamedTuple, get_args

from pydantic import field_validator

from reviewer.core.finding import Anchor, Category, Finding
from reviewer.core.identity import finding_id, title_words
from reviewer.core.mask import is_masked
from reviewer.core.phrasing import clip, short_line
from reviewer.core.settings import any_case
from reviewer.core.severity import SEVERITIES, Severity
from reviewer.engines.protocol import Answer
from reviewer.review.listing import Listings
from reviewer.review.placement import can_apply, place

_TITLE_CHARACTERS = 200
_BODY_CHARACTERS = 8000


class Reported(Answer):
    path: str
    line: int | None
    quote: str | None
    title: str
    body: str
    severity: Annotated[Severity, any_case]
    category: Category
    suggestion: str | None

    # Where a server does not enforce the schema, one loose word must not cost the whole answer.
    @field_validator("category", mode="before")
    @classmethod
    def _any_other_is_a_bug(cls, given: object) -> str:
        category = "_".join(re.findall("[a-z]+", str(given).lower()))
        if category in get_args(Category):
            return category
        return "bug"


class Found(Answer):
    summary: str
    findings: list[Reported]


class _Place(NamedTuple):
    anchor: Anchor
    claimed_line: int | None  # tells apart two places whose quote was not found


def findings_in(answers: Sequence[Found], listings: Listings, taken_ids: Collection[str]) -> list[Finding]:
    reports = []
    for answer in answers:
        reports += answer.findings
    reports.sort(key=lambda reported: (reported.path, SEVERITIES.index(reported.severity)))
    listings.load(reported.path for reported in reports)
    ids = set(taken_ids)
    kept: dict[tuple[_Place, str], Finding] = {}
    for reported in reports:
        finding = _finding(reported, listings, ids)
        where = _Place(finding.origin, finding.origin.line or reported.line)
        if kept.setdefault((where, title_words(finding.title)), finding) is finding:
            ids.add(finding.id)
    return list(kept.values())


def _finding(reported: Reported, listings: Listings, taken_ids: Collection[str]) -> Finding:
    placed = place(listings, reported.path, reported.line, reported.quote)
    title = short_line(reported.title, _TITLE_CHARACTERS) or "Untitled finding"
    suggestion = (reported.suggestion or "").replace("\r\n", "\n").removesuffix("\n")
    if not suggestion.strip() or len(suggestion) > _BODY_CHARACTERS or is_masked(suggestion):
        suggestion = ""
    return Finding(
        id=finding_id(placed.anchor, title, taken_ids),
        origin=placed.anchor,
        title=title,
        body=clip(reported.body.strip(), _BODY_CHARACTERS),
        severity=reported.severity,
        category=reported.category,
        suggestion=suggestion or None,
        cell=placed.anchor.cell,
        code=placed.code,
        is_on_changed_lines=placed.is_on_changed_lines,
        is_applicable=bool(suggestion)
        and not placed.anchor.cell
        and can_apply(suggestion, reported.quote or "", placed),
    )
