"""What the two HTTP engines share: the tool loop, asking on the server's terms, and the bill."""

import functools
import getpass
import hashlib
import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from threading import Lock

from reviewer.core.errors import BadConfigError, BadOutputError, ReviewError, TooLargeError, UnavailableError
from reviewer.core.usage import Usage
from reviewer.engines import prices, tools
from reviewer.engines.connection import BrokeOff, Connection, Endpoint
from reviewer.engines.conversation import TIGHT_BUDGET, Conversation, Json, KeepsCalling, LookUps
from reviewer.engines.cuts import Count, CutCheck, Probes, Prompt
from reviewer.engines.origin import is_openais_address
from reviewer.engines.protocol import Gate, Grant, Request, Unchecked
from reviewer.engines.terms import Option, Terms
from reviewer.engines.turns import Call, Tokens, Turn

logger = logging.getLogger(__name__)

_USUAL_BYTES_PER_TOKEN = 4
_PROBE_OUTPUT_TOKENS = 16  # the least that OpenAI takes
_EMPTY_REQUEST = Request("Answer briefly.", "Nothing to review.", schema={})


class ApiEngine(ABC):
    name: str
    parallel = 8
    _seller: str  # whose price list applies

    def __init__(self, model: str, effort: str | None, key: str, base_url: str, endpoint: Endpoint) -> None:
        self.model, self._effort = model, effort
        self.payer = "your API key" if key else ""
        self._url = base_url or prices.OPENAI_URL
        self._is_openai = is_openais_address(self._url)
        self._connection = Connection(self._url, key, model, endpoint)
        self._terms = Terms()
        self._cuts = CutCheck()
        self._lock = Lock()

    def warm_up(self) -> None:
        """Loads the SDK's request types and the price table. Nothing is sent."""
        self._connection.warm_up(self._body(Call(Conversation(_EMPTY_REQUEST), self._terms, may_use_tools=False)))
        prices.load_in_background()

    @property
    def notes(self) -> Sequence[str]:
        return self._terms.notes(self.model)

    def ask(self, request: Request, gate: Gate) -> str:
        conversation = Conversation(request)
        while True:
            try:
                turn, grant = gate(conversation.size, functools.partial(self._take_turn, conversation))
                if not turn.calls:
                    self._require_whole(conversation, turn, grant, gate)
                    return turn.text
                conversation = self._look_up(conversation, turn, grant.name)
            except ReviewError as error:
                if not (with_less := conversation.after(error)):
                    raise
                conversation = with_less

    @abstractmethod
    def _body(self, call: Call) -> Json:
        """The arguments of the SDK's `create`."""

    @abstractmethod
    def _read(self, events: Iterator[Json]) -> Turn: ...

    @abstractmethod
    def _may_cut(self, turn: Turn) -> bool:
        """Whether the server that gave this answer may be one that cuts a prompt in silence."""

    @abstractmethod
    def _tool_result(self, call_id: str, result: str) -> Json: ...

    def _take_turn(self, conversation: Conversation, grant: Grant) -> tuple[Turn, Grant]:
        """Also returns the grant as it was used."""
        has_tools = bool(conversation.request.tree) and self._terms.allows(Option.TOOLS)
        is_looking = has_tools and not conversation.shortfall and len(conversation.look_ups) < tools.MAX_TURNS
        if conversation.shortfall:
            grant.note(conversation.shortfall)
        elif is_looking and not grant.may_use_tools:
            grant.note(TIGHT_BUDGET)
        grant = replace(grant, may_use_tools=is_looking and grant.may_use_tools)
        turn, accepted = self._negotiate(Call(conversation, self._terms, grant.may_use_tools), grant)
        with self._lock:
            self._terms = self._terms.with_lessons_of(accepted)
        if turn.flaw:
            raise turn.flaw
        if turn.calls and not grant.may_use_tools:
            raise KeepsCalling
        return turn, grant

    def _look_up(self, conversation: Conversation, turn: Turn, name: str) -> Conversation:
        assert conversation.request.tree
        results = tools.run_turn(conversation.request.tree, [(call.name, call.arguments) for call in turn.calls])
        items, size = list(turn.items), _USUAL_BYTES_PER_TOKEN * turn.tokens.output
        for call, result in zip(turn.calls, results, strict=True):
            result_size = len(result.encode(errors="replace"))
            tokens = result_size // _USUAL_BYTES_PER_TOKEN
            logger.debug("%s: look-up of about %d tokens: %s %s", name, tokens, call.name, call.arguments)
            items.append(self._tool_result(call.id, result))
            size += result_size
        return replace(conversation, look_ups=(*conversation.look_ups, LookUps(items, size)))

    def _negotiate(self, call: Call, grant: Grant) -> tuple[Turn, Terms]:
        """Sends until the server takes the request. Also returns the terms on which it did."""
        call = call._replace(terms=replace(call.terms, room=grant.max_output_tokens))
        while True:
            try:
                return self._send(call, grant), call.terms
            except ReviewError as error:
                if not error.server_message or not (milder := self._conceding(call, error)):
                    raise
                logger.debug("%s: asking again with less. %s", grant.name, error.cause)
                call = milder

    def _conceding(self, call: Call, error: ReviewError) -> Call | None:
        for terms in call.terms.concessions(error, call.input_tokens):
            milder = call._replace(terms=terms)
            if self._body(milder) != self._body(call):  # or the error names something that was not sent
                return milder
        return None

    def _send(self, call: Call, grant: Grant) -> Turn:
        estimate = Tokens(input=call.conversation.size // _USUAL_BYTES_PER_TOKEN)
        try:
            with self._connection.events(self._body(call), grant.seconds) as events:
                turn = self._read(events)
        except BrokeOff:
            grant.record(self._usage(estimate))
            raise
        if not (turn.flaw and turn.flaw.server_message):
            grant.record(self._usage(turn.tokens))
            return turn
        # The server failed after it had begun to answer. Only its own faults come after the model has worked.
        if turn.tokens.input:
            grant.record(self._usage(turn.tokens))
        elif isinstance(turn.flaw, UnavailableError):
            grant.record(self._usage(estimate))
        raise turn.flaw

    def _require_whole(self, conversation: Conversation, turn: Turn, grant: Grant, gate: Gate) -> None:
        terms = self._terms
        if not turn.tokens.input:  # some servers count only when they do not stream
            terms = terms.without(Option.STREAM)
        probes = self._probes(Call(conversation, terms, grant.may_use_tools), gate)
        may_cut = not self._is_openai and self._may_cut(turn)
        prompt = self._cuts.check(Count(turn.tokens.input, conversation.text_size), probes, may_cut)
        if prompt is Prompt.CUT:
            raise TooLargeError("The server cut the request to fit the model's window.")
        if prompt is Prompt.UNCHECKED:
            raise Unchecked(turn.text)

    def _probes(self, call: Call, gate: Gate) -> Probes:
        """They keep the request's tools and its beginning, so that the server's cache spares most of the work."""
        conversation, request = call.conversation, call.conversation.request

        def count(probe: Conversation) -> int:
            return gate(probe.size, functools.partial(self._count, call._replace(conversation=probe)))

        def with_padding(padding: str) -> int:
            # It goes in the first message, which a server may have dropped whole to make room for look-ups.
            return count(replace(conversation, request=replace(request, input=request.input + padding)))

        def with_no_input() -> int:
            return count(Conversation(replace(_EMPTY_REQUEST, schema=request.schema)))

        return Probes(with_padding, with_no_input)

    def _count(self, probe: Call, grant: Grant) -> int:
        """What is refused here says nothing about a review's requests, so it is not remembered."""
        logger.debug("%s: checking that the server does not cut the request", grant.name)
        try:
            turn, _ = self._negotiate(probe, replace(grant, max_output_tokens=_PROBE_OUTPUT_TOKENS))
        except (BadConfigError, BadOutputError) as error:
            if not error.server_message:
                raise
            turn, _ = self._negotiate(probe, grant)  # some servers pass on a whole answer or none
        return turn.tokens.input

    def _usage(self, tokens: Tokens) -> Usage:
        cost = None
        if tokens.input:
            cost = prices.price(self.model, self._seller, *tokens)
        return Usage(tokens.input, tokens.cached, tokens.output, cost)


def safety_identifier() -> str:
    """A digest of who caused the request. With it, OpenAI suspends that person rather than the whole organisation."""
    try:
        name = os.environ.get("GITHUB_ACTOR") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        name = str(os.getuid())
    return hashlib.sha256(b"codex-pr-reviewer:" + os.fsencode(name)).hexdigest()
