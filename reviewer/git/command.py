"""Runs git commands, and creates scratch repositories that none of the user's settings, hooks or attributes affect."""

import base64
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, TypeVar

from reviewer.support import process
from reviewer.support.errors import sanitize_message
from reviewer.support.mask import register_secret
from reviewer.support.retry import Deadline

T = TypeVar("T")
MAX_BLOB_BYTES = 20_000_000
BLOB_TOO_LARGE = f"it is larger than {MAX_BLOB_BYTES // 10**6} MB"
NO_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
_NO_SIDE_EFFECTS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false", "-c", "maintenance.auto=false")


class GitError(Exception):
    """A git command failed or timed out."""


class Entry(NamedTuple):
    """An entry of a git tree: its mode and its object id."""

    mode: str
    oid: str

    @property
    def is_file(self) -> bool:
        """Returns whether it is a regular file."""
        return self.mode.startswith("100")

    @property
    def is_blob(self) -> bool:
        """Returns whether git stores its content, as it does for a file or a symbolic link."""
        return self.is_file or self.is_link

    @property
    def is_executable(self) -> bool:
        """Returns whether it is an executable file."""
        return self.mode == "100755"

    @property
    def is_link(self) -> bool:
        """Returns whether it is a symbolic link."""
        return self.mode == "120000"

    @property
    def is_submodule(self) -> bool:
        """Returns whether it is a submodule."""
        return self.mode == "160000"


ABSENT = Entry("000000", "")


