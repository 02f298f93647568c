"""Tracks the run's time limit, and retries temporary failures within it."""

import contextlib
import random
import time
from collections.abc import Callable, Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import TypeVar

from reviewer.support.errors import OverBudgetError, RateLimitedError, ReviewError

T = TypeVar("T")
ATTEMPTS = 5
FIRST_WAIT_SECONDS = 1.0
_RATE_LIMIT_FACTOR = 6  # rate limits are per minute, so the waits must add up to more than a minute


class Deadline:
    """A point in time by which some work must end."""

    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    @property
    def left(self) -> float:
        """The seconds that remain, or 0 after the deadline."""
        return max(0.0, self._end - time.monotonic())

    def allow_at_least(self, seconds: float) -> None:
        """Extends the deadline, if necessary, so that this many seconds remain."""
        self._end = max(self._end, time.monotonic() + seconds)


def time_limit_error() -> ReviewError:
    """Returns the error for a run that has reached its time limit."""
    return OverBudgetError("The run reached its time limit, `timeout_minutes`.")


def retry(
    attempt: Callable[[], T],
    deadline: Deadline,
    wait: Callable[[float], None] = time.sleep,
    others_succeeded: Callable[[float], bool] = lambda since: False,
) -> T:
    """Calls `attempt` again after each temporary failure, until the attempts or the time run out.

    `others_succeeded` says whether the server has accepted another request since the given time. If it has, a rate
    limit only means that this request must wait its turn, and it uses up no attempts.
    """
    failures = 0
    failed_at = time.monotonic()
    while True:
        try:
            return attempt()
        except ReviewError as error:
            is_queueing = failures > 0 and isinstance(error, RateLimitedError) and others_succeeded(failed_at)
            if is_queueing:
                failures = 0
            seconds = _choose_delay(error, failures)
            if is_queueing:
                seconds = max(seconds, FIRST_WAIT_SECONDS / 4)  # a `Retry-After` of 0 must not make this a busy loop
            failures += 1
            failed_at = time.monotonic()
            if not error.is_retryable or failures == ATTEMPTS or seconds >= deadline.left:
                raise
            wait(seconds)


def _choose_delay(error: ReviewError, earlier_failures: int) -> float:
    """Returns the delay that the server asked for, or else an exponential backoff with jitter."""
    if error.retry_after is not None:
        return error.retry_after
    seconds: float = FIRST_WAIT_SECONDS * 2**earlier_failures * random.uniform(0.75, 1.0)
    if isinstance(error, RateLimitedError):
        return seconds * _RATE_LIMIT_FACTOR
    return seconds


def parse_retry_after(headers: Mapping[str, str]) -> float | None:
    """Returns the delay in seconds that the headers ask for, if any. `Retry-After` holds a number or a date."""
    with contextlib.suppress(ValueError):
        return max(0.0, float(headers.get("retry-after-ms", "")) / 1000)
    value = headers.get("retry-after", "")
    with contextlib.suppress(ValueError):
        return max(0.0, float(value))
    if date := parsedate_tz(value):
        return max(0.0, mktime_tz(date) - time.time())
    return None
