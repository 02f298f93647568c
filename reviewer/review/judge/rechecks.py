"""Chooses the earlier findings that the judge must check again."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from reviewer.domain.change import Change, all_pushed_paths
from reviewer.domain.decision import Decision, DecisionKind, Role
from reviewer.domain.finding import Anchor, TrackedFinding
from reviewer.domain.history import History, ReviewMode
from reviewer.domain.identity import description_digest
from reviewer.domain.merge_decision import is_resolved, is_unchecked_skip
from reviewer.files.paths import is_documentation
from reviewer.review.locate.line_index import ChangeIndex
from reviewer.support.text import count


class Recheck(NamedTuple):
    """An earlier finding that the judge must check again."""

    record: TrackedFinding
    if_refuted: DecisionKind  # FIXED after a push that changed code, else WITHDRAWN


def plan_rechecks(
    change_index: ChangeIndex,
    history: History,
    located: Sequence[TrackedFinding],
    mode: ReviewMode,
    *,
    decided: Collection[str],
) -> tuple[tuple[Recheck, ...], tuple[str, ...]]:
    """Returns the findings to check again, and notes for the user.

    `located` holds the findings of `history`, in the same order, with their locations in the current version.
    The findings whose ids are in `decided` need no check.
    """
    change = change_index.change
    rules = _RecheckRules(change, history, mode)
    pushed_left_out = {file.path for file in change.push.left_out_files if file.hunks} if change.push else set()
    rechecks = []
    hidden_count = 0
    for before, now in zip(history.records, located, strict=True):
        if_refuted = rules.decision_if_refuted(before, now)
        if if_refuted is None or now.id in decided:
            continue
        if all(change_index.can_show(path) or path in pushed_left_out for path in now.paths):
            rechecks.append(Recheck(now, if_refuted))
        else:
            hidden_count += 1
    notes = []
    if hidden_count:
        notes.append(
            f"Codex could not check {count(hidden_count, 'earlier finding')} again, "
            "because the code is in a file that is excluded or could not be read."
        )
    return tuple(rechecks), tuple(notes)


def is_disputed(record: TrackedFinding) -> bool:
    """Returns True if the writer skipped the finding in a local review, so the judge must withdraw or reopen it.

    On a pull request the skip has a login, and the judge reads it as a reply instead.
    """
    return is_unchecked_skip(record) and record.decision is not None and not record.decision.login


def may_affect(pushed: Collection[str], record: TrackedFinding) -> bool:
    """Returns True if edits to these paths can change whether a finding holds. Prose can affect only prose."""
    if any(is_documentation(path) for path in record.paths):
        return bool(pushed)
    return any(not is_documentation(path) for path in pushed)


class _RecheckRules:
    """Decides which earlier findings may be out of date. The judge can close only those."""

    def __init__(self, change: Change, history: History, mode: ReviewMode) -> None:
        self._change = change
        self._pushed_paths = all_pushed_paths(change)
        self._rechecks_all = mode is ReviewMode.FULL
        self._unjudged: tuple[str, ...] = ()
        if last := history.checkpoint:
            has_new_description = last.description not in ("", description_digest(change))
            if has_new_description and not change.has_unloaded_issue:
                self._rechecks_all = True
            self._unjudged = last.unjudged

    def decision_if_refuted(self, before: TrackedFinding, now: TrackedFinding) -> DecisionKind | None:
        """Returns the decision to record if the judge refutes the finding, or None if it needs no check."""
        decision = now.decision
        if is_disputed(now):
            return DecisionKind.WITHDRAWN
        if decision and decision.kind is DecisionKind.FIXED:
            return DecisionKind.FIXED if self._may_be_reverted(now, decision) else None
        if decision and is_resolved(now) and not decision.by_resolving:
            return None
        if now.id in self._unjudged or self._may_be_fixed(before, now):
            return DecisionKind.FIXED
        # The judge does not overrule a person who has looked at the same code.
        person_decided = (
            decision is not None and decision.role is Role.PERSON and decision.kind is not DecisionKind.CLAIMED
        )
        if self._rechecks_all and not person_decided:
            return DecisionKind.WITHDRAWN
        return None

    def _may_be_fixed(self, before: TrackedFinding, now: TrackedFinding) -> bool:
        if now.finding.origin.commit == self._change.version.head:
            return False
        if self._change.push is None:
            # Without the push's diff, only the finding's own lines can show that code has changed.
            return any(_was_edited(old, new) for old, new in zip(before.locations, now.locations, strict=False))
        return may_affect(self._pushed_paths, now)

    def _may_be_reverted(self, record: TrackedFinding, fix: Decision) -> bool:
        is_code_gone = all(location.is_gone for location in record.locations)
        if is_code_gone or fix.commit == self._change.version.head:
            return False
        if record.id in self._unjudged or self._pushed_paths.intersection(record.paths):
            return True
        if not fix.files:
            return may_affect(self._pushed_paths, record)
        return bool(self._pushed_paths.intersection(fix.files))


def _was_edited(before: Anchor, now: Anchor) -> bool:
    return before.line is not None and (now.is_gone or now.quote != before.quote)
