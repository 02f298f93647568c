"""Runs the first half of `ship`: from an issue to an open pull request."""

from collections.abc import Callable
from dataclasses import dataclass

from reviewer.changes.issues import add_comments, is_maintainer
from reviewer.domain.change import Issue
from reviewer.github import shipping
from reviewer.github.repository import RepositoryApi
from reviewer.support.errors import UsageError
from reviewer.support.text import one_line
from reviewer.writer import messages
from reviewer.writer.committer import CommitRequest, Committer
from reviewer.writer.errors import UserActionNeeded
from reviewer.writer.resume_state import ShipState
from reviewer.writer.ship import conventions
from reviewer.writer.writer import Task

_NOTHING_CHANGED = "The writer changed nothing. If the issue was unclear to it, edit the issue or comment on it first."


@dataclass(frozen=True)
class ShipRequest:
    """What the user asked `ship` to do."""

    repo: RepositoryApi
    issue: int
    base: str  # empty for the default branch
    merge: bool
    trust_issue: bool
    confirm: Callable[[str], bool]  # asks the user whether to trust an issue
    announce: Callable[[str], None]  # prints a line that stays on the screen

    @property
    def branch(self) -> str:
        """The branch on which the issue is implemented."""
        return f"codex-review/issue-{self.issue}"


