"""Tells the writer about the repository: the team's rules, and what the change has done so far."""

import tempfile
from pathlib import Path

from reviewer.changes.local.load import load_local_change
from reviewer.changes.rules import RulesReader
from reviewer.config.exclusions import Exclusions
from reviewer.domain.change import Change
from reviewer.files.path_filter import PathFilter
from reviewer.files.paths import review_order
from reviewer.git.repository import RevisionRange
from reviewer.review.prompt.base import data_block, format_rules_files
from reviewer.review.prompt.diff_text import format_heading, format_line, format_outline
from reviewer.support.text import limit_rows
from reviewer.writer.workspace.checkout import Checkout

_MAX_DIFF_CHARACTERS = 60_000


def load_change(checkout: Checkout, base_tip: str, head: str, excluded: Exclusions) -> Change:
    """Builds the change that the commit `head` makes to the base branch, as the reviewer would see it."""
    fork_point = checkout.head  # a shallow clone may lack the real one
    if base_tip and fork_point:
        fork_point = checkout.merge_base(base_tip, fork_point) or fork_point
    span = RevisionRange(base=fork_point, head=head, rules_from=base_tip, title="The work so far")
    with tempfile.TemporaryDirectory() as scratch:
        change, _ = load_local_change(checkout.repository, span, excluded, Path(scratch, "change"))
    return change


def format_rules(checkout: Checkout, base_tip: str, paths: list[str] | None, excluded: Exclusions) -> list[str]:
    """Formats the base branch's rules files that cover `paths`, or all of them if the paths are not known yet."""
    entries = checkout.git.entries(checkout.tree_of(base_tip))
    reader = RulesReader(git=checkout.git, base=entries, path_filter=PathFilter(excluded), fetch_missing=lambda _: None)
    rules = reader.read(paths or list(entries))
    return format_rules_files(rules.texts, rules.scopes)


def format_change(change: Change) -> list[str]:
    """Returns the data blocks that list the changed files and show as much of their diff as fits."""
    if not change.paths:
        return []
    rows = []
    for file in sorted(change.files, key=lambda file: review_order(file.path)):
        rows.append(format_heading(file))
        for hunk in file.hunks:
            rows += [f"... {hunk.section}".rstrip(), *(format_line(line) for line in hunk.lines)]
    shown = limit_rows(rows, _MAX_DIFF_CHARACTERS)
    if len(shown) < len(rows):
        shown.append("(The rest of the diff is too long to show. Read the files.)")
    return [data_block("outline", format_outline(change)), data_block("diff", "\n".join(shown))]
