"""Decides which API key is sent to which server.

A flag can name any server, so a server never gets a key that was meant for another.
"""

import os
from typing import NamedTuple

from reviewer.engines.urls import is_openai_url, is_same_url

OPENAI_KEY = "OPENAI_API_KEY"
SERVER_KEY = "CODEX_REVIEW_API_KEY"
JUDGE_KEY = "CODEX_REVIEW_VERIFY_API_KEY"


class KeyVariables(NamedTuple):
    """Names the environment variables that hold the API keys. The variables may be unset."""

    reviewer: str
    judge: str  # empty unless the judge has its own server


def choose_key_variables(base_url: str, verify_base_url: str) -> KeyVariables:
    """Chooses the variables for the servers that `--base-url` and `--verify-base-url` name. Either may be ""."""
    reviewer = OPENAI_KEY
    if base_url and (read_key(SERVER_KEY) or not _takes_openai_key(base_url)):
        reviewer = SERVER_KEY
    if not verify_base_url:
        return KeyVariables(reviewer, "")
    if read_key(JUDGE_KEY):
        return KeyVariables(reviewer, JUDGE_KEY)
    if is_same_url(verify_base_url, base_url):
        return KeyVariables(reviewer, reviewer)
    if _takes_openai_key(verify_base_url):
        return KeyVariables(reviewer, OPENAI_KEY)
    return KeyVariables(reviewer, JUDGE_KEY)


def read_key(variable: str) -> str:
    """Returns the key in an environment variable, or "" if it is unset."""
    return os.environ.get(variable, "").strip()


def _takes_openai_key(url: str) -> bool:
    return is_openai_url(url) or is_same_url(url, os.environ.get("OPENAI_BASE_URL", ""))
