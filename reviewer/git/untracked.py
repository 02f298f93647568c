"""The files in a work tree that git does not track: which join the change, and which hold the user's secrets."""

import contextlib
import os
from pathlib import Path

from reviewer.core import kinds
from reviewer.core.coverage import LeftOut, Unread
from reviewer.core.exclusions import Excluded
from reviewer.core.kinds import Edit, FileFacts, has_shebang, reason_to_leave_out
from reviewer.core.mask import keep_secret, mask_private_keys
from reviewer.core.paths import Secrecy, is_program, secrecy_of
from reviewer.core.secret_files import secrecy_in, secret_values
from reviewer.core.text import decode_file
from reviewer.git.command import BLOB_TOO_LARGE, MAX_BLOB_BYTES, Git, decode_path

_START_BYTES = 64_000
_SECRET = "untracked, and looks like a secret"


def classify_untracked(root: Path, path: str, excluded: Excluded) -> LeftOut | Unread | None:
    """None if the file joins the change, where it is classified like any other. `path` is as `os.fsdecode` gives it."""
    shown, file = decode_path(os.fsencode(path)), root / path
    if path.endswith("/"):
        return LeftOut(shown, "another repository")
    if shown in excluded:
        return LeftOut(shown, "excluded")
    start = _start(file)
    is_code = is_program(path) or (has_shebang(decode_file(start)) and secrecy_of(path) is not Secrecy.DOTENV)
    if held_back(root, path) and not is_code:  # code is read, with its key masked
        return LeftOut(shown, _SECRET)
    if kinds.is_binary(shown, start):
        return LeftOut(shown, kinds.BINARY)
    size = file.lstat().st_size
    if size < MAX_BLOB_BYTES:
        return None
    if reason := reason_to_leave_out(FileFacts(shown, content=start, edit=Edit.of_unread(size, start))):
        return LeftOut(shown, reason)
    return Unread(shown, BLOB_TOO_LARGE, "too_large")


def held_back(root: Path, path: str) -> str | None:
    """Why an untracked file must not be committed."""
    if path.endswith("/"):
        return "another repository"
    text = decode_file(_start(root / path))
    if secrecy_in(path, text) not in (None, Secrecy.TEMPLATE) or mask_private_keys(text) != text:
        return _SECRET
    return None


def keep_local_secrets(git: Git) -> None:
    """Has the mask hide the passwords and keys of the user's own dotenv files, wherever else they turn up.

    Tracked files do not count: whoever wrote a branch could hide its code that way. `git` runs in the work tree's root.
    """
    names = (":(glob,icase)**/.env*", ":(glob,icase)**/*.env", ":(glob).dev.vars")
    untracked = git("ls-files", "-z", "--others", "--exclude-standard", "--", *names)
    ignored = git("ls-files", "-z", "--others", "--exclude-standard", "--ignored", "--directory")
    for path in map(os.fsdecode, (untracked + ignored).split(b"\0")):
        if secrecy_of(path) is Secrecy.DOTENV:
            for value in secret_values(decode_file(_start(git.cwd / path))):
                keep_secret(value)


def _start(file: Path) -> bytes:
    """Nothing for a link, which is never followed, or for what cannot be opened."""
    with contextlib.suppress(OSError):
        if file.is_file() and not file.is_symlink():
            with file.open("rb") as content:
                return content.read(_START_BYTES)
    return b""
