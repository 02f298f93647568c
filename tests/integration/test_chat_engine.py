"""What is special about the `chat` engine."""

import pytest

from reviewer.support import retry
from tests.support.fakes import Reply
from tests.support.fakes.wire import chunks
from tests.support.local_review import diff, look_up, review

ANSWER = '{"summary": "Fine.", "findings": []}'
USAGE = {"usage": {"prompt_tokens": 1800, "completion_tokens": 20}}
PARTS = [{"type": "thinking"}, {"type": "text", "text": ANSWER}]


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(retry, "FIRST_WAIT_SECONDS", 0.001)


def test_chat_needs_no_key_and_sends_none(world):
    world.open_buggy_pull()
    results = look_up(world, ("read_file", {"path": "deploy.py", "start_line": 2, "end_line": 2}))
    code, result = diff(world, "--engine", "chat", "--model", "local", key=None)
    assert (code, result["findings"][0]["line"], result["usage"]["cost_usd"]) == (0, 8, None)
    assert "2  CUTOFF_HOUR = 15" in results[0]
    assert not any("authorization" in request.headers for request in world.model.server.requests)
    assert not any("reasoning_effort" in call.sent for call in world.model.calls)


def delta(finish_reason=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish_reason}]}


def test_calls_without_an_index_go_back_with_their_unknown_fields(world):
    world.open_buggy_pull()
    calls = []

    def script(call):
        if call.asked or call.kind != "find":
            return None
        for text in ("FRIDAY = ", "CUTOFF_HOUR = "):
            made = call.tool_call("search", text=text)
            function = {"name": "search", "arguments": made["arguments"]}
            signed = {"google": {"thought_signature": text}}
            calls.append({"id": made["call_id"], "type": "function", "function": function, "extra_content": signed})
        thoughts = [delta(role="assistant", reasoning_content=piece) for piece in ("Let me ", "look.")]
        return chunks(*thoughts, *(delta(tool_calls=[each]) for each in calls), delta("stop"))

    world.model.script = script
    assert review(world, engine="chat").coverage.status == "reviewed"
    said = {"role": "assistant", "content": None, "reasoning_content": "Let me look.", "tool_calls": calls}
    assert world.model.calls[1].sent["messages"][2] == said
    assert "FRIDAY = 4" in world.model.calls[1].tool_results[0]


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (Reply(200, {"choices": [{"message": {"content": ANSWER}}]} | USAGE), "reviewed"),
        (chunks({"choices": []}, delta("stop", content=PARTS) | USAGE), "reviewed"),
        (chunks(delta(content=ANSWER)), "failed"),
        (chunks(delta(content=ANSWER), delta("error")), "failed"),
        (chunks(delta(content=ANSWER), {"error": {"message": "Upstream failed."}}), "failed"),
        (Reply(200, {"status": "ok"}), "failed"),
    ],
    ids=["not streamed", "in parts", "no end", "ends in error", "error event", "no completion"],
)
def test_only_an_answer_that_came_to_its_end_counts(world, reply, status):
    world.open_buggy_pull()
    world.model.script = lambda call: reply
    assert review(world, engine="chat").coverage.status == status
