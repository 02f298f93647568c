"""Opens each changed file in git, and classifies it as reviewable, left out or not read."""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from reviewer.domain.change import FileChange, Hunk
from reviewer.domain.coverage import LeftOut, Unread
from reviewer.files.classify import SAMPLE_BYTES, VALUES_MASKED, Edit, FileFacts, is_binary, reason_to_leave_out
from reviewer.files.file_text import FileText, is_notebook, read_text
from reviewer.files.limits import Classified
from reviewer.files.patch import MAX_PATCH_BYTES, mask_hunks, parse_patch, patch_too_large
from reviewer.files.path_filter import PathFilter, leave_out
from reviewer.git.command import ABSENT, BLOB_TOO_LARGE, MAX_BLOB_BYTES, Entry, Git, GitError, batches, decode
from reviewer.git.diff import Delta, make_patches
from reviewer.support.errors import ReviewError, TooLargeError

_BATCH_BYTES = 8_000_000
_UNCHANGED_LINE = re.compile(rb"\n [^\n]*")


class _Blob(NamedTuple):
    """A file's content before or after the change."""

    size: int = 0
    content: bytes = b""  # only the start of a file that is over the size limit


class _TextPair(NamedTuple):
    """A file whose two versions are to be compared."""

    delta: Delta
    old: FileText
    new: FileText
    facts: FileFacts


@dataclass(frozen=True)
class Classifier:
    """Classifies the files of a change, and builds the hunks of those that are reviewable."""

    git: Git
    path_filter: PathFilter
    fetch_missing: Callable[[Iterable[str]], None]
    opens_any_text: bool = False  # Lock files and bulk data get hunks too.

    def classify(self, deltas: Sequence[Delta]) -> Iterator[Classified]:
        """Yields one result for each file. Files are opened in batches, to limit the use of memory."""
        to_open = []
        for delta in deltas:
            if excluded_file := self.path_filter.check_excluded(delta):
                yield excluded_file
            elif self.path_filter.counts_as_new(delta):
                to_open.append(delta._replace(status="added", old=ABSENT))
            elif delta.old.oid == delta.new.oid:
                yield _to_file_change(delta)
            else:
                to_open.append(delta)
        sizes = self.git.sizes(_blob_ids(to_open))
        weights = []
        for delta in to_open:
            weights.append((delta, sum(sizes.get(oid, 0) for oid in delta.blobs)))
        for batch in batches(weights, _BATCH_BYTES):
            yield from self._classify_batch(batch, sizes)

    def _classify_batch(self, deltas: Sequence[Delta], sizes: Mapping[str, int]) -> Iterator[Classified]:
        sides = self._load(_blob_ids(deltas), sizes)
        texts = []
        for delta in deltas:
            opened = self._open(delta, sides)
            if isinstance(opened, _TextPair):
                texts.append(opened)
            else:
                yield opened
        patches = make_patches(self.git, [_diff_inputs(text) for text in texts])
        for text, patch in zip(texts, patches, strict=True):
            yield _classify_patch(text, patch, keeps_bulk=self.opens_any_text)

    def _load(self, oids: Iterable[str], sizes: Mapping[str, int]) -> dict[str, _Blob]:
        sides = {}
        small = []
        for oid in sizes.keys() & set(oids):
            if sizes[oid] < MAX_BLOB_BYTES:
                small.append(oid)
            else:
                sides[oid] = _Blob(sizes[oid], self.git.read_start(oid, SAMPLE_BYTES))
        for oid, content in self.git.blobs(small).items():
            sides[oid] = _Blob(len(content), content)
        return sides

    def _open(self, delta: Delta, sides: Mapping[str, _Blob]) -> _TextPair | LeftOut | Unread:
        """Returns the two texts to compare, unless the file's content or size already rules out a review."""
        latest = _find_blob(delta.latest, sides)
        if latest is None:
            return _classify_missing(delta)
        old = _find_blob(delta.old, sides)
        new = _find_blob(delta.new, sides)
        previous = old.content if old and delta.old.is_file else b""
        facts = FileFacts(delta.path, content=latest.content, previous=previous)
        is_wanted = self.opens_any_text and not is_binary(delta.path, latest.content)
        if not is_wanted and (left_out_file := _leave_out(delta, facts)):
            return left_out_file
        # It was not fetched earlier if its name suggested a lock or binary file.
        old = old or self._fetch_blob(delta.old)
        if old is None or new is None:
            return _classify_missing(delta)
        if delta.old.is_file and not is_wanted and reason_to_leave_out(FileFacts(delta.old_path, content=old.content)):
            # No review has read the old version, so the whole file counts as new.
            old = _Blob()
            delta = delta._replace(old=Entry(delta.old.mode, ""))
        if max(old.size, new.size) >= MAX_BLOB_BYTES:
            return _classify_oversized(delta, facts, size=latest.size, error=TooLargeError(BLOB_TOO_LARGE))
        old_text, new_text = self._read_texts(delta, old.content, new.content)
        if abs(len(new_text.source) - len(old_text.source)) > MAX_PATCH_BYTES:  # The patch cannot be smaller than this.
            return _classify_oversized(delta, facts, size=latest.size, error=patch_too_large())
        return _TextPair(delta, old=old_text, new=new_text, facts=facts)

    def _fetch_blob(self, entry: Entry) -> _Blob | None:
        with contextlib.suppress(GitError):
            self.fetch_missing([entry.oid])
        return self._load([entry.oid], self.git.sizes([entry.oid])).get(entry.oid)

    def _read_texts(self, delta: Delta, old: bytes, new: bytes) -> tuple[FileText, FileText]:
        """Decodes both versions.

        If the change damages a notebook, both are plain text, so that the diff shows the damage.
        """
        secrecy = self.path_filter.secrecy(delta.path)
        if delta.new.is_file:
            after = read_text(new, secrecy, as_notebook=is_notebook(delta.path))
        else:
            after = read_text(new, None, as_notebook=False)
        if not delta.old.is_file:
            return read_text(old, None, as_notebook=False), after
        is_damaged = delta.new.is_file and after.cells is None
        return read_text(old, secrecy, as_notebook=is_notebook(delta.old_path) and not is_damaged), after


