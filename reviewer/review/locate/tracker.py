"""The one answer to "where is this finding's code now?".

An anchor knows its lines and digests of their neighbours. That is enough to follow it without any history: in its own
file first, then among the lines that other files gained, then to an edited form of itself.
"""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from typing import NamedTuple

from reviewer.domain.change import Side
from reviewer.domain.decision import DecisionKind
from reviewer.domain.finding import Anchor, TrackedFinding
from reviewer.review.locate.line_index import (
    NEIGHBOURS,
    ChangeIndex,
    LineIndex,
    line_digest,
    short_line_key,
    shorten_quote,
)

_WEIGHTS = (4, 2, 1) * 2  # of the neighbours, as `LineIndex.neighbour_digests` orders them
_NO_LINE = line_digest("")
_EDITED_LIKENESS = 0.6  # of a line to its former self, where a neighbour vouches for it
_UNMISTAKABLE_LIKENESS = 0.85  # where none does, and the push is known to have written the line
_NEARBY_LINES = 3


class Resemblance(NamedTuple):
    """How much a place is like the one that an anchor remembers. The greatest is the best."""

    neighbours: int  # the weights of those that are the same
    is_same_file: bool
    is_same_copy: bool
    nearness: int


class AnchorMatch(NamedTuple):
    resemblance: Resemblance
    is_vouched_for: bool  # the surroundings show that it is the same code, and no look-alike
    listing: LineIndex
    start: int


