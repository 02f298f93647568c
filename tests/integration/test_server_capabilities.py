"""Servers that refuse a part of a request, and models that do not answer as they were asked to."""

import json

import pytest

from reviewer.domain.finding import JudgeStatus
from tests.support.fakes import Reply, error, faults, message, module
from tests.support.fakes.wire import chunks
from tests.support.local_review import added, review
from tests.support.sizes import modules

ENGINES = ["openai", "chat"]


def output_limit(call):
    return call.sent.get("max_output_tokens") or call.sent.get("max_tokens") or call.sent.get("max_completion_tokens")


def is_found(result):
    return (result.coverage.status, [record.check for record in result.findings.new]) == (
        "reviewed",
        [JudgeStatus.ANSWERED],
    )


@pytest.mark.parametrize(
    ("engine", "field", "status", "words", "noted"),
    [
        ("openai", "reasoning", 400, "Unsupported parameter: 'reasoning.effort' is not supported.", "`effort`"),
        ("openai", "include", 400, "Encrypted content is not supported with this model.", None),
        ("openai", "safety_identifier", 400, "Unknown parameter: 'safety_identifier'.", None),
        ("openai", "prompt_cache_key", 422, "prompt_cache_key: Extra inputs are not permitted", None),
        ("openai", "max_output_tokens", 400, "Unsupported parameter: max_output_tokens", None),
        ("openai", "stream", 400, "Your organization must be verified to stream this model.", None),
        ("openai", "tools", 404, "No endpoints found that support tool use.", "does not accept tools"),
        ("chat", "tools", 400, "Function tools with reasoning_effort are not supported here.", "does not accept tools"),
        ("chat", "tools", 500, "tools param requires --jinja flag", "does not accept tools"),
        ("chat", "tools", 400, "Function calling with a response mime type is unsupported", "does not accept tools"),
        ("chat", "reasoning_effort", 400, "This model does not support thinking", "`effort`"),
        ("chat", "stream_options", 400, "Unrecognized request argument supplied: stream_options", None),
        ("chat", "max_tokens", 400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.", None),
    ],
)
def test_only_the_option_named_is_dropped_and_stays_dropped(world, engine, field, status, words, noted):
    world.open_buggy_pull()
    refusal = faults.answer(error(status, None, words))
    refused = world.model.inject(refusal, when=lambda request: request.json.get(field), times=99)
    result = review(world, engine=engine, effort="low")
    assert is_found(result) and len(refused.hits) == 1
    lost = refused.hits[0].json.keys() - world.model.calls[0].sent.keys()
    assert lost <= {field, "tool_choice"}
    assert [noted in note for note in result.notes] == [True] * bool(noted)
    assert all(map(output_limit, world.model.calls)) or field == "max_output_tokens"


@pytest.mark.parametrize("takes", [["json_object"], []])
def test_a_server_that_refuses_schemas_gets_the_schema_in_the_prompt(world, takes):
    world.open_buggy_pull()

    def script(call):
        if call.sent.get("response_format", {}).get("type") not in [None, *takes]:
            return error(400, None, "This response_format type is unavailable.")
        assert '"findings"' in call.text
        return {"output": [message('```json\n{"summary": "Fine.", "findings": []}\n```')]}

    world.model.script = script
    result = review(world, engine="chat")
    assert result.coverage.status == "reviewed" and "schema in its prompt" in result.notes[0]
    assert list(world.model.calls[-1].sent.get("response_format", {}).values()) == takes


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("is_refused", [False, True])
def test_the_shared_text_ends_in_a_cache_breakpoint_where_the_server_takes_one(world, engine, is_refused):
    world.open_buggy_pull(after={f"m{n}.py": module(f"m{n}", 1200) for n in range(3)})
    if is_refused:
        refusal = faults.answer(error(400, None, "Unknown parameter: 'input[0].content[0].prompt_cache_breakpoint'."))
        world.model.inject(refusal, when=lambda request: b"prompt_cache_breakpoint" in request.body, times=99)
    assert review(world, engine=engine, verify=False).coverage.status == "reviewed"
    cached = set()
    for call in world.model.calls:
        first = (call.sent.get("input") or call.sent["messages"])[-1]["content"][0]
        if isinstance(first, dict) and first["prompt_cache_breakpoint"]:
            cached.add(first["text"])
    assert ["m2.py" in text for text in cached] == [True] * (not is_refused)


@pytest.mark.parametrize("words", ["The gateway is being moved.", "No tools or schema will mend this."])
def test_an_unrelated_refusal_switches_nothing_off(world, words):
    world.open_buggy_pull()
    world.model.script = lambda call: error(400, None, words) if call.kind == "judge" else None
    result = review(world, engine="chat")
    assert result.coverage.status == "reviewed" and not any(note.startswith("The server") for note in result.notes)


@pytest.mark.parametrize(
    "words",
    [
        "max_tokens is too large: 48000. This model supports at most 16384 completion tokens.",
        "max_tokens: 48000 > 16384, which is the maximum allowed for house-20250219",
        "Range of max_tokens should be [1, 16384]",
        "max_tokens is too large.",
    ],
)
def test_a_lower_output_limit_is_found_and_kept(world, words):
    world.open_buggy_pull()
    world.model.script = lambda call: error(400, None, words) if output_limit(call) > 16_384 else None
    assert is_found(review(world, engine="chat"))
    assert {output_limit(call) for call in world.model.calls if call.kind == "judge"} <= {16_384, 12_000}


def test_one_overflow_does_not_cap_later_answers(world):
    world.open_buggy_pull()
    world.model.inject(faults.answer(error(400, None, "This model's maximum context length is 8192 tokens.")))
    assert is_found(review(world, engine="chat"))
    assert output_limit(world.model.calls[0]) < 8192 and output_limit(world.model.calls[-1]) == 48_000


def test_a_low_tier_gets_requests_that_fit_with_their_output_limit(world):
    world.open_buggy_pull(after={"big.py": module("big", 2500)})
    taken = []

    def script(call):
        if len(call.text) // 4 + output_limit(call) > 30_000:
            return error(429, "rate_limit_exceeded", "Request too large on tokens per min (TPM): Limit 30000.")
        return taken.append(call)

    world.model.script = script
    assert is_found(review(world))
    assert len({line for line in added("\n".join(call.text for call in taken)) if line[0] == "big.py"}) == 2500
    assert min(map(output_limit, taken)) > 10_000
    assert [call.kind for call in world.model.calls].count("judge") == 1


@pytest.mark.parametrize("engine", ENGINES)
def test_tool_results_that_exceed_the_window_end_the_tool_calls(world, engine):
    world.open_buggy_pull({"long.py": module("long", 400)})
    world.model.window = 60_000

    def script(call):
        if call.kind == "find" and call.sent["tool_choice"] == "auto":
            return {"output": [call.tool_call("read_file", path="long.py")]}
        return None

    world.model.script = script
    result = review(world, engine=engine)
    assert is_found(result) and "did not fit in one request" in result.notes[0]
    assert [call for call in world.model.calls if call.kind == "find"][-1].tool_results


@pytest.mark.parametrize("engine", ENGINES)
def test_a_model_that_will_not_stop_calling_tools_is_asked_again_without_them(world, engine):
    world.open_buggy_pull()
    world.model.script = lambda call: {"output": [call.tool_call("search", text="x")]} if call.tools else None
    result = review(world, engine=engine)
    assert is_found(result) and "kept calling tools" in result.notes[0]
    assert not any(call.asked for call in world.model.calls if not call.tools)


def test_a_model_whose_tool_calls_the_server_keeps_dropping_is_asked_again_without_them(world, monkeypatch):
    monkeypatch.setattr("reviewer.support.retry.FIRST_WAIT_SECONDS", 0.001)
    world.open_buggy_pull()
    dropped = error(400, "tool_use_failed", "Failed to call a function.")
    world.model.script = lambda call: dropped if call.tools else None
    result = review(world, engine="chat")
    assert is_found(result) and "without tools" in result.notes[0]


def test_another_model_behind_the_responses_api_is_given_the_schema_at_once(world):
    world.open_buggy_pull()
    world.model.script = lambda call: None if "JSON Schema" in call.text else {"output": [message("Looks fine.")]}
    assert is_found(review(world, model="qwen3"))
    assert all("JSON Schema" in call.text for call in world.model.calls)


@pytest.mark.parametrize("engine", ENGINES)
def test_half_a_surrogate_pair_does_not_break_a_tool_loop(world, engine):
    world.open_buggy_pull()

    def script(call):
        if call.kind == "find" and not call.asked:
            broken = call.tool_call("search", text="x") | {"arguments": '{"text": "\ud83d"}'}
            return {"output": [message("Looking \ud83d"), broken, call.tool_call("read_file", path="\ud83d")]}
        return None

    world.model.script = script
    assert is_found(review(world, engine=engine))


def test_an_answer_that_is_cut_off_is_asked_for_in_halves(world):
    world.open_buggy_pull(after=modules(4))
    world.model.script = lambda call: {"status": "incomplete"} if len(world.model.calls) == 1 else None
    assert is_found(review(world))


def test_an_address_may_have_a_query(world):
    world.open_buggy_pull()
    assert is_found(review(world, engine="chat", base_url=f"{world.model.url}?api-version=2025-01-01"))
    assert {json.dumps(request.query) for request in world.model.server.requests} == {'{"api-version": "2025-01-01"}'}


def test_a_server_that_does_not_take_its_own_calls_back_is_asked_without_them(world):
    world.open_buggy_pull()

    def script(call):
        if call.asked:
            return Reply(400, {"detail": "Conversation roles must alternate."})
        return {"output": [call.tool_call("search", text="x")]} if call.tools else None

    world.model.script = script
    assert is_found(review(world, engine="chat"))


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("tool_use_failed", "Failed to call a function. Please adjust your prompt."),
        ("json_validate_failed", "Generated JSON does not match the expected schema."),
        (None, "input length and `max_tokens` exceed context limit: 160000 + 48000 > 200000"),
    ],
)
def test_one_invalid_answer_or_overflow_changes_no_later_request(world, monkeypatch, code, words):
    monkeypatch.setattr("reviewer.support.retry.FIRST_WAIT_SECONDS", 0.001)
    world.open_buggy_pull()
    world.model.inject(faults.answer(error(400, code, words)))
    result = review(world, engine="chat")
    judge = world.model.calls[-1]
    assert is_found(result) and judge.tools and judge.schema and output_limit(judge) > 40_000


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (429, "Requests have exceeded token rate limit of your current tier. Please retry after 0 seconds."),
        (400, "`max_tokens` must be less than or equal to `26000`, less than the `context_window` for this model"),
    ],
)
def test_an_output_limit_that_the_server_can_never_take_is_lowered(world, status, words):
    world.open_buggy_pull()
    world.model.script = lambda call: error(status, None, words) if output_limit(call) > 26_000 else None
    assert is_found(review(world, engine="chat")) and output_limit(world.model.calls[-1]) > 10_000


def test_a_stream_that_ends_in_an_error_event_is_charged(world, monkeypatch):
    monkeypatch.setattr("reviewer.support.retry.FIRST_WAIT_SECONDS", 0.001)
    world.open_buggy_pull()
    broken = {"choices": [{"delta": {"content": "{"}}]}, {"error": {"message": "Failed.", "type": "server_error"}}
    world.model.script = lambda call: chunks(*broken)
    result = review(world, engine="chat")
    assert result.coverage.status == "failed" and result.usage.total > 0
