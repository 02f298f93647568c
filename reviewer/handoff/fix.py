"""One fix pass on a pull request: write, check, commit, push, then answer each finding."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from pydantic import BaseModel

from reviewer.errors import UsageError
from reviewer.github.pulls import PullApi
from reviewer.handoff.answers import Standing, answer, standing
from reviewer.handoff.record import Round, Saved, Stop
from reviewer.handoff.writer import Outcome, Writer
from reviewer.report import words
from reviewer.review.result import Finding


class Pass(BaseModel):
    """How far a fix pass has come."""

    head: str  # the reviewed commit
    ids: list[str]
    outcomes: list[Outcome] | None = None
    commit: str = ""  # set before the push
    done: bool = False


class SavedFix(Saved):
    current: Pass | None = None


@dataclass(frozen=True)
class Author:
    """The writer, with the right to push."""

    writer: Writer
    remote: str
    reviewer: str
    allow_workflows: bool

    def commit(self, task: str, since: str, message: str) -> None:
        """Checks and commits what the writer changed since a commit."""
        workspace, report = self.writer.workspace, self.writer.report
        self._guard_workflows(since)  # before the checks too, to stop as early as possible
        self.writer.pass_checks(task)
        self._guard_workflows(since)
        if held_back := workspace.commit(message):
            report.unverified.append(f"Untracked, and not committed: {', '.join(held_back[:10])}")

    def push(self, since: str, branch: str) -> None:
        self._guard_workflows(since)  # a commit hook may have added to it
        self.writer.progress("Pushing")
        self.writer.workspace.push(self.remote, branch)

    def _guard_workflows(self, since: str) -> None:
        changed, report = self.writer.workspace.changed(since), self.writer.report
        report.changed = sorted({*report.changed, *changed})
        workflows = [
            path for path in changed if f"{path.casefold()}/".startswith(".github/workflows/") or path == ".github"
        ]
        if workflows and not self.allow_workflows:
            report.go_on += " --allow-workflows"
            raise Stop(
                f"Not pushed: {', '.join(workflows)} changed, and a workflow runs with the repository's secrets."
            )

    def fix_pass(self, api: PullApi, now: Standing, task: str, progress: Pass, save: Callable[[], None]) -> None:
        """Goes on from wherever `progress` stands."""
        workspace, report = self.writer.workspace, self.writer.report
        findings = [now.memory.findings[id_] for id_ in progress.ids if id_ in now.memory.findings]
        if now.pull.head == progress.head:
            require_branch(self.writer, now)
            if progress.outcomes is None:
                progress.outcomes = self.writer.fix(task, findings)
                save()
            if workspace.changed(progress.head):
                ids = "\n".join(f"- {given.id}" for given in progress.outcomes if given.outcome == "fixed")
                self.commit(task, progress.head, f"Address the review of {progress.head[:7]}\n\n{ids}")
            progress.commit = workspace.head if workspace.changed(progress.head) else ""
            save()
            if progress.commit:
                self.push(progress.head, now.pull.branch)
        elif now.pull.head != progress.commit:
            progress.done = True
            save()
            raise Stop("Somebody pushed during the fix pass, so it has ended. Its edits are in the checkout.")
        now = standing(api, self.reviewer)
        outcomes = {given.id: given for given in progress.outcomes or ()}
        for finding in findings:
            given = outcomes.get(finding.id)
            if given and (given.outcome == "skipped" or progress.commit):
                answer(api, now, finding.id, given.outcome == "skipped", given.reason, progress.commit)
            else:
                why = "called it fixed, but changed nothing" if given else "gave no answer"
                report.unverified.append(f"{finding.id} stays open: the writer {why}.")
        progress.done = True
        save()


def require_branch(writer: Writer, now: Standing) -> None:
    if writer.workspace.branch != now.pull.branch:
        raise UsageError(f"Switch to the pull request's branch first: git switch {now.pull.branch}")


def begin_pass(writer: Writer, now: Standing) -> Pass:
    require_branch(writer, now)
    writer.workspace.require_clean()
    if writer.workspace.head != now.pull.head:
        raise UsageError(f"The checkout is not at the pull request's head, {now.pull.head[:7]}. Pull or push first.")
    return Pass(head=now.pull.head, ids=[finding.id for finding in now.review.open])


def claims(findings: list[Finding]) -> list[str]:
    return [
        f"{finding.id} is answered as fixed, but no review has confirmed it."
        for finding in findings
        if finding.claimed_fixed
    ]


def fix(author: Author, api: PullApi) -> None:
    writer, report = author.writer, author.writer.report
    now = standing(api, author.reviewer)
    report.url = now.pull.url
    if now.pull.position.state != "OPEN":
        raise UsageError("The pull request is closed.")
    if now.pull.is_fork:
        branch_remote = writer.workspace.repository.git.attempt("config", f"branch.{now.pull.branch}.remote").stdout
        author = replace(author, remote=branch_remote.decode().strip() or author.remote)
    saved = SavedFix.load(writer.workspace.notes_file(f"fix-{api.number}"))
    if not saved.current or saved.current.done or now.pull.head not in (saved.current.head, saved.current.commit):
        saved.current = begin_pass(writer, now)
    if now.review.status != "reviewed" and now.pull.head == saved.current.head:
        report.unverified.append(f"{now.pull.head[:7]} had no complete review: it was {now.review.status}.")
    if not saved.current.ids:
        report.message = "There are no open findings."
        return
    saved.save()
    report.rounds.append(Round(saved.current.head, [f for f in now.review.findings if f.id in saved.current.ids]))
    author.fix_pass(api, now, f"{now.pull.title}\n\n{now.pull.body}", saved.current, saved.save)
    saved.delete()
    report.update_fates(standing(api, author.reviewer).review.findings)
    findings = report.rounds[0].findings
    report.unverified += claims(findings)
    if still_open := [finding for finding in findings if finding.state == "open"]:
        raise Stop(f"{words.count(len(still_open), 'finding')} still open.")
    report.message = "Every finding has an answer."
