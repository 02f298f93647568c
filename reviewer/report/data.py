"""A review for programs: JSON and SARIF."""

import json
from typing import Any, get_args
from urllib.parse import quote

from reviewer.engines.protocol import Usage
from reviewer.review.result import Category, Finding, Review

_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "note"}


def finding_data(finding: Finding) -> dict[str, Any]:
    anchor = finding.anchor
    return {
        "id": finding.id, "state": finding.state, "path": anchor.path, "line": anchor.line,
        "end_line": anchor.end_line, "side": anchor.side, "severity": finding.severity, "category": finding.category,
        "title": finding.title, "body": finding.body, "suggestion": finding.suggestion, "verified": finding.verified,
        "reason": finding.reason or None, "by": finding.by or None, "url": finding.url or None,
    }  # fmt: skip


def usage_data(usage: Usage) -> dict[str, Any]:
    return {
        "input_tokens": usage.input_tokens, "cached_tokens": usage.cached_tokens, "output_tokens": usage.output_tokens,
        "subscription_tokens": usage.subscription_tokens, "cost_usd": usage.cost_usd and round(usage.cost_usd, 6),
    }  # fmt: skip


def as_json(review: Review) -> str:
    return dump({
        "version": 1, "status": review.status, "error": review.error and review.error.kind,
        "message": review.error and f"{review.error.cause} {review.error.advice}", "head": review.head or None,
        "model": review.model or None, "summary": review.summary,
        "findings": [finding_data(finding) for finding in review.findings],
        "refuted": [finding_data(finding) for finding in review.refuted],
        "not_read": [{"path": file.path, "reason": file.reason, "error": file.error} for file in review.not_read],
        "notes": review.notes, "usage": usage_data(review.usage), "seconds": round(review.seconds, 2),
    })  # fmt: skip


def as_sarif(review: Review) -> str:
    rules = [{"id": name, "shortDescription": {"text": name.replace("_", " ")}} for name in get_args(Category)]
    failures = [f"{review.error.kind}: {review.error.cause}"] if review.error else []
    failures += [f"Not read: {file.path}: {file.reason}" for file in review.unread]
    invocation = {
        "executionSuccessful": review.error is None,
        "toolExecutionNotifications": [{"level": "error", "message": _message(text)} for text in failures],
    }
    run = {
        "tool": {"driver": {"name": "codex-pr-reviewer", "rules": rules}},
        "invocations": [invocation],
        "results": [_result(finding) for finding in review.open],
    }
    return dump({"version": "2.1.0", "runs": [run]})


def _result(finding: Finding) -> dict[str, Any]:
    anchor = finding.anchor
    # Removed code has no line in the new file, and code scanning wants a region all the same.
    in_new_file = anchor.line and anchor.side == "RIGHT"
    region = {"startLine": anchor.line, "endLine": anchor.end_line} if in_new_file else {"startLine": 1}
    return {
        "ruleId": finding.category,
        "level": _LEVELS[finding.severity],
        "message": _message(f"{finding.title}\n\n{finding.body}"),
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": quote(anchor.path)}, "region": region}}],
        "partialFingerprints": {"codexReviewFinding/v1": finding.id},
        "properties": {"severity": finding.severity},
    }


def _message(text: str) -> dict[str, str]:
    """In SARIF's plain text, `[a](b)` is a link and `{0}` a placeholder."""
    return {"text": text.replace("](", "] (").replace("{", "{{").replace("}", "}}")}


def dump(value: object) -> str:
    return json.dumps(value, indent=2) + "\n"
