"""What every run on a pull request begins with: the team's policy, a snapshot, and an outlet for its writes."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from reviewer.core.errors import ReviewError
from reviewer.core.identity import settings_digest
from reviewer.core.policy import with_policy
from reviewer.core.settings import Settings
from reviewer.core.usage import Usage
from reviewer.github.pulls import PullApi
from reviewer.pull.outlet import Outlet
from reviewer.pull.plan import Signals
from reviewer.pull.snapshot import Observer, Snapshot
from reviewer.pull.source import PullChange, load_change
from reviewer.pull.summaries import Job
from reviewer.pull.trigger import Trigger
from reviewer.review.pipeline import Reviewer


@dataclass(frozen=True)
class Errand:
    api: PullApi
    reviewer: Reviewer
    trigger: Trigger
    scratch: Path
    outlet: Outlet
    setup_error: ReviewError | None  # it is reported only if there is something to do

    @classmethod
    def of(
        cls, api: PullApi, reviewer: Reviewer, trigger: Trigger, scratch: Path, setup_error: ReviewError | None = None
    ) -> Self:
        settings = reviewer.settings
        observer = Observer(api, Job(settings.label, settings_digest(settings)), trigger.reviewer_login)
        signals = Signals(settings.label, trigger.run_url, trigger.labels_forks, trigger.sets_status, settings.fail_on)
        return cls(api, reviewer, trigger, scratch, Outlet(observer, signals), setup_error)

    @property
    def settings(self) -> Settings:
        return self.reviewer.settings

    def begin(self) -> tuple[Self, Snapshot]:
        """Returns the errand under the team's policy, and the pull request as it is now."""
        if self.trigger.likely_head:
            self.api.repo.start_comparing(self.trigger.likely_base_branch, self.trigger.likely_head)
        pull, policy = self.api.read_with_policy()
        try:
            reviewer = replace(self.reviewer, settings=with_policy(self.settings, policy))
            errand = self.of(self.api, reviewer, self.trigger, self.scratch, self.setup_error)
        except ReviewError as error:
            errand = replace(self, setup_error=error)
        return errand, errand.outlet.observer.snapshot(pull)

    def reviewer_after(self, spent: Usage) -> Reviewer:
        """With what is left of the run's budget."""
        if not spent.total:
            return self.reviewer
        left = max(self.settings.token_budget - spent.total, 1)
        return replace(self.reviewer, settings=self.settings.model_copy(update={"token_budget": left}))

    def load_change(self, now: Snapshot, will_comment: bool = True) -> PullChange:
        since, deadline = now.memory.history.version, self.reviewer.deadline
        return load_change(self.api, now.pull, since, self.settings, self.scratch, deadline, will_comment)
