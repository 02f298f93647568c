"""The phrases that the Markdown and the terminal output share."""

from collections.abc import Callable

from reviewer.domain.coverage import Coverage, Status
from reviewer.domain.decision import Decision, DecisionKind, Role
from reviewer.domain.finding import Anchor, Category, JudgeStatus, TrackedFinding
from reviewer.domain.result import Report
from reviewer.domain.review import Findings
from reviewer.domain.usage import Usage
from reviewer.support.text import count, limit_rows

_RULES_CHARACTERS = 1500
_CATEGORY_NAMES = {
    "requirement": "unmet requirement",
    "logic": "logic error",
    "edge_case": "edge case",
    "tests": "missing or wrong test",
}


def headline(status: Status, findings: Findings) -> str:
    """Returns a review's outcome in a few words, such as "2 open findings, 1 of them minor"."""
    noun = "open finding" if findings.earlier else "finding"
    found = count(len(findings.open), noun) if findings.open else f"no {noun}s"
    minor = sum(record.finding.is_minor for record in findings.open)
    if minor and minor == len(findings.open):
        found = count(minor, noun.replace("finding", "minor finding"))
    elif minor:
        found += f", {minor:,} of them minor"
    if status == "reviewed":
        return found
    if status == "incomplete":
        return f"incomplete, {found} so far"
    return f"{status}, {found}" if findings.open else status


def describe_work(report: Report, format_path: Callable[[str], str]) -> list[str]:
    """Returns phrases that say what was read, and which rules files and issues it was checked against."""
    coverage = report.coverage
    phrases = []
    read = f"read {count(len(coverage.read), 'file')}"
    if coverage.unchanged:
        phrases.append(f"{read}, {len(coverage.unchanged):,} unchanged since the last review")
    elif coverage.read:
        phrases.append(read)
    if report.findings.refuted:
        phrases.append(f"{count(len(report.findings.refuted), 'finding')} dropped after a second check")
    if coverage.rules:
        phrases.append(_list_rules(coverage, format_path))
    return phrases + [f"checked against issue #{number}" for number in coverage.issues]


def _list_rules(coverage: Coverage, format_path: Callable[[str], str]) -> str:
    paths = limit_rows((format_path(path) for path in coverage.rules), _RULES_CHARACTERS)
    if more := len(coverage.rules) - len(paths):
        paths.append(f"{more:,} more")
    return f"rules from {', '.join(paths)}"


def name_category(category: Category) -> str:
    """Returns a category as people read it."""
    return _CATEGORY_NAMES.get(category, category)


def side_note(location: Anchor) -> str:
    """Returns the note that follows the place of a finding about removed code."""
    return " (removed code)" if location.side == "old" and location.line else ""


def name_group(record: TrackedFinding) -> str:
    """Returns the heading under which a finding is listed: "Open", "Fixed", "Skipped" or "Withdrawn"."""
    return "Withdrawn" if record.kind is DecisionKind.WITHDRAWN else record.state.title()


def describe_state(record: TrackedFinding) -> str:
    """Returns a finding's state and the latest decision on it, without saying "skipped" or "withdrawn" twice."""
    state = name_group(record).lower()
    decision = describe_decision(record)
    if decision.startswith(f"{state} by "):
        return decision
    return f"{state} · {decision}" if decision else state


def describe_decision(record: TrackedFinding) -> str:
    """Returns who made the latest decision on a finding, and why. It is "" if there is nothing to say."""
    decision = record.decision
    if decision is None:
        return "unverified" if record.check is JudgeStatus.NO_VERDICT else record.remark
    if record.is_fix_in_doubt:
        return "its fix may have been reverted; not checked yet"
    who = _name_decider(decision)
    if decision.kind is DecisionKind.CLAIMED:
        return f"{who} says it is fixed; not checked yet"
    if decision.by_resolving:
        return f"resolved by {who}: {decision.reason}" if decision.reason else f"resolved by {who}, no reason given"
    if decision.kind is DecisionKind.FIXED:
        return f"fix confirmed by {who}: {decision.reason}"
    verb = "skipped" if decision.kind is DecisionKind.DECLINED else decision.kind
    return f"{verb} by {who}: {decision.reason}"


def _name_decider(decision: Decision) -> str:
    if decision.role is Role.JUDGE:
        return "Codex"
    if decision.role is Role.PERSON:
        return decision.login
    return f"the writer (as {decision.login})" if decision.login else "the writer"


def describe_usage(usage: Usage, seconds: float) -> str:
    """Returns one line with a run's tokens, cost and time."""
    tokens = f"{usage.input_tokens:,} input tokens ({usage.cached_tokens:,} cached), {usage.output_tokens:,} output"
    return f"{tokens} · {_describe_cost(usage)} · {seconds:.1f} s"


def _describe_cost(usage: Usage) -> str:
    if usage.cost_usd is None:
        return "cost unknown"
    dollars = f"${usage.cost_usd:.4f}" if 0 < usage.cost_usd < 0.1 else f"${usage.cost_usd:.2f}"
    if not usage.subscription_tokens:
        return dollars
    return f"{dollars} and a subscription" if usage.cost_usd else "paid by a subscription"
