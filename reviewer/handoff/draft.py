"""The writer's uncommitted work. It lies in the checkout among the user's, and is told from it file by file."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from reviewer.core.exclusions import Excluded
from reviewer.core.phrasing import short_line
from reviewer.handoff.checkout import Checkout, Ran
from reviewer.handoff.copy import Copy, may_change, within_reach
from reviewer.handoff.notes import Edits, Notes
from reviewer.handoff.report import Report, Stop, some_of
from reviewer.handoff.store import ABSENT, Store, is_file

_FORMATTING_ROUNDS = 3  # one hook's formatting can give the next one work
_UNFINISHED_ITEMS = 20  # of one turn. With their length, this lets them fit in one comment
_ITEM_CHARACTERS = 600


class _Start(NamedTuple):
    """The checkout as the writer's turn began."""

    head: str
    branch: str
    others: set[str]


class Draft:
    def __init__(self, checkout: Checkout, excluded: Excluded, notes: Notes, report: Report) -> None:
        self._checkout, self._excluded, self._notes, self._report = checkout, excluded, notes, report
        self._store = Store(checkout)

    @property
    def edits(self) -> Edits:
        return self._notes.edits

    def start_afresh(self) -> None:
        self._report.unfinished = [item for item in self._report.unfinished if item not in self.edits.unfinished]
        self._notes.edits = Edits()

    def add_unfinished(self, items: Sequence[str]) -> None:
        for said in items[:_UNFINISHED_ITEMS]:
            item = short_line(said, _ITEM_CHARACTERS)
            if item and item not in self._report.unfinished:
                self._report.unfinished.append(item)
                self.edits.unfinished.append(item)

    def others(self) -> set[str]:
        """The uncommitted paths that are not as the writer left them: the user's, and what a check left behind."""
        pending = self.edits.pending
        return (self._checkout.uncommitted() - pending.keys()) | _differing(pending, self._on_disk(pending))

    def resume(self) -> None:
        """Takes note of what was committed or thrown away since the last run."""
        edits = self.edits
        if edits.lacks_states:
            edits.pending = self._on_disk([path for path in edits.touched if may_change(self._checkout.root, path)])
            edits.lacks_states = False
        now, committed = self._on_disk(edits.pending), self._committed(edits.pending)
        settled, pending = {}, {}
        for path, state in edits.pending.items():
            if now[path] == committed[path]:
                settled[path] = committed[path]
            else:
                pending[path] = state
        self._store.stage(settled)  # a run may have been killed between its commit and this
        self._set_pending(pending)
        if changed := _differing(edits.pending, now):
            ref = self._store.keep("writer", self._checkout.head, edits.pending, "The writer's uncommitted work")
            raise Stop(
                f"{some_of(changed)} changed after the writer's turn. To keep your edit, commit the file yourself. "
                f"To go back to the writer's: git restore --source={ref} -- FILE"
            )

    def adopt_uncommitted_work(self) -> None:
        """Lets the writer build on the user's work, which is first saved under a ref."""
        root, head = self._checkout.root, self._checkout.head
        uncommitted = self._checkout.uncommitted()
        deleted = {path for path in uncommitted if may_change(root, path) and not os.path.lexists(root / path)}
        present = {file.path for file in within_reach(root, uncommitted, self._excluded)}
        states = self._on_disk(present | deleted)
        if states.items() - self.edits.pending.items():
            ref = self._store.keep("saved", head, states, "Uncommitted work, saved by codex-review loop")
            self._report.saved.append(ref)
        self._set_pending(states)

    @contextlib.contextmanager
    def copy(self) -> Iterator[Copy]:
        """A copy for one turn. Its edits are applied however the turn ends, so that none is paid for twice."""
        checkout = self._checkout
        start = _Start(checkout.head, checkout.branch, self.others())
        paths = self._store.paths_in(start.head) | self.edits.pending.keys()
        paths -= self._store.ignored(checkout.root, paths - checkout.tracked())  # as after `git rm --cached`
        files = list(within_reach(checkout.root, paths, self._excluded))
        with tempfile.TemporaryDirectory(prefix="writer-", ignore_cleanup_errors=True) as folder:
            copy = Copy(Path(folder).resolve(), checkout.root, files)
            try:
                yield copy
            finally:
                self._take(copy, start)

    def _take(self, copy: Copy, start: _Start) -> None:
        """All of the writer's edits, or none."""
        paths = self._to_take(copy)
        if not paths:
            return
        spoiled = copy.unmask(paths)
        states = self._store.states_on_disk(copy.folder, paths)
        if obstacle := self._obstacle(paths, start, spoiled):
            ref = self._store.keep("writer", start.head, self.edits.pending | states, "The writer's turn, not applied")
            raise Stop(f"{obstacle} The writer's last turn was not applied. It is kept here: git show {ref}")
        self.edits.touched |= paths
        self._report.add_changed(paths)
        self._report.checked = False
        self._set_pending(self.edits.pending | states)  # first, so that after a kill no edit is taken for the user's
        _apply(copy.folder, self._checkout.root, paths)

    def _to_take(self, copy: Copy) -> set[str]:
        """Of the new files, those that are not ignored, and stand where nothing was kept from the writer."""
        edited, pending = copy.edited(), self.edits.pending
        new = edited - copy.paths
        ignored = self._store.ignored(self._checkout.root, new) | self._store.ignored(copy.folder, new)
        if ignored:
            self._report.notes.append(f"Ignored by git, so not taken from the writer: {some_of(ignored)}")
            if moved := copy.moved(ignored):
                self.add_unfinished([f"Move to {some_of(moved)}: git ignores that, so only the deletion was taken."])

        deleted = {path for path in pending if pending[path] == ABSENT}
        hidden = (self._checkout.tracked() | pending.keys()) - copy.paths - deleted
        refused = set()
        for path in new - ignored:
            is_hidden = not hidden.isdisjoint(map(str, (path, *Path(path).parents)))
            if is_hidden or not may_change(copy.folder, path):
                refused.add(path)
        if refused:
            self.add_unfinished([f"Write {some_of(refused)}: secret or excluded files are not taken from the writer."])
        emptied = tuple(f"{folder}/" for folder in copy.emptied_folders(edited))
        if left := {path for path in hidden if path.startswith(emptied)}:
            self.add_unfinished([f"Move or delete {some_of(left)}: kept from the writer, who removed the folder."])
        return edited - ignored - refused

    def _obstacle(self, paths: set[str], start: _Start, spoiled: Collection[str]) -> str:
        checkout = self._checkout
        if checkout.branch != start.branch:
            return "Another branch was checked out meanwhile."
        if spoiled:
            return f"The writer put a mask where a secret's value belongs, in {some_of(spoiled)}."
        expected = self._store.states_in(start.head, paths) | self.edits.pending
        clashes = paths & start.others
        clashes |= {path for path in paths if _is_blocked(checkout.root, path, paths)}
        if clashes := clashes or _differing(self._on_disk(paths), expected):
            return f"Both the writer and you, or a check, changed {some_of(clashes)}."
        return ""

    def commit(self, message: str, options: Sequence[str]) -> Ran:
        """Commits the writer's files and what the hooks make of them. The result's code is 1 if a hook refuses."""
        parent = self._checkout.head
        if self._checkout.repository.commit("MERGE_HEAD"):
            raise Stop("A merge is under way in the checkout. Finish or abort it.")
        for _ in range(_FORMATTING_ROUNDS):
            others, before = self.others(), self.edits.pending
            with self._store.index(parent, before) as index:
                ran = self._checkout.commit(index, message, options)
                staged = self._store.staged_in(index, parent)
            formatted = before | self._on_disk(before.keys() - others)
            if not ran.code:
                self._settle(parent, formatted, others)
                return ran
            generated = self._on_disk(staged - others - before.keys())  # or the next try would call them the user's
            self.edits.touched |= generated.keys()
            self._set_pending(formatted | generated)
            if before and not self.edits.pending:  # the formatting has undone all of it
                return Ran(0, ran.output)
            if formatted == before:
                break
        return ran

    def _settle(self, parent: str, writers: Mapping[str, str], others: set[str]) -> None:
        """A hook may stage a file that it generates. If it has staged the user's too, those are taken out again."""
        checkout = self._checkout
        states = self._committed(checkout.committed_since(parent) - others) | dict(writers)
        if self._store.tree(parent, states) != checkout.git.text("rev-parse", "HEAD^{tree}"):
            with self._store.index(parent, states) as index:
                checkout.amend_without_hooks(index)
        self._store.stage(states)
        self.edits.touched |= states.keys()
        self.edits.commit, self.edits.is_refused = checkout.head, False
        self._set_pending({})

    def _set_pending(self, states: Mapping[str, str]) -> None:
        committed = self._committed(states)
        self.edits.pending = {path: state for path, state in states.items() if state != committed[path]}
        self._notes.save()

    def _on_disk(self, paths: Collection[str]) -> dict[str, str]:
        return self._store.states_on_disk(self._checkout.root, paths)

    def _committed(self, paths: Collection[str]) -> dict[str, str]:
        return self._store.states_in(self._checkout.head, paths)


