"""Compares one file across two versions of a change, to find what the author did to it.

The two versions hold four texts of the file, and git can compare four pairs of them:

    earlier base --- earlier ---> earlier head
         |                             |
       bases                         heads
         v                             v
    current base --- current ---> current head

A delta says that a pair differs. Its diff has the lines, but exists only if a model may see them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from reviewer.changes.classify_files import Classifier
from reviewer.changes.interdiff import Interdiff
from reviewer.domain.change import FileChange
from reviewer.domain.coverage import LeftOut
from reviewer.files.limits import Classified
from reviewer.git.diff import Delta


class FileDeltas(NamedTuple):
    """The four deltas of one file. Each is None if its two texts are the same."""

    path: str  # in the current head
    earlier: Delta | None
    current: Delta | None
    heads: Delta | None
    bases: Delta | None


@dataclass(frozen=True)
class ComparedFile:
    """A file's deltas, with the diffs that could be made of them."""

    deltas: FileDeltas
    earlier_diff: FileChange | None = None
    current_diff: FileChange | None = None
    heads_diff: FileChange | None = None
    bases_diff: FileChange | None = None

    @property
    def needs_only_edits(self) -> bool:
        """True if a model that has read the earlier diff needs only `find_edits` to know the whole current diff."""
        if not (self.earlier_diff and self._has_every_diff):
            return False
        # A diff's heading can say what no line shows, such as a new mode. If that has changed, it must be read again.
        return self.current_diff is None or self.current_diff.note == self.earlier_diff.note

    def find_edits(self, upstream: frozenset[str]) -> FileChange | None:
        """Returns what the author did to the file, if anything. `upstream` has the paths that the base changed."""
        if self.earlier_diff and self._has_every_diff:
            edits = self._subtract_earlier_diff(upstream)
        elif self.deltas.bases and self.deltas.heads:
            edits = self.current_diff  # the diff between the heads would include the base branch's changes
        else:
            edits = self.heads_diff
        return replace(edits, is_push=True) if edits else None

    @property
    def _has_every_diff(self) -> bool:
        pairs = (
            (self.deltas.earlier, self.earlier_diff),
            (self.deltas.current, self.current_diff),
            (self.deltas.heads, self.heads_diff),
            (self.deltas.bases, self.bases_diff),
        )
        return all(diff for delta, diff in pairs if delta)

    def _subtract_earlier_diff(self, upstream: frozenset[str]) -> FileChange | None:
        file = self.heads_diff or self.current_diff
        if file is None:
            return None
        interdiff = Interdiff(
            earlier=self.earlier_diff, current=self.current_diff, heads=self.heads_diff, bases=self.bases_diff
        )
        file = replace(file, hunks=interdiff.build_hunks())
        if file.status == "renamed":
            is_renamed_by_base = {file.path, file.old_path} <= upstream
            if self.heads_diff and not is_renamed_by_base:
                return file
            file = replace(file, status="modified", old_path=file.path)
        # If the base has not touched the file, whatever differs between the heads is the author's, even a mode alone.
        is_only_authors = self.heads_diff is not None and self.deltas.bases is None
        return file if file.hunks or is_only_authors else None


def match_deltas(*, earlier: Sequence[Delta], current: Sequence[Delta], heads: Sequence[Delta]) -> list[FileDeltas]:
    """Groups the deltas by file, following renames between the heads, and works out how the bases differ."""
    earlier_by_path = {delta.path: delta for delta in earlier}
    current_by_path = {delta.path: delta for delta in current}
    heads_by_path = {delta.path: delta for delta in heads}
    files = []
    for path in sorted(current_by_path.keys() | heads_by_path.keys()):
        heads_delta = heads_by_path.get(path)
        file = FileDeltas(
            path=path,
            earlier=earlier_by_path.get(heads_delta.old_path if heads_delta else path),
            current=current_by_path.get(path),
            heads=heads_delta,
            bases=None,
        )
        files.append(file._replace(bases=_compare_bases(file)))
    return files


def _compare_bases(file: FileDeltas) -> Delta | None:
    # Where a version does not change the file, its base has the same text as its head.
    from_earlier_base = file.earlier or file.heads
    if file.current:
        path, new = file.current.old_path, file.current.old
    elif file.heads:
        path, new = file.path, file.heads.new
    else:
        return None
    if from_earlier_base is None or from_earlier_base.old == new:
        return None
    return Delta(path, from_earlier_base.old_path, status="modified", old=from_earlier_base.old, new=new)


def load_diffs(
    files: Sequence[FileDeltas], classifier: Classifier, *, current_diffs: Sequence[FileChange] = ()
) -> list[ComparedFile]:
    """Makes the diffs of these files. `current_diffs` have been made already."""

    def classify(deltas: Iterable[Delta | None]) -> list[Classified]:
        return list(classifier.classify([delta for delta in deltas if delta]))

    current = _diffs_by_path(current_diffs)
    current |= _diffs_by_path(classify(file.current for file in files if file.path not in current))
    earlier = _diffs_by_path(classify(file.earlier for file in files))
    bases = _diffs_by_path(classify(file.bases for file in files if file.earlier))
    between_heads = classify(file.heads for file in files)
    heads = _diffs_by_path(between_heads)
    with_same_lines = {file.path for file in between_heads if isinstance(file, LeftOut) and file.has_no_lines}

    compared = []
    for file in files:
        if file.heads and file.heads.status == "modified" and file.path in with_same_lines:
            file = file._replace(heads=None)  # as for a notebook that was only run again
        compared.append(
            ComparedFile(
                file,
                earlier_diff=earlier.get(file.earlier.path) if file.earlier else None,
                current_diff=current.get(file.path) if file.current else None,
                heads_diff=heads.get(file.path),
                bases_diff=bases.get(file.bases.path) if file.bases else None,
            )
        )
    return compared


def _diffs_by_path(classified: Iterable[Classified]) -> dict[str, FileChange]:
    return {file.path: file for file in classified if isinstance(file, FileChange)}
