"""What a review has to do: which files to read, and which earlier findings to check again. Pure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from reviewer.core.change import Change, FileChange, Hunk
from reviewer.core.decision import Decision, Kind, Role
from reviewer.core.finding import Anchor, Record
from reviewer.core.gate import is_settled
from reviewer.core.history import Checkpoint, History, Occasion
from reviewer.core.identity import brief_digest, description_digest, settings_digest
from reviewer.core.paths import is_documentation
from reviewer.core.phrasing import count
from reviewer.core.settings import Settings
from reviewer.review.listing import Listings


class Recheck(NamedTuple):
    record: Record
    if_refuted: Kind  # fixed after a push that changed code, else withdrawn


@dataclass(frozen=True)
class Agenda:
    files: tuple[FileChange, ...]  # to read
    unchanged: tuple[str, ...]  # read before
    taken_back: tuple[FileChange, ...]  # what the push did that the change's own diff does not show
    rechecks: tuple[Recheck, ...]
    notes: tuple[str, ...]


def plan_agenda(
    listings: Listings, history: History, located: Sequence[Record], occasion: Occasion, settings: Settings
) -> Agenda:
    """`located` holds the history's records, in their order, at this version."""
    change = listings.change
    read_before = _read_before(listings, history.checkpoint, occasion, settings)
    triage = _Triage(change, history, occasion)
    rechecks, out_of_sight = [], 0
    for before, record in zip(history.records, located, strict=True):
        if not (if_refuted := triage.reason_to_recheck(before, record)):
            continue
        if all(map(listings.can_show, record.paths)):
            rechecks.append(Recheck(record, if_refuted))
        else:
            out_of_sight += 1
    notes = []
    if out_of_sight:
        notes.append(f"{count(out_of_sight, 'earlier finding')} not checked again: the model cannot be shown the file.")
    files, unchanged = [], []
    for file in change.files:
        if file.path in read_before:
            unchanged.append(file.path)
        else:
            files.append(file)
    return Agenda(
        files=tuple(files),
        unchanged=tuple(unchanged),
        taken_back=tuple(_taken_back(change, occasion)),
        rechecks=tuple(rechecks),
        notes=tuple(notes),
    )


def _read_before(listings: Listings, last: Checkpoint | None, occasion: Occasion, settings: Settings) -> frozenset[str]:
    change = listings.change
    if last is None or occasion is Occasion.FULL or last.settings != settings_digest(settings):
        return frozenset()
    if listings.tree and not last.had_git:
        return frozenset()
    if occasion is Occasion.REQUEST and last.brief != brief_digest(change):
        return frozenset()
    return last.read.unchanged_in(change, last.version)


def _taken_back(change: Change, occasion: Occasion) -> Iterator[FileChange]:
    """Code that the push deleted, renamed or restored to the base. Whoever used it may now be broken."""
    if change.push is None or occasion is Occasion.FULL:
        return
    in_change = {file.path: file for file in change.files}
    for pushed in change.push.files:
        visible: set[tuple[str, str]] = set()
        if pushed.path in in_change:
            visible = {(line.mark, line.text) for line in in_change[pushed.path].lines}
        hunks = tuple(hunk for hunk in pushed.hunks if not _is_visible(hunk, visible))
        if hunks or pushed.status == "renamed":
            yield replace(pushed, hunks=hunks)


def _is_visible(hunk: Hunk, visible: set[tuple[str, str]]) -> bool:
    return all(line.mark == " " or (line.mark, line.text) in visible for line in hunk.lines)


class _Triage:
    """Which findings may have become wrong. Nothing closes without one of these causes."""

    def __init__(self, change: Change, history: History, occasion: Occasion) -> None:
        self._change, self._history = change, history
        self._pushed = pushed_paths(change)
        self._has_pushed_code = not all(map(is_documentation, self._pushed))
        self._is_asked_again = occasion is Occasion.FULL
        self._unjudged: tuple[str, ...] = ()
        if last := history.checkpoint:
            has_new_description = last.description not in ("", description_digest(change))
            self._is_asked_again |= has_new_description and not change.lacks_an_issue
            self._unjudged = last.unjudged

    def reason_to_recheck(self, before: Record, now: Record) -> Kind | None:
        """Returns what a refutation would mean, or None if the finding is not to be checked."""
        decision = now.decision
        if now.id in self._history.disputed:
            return Kind.WITHDRAWN
        if decision and decision.kind is Kind.FIXED:
            if self._may_be_taken_back(now, decision):
                return Kind.FIXED
            return None
        if decision and is_settled(now) and not decision.by_resolving:
            return None
        if now.id in self._unjudged or self._may_be_fixed(before, now):
            return Kind.FIXED
        # The judge does not overrule a person who has looked at the same code.
        is_persons_call = decision is not None and decision.role is Role.PERSON and decision.kind is not Kind.CLAIMED
        if self._is_asked_again and not is_persons_call:
            return Kind.WITHDRAWN
        return None

    def _may_be_fixed(self, before: Record, now: Record) -> bool:
        if now.finding.origin.commit == self._change.version.head:
            return False
        if self._change.push is None:  # then only the finding's own lines show that code has changed
            return any(map(_was_edited, before.locations, now.locations))
        if any(map(is_documentation, now.paths)):
            return bool(self._pushed)
        return self._has_pushed_code

    def _may_be_taken_back(self, record: Record, fix: Decision) -> bool:
        if all(location.is_gone for location in record.locations) or fix.commit == self._change.version.head:
            return False
        if record.id in self._unjudged or not self._pushed.isdisjoint(record.paths):
            return True
        if not fix.files:
            return self._has_pushed_code
        return not self._pushed.isdisjoint(fix.files)


def _was_edited(before: Anchor, now: Anchor) -> bool:
    return before.line is not None and (now.is_gone or now.quote != before.quote)


def pushed_paths(change: Change) -> set[str]:
    """The reviewable files that the push edited, under their old names too."""
    paths: set[str] = set()
    if change.push:
        for file in change.push.files:
            paths |= {file.path, file.old_path}
    return paths
