"""A second opinion, in a fresh context: does each finding hold, what is it worth, and is it said twice?"""

import functools
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from reviewer.core.errors import BadModelError, InvalidKeyError, ReviewError
from reviewer.core.finding import Record
from reviewer.core.phrasing import count
from reviewer.engines.protocol import BYTES_PER_TOKEN, AnswerCutOff, Engine, Gate, ask
from reviewer.review.budget import Budget
from reviewer.review.docket import DIFF_BYTES, Docket, Judged, Verdict, batches
from reviewer.review.reading import less_may_fit

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Judgement:
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)  # by id
    missing: int = 0  # how many findings got none,
    cause: str = ""  # and why

    def __add__(self, other: "Judgement") -> "Judgement":
        return Judgement({**self.verdicts, **other.verdicts}, self.missing + other.missing, self.cause or other.cause)

    @property
    def notes(self) -> tuple[str, ...]:
        if not self.missing:
            return ()
        return (f"{count(self.missing, 'finding')} unverified. {self.cause}",)


@dataclass(frozen=True)
class Judge:
    docket: Docket
    engine: Engine
    budget: Budget

    def judge(self, records: Sequence[Record], tokens_left: int) -> Judgement:
        """Its requests run side by side."""
        groups = batches(records)
        diff_bytes = min(DIFF_BYTES, int(tokens_left * BYTES_PER_TOKEN / 3 / len(groups)))
        size = self.docket.briefing.fixed_bytes
        jobs = [(size, functools.partial(self._judge, batch, diff_bytes)) for batch in groups]
        name = "recheck" if self.docket.is_recheck else "judge"
        judgement = Judgement()
        for batch, result in zip(groups, self.budget.run(jobs, self.engine.parallel, name), strict=True):
            if isinstance(result, ReviewError):
                cause = result.cause
                if isinstance(result, InvalidKeyError | BadModelError):
                    cause += " Check the judge's `verify_model`, `verify_base_url` and `verify_api_key`."
                result = Judgement(missing=len(batch), cause=cause)
            judgement += result
        return judgement

    def _judge(self, batch: Sequence[Record], diff_bytes: int, gate: Gate, is_second_try: bool = False) -> Judgement:
        """What does not fit is asked without the diffs, and then in halves. What is passed over is asked again."""
        try:
            verdicts = self._ask(batch, diff_bytes, gate)
        except ReviewError as error:
            if not less_may_fit(error):
                raise
            if diff_bytes and self.docket.files and not isinstance(error, AnswerCutOff):
                return self._judge(batch, 0, gate)
            if len(batch) == 1:
                raise
            middle = len(batch) // 2
            return self._try(batch[:middle], diff_bytes, gate) + self._try(batch[middle:], diff_bytes, gate)
        missing = [record for record in batch if record.id not in verdicts]
        if not missing:
            return Judgement(verdicts)
        if is_second_try and not verdicts:
            return Judgement(missing=len(missing), cause="The judge gave no verdict.")
        return Judgement(verdicts) + self._try(missing, diff_bytes, gate, is_second_try=True)

    def _try(self, batch: Sequence[Record], diff_bytes: int, gate: Gate, is_second_try: bool = False) -> Judgement:
        """A failure here must not lose the verdicts that the job has already."""
        try:
            return self._judge(batch, diff_bytes, gate, is_second_try)
        except ReviewError as error:
            return Judgement(missing=len(batch), cause=error.cause)

    def _ask(self, batch: Sequence[Record], diff_bytes: int, gate: Gate) -> dict[str, Verdict]:
        answer = ask(self.engine, self.docket.request(batch, diff_bytes), Judged, gate)
        asked = {record.id for record in batch}
        verdicts: dict[str, Verdict] = {}
        for verdict in answer.verdicts:
            # Where a judge contradicts itself, the finding stays.
            if verdict.id in asked and (verdict.id not in verdicts or verdict.verdict == "confirmed"):
                verdicts[verdict.id] = verdict
                logger.debug("%s", _traced(verdict))
        return verdicts


def _traced(verdict: Verdict) -> str:
    facts = [verdict.verdict, f"worth {verdict.worth}"]
    if verdict.same_as:
        facts.append(f"same as {verdict.same_as}")
    return f"verdict {verdict.id}: {', '.join(facts)}: {verdict.reason}"
