"""Cleans up after a merge: closes the issues, and deletes the branch on GitHub and in the checkout."""

from typing import NamedTuple

from reviewer.changes.issues import find_closed_issues
from reviewer.git.command import GitError
from reviewer.github import shipping
from reviewer.github.client import NotFound
from reviewer.github.models import PullRequest
from reviewer.github.repository import RepositoryApi
from reviewer.writer.workspace.checkout import Checkout


class Clone(NamedTuple):
    """A checkout of the pull request's repository, and the name of its remote for that repository."""

    checkout: Checkout
    remote: str


def clean_up(repo: RepositoryApi, pull: PullRequest, clone: Clone | None, *, is_just_merged: bool) -> str:
    """Cleans up after the merged pull request, and returns a message that says what was done."""
    sentences = ["Merged." if is_just_merged else "The pull request was already merged."]
    for number, issue in shipping.read_issues(repo, find_closed_issues(repo, pull.body)).items():
        if issue.state_reason == "reopened" and not is_just_merged:  # perhaps because this change did not solve it
            continue
        if issue.is_open:
            shipping.close_issue(repo, number)
        sentences.append(f"#{number} is closed.")
    if not pull.is_fork:  # a fork's branch may have the name of an unrelated one here
        sentences += _delete_branch(repo, pull, clone)
    return " ".join(sentences)


def _delete_branch(repo: RepositoryApi, pull: PullRequest, clone: Clone | None) -> list[str]:
    """Deletes the branch wherever nothing would be lost or broken. Returns the sentences for the message."""
    sentences = [f"The branch {pull.branch} is deleted."]
    if branch := shipping.read_branch(repo, pull.branch):
        if use := _describe_other_use(repo, pull.branch, branch):
            return [f"The branch {pull.branch} {use}, so it stays."]
        if branch.tip != pull.head:
            sentences = [f"The branch {pull.branch} has newer commits, so it stays."]
        elif not shipping.delete_branch(repo, pull.branch):
            return [f"GitHub refused to delete the branch {pull.branch}, so it stays."]
    if not (clone and clone.checkout.tip(pull.branch)):
        return sentences
    if reason := _describe_local_use(repo, pull, clone.checkout):
        return [*sentences, f"The local branch {reason}, so it stays."]
    try:
        _delete_local_branch(pull, clone)
    except GitError as error:
        sentences.append(f"The checkout was not brought up to date: {error}")
    return sentences


def _describe_other_use(repo: RepositoryApi, name: str, branch: shipping.Branch) -> str:
    if name == shipping.read_default_branch(repo):
        return "is the default branch"
    if branch.is_protected:
        return "is protected"
    if shipping.has_open_pull(repo, name):
        return "is used by another open pull request"
    return ""


def _describe_local_use(repo: RepositoryApi, pull: PullRequest, checkout: Checkout) -> str:
    is_current = checkout.branch == pull.branch
    if not _is_merged(repo, checkout.tip(pull.branch), pull.head) or (is_current and checkout.modified_files()):
        return "has work that was not merged"
    if not is_current and _is_checked_out(checkout, pull.branch):
        return "is checked out in another worktree"
    return ""


def _is_merged(repo: RepositoryApi, tip: str, head: str) -> bool:
    """Returns True if `head` contains `tip`. After "Update branch" or a colleague's push, only GitHub has `head`."""
    try:
        return tip == head or repo.compare(tip, head).merge_base == tip
    except NotFound:  # `tip` was never pushed
        return False


def _is_checked_out(checkout: Checkout, branch: str) -> bool:
    return bool(checkout.git.text("for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}"))


def _delete_local_branch(pull: PullRequest, clone: Clone) -> None:
    """Deletes the local branch. If it is checked out, switches to the base branch and fast-forwards that."""
    checkout = clone.checkout
    base = pull.position.base_branch
    base_tip = ""
    if checkout.branch == pull.branch:
        base_tip = checkout.fetch(clone.remote, base)
        if _is_checked_out(checkout, base):  # git allows a branch in only one worktree
            checkout.switch("--detach", base_tip)
        else:
            checkout.switch(base)
    checkout.runner.git_with_hooks("branch", "--quiet", "-D", pull.branch)
    if base_tip:
        checkout.runner.git_with_hooks(
            "merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", base_tip
        )
