"""What every run on a pull request works with, once the team's policy has been read."""

from concurrent.futures import Future
from dataclasses import dataclass, replace
from pathlib import Path

from reviewer.changes.early_fetch import start_early_fetch
from reviewer.changes.fetch import Remote
from reviewer.changes.pull_request import PullChange, load_change
from reviewer.config.policy import apply_policy
from reviewer.config.settings import Settings
from reviewer.github.pulls import PullApi
from reviewer.pull.publish.publisher import Publisher
from reviewer.pull.state.pull_state import PullState, read_state
from reviewer.pull.trigger import Trigger
from reviewer.review.reviewer import Reviewer
from reviewer.support.errors import ReviewError


@dataclass(frozen=True, kw_only=True)
class PullContext:
    """The clients and settings of one run on one pull request."""

    api: PullApi
    settings: Settings  # with the team's policy applied
    trigger: Trigger
    reviewer: Reviewer
    publisher: Publisher
    scratch: Path  # a folder that is deleted when the run ends
    setup_error: ReviewError | None  # an invalid input or policy, which is reported only if there is work to do
    early_fetch: Future[Remote] | None

    def load_change(self, state: PullState, will_comment: bool = True) -> PullChange:
        """Fetches the pull request's change, and what was pushed since its last review.

        Unless the run `will_comment` on lines, it reviews nothing, and other files are fetched only when they are read.
        """
        return load_change(
            self.api,
            state.pull,
            since=state.history.version,
            settings=self.settings,
            scratch=self.scratch,
            deadline=self.reviewer.deadline,
            will_comment=will_comment,
            with_nearby=will_comment,
            early_fetch=self.early_fetch,
        )


def load_context(
    api: PullApi, reviewer: Reviewer, trigger: Trigger, scratch: Path, setup_error: ReviewError | None
) -> tuple[PullContext, PullState]:
    """Reads the team's policy and the pull request in one request. Returns the run's context and initial state."""
    early_fetch = None
    if trigger.event_commits:
        early_fetch = start_early_fetch(api.repo, trigger.event_commits, scratch, reviewer.deadline)
    pull, policy = api.read_with_policy()
    settings = reviewer.settings
    try:
        settings = apply_policy(settings, policy)
    except ReviewError as error:
        setup_error = error
    publisher = Publisher(api, settings, trigger)
    context = PullContext(
        api=api,
        settings=settings,
        trigger=trigger,
        reviewer=replace(reviewer, settings=settings),
        publisher=publisher,
        scratch=scratch,
        setup_error=setup_error,
        early_fetch=early_fetch,
    )
    return context, read_state(api, job=publisher.job, reviewer_login=trigger.reviewer_login, pull=pull)
