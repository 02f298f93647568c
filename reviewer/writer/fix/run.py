"""Fixes a pull request's findings: runs the writer and the checks, commits, pushes, then answers each finding."""

from collections.abc import Sequence
from dataclasses import dataclass

from reviewer.changes.issues import add_comments, is_maintainer, read_linked_issues
from reviewer.domain.decision import Decision, DecisionKind, Role
from reviewer.domain.finding import TrackedFinding
from reviewer.github import shipping
from reviewer.github.pulls import PullApi
from reviewer.pull.state.pull_state import PullState
from reviewer.support.errors import UsageError
from reviewer.support.text import count
from reviewer.writer.committer import CommitRequest, Committer
from reviewer.writer.errors import UserActionNeeded
from reviewer.writer.fix.answers import post_answers, read_pull_state, resolve_confirmed_fixes
from reviewer.writer.fix.feedback import read_feedback, read_finding_comments
from reviewer.writer.messages import format_unfinished
from reviewer.writer.report import ReviewRound, WorkLog, WriterReport
from reviewer.writer.resume_state import FixProgress, FixState, ResumeState
from reviewer.writer.writer import Feedback, Task

FIX_COMMIT_PREFIX = "Address the review of"  # later runs look for this text in commit messages


def findings_to_fix(state: PullState) -> list[TrackedFinding]:
    """Returns the open findings, except those with a claimed fix that no review has checked yet."""
    return [record for record in state.findings.open if record.needs_answer]


def start_fix(committer: Committer, state: PullState, ids: Sequence[str]) -> FixProgress:
    """Brings the checked-out branch to the pull request's head, and starts a round of fixes for `ids`."""
    pull = state.pull
    committer.require_branch(pull.branch)
    # A fork's branch may be called `main`, and must never be pushed to the base repository's.
    tip = committer.writer.checkout.remote_tip(committer.remote, pull.branch)
    if not tip or (pull.is_fork and tip != pull.head):
        raise UsageError(f"{pull.branch} must track the remote that holds the pull request's branch.")
    committer.remote_branch(pull.branch).check_out_head(pull)
    committer.writer.pending_edits.forget_edits()
    committer.writer.pending_edits.record_remote_commit(pull.head)
    return FixProgress(head=pull.head, ids=list(ids))


def _is_pushed(committer: Committer, state: PullState, progress: FixProgress) -> bool:
    return bool(progress.commit) and committer.remote_branch(state.pull.branch).contains(progress.commit)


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
        if not _is_pushed(self.committer, state, self.progress):
            commit = ""
            if request := self._write(state, will_push=True):
                commit = self.committer.commit_and_push(request, before_push=self._record_commit)
            self.progress.commit = commit
        state = read_pull_state(self.api, self.committer.reviewer)
        self._post_unfinished(state)
        self._post_answers(state)
        self.progress.done = True
        self.saved.save()

    def commit(self, state: PullState) -> None:
        """Fixes the findings and commits, but neither pushes nor posts."""
        request = self._write(state, will_push=False)
        self._record_commit(self.committer.commit(request) if request else "")

    def _record_commit(self, commit: str) -> None:
        self.progress.commit = commit
        self.progress.replaced = self.saved.edits.on_remote or self.progress.head
        self.saved.save()

    def _write(self, state: PullState, *, will_push: bool) -> CommitRequest | None:
        """Has the writer do what it has not done yet. Returns how to commit its work, or None if there is none."""
        committer = self.committer
        progress = self.progress
        pending_edits = committer.writer.pending_edits
        committer.require_branch(state.pull.branch)
        pending_edits.resume()
        if state.pull.head != progress.head:
            committer.remote_branch(state.pull.branch).catch_up(progress.head)
        has_only_skips = progress.outcomes and all(answer.outcome == "skipped" for answer in progress.outcomes)
        if pending_edits.edits.touched and not has_only_skips and not committer.has_work(progress.head):
            pending_edits.forget_edits()  # the user discarded them
            progress.outcomes = None
        base = committer.writer.checkout.fetch(committer.base_remote, state.pull.position.base_branch)
        task = self.task._replace(base=base)
        self._run_writer(state, task)
        if not committer.has_work(progress.head):
            return None

        subject = f"{FIX_COMMIT_PREFIX} {progress.head[:7]}"
        fixed = [f"- {answer.id}" for answer in progress.outcomes or () if answer.outcome == "fixed"]
        return CommitRequest(
            task=task,
            branch=state.pull.branch,
            since=progress.head,
            subject=subject,
            reference="\n".join([subject, *fixed]),
            will_push=will_push,
        )

    def _run_writer(self, state: PullState, task: Task) -> None:
        progress = self.progress
        ids = progress.added
        feedback = Feedback()
        if progress.outcomes is None:
            ids = progress.ids
            if not progress.findings_only:
                feedback = read_feedback(self.api, state)
        records = [record for record in state.findings.all if record.id in ids and record.needs_answer]
        remarks = {record.id: read_finding_comments(self.api.repo, state.posted[record.id]) for record in records}
        if records or feedback:
            outcomes = self.committer.writer.fix(task, records, remarks, feedback=feedback)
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
        report = self.committer.writer.report
        outcomes = {answer.id: answer for answer in self.progress.outcomes or ()}
        decisions = {}
        for finding_id in self.progress.ids:
            if finding_id not in state.posted:
                continue
            answer = outcomes.get(finding_id)
            if answer is None:
                report.unanswered[finding_id] = f"The writer gave no answer to {finding_id}."
            elif answer.outcome == "skipped":
                decisions[finding_id] = Decision(DecisionKind.DECLINED, Role.WRITER, answer.reason)
            elif commit:
                decisions[finding_id] = Decision(DecisionKind.CLAIMED, Role.WRITER, answer.reason, commit=commit)
            else:
                report.unanswered[finding_id] = f"The writer called {finding_id} fixed, but changed nothing."
        report.notes += post_answers(self.api, state, decisions)


