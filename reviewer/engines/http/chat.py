"""The `chat` engine, which works with any server that offers the Chat Completions API."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from reviewer.engines import tools
from reviewer.engines.http.base import HttpEngine, safety_identifier
from reviewer.engines.http.capabilities import Option, is_openai_model
from reviewer.engines.http.connection import StreamInterrupted
from reviewer.engines.http.conversation import Json
from reviewer.engines.http.server_errors import parse_server_error
from reviewer.engines.http.turns import TokenCounts, ToolCall, TurnRequest, TurnResponse
from reviewer.engines.protocol import AnswerCutOff, ModelRefused, add_schema_to_instructions
from reviewer.support.errors import ReviewError

_REPEATED_FIELDS = ("role", "id", "type", "name")  # some servers repeat these in every delta


class ChatEngine(HttpEngine):
    """Builds and parses the messages of the Chat Completions API."""

    name = "chat"

    def __init__(self, model: str, effort: str | None, key: str, base_url: str) -> None:
        super().__init__(model=model, effort=effort, key=key, base_url=base_url, endpoint="/chat/completions")
        self._price_list_url = self._url
        if not is_openai_model(model):  # Ollama would split the message in two, and may silently drop the first
            self._capabilities = self._capabilities.without(Option.CACHE_BREAKPOINT)

    def _build_body(self, turn: TurnRequest) -> Json:
        # Some servers ignore a schema, and others enforce it without showing it to the model.
        request = add_schema_to_instructions(turn.conversation.request)
        allows = turn.capabilities.allows
        body: Json = {
            "model": self.model,
            "messages": [{"role": "system", "content": request.instructions}, *turn.messages("text")],
            "stream": allows(Option.STREAM),  # GitHub's runners drop a connection that is silent for four minutes
        }
        if allows(Option.STREAM) and allows(Option.USAGE_IN_STREAM):
            body["stream_options"] = {"include_usage": True}
        if allows(Option.SCHEMA):
            schema = {"name": "answer", "strict": True, "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif allows(Option.JSON_MODE):
            body["response_format"] = {"type": "json_object"}
        # Try the old name first. A server that wants the new name says so, but Ollama silently ignores the new one.
        if allows(Option.OUTPUT_LIMIT) and not self._is_openai:
            body["max_tokens"] = turn.output_limit
        elif allows(Option.MAX_COMPLETION_TOKENS):
            body["max_completion_tokens"] = turn.output_limit
        if self._effort and allows(Option.EFFORT):
            body["reasoning_effort"] = self._effort
        if self._is_openai and allows(Option.SAFETY_IDENTIFIER):
            body["safety_identifier"] = safety_identifier()
        if turn.has_tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in tools.definitions()]
            body["tool_choice"] = turn.tool_choice
        return body

    def _parse_events(self, events: Iterator[Json]) -> TurnResponse:
        deltas = []
        response: Json = {}  # the latest value of each field that is not part of the message
        finish_reason = ""
        for chunk in events:
            response |= {name: chunk[name] for name in ("usage", "model", "service_tier") if chunk.get(name)}
            choice = (chunk.get("choices") or [{}])[0]
            if error := chunk.get("error") or choice.get("error"):
                return TurnResponse(TokenCounts(), error=parse_server_error(error, model=self.model))
            deltas.append(choice.get("delta") or choice.get("message") or {})
            finish_reason = choice.get("finish_reason") or finish_reason
            if not finish_reason and choice.get("message"):  # not streamed
                finish_reason = "stop"
        is_complete = finish_reason or ("usage" in response and any(deltas))
        if finish_reason == "error" or not is_complete:
            raise StreamInterrupted
        message = _assemble_message(deltas)
        calls = []
        for call in message.get("tool_calls", ()):
            calls.append(ToolCall(call["id"], call["function"]["name"], call["function"]["arguments"]))
        tokens = TokenCounts.from_response(response, input_key="prompt_tokens", output_key="completion_tokens")
        return TurnResponse(
            tokens=tokens,
            text=message["content"] or "",
            tool_calls=calls,
            items=[message],
            error=_find_error(message, finish_reason),
            model=str(response.get("model", "")),
        )

    def _may_truncate(self, response: TurnResponse) -> bool:
        """Trusts the model's name only if there is no token count, because many servers echo any requested name."""
        return bool(response.tokens.input) or not is_openai_model(response.model)

    def _build_tool_result(self, call_id: str, result: str) -> Json:
        return {"role": "tool", "tool_call_id": call_id, "content": result}


def _find_error(message: Json, finish_reason: str) -> ReviewError | None:
    if message.get("refusal") or finish_reason == "content_filter":
        return ModelRefused()
    if finish_reason == "length":
        return AnswerCutOff()
    return None


def _assemble_message(deltas: list[Json]) -> Json:
    """Joins the deltas into one message. Unknown fields are kept, because some servers want them back.

    The SDK's own accumulator fails on a tool call without an `index`, which is how Gemini sends them.
    """
    message = _merge_deltas([delta | {"content": _extract_text(delta.get("content"))} for delta in deltas])
    if fragments := message.pop("tool_calls", None):
        message["tool_calls"] = _assemble_tool_calls(fragments)
    return message | {"role": "assistant", "content": message.get("content") or None}


def _extract_text(content: str | list[Json] | None) -> str | None:
    if isinstance(content, list):  # parts, of which some are the model's reasoning
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return content


def _assemble_tool_calls(fragments: list[Json]) -> list[Json]:
    """Joins fragments into tool calls. A fragment without an id belongs to the latest call at its index."""
    by_id: dict[str, list[Json]] = defaultdict(list)
    latest: dict[int, str] = {}
    for fragment in fragments:
        index = fragment.pop("index", None) or 0
        latest[index] = fragment.get("id") or latest.get(index) or f"call_{index}"
        by_id[latest[index]].append(fragment)
    calls = []
    for call_id, call_fragments in by_id.items():
        call: Json = {"type": "function"} | _merge_deltas(call_fragments) | {"id": call_id}
        function = {"name": "", "arguments": "{}"} | call.get("function", {})  # the answer may end inside a call
        if not isinstance(function["arguments"], str):
            function["arguments"] = json.dumps(function["arguments"])
        calls.append(call | {"function": function})
    return calls


def _merge_deltas(deltas: list[Json]) -> Json:
    """Concatenates each field's strings or lists, and merges its objects. For other values, the last one wins."""
    values: dict[str, list[Any]] = defaultdict(list)
    for delta in deltas:
        for name, value in delta.items():
            if value not in (None, ""):
                values[name].append(value)
    merged: Json = {}
    for name, parts in values.items():
        merged[name] = parts[-1]
        if isinstance(parts[-1], str) and name not in _REPEATED_FIELDS:
            merged[name] = "".join(parts)
        elif isinstance(parts[-1], list):
            merged[name] = [item for part in parts for item in part]
        elif isinstance(parts[-1], dict) and len(parts) > 1:
            merged[name] = _merge_deltas(parts)
    return merged
