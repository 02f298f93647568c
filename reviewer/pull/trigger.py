"""What started a run on a pull request, and whether the run has anything to do."""

from dataclasses import dataclass

from reviewer.config.settings import Settings
from reviewer.domain.history import ReviewMode
from reviewer.pull.state import legacy
from reviewer.pull.state.pending_replies import find_pending_replies
from reviewer.pull.state.pull_state import PullState

_ASK_FOR_REVIEW = "A maintainer can start the review by commenting `/codex-review`."


@dataclass(frozen=True)
class Trigger:
    """What started a run, and what the run may do as a result."""

    mode: ReviewMode = ReviewMode.REQUEST
    labels_forks: bool = False  # only under `pull_request_target` can a fork's next push remove the label
    forks_lack_secrets: bool = False
    is_dependabot: bool = False
    sets_status: bool = False  # only the action sets the commit status
    is_rerun: bool = False
    run_url: str = ""
    reviewer_login: str = ""  # another account whose reviews count
    # These two come from the event, and may be out of date. They only let the run start a request early.
    likely_base_branch: str = ""
    likely_head: str = ""

    @property
    def is_automatic(self) -> bool:
        """True if nobody asked for this run: the pull request was opened, or got a new head or base."""
        return self.mode is ReviewMode.PUSH


def choose_mode(trigger: Trigger, state: PullState) -> ReviewMode:
    """Returns how much to review. The re-run of an incomplete full review resumes where that stopped."""
    is_partly_read = state.head_summary is not None and state.head_summary.marker.status == "incomplete"
    if trigger.mode is ReviewMode.FULL and trigger.is_rerun and is_partly_read:
        return ReviewMode.REQUEST
    return trigger.mode


def reason_to_skip(trigger: Trigger, state: PullState, settings: Settings) -> str | None:
    """Returns why this run should not review the pull request, or None if it should."""
    pull = state.pull
    if not pull.is_open:
        return "The pull request is closed."
    if trigger.is_automatic and pull.is_draft and not settings.review_drafts:
        return "The pull request is a draft, and `review_drafts` is off."
    if trigger.is_automatic and state.is_paused:
        return "Reviews are paused on this pull request. To start them again, comment `/codex-review resume`."
    if settings.openai_api_key.get_secret_value():
        return None
    if trigger.is_dependabot:
        return f"Nothing was reviewed, because GitHub gives Dependabot's runs no API key. {_ASK_FOR_REVIEW}"
    if trigger.forks_lack_secrets and pull.is_fork:
        return f"Nothing was reviewed, because GitHub gives runs from a fork no API key. {_ASK_FOR_REVIEW}"
    return None


def is_up_to_date(trigger: Trigger, state: PullState) -> bool:
    """True if an automatic run finds the head reviewed and nothing left to do, so that it need not fetch the change."""
    if not (trigger.is_automatic and state.qualifies_for_label and state.checkpoint and state.summary):
        return False
    has_unposted_decision = any(posted.unposted_decision for posted in state.posted.values())
    if state.checkpoint.unjudged or has_unposted_decision or not state.checkpoint.had_git:
        return False
    # Release 0.1.0 did not read replies. Leave those until the next push or reply.
    return legacy.is_old_summary(state.summary.marker) or not find_pending_replies(state)
