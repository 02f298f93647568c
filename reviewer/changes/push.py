"""Works out what the author pushed since an earlier version of a change, apart from what came from the base branch."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from reviewer.changes.classify_files import Classifier
from reviewer.changes.interdiff import Interdiff
from reviewer.changes.rules import RulesReader
from reviewer.domain.change import Change, FileChange, Hunk, Push, Version
from reviewer.domain.coverage import LeftOut
from reviewer.files.classify import has_binary_name
from reviewer.files.limits import Classified
from reviewer.git.command import Entry, GitError
from reviewer.git.diff import Delta, list_renames, touched_paths

_MAX_LEFT_OUT_LINES = 500  # of each lock file or data file
_NOT_SHOWN = "its content cannot be shown"


class Comparison(NamedTuple):
    """This lists the files that differ between an earlier version of a change and the current one."""

    since: Version
    earlier: Sequence[Delta]  # This is the change as it was.
    between_heads: Sequence[Delta]
    upstream: frozenset[str]  # These paths differ between the two bases.


class _FileDeltas(NamedTuple):
    """These are the four deltas of one file, named as in `interdiff.py`. Each is None if nothing differs."""

    path: str
    earlier: Delta | None
    current: Delta | None
    heads: Delta | None
    bases: Delta | None


class _FilePush(NamedTuple):
    """This is what the author did to one file."""

    edits: FileChange | None
    covers_new_lines: bool  # Each line of the current diff is in `edits` or was in the earlier diff.


def build_push(
    comparison: Comparison, change: Change, deltas: Sequence[Delta], classifier: Classifier, rules_reader: RulesReader
) -> Push:
    """Builds the push that leads from the earlier version to `change`, whose files are `deltas`."""
    different = touched_paths(set(comparison.earlier) ^ set(deltas))
    between_heads = select_touching(comparison.between_heads, different)
    files = _match_deltas(comparison.earlier, select_touching(deltas, different), between_heads)
    diffs = _Diffs(classifier, files, known=change.files)

    earlier_names = {path: path for path in change.paths - different}
    edits = []
    not_reviewable = []
    for file in files:
        pushed = _compare_file(file, diffs, comparison.upstream)
        if pushed.edits:
            edits.append(pushed.edits)
        elif file.heads and not pushed.covers_new_lines:
            not_reviewable.append(file)
        if file.earlier and pushed.covers_new_lines:
            earlier_names[file.path] = file.earlier.path
    return Push(
        since=comparison.since,
        earlier_paths=touched_paths(comparison.earlier),
        earlier_names=_without_new_rules(earlier_names, rules_reader),
        files=tuple(edits),
        left_out_files=_compare_left_out_files(not_reviewable, classifier, comparison.upstream),
        between_heads=tuple(diffs.heads.values()),
        renames=list_renames(between_heads),
        upstream=comparison.upstream,
    )


def select_touching(deltas: Iterable[Delta], paths: frozenset[str]) -> list[Delta]:
    """Returns the deltas that have one of these paths as their old or new name."""
    return [delta for delta in deltas if delta.path in paths or delta.old_path in paths]


def _match_deltas(earlier: Sequence[Delta], current: Sequence[Delta], heads: Sequence[Delta]) -> list[_FileDeltas]:
    """Groups the deltas by file, following renames between the heads."""
    earlier_by_path = {delta.path: delta for delta in earlier}
    current_by_path = {delta.path: delta for delta in current}
    heads_by_path = {delta.path: delta for delta in heads}
    files = []
    for path in sorted(current_by_path.keys() | heads_by_path.keys()):
        pushed = heads_by_path.get(path)
        before = earlier_by_path.get(pushed.old_path if pushed else path)
        now = current_by_path.get(path)
        # Where a version does not change the file, its base has the same content as its head.
        old_base: tuple[str, Entry] | None = None
        new_base: tuple[str, Entry] | None = None
        if first := before or pushed:
            old_base = (first.old_path, first.old)
        if now:
            new_base = (now.old_path, now.old)
        elif pushed:
            new_base = (path, pushed.new)
        files.append(_FileDeltas(path, before, now, heads=pushed, bases=_compare_bases(old_base, new_base)))
    return files


def _compare_bases(old_base: tuple[str, Entry] | None, new_base: tuple[str, Entry] | None) -> Delta | None:
    if not (old_base and new_base):
        return None
    old_path, old = old_base
    path, new = new_base
    if old == new:
        return None
    return Delta(path, old_path, status="modified", old=old, new=new)


class _Diffs:
    """This holds the four diffs of each file, by the path of their delta. Those that may not be shown are missing."""

    def __init__(self, classifier: Classifier, files: Sequence[_FileDeltas], known: Sequence[FileChange] = ()) -> None:
        def classify(deltas: Iterable[Delta | None]) -> list[Classified]:
            return list(classifier.classify([delta for delta in deltas if delta]))

        self.current = _by_path(known)
        self.current |= _by_path(classify(file.current for file in files if file.path not in self.current))
        self.earlier = _by_path(classify(file.earlier for file in files))
        self.bases = _by_path(classify(file.bases for file in files if file.earlier))
        pushed = classify(file.heads for file in files)
        self.heads = _by_path(pushed)
        # The push changed these files, but none of their lines. Running a notebook again does that.
        self.same_lines = {file.path for file in pushed if isinstance(file, LeftOut) and file.has_no_lines}


def _by_path(classified: Iterable[Classified]) -> dict[str, FileChange]:
    return {file.path: file for file in classified if isinstance(file, FileChange)}


def _compare_file(file: _FileDeltas, diffs: _Diffs, upstream: frozenset[str]) -> _FilePush:
    if file.heads and file.heads.status == "modified" and file.path in diffs.same_lines:
        file = file._replace(heads=None)
    earlier = diffs.earlier.get(file.earlier.path) if file.earlier else None
    current = diffs.current.get(file.path) if file.current else None
    heads = diffs.heads.get(file.path)
    bases = diffs.bases.get(file.bases.path) if file.bases else None

    pairs = ((file.earlier, earlier), (file.current, current), (file.heads, heads), (file.bases, bases))
    has_every_diff = all(diff for delta, diff in pairs if delta)
    template = heads or current
    if not (earlier and template and has_every_diff):
        # Without an earlier diff to subtract, the author's edits are the whole of one of the others.
        whole = current if file.bases and file.heads else heads
        return _FilePush(replace(whole, is_push=True) if whole else None, covers_new_lines=False)

    hunks = Interdiff(earlier=earlier, current=current, heads=heads, bases=bases).build_hunks()
    if template.status == "renamed" and (not heads or {template.path, template.old_path} <= upstream):
        template = replace(template, status="modified", old_path=template.path)  # The rename is not new, or not theirs.
    has_same_remark = current is None or current.remark == earlier.remark
    is_authors = bool(hunks) or template.status == "renamed" or (bool(heads) and not file.bases)
    edits = replace(template, hunks=hunks, is_push=True) if is_authors else None
    return _FilePush(edits, covers_new_lines=has_same_remark)


def _without_new_rules(earlier_names: Mapping[str, str], rules_reader: RulesReader) -> dict[str, str]:
    """Leaves out the files that were renamed to a place where other rules files apply."""
    renamed = {path: earlier for path, earlier in earlier_names.items() if path != earlier}
    covering = rules_reader.list_covering({*renamed, *renamed.values()}) if renamed else {}
    return {path: earlier for path, earlier in earlier_names.items() if covering.get(path) == covering.get(earlier)}


def _compare_left_out_files(
    candidates: Sequence[_FileDeltas], classifier: Classifier, upstream: frozenset[str]
) -> tuple[FileChange, ...]:
    """Returns the start of the author's edits to lock files, generated files and bulk data.

    A file whose diff cannot be shown, such as an image, is returned without hunks. Adding it may be the fix.
    """
    path_filter = replace(classifier.path_filter, generated=frozenset())
    files = [file for file in candidates if file.path not in path_filter.excluded]
    texts = [file for file in files if not (path_filter.secrecy(file.path) or has_binary_name(file.path))]
    oids: set[str] = set()
    for file in texts:
        for delta in (file.earlier, file.current, file.heads):
            oids.update(delta.blobs if delta else ())
    with contextlib.suppress(GitError):
        classifier.fetch_missing(oids)
    diffs = _Diffs(replace(classifier, path_filter=path_filter, opens_any_text=True), texts)

    pushed = []
    for file in files:
        may_be_from_base = bool(file.earlier and file.bases)
        if edits := _compare_file(file, diffs, upstream).edits:
            pushed.append(_shorten(edits))
        elif file.heads and not (may_be_from_base or file.path in diffs.same_lines):
            delta = file.heads
            pushed.append(FileChange(delta.path, delta.status, delta.old_path, delta.new.oid, remark=_NOT_SHOWN))
    return tuple(pushed)


def _shorten(file: FileChange) -> FileChange:
    hunks = []
    lines_left = _MAX_LEFT_OUT_LINES
    for hunk in file.hunks:
        if lines_left > 0:
            hunks.append(Hunk(hunk.section, hunk.lines[:lines_left]))
        lines_left -= len(hunk.lines)
    if lines_left >= 0:
        return file
    return replace(file, hunks=tuple(hunks), remark="only the start of its diff is shown")
