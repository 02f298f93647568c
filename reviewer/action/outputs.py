"""What the job leaves behind: its log, outputs, summary and files."""

from collections.abc import Mapping
from pathlib import Path

from reviewer.core.errors import BadConfigError, ReviewError
from reviewer.core.review import Review
from reviewer.core.settings import Settings
from reviewer.report import markdown, words
from reviewer.report.files import result_files
from reviewer.report.text import log_line, one_line


def log(text: str) -> None:
    print(log_line(text), flush=True)


def write_outputs(
    review: Review, settings: Settings, env: Mapping[str, str], repository_url: str, run_url: str
) -> None:
    for file in result_files(settings):
        try:
            file.write(review)
        except OSError as error:
            review = review.with_notes(f"`{file.setting}` could not be written: {error.strerror}.")
    outputs = {
        "status": review.status,
        "error": review.error.kind if review.error else "",
        "findings": str(len(review.open)),
        "review_url": one_line(review.url),
    }
    _append(env.get("GITHUB_OUTPUT"), "".join(f"{name}={value}\n" for name, value in outputs.items()))
    _append(env.get("GITHUB_STEP_SUMMARY"), markdown.report(review, repository_url, run_url))
    for note in review.notes:
        log(note)
    log(f"Review: {words.verdict(review)}. {review.url}")
    if review.error:
        message = log_line(f"{review.error.cause} {review.error.advice}").replace("%", "%25")
        print(f"::{'error' if settings.fail_on_error else 'warning'} title={review.error.kind}::{message}", flush=True)


def prepare_files(settings: Settings) -> ReviewError | None:
    """Before the model is paid, not after."""
    for file in result_files(settings):
        try:
            file.check()
        except OSError as error:
            return BadConfigError(f"`{file.setting}` cannot be written: {error.strerror}.")
    return None


def _append(path: str | None, text: str) -> None:
    if path:
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(text)
