"""The two HTTP engines, with the real SDK against the loopback model."""

import json

import pytest

from reviewer.engines.http.chat import ChatEngine
from reviewer.engines.http.responses import ResponsesEngine
from reviewer.engines.protocol import Allowance, Request
from reviewer.review.finder_answer import FinderAnswer
from reviewer.review.prompt.base import answer_schema
from reviewer.support import retry
from reviewer.support.errors import ReviewError
from tests.support.fakes import KEY, Reply, error, faults, message, module
from tests.support.fakes.model import FakeModel
from tests.support.fakes.wire import chunks
from tests.support.local_review import diff, review

PRIVATE = f"for organization org-4bcdEFGH1234 with key {KEY}"
ANSWER = json.dumps({"summary": "The answer.", "findings": []})


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(retry, "FIRST_WAIT_SECONDS", 0.001)


@pytest.fixture(scope="module")
def engines():
    model = FakeModel()
    yield model, {kind.name: kind("gpt-6.2-sol", None, KEY, model.url) for kind in (ResponsesEngine, ChatEngine)}
    model.server.close()


@pytest.fixture
def ask(engines):
    """One attempt, answered with this `Reply` or these fields."""

    def ask(scripted, engine="openai"):
        model, by_name = engines
        model.script = lambda call: scripted
        request = Request("instructions", "input", answer_schema(FinderAnswer))
        return by_name[engine].ask(request, lambda size, send: send(Allowance(5000, 60, False, lambda usage: None)))

    return ask


def failed(code, text="It failed."):
    return {"status": "failed", "error": {"code": code, "message": f"{text} {PRIVATE}"}, "output": [], "usage": None}


def stream(*frames):
    return Reply(200, "".join(f"{frame}\n\n" for frame in frames).encode(), {"Content-Type": "text/event-stream"})


@pytest.mark.parametrize("engine", ["openai", "chat"])
@pytest.mark.parametrize(
    ("status", "type_", "code", "text", "kind"),
    [
        (401, None, "invalid_api_key", "Incorrect API key provided", "invalid_key"),
        (429, "insufficient_quota", "insufficient_quota", "You exceeded your current quota", "no_quota"),
        (429, "insufficient_quota", "credit_balance_exhausted", "", "no_quota"),
        (429, "insufficient_quota", "organization_usage_limit_exceeded", "", "no_quota"),
        (429, "insufficient_quota", "project_spend_limit_exceeded", "", "no_quota"),
        (429, "insufficient_quota", "a_future_code", "", "no_quota"),
        (429, "tokens", "rate_limit_exceeded", "Rate limit reached: too many tokens per min", "rate_limited"),
        (429, "requests", "slow_down", "", "rate_limited"),
        (429, "tokens", "rate_limit_exceeded", "Request too large for gpt-6.2-sol", "too_large"),
        (400, None, "context_length_exceeded", "", "too_large"),
        (400, None, None, "the request exceeds the available context size", "too_large"),
        (400, None, None, "prompt is too long: 250000 tokens", "too_large"),
        (413, None, None, "", "too_large"),
        (404, None, "model_not_found", "", "bad_model"),
        (403, None, "model_not_found", "Project does not have access to model", "bad_model"),
        (403, None, "unsupported_country_region_territory", "", "no_access"),
        (401, None, "data_residency_mismatch", "", "no_access"),
        (404, None, "model_not_found", "Your organization must be verified to use the model", "no_access"),
        (401, None, None, "You have insufficient permissions. Missing scopes: api.responses.write", "no_access"),
        (400, None, "cyber_policy", "", "refused"),
        (400, None, "bio_policy", "", "refused"),
        (403, None, "misalignment_policy_violation", "", "refused"),
        (400, None, "invalid_prompt", "", "refused"),
        (500, "server_error", None, "", "unavailable"),
        (503, "server_error", "server_is_overloaded", "", "unavailable"),
        (401, None, "incorrect_hostname", "", "no_access"),
        (401, None, "ip_not_authorized", "Your IP is not authorized to make this request.", "no_access"),
        (429, None, "billing_not_active", "", "no_quota"),
        (400, None, None, "API key not valid. Please pass a valid API key.", "invalid_key"),
        (400, None, None, "The input token count (9000) exceeds the maximum number of tokens", "too_large"),
        (400, None, None, "Please pass a valid API key", "invalid_key"),
        (400, "budget_exceeded", "400", "Budget has been exceeded!", "no_quota"),
        (429, "budget_exceeded", "429", "Budget has been exceeded!", "no_quota"),
        (401, "key_model_access_denied", "401", "key not allowed to access model.", "bad_model"),
        (400, None, None, "Cannot truncate prompt with n_keep (15028) >= n_ctx (7424)", "too_large"),
        (400, None, "unsupported_value", "'max' is not supported with this model", "bad_config"),
    ],
)
def test_each_refusal_has_its_class_and_repeats_no_key_or_account(ask, engine, status, type_, code, text, kind):
    with pytest.raises(ReviewError) as raised:
        ask(error(status, code, f"{text} {PRIVATE}", type_ or "invalid_request_error"), engine)
    assert raised.value.kind == kind
    assert raised.value.is_retryable == (kind in ("rate_limited", "unavailable"))
    assert KEY not in raised.value.cause and "4bcdEFGH" not in raised.value.cause


