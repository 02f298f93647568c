"""From an issue to a merged pull request, with one review and one fix pass. Every step can be resumed."""

from collections.abc import Callable
from dataclasses import dataclass

from reviewer.change.git import GitError
from reviewer.engines.protocol import Usage
from reviewer.errors import UsageError
from reviewer.github import shipping
from reviewer.github.client import GitHubError, Json
from reviewer.github.pulls import Pull, PullApi, Repo, is_insider
from reviewer.handoff.answers import Standing, polls, standing, wait_for_review
from reviewer.handoff.fix import Author, Pass, begin_pass, claims
from reviewer.handoff.record import Round, Saved, Stop
from reviewer.report.text import one_line, prose
from reviewer.settings import at_least

_MERGEABLE = ("CLEAN", "HAS_HOOKS")


class SavedShip(Saved):
    title: str = ""  # the issue as it was accepted: its author can edit it later
    body: str = ""
    base: str = ""
    start: str = ""
    summary: str | None = None  # set once the writer has implemented it
    fix: Pass | None = None
    usage: Usage = Usage()
    paid_reviews: tuple[str, ...] = ()  # the heads whose review is counted in `usage`

    @property
    def task(self) -> str:
        return f"{self.title}\n\n{self.body}"


@dataclass(frozen=True)
class Order:
    repo: Repo
    issue: int
    merge: bool
    confirm: Callable[[str], bool]


