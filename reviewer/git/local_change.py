"""Builds a change from the user's own repository, without writing to its work tree, index or objects."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from reviewer.core.change import Change, Version
from reviewer.core.exclusions import Excluded
from reviewer.git import narrowing, rules, worktree
from reviewer.git.command import Git, lines, scratch_repository
from reviewer.git.deltas import list_deltas
from reviewer.git.index import private_index
from reviewer.git.local import Repository, Span, borrow_objects
from reviewer.git.source import Objects, with_files
from reviewer.git.tree import Tree
from reviewer.git.untracked import keep_local_secrets
from reviewer.git.worktree import Snapshot


def load_local_change(
    repository: Repository,
    span: Span,
    excluded: Excluded,
    scratch: Path,
    staged: bool = False,
    since: Version | None = None,
    snapshots: Path | None = None,
    pathspecs: Sequence[str] = (),
) -> tuple[Change, Tree]:
    """`scratch` is a folder to create, which must outlast the review.

    Uncommitted work is stored in the folder `snapshots`, if one is given. A later call with the same folder can
    then tell what has changed `since` this version.
    """
    keep_local_secrets(repository.git)
    store = scratch_repository(
        scratch, repository.git.deadline, repository.git.text("rev-parse", "--show-object-format")
    )
    snapshots = snapshots or scratch / "snapshots"
    git = repository.writing_to(snapshots)
    borrow_objects(snapshots, scratch / "objects")
    tip = span.head or repository.commit("HEAD")
    snapshot = _take_snapshot(repository, git, span, staged=staged, excluded=excluded)
    empty = store.text("mktree")
    version = Version(snapshot.tree, span.base or empty)

    # In a partial clone, the user's git fetches what it is asked about, and puts it with the snapshots.
    def fetch(oids: Sequence[str]) -> None:
        git.attempt("cat-file", "--batch-check", stdin=lines(oids))

    if not git.attempt("config", "--get-regexp", r"^remote\..*\.promisor$").code:
        git("diff-tree", "-r", "--shortstat", version.base, version.head)
    entries, ruling = git.entries(version.head), git.entries(span.rules_from or empty)
    tree = Tree(store, git.text("rev-parse", f"{version.head}^{{tree}}"), entries, excluded, fetch)
    deltas = list_deltas(store, version.base, version.head)
    wanted = _wanted(repository, git, span, version, pathspecs)
    if wanted is not None:
        deltas = narrowing.deltas_for(wanted, deltas)
    fetch([entry.oid for entry in rules.governing(ruling, [delta.path for delta in deltas]).values()])
    if since and not _is_whole(store, since):
        since = None
    left_out = snapshot.left_out
    if not (span.head or staged):
        left_out += tuple(worktree.edited_submodules(git, entries))
    bare = Change(*_messages(repository, span, tip), tip, version, left_out=left_out, unread=snapshot.unread)
    change, tree = with_files(bare, Objects(store, fetch, deltas, ruling, tree, since), excluded)
    if wanted is not None:
        change = narrowing.narrowed(change, wanted)
    return _without_withdrawn_files(repository, change, tree), tree


def _take_snapshot(repository: Repository, git: Git, span: Span, *, staged: bool, excluded: Excluded) -> Snapshot:
    if span.head:
        return Snapshot(span.head)
    with private_index(git, copy_of=repository.path("index")) as index:
        if staged:
            return worktree.staged_snapshot(index.git)
        return worktree.whole_snapshot(index.git, excluded)


def _wanted(
    repository: Repository, git: Git, span: Span, version: Version, pathspecs: Sequence[str]
) -> set[str] | None:
    """The paths to review, or None for all."""
    limits = [narrowing.changed_paths(git, Version(version.head, commit)) for commit in span.merged]
    if pathspecs:
        limits.append(narrowing.paths_matching(git, version, repository.folder, pathspecs))
    if not limits:
        return None
    return set.intersection(*limits)


def is_withdrawn(repository: Repository, path: str, tree: Tree) -> bool:
    """Whether the file is still on disk, but no longer for a model's eyes: ignored now, or held back."""
    return not tree.has(path) and (repository.root / path).is_file()


def _without_withdrawn_files(repository: Repository, change: Change, tree: Tree) -> Change:
    """To git such a file looks deleted, and the model would be shown the earlier snapshot's copy of it."""
    if change.push is None:
        return change
    files = tuple(file for file in change.push.files if not is_withdrawn(repository, file.path, tree))
    return replace(change, push=replace(change.push, files=files))


def _messages(repository: Repository, span: Span, tip: str) -> tuple[str, str]:
    """The commit messages stand in for a pull request's title and description."""
    if span.title or not tip or tip == span.base:
        return span.title or "Uncommitted changes", ""
    commits = [tip]
    if span.base:
        commits.append(f"^{span.base}")
    shown = ("--max-count=50", "--reverse", "--encoding=UTF-8", "--no-commit-header", "--format=%B")
    title, _, description = repository.git.text("rev-list", *shown, *commits, "--")[:65_536].partition("\n")
    return title, description.strip()


def _is_whole(store: Git, version: Version) -> bool:
    """git may have cleaned up what an old snapshot shared with the repository."""
    ends = (f"{version.head}^{{tree}}", f"^{version.base}^{{tree}}")
    return not store.attempt("rev-list", "--objects", "--quiet", *ends, "--").code
