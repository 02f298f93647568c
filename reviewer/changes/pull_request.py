"""Builds the `Change` of a pull request. It uses git, and falls back on GitHub's patches only if git cannot fetch."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from reviewer.changes.build import build_change
from reviewer.changes.early_fetch import create_fetch_repository
from reviewer.changes.fetch import Remote
from reviewer.changes.issues import read_linked_issues
from reviewer.changes.patches import build_from_patches
from reviewer.config.exclusions import Exclusions
from reviewer.config.policy import POLICY_FILE, check_changed_policy
from reviewer.config.settings import Settings
from reviewer.domain.change import Change, FileChange, Version
from reviewer.domain.coverage import Unread
from reviewer.git.command import GitError
from reviewer.git.tree import Tree
from reviewer.github.client import GitHubError
from reviewer.github.files import GitHubDiff, ListedFile
from reviewer.github.models import PullRequest
from reviewer.github.pulls import PullApi
from reviewer.github.repository import BaseCommits, RepositoryApi
from reviewer.support.process import in_background
from reviewer.support.retry import Deadline

_PATCHES_ALONE = "Reviewed from GitHub's patches alone, without the surrounding code or rules files"
_MAX_COMPARED_FILES = 300  # GitHub lists no more files than this in a comparison.
_MAX_HOSTED_LINES = 3000  # GitHub may show no diff for a larger change to one file.

_ListFiles = Callable[[], list[ListedFile]]


class PullChange(NamedTuple):
    """A pull request's change, with the rest of its code and the lines that can take a comment."""

    change: Change
    tree: Tree | None  # None if git could not fetch it
    hosted: GitHubDiff


def load_change(
    api: PullApi,
    pull: PullRequest,
    since: Version | None,
    settings: Settings,
    scratch: Path,
    deadline: Deadline,
    *,
    will_comment: bool = True,
    with_nearby: bool = True,
    early_fetch: Future[Remote] | None = None,
) -> PullChange:
    """Fetches and builds a pull request's change. `since` is the version that was last reviewed.

    GitHub's list of files takes one request for each hundred files, and is needed only to place comments or if git
    fails. For a run that `will_comment`, it is fetched in the background. `with_nearby` is as for `fetch_change`.
    """
    repo = api.repo
    excluded = Exclusions(settings.exclude)
    list_files: _ListFiles = api.list_files
    if will_comment:
        list_files = in_background(list_files).result
    issues_task = in_background(lambda: read_linked_issues(repo, pull))
    bases = api.read_bases(pull)
    if since and not since.base:
        since = None

    tree = None
    try:
        if not bases.merge_base:
            history = create_fetch_repository(repo, scratch / "history", deadline)
            bases = BaseCommits(*history.find_merge_base(pull.head, _base_revision(pull)))
            api.set_bases(pull, bases)
        if early_fetch:
            remote = early_fetch.result()
        else:
            remote = create_fetch_repository(repo, scratch / "pull", deadline)
        version = Version(pull.head, bases.merge_base)
        source = remote.fetch_change(version, bases.tip, since, excluded, with_nearby=with_nearby)
        change, tree = build_change(_outline(pull, bases), source, excluded)
    except GitError as error:
        outline = replace(_outline(pull, bases), notes=(f"{_PATCHES_ALONE}: {error}",))
        change = _build_without_git(outline, repo, list_files, excluded)
    if POLICY_FILE in change.paths:
        change = replace(change, notes=(*change.notes, *_check_policy(api, pull.head)))
    linked = issues_task.result()
    change = replace(
        change, issues=linked.issues, notes=(*linked.notes, *change.notes), has_unloaded_issue=linked.has_outage
    )
    return PullChange(change, tree, GitHubDiff(_commentable_files(list_files, change.files)))


def load_changed_files(api: PullApi, pull: PullRequest, settings: Settings) -> Change:
    """Builds a pull request's change for a caller that reviews nothing. It fetches only the files that changed."""
    deadline = api.repo.client.deadline
    with tempfile.TemporaryDirectory() as scratch:
        loaded = load_change(api, pull, None, settings, Path(scratch), deadline, will_comment=False, with_nearby=False)
    return loaded.change


def _check_policy(api: PullApi, head: str) -> list[str]:
    """Returns a note if the pull request's own version of the policy file is invalid, or cannot be read."""
    try:
        content = api.read_policy_at(head)
    except GitHubError as error:
        return [f"The changed policy file could not be checked. {error.cause}"]
    note = check_changed_policy(content) if content else ""
    return [note] if note else []


def _base_revision(pull: PullRequest) -> str:
    if pull.is_open:
        return f"refs/heads/{pull.position.base_branch}"
    return pull.base_commit


def _outline(pull: PullRequest, bases: BaseCommits) -> Change:
    return Change(
        title=pull.title, description=pull.body, commit=pull.head, version=Version(pull.head, bases.merge_base)
    )


def _build_without_git(outline: Change, repo: RepositoryApi, list_files: _ListFiles, excluded: Exclusions) -> Change:
    """Builds the change from GitHub's comparison of the two commits, or else from the pull request's list of files.

    That list can be behind the last push, or be relative to a former base, so a review of it is incomplete.
    """
    version = outline.version
    if version.base:
        with contextlib.suppress(GitHubError):
            if len(compared := repo.list_files_between(version.base, version.head)) < _MAX_COMPARED_FILES:
                return build_from_patches(outline, compared, excluded)
    change = build_from_patches(outline, list_files(), excluded)
    reason = "git could not fetch, and GitHub's list of files may be out of date or incomplete"
    return replace(change, unread=(*change.unread, Unread("…", reason, "github_unavailable")))


def _commentable_files(list_files: _ListFiles, files: Sequence[FileChange]) -> Iterator[ListedFile | FileChange]:
    """Yields GitHub's patches.

    If GitHub fails to list them, it yields the files whose diff GitHub certainly shows too.
    """
    try:
        yield from list_files()
    except GitHubError:
        for file in files:
            if file.is_plain_diff and sum(len(hunk.lines) for hunk in file.hunks) <= _MAX_HOSTED_LINES:
                yield file
