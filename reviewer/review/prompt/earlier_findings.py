"""Lists for the judge the earlier findings that new ones might repeat."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from reviewer.domain.decision import DecisionKind
from reviewer.domain.finding import Finding, TrackedFinding
from reviewer.domain.repeats import has_same_title, may_repeat
from reviewer.review.prompt.finding_text import describe_finding, hide_ids, significant_words
from reviewer.support.text import clip_line, limit_rows

MAX_EARLIER_CHARACTERS = 30_000  # about 8,000 tokens
_BODY_CHARACTERS = 500
_QUOTE_CHARACTERS = 200
_REASON_CHARACTERS = 300


class _Likeness(NamedTuple):
    """How much an earlier finding has in common with a new one. The highest value of each field is the most alike."""

    nearness: float  # minus the distance in lines, or minus infinity in another file
    wording: float  # the share of the words in their titles and quotes that both have


def format_earlier_findings(
    batch: Sequence[TrackedFinding], earlier: Sequence[TrackedFinding], *, hidden_paths: set[str], max_characters: int
) -> str:
    """Lists the earlier findings that fit, the likeliest first. The first half of the room is for those with details.

    A finding in `hidden_paths` may quote a file that the model must not see. It is listed only beside a new finding in
    that file, and without details.
    """
    batch_paths = {record.location.path for record in batch}
    listable = [record for record in earlier if hidden_paths.intersection(record.paths) <= batch_paths]
    rows = []
    size = 0
    for record in _sort_by_likeness(batch, listable):
        with_details = size < max_characters / 2 and hidden_paths.isdisjoint(record.paths)
        rows.append(_describe(record, with_details=with_details))
        size += len(rows[-1])
    return "\n".join(limit_rows(rows, max_characters))


def _sort_by_likeness(batch: Sequence[TrackedFinding], earlier: Sequence[TrackedFinding]) -> list[TrackedFinding]:
    """Takes in turn, for each new finding, the next nearest earlier one and the next most similar in wording.

    Either can be the only clue: a finding may be reworded on its line, or keep its words after its code has moved.
    """
    words = {record.id: _words(record.finding) for record in (*batch, *earlier)}
    rankings = []
    for new in batch:
        likeness = {}
        for old in earlier:
            if may_repeat(new.finding, old):
                shared = len(words[new.id] & words[old.id]) / (len(words[new.id] | words[old.id]) or 1)
                wording = 1 if has_same_title(new.finding, old.finding) else shared
                likeness[old.id] = _Likeness(nearness=-_distance(new.finding, old), wording=wording)
        rankings.append(sorted(likeness, key=lambda id_: likeness[id_], reverse=True))
        rankings.append(sorted(likeness, key=lambda id_: (likeness[id_].wording, likeness[id_].nearness), reverse=True))
    by_id = {record.id: record for record in earlier}
    in_turn = itertools.chain.from_iterable(itertools.zip_longest(*rankings))
    return [by_id[id_] for id_ in dict.fromkeys(in_turn) if id_]


def _words(finding: Finding) -> set[str]:
    return significant_words(" ".join([finding.title, *finding.origin.quote]))


def _distance(new: Finding, earlier: TrackedFinding) -> float:
    """Counts the lines to the earlier finding's nearest place. Code that is gone counts as where it was reported."""
    distances = [
        abs((new.origin.line or 0) - (location.line or origin.line or 0))
        for origin, location in zip(earlier.finding.places, earlier.locations, strict=True)
        if location.path == new.origin.path
    ]
    return min(distances, default=math.inf)


def _describe(record: TrackedFinding, *, with_details: bool) -> str:
    finding = record.finding
    status = "withdrawn" if record.kind is DecisionKind.WITHDRAWN else record.state
    locations = ", ".join(str(location) for location in record.locations)
    lines = [describe_finding(record, location=locations, with_body=False), f"It is {status}."]
    if record.location.is_gone:
        lines.append("Its code can no longer be found.")
    if with_details:
        if record.state != "open" and record.decision and record.decision.reason:
            lines.append(f"Reason: {clip_line(record.decision.reason, _REASON_CHARACTERS)}")
        if finding.origin.quote:
            lines.append(f"It quoted: {clip_line(' '.join(finding.origin.quote), _QUOTE_CHARACTERS)}")
        lines.append(clip_line(finding.body, _BODY_CHARACTERS))
        lines += [f"It also covers: {title}" for title in finding.merged_titles[:5]]
    return hide_ids("\n".join(lines), keep=record.id) + "\n"
