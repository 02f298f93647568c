"""Sends each kind of event to the run that answers it."""

import functools
from dataclasses import dataclass, replace
from pathlib import Path

from reviewer.action.event import Commanded, Event, Ignored, Pushed, Queued, Replied
from reviewer.action.outputs import log
from reviewer.core.errors import BadConfigError, ReviewError
from reviewer.core.history import Occasion
from reviewer.core.review import Review
from reviewer.core.settings import Settings
from reviewer.engines.choose import make_engines
from reviewer.github.client import GitHubError
from reviewer.github.pulls import PullApi, Repo
from reviewer.process import in_background
from reviewer.pull import writes
from reviewer.pull.commands import Verb
from reviewer.pull.errand import Errand
from reviewer.pull.orders import obey, pass_on_status
from reviewer.pull.replies import answer_replies
from reviewer.pull.run import review_pull
from reviewer.pull.trigger import Trigger
from reviewer.retry import Deadline
from reviewer.review.pipeline import Reviewer

_OCCASIONS = {Verb.REVIEW: Occasion.REQUEST, Verb.RESUME: Occasion.REQUEST, Verb.FULL: Occasion.FULL}


@dataclass(frozen=True)
class Router:
    repo: Repo
    settings: Settings
    setup_error: ReviewError | None
    event_name: str
    is_rerun: bool
    run_url: str
    scratch: Path

    def respond(self, event: Event) -> Review:
        if isinstance(event, Ignored):
            return Review().skipped(event.why)
        api = self._pull_request(event.number)
        reviewer = Reviewer(self.settings, functools.cache(make_engines), Deadline(self.repo.client.deadline.left), log)
        trigger = Trigger(
            labels_forks=self.event_name == "pull_request_target",
            forks_lack_secrets=self.event_name in ("pull_request", "pull_request_review_comment"),
            sets_status=True,
            is_rerun=self.is_rerun,
            run_url=self.run_url,
        )
        errand = Errand.of(api, reviewer, trigger, self.scratch, self.setup_error)
        try:
            if isinstance(event, Commanded | Replied) and not self._may_write(event.comment.author):
                return Review().skipped("Only someone with write access can ask for a review or answer a finding.")
            if isinstance(event, Replied):
                self._warm_up(reviewer)
                return answer_replies(errand)
        except GitHubError as error:
            return errand.outlet.report_unanswered(error)
        match event:
            case Queued(_, commit):
                return pass_on_status(errand, commit)
            case Commanded(_, comment, command):
                writes.apply(api, [writes.BestEffort(writes.Acknowledge(comment.id))])
                if command.verb not in _OCCASIONS:
                    return obey(errand, command, comment)
                trigger = replace(trigger, occasion=_OCCASIONS[command.verb])
            case Pushed(_, is_dependabots, base_branch, head):
                trigger = replace(trigger, occasion=Occasion.PUSH, is_dependabots=is_dependabots)
                trigger = replace(trigger, likely_base_branch=base_branch, likely_head=head)
        self._warm_up(reviewer)
        return review_pull(api, reviewer, trigger, self.scratch, self.setup_error)

    def _may_write(self, login: str) -> bool:
        return not login.endswith("[bot]") and self.repo.may_write(login)

    def _pull_request(self, events_number: int | None) -> PullApi:
        if number := self.settings.pr_number or events_number:
            return PullApi(self.repo, number)
        advice = "Run on `pull_request` or `issue_comment`, or set `pr_number`."
        cause = f"The `{self.event_name}` event names no pull request."
        raise self.setup_error or BadConfigError(cause, advice=advice)

    def _warm_up(self, reviewer: Reviewer) -> None:
        """The SDK is imported while GitHub answers."""
        if not self.setup_error:
            in_background(lambda: reviewer.engines(self.settings))
