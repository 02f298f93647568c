"""The base class of the two HTTP engines: it runs the tool loop, retries with fallbacks and records usage."""

import functools
import getpass
import hashlib
import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from threading import Lock

from reviewer.domain.usage import Usage
from reviewer.engines import prices, tools
from reviewer.engines.http.capabilities import Option, ServerCapabilities
from reviewer.engines.http.connection import Connection, StreamInterrupted
from reviewer.engines.http.conversation import LOW_BUDGET_NOTE, EndlessToolCalls, Json, ToolConversation, ToolRound
from reviewer.engines.http.truncation import Probes, PromptSize, Truncation, TruncationDetector
from reviewer.engines.http.turns import TokenCounts, TurnRequest, TurnResponse
from reviewer.engines.protocol import Allowance, PossiblyTruncated, Request, Scheduler
from reviewer.engines.urls import OPENAI_URL, is_openai_url
from reviewer.support.errors import BadConfigError, BadOutputError, ReviewError, TooLargeError, UnavailableError

logger = logging.getLogger(__name__)

_USUAL_BYTES_PER_TOKEN = 4
_PROBE_OUTPUT_TOKENS = 16  # the lowest limit that OpenAI accepts
_EMPTY_REQUEST = Request("Answer briefly.", "Nothing to review.", schema={})


