"""Scored cases as a Markdown report."""

import json
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from benchmarks.corpus import Case
from benchmarks.scores import Counts, interval, total
from benchmarks.tables import table

T = TypeVar("T")
BASELINES = json.loads(Path(__file__).with_name("baselines.json").read_text(encoding="utf-8"))


class Scored(NamedTuple):
    case: Case
    verified: Counts  # the findings that verification kept
    unverified: Counts  # all of them
    review: dict[str, Any]
    judged: dict[str, Any]


def report(scored: Sequence[Scored], failed: Sequence[tuple[Case, str]], verify: bool, who: str, seed: int) -> str:
    blocks = [f"{who} {len(scored)} of {len(scored) + len(failed)} cases scored.\n"]
    if failed:
        rows = "".join(f"- {case.id}: {why}\n" for case, why in failed)
        blocks.append(f"**{len(failed)} failed, and are not in the figures.** Run again to retry them.\n\n{rows}")
    if not scored:
        return "\n".join(blocks)
    sources = {s.case.source: [other for other in scored if other.case.source == s.case.source] for s in scored}
    groups = sources if len(sources) == 1 else {"all cases": list(scored), **sources}
    head = ("cases", "verification", "matched", "findings", "labels", "precision", "recall", "F1")
    blocks.append(table(head, (row for name, group in groups.items() for row in _rows(name, group, verify, seed))))
    notes = ["In percent, with 95% bootstrap intervals over cases.", *_notes(scored, failed, verify, seed)]
    return "\n".join([*blocks, "".join(f"- {note}\n" for note in notes), _baselines(groups)])


def _estimate(cases: Sequence[T], measure: Callable[[Sequence[T]], float], seed: int) -> str:
    bounds = " ({:.1f} to {:.1f})".format(*(100 * x for x in interval(cases, measure, seed))) if len(cases) > 1 else ""
    return f"{100 * measure(cases):.1f}{bounds}"


def _rows(name: str, group: Sequence[Scored], verify: bool, seed: int) -> Iterator[tuple[object, ...]]:
    variants = {"with": [s.verified for s in group]} if verify else {}
    for variant, counts in (variants | {"without": [s.unverified for s in group]}).items():
        measures = (lambda c: total(c).precision, lambda c: total(c).recall, lambda c: total(c).f1)
        yield f"{name} ({len(group)})", variant, *total(counts), *(_estimate(counts, m, seed) for m in measures)


def _gain(scored: Sequence[Scored]) -> float:
    return total(s.verified for s in scored).f1 - total(s.unverified for s in scored).f1


def _notes(scored: Sequence[Scored], failed: Sequence[tuple[Case, str]], verify: bool, seed: int) -> Iterator[str]:
    if verify:
        yield f"Verification changes F1 by {_estimate(scored, _gain, seed)} points."
        if unjudged := sum(finding["verified"] is False for s in scored for finding in s.review["findings"]):
            yield f"{unjudged} finding(s) got no verdict from verification, and so stayed."
    if failed:
        worst = total([*(s.verified for s in scored), *(Counts(0, 0, len(case.labels)) for case, _ in failed)])
        yield f"With the failed cases' labels as misses: recall {100 * worst.recall:.1f}, F1 {100 * worst.f1:.1f}."
    seconds = [s.review["seconds"] for s in scored]
    yield (
        f"Reviews, {'with' if verify else 'without'} verification: {_spending([s.review['usage'] for s in scored])}; "
        f"median {statistics.median(seconds):.1f} s a case, longest {max(seconds):.1f} s."
    )
    if verify:
        yield "Cost and time without verification are not measured: for those, run with --no-verify and another --out."
    yield f"The judge: {_spending([s.judged['usage'] for s in scored])}. Failed attempts are in neither sum."
    if absent := sum(len(s.review["absent"]) for s in scored):
        yield f"{absent} unchanged file(s) that the mirror lacks were left out of both commits."


def _spending(usages: Sequence[Mapping[str, Any]]) -> str:
    tokens = "{:,} input and {:,} output tokens".format(
        *(sum(usage[key] for usage in usages) for key in ("input_tokens", "output_tokens"))
    )
    if any(usage["cost_usd"] is None for usage in usages):
        return f"{tokens}, cost unknown"
    dollars, covered = (sum(usage[key] for usage in usages) for key in ("cost_usd", "subscription_tokens"))
    subscription = f", besides {covered:,} tokens on a subscription" if covered else ""
    return f"{tokens}, ${dollars:.2f} (${dollars / len(usages):.3f} a case){subscription}"


def _baselines(groups: Mapping[str, Sequence[Scored]]) -> str:
    for name, group in groups.items():
        same_labels = sum(len(s.case.labels) for s in group) == BASELINES["labels"]
        if same_labels and {s.case.id for s in group} == set(BASELINES["cases"]):
            head = ["tool", *(f"{column['measure']}, judged by {column['judge']}" for column in BASELINES["columns"])]
            return (
                f"Other tools on the same cases as {name} ({len(group)}). Only a figure from the same judge is "
                "comparable, and then roughly: the judge's prompt and the matching here are not Martian's.\n\n"
                f"{table(head, ([tool, *figures] for tool, figures in BASELINES['percent'].items()))}\n"
                f"Source: {BASELINES['source']}\n"
            )
    return (
        f"No baselines: they hold only when exactly the {len(BASELINES['cases'])} cases of baselines.json are scored.\n"
    )
