"""Withdraws findings whose changed lines have become part of the base branch, and reopens them if the lines return.

That happens when the parent of a stacked pull request is merged. The diff shows it, so no model is asked.
"""

from collections.abc import Sequence

from reviewer.domain.change import pushed_paths
from reviewer.domain.decision import Decision, DecisionKind, Role
from reviewer.domain.finding import Anchor, TrackedFinding
from reviewer.domain.history import History
from reviewer.domain.merge_decision import is_resolved
from reviewer.review.locate.line_index import ChangeIndex

_REASONS = {
    DecisionKind.WITHDRAWN: "These lines are now part of the base branch, so they are no longer in this change.",
    DecisionKind.REOPENED: "These lines are part of this change again.",
}


def decide_base_changes(
    change_index: ChangeIndex, history: History, located: Sequence[TrackedFinding]
) -> dict[str, Decision]:
    """Returns the decisions that follow from the base branch's changes, by finding id.

    `located` holds the findings of `history`, in the same order, with their locations in the current version.
    """
    version = change_index.change.version
    has_new_base = history.version is not None and history.version.base != version.base
    comparison = _DiffComparison(change_index)
    kinds = {}
    for before, now in zip(history.records, located, strict=True):
        if _is_withdrawn_for_base(now.decision):
            if comparison.has_returned(before, now):
                kinds[now.id] = DecisionKind.REOPENED
        elif has_new_base and _may_withdraw(now) and comparison.has_moved_to_base(before, now):
            kinds[now.id] = DecisionKind.WITHDRAWN
    return {
        id_: Decision(kind, Role.JUDGE, _REASONS[kind], commit=version.head, by_base_change=True)
        for id_, kind in kinds.items()
    }


def _is_withdrawn_for_base(decision: Decision | None) -> bool:
    return decision is not None and decision.kind is DecisionKind.WITHDRAWN and decision.by_base_change


def _may_withdraw(record: TrackedFinding) -> bool:
    """Returns False for a resolved finding, and for one that was reopened although its lines are in the base."""
    base_decisions = [decision for decision in record.decisions if decision.by_base_change]
    was_overruled = bool(base_decisions) and _is_withdrawn_for_base(base_decisions[-1])
    return not (is_resolved(record) or record.state == "fixed" or was_overruled)


class _DiffComparison:
    """Compares the places of a finding at the last review with the current diff."""

    def __init__(self, change_index: ChangeIndex) -> None:
        self._index = change_index
        self._change = change_index.change
        self._hidden_paths = self._change.hidden_paths
        self._pushed_paths = pushed_paths(self._change)

    def has_moved_to_base(self, before: TrackedFinding, now: TrackedFinding) -> bool:
        """Returns True if all the finding's places have left the diff, and not by the author's edits."""
        finding = now.finding
        if not now.location.has_code:  # it is about a whole file
            return all(self._has_file_moved_to_base(path) for path in now.paths)
        # Earlier releases did not store `is_on_changed_lines`, but only such a finding gets a thread.
        if not (finding.is_on_changed_lines or now.has_thread):
            return False
        places = zip(finding.places, before.locations, now.locations, strict=True)
        return all(self._has_place_moved_to_base(origin, last, current) for origin, last, current in places)

    def has_returned(self, before: TrackedFinding, now: TrackedFinding) -> bool:
        """Returns True if the finding's lines are in the diff again, at any of its places."""
        for origin, last, current in zip(now.finding.places, before.locations, now.locations, strict=True):
            if not current.has_code:
                has_returned = current.path in self._index.files
            elif current.is_gone:
                diff = self._index.for_diff(current.path, current.side)
                starts = diff.find_shortened(origin.quote)
                has_returned = any(diff.touches_change(start, origin.length) for start in starts)
            else:
                has_returned = current.quote in (origin.quote, last.quote) and self._is_in_diff(current)
            if has_returned:
                return True
        return False

    def _has_place_moved_to_base(self, origin: Anchor, last: Anchor, current: Anchor) -> bool:
        if current.path in self._hidden_paths or self._is_in_diff(current):
            return False
        if current.side == "new" and current.line and current.quote == origin.quote:
            # The author's own edits can also take lines out of the diff, when git then shows other code as moved.
            return self._may_have_new_base(current.path)
        # The lines are edited or gone. That is the base branch's work only if the author left the file alone.
        was_intact = not last.is_gone and last.quote == origin.quote
        is_untouched = self._change.push is not None and self._pushed_paths.isdisjoint([last.path, current.path])
        return (was_intact and is_untouched) or self._has_file_moved_to_base(current.path)

    def _may_have_new_base(self, path: str) -> bool:
        push = self._change.push
        file = self._index.files.get(path)
        return push is None or (file.old_path if file else path) in push.upstream

    def _has_file_moved_to_base(self, path: str) -> bool:
        push = self._change.push
        was_in_diff = push is not None and path in push.earlier_paths
        return was_in_diff and path not in self._change.paths and path not in self._pushed_paths

    def _is_in_diff(self, location: Anchor) -> bool:
        diff = self._index.for_diff(location.path, location.side)
        return location.line is not None and diff.touches_change(location.line, location.length)
