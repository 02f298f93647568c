"""Fixes a pull request's findings: runs the writer and the checks, commits, pushes, then answers each finding."""

from collections.abc import Sequence
from dataclasses import dataclass

from reviewer.changes.issues import read_linked_issues
from reviewer.domain.decision import Decision, DecisionKind, Role
from reviewer.github.pulls import PullApi
from reviewer.pull.state.pull_state import PullState
from reviewer.support.errors import UsageError
from reviewer.support.text import count
from reviewer.writer import maintainers
from reviewer.writer.answers import post_answers, read_pull_state, resolve_confirmed_fixes
from reviewer.writer.messages import format_unfinished
from reviewer.writer.report import ReviewRound, UserActionNeeded, WorkLog
from reviewer.writer.resume_state import FixProgress, FixState, ResumeState
from reviewer.writer.workspace.committer import CommitRequest, Committer
from reviewer.writer.writer import Task

FIX_COMMIT_PREFIX = "Address the review of"  # later runs look for this text in commit messages


def start_fix(committer: Committer, state: PullState, ids: Sequence[str]) -> FixProgress:
    """Checks that the checkout is at the pull request's head, and starts a round of fixes for `ids`."""
    checkout = committer.writer.checkout
    pull = state.pull
    committer.require_branch(pull.branch)
    if checkout.head != pull.head:
        raise UsageError(f"The checkout is not at the pull request's head, {pull.head[:7]}. Pull or push first.")
    # A fork's branch may be called `main`, and must never be pushed to the base repository's.
    if checkout.remote_tip(committer.remote, pull.branch) != pull.head:
        raise UsageError(f"{pull.branch} must track the remote that holds the pull request's branch.")
    committer.writer.pending_edits.forget_edits()
    return FixProgress(head=pull.head, ids=list(ids))


@dataclass(frozen=True)
class FixRound:
    """One round of fixes on a pull request. Each step resumes from `progress`."""

    committer: Committer
    api: PullApi
    task: Task
    progress: FixProgress
    saved: ResumeState

    def run(self, state: PullState) -> None:
        """Fixes the findings, commits, pushes, and posts the answers."""
        progress = self.progress
        if state.pull.head == progress.head:
            self.commit(state, will_push=True)
            if progress.commit:
                self.committer.push(state.pull.branch, progress.commit)
        elif state.pull.head != progress.commit:
            self._post_unfinished(state)
            self._mark_done()
            raise UserActionNeeded(
                "Somebody pushed during the fix, so its answers were not posted. The edits are in the checkout."
            )
        state = read_pull_state(self.api, self.committer.reviewer)
        self._post_unfinished(state)
        self._post_answers(state)
        self._mark_done()

    def commit(self, state: PullState, will_push: bool) -> None:
        """Has the writer fix the findings that it has not answered yet, and commits the result."""
        committer = self.committer
        progress = self.progress
        pending_edits = self.committer.writer.pending_edits
        committer.require_branch(state.pull.branch)
        pending_edits.resume()
        has_claims = any(answer.outcome == "fixed" for answer in progress.outcomes or ())
        had_edits = has_claims and pending_edits.edits.touched
        if had_edits and not committer.has_work(progress.head):  # the user discarded them
            pending_edits.forget_edits()
            progress.outcomes = None
        self._run_writer(state)

        progress.commit = ""
        if committer.has_work(progress.head):
            subject = f"{FIX_COMMIT_PREFIX} {progress.head[:7]}"
            fixed = [f"- {answer.id}" for answer in progress.outcomes or () if answer.outcome == "fixed"]
            reference = "\n".join([subject, *fixed])
            progress.commit = committer.commit(
                CommitRequest(
                    task=self.task,
                    branch=state.pull.branch,
                    since=progress.head,
                    subject=subject,
                    reference=reference,
                    will_push=will_push,
                )
            )
        self.saved.save()

    def _run_writer(self, state: PullState) -> None:
        progress = self.progress
        ids = self.progress.added
        if progress.outcomes is None:
            ids = progress.ids
        records = []
        remarks = {}
        for record in state.findings.all:
            if record.id in ids:
                records.append(record)
                remarks[record.id] = maintainers.comments_on_finding(self.api.repo, state, record)
        if records:
            outcomes = self.committer.writer.fix(self.task, records, remarks)
            progress.outcomes = [*(progress.outcomes or ()), *outcomes]
            progress.added = []
            self.saved.save()

    def _post_unfinished(self, state: PullState) -> None:
        body = format_unfinished(self.saved.edits.unfinished)
        if body and not any(post.is_mine and post.body.strip() == body for post in state.pull.comments):
            self.api.post_comment(body, state.pull.post_ids)
        self.saved.edits.unfinished = []

    def _post_answers(self, state: PullState) -> None:
        commit = self.progress.commit
        notes = self.committer.writer.report.notes
        outcomes = {answer.id: answer for answer in self.progress.outcomes or ()}
        decisions = {}
        for finding_id in self.progress.ids:
            if finding_id not in state.posted:
                continue
            answer = outcomes.get(finding_id)
            if answer is None:
                notes.append(f"The writer gave no answer to {finding_id}.")
            elif answer.outcome == "skipped":
                decisions[finding_id] = Decision(DecisionKind.DECLINED, Role.WRITER, answer.reason)
            elif commit:
                decisions[finding_id] = Decision(DecisionKind.CLAIMED, Role.WRITER, answer.reason, commit=commit)
            else:
                notes.append(f"The writer called {finding_id} fixed, but changed nothing.")
        notes += post_answers(self.api, state, decisions)

    def _mark_done(self) -> None:
        self.progress.done = True
        self.saved.save()


