"""Builds a change from the user's own repository, without writing to its work tree, index or objects."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from reviewer.changes import rules
from reviewer.changes.build import ChangeSource, build_change
from reviewer.changes.local import narrowing, worktree
from reviewer.changes.local.untracked import register_local_secrets
from reviewer.changes.local.worktree import WorkSnapshot
from reviewer.config.exclusions import Exclusions
from reviewer.config.policy import POLICY_FILE, check_changed_policy
from reviewer.domain.change import Change, FileChange, Version
from reviewer.git.command import Git, create_scratch_repository, encode_lines
from reviewer.git.diff import list_deltas
from reviewer.git.index import private_index
from reviewer.git.repository import Repository, RevisionRange, borrow_objects
from reviewer.git.tree import Tree
from reviewer.support.text import one_line

_MAX_TITLE_CHARACTERS = 200


def load_local_change(
    repository: Repository,
    span: RevisionRange,
    excluded: Exclusions,
    scratch: Path,
    staged: bool = False,
    since: Version | None = None,
    snapshots: Path | None = None,
    pathspecs: Sequence[str] = (),
    writer_paths: Collection[str] = (),
    task: str = "",
) -> tuple[Change, Tree]:
    """Builds the change that `span` covers, and returns it with its tree.

    `scratch` is a folder to create, which must exist until the review ends. Uncommitted work is stored in the folder
    `snapshots`, if one is given. A later call with the same folder can then tell what has changed `since` this version.
    Untracked files in `writer_paths` are reviewed whatever their names. `task` replaces the commit messages.
    """
    register_local_secrets(repository.git)
    object_format = repository.git.text("rev-parse", "--show-object-format")
    scratch_git = create_scratch_repository(scratch, repository.git.deadline, object_format)
    snapshots = snapshots or scratch / "snapshots"
    git = repository.with_object_folder(snapshots)
    borrow_objects(snapshots, scratch / "objects")
    tip = span.head or repository.commit("HEAD")
    snapshot = _take_snapshot(repository, git, span, staged=staged, excluded=excluded, writer_paths=writer_paths)
    empty = scratch_git.text("mktree")
    version = Version(snapshot.tree, span.base or empty)

    # In a partial clone, the user's git fetches what it is asked about, and puts it with the snapshots.
    def fetch(oids: Sequence[str]) -> None:
        git.attempt("cat-file", "--batch-check", stdin=encode_lines(oids))

    is_partial_clone = git.attempt("config", "--get-regexp", r"^remote\..*\.promisor$").code == 0
    if is_partial_clone:  # Counting the changed lines fetches all their files in one request.
        git("diff-tree", "-r", "--shortstat", version.base, version.head)
    entries = git.entries(version.head)
    rules_entries = git.entries(span.rules_from or empty)
    root = git.text("rev-parse", f"{version.head}^{{tree}}")
    tree = Tree(scratch_git, oid=root, entries=entries, excluded=excluded, fetch=fetch)
    deltas = list_deltas(scratch_git, version.base, version.head)
    wanted = _select_paths(repository, git, span, version=version, pathspecs=pathspecs)
    if wanted is not None:
        deltas = narrowing.select_deltas(wanted, deltas)
    rules_files = rules.find_applicable(rules_entries, [delta.path for delta in deltas])
    fetch([entry.oid for entry in rules_files.values()])
    if since and not _has_all_objects(scratch_git, since):
        since = None
    left_out = snapshot.left_out
    if not (span.head or staged):
        left_out += tuple(worktree.list_edited_submodules(git, entries))
    if task:
        title, description = task.partition("\n")[0][:_MAX_TITLE_CHARACTERS], task
    else:
        title, description = _read_commit_messages(repository, span, tip)
    outline = Change(
        title=title, description=description, commit=tip, version=version, left_out=left_out, unread=snapshot.unread
    )
    source = ChangeSource(git=scratch_git, fetch=fetch, deltas=deltas, base=rules_entries, tree=tree, since=since)
    change, tree = build_change(outline, source, excluded)
    if wanted is not None:
        change = narrowing.narrow_change(change, wanted)
    notes = list(change.notes)
    # The tools can read an untracked file even if the diff leaves it out.
    if sent := [path for path in snapshot.untracked if tree.shows(path)]:
        notes.append(f"Untracked files included: {one_line(', '.join(sent))}")
    has_changed_policy = POLICY_FILE in change.paths and POLICY_FILE in entries and entries[POLICY_FILE].is_file
    if has_changed_policy and (warning := check_changed_policy(git("cat-file", "blob", entries[POLICY_FILE].oid))):
        notes.append(warning)
    return _drop_hidden_files(repository, replace(change, notes=tuple(notes)), tree), tree


def _take_snapshot(
    repository: Repository,
    git: Git,
    span: RevisionRange,
    *,
    staged: bool,
    excluded: Exclusions,
    writer_paths: Collection[str],
) -> WorkSnapshot:
    if span.head:
        return WorkSnapshot(span.head)
    with private_index(git, copy_of=repository.path("index")) as index:
        if staged:
            return worktree.snapshot_index(index.git)
        return worktree.snapshot_work_tree(index.git, excluded, writer_paths)


def _select_paths(
    repository: Repository, git: Git, span: RevisionRange, *, version: Version, pathspecs: Sequence[str]
) -> set[str] | None:
    """Returns the paths to review, or None for all of them."""
    limits = [narrowing.changed_paths(git, Version(version.head, commit)) for commit in span.merged]
    if pathspecs:
        limits.append(narrowing.paths_matching(git, version, repository.folder, pathspecs))
    if not limits:
        return None
    return set.intersection(*limits)


def is_hidden_on_disk(repository: Repository, path: str, tree: Tree) -> bool:
    """Returns whether the file is still on disk but hidden from models, because it is untracked and not sent."""
    return not tree.has(path) and (repository.root / path).is_file()


def _drop_hidden_files(repository: Repository, change: Change, tree: Tree) -> Change:
    """Removes newly hidden files from the push. They look deleted to git, so the diff would show their old content."""
    if change.push is None:
        return change

    def keep_visible(files: Sequence[FileChange]) -> tuple[FileChange, ...]:
        return tuple(file for file in files if not is_hidden_on_disk(repository, file.path, tree))

    push = change.push
    push = replace(push, files=keep_visible(push.files), left_out_files=keep_visible(push.left_out_files))
    return replace(change, push=push)


def _read_commit_messages(repository: Repository, span: RevisionRange, tip: str) -> tuple[str, str]:
    """Returns a title and a description, taken from the commit messages."""
    if span.title or not tip or tip == span.base:
        return span.title or "Uncommitted changes", ""
    commits = [tip]
    if span.base:
        commits.append(f"^{span.base}")
    options = ("--max-count=50", "--reverse", "--encoding=UTF-8", "--no-commit-header", "--format=%B")
    title, _, description = repository.git.text("rev-list", *options, *commits, "--")[:65_536].partition("\n")
    return title, description.strip()


def _has_all_objects(scratch_git: Git, version: Version) -> bool:
    """Returns whether an earlier version is still complete.

    git may have pruned objects that it shared with the repository.
    """
    ends = (f"{version.head}^{{tree}}", f"^{version.base}^{{tree}}")
    return not scratch_git.attempt("rev-list", "--objects", "--quiet", *ends, "--").code
