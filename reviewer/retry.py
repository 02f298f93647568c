"""The time limit, and trying again within it."""

import contextlib
import random
import time
from collections.abc import Callable, Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import TypeVar

from reviewer.core.errors import OverBudgetError, RateLimitedError, ReviewError

T = TypeVar("T")
ATTEMPTS = 5
FIRST_WAIT_SECONDS = 1.0
_RATE_LIMIT_FACTOR = 6  # limits are by the minute, so the waits between the attempts must add up to more


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    @property
    def left(self) -> float:
        return max(0.0, self._end - time.monotonic())

    def allow_at_least(self, seconds: float) -> None:
        self._end = max(self._end, time.monotonic() + seconds)


def out_of_time() -> ReviewError:
    return OverBudgetError("The run reached its time limit, `timeout_minutes`.")


def retry(
    attempt: Callable[[], T],
    deadline: Deadline,
    wait: Callable[[float], None] = time.sleep,
    others_got_through: Callable[[float], bool] = lambda since: False,
) -> T:
    """Repeat `attempt` while its failure can pass by itself and the wait ends before the deadline.

    While `others_got_through` since the last failure, a rate limit is only a queue, and uses up no attempts.
    """
    failures, failed_at = 0, time.monotonic()
    while True:
        try:
            return attempt()
        except ReviewError as error:
            is_queueing = failures > 0 and isinstance(error, RateLimitedError) and others_got_through(failed_at)
            if is_queueing:
                failures = 0
            seconds = _wait_after(error, failures)
            if is_queueing:
                seconds = max(seconds, FIRST_WAIT_SECONDS / 4)  # a hint of 0 must not make this a busy loop
            failures, failed_at = failures + 1, time.monotonic()
            if not error.is_retryable or failures == ATTEMPTS or seconds >= deadline.left:
                raise
            wait(seconds)


def _wait_after(error: ReviewError, earlier_failures: int) -> float:
    if error.retry_after is not None:
        return error.retry_after
    seconds: float = FIRST_WAIT_SECONDS * 2**earlier_failures * random.uniform(0.75, 1.0)
    if isinstance(error, RateLimitedError):
        return seconds * _RATE_LIMIT_FACTOR
    return seconds


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The wait that headers name, in seconds. `Retry-After` holds a number or a date."""
    with contextlib.suppress(ValueError):
        return max(0.0, float(headers.get("retry-after-ms", "")) / 1000)
    value = headers.get("retry-after", "")
    with contextlib.suppress(ValueError):
        return max(0.0, float(value))
    if date := parsedate_tz(value):
        return max(0.0, mktime_tz(date) - time.time())
    return None
