"""The `openai` engine, which uses the Responses API."""

import hashlib
from collections.abc import Iterator

from reviewer.engines import tools
from reviewer.engines.http.base import HttpEngine, safety_identifier
from reviewer.engines.http.capabilities import Option, is_openai_model
from reviewer.engines.http.connection import StreamInterrupted
from reviewer.engines.http.conversation import Json
from reviewer.engines.http.server_errors import parse_server_error
from reviewer.engines.http.turns import TokenCounts, ToolCall, TurnRequest, TurnResponse
from reviewer.engines.protocol import AnswerCutOff, ModelRefused, add_schema_to_instructions
from reviewer.engines.urls import OPENAI_URL
from reviewer.support.errors import ReviewError

_FINAL_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class ResponsesEngine(HttpEngine):
    """Builds and parses the messages of the Responses API."""

    name = "openai"

    def __init__(self, model: str, effort: str | None, key: str, base_url: str) -> None:
        super().__init__(model=model, effort=effort, key=key, base_url=base_url, endpoint="/responses")
        self._price_list_url = OPENAI_URL  # a gateway for this API resells OpenAI's models

    def _build_body(self, turn: TurnRequest) -> Json:
        request = turn.conversation.request
        allows = turn.capabilities.allows
        body: Json = {
            "model": self.model,
            "instructions": request.instructions,
            "input": turn.messages("input_text"),
            "store": False,
            "stream": allows(Option.STREAM),  # GitHub's runners drop a connection that is silent for four minutes
        }
        if allows(Option.SCHEMA):
            text_format = {"type": "json_schema", "name": "answer", "strict": True, "schema": request.schema}
            body["text"] = {"format": text_format}
        # Other models' servers ignore a schema, or enforce it without showing it to the model.
        follows_schema = allows(Option.SCHEMA) and (self._is_openai or is_openai_model(self.model))
        if not follows_schema:
            body["instructions"] = add_schema_to_instructions(request).instructions
        if allows(Option.EFFORT):
            body["reasoning"] = {"effort": self._effort or "high"}
        if allows(Option.ENCRYPTED_REASONING):
            body["include"] = ["reasoning.encrypted_content"]
        if allows(Option.OUTPUT_LIMIT):
            body["max_output_tokens"] = turn.output_limit
        if allows(Option.CACHE_KEY):
            body["prompt_cache_key"] = hashlib.sha256(request.instructions.encode(errors="replace")).hexdigest()[:32]
        if allows(Option.SAFETY_IDENTIFIER):
            body["safety_identifier"] = safety_identifier()
        if turn.has_tools:
            body["tools"] = [{"type": "function", **tool} for tool in tools.definitions()]
            body["tool_choice"] = turn.tool_choice
        return body

    def _parse_events(self, events: Iterator[Json]) -> TurnResponse:
        items = []
        for event in events:
            if event.get("type") == "response.output_item.done":
                items.append(event["item"])
            elif event.get("type") in _FINAL_EVENTS:
                return self._parse_response(event["response"], items)
            elif "output" in event:  # not streamed
                return self._parse_response(event, items)
            elif event.get("type") == "error" or event.get("error"):
                return TurnResponse(TokenCounts(), error=parse_server_error(event, model=self.model))
        raise StreamInterrupted

    def _parse_response(self, response: Json, streamed_items: list[Json]) -> TurnResponse:
        tokens = TokenCounts.from_response(response, input_key="input_tokens", output_key="output_tokens")
        items = response.get("output") or streamed_items  # some gateways end with an empty `output`
        calls = []
        messages = []
        for item in items:
            if item["type"] == "function_call":
                calls.append(ToolCall(item["call_id"], item["name"], item["arguments"]))
            elif item["type"] == "message":
                messages.append(item)
        parts = _final_parts(messages)
        text = "".join(part.get("text") or "" for part in parts)
        return TurnResponse(
            tokens=tokens,
            text=text,
            tool_calls=calls,
            items=items,
            error=self._find_error(response, parts),
            model=str(response.get("model")),
        )

    def _may_truncate(self, response: TurnResponse) -> bool:
        if response.tokens.input:
            return not is_openai_model(response.model)
        return not is_openai_model(self.model)  # all local servers count tokens, so this is a gateway

    def _find_error(self, response: Json, parts: list[Json]) -> ReviewError | None:
        if response.get("status") == "failed":
            return parse_server_error(response.get("error"), model=self.model)
        if (response.get("incomplete_details") or {}).get("reason") == "content_filter":
            return ModelRefused()
        if response.get("status") != "completed":
            return AnswerCutOff()
        if any(part["type"] == "refusal" for part in parts):
            return ModelRefused()
        return None

    def _build_tool_result(self, call_id: str, result: str) -> Json:
        return {"type": "function_call_output", "call_id": call_id, "output": result}


def _final_parts(messages: list[Json]) -> list[Json]:
    """Returns the content of the message that is marked as the final answer, or else of the last message."""
    candidates = [message for message in messages if message.get("phase") == "final_answer"] or messages
    if not candidates:
        return []
    return list(candidates[-1].get("content") or [])