class PullOpener:
    """Has the writer implement an issue on a new branch, and opens the pull request."""

    def __init__(self, committer: Committer, request: ShipRequest, saved: ShipState) -> None:
        self._committer = committer
        self._request = request
        self._saved = saved
        self._checkout = committer.writer.checkout
        self._expected_branch = self._checkout.branch  # on any other, the user has switched during this run

    def read_task(self) -> Task:
        """Returns the issue as it now stands, with its maintainers' comments. The reviewer gets the same text."""
        self.refresh_issue(trust_issue=False)  # --trust-issue is for the text that was there when the run started
        saved = self._saved
        issue = add_comments(self._request.repo, Issue(self._request.issue, saved.title, saved.body))
        return Task(f"{issue.title}\n\n{issue.body}", base=saved.start)

    def refresh_issue(self, *, trust_issue: bool) -> None:
        """Saves the issue's current text. A change by someone without write access must be confirmed."""
        request = self._request
        saved = self._saved
        issue = shipping.read_issue(request.repo, request.issue)
        if issue.is_abandoned:
            reason = issue.state_reason.replace("_", " ")
            raise UserActionNeeded(f"#{request.issue} was closed as {reason}.", can_resume=False)
        title = one_line(issue.title)
        if (title, issue.body) == (saved.title, saved.body):
            return
        editors = set()
        if title != saved.title:  # GitHub does not say who changed a title, so assume the issue's author
            editors.add(issue.author)
        if issue.body != saved.body:
            editors.add(shipping.read_issue_editor(request.repo, request.issue) or issue.author)
        outsiders = [login for login in editors if not is_maintainer(request.repo, login)]
        if outsiders and not trust_issue:
            self._confirm(issue, action="edited", login=outsiders[0])
        saved.title = title
        saved.body = issue.body
        saved.save()

    def accept_issue(self, existing_base: str) -> None:
        """Checks that work on the issue can start, and saves the issue's current text.

        `existing_base` is the base branch of the issue's pull request, if it already has one.
        """
        request = self._request
        saved = self._saved
        checkout = self._checkout
        remote = self._committer.remote
        issue = shipping.read_issue(request.repo, request.issue)
        if issue.is_pull or not issue.is_open:
            raise UsageError(f"#{request.issue} is not an open issue.")
        checkout.require_clean()
        if not (request.trust_issue or is_maintainer(request.repo, issue.author)):
            self._confirm(issue, action="opened", login=issue.author)
        saved.title = one_line(issue.title)
        saved.body = issue.body

        saved.base = existing_base or request.base or shipping.read_default_branch(request.repo)
        if not checkout.remote_tip(remote, saved.base):
            raise UsageError(f"{remote} has no branch {saved.base}.")
        if not existing_base and (checkout.tip(request.branch) or checkout.remote_tip(remote, request.branch)):
            raise UsageError(
                f"The branch {request.branch} already exists, here or on {remote}. Rename or delete it first."
            )
        saved.start = checkout.fetch(remote, saved.base)
        saved.save()

    def _confirm(self, issue: shipping.IssueDetails, *, action: str, login: str) -> None:
        warning = (
            f"#{self._request.issue} was {action} by {login}, who has no write access. "
            "The writer will follow its text, and the resulting code will run on this machine."
        )
        if not self._request.confirm(f"{one_line(issue.title)}\n\n{issue.body}\n\n{warning}"):
            raise UsageError(f"{warning} Read it, then confirm in a terminal or with --trust-issue.")

    def switch_to_branch(self, start: str) -> None:
        """Switches to the issue's branch, unless the user has gone to another one during this run.

        The branch is created at the commit `start` if this checkout lacks it.
        """
        checkout = self._checkout
        branch = self._request.branch
        if checkout.branch not in (branch, self._expected_branch):
            raise UserActionNeeded(
                f"The next step needs the branch {branch}, and you have switched to another. "
                "Resume when this checkout is free."
            )
        if not checkout.tip(branch):
            checkout.switch("--create", branch, start)
            checkout.runner.git_with_hooks("config", f"branch.{branch}.remote", self._committer.remote)
            checkout.runner.git_with_hooks("config", f"branch.{branch}.merge", f"refs/heads/{branch}")
        elif checkout.branch != branch:
            checkout.switch(branch)
        self._expected_branch = branch

    def open_pull(self) -> shipping.PullReference:
        """Implements the issue, commits, pushes and opens the pull request, skipping what an earlier run did."""
        committer = self._committer
        request = self._request
        saved = self._saved
        pending_edits = self._committer.writer.pending_edits
        self.switch_to_branch(saved.start)
        pending_edits.resume()
        template = self._read_template()
        task = self.read_task()
        is_pushed = bool(self._checkout.remote_tip(committer.remote, request.branch))
        if not (is_pushed or committer.has_work(saved.start)):
            # The writer has not started, or the user has discarded its edits.
            self._checkout.require_clean()
            pending_edits.forget_edits()
            saved.summary = None
        if saved.summary is None:
            self._implement(task, template)

        subject = messages.subject_line(saved.title)
        commit_request = CommitRequest(
            task=task,
            branch=request.branch,
            since=saved.start,
            subject=subject,
            reference=f"Refs: #{request.issue}",
        )
        if not (committer.commit_and_push(commit_request) or is_pushed):
            raise UserActionNeeded(_NOTHING_CHANGED)

        title = self._checkout.first_subject(since=self._checkout.fetch(committer.remote, saved.base))
        body = messages.pull_description(
            saved.summary or "",
            template=template,
            filled=saved.pull_description,
            unfinished=pending_edits.edits.unfinished,
            issue=request.issue,
        )
        pull = shipping.open_pull(request.repo, request.branch, saved.base, messages.subject_line(title), body)
        pending_edits.edits.unfinished = []
        return pull

    def _implement(self, task: Task, template: str) -> None:
        answer = self._committer.writer.implement(task, template)
        if not self._committer.has_work(self._saved.start):
            raise UserActionNeeded(_NOTHING_CHANGED)
        self._saved.summary = answer.summary
        self._saved.pull_description = answer.description
        self._saved.save()

    def _read_template(self) -> str:
        """Returns the pull request template, which GitHub takes from the default branch."""
        commit = self._saved.start
        default = shipping.read_default_branch(self._request.repo)
        if default != self._saved.base:
            commit = self._checkout.fetch(self._committer.remote, default)
        return conventions.read_pull_template(self._checkout, commit)
