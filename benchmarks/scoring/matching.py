"""Asks a judge model which findings and labels describe the same issue."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.corpus import Case, CaseError
from reviewer.engines.budget import Budget
from reviewer.engines.protocol import Engine, ModelOutput, Request, parse_answer
from reviewer.report.json_output import usage_data
from reviewer.review.prompt.base import answer_schema
from reviewer.support.errors import ReviewError
from reviewer.support.retry import Deadline

Json = dict[str, Any]
PROMPT = Path(__file__).with_suffix(".md").read_text(encoding="utf-8")
_TOKENS = 500_000
_SECONDS = 1200


class Pair(ModelOutput):
    """A finding and a label that describe the same issue."""

    reason: str
    finding: int
    label: int


class Pairs(ModelOutput):
    """The whole answer of the matching model."""

    pairs: list[Pair]


def all_findings(review: Json) -> list[Json]:
    """Returns kept and refuted findings sorted by id, so that their order does not tell the judge which is which."""
    return sorted(review["findings"] + review["refuted"], key=lambda finding: finding["id"])


def ask_judge(engine: Engine, case: Case, findings: Sequence[Json]) -> Json:
    """Asks the judge to match findings to the case's labels. Returns its input, its raw answer and its usage."""
    labels = [label.model_dump(exclude_none=True) for label in case.labels]
    reported = []
    for finding in findings:
        reported.append({key: finding[key] for key in ("path", "line", "title", "body")})
    judge_input = {"title": case.title, "labels": dict(enumerate(labels, 1)), "findings": dict(enumerate(reported, 1))}
    request = Request(PROMPT, json.dumps(judge_input, indent=1, ensure_ascii=False), answer_schema(Pairs))
    budget = Budget(_TOKENS, Deadline(_SECONDS))
    answer = None
    if labels and findings:
        (answer,) = budget.run([(len(request.input), lambda gate: engine.ask(request, gate))], 1)
        if isinstance(answer, ReviewError):
            raise CaseError(f"the judge failed ({answer.kind}): {answer.cause}")
    return {"input": judge_input, "answer": answer, "usage": usage_data(budget.usage)}


def parse_pairs(judged: Json) -> list[tuple[int, int]]:
    """Returns the judge's (finding, label) pairs, numbered from 1. Raises `CaseError` if the answer is invalid."""
    if judged["answer"] is None:
        return []
    try:
        answer = parse_answer(judged["answer"], Pairs)
    except ReviewError:
        raise CaseError("the judge's answer did not have the form asked for") from None
    findings = len(judged["input"]["findings"])
    labels = len(judged["input"]["labels"])
    pairs = []
    for pair in answer.pairs:
        if not (0 < pair.finding <= findings and 0 < pair.label <= labels):
            raise CaseError("the judge named a finding or a label that does not exist")
        pairs.append((pair.finding, pair.label))
    return pairs