class Ship:
    def __init__(self, author: Author, order: Order) -> None:
        self._author, self._order = author, order
        self._workspace, self._report = author.writer.workspace, author.writer.report
        self._seconds = author.writer.settings.timeout_minutes * 60
        self._branch = f"codex-review/issue-{order.issue}"
        self._saved = SavedShip.load(self._workspace.notes_file(f"ship-{order.issue}"))
        self._report.usage += self._saved.usage

    def run(self) -> None:
        pull = shipping.find_pull(self._order.repo, self._branch)
        is_known = bool(self._saved.start)
        if not is_known:
            if pull and pull["state"] != "open":
                return self._already_ended(pull)
            self._accept(has_pull=bool(pull))
        try:
            api = PullApi(self._order.repo, (pull or self._open())["number"])
            self._report.url = f"{api.repo.url}/pull/{api.number}"
            if api.position().state != "MERGED":
                self._review_and_merge(api, adopted=bool(pull) and not is_known)
        finally:
            self._save()
        if api.position().state == "MERGED":
            self._tidy(api.read())
        return None

    def _save(self) -> None:
        self._saved.usage = self._report.usage
        self._saved.save()

    def _already_ended(self, pull: Json) -> None:
        self._report.url, self._report.go_on = pull["html_url"], ""
        self._report.merged = PullApi(self._order.repo, pull["number"]).position().state == "MERGED"
        if not (self._report.merged and self._order.repo.issue(self._order.issue)["state"] == "closed"):
            raise Stop("This issue's pull request has already ended, and `ship` opens no second one.")
        self._report.message = "This issue has already been shipped."

    def _accept(self, has_pull: bool) -> None:
        order, saved = self._order, self._saved
        issue = order.repo.issue(order.issue)
        if "pull_request" in issue or issue["state"] != "open":
            raise UsageError(f"#{order.issue} is not an open issue.")
        saved.title, saved.body = one_line(issue["title"]), issue["body"] or ""
        if not is_insider(issue.get("author_association", "")):
            who = (issue.get("user") or {}).get("login", "somebody")
            warning = f"#{order.issue} is by {who}, an outsider. Its text will steer code that runs on this machine."
            if not order.confirm(f"{saved.task}\n\n{warning}"):
                raise UsageError(f"{warning} Read it, then confirm in a terminal or with --trust-issue.")
        self._workspace.require_clean()
        if not has_pull and self._workspace.repository.commit(f"refs/heads/{self._branch}"):
            raise UsageError(f"The branch {self._branch} already exists. Rename or delete it first.")
        saved.base = shipping.details(order.repo)["default_branch"]
        saved.start = self._workspace.fetch(self._author.remote, self._branch if has_pull else saved.base)
        self._save()

    def _switch(self) -> None:
        if self._workspace.branch != self._branch:
            self._workspace.require_clean()
            exists = self._workspace.repository.commit(f"refs/heads/{self._branch}")
            self._workspace.run(
                "switch", "--quiet", *([self._branch] if exists else ["-c", self._branch, self._saved.start])
            )

    def _open(self) -> Json:
        saved, number = self._saved, self._order.issue
        self._switch()
        if saved.summary is None:
            summary = self._author.writer.implement(saved.task)
            if not self._workspace.changed(saved.start):
                raise Stop("The writer changed nothing.")
            saved.summary = summary
            self._save()
        # The title is the issue's author's text, and a commit message can mention people and close other issues.
        self._author.commit(saved.task, saved.start, f"Implement #{number}\n\n{prose(saved.title)}")
        self._author.push(saved.start, self._branch)
        body = f"{prose(saved.summary)}\n\nCloses #{number}"
        return shipping.open_pull(self._order.repo, self._branch, saved.base, prose(saved.title)[:256], body)

    def _review_and_merge(self, api: PullApi, adopted: bool) -> None:
        saved = self._saved
        now = standing(api, self._author.reviewer) if saved.fix else self._reviewed(api)
        raised = now.memory.first_raised
        if not saved.fix and adopted and (now.memory.answers or set(raised.values()) - {now.pull.head}):
            first = next(iter(raised.values()), now.pull.head)  # the pass was made from another checkout
            saved.fix = Pass(head=first, ids=[id_ for id_, head in raised.items() if head == first], done=True)
        if not saved.fix and now.review.open:
            self._switch()
            saved.fix = begin_pass(self._author.writer, now)
            self._save()
        self._list_rounds(now)
        if saved.fix and not saved.fix.done:
            if now.pull.head == saved.fix.head:
                self._switch()
            self._author.fix_pass(api, now, saved.task, saved.fix, self._save)
        if saved.fix:
            was_pushed = saved.fix.commit and now.pull.head == saved.fix.head
            now = self._reviewed(api, replaced=saved.fix.head if was_pushed else "")
        self._report.unverified += claims(now.review.findings)
        self._gate(now)
        if self._order.merge:
            self._merge(api, now.pull.head)
        else:
            self._report.message = "Reviewed, and no finding stands in the way. Add --merge to merge it."

    def _reviewed(self, api: PullApi, replaced: str = "") -> Standing:
        self._author.writer.progress(f"Waiting for the review of {self._report.url}")
        now = wait_for_review(api, self._author.reviewer, self._seconds, replaced)
        self._list_rounds(now)
        last = now.memory.last
        if last and last.head not in self._saved.paid_reviews:
            self._saved.paid_reviews += (last.head,)
            self._report.usage += last.usage
        if now.review.error:
            raise now.review.error
        if now.review.status != "reviewed" or now.pull.position.state != "OPEN":
            raise Stop("The pull request is closed, or has nothing that a model reviews.")
        return now

    def _list_rounds(self, now: Standing) -> None:
        raised = now.memory.first_raised
        heads = [*([self._saved.fix.head] if self._saved.fix else []), *raised.values()]
        heads += [now.pull.head] if now.review.status == "reviewed" else []
        self._report.rounds = [
            Round(head, [f for f in now.review.findings if raised[f.id] == head]) for head in dict.fromkeys(heads)
        ]

    def _gate(self, now: Standing) -> None:
        fix = self._saved.fix
        # Without a record of the pass, any skip may be the writer's.
        skips = (
            {given.id for given in fix.outcomes if given.outcome == "skipped"}
            if fix and fix.outcomes is not None
            else None
        )
        reasons = []
        for finding in now.review.findings:
            if finding.state == "open" and fix and finding.id in fix.ids and finding.id not in now.memory.answers:
                reasons.append(f"{finding.id} has no answer")
            elif (finding.state == "open" or finding.claimed_fixed) and at_least(finding.severity, "high"):
                reasons.append(f"{finding.id} is {finding.severity} and not confirmed as fixed")
            elif (
                finding.state == "skipped"
                and finding.severity == "critical"
                and fix
                and (skips is None or finding.id in skips)
            ):
                reasons.append(f"{finding.id} is critical, and the writer skipped it")
        if reasons:
            raise Stop(f"A person must decide: {'; '.join(reasons)}.")

    def _merge(self, api: PullApi, head: str) -> None:
        """An administrator's token can merge around protection, so GitHub's own refusal is not relied on."""
        self._author.writer.progress("Waiting for the checks")
        for _ in polls(self._seconds):
            ready = shipping.readiness(api)
            if ready.checks in ("FAILURE", "ERROR") or (ready.checks == "SUCCESS" and ready.state != "UNKNOWN"):
                break
        if ready.checks != "SUCCESS" or ready.state not in _MERGEABLE:
            raise Stop(f"Not merged: GitHub shows the checks as {ready.checks} and the merge state as {ready.state}.")
        now = standing(api, self._author.reviewer)
        base = api.repo.compare(now.pull.position.base_branch, head)[0]
        if (now.pull.head, now.review.status) != (head, "reviewed") or now.review.merge_base not in (base, ""):
            raise Stop("Not merged: the pull request changed after its review.")
        self._gate(now)
        try:
            shipping.merge(api, head)
        except GitHubError as error:
            if error.status in (405, 409):
                raise Stop(f"Not merged. {error.cause}") from None
            raise

    def _tidy(self, pull: Pull) -> None:
        """A branch goes only if it holds nothing but what was merged."""
        repo, workspace, report = self._order.repo, self._workspace, self._report
        report.merged = True
        shipping.close_issue(repo, self._order.issue)
        if workspace.remote_tip(self._author.remote, self._branch) in (pull.head, ""):
            shipping.delete_branch(repo, self._branch)
            report.message = "Merged. The issue is closed and the branch deleted."
        else:
            report.message = "Merged, and the issue is closed. The branch has newer commits, so it stays."
        try:
            if workspace.repository.commit(f"refs/heads/{self._branch}") == pull.head and not workspace.changed():
                if workspace.branch == self._branch:
                    workspace.run("switch", "--quiet", pull.position.base_branch)
                workspace.run("branch", "--quiet", "-D", self._branch)
                if workspace.branch == pull.position.base_branch:
                    workspace.run(
                        "merge", "--quiet", "--ff-only", workspace.fetch(self._author.remote, workspace.branch)
                    )
        except GitError as error:
            report.unverified.append(f"The checkout was not brought up to date: {error}")
        self._saved.delete()
