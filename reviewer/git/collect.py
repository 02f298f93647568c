"""Opens each changed file, and says whether it is reviewable, left out or unreadable."""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from reviewer.core import kinds
from reviewer.core.change import FileChange, Hunk
from reviewer.core.coverage import LeftOut, Unread
from reviewer.core.errors import ReviewError, TooLargeError
from reviewer.core.kinds import Edit, FileFacts, reason_to_leave_out
from reviewer.core.names import Names, left_out
from reviewer.core.patch import MAX_PATCH_BYTES, oversized, parse_patch, shown_hunks
from reviewer.core.sorting import Classified
from reviewer.core.view import View, is_notebook, view_of
from reviewer.git.command import ABSENT, BLOB_TOO_LARGE, MAX_BLOB_BYTES, Entry, Git, GitError, batches, decode
from reviewer.git.deltas import Delta, patches

_BATCH_BYTES = 8_000_000
_UNCHANGED_LINE = re.compile(rb"\n [^\n]*")


class _Side(NamedTuple):
    """A file before or after the change."""

    size: int = 0
    content: bytes = b""  # only the start of a file that is over the limit


class _Text(NamedTuple):
    """A file whose two sides are to be compared."""

    delta: Delta
    old: View
    new: View
    facts: FileFacts


@dataclass(frozen=True)
class Classifier:
    git: Git
    names: Names
    bring: Callable[[Iterable[str]], None]  # fetches those of these objects that are not here

    def classify(self, deltas: Sequence[Delta]) -> Iterator[Classified]:
        to_open = []
        for delta in deltas:
            if ruled_out := self.names.ruled_out(delta):
                yield ruled_out
            elif self.names.arrives_unread(delta):
                to_open.append(delta._replace(status="added", old=ABSENT))
            elif delta.old.oid == delta.new.oid:
                yield _file(delta)
            else:
                to_open.append(delta)
        sizes = self.git.sizes(_blobs(to_open))
        weights = []
        for delta in to_open:
            weights.append((delta, sum(sizes.get(oid, 0) for oid in delta.blobs)))
        for batch in batches(weights, _BATCH_BYTES):
            yield from self._classify_batch(batch, sizes)

    def _classify_batch(self, deltas: Sequence[Delta], sizes: Mapping[str, int]) -> Iterator[Classified]:
        sides = self._load(_blobs(deltas), sizes)
        texts = []
        for delta in deltas:
            opened = self._open(delta, sides)
            if isinstance(opened, _Text):
                texts.append(opened)
            else:
                yield opened
        for text, patch in zip(texts, patches(self.git, list(map(_to_compare, texts))), strict=True):
            yield _from_patch(text, patch)

    def _load(self, oids: Iterable[str], sizes: Mapping[str, int]) -> dict[str, _Side]:
        sides, small = {}, []
        for oid in sizes.keys() & set(oids):
            if sizes[oid] < MAX_BLOB_BYTES:
                small.append(oid)
            else:
                sides[oid] = _Side(sizes[oid], self.git.start_of(oid, kinds.SAMPLE_BYTES))
        for oid, content in self.git.blobs(small).items():
            sides[oid] = _Side(len(content), content)
        return sides

    def _open(self, delta: Delta, sides: Mapping[str, _Side]) -> _Text | LeftOut | Unread:
        """Returns the two texts to compare, unless the file's content or size already rules out a review."""
        latest = _side(delta.latest, sides)
        if latest is None:
            return _without_content(delta)
        old = _side(delta.old, sides)
        new = _side(delta.new, sides)
        previous = old.content if old and delta.old.is_file else b""
        facts = FileFacts(delta.path, content=latest.content, previous=previous)
        if left_out_file := _leave_out(delta, facts):
            return left_out_file
        old = old or self._fetched(delta.old)  # It was not fetched earlier if its name suggested a lock or binary file.
        if old is None or new is None:
            return _without_content(delta)
        if delta.old.is_file and reason_to_leave_out(FileFacts(delta.old_path, content=old.content)):
            # No review has read the old version, so the whole file counts as new.
            old = _Side()
            delta = delta._replace(old=Entry(delta.old.mode, ""))
        if max(old.size, new.size) >= MAX_BLOB_BYTES:
            return _classify_oversized(delta, facts, size=latest.size, error=TooLargeError(BLOB_TOO_LARGE))
        old_text, new_text = self._views(delta, old.content, new.content)
        if abs(len(new_text.source) - len(old_text.source)) > MAX_PATCH_BYTES:  # The patch cannot be smaller than this.
            return _classify_oversized(delta, facts, size=latest.size, error=oversized())
        return _Text(delta, old=old_text, new=new_text, facts=facts)

    def _fetched(self, entry: Entry) -> _Side | None:
        with contextlib.suppress(GitError):
            self.bring([entry.oid])
        return self._load([entry.oid], self.git.sizes([entry.oid])).get(entry.oid)

    def _views(self, delta: Delta, old: bytes, new: bytes) -> tuple[View, View]:
        """A notebook that the change damages is text on both sides, so the diff shows the damage."""
        secrecy = self.names.secrecy(delta.path)
        if delta.new.is_file:
            after = view_of(new, secrecy, is_notebook(delta.path))
        else:
            after = view_of(new, None, as_notebook=False)
        if not delta.old.is_file:
            return view_of(old, None, as_notebook=False), after
        is_damaged = delta.new.is_file and after.cells is None
        return view_of(old, secrecy, is_notebook(delta.old_path) and not is_damaged), after


