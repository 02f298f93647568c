"""The folder in which the writer works: some of the checkout's files, with the secrets in them masked."""

import hashlib
import os
import re
import secrets
import shutil
import stat
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from reviewer.core.exclusions import Excluded
from reviewer.core.mask import MASK, mask
from reviewer.core.paths import looks_secret
from reviewer.core.secret_files import mask_values, secrecy_in
from reviewer.core.text import decode_file
from reviewer.git.command import MAX_BLOB_BYTES
from reviewer.handoff.store import FoundFile, files_among, is_file

_OPENING = MASK.removesuffix("]").encode()
_PLACEHOLDER = re.compile(re.escape(_OPENING) + rb" [0-9a-f]{8}\]")


class _Hidden(NamedTuple):
    path: str
    value: bytes


def may_change(folder: Path, path: str) -> bool:
    """Whether this file of the checkout, or of a copy, may be the writer's."""
    if path != path.encode(errors="replace").decode():  # the notes cannot hold a name that is not text
        return False
    if ".git" in path.casefold().split("/"):
        return False
    return not looks_secret(path) or secrecy_in(path, decode_file(_content(folder, path))) is None


def within_reach(root: Path, paths: Iterable[str], excluded: Excluded) -> Iterator[FoundFile]:
    """The files that the writer may see. A link that leads out of the checkout is not among them."""
    for file in files_among(root, paths):
        if file.path in excluded or not may_change(root, file.path):
            continue
        if file.is_link:
            target = Path(os.path.normpath(Path(file.path).parent / file.place.readlink()))
            if not target.is_absolute() and ".." not in target.parts:
                yield file
        elif file.size < MAX_BLOB_BYTES:
            yield file