def _blob_ids(deltas: Iterable[Delta]) -> set[str]:
    oids: set[str] = set()
    for delta in deltas:
        oids.update(delta.blobs)
    return oids


def _find_blob(entry: Entry, sides: Mapping[str, _Blob]) -> _Blob | None:
    """Returns the entry's content, or None if git does not have it."""
    if entry.is_blob:
        return sides.get(entry.oid)
    if entry.is_submodule:  # git and GitHub show a submodule as this line.
        return _Blob(content=f"Subproject commit {entry.oid}\n".encode())
    return _Blob()


def _classify_missing(delta: Delta) -> LeftOut | Unread:
    if reason := reason_to_leave_out(FileFacts(delta.path)):
        return _left_out_with_mode(delta, reason)
    return Unread(delta.path, "its content could not be fetched", "github_unavailable")


def _classify_oversized(delta: Delta, facts: FileFacts, *, size: int, error: ReviewError) -> LeftOut | Unread:
    """Classifies a file that is too large to diff. Bulk data is left out, and anything else counts as not read."""
    edit = Edit.estimate(size, facts.content or b"")._replace(removes_the_file=delta.status == "removed")
    return _leave_out(delta, facts._replace(edit=edit)) or Unread(delta.path, error.cause, error.kind)


def _leave_out(delta: Delta, facts: FileFacts) -> LeftOut | None:
    """Returns a `LeftOut` if no model should read the file. Links and submodules are always read."""
    if delta.latest.is_file and (reason := reason_to_leave_out(facts)):
        return _left_out_with_mode(delta, reason)
    return None


