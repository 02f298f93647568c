"""Loads what a run loads, and sends nothing. The image's build runs this, so that Python writes the bytecode."""

import importlib

from reviewer.core.settings import read_settings
from reviewer.engines.choose import make_engines
from reviewer.startup import speed_up_imports


def preload() -> None:
    speed_up_imports()
    for name in ("reviewer.action.job", "github.MainClass", "requests", "genai_prices.data"):
        importlib.import_module(name)
    for engine in ("openai", "chat"):
        make_engines(read_settings({"engine": engine, "openai_api_key": "none"})[0])


if __name__ == "__main__":
    preload()
