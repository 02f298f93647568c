"""Chooses which findings that the team skipped in earlier pull requests are shown to the judge."""

import posixpath
from collections.abc import Sequence
from typing import NamedTuple

from reviewer.domain.finding import TrackedFinding
from reviewer.domain.history import Precedent
from reviewer.review.prompt.finding_text import significant_words
from reviewer.support.text import clip_line, limit_rows

_MAX_CHARACTERS = 3000  # about 800 tokens


class _Relevance(NamedTuple):
    """How much a precedent has in common with a finding. Fields are compared in order, and the highest wins."""

    shared_words: int
    is_same_file: bool
    is_same_folder: bool


def format_precedents(precedents: Sequence[Precedent], records: Sequence[TrackedFinding]) -> str:
    """Lists as many precedents as fit, starting with those most relevant to these findings. Ties keep their order."""

    def best_relevance(precedent: Precedent) -> _Relevance:
        return max(_relevance(precedent, record) for record in records)

    rows = [_format_precedent(precedent) for precedent in sorted(precedents, key=best_relevance, reverse=True)]
    return "\n".join(limit_rows(dict.fromkeys(rows), _MAX_CHARACTERS))


def _relevance(precedent: Precedent, record: TrackedFinding) -> _Relevance:
    path = record.location.path
    return _Relevance(
        shared_words=len(significant_words(precedent.title) & significant_words(record.finding.title)),
        is_same_file=precedent.path == path,
        is_same_folder=posixpath.dirname(precedent.path) == posixpath.dirname(path),
    )


def _format_precedent(precedent: Precedent) -> str:
    path = clip_line(precedent.path, 150)
    title = clip_line(precedent.title, 150)
    return f"- {path}: {title}\n  Declined because: {clip_line(precedent.reason, 300)}"
