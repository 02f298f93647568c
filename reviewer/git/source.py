"""From git's objects to a change: its files, its rules, and what was done since an earlier version."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from reviewer.core.change import Change, FileChange, Push, Version
from reviewer.core.exclusions import Excluded
from reviewer.core.kinds import FileFacts, reason_to_leave_out
from reviewer.core.names import Names, inherited_secrecy
from reviewer.core.sorting import with_sorted
from reviewer.git import rules
from reviewer.git.collect import Classifier
from reviewer.git.command import Entry, Git
from reviewer.git.deltas import Delta, list_deltas, paths_of, renames_in, with_edited_renames
from reviewer.git.tree import Tree


@dataclass(frozen=True)
class Objects:
    """What a pull request's fetch and a user's repository both provide."""

    git: Git
    fetch: Callable[[Sequence[str]], None]
    deltas: Sequence[Delta]
    base: dict[str, Entry]  # the tree that holds the rules
    tree: Tree
    since: Version | None  # an earlier version whose commits are here

    def bring(self, oids: Iterable[str]) -> None:
        wanted = set(oids)
        if wanted and (missing := wanted - self.git.sizes(wanted).keys()):
            self.fetch(sorted(missing))


def with_files(bare: Change, objects: Objects, excluded: Excluded) -> tuple[Change, Tree]:
    """Completes a change of which only the description and the version are known, and returns it with its tree."""
    deltas = with_edited_renames(objects.git, objects.deltas)
    comparison = None
    if objects.since and objects.since != bare.version:
        comparison = _compare(objects, excluded, objects.since, bare.version)
    # A secret may have changed its name in the last push, which the change's own diff need not show.
    every_delta = list(deltas)
    if comparison:
        every_delta += [*comparison.earlier, *comparison.between_heads]
    generated = rules.find_generated(objects.git, objects.base, paths_of(every_delta))
    names = Names(excluded, generated, inherited_secrecy(every_delta))
    classifier = Classifier(objects.git, names, objects.bring)

    named = bare.hidden_paths  # `git rm --cached` makes a file both removed and untracked
    change = with_sorted(bare, classifier.classify([delta for delta in deltas if delta.path not in named]))
    team = rules.RulesReader(objects.git, objects.base, names, objects.bring).read([file.path for file in change.files])
    change = replace(
        change,
        renames=renames_in(deltas),
        paths=paths_of(deltas),
        rules=team.texts,
        rule_scopes=team.scopes,
        notes=(*change.notes, *team.notes),
    )
    if comparison:
        change = replace(change, push=_push(comparison, change, deltas, classifier))
    return change, objects.tree.after(deltas, names)


def blobs_to_read(deltas: Iterable[Delta], excluded: Excluded) -> set[str]:
    """The content that is surely needed. A lock file or an image is not worth waiting for."""
    oids: set[str] = set()
    for delta in deltas:
        if delta.path not in excluded and not reason_to_leave_out(FileFacts(delta.path)):
            oids.update(delta.blobs)
    return oids


class _Comparison(NamedTuple):
    """An earlier version of the change, beside the current one."""

    since: Version
    earlier: Sequence[Delta]  # the change as it was
    between_heads: Sequence[Delta]
    upstream: frozenset[str]  # the paths that differ between the two bases


def _compare(objects: Objects, excluded: Excluded, since: Version, now: Version) -> _Comparison:
    git = objects.git
    earlier = list_deltas(git, since.base, since.head)
    different = paths_of(set(earlier) ^ set(objects.deltas))
    between_heads = _touching(list_deltas(git, since.head, now.head), different)
    objects.bring(blobs_to_read([*earlier, *between_heads], excluded))
    upstream = paths_of(list_deltas(git, since.base, now.base))
    return _Comparison(since, with_edited_renames(git, earlier), with_edited_renames(git, between_heads), upstream)


def _push(comparison: _Comparison, change: Change, deltas: Sequence[Delta], classifier: Classifier) -> Push:
    different = set(comparison.earlier) ^ set(deltas)
    untouched = set(change.paths - paths_of(different))
    edited = set(paths_of(different))

    # Where the base has moved under a file, its diff tells whether the author did anything.
    moved = [delta for delta in comparison.earlier if delta in different and delta.old_path in comparison.upstream]
    rebased = _reviewable(classifier, moved)
    for file in change.files:
        before = rebased.get(file.path)
        if before and _edits(before) == _edits(file):
            edited -= {file.path, file.old_path}
            if _unnumbered(before) == _unnumbered(file):
                untouched.add(file.path)

    pushed = _touching(comparison.between_heads, edited)
    return Push(
        since=comparison.since,
        earlier_paths=paths_of(comparison.earlier),
        untouched=frozenset(untouched),
        files=tuple(replace(file, is_push=True) for file in _reviewable(classifier, pushed).values()),
        renames=renames_in(pushed),
    )


def _touching(deltas: Iterable[Delta], paths: Container[str]) -> list[Delta]:
    return [delta for delta in deltas if delta.path in paths or delta.old_path in paths]


def _reviewable(classifier: Classifier, deltas: Sequence[Delta]) -> Mapping[str, FileChange]:
    """By path, a file that was only renamed included."""
    return {file.path: file for file in classifier.classify(deltas) if isinstance(file, FileChange)}


def _edits(file: FileChange) -> tuple[str, str, list[str], list[str]]:
    return file.old_path, file.remark, file.texts("-"), file.texts("+")


def _unnumbered(file: FileChange) -> list[str]:
    """The diff without its line numbers, which a rebase shifts."""
    rows = []
    for hunk in file.hunks:
        rows.append(f"@{hunk.section}")
        for line in hunk.lines:
            rows.append(line.mark + line.text)
    return rows
