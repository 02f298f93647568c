"""Moved to `reviewer.certificates`."""

from reviewer.certificates import name_socks_version as name_socks_version
