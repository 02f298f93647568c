"""Limits that only a server's own words tell apart: a router's, a credit's, a tier's and a shared window's."""

import json
import threading
import time

import pytest

from tests.support.fakes import Reply, error, module
from tests.support.local_review import added, review

# By default, `llama-server` has one window for all its requests, and fails them all when it is full.
FULL_WINDOW = error(500, 500, "Context size has been exceeded.", "server_error")


def asked(call):
    return call.sent["max_tokens"]


def test_a_refusal_that_a_router_relays_is_read_as_the_providers_own(world):
    world.open_buggy_pull()
    raw = json.dumps({"error": {"message": "max_tokens must be at most 8192", "code": None}})
    relayed = Reply(400, {"error": {"message": "Provider returned error", "code": 400, "metadata": {"raw": raw}}})
    world.model.script = lambda call: relayed if asked(call) > 8192 else None
    assert review(world, engine="chat").coverage.status == "reviewed"


@pytest.mark.parametrize(("credit", "failure"), [(27_342, None), (1500, "no_quota"), (0, "no_quota")])
def test_a_small_credit_lowers_the_output_limit_while_an_answer_still_fits(world, credit, failure):
    world.open_buggy_pull()
    words = "This request requires more credits, or fewer max_tokens. You requested up to {}, but can only afford {}."
    world.model.script = lambda call: (
        error(402, 402, words.format(asked(call), credit)) if asked(call) > credit else None
    )
    result = review(world, engine="chat")
    assert (result.coverage.error and result.coverage.error.kind) == failure


def test_a_request_that_a_tier_can_never_take_is_read_in_halves(world):
    world.open_pull({}, {"big.py": module("big", 1100)})
    never = error(429, "429", "Requests have exceeded token rate limit. Please retry after 86400 seconds.")
    taken = []
    world.model.script = lambda call: never if len(call.text) // 4 + asked(call) > 16_000 else taken.append(call.text)
    assert review(world, engine="chat").coverage.status == "reviewed"
    assert len(added("\n".join(taken))) == 1100


def test_a_models_name_names_no_option(world):
    world.open_buggy_pull()
    refusal = error(400, None, "registry.ollama.ai/library/phi4-reasoning:latest does not support tools")
    world.model.script = lambda call: refusal if call.tools else None
    result = review(world, engine="chat", model="phi4-reasoning", effort="low")
    assert result.coverage.status == "reviewed" and world.model.calls[-1].sent["reasoning_effort"] == "low"


@pytest.mark.parametrize(
    ("refusal", "window"),
    [
        (FULL_WINDOW, 30_000),
        (FULL_WINDOW, 6000),
        (error(402, 402, "This would exceed your credits given your current in-flight requests."), 30_000),
    ],
)
def test_requests_that_overload_the_server_are_sent_one_at_a_time(world, refusal, window):
    world.open_pull({}, {f"m{n}.py": module(f"m{n}", 1200) for n in range(4)})
    lock, running, taken = threading.Lock(), [], []

    def script(call):
        with lock:
            running.append(call)
        time.sleep(0.05)
        with lock:
            is_full = len(running) > 1 or len(call.text) // 4 > window
            running.remove(call)
        return refusal if is_full else taken.append(call)

    world.model.script = script
    assert review(world, engine="chat").coverage.status == "reviewed"
    assert len(added("\n".join(call.text for call in taken))) == 4800
    assert window < 30_000 or len(world.model.calls) - len(taken) <= 4
