"""Takes an issue to a merged pull request, with one review and one round of fixes. Every step can be resumed."""

import functools

from reviewer.domain.decision import Role
from reviewer.github import shipping
from reviewer.github.pulls import PullApi
from reviewer.pull.state.pull_state import PullState
from reviewer.support.errors import NoReviewError, UsageError
from reviewer.writer.committer import Committer
from reviewer.writer.errors import UserActionNeeded
from reviewer.writer.fix.answers import read_pull_state
from reviewer.writer.fix.feedback import read_feedback
from reviewer.writer.fix.run import FIX_COMMIT_PREFIX, FixRound, findings_to_fix, start_fix
from reviewer.writer.resume_state import FixProgress, ShipState
from reviewer.writer.ship import conventions
from reviewer.writer.ship.cleanup import Clone
from reviewer.writer.ship.merge import Merger
from reviewer.writer.ship.opening import PullOpener, ShipRequest
from reviewer.writer.ship.reviews import HeadReview, ReviewSource

_NO_WORKFLOW_ADVICE = "Add --review-here to review on this machine, or add the workflow with `codex-review init`."


class Ship:
    """Runs the `ship` command for one issue."""

    def __init__(self, committer: Committer, request: ShipRequest, reviews: ReviewSource, saved: ShipState) -> None:
        self._committer = committer
        self._request = request
        self._reviews = reviews
        self._saved = saved
        self._writer = committer.writer
        self._checkout = committer.writer.checkout
        self._report = committer.writer.report
        self._opener = PullOpener(committer, request, saved)
        saved.attach_report(self._report)

    def run(self) -> None:
        """Opens the pull request, gets it reviewed, fixes its findings, and merges it if that was requested."""
        request = self._request
        saved = self._saved
        pull = shipping.find_pull(request.repo, request.branch)
        if not saved.start and pull and not pull.is_open:
            self._report_closed_pull(PullApi(request.repo, pull.number))
            return
        self._prepare(pull)
        try:
            if not pull:
                pull = self._opener.open_pull()
            merger = self._create_merger(pull.number)
            if merger.api.read_position().state != "MERGED":
                state = self._review_and_fix(merger)
                if not request.merge:
                    self._report.message = merger.describe_readiness(state)
                    return
                merger.merge(state)
        except NoReviewError as error:
            if self._lacks_workflow:
                cause = f"{error.cause} {saved.base} has no review workflow."
                raise NoReviewError(cause, advice=_NO_WORKFLOW_ADVICE) from None
            raise
        finally:
            saved.save()
        merger.finish(Clone(self._checkout, self._committer.remote))
        saved.delete()

    def _report_closed_pull(self, api: PullApi) -> None:
        report = self._report
        report.url = f"{api.repo.url}/pull/{api.number}"
        report.merged = api.read_position().state == "MERGED"
        if not report.merged or shipping.read_issue(api.repo, self._request.issue).is_open:
            message = "This issue's pull request is already closed or merged, and `ship` opens no second one."
            raise UserActionNeeded(message, can_resume=False)
        report.message = "This issue has already been shipped."

    def _prepare(self, pull: shipping.PullReference | None) -> None:
        request = self._request
        saved = self._saved
        existing_base = ""
        if pull:
            self._report.url = f"{request.repo.url}/pull/{pull.number}"
            existing_base = PullApi(request.repo, pull.number).read_position().base_branch
        if not saved.start:
            self._opener.accept_issue(existing_base)
        elif not pull or pull.is_open:
            self._opener.refresh_issue(trust_issue=request.trust_issue)
        base = existing_base or saved.base
        if request.base not in ("", base):
            raise UsageError(f"This issue is already being shipped to {base}. Leave out --base.")
        if self._lacks_workflow:
            self._writer.warn(f"{saved.base} has no review workflow, so no review may come. {_NO_WORKFLOW_ADVICE}")

    @functools.cached_property
    def _lacks_workflow(self) -> bool:
        """True if a review workflow is needed, and neither the starting commit nor the base branch's tip has one."""
        checkout = self._checkout
        remote = self._committer.remote
        saved = self._saved
        if not self._reviews.needs_workflow or conventions.has_review_workflow(checkout, saved.start):
            return False
        if checkout.remote_tip(remote, saved.base) in ("", saved.start):
            return True
        return not conventions.has_review_workflow(checkout, checkout.fetch(remote, saved.base))

    def _create_merger(self, number: int) -> Merger:
        """Shows the pull request's address, and returns the object that gets it reviewed and merged."""
        repo = self._request.repo
        self._report.url = f"{repo.url}/pull/{number}"
        self._request.announce(f"Pull request: {self._report.url}")
        return Merger(
            api=PullApi(repo, number),
            reviews=self._reviews,
            settings=self._writer.settings,
            report=self._report,
            progress=self._writer.progress,
            issues=[self._request.issue],
            on_review=self._record_cost,
            require_checked=self._committer.require_checked,
        )

    def _review_and_fix(self, merger: Merger) -> PullState:
        """Gets a review, has the writer answer all the feedback once, and returns the state after the last review."""
        api = merger.api
        saved = self._saved
        if saved.fix:
            state = read_pull_state(api, self._committer.reviewer)
            merger.require_open(state)
        else:
            state = merger.require_review()
            if not (findings_to_fix(state) or read_feedback(api, state)):
                return state
            saved.fix = self._find_or_start_fix(state)
            saved.save()
        if saved.fix.done:
            return merger.require_review()

        if state.pull.head != saved.fix.commit:
            self._opener.switch_to_branch(self._checkout.fetch(self._committer.remote, self._request.branch))
        task = self._opener.read_task()
        FixRound(committer=self._committer, api=api, task=task, progress=saved.fix, saved=saved).run(state)
        if not saved.fix.commit:
            return merger.require_review()
        return merger.require_review(replaced=saved.fix.replaced or saved.fix.head)

    def _find_or_start_fix(self, state: PullState) -> FixProgress:
        """Starts the round of fixes, unless a commit or the writer's answers show that one has already run."""
        tip = self._checkout.fetch(self._committer.remote, self._request.branch)
        has_commit = f"\n{FIX_COMMIT_PREFIX}" in self._checkout.git.text("log", "-1", "--format=%n%B", tip, "--")
        roles = {given.decision.role for posted in state.posted.values() for given in posted.answers}
        if has_commit or Role.WRITER in roles:
            return FixProgress(head=state.pull.head, ids=[], done=True)
        self._opener.switch_to_branch(tip)
        self._saved.edits.unfinished = []  # the pull request's description already lists them
        return start_fix(self._committer, state, [record.id for record in findings_to_fix(state)])

    def _record_cost(self, review: HeadReview) -> None:
        """Adds the review's cost to the report."""
        usage = review.local_usage
        summary = review.state.summary
        if summary and summary.marker.head not in self._saved.paid_reviews:
            self._saved.paid_reviews += (summary.marker.head,)
            usage = usage or summary.marker.usage
        if usage:
            self._report.usage += usage
