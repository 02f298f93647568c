"""Takes an issue to a merged pull request, with one review and one round of fixes. Every step can be resumed."""

import functools

from reviewer.domain.decision import Role
from reviewer.github import shipping
from reviewer.github.checks import MergeReadiness, read_merge_readiness
from reviewer.github.pulls import PullApi
from reviewer.pull.state.pull_state import PullState
from reviewer.support.errors import NoReviewError, UsageError
from reviewer.support.text import count
from reviewer.writer.answers import poll_with_backoff, read_pull_state, resolve_confirmed_fixes
from reviewer.writer.fix import FIX_COMMIT_PREFIX, FixRound, start_fix
from reviewer.writer.report import ReviewRound, UserActionNeeded, format_names
from reviewer.writer.resume_state import FixProgress, ShipState
from reviewer.writer.ship import blockers, conventions
from reviewer.writer.ship.cleanup import clean_up
from reviewer.writer.ship.opening import PullOpener, ShipRequest
from reviewer.writer.ship.reviews import ReviewSource
from reviewer.writer.workspace.committer import Committer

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
        report = self._report
        pull = shipping.find_pull(request.repo, request.branch)
        if not saved.start and pull and not pull.is_open:
            self._report_closed_pull(PullApi(request.repo, pull.number))
            return
        self._prepare(pull)
        try:
            api = PullApi(request.repo, (pull or self._opener.open_pull()).number)
            report.url = f"{api.repo.url}/pull/{api.number}"
            if api.read_position().state != "MERGED":
                self._merge_or_report(api, self._review_and_fix(api))
        finally:
            saved.save()

        state = read_pull_state(api, self._committer.reviewer)
        self._report_findings(state)
        if state.pull.position.state == "MERGED":
            report.merged = True
            report.message = clean_up(request.repo, request.issue, state.pull, self._checkout, self._committer.remote)
            saved.delete()
        if state.findings.open:
            report.message += f" {count(len(state.findings.open), 'finding')} still open."

    def _report_closed_pull(self, api: PullApi) -> None:
        report = self._report
        report.url = f"{api.repo.url}/pull/{api.number}"
        report.resume_command = ""
        report.merged = api.read_position().state == "MERGED"
        if not report.merged or shipping.read_issue(api.repo, self._request.issue).is_open:
            raise UserActionNeeded(
                "This issue's pull request is already closed or merged, and `ship` opens no second one."
            )
        report.message = "This issue has already been shipped."

    def _prepare(self, pull: shipping.PullReference | None) -> None:
        request = self._request
        saved = self._saved
        existing_base = ""
        if pull:
            existing_base = PullApi(request.repo, pull.number).read_position().base_branch
        if not saved.start:
            self._opener.accept_issue(existing_base)
        base = existing_base or saved.base
        if request.base not in ("", base):
            raise UsageError(f"This issue is already being shipped to {base}. Leave out --base.")
        if self._lacks_workflow:
            self._writer.warn(f"{saved.base} has no review workflow, so no review may come. {_NO_WORKFLOW_ADVICE}")

    @functools.cached_property
    def _review_workflows(self) -> set[str]:
        """The review workflows at the starting commit, or else at the base branch's tip, where one may be new."""
        checkout = self._checkout
        remote = self._committer.remote
        saved = self._saved
        found = conventions.find_review_workflows(checkout, saved.start)
        if not found and checkout.remote_tip(remote, saved.base) not in ("", saved.start):
            return conventions.find_review_workflows(checkout, checkout.fetch(remote, saved.base))
        return found

    @property
    def _lacks_workflow(self) -> bool:
        return self._reviews.needs_workflow and not self._review_workflows

    def _review_and_fix(self, api: PullApi) -> PullState:
        """Gets a review, fixes its findings once, and returns the state after the final review."""
        saved = self._saved
        if saved.fix:
            state = self._require_open(read_pull_state(api, self._committer.reviewer))
        else:
            state = self._require_review(api)
            if not state.findings.open:
                return state
            saved.fix = self._find_or_start_fix(state)
            saved.save()
        if not saved.fix.done:
            if state.pull.head == saved.fix.head:
                self._opener.switch_to_branch(state.pull.head)
            fix_round = FixRound(
                committer=self._committer, api=api, task=self._opener.task, progress=saved.fix, saved=saved
            )
            fix_round.run(state)
        if saved.fix.commit:
            return self._require_review(api, replaced=saved.fix.head)
        return self._require_review(api)

    def _find_or_start_fix(self, state: PullState) -> FixProgress:
        """Starts the round of fixes, unless a commit or the writer's answers show that one has already run."""
        tip = self._checkout.fetch(self._committer.remote, self._request.branch)
        has_commit = f"\n{FIX_COMMIT_PREFIX}" in self._checkout.git.text("log", "-1", "--format=%n%B", tip, "--")
        roles = {given.decision.role for posted in state.posted.values() for given in posted.answers}
        if has_commit or Role.WRITER in roles:
            raised = _heads_by_finding(state)
            ids = [finding_id for finding_id, head in raised.items() if head != state.pull.head] or list(raised)
            return FixProgress(head=raised[ids[0]], ids=ids, done=True)
        self._opener.switch_to_branch(tip)
        self._saved.edits.unfinished = []  # the pull request's description already lists them
        return start_fix(self._committer, state, [record.id for record in state.findings.open])

    def _require_review(self, api: PullApi, replaced: str = "") -> PullState:
        state, error, usage = self._reviews.get_review(api, replaced)
        summary = state.summary
        if summary and summary.marker.head not in self._saved.paid_reviews:
            self._saved.paid_reviews += (summary.marker.head,)
            usage = usage or summary.marker.usage
        if usage:
            self._report.usage += usage
        self._require_open(state)
        if error and isinstance(error, NoReviewError) and self._lacks_workflow and not state.is_paused:
            cause = f"No review came, and {self._saved.base} has no review workflow."
            raise NoReviewError(cause, advice=_NO_WORKFLOW_ADVICE)
        if error:
            raise error
        if state.result.status == "pending":
            raise UserActionNeeded("Not merged: the pull request changed during its review.")
        if state.result.status != "reviewed":
            raise UserActionNeeded(
                "The pull request has nothing that a model reviews, so a person must read and merge it."
            )
        return state

    def _require_open(self, state: PullState) -> PullState:
        self._report_findings(state)
        if not state.pull.is_open:
            raise UserActionNeeded(
                f"The pull request is {state.pull.position.state.lower()}, and `ship` opens no second one."
            )
        return state

    def _report_findings(self, state: PullState) -> None:
        """Puts each review's findings in the report, the current head's last."""
        raised = _heads_by_finding(state)
        heads = []
        if self._saved.fix:
            heads.append(self._saved.fix.head)
        heads += raised.values()
        if state.result.status == "reviewed":
            heads.append(state.pull.head)
        self._report.rounds = []
        for head in sorted(dict.fromkeys(heads), key=lambda head: head == state.pull.head):
            records = [record for record in state.findings.all if raised[record.id] == head]
            self._report.rounds.append(ReviewRound(head, records))

    def _merge_or_report(self, api: PullApi, state: PullState) -> None:
        report = self._report
        ready = read_merge_readiness(api)
        report.notes += resolve_confirmed_fixes(api, state)
        report.unfinished = blockers.read_unfinished(api.repo, state)
        reasons = [
            *blockers.discussion_blockers(api, state),
            *blockers.file_blockers(api, state, self._writer.settings, self._review_workflows),
        ]
        if undecided := self._finding_blockers(state):
            every_reason = "; ".join([*undecided, *reasons, *blockers.github_blockers(ready)])
            raise UserActionNeeded(
                f"A person must decide: {every_reason}. Push a fix, or answer with `codex-review reply`."
            )
        if not self._request.merge:
            report.message = _describe_readiness(reasons, ready)
        elif reasons:
            raise _not_merged([*reasons, *blockers.github_blockers(ready)])
        else:
            self._merge(api, state.pull.head)

    def _finding_blockers(self, state: PullState) -> list[str]:
        first_ids = []
        if self._saved.fix:
            first_ids = self._saved.fix.ids
        return blockers.finding_blockers(state, first_ids, self._writer.settings.fail_on)

    def _merge(self, api: PullApi, head: str) -> None:
        """Waits for GitHub's checks, checks every condition again, and merges.

        An administrator's token can bypass branch protection, so we do not rely on GitHub to refuse.
        """
        self._writer.progress("Waiting for the checks on GitHub")
        for _ in poll_with_backoff(self._writer.settings.timeout_minutes * 60):
            if (ready := read_merge_readiness(api)).is_final:
                break
        else:
            raise _not_merged(["GitHub's checks did not end within --timeout-minutes"])

        state = self._require_open(
            read_pull_state(api, self._committer.reviewer)
        )  # people may have commented during the wait
        base = state.pull.position.base_branch
        merge_base = api.repo.compare(base, head).merge_base
        if (state.pull.head, state.result.status, state.report.merge_base) != (head, "reviewed", merge_base):
            raise _not_merged(["the pull request changed after its review"])
        if reasons := [
            *blockers.github_blockers(ready),
            *self._finding_blockers(state),
            *blockers.discussion_blockers(api, state),
        ]:
            raise _not_merged(reasons)
        try:
            shipping.merge(api, head, base)
        except shipping.MergeRefused as refusal:
            raise UserActionNeeded(f"Not merged. {refusal}") from None
        self._report.merged = True


def _not_merged(reasons: list[str]) -> UserActionNeeded:
    return UserActionNeeded(f"Not merged: {'; '.join(reasons)}.")


def _describe_readiness(reasons: list[str], ready: MergeReadiness) -> str:
    """Returns the final message of a run without `--merge`."""
    if reasons := [*reasons, *blockers.github_blockers(ready)]:
        return f"Reviewed, but --merge would stop: {'; '.join(reasons)}."
    if ready.running:
        return f"Reviewed. CI is still running ({format_names(ready.running)}). Add --merge to wait for it and merge."
    return "Reviewed, and no finding blocks merging. Add --merge to merge it."


def _heads_by_finding(state: PullState) -> dict[str, str]:
    """Maps each finding's id to the head whose review raised it."""
    return {record.id: record.finding.origin.commit for record in state.findings.earlier}
