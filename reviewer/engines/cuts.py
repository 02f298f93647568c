"""Notices a server that silently cuts a prompt to its window, as Ollama does, and counts only what it kept."""

import threading
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from reviewer.core.errors import BadConfigError, BadOutputError, ReviewError, TooLargeError

_NO_REAL_COUNT = 256  # our instructions alone are longer, and so is every window
_USUAL_WINDOW_TOKENS = 1900  # the smallest that servers use by default, less a margin
_WINDOW_STEP_TOKENS = 1024  # usual windows, and their halves, are multiples of this
_SAME_COUNT_TOKENS = 16
_PADDING_WORDS = 300


class Prompt(Enum):
    WHOLE = auto()
    CUT = auto()
    UNCHECKED = auto()


class Count(NamedTuple):
    tokens: int  # as the server counted them
    size: int  # the bytes of text that were sent

    @property
    def is_round(self) -> bool:
        return (self.tokens + _SAME_COUNT_TOKENS) % _WINDOW_STEP_TOKENS <= 2 * _SAME_COUNT_TOKENS

    def is_thinner_than(self, bytes_per_token: float) -> bool:
        return self.size > bytes_per_token * self.tokens

    def is_below(self, other: "Count") -> bool:
        return self.tokens + _SAME_COUNT_TOKENS < other.tokens and self.size <= other.size


class Probes(NamedTuple):
    """Requests whose only purpose is the server's count."""

    with_padding: Callable[[str], int]
    with_no_input: Callable[[], int]


class CutCheck:
    """A count that stays the same when the prompt grows proves a cut. Nothing else does: tokenizers differ too much."""

    def __init__(self) -> None:
        self._never_cuts = self._never_counts = False
        self._largest_whole = Count(0, 0)
        self._cut_to: set[int] = set()
        self._lock = threading.Lock()  # one probe's result spares the next

    def check(self, count: Count, probes: Probes, may_cut: bool) -> Prompt:
        """Unless the server `may_cut` by design, it is probed only when a count is far too low."""
        if not may_cut and (count.tokens < _NO_REAL_COUNT or not count.is_thinner_than(6)):
            return Prompt.WHOLE
        with self._lock:
            if self._never_cuts:
                return Prompt.WHOLE
            try:
                return self._check(count, probes)
            except ReviewError as error:
                if isinstance(error, TooLargeError):  # it refuses what does not fit
                    self._never_cuts = True
                    return Prompt.WHOLE
                if isinstance(error, BadConfigError | BadOutputError):
                    return Prompt.UNCHECKED
                raise

    def _check(self, count: Count, probes: Probes) -> Prompt:
        if not (count.tokens or self._never_counts):
            count = Count(probes.with_padding(""), count.size)
            self._never_counts = not count.tokens
        if count.tokens < _NO_REAL_COUNT:
            return Prompt.UNCHECKED
        if count.tokens in self._cut_to:
            return Prompt.CUT
        if not self._is_in_doubt(count):
            return Prompt.WHOLE
        padding = "\n" + " ".join(map(str, range(max(_PADDING_WORDS, count.size // 100))))
        padded = probes.with_padding(padding)
        if not padded:
            return Prompt.UNCHECKED
        if abs(padded - count.tokens) > _SAME_COUNT_TOKENS:
            self._largest_whole = max(self._largest_whole, Count(padded, count.size + len(padding)))
            return Prompt.WHOLE
        if probes.with_no_input() == count.tokens:  # a gateway may report one number for everything
            return Prompt.UNCHECKED
        self._cut_to.add(count.tokens)
        return Prompt.CUT

    def _is_in_doubt(self, count: Count) -> bool:
        # Fewer bytes than have passed may be more tokens, and a cut to half of the window makes them look fewer.
        if count.is_round or count.is_thinner_than(4.5):
            return True
        return count.tokens >= _USUAL_WINDOW_TOKENS and not count.is_below(self._largest_whole)