class Copy:
    def __init__(self, folder: Path, root: Path, files: Sequence[FoundFile]) -> None:
        """Fills the empty `folder` with these files of the checkout at `root`."""
        self.folder, self._root = folder, root
        self._hidden: dict[bytes, _Hidden] = {}  # by placeholder
        for parent in {file.path.rpartition("/")[0] for file in files}:
            (folder / parent).mkdir(parents=True, exist_ok=True)
        for file in files:
            self._put(file)
        self._at_first = self._digests()  # by the disk's spelling of each path, which on macOS need not be git's
        self.paths = frozenset(self._at_first)  # before the writer's turn

    def edited(self) -> set[str]:
        """The paths that are new, changed or gone."""
        return {path for path, _ in self._at_first.items() ^ self._digests().items()}

    def moved(self, new_paths: Iterable[str]) -> set[str]:
        """Those of the new paths that have the name or the content of a file that is gone."""
        now = self._digests()
        gone = self._at_first.keys() - now.keys()
        names, digests = {Path(path).name for path in gone}, {self._at_first[path] for path in gone}
        return {path for path in new_paths if Path(path).name in names or now.get(path) in digests}

    def emptied_folders(self, edited: Iterable[str]) -> set[str]:
        """The folders that had one of these files before the turn, and have none at all now."""
        folders = {str(parent) for path in self.paths.intersection(edited) for parent in Path(path).parents[:-1]}
        emptied = set()
        for folder in folders:
            if not any(files for _, _, files in os.walk(self.folder / folder)):
                emptied.add(folder)
        return emptied

    def delete(self, path: str) -> bool:
        """A file or a folder. Returns False if the path is not one of the copy's."""
        file = self._inside(path)
        if file is None:
            return False
        if file.is_dir() and not file.is_symlink():
            shutil.rmtree(file)
        elif os.path.lexists(file):
            file.unlink()
        else:  # the writer may have deleted it by itself
            return any(file in (self.folder / old, *(self.folder / old).parents) for old in self._at_first)
        return True

    def rename(self, old_path: str, new_path: str) -> bool:
        """Returns False if that would leave the copy, or overwrite something."""
        old, new = self._inside(old_path), self._inside(new_path)
        if old is None or new is None:
            return False
        if not os.path.lexists(old):  # the writer may have renamed it by itself
            return os.path.lexists(new)
        if os.path.lexists(new) and not (new.exists() and old.exists() and new.samefile(old)):
            return False
        try:
            new.parent.mkdir(parents=True, exist_ok=True)
            old.rename(new)
        except OSError:
            return False
        return True

    def unmask(self, paths: Iterable[str]) -> list[str]:
        """Puts the real values back. Returns the files that are left with a mask which the checkout's lack."""
        contents = {path: _content(self.folder, path) for path in paths}
        spoiled, a_secret_is_gone = [], False
        for placeholder, hidden in self._hidden.items():
            if hidden.path in contents and not any(placeholder in content for content in contents.values()):
                a_secret_is_gone = True  # its line may have been typed anew in another file
        for path, content in contents.items():
            restored = content
            for placeholder in set(_PLACEHOLDER.findall(content)) & self._hidden.keys():
                origin, value = self._hidden[placeholder]
                has_moved = origin in contents and placeholder not in contents[origin]
                if origin == path or has_moved:  # a secret may move, but not spread
                    restored = restored.replace(placeholder, value)
            if restored != content:
                (self.folder / path).write_bytes(restored)
            held_a_secret = any(hidden.path == path for hidden in self._hidden.values())
            has_more_masks = restored.count(_OPENING) > _content(self._root, path).count(_OPENING)
            if has_more_masks and (held_a_secret or a_secret_is_gone or _PLACEHOLDER.search(restored)):
                spoiled.append(path)
        return spoiled

    def _put(self, file: FoundFile) -> None:
        target = self.folder / file.path
        if file.is_link:
            target.symlink_to(file.place.readlink())
        elif (content := self._masked(file.path, file.place.read_bytes())) is not None:
            target.write_bytes(content)
            target.chmod(stat.S_IMODE(file.mode))

    def _masked(self, path: str, content: bytes) -> bytes | None:
        """None if it holds a secret that could not be put back byte for byte."""
        text = decode_file(content)
        masked = mask(text)
        if secrecy := secrecy_in(path, text):  # such as `.env.example`, where a real value may have been left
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
        """One placeholder stands for all from the line's first secret to its last."""
        if real == shown:
            return real
        before, after = shown.partition(MASK)[0], shown.rpartition(MASK)[2]
        if not (real.startswith(before) and real.endswith(after)):
            before = after = ""
        placeholder = f"{_OPENING.decode()} {secrets.token_hex(4)}]"
        self._hidden[placeholder.encode()] = _Hidden(path, real.removeprefix(before).removesuffix(after).encode())
        return f"{before}{placeholder}{after}"

    def _inside(self, path: str) -> Path | None:
        """None if the path leads out of the copy, or is the copy itself."""
        if "\0" in path:
            return None
        named = Path(os.path.normpath(self.folder / path))
        if self.folder not in named.parents or Path(os.path.realpath(named.parent)) != named.parent:
            return None
        return named

    def _digests(self) -> dict[str, str]:
        paths = []
        for folder, folders, files in os.walk(self.folder):
            inside = os.path.relpath(folder, self.folder)
            paths += [f"{inside}/{name}".removeprefix("./") for name in (*folders, *files)]
        return {file.path: _digest(file) for file in files_among(self.folder, paths)}


def _digest(file: FoundFile) -> str:
    if file.is_link:
        return f"link {file.place.readlink()}"
    if file.size > 2 * MAX_BLOB_BYTES:  # too large to be one that was copied, and perhaps to be read at once
        return "large"
    return f"{file.mode & stat.S_IXUSR} {hashlib.sha256(file.place.read_bytes()).hexdigest()}"


def _content(folder: Path, path: str) -> bytes:
    """Nothing for a link, which is never followed."""
    if not is_file(folder, path) or (folder / path).is_symlink():
        return b""
    return (folder / path).read_bytes()