def fix(committer: Committer, api: PullApi, state: PullState, saved: FixState, only: Sequence[str], push: bool) -> None:
    """Runs the `fix` command on the findings in `only`, or on all the feedback if that is empty."""
    report = committer.writer.report
    report.url = state.pull.url
    if not state.pull.is_open:
        raise UsageError("The pull request is closed.")
    progress = _resume_or_start(committer, state, saved, only)
    if (progress.added or not push) and _is_pushed(committer, state, progress):
        raise UsageError(
            f"The last fix is pushed, but its answers are not posted. Run `codex-review fix {api.number}` first."
        )
    saved.attach_report(report)
    if state.result.status != "reviewed" and state.pull.head == progress.head:
        report.notes.append(f"{state.pull.head[:7]} had no complete review: it was {state.result.status}.")
    if not progress.ids and progress.outcomes is None and not (saved.edits.touched or read_feedback(api, state)):
        saved.delete()
        if state.result.status != "reviewed" and not state.findings.open:
            raise UserActionNeeded(
                "There is no review to answer. `codex-review findings --wait` waits for one.", can_resume=False
            )
        if push:
            report.notes += resolve_confirmed_fixes(api, state)
        report.message = "There are no open findings."
        if state.findings.open:
            report.message = "Every finding has an answer. The next review checks the fixes."
        return

    report.rounds.append(
        ReviewRound(progress.head, [record for record in state.findings.all if record.id in progress.ids])
    )
    fix_round = FixRound(
        committer=committer, api=api, task=_read_task(api, state, report), progress=progress, saved=saved
    )
    try:
        if not push:
            fix_round.commit(state)
            report.message = _describe_unpushed(api, progress)
            return
        fix_round.run(state)
    finally:
        saved.save()
    saved.delete()

    state = read_pull_state(api, committer.reviewer)
    report.notes += resolve_confirmed_fixes(api, state)
    report.update_findings(state.findings.all)
    if still_open := sum(record.needs_answer for record in report.rounds[0].findings):
        raise UserActionNeeded(f"{count(still_open, 'finding')} still open.")
    if not progress.ids and not progress.commit:
        raise UserActionNeeded("The writer changed nothing for the failed jobs and comments.", can_resume=False)
    report.message = "Every finding has an answer."
    if not progress.ids:
        report.message = "The writer's changes for the failed jobs and comments are pushed."
    elif others := findings_to_fix(state):
        report.message = f"Every selected finding has an answer. {count(len(others), 'other')} still open."


def _resume_or_start(committer: Committer, state: PullState, saved: FixState, only: Sequence[str]) -> FixProgress:
    """Returns the round that an earlier run left unfinished, if the writer did anything in it, or a new one."""
    open_ids = [record.id for record in findings_to_fix(state)]
    current = saved.current
    if current and (current.done or _is_superseded(committer, state, current)):
        current = None
    if current and current.outcomes is None and not saved.edits.touched:
        current = None
    known = open_ids
    if current:
        known = [*open_ids, *current.ids]
    for finding_id in only:
        if finding_id not in known:
            raise UsageError(f"{finding_id} is not a finding that needs an answer. `codex-review findings` lists them.")

    if current is None:
        committer.writer.checkout.require_clean()
        saved.current = start_fix(committer, state, only or open_ids)
        saved.current.findings_only = bool(only)
        saved.work = WorkLog()
        return saved.current
    added = [finding_id for finding_id in only if finding_id not in current.ids]
    current.ids += added
    current.added += added
    return current


def _is_superseded(committer: Committer, state: PullState, progress: FixProgress) -> bool:
    """Returns True if the head has moved, and the round has neither work left to push nor a pushed commit."""
    if state.pull.head == progress.head or _is_pushed(committer, state, progress):
        return False
    checkout = committer.writer.checkout
    has_edits = committer.saved.edits.pending.keys() & checkout.uncommitted_paths()
    has_commits = not committer.remote_branch(state.pull.branch).contains(checkout.tip(state.pull.branch))
    return not (has_edits or has_commits)


def _read_task(api: PullApi, state: PullState, report: WriterReport) -> Task:
    """Returns the description and the linked issues. Of an outsider's issue, only maintainers' comments are taken."""
    repo = api.repo
    parts = [state.pull.title, state.pull.body]
    for issue in read_linked_issues(repo, state.pull).issues:
        authors = {shipping.read_issue(repo, issue.number).author, shipping.read_issue_editor(repo, issue.number)}
        if not all(is_maintainer(repo, login) for login in authors if login):
            issue = add_comments(repo, issue._replace(title="", body=""))
            report.notes.append(
                f"The writer was not given the text of #{issue.number}, "
                "because someone without write access wrote or edited it."
            )
        parts.append(f"Issue #{issue.number}: {issue.title}\n\n{issue.body}")
    return Task("\n\n".join(parts))


def _describe_unpushed(api: PullApi, progress: FixProgress) -> str:
    command = f"`codex-review fix {api.number}`"
    if progress.commit:
        return f"{progress.commit[:7]} is committed, but not pushed. {command} pushes it and posts the answers."
    return f"The writer changed nothing. {command} posts its answers."
