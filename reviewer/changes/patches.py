"""Builds a `Change` from GitHub's patches alone, for when git cannot fetch. The same rules classify its files."""

import re
from collections.abc import Sequence
from dataclasses import replace

from reviewer.config.exclusions import Exclusions
from reviewer.domain.change import Change, FileChange, Hunk, Side
from reviewer.domain.coverage import LeftOut, Unread
from reviewer.files.classify import VALUES_MASKED, Edit, FileFacts, reason_to_leave_out
from reviewer.files.file_text import read_text
from reviewer.files.limits import Classified, add_classified_files
from reviewer.files.patch import mask_hunks
from reviewer.files.path_filter import PathFilter, find_inherited_secrecy, leave_out
from reviewer.files.paths import Secrecy
from reviewer.github.files import ListedFile
from reviewer.support.errors import ReviewError
from reviewer.support.mask import MASK

_EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
# A hunk may begin in the middle of a private key.
_KEY_LINE = re.compile(r"""^([\s"'#]*+)(?=\S*[a-z])(?=\S*[A-Z])[A-Za-z0-9+/]{60,76}(?=[\s"',+]*$|\\n)""")


def build_from_patches(outline: Change, listed: Sequence[ListedFile], excluded: Exclusions) -> Change:
    """Fills in `outline`, a change that has only its description and version, with the files that GitHub lists."""
    path_filter = PathFilter(excluded, inherited=find_inherited_secrecy(listed))
    renames = {file.old_path: file.path for file in listed if file.status == "renamed"}
    change = add_classified_files(outline, (_classify(file, path_filter) for file in listed))
    return replace(change, renames=renames, paths=frozenset(file.path for file in listed).union(renames))


def _classify(file: ListedFile, path_filter: PathFilter) -> Classified:
    if excluded_file := path_filter.check_excluded(file):
        return excluded_file
    if reason := reason_to_leave_out(_gather_facts(file)):
        return leave_out(file, reason)
    if file.status == "renamed" and (not file.hunks or path_filter.counts_as_new(file)):
        # GitHub lists a very large edit as no change, and a file from a skipped path was never read.
        return Unread(file.path, "it was renamed, and git could not fetch its content", "github_unavailable")
    if file.status in ("added", "removed") and file.blob == _EMPTY_BLOB:
        return LeftOut(file.path, "no changed lines", has_no_lines=True)
    if not file.hunks:
        return Unread(file.path, "GitHub shows no usable patch, and git could not fetch it", "too_large")
    try:
        return _to_file_change(file, path_filter.secrecy(file.path))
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


def _to_file_change(file: ListedFile, secrecy: Secrecy | None) -> FileChange:
    old = _mask_side(file.hunks, "old", secrecy)
    new = _mask_side(file.hunks, "new", secrecy)
    hunks = []
    for hunk in file.hunks:
        if secrecy or _KEY_LINE.match(hunk.section):  # git takes a heading from any line above the hunk.
            hunk = Hunk("", hunk.lines)
        hunks.append(hunk)
    change = FileChange(
        path=file.path, status=file.status, old_path=file.old_path, blob=file.blob, hunks=mask_hunks(hunks, old, new)
    )
    change = replace(change, has_lost_characters="\ufffd" in "".join(change.line_texts("+")))
    if secrecy:
        return replace(change, hides_values=True, note=VALUES_MASKED)
    return change


def _known_lines(hunks: Sequence[Hunk], side: Side) -> dict[int, str]:
    """Returns the lines that the hunks show of one side, by line number."""
    known = {}
    for hunk in hunks:
        for line in hunk.lines:
            if number := line.number(side):
                known[number] = line.text
    return known


def _mask_side(hunks: Sequence[Hunk], side: Side, secrecy: Secrecy | None) -> list[str]:
    """Returns the masked lines of one side. Lines that the patch does not show are empty."""
    known = _known_lines(hunks, side)
    file_text = read_text("\n".join(known.values()).encode(errors="replace"), secrecy, as_notebook=False)
    lines = [""] * max(known, default=0)
    for number, text in zip(known, file_text.text.split("\n"), strict=False):
        lines[number - 1] = _KEY_LINE.sub(rf"\1{MASK}", text)
    return lines
