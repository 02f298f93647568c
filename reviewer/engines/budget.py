"""Schedules a run's model requests, so that together they stay within the token budget and the time limit."""

import contextlib
import functools
import itertools
import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from typing import NamedTuple, TypeVar

from reviewer.domain.usage import Usage
from reviewer.engines.http.server_errors import is_concurrency_error
from reviewer.engines.protocol import BYTES_PER_TOKEN, Allowance, AnswerCutOff, Scheduler
from reviewer.support.errors import OverBudgetError, ReviewError, SetupError, UnavailableError, as_review_error
from reviewer.support.process import in_background
from reviewer.support.retry import Deadline, retry, time_limit_error

logger = logging.getLogger(__name__)

T = TypeVar("T")

MAX_OUTPUT_TOKENS = 48_000  # reasoning counts as output
MIN_OUTPUT_TOKENS = 2_000


class OutOfTokens(OverBudgetError):
    """The remaining budget cannot pay for the request."""

    def __init__(self) -> None:
        super().__init__("The run reached its `token_budget`.")


class _QueuedJob(NamedTuple):
    """A job's position in the queue. One job may send several requests."""

    batch: int  # each call of `run` is one batch, with its own queue
    position: int
    name: str
    size: int  # the estimated bytes of its first request


class _Allocation(NamedTuple):
    """The tokens that are set aside for a request in flight."""

    size: int
    input_tokens: int
    output_tokens: int
    may_use_tools: bool
    started_at: float


