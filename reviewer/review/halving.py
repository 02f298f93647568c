"""Splits a request that was too large, and sends the halves. The finder and the judge both use this."""

import itertools
from collections.abc import Callable, Sequence
from typing import TypeVar

from reviewer.engines.budget import OutOfTokens
from reviewer.engines.protocol import AnswerCutOff
from reviewer.support.errors import ReviewError, TooLargeError

Item = TypeVar("Item")
Result = TypeVar("Result")


class SharedTextTooLargeError(TooLargeError):
    """The text that every request shares is too large for the model, so splitting further cannot help."""

    def __init__(self, error: ReviewError) -> None:
        advice = "Use a model with a larger context window, or shorten the description, linked issues or rules files."
        super().__init__(error.cause, advice=advice)


def is_size_error(error: ReviewError) -> bool:
    """Returns True if a smaller request could succeed where this one failed."""
    if isinstance(error, SharedTextTooLargeError):
        return False
    return isinstance(error, TooLargeError | OutOfTokens | AnswerCutOff)


def split_in_half(items: Sequence[Item], size: Callable[[Item], int] = lambda _: 1) -> list[list[Item]]:
    """Splits two or more items, in order, into two lists of about the same total size."""
    running_totals = list(itertools.accumulate(size(item) for item in items))
    half = running_totals[-1] / 2
    middle = max(1, sum(total <= half for total in running_totals))
    return [list(items[:middle]), list(items[middle:])]


def send_each(
    halves: Sequence[Item], send: Callable[[Item], Result], *, stop_early: bool = False
) -> list[tuple[Item, Result | ReviewError]]:
    """Sends each half, and returns it with its result or its error, so that one failure loses no other result.

    With `stop_early`, an error that is not about size also fails the remaining halves, which are not sent.
    """
    results: list[tuple[Item, Result | ReviewError]] = []
    for half in halves:
        try:
            results.append((half, send(half)))
        except ReviewError as error:
            if stop_early and not is_size_error(error):
                return results + [(failed, error) for failed in halves[len(results) :]]
            results.append((half, error))
    return results
