"""A pull request as a `Change`. git says what changed; GitHub's patches stand in only when git cannot fetch."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from reviewer.core.change import Change, FileChange, Version
from reviewer.core.coverage import Unread
from reviewer.core.exclusions import Excluded
from reviewer.core.settings import Settings
from reviewer.git.command import GitError
from reviewer.git.remote import Remote
from reviewer.git.source import with_files
from reviewer.git.tree import Tree
from reviewer.github.client import GitHubError
from reviewer.github.files import HostedDiff, ListedFile
from reviewer.github.pulls import Bases, PullApi, Repo
from reviewer.github.values import Pull
from reviewer.process import in_background
from reviewer.pull.issues import linked_issues
from reviewer.pull.patches import from_patches
from reviewer.retry import Deadline

_PATCHES_ALONE = "Reviewed from GitHub's patches alone, without the surrounding code or rules files"
_COMPARED_FILES = 300
_HOSTED_LINES = 3000  # GitHub may show no diff for a larger change to one file

_Listing = Callable[[], list[ListedFile]]


class PullChange(NamedTuple):
    """A pull request's change, with the means to look at the rest of its code and to comment on it."""

    change: Change
    tree: Tree | None  # None if git could not fetch it
    hosted: HostedDiff


def load_change(
    api: PullApi,
    pull: Pull,
    since: Version | None,
    settings: Settings,
    scratch: Path,
    deadline: Deadline,
    will_comment: bool = True,
) -> PullChange:
    """`since` is the version that was last reviewed.

    GitHub's list of files takes a request for each hundred, and is needed only to place comments or without git.
    For a run that `will_comment`, it is fetched while the model reads.
    """
    repo, excluded = api.repo, Excluded(settings.exclude)
    listing: _Listing = api.files
    if will_comment:
        listing = in_background(listing).result
    linking = in_background(lambda: linked_issues(repo, pull))
    bases = api.bases(pull)
    if since and not since.base:
        since = None

    def remote(name: str) -> Remote:
        return Remote(scratch / name, f"{repo.url}.git", repo.client.token, deadline)

    tree = None
    try:
        if not bases.merge_base:
            bases = Bases(*remote("history").find_merge_base(pull.head, _base_of(pull)))
            api.set_bases(pull, bases)
        objects = remote("pull").fetch_change(Version(pull.head, bases.merge_base), bases.tip, since, excluded)
        change, tree = with_files(_bare(pull, bases), objects, excluded)
    except GitError as error:
        bare = replace(_bare(pull, bases), notes=(f"{_PATCHES_ALONE}: {error}",))
        change = _without_git(bare, repo, listing, excluded)
    linked = linking.result()
    change = replace(
        change, issues=linked.issues, notes=(*linked.notes, *change.notes), lacks_an_issue=linked.has_outage
    )
    return PullChange(change, tree, HostedDiff(_commentable(listing, change.files)))


def _base_of(pull: Pull) -> str:
    if pull.is_open:
        return f"refs/heads/{pull.position.base_branch}"
    return pull.base_commit


def _bare(pull: Pull, bases: Bases) -> Change:
    return Change(pull.title, pull.body, pull.head, Version(pull.head, bases.merge_base))


def _without_git(bare: Change, repo: Repo, listing: _Listing, excluded: Excluded) -> Change:
    """The pull request's own list can lag behind a push, or be against a former base. A comparison cannot."""
    version = bare.version
    if version.base:
        with contextlib.suppress(GitHubError):
            if len(compared := repo.files_between(version.base, version.head)) < _COMPARED_FILES:
                return from_patches(bare, compared, excluded)
    change = from_patches(bare, listing(), excluded)
    reason = "git could not fetch, and GitHub's list of files may be out of date or cut short"
    return replace(change, unread=(*change.unread, Unread("…", reason, "github_unavailable")))


def _commentable(listing: _Listing, files: Sequence[FileChange]) -> Iterator[ListedFile | FileChange]:
    """GitHub's own patches, or if it fails to list them, those of git's that it is sure to share."""
    try:
        yield from listing()
    except GitHubError:
        for file in files:
            if file.is_plain_diff and sum(len(hunk.lines) for hunk in file.hunks) <= _HOSTED_LINES:
                yield file
