"""Formats the results of the quality benchmark as Markdown."""

import json
import statistics
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from benchmarks.corpus import Case
from benchmarks.scoring.scores import Counts, bootstrap_interval, total
from benchmarks.selection import MARTIAN_IDS
from benchmarks.tables import bullets, table

T = TypeVar("T")
BASELINES = json.loads(Path(__file__).with_name("baselines.json").read_text(encoding="utf-8"))


class ScoredCase(NamedTuple):
    """One case with its counts, its review and the judge's answer."""

    case: Case
    comments: Counts  # the findings that are not minor
    verified: Counts  # all findings, including minor ones
    unverified: Counts  # all findings, and those that verification refuted
    review: dict[str, Any]
    judged: dict[str, Any]


def format_opening(scored: Sequence[ScoredCase], failed: Sequence[tuple[Case, str]], models: str) -> list[str]:
    """Returns the blocks that name the models and the failed cases. `models` is the first sentence."""
    blocks = [f"{models} {len(scored)} of {len(scored) + len(failed)} cases scored.\n"]
    if failed:
        blocks.append(f"**{len(failed)} failed, and are not in the figures.** Run again to retry them.\n")
        blocks.append(bullets(f"{case.id}: {reason}" for case, reason in failed))
    return blocks


def format_scores(
    scored: Sequence[ScoredCase], failed: Sequence[tuple[Case, str]], verify: bool, seed: int
) -> list[str]:
    """Returns the blocks with the scores, the cost and the baselines."""
    groups = _group_by_source(scored)
    rows = []
    for name, group in groups.items():
        rows += _rows(name, group, verify, seed)
    header = (
        "cases",
        "findings counted",
        "findings per case",
        "matched",
        "findings",
        "labels",
        "precision",
        "recall",
        "F1",
    )
    notes = ["In percent, with 95% bootstrap intervals over cases."]
    if verify:
        gain = _format_estimate(scored, _f1_gain_from_verification, seed)
        notes.append(f"Leaving out minor and refuted findings changes F1 by {gain} points.")
    if failed:
        notes.append(_worst_case_note(scored, failed))
    notes += describe_costs(scored)
    return [table(header, rows), bullets(notes), _baselines(groups)]


def _group_by_source(scored: Sequence[ScoredCase]) -> dict[str, list[ScoredCase]]:
    sources: dict[str, list[ScoredCase]] = {}
    for result in scored:
        sources.setdefault(result.case.source, []).append(result)
    if len(sources) == 1:
        return sources
    return {"all cases": list(scored), **sources}


def _format_estimate(cases: Sequence[T], measure: Callable[[Sequence[T]], float], seed: int) -> str:
    value = f"{100 * measure(cases):.1f}"
    if len(cases) == 1:
        return value
    low, high = bootstrap_interval(cases, measure, seed)
    return f"{value} ({100 * low:.1f} to {100 * high:.1f})"


def _rows(name: str, group: Sequence[ScoredCase], verify: bool, seed: int) -> Iterator[tuple[object, ...]]:
    variants = {
        "comments": [result.comments for result in group],
        "all findings": [result.verified for result in group],
        "including refuted": [result.unverified for result in group],
    }
    if not verify:  # without verification, nothing is minor or refuted
        variants = {"all findings": variants["all findings"]}
    for variant, counts in variants.items():
        precision = _format_estimate(counts, lambda sample: total(sample).precision, seed)
        recall = _format_estimate(counts, lambda sample: total(sample).recall, seed)
        f1 = _format_estimate(counts, lambda sample: total(sample).f1, seed)
        summed = total(counts)
        yield f"{name} ({len(group)})", variant, f"{summed.findings / len(group):.1f}", *summed, precision, recall, f1


def _f1_gain_from_verification(scored: Sequence[ScoredCase]) -> float:
    return total(result.comments for result in scored).f1 - total(result.unverified for result in scored).f1


def _worst_case_note(scored: Sequence[ScoredCase], failed: Sequence[tuple[Case, str]]) -> str:
    missed = Counts(matched=0, findings=0, labels=sum(len(case.labels) for case, _ in failed))
    worst = total([result.comments for result in scored] + [missed])
    figures = f"recall {100 * worst.recall:.1f}, F1 {100 * worst.f1:.1f}"
    return f"With the failed cases' labels as misses, comments have {figures}."


def describe_costs(scored: Sequence[ScoredCase]) -> Iterator[str]:
    """Yields sentences on the tokens and the time that the cases took, and on what was missing."""
    seconds = []
    reviewing = []
    matching = []
    unjudged = absent = 0
    for result in scored:
        seconds.append(result.review["seconds"])
        reviewing.append(result.review["usage"])
        matching.append(result.judged["usage"])
        unjudged += sum(finding["verified"] is False for finding in result.review["findings"])
        absent += len(result.review["absent"])
    if unjudged:
        yield f"{unjudged} finding(s) got no verdict from verification, and so count as comments."
    times = f"median {statistics.median(seconds):.1f} s per case, longest {max(seconds):.1f} s"
    yield f"Reviews: {_format_usage(reviewing)}; {times}."
    yield f"Matching: {_format_usage(matching)}. Failed attempts are in neither sum."
    if absent:
        yield f"{absent} unchanged file(s) that the mirror lacks were left out of both commits."


def _format_usage(usages: Sequence[Mapping[str, Any]]) -> str:
    tokens: Counter[str] = Counter()
    costs = []
    for usage in usages:
        costs.append(usage["cost_usd"])
        for kind in ("input", "output", "subscription"):
            tokens[kind] += usage[f"{kind}_tokens"]
    text = f"{tokens['input']:,} input and {tokens['output']:,} output tokens"
    if None in costs:
        return f"{text}, cost unknown"
    text += f", ${sum(costs):.2f} (${statistics.fmean(costs):.3f} per case)"
    if tokens["subscription"]:
        text += f", besides {tokens['subscription']:,} tokens on a subscription"
    return text


def _baselines(groups: Mapping[str, Sequence[ScoredCase]]) -> str:
    for name, group in groups.items():
        has_same_labels = total(result.comments for result in group).labels == BASELINES["labels"]
        if has_same_labels and {result.case.id for result in group} == MARTIAN_IDS:
            header = ["tool"] + [f"{column['measure']}, judged by {column['judge']}" for column in BASELINES["columns"]]
            rows = [[tool, *figures] for tool, figures in BASELINES["percent"].items()]
            return (
                f"Other tools on the same cases as {name} ({len(group)}). Only a figure from the same judge is "
                "comparable, and then roughly: the judge's prompt and the matching here are not Martian's.\n\n"
                f"{table(header, rows)}\nSource: {BASELINES['source']}\n"
            )
    return f"No baselines: they hold only when exactly the {len(MARTIAN_IDS)} default cases are scored.\n"