class Tracker:
    def __init__(self, listings: ChangeIndex) -> None:
        self._listings = listings
        self._change = listings.change

    def locate(self, records: Sequence[TrackedFinding]) -> tuple[TrackedFinding, ...]:
        """The records with their location at this version. A location has no line if its code is gone."""
        for_loading: list[str] = []
        for record in records:
            for_loading += map(self._path_now, record.paths)
        self._listings.load(for_loading)
        return tuple(map(self._located, records))

    def _located(self, record: TrackedFinding) -> TrackedFinding:
        follow = functools.partial(self._location, is_fixed=record.kind is DecisionKind.FIXED)
        own, *others = map(follow, record.locations, record.finding.places)
        return replace(record, location=own, other_locations=tuple(others))

    def _location(self, last: Anchor, origin: Anchor, is_fixed: bool) -> Anchor:
        if not last.has_code:
            path, line = self._path_now(last.path), last.line
            if line not in self._listings.for_file(path, last.side).lines:
                line = None
            return replace(last, path=path, line=line, commit=self._change.version.head)
        found = self._same_code(last)
        if not found and origin.quote != last.quote:
            found = self._same_code(origin)
        # A fixed finding is about the faulty lines alone: the edit that replaced them is not its code.
        if not found and not is_fixed:
            found = self._edited_code(last)
        return found or replace(last, path=self._path_now(last.path), line=None, commit=self._change.version.head)

    def _path_now(self, path: str) -> str:
        if self._listings.exists(path):
            return path
        if self._change.push and path in self._change.push.renames:
            return self._change.push.renames[path]
        return self._change.renames.get(path, path)

    def _same_code(self, anchor: Anchor) -> Anchor | None:
        sightings = self._credible_sightings(anchor)
        if not sightings:
            return None
        best = max(sightings, key=lambda sighting: sighting.resemblance)
        return self._anchor(best.listing.path, best.start, anchor)

    def _credible_sightings(self, anchor: Anchor) -> list[AnchorMatch]:
        in_own_file = list(self._sightings(anchor, self._listings.for_file(self._path_now(anchor.path), anchor.side)))
        vouched_for = [sighting for sighting in in_own_file if sighting.is_vouched_for]
        if len(in_own_file) >= anchor.copies:
            return vouched_for or list(self._moved(anchor)) or in_own_file
        # With a copy fewer than before, an equal line that is left may well be the other code.
        unmistakable = [sighting for sighting in vouched_for if _has_a_whole_side(anchor, sighting)]
        return unmistakable or list(self._moved(anchor))

    def _sightings(self, anchor: Anchor, listing: LineIndex) -> Iterator[AnchorMatch]:
        for copy, start in enumerate(listing.find_shortened(anchor.quote)):
            yield self._sighting(anchor, listing, start, copy)

    def _sighting(self, anchor: Anchor, listing: LineIndex, start: int, copy: int = 0) -> AnchorMatch:
        then, now = _neighbours(anchor), listing.neighbour_digests(start, anchor.length)
        weight = 0
        for own_weight, old, new in zip(_WEIGHTS, then, now, strict=True):
            if old == new:
                weight += own_weight
        # The edge of a file is like the edge of any other, so it vouches for nothing by itself.
        shares_a_neighbour = then[0] == now[0] != _NO_LINE or then[NEIGHBOURS] == now[NEIGHBOURS] != _NO_LINE
        resemblance = Resemblance(
            neighbours=weight,
            is_same_file=listing.path == self._path_now(anchor.path),
            is_same_copy=copy == anchor.copy,
            nearness=-abs(start - (anchor.line or start)),
        )
        return AnchorMatch(resemblance, shares_a_neighbour or then == now, listing, start)

    def _moved(self, anchor: Anchor) -> Iterator[AnchorMatch]:
        """The same lines, with a neighbour of theirs, in another file's diff."""
        for path in self._gained.get((anchor.side, anchor.quote[0]), ()):
            if path != self._path_now(anchor.path) and self._is_fresh(anchor, path, anchor.quote):
                for sighting in self._sightings(anchor, self._listings.for_diff(path, anchor.side)):
                    if sighting.is_vouched_for:
                        yield sighting

    def _edited_code(self, anchor: Anchor) -> Anchor | None:
        if anchor.line is None:
            return None  # it was gone before, so nothing here is an edit of it
        listing = self._listings.for_file(self._path_now(anchor.path), anchor.side)
        likeness = {}
        for start in _likely_starts(anchor, listing):
            window = shorten_quote(listing.keys_at(start, len(anchor.quote)))
            is_former_neighbour = bool(window) and line_digest(listing.keys[start]) in _neighbours(anchor)
            if not any(window) or window == anchor.quote or is_former_neighbour:
                continue
            ratio = SequenceMatcher(None, "\n".join(anchor.quote), "\n".join(window), autojunk=False).ratio()
            sighting = self._sighting(anchor, listing, start)
            if sighting.is_vouched_for:
                is_alike = ratio >= _EDITED_LIKENESS
            else:
                is_alike = ratio >= _UNMISTAKABLE_LIKENESS and self._change.push is not None
            if is_alike and self._is_fresh(anchor, listing.path, window):
                likeness[start] = (sighting.is_vouched_for, ratio, sighting.resemblance)
        if not likeness:
            return None
        return self._anchor(listing.path, max(likeness, key=likeness.__getitem__), anchor)

    def _anchor(self, path: str, start: int, former: Anchor) -> Anchor:
        return self._listings.for_file(path, former.side).make_anchor(start, former.length, self._change.version.head)

    def _is_fresh(self, anchor: Anchor, path: str, lines: Sequence[str]) -> bool:
        """Whether these lines may be new since the anchor was made. What was there beside it is other code."""
        push = self._change.push
        if anchor.commit == self._change.version.head:
            return False
        if push is None or anchor.side == "old":
            return True
        return any((path, line) in self._pushed for line in lines)

    @functools.cached_property
    def _pushed(self) -> set[tuple[str, str]]:
        """Each line that the push added, with its path."""
        lines = set()
        for file in self._change.push.files if self._change.push else ():
            for text in file.line_texts("+"):
                lines.add((file.path, short_line_key(text)))
        return lines

    @functools.cached_property
    def _gained(self) -> dict[tuple[Side, str], dict[str, None]]:
        """For each line of the diff, the files that have it on that side."""
        paths: dict[tuple[Side, str], dict[str, None]] = {}
        for file in self._change.files:
            for line in file.lines:
                side: Side = "new"
                if line.mark == "-":
                    side = "old"
                paths.setdefault((side, short_line_key(line.text)), {})[file.path] = None
        return paths


def _neighbours(anchor: Anchor) -> list[str]:
    return re.findall("...", anchor.around.ljust(3 * len(_WEIGHTS)))


def _has_a_whole_side(anchor: Anchor, sighting: AnchorMatch) -> bool:
    then, now = _neighbours(anchor), sighting.listing.neighbour_digests(sighting.start, anchor.length)
    return then[:NEIGHBOURS] == now[:NEIGHBOURS] or then[NEIGHBOURS:] == now[NEIGHBOURS:]


def _likely_starts(anchor: Anchor, listing: LineIndex) -> set[int]:
    """Near where it was, and beside each line that may be one of its nearest neighbours."""
    neighbours = _neighbours(anchor)
    guesses = [anchor.line or 1]
    if neighbours[0] != _NO_LINE:
        guesses += listing.by_digest.get(neighbours[0], ())
    if neighbours[NEIGHBOURS] != _NO_LINE:
        for number in listing.by_digest.get(neighbours[NEIGHBOURS], ()):
            guesses.append(number - anchor.length)
    starts: set[int] = set()
    for guess in guesses:
        for start in range(guess - _NEARBY_LINES, guess + _NEARBY_LINES + 1):
            if listing.touches_change(start, anchor.length):
                starts.add(start)
    return starts
