"""Commits and pushes the writer's work, and refuses to push anything else."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from reviewer.config.policy import POLICY_FILE
from reviewer.git.command import GitError
from reviewer.github.models import PullRequest
from reviewer.support.errors import UsageError
from reviewer.writer.errors import UserActionNeeded, format_names
from reviewer.writer.messages import commit_message
from reviewer.writer.report import CheckRun
from reviewer.writer.resume_state import ResumeState
from reviewer.writer.workspace.remote_branch import RemoteBranch
from reviewer.writer.workspace.runner import CommandResult
from reviewer.writer.writer import MAX_REPAIRS, Task, Writer

_MAX_CATCH_UPS = 5
_PROTECTED_PATHS = (".github/workflows/", ".github/actions/", f"{POLICY_FILE}/")
_MENTIONS_SIGN_OFF = re.compile(r"sign(?:ed)?[ -]?off|\bDCO\b", re.IGNORECASE)


class CommitRequest(NamedTuple):
    """Says where one piece of the writer's work is to be committed, and with what message."""

    task: Task
    branch: str
    since: str  # the commit on which the work began
    subject: str  # used if the writer proposes none
    reference: str  # names the issue or the review, below the writer's own message
    will_push: bool = True


@dataclass(frozen=True)
class Committer:
    """Commits and pushes the writer's edits in the user's name, with the user's checks and git hooks."""

    writer: Writer
    saved: ResumeState
    remote: str  # it has the branch that is pushed to
    base_remote: str  # it has the base branch; for a fork's pull request, that is another remote
    reviewer: str  # another login whose reviews are trusted
    allow_workflows: bool
    signs_off: bool  # set by --signoff
    is_fork: bool = False

    def require_branch(self, branch: str) -> None:
        """Raises `UsageError` unless `branch` is checked out."""
        if self.writer.checkout.branch != branch:
            raise UsageError(f"Switch to the pull request's branch first: git switch {shlex.quote(branch)}")

    def remote_branch(self, name: str) -> RemoteBranch:
        """Returns the remote's branch of this name."""
        writer = self.writer
        return RemoteBranch(
            checkout=writer.checkout,
            pending_edits=writer.pending_edits,
            remote=self.remote,
            name=name,
            is_fork=self.is_fork,
            progress=writer.progress,
        )

    def has_work(self, since: str) -> bool:
        """Returns True if the writer has uncommitted edits, or the unpushed commits after `since` change anything."""
        return bool(self.saved.edits.pending or self._unpushed_paths(since))

    def commit_and_push(self, request: CommitRequest, before_push: Callable[[str], None] = lambda _: None) -> str:
        """Checks, commits and pushes the writer's work. Returns the pushed commit, or "" if there was nothing to push.

        If somebody else pushes first, it catches up and runs the checks again. `before_push` is given the commit.
        """
        branch = self.remote_branch(request.branch)
        self.require_branch(request.branch)
        branch.catch_up(request.since)
        for _ in range(_MAX_CATCH_UPS):
            if not (commit := self.commit(request)):
                return ""
            before_push(commit)
            try:
                self.push(request.branch, commit)
            except GitError:
                if not branch.catch_up(request.since):
                    raise
            else:
                return commit
        raise _branch_keeps_moving(request)

    def commit(self, request: CommitRequest) -> str:
        """Checks and commits the writer's work. Returns the commit to push, or "" if no change is left."""
        writer = self.writer
        for repairs_left in range(MAX_REPAIRS, -1, -1):
            failed_hook = self._check_and_commit(request) or self._run_pre_push_hook(request)
            if not failed_hook:
                break
            if not repairs_left or not writer.repair(request.task, failed_hook):
                raise UserActionNeeded(self._describe_hook_failure(failed_hook))
        self._require_pushable(request)  # the user may have committed or switched while the hook ran
        if paths := writer.pending_edits.changes_by_others():
            writer.report.notes.append(f"Changes that the writer did not make are not committed: {format_names(paths)}")
        if not self.has_work(request.since):
            return ""
        return writer.checkout.head

    def push(self, branch: str, commit: str) -> None:
        """Pushes `commit` to `branch` on the remote."""
        self.writer.progress("Pushing")
        self.writer.checkout.push(self.remote, branch, commit)
        self.writer.pending_edits.record_remote_commit(commit)

    def require_checked(self, pull: PullRequest) -> None:
        """Stops unless the guards and checks pass on exactly the pull request's head. They run only if they must."""
        writer = self.writer
        checkout = writer.checkout
        if not writer.checks or checkout.has_tree(pull.head, self.saved.passed_tree):
            return
        try:
            self.require_branch(pull.branch)
            checkout.require_clean()
            self.remote_branch(pull.branch).check_out_head(pull)
        except UsageError as error:
            raise UserActionNeeded(f"Not merged: the checks have not run on {pull.head[:7]}. {error}") from None
        if failed := writer.checks.run():
            raise UserActionNeeded(f"Not merged: the check `{failed.command}` fails on {pull.head[:7]}.")
        if changed := checkout.modified_files():
            raise UserActionNeeded(
                f"Not merged: a check changed {format_names(changed)}. "
                f"Run `{_commit_command(changed)}` and `git push`, then resume."
            )
        self._record_passed_checks()
        if not checkout.has_tree(pull.head, self.saved.passed_tree):
            raise UserActionNeeded("Not merged: the checkout changed while the checks ran.")

    def _check_and_commit(self, request: CommitRequest) -> CheckRun | None:
        """Runs the checks and commits, until that is on top of the remote branch. Returns a commit hook's failure."""
        edits = self.saved.edits
        for _ in range(_MAX_CATCH_UPS):
            self._require_pushable(request)  # before the checks too, to stop as early as possible
            if self.writer.checks:
                with self.writer.pending_edits.watch_checks():
                    self.writer.run_checks(request.task)
                self._record_passed_checks()
                self._require_pushable(request)
            amend = edits.is_refused and self._may_amend(request)
            if edits.pending or amend:
                result = self._run_git_commit(request, amend=amend)
                if failed_hook := self._record_hook_run("git commit", result):
                    return failed_hook
                self._require_pushable(request)  # a hook may have added files
            self._require_no_changes_by_checks()
            if not request.will_push or not self.remote_branch(request.branch).catch_up(request.since):
                return None
        raise _branch_keeps_moving(request)

    def _record_passed_checks(self) -> None:
        """Saves the tree that has passed, unless the checks also saw somebody else's uncommitted changes."""
        pending_edits = self.writer.pending_edits
        self.saved.passed_tree = ""
        if not pending_edits.changes_by_others() & self.writer.checkout.modified_files():
            self.saved.passed_tree = pending_edits.write_tree()

    def _require_no_changes_by_checks(self) -> None:
        """Stops while a tracked file that a check changed is neither committed nor restored."""
        if changed := self.saved.edits.changed_by_checks & self.writer.checkout.modified_files():
            raise UserActionNeeded(
                f"Not pushed: a check changed {format_names(changed)}, so the commit is not what passed. "
                f"Read that change, commit it with `{_commit_command(changed)}`, then resume."
            )

    def _run_pre_push_hook(self, request: CommitRequest) -> CheckRun | None:
        """Runs the pre-push hook if the work is to be pushed. Returns its run if it fails."""
        if not request.will_push:
            return None
        result = self.writer.checkout.run_pre_push_hook(self.remote, request.branch)
        self.saved.edits.is_refused = result.code != 0 and self._may_amend(request)
        return self._record_hook_run("git push", result)

    def _unpushed_paths(self, since: str) -> set[str]:
        return self.writer.checkout.committed_since(self.saved.edits.on_remote or since)

    def _may_amend(self, request: CommitRequest) -> bool:
        """Returns True if HEAD is the writer's own commit and is not pushed yet."""
        head = self.writer.checkout.head
        edits = self.saved.edits
        return head == edits.commit and head not in (request.since, edits.on_remote)

    def _run_git_commit(self, request: CommitRequest, *, amend: bool) -> CommandResult:
        self.writer.progress("Committing")
        options = []
        if amend:  # a commit on top would leave what the hook refused in the branch's history
            options += ["--amend", "--allow-empty"]
        if self.signs_off:
            options.append("--signoff")
        edits = self.saved.edits
        message = commit_message(edits.subject or request.subject, edits.body, request.reference)
        return self.writer.pending_edits.commit(message, options)

    def _describe_hook_failure(self, failed_hook: CheckRun) -> str:
        message = f"A hook still refuses `{failed_hook.command}`."
        needs_sign_off = _MENTIONS_SIGN_OFF.search(failed_hook.output) or self.writer.checkout.has_recent_sign_offs()
        if needs_sign_off and not self.signs_off:
            message += " If it wants a Signed-off-by line, add --signoff to sign off the writer's commits in your name."
        return message

    def _record_hook_run(self, command: str, result: CommandResult) -> CheckRun | None:
        """Adds the run to the report if this hook has ever failed. Returns the run if it failed this time."""
        checks = self.writer.report.checks
        run = CheckRun(command=command, kind="hook", passed=result.code == 0, output=result.output)
        if not run.passed or any(earlier.command == command for earlier in checks):
            checks.append(run)
        if run.passed:
            return None
        self.writer.checks.stop_if_environment_failed(command, result)
        return run

    def _require_pushable(self, request: CommitRequest) -> None:
        """Stops if the push would include the user's own commits, or a protected file without permission."""
        self.require_branch(request.branch)
        edits = self.saved.edits
        committed = self._unpushed_paths(request.since)
        if committed_by_user := committed - edits.may_be_pushed:
            raise UserActionNeeded(
                f"Not pushed: your own commits on this branch change {format_names(committed_by_user)}. "
                "Push them yourself, or remove them from the branch."
            )
        paths = committed | edits.pending.keys()
        self.writer.report.add_changed(paths)
        protected = [path for path in paths if _is_protected(path)]
        if protected and request.will_push and not self.allow_workflows:
            raise UserActionNeeded(
                f"Not pushed: {format_names(protected)} "
                "changed, which controls what runs with the repository's secrets. "
                "Undo that change, or read it and add --allow-workflows."
            )


def _branch_keeps_moving(request: CommitRequest) -> UserActionNeeded:
    return UserActionNeeded(f"Not pushed: other people pushed to {request.branch} each time that the checks ran.")


def _commit_command(paths: set[str]) -> str:
    return shlex.join(["git", "commit", "-m", "Add what the checks changed", "--", *sorted(paths)])


def _is_protected(path: str) -> bool:
    """Returns True for workflows, actions and the policy, and for `.github` itself, which could be a symlink."""
    folded = f"{path.casefold()}/"
    return folded == ".github/" or folded.startswith(_PROTECTED_PATHS)