@pytest.mark.parametrize(
    ("scripted", "kind"),
    [
        (failed("rate_limit_exceeded"), "rate_limited"),
        (failed("rate_limit_exceeded", "Request too large for gpt-6.2-sol on tokens per min."), "too_large"),
        (failed("context_length_exceeded"), "too_large"),
        (failed("insufficient_quota"), "no_quota"),
        (failed("server_error"), "unavailable"),
        (failed("cyber_policy"), "refused"),
        ({"status": "failed"}, "unavailable"),
        ({"output": [message("I cannot help.", "refusal")]}, "refused"),
        ({"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}, "bad_output"),
        ({"status": "incomplete", "incomplete_details": {"reason": "content_filter"}}, "refused"),
        (stream(), "unavailable"),
        (stream('data: {"type": "response.output_text.done", "text": "{}"}', "data: [DONE]"), "unavailable"),
        (stream('data: {"type": "response.completed", "response": {"status": "comp'), "unavailable"),
        (stream('data: {"type": "error", "code": "rate_limit_exceeded", "message": "Slow."}'), "rate_limited"),
        (stream('data: {"type": "error", "error": {"type": "insufficient_quota"}}'), "no_quota"),
        (stream('data: {"error": {"code": 429, "message": "Busy."}}'), "rate_limited"),
        (stream('data: {"error": {"code": "429", "message": "Busy."}}'), "rate_limited"),
        (stream("data: 42", "data: null"), "unavailable"),
        (stream('data: {"type": "response.completed"}'), "unavailable"),
        (Reply(200, b"<html>Sign in</html>", {"Content-Type": "text/html"}), "unavailable"),
        (Reply(502, b"<html>Bad gateway</html>", {"Content-Type": "text/html"}), "unavailable"),
    ],
)
def test_failures_for_which_the_sdk_raises_nothing(ask, scripted, kind):
    with pytest.raises(ReviewError) as raised:
        ask(scripted)
    assert raised.value.kind == kind
    assert "4bcdEFGH" not in raised.value.cause


@pytest.mark.parametrize(
    ("scripted", "seconds"),
    [
        (error(429, "rate_limit_exceeded", "Please try again in 2s.", headers={"Retry-After": "7"}), 7),
        (error(429, "slow_down", "", headers={"Retry-After": "Thu, 01 Jan 2015 00:00:00 GMT"}), 0),
        (error(429, "slow_down", "", headers={"Retry-After": "soon"}), None),
        (failed("rate_limit_exceeded", "Please try again in 31.5s."), 31.5),
        (failed("rate_limit_exceeded", "Please try again in 250ms."), 0.25),
        (failed("rate_limit_exceeded", "Please try again in 1m12.5s."), 72.5),
        (failed("rate_limit_exceeded", "Try again in 35 seconds."), 35),
        (error(429, "429", "Please retry after 2 minutes."), 120),
        (error(429, "slow_down", "", headers={"Retry-After": "1", "Retry-After-Ms": "20"}), 0.02),
        (stream('data: {"type": "error", "error": {"code": "slow_down", "headers": {"retry-after": "9"}}}'), 9),
        (Reply(429, [{"error": {"code": 429, "message": "You exceeded your current quota."}}]), None),
    ],
)
def test_the_wait_is_the_one_that_the_provider_names(ask, scripted, seconds):
    with pytest.raises(ReviewError) as raised:
        ask(scripted)
    assert (raised.value.kind, raised.value.retry_after) == ("rate_limited", seconds)


@pytest.mark.parametrize(
    ("reply", "shown"),
    [
        (error(401, "incorrect_hostname", "Make your request to eu.api.openai.com."), "https://eu.api.openai.com/v1"),
        (error(401, "ip_not_authorized", ""), "allowlist"),
        (error(400, "cyber_policy", ""), "suspended"),
        (error(429, "rate_limit_exceeded", "Request too large on tokens per min: Limit 500."), "rate limit"),
        (Reply(400, {"detail": "The team's key is paused."}), "The team's key is paused."),
        (Reply(404, {"detail": {"error": "Model house not found"}}), "Set `model`"),
        (Reply(422, {"detail": [{"loc": ["body", "user"], "msg": "Field required"}]}), "Field required"),
        (Reply(400, {"error": {"message": "Provider returned error", "metadata": {"raw": "No images."}}}), "No images"),
        (Reply(400, {"error": "No model is loaded."}), "No model is loaded."),
    ],
)
def test_the_advice_fits_the_cause(ask, reply, shown):
    with pytest.raises(ReviewError) as raised:
        ask(reply)
    assert shown in raised.value.cause + raised.value.advice


def test_an_answer_may_come_only_in_the_streams_items(ask):
    item = {"type": "response.output_item.done", "item": message(ANSWER)}
    response = {"status": "completed", "model": "alias", "output": []}
    assert ask(chunks(item, {"type": "response.completed", "response": response})) == ANSWER


def test_the_final_answer_counts_else_the_last_message(ask):
    final, chatter = message(ANSWER) | {"phase": "final_answer"}, message("Looking.") | {"phase": "commentary"}
    assert ask({"output": [chatter, final, chatter]}) == ANSWER
    assert ask({"output": [message("Looking."), message(ANSWER)]}) == ANSWER


@pytest.mark.parametrize(
    "output", [[], [message("Looks good to me!")], [message('{"summary": "x"}')], [message(ANSWER[:-3])]]
)
def test_an_unusable_answer_reads_nothing_is_asked_for_once_more_and_is_still_paid_for(world, output):
    world.open_buggy_pull()
    world.model.script = lambda call: {"output": output}
    result = review(world)
    assert (result.coverage.status, result.coverage.error.kind, result.coverage.read) == ("failed", "bad_output", ())
    assert (len(world.model.calls), result.usage.output_tokens) == (2, 400)


@pytest.mark.parametrize("fault", [faults.drop(), faults.status(503), faults.answer(stream("data: {"))])
@pytest.mark.parametrize(("times", "status"), [(4, "reviewed"), (5, "failed")])
def test_a_temporary_failure_gets_five_attempts(world, fault, times, status):
    world.open_buggy_pull()
    world.model.inject(fault, times=times)
    assert review(world, verify=False).coverage.status == status
    assert len(world.model.server.requests) == 5


def test_a_wait_beyond_the_time_limit_is_not_waited_for(world):
    world.open_buggy_pull()
    world.model.inject(faults.rate_limit(seconds=3600))
    assert review(world).coverage.error.kind == "rate_limited"
    assert len(world.model.server.requests) == 1


def test_a_setup_error_is_not_repeated_for_every_part(world):
    world.open_pull({}, {f"m{n}.py": module(f"m{n}", 1200) for n in range(20)})
    world.model.script = lambda call: error(429, "insufficient_quota", "No credit.", "insufficient_quota")
    result = review(world)
    assert (result.coverage.error.kind, len(result.coverage.unread)) == ("no_quota", 20)
    assert len(world.model.calls) <= 8


def test_the_request_stores_nothing_and_a_tool_turn_sends_every_item_back(world):
    world.open_buggy_pull()
    items = [{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "opaque"}]
    items.append(message("Let me look.") | {"phase": "commentary"})

    def script(call):
        if not call.asked:
            items.append(call.tool_call("search", text="CUTOFF_HOUR"))
            return {"output": items}
        return None

    world.model.script = script
    code, result = diff(world, "--verify", "false", "--effort", "low")

    first, second = (call.sent for call in world.model.calls)
    assert (code, len(result["findings"])) == (0, 1)
    assert (first["store"], first["reasoning"]["effort"]) == (False, "low")
    assert second["input"][:-1] == first["input"] + items
    assert "deploy.py:2: CUTOFF_HOUR = 15" in second["input"][-1]["output"]


@pytest.mark.parametrize(
    ("model", "tokens", "cached", "written", "dollars"),
    [
        ("gpt-6.2-sol", 100_000, 0, 0, 0.2 + 0.1),
        ("gpt-6.2-sol", 100_000, 60_000, 0, 0.08 + 0.006 + 0.1),
        ("gpt-6.2-sol", 100_000, 0, 100_000, 0.25 + 0.1),
        ("gpt-6.2-sol", 300_000, 0, 0, 1.2 + 0.15),
        ("house-model", 1800, 0, 0, None),
    ],
)
def test_cost(world, model, tokens, cached, written, dollars):
    world.open_buggy_pull()
    details = {"cached_tokens": cached, "cache_write_tokens": written}
    usage = {"input_tokens": tokens, "input_tokens_details": details, "output_tokens": 10_000}
    world.model.script = lambda call: {"usage": usage}
    used = review(world, model=model, verify=False).usage
    assert (used.input_tokens, used.cached_tokens, used.output_tokens) == (tokens, cached, 10_000)
    assert used.cost_usd == pytest.approx(dollars)


@pytest.mark.parametrize(("tier", "factor"), [("default", 1), ("priority", 2), ("unheard-of", 1)])
def test_the_cost_is_that_of_the_service_tier_that_answered(world, tier, factor):
    world.open_buggy_pull()
    usage = {"input_tokens": 100_000, "output_tokens": 10_000}
    world.model.script = lambda call: {"usage": usage, "service_tier": tier}
    assert review(world, verify=False).usage.cost_usd == pytest.approx(0.3 * factor)


def test_the_estimate_of_a_dry_run_prices_new_input_as_cache_writes(world):
    world.open_buggy_pull()
    estimate = json.loads(world.cli("diff", "--dry-run", "--format", "json").stdout)["estimate"]
    assert estimate["cost_usd"] == pytest.approx(estimate["input_tokens"] * 2.5e-6)


@pytest.mark.parametrize("usage", [None, {"input_tokens": None, "output_tokens": None}])
def test_a_gateway_that_counts_nothing_still_spends_the_budget_and_is_not_called_free(world, usage):
    world.open_pull({}, {f"m{n}.py": module(f"m{n}", 1200) for n in range(4)})
    world.model.script = lambda call: {"usage": usage}
    result = review(world, token_budget=60_000)
    assert (result.coverage.status, len(result.coverage.read), result.usage.cost_usd) == ("incomplete", 2, None)
