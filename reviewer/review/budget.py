"""The token budget, the time limit and the pace that all of a run's requests share."""

import contextlib
import functools
import itertools
import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from typing import NamedTuple, TypeVar

from reviewer.core.errors import OverBudgetError, ReviewError, SetupError, UnavailableError, classified
from reviewer.core.usage import Usage
from reviewer.engines.failures import may_be_crowding
from reviewer.engines.protocol import BYTES_PER_TOKEN, AnswerCutOff, Gate, Grant
from reviewer.process import in_background
from reviewer.retry import Deadline, out_of_time, retry

logger = logging.getLogger(__name__)

T = TypeVar("T")

MAX_OUTPUT_TOKENS = 48_000  # reasoning counts as output
MIN_OUTPUT_TOKENS = 2_000


class OutOfTokens(OverBudgetError):
    def __init__(self) -> None:
        super().__init__("The run reached its `token_budget`.")


class _Job(NamedTuple):
    line: int  # each call of `run` has a line of its own
    place: int
    name: str
    size: int  # the estimated bytes of its first request


class _Hold(NamedTuple):
    """The tokens that are set aside for a request in flight."""

    size: int
    input_tokens: int
    output_tokens: int
    may_use_tools: bool
    since: float


class Budget:
    def __init__(self, tokens: int, deadline: Deadline) -> None:
        self.usage = Usage()
        self._deadline = deadline
        self._total = self._left = tokens
        self._kept = 0
        self._notes: list[str] = []
        self._bytes = self._counted = 0  # what was sent, and the provider's count of it
        self._resume_at = self._answered_at = 0.0
        self._goes_one_by_one = False
        self._lines = itertools.count()
        self._unfinished: set[_Job] = set()
        self._waiting: set[_Job] = set()
        self._in_flight: dict[_Job, _Hold] = {}
        self._changed = threading.Condition()

    @property
    def notes(self) -> tuple[str, ...]:
        """For the reader: where a tight budget or a full window had the review make do with less."""
        return tuple(dict.fromkeys(self._notes))

    def keep_back(self, tokens: int) -> None:
        """Has requests leave this much unspent, but at most a quarter of the budget, until `keep_back(0)`."""
        with self._changed:
            self._kept = min(tokens, self._total // 4)
            self._changed.notify_all()

    def run(
        self, jobs: Sequence[tuple[int, Callable[[Gate], T]]], parallel: int, name: str = "request"
    ) -> list[T | ReviewError]:
        """Runs (estimated bytes, job) pairs, earlier ones first in line for tokens. Returns each result or failure.

        Several threads may call this at once. `name` is what the trace calls the jobs.
        """
        results: list[T | ReviewError] = [out_of_time()] * len(jobs)
        line = next(self._lines)
        tickets = [_Job(line, place, f"{name} {place + 1}", size) for place, (size, _) in enumerate(jobs)]
        with self._changed:
            self._unfinished.update(tickets)
            self._waiting.update(tickets)
        queue = iter(tickets)
        hopeless: list[ReviewError] = []

        def work() -> None:
            for ticket in queue:
                _, job = jobs[ticket.place]
                try:
                    if hopeless:
                        raise hopeless[0]
                    results[ticket.place] = job(functools.partial(self._send, ticket))
                except Exception as caught:  # noqa: BLE001 - one part's failure must not lose the others' findings
                    error = results[ticket.place] = classified(caught)
                    if isinstance(error, SetupError):
                        hopeless.append(error)
                finally:
                    self._finish(ticket)

        wait([in_background(work) for _ in range(min(parallel, len(jobs)))], timeout=self._deadline.left)
        return list(results)

    def check(self, size: int) -> None:
        """Saves building a request that can no longer be paid for."""
        if self._left < self._tokens(size) + MIN_OUTPUT_TOKENS:
            raise OutOfTokens

    def _finish(self, job: _Job) -> None:
        with self._changed:
            self._unfinished.discard(job)
            self._waiting.discard(job)
            self._changed.notify_all()

    def _send(self, job: _Job, size: int, send: Callable[[Grant], T]) -> T:
        def attempt() -> T:
            is_alone = self._goes_one_by_one
            with self._grant(job, size) as grant:
                try:
                    return send(grant)
                except ReviewError as error:
                    if not self._deadline.left:
                        raise out_of_time() from None
                    if may_be_crowding(error) and not is_alone:
                        self._goes_one_by_one = True
                        raise UnavailableError("The server is crowded.", retry_after=0) from None
                    raise

        return retry(attempt, self._deadline, self._pause, self._others_got_through)

    def _pause(self, seconds: float) -> None:
        """Holds back every request, not only the one that was refused."""
        logger.debug("waiting %.1f s", seconds)
        with self._changed:
            self._resume_at = max(self._resume_at, time.monotonic() + seconds)

    def _others_got_through(self, since: float) -> bool:
        """A refusal comes at once, so a request that has been in flight all this time was taken."""
        with self._changed:
            return self._answered_at > since or any(hold.since < since for hold in self._in_flight.values())

    @contextlib.contextmanager
    def _grant(self, job: _Job, size: int) -> Iterator[Grant]:
        hold = self._hold(job, size)
        spent: list[Usage] = []
        failure = None
        try:
            yield Grant(
                hold.output_tokens, self._deadline.left, hold.may_use_tools, spent.append, self._notes.append, job.name
            )
        except ReviewError as error:
            failure = error
            if isinstance(error, AnswerCutOff) and _used_all_of_a_tight_limit(hold, spent):
                raise OutOfTokens from None
            raise
        finally:
            self._settle(job, spent, has_failed=bool(failure))
            logger.debug("%s: %s", job.name, _described(sum(spent, Usage()), time.monotonic() - hold.since, failure))

    def _hold(self, job: _Job, size: int) -> _Hold:
        """Waits for the job's turn, and sets aside the most that its request can use."""
        with self._changed:
            self._waiting.add(job)
            while not self._may_go(job, size):
                seconds = self._deadline.left
                if (paused := self._resume_at - time.monotonic()) > 0:
                    seconds = min(seconds, paused)
                self._changed.wait(seconds)
            needed, free = self._tokens(size), self._free
            if free < needed + MIN_OUTPUT_TOKENS and self._left == self._total and not self._in_flight:
                free = self._total  # with nothing read, there would be nothing to keep tokens back for
            output = min(MAX_OUTPUT_TOKENS, free - needed)
            if output < MIN_OUTPUT_TOKENS:
                raise OutOfTokens
            # Looking things up must not spend what the other jobs need for their answers.
            others = self._unfinished - {job}
            owed = self._tokens(sum(other.size for other in others)) + MIN_OUTPUT_TOKENS * len(others)
            may_use_tools = self._free - owed >= 2 * needed + 8 * MIN_OUTPUT_TOKENS
            hold = self._in_flight[job] = _Hold(size, needed, output, may_use_tools, time.monotonic())
            self._waiting.remove(job)
            self._changed.notify_all()
            return hold

    def _settle(self, job: _Job, spent: Sequence[Usage], has_failed: bool) -> None:
        with self._changed:
            hold = self._in_flight.pop(job)
            for usage in spent:
                self.usage += usage
                if has_failed or not usage.total:  # the count may be a guess, or missing
                    self._left -= max(usage.total, hold.input_tokens)
                    continue
                self._left -= usage.total
                # A program that reads by itself reports many turns as one, which says nothing about bytes.
                if 0 < usage.input_tokens <= hold.size:
                    self._bytes += hold.size
                    self._counted += usage.input_tokens
            if not has_failed:
                self._answered_at = time.monotonic()
            self._changed.notify_all()

    def _may_go(self, job: _Job, size: int) -> bool:
        if not self._deadline.left:
            raise out_of_time()
        if time.monotonic() < self._resume_at or (self._goes_one_by_one and self._in_flight):
            return False
        if any(other.line == job.line and other.place < job.place for other in self._waiting):
            return False
        return self._free >= self._tokens(size) + MAX_OUTPUT_TOKENS or not self._in_flight

    @property
    def _free(self) -> int:
        held = sum(hold.input_tokens + hold.output_tokens for hold in self._in_flight.values())
        return self._left - self._kept - held

    def _tokens(self, size: int) -> int:
        per_byte = 1 / BYTES_PER_TOKEN
        if self._bytes:
            per_byte = max(per_byte, 1.15 * self._counted / self._bytes)
        return int(size * per_byte) + 1


def _used_all_of_a_tight_limit(hold: _Hold, spent: Sequence[Usage]) -> bool:
    return hold.output_tokens < MAX_OUTPUT_TOKENS and any(used.output_tokens >= hold.output_tokens for used in spent)


def _described(usage: Usage, seconds: float, failure: ReviewError | None) -> str:
    text = f"{usage.input_tokens:,} tokens in ({usage.cached_tokens:,} cached), {usage.output_tokens:,} out"
    text += f", {seconds:.1f} s"
    if failure:
        return f"{text}; {failure.kind}: {failure.cause}"
    return text
