"""Puts a finding's keyword answers, stored decisions and resolved thread in order. The last one sets its state."""

from collections.abc import Sequence

from reviewer.domain.decision import Decision, DecisionKind, Role
from reviewer.pull.state.keywords import KeywordAnswer
from reviewer.pull.state.markers import StoredDecision

_BEFORE_STORED = -1  # stored decisions are numbered from 0, and follow the answer that they were made after


def order_decisions(
    answers: Sequence[KeywordAnswer], stored: Sequence[StoredDecision], resolved_by: str | None
) -> tuple[Decision, ...]:
    """Returns the decisions, oldest first. `resolved_by` is the maintainer who resolved the finding's thread."""
    stored = list({one.identity: one for one in stored}.values())  # two runs may have stored the same decision
    timeline = [((answer.post.moment, _BEFORE_STORED), answer.decision) for answer in answers]
    timeline += [((one.after, one.number), one.to_decision()) for one in stored]
    decisions: list[Decision] = []
    for _, decision in sorted(timeline, key=lambda entry: entry[0]):
        # The writer pushes and then answers, so its `Fixed` often comes after the judge has closed the finding.
        is_closed = bool(decisions) and decisions[-1].kind in (DecisionKind.FIXED, DecisionKind.WITHDRAWN)
        if not (decision.kind is DecisionKind.CLAIMED and is_closed):
            decisions.append(decision)

    if resolved_by and _resolving_counts_as_skip(decisions, stored):
        is_skipped = bool(decisions) and decisions[-1].kind is DecisionKind.DECLINED
        reason = decisions[-1].reason if is_skipped else ""
        decisions.append(Decision(DecisionKind.DECLINED, Role.PERSON, reason, login=resolved_by, by_resolving=True))
    return tuple(decisions)


def _resolving_counts_as_skip(decisions: Sequence[Decision], stored: Sequence[StoredDecision]) -> bool:
    """True if resolving the thread is the latest decision.

    GitHub does not say when a thread was resolved, so in doubt a written answer counts for more.
    """
    if not decisions:
        return True
    last = decisions[-1]
    if last.kind is DecisionKind.REOPENED and last.role is Role.JUDGE:
        # If the thread was still unresolved when the judge reopened the finding, it was resolved afterwards.
        return not max(stored, key=lambda one: (one.after, one.number)).was_resolved
    # A maintainer who resolves the thread of the writer's skip agrees with that skip.
    return last.kind is DecisionKind.DECLINED and last.role is Role.WRITER
