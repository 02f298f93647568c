"""Keeps the checked-out branch up to date with what other people push to it, without a force-push."""

import os
import shlex
from collections.abc import Callable
from dataclasses import dataclass

from reviewer.github.models import PullRequest
from reviewer.support.errors import UsageError
from reviewer.writer.errors import UserActionNeeded, format_names
from reviewer.writer.workspace.checkout import Checkout
from reviewer.writer.workspace.pending_edits import PendingEdits


@dataclass(frozen=True)
class RemoteBranch:
    """The branch on the remote to which the writer's commits are pushed."""

    checkout: Checkout
    pending_edits: PendingEdits
    remote: str
    name: str
    is_fork: bool
    progress: Callable[[str], None]

    def check_out_head(self, pull: PullRequest) -> None:
        """Moves the checked-out branch to the pull request's head, unless that would lose a local commit."""
        checkout = self.checkout
        head = checkout.head
        if head == pull.head:
            return
        if self.is_fork:
            raise UsageError(
                f"The checkout is not at the pull request's head, {pull.head[:7]}. "
                "Pull or push first. The branch is in a fork, so read what you pull: the checks will run it."
            )
        checkout.fetch(self.remote, self.name)
        is_pushed = head == self.pending_edits.edits.on_remote or checkout.is_ancestor(head, pull.head)
        if not is_pushed:
            raise UsageError(f"The checkout has commits that are not in {pull.head[:7]}. Pull or push first.")
        self.progress(f"Catching up with {self.remote}/{self.name}")
        checkout.switch("--force-create", self.name, pull.head)
        self.pending_edits.record_remote_commit(pull.head)

    def contains(self, commit: str) -> bool:
        """Returns True if the commit has been pushed to the branch."""
        return self.checkout.is_ancestor(commit, self.checkout.fetch(self.remote, self.name))

    def catch_up(self, since: str) -> bool:
        """Rebases the unpushed commits onto what was pushed after the commit `since`. Returns True if it did.

        Nothing is rebased until all of the writer's edits are committed, or if the user has unpushed commits.
        """
        checkout = self.checkout
        edits = self.pending_edits.edits
        since = edits.on_remote or since
        if checkout.remote_tip(self.remote, self.name) in ("", since) or checkout.branch != self.name:
            return False
        tip = checkout.fetch(self.remote, self.name)
        shared = checkout.merge_base(tip, checkout.head)
        # Rebase from the merge base if that is at or after `since`, or if `since` is not in the local history.
        if checkout.is_ancestor(since, shared) or not checkout.is_ancestor(since, checkout.head):
            since = shared or since  # the user has pulled or pushed by hand
            self.pending_edits.record_remote_commit(since)
        if since == tip or edits.pending or checkout.committed_since(since) - edits.may_be_pushed:
            return False

        self._require_safe_to_rebase(tip)
        self.progress(f"Catching up with {self.remote}/{self.name}")
        was_own_commit = edits.commit == checkout.head
        if conflicts := checkout.rebase(since, onto=tip):
            raise UserActionNeeded(
                f"Somebody pushed to {self.name}, and the writer's work conflicts with that in "
                f"{format_names(conflicts)}. The work is committed here. Run `{self._pull_command}` and resolve the "
                "conflict."
            )
        if was_own_commit:
            edits.commit = checkout.head
        self.pending_edits.record_remote_commit(tip)
        return True

    def _require_safe_to_rebase(self, tip: str) -> None:
        checkout = self.checkout
        if self.is_fork:
            raise UserActionNeeded(
                f"Somebody pushed to the fork's branch {self.name}, and the checks would run their code on this "
                f"machine. Read their commits, then run `{self._pull_command}`."
            )
        # git would overwrite an ignored file without asking.
        overwritten = {path for path in checkout.added_in(tip) if os.path.lexists(checkout.root / path)}
        if in_the_way := checkout.modified_files() | overwritten:
            raise UserActionNeeded(
                f"Somebody pushed to {self.name}. To catch up, first stash or move your changes to "
                f"{format_names(in_the_way)}."
            )

    @property
    def _pull_command(self) -> str:
        return shlex.join(["git", "pull", "--rebase", self.remote, self.name])
