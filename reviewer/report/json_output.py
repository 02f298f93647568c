"""Writes a run's result for programs, as JSON or SARIF. docs/output.md describes both."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args
from urllib.parse import quote

from reviewer.domain.coverage import LeftOut, Unread
from reviewer.domain.decision import DecisionKind, Role
from reviewer.domain.finding import Anchor, Category, JudgeStatus, TrackedFinding
from reviewer.domain.result import RunResult
from reviewer.domain.review import Dropped
from reviewer.domain.usage import Usage

_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "note"}
# GitHub shows a score over 9.0 as critical, from 7.0 as high, from 4.0 as medium, and below that as low.
_SECURITY_SCORES = {"critical": "9.5", "high": "8.0", "medium": "5.5", "low": "2.0"}
_SIDES = {"old": "LEFT", "new": "RIGHT"}


def finding_data(record: TrackedFinding) -> dict[str, Any]:
    """Returns one finding as the JSON has it."""
    finding = record.finding
    location = record.location
    return {
        "id": finding.id,
        "state": record.state,
        **_place_data(location, record.cell),
        "other_places": [_place_data(other, other.cell) for other in record.locations[1:]],
        "severity": finding.severity,
        "category": finding.category,
        "worth": finding.worth,
        "minor": finding.is_minor,
        "title": finding.title,
        "body": finding.body,
        "suggestion": finding.suggestion,
        "verified": _verified(record),
        **_decision_data(record),
        "url": record.url or None,
    }


def _place_data(anchor: Anchor, cell: int | None) -> dict[str, Any]:
    if cell:
        anchor = replace(anchor, line=None)  # it counts the lines of the cells, not those of the file
    side = _SIDES[anchor.side]
    return {"path": anchor.path, "line": anchor.line, "end_line": anchor.end_line, "side": side, "cell": cell}


def _decision_data(record: TrackedFinding) -> dict[str, Any]:
    decision = record.decision
    if decision is None:
        return {"decision": None, "decided_by": None, "by": None, "reason": record.remark or None}
    by = decision.login or None
    if decision.role is Role.WRITER and not by:
        by = "the writer"
    return {"decision": decision.kind, "decided_by": decision.role, "by": by, "reason": decision.reason or None}


def _verified(record: TrackedFinding) -> bool | None:
    """Returns whether the judge has checked the finding as it now stands, or None if it was never asked."""
    if record.kind is DecisionKind.CLAIMED or record.is_fix_in_doubt:
        return False
    if record.decision and record.decision.role is Role.JUDGE and record.state != "open":
        return True
    if record.check is JudgeStatus.NOT_ASKED:
        return None
    return record.check is JudgeStatus.ANSWERED


def _dropped_data(dropped: Dropped) -> dict[str, Any]:
    return finding_data(dropped.record) | {"reason": dropped.reason}


def not_read_data(left_out: Sequence[LeftOut], unread: Sequence[Unread]) -> list[dict[str, Any]]:
    """Returns the JSON's list of the files that no model read."""
    files: list[dict[str, Any]] = []
    for file in left_out:
        files.append({"path": file.path, "reason": file.reason, "error": None})
    return [*files, *(file._asdict() for file in unread)]


def usage_data(usage: Usage) -> dict[str, Any]:
    """Returns tokens and cost as the JSON has them."""
    return {
        "input_tokens": usage.input_tokens,
        "cached_tokens": usage.cached_tokens,
        "output_tokens": usage.output_tokens,
        "subscription_tokens": usage.subscription_tokens,
        "cost_usd": usage.cost_usd and round(usage.cost_usd, 6),
    }


