"""Searches the text that a model may see. It matches after masking, so no result reveals anything about a secret."""

import bisect
import itertools
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from reviewer.files.classify import has_binary_name, is_bulky_name
from reviewer.files.file_text import is_notebook
from reviewer.git.command import batches
from reviewer.git.tree import Tree, split_lines
from reviewer.support import process
from reviewer.support.mask import MASK
from reviewer.support.retry import Deadline

MAX_HITS = 60
TIME_LIMIT_SECONDS = 20
_BATCH_CHARACTERS = 4_000_000

# This runs in a process of its own, because nothing else can stop a pattern that backtracks without end.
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
_MATCHER_OUTPUT_BYTES = 4000  # enough for more than `MAX_HITS` rows


class InvalidPatternError(Exception):
    """The regular expression is not valid."""


class SearchHit(NamedTuple):
    """One matching line."""

    path: str
    line: int
    column: int
    lines: Sequence[str]  # These are all the lines of the file.


@dataclass(frozen=True)
class SearchResult:
    """The matches of a search, and what was not searched."""

    hits: Sequence[SearchHit]
    has_more: bool = False
    ran_out_of_time: bool = False
    hidden_count: int = 0  # the files that are excluded or secret.
    too_large: Sequence[str] = ()


def search(tree: Tree, text: str, under: str = "", is_regex: bool = False) -> SearchResult:
    """Searches the files below the path `under` for a literal text or a regular expression.

    Which files are reported as hidden or too large does not depend on `text`, so that reveals nothing about them.
    """
    tree.fetch_path(under)
    deadline = Deadline(TIME_LIMIT_SECONDS)
    files = tree.files_under(under)
    shown = [path for path in files if tree.shows(path)]
    too_large = [path for path in tree.too_large(shown) if not has_binary_name(path)]
    paths: Sequence[str] = shown
    if not is_regex:
        paths = _find_candidates(tree, text, under, shown, deadline)
    hits: list[SearchHit] = []
    for batch in _read_in_batches(tree, sorted(paths, key=is_bulky_name)):
        if is_regex:
            hits += _regex_hits(text, batch, deadline)
        else:
            hits += itertools.islice(_text_hits(text, batch), MAX_HITS + 1)
        if len(hits) > MAX_HITS or deadline.left <= 0:
            break
    return SearchResult(
        hits=hits[:MAX_HITS],
        has_more=len(hits) > MAX_HITS,
        ran_out_of_time=deadline.left <= 0,
        hidden_count=len(files) - len(shown),
        too_large=too_large,
    )


def _find_candidates(tree: Tree, text: str, under: str, shown: Sequence[str], deadline: Deadline) -> Sequence[str]:
    if text in MASK or MASK in text or "\ufffd" in text:  # The stored bytes do not contain these.
        return shown
    matching = tree.grep_files(text, under, deadline.left / 2)
    if matching is None:
        return shown
    return [path for path in shown if path in matching or is_notebook(path)]


def _read_in_batches(tree: Tree, paths: Sequence[str]) -> Iterator[list[tuple[str, str]]]:
    return batches((((path, text), len(text)) for path, text in tree.texts(paths)), _BATCH_CHARACTERS)


def _text_hits(wanted: str, files: Sequence[tuple[str, str]]) -> Iterator[SearchHit]:
    for path, text in files:
        if wanted not in text:
            continue
        lines = split_lines(text)
        for number, line in enumerate(lines, 1):
            if wanted in line:
                yield SearchHit(path, number, line.index(wanted), lines)


def _regex_hits(pattern: str, files: Sequence[tuple[str, str]], deadline: Deadline) -> Iterator[SearchHit]:
    """Matches in a child process, which gets the files as one text, and maps its line numbers back to the files."""
    files = [(path, text) for path, text in files if text]
    starts = [0]
    texts = []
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
        raise InvalidPatternError(done.stderr.strip())
    if not files:  # The process ran only to check the pattern.
        return
    lines_by_file: dict[int, list[str]] = {}
    for row in done.stdout.split(b"\n")[:-1]:
        index, column = [int(field) for field in row.split()]
        file_index = bisect.bisect_right(starts, index) - 1
        if file_index not in lines_by_file:
            lines_by_file[file_index] = texts[file_index].split("\n")
        yield SearchHit(files[file_index][0], index - starts[file_index] + 1, column, lines_by_file[file_index])
