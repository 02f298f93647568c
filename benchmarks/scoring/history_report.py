"""Formats the results of `scripts/quality --history` as Markdown."""

from collections import Counter
from collections.abc import Sequence

from benchmarks.history import BUGS
from benchmarks.scoring.report import ScoredCase, describe_costs
from benchmarks.tables import bullets, table
from reviewer.report.escape import code_span, escape_inline

_COMMENTED = "got a comment"
_MINOR = "found but rated minor"
_DROPPED = "found but dropped"
_MISSED = "not found"


def format_history(scored: Sequence[ScoredCase]) -> list[str]:
    """Returns the blocks that say what became of each bug, and list the comments on the other commits."""
    bugs = [result for result in scored if result.case.source == BUGS]
    others = [result for result in scored if result.case.source != BUGS]
    outcomes = Counter(_outcome(result) for result in bugs)
    totals = [(outcome, outcomes[outcome]) for outcome in (_COMMENTED, _MINOR, _DROPPED, _MISSED)]
    rows = [(result.case.id, escape_inline(result.case.title).replace("|", "\\|"), _outcome(result)) for result in bugs]
    comments = []
    for result in others:
        for finding in result.review["findings"]:
            if not finding["minor"]:
                place = code_span(f"{finding['path']}:{finding['line']}" if finding["line"] else finding["path"])
                comments.append(f"{result.case.id}, {place} ({finding['severity']}): {escape_inline(finding['title'])}")
    return [
        table((f"of {len(bugs)} bugs", "cases"), totals),
        table(("commit", "subject", "its bug"), rows),
        f"Comments on the {len(others)} other commits: {len(comments)}. They may be right, so read them.\n",
        bullets(comments),
        bullets(describe_costs(scored)),
    ]


def _outcome(result: ScoredCase) -> str:
    if result.comments.matched:
        return _COMMENTED
    if result.verified.matched:
        return _MINOR
    return _DROPPED if result.unverified.matched else _MISSED
