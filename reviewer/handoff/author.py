"""The writer with the right to commit and push, and the limits of that right."""

import re
import shlex
from dataclasses import dataclass
from typing import NamedTuple

from reviewer.core.errors import UsageError
from reviewer.core.policy import POLICY_FILE
from reviewer.handoff.checkout import Ran
from reviewer.handoff.messages import commit_message
from reviewer.handoff.report import CheckRun, Stop, some_of
from reviewer.handoff.writer import REPAIRS, Task, Writer

_GUARDED = (".github/workflows/", ".github/actions/", f"{POLICY_FILE}/")
_ABOUT_SIGNING_OFF = re.compile(r"sign(?:ed)?[ -]?off|\bDCO\b", re.IGNORECASE)


class Delivery(NamedTuple):
    """One piece of the writer's work, on its way to a branch."""

    task: Task
    branch: str
    since: str  # the commit that the remote has already
    subject: str  # for when the writer proposes none
    reference: str  # to the issue or the review, below the writer's own words
    will_push: bool = True


@dataclass(frozen=True)
class Author:
    writer: Writer
    remote: str
    reviewer: str  # another login whose reviews count
    allow_workflows: bool
    signs_off: bool  # in the user's name, so only at their word

    def require_branch(self, branch: str) -> None:
        if self.writer.checkout.branch != branch:
            raise UsageError(f"Switch to the pull request's branch first: git switch {shlex.quote(branch)}")

    def has_work(self, since: str) -> bool:
        return bool(self.writer.draft.edits.pending or self.writer.checkout.committed_since(since))

    def commit(self, delivery: Delivery) -> str:
        """Checks and commits the writer's work. Returns the commit to push, or nothing if no change is left."""
        writer = self.writer
        for repairs_left in range(REPAIRS, -1, -1):
            self._require_leave(delivery)  # before the checks too, to stop as early as possible
            writer.pass_checks(delivery.task)
            self._require_leave(delivery)
            if not (refusal := self._first_refusal(delivery)):
                break
            if not (repairs_left and writer.repair(delivery.task, refusal)):
                raise self._still_refused(refusal)
        if others := writer.draft.others():
            writer.report.notes.append(f"In the checkout, but not the writer's and not committed: {some_of(others)}")
        if not self.has_work(delivery.since):
            return ""
        return writer.checkout.head

    def push(self, branch: str, commit: str) -> None:
        self.writer.progress("Pushing")
        self.writer.checkout.push(self.remote, branch, commit)

    def _first_refusal(self, delivery: Delivery) -> CheckRun | None:
        checkout, edits = self.writer.checkout, self.writer.draft.edits
        replaces_head = edits.is_refused and self._may_replace_head(delivery)
        if edits.pending or replaces_head:
            if refusal := self._noted("git commit", self._commit(delivery, replaces_head)):
                return refusal
            self._require_leave(delivery)  # a hook may have added to it
        if not delivery.will_push:
            return None
        refusal = self._noted("git push", checkout.ask_pre_push_hook(self.remote, delivery.branch))
        edits.is_refused = refusal is not None and self._may_replace_head(delivery)
        return refusal

    def _may_replace_head(self, delivery: Delivery) -> bool:
        """Only the writer's own commit, and only before it is pushed."""
        head = self.writer.checkout.head
        return head == self.writer.draft.edits.commit and head != delivery.since

    def _commit(self, delivery: Delivery, replaces_head: bool) -> Ran:
        self.writer.progress("Committing")
        draft, options = self.writer.draft, []
        if replaces_head:  # a commit on top would leave what the hook refused in the branch
            options += ["--amend", "--allow-empty"]
        if self.signs_off:
            options.append("--signoff")
        subject = draft.edits.subject or delivery.subject
        return draft.commit(commit_message(subject, draft.edits.body, delivery.reference), options)

    def _still_refused(self, refusal: CheckRun) -> Stop:
        message = f"A hook still refuses `{refusal.command}`."
        may_want_one = _ABOUT_SIGNING_OFF.search(refusal.output) or self.writer.checkout.has_recent_sign_offs()
        if may_want_one and not self.signs_off:
            message += " If it wants a Signed-off-by line, add --signoff to sign off the writer's commits in your name."
        return Stop(message)

    def _noted(self, command: str, ran: Ran) -> CheckRun | None:
        """Returns the run if a hook refused. Hooks are in the report only from their first refusal on."""
        checks, run = self.writer.report.checks, CheckRun(command, "hook", not ran.code, ran.output)
        if ran.code or any(earlier.command == command for earlier in checks):
            checks.append(run)
        if run.passed:
            return None
        return run

    def _require_leave(self, delivery: Delivery) -> None:
        """Stops unless all that would be pushed is the writer's, and is the writer's to change."""
        self.require_branch(delivery.branch)
        edits = self.writer.draft.edits
        committed = self.writer.checkout.committed_since(delivery.since)
        if theirs := committed - edits.touched:
            raise Stop(
                f"Not pushed: your own commits on this branch change {some_of(theirs)}. "
                "Push them yourself, or take them off the branch."
            )
        paths = committed | edits.pending.keys()
        self.writer.report.add_changed(paths)
        guarded = list(filter(_is_guarded, paths))
        if guarded and delivery.will_push and not self.allow_workflows:
            raise Stop(
                f"Not pushed: {some_of(guarded)} changed, which steers what runs with the repository's secrets. "
                "Undo that change, or read it and add --allow-workflows."
            )


def _is_guarded(path: str) -> bool:
    """`.github` itself counts too: as a link, it could lead anywhere."""
    folded = f"{path.casefold()}/"
    return folded == ".github/" or folded.startswith(_GUARDED)
