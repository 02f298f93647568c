"""Tracks the writer's uncommitted edits file by file, because they share the checkout with the user's own."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from reviewer.changes.local.exclusions import LocalExclusions
from reviewer.files.paths import is_source_or_build_file
from reviewer.support.text import clip_line
from reviewer.writer.errors import UserActionNeeded, format_names
from reviewer.writer.report import WriterReport
from reviewer.writer.resume_state import EditState, ResumeState
from reviewer.writer.workspace.checkout import Checkout
from reviewer.writer.workspace.copy import WriterCopy, files_visible_to_writer, writer_may_change
from reviewer.writer.workspace.runner import CommandResult
from reviewer.writer.workspace.scratch_index import ABSENT, ScratchIndex, find_disk_files, is_file

_MAX_COMMIT_ATTEMPTS = 3  # after one hook reformats a file, the next hook may change it again
_MAX_UNFINISHED_ITEMS = 20  # for one turn, so that they fit in one comment
_MAX_ITEM_CHARACTERS = 600


class _TurnStart(NamedTuple):
    """The state of the checkout when the writer's turn began."""

    head: str
    branch: str
    changes_by_others: set[str]


class PendingEdits:
    """Applies the writer's edits to the checkout and commits them, without touching the user's changes.

    A file's "state" is its mode and blob id, as `ScratchIndex` reports it.
    """

    def __init__(
        self, checkout: Checkout, *, exclusions: LocalExclusions, state: ResumeState, report: WriterReport, folder: Path
    ) -> None:
        """`folder` is where the writer's copy will be. It must not exist yet."""
        self.exclusions = exclusions
        self._checkout = checkout
        self._copy = WriterCopy(folder.resolve(), checkout.root)
        self.resume_state = state
        self._report = report
        self._index = ScratchIndex(checkout)

    @property
    def edits(self) -> EditState:
        """The saved record of what the writer has done since the last push."""
        return self.resume_state.edits

    def forget_edits(self) -> None:
        """Forgets the writer's edits. The files stay as they are."""
        self._report.unfinished = [item for item in self._report.unfinished if item not in self.edits.unfinished]
        self.resume_state.edits = EditState(on_remote=self.edits.on_remote)

    def record_remote_commit(self, commit: str) -> None:
        """Saves which commit of the remote branch the unpushed work builds on."""
        self.edits.on_remote = commit
        self.resume_state.save()

    def write_tree(self) -> str:
        """Returns the id of the tree that committing the writer's edits would make."""
        return self._index.write_tree(self._checkout.head, self.edits.pending)

    def write_temporary_commit(self) -> str:
        """Returns a commit of the writer's edits that is on no branch."""
        return self._index.commit_tree(self.write_tree(), self._checkout.head, "The work so far")

    @contextlib.contextmanager
    def watch_checks(self) -> Iterator[None]:
        """Records which tracked files, or files of the writer's, are changed while the block runs the checks."""
        before = self._read_modified_states()
        try:
            yield
        finally:
            after = self._read_modified_states()
            # A file that the writer has edited meanwhile is in its recorded state.
            changed = after.items() - before.items() - self.edits.pending.items()
            self.edits.changed_by_checks |= {path for path, _ in changed}
            self.resume_state.save()

    def _read_modified_states(self) -> dict[str, str]:
        return self._states_on_disk(self._checkout.modified_files() | self.edits.pending.keys())

    def add_unfinished(self, items: Sequence[str]) -> None:
        """Records work that the writer did not finish, for the report and the pull request."""
        for text in items[:_MAX_UNFINISHED_ITEMS]:
            item = clip_line(text, _MAX_ITEM_CHARACTERS)
            if item and item not in self._report.unfinished:
                self._report.unfinished.append(item)
                self.edits.unfinished.append(item)

    def changes_by_others(self) -> set[str]:
        """Returns the uncommitted paths that the user or a check changed."""
        pending = self.edits.pending
        changed_after_writer = _differing_paths(pending, self._states_on_disk(pending))
        return (self._checkout.uncommitted_paths() - pending.keys()) | changed_after_writer

    def resume(self) -> None:
        """Drops the edits that were committed or discarded since the last run. Stops if any other was changed."""
        edits = self.edits
        if edits.lacks_states:
            paths = [path for path in edits.touched if writer_may_change(self._checkout.root, path)]
            edits.pending = self._states_on_disk(paths)
            edits.lacks_states = False
        on_disk = self._states_on_disk(edits.pending)
        at_head = self._states_at_head(edits.pending)
        clean = {path: state for path, state in at_head.items() if state == on_disk[path]}
        self._index.stage(clean)  # the last run may have been killed after its commit, before it updated the index
        self._set_pending({path: state for path, state in edits.pending.items() if path not in clean})
        if changed := _differing_paths(edits.pending, on_disk):
            ref = self._index.save_as_ref("writer", self._checkout.head, edits.pending, "The writer's uncommitted work")
            raise UserActionNeeded(
                f"{format_names(changed)} "
                "changed after the writer's turn. To keep your edit, commit the file yourself. "
                f"To go back to the writer's version: git restore --source={ref} -- FILE"
            )

    def adopt_uncommitted_work(self) -> None:
        """Saves the user's uncommitted work under a ref, then lets the writer build on it."""
        root = self._checkout.root
        uncommitted = self._checkout.paths_changed_since(self._checkout.head)
        for path in self._checkout.untracked_paths():
            if path in self.edits.touched or is_source_or_build_file(path):  # any other may be private data
                uncommitted.add(path)
        deleted = {path for path in uncommitted if writer_may_change(root, path) and not os.path.lexists(root / path)}
        visible = files_visible_to_writer(root, find_disk_files(root, uncommitted), self.exclusions.read())
        present = {file.path for file in visible}
        states = self._states_on_disk(present | deleted)
        if states.items() - self.edits.pending.items():
            ref = self._index.save_as_ref(
                "saved", self._checkout.head, states, "Uncommitted work, saved by codex-review loop"
            )
            self._report.backup_refs.append(ref)
        self._set_pending(states)

    @contextlib.contextmanager
    def open_copy(self) -> Iterator[WriterCopy]:
        """Updates the copy for one turn. Its edits are applied however the turn ends, so none is paid for twice."""
        checkout = self._checkout
        start = _TurnStart(checkout.head, checkout.branch, self.changes_by_others())
        paths = self._index.paths_in(start.head) | self.edits.pending.keys()
        paths -= self._index.ignored(checkout.root, paths - checkout.tracked_paths())  # as after `git rm --cached`
        self._copy.update(paths, self.exclusions.read(), start.changes_by_others | self.edits.pending.keys())
        try:
            yield self._copy
        finally:
            if edited := self._select_edits(self._copy):
                with tempfile.TemporaryDirectory() as exported:  # outside the writer's folder, since it gets secrets
                    self._apply_edits(edited, start, Path(exported))

    def _apply_edits(self, paths: set[str], start: _TurnStart, exported: Path) -> None:
        """Applies all of the turn's edits to the checkout, or saves them under a ref and applies none."""
        still_masked = self._copy.export(paths, exported)
        states = self.edits.pending | self._index.states_on_disk(exported, paths)
        if conflict := self._find_conflict(paths, start, still_masked):
            ref = self._index.save_as_ref("writer", start.head, states, "The writer's turn, not applied")
            raise UserActionNeeded(
                f"{conflict} The writer's last turn was not applied. To see its edits: git show {ref}"
            )
        self.edits.touched |= paths
        self._report.add_changed(paths)
        self._report.checked = False
        self._set_pending(states)  # saved first, so that after a kill no edit is mistaken for the user's
        _copy_back(exported, self._checkout.root, paths)

    def _select_edits(self, copy: WriterCopy) -> set[str]:
        """Returns the edited paths, except new files that are ignored, secret, or in the place of a hidden file."""
        edited = copy.edited_paths()
        new = edited.difference(copy.original_paths)
        ignored = self._index.ignored(self._checkout.root, new) | self._index.ignored(copy.folder, new)
        if ignored:
            self._report.notes.append(f"Ignored by git, so not taken from the writer: {format_names(ignored)}")
            if moved := copy.find_moved(edited) & ignored:
                self.add_unfinished(
                    [f"Move to {format_names(moved)}: git ignores that, so only the deletion was applied."]
                )

        pending = self.edits.pending
        deleted = {path for path, state in pending.items() if state == ABSENT}
        hidden = (self._checkout.tracked_paths() | pending.keys()).difference(copy.original_paths, deleted)
        refused = set()
        for path in new - ignored:
            replaces_hidden = path in hidden or any(str(parent) in hidden for parent in Path(path).parents)
            if replaces_hidden or not writer_may_change(copy.folder, path):
                refused.add(path)
        if refused:
            self.add_unfinished([f"Write {format_names(refused)}: the writer may not change secret or excluded files."])
        emptied = tuple(f"{folder}/" for folder in copy.emptied_folders(edited))
        if left := {path for path in hidden if path.startswith(emptied)}:
            self.add_unfinished(
                [f"Move or delete {format_names(left)}: hidden from the writer, which removed the folder."]
            )
        return edited - ignored - refused

    def _find_conflict(self, paths: set[str], start: _TurnStart, still_masked: Collection[str]) -> str:
        """Returns the reason why the edits to `paths` cannot be applied, or "" if they can."""
        if self._checkout.branch != start.branch:
            return "Another branch was checked out while the writer was working."
        if still_masked:
            return f"The writer put a mask where a secret's value belongs, in {format_names(still_masked)}."
        conflicts = paths & start.changes_by_others
        conflicts |= {path for path in paths if _is_blocked(self._checkout.root, path, paths)}
        if not conflicts:
            expected = self._index.states_in(start.head, paths) | self.edits.pending
            conflicts = _differing_paths(self._states_on_disk(paths), expected)
        if conflicts:
            return f"Both the writer and you, or a check, changed {format_names(conflicts)}."
        return ""

    def commit(self, message: str, options: Sequence[str]) -> CommandResult:
        """Commits the writer's files, with any changes that hooks make. The result's code is 1 if a hook refuses."""
        parent = self._checkout.head
        if self._checkout.repository.commit("MERGE_HEAD"):
            raise UserActionNeeded("A merge is in progress in the checkout. Finish or abort it.")
        for _ in range(_MAX_COMMIT_ATTEMPTS):
            others = self.changes_by_others()
            before = self.edits.pending
            with self._index.temporary_index(parent, before) as index_file:
                result = self._checkout.runner.commit(index_file, message, options)
                staged = self._index.staged_in(index_file, parent)
            formatted = before | self._states_on_disk(before.keys() - others)
            if result.code == 0:
                self._finish_commit(parent, formatted, others)
                return result
            # Files that a hook generated count as the writer's, or the next attempt would take them for the user's.
            generated = self._states_on_disk(staged - others - before.keys())
            self.edits.touched |= generated.keys()
            self._set_pending(formatted | generated)
            if before and not self.edits.pending:  # formatting has undone every edit
                return CommandResult(0, result.output)
            if formatted == before:
                break
        return result

    def _finish_commit(self, parent: str, writer_states: Mapping[str, str], others: set[str]) -> None:
        """Records the new commit. Files that a hook generated stay in it; any of the user's are taken out again."""
        checkout = self._checkout
        states = self._states_at_head(checkout.committed_since(parent) - others) | dict(writer_states)
        if self._index.write_tree(parent, states) != checkout.git.text("rev-parse", "HEAD^{tree}"):
            with self._index.temporary_index(parent, states) as index_file:
                checkout.runner.amend_without_hooks(index_file)
        self._index.stage(states)
        self.edits.touched |= states.keys()
        self.edits.commit = checkout.head
        self.edits.is_refused = False
        self._set_pending({})

    def _set_pending(self, states: Mapping[str, str]) -> None:
        """Saves those of the states that differ from HEAD as the writer's uncommitted edits."""
        at_head = self._states_at_head(states)
        self.edits.pending = {path: state for path, state in states.items() if state != at_head[path]}
        self.resume_state.save()

    def _states_on_disk(self, paths: Collection[str]) -> dict[str, str]:
        return self._index.states_on_disk(self._checkout.root, paths)

    def _states_at_head(self, paths: Collection[str]) -> dict[str, str]:
        return self._index.states_in(self._checkout.head, paths)


