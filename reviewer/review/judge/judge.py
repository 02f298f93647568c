"""Runs the judge: a second model call that verifies findings, rates their worth and points out duplicates."""

import functools
import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from reviewer.domain.finding import TrackedFinding
from reviewer.domain.identity import normalize_title
from reviewer.engines.budget import Budget
from reviewer.engines.protocol import BYTES_PER_TOKEN, AnswerCutOff, Engine, Scheduler, ask
from reviewer.review.halving import is_size_error, send_each, split_in_half
from reviewer.review.prompt.judge_prompt import DIFF_BYTES, JudgeAnswer, JudgePrompt, Verdict
from reviewer.support.errors import BadModelError, InvalidKeyError, ReviewError
from reviewer.support.text import count

logger = logging.getLogger(__name__)

_MAX_FINDINGS_PER_REQUEST = 25


@dataclass(frozen=True)
class JudgeResult:
    """The verdicts that the judge gave. Results of several requests are combined with `+`."""

    verdicts: Mapping[str, Verdict] = field(default_factory=dict)  # by finding id
    missing: int = 0  # the number of findings that got no verdict
    cause: str = ""  # why they got none

    def __add__(self, other: "JudgeResult") -> "JudgeResult":
        return JudgeResult(
            verdicts={**self.verdicts, **other.verdicts},
            missing=self.missing + other.missing,
            cause=self.cause or other.cause,
        )

    @property
    def notes(self) -> tuple[str, ...]:
        """A message for the user if some findings got no verdict."""
        if not self.missing:
            return ()
        verb = "is" if self.missing == 1 else "are"
        return (f"{count(self.missing, 'finding')} {verb} unverified. {self.cause}",)


@dataclass(frozen=True)
class Judge:
    """Asks a model for a verdict on each finding."""

    prompt: JudgePrompt
    engine: Engine
    budget: Budget

    def verify(self, records: Sequence[TrackedFinding], tokens_left: int) -> JudgeResult:
        """Verifies findings in parallel batches. Whole diffs may use up to a third of `tokens_left`."""
        batches = _split_into_batches(records)
        diff_bytes = min(DIFF_BYTES, int(tokens_left * BYTES_PER_TOKEN / 3 / len(batches)))
        estimated_bytes = self.prompt.base.fixed_bytes
        jobs = [(estimated_bytes, functools.partial(self._judge_batch, batch, diff_bytes)) for batch in batches]
        results = self.budget.run(jobs, self.engine.parallel, "recheck" if self.prompt.is_recheck else "judge")

        total = JudgeResult()
        for batch, result in zip(batches, results, strict=True):
            if isinstance(result, ReviewError):
                cause = result.cause
                if isinstance(result, InvalidKeyError | BadModelError):
                    cause += " Check the `verify_model`, `verify_base_url` and `verify_api_key` settings."
                result = JudgeResult(missing=len(batch), cause=cause)
            total += result
        return total

    def _judge_batch(
        self, batch: Sequence[TrackedFinding], diff_bytes: int, gate: Scheduler, *, is_retry: bool = False
    ) -> JudgeResult:
        """Verifies one batch, and asks again about any findings that the answer leaves out.

        A request that is too large is sent again with less code and fewer earlier findings, and then in halves.
        """
        try:
            verdicts = self._ask(batch, diff_bytes, gate)
        except ReviewError as error:
            if not is_size_error(error):
                raise
            can_shrink = bool(diff_bytes and (self.prompt.files or self.prompt.earlier))
            if can_shrink and not isinstance(error, AnswerCutOff):
                return self._judge_batch(batch, diff_bytes=0, gate=gate)
            if len(batch) == 1:
                raise
            return self._judge_each(split_in_half(batch), diff_bytes, gate)

        unanswered = [record for record in batch if record.id not in verdicts]
        if not unanswered:
            return JudgeResult(verdicts)
        if is_retry and not verdicts:
            return JudgeResult(missing=len(unanswered), cause="The model was asked twice and gave no verdict.")
        return JudgeResult(verdicts) + self._judge_each([unanswered], diff_bytes, gate, is_retry=True)

    def _judge_each(
        self, batches: Sequence[Sequence[TrackedFinding]], diff_bytes: int, gate: Scheduler, *, is_retry: bool = False
    ) -> JudgeResult:
        """Verifies batches in turn. A failure counts as missing verdicts, so that the other verdicts are kept."""
        judge_batch = functools.partial(self._judge_batch, diff_bytes=diff_bytes, gate=gate, is_retry=is_retry)
        total = JudgeResult()
        for batch, result in send_each(batches, judge_batch):
            if isinstance(result, ReviewError):
                result = JudgeResult(missing=len(batch), cause=result.cause)
            total += result
        return total

    def _ask(self, batch: Sequence[TrackedFinding], diff_bytes: int, gate: Scheduler) -> dict[str, Verdict]:
        """Sends one request, and returns the verdicts on the findings that it asked about."""
        answer = ask(self.engine, self.prompt.build_request(batch, diff_bytes), JudgeAnswer, gate)
        asked_ids = {record.id for record in batch}
        verdicts: dict[str, Verdict] = {}
        for verdict in answer.verdicts:
            if verdict.id not in asked_ids:
                continue
            # If the judge both confirms and refutes a finding, the finding is kept.
            if verdict.id not in verdicts or verdict.verdict == "confirmed":
                verdicts[verdict.id] = verdict
                _log_verdict(verdict)
        return verdicts


def _split_into_batches(records: Sequence[TrackedFinding]) -> list[list[TrackedFinding]]:
    """Splits findings into as few batches as possible, of equal size.

    The judge can only merge findings of one batch, so those with the same title or file are kept next to each other.
    """
    first_path_by_title: dict[str, str] = {}
    for record in sorted(records, key=lambda record: record.location.path):
        first_path_by_title.setdefault(normalize_title(record.finding.title), record.location.path)

    def sort_key(record: TrackedFinding) -> tuple[str, str, str]:
        title = normalize_title(record.finding.title)
        return first_path_by_title[title], title, record.location.path

    remaining = sorted(records, key=sort_key)
    batch_count = math.ceil(len(remaining) / _MAX_FINDINGS_PER_REQUEST)
    batches = []
    for batches_left in range(batch_count, 0, -1):
        size = len(remaining) // batches_left
        batches.append(remaining[:size])
        del remaining[:size]
    return batches


def _log_verdict(verdict: Verdict) -> None:
    details = [verdict.verdict, f"worth {verdict.worth}"]
    if verdict.same_as:
        details.append(f"same as {verdict.same_as}")
    logger.debug("verdict %s: %s: %s", verdict.id, ", ".join(details), verdict.reason)
