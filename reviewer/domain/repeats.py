"""Whether a finding is one that has been raised before."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from reviewer.domain.decision import DecisionKind
from reviewer.domain.finding import Category, Finding, TrackedFinding, at_least
from reviewer.domain.identity import finding_id, normalize_title
from reviewer.domain.review import Dropped

_QUOTE_SLACK_LINES = 2
# A model calls one fault a bug today and an edge case tomorrow. It does not confuse these with the rest.
_DISTINCT: tuple[Category, ...] = ("security", "tests")


class DeduplicatedFindings(NamedTuple):
    new: tuple[TrackedFinding, ...]
    repeats: tuple[Dropped, ...]


def deduplicate(
    candidates: Iterable[TrackedFinding], known: Sequence[TrackedFinding], head: str, taken_ids: Iterable[str] = ()
) -> DeduplicatedFindings:
    """Drops the repeats, and gives each other finding an id of its own. `known` is located at `head`."""
    known_in: dict[str, list[TrackedFinding]] = defaultdict(list)
    for record in known:
        for location in record.locations:
            known_in[location.path].append(replace(record, location=location))
    taken = {record.id for record in known}.union(taken_ids)
    new, repeats = [], []
    for candidate in candidates:
        finding = candidate.finding
        if original := _original(finding, known_in[finding.origin.path], head):
            repeats.append(Dropped(candidate, f"repeats {original.id}"))
            continue
        if finding.id in taken:
            finding = replace(finding, id=finding_id(finding.origin, finding.title, taken))
        taken.add(finding.id)
        new.append(replace(candidate, finding=finding))
    return DeduplicatedFindings(tuple(new), tuple(repeats))


def _original(finding: Finding, known: Sequence[TrackedFinding], head: str) -> TrackedFinding | None:
    for record in known:
        if _may_stand_for(record, finding, head) and _is_same_fault(finding, record):
            return record
    return None


def _may_stand_for(old: TrackedFinding, new: Finding, head: str) -> bool:
    if not at_least(old.finding.severity, new.severity):
        return False
    if old.kind is DecisionKind.FIXED and not old.is_fix_in_doubt:
        # A fixed finding hides nothing, but for its own echo in the run that closes it.
        return old.was_closed_at(head) and _has_same_title(new, old.finding)
    return True


def _is_same_fault(new: Finding, old: TrackedFinding) -> bool:
    here, there = new.origin, old.location
    if not here.has_code:
        return _has_same_title(new, old.finding)
    if not there.has_code or here.side != there.side:
        return False
    lines, old_lines = set(here.line_numbers), set(there.line_numbers)
    if not lines & old_lines:
        return False
    if _has_same_title(new, old.finding):
        return True
    is_nested = lines <= old_lines or old_lines <= lines
    is_as_long = abs(here.length - there.length) <= _QUOTE_SLACK_LINES
    return is_nested and is_as_long and _has_same_nature(new, old.finding)


def _has_same_title(new: Finding, old: Finding) -> bool:
    return normalize_title(new.title) in map(normalize_title, (old.title, *old.merged_titles))


def _has_same_nature(one: Finding, other: Finding) -> bool:
    return one.category == other.category or not (one.category in _DISTINCT or other.category in _DISTINCT)
