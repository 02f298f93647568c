"""The `openai` engine: the Responses API."""

import hashlib
from collections.abc import Iterator

from reviewer.core.errors import ReviewError
from reviewer.engines import tools
from reviewer.engines.api import ApiEngine, safety_identifier
from reviewer.engines.connection import BrokeOff
from reviewer.engines.conversation import Json
from reviewer.engines.failures import failure
from reviewer.engines.origin import is_openais_model
from reviewer.engines.prices import OPENAI_URL
from reviewer.engines.protocol import AnswerCutOff, ModelRefused, with_form_in_words
from reviewer.engines.terms import Option
from reviewer.engines.turns import Call, Tokens, ToolCall, Turn

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class Responses(ApiEngine):
    name = "openai"

    def __init__(self, model: str, effort: str | None, key: str, base_url: str) -> None:
        super().__init__(model, effort, key, base_url, lambda sdk: sdk.responses.with_streaming_response.create)
        self._seller = OPENAI_URL  # a gateway for this API resells OpenAI's models

    def _body(self, call: Call) -> Json:
        request, allows = call.conversation.request, call.terms.allows
        body: Json = {
            "model": self.model,
            "instructions": request.instructions,
            "input": call.messages("input_text"),
            "store": False,
            "stream": allows(Option.STREAM),  # GitHub's runners drop a connection that is silent for four minutes
        }
        if allows(Option.SCHEMA):
            form = {"type": "json_schema", "name": "answer", "strict": True, "schema": request.schema}
            body["text"] = {"format": form}
        # Other models' servers ignore a schema, or enforce it without showing it to the model.
        if not (allows(Option.SCHEMA) and (self._is_openai or is_openais_model(self.model))):
            body["instructions"] = with_form_in_words(request).instructions
        if allows(Option.EFFORT):
            body["reasoning"] = {"effort": self._effort or "high"}
        if allows(Option.KEPT_REASONING):
            body["include"] = ["reasoning.encrypted_content"]
        if allows(Option.OUTPUT_LIMIT):
            body["max_output_tokens"] = call.output_limit
        if allows(Option.CACHE_KEY):
            body["prompt_cache_key"] = hashlib.sha256(request.instructions.encode(errors="replace")).hexdigest()[:32]
        if allows(Option.SAFETY_IDENTIFIER):
            body["safety_identifier"] = safety_identifier()
        if call.has_tools:
            body["tools"] = [{"type": "function", **tool} for tool in tools.definitions()]
            body["tool_choice"] = call.tool_choice
        return body

    def _read(self, events: Iterator[Json]) -> Turn:
        items = []
        for event in events:
            if event.get("type") == "response.output_item.done":
                items.append(event["item"])
            elif event.get("type") in _LAST_EVENTS:
                return self._turn_of(event["response"], items)
            elif "output" in event:  # not streamed
                return self._turn_of(event, items)
            elif event.get("type") == "error" or event.get("error"):
                return Turn(Tokens(), flaw=failure(self.model, 200, event))
        raise BrokeOff

    def _turn_of(self, response: Json, streamed_items: list[Json]) -> Turn:
        tokens = Tokens.reported(response.get("usage"), "input_tokens", "output_tokens")
        items = response.get("output") or streamed_items  # some gateways end with an empty `output`
        calls, messages = [], []
        for item in items:
            if item["type"] == "function_call":
                calls.append(ToolCall(item["call_id"], item["name"], item["arguments"]))
            elif item["type"] == "message":
                messages.append(item)
        parts = _final_parts(messages)
        text = "".join(part.get("text") or "" for part in parts)
        return Turn(tokens, text, calls, items, self._flaw(response, parts), str(response.get("model")))

    def _may_cut(self, turn: Turn) -> bool:
        if turn.tokens.input:
            return not is_openais_model(turn.model)
        return not is_openais_model(self.model)  # every local server counts, so this is a gateway to that model

    def _flaw(self, response: Json, parts: list[Json]) -> ReviewError | None:
        if response.get("status") == "failed":
            return failure(self.model, 200, response.get("error"))
        if (response.get("incomplete_details") or {}).get("reason") == "content_filter":
            return ModelRefused()
        if response.get("status") != "completed":
            return AnswerCutOff()
        if any(part["type"] == "refusal" for part in parts):
            return ModelRefused()
        return None

    def _tool_result(self, call_id: str, result: str) -> Json:
        return {"type": "function_call_output", "call_id": call_id, "output": result}


def _final_parts(messages: list[Json]) -> list[Json]:
    """The answer is the message that is marked as final, else the last."""
    candidates = [message for message in messages if message.get("phase") == "final_answer"] or messages
    if not candidates:
        return []
    return list(candidates[-1].get("content") or [])