def _differing_paths(states: Mapping[str, str], other_states: Mapping[str, str]) -> set[str]:
    return {path for path, state in states.items() if other_states[path] != state}


def _is_blocked(root: Path, path: str, edited: set[str]) -> bool:
    """Returns True if writing `path` would enter a nested repository, or replace a file that is not in `edited`."""
    for parent in Path(path).parents[:-1]:
        is_repository = os.path.lexists(root / parent / ".git")
        is_unedited_file = is_file(root, str(parent)) and str(parent) not in edited
        if is_repository or is_unedited_file:
            return True
    target = root / path
    if target.is_dir() and not target.is_symlink():
        for inner in target.rglob("*"):
            name = str(inner.relative_to(root))
            if is_file(root, name) and name not in edited:
                return True
    return False


def _copy_back(source: Path, root: Path, paths: Collection[str]) -> None:
    """Makes `paths` in the checkout match `source`. Deletions come first, since a folder may replace a file."""
    present = {path for path in paths if is_file(source, path)}
    for path in paths:
        if path not in present and is_file(root, path):
            (root / path).unlink()
            with contextlib.suppress(OSError):  # a folder is removed with its last file, as in git
                for parent in Path(path).parents[:-1]:
                    (root / parent).rmdir()
    for path in present:
        target = root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as staging:  # a kill must not leave half a file
            new_file = Path(staging, "new")
            shutil.copy(source / path, new_file, follow_symlinks=False)
            new_file.replace(target)
