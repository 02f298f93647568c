"""Builds engines from the settings. An engine's module and its SDK are imported only when it is chosen."""

import contextlib
import functools
import threading
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from reviewer.config.settings import DEFAULT_MODEL, EngineName, Settings
from reviewer.engines.prices import load_in_background
from reviewer.engines.protocol import Engine
from reviewer.engines.urls import OPENAI_URL, is_same_url
from reviewer.support.errors import BadConfigError, MissingKeyError
from reviewer.support.startup import fast_imports

if TYPE_CHECKING:
    from reviewer.engines.agents.base import Agent
    from reviewer.engines.http.chat import ChatEngine
    from reviewer.engines.http.responses import ResponsesEngine

AGENT_ENGINES = ("codex", "claude")
_warm_up_lock = threading.Lock()


class Engines(NamedTuple):
    """The engine that finds problems, and the engine that verifies them. They may be the same object."""

    finder: Engine
    judge: Engine


def make_engines(settings: Settings, session: Path | None = None) -> Engines:
    """Builds both engines. Only the finder resumes `session`, so that the judge's opinion is independent."""
    judge_settings = _resolve_judge_settings(settings)
    finder = make_engine(settings.engine, settings.model, settings, session)
    if judge_settings == settings and not session:
        return Engines(finder, finder)
    return Engines(finder, make_engine(judge_settings.engine, judge_settings.model, judge_settings))


def make_engine(name: EngineName, model: str, settings: Settings, session: Path | None = None) -> Engine:
    """Builds one engine. Raises a `SetupError` if its key, address or login is missing."""
    key = settings.openai_api_key.get_secret_value()
    if name in AGENT_ENGINES:
        return make_agent(name, model, settings.effort, session)
    if name == "chat" and not (key or settings.base_url):
        raise BadConfigError("The `chat` engine needs `base_url`, the address of a server.")
    if name == "openai" and not key:
        raise MissingKeyError("No OpenAI API key was given.")
    warm_up(name)
    engine_class = _import_http_engine(name)
    return engine_class(model=model or DEFAULT_MODEL, effort=settings.effort, key=key, base_url=settings.base_url)


def warm_up(engine: EngineName) -> None:
    """Loads the SDK, the TLS context and the price table for an HTTP engine, once per process.

    It needs no settings, key or network. Call it in the background while waiting for something else, such as git.
    """
    if engine not in AGENT_ENGINES:
        with _warm_up_lock:  # a second caller waits for the first instead of repeating its work
            _warm_up_once(engine)


@functools.cache
def _warm_up_once(engine: EngineName) -> None:
    # A bad proxy or certificate is reported when the real engine is built.
    with fast_imports(), contextlib.suppress(BadConfigError):
        engine_class = _import_http_engine(engine)
        engine_class(model=DEFAULT_MODEL, effort=None, key="", base_url="")
    load_in_background()


def _import_http_engine(name: EngineName) -> "type[ChatEngine | ResponsesEngine]":
    if name == "chat":
        from reviewer.engines.http.chat import ChatEngine

        return ChatEngine
    from reviewer.engines.http.responses import ResponsesEngine

    return ResponsesEngine


def make_agent(name: str, model: str, effort: str | None, session: Path | None = None) -> "Agent":
    """Builds the `codex` or `claude` engine, and checks that the program is logged in."""
    from reviewer.engines.agents.claude import ClaudeAgent
    from reviewer.engines.agents.codex import CodexAgent
    from reviewer.engines.agents.session import SessionFile

    agent_class = CodexAgent if name == "codex" else ClaudeAgent
    agent = agent_class(model, effort, SessionFile(session) if session else None)
    agent.check_login()
    return agent


def _resolve_judge_settings(settings: Settings) -> Settings:
    """Returns the settings with the `verify_*` values in place of the finder's.

    The address and the key are only ever replaced together, so that no key is sent to another server.
    """
    engine = settings.verify_engine or settings.engine
    model = settings.verify_model
    if not model and engine == settings.engine:
        model = settings.model
    judge_settings = settings.model_copy(update={"engine": engine, "model": model})
    url = settings.verify_base_url
    key = settings.verify_api_key
    if not url:
        if key.get_secret_value():
            raise BadConfigError("`verify_api_key` needs `verify_base_url`, the server that the key belongs to.")
        return judge_settings
    if engine in AGENT_ENGINES:
        raise BadConfigError("`verify_base_url` needs `verify_engine` to be `openai` or `chat`.")
    if not key.get_secret_value():
        if is_same_url(url, settings.base_url or OPENAI_URL):
            return judge_settings
        if engine == "openai":
            advice = "Set `verify_api_key`. For a server that takes no key, set `verify_engine` to `chat`."
            raise MissingKeyError("No API key was given for `verify_base_url`.", advice=advice)
    return judge_settings.model_copy(update={"base_url": url, "openai_api_key": key})
