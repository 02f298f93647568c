"""Counts what became of the findings on a repository's latest pull requests, and what the reviews cost."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from reviewer.domain.decision import DecisionKind
from reviewer.domain.finding import TrackedFinding
from reviewer.domain.usage import Usage
from reviewer.github.models import PullRequest
from reviewer.github.repository import RepositoryApi
from reviewer.pull.state.findings import parse_findings
from reviewer.pull.state.markers import DecisionsMarker
from reviewer.pull.state.summaries import find_summaries
from reviewer.pull.state.trust import Trust, read_trust


class FindingCounts(NamedTuple):
    """The number of findings in each state. The field names are public, in the JSON of `stats`."""

    raised: int
    fixed: int
    declined: int
    withdrawn: int
    open: int  # a fix that is only claimed is still open

    @classmethod
    def from_findings(cls, records: Iterable[TrackedFinding]) -> Self:
        """Counts these findings."""
        kinds = Counter(record.kind for record in records)
        closed = kinds[DecisionKind.FIXED] + kinds[DecisionKind.DECLINED] + kinds[DecisionKind.WITHDRAWN]
        return cls(
            raised=kinds.total(),
            fixed=kinds[DecisionKind.FIXED],
            declined=kinds[DecisionKind.DECLINED],
            withdrawn=kinds[DecisionKind.WITHDRAWN],
            open=kinds.total() - closed,
        )

    @property
    def acted_on(self) -> float | None:
        """The share of the closed findings that were fixed, or None if none is closed."""
        if self.raised == self.open:
            return None
        return self.fixed / (self.raised - self.open)


@dataclass(frozen=True)
class Stats:
    """The findings and the costs of some pull requests."""

    pull_requests: int
    reviewed: int  # how many of them have a review
    records: Sequence[TrackedFinding]
    spending: Sequence[Usage]  # one for each post that records a cost
    notes: Sequence[str]


def gather_stats(repo: RepositoryApi, last: int, reviewer_login: str) -> Stats:
    """Reads the `last` pull requests of the repository."""
    records: list[TrackedFinding] = []
    spending: list[Usage] = []
    notes: set[str] = set()
    pull_requests = 0
    reviewed = 0
    for _, pull in repo.list_latest_pulls(last):
        trust = read_trust(repo, pull, reviewer_login)
        notes.update(trust.notes)
        records += [posted.record for posted in parse_findings(pull, trust).values()]
        spending += _find_costs(pull, trust)
        pull_requests += 1
        reviewed += bool(find_summaries(pull, trust))
    return Stats(
        pull_requests=pull_requests, reviewed=reviewed, records=records, spending=spending, notes=sorted(notes)
    )


def _find_costs(pull: PullRequest, trust: Trust) -> list[Usage]:
    """A summary records the cost of the runs that wrote it, and a thread the cost of reading its replies."""
    costs = [summary.total_usage for summary in find_summaries(pull, trust)]
    for post in pull.posts:
        if trust.trusts_markers(post) and (marker := DecisionsMarker.parse(post.body)):
            costs.append(marker.usage)
    return [usage for usage in costs if usage.total]
