"""Compares the addresses of model servers, which decides where a key or a header may be sent."""

import re
from urllib.parse import SplitResult, urlsplit

OPENAI_URL = "https://api.openai.com/v1"
_OPENAI_API = re.compile(r"https://(?:[a-z]+\.)?api\.openai\.com(?::443)?(?:/\S*)?", re.IGNORECASE)


def is_openai_url(url: str) -> bool:
    """Returns True for OpenAI's own API, including its regional hosts."""
    return bool(_OPENAI_API.fullmatch(url))


def is_same_url(url: str, other: str) -> bool:
    """Compares two URLs including their paths, because on a shared gateway another path is another account."""
    try:
        return _normalize(url) == _normalize(other)
    except ValueError:  # Validating the settings reports the invalid URL.
        return False


def _normalize(url: str) -> SplitResult:
    parts = urlsplit(url.strip())
    return parts._replace(netloc=parts.netloc.lower(), path=parts.path.rstrip("/"))
