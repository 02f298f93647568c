"""Cleans up after `ship` has merged a pull request."""

from reviewer.git.command import GitError
from reviewer.github import shipping
from reviewer.github.models import PullRequest
from reviewer.github.repository import RepositoryApi
from reviewer.writer.workspace.checkout import Checkout


def clean_up(repo: RepositoryApi, issue: int, pull: PullRequest, checkout: Checkout, remote: str) -> str:
    """Closes the issue, and deletes the branch unless it has unmerged work. Returns a message for the report."""
    shipping.close_issue(repo, issue)
    if checkout.remote_tip(remote, pull.branch) in (pull.head, ""):
        shipping.delete_branch(repo, pull.branch)
        message = "Merged. The issue is closed and the branch deleted."
    else:
        message = "Merged, and the issue is closed. The branch has newer commits, so it stays."

    if not (tip := checkout.tip(pull.branch)):
        return message
    if tip != pull.head or (checkout.branch == pull.branch and checkout.modified_files()):
        return f"{message} The local branch has work that was not merged, so it stays."
    try:
        _delete_local_branch(pull, checkout, remote)
    except GitError as error:
        return f"{message} The checkout was not brought up to date: {error}"
    return message


def _delete_local_branch(pull: PullRequest, checkout: Checkout, remote: str) -> None:
    """Deletes the local branch. If it is checked out, switches to the base branch and fast-forwards that."""
    base = pull.position.base_branch
    base_tip = ""
    if checkout.branch == pull.branch:
        base_tip = checkout.fetch(remote, base)
        checkout.switch(base)
    checkout.run("branch", "--quiet", "-D", pull.branch)
    if base_tip:
        checkout.run("merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", base_tip)
