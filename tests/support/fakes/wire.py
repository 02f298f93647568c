"""Parses model requests and formats responses, for the Responses and Chat Completions APIs."""

import json
import re
import uuid

from .schemas import fill
from .server import Reply

_REPORTED_BEFORE = re.compile(r"<(reported-before-\w+)>.*?</\1>", re.DOTALL)


def _headings(text):
    shown = {}
    for id_, heading in re.findall(r"\b(F-[0-9a-f]{8})\b(?=(.*))", text):
        shown.setdefault(id_, heading)
    return shown


def strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from strings(inner)


class Call:
    """A request to the Responses API."""

    def __init__(self, sent):
        self.sent, self.tools = sent, sent.get("tools") or []
        self.text = "\n".join(strings([sent.get("instructions"), sent["input"]]))
        self.format = sent.get("text", {}).get("format", {})
        items = sent["input"] if isinstance(sent["input"], list) else []
        self.asked = [item["call_id"] for item in items if item.get("type") == "function_call"]
        self.answered = {i["call_id"]: i["output"] for i in items if i.get("type") == "function_call_output"}

    @property
    def schema(self):
        return self.format.get("schema", {})

    @property
    def kind(self):
        """Without a schema, the prompt has to spell out the answer's fields."""
        judging = "verdicts" in self.schema["properties"] if self.schema else '"verdicts"' in self.text
        if self.schema and "intent" in self.schema["properties"]:
            return "reply"
        return "judge" if judging else "find"

    @property
    def findings(self):
        """Each id that is asked about, and the rest of the line on which it is first shown. That holds its title."""
        return _headings(_REPORTED_BEFORE.sub("", self.text))

    @property
    def earlier_findings(self):
        """The same for the earlier findings that a new one might repeat."""
        return _headings("".join(found[0] for found in _REPORTED_BEFORE.finditer(self.text)))

    @property
    def tool_results(self):
        """In the order of the calls, whatever the order of the answers."""
        return ["\n".join(strings(self.answered[id_])) for id_ in self.asked if id_ in self.answered]

    def tool_call(self, name, **arguments):
        tool = next(tool for tool in self.tools if tool.get("name") == name)
        id_ = uuid.uuid4().hex
        item = {"type": "function_call", "id": f"fc_{id_}", "call_id": f"call_{id_}", "name": name}
        return item | {"arguments": json.dumps(fill(tool["parameters"], arguments))}

    def reply(self, response):
        if not self.sent.get("stream"):
            return Reply(200, response)
        events = [
            {"type": "response.created", "response": response | {"status": "in_progress", "output": []}},
            *(
                {"type": f"response.output_item.{stage}", "output_index": index, "item": item}
                for index, item in enumerate(response["output"])
                for stage in ("added", "done")
            ),
            {"type": f"response.{response['status']}", "response": response},
        ]
        numbered = (event | {"sequence_number": number} for number, event in enumerate(events))
        return _stream(f"event: {event['type']}\ndata: {json.dumps(event)}" for event in numbered)


class ChatCall(Call):
    """A request to Chat Completions. Scripts answer it as they answer the Responses API, and `reply` translates."""

    def __init__(self, sent):
        messages = sent["messages"]
        self.sent, self.tools = sent, [tool["function"] for tool in sent.get("tools") or []]
        self.text = "\n".join(strings([[m.get("content"), m.get("tool_calls")] for m in messages]))
        self.format = (sent.get("response_format") or {}).get("json_schema", {})
        self.asked = [call["id"] for m in messages for call in m.get("tool_calls") or []]
        self.answered = {m["tool_call_id"]: m["content"] for m in messages if m["role"] == "tool"}

    def reply(self, response):
        parts = [part for item in response["output"] if item["type"] == "message" for part in item["content"]]
        calls = [
            {"id": item["call_id"], "type": "function", "function": {key: item[key] for key in ("name", "arguments")}}
            for item in response["output"]
            if item["type"] == "function_call"
        ]
        said = {
            "role": "assistant",
            "content": "".join(part.get("text", "") for part in parts) or None,
            "refusal": "".join(part.get("refusal", "") for part in parts) or None,
        } | ({"tool_calls": calls} if calls else {})
        reason = "length" if response["status"] == "incomplete" else "tool_calls" if calls else "stop"
        usage = response["usage"] and {
            "prompt_tokens": response["usage"]["input_tokens"],
            "completion_tokens": response["usage"]["output_tokens"],
        }
        if not self.sent.get("stream"):
            return Reply(200, {"choices": [{"index": 0, "message": said, "finish_reason": reason}], "usage": usage})
        ending = [{"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}]
        if self.sent.get("stream_options", {}).get("include_usage"):
            ending.append({"choices": [], "usage": usage})
        return chunks(*({"choices": [{"index": 0, "delta": delta}]} for delta in _deltas(said)), *ending)


def _deltas(said):
    """A message in pieces, as OpenAI streams it."""
    text = said["content"] or ""
    yield {"role": "assistant", "content": text[:10], "refusal": said["refusal"]}
    yield {"content": text[10:]}
    for index, call in enumerate(said.get("tool_calls", ())):
        yield {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
        for piece in (call["function"]["arguments"][:5], call["function"]["arguments"][5:]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def chunks(*events):
    """A stream of these events, and no others."""
    return _stream([*(f"data: {json.dumps(event)}" for event in events), "data: [DONE]"])


def _stream(frames):
    return Reply(200, "".join(f"{frame}\n\n" for frame in frames).encode(), {"Content-Type": "text/event-stream"})