def fix(committer: Committer, api: PullApi, state: PullState, saved: FixState, only: Sequence[str], push: bool) -> None:
    """Runs the `fix` command on the findings in `only`, or on all open findings if that is empty."""
    report = committer.writer.report
    report.url = state.pull.url
    if not state.pull.is_open:
        raise UsageError("The pull request is closed.")
    progress = _resume_or_start(committer, state, saved, only)
    if state.pull.head == progress.commit and (progress.added or not push):
        raise UsageError(
            f"The last fix is pushed, but its answers are not posted. Run `codex-review fix {api.number}` first."
        )
    saved.attach_report(report)
    if state.result.status != "reviewed" and state.pull.head == progress.head:
        report.notes.append(f"{state.pull.head[:7]} had no complete review: it was {state.result.status}.")
    if not progress.ids:
        if state.result.status != "reviewed":
            raise UserActionNeeded("There is no review to answer. `codex-review findings --wait` waits for one.")
        if push:
            report.notes += resolve_confirmed_fixes(api, state)
        report.message = "There are no open findings."
        return

    report.rounds.append(
        ReviewRound(progress.head, [record for record in state.findings.all if record.id in progress.ids])
    )
    fix_round = FixRound(committer=committer, api=api, task=_read_task(api, state), progress=progress, saved=saved)
    try:
        if not push:
            fix_round.commit(state, will_push=False)
            report.message = _describe_unpushed(api, progress)
            return
        fix_round.run(state)
    finally:
        saved.save()
    saved.delete()

    state = read_pull_state(api, committer.reviewer)
    report.notes += resolve_confirmed_fixes(api, state)
    report.update_findings(state.findings.all)
    if still_open := sum(record.state == "open" for record in report.rounds[0].findings):
        raise UserActionNeeded(f"{count(still_open, 'finding')} still open.")
    report.message = "Every finding has an answer."
    if state.findings.open:
        report.message = f"Every selected finding has an answer. {count(len(state.findings.open), 'other')} still open."


def _resume_or_start(committer: Committer, state: PullState, saved: FixState, only: Sequence[str]) -> FixProgress:
    """Returns the round that an earlier run left unfinished, if the writer did anything in it, or a new one."""
    open_ids = [record.id for record in state.findings.open]
    current = saved.current
    if current and (current.done or state.pull.head not in (current.head, current.commit)):
        current = None
    if current and current.outcomes is None and not saved.edits.touched:
        current = None
    known = open_ids
    if current:
        known = [*open_ids, *current.ids]
    for finding_id in only:
        if finding_id not in known:
            raise UsageError(
                f"{finding_id} is not an open finding of this pull request. `codex-review findings` lists them."
            )

    if current is None:
        committer.writer.checkout.require_clean()
        saved.current = start_fix(committer, state, only or open_ids)
        saved.work = WorkLog()
        return saved.current
    added = [finding_id for finding_id in only if finding_id not in current.ids]
    current.ids += added
    current.added += added
    return current


def _read_task(api: PullApi, state: PullState) -> Task:
    remarks = []
    for issue in read_linked_issues(api.repo, state.pull).issues:
        remarks += maintainers.comments_on_issue(api.repo, issue.number)
    return Task(f"{state.pull.title}\n\n{state.pull.body}", remarks)


def _describe_unpushed(api: PullApi, progress: FixProgress) -> str:
    command = f"`codex-review fix {api.number}`"
    if progress.commit:
        return f"{progress.commit[:7]} is committed, but not pushed. {command} pushes it and posts the answers."
    return f"The writer changed nothing. {command} posts its answers."
