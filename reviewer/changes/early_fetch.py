"""Starts fetching a pull request's commits from what its event says, before GitHub's API has answered.

The event may be out of date. A review therefore never relies on this fetch: it only finds some objects already there.
"""

import contextlib
from concurrent.futures import Future
from pathlib import Path
from typing import NamedTuple

from reviewer.changes.fetch import Remote, UnknownCommitError
from reviewer.github.client import GitHubError
from reviewer.github.repository import RepositoryApi
from reviewer.support.process import in_background
from reviewer.support.retry import Deadline

_SMALL_REPOSITORY_KB = 10_000  # with its history, so the files of one commit are usually far smaller


class EventCommits(NamedTuple):
    """What an event says about the commits of a pull request."""

    head: str
    base_branch: str
    other_commits: tuple[str, ...]  # the base branch's tip, and the head before this push
    repository_kb: int | None


def create_fetch_repository(repo: RepositoryApi, folder: Path, deadline: Deadline) -> Remote:
    """Creates a scratch repository in the new `folder` that fetches from this repository on GitHub."""
    return Remote(folder, url=f"{repo.url}.git", token=repo.client.token, deadline=deadline)


def start_early_fetch(repo: RepositoryApi, event: EventCommits, scratch: Path, deadline: Deadline) -> Future[Remote]:
    """Fetches the event's commits, and the merge base in parallel as soon as GitHub has named it."""
    comparison = repo.start_comparing(event.base_branch, event.head)
    commits = {event.head, *event.other_commits}
    is_small = event.repository_kb is not None and event.repository_kb <= _SMALL_REPOSITORY_KB

    def fetch_bases() -> Remote | None:
        with contextlib.suppress(GitHubError, UnknownCommitError):
            if missing := set(comparison.result()) - commits:
                # git allows only one shallow fetch at a time in a repository, so this one has its own.
                remote = create_fetch_repository(repo, scratch / "bases", deadline)
                remote.fetch_commits(missing, with_files=is_small)
                return remote
        return None

    def fetch_all() -> Remote:
        bases_task = in_background(fetch_bases)
        remote = create_fetch_repository(repo, scratch / "pull", deadline)
        with contextlib.suppress(UnknownCommitError):
            remote.fetch_commits(commits, with_files=is_small)
        if bases := bases_task.result():
            remote.borrow_from(bases)
        return remote

    return in_background(fetch_all)
