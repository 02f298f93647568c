"""What every run on a pull request works with, once the team's policy has been read."""

from dataclasses import dataclass, replace
from pathlib import Path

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

    def load_change(self, state: PullState, will_comment: bool = True) -> PullChange:
        """Fetches the pull request's change, and what was pushed since its last review."""
        since = state.history.version
        deadline = self.reviewer.deadline
        return load_change(self.api, state.pull, since, self.settings, self.scratch, deadline, will_comment)


def load_context(
    api: PullApi, reviewer: Reviewer, trigger: Trigger, scratch: Path, setup_error: ReviewError | None
) -> tuple[PullContext, PullState]:
    """Reads the team's policy and the pull request in one request. Returns the run's context and initial state."""
    if trigger.likely_head:
        api.repo.start_comparing(trigger.likely_base_branch, trigger.likely_head)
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
    )
    return context, read_state(api, job=publisher.job, reviewer_login=trigger.reviewer_login, pull=pull)
