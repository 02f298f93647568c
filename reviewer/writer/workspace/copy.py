"""Makes the temporary folder in which the writer works: a copy of the checkout's files, with secrets masked."""

import hashlib
import os
import re
import secrets
import shutil
import stat
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from reviewer.config.exclusions import Exclusions
from reviewer.files.paths import looks_secret
from reviewer.files.secret_files import detect_secrecy, mask_values
from reviewer.git.command import MAX_BLOB_BYTES
from reviewer.support.mask import MASK, mask
from reviewer.support.text import decode_file
from reviewer.writer.workspace.scratch_index import DiskFile, find_disk_files, is_file

_MASK_PREFIX = MASK.removesuffix("]").encode()
_PLACEHOLDER = re.compile(re.escape(_MASK_PREFIX) + rb" [0-9a-f]{8}\]")


class _MaskedSecret(NamedTuple):
    """The real text behind a placeholder, and the file that it came from."""

    path: str
    value: bytes


def writer_may_change(folder: Path, path: str) -> bool:
    """Returns True unless this file of the checkout, or of a copy, is a secret file or inside `.git`."""
    if path != path.encode(errors="replace").decode():  # the resume state cannot store a name that is not UTF-8
        return False
    if ".git" in path.casefold().split("/"):
        return False
    return not looks_secret(path) or detect_secrecy(path, decode_file(_read_content(folder, path))) is None


def files_visible_to_writer(root: Path, paths: Iterable[str], excluded: Exclusions) -> Iterator[DiskFile]:
    """Yields the files that the writer may see. A symlink that leads out of the checkout is left out."""
    for file in find_disk_files(root, paths):
        if file.path in excluded or not writer_may_change(root, file.path):
            continue
        if file.is_link:
            target = Path(os.path.normpath(Path(file.path).parent / file.place.readlink()))
            if not target.is_absolute() and ".." not in target.parts:
                yield file
        elif file.size < MAX_BLOB_BYTES:
            yield file


