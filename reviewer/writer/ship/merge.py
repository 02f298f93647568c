"""Merges a pull request once its head is reviewed, its CI has passed and nothing blocks it.

An administrator's token can bypass branch protection, so every condition is checked here and not left to GitHub.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from reviewer.config.settings import Settings
from reviewer.github import shipping
from reviewer.github.checks import CONFLICT, MergeReadiness, has_conflict, read_merge_readiness
from reviewer.github.models import PullRequest
from reviewer.github.pulls import PullApi
from reviewer.pull.state.pull_state import PullState
from reviewer.support.retry import Deadline
from reviewer.support.text import count
from reviewer.writer.errors import UserActionNeeded, format_names
from reviewer.writer.fix.answers import poll_with_backoff, read_pull_state, resolve_confirmed_fixes
from reviewer.writer.report import ReviewRound, WriterReport
from reviewer.writer.ship import blockers
from reviewer.writer.ship.cleanup import Clone, clean_up
from reviewer.writer.ship.reviews import HeadReview, ReviewSource

_MAX_HEADS = 5  # a branch that is pushed to more often than this is still being worked on
_KEEPS_CHANGING = "Not merged: the pull request keeps changing."
_UNFINISHED = "the pull request lists work that the writer did not finish, so tick each item when it is done"
_LAG_SECONDS = 30  # GitHub still reports BLOCKED for some seconds after the last check has passed


@dataclass(frozen=True)
class Merger:
    """Decides whether one pull request may be merged, and merges it. Both `merge` and `ship` use it."""

    api: PullApi
    reviews: ReviewSource
    settings: Settings
    report: WriterReport
    progress: Callable[[str], None]
    issues: Sequence[int] = ()  # those that the work is for, even if the pull request does not link them
    on_review: Callable[[HeadReview], None] = lambda _: None
    require_checked: Callable[[PullRequest], None] = lambda _: None  # runs the guards and checks of `ship`

    def merge(self, state: PullState) -> None:
        """Merges the pull request, whose reviewed state is `state`. A head that moves meanwhile is reviewed first."""
        for _ in range(_MAX_HEADS):
            if self._merge_head(state):
                self.report.merged = True
                return
            state = self.require_review()
        raise UserActionNeeded(_KEEPS_CHANGING)

    def finish(self, clone: Clone | None) -> None:
        """Cleans up after the merge, whoever made it, and completes the report."""
        report = self.report
        state = read_pull_state(self.api, self.reviews.login)
        self.report_findings(state)
        is_just_merged = report.merged
        report.merged = True
        report.message = clean_up(self.api.repo, state.pull, clone, is_just_merged=is_just_merged) + _count_open(state)

    def describe_readiness(self, state: PullState) -> str:
        """Returns the final message of `ship` without `--merge`. Stops if a finding blocks merging."""
        ready = read_merge_readiness(self.api)
        reasons = [*self._list_blockers(state, ready), *blockers.file_blockers(self.api, state, self.settings)]
        self._stop_for_findings(state, reasons)
        if ready.merge_state == "BLOCKED" and not (ready.running or ready.failed):
            reasons.append(blockers.describe_unmergeable(ready))
        if reasons:
            return blockers.format_blockers("Reviewed, but --merge would stop", reasons, _count_open(state).strip())
        if ready.running:
            message = f"Reviewed. CI is still running ({format_names(ready.running)}). Add --merge to wait and merge."
        else:
            message = "Reviewed, and no finding blocks merging. Add --merge to merge it."
        return message + _count_open(state)

    def require_review(self, replaced: str = "") -> PullState:
        """Gets the head reviewed, and returns the state after that. `replaced` is the head before our own push."""
        for _ in range(_MAX_HEADS):
            review = self.reviews.get_review(self.api, replaced)
            self.on_review(review)
            state = review.state
            self.require_open(state)
            if has_conflict(self.api):
                base = state.pull.position.base_branch
                raise UserActionNeeded(f"Not merged: {CONFLICT}. Merge {base} into {state.pull.branch}, and push.")
            if review.error:
                raise review.error
            if state.result.status == "reviewed":
                return state
            if state.result.status != "pending":  # it is pending if the head moved during its review
                message = "The pull request has nothing that a model reviews, so a person must read and merge it."
                raise UserActionNeeded(message, can_resume=False)
        raise UserActionNeeded(_KEEPS_CHANGING)

    def require_open(self, state: PullState) -> None:
        """Reports the findings, and stops unless the pull request is open."""
        self.report_findings(state)
        if state.pull.position.state == "MERGED":
            raise UserActionNeeded("Somebody else has merged the pull request. Resume to clean up after it.")
        if not state.pull.is_open:
            message = "The pull request is closed, and no second one is opened. Reopen it first."
            raise UserActionNeeded(message, can_resume=False)

    def report_findings(self, state: PullState) -> None:
        """Puts each review's findings in the report, the current head's last."""
        records = state.findings.all
        heads = [record.finding.origin.commit for record in (*blockers.list_first_findings(state), *records)]
        if state.result.status == "reviewed":
            heads.append(state.pull.head)
        self.report.rounds = []
        for head in sorted(dict.fromkeys(heads), key=lambda head: head == state.pull.head):
            raised = [record for record in records if record.finding.origin.commit == head]
            self.report.rounds.append(ReviewRound(head, raised))

    def _merge_head(self, reviewed: PullState) -> bool:
        """Waits for CI and merges. Returns False if the head or the base is no longer the reviewed one."""
        api = self.api
        head = reviewed.pull.head
        ready = read_merge_readiness(api)
        if ready.head != head:
            return False
        self._stop_if_blocked(reviewed, ready, files=blockers.file_blockers(api, reviewed, self.settings))
        self.require_checked(reviewed.pull)

        ready = self._wait_for_ci(head)
        state = read_pull_state(api, self.reviews.login)  # people may have commented or pushed during the wait
        self.require_open(state)
        base = state.pull.position.base_branch
        is_same_head = ready.head == state.pull.head == head and state.result.status == "reviewed"
        if not is_same_head or state.report.merge_base != api.repo.compare(base, head).merge_base:
            return False
        self._stop_if_blocked(state, ready)
        if not ready.is_mergeable:
            raise UserActionNeeded(f"Not merged: {blockers.describe_unmergeable(ready)}.")
        self.progress("Merging")
        try:
            shipping.merge(api, head, base)
        except shipping.MergeRefused as refusal:
            if api.read_position().head != head:
                return False
            raise UserActionNeeded(f"Not merged. {refusal}") from None
        return True

    def _wait_for_ci(self, head: str) -> MergeReadiness:
        """Waits until the result is known, the head has moved, or the time is up."""
        self.progress("Waiting for CI")
        lag = Deadline(_LAG_SECONDS)
        for _ in poll_with_backoff(self.settings.timeout_minutes * 60):
            ready = read_merge_readiness(self.api)
            if ready.is_mergeable or ready.failed or ready.blocker or ready.head != head:
                break
            if ready.running or ready.merge_state == "UNKNOWN":
                lag = Deadline(_LAG_SECONDS)
            elif ready.needs_approval or not lag.left:
                break
        return ready

    def _list_blockers(self, state: PullState, ready: MergeReadiness) -> list[str]:
        """Lists what blocks merging, apart from findings and files."""
        api = self.api
        self.report.notes += resolve_confirmed_fixes(api, state)
        self.report.unfinished = blockers.read_unfinished(api.repo, state)
        reasons = [
            *blockers.issue_blockers(api.repo, state.pull, self.issues),
            *blockers.github_blockers(ready),
            *blockers.discussion_blockers(api, state),
        ]
        if self.report.unfinished:
            reasons.append(_UNFINISHED)
        return list(dict.fromkeys(reasons))  # GitHub and the reviews may both show that changes are requested

    def _stop_if_blocked(self, state: PullState, ready: MergeReadiness, *, files: Sequence[str] = ()) -> None:
        """Stops with every reason that waiting would not remove. `files` are the reasons about changed files."""
        reasons = [*files, *self._list_blockers(state, ready)]
        self._stop_for_findings(state, reasons)
        if files:
            message = blockers.format_blockers("Not merged", reasons, advice="Read it and merge it yourself.")
            raise UserActionNeeded(message, can_resume=False)
        if reasons:
            raise UserActionNeeded(
                blockers.format_blockers("Not merged", reasons), can_resume=not ready.has_merge_queue
            )

    def _stop_for_findings(self, state: PullState, other_reasons: Sequence[str]) -> None:
        if findings := blockers.finding_blockers(state, self.settings.fail_on):
            advice = f"For a finding, push a fix, or run `codex-review reply {self.api.number} ID --skipped REASON`."
            raise UserActionNeeded(
                blockers.format_blockers("A person must decide", [*findings, *other_reasons], advice)
            )


def _count_open(state: PullState) -> str:
    """Returns a sentence to append if findings are still open, and otherwise nothing."""
    if not state.findings.open:
        return ""
    return f" {count(len(state.findings.open), 'finding')} still open."