def _blobs(deltas: Iterable[Delta]) -> set[str]:
    oids: set[str] = set()
    for delta in deltas:
        oids.update(delta.blobs)
    return oids


def _side(entry: Entry, sides: Mapping[str, _Side]) -> _Side | None:
    """None if git does not have the content."""
    if entry.is_blob:
        return sides.get(entry.oid)
    if entry.is_submodule:  # as git and GitHub show it
        return _Side(content=f"Subproject commit {entry.oid}\n".encode())
    return _Side()


def _without_content(delta: Delta) -> LeftOut | Unread:
    if reason := reason_to_leave_out(FileFacts(delta.path)):
        return _left_out(delta, reason)
    return Unread(delta.path, "git does not have its content", "github_unavailable")


def _classify_oversized(delta: Delta, facts: FileFacts, *, size: int, error: ReviewError) -> LeftOut | Unread:
    """Classifies a file that is too large to diff. Bulk data is left out, and anything else counts as not read."""
    edit = Edit.of_unread(size, facts.content or b"")._replace(removes_the_file=delta.status == "removed")
    return _leave_out(delta, facts._replace(edit=edit)) or Unread(delta.path, error.cause, error.kind)


def _leave_out(delta: Delta, facts: FileFacts) -> LeftOut | None:
    """Returns a `LeftOut` if no model should read the file. Links and submodules are always read."""
    if delta.latest.is_file and (reason := reason_to_leave_out(facts)):
        return _left_out(delta, reason)
    return None


def _left_out(delta: Delta, reason: str) -> LeftOut:
    return left_out(delta, "; ".join(filter(None, [reason, delta.change_of_mode])))


def _to_compare(text: _Text) -> tuple[str | bytes, str | bytes]:
    """For each side, the name of its blob, or the bytes that stand for it."""
    sides: list[str | bytes] = []
    for entry, view in ((text.delta.old, text.old), (text.delta.new, text.new)):
        if entry.is_submodule or text.old.is_converted or text.new.is_converted:
            sides.append(view.source.encode())
        elif entry.is_blob:
            sides.append(entry.oid)
        else:
            sides.append("")
    return sides[0], sides[1]


def _from_patch(text: _Text, patch: bytes) -> Classified:
    delta, old, new = text.delta, text.old, text.new
    patch = _UNCHANGED_LINE.sub(b"\n ", patch)  # their text comes from the views, and counts toward no limit
    edit = Edit.of_patch(patch, removes_the_file=delta.status == "removed")
    if left_out_file := _leave_out(delta, text.facts._replace(edit=edit)):
        return left_out_file
    try:
        hunks = shown_hunks(_with_safe_sections(parse_patch(decode(patch)), old), _lines(old), _lines(new))
    except ReviewError as error:
        return Unread(delta.path, error.cause, error.kind)
    file = _file(delta, hunks)
    if new.cells is not None and not (hunks or file.remark):
        return LeftOut(delta.path, "no cell's source changed", has_no_lines=True)
    has_nul_byte = b"\0" in (text.facts.content or b"")
    file = replace(
        file,
        cells=new.cells or (),
        hides_values=new.secrecy is not None,
        has_lost_characters=new.has_lost_characters and "\ufffd" in "".join(file.texts("+")),
        is_plain_diff=file.is_plain_diff and not (old.is_converted or new.is_converted or has_nul_byte),
    )
    return replace(file, remark="; ".join(filter(None, [file.remark, *_remarks(text, file)])))


def _file(delta: Delta, hunks: tuple[Hunk, ...] = ()) -> FileChange:
    old_path, is_plain_diff = delta.old_path, bool(delta.old.oid) or delta.status == "added"
    if delta.status == "added" and old_path != delta.path:  # see `Names.arrives_unread`
        old_path, is_plain_diff = delta.path, False
    remark = delta.change_of_mode
    return FileChange(delta.path, delta.status, old_path, delta.new.oid, hunks, remark, is_plain_diff=is_plain_diff)


def _remarks(text: _Text, file: FileChange) -> Iterator[str]:
    """What a reader must know so as not to misread the lines."""
    if not text.delta.new.is_file:
        return
    if text.new.cells is not None:
        yield "a notebook, shown as its cells without outputs"
    elif is_notebook(file.path) and file.hunks:
        yield "not a valid notebook, so shown as text"
    elif text.delta.old.is_file and text.old.is_converted != text.new.is_converted:
        yield "its encoding changed between UTF-8 and UTF-16"
    if text.new.text != text.new.source and file.hides_values:
        yield kinds.VALUES_MASKED
    if file.has_lost_characters:
        yield "not UTF-8, so \ufffd stands for characters that could not be read"


def _with_safe_sections(hunks: Sequence[Hunk], old: View) -> Sequence[Hunk]:
    """git takes a hunk's heading from any line above it, which may be a secret's."""
    if old.text == old.source:
        return hunks
    return [Hunk("", hunk.lines) for hunk in hunks]


def _lines(view: View) -> list[str]:
    return view.text.split("\n")