class WriterCopy:
    """The files that the writer edits during one turn. Each secret in them is replaced by a placeholder."""

    def __init__(self, folder: Path, root: Path, files: Sequence[DiskFile]) -> None:
        """Fills the empty `folder` with these files of the checkout at `root`."""
        self.folder = folder
        self._root = root
        self._secrets: dict[bytes, _MaskedSecret] = {}  # by placeholder
        for parent in {file.path.rpartition("/")[0] for file in files}:
            (folder / parent).mkdir(parents=True, exist_ok=True)
        for file in files:
            self._copy_in(file)
        self._original_digests = self._read_digests()  # keyed by the disk's spelling, which on macOS may not be git's
        self.original_paths = frozenset(self._original_digests)  # before the writer's turn

    def edited_paths(self) -> set[str]:
        """Returns the paths that were added, changed or deleted."""
        return {path for path, _ in self._original_digests.items() ^ self._read_digests().items()}

    def find_moved(self, new_paths: Iterable[str]) -> set[str]:
        """Returns those of the new paths that have the name or the content of a deleted file."""
        current = self._read_digests()
        gone = self._original_digests.keys() - current.keys()
        names = {Path(path).name for path in gone}
        digests = {self._original_digests[path] for path in gone}
        return {path for path in new_paths if Path(path).name in names or current.get(path) in digests}

    def emptied_folders(self, edited: Iterable[str]) -> set[str]:
        """Returns the folders that held one of the `edited` files before the turn, and hold no file now."""
        folders = {
            str(parent) for path in self.original_paths.intersection(edited) for parent in Path(path).parents[:-1]
        }
        emptied = set()
        for folder in folders:
            if not any(files for _, _, files in os.walk(self.folder / folder)):
                emptied.add(folder)
        return emptied

    def delete(self, path: str) -> bool:
        """Deletes a file or a folder. Returns False if the path is not in the copy."""
        file = self._resolve_inside(path)
        if file is None:
            return False
        if file.is_dir() and not file.is_symlink():
            shutil.rmtree(file)
        elif os.path.lexists(file):
            file.unlink()
        else:  # the writer may have deleted it by itself
            return any(file in (self.folder / old, *(self.folder / old).parents) for old in self._original_digests)
        return True

    def rename(self, old_path: str, new_path: str) -> bool:
        """Renames a file or a folder. Returns False if that would leave the copy or overwrite something."""
        old = self._resolve_inside(old_path)
        new = self._resolve_inside(new_path)
        if old is None or new is None:
            return False
        if not os.path.lexists(old):  # the writer may have renamed it by itself
            return os.path.lexists(new)
        if os.path.lexists(new) and not _is_same_file(old, new):
            return False
        try:
            new.parent.mkdir(parents=True, exist_ok=True)
            old.rename(new)
        except OSError:
            return False
        return True

    def unmask(self, paths: Iterable[str]) -> list[str]:
        """Puts the real secrets back. Returns the files in which a mask is left where a secret belongs."""
        contents = {path: _read_content(self.folder, path) for path in paths}
        still_masked = []
        a_secret_is_gone = False
        for placeholder, secret in self._secrets.items():
            if secret.path in contents and all(placeholder not in content for content in contents.values()):
                a_secret_is_gone = True  # the writer may have retyped its line in another file
        for path, content in contents.items():
            restored = content
            for placeholder in set(_PLACEHOLDER.findall(content)) & self._secrets.keys():
                origin, value = self._secrets[placeholder]
                has_moved = origin in contents and placeholder not in contents[origin]
                if origin == path or has_moved:  # a secret may be moved, but not copied
                    restored = restored.replace(placeholder, value)
            if restored != content:
                (self.folder / path).write_bytes(restored)
            held_a_secret = any(secret.path == path for secret in self._secrets.values())
            has_more_masks = restored.count(_MASK_PREFIX) > _read_content(self._root, path).count(_MASK_PREFIX)
            if has_more_masks and (held_a_secret or a_secret_is_gone or _PLACEHOLDER.search(restored)):
                still_masked.append(path)
        return still_masked

    def _copy_in(self, file: DiskFile) -> None:
        target = self.folder / file.path
        if file.is_link:
            target.symlink_to(file.place.readlink())
        elif (content := self._mask_content(file.path, file.place.read_bytes())) is not None:
            target.write_bytes(content)
            target.chmod(stat.S_IMODE(file.mode))

    def _mask_content(self, path: str, content: bytes) -> bytes | None:
        """Returns the content with placeholders, or None if a secret in it could not be restored byte for byte."""
        text = decode_file(content)
        masked = mask(text)
        if secrecy := detect_secrecy(path, text):  # such as `.env.example`, where a real value may have been left
            masked = mask_values(masked, secrecy)
        if masked == text:
            return content
        if not content.endswith(text.encode()):  # it is not UTF-8
            return None
        lines = []
        for real, shown in zip(text.split("\n"), masked.split("\n"), strict=True):
            lines.append(self._with_placeholder(path, real, shown))
        return content.removesuffix(text.encode()) + "\n".join(lines).encode()

    def _with_placeholder(self, path: str, real: str, shown: str) -> str:
        """Replaces everything from the line's first secret to its last with one placeholder."""
        if real == shown:
            return real
        before = shown.partition(MASK)[0]
        after = shown.rpartition(MASK)[2]
        if not (real.startswith(before) and real.endswith(after)):
            before = ""
            after = ""
        placeholder = f"{_MASK_PREFIX.decode()} {secrets.token_hex(4)}]"
        self._secrets[placeholder.encode()] = _MaskedSecret(
            path, real.removeprefix(before).removesuffix(after).encode()
        )
        return f"{before}{placeholder}{after}"

    def _resolve_inside(self, path: str) -> Path | None:
        """Returns the absolute path, or None if it leads out of the copy or is the copy itself."""
        if "\0" in path:
            return None
        named = Path(os.path.normpath(self.folder / path))
        goes_through_link = Path(os.path.realpath(named.parent)) != named.parent
        if goes_through_link or self.folder not in named.parents:
            return None
        return named

    def _read_digests(self) -> dict[str, str]:
        paths = []
        for folder, folders, files in os.walk(self.folder):
            inside = os.path.relpath(folder, self.folder)
            paths += [f"{inside}/{name}".removeprefix("./") for name in (*folders, *files)]
        return {file.path: _digest(file) for file in find_disk_files(self.folder, paths)}


def _is_same_file(first: Path, second: Path) -> bool:
    """Returns True if both paths name one file, as after a change of letter case on macOS."""
    return first.exists() and second.exists() and first.samefile(second)


def _digest(file: DiskFile) -> str:
    if file.is_link:
        return f"link {file.place.readlink()}"
    if file.size > 2 * MAX_BLOB_BYTES:  # it cannot be one that was copied, and may not fit in memory
        return "large"
    return f"{file.mode & stat.S_IXUSR} {hashlib.sha256(file.place.read_bytes()).hexdigest()}"


def _read_content(folder: Path, path: str) -> bytes:
    """Returns a file's bytes. A missing file or a symlink, which is never followed, gives none."""
    if not is_file(folder, path) or (folder / path).is_symlink():
        return b""
    return (folder / path).read_bytes()
