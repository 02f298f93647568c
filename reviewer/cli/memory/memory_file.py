"""Reads and writes the files in `.git/codex-review/diff`. Each holds the last review of a branch in one scope.

A file has three parts: a header line with the format and a checksum of the rest, a line of JSON, and a git pack with
the uncommitted work that was reviewed. A file is always replaced whole, so concurrent runs need no lock.

The JSON keys are the field names of the dataclasses, so renaming a field changes the format.
"""

import contextlib
import hashlib
import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import TypeAdapter

from reviewer.domain.decision import Decision
from reviewer.domain.finding import TrackedFinding
from reviewer.domain.history import Checkpoint, ReadBitmap
from reviewer.support.storage import write_atomically

_FORMAT = b"codex-review diff 1"
FOLDER = "diff"
MAX_FILES = 30


@dataclass(frozen=True)
class StoredCheckpoint(Checkpoint):
    """Represents a checkpoint whose set of reviewed files is in a form that can be written as JSON."""

    read: ReadBitmap

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Self:
        """Converts a checkpoint for storage."""
        return replace(cls(**vars(checkpoint)), read=ReadBitmap(checkpoint.read.packed))


@dataclass(frozen=True)
class StoredReview:
    """Holds the JSON part of a file: the findings, and what was reviewed with which settings."""

    records: tuple[TrackedFinding, ...]
    checkpoint: StoredCheckpoint
    judging: str  # A digest of the engine and verification settings, and of `--task`.
    raised_unseen: tuple[str, ...] = ()  # The ids of findings about files that the model was not shown.
    branch: str | None = None  # Release 0.2.0 did not store it.
    exclusions: str = ""  # A digest of the exclusions.


@dataclass(frozen=True)
class StoredDismissal:
    """Holds a finding of a stored review that `dismiss` has skipped. See `Dismissals`."""

    record: TrackedFinding
    decision: Decision
    exclusions: str  # The digest of the exclusions with which the finding was reported.


class MemoryFile(NamedTuple):
    """Holds the contents of one file."""

    review: StoredReview
    pack: bytes


def load(file: Path) -> MemoryFile | None:
    """Reads a file. Returns None if it is missing, damaged or in another format, which only causes a full review."""
    try:
        header, _, content = file.read_bytes().partition(b"\n")
        if header != _build_header(content):
            return None
        text, _, pack = content.partition(b"\n")
        return MemoryFile(TypeAdapter(StoredReview).validate_python(json.loads(text)), pack)
    except (OSError, ValueError):
        return None


def save(file: Path, stored: MemoryFile) -> None:
    """Replaces a file atomically, and deletes the oldest files in its folder if there are too many."""
    content = to_json(stored.review) + b"\n" + stored.pack
    write_atomically(file, _build_header(content) + b"\n" + content)
    for old_file in list_newest_first(file.parent)[MAX_FILES:]:
        old_file.unlink(missing_ok=True)


def to_json(value: StoredReview | StoredDismissal) -> bytes:
    """Returns one line of JSON, in which enums are stored by value."""
    return json.dumps(asdict(value), default=lambda member: member.value).encode()


def digest(*values: object) -> str:
    """Returns a short hash of the values. It names stored files, so it must not change."""
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:24]


def _build_header(content: bytes) -> bytes:
    return _FORMAT + b" " + hashlib.sha256(content).hexdigest().encode()


def list_newest_first(folder: Path) -> list[Path]:
    """Returns the files in a folder, which need not exist."""
    times = {}
    for file in folder.glob("*"):
        with contextlib.suppress(FileNotFoundError):  # Another run may be deleting it.
            times[file] = file.stat().st_mtime
    return sorted(times, key=times.__getitem__, reverse=True)
