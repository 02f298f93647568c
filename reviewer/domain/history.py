"""What a review knows from earlier reviews of the same change: their findings, and which files they read."""

import base64
import hashlib
import itertools
import zlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple, Protocol, Self

from reviewer.domain.change import Change, Version
from reviewer.domain.finding import TrackedFinding


class ReadFiles(Protocol):
    """The files of one version that a model has read."""

    @property
    def packed(self) -> str:
        """The form in which it is stored. `ReadBitmap` is built from this text."""

    def unchanged_in(self, change: Change, read_at: Version) -> frozenset[str]:
        """Returns the files of `change` whose lines were all read at `read_at`, except for those of `change.push`."""


@dataclass(frozen=True)
class ReadBitmap:
    """The files that were read, as one flag for each of the version's sorted paths.

    The paths are not stored, because git knows them. That lets a change of any size fit in a marker.
    """

    packed: str = ""  # base64 of a checksum of the paths, followed by the compressed flags

    @classmethod
    def from_paths(cls, paths: Collection[str], read: Collection[str]) -> Self:
        """Records which of a version's `paths` were `read`."""
        flags = bytes(path in read for path in sorted(paths))
        return cls(base64.b64encode(_checksum(paths) + zlib.compress(flags, 9)).decode())

    def unchanged_in(self, change: Change, read_at: Version) -> frozenset[str]:
        """Returns the files of `change` whose lines were all read at `read_at`, except for those of `change.push`."""
        if change.version == read_at and read_at.base:
            return self._unpack(change.paths)
        if change.push and change.push.since == read_at:
            read = self._unpack(change.push.earlier_paths)
            return frozenset(path for path, earlier in change.push.earlier_names.items() if earlier in read)
        return frozenset()

    def _unpack(self, paths: Collection[str]) -> frozenset[str]:
        """Returns the flagged paths, or none if the flags are damaged or belong to other paths."""
        checksum = _checksum(paths)
        try:
            data = base64.b64decode(self.packed)
            if not data.startswith(checksum):
                return frozenset()
            flags = zlib.decompressobj().decompress(data.removeprefix(checksum), max_length=len(paths) + 1)
        except (ValueError, zlib.error):
            return frozenset()
        return frozenset(itertools.compress(sorted(paths), flags))


def _checksum(paths: Collection[str]) -> bytes:
    return hashlib.sha256("\0".join(sorted(paths)).encode(errors="backslashreplace")).digest()[:6]


@dataclass(frozen=True)
class Checkpoint:
    """What a review saves so that the next one need not repeat its work.

    The `diff` command saves these field names on disk, so they must not change.
    """

    version: Version  # the version that was reviewed
    read: ReadFiles
    settings: str = ""  # the digest of the settings with which the files were read
    brief: str = ""  # the digest of the description, issues and rules that all those files were reviewed against
    description: str = ""  # the digest of the description and issues that the findings were last checked against
    had_git: bool = True  # without git, the model had neither rules files nor tools
    upheld: tuple[str, ...] = ()  # the ids of the earlier findings that the judge confirmed at this version
    unjudged: tuple[str, ...] = ()  # the ids of the findings that a push may have fixed, and that still need a verdict


class ReviewMode(Enum):
    """How much of a change is reviewed again."""

    PUSH = auto()  # read the lines that have changed since the last review
    REQUEST = auto()  # a person asked: the same, but read all files if the description, an issue or the rules changed
    FULL = auto()  # read all files, and check every open finding


class Precedent(NamedTuple):
    """A finding that a person with write access skipped in an earlier pull request, with their reason."""

    path: str
    title: str
    reason: str


@dataclass(frozen=True)
class History:
    """The earlier findings of a change, and the checkpoint of its last review."""

    records: tuple[TrackedFinding, ...] = ()
    checkpoint: Checkpoint | None = None
    precedents: Callable[[], Sequence[Precedent]] = tuple  # returns the newest first; the call may wait for GitHub

    @property
    def version(self) -> Version | None:
        """The version that was last reviewed, if there is one."""
        return self.checkpoint.version if self.checkpoint else None

    def with_nothing_read(self) -> Self:
        """Returns a copy that keeps the findings, but makes the next review read every file."""
        if self.checkpoint is None:
            return self
        return replace(self, checkpoint=replace(self.checkpoint, read=ReadBitmap()))
