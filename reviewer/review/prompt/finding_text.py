"""Writes a finding as text for a prompt."""

from reviewer.domain.finding import TrackedFinding
from reviewer.review.prompt.diff_text import format_path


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
