"""Servers that truncate a prompt to their context window, and the cost of detecting it."""

import pytest

from reviewer.domain.finding import JudgeStatus
from reviewer.support import retry
from tests.support.fakes import error, message, module
from tests.support.local_review import added, review

ENGINES = ["openai", "chat"]


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(retry, "FIRST_WAIT_SECONDS", 0.001)


def is_probe(call):
    return 16 in (call.sent.get("max_tokens"), call.sent.get("max_output_tokens"))


def usage(tokens):
    return {"usage": {"input_tokens": tokens, "output_tokens": 20}}


def counting(world, count, tokens_in=lambda text: len(text) // 4):
    """Has the server count the prompt as `count(tokens)`. The list returned will hold those that it kept whole."""
    whole = []

    def script(call):
        tokens = tokens_in(call.text)
        if count(tokens) == tokens and not is_probe(call):
            whole.append(call.text)
        return usage(count(tokens))

    world.model.script = script
    return whole


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("window", [4096, 7000, 15_500])
@pytest.mark.parametrize("kept", [1, 0.5], ids=["to its window", "to half of it"])
def test_every_line_is_read_through_a_window_that_truncates_silently(world, engine, window, kept):
    world.open_pull({}, {"big.py": module("big", 1100)})
    whole = counting(world, lambda tokens: tokens if tokens <= window else int(window * kept))
    assert review(world, engine=engine, model="gpt-oss:20b").coverage.status == "reviewed"
    assert len(added("\n".join(whole))) == 1100


def test_the_model_that_answers_decides_on_the_check_not_the_one_asked_for(world):
    world.open_pull({}, {"big.py": module("big", 1100)})
    whole = counting(world, lambda tokens: min(tokens, 15_500))
    counted = world.model.script
    world.model.script = lambda call: counted(call) | {"model": "qwen3-coder"}
    assert review(world).coverage.status == "reviewed"
    assert len(added("\n".join(whole))) == 1100


def test_a_chat_server_that_repeats_the_default_models_name_is_checked_all_the_same(world):
    world.open_pull({}, {"big.py": module("big", 1100)})
    whole = counting(world, lambda tokens: min(tokens, 15_500))
    assert review(world, engine="chat").coverage.status == "reviewed"
    assert len(added("\n".join(whole))) == 1100


@pytest.mark.parametrize("model", ["gpt-6.2-sol", "openai/gpt-5.3-codex", "gpt-6.3-astra-2026-09-01"])
def test_a_gateway_for_openais_models_is_not_probed(world, model):
    world.open_buggy_pull(after={"big.py": module("big", 500)})
    assert review(world, model=model).coverage.status == "reviewed"
    assert not any(map(is_probe, world.model.calls))


def test_a_large_truncation_is_noticed_whatever_the_model_is_called(world):
    world.open_pull({}, {"big.py": module("big", 1100)})
    whole = counting(world, lambda tokens: tokens if tokens <= 8192 else 4098)
    assert review(world).coverage.status == "reviewed"
    assert len(added("\n".join(whole))) == 1100


def test_fewer_bytes_than_have_passed_may_be_more_tokens(world, monkeypatch):
    monkeypatch.setattr("reviewer.engines.http.base.HttpEngine.parallel", 1)
    table = "".join(f"row_{n} = '{'#' * 60}'\n" for n in range(600))
    world.open_pull({}, {"a.py": module("a", 1200), "b.py": table})
    whole = counting(
        world, lambda tokens: tokens if tokens <= 32_768 else 16_386, lambda text: len(text) // 4 + text.count("#")
    )
    assert review(world, engine="chat").coverage.status == "reviewed"
    assert len(added("\n".join(whole))) == 1800


def test_a_server_that_drops_whole_messages_cannot_drop_the_shared_text_unnoticed(world):
    """Ollama makes a message of each part of a content, and drops the oldest ones that do not fit."""
    world.open_pull({}, {"big.py": module("big", 500), "more.py": module("more", 1200)})
    seen = []

    def script(call):
        system, user = (message["content"] for message in call.sent["messages"])
        kept = user if isinstance(user, str) else user[-1]["text"]
        seen.append(kept)
        return usage(len(system + kept) // 4)

    world.model.script = script
    assert review(world, engine="chat", model="qwen3").coverage.status == "reviewed"
    assert all("big.py" in text and "more.py" in text for text in seen)


def test_a_window_too_small_for_any_request_reads_nothing(world):
    world.open_buggy_pull()
    counting(world, lambda tokens: min(tokens, 700))
    result = review(world, engine="chat")
    assert (result.coverage.status, result.coverage.error.kind, result.findings.new) == ("failed", "too_large", ())


def test_a_round_count_is_not_truncation_and_one_probe_serves_the_run(world):
    world.open_buggy_pull(after={"m.py": module("m", 150)})
    counting(world, lambda tokens: 4096 + tokens - len(world.model.calls[0].text) // 4)
    result = review(world, engine="chat")
    assert (result.coverage.status, result.notes) == ("reviewed", ())
    assert [is_probe(call) for call in world.model.calls] == [False, True, False]


@pytest.mark.parametrize("count", [0, 1, 4096])
def test_a_server_whose_counts_mean_nothing_has_its_findings_posted_and_gets_no_label(world, count):
    world.open_buggy_pull()
    counting(world, lambda tokens: count)
    run = world.action(engine="chat")
    assert (run.outcome, world.labelled, world.places) == (("incomplete", "bad_output"), False, [("deploy.py", 8)])
    assert "`usage`" in world.posted


def test_without_a_count_a_malformed_answer_is_asked_for_again_and_the_count_only_once(world):
    world.open_buggy_pull()
    prose = iter([{"output": [message("Line 8 looks wrong.")]}])
    world.model.script = lambda call: usage(0) | next(prose, {})
    result = review(world, engine="chat", model="qwen3")
    assert (result.coverage.status, len(result.findings.new), sum(map(is_probe, world.model.calls))) == (
        "incomplete",
        1,
        1,
    )


@pytest.mark.parametrize(("model", "status"), [("gpt-6.2-sol", "reviewed"), ("qwen3", "incomplete")])
def test_a_gateway_that_only_streams_and_never_counts_is_trusted_only_with_openais_models(world, model, status):
    world.open_buggy_pull()
    refusal = error(400, None, "Stream must be set to true")
    world.model.script = lambda call: {"model": "alias", "usage": None} if call.sent["stream"] else refusal
    assert review(world, model=model).coverage.status == status


@pytest.mark.parametrize("window", [4096, 10**6])
def test_a_server_that_counts_only_when_it_does_not_stream_is_checked_that_way(world, window):
    world.open_pull({}, {"big.py": module("big", 400)})
    whole = counting(world, lambda tokens: min(tokens, window))
    counted = world.model.script
    world.model.script = lambda call: counted(call) | ({"usage": None} if call.sent["stream"] else {})
    assert review(world, engine="chat").coverage.status == "reviewed"
    assert len(added("\n".join(whole))) == 400
    assert all(call.sent["stream"] or is_probe(call) for call in world.model.calls)


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "json_validate_failed", "Failed to generate JSON."),
        error(400, None, "Could not finish the message because the model's output limit was reached."),
        error(400, None, "`max_tokens` must be greater than `thinking.budget_tokens`."),
    ],
)
def test_a_server_that_refuses_so_short_an_answer_is_still_checked_and_changes_no_later_request(world, refusal):
    world.open_buggy_pull(after={"m.py": module("m", 150)})
    world.model.script = lambda call: refusal if "reasoning_effort" in call.sent and is_probe(call) else None
    result = review(world, engine="chat", effort="high")
    assert (result.coverage.status, result.notes, result.findings.new[0].check) == (
        "reviewed",
        (),
        JudgeStatus.ANSWERED,
    )
    assert all(call.sent["reasoning_effort"] for call in world.model.calls if call.sent.get("max_tokens", 0) > 16)


@pytest.mark.parametrize(("engine", "window"), [("chat", 8192), ("openai", 1026)])
def test_a_prompt_that_may_have_been_truncated_is_not_read_when_the_check_fails(world, engine, window):
    world.open_pull({}, {"big.py": module("big", 620)})
    busy = error(503, None, "Busy.")
    world.model.script = lambda call: busy if is_probe(call) else usage(min(len(call.text) * 10 // 33, window))
    assert review(world, engine=engine).coverage.status == "failed"


def test_every_line_is_read_through_a_window_that_refuses(world):
    world.open_pull({}, {"big.py": module("big", 2000)})
    seen = []

    def script(call):
        if len(call.text) // 4 + call.sent["max_tokens"] > 8192:
            return error(400, None, "This model's maximum context length is 8192 tokens.")
        return seen.append(call.text)

    world.model.script = script
    assert review(world, engine="chat").coverage.status == "reviewed"
    assert len(added("\n".join(seen))) == 2000
