"""Works out what the author pushed since an earlier version of a change, apart from what came from the base branch."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from reviewer.changes.classify_files import Classifier
from reviewer.changes.compared_file import ComparedFile, FileDeltas, load_diffs, match_deltas
from reviewer.changes.rules import RulesReader
from reviewer.domain.change import Change, FileChange, Hunk, Push, Version
from reviewer.files.classify import has_binary_name
from reviewer.git.command import GitError
from reviewer.git.diff import Delta, list_renames, touched_paths

_MAX_LEFT_OUT_LINES = 500  # of each lock file or data file
_NOT_SHOWN = "its content cannot be shown"


class Comparison(NamedTuple):
    """The files that differ between an earlier version of a change and the current one."""

    since: Version
    earlier: Sequence[Delta]  # the change as it was
    between_heads: Sequence[Delta]
    upstream: frozenset[str]  # the paths that differ between the two bases


def build_push(
    comparison: Comparison, change: Change, deltas: Sequence[Delta], classifier: Classifier, rules_reader: RulesReader
) -> Push:
    """Builds the push that leads from the earlier version to `change`, whose files are `deltas`."""
    # A file whose delta is the same in both versions has the same diff, so it needs no comparison.
    paths_to_compare = touched_paths(set(comparison.earlier) ^ set(deltas))
    between_heads = select_touching(comparison.between_heads, paths_to_compare)
    matched = match_deltas(
        earlier=comparison.earlier, current=select_touching(deltas, paths_to_compare), heads=between_heads
    )
    files = load_diffs(matched, classifier, current_diffs=change.files)

    earlier_names = {path: path for path in change.paths - paths_to_compare}
    edited = []
    not_reviewable = []
    for file in files:
        if edits := file.find_edits(comparison.upstream):
            edited.append(edits)
        elif file.deltas.heads and not file.needs_only_edits:
            not_reviewable.append(file.deltas)
        if file.earlier_diff and file.needs_only_edits:
            earlier_names[file.deltas.path] = file.earlier_diff.path
    return Push(
        since=comparison.since,
        earlier_paths=touched_paths(comparison.earlier),
        earlier_names=_without_new_rules(earlier_names, rules_reader),
        files=tuple(edited),
        left_out_files=_compare_left_out_files(not_reviewable, classifier, comparison.upstream),
        between_heads=tuple(file.heads_diff for file in files if file.heads_diff),
        renames=list_renames(between_heads),
        upstream=comparison.upstream,
    )


def select_touching(deltas: Iterable[Delta], paths: frozenset[str]) -> list[Delta]:
    """Returns the deltas that have one of these paths as their old or new name."""
    return [delta for delta in deltas if delta.path in paths or delta.old_path in paths]


def _without_new_rules(earlier_names: Mapping[str, str], rules_reader: RulesReader) -> dict[str, str]:
    """Leaves out the files that were renamed to a place where other rules files apply."""
    renamed = {path: earlier for path, earlier in earlier_names.items() if path != earlier}
    covering = rules_reader.list_covering({*renamed, *renamed.values()}) if renamed else {}
    return {path: earlier for path, earlier in earlier_names.items() if covering.get(path) == covering.get(earlier)}


def _compare_left_out_files(
    files: Sequence[FileDeltas], classifier: Classifier, upstream: frozenset[str]
) -> tuple[FileChange, ...]:
    """Returns the start of the author's edits to lock files, generated files and bulk data.

    An image, or a file that is too large to diff, is returned without hunks. The judge then knows that it changed,
    which is enough to close a finding about a missing file.
    """
    path_filter = replace(classifier.path_filter, generated=frozenset())
    texts = []
    compared = []
    for deltas in files:
        if deltas.path in path_filter.excluded:
            continue
        if path_filter.secrecy(deltas.path) or has_binary_name(deltas.path):
            compared.append(ComparedFile(deltas))
        else:
            texts.append(deltas)
    with contextlib.suppress(GitError):
        classifier.fetch_missing(_list_blobs(texts))
    compared += load_diffs(texts, replace(classifier, path_filter=path_filter, opens_any_text=True))

    edited = []
    for file in compared:
        may_be_from_base = bool(file.deltas.earlier and file.deltas.bases)
        if edits := file.find_edits(upstream):
            edited.append(_shorten(edits))
        elif (delta := file.deltas.heads) and not may_be_from_base:
            edited.append(FileChange(delta.path, delta.status, delta.old_path, delta.new.oid, note=_NOT_SHOWN))
    return tuple(edited)


def _list_blobs(files: Iterable[FileDeltas]) -> set[str]:
    oids: set[str] = set()
    for file in files:
        for delta in (file.earlier, file.current, file.heads):
            oids.update(delta.blobs if delta else ())
    return oids


def _shorten(file: FileChange) -> FileChange:
    hunks = []
    lines_left = _MAX_LEFT_OUT_LINES
    for hunk in file.hunks:
        if lines_left > 0:
            hunks.append(Hunk(hunk.section, hunk.lines[:lines_left]))
        lines_left -= len(hunk.lines)
    if lines_left >= 0:
        return file
    return replace(file, hunks=tuple(hunks), note="only the start of its diff is shown")
