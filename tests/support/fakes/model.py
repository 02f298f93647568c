"""A fake OpenAI server whose model reports a planted bug only if the request shows that code."""

import json
import re
import threading

from .schemas import fill, is_strict
from .server import Reply, Server
from .wire import Call, ChatCall

KEY = "sk-standin-0123456789abcdefWXYZ"
FINDING_ID = re.compile(r"\bF-[0-9a-f]{8}\b")
APIS = {"/v1/responses": Call, "/v1/chat/completions": ChatCall}


def error(status, code, message, kind="invalid_request_error", headers=None):
    return Reply(status, {"error": {"message": message, "type": kind, "param": None, "code": code}}, headers or {})


def message(text, kind="output_text"):
    part = {"type": kind, "refusal": text} if kind == "refusal" else {"type": kind, "text": text, "annotations": []}
    return {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [part]}


class FakeModel:
    """A scripted model behind the Responses and Chat Completions APIs. It records every call."""

    def __init__(self):
        self.findings, self.calls, self.latency, self.window = [], [], 0.0, 3_600_000  # characters
        self.verdict = lambda call: "confirmed"  # on every finding of a request
        self.verdicts = {}  # by title or id, for the findings that get another
        self.worth, self.same_as = {}, {}  # by title; any other finding is worth 90, and stands alone
        self.repeats = {}  # by title; see `plant`
        self.reply = {"intent": "other", "verdict": None, "reply": None}  # what it makes of a person's words
        self.script = lambda call: None  # may return a Reply, or fields of the response such as `output`
        self.chat_needs_key = False  # a local server takes any key, or none
        self.busy, self.most_busy, self._lock = 0, 0, threading.Lock()
        self.server = Server(self.handle)
        self.inject = self.server.inject
        self.url = f"{self.server.url}/v1"

    def plant(self, path, line, quote, title="Boundary is off by one", seen=None, repeats=None, **fields):
        """The judge takes it for the earlier finding with the title `repeats`, if the request lists that one.

        A title that is planted only once is one bug, so its second report repeats its first.
        """
        self.repeats[title] = repeats or (None if title in self.repeats else title)
        finding = {"path": path, "line": line, "quote": quote, "title": title, "body": f"Why: {title}."}
        finding |= {"severity": "high", "category": "bug", "suggestion": None}
        self.findings.append((seen or quote.strip().split("\n")[0], finding | fields))

    def prompts(self, kind="find"):
        return "\n".join(call.text for call in self.calls if call.kind == kind)

    def handle(self, request):
        api = APIS.get(request.path)
        if (api is not ChatCall or self.chat_needs_key) and request.headers.get("authorization") != f"Bearer {KEY}":
            return error(401, "invalid_api_key", "Incorrect API key provided: sk-wrong****************QRST.")
        if request.method != "POST" or not api:
            return error(404, None, f"Invalid URL ({request.method} {request.path})")
        call = api(request.json)
        self.calls.append(call)
        if refusal := self._refusal(call):
            return refusal
        self._think(request)
        scripted = self.script(call)
        return scripted if isinstance(scripted, Reply) else call.reply(self._response(call) | (scripted or {}))

    def _refusal(self, call):
        chat = isinstance(call, ChatCall)
        for name in () if chat else ("temperature", "top_p"):
            if call.sent.get(name, False) is not False:
                return error(400, "unsupported_parameter", f"Unsupported parameter: '{name}'.")
        if set(call.asked) != set(call.answered):
            return error(400, None, "Each function call must be sent back together with its output.")
        schemas = [call.schema, *(tool["parameters"] for tool in call.tools if tool.get("strict"))]
        if not ((chat or call.format.get("strict")) and is_strict(schemas)):
            return error(400, "invalid_json_schema", "Every field must be required and every object closed.")
        if len(call.text) > self.window:
            return error(400, "context_length_exceeded", "Your input exceeds the context window of this model.")
        return None

    def _think(self, request):
        with self._lock:
            self.busy += 1
            self.most_busy = max(self.most_busy, self.busy)
        request.closing.wait(self.latency)
        with self._lock:
            self.busy -= 1

    def _verdict_on(self, call, id_, heading):
        own = [verdict for name, verdict in self.verdicts.items() if name == id_ or name in heading]
        ids = {shown.removeprefix(": "): other for other, shown in call.findings.items()}
        title = heading.removeprefix(": ")
        earlier_ids = {shown.removeprefix(": "): other for other, shown in call.earlier_findings.items()}
        return {
            "id": id_,
            "verdict": own[0] if own else self.verdict(call),
            "reason": "Read the code.",
            "worth": self.worth.get(title, 90),
            "same_as": earlier_ids.get(self.repeats.get(title)) or ids.get(self.same_as.get(title)),
        }

    def _response(self, call):
        if call.kind == "judge":
            answer = {"verdicts": [self._verdict_on(call, *finding) for finding in call.findings.items()]}
        elif call.kind == "reply":
            answer = self.reply
        else:
            findings = [finding for seen, finding in self.findings if seen in call.text]
            answer = {"summary": "Summary from the model.", "findings": findings}
        tokens = len(call.text) // 4
        return {
            "id": "resp_1", "object": "response", "created_at": 1, "model": call.sent["model"], "status": "completed",
            "error": None, "incomplete_details": None, "parallel_tool_calls": True, "tool_choice": "auto", "tools": [],
            "output": [message(json.dumps(fill(call.schema, answer)))],
            "usage": {
                "input_tokens": tokens, "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": 200, "output_tokens_details": {"reasoning_tokens": 100}, "total_tokens": tokens + 200,
            },
        }  # fmt: skip


def answer(**fields):
    """For `FakeModel.script`: the model's whole answer."""
    return {"output": [message(json.dumps(fields))]}
