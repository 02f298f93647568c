"""Keeps the temporary folder in which the writer works: a copy of the checkout's files, with secrets masked."""

import contextlib
import hashlib
import os
import re
import shutil
import stat
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from reviewer.config.exclusions import Exclusions
from reviewer.files.paths import looks_secret
from reviewer.files.secret_files import detect_secrecy
from reviewer.git.command import MAX_BLOB_BYTES
from reviewer.support.text import decode_file
from reviewer.writer.workspace.placeholders import Placeholders
from reviewer.writer.workspace.scratch_index import DiskFile, Stamp, find_disk_files, is_attributes_file, is_file

_SHEBANG = re.compile(rb"#!(?!\[)")  # `#![` starts an attribute in Rust
_COPY_TIME = 1_000_000_000  # long ago, so that any write changes a file's time, however coarse the disk's clock is


class _CopiedFile(NamedTuple):
    """What a file was like when it was copied."""

    source: Stamp  # of the file in the checkout
    stamp: Stamp  # of its copy
    digest: str


def writer_may_change(folder: Path, path: str) -> bool:
    """Returns True unless this file of the checkout, or of a copy, is a secret file or inside `.git`."""
    if path != path.encode(errors="replace").decode():  # the resume state cannot store a name that is not UTF-8
        return False
    if ".git" in path.casefold().split("/"):
        return False
    return not looks_secret(path) or detect_secrecy(path, decode_file(_read_content(folder, path))) is None


def files_visible_to_writer(root: Path, files: Iterable[DiskFile], excluded: Exclusions) -> Iterator[DiskFile]:
    """Yields those of the files that the writer may see. A symlink that leads out of the checkout is left out."""
    for file in files:
        if file.path in excluded or not writer_may_change(root, file.path):
            continue
        if file.is_link:
            target = Path(os.path.normpath(Path(file.path).parent / file.place.readlink()))
            if not target.is_absolute() and ".." not in target.parts:
                yield file
        elif file.stamp.size < MAX_BLOB_BYTES:
            yield file


