"""What started a run on a pull request, and whether the run has anything to do."""

from dataclasses import dataclass
from enum import StrEnum

from reviewer.changes.early_fetch import EventCommits
from reviewer.config.settings import Settings
from reviewer.domain.history import ReviewMode
from reviewer.pull.state import legacy
from reviewer.pull.state.pending_replies import find_pending_replies
from reviewer.pull.state.pull_state import PullState

_ASK = "A maintainer can start a review by commenting `/codex-review`."


class SkipReason(StrEnum):
    """Why an open pull request is not reviewed. Each text is also a commit status, which later commands recognise."""

    PAUSED = "Not reviewed: reviews are paused. A maintainer can restart them by commenting `/codex-review resume`."
    DRAFT = f"Not reviewed: this is a draft, and `review_drafts` is off. {_ASK}"
    ON_REQUEST = f"Not reviewed: `auto_review` is off. {_ASK}"
    AUTHOR = f"Not reviewed: the author is listed in `skip_authors`. {_ASK}"
    LABEL = f"Not reviewed: one of the labels is listed in `skip_labels`. {_ASK}"
    DEPENDABOT = f"Not reviewed: GitHub gives Dependabot's runs no API key. {_ASK}"
    FORK = f"Not reviewed: GitHub gives runs from a fork no API key. {_ASK}"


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
    event_commits: EventCommits | None = None  # from the event; it only lets the run start its requests early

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


def reason_to_wait_for_request(state: PullState, settings: Settings) -> SkipReason | None:
    """Returns why the pull request is reviewed only on request, or None if each push is reviewed."""
    pull = state.pull
    if state.is_paused:
        return SkipReason.PAUSED
    if not settings.auto_review:
        return SkipReason.ON_REQUEST
    if _normalize_login(pull.author) in {_normalize_login(login) for login in settings.skip_authors}:
        return SkipReason.AUTHOR
    if any(pull.has_label(label) for label in settings.skip_labels):
        return SkipReason.LABEL
    if pull.is_draft and not settings.review_drafts:
        return SkipReason.DRAFT
    return None


def _normalize_login(login: str) -> str:
    """GitHub shows one account as `renovate`, `@renovate` and `renovate[bot]`."""
    return login.casefold().removeprefix("@").removesuffix("[bot]")


def reason_for_missing_key(trigger: Trigger, state: PullState, settings: Settings) -> SkipReason | None:
    """Returns why GitHub has withheld the API key from this run, or None if it has not."""
    if settings.openai_api_key.get_secret_value():
        return None
    if trigger.is_dependabot:
        return SkipReason.DEPENDABOT
    if trigger.forks_lack_secrets and state.pull.is_fork:
        return SkipReason.FORK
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
