"""A change from GitHub's patches alone, for when git cannot fetch. The same rules sort it, with less to go by."""

import re
from collections.abc import Sequence
from dataclasses import replace

from reviewer.core import kinds
from reviewer.core.change import Change, FileChange, Hunk, Side
from reviewer.core.coverage import LeftOut, Unread
from reviewer.core.errors import ReviewError
from reviewer.core.exclusions import Excluded
from reviewer.core.kinds import Edit, FileFacts, reason_to_leave_out
from reviewer.core.mask import MASK
from reviewer.core.names import Names, inherited_secrecy, left_out
from reviewer.core.patch import shown_hunks
from reviewer.core.paths import Secrecy
from reviewer.core.sorting import Classified, with_sorted
from reviewer.core.view import view_of
from reviewer.github.files import ListedFile

_EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
# A hunk may begin in the middle of a private key.
_KEY_LINE = re.compile(r"""^([\s"'#]*+)(?=\S*[a-z])(?=\S*[A-Z])[A-Za-z0-9+/]{60,76}(?=[\s"',+]*$|\\n)""")


def from_patches(bare: Change, listed: Sequence[ListedFile], excluded: Excluded) -> Change:
    names = Names(excluded, inherited=inherited_secrecy(listed))
    renames = {file.old_path: file.path for file in listed if file.status == "renamed"}
    change = with_sorted(bare, (_classify(file, names) for file in listed))
    return replace(change, renames=renames, paths=frozenset(file.path for file in listed).union(renames))


def _classify(file: ListedFile, names: Names) -> Classified:
    if ruled_out := names.ruled_out(file):
        return ruled_out
    if reason := reason_to_leave_out(_gather_facts(file)):
        return left_out(file, reason)
    if file.status == "renamed" and (not file.hunks or names.arrives_unread(file)):
        # GitHub lists a very large edit as no change, and a file from a skipped path was never read.
        return Unread(file.path, "renamed, and git could not fetch it to show what it holds", "github_unavailable")
    if file.status in ("added", "removed") and file.blob == _EMPTY_BLOB:
        return LeftOut(file.path, "no changed lines", has_no_lines=True)
    if not file.hunks:
        return Unread(file.path, "GitHub shows no usable patch, and git could not fetch it", "too_large")
    try:
        return _reviewable(file, names.secrecy(file.path))
    except ReviewError as error:
        return Unread(file.path, error.cause, error.kind)


def _gather_facts(file: ListedFile) -> FileFacts:
    """Collects what the patch shows of a file. The lines in its hunks stand in for the content."""
    if not file.hunks:
        return FileFacts(file.path, lacks_patch=file.status != "renamed")
    is_removed = file.status == "removed"
    content = "\n".join(_known_lines(file.hunks, "old" if is_removed else "new").values()).encode()
    changed = [line.text for hunk in file.hunks for line in hunk.lines if line.mark != " "]
    edit = Edit(characters=len("\n".join(changed)), lines=len(changed), removes_the_file=is_removed)
    return FileFacts(file.path, content=content, edit=edit)


def _reviewable(file: ListedFile, secrecy: Secrecy | None) -> FileChange:
    old, new = _masked_side(file.hunks, "old", secrecy), _masked_side(file.hunks, "new", secrecy)
    hunks = []
    for hunk in file.hunks:
        if secrecy or _KEY_LINE.match(hunk.section):  # git takes a heading from any line above the hunk
            hunk = Hunk("", hunk.lines)
        hunks.append(hunk)
    change = FileChange(file.path, file.status, file.old_path, file.blob, shown_hunks(hunks, old, new))
    change = replace(change, has_lost_characters="\ufffd" in "".join(change.texts("+")))
    if secrecy:
        return replace(change, hides_values=True, remark=kinds.VALUES_MASKED)
    return change


def _known_lines(hunks: Sequence[Hunk], side: Side) -> dict[int, str]:
    known = {}
    for hunk in hunks:
        for line in hunk.lines:
            if number := line.number(side):
                known[number] = line.text
    return known


def _masked_side(hunks: Sequence[Hunk], side: Side, secrecy: Secrecy | None) -> list[str]:
    """A file's lines, with those that the patch does not show left empty."""
    known = _known_lines(hunks, side)
    view = view_of("\n".join(known.values()).encode(errors="replace"), secrecy, as_notebook=False)
    lines = [""] * max(known, default=0)
    for number, text in zip(known, view.text.split("\n"), strict=False):
        lines[number - 1] = _KEY_LINE.sub(rf"\1{MASK}", text)
    return lines