class WriterCopy:
    """The files that the writer edits, in one folder for the whole run. No real secret is ever written there."""

    def __init__(self, folder: Path, root: Path) -> None:
        """Takes a folder that does not exist yet, and the root of the checkout."""
        self.folder = folder
        self._root = root
        self._placeholders = Placeholders()
        self._copied: dict[str, _CopiedFile] = {}

    @property
    def original_paths(self) -> Collection[str]:
        """The files that were there when the turn began."""
        return self._copied.keys()

    def update(self, paths: Iterable[str], excluded: Exclusions, uncommitted: Collection[str]) -> None:
        """Makes the folder hold those of the checkout's `paths` that the writer may see, and nothing else.

        Only the files that have changed on either side are read again. The `uncommitted` ones always are, because
        they may have changed twice within one tick of the disk's clock.
        """
        sources = {file.path: file for file in find_disk_files(self._root, paths)}
        previous = self._copied
        self._copied = {}
        for file in self._list_files():
            copied = previous.get(file.path)
            source = sources.get(file.path)
            is_unchanged = copied and source and (copied.source, copied.stamp) == (source.stamp, file.stamp)
            if copied and is_unchanged and file.path not in uncommitted and file.path not in excluded:
                self._copied[file.path] = copied
            else:
                file.place.unlink()
        _remove_empty_folders(self.folder)
        for path in previous.keys() - self._copied.keys():
            self._placeholders.forget(path)

        outdated = [file for file in sources.values() if file.path not in self._copied]
        visible = list(files_visible_to_writer(self._root, outdated, excluded))
        for parent in {"", *(file.path.rpartition("/")[0] for file in visible)}:
            (self.folder / parent).mkdir(parents=True, exist_ok=True)
        copies = [copied for file in visible if (copied := self._copy_in(file))]
        # The keys are the disk's spelling of each path, which on macOS may not be git's.
        by_inode = {copied.stamp.inode: copied for copied in (*self._copied.values(), *copies)}
        files = [file for file in self._list_files() if file.stamp.inode in by_inode]
        self._copied = {file.path: by_inode[file.stamp.inode] for file in files}

    def edited_paths(self) -> set[str]:
        """Returns the paths that were added, changed or deleted."""
        present = {file.path: file for file in self._list_files()}
        edited = self._copied.keys() - present.keys()
        for path, file in present.items():
            copied = self._copied.get(path)
            if not copied or (file.stamp != copied.stamp and _digest(file) != copied.digest):
                edited.add(path)
        return edited

    def find_moved(self, edited: Collection[str]) -> set[str]:
        """Returns the new files among `edited` that have the name or the content of a deleted one."""
        present = {file.path: file for file in find_disk_files(self.folder, edited)}
        gone = (self._copied.keys() & edited) - present.keys()
        names = {Path(path).name for path in gone}
        digests = {self._copied[path].digest for path in gone}
        new = present.keys() - self._copied.keys()
        return {path for path in new if Path(path).name in names or _digest(present[path]) in digests}

    def export(self, paths: Collection[str], target: Path) -> list[str]:
        """Writes these edited files to the folder `target`, with their real secrets. A new script becomes executable.

        Returns the files in which a mask is left where a secret belongs.
        """
        contents = self._placeholders.restore({path: _read_content(self.folder, path) for path in paths})
        created = set(paths) - self._copied.keys() - self.find_moved(paths)
        attributes = {path for path in self._copied if is_attributes_file(path)}  # they say how git stores the files
        for file in find_disk_files(self.folder, {*paths, *attributes}):
            exported = target / file.path
            exported.parent.mkdir(parents=True, exist_ok=True)
            if file.is_link or file.path not in contents:
                shutil.copy(file.place, exported, follow_symlinks=False)
                continue
            exported.write_bytes(contents[file.path])
            mode = stat.S_IMODE(file.stamp.mode)
            if file.path in created and _SHEBANG.match(contents[file.path]):
                mode |= stat.S_IXUSR | (mode & 0o044) >> 2  # whoever may read it may run it
            exported.chmod(mode)
        return self._placeholders.find_still_masked(contents, lambda path: _read_content(self._root, path))

    def emptied_folders(self, edited: Iterable[str]) -> set[str]:
        """Returns the folders that held one of the `edited` files before the turn, and hold no file now."""
        folders = {str(parent) for path in self._copied.keys() & edited for parent in Path(path).parents[:-1]}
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
            return any(file in (self.folder / old, *(self.folder / old).parents) for old in self._copied)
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

    def _copy_in(self, file: DiskFile) -> _CopiedFile | None:
        target = self.folder / file.path
        if file.is_link:
            target.symlink_to(file.place.readlink())
            digest = _digest(file)
        elif (content := self._placeholders.hide(file.path, file.place.read_bytes())) is not None:
            target.write_bytes(content)
            target.chmod(stat.S_IMODE(file.stamp.mode))
            os.utime(target, (_COPY_TIME, _COPY_TIME))
            digest = _digest_content(file.stamp.mode, content)
        else:
            return None
        return _CopiedFile(file.stamp, Stamp.from_status(target.lstat()), digest)

    def _resolve_inside(self, path: str) -> Path | None:
        """Returns the absolute path, or None if it leads out of the copy or is the copy itself."""
        if "\0" in path:
            return None
        named = Path(os.path.normpath(self.folder / path))
        goes_through_link = Path(os.path.realpath(named.parent)) != named.parent
        if goes_through_link or self.folder not in named.parents:
            return None
        return named

    def _list_files(self) -> list[DiskFile]:
        paths = []
        for folder, folders, files in os.walk(self.folder):
            inside = os.path.relpath(folder, self.folder)
            paths += [f"{inside}/{name}".removeprefix("./") for name in (*folders, *files)]
        return list(find_disk_files(self.folder, paths))


def _remove_empty_folders(root: Path) -> None:
    for folder, _, files in os.walk(root, topdown=False):
        if not files:
            with contextlib.suppress(OSError):  # it still has other folders
                Path(folder).rmdir()


def _is_same_file(first: Path, second: Path) -> bool:
    """Returns True if both paths name one file, as after a change of letter case on macOS."""
    return first.exists() and second.exists() and first.samefile(second)


def _digest(file: DiskFile) -> str:
    if file.is_link:
        return f"link {file.place.readlink()}"
    if file.stamp.size > 2 * MAX_BLOB_BYTES:  # it cannot be one that was copied, and may not fit in memory
        return "large"
    return _digest_content(file.stamp.mode, file.place.read_bytes())


def _digest_content(mode: int, content: bytes) -> str:
    return f"{mode & stat.S_IXUSR} {hashlib.sha256(content).hexdigest()}"


def _read_content(folder: Path, path: str) -> bytes:
    """Returns a file's bytes. A missing file or a symlink, which is never followed, gives none."""
    if not is_file(folder, path) or (folder / path).is_symlink():
        return b""
    return (folder / path).read_bytes()
