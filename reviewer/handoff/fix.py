"""One fix pass on a pull request: write, check, commit, push, then answer each finding."""

from collections.abc import Sequence
from dataclasses import dataclass

from reviewer.core.decision import Decision, Kind, Role
from reviewer.core.errors import UsageError
from reviewer.core.phrasing import count
from reviewer.github.pulls import PullApi
from reviewer.handoff import maintainers
from reviewer.handoff.answers import answer_all, resolve_confirmed_fixes, standing
from reviewer.handoff.author import Author, Delivery
from reviewer.handoff.messages import unfinished_list
from reviewer.handoff.notes import FixNotes, Notes, Pass
from reviewer.handoff.report import Round, Stop, Work
from reviewer.handoff.writer import Task
from reviewer.pull.issues import linked_issues
from reviewer.pull.pull_state import PullState

PURPOSE = "Address the review of"  # opens a line in the message of each pass's commit. Stored user data


def begin_pass(author: Author, now: PullState, ids: Sequence[str]) -> Pass:
    checkout, pull = author.writer.checkout, now.pull
    author.require_branch(pull.branch)
    if checkout.head != pull.head:
        raise UsageError(f"The checkout is not at the pull request's head, {pull.head[:7]}. Pull or push first.")
    # A fork's branch may be called `main`, and must never be pushed to the base repository's.
    if checkout.remote_tip(author.remote, pull.branch) != pull.head:
        raise UsageError(f"{pull.branch} must track the remote that holds the pull request's branch.")
    author.writer.draft.start_afresh()
    return Pass(head=pull.head, ids=list(ids))


@dataclass(frozen=True)
class FixPass:
    """Each step goes on from wherever `progress` stands."""

    author: Author
    api: PullApi
    task: Task
    progress: Pass
    notes: Notes

    def run(self, now: PullState) -> None:
        progress = self.progress
        if now.pull.head == progress.head:
            self.commit(now, will_push=True)
            if progress.commit:
                self.author.push(now.pull.branch, progress.commit)
        elif now.pull.head != progress.commit:
            self._tell_unfinished(now)
            self._end()
            raise Stop("Somebody pushed during the fix pass, so it has ended. Its edits are in the checkout.")
        now = standing(self.api, self.author.reviewer)
        self._tell_unfinished(now)
        self._answer(now)
        self._end()

    def commit(self, now: PullState, will_push: bool) -> None:
        author, progress, draft = self.author, self.progress, self.author.writer.draft
        author.require_branch(now.pull.branch)
        draft.resume()
        has_claims = any(given.outcome == "fixed" for given in progress.outcomes or ())
        if has_claims and draft.edits.touched and not author.has_work(progress.head):  # the user threw the edits away
            draft.start_afresh()
            progress.outcomes = None
        self._write(now)

        progress.commit = ""
        if author.has_work(progress.head):
            purpose = f"{PURPOSE} {progress.head[:7]}"
            fixed = [f"- {given.id}" for given in progress.outcomes or () if given.outcome == "fixed"]
            reference = "\n".join([purpose, *fixed])
            progress.commit = author.commit(
                Delivery(self.task, now.pull.branch, progress.head, purpose, reference, will_push)
            )
        self.notes.save()

    def _write(self, now: PullState) -> None:
        progress, ids = self.progress, self.progress.added
        if progress.outcomes is None:
            ids = progress.ids
        records, remarks = [], {}
        for record in now.findings.all:
            if record.id in ids:
                records.append(record)
                remarks[record.id] = maintainers.said_about(self.api.repo, now, record)
        if records:
            outcomes = self.author.writer.fix(self.task, records, remarks)
            progress.outcomes, progress.added = [*(progress.outcomes or ()), *outcomes], []
            self.notes.save()

    def _tell_unfinished(self, now: PullState) -> None:
        body = unfinished_list(self.notes.edits.unfinished)
        if body and not any(post.is_mine and post.body.strip() == body for post in now.pull.comments):
            self.api.post_comment(body, now.pull.post_ids)
        self.notes.edits.unfinished = []

    def _answer(self, now: PullState) -> None:
        commit, notes = self.progress.commit, self.author.writer.report.notes
        outcomes = {given.id: given for given in self.progress.outcomes or ()}
        decisions = {}
        for id_ in filter(now.posted.__contains__, self.progress.ids):
            given = outcomes.get(id_)
            if given is None:
                notes.append(f"The writer gave no answer to {id_}.")
            elif given.outcome == "skipped":
                decisions[id_] = Decision(Kind.DECLINED, Role.WRITER, given.reason)
            elif commit:
                decisions[id_] = Decision(Kind.CLAIMED, Role.WRITER, given.reason, commit=commit)
            else:
                notes.append(f"The writer called {id_} fixed, but changed nothing.")
        notes += answer_all(self.api, now, decisions)

    def _end(self) -> None:
        self.progress.done = True
        self.notes.save()


