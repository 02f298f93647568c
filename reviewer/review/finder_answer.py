"""Defines the finder's answer, and turns it into findings that each have a location and an id."""

import re
from collections.abc import Collection, Sequence
from typing import Annotated, get_args

from pydantic import field_validator

from reviewer.config.settings import any_case
from reviewer.domain.finding import SEVERITIES, Category, Finding, Severity
from reviewer.domain.identity import finding_id, normalize_title
from reviewer.engines.protocol import ModelOutput
from reviewer.review.locate.line_index import ChangeIndex
from reviewer.review.locate.placement import place_quote
from reviewer.review.locate.suggestions import can_apply
from reviewer.support.mask import is_masked
from reviewer.support.text import clip, clip_line

_MAX_TITLE_CHARACTERS = 200
_MAX_BODY_CHARACTERS = 8000  # also the limit for a suggestion


class ReportedFinding(ModelOutput):
    """One finding as the model wrote it. Its path, line and quote have not been checked."""

    path: str
    line: int | None
    quote: str | None
    title: str
    body: str
    severity: Annotated[Severity, any_case]
    category: Category
    suggestion: str | None

    @field_validator("category", mode="before")
    @classmethod
    def _normalize_category(cls, given: object) -> str:
        """Reads an unknown category as `bug`, because some servers do not enforce the schema."""
        category = "_".join(re.findall("[a-z]+", str(given).lower()))
        return category if category in get_args(Category) else "bug"


class FinderAnswer(ModelOutput):
    """The finder's answer about one chunk."""

    summary: str
    findings: list[ReportedFinding]


def build_findings(
    answers: Sequence[FinderAnswer], change_index: ChangeIndex, taken_ids: Collection[str]
) -> list[Finding]:
    """Builds the findings of these answers. Of several with the same location and title, the most severe is kept."""
    reports = []
    for answer in answers:
        reports += answer.findings
    reports.sort(key=lambda reported: SEVERITIES.index(reported.severity))
    change_index.load(reported.path for reported in reports)

    used_ids = set(taken_ids)
    seen = set()
    findings = []
    for reported in reports:
        finding = _build_finding(reported, change_index, used_ids)
        # The model's line number tells apart two findings whose quote was not found in the file.
        identity = (finding.origin, finding.origin.line or reported.line, normalize_title(finding.title))
        if identity not in seen:
            seen.add(identity)
            used_ids.add(finding.id)
            findings.append(finding)
    return sorted(findings, key=lambda finding: finding.origin.path)


def _build_finding(reported: ReportedFinding, change_index: ChangeIndex, taken_ids: Collection[str]) -> Finding:
    placement = place_quote(change_index, path=reported.path, line=reported.line, quote=reported.quote)
    anchor = placement.anchor
    title = clip_line(reported.title, _MAX_TITLE_CHARACTERS) or "Untitled finding"
    suggestion = _clean_suggestion(reported.suggestion or "")
    is_applicable = False
    if suggestion and not anchor.cell:
        is_applicable = can_apply(suggestion, reported.quote or "", placement)
    return Finding(
        id=finding_id(anchor, title, taken_ids),
        origin=anchor,
        title=title,
        body=clip(reported.body.strip(), _MAX_BODY_CHARACTERS),
        severity=reported.severity,
        category=reported.category,
        suggestion=suggestion,
        cell=anchor.cell,
        code=placement.code,
        is_on_changed_lines=placement.is_on_changed_lines,
        is_applicable=is_applicable,
    )


def _clean_suggestion(text: str) -> str | None:
    """Normalizes a suggestion's line ends. Returns None if it is blank, is too long or contains a masked secret."""
    suggestion = text.replace("\r\n", "\n").removesuffix("\n")
    if not suggestion.strip() or len(suggestion) > _MAX_BODY_CHARACTERS or is_masked(suggestion):
        return None
    return suggestion
