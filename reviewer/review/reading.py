"""Has a model read the parts. What counts as read is kept here, by code, never by the model's word."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from reviewer.core.change import FileChange
from reviewer.core.errors import BadOutputError, ReviewError, TooLargeError
from reviewer.engines.protocol import AnswerCutOff, Engine, Gate, Unchecked, ask, parse_answer
from reviewer.review.budget import Budget, OutOfTokens
from reviewer.review.context import CONTEXT_BYTES
from reviewer.review.findings import Found
from reviewer.review.parts import Part, halve, size_of
from reviewer.review.requests import Briefing

_SMALLEST_PART_BYTES = 1500


class NoRoom(TooLargeError):
    """The text that every request shares is too large, so more halves would only be more refusals."""

    def __init__(self, error: ReviewError) -> None:
        advice = "Use a model with a larger context window, or shorten the description, linked issues or rules files."
        super().__init__(error.cause, advice=advice)


class CannotBeAnswered(BadOutputError):
    """Even the answer about a tiny part was cut off, so the other parts' answers would be too."""

    def __init__(self, error: ReviewError) -> None:
        super().__init__(error.cause, advice="Lower `effort`, or use a `model` that may write more.")


@dataclass(frozen=True)
class Reading:
    answers: tuple[Found, ...] = ()
    missed: tuple[tuple[FileChange, ReviewError], ...] = ()  # each file of which some lines got no answer

    @classmethod
    def failed(cls, part: Part, error: ReviewError) -> "Reading":
        return cls(missed=tuple((piece.file, error) for piece in part))

    def __add__(self, other: "Reading") -> "Reading":
        return Reading(self.answers + other.answers, self.missed + other.missed)

    @property
    def errors(self) -> dict[str, ReviewError]:
        """By path."""
        errors: dict[str, ReviewError] = {}
        for file, error in self.missed:
            errors.setdefault(file.path, error)
        return errors

    @property
    def has_missed_the_push(self) -> bool:
        return any(file.is_push for file, _ in self.missed)

    @property
    def summary(self) -> str:
        """The first that was given."""
        for answer in self.answers:
            if answer.summary.strip():
                return answer.summary.strip()
        return ""


@dataclass(frozen=True)
class Reader:
    briefing: Briefing
    engine: Engine
    budget: Budget
    progress: Callable[[str], None]

    def read(self, parts: Sequence[Part]) -> Reading:
        finished = itertools.count(1)

        def job(part: Part, gate: Gate) -> Reading:
            reading = self._read(part, CONTEXT_BYTES, gate)
            self.progress(f"Read part {next(finished)} of {len(parts)}")
            return reading

        jobs = [(self.briefing.estimate(part), functools.partial(job, part)) for part in parts]
        reading = Reading()
        for part, result in zip(parts, self.budget.run(jobs, self.engine.parallel, "find"), strict=True):
            if isinstance(result, ReviewError):
                result = Reading.failed(part, result)
            reading += result
        return reading

    def _read(self, part: Part, context_bytes: int, gate: Gate, with_tools: bool = True) -> Reading:
        """A part that does not fit the model or the budget is read in halves, and at last without any context."""
        try:
            self.budget.check(self.briefing.estimate(part))
            request = self.briefing.find(part, context_bytes, with_tools)
            return Reading(answers=(ask(self.engine, request, Found, gate),))
        except Unchecked as error:  # what the model found is kept, but the part does not count as read
            return Reading(answers=(parse_answer(error.answer, Found),)) + Reading.failed(part, error)
        except ReviewError as error:
            if not less_may_fit(error):
                raise
            is_tiny = size_of(part) <= max(_SMALLEST_PART_BYTES, self.briefing.fixed_bytes // 8)
            may_split = not is_tiny
            if isinstance(error, OutOfTokens):
                may_split = len(part) > 1  # some of a file's lines would not make it count as read
            if may_split and len(smaller := halve(part)) > 1:
                return self._read_each(smaller, context_bytes // 2, gate)
            if isinstance(error, AnswerCutOff):
                raise CannotBeAnswered(error) from None
            if with_tools:
                return self._read(part, 0, gate, with_tools=False)
            if is_tiny and isinstance(error, TooLargeError):
                raise NoRoom(error) from None
            raise

    def _read_each(self, parts: Sequence[Part], context_bytes: int, gate: Gate) -> Reading:
        reading, lasting = Reading(), None
        for part in parts:
            try:
                if lasting:
                    raise lasting
                reading += self._read(part, context_bytes, gate)
            except ReviewError as error:
                reading += Reading.failed(part, error)
                if not less_may_fit(error):
                    lasting = error
        if lasting and not reading.answers:
            raise lasting
        return reading


def less_may_fit(error: ReviewError) -> bool:
    """Whether a request about less could succeed where this one failed."""
    if isinstance(error, OutOfTokens | AnswerCutOff):
        return True
    return isinstance(error, TooLargeError) and not isinstance(error, NoRoom)
