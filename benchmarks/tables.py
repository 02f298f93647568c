"""Formats Markdown tables and lists for the benchmarks' reports."""

from collections.abc import Iterable, Sequence


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Formats a header and rows as a Markdown table."""
    lines = []
    for row in (header, ["---"] * len(header), *rows):
        cells = " | ".join(str(cell) for cell in row)
        lines.append(f"| {cells} |\n")
    return "".join(lines)


def bullets(items: Iterable[str]) -> str:
    """Formats items as a Markdown list."""
    return "".join(f"- {item}\n" for item in items)
