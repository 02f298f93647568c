"""Writes what a job leaves behind: its log, step outputs, job summary and result files."""

from collections.abc import Mapping
from pathlib import Path

from reviewer.config.settings import Settings
from reviewer.domain.result import RunResult
from reviewer.report import markdown, phrases
from reviewer.report.result_files import result_files
from reviewer.support.errors import BadConfigError, ReviewError
from reviewer.support.text import log_line, one_line


def log(text: str) -> None:
    """Prints one line to the job's log."""
    print(log_line(text), flush=True)


def check_result_files(settings: Settings) -> ReviewError | None:
    """Returns an error if a result file cannot be written. Call it before any model is paid."""
    for file in result_files(settings):
        try:
            file.check()
        except OSError as error:
            return BadConfigError(f"The file at `{file.setting}` cannot be written: {error.strerror}.")
    return None


def write_outputs(
    result: RunResult, settings: Settings, env: Mapping[str, str], *, repository_url: str, run_url: str, seconds: float
) -> None:
    """Writes the result everywhere that the workflow can read it."""
    # Without a review to go by, "no findings" would make the pull request look clean.
    knows_findings = bool(result.is_complete or result.report.url or result.report.findings.all)
    for file in result_files(settings):
        if file.setting == "sarif_path" and not knows_findings:
            continue
        try:
            file.write(result, seconds)
        except OSError as error:
            result = result.with_notes(f"The file at `{file.setting}` could not be written: {error.strerror}.")
    report = result.report
    outputs = {
        "status": result.status,
        "error": result.error.kind if result.error else "",
        "findings": str(len(report.findings.open)) if knows_findings else "",
        "review_url": one_line(report.url),
    }
    _append(env.get("GITHUB_OUTPUT"), "".join(f"{name}={value}\n" for name, value in outputs.items()))
    job_summary = markdown.full_report(result, repository_url=repository_url, run_url=run_url, seconds=seconds)
    _append(env.get("GITHUB_STEP_SUMMARY"), job_summary)
    for note in result.notes:
        log(note)
    log(f"Review: {phrases.headline(result.status, report.findings)}. {report.url}")
    if result.error:
        level = "error" if settings.fail_on_error else "warning"
        message = log_line(f"{result.error.cause} {result.error.advice}").replace("%", "%25")
        print(f"::{level} title={result.error.kind}::{message}", flush=True)


def _append(path: str | None, text: str) -> None:
    if path:
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(text)
