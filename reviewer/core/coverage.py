"""What was read, left out and not read. A review's status is derived from this."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple

from reviewer.core.errors import ERROR_CLASSES, ErrorClass, ReviewError
from reviewer.core.phrasing import count

Status = Literal["reviewed", "incomplete", "failed", "skipped", "pending"]  # only `findings` says pending


class LeftOut(NamedTuple):
    """A file that no model is meant to read."""

    path: str
    reason: str
    has_no_lines: bool = False  # it is empty or only renamed, so nothing in it is kept from a model


class Unread(NamedTuple):
    """A file that should have been read, and was not."""

    path: str
    reason: str
    error: ErrorClass


@dataclass(frozen=True)
class Outcome:
    status: Status
    error: ReviewError | None = None
    is_complete: bool = False  # no reviewable line of the head is unread


REVIEWED = Outcome("reviewed", is_complete=True)
NOTHING_TO_REVIEW = Outcome("skipped", is_complete=True)


@dataclass(frozen=True)
class Coverage:
    read: tuple[str, ...] = ()  # whole, in this run
    unchanged: tuple[str, ...] = ()  # read by an earlier run, and the same since
    left_out: tuple[LeftOut, ...] = ()
    unread: tuple[Unread, ...] = ()
    answers: int = 0  # the requests that the model answered
    failures: tuple[ReviewError, ...] = ()  # for each file that was sent in vain, why
    is_resumed: bool = False  # an earlier run read part of this very version

    @property
    def not_read(self) -> tuple[LeftOut | Unread, ...]:
        return (*self.left_out, *self.unread)

    @property
    def outcome(self) -> Outcome:
        if self.unread and self._is_partly_read:
            return Outcome("incomplete", self._main_error)
        if self.unread:
            return Outcome("failed", self._main_error)
        if self.read or self.unchanged:
            return REVIEWED
        return NOTHING_TO_REVIEW

    @property
    def _is_partly_read(self) -> bool:
        if self.answers or self.is_resumed:
            return True
        # A push of which the model read nothing has failed, whatever was read before it.
        return bool(self.unchanged) and not self.failures

    @property
    def _main_error(self) -> ReviewError:
        """The failure that kept the most files from being read."""
        if not self.failures:
            return ERROR_CLASSES[self.unread[0].error](f"{count(len(self.unread), 'file')} could not be read.")
        files_lost = Counter(error.kind for error in self.failures)
        return max(self.failures, key=lambda error: files_lost[error.kind])
