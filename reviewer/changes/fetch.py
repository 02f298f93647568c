"""Fetches a pull request's git objects, without history or a work tree.

From a large repository it fetches only the folders near the changed files.
"""

import contextlib
import math
import os
import posixpath
import re
import threading
import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from reviewer.changes import rules
from reviewer.changes.build import ChangeSource, blobs_to_read
from reviewer.config.exclusions import Exclusions
from reviewer.domain.change import Version
from reviewer.git.command import (
    Entry,
    Git,
    GitError,
    auth_settings,
    create_scratch_repository,
    encode_lines,
    with_settings,
)
from reviewer.git.diff import Delta, list_deltas, touched_paths
from reviewer.git.repository import borrow_objects
from reviewer.git.tree import Tree, is_within
from reviewer.support import retry
from reviewer.support.errors import sanitize_message
from reviewer.support.network import ca_bundle_path
from reviewer.support.retry import Deadline

NEARBY_FILES = 10_000
_FETCH_SECONDS = 120
_ASSETS_SECONDS = 15  # for large lock files and images, which a review can do without
_RETRY_PAUSES = (1, 2)  # There are few retries, because the review can continue without git.
_UNKNOWN_COMMIT = re.compile(r"not our ref|unadvertised object")
_REFUSED = re.compile(
    rf"error: 40[134]|not found|could not read Username|unknown option|{_UNKNOWN_COMMIT.pattern}", re.IGNORECASE
)
_SMALL_BLOBS = "blob:limit=1m"  # To get a larger file, request it by id in a fetch without its folder.
_TRANSPORT_VARIABLES = ("GIT_SSL_", "GIT_PROXY_", "GIT_EXEC_PATH", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM")


class UnknownCommitError(GitError):
    """The server no longer has a commit that was asked for."""


class Remote:
    """Fetches from one GitHub repository into a scratch repository."""

    def __init__(self, folder: Path, url: str, token: str, deadline: Deadline) -> None:
        self.git = create_scratch_repository(folder, deadline)
        self._lock = threading.Lock()
        self._commits: set[str] = set()  # These have been fetched with their lists of files.
        self._commits_with_files: set[str] = set()
        settings = [
            ("remote.origin.url", url),
            ("remote.origin.promisor", "true"),  # This is not set on disk, so that no other command fetches.
            ("remote.origin.partialCloneFilter", "blob:none"),
            *auth_settings(url, token),
            (f"url.{url}.insteadOf", url),  # This overrides a user's rule that sends the whole host over SSH.
            ("http.followRedirects", "false"),
            ("credential.helper", ""),
            ("fetch.negotiationAlgorithm", "noop"),
            ("protocol.version", "2"),
        ]
        # The user's proxy and certificates apply. The token is passed only in the environment.
        env = {}
        for name, value in os.environ.items():
            if not name.startswith("GIT_") or name.startswith(_TRANSPORT_VARIABLES):
                env[name] = value
        env |= {"GIT_DIR": str(folder), "GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "LC_ALL": "C"}
        if "GIT_SSL_CAINFO" not in env and (trusted := ca_bundle_path()):
            env["GIT_SSL_CAINFO"] = trusted
        self._git_with_network = Git(folder, with_settings(env, settings), deadline)

    def _fetch(self, oids: Sequence[str], *flags: str, seconds: float = math.inf) -> None:
        quiet = ("-q", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--recurse-submodules=no")
        # A third of the time that is left leaves enough to review from the patches.
        seconds = min(seconds, _FETCH_SECONDS, self.git.deadline.left / 3)
        with self._lock:
            for pause in (*_RETRY_PAUSES, None):
                done = self._git_with_network.attempt(
                    "fetch", *quiet, *flags, "--stdin", "origin", stdin=encode_lines(oids), seconds=seconds
                )
                if not done.code:
                    return
                if done.timed_out or pause is None or _REFUSED.search(done.stderr):
                    break
                time.sleep(pause * retry.FIRST_WAIT_SECONDS)
        if done.timed_out:
            raise GitError("the fetch timed out")
        if _UNKNOWN_COMMIT.search(done.stderr):
            raise UnknownCommitError(sanitize_message(done.stderr))
        raise GitError(sanitize_message(done.stderr))

    def fetch_commits(self, commits: Collection[str], *, with_files: bool = False) -> None:
        """Fetches the missing commits and their trees. `with_files` also fetches the files under 1 MB."""
        if missing := set(commits) - self._commits:
            self._fetch(sorted(missing), "--depth=1", f"--filter={_SMALL_BLOBS if with_files else 'blob:none'}")
            self._commits |= missing
            if with_files:
                self._commits_with_files |= missing

    def borrow_from(self, other: "Remote") -> None:
        """Makes the commits that `other` has fetched readable here."""
        borrow_objects(other.git.cwd / "objects", self.git.cwd / "objects")
        self._commits |= other._commits

    def fetch_content(self, oids: Sequence[str]) -> None:
        """Fetches these blobs, and these trees without their large files."""
        self._fetch(oids, "--refetch", f"--filter={_SMALL_BLOBS}")

    def find_merge_base(self, head: str, base: str) -> tuple[str, str]:
        """Returns the merge base and the tip of `base`, which is a commit or a full ref.

        It fetches both histories in full, without their files, because git may name the wrong commit in a shallow one.
        """
        self._fetch([head, f"{base}:refs/base"], "--filter=tree:0")
        return self.git.text("merge-base", "refs/base", head), self.git.text("rev-parse", "refs/base")

    def fetch_change(
        self, version: Version, base_tip: str, since: Version | None, excluded: Exclusions, with_nearby: bool = True
    ) -> ChangeSource:
        """Fetches the lists of files in the commits, and then the content that this change needs.

        `with_nearby` also fetches the folders around the changed files, which only a review needs in advance.
        """
        try:
            self.fetch_commits([*version, base_tip, *(since or ())])
        except UnknownCommitError:
            since = None
            self.fetch_commits([*version, base_tip])
        deltas = list_deltas(self.git, version.base, version.head)
        entries = self.git.entries(version.head)
        base = self.git.entries(base_tip)
        root = self.git.text("rev-parse", f"{version.head}^{{tree}}")
        included = [delta for delta in deltas if delta.path not in excluded]

        needed = blobs_to_read(included, excluded)
        if since and since != version:
            needed |= blobs_to_read(list_deltas(self.git, since.base, since.head), excluded)
        needed |= {entry.oid for entry in rules.find_applicable(base, touched_paths(deltas)).values()}
        if version.head in self._commits_with_files:
            folders = [""]
            oids_to_fetch = needed - _files_in(entries, folders) - self.git.sizes(needed).keys()
        else:
            folders = _nearby_folders(entries, [delta.path for delta in included]) if with_nearby else []
            trees = {entries.get(folder, Entry("", root)).oid for folder in folders}
            oids_to_fetch = trees | (needed - _files_in(entries, folders))
        if oids_to_fetch:
            self.fetch_content(sorted(oids_to_fetch))
        self._fetch_large_files(needed, _FETCH_SECONDS)
        # Lock files and images are opened too, to check that each is what its name says.
        self._fetch_large_files(_new_blobs(included) - needed, _ASSETS_SECONDS)
        tree = Tree(
            self.git, oid=root, entries=entries, excluded=excluded, fetch=self.fetch_content, fetched_folders=folders
        )
        return ChangeSource(git=self.git, fetch=self.fetch_content, deltas=deltas, base=base, tree=tree, since=since)

    def _fetch_large_files(self, oids: Collection[str], seconds: float) -> None:
        """Fetches the files that were too large to come with their folders. A failure affects only these files."""
        if missing := set(oids) - self.git.sizes(oids).keys():
            with contextlib.suppress(GitError):
                self._fetch(sorted(missing), "--refetch", f"--filter={_SMALL_BLOBS}", seconds=seconds)


def _files_in(entries: Mapping[str, Entry], folders: Sequence[str]) -> set[str]:
    prefixes = tuple(posixpath.join(folder, "") for folder in folders)
    return {entry.oid for path, entry in entries.items() if path.startswith(prefixes)}


def _new_blobs(deltas: Sequence[Delta]) -> set[str]:
    return {delta.new.oid for delta in deltas if delta.new.is_blob}


def _nearby_folders(entries: dict[str, Entry], paths: list[str]) -> list[str]:
    """Returns the widest folders around the changed files that together hold at most `NEARBY_FILES` files.

    In most repositories that is the root.
    """
    sizes: Counter[str] = Counter()
    for path, entry in entries.items():
        if entry.is_file:
            sizes.update(rules.folders_above(path))
    around: set[str] = set()
    for path in paths:
        around.update(sizes.keys() & rules.folders_above(path))
    chosen: list[str] = []
    files_left = NEARBY_FILES
    for folder in sorted(around, key=lambda folder: (len(folder), folder)):
        if sizes[folder] <= files_left and not any(is_within(folder, wider) for wider in chosen):
            chosen.append(folder)
            files_left -= sizes[folder]
    return chosen
