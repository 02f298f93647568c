"""Which files a review read, which it left out on purpose, and which it failed to read."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple

from reviewer.support.errors import ERROR_CLASSES, ErrorClass, ReviewError
from reviewer.support.text import count

Status = Literal["reviewed", "incomplete", "failed", "skipped", "pending"]  # only `findings` reports "pending"

_VENDORED_FOLDER = re.compile(
    r"(?:[\w.+@-]+/)*?_?(?:vendor(?:s|ed)?|(?:third|3rd)[-_]?party|extern(?:al)?|deps|node_modules|pods)/",
    re.IGNORECASE,
)


class LeftOut(NamedTuple):
    """A file that no model is meant to read, such as a lock file or an excluded one."""

    path: str
    reason: str
    has_no_lines: bool = False  # it is empty or only renamed, so nothing in it is kept from a model


class Unread(NamedTuple):
    """A file that should have been read, and was not."""

    path: str
    reason: str
    error: ErrorClass


@dataclass(frozen=True)
class Coverage:
    """What a review read. The review's status, and so the label, is derived from this alone."""

    read: tuple[str, ...] = ()  # the files that this run read
    unchanged: tuple[str, ...] = ()  # the files that an earlier run read, and that are the same since
    left_out: tuple[LeftOut, ...] = ()
    unread: tuple[Unread, ...] = ()
    answers: int = 0  # the number of requests that the model answered
    failures: tuple[ReviewError, ...] = ()  # one for each file that was sent and got no answer
    is_resumed: bool = False  # an earlier run read part of this same version
    rules: tuple[str, ...] = ()  # the paths of the rules files that the change was checked against
    issues: tuple[int, ...] = ()  # the linked issues that it was checked against

    @property
    def not_read(self) -> tuple[LeftOut | Unread, ...]:
        """Every changed file that no model read, on purpose or not."""
        return (*self.left_out, *self.unread)

    @property
    def status(self) -> Status:
        """The review's status. It is "skipped" if no changed file needed a review."""
        if self.unread:
            return "incomplete" if self._is_partly_read else "failed"
        if self.read or self.unchanged:
            return "reviewed"
        return "skipped"

    @property
    def error(self) -> ReviewError | None:
        """The failure that kept the most files from being read, or None if all were read."""
        if not self.unread:
            return None
        error = self._find_main_failure()
        too_large = [file.path for file in self.unread if file.error == "too_large"]
        folders = sorted({folder[0] for path in too_large if (folder := _VENDORED_FOLDER.match(path))})
        if not folders:
            return error
        patterns = ", ".join(folders[:5])
        return error.with_message(advice=f"To leave out vendored code, add `{patterns}` to `exclude`. {error.advice}")

    def _find_main_failure(self) -> ReviewError:
        if not self.failures:
            return ERROR_CLASSES[self.unread[0].error](f"{count(len(self.unread), 'file')} could not be read.")
        files_lost = Counter(error.kind for error in self.failures)
        return max(self.failures, key=lambda error: files_lost[error.kind])

    @property
    def _is_partly_read(self) -> bool:
        if self.answers or self.is_resumed:
            return True
        # If the model read nothing of a push, the run has failed, whatever earlier runs read.
        return bool(self.unchanged) and not self.failures
