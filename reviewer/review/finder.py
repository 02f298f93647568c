"""Runs the finder: the model call that reads each chunk of the diff and reports problems.

A file counts as read only if every request with its lines was answered. The model is never asked what it has read.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from reviewer.domain.change import FileChange
from reviewer.engines.budget import Budget, OutOfTokens
from reviewer.engines.protocol import AnswerCutOff, Engine, PossiblyTruncated, Scheduler, ask, parse_answer
from reviewer.review.chunks import Chunk, chunk_size, split_chunk
from reviewer.review.context.code_context import CONTEXT_BYTES
from reviewer.review.finder_answer import FinderAnswer
from reviewer.review.halving import SharedTextTooLargeError, is_size_error, send_each
from reviewer.review.prompt.find_prompt import FindPrompt
from reviewer.support.errors import BadOutputError, ReviewError, TooLargeError

_MIN_CHUNK_BYTES = 1500


class OutputLimitTooLowError(BadOutputError):
    """The answer was cut off even for a chunk that cannot be split, so other chunks would fail in the same way."""

    def __init__(self, error: ReviewError) -> None:
        super().__init__(error.cause, advice="Lower `effort`, or use a `model` with a higher output limit.")


@dataclass(frozen=True)
class FinderResult:
    """The finder's answers, and the files that it failed to read. Results of several chunks are combined with `+`."""

    answers: tuple[FinderAnswer, ...] = ()
    failures: tuple[tuple[FileChange, ReviewError], ...] = ()  # each file of which some lines got no answer

    @classmethod
    def from_error(cls, chunk: Chunk, error: ReviewError) -> "FinderResult":
        """Returns the result of a chunk that could not be read."""
        return cls(failures=tuple((file_slice.file, error) for file_slice in chunk))

    def __add__(self, other: "FinderResult") -> "FinderResult":
        return FinderResult(self.answers + other.answers, self.failures + other.failures)

    @property
    def errors(self) -> dict[str, ReviewError]:
        """The first error of each file that was not fully read, by path."""
        errors: dict[str, ReviewError] = {}
        for file, error in self.failures:
            errors.setdefault(file.path, error)
        return errors

    @property
    def has_unread_push(self) -> bool:
        """True if some of the push was not read. A review that started from this head would miss what it replaced."""
        return any(file.is_push for file, _ in self.failures)

    @property
    def summary(self) -> str:
        """The first summary that is not blank."""
        for answer in self.answers:
            if answer.summary.strip():
                return answer.summary.strip()
        return ""


@dataclass(frozen=True)
class Finder:
    """Asks a model for the problems in each chunk."""

    prompt: FindPrompt
    engine: Engine
    budget: Budget
    progress: Callable[[str], None]

    def read(self, chunks: Sequence[Chunk]) -> FinderResult:
        """Reads the chunks in parallel. A chunk that fails is recorded in the result, and the others continue."""
        finished = itertools.count(1)

        def read_and_report(chunk: Chunk, gate: Scheduler) -> FinderResult:
            result = self._read_chunk(chunk, context_bytes=CONTEXT_BYTES, gate=gate)
            self.progress(f"Read part {next(finished)} of {len(chunks)}")
            return result

        jobs = [(self.prompt.estimate_bytes(chunk), functools.partial(read_and_report, chunk)) for chunk in chunks]
        results = self.budget.run(jobs, self.engine.parallel, "find")
        return _combine(list(zip(chunks, results, strict=True)))

    def _read_chunk(
        self, chunk: Chunk, *, context_bytes: int, gate: Scheduler, with_tools: bool = True
    ) -> FinderResult:
        """Reads one chunk.

        A chunk that is too large for the model or the budget is split. If it cannot be split, it is sent once more
        without context and tools.
        """
        try:
            self.budget.require_tokens(self.prompt.estimate_bytes(chunk))
            request = self.prompt.build_chunk_request(chunk, context_bytes=context_bytes, with_tools=with_tools)
            return FinderResult(answers=(ask(self.engine, request, FinderAnswer, gate),))
        except PossiblyTruncated as error:
            # The model's findings are kept, but the chunk does not count as read.
            return FinderResult(answers=(parse_answer(error.answer, FinderAnswer),)) + FinderResult.from_error(
                chunk, error
            )
        except ReviewError as error:
            if not is_size_error(error):
                raise
            is_tiny = chunk_size(chunk) <= max(_MIN_CHUNK_BYTES, self.prompt.fixed_bytes // 8)
            # With the budget nearly spent, one file is not split: reading half of it would not count.
            may_split = len(chunk) > 1 if isinstance(error, OutOfTokens) else not is_tiny
            halves = split_chunk(chunk) if may_split else [chunk]
            if len(halves) > 1:
                return self._read_halves(halves, context_bytes=context_bytes // 2, gate=gate)
            if isinstance(error, AnswerCutOff):
                raise OutputLimitTooLowError(error) from None
            if with_tools:
                return self._read_chunk(chunk, context_bytes=0, gate=gate, with_tools=False)
            if is_tiny and isinstance(error, TooLargeError):
                raise SharedTextTooLargeError(error) from None
            raise

    def _read_halves(self, halves: Sequence[Chunk], *, context_bytes: int, gate: Scheduler) -> FinderResult:
        """Reads the halves in turn. If none was answered, an error that is not about size is raised again."""
        read_chunk = functools.partial(self._read_chunk, context_bytes=context_bytes, gate=gate)
        results = send_each(halves, read_chunk, stop_early=True)
        total = _combine(results)
        _, last_result = results[-1]
        if isinstance(last_result, ReviewError) and not is_size_error(last_result) and not total.answers:
            raise last_result
        return total


def _combine(results: Sequence[tuple[Chunk, FinderResult | ReviewError]]) -> FinderResult:
    total = FinderResult()
    for chunk, result in results:
        if isinstance(result, ReviewError):
            result = FinderResult.from_error(chunk, result)
        total += result
    return total
