"""Adds classified files to a change, within the size limits of a whole change."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from reviewer.domain.change import Change, FileChange
from reviewer.domain.coverage import LeftOut, Unread
from reviewer.support.mask import is_masked
from reviewer.support.text import clip

MAX_CHANGE_LINES = 1_000_000
MAX_CHANGE_CHARACTERS = 60_000_000

Classified = FileChange | LeftOut | Unread


def add_classified_files(change: Change, classified: Iterable[Classified]) -> Change:
    """Returns the change with each file listed as reviewable, left out or not read."""
    files = []
    left_out = list(change.left_out)
    unread = list(change.unread)
    lines = characters = 0
    for file in classified:
        if isinstance(file, LeftOut):
            left_out.append(file)
        elif isinstance(file, Unread):
            unread.append(file)
        elif not (file.hunks or file.note):
            left_out.append(LeftOut(file.path, "no changed lines", has_no_lines=True))
        else:
            for line in file.lines:
                lines += 1
                characters += len(line.text)
            if lines <= MAX_CHANGE_LINES and characters <= MAX_CHANGE_CHARACTERS:
                files.append(file)
            else:
                limit = f"{MAX_CHANGE_LINES:,} lines or {MAX_CHANGE_CHARACTERS // 10**6} MB"
                unread.append(Unread(file.path, f"the whole diff is over {limit}", "too_large"))
    notes = (*change.notes, *_describe_hidden_text(files))
    return replace(change, files=tuple(files), left_out=tuple(left_out), unread=tuple(unread), notes=notes)


def _describe_hidden_text(files: Sequence[FileChange]) -> list[str]:
    """Returns notes on what the model cannot see in the files that it reads."""
    garbled = []
    masked = []
    notes = []
    for file in files:
        if file.has_lost_characters:
            garbled.append(file.path)
        if file.hides_values and any(is_masked(text) for text in file.line_texts("+")):
            masked.append(file.path)
    if garbled:
        notes.append(f"Not valid UTF-8, so some characters could not be read: {clip(', '.join(garbled), 300)}.")
    if masked:
        notes.append(f"Read with values masked, since they may be secrets: {clip(', '.join(masked), 300)}.")
    return notes
