"""Formats the report of `fix`, `ship` or `loop`, for a terminal or as JSON."""

from collections.abc import Iterable, Iterator

from rich.text import Text

from reviewer.report import json_output, phrases
from reviewer.report.terminal import heading, paragraph
from reviewer.support.text import count, one_line
from reviewer.writer.report import ReviewRound, WriterReport

_STATUS_STYLES = {"done": "bold green", "stopped": "bold yellow", "failed": "bold red"}
_CHECK_RESULTS = {True: ("passed", "green"), False: ("failed", "red")}
_MAX_OUTPUT_LINES = 15


def as_json(report: WriterReport) -> str:
    """Returns the report as the JSON document of `--format json`."""
    rounds = []
    for review_round in report.rounds:
        findings = [json_output.finding_data(record) for record in review_round.findings]
        rounds.append({"head": review_round.head or None, "findings": findings})
    return json_output.dump(
        {
            "version": 1,
            "status": report.status,
            "error": report.error and report.error.kind,
            "message": report.message,
            "go_on": report.resume_command or None,
            "url": report.url or None,
            "merged": report.merged,
            "summaries": report.summaries,
            "unfinished": report.unfinished,
            "changed": report.changed,
            "saved": report.backup_refs,
            "rounds": rounds,
            "checks": [check._asdict() for check in report.checks],
            "unverified": report.unverified,
            "usage": json_output.usage_data(report.usage),
            "seconds": round(report.seconds, 2),
        }
    )


def render(report: WriterReport) -> Iterator[Text]:
    """Yields the report's lines for a terminal."""
    yield from _render_section("The writer says", [paragraph(summary) for summary in report.summaries])
    yield from _render_section("Not finished", [paragraph(item) for item in report.unfinished])
    yield from _render_section("Changed", [Text(one_line(path)) for path in report.changed])
    yield from _render_section("Your uncommitted work is saved as", [Text(ref) for ref in report.backup_refs])
    for number, review_round in enumerate(report.rounds, 1):
        yield from _render_section(f"Review {number}", _render_findings(review_round))
    yield from _render_section("Checks", _render_checks(report))
    yield from _render_section("Not verified", [paragraph(note) for note in report.unverified])
    yield Text(f"{report.status.title()}: ", _STATUS_STYLES[report.status]) + paragraph(report.message)
    if report.url:
        yield Text(one_line(report.url))
    if report.resume_command and report.changed:
        yield paragraph(f"The edits are kept. To resume: {report.resume_command}")
    elif report.resume_command:
        yield paragraph(f"To resume: {report.resume_command}")
    if report.usage.total:
        yield Text(phrases.describe_usage(report.usage, report.seconds), "dim")


def _render_section(title: str, rows: Iterable[Text]) -> Iterator[Text]:
    if indented := [Text("  ") + row for row in rows]:
        yield from (Text(title, "bold"), *indented, Text())


def _render_findings(review_round: ReviewRound) -> Iterator[Text]:
    if not review_round.findings:
        yield Text("No new findings.")
    for record in review_round.findings:
        yield heading(record)
        yield Text(f"  {record.id} · {one_line(phrases.describe_state(record))}", "dim")
        if record.needs_answer:
            yield from (paragraph(f"  {row}") for row in record.finding.body.split("\n") if row)


def _render_checks(report: WriterReport) -> Iterator[Text]:
    latest = {check.command: check for check in report.checks}
    for command, last in latest.items():
        runs = count(sum(check.command == command for check in report.checks), "run")
        yield Text.assemble(_CHECK_RESULTS[last.passed], f" {one_line(command)}", (f" ({last.kind}, {runs})", "dim"))
    if report.checks and not report.checks[-1].passed:
        for row in report.checks[-1].output.splitlines()[-_MAX_OUTPUT_LINES:]:
            yield paragraph(f"  {row}", "dim")
