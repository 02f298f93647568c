"""Carries out plans on a pull request. When GitHub refuses one, or the pull request has changed, it plans again."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from reviewer.core.errors import GitHubPermissionError, ReviewError
from reviewer.core.review import Review
from reviewer.github.client import GitHubError, NotFound, TooMuchAtOnce
from reviewer.github.files import HostedDiff
from reviewer.github.pulls import CommentsRefused
from reviewer.github.values import Post
from reviewer.pull import merge, writes
from reviewer.pull.plan import UNTRUSTWORTHY_LABEL, Signals
from reviewer.pull.posts import Draft, plan_posts, plan_refresh
from reviewer.pull.snapshot import Observer, Snapshot
from reviewer.pull.summaries import Job, notices_in
from reviewer.pull.trust import Trust
from reviewer.pull.writes import AddLabel, BestEffort, RemoveLabel, Write

_POSTING_SECONDS = 120  # on top of the time limit, so that what was found can still be posted
_REFUSED = "GitHub refused comments on lines, so their findings are here."


class Overtaken(Exception):
    """The pull request has a newer head or another base branch, or it was closed."""


class Outlet:
    def __init__(self, observer: Observer, signals: Signals) -> None:
        self.observer, self._api, self.signals = observer, observer.api, signals
        self._may_have_posted = False  # from then on, a summary of this head may be this run's own
        self._has_labelled = False

    def apply(self, plan: Sequence[Write], now: Snapshot | None) -> list[str]:
        """Returns notes for the reader."""
        self._has_labelled |= AddLabel(self.signals.label) in plan
        if now is None:
            return writes.apply(self._api, plan)
        return writes.apply(self._api, plan, now.pull.post_ids)

    def look_again(self, start: Snapshot) -> Snapshot:
        """A push at any moment leaves no label on unread code."""
        self._api.repo.client.deadline.allow_at_least(_POSTING_SECONDS)
        now = self.observer.snapshot()
        position, then = now.pull.position, start.pull.position
        if position == then:
            return now
        has_moved = (position.head, position.base_branch) != (then.head, then.base_branch)
        if has_moved and not now.earns_label and (self._has_labelled or now.pull.has_label(self.signals.label)):
            self.apply([RemoveLabel(self.signals.label)], now)
        raise Overtaken

    def publish(self, start: Snapshot, review: Review, hosted: HostedDiff, max_comments: int) -> Review:
        now = self.look_again(start)
        decisions = merge.decisions_made(start, now, review)
        if review.status == "incomplete" and merge.is_finished_by_another(start, now):
            review = merge.with_the_rest_read(review, now)
        review = merge.merged(review, decisions, now)
        self._may_have_posted = True

        draft = Draft(review, decisions, start, now, self.signals.label, self._api.repo.url, hosted, max_comments)
        while True:
            fewer_comments = self._post(draft)
            now = self.look_again(start)
            review = merge.merged(draft.review, decisions, now)
            # GitHub has been known to store a review and drop its comments.
            is_stored = now.memory.summary != draft.now.memory.summary
            if is_stored and draft.max_comments and not all(record.url for record in review.new):
                fewer_comments = 0
            if fewer_comments is None:
                return self.conclude(start, now, review)
            draft = replace(draft, review=review.with_notes(_REFUSED), now=now, max_comments=fewer_comments)

    def _post(self, draft: Draft) -> int | None:
        """If GitHub refuses the comments on lines, returns how many to try next."""
        try:
            self.apply(plan_posts(draft), draft.now)
        except CommentsRefused:
            return 0
        except TooMuchAtOnce as error:
            comments = min(draft.max_comments, len(draft.review.new))
            if not comments or (error.retry_after or 0) >= self._api.repo.client.deadline.left:
                raise  # it cannot get smaller, or GitHub wants a longer pause than the run has
            return comments // 2
        return None

    def confirm(self, start: Snapshot) -> Review:
        """For a head that is already reviewed: mends the label and the status, and shows the latest answers."""
        now = self.look_again(start)
        notes = self.apply(self.refreshed_summary(now), now)
        return self.conclude(start, now, now.review.with_notes("This commit was already reviewed.", *notes))

    def refreshed_summary(self, now: Snapshot) -> list[Write]:
        return plan_refresh(now, self._api.repo.url)

    def conclude(self, start: Snapshot, now: Snapshot, review: Review) -> Review:
        plan = self.signals.after_review(now, review)
        review = review.with_notes(*self.apply(plan, now))
        if AddLabel(self.signals.label) in plan:
            now = self.look_again(start)
            self.apply(self.signals.without_notices(now), now)  # of a run that failed beside this one
        return review

    def report_failure(self, start: Snapshot | None, review: Review, error: ReviewError) -> Review:
        """Tells the pull request, unless a newer push or another run has the last word."""
        if start is None and isinstance(error, GitHubPermissionError):
            return review.failed(self._with_a_hint(error))
        self._api.repo.client.deadline.allow_at_least(_POSTING_SECONDS)
        review = review.failed(error)
        try:
            now = self._look_if_possible(start)
            if start and now and self._is_superseded(start, now):
                return review.with_notes("Another run has reviewed this commit meanwhile, and its result stands.")
            review = self._tell(now, start, review, error)
            if start and (now := self._look_if_possible(start)) and self._is_superseded(start, now):
                self.apply(self.signals.without_notices(now), now)
        except Overtaken:
            return review.skipped("A newer push overtook this review.")
        return review

    def report_unanswered(self, error: GitHubError) -> Review:
        """A comment's run could not go on. That says nothing of the head: its label, status and notice stay."""
        review = Review().failed(error)
        with contextlib.suppress(GitHubError):
            if not self._notices_over_rest():
                return review.with_notes(*self.apply(self.signals.notice((), review, review_stands=True), None))
        return review

    def _notices_over_rest(self) -> tuple[Post, ...]:
        return notices_in(self._api.comments(), Trust(self.observer.reviewer), Job(self.signals.label))

    def _is_superseded(self, start: Snapshot, now: Snapshot) -> bool:
        return not self._may_have_posted and merge.is_finished_by_another(start, now)

    def _look_if_possible(self, start: Snapshot | None) -> Snapshot | None:
        with contextlib.suppress(GitHubError):
            if start:
                return self.look_again(start)
        return None

    def _tell(self, now: Snapshot | None, start: Snapshot | None, review: Review, error: ReviewError) -> Review:
        is_labelled = now is None or now.pull.has_label(self.signals.label)
        review_stands = now is not None and self.signals.is_shown_as_reviewed(now)
        if is_labelled and not review_stands:
            try:
                self.apply([RemoveLabel(self.signals.label)], now)
            except GitHubError:
                cause = f"{error.cause} {UNTRUSTWORTHY_LABEL}"
                review = review.failed(error.reworded(cause=cause))
        if known := now or start:
            notices = known.memory.notices
        else:
            try:
                notices = self._notices_over_rest()
            except GitHubError as failure:
                return review.with_notes(f"The notice could not be posted. {failure.cause}")
        plan = self.signals.notice(notices, review, review_stands)
        if known and not review_stands:
            plan += self.signals.status(known, review)
        return review.with_notes(*self.apply(plan, known))

    def _with_a_hint(self, error: ReviewError) -> ReviewError:
        if not isinstance(error, NotFound):
            return error
        hint = f"Check that {self._api.repo.name} has a pull request {self._api.number}."
        return error.reworded(advice=f"{hint} {error.advice}")

    def on_cancel(self, start: Snapshot | None, is_automatic: bool) -> None:
        """No later run may come to take a stale label off."""
        may_be_stale = is_automatic
        if start:
            may_be_stale = not start.earns_label
        if may_be_stale:
            self.apply([BestEffort(RemoveLabel(self.signals.label))], None)
