"""Builds a `Change` from git's objects: its files, its rules, and what was pushed since an earlier version."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from reviewer.changes import rules
from reviewer.changes.classify_files import Classifier
from reviewer.changes.push import Comparison, build_push, select_touching
from reviewer.config.exclusions import Exclusions
from reviewer.domain.change import Change, Version
from reviewer.files.classify import FileFacts, reason_to_leave_out
from reviewer.files.limits import add_classified_files
from reviewer.files.path_filter import PathFilter, find_inherited_secrecy
from reviewer.git.command import Entry, Git
from reviewer.git.diff import Delta, detect_edited_renames, list_deltas, list_renames, touched_paths
from reviewer.git.tree import Tree


@dataclass(frozen=True)
class ChangeSource:
    """The git objects of a change, from a fetched pull request or from the user's repository."""

    git: Git
    fetch: Callable[[Sequence[str]], None]
    deltas: Sequence[Delta]
    base: dict[str, Entry]  # The rules files are read from this tree.
    tree: Tree
    since: Version | None  # an earlier version whose commits are available

    def fetch_missing(self, oids: Iterable[str]) -> None:
        """Fetches those of the objects that the repository does not have yet."""
        wanted = set(oids)
        if wanted and (missing := wanted - self.git.sizes(wanted).keys()):
            self.fetch(sorted(missing))


def build_change(outline: Change, source: ChangeSource, excluded: Exclusions) -> tuple[Change, Tree]:
    """Fills in `outline`, a change that has only its description and version, and returns it with its tree."""
    deltas = detect_edited_renames(source.git, source.deltas)
    comparison = None
    if source.since and source.since != outline.version:
        comparison = _compare_versions(source, excluded, source.since, outline.version)
    # A secret may have changed its name in the last push, which the change's own diff need not show.
    every_delta = list(deltas)
    if comparison:
        every_delta += [*comparison.earlier, *comparison.between_heads]
    generated = rules.find_generated(source.git, source.base, touched_paths(every_delta))
    path_filter = PathFilter(excluded, generated, find_inherited_secrecy(every_delta))
    classifier = Classifier(source.git, path_filter, source.fetch_missing)

    already_listed = outline.hidden_paths  # `git rm --cached` makes a file both removed and untracked.
    change = add_classified_files(
        outline, classifier.classify([delta for delta in deltas if delta.path not in already_listed])
    )
    rules_reader = rules.RulesReader(
        git=source.git, base=source.base, path_filter=path_filter, fetch_missing=source.fetch_missing
    )
    team_rules = rules_reader.read([file.path for file in change.files])
    change = replace(
        change,
        renames=list_renames(deltas),
        paths=touched_paths(deltas),
        rules=team_rules.texts,
        rule_scopes=team_rules.scopes,
        notes=(*change.notes, *team_rules.notes),
    )
    if comparison:
        change = replace(change, push=build_push(comparison, change, deltas, classifier, rules_reader))
    return change, source.tree.with_change(deltas, path_filter)


def blobs_to_read(deltas: Iterable[Delta], excluded: Exclusions) -> set[str]:
    """Returns the blobs that a review certainly needs. Lock files and images are not worth waiting for."""
    oids: set[str] = set()
    for delta in deltas:
        if delta.path not in excluded and not reason_to_leave_out(FileFacts(delta.path)):
            oids.update(delta.blobs)
    return oids


def _compare_versions(source: ChangeSource, excluded: Exclusions, since: Version, current: Version) -> Comparison:
    git = source.git
    earlier = list_deltas(git, since.base, since.head)
    different = touched_paths(set(earlier) ^ set(source.deltas))
    between_heads = select_touching(list_deltas(git, since.head, current.head), different)
    source.fetch_missing(blobs_to_read([*earlier, *between_heads], excluded))
    upstream = touched_paths(list_deltas(git, since.base, current.base))
    return Comparison(
        since=since,
        earlier=detect_edited_renames(git, earlier),
        between_heads=detect_edited_renames(git, between_heads),
        upstream=upstream,
    )
