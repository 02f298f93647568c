"""Brings a pull request's git objects: shallow, without a work tree, and no more of a large repository than is near."""

import contextlib
import os
import posixpath
import re
import threading
import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from reviewer import retry
from reviewer.certificates import authorities
from reviewer.core.change import Version
from reviewer.core.errors import quotable
from reviewer.core.exclusions import Excluded
from reviewer.git import rules
from reviewer.git.command import Entry, Git, GitError, lines, scratch_repository
from reviewer.git.command import authorised as authorised
from reviewer.git.command import with_settings as with_settings
from reviewer.git.deltas import Delta, list_deltas, paths_of
from reviewer.git.source import Objects, blobs_to_read
from reviewer.git.tree import Tree, is_within
from reviewer.retry import Deadline

NEARBY_FILES = 10_000
_FETCH_SECONDS = 120
_ASSETS_SECONDS = 15
_RETRY_PAUSES = (1, 2)  # few, since the review can go on without git
_UNKNOWN_COMMIT = re.compile(r"not our ref|unadvertised object")
_REFUSED = re.compile(
    rf"error: 40[134]|not found|could not read Username|unknown option|{_UNKNOWN_COMMIT.pattern}", re.IGNORECASE
)
_SEARCHABLE = "blob:limit=1m"  # spares a file that is asked for by name, unless its folder is asked for too
_TRANSPORT = ("GIT_SSL_", "GIT_PROXY_", "GIT_EXEC_PATH", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM")


class UnknownCommit(GitError):
    """The server no longer has a commit that was asked for."""


class Remote:
    def __init__(self, folder: Path, url: str, token: str, deadline: Deadline) -> None:
        self.git = scratch_repository(folder, deadline)
        self._lock = threading.Lock()
        settings = [
            ("remote.origin.url", url),
            ("remote.origin.promisor", "true"),  # set here and not on disk, so that only `fetch` ever fetches
            ("remote.origin.partialCloneFilter", "blob:none"),
            *authorised(url, token),
            (f"url.{url}.insteadOf", url),  # outranks a user's rule that sends the whole host over SSH
            ("http.followRedirects", "false"),
            ("credential.helper", ""),
            ("fetch.negotiationAlgorithm", "noop"),
            ("protocol.version", "2"),
        ]
        # The user's proxy and certificates count. The token travels in the environment alone.
        env = {}
        for name, value in os.environ.items():
            if not name.startswith("GIT_") or name.startswith(_TRANSPORT):
                env[name] = value
        env |= {"GIT_DIR": str(folder), "GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "LC_ALL": "C"}
        if "GIT_SSL_CAINFO" not in env and (trusted := authorities()):
            env["GIT_SSL_CAINFO"] = trusted
        self._online = Git(folder, with_settings(env, settings), deadline)

    def _fetch(self, oids: Sequence[str], *flags: str, seconds: float = _FETCH_SECONDS) -> None:
        quiet = ("-q", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--recurse-submodules=no")
        seconds = min(seconds, self.git.deadline.left / 3)  # leaves time to review from the patches
        with self._lock:
            for pause in (*_RETRY_PAUSES, None):
                done = self._online.attempt(
                    "fetch", *quiet, *flags, "--stdin", "origin", stdin=lines(oids), seconds=seconds
                )
                if not done.code:
                    return
                if done.timed_out or pause is None or _REFUSED.search(done.stderr):
                    break
                time.sleep(pause * retry.FIRST_WAIT_SECONDS)
        if done.timed_out:
            raise GitError("the fetch ran out of time")
        if _UNKNOWN_COMMIT.search(done.stderr):
            raise UnknownCommit(quotable(done.stderr))
        raise GitError(quotable(done.stderr))

    def fetch_content(self, oids: Sequence[str]) -> None:
        self._fetch(oids, "--refetch", f"--filter={_SEARCHABLE}")

    def find_merge_base(self, head: str, base: str) -> tuple[str, str]:
        """The merge base and the tip of `base`, which is a commit or a full ref.

        It fetches both histories whole, but without their files: in a shallow one git may name the wrong commit.
        """
        self._fetch([head, f"{base}:refs/base"], "--filter=tree:0")
        return self.git.text("merge-base", "refs/base", head), self.git.text("rev-parse", "refs/base")

    def fetch_change(self, version: Version, base_tip: str, since: Version | None, excluded: Excluded) -> Objects:
        """First the commits' names of files, then the content that this change needs."""
        try:
            self._fetch_commits(*version, base_tip, *since or ())
        except UnknownCommit:
            since = None
            self._fetch_commits(*version, base_tip)
        deltas = list_deltas(self.git, version.base, version.head)
        entries, base = self.git.entries(version.head), self.git.entries(base_tip)
        root = self.git.text("rev-parse", f"{version.head}^{{tree}}")
        included = [delta for delta in deltas if delta.path not in excluded]
        folders = _nearby_folders(entries, [delta.path for delta in included])

        needed = blobs_to_read(included, excluded)
        if since and since != version:
            needed |= blobs_to_read(list_deltas(self.git, since.base, since.head), excluded)
        needed |= {entry.oid for entry in rules.governing(base, paths_of(deltas)).values()}
        trees = {entries.get(folder, Entry("", root)).oid for folder in folders}
        if first := trees | (needed - _files_in(entries, folders)):
            self.fetch_content(sorted(first))
        self._fetch_the_rest(needed, _FETCH_SECONDS)
        self._fetch_the_rest(_new_blobs(included) - needed, _ASSETS_SECONDS)  # to see that each is what it is called
        tree = Tree(self.git, root, entries, excluded, self.fetch_content, folders)
        return Objects(self.git, self.fetch_content, deltas, base, tree, since)

    def _fetch_commits(self, *commits: str) -> None:
        self._fetch(sorted(set(commits)), "--depth=1", "--filter=blob:none")

    def _fetch_the_rest(self, oids: Collection[str], seconds: float) -> None:
        """The large files that their folders came without. If they cannot be had, that costs only them."""
        if missing := set(oids) - self.git.sizes(oids).keys():
            with contextlib.suppress(GitError):
                self._fetch(sorted(missing), "--refetch", f"--filter={_SEARCHABLE}", seconds=seconds)


def _files_in(entries: Mapping[str, Entry], folders: Sequence[str]) -> set[str]:
    prefixes = tuple(posixpath.join(folder, "") for folder in folders)
    return {entry.oid for path, entry in entries.items() if path.startswith(prefixes)}


def _new_blobs(deltas: Sequence[Delta]) -> set[str]:
    return {delta.new.oid for delta in deltas if delta.new.is_blob}


def _nearby_folders(entries: dict[str, Entry], paths: list[str]) -> list[str]:
    """The widest folders around the changed files that hold `NEARBY_FILES` between them: mostly just the root."""
    sizes: Counter[str] = Counter()
    for path, entry in entries.items():
        if entry.is_file:
            sizes.update(rules.folders_above(path))
    around: set[str] = set()
    for path in paths:
        around.update(sizes.keys() & rules.folders_above(path))
    chosen: list[str] = []
    room = NEARBY_FILES
    for folder in sorted(around, key=lambda folder: (len(folder), folder)):
        if sizes[folder] <= room and not any(is_within(folder, wider) for wider in chosen):
            chosen.append(folder)
            room -= sizes[folder]
    return chosen