def _left_out_with_mode(delta: Delta, reason: str) -> LeftOut:
    return leave_out(delta, _join_notes(reason, delta.mode_note))


def _join_notes(*notes: str) -> str:
    return "; ".join(note for note in notes if note)


def _diff_inputs(text: _TextPair) -> tuple[str | bytes, str | bytes]:
    """Returns, for each side, the object id of its blob or the text to compare in its place."""
    sides: list[str | bytes] = []
    for entry, file_text in ((text.delta.old, text.old), (text.delta.new, text.new)):
        if entry.is_submodule or text.old.is_converted or text.new.is_converted:
            sides.append(file_text.source.encode())
        elif entry.is_blob:
            sides.append(entry.oid)
        else:
            sides.append("")
    return sides[0], sides[1]


def _classify_patch(text: _TextPair, patch: bytes, *, keeps_bulk: bool) -> Classified:
    delta = text.delta
    old = text.old
    new = text.new
    patch = _UNCHANGED_LINE.sub(b"\n ", patch)  # Unchanged lines count toward no limit. Their text is restored later.
    edit = Edit.from_patch(patch, removes_the_file=delta.status == "removed")
    if not keeps_bulk and (left_out_file := _leave_out(delta, text.facts._replace(edit=edit))):
        return left_out_file
    try:
        parsed = _drop_unsafe_headings(parse_patch(decode(patch)), old)
        hunks = mask_hunks(parsed, old=old.text.split("\n"), new=new.text.split("\n"))
    except ReviewError as error:
        return Unread(delta.path, error.cause, error.kind)
    file = _to_file_change(delta, hunks)
    if new.cells is not None and not (hunks or file.note):
        return LeftOut(delta.path, "no cell's source changed", has_no_lines=True)
    has_nul_byte = b"\0" in (text.facts.content or b"")
    file = replace(
        file,
        cells=new.cells or (),
        hides_values=new.secrecy is not None,
        has_lost_characters=new.has_lost_characters and "\ufffd" in "".join(file.line_texts("+")),
        is_plain_diff=file.is_plain_diff and not (old.is_converted or new.is_converted or has_nul_byte),
    )
    return replace(file, note=_join_notes(file.note, *_notes(text, file)))


def _to_file_change(delta: Delta, hunks: tuple[Hunk, ...] = ()) -> FileChange:
    old_path = delta.old_path
    is_plain_diff = bool(delta.old.oid) or delta.status == "added"
    if delta.status == "added" and old_path != delta.path:  # See `PathFilter.counts_as_new`.
        old_path = delta.path
        is_plain_diff = False
    return FileChange(
        path=delta.path,
        status=delta.status,
        old_path=old_path,
        blob=delta.new.oid,
        hunks=hunks,
        note=delta.mode_note,
        is_plain_diff=is_plain_diff,
    )


def _notes(text: _TextPair, file: FileChange) -> Iterator[str]:
    """Yields what the model must know in order to read the lines correctly."""
    if not text.delta.new.is_file:
        return
    if text.new.cells is not None:
        yield "a notebook, shown as its cells without outputs"
    elif is_notebook(file.path) and file.hunks:
        yield "not a valid notebook, so shown as text"
    elif text.delta.old.is_file and text.old.is_converted != text.new.is_converted:
        yield "its encoding changed between UTF-8 and UTF-16"
    if text.new.text != text.new.source and file.hides_values:
        yield VALUES_MASKED
    if file.has_lost_characters:
        yield "not UTF-8, so \ufffd stands for characters that could not be read"


def _drop_unsafe_headings(hunks: Sequence[Hunk], old: FileText) -> Sequence[Hunk]:
    """Removes the hunks' headings in a file with secrets, because git takes a heading from any line above the hunk."""
    if old.text == old.source:
        return hunks
    return [Hunk("", hunk.lines) for hunk in hunks]
