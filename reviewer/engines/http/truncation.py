"""Detects a server that silently truncates a prompt to its context window, as Ollama does.

Such a server counts only the tokens that it kept. So a count that stays the same when the prompt grows proves
truncation. Nothing else does, because tokenizers differ too much.
"""

import threading
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from reviewer.support.errors import BadConfigError, BadOutputError, TooLargeError

_MIN_PLAUSIBLE_TOKENS = 256  # our instructions alone are longer, and so is every context window
_SMALLEST_WINDOW_TOKENS = 1900  # the smallest that servers use by default, less a margin
_WINDOW_STEP_TOKENS = 1024  # usual context windows, and their halves, are multiples of this
_TOLERANCE_TOKENS = 16  # counts that differ by no more than this are treated as equal
_SUSPICIOUS_BYTES_PER_TOKEN = 4.5
_IMPLAUSIBLE_BYTES_PER_TOKEN = 6
_PADDING_WORDS = 300


class Truncation(Enum):
    """Whether the server truncated a prompt."""

    NONE = auto()
    TRUNCATED = auto()
    UNKNOWN = auto()


class PromptSize(NamedTuple):
    """The size of a prompt, as the server counted it and as it was sent."""

    tokens: int
    sent_bytes: int

    @property
    def is_near_window_size(self) -> bool:
        """True if the token count is close to the size of a usual context window."""
        return (self.tokens + _TOLERANCE_TOKENS) % _WINDOW_STEP_TOKENS <= 2 * _TOLERANCE_TOKENS

    def exceeds_bytes_per_token(self, ratio: float) -> bool:
        """Returns True if the server counted fewer tokens than this ratio predicts."""
        return self.sent_bytes > ratio * self.tokens

    def is_smaller_than(self, other: "PromptSize") -> bool:
        """Returns True if this prompt has clearly fewer tokens than the other, and no more bytes."""
        return self.tokens + _TOLERANCE_TOKENS < other.tokens and self.sent_bytes <= other.sent_bytes


class Probes(NamedTuple):
    """Functions that send a variant of the prompt and return the server's count of its tokens."""

    with_padding: Callable[[str], int]
    with_no_input: Callable[[], int]


class TruncationDetector:
    """Checks the prompts sent to one server, and remembers the results so that few need a probe."""

    def __init__(self) -> None:
        self._never_truncates = False
        self._never_counts = False
        self._largest_complete = PromptSize(tokens=0, sent_bytes=0)
        self._truncated_counts: set[int] = set()
        self._lock = threading.Lock()  # probes run one at a time, because one result may make the next unnecessary

    def check(self, size: PromptSize, probes: Probes, *, may_truncate: bool) -> Truncation:
        """Checks one prompt. Unless the server `may_truncate` by design, only a far too low count is probed."""
        has_count = size.tokens >= _MIN_PLAUSIBLE_TOKENS
        is_far_too_low = has_count and size.exceeds_bytes_per_token(_IMPLAUSIBLE_BYTES_PER_TOKEN)
        if not (may_truncate or is_far_too_low):
            return Truncation.NONE
        with self._lock:
            if self._never_truncates:
                return Truncation.NONE
            try:
                return self._probe(size, probes)
            except TooLargeError:  # this server rejects a prompt that does not fit
                self._never_truncates = True
                return Truncation.NONE
            except (BadConfigError, BadOutputError):
                return Truncation.UNKNOWN

    def _probe(self, size: PromptSize, probes: Probes) -> Truncation:
        if not (size.tokens or self._never_counts):
            size = PromptSize(probes.with_padding(""), size.sent_bytes)
            self._never_counts = not size.tokens
        if size.tokens < _MIN_PLAUSIBLE_TOKENS:
            return Truncation.UNKNOWN
        if size.tokens in self._truncated_counts:
            return Truncation.TRUNCATED
        if not self._is_suspicious(size):
            return Truncation.NONE
        words = max(_PADDING_WORDS, size.sent_bytes // 100)
        padding = "\n" + " ".join(str(number) for number in range(words))
        padded = PromptSize(probes.with_padding(padding), size.sent_bytes + len(padding))
        if not padded.tokens:
            return Truncation.UNKNOWN
        if abs(padded.tokens - size.tokens) > _TOLERANCE_TOKENS:
            self._largest_complete = max(self._largest_complete, padded)
            return Truncation.NONE
        if probes.with_no_input() == size.tokens:  # a gateway may report one number for everything
            return Truncation.UNKNOWN
        self._truncated_counts.add(size.tokens)
        return Truncation.TRUNCATED

    def _is_suspicious(self, size: PromptSize) -> bool:
        # Being smaller than a complete prompt proves nothing by itself: fewer bytes may be more tokens, and a server
        # that truncates to half of its window then reports fewer.
        if size.is_near_window_size or size.exceeds_bytes_per_token(_SUSPICIOUS_BYTES_PER_TOKEN):
            return True
        return size.tokens >= _SMALLEST_WINDOW_TOKENS and not size.is_smaller_than(self._largest_complete)
