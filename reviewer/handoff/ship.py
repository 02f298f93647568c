"""From an issue to a merged pull request, with one review and one fix pass. Every step can be resumed."""

import functools

from reviewer.core.decision import Role
from reviewer.core.errors import NoReviewError, UsageError
from reviewer.core.phrasing import count
from reviewer.github import shipping
from reviewer.github.pulls import PullApi
from reviewer.github.readiness import Readiness, readiness
from reviewer.handoff import conventions, stops
from reviewer.handoff.answers import polls, resolve_confirmed_fixes, standing
from reviewer.handoff.author import Author
from reviewer.handoff.fix import PURPOSE, FixPass, begin_pass
from reviewer.handoff.notes import Pass, ShipNotes
from reviewer.handoff.opening import Opening, Order
from reviewer.handoff.report import Round, Stop, some_of
from reviewer.handoff.reviews import Reviews
from reviewer.handoff.tidy import tidy_up
from reviewer.pull.pull_state import PullState

_GET_A_REVIEW = "Add --review-here to review on this machine, or add the workflow with `codex-review init`."


class Ship:
    def __init__(self, author: Author, order: Order, reviews: Reviews, notes: ShipNotes) -> None:
        self._author, self._order, self._reviews, self._notes = author, order, reviews, notes
        self._writer, self._checkout, self._report = author.writer, author.writer.checkout, author.writer.report
        self._opening = Opening(author, order, notes)
        notes.carry_on(self._report)

    def run(self) -> None:
        order, notes, report = self._order, self._notes, self._report
        pull = shipping.find_pull(order.repo, order.branch)
        if not notes.start and pull and not pull.is_open:
            self._already_ended(PullApi(order.repo, pull.number))
            return
        self._prepare(pull)
        try:
            api = PullApi(order.repo, (pull or self._opening.open_pull()).number)
            report.url = f"{api.repo.url}/pull/{api.number}"
            if api.position().state != "MERGED":
                self._conclude(api, self._review_and_fix(api))
        finally:
            notes.save()

        now = standing(api, self._author.reviewer)
        self._list_findings(now)
        if now.pull.position.state == "MERGED":
            report.merged = True
            report.message = tidy_up(order.repo, order.issue, now.pull, self._checkout, self._author.remote)
            notes.delete()
        if now.findings.open:
            report.message += f" {count(len(now.findings.open), 'finding')} still open."

    def _already_ended(self, api: PullApi) -> None:
        report = self._report
        report.url, report.go_on = f"{api.repo.url}/pull/{api.number}", ""
        report.merged = api.position().state == "MERGED"
        if not report.merged or shipping.read_issue(api.repo, self._order.issue).is_open:
            raise Stop("This issue's pull request has already ended, and `ship` opens no second one.")
        report.message = "This issue has already been shipped."

    def _prepare(self, pull: shipping.FoundPull | None) -> None:
        order, notes, existing_base = self._order, self._notes, ""
        if pull:
            existing_base = PullApi(order.repo, pull.number).position().base_branch
        if not notes.start:
            self._opening.accept(existing_base)
        base = existing_base or notes.base
        if order.base not in ("", base):
            raise UsageError(f"This issue is already on its way into {base}. Leave out --base.")
        if self._lacks_workflow:
            self._writer.tell(f"{notes.base} has no review workflow, so no review may come. {_GET_A_REVIEW}")

    @functools.cached_property
    def _review_workflows(self) -> set[str]:
        """At the base's tip too: the user may have followed the advice to add one."""
        checkout, remote, notes = self._checkout, self._author.remote, self._notes
        found = conventions.review_workflows(checkout, notes.start)
        if not found and checkout.remote_tip(remote, notes.base) not in ("", notes.start):
            return conventions.review_workflows(checkout, checkout.fetch(remote, notes.base))
        return found

    @property
    def _lacks_workflow(self) -> bool:
        return self._reviews.needs_workflow and not self._review_workflows

    def _review_and_fix(self, api: PullApi) -> PullState:
        """Returns the pull request once its last head is reviewed."""
        notes = self._notes
        if notes.fix:
            now = self._still_open(standing(api, self._author.reviewer))
        else:
            now = self._reviewed(api)
            if not now.findings.open:
                return now
            notes.fix = self._pass_to_run(now)
            notes.save()
        if not notes.fix.done:
            if now.pull.head == notes.fix.head:
                self._opening.switch(now.pull.head)
            FixPass(self._author, api, self._opening.task, notes.fix, notes).run(now)
        if notes.fix.commit:
            return self._reviewed(api, replaced=notes.fix.head)
        return self._reviewed(api)

    def _pass_to_run(self, now: PullState) -> Pass:
        """A pass by `fix`, or from another checkout, counts as the one: its answers or its commit show it."""
        tip = self._checkout.fetch(self._author.remote, self._order.branch)
        has_commit = f"\n{PURPOSE}" in self._checkout.git.text("log", "-1", "--format=%n%B", tip, "--")
        roles = {given.decision.role for posted in now.posted.values() for given in posted.answers}
        if has_commit or Role.WRITER in roles:
            raised = _raised_at(now)
            ids = [id_ for id_, head in raised.items() if head != now.pull.head] or list(raised)
            return Pass(head=raised[ids[0]], ids=ids, done=True)
        self._opening.switch(tip)
        self._notes.edits.unfinished = []  # the pull request's description tells of them
        return begin_pass(self._author, now, [record.id for record in now.findings.open])

    def _reviewed(self, api: PullApi, replaced: str = "") -> PullState:
        now, error, spent = self._reviews.obtain(api, replaced)
        summary = now.summary
        if summary and summary.marker.head not in self._notes.paid_reviews:
            self._notes.paid_reviews += (summary.marker.head,)
            spent = spent or summary.marker.usage
        if spent:
            self._report.usage += spent
        self._still_open(now)
        if error and isinstance(error, NoReviewError) and self._lacks_workflow and not now.is_paused:
            cause = f"No review came, and {self._notes.base} has no review workflow."
            raise NoReviewError(cause, advice=_GET_A_REVIEW)
        if error:
            raise error
        if now.result.status == "pending":
            raise Stop("Not merged: the pull request changed during its review.")
        if now.result.status != "reviewed":
            raise Stop("The pull request has nothing that a model reviews, so a person must read and merge it.")
        return now

    def _still_open(self, now: PullState) -> PullState:
        self._list_findings(now)
        if not now.pull.is_open:
            raise Stop(f"The pull request is {now.pull.position.state.lower()}, and `ship` opens no second one.")
        return now

    def _list_findings(self, now: PullState) -> None:
        """Puts each review's findings in the report, the current head's last."""
        raised, heads = _raised_at(now), []
        if self._notes.fix:
            heads.append(self._notes.fix.head)
        heads += raised.values()
        if now.result.status == "reviewed":
            heads.append(now.pull.head)
        self._report.rounds = []
        for head in sorted(dict.fromkeys(heads), key=lambda head: head == now.pull.head):
            records = [record for record in now.findings.all if raised[record.id] == head]
            self._report.rounds.append(Round(head, records))

    def _conclude(self, api: PullApi, now: PullState) -> None:
        report, ready = self._report, readiness(api)
        report.notes += resolve_confirmed_fixes(api, now)
        report.unfinished = stops.unfinished(api.repo, now)
        reasons = [
            *stops.of_people(api, now),
            *stops.of_files(api, now, self._writer.settings, self._review_workflows),
        ]
        if undecided := self._undecided(now):
            every_reason = "; ".join([*undecided, *reasons, *stops.of_github(ready)])
            raise Stop(f"A person must decide: {every_reason}. Push a fix, or answer with `codex-review reply`.")
        if not self._order.merge:
            report.message = _outlook(reasons, ready)
        elif reasons:
            raise _not_merged([*reasons, *stops.of_github(ready)])
        else:
            self._merge(api, now.pull.head)

    def _undecided(self, now: PullState) -> list[str]:
        first_ids = []
        if self._notes.fix:
            first_ids = self._notes.fix.ids
        return stops.of_findings(now, first_ids, self._writer.settings.fail_on)

    def _merge(self, api: PullApi, head: str) -> None:
        """An administrator's token can merge around protection, so GitHub's own refusal is not relied on."""
        self._writer.progress("Waiting for the checks on GitHub")
        for _ in polls(self._writer.settings.timeout_minutes * 60):
            if (ready := readiness(api)).is_final:
                break
        else:
            raise _not_merged(["GitHub's checks did not end within --timeout-minutes"])

        now = self._still_open(standing(api, self._author.reviewer))  # people may have spoken during the wait
        base = now.pull.position.base_branch
        merge_base = api.repo.compare(base, head).merge_base
        if (now.pull.head, now.result.status, now.report.merge_base) != (head, "reviewed", merge_base):
            raise _not_merged(["the pull request changed after its review"])
        if reasons := [*stops.of_github(ready), *self._undecided(now), *stops.of_people(api, now)]:
            raise _not_merged(reasons)
        try:
            shipping.merge(api, head, base)
        except shipping.MergeRefused as refusal:
            raise Stop(f"Not merged. {refusal}") from None
        self._report.merged = True


def _not_merged(reasons: list[str]) -> Stop:
    return Stop(f"Not merged: {'; '.join(reasons)}.")


def _outlook(reasons: list[str], ready: Readiness) -> str:
    """What a run without `--merge` ends with."""
    if reasons := [*reasons, *stops.of_github(ready)]:
        return f"Reviewed, but --merge would stop: {'; '.join(reasons)}."
    if ready.running:
        return f"Reviewed. CI is still running ({some_of(ready.running)}). Add --merge to wait for it and merge."
    return "Reviewed, and no finding stands in the way. Add --merge to merge it."


def _raised_at(now: PullState) -> dict[str, str]:
    """Each finding's id, with the head whose review raised it."""
    return {record.id: record.finding.origin.commit for record in now.findings.earlier}
