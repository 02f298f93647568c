"""Tells OpenAI's own servers and models from others that speak their APIs."""

import re
from urllib.parse import urlsplit

_HOST = re.compile(r"([a-z]+\.)?api\.openai\.com")
# Not `gpt-oss`, which anyone may serve, nor `gpt-4` and older, whose names local servers give to other models.
_MODEL = re.compile(r"(\w+/)?(gpt-[5-9][\d.]*|o\d)(-[a-z]+){0,2}(-[\d-]+)?")


def is_openais_address(url: str) -> bool:
    return bool(_HOST.fullmatch(urlsplit(url).hostname or ""))


def is_openais_model(name: str) -> bool:
    """Behind any gateway, such a model keeps to a schema and refuses a prompt that does not fit."""
    return bool(_MODEL.fullmatch(name))