@dataclass(frozen=True)
class Git:
    """Runs git commands in one repository, with a fixed environment and deadline."""

    cwd: Path
    env: Mapping[str, str] = field(repr=False)
    deadline: Deadline
    options: tuple[str, ...] = ()  # These go before the name of every command.

    def __call__(self, *args: str, stdin: bytes = b"") -> bytes:
        """Runs a command and returns its output. Raises a `GitError` if it fails."""
        done = self.attempt(*args, stdin=stdin)
        if done.code and done.timed_out:
            raise GitError("git timed out")
        if done.code:
            raise GitError(sanitize_message(done.stderr))
        return done.stdout

    def attempt(
        self, *args: str, stdin: bytes = b"", seconds: float | None = None, max_bytes: int | None = None
    ) -> process.ProcessResult:
        """Runs a command that may fail.

        It is stopped at the deadline, after `seconds`, or after `max_bytes` of output.
        """
        command = ["git", *_NO_SIDE_EFFECTS, *self.options, *args]
        limit = self.deadline.left if seconds is None else min(seconds, self.deadline.left)
        try:
            return process.run(command, cwd=self.cwd, env=self.env, stdin=stdin, seconds=limit, max_bytes=max_bytes)
        except FileNotFoundError:
            raise GitError("git is not installed") from None

    def text(self, *args: str, stdin: bytes = b"") -> str:
        """Runs a command and returns its output as text, without the final newline."""
        return decode(self(*args, stdin=stdin)).removesuffix("\n")

    def fields(self, *args: str, stdin: bytes = b"") -> list[str]:
        """Runs a command that has the option `-z`, and returns the fields of its output."""
        return decode_path(self(*args, stdin=stdin)).split("\0")[:-1]

    def with_env(self, **more: str) -> "Git":
        """Returns a copy with these environment variables added."""
        return replace(self, env={**self.env, **more})

    def entries(self, tree: str) -> dict[str, Entry]:
        """Returns every file and folder below `tree`, by path."""
        entries = {}
        for row in self.fields("ls-tree", "-r", "-t", "-z", tree):
            meta, path = row.split("\t", 1)
            entries[path] = Entry(meta[:6], meta.rpartition(" ")[2])
        return entries

    def sizes(self, oids: Iterable[str]) -> dict[str, int]:
        """Returns the size of each of these objects that the repository has."""
        if not (request := encode_lines(oids)):
            return {}
        rows = [line.split() for line in self.text("cat-file", "--batch-check", stdin=request).split("\n")]
        return {row[0]: int(row[2]) for row in rows if len(row) == 3}

    def blobs(self, oids: Iterable[str]) -> dict[str, bytes]:
        """Returns the content of these objects. Check with `sizes` first that the repository has them."""
        if not (request := encode_lines(oids)):
            return {}
        data = self("cat-file", "--batch", stdin=request)
        contents = {}
        position = 0
        while position < len(data):
            start = data.index(b"\n", position) + 1
            oid, _, size = data[position:start].decode().split()
            contents[oid] = data[start : start + int(size)]
            position = start + int(size) + 1
        return contents

    def read_start(self, oid: str, size: int) -> bytes:
        """Returns the first `size` bytes of a blob, or nothing if the repository does not have it."""
        return self.attempt("cat-file", "blob", oid, max_bytes=size).stdout

    def write_blobs(self, contents: Sequence[bytes]) -> list[str]:
        """Stores each content as a blob, and returns the object ids."""
        if not contents:
            return []
        with tempfile.TemporaryDirectory() as folder:
            paths = []
            for number, content in enumerate(contents):
                paths.append(f"{folder}/{number}")
                Path(paths[-1]).write_bytes(content)
            return self.text("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=encode_lines(paths)).split()


def create_scratch_repository(folder: Path, deadline: Deadline, object_format: str = "sha1") -> Git:
    """Creates an empty bare repository in the new `folder`, isolated from the user's git configuration."""
    folder.mkdir()
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env = inherited | NO_SETTINGS | {"GIT_DIR": str(folder), "XDG_CONFIG_HOME": str(folder), "LC_ALL": "C"}
    git = Git(folder, env | {"GIT_LITERAL_PATHSPECS": "1"}, deadline)
    git("init", "-q", "--bare", "--template=", f"--object-format={object_format}")
    with (folder / "config").open("a") as config:
        config.write(f"[core]\nbigFileThreshold = {MAX_BLOB_BYTES}\n[fetch]\nunpackLimit = 1\n")
    return git


def auth_settings(url: str, token: str) -> list[tuple[str, str]]:
    """Returns the git settings that send the token to this repository and nowhere else."""
    encoded = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    register_secret(encoded)
    key = f"http.{url}.extraHeader"
    return [(key, ""), (key, f"Authorization: Basic {encoded}")]  # The empty value clears the user's own headers.


def with_settings(env: Mapping[str, str], settings: list[tuple[str, str]]) -> dict[str, str]:
    """Returns the environment with these git settings added, so that they are in no file and on no command line."""
    first = int(env.get("GIT_CONFIG_COUNT") or 0)
    added = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (key, value) in enumerate(settings, first):
        added[f"GIT_CONFIG_KEY_{number}"] = key
        added[f"GIT_CONFIG_VALUE_{number}"] = value
    return {**env, **added}


def encode_lines(items: Iterable[str]) -> bytes:
    """Encodes the items as the input of a git command, one on each line."""
    return "".join(f"{item}\n" for item in items).encode()


def batches(sized: Iterable[tuple[T, int]], limit: int) -> Iterator[list[T]]:
    """Groups items so that no more than `limit` bytes are in memory at once."""
    batch: list[T] = []
    total = 0
    for item, size in sized:
        if batch and total + size > limit:
            yield batch
            batch = []
            total = 0
        batch.append(item)
        total += size
    if batch:
        yield batch


def decode(data: bytes) -> str:
    """Decodes git's output, replacing bytes that are not UTF-8."""
    return data.decode(errors="replace")


def decode_path(data: bytes) -> str:
    """Decodes paths, escaping bytes that are not UTF-8.

    Two different names never give the same text. Otherwise one file would count as read when the other was.
    """
    return data.replace(rb"\x", rb"\x5cx").decode(errors="backslashreplace")
