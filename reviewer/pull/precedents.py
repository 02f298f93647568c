"""Looks up the findings that maintainers recently skipped in the repository's other pull requests."""

import logging
from collections.abc import Callable, Iterator, Sequence

from reviewer.domain.decision import DecisionKind, Role
from reviewer.domain.history import Precedent
from reviewer.github.models import PullPosition, PullRequest
from reviewer.github.pulls import PullApi
from reviewer.pull.state.findings import parse_findings
from reviewer.pull.state.trust import Trust, logins_to_check, read_trust
from reviewer.support.errors import as_review_error
from reviewer.support.process import in_background

logger = logging.getLogger(__name__)

_MAX_PRECEDENTS = 40
_WAIT_SECONDS = 5


def start_precedent_lookup(api: PullApi, reviewer_login: str) -> Callable[[], Sequence[Precedent]]:
    """Starts the requests, and returns a function that waits for the result, or returns none if they fail."""
    future = in_background(lambda: list(_read_precedents(api, reviewer_login))[:_MAX_PRECEDENTS])

    def wait() -> Sequence[Precedent]:
        try:
            return future.result(_WAIT_SECONDS)
        except Exception as error:  # noqa: BLE001 - they only help to rank findings, so no failure may stop the review
            logger.debug("findings that were skipped before could not be looked up: %s", as_review_error(error).cause)
            return ()

    return wait


def _read_precedents(api: PullApi, reviewer_login: str) -> Iterator[Precedent]:
    for thread in api.repo.list_recent_threads(but_not_in=api.number):
        pull = PullRequest(PullPosition("OPEN", "", ""), threads=(thread,))
        # Write access costs a request, so it is looked up only if the thread would be a precedent with it.
        trusting_everyone = Trust(reviewer_login, frozenset(logins_to_check(pull, reviewer_login)))
        if any(_find_skipped(pull, trusting_everyone)):
            yield from _find_skipped(pull, read_trust(api.repo, pull, reviewer_login))


def _find_skipped(pull: PullRequest, trust: Trust) -> Iterator[Precedent]:
    for posted in parse_findings(pull, trust).values():
        finding = posted.record.finding
        decision = posted.record.decision
        if decision and (decision.kind, decision.role) == (DecisionKind.DECLINED, Role.PERSON) and decision.reason:
            yield Precedent(finding.origin.path, finding.title, decision.reason)
