"""Searches the text that a model may see. It never matches on what is masked, so no answer tells of a secret."""

import bisect
import itertools
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from reviewer import process
from reviewer.core import kinds
from reviewer.core.mask import MASK
from reviewer.core.view import is_notebook
from reviewer.git.command import batches
from reviewer.git.tree import Tree, lines_of
from reviewer.retry import Deadline

MAX_HITS = 60
SECONDS = 20
_BATCH_CHARACTERS = 4_000_000

# In a process of its own, since nothing else can stop a pattern that backtracks without end.
_MATCHER = """
import re, sys
try:
    pattern = re.compile(sys.argv[1])
except (re.error, OverflowError, RecursionError) as error:
    sys.exit(str(error))
for index, line in enumerate(sys.stdin.buffer.read().decode().split("\\n")):
    if match := pattern.search(line.removesuffix("\\r")):
        print(index, match.start(), flush=True)
"""
_MATCHER_OUTPUT_BYTES = 4000  # more than `MAX_HITS` rows


class BadPattern(Exception):
    """The regular expression is not valid."""


class Hit(NamedTuple):
    path: str
    line: int
    column: int
    lines: Sequence[str]  # the whole file's


@dataclass(frozen=True)
class Found:
    hits: Sequence[Hit]
    has_more: bool = False
    ran_out_of_time: bool = False
    hidden: int = 0  # how many files are excluded or secret
    too_large: Sequence[str] = ()


def search(tree: Tree, text: str, under: str = "", is_regex: bool = False) -> Found:
    """What was passed over does not depend on `text`."""
    tree.bring(under)
    deadline = Deadline(SECONDS)
    files = tree.files_under(under)
    shown = list(filter(tree.shows, files))
    too_large = [path for path in tree.too_large(shown) if not kinds.has_binary_name(path)]
    paths: Sequence[str] = shown
    if not is_regex:
        paths = _candidates(tree, text, under, shown, deadline)
    hits: list[Hit] = []
    for batch in _in_batches(tree, sorted(paths, key=kinds.is_bulky_name)):
        if is_regex:
            hits += _regex_hits(text, batch, deadline)
        else:
            hits += itertools.islice(_text_hits(text, batch), MAX_HITS + 1)
        if len(hits) > MAX_HITS or deadline.left <= 0:
            break
    return Found(hits[:MAX_HITS], len(hits) > MAX_HITS, deadline.left <= 0, len(files) - len(shown), too_large)


def _candidates(tree: Tree, text: str, under: str, shown: Sequence[str], deadline: Deadline) -> Sequence[str]:
    if text in MASK or MASK in text or "\ufffd" in text:  # these are in no stored file
        return shown
    holders = tree.may_hold(text, under, deadline.left / 2)
    if holders is None:
        return shown
    return [path for path in shown if path in holders or is_notebook(path)]


def _in_batches(tree: Tree, paths: Sequence[str]) -> Iterator[list[tuple[str, str]]]:
    return batches((((path, text), len(text)) for path, text in tree.texts(paths)), _BATCH_CHARACTERS)


def _text_hits(wanted: str, files: Sequence[tuple[str, str]]) -> Iterator[Hit]:
    for path, text in files:
        if wanted not in text:
            continue
        lines = lines_of(text)
        for number, line in enumerate(lines, 1):
            if wanted in line:
                yield Hit(path, number, line.index(wanted), lines)


def _regex_hits(pattern: str, files: Sequence[tuple[str, str]], deadline: Deadline) -> Iterator[Hit]:
    """The files go to the matcher as one text, so its line numbers are traced back to them."""
    files = [(path, text) for path, text in files if text]
    starts, texts = [0], []
    for _, text in files:
        texts.append(text.removesuffix("\n"))
        starts.append(starts[-1] + texts[-1].count("\n") + 1)
    done = process.run(
        [sys.executable, "-I", "-S", "-W", "ignore", "-X", "utf8", "-c", _MATCHER, pattern],
        stdin="\n".join(texts).encode(),
        seconds=max(deadline.left, 0),
        max_bytes=_MATCHER_OUTPUT_BYTES,
    )
    if done.code > 0:
        raise BadPattern(done.stderr.strip())
    if not files:
        return
    lines_by_file: dict[int, list[str]] = {}
    for row in done.stdout.split(b"\n")[:-1]:
        index, column = map(int, row.split())
        number = bisect.bisect_right(starts, index) - 1
        if number not in lines_by_file:
            lines_by_file[number] = texts[number].split("\n")
        yield Hit(files[number][0], index - starts[number] + 1, column, lines_by_file[number])
