"""Moved to `reviewer.core.phrasing`."""

from reviewer.core.phrasing import decode_file as decode_file