class Budget:
    """Runs jobs in parallel, and sets aside the most that each request can use before it is sent."""

    def __init__(self, tokens: int, deadline: Deadline) -> None:
        self.usage = Usage()
        self._deadline = deadline
        self._total = tokens
        self._left = tokens
        self._reserved = 0
        self._notes: list[str] = []
        # The bytes sent and the provider's count of their tokens, which together improve later estimates.
        self._sent_bytes = 0
        self._counted_tokens = 0
        self._resume_at = 0.0
        self._answered_at = 0.0
        self._is_serial = False  # set once the server turns out not to handle concurrent requests
        self._batch_numbers = itertools.count()
        self._unfinished: set[_QueuedJob] = set()
        self._waiting: set[_QueuedJob] = set()
        self._in_flight: dict[_QueuedJob, _Allocation] = {}
        self._condition = threading.Condition()

    @property
    def notes(self) -> tuple[str, ...]:
        """Notes for the user about where the budget or the context window limited the review."""
        return tuple(dict.fromkeys(self._notes))

    def reserve(self, tokens: int) -> None:
        """Reserves tokens for the judge, up to a quarter of the budget. Pass 0 to release them."""
        with self._condition:
            self._reserved = min(tokens, self._total // 4)
            self._condition.notify_all()

    def run(
        self, jobs: Sequence[tuple[int, Callable[[Scheduler], T]]], parallel: int, name: str = "request"
    ) -> list[T | ReviewError]:
        """Runs (estimated bytes, job) pairs and returns each job's result or error. Earlier jobs get tokens first.

        Several threads may call this at once. `name` is what the debug log calls the jobs.
        """
        results: list[T | ReviewError] = [time_limit_error()] * len(jobs)
        batch = next(self._batch_numbers)
        queued_jobs = [
            _QueuedJob(batch=batch, position=position, name=f"{name} {position + 1}", size=size)
            for position, (size, _) in enumerate(jobs)
        ]
        with self._condition:
            self._unfinished.update(queued_jobs)
            self._waiting.update(queued_jobs)
        queue = iter(queued_jobs)
        setup_errors: list[ReviewError] = []

        def work() -> None:
            for queued in queue:
                _, job = jobs[queued.position]
                try:
                    if setup_errors:  # this job would fail in the same way
                        raise setup_errors[0]
                    results[queued.position] = job(functools.partial(self._send, queued))
                except Exception as caught:  # noqa: BLE001 - one job's failure must not lose the others' results
                    error = as_review_error(caught)
                    results[queued.position] = error
                    if isinstance(error, SetupError):
                        setup_errors.append(error)
                finally:
                    self._finish(queued)

        wait([in_background(work) for _ in range(min(parallel, len(jobs)))], timeout=self._deadline.left)
        return list(results)

    def require_tokens(self, size: int) -> None:
        """Raises `OutOfTokens` if a request of `size` bytes cannot be paid for, which saves building it."""
        if self._left < self._estimate_tokens(size) + MIN_OUTPUT_TOKENS:
            raise OutOfTokens

    def _finish(self, job: _QueuedJob) -> None:
        with self._condition:
            self._unfinished.discard(job)
            self._waiting.discard(job)
            self._condition.notify_all()

    def _send(self, job: _QueuedJob, size: int, send: Callable[[Allowance], T]) -> T:
        """Sends one of a job's requests, with retries. Each job receives this method as its `Scheduler`."""

        def attempt() -> T:
            was_serial = self._is_serial
            with self._open_allowance(job, size) as allowance:
                try:
                    return send(allowance)
                except ReviewError as error:
                    if not self._deadline.left:
                        raise time_limit_error() from None
                    if is_concurrency_error(error) and not was_serial:
                        self._is_serial = True
                        raise UnavailableError(
                            "The server cannot handle this many requests at once.", retry_after=0
                        ) from None
                    raise

        return retry(attempt, self._deadline, wait=self._pause, others_succeeded=self._others_succeeded)

    def _pause(self, seconds: float) -> None:
        """Delays every request, not only the one that was rejected."""
        logger.debug("waiting %.1f s", seconds)
        with self._condition:
            self._resume_at = max(self._resume_at, time.monotonic() + seconds)

    def _others_succeeded(self, since: float) -> bool:
        """Returns True if the server has answered or accepted another request since that time.

        A rejection comes at once, so a request that has been in flight all this time was accepted.
        """
        with self._condition:
            return self._answered_at > since or any(
                allocation.started_at < since for allocation in self._in_flight.values()
            )

    @contextlib.contextmanager
    def _open_allowance(self, job: _QueuedJob, size: int) -> Iterator[Allowance]:
        """Allocates tokens for one request, and afterwards charges what it used."""
        allocation = self._allocate(job, size)
        spent: list[Usage] = []
        failure = None
        try:
            yield Allowance(
                max_output_tokens=allocation.output_tokens,
                seconds=self._deadline.left,
                may_use_tools=allocation.may_use_tools,
                record_usage=spent.append,
                add_note=self._notes.append,
                name=job.name,
            )
        except ReviewError as error:
            failure = error
            if isinstance(error, AnswerCutOff) and _was_cut_off_by_budget(allocation, spent):
                raise OutOfTokens from None
            raise
        finally:
            self._charge(job, spent, has_failed=bool(failure))
            seconds = time.monotonic() - allocation.started_at
            logger.debug("%s: %s", job.name, _describe_request(sum(spent, Usage()), seconds, failure))

    def _allocate(self, job: _QueuedJob, size: int) -> _Allocation:
        """Waits for the job's turn, and sets aside the most that its request can use."""
        with self._condition:
            self._waiting.add(job)
            while not self._may_start(job, size):
                seconds = self._deadline.left
                if (paused := self._resume_at - time.monotonic()) > 0:
                    seconds = min(seconds, paused)
                self._condition.wait(seconds)
            needed = self._estimate_tokens(size)
            free = self._free
            is_first_request = self._left == self._total and not self._in_flight
            if is_first_request and free < needed + MIN_OUTPUT_TOKENS:
                free = self._total  # if nothing is reviewed, the judge has no use for its reserve
            output = min(MAX_OUTPUT_TOKENS, free - needed)
            if output < MIN_OUTPUT_TOKENS:
                raise OutOfTokens
            # Tool calls must not spend the tokens that the other jobs need for their answers.
            others = self._unfinished - {job}
            others_size = sum(other.size for other in others)
            needed_by_others = self._estimate_tokens(others_size) + MIN_OUTPUT_TOKENS * len(others)
            may_use_tools = self._free - needed_by_others >= 2 * needed + 8 * MIN_OUTPUT_TOKENS
            allocation = _Allocation(
                size=size,
                input_tokens=needed,
                output_tokens=output,
                may_use_tools=may_use_tools,
                started_at=time.monotonic(),
            )
            self._in_flight[job] = allocation
            self._waiting.remove(job)
            self._condition.notify_all()
            return allocation

    def _charge(self, job: _QueuedJob, spent: Sequence[Usage], has_failed: bool) -> None:
        """Releases a request's allocation and subtracts what it used from the budget."""
        with self._condition:
            allocation = self._in_flight.pop(job)
            for usage in spent:
                self.usage += usage
                if has_failed or not usage.total:  # the count may be a guess, or missing
                    self._left -= max(usage.total, allocation.input_tokens)
                    continue
                self._left -= usage.total
                # An agent reports many turns as one total, which says nothing about tokens per byte.
                if 0 < usage.input_tokens <= allocation.size:
                    self._sent_bytes += allocation.size
                    self._counted_tokens += usage.input_tokens
            if not has_failed:
                self._answered_at = time.monotonic()
            self._condition.notify_all()

    def _may_start(self, job: _QueuedJob, size: int) -> bool:
        if not self._deadline.left:
            raise time_limit_error()
        if time.monotonic() < self._resume_at or (self._is_serial and self._in_flight):
            return False
        if any(other.batch == job.batch and other.position < job.position for other in self._waiting):
            return False
        return self._free >= self._estimate_tokens(size) + MAX_OUTPUT_TOKENS or not self._in_flight

    @property
    def _free(self) -> int:
        """The tokens that are not spent, reserved or allocated."""
        held = sum(allocation.input_tokens + allocation.output_tokens for allocation in self._in_flight.values())
        return self._left - self._reserved - held

    def _estimate_tokens(self, size: int) -> int:
        per_byte = 1 / BYTES_PER_TOKEN
        if self._sent_bytes:
            per_byte = max(per_byte, 1.15 * self._counted_tokens / self._sent_bytes)
        return int(size * per_byte) + 1


def _was_cut_off_by_budget(allocation: _Allocation, spent: Sequence[Usage]) -> bool:
    return allocation.output_tokens < MAX_OUTPUT_TOKENS and any(
        used.output_tokens >= allocation.output_tokens for used in spent
    )


def _describe_request(usage: Usage, seconds: float, failure: ReviewError | None) -> str:
    text = f"{usage.input_tokens:,} tokens in ({usage.cached_tokens:,} cached), {usage.output_tokens:,} out"
    text += f", {seconds:.1f} s"
    if failure:
        return f"{text}; {failure.kind}: {failure.cause}"
    return text
