"""Settings to engines. Each engine's module, and its SDK, is imported only when it is chosen."""

import contextlib
import functools
import threading
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from reviewer.core.errors import BadConfigError, MissingKeyError
from reviewer.core.settings import DEFAULT_MODEL, EngineName, Settings
from reviewer.engines.prices import OPENAI_URL
from reviewer.engines.protocol import Engine

if TYPE_CHECKING:
    from reviewer.engines.agent import Agent
    from reviewer.engines.chat import Chat
    from reviewer.engines.responses import Responses

PROGRAMS = ("codex", "claude")
_warm_up_lock = threading.Lock()


class Engines(NamedTuple):
    finder: Engine
    judge: Engine


def make_engines(settings: Settings, session: Path | None = None) -> Engines:
    judging = _judges_settings(settings)
    finder = make_engine(settings.engine, settings.model, settings, session)
    if judging == settings and not session:
        return Engines(finder, finder)
    return Engines(finder, make_engine(judging.engine, judging.model, judging))


def make_engine(name: EngineName, model: str, settings: Settings, session: Path | None = None) -> Engine:
    key = settings.openai_api_key.get_secret_value()
    if name in PROGRAMS:
        return make_agent(name, model, settings.effort, session)
    if name == "chat" and not (key or settings.base_url):
        raise BadConfigError("The `chat` engine needs `base_url`, the address of a server.")
    if name == "openai" and not key:
        raise MissingKeyError("No OpenAI API key was given.")
    warm_up(name)
    engine_class = _import_http_engine(name)
    return engine_class(model=model or DEFAULT_MODEL, effort=settings.effort, key=key, base_url=settings.base_url)


def warm_up(engine: EngineName) -> None:
    """Loads the SDK, its request types, the TLS context and the price table for an HTTP engine, once per process.

    It needs no settings, key or network. Call it in the background while waiting for something else, such as git.
    """
    if engine not in PROGRAMS:
        with _warm_up_lock:  # a second caller waits for the first instead of repeating its work
            _warm_up_once(engine)


@functools.cache
def _warm_up_once(engine: EngineName) -> None:
    engine_class = _import_http_engine(engine)
    with contextlib.suppress(BadConfigError):  # a bad proxy or certificate is reported when the real engine is built
        engine_class(model=DEFAULT_MODEL, effort=None, key="", base_url="").warm_up()


def _import_http_engine(name: EngineName) -> "type[Chat | Responses]":
    if name == "chat":
        from reviewer.engines.chat import Chat

        return Chat
    from reviewer.engines.responses import Responses

    return Responses


def make_agent(name: str, model: str, effort: str | None, session: Path | None = None) -> "Agent":
    from reviewer.engines.agent import Conversation
    from reviewer.engines.claude import Claude
    from reviewer.engines.codex import Codex

    program = Codex if name == "codex" else Claude
    agent = program(model, effort, Conversation(session) if session else None)
    agent.check_login()
    return agent


def _judges_settings(settings: Settings) -> Settings:
    """The settings with the judge in the finder's place. An address and its key are only ever replaced together."""
    engine = settings.verify_engine or settings.engine
    model = settings.verify_model
    if not model and engine == settings.engine:
        model = settings.model
    judging = settings.model_copy(update={"engine": engine, "model": model})
    url, key = settings.verify_base_url, settings.verify_api_key
    if not url:
        if key.get_secret_value():
            raise BadConfigError("`verify_api_key` needs `verify_base_url`, the server that it is for.")
        return judging
    if engine in PROGRAMS:
        raise BadConfigError("`verify_base_url` needs `verify_engine` to be `openai` or `chat`.")
    if not key.get_secret_value():
        if url.rstrip("/") == (settings.base_url or OPENAI_URL).rstrip("/"):
            return judging
        if engine == "openai":
            advice = "Set `verify_api_key`. For a server that takes no key, set `verify_engine` to `chat`."
            raise MissingKeyError("No API key was given for `verify_base_url`.", advice=advice)
    return judging.model_copy(update={"base_url": url, "openai_api_key": key})
