"""Scripted fakes of OpenAI's and Anthropic's streaming APIs, as far as `codex` and `claude` use them."""

import json
import shlex
import uuid
from dataclasses import dataclass, field

from tests.support.fakes.schemas import fill
from tests.support.fakes.server import Reply, Server
from tests.support.fakes.wire import strings

INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 100, 10, 20  # of every request


@dataclass
class AgentTurn:
    """What the model does in one run of the program, in this order: reads, edits, calls, answer."""

    answer: dict | str = field(default_factory=dict)  # the schema's other fields are filled in; a string is prose
    edits: dict = field(default_factory=dict)  # path to the file's whole new text
    reads: list = field(default_factory=list)
    calls: list = field(default_factory=list)  # (tool, arguments), in the program's own terms


@dataclass
class AgentPrompt:
    """The first request of one run of the program."""

    text: str  # all of it: instructions, earlier turns and input
    instructions: str  # what has system or developer rank
    schema: dict
    sent: dict = field(repr=False)
    headers: dict = field(repr=False)
    results: list = field(default_factory=list)  # what each tool call of the play returned

    @property
    def kind(self):
        fields = self.schema["properties"]
        return "judge" if "verdicts" in fields else "find" if "findings" in fields else "write"


class ScriptedModel:
    """A fake model. `script` takes a `AgentPrompt` and returns a `AgentTurn`, just its answer, or a raw `Reply`."""

    def __init__(self):
        self.script = lambda prompt: {}
        self.prompts, self._waiting = [], {}
        self.server = Server(self._handle)

    def _handle(self, request):
        if request.path != self.path:
            return Reply(404, {})
        sent = request.json
        call_id, result = self._last_result(sent)
        if call_id in self._waiting:
            prompt, calls, answer = self._waiting.pop(call_id)
            prompt.results.append(_text(result))
        else:
            prompt = AgentPrompt(*self._read(sent), sent, request.headers)
            self.prompts.append(prompt)
            play = self.script(prompt)
            if isinstance(play, Reply):
                return play
            play = play if isinstance(play, AgentTurn) else AgentTurn(play)
            calls, answer = [*self._calls(play), *play.calls], play.answer
        if not calls:
            return self.prose(answer) if isinstance(answer, str) else self._answer(fill(prompt.schema, answer))
        call_id = f"call_{uuid.uuid4().hex}"
        self._waiting[call_id] = prompt, calls[1:], answer
        return self._call(call_id, *calls[0])


class CodexModel(ScriptedModel):
    """The fake Responses API that `codex` talks to."""

    path = "/v1/responses"

    def _read(self, sent):
        ranked = [item.get("content") for item in sent["input"] if item.get("role") == "developer"]
        instructions = _text([sent.get("instructions"), ranked])
        return _text([sent.get("instructions"), sent["input"]]), instructions, sent["text"]["format"]["schema"]

    def _last_result(self, sent):
        return sent["input"][-1].get("call_id"), sent["input"][-1].get("output")

    def _calls(self, play):
        for path in play.reads:
            yield "exec_command", {"cmd": f"cat {shlex.quote(str(path))}"}
        for path, text in play.edits.items():
            lines = "".join(f"+{line}\n" for line in text.removesuffix("\n").split("\n"))
            yield "apply_patch", f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch"

    def _call(self, call_id, tool, arguments):
        """Current models reach every tool through JavaScript."""
        code = f"text(await tools.{tool}({json.dumps(arguments)}))"
        return self._reply({"type": "custom_tool_call", "call_id": call_id, "name": "exec", "input": code})

    def _answer(self, value):
        return self.prose(json.dumps(value))

    def prose(self, text):
        return self._reply({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})

    def _reply(self, item):
        usage = {
            "input_tokens": INPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "output_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        }
        return events(
            {"type": "response.created", "response": {"id": "resp_1"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": "resp_1", "usage": usage}},
        )


class ClaudeModel(ScriptedModel):
    """The fake Messages API that `claude` talks to."""

    path = "/v1/messages"

    def _read(self, sent):
        schema = next(tool["input_schema"] for tool in sent["tools"] if tool["name"] == "StructuredOutput")
        return _text([sent["system"], sent["messages"]]), _text(sent["system"]), schema

    def _last_result(self, sent):
        parts = [part for message in sent["messages"] for part in message["content"] if isinstance(part, dict)]
        last = next((part for part in reversed(parts) if part["type"] == "tool_result"), {})
        return last.get("tool_use_id"), last.get("content")

    def _calls(self, play):
        for path in [*play.reads, *play.edits]:  # it overwrites only a file that it has read
            yield "Read", {"file_path": str(path)}
        for path, text in play.edits.items():
            yield "Write", {"file_path": str(path), "content": text}

    def _call(self, call_id, tool, arguments):
        block = {"type": "tool_use", "id": call_id, "name": tool, "input": {}}
        return self._reply(block, {"type": "input_json_delta", "partial_json": json.dumps(arguments)}, "tool_use")

    def _answer(self, value):
        return self._call(f"call_{uuid.uuid4().hex}", "StructuredOutput", value)

    @classmethod
    def prose(cls, text, stop_reason="end_turn"):
        return cls._reply({"type": "text", "text": ""}, {"type": "text_delta", "text": text}, stop_reason)

    @staticmethod
    def _reply(block, delta, stop_reason):
        usage = {"input_tokens": INPUT_TOKENS - CACHED_TOKENS, "cache_read_input_tokens": CACHED_TOKENS}
        message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": "claude-opus-5-6"}
        return events(
            {"type": "message_start", "message": message | {"content": [], "usage": usage | {"output_tokens": 1}}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": OUTPUT_TOKENS}},
            {"type": "message_stop"},
        )


def events(*sequence):
    frames = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in sequence)
    return Reply(200, frames.encode(), {"Content-Type": "text/event-stream"})


def _text(value):
    return "\n".join(strings(value))
