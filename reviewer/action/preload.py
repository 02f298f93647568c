"""Imports everything that a run imports, and sends nothing. The image's build runs this to compile the bytecode."""

import importlib

from reviewer.engines.choose import warm_up
from reviewer.files.source.parse import parse_files
from reviewer.support.startup import make_sdk_imports_lazy

# A run loads these only with its first request and its first price.
_LOADED_LATE = (
    "openai._files",
    "openai._response",
    "openai._retry",
    "openai._utils._json",
    "openai._utils._typing",
    "github.Auth",
    "genai_prices.decompose",
    "genai_prices.validation",
)


def preload() -> None:
    """Imports the action, the GitHub client, both HTTP engines and the parser."""
    make_sdk_imports_lazy()
    for name in ("reviewer.action.job", "github.MainClass", "requests", "genai_prices.data", *_LOADED_LATE):
        importlib.import_module(name)
    warm_up("openai")
    warm_up("chat")
    parse_files([("a.py", ["pass"]), ("a.java", ["class A {}"])])


if __name__ == "__main__":
    preload()
