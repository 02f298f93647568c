"""Provides private git indexes, in which trees are built without touching the user's own index."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from reviewer.git.command import Entry, Git

# A split index would write its shared part into the user's repository, and `safecrlf` would refuse some files.
_INDEX_OPTIONS = ("-c", "core.splitIndex=false", "-c", "core.safecrlf=false")


class PrivateIndex(NamedTuple):
    """A temporary index file, with a `Git` that uses it."""

    git: Git
    file: Path


@contextlib.contextmanager
def private_index(git: Git, copy_of: Path | None = None) -> Iterator[PrivateIndex]:
    """Creates a temporary index. It starts as a copy of the file `copy_of` if that exists, and empty otherwise."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "index")
        if copy_of and copy_of.exists():
            shutil.copy2(copy_of, file)  # This keeps the file's time, by which git recognises stale entries.
        yield PrivateIndex(use_index(git, file), file)


def use_index(git: Git, file: Path) -> Git:
    """Returns a `Git` that reads and writes this index file instead of the repository's own."""
    return replace(git.with_env(GIT_INDEX_FILE=str(file)), options=_INDEX_OPTIONS)


def add_entries(git: Git, entries: Mapping[str, Entry]) -> None:
    """Puts these entries into the index, by path. Their content need not be in the repository."""
    rows = [f"{entry.mode} {entry.oid}\t{path}\0" for path, entry in entries.items()]
    git("update-index", "-z", "--index-info", stdin="".join(rows).encode())


def add_files(git: Git, paths: Iterable[str]) -> None:
    """Stores these files of the work tree and puts them into the index."""
    git("update-index", "--add", "--replace", "-z", "--stdin", stdin=join_with_nul(paths))


def join_with_nul(rows: Iterable[str]) -> bytes:
    """Encodes rows that hold file system paths as the input of a git command that is run with `-z`."""
    return b"".join(os.fsencode(row) + b"\0" for row in rows)