class HttpEngine(ABC):
    """An engine that calls a model through the OpenAI SDK. Each subclass builds and parses one API's messages."""

    name: str
    parallel = 8
    _price_list_url: str  # the address of the provider whose prices apply

    def __init__(self, *, model: str, effort: str | None, key: str, base_url: str, endpoint: str) -> None:
        self.model = model
        self.payer = "your API key" if key else ""
        self._effort = effort
        self._url = base_url or OPENAI_URL
        self._is_openai = is_openai_url(self._url)
        self._connection = Connection(url=self._url, key=key, model=model, endpoint=endpoint)
        self._capabilities = ServerCapabilities()
        self._capabilities_lock = Lock()
        self._truncation = TruncationDetector()

    @property
    def notes(self) -> Sequence[str]:
        """Notes for the user about the options that the server rejected."""
        return self._capabilities.notes(self.model)

    def ask(self, request: Request, scheduler: Scheduler) -> str:
        """Sends the request, runs the tools that the model calls, and returns its final answer."""
        conversation = ToolConversation(request)
        while True:
            try:
                response, allowance = scheduler(conversation.size, functools.partial(self._take_turn, conversation))
                if not response.tool_calls:
                    turn = TurnRequest(conversation, self._capabilities, allowance.may_use_tools)
                    self._raise_if_truncated(turn, response, scheduler)
                    return response.text
                conversation = self._run_tools(conversation, response, log_name=allowance.name)
            except ReviewError as error:
                smaller = conversation.recover_from(error)
                if not smaller:
                    raise
                conversation = smaller

    @abstractmethod
    def _build_body(self, turn: TurnRequest) -> Json:
        """Returns the request's JSON body."""

    @abstractmethod
    def _parse_events(self, events: Iterator[Json]) -> TurnResponse:
        """Reads a response from its stream of events."""

    @abstractmethod
    def _may_truncate(self, response: TurnResponse) -> bool:
        """Returns True if the server that sent this response may be one that silently truncates prompts."""

    @abstractmethod
    def _build_tool_result(self, call_id: str, result: str) -> Json:
        """Returns the message that gives a tool's result to the model."""

    def _take_turn(self, conversation: ToolConversation, allowance: Allowance) -> tuple[TurnResponse, Allowance]:
        """Sends the conversation once. The returned allowance says whether the model was allowed to call tools."""
        has_tools = bool(conversation.request.tree) and self._capabilities.allows(Option.TOOLS)
        has_turns_left = len(conversation.tool_rounds) < tools.MAX_TURNS
        wants_tools = has_tools and has_turns_left and not conversation.tools_stopped_note
        if conversation.tools_stopped_note:
            allowance.add_note(conversation.tools_stopped_note)
        elif wants_tools and not allowance.may_use_tools:
            allowance.add_note(LOW_BUDGET_NOTE)
        allowance = replace(allowance, may_use_tools=wants_tools and allowance.may_use_tools)
        turn = TurnRequest(conversation, self._capabilities, allowance.may_use_tools)
        response, accepted = self._send_with_fallbacks(turn, allowance)
        with self._capabilities_lock:
            self._capabilities = self._capabilities.merge(accepted)
        if response.error:
            raise response.error
        if response.tool_calls and not allowance.may_use_tools:
            raise EndlessToolCalls
        return response, allowance

    def _run_tools(self, conversation: ToolConversation, response: TurnResponse, log_name: str) -> ToolConversation:
        """Runs the response's tool calls, and returns the conversation with their results added."""
        assert conversation.request.tree
        calls = [(call.name, call.arguments) for call in response.tool_calls]
        results = tools.run_turn(conversation.request.tree, calls)
        items = list(response.items)
        size = _USUAL_BYTES_PER_TOKEN * response.tokens.output
        for call, result in zip(response.tool_calls, results, strict=True):
            result_size = len(result.encode(errors="replace"))
            tokens = result_size // _USUAL_BYTES_PER_TOKEN
            logger.debug("%s: look-up of about %d tokens: %s %s", log_name, tokens, call.name, call.arguments)
            items.append(self._build_tool_result(call.id, result))
            size += result_size
        return replace(conversation, tool_rounds=(*conversation.tool_rounds, ToolRound(items, size)))

    def _send_with_fallbacks(self, turn: TurnRequest, allowance: Allowance) -> tuple[TurnResponse, ServerCapabilities]:
        """Drops options until the server accepts the request. Also returns the capabilities that it accepted."""
        capabilities = replace(turn.capabilities, request_output_limit=allowance.max_output_tokens)
        turn = replace(turn, capabilities=capabilities)
        while True:
            try:
                return self._send(turn, allowance), turn.capabilities
            except ReviewError as error:
                fallback = self._choose_fallback(turn, error)
                if not fallback:
                    raise
                logger.debug("%s: retrying with fewer options or a lower limit. %s", allowance.name, error.cause)
                turn = fallback

    def _choose_fallback(self, turn: TurnRequest, error: ReviewError) -> TurnRequest | None:
        if not error.server_message:
            return None
        for capabilities in turn.capabilities.fallbacks(error, turn.input_tokens):
            fallback = replace(turn, capabilities=capabilities)
            if self._build_body(fallback) != self._build_body(turn):  # an error may name an option that was not sent
                return fallback
        return None

    def _send(self, turn: TurnRequest, allowance: Allowance) -> TurnResponse:
        """Sends one HTTP request, and records the tokens that the provider may bill for it."""
        estimate = TokenCounts(input=turn.conversation.size // _USUAL_BYTES_PER_TOKEN)
        try:
            with self._connection.stream(self._build_body(turn), allowance.seconds) as events:
                response = self._parse_events(events)
        except StreamInterrupted:
            allowance.record_usage(self._to_usage(estimate))
            raise
        if not (response.error and response.error.server_message):
            allowance.record_usage(self._to_usage(response.tokens))
            return response
        # The stream ended in an error. Without a count, assume that the model ran only if the server was at fault.
        if response.tokens.input:
            allowance.record_usage(self._to_usage(response.tokens))
        elif isinstance(response.error, UnavailableError):
            allowance.record_usage(self._to_usage(estimate))
        raise response.error

    def _raise_if_truncated(self, turn: TurnRequest, response: TurnResponse, scheduler: Scheduler) -> None:
        if not response.tokens.input:  # some servers count tokens only when they do not stream
            turn = replace(turn, capabilities=turn.capabilities.without(Option.STREAM))
        truncation = self._truncation.check(
            PromptSize(response.tokens.input, turn.conversation.text_size),
            self._make_probes(turn, scheduler),
            may_truncate=not self._is_openai and self._may_truncate(response),
        )
        if truncation is Truncation.TRUNCATED:
            raise TooLargeError("The server truncated the request to fit the model's context window.")
        if truncation is Truncation.UNKNOWN:
            raise PossiblyTruncated(response.text)

    def _make_probes(self, turn: TurnRequest, scheduler: Scheduler) -> Probes:
        """Returns probes that keep the request's tools and beginning, so that the server's cache does most work."""
        conversation = turn.conversation
        request = conversation.request

        def count_tokens(probe: ToolConversation) -> int:
            return scheduler(probe.size, functools.partial(self._send_probe, replace(turn, conversation=probe)))

        def with_padding(padding: str) -> int:
            # The padding goes in the first message, which a server may have dropped to make room for tool results.
            return count_tokens(replace(conversation, request=replace(request, input=request.input + padding)))

        def with_no_input() -> int:
            return count_tokens(ToolConversation(replace(_EMPTY_REQUEST, schema=request.schema)))

        return Probes(with_padding, with_no_input)

    def _send_probe(self, probe: TurnRequest, allowance: Allowance) -> int:
        """Returns the server's count of input tokens. What it rejects in a probe is not remembered for the review."""
        logger.debug("%s: checking that the server does not truncate the request", allowance.name)
        try:
            response, _ = self._send_with_fallbacks(probe, replace(allowance, max_output_tokens=_PROBE_OUTPUT_TOKENS))
        except (BadConfigError, BadOutputError) as error:
            if not error.server_message:
                raise
            response, _ = self._send_with_fallbacks(probe, allowance)  # some servers return only complete answers
        return response.tokens.input

    def _to_usage(self, tokens: TokenCounts) -> Usage:
        cost = None
        if tokens.input:
            cost = prices.calculate_cost(
                self.model,
                self._price_list_url,
                input_tokens=tokens.input,
                cached=tokens.cached,
                written=tokens.cache_written,
                output=tokens.output,
                service_tier=tokens.service_tier,
            )
        return Usage(input_tokens=tokens.input, cached_tokens=tokens.cached, output_tokens=tokens.output, cost_usd=cost)


def safety_identifier() -> str:
    """Returns a digest of the user's name. With it, OpenAI suspends one user instead of the whole organisation."""
    try:
        name = os.environ.get("GITHUB_ACTOR") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        name = str(os.getuid())
    return hashlib.sha256(b"codex-pr-reviewer:" + os.fsencode(name)).hexdigest()
