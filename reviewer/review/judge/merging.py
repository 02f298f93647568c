"""Merges findings that have the same cause into one finding, which keeps the location and the text of each."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from reviewer.domain.finding import ALSO_AT, SEVERITIES, Finding, TrackedFinding, format_location

_MAX_CHARACTERS = 16_000  # the most that one finding's body and suggestion can have, which always fits in a comment


class _Preference(NamedTuple):
    """How well a finding would serve as the main one. Fields are compared in order, and the highest wins."""

    can_have_inline_comment: bool
    duplicate_count: int  # how many findings the judge called the same as this one
    worth: int


def merge_findings(records: Sequence[TrackedFinding], same_as: Mapping[str, str]) -> list[TrackedFinding]:
    """Merges the findings whose ids `same_as` links.

    No finding is lost: a group that is too long for one comment becomes several findings.
    """
    duplicate_counts = Counter(same_as.values())

    def preference(record: TrackedFinding) -> _Preference:
        finding = record.finding
        return _Preference(
            can_have_inline_comment=finding.is_on_changed_lines and not finding.cell,
            duplicate_count=duplicate_counts[finding.id],
            worth=finding.worth or 0,
        )

    merged = []
    for group in _linked_groups(records, same_as):
        main, *others = sorted(group, key=preference, reverse=True)
        for other in others:
            combined = _combine(main.finding, other.finding)
            if _size(combined) <= _MAX_CHARACTERS:
                main = replace(main, finding=combined)
            else:
                merged.append(main)
                main = other
        merged.append(main)
    return merged


def _linked_groups(records: Sequence[TrackedFinding], same_as: Mapping[str, str]) -> list[list[TrackedFinding]]:
    """Groups the findings that are linked, directly or through others, in either direction."""
    group_by_id = {record.id: [record] for record in records}
    for one, other in same_as.items():
        if group_by_id[one] is not group_by_id[other]:
            joined = group_by_id[other] + group_by_id[one]
            for record in joined:
                group_by_id[record.id] = joined
    distinct = {group[0].id: group for group in group_by_id.values()}
    return list(distinct.values())


def _combine(main: Finding, other: Finding) -> Finding:
    """Appends `other` to `main`. The result has the higher severity and the higher worth."""
    addition = ALSO_AT.format(place=format_location(other.origin), title=other.title)
    if other.body not in main.body:
        addition += f"\n{other.body}"
    if other.suggestion:
        fence = "```"
        while fence in other.suggestion:
            fence += "`"
        addition += f"\n\n{fence}\n{other.suggestion}\n{fence}"
    worth = None  # if either worth is unknown, the result must not become minor
    if main.worth is not None and other.worth is not None:
        worth = max(main.worth, other.worth)
    return replace(
        main,
        body=f"{main.body}\n\n{addition}" if main.body else addition,
        severity=min(main.severity, other.severity, key=SEVERITIES.index),
        worth=worth,
        other_places=(*main.other_places, other.origin),
    )


def _size(finding: Finding) -> int:
    """Counts the characters of a finding's text, and of what is stored about its other locations."""
    size = len(finding.body) + len(finding.suggestion or "")
    for anchor in finding.other_places:
        size += len(anchor.path) + sum(len(line) for line in anchor.quote)
    return size