def as_json(result: RunResult, seconds: float = 0.0) -> str:
    """Returns the result as the JSON of `--format json` and `json_path`."""
    report = result.report
    error = result.error
    return dump(
        {
            "version": 1,
            "status": result.status,
            "error": error and error.kind,
            "message": error and f"{error.cause} {error.advice}",
            "head": report.head or None,
            "model": report.model or None,
            "summary": report.summary,
            "findings": [finding_data(record) for record in report.findings.all],
            "refuted": [_dropped_data(dropped) for dropped in report.findings.refuted],
            "repeats": [_dropped_data(dropped) for dropped in report.findings.repeats],
            "not_read": not_read_data(report.coverage.left_out, report.coverage.unread),
            "rules": report.coverage.rules,
            "issues": report.coverage.issues,
            "notes": result.notes,
            "usage": usage_data(report.usage),
            "seconds": round(seconds, 2),
        }
    )


def as_sarif(result: RunResult) -> str:
    """Returns the open findings as SARIF, for code scanning."""
    failures = []
    if result.error:
        failures.append(_failure(f"{result.error.kind}: {result.error.cause}"))
    elif result.status == "pending":
        failures.append(_failure("The latest commit has not been reviewed."))
    for file in result.report.coverage.unread:
        failures.append(_failure(f"Not read: {file.path}: {file.reason}"))
    invocation = {
        "executionSuccessful": not failures,
        "toolExecutionNotifications": failures,
    }
    run = {
        "tool": {"driver": {"name": "codex-pr-reviewer", "rules": _sarif_rules()}},
        "invocations": [invocation],
        "results": [_sarif_result(record) for record in result.report.findings.open],
    }
    return dump({"version": "2.1.0", "runs": [run]})


def _sarif_rules() -> list[dict[str, Any]]:
    """Returns a rule for each category. Security has one for each severity, because GitHub reads that from the rule."""
    rules: list[dict[str, Any]] = []
    for category in get_args(Category):
        if category != "security":
            rules.append({"id": category, "shortDescription": {"text": category.replace("_", " ")}})
    for severity, score in _SECURITY_SCORES.items():
        properties = {"tags": ["security"], "security-severity": score}
        rules.append({"id": f"security_{severity}", "shortDescription": {"text": "security"}, "properties": properties})
    return rules


def _failure(text: str) -> dict[str, Any]:
    return {"level": "error", "message": _message(text)}


def _sarif_result(record: TrackedFinding) -> dict[str, Any]:
    finding = record.finding
    level = _LEVELS[finding.severity]
    text = f"{finding.title}\n\n{finding.body}"
    if finding.is_minor:
        level = "note"
    if record.cell:
        text = f"Cell {record.cell}: {text}"
    properties: dict[str, object] = {"severity": finding.severity, "minor": finding.is_minor}
    if finding.worth is not None:
        properties["worth"] = finding.worth
    rule: str = finding.category
    if finding.category == "security":
        severity = "low" if finding.is_minor else finding.severity
        rule = f"security_{severity}"
        properties["security-severity"] = _SECURITY_SCORES[severity]
    related = []
    for number, other in enumerate(record.locations[1:], 1):
        related.append({"id": number, **_location(other, other.cell)})
    return {
        "ruleId": rule,
        "level": level,
        "message": _message(text),
        "locations": [_location(record.location, record.cell)],
        "relatedLocations": related,
        "partialFingerprints": {"codexReviewFinding/v1": finding.id},
        "properties": properties,
    }


def _location(anchor: Anchor, cell: int | None) -> dict[str, Any]:
    # Removed code and cells have no line in the new file, and code scanning wants a region all the same.
    region: dict[str, int | None] = {"startLine": 1}
    if anchor.line and anchor.side == "new" and not cell:
        region = {"startLine": anchor.line, "endLine": anchor.end_line}
    return {"physicalLocation": {"artifactLocation": {"uri": quote(anchor.path)}, "region": region}}


def _message(text: str) -> dict[str, str]:
    """In SARIF's plain text, `[a](b)` is a link and `{0}` a placeholder."""
    return {"text": text.replace("](", "] (").replace("{", "{{").replace("}", "}}")}


def dump(value: object) -> str:
    """Returns indented JSON. `##[` is escaped, because it starts a command in a workflow's log."""
    return json.dumps(value, indent=2).replace("##[", "#\\u0023[") + "\n"
