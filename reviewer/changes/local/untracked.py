"""Decides which untracked files join a local change, and finds the user's secrets in untracked dotenv files."""

import contextlib
import os
from pathlib import Path

from reviewer.config.exclusions import Exclusions
from reviewer.domain.coverage import LeftOut, Unread
from reviewer.files.classify import BINARY, Edit, FileFacts, has_shebang, is_binary, reason_to_leave_out
from reviewer.files.paths import Secrecy, is_program, is_source_or_build_file, secrecy_by_name
from reviewer.files.secret_files import detect_secrecy, register_dotenv_secrets
from reviewer.git.command import BLOB_TOO_LARGE, MAX_BLOB_BYTES, Git, decode_path
from reviewer.support.mask import list_masked_labels, mask_private_keys
from reviewer.support.text import decode_file

_START_BYTES = 64_000
_SECRET = "untracked, and looks like a secret"
_NOT_SOURCE = "untracked, and not source code; include it with `git add -N`"


def classify_untracked(root: Path, path: str, excluded: Exclusions, *, is_from_writer: bool) -> LeftOut | Unread | None:
    """Returns why an untracked file stays out of the change, or None if it joins and is classified like any other.

    Only source code and build files join, and whatever the writer created. Other files, such as exports and notes, may
    be private. `path` is in the form that `os.fsdecode` returns.
    """
    shown = decode_path(os.fsencode(path))
    file = root / path
    if path.endswith("/"):
        return LeftOut(shown, "another repository")
    if shown in excluded:
        return LeftOut(shown, "excluded")
    start = _read_start(file)
    text = decode_file(start)
    is_code = is_program(path) or (has_shebang(text) and secrecy_by_name(path) is not Secrecy.DOTENV)
    if _looks_secret(path, text) and not is_code:  # Code is reviewed, with its keys masked.
        return LeftOut(shown, _SECRET)
    if is_binary(shown, start):
        return LeftOut(shown, BINARY)
    if not (is_from_writer or is_source_or_build_file(path)):
        return LeftOut(shown, _NOT_SOURCE)
    size = file.lstat().st_size
    if size < MAX_BLOB_BYTES:
        return None
    if reason := reason_to_leave_out(FileFacts(shown, content=start, edit=Edit.estimate(size, start))):
        return LeftOut(shown, reason)
    return Unread(shown, BLOB_TOO_LARGE, "too_large")


def _looks_secret(path: str, text: str) -> bool:
    """Returns whether the file has a secret file's name or contains a private key."""
    return detect_secrecy(path, text) not in (None, Secrecy.TEMPLATE) or mask_private_keys(text) != text


def register_local_secrets(git: Git) -> None:
    """Registers the passwords and keys in the user's untracked dotenv files, so that they are masked everywhere.

    Tracked files do not count, because the author of a branch could hide its code that way. `git` must run in the root
    of the work tree.
    """
    names = (":(glob,icase)**/.env*", ":(glob,icase)**/*.env", ":(glob).dev.vars")
    untracked = git("ls-files", "-z", "--others", "--exclude-standard", "--", *names)
    ignored = git("ls-files", "-z", "--others", "--exclude-standard", "--ignored", "--directory")
    for path in os.fsdecode(untracked + ignored).split("\0"):
        if secrecy_by_name(path) is Secrecy.DOTENV:
            register_dotenv_secrets(path, decode_file(_read_start(git.cwd / path)))


def describe_masked_secrets() -> list[str]:
    """Returns a note about the values from `register_local_secrets` that this run has masked, if it has masked any."""
    if labels := list_masked_labels():
        return [f"These local secrets also appear in the code, and were masked there: {', '.join(labels)}."]
    return []


def _read_start(file: Path) -> bytes:
    """Returns the first bytes of a file, or nothing if it is a link or cannot be opened."""
    with contextlib.suppress(OSError):
        if file.is_file() and not file.is_symlink():
            with file.open("rb") as content:
                return content.read(_START_BYTES)
    return b""
