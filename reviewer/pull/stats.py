"""Counts what became of the findings on a repository's latest pull requests, and what the reviews cost."""

from collections import Counter
from collections.abc import Sequence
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

_CLOSING_KINDS = (DecisionKind.FIXED, DecisionKind.DECLINED, DecisionKind.WITHDRAWN)


class CountedFinding(NamedTuple):
    """A finding, and whether its pull request has been closed or merged."""

    record: TrackedFinding
    is_pull_closed: bool


class FindingCounts(NamedTuple):
    """The number of findings in each state. The field names are public, in the JSON of `stats`."""

    raised: int
    fixed: int
    declined: int
    withdrawn: int
    open: int  # a fix that is only claimed is still open
    ignored: int  # how many of the open findings are on a closed pull request

    @classmethod
    def from_findings(cls, findings: Sequence[CountedFinding]) -> Self:
        """Counts these findings."""
        kinds = Counter(finding.record.kind for finding in findings)
        still_open = [finding for finding in findings if finding.record.kind not in _CLOSING_KINDS]
        return cls(
            raised=len(findings),
            fixed=kinds[DecisionKind.FIXED],
            declined=kinds[DecisionKind.DECLINED],
            withdrawn=kinds[DecisionKind.WITHDRAWN],
            open=len(still_open),
            ignored=sum(finding.is_pull_closed for finding in still_open),
        )

    @property
    def acted_on(self) -> float | None:
        """The share that was fixed, of the findings that are closed or ignored. It is None if there are none."""
        finished = self.raised - self.open + self.ignored
        if not finished:
            return None
        return self.fixed / finished


@dataclass(frozen=True)
class Stats:
    """The findings and the costs of some pull requests."""

    pull_requests: int
    reviewed: int  # how many of them have a review
    findings: Sequence[CountedFinding]
    spending: Sequence[Usage]  # one for each post that records a cost
    notes: Sequence[str]


def gather_stats(repo: RepositoryApi, last: int, reviewer_login: str) -> Stats:
    """Reads the `last` pull requests of the repository."""
    findings: list[CountedFinding] = []
    spending: list[Usage] = []
    notes: set[str] = set()
    pull_requests = 0
    reviewed = 0
    for _, pull in repo.list_latest_pulls(last):
        trust = read_trust(repo, pull, reviewer_login)
        notes.update(trust.notes)
        is_closed = pull.position.state != "OPEN"
        findings += [CountedFinding(posted.record, is_closed) for posted in parse_findings(pull, trust).values()]
        spending += _find_costs(pull, trust)
        pull_requests += 1
        reviewed += bool(find_summaries(pull, trust))
    return Stats(
        pull_requests=pull_requests, reviewed=reviewed, findings=findings, spending=spending, notes=sorted(notes)
    )


def _find_costs(pull: PullRequest, trust: Trust) -> list[Usage]:
    """A summary records the cost of the runs that wrote it, and a thread the cost of reading its replies."""
    costs = [summary.total_usage for summary in find_summaries(pull, trust)]
    for post in pull.posts:
        if trust.trusts_markers(post) and (marker := DecisionsMarker.parse(post.body)):
            costs.append(marker.usage)
    return [usage for usage in costs if usage.total]
