"""Commits and pushes the writer's work, and refuses to push anything else."""

import re
import shlex
from dataclasses import dataclass
from typing import NamedTuple

from reviewer.config.policy import POLICY_FILE
from reviewer.support.errors import UsageError
from reviewer.writer.messages import commit_message
from reviewer.writer.report import CheckRun, UserActionNeeded, format_names
from reviewer.writer.workspace.checkout import CommandResult
from reviewer.writer.writer import MAX_REPAIRS, Task, Writer

_PROTECTED_PATHS = (".github/workflows/", ".github/actions/", f"{POLICY_FILE}/")
_MENTIONS_SIGN_OFF = re.compile(r"sign(?:ed)?[ -]?off|\bDCO\b", re.IGNORECASE)


class CommitRequest(NamedTuple):
    """Says where one piece of the writer's work is to be committed, and with what message."""

    task: Task
    branch: str
    since: str  # the commit that the remote already has
    subject: str  # used if the writer proposes none
    reference: str  # names the issue or the review, below the writer's own message
    will_push: bool = True


@dataclass(frozen=True)
class Committer:
    """Commits and pushes the writer's edits in the user's name, with the user's checks and git hooks."""

    writer: Writer
    remote: str
    reviewer: str  # another login whose reviews are trusted
    allow_workflows: bool
    signs_off: bool  # set by --signoff

    def require_branch(self, branch: str) -> None:
        """Raises `UsageError` unless `branch` is checked out."""
        if self.writer.checkout.branch != branch:
            raise UsageError(f"Switch to the pull request's branch first: git switch {shlex.quote(branch)}")

    def has_work(self, since: str) -> bool:
        """Returns True if the writer has uncommitted edits, or the commits after `since` change anything."""
        return bool(self.writer.pending_edits.edits.pending or self.writer.checkout.committed_since(since))

    def commit(self, request: CommitRequest) -> str:
        """Checks and commits the writer's work. Returns the commit to push, or "" if no change is left."""
        writer = self.writer
        for repairs_left in range(MAX_REPAIRS, -1, -1):
            self._require_pushable(request)  # before the checks too, to stop as early as possible
            writer.run_checks(request.task)
            self._require_pushable(request)
            failed_hook = self._try_commit(request)
            if not failed_hook:
                break
            if not repairs_left or not writer.repair(request.task, failed_hook):
                raise UserActionNeeded(self._describe_hook_failure(failed_hook))
        if paths := writer.pending_edits.changes_by_others():
            writer.report.notes.append(f"Changes that the writer did not make are not committed: {format_names(paths)}")
        if not self.has_work(request.since):
            return ""
        return writer.checkout.head

    def push(self, branch: str, commit: str) -> None:
        """Pushes `commit` to `branch` on the remote."""
        self.writer.progress("Pushing")
        self.writer.checkout.push(self.remote, branch, commit)

    def _try_commit(self, request: CommitRequest) -> CheckRun | None:
        """Commits, then runs the pre-push hook. Returns the run of the first hook that fails."""
        edits = self.writer.pending_edits.edits
        amend = edits.is_refused and self._may_amend(request)
        if edits.pending or amend:
            result = self._run_git_commit(request, amend=amend)
            if failed_hook := self._record_hook_run("git commit", result):
                return failed_hook
            self._require_pushable(request)  # a hook may have added files
        if not request.will_push:
            return None
        result = self.writer.checkout.run_pre_push_hook(self.remote, request.branch)
        failed_hook = self._record_hook_run("git push", result)
        edits.is_refused = failed_hook is not None and self._may_amend(request)
        return failed_hook

    def _may_amend(self, request: CommitRequest) -> bool:
        """Returns True if HEAD is the writer's own commit and is not pushed yet."""
        head = self.writer.checkout.head
        return head == self.writer.pending_edits.edits.commit and head != request.since

    def _run_git_commit(self, request: CommitRequest, *, amend: bool) -> CommandResult:
        self.writer.progress("Committing")
        options = []
        if amend:  # a commit on top would leave what the hook refused in the branch's history
            options += ["--amend", "--allow-empty"]
        if self.signs_off:
            options.append("--signoff")
        edits = self.writer.pending_edits.edits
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
        return None if run.passed else run

    def _require_pushable(self, request: CommitRequest) -> None:
        """Stops if the push would include the user's own commits, or a protected file without permission."""
        self.require_branch(request.branch)
        edits = self.writer.pending_edits.edits
        committed = self.writer.checkout.committed_since(request.since)
        if committed_by_user := committed - edits.touched:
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


def _is_protected(path: str) -> bool:
    """Returns True for workflows, actions and the policy, and for `.github` itself, which could be a symlink."""
    folded = f"{path.casefold()}/"
    return folded == ".github/" or folded.startswith(_PROTECTED_PATHS)
