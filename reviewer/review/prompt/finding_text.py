"""Writes a finding as text for a prompt."""

import re

from reviewer.domain.finding import TrackedFinding
from reviewer.review.prompt.diff_text import format_path

_FINDING_ID = re.compile(r"\bF-[0-9a-f]{8}\b")
_WORD = re.compile(r"\w{4,}")  # shorter words say little about the subject


def describe_finding(record: TrackedFinding, *, location: str | None = None, with_body: bool = True) -> str:
    """Returns a finding's id and title, its location, severity and category, and its body.

    The first line is always `ID: TITLE`. A caller appends the lines that only its own prompt needs.

    Args:
        location: How to write where the finding is. The default is `path:line`.
        with_body: False leaves out the body, which may quote a file that the model must not see.
    """
    finding = record.finding
    location = location or str(record.location)
    lines = [f"{finding.id}: {finding.title}", f"At {format_path(location)} ({finding.severity}, {finding.category})"]
    if with_body:
        lines.append(finding.body)
    if record.location.side == "old":
        lines.append("It is about removed code, and the line number is the old file's.")
    return "\n".join(lines)


def hide_ids(text: str, keep: str = "") -> str:
    """Replaces finding ids, so that the judge sees only those that are listed for it. `keep` starts the text."""
    return keep + _FINDING_ID.sub("(a finding)", text.removeprefix(keep))


def significant_words(text: str) -> set[str]:
    """Returns the longer words of a text in lower case, by which similar findings are ranked."""
    return set(_WORD.findall(text.casefold()))
