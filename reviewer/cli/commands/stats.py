"""`stats`."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, get_args

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from reviewer.cli.hosting import checkout_repo
from reviewer.cli.session import Session
from reviewer.core.finding import Category, Record
from reviewer.core.phrasing import count
from reviewer.core.severity import SEVERITIES
from reviewer.pull.stats import Stats, Tally, gather_stats
from reviewer.report import data

_WORTH_BANDS = ("80-100", "60-79", "40-59", "20-39", "0-19")
_UNWEIGHED = "not weighed"


def stats(session: Session) -> int:
    args = session.args
    repo = checkout_repo(session.seconds)
    session.screen.progress(f"Reading the latest pull requests of {repo.name}")
    found = gather_stats(repo, args.last, args.reviewer)
    if args.format == "json":
        session.screen.write(data.dump(_as_data(found)))
    else:
        session.screen.show(_render(found, repo.name))
    return 0


def _worth_band(record: Record) -> str:
    if record.finding.worth is None:
        return _UNWEIGHED
    return _WORTH_BANDS[-1 - min(max(record.finding.worth, 0) // 20, len(_WORTH_BANDS) - 1)]


def _breakdowns(records: Sequence[Record]) -> dict[str, dict[str, Tally]]:
    def by(names: Sequence[str], name_of: Callable[[Record], str]) -> dict[str, Tally]:
        tallies = {}
        for name in names:
            if group := [record for record in records if name_of(record) == name]:
                tallies[name] = Tally.of(group)
        return tallies

    return {
        "severity": by(SEVERITIES, lambda record: record.finding.severity),
        "category": by(get_args(Category), lambda record: record.finding.category),
        "worth": by([*_WORTH_BANDS, _UNWEIGHED], _worth_band),
    }


def _cost(found: Stats) -> float:
    return sum(usage.cost_usd or 0 for usage in found.spending)


def _unpriced_tokens(found: Stats) -> int:
    return sum(usage.total for usage in found.spending if usage.cost_usd is None)


def _as_data(found: Stats) -> dict[str, Any]:
    total = Tally.of(found.records)
    result = {
        "version": 1,
        "pull_requests": found.pull_requests,
        "reviewed": found.reviewed,
        "findings": total._asdict(),
        "acted_on": total.acted_on,
        "cost_usd": round(_cost(found), 6),
        "unpriced_tokens": _unpriced_tokens(found),
        "notes": found.notes,
    }
    for heading, tallies in _breakdowns(found.records).items():
        result[f"by_{heading}"] = {name: one._asdict() | {"acted_on": one.acted_on} for name, one in tallies.items()}
    return result


def _render(found: Stats, repository: str) -> Iterator[RenderableType]:
    yield Text(f"{repository}: {found.reviewed} of the latest {count(found.pull_requests, 'pull request')} reviewed")
    if found.records:
        yield from (Text(), _table(found.records), Text())
        yield Text("Acted on: fixed, of all that were fixed, declined or withdrawn. A claimed fix is open.", "dim")
    else:
        yield Text("No findings.")
    cost = f"Cost: ${_cost(found):.2f}"
    if found.reviewed:
        cost += f", or ${_cost(found) / found.reviewed:.2f} a reviewed pull request"
    if unpriced := _unpriced_tokens(found):
        cost += f", and {unpriced:,} tokens at an unknown price"
    yield Text(cost)
    for note in found.notes:
        yield Text(note, "yellow")


def _table(records: Sequence[Record]) -> Table:
    table = Table("", box=None, pad_edge=False)
    for column in (*Tally._fields, "acted on"):
        table.add_column(column, justify="right")
    table.add_row("all", *_cells(Tally.of(records)), style="bold")
    for heading, tallies in _breakdowns(records).items():
        table.add_row()
        table.add_row(f"by {heading}", style="bold")
        for name, tally in tallies.items():
            table.add_row(f"  {name.replace('_', ' ')}", *_cells(tally))
    return table


def _cells(tally: Tally) -> list[str]:
    acted_on = "-"
    if tally.acted_on is not None:
        acted_on = f"{tally.acted_on:.0%}"
    return [*map(str, tally), acted_on]
