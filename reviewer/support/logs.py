"""Sets up `logging` for `--verbose`, which shows each request, tool call and verdict on standard error."""

import logging

from reviewer.support.text import clip, log_line

_LINE_CHARACTERS = 500


def show_debug_log() -> None:
    """Sends this package's debug messages to standard error. Other libraries' stay off, since they print headers."""
    handler = logging.StreamHandler()
    handler.addFilter(_make_safe)
    logger = logging.getLogger("reviewer")
    logger.handlers = [handler]
    logger.propagate = False
    logger.setLevel(logging.DEBUG)


def _make_safe(record: logging.LogRecord) -> bool:
    """Masks the message, which may hold a model's text, and makes it one line that is not a workflow command."""
    record.msg = clip(log_line(f"trace: {record.getMessage()}"), _LINE_CHARACTERS)
    record.args = None
    return True
