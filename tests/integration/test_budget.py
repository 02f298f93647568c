"""Reading within the token budget and the time limit."""

import threading

import pytest

from reviewer.domain.usage import Usage
from reviewer.engines.budget import Budget, OutOfTokens
from reviewer.support import retry
from reviewer.support.errors import RateLimitedError, ReviewError
from reviewer.support.process import in_background
from tests.support.fakes import faults, module
from tests.support.fakes.wire import chunks
from tests.support.local_review import look_up, review
from tests.support.sizes import modules


@pytest.mark.parametrize(("budget", "count"), [(30_000, 1), (50_000, 2), (90_000, 4), (110_000, 5)])
def test_a_tight_budget_reads_source_then_tests_then_docs(world, budget, count):
    order = ["x/a.py", "x/b.py", "tests/test_a.py", "tests/test_b.py", "a.md", "docs/b.md"]
    world.open_pull({}, {path: module("line", 1300) for path in order})
    result = review(world, token_budget=budget, verify=False)
    assert (result.coverage.status, result.coverage.error.kind) == ("incomplete", "over_budget")
    assert sorted(result.coverage.read) == sorted(order[:count])
    assert sorted(file.path for file in result.coverage.unread) == sorted(order[count:])


def test_source_comes_first_also_when_it_is_the_rules_that_make_the_budget_tight(world):
    files = {f"{prefix}{name}.py": module(name, 700) for name in "abc" for prefix in ("src/", "tests/test_")}
    world.open_pull({"AGENTS.md": "A rule.\n" * 7900}, files)
    result = review(world, token_budget=150_000, instructions="Another rule.\n" * 9000, verify=False)
    assert result.coverage.status == "incomplete"
    assert {"src/a.py", "src/b.py", "src/c.py"} <= set(result.coverage.read)


def test_a_file_too_expensive_for_the_budget_does_not_take_its_neighbours_with_it(world):
    world.open_pull({}, {"a.py": module("a", 1200), "b.py": "b = 1\n", "c.py": "c = 1\n"})
    result = review(world, token_budget=12_000)
    assert (result.coverage.read, [file.path for file in result.coverage.unread]) == (("b.py", "c.py"), ["a.py"])


@pytest.mark.parametrize("budget", [3000, 40_000, 300_000])
def test_a_model_that_spends_all_it_may_stays_within_the_budget(world, budget):
    world.open_buggy_pull(after=modules(10))

    def script(call):
        usage = {"input_tokens": len(call.text) // 3, "output_tokens": call.sent["max_output_tokens"]}
        more = call.sent.get("tool_choice") == "auto"
        return {"usage": usage} | ({"output": [call.tool_call("read_file", path="src/m1.py")]} if more else {})

    world.model.script = script
    result = review(world, token_budget=budget)
    assert result.coverage.error.kind == "over_budget"
    assert result.usage.total <= budget


def test_tool_results_that_exceed_the_budget_do_not_cost_the_review(world):
    world.open_buggy_pull({"long.py": module("long", 2000)})
    look_up(world, *[("read_file", {"path": "long.py"})] * 4)
    result = review(world, token_budget=24_000)
    assert (result.coverage.status, len(result.findings.new)) == ("reviewed", 1)


def test_a_tight_budget_says_that_it_limited_the_tool_calls_and_a_wide_one_says_nothing(world):
    world.open_buggy_pull()
    assert any("`token_budget`" in note for note in review(world, token_budget=15_000).notes)
    assert review(world).notes == ()


@pytest.mark.parametrize("engine", ["openai", "chat"])
@pytest.mark.parametrize("fault", [faults.answer(chunks({"type": "response.created"})), faults.drop()])
def test_a_request_that_is_interrupted_is_charged(world, monkeypatch, engine, fault):
    monkeypatch.setattr(retry, "FIRST_WAIT_SECONDS", 0.001)
    world.open_pull({}, {"a.py": module("a", 1000)})
    world.model.inject(fault, times=99)
    result = review(world, engine=engine, token_budget=50_000)
    sent = sum(len(request.body) // 4 for request in world.model.server.requests)
    assert (result.coverage.status, result.usage.input_tokens) == ("failed", pytest.approx(sent, rel=0.15))
    assert sent <= 50_000


def job(send, size=300):
    return size, lambda gate: gate(size, send)


def test_two_runs_at_once_do_not_wait_for_each_other():
    budget, meeting = Budget(1_000_000, retry.Deadline(20)), threading.Barrier(2, timeout=10)
    first = in_background(lambda: budget.run([job(lambda allowance: meeting.wait()), job(lambda allowance: "next")], 1))
    (second,) = budget.run([job(lambda allowance: meeting.wait())], 1)
    assert {second, *first.result()} == {0, 1, "next"}


def test_tokens_that_are_reserved_wait_for_their_release():
    budget, spend = (
        Budget(40_000, retry.Deadline(20)),
        job(lambda allowance: allowance.record_usage(Usage(6000)), 18_000),
    )
    budget.reserve(1_000_000)
    results = budget.run([spend] * 6, 1)
    assert [isinstance(result, OutOfTokens) for result in results] == [False] * 4 + [True] * 2
    budget.reserve(0)
    assert budget.run([spend], 1) == [None]


def test_a_reserve_never_stops_the_first_request():
    budget = Budget(10_000, retry.Deadline(20))
    budget.reserve(5000)
    assert budget.run([job(lambda allowance: "read", 21_000)], 1) == ["read"]


def test_without_a_hint_the_attempts_at_a_rate_limit_span_a_minute():
    def attempt():
        raise RateLimitedError("Too fast.")

    waits = []
    with pytest.raises(ReviewError):
        retry.retry(attempt, retry.Deadline(1200), waits.append)
    assert len(waits) == 4 and sum(waits) > 60


def test_a_rate_limit_uses_up_no_attempts_while_another_request_is_being_answered(monkeypatch):
    monkeypatch.setattr(retry, "FIRST_WAIT_SECONDS", 0.001)
    refusals, done = [], threading.Event()

    def queueing(grant):
        if len(refusals) < 4 * retry.ATTEMPTS:
            refusals.append(grant)
            raise RateLimitedError("Too fast.", retry_after=0)
        done.set()
        return True

    assert (
        Budget(1_000_000, retry.Deadline(20)).run([job(lambda allowance: done.wait(10)), job(queueing)], 2)
        == [True] * 2
    )


@pytest.mark.slow
def test_at_the_time_limit_what_was_found_is_posted_and_the_rest_is_named(world):
    world.open_buggy_pull(after={"z/slow.py": module("slow", 1500)})
    world.model.inject(faults.hang(), when=lambda request: b"slow_value_1400 " in request.body)
    run = world.action(timeout_minutes=0.2)
    assert (run.outcome, world.places, world.labelled) == (("incomplete", "over_budget"), [("deploy.py", 8)], False)
    assert "z/slow.py" in world.posted
