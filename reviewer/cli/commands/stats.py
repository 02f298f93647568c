"""The `stats` command shows what happened to the findings on recent pull requests, and what the reviews cost."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, get_args

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from reviewer.cli.github_lookup import find_base_repository
from reviewer.cli.session import CommandSession
from reviewer.domain.finding import SEVERITIES, Category, TrackedFinding
from reviewer.pull.stats import CountedFinding, FindingCounts, Stats, gather_stats
from reviewer.report import json_output
from reviewer.support.text import count

_WORTH_BANDS = ("80-100", "60-79", "40-59", "20-39", "0-19")
_NO_WORTH = "not weighed"
# The table uses these words in place of the JSON keys.
_TABLE_LABELS = {"declined": "skipped", _NO_WORTH: "not scored"}


def run(session: CommandSession) -> int:
    """Reads the latest pull requests and prints their statistics."""
    args = session.args
    repo = find_base_repository(session.timeout_seconds)
    session.screen.show_progress(f"Reading the latest pull requests of {repo.name}")
    stats = gather_stats(repo, args.last, args.reviewer)
    if args.format == "json":
        session.screen.write(json_output.dump(_to_json(stats)))
    else:
        session.screen.print_result(_render(stats, repo.name))
    return 0


def _get_worth_band(record: TrackedFinding) -> str:
    if record.finding.worth is None:
        return _NO_WORTH
    bands_from_lowest = min(max(record.finding.worth, 0) // 20, len(_WORTH_BANDS) - 1)
    return _WORTH_BANDS[-1 - bands_from_lowest]


def _group_findings(findings: Sequence[CountedFinding]) -> dict[str, dict[str, FindingCounts]]:
    """Counts the findings by severity, by category and by worth, leaving out empty groups."""

    def tally_by(names: Sequence[str], name_of: Callable[[TrackedFinding], str]) -> dict[str, FindingCounts]:
        tallies = {}
        for name in names:
            if group := [finding for finding in findings if name_of(finding.record) == name]:
                tallies[name] = FindingCounts.from_findings(group)
        return tallies

    return {
        "severity": tally_by(SEVERITIES, lambda record: record.finding.severity),
        "category": tally_by(get_args(Category), lambda record: record.finding.category),
        "worth": tally_by([*_WORTH_BANDS, _NO_WORTH], _get_worth_band),
    }


def _sum_cost(stats: Stats) -> float:
    return sum(usage.cost_usd or 0 for usage in stats.spending)


def _sum_unpriced_tokens(stats: Stats) -> int:
    return sum(usage.total for usage in stats.spending if usage.cost_usd is None)


def _to_json(stats: Stats) -> dict[str, Any]:
    total = FindingCounts.from_findings(stats.findings)
    by_state = total._asdict()
    del by_state["ignored"]  # It is a part of `open`, and the states add up to `raised`.
    result = {
        "version": 1,
        "pull_requests": stats.pull_requests,
        "reviewed": stats.reviewed,
        "findings": by_state,
        "ignored": total.ignored,
        "acted_on": total.acted_on,
        "cost_usd": round(_sum_cost(stats), 6),
        "unpriced_tokens": _sum_unpriced_tokens(stats),
        "notes": stats.notes,
    }
    for heading, tallies in _group_findings(stats.findings).items():
        result[f"by_{heading}"] = {
            name: tally._asdict() | {"acted_on": tally.acted_on} for name, tally in tallies.items()
        }
    return result


def _render(stats: Stats, repository: str) -> Iterator[RenderableType]:
    yield Text(f"{repository}: {stats.reviewed} of the latest {count(stats.pull_requests, 'pull request')} reviewed")
    if stats.findings:
        yield Text()
        yield _build_table(stats.findings)
        yield Text()
        yield Text("Ignored = those open findings whose pull request is closed or merged.", "dim")
        yield Text("Acted on = fixed / (fixed + skipped + withdrawn + ignored).", "dim")
        yield Text("A fix counts once Codex confirms it.", "dim")
    else:
        yield Text("No findings.")
    cost = f"Cost: ${_sum_cost(stats):.2f}"
    if stats.reviewed:
        cost += f", or ${_sum_cost(stats) / stats.reviewed:.2f} per reviewed pull request"
    if unpriced := _sum_unpriced_tokens(stats):
        cost += f", plus {unpriced:,} tokens at an unknown price"
    yield Text(cost)
    for note in stats.notes:
        yield Text(note, "yellow")


def _build_table(findings: Sequence[CountedFinding]) -> Table:
    table = Table("", box=None, pad_edge=False)
    for column in (*FindingCounts._fields, "acted on"):
        table.add_column(_TABLE_LABELS.get(column, column), justify="right")
    table.add_row("all", *_format_cells(FindingCounts.from_findings(findings)), style="bold")
    for heading, tallies in _group_findings(findings).items():
        table.add_row()
        table.add_row(f"by {heading}", style="bold")
        for name, tally in tallies.items():
            label = _TABLE_LABELS.get(name, name.replace("_", " "))
            table.add_row(f"  {label}", *_format_cells(tally))
    return table


def _format_cells(tally: FindingCounts) -> list[str]:
    acted_on = "-"
    if tally.acted_on is not None:
        acted_on = f"{tally.acted_on:.0%}"
    return [str(number) for number in tally] + [acted_on]
