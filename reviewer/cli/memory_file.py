"""The files under `.git/codex-review/diff`, each with the last review of one branch.

A file has three parts: a line with the format and a checksum of the rest, a line of JSON, and a git pack with the
uncommitted work that was read. It is only ever replaced whole, so two runs need no lock and nothing piles up in it.
"""

import contextlib
import hashlib
import json
import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import TypeAdapter

from reviewer.core.finding import Record
from reviewer.core.history import Checkpoint, ReadBits
from reviewer.storage import write_atomically

_FORMAT = b"codex-review diff 1"
KEPT_FILES = 30


@dataclass(frozen=True)
class StoredCheckpoint(Checkpoint):
    read: ReadBits

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> Self:
        return replace(cls(**vars(checkpoint)), read=ReadBits(checkpoint.read.packed))


@dataclass(frozen=True)
class Notes:
    records: tuple[Record, ...]
    checkpoint: StoredCheckpoint
    judging: str  # the digest of the settings under which the findings were judged
    raised_unseen: tuple[str, ...] = ()  # the findings about a file that the model was never shown


class Stored(NamedTuple):
    notes: Notes
    pack: bytes


def load(file: Path) -> Stored | None:
    """Returns None if the file is missing, damaged or of another format. That costs only a fresh reading."""
    try:
        seal, _, content = file.read_bytes().partition(b"\n")
        if seal != _seal(content):
            return None
        text, _, pack = content.partition(b"\n")
        return Stored(TypeAdapter(Notes).validate_python(json.loads(text)), pack)
    except (OSError, ValueError):
        return None


def save(file: Path, stored: Stored) -> None:
    text = json.dumps(asdict(stored.notes), default=lambda member: member.value)  # only enums are not JSON
    content = text.encode() + b"\n" + stored.pack
    write_atomically(file, _seal(content) + b"\n" + content)
    _drop_the_oldest(file.parent)


def _seal(content: bytes) -> bytes:
    return _FORMAT + b" " + hashlib.sha256(content).hexdigest().encode()


def _drop_the_oldest(folder: Path) -> None:
    with contextlib.suppress(FileNotFoundError):  # another run is doing the same
        for file in sorted(folder.iterdir(), key=os.path.getmtime, reverse=True)[KEPT_FILES:]:
            file.unlink()
