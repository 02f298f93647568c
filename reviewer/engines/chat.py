"""The `chat` engine: any Chat Completions server."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from reviewer.core.errors import ReviewError
from reviewer.engines import tools
from reviewer.engines.api import ApiEngine, safety_identifier
from reviewer.engines.connection import BrokeOff
from reviewer.engines.conversation import Json
from reviewer.engines.failures import failure
from reviewer.engines.origin import is_openais_model
from reviewer.engines.protocol import AnswerCutOff, ModelRefused, with_form_in_words
from reviewer.engines.terms import Option
from reviewer.engines.turns import Call, Tokens, ToolCall, Turn

_SAID_WHOLE = ("role", "id", "type", "name")  # some servers repeat these in every piece


class Chat(ApiEngine):
    name = "chat"

    def __init__(self, model: str, effort: str | None, key: str, base_url: str) -> None:
        super().__init__(model, effort, key, base_url, lambda sdk: sdk.chat.completions.with_streaming_response.create)
        self._seller = self._url
        if not is_openais_model(model):  # Ollama makes two messages of the text, and may drop the first unnoticed
            self._terms = self._terms.without(Option.CACHE_BREAKPOINT)

    def _body(self, call: Call) -> Json:
        # Some servers ignore a schema, and others enforce it without showing it to the model.
        request, allows = with_form_in_words(call.conversation.request), call.terms.allows
        body: Json = {
            "model": self.model,
            "messages": [{"role": "system", "content": request.instructions}, *call.messages("text")],
            "stream": allows(Option.STREAM),  # GitHub's runners drop a connection that is silent for four minutes
        }
        if allows(Option.STREAM) and allows(Option.USAGE_IN_STREAM):
            body["stream_options"] = {"include_usage": True}
        if allows(Option.SCHEMA):
            schema = {"name": "answer", "strict": True, "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif allows(Option.JSON_MODE):
            body["response_format"] = {"type": "json_object"}
        # The old name first: a server that wants the new one says so, but Ollama would silently ignore the new one.
        if allows(Option.OUTPUT_LIMIT) and not self._is_openai:
            body["max_tokens"] = call.output_limit
        elif allows(Option.RENAMED_OUTPUT_LIMIT):
            body["max_completion_tokens"] = call.output_limit
        if self._effort and allows(Option.EFFORT):
            body["reasoning_effort"] = self._effort
        if self._is_openai and allows(Option.SAFETY_IDENTIFIER):
            body["safety_identifier"] = safety_identifier()
        if call.has_tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in tools.definitions()]
            body["tool_choice"] = call.tool_choice
        return body

    def _read(self, events: Iterator[Json]) -> Turn:
        pieces, usage, ending, model = [], None, "", ""
        for chunk in events:
            usage = chunk.get("usage") or usage
            model = chunk.get("model") or model
            choice = (chunk.get("choices") or [{}])[0]
            if error := chunk.get("error") or choice.get("error"):
                return Turn(Tokens(), flaw=failure(self.model, 200, error))
            pieces.append(choice.get("delta") or choice.get("message") or {})
            ending = choice.get("finish_reason") or ending
            if not ending and choice.get("message"):  # not streamed
                ending = "stop"
        if ending == "error" or not (ending or (usage and any(pieces))):
            raise BrokeOff
        message = _message_of(pieces)
        calls = []
        for call in message.get("tool_calls", ()):
            calls.append(ToolCall(call["id"], call["function"]["name"], call["function"]["arguments"]))
        tokens = Tokens.reported(usage, "prompt_tokens", "completion_tokens")
        return Turn(tokens, message["content"] or "", calls, [message], _flaw(message, ending), str(model))

    def _may_cut(self, turn: Turn) -> bool:
        """Many of these servers repeat whatever model is asked for, so the name counts only where nothing else can."""
        return bool(turn.tokens.input) or not is_openais_model(turn.model)

    def _tool_result(self, call_id: str, result: str) -> Json:
        return {"role": "tool", "tool_call_id": call_id, "content": result}


def _flaw(message: Json, ending: str) -> ReviewError | None:
    if message.get("refusal") or ending == "content_filter":
        return ModelRefused()
    if ending == "length":
        return AnswerCutOff()
    return None


def _message_of(pieces: list[Json]) -> Json:
    """The whole message, with the fields that we do not know: some servers want those back.

    The SDK's own accumulator fails on a call without an `index`, which is how Gemini sends them.
    """
    message = _joined([piece | {"content": _text_of(piece.get("content"))} for piece in pieces])
    if fragments := message.pop("tool_calls", None):
        message["tool_calls"] = _calls_of(fragments)
    return message | {"role": "assistant", "content": message.get("content") or None}


def _text_of(content: str | list[Json] | None) -> str | None:
    if isinstance(content, list):  # parts, of which some are the model's thoughts
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return content


def _calls_of(fragments: list[Json]) -> list[Json]:
    """A fragment belongs to the call that has its id, and without an id to the latest call at its index."""
    by_id: dict[str, list[Json]] = defaultdict(list)
    latest: dict[int, str] = {}
    for fragment in fragments:
        index = fragment.pop("index", None) or 0
        latest[index] = fragment.get("id") or latest.get(index) or f"call_{index}"
        by_id[latest[index]].append(fragment)
    calls = []
    for id_, its_fragments in by_id.items():
        call: Json = {"type": "function"} | _joined(its_fragments) | {"id": id_}
        function = {"name": "", "arguments": "{}"} | call.get("function", {})  # the answer may end inside a call
        if not isinstance(function["arguments"], str):
            function["arguments"] = json.dumps(function["arguments"])
        calls.append(call | {"function": function})
    return calls


def _joined(pieces: list[Json]) -> Json:
    """Texts and lists come in pieces. Of any other value, the last one counts."""
    values: dict[str, list[Any]] = defaultdict(list)
    for piece in pieces:
        for name, value in piece.items():
            if value not in (None, ""):
                values[name].append(value)
    whole: Json = {}
    for name, parts in values.items():
        whole[name] = parts[-1]
        if isinstance(parts[-1], str) and name not in _SAID_WHOLE:
            whole[name] = "".join(parts)
        elif isinstance(parts[-1], list):
            whole[name] = [item for part in parts for item in part]
        elif isinstance(parts[-1], dict) and len(parts) > 1:
            whole[name] = _joined(parts)
    return whole