def _differing(states: Mapping[str, str], others: Mapping[str, str]) -> set[str]:
    return {path for path, state in states.items() if others[path] != state}


def _is_blocked(root: Path, path: str, edited: set[str]) -> bool:
    """Whether something that is not the writer's to replace stands in the way of a file at `path`."""
    for parent in Path(path).parents[:-1]:
        folder = root / parent
        if os.path.lexists(folder / ".git") or (is_file(root, str(parent)) and str(parent) not in edited):
            return True
    file = root / path
    if file.is_dir() and not file.is_symlink():
        for inner in file.rglob("*"):
            name = str(inner.relative_to(root))
            if is_file(root, name) and name not in edited:
                return True
    return False


def _apply(source: Path, root: Path, paths: Collection[str]) -> None:
    """Deletions come first, since a file may give way to a folder."""
    kept = {path for path in paths if is_file(source, path)}
    for path in paths:
        if path not in kept and is_file(root, path):
            (root / path).unlink()
            with contextlib.suppress(OSError):  # a folder goes with its last file, as in git
                for parent in Path(path).parents[:-1]:
                    (root / parent).rmdir()
    for path in kept:
        target = root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as beside:  # a kill must not leave half a file
            Path(shutil.copy(source / path, Path(beside, "new"), follow_symlinks=False)).replace(target)
