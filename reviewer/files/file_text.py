"""Converts one version of a file to the text that a model may see.

The diff, the tools and an agent's copy of the code all show this text, so their line numbers agree. A Jupyter notebook
is shown as the source of its cells.
"""

import codecs
import functools
import json
from dataclasses import dataclass
from typing import NamedTuple

from reviewer.files.paths import Secrecy
from reviewer.files.secret_files import confirm_secrecy, mask_values
from reviewer.support.mask import mask_private_keys
from reviewer.support.text import decode_file

UTF_16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


@dataclass(frozen=True)
class FileText:
    """One version of a file, decoded to text."""

    source: str = ""  # This still holds the secrets, so it is compared but never shown.
    secrecy: Secrecy | None = None
    cells: tuple[int, ...] | None = None  # For a notebook, these are the lines on which its cells start.
    is_converted: bool = False  # The lines differ from those that git counts in the stored bytes.
    has_lost_characters: bool = False

    @functools.cached_property
    def text(self) -> str:
        """Returns the text with private keys and the values of a secret file masked.

        Only the whole file shows that these are secrets. `mask` finds the other kinds in any excerpt.
        """
        text = mask_private_keys(self.source)
        if self.secrecy:
            return mask_values(text, self.secrecy)
        return text


def read_text(content: bytes, secrecy: Secrecy | None, *, as_notebook: bool) -> FileText:
    """Decodes a file's content.

    `secrecy` is what the file's name suggests. A damaged notebook is read as plain text.
    """
    source = decode_file(content).replace("\0", "")
    has_lost_characters = "\ufffd" in source and source.count("\ufffd") > content.count("\ufffd".encode())
    if as_notebook and (cells := _parse_notebook(source)):
        return FileText(cells.text, secrecy, cells.starts, is_converted=True, has_lost_characters=has_lost_characters)
    is_utf_16 = content.startswith(UTF_16_MARKS)
    return FileText(
        source, confirm_secrecy(secrecy, source), is_converted=is_utf_16, has_lost_characters=has_lost_characters
    )


class _Notebook(NamedTuple):
    """The source of a notebook's cells, each under a heading."""

    text: str
    starts: tuple[int, ...]  # the line numbers of the headings


def is_notebook(path: str) -> bool:
    """Returns whether the name is that of a Jupyter notebook."""
    return path.casefold().endswith(".ipynb")


def _parse_notebook(text: str) -> _Notebook | None:
    """Returns the cells, or None if the notebook is damaged.

    The headings are not numbered, because one new cell would then change all the headings after it.
    """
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
    return _Notebook(joined.encode(errors="replace").decode(), tuple(starts))  # JSON may hold lone surrogates.