def fix(author: Author, api: PullApi, now: PullState, notes: FixNotes, only: Sequence[str], push: bool) -> None:
    """The `fix` command. `only` names the findings to work on; without it, all that are open."""
    report = author.writer.report
    report.url = now.pull.url
    if not now.pull.is_open:
        raise UsageError("The pull request is closed.")
    progress = _pass_to_run(author, now, notes, only)
    if now.pull.head == progress.commit and (progress.added or not push):
        raise UsageError(f"The last pass is pushed, but not answered. Run `codex-review fix {api.number}` first.")
    notes.carry_on(report)
    if now.result.status != "reviewed" and now.pull.head == progress.head:
        report.notes.append(f"{now.pull.head[:7]} had no complete review: it was {now.result.status}.")
    if not progress.ids:
        if now.result.status != "reviewed":
            raise Stop("There is no review to answer. `codex-review findings --wait` waits for one.")
        if push:
            report.notes += resolve_confirmed_fixes(api, now)
        report.message = "There are no open findings."
        return

    report.rounds.append(Round(progress.head, [record for record in now.findings.all if record.id in progress.ids]))
    fix_pass = FixPass(author, api, _task(api, now), progress, notes)
    try:
        if not push:
            fix_pass.commit(now, will_push=False)
            report.message = _not_pushed(api, progress)
            return
        fix_pass.run(now)
    finally:
        notes.save()
    notes.delete()

    now = standing(api, author.reviewer)
    report.notes += resolve_confirmed_fixes(api, now)
    report.update_fates(now.findings.all)
    if still_open := sum(record.state == "open" for record in report.rounds[0].findings):
        raise Stop(f"{count(still_open, 'finding')} still open.")
    report.message = "Every finding has an answer."
    if now.findings.open:
        report.message = (
            f"Every finding of this pass has an answer. {count(len(now.findings.open), 'other')} still open."
        )


def _pass_to_run(author: Author, now: PullState, notes: FixNotes, only: Sequence[str]) -> Pass:
    """The pass that an earlier run left off, if the writer has done anything in it. Otherwise a new one."""
    open_ids, current = [record.id for record in now.findings.open], notes.current
    if current and (current.done or now.pull.head not in (current.head, current.commit)):
        current = None
    if current and current.outcomes is None and not notes.edits.touched:
        current = None
    known = open_ids
    if current:
        known = [*open_ids, *current.ids]
    for id_ in only:
        if id_ not in known:
            raise UsageError(f"{id_} is no open finding of this pull request. `codex-review findings` lists them.")

    if current is None:
        author.writer.checkout.require_clean()
        notes.current, notes.work = begin_pass(author, now, only or open_ids), Work()
        return notes.current
    added = [id_ for id_ in only if id_ not in current.ids]
    current.ids += added
    current.added += added
    return current


def _task(api: PullApi, now: PullState) -> Task:
    remarks = []
    for issue in linked_issues(api.repo, now.pull).issues:
        remarks += maintainers.said_under_issue(api.repo, issue.number)
    return Task(f"{now.pull.title}\n\n{now.pull.body}", remarks)


def _not_pushed(api: PullApi, progress: Pass) -> str:
    command = f"`codex-review fix {api.number}`"
    if progress.commit:
        return f"{progress.commit[:7]} is committed, but not pushed. {command} pushes it and posts the answers."
    return f"The writer changed nothing. {command} posts its answers."
