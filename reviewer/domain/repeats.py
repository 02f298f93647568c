"""Recognises a finding that certainly repeats an earlier one. The judge decides every other case."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from reviewer.domain.finding import Anchor, Finding, TrackedFinding, at_least
from reviewer.domain.identity import finding_id, normalize_title
from reviewer.domain.review import Dropped


class DeduplicatedFindings(NamedTuple):
    """New findings, split into those that remain and those that were dropped as repeats."""

    new: tuple[TrackedFinding, ...]
    repeats: tuple[Dropped, ...]


def deduplicate(
    candidates: Iterable[TrackedFinding], known: Iterable[TrackedFinding], taken_ids: Iterable[str] = ()
) -> DeduplicatedFindings:
    """Drops the exact repeats of the `known` findings, and gives each other finding an id that is not taken."""
    known_by_path = defaultdict(list)
    for record in known:
        for path in set(record.paths):
            known_by_path[path].append(record)
    taken = set(taken_ids)
    new = []
    repeats = []
    for candidate in candidates:
        finding = candidate.finding
        if original := find_exact_original(finding, known_by_path[finding.origin.path]):
            repeats.append(drop_as_repeat(candidate, original))
            continue
        if finding.id in taken:
            finding = replace(finding, id=finding_id(finding.origin, finding.title, taken))
        taken.add(finding.id)
        new.append(replace(candidate, finding=finding))
    return DeduplicatedFindings(tuple(new), tuple(repeats))


def drop_as_repeat(record: TrackedFinding, original: TrackedFinding) -> Dropped:
    """Returns the entry that lists a finding as a repeat of `original`."""
    return Dropped(record, f"repeats {original.id}")


def may_repeat(new: Finding, earlier: TrackedFinding) -> bool:
    """Returns False if the new finding is more severe than the earlier one, which then must not hide it."""
    return at_least(earlier.finding.severity, new.severity)


def has_same_title(new: Finding, earlier: Finding) -> bool:
    """Returns True if the new title is that of the earlier finding, or of one that was merged into it."""
    titles = (earlier.title, *earlier.merged_titles)
    return normalize_title(new.title) in {normalize_title(title) for title in titles}


def find_exact_original(new: Finding, known: Iterable[TrackedFinding]) -> TrackedFinding | None:
    """Returns the known finding that has the same title on the same, unchanged lines, if there is one."""
    for record in known:
        places = zip(record.finding.places, record.locations, strict=True)
        is_on_same_lines = any(_is_same_code(new.origin, origin, location) for origin, location in places)
        if is_on_same_lines and may_repeat(new, record) and has_same_title(new, record.finding):
            return record
    return None


def _is_same_code(new: Anchor, origin: Anchor, location: Anchor) -> bool:
    """Returns True if `new` is at an earlier finding's `location`, and the code is as it was at its `origin`."""
    is_same_place = (new.path, new.side, new.line) == (location.path, location.side, location.line)
    is_same_quote = (new.quote, new.length) == (origin.quote, origin.length)
    # In another commit, only a whole quote can show that nothing was edited.
    return is_same_place and is_same_quote and (new.commit == origin.commit or new.has_whole_quote)
