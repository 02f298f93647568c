"""One version of a file as text. The diff, the tools and an agent's copy all show this text, so they agree."""

import codecs
import functools
import json
from dataclasses import dataclass
from typing import NamedTuple

from reviewer.core.mask import mask_private_keys
from reviewer.core.paths import Secrecy
from reviewer.core.secret_files import confirmed, mask_values
from reviewer.core.text import decode_file

UTF_16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


@dataclass(frozen=True)
class View:
    source: str = ""  # with its secrets: it is compared, and never shown
    secrecy: Secrecy | None = None
    cells: tuple[int, ...] | None = None  # None unless it was read as a notebook
    is_converted: bool = False  # its lines are not those that git counts in the stored bytes
    has_lost_characters: bool = False

    @functools.cached_property
    def text(self) -> str:
        """Without the secrets that only the whole file gives away. `mask` finds the rest in any excerpt."""
        text = mask_private_keys(self.source)
        if self.secrecy:
            return mask_values(text, self.secrecy)
        return text


def view_of(content: bytes, secrecy: Secrecy | None, as_notebook: bool) -> View:
    """`secrecy` is what the file's name says. A damaged notebook is plain text."""
    source = decode_file(content).replace("\0", "")
    has_lost = "\ufffd" in source and source.count("\ufffd") > content.count("\ufffd".encode())
    if as_notebook and (cells := read_cells(source)):
        return View(cells.text, secrecy, cells.starts, is_converted=True, has_lost_characters=has_lost)
    is_utf_16 = content.startswith(UTF_16_MARKS)
    return View(source, confirmed(secrecy, source), is_converted=is_utf_16, has_lost_characters=has_lost)


class Cells(NamedTuple):
    text: str
    starts: tuple[int, ...]  # the line of each cell's heading


def is_notebook(path: str) -> bool:
    return path.casefold().endswith(".ipynb")


def read_cells(text: str) -> Cells | None:
    """None for a damaged notebook. Headings hold no number, or one new cell would change all that follow."""
    lines: list[str] = []
    starts = []
    try:
        cells = json.loads(text)["cells"]
        if not isinstance(cells, list):
            return None
        for cell in cells:
            starts.append(len(lines) + 1)
            lines.append(f"# %% [{' '.join(cell['cell_type'].split())}]")
            if source := "".join(cell["source"]):
                lines += source.removesuffix("\n").split("\n")
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None
    joined = "\n".join([*lines, ""])
    return Cells(joined.encode(errors="replace").decode(), tuple(starts))  # JSON may hold half a surrogate pair
