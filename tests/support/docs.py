"""Reads tables from the documentation."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def table(page, header):
    """The first two cells of each row of the table whose first column has this header."""
    text = re.search(rf"(?m)^\| {header} \|.*\n.*\n((?:\|.*\n)+)", (ROOT / page).read_text())[1]
    return {cells[1].strip(" `/"): cells[2].strip(" `") for cells in (row.split("|") for row in text.splitlines())}
