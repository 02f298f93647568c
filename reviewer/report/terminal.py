"""Writes a run's result for a terminal. Only the command line imports this, because it needs `rich`."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.padding import Padding
from rich.syntax import Syntax
from rich.text import Text

from reviewer.domain.finding import Anchor, TrackedFinding, split_minor
from reviewer.domain.result import RunResult
from reviewer.report import phrases
from reviewer.support.errors import ReviewError
from reviewer.support.text import count, one_line, printable

_STYLES = {"critical": "bold reverse red", "high": "bold red", "medium": "bold yellow", "low": "bold cyan"}
_FEW_MINOR_FINDINGS = 2
_EXCERPT_LINES = 12
_EXCERPT_WIDTH = 300


def paragraph(text: str, style: str = "") -> Text:
    """Returns text that is safe to print, with its code spans highlighted."""
    shown = Text(printable(text), style)
    shown.highlight_regex(r"`[^`\n]+`", "cyan")
    return shown


def failure(error: ReviewError) -> Text:
    """Returns an error's class, cause and advice."""
    return Text.assemble((f"{error.kind}: ", "bold red"), paragraph(f"{error.cause}\n{error.advice}"))


def heading(record: TrackedFinding) -> Text:
    """Returns a finding's severity, place and title, on one line."""
    finding = record.finding
    return Text.assemble(
        (finding.severity.upper(), _STYLES[finding.severity]),
        f" {one_line(record.location_text)}{phrases.side_note(record.location)} ",
        (one_line(finding.title), "bold"),
    )


def _code(location: Anchor, rows: Sequence[str], marks: Sequence[str], style: str) -> Iterator[Text]:
    syntax = Syntax("", Syntax.guess_lexer(location.path), theme="ansi_dark")
    width = len(str(location.end_line or ""))
    highlighted = syntax.highlight(printable("\n".join(rows))).split("\n")
    for mark, row in zip(marks, highlighted, strict=False):
        yield Text.assemble((f"  {mark:>{width}} │ ", style), row)


def _quoted_code(record: TrackedFinding) -> Iterator[Text]:
    # Only the run that reports a finding has its exact lines. A posted finding keeps them without indentation.
    code = record.finding.code or record.location.quote
    rows = [row[:_EXCERPT_WIDTH] for row in code[:_EXCERPT_LINES]]
    marks = [str(number) for number in record.location.line_numbers]
    if record.cell:
        marks = [""] * len(rows)
    if rows:
        yield from _code(record.location, rows, marks, "dim")


def _facts(record: TrackedFinding) -> str:
    state = phrases.describe_decision(record) if record.state == "open" else phrases.describe_state(record)
    facts = [record.id, phrases.name_category(record.finding.category), one_line(state)]
    return " · ".join(fact for fact in facts if fact)


def _body(text: str, wrap: bool, style: str = "") -> Iterator[RenderableType]:
    if wrap:
        yield Padding(paragraph(text, style), (0, 0, 0, 2), expand=False)
        return
    for row in text.split("\n"):
        yield paragraph(f"  {row}".rstrip(), style)


def _suggestion(record: TrackedFinding, style: str) -> Iterator[Text]:
    if record.finding.suggestion:
        rows = record.finding.suggestion.split("\n")
        yield from _code(record.location, rows, ["+"] * len(rows), style)


def _finding(record: TrackedFinding, wrap: bool) -> Iterator[RenderableType]:
    yield heading(record)
    yield Text(f"  {_facts(record)}", "dim")
    yield from _quoted_code(record)
    yield from _body(record.finding.body, wrap)
    if record.finding.suggestion:
        yield Text("  Suggested change:", "green")
    yield from _suggestion(record, "green")
    yield Text()


def _minor_findings(records: Sequence[TrackedFinding], wrap: bool) -> Iterator[RenderableType]:
    """Yields the minor findings in full but dimmed, because a terminal cannot collapse them."""
    yield Text(f"{count(len(records), 'minor finding')}:", "bold dim")
    for record in records:
        finding = record.finding
        place = one_line(record.location_text) + phrases.side_note(record.location)
        yield Text(f"{finding.severity} {place} {one_line(finding.title)} · {_facts(record)}", "dim")
        yield from _body(finding.body, wrap, "dim")
        for row in _suggestion(record, ""):
            yield Text(row.plain, "dim")
    yield Text()


def render(result: RunResult, *, wrap: bool, seconds: float) -> Iterator[RenderableType]:
    """Yields the lines of a result. Pass `wrap` if the output is a terminal and not a pipe."""
    report = result.report
    if report.summary:
        yield from (paragraph(report.summary), Text())
    major, minor = split_minor(report.findings.all)
    for record in sorted(major, key=lambda record: record.state != "open"):
        yield from _finding(record, wrap)
    if minor:
        yield from _minor_findings(minor, wrap)
    if wrap and len(minor) > _FEW_MINOR_FINDINGS:  # they may have scrolled the others off the screen
        yield from _reminder([record for record in major if record.state == "open"])
    yield from _footer(result, seconds)


def _reminder(records: Sequence[TrackedFinding]) -> Iterator[Text]:
    if records:
        yield from (
            Text("Start with these findings, which are shown in full above:", "bold"),
            *(heading(record) for record in records),
            Text(),
        )


def _footer(result: RunResult, seconds: float) -> Iterator[Text]:
    report = result.report
    for left_out in report.coverage.left_out:
        yield Text(one_line(f"Left out: {left_out.path} ({left_out.reason})"), "dim")
    for unread in report.coverage.unread:
        yield Text(one_line(f"Not read: {unread.path} ({unread.reason.rstrip('.')})"), "red")
    for note in result.notes:
        yield paragraph(note, "yellow")
    style = "bold"
    if result.status == "reviewed" and not report.findings.open:
        style = "bold green"
    facts = ["", *phrases.describe_work(report, one_line)]
    yield Text.assemble((f"Review: {phrases.headline(result.status, report.findings)}", style), " · ".join(facts))
    if report.url:
        yield Text(one_line(report.url))
    if report.usage.total:
        yield Text(phrases.describe_usage(report.usage, seconds), "dim")
