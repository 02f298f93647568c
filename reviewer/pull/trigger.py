"""How a run came about, and whether it has anything to do. Pure."""

from dataclasses import dataclass

from reviewer.core.history import Occasion
from reviewer.core.settings import Settings
from reviewer.pull.hearing import unheard_in
from reviewer.pull.snapshot import Snapshot


@dataclass(frozen=True)
class Trigger:
    occasion: Occasion = Occasion.REQUEST
    labels_forks: bool = False
    forks_lack_secrets: bool = False
    is_dependabots: bool = False
    sets_status: bool = False  # only the action does
    is_rerun: bool = False
    run_url: str = ""
    reviewer_login: str = ""
    likely_base_branch: str = ""  # these two as the event has them, which may be out of date
    likely_head: str = ""

    @property
    def is_automatic(self) -> bool:
        return self.occasion is Occasion.PUSH

    def occasion_on(self, now: Snapshot) -> Occasion:
        """A full review that is run again goes on from where it ended."""
        summary = now.memory.summary
        is_partly_read = summary and (summary.marker.head, summary.marker.status) == (now.pull.head, "incomplete")
        if self.occasion is Occasion.FULL and self.is_rerun and is_partly_read:
            return Occasion.REQUEST
        return self.occasion

    def reason_to_pass(self, now: Snapshot, settings: Settings) -> str | None:
        pull = now.pull
        if not pull.is_open:
            return "The pull request is closed."
        if pull.is_draft and self.is_automatic and not settings.review_drafts:
            return "This is a draft, and `review_drafts` is off."
        if self.is_automatic and now.is_paused:
            return "Reviews are paused. `/codex-review resume` starts them again."
        if settings.openai_api_key.get_secret_value():
            return None
        no_key = "run gets no key, so nothing was reviewed. A maintainer can comment `/codex-review`."
        if self.is_dependabots:
            return f"Dependabot's {no_key}"
        if self.forks_lack_secrets and pull.is_fork:
            return f"A fork's {no_key}"
        return None

    def is_settled(self, now: Snapshot) -> bool:
        """A re-run on a head that is reviewed, with nothing owed, does not even fetch the change."""
        checkpoint = now.memory.checkpoint
        if not (self.is_automatic and now.earns_label and checkpoint and now.memory.summary):
            return False
        if checkpoint.unjudged or now.memory.untold or not checkpoint.had_git:
            return False
        # Replies to a review by the first release, which had no ears, wait for a push or a new reply.
        return now.memory.summary.is_from_first_release or not unheard_in(now)
