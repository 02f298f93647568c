"""What the action says and posts when the model fails, or cannot be asked."""

import re
from typing import get_args

import pytest

from reviewer.support.errors import ErrorClass
from tests.support.fakes import KEY, LABEL, error, faults, message
from tests.support.posts import error_comment

ALWAYS = float("inf")


@pytest.mark.parametrize(
    ("kind", "reply", "advice", "attempts"),
    [
        ("invalid_key", error(401, "invalid_api_key", f"Incorrect API key: {KEY}."), "new API key", 1),
        ("no_quota", error(429, "project_spend_limit_exceeded", "Spent.", "insufficient_quota"), "spend limit", 1),
        ("rate_limited", error(429, "slow_down", "Too fast for org-SECRET99."), "Wait a few minutes", 5),
        ("bad_model", error(403, "model_not_found", "No such model."), "Set `model`", 1),
        ("no_access", error(403, None, "Your organization must be verified."), "verification", 1),
        ("too_large", error(400, "context_length_exceeded", "Too long."), "context window", 4),
        ("refused", error(400, "cyber_policy", "Flagged."), "yourself", 1),
        ("bad_output", {"output": [message('{"summary": 1}')]}, "structured output", 2),
        ("unavailable", error(500, None, "Oops.", "server_error"), "status page", 5),
        ("bad_config", error(400, "unsupported_value", f"No such effort for {KEY}."), "`effort`", 2),
    ],
    ids=lambda value: value if value in get_args(ErrorClass) else "",
)
def test_a_failure_of_the_model_gets_its_class_and_an_error_comment(world, kind, reply, advice, attempts):
    head = world.open_buggy_pull()
    world.github.labels = [LABEL, "urgent"]
    world.model.script = lambda call: reply
    run = world.action()
    assert (run.code, run.outcome, world.github.labels, world.reviews) == (3, ("failed", kind), ["urgent"], [])
    assert len(world.model.calls) <= attempts
    for text in (error_comment(world), run.summary):
        assert all(part in text for part in (f"`{kind}`", advice, "/actions/runs/4242", head[:7]))
    assert f"::error title={kind}::" in run.stdout
    assert not re.search(f"{KEY}|SECRET99", run.log + run.summary + world.bot_comments[0]["body"] + str(world.result))


@pytest.mark.parametrize(
    ("inputs", "kind", "named"),
    [
        ({"openai_api_key": ""}, "missing_key", "OPENAI_API_KEY"),
        ({"token_budget": 100}, "over_budget", "`token_budget`"),
        ({"effort": "extreme", "timeout_minutes": "nan"}, "bad_config", "`effort`.*`timeout_minutes`"),
        ({"engine": "Codex"}, "bad_config", "`engine`"),
        ({"base_url": "example"}, "bad_config", "`base_url`"),
        ({"openai_api_key": f"Bearer {KEY}"}, "bad_config", "`openai_api_key`"),
        ({"sarif_path": "json.py/below-a-file"}, "bad_config", "`sarif_path`"),
    ],
    ids=["no key", "budget", "two at once", "local engine", "url", "key with a space", "path"],
)
def test_a_wrong_input_is_named_before_the_model_is_paid(world, inputs, kind, named):
    world.open_buggy_pull()
    run = world.action(**inputs)
    assert (run.code, run.outcome, world.model.server.requests) == (3, ("failed", kind), [])
    assert re.search(named, error_comment(world))
    assert KEY not in run.log + run.summary + world.posted


def test_fail_on_error_off_keeps_the_job_green_and_the_error_comment(world):
    world.open_buggy_pull()
    run = world.action(openai_api_key="", fail_on_error="FALSE")
    assert (run.code, run.outcome, world.labelled) == (0, ("failed", "missing_key"), False)
    assert "::warning title=missing_key::" in run.stdout
    assert "missing_key" in error_comment(world)


@pytest.mark.parametrize("broken", ["state.pull_state.parse_findings", "context.load_change"])
def test_an_unexpected_exception_is_internal_and_gets_one_error_comment(world, broken):
    world.open_buggy_pull()
    world.github.labels = [LABEL]
    world.constants[f"reviewer.pull.{broken}"] = None
    for _ in range(2):
        run = world.action()
        assert (run.code, run.outcome, world.labelled) == (3, ("failed", "internal"), False)
        assert f"`TypeError` in `reviewer.pull.{broken.rpartition('.')[0]}`" in error_comment(world)
    assert "Traceback" not in run.log


def test_the_time_limit_ends_a_model_that_never_answers(world):
    world.open_buggy_pull()
    world.model.inject(faults.hang(), times=ALWAYS)
    run = world.action(timeout_minutes=0.05)
    assert (run.code, run.outcome, world.labelled) == (3, ("failed", "over_budget"), False)
    assert "`timeout_minutes`" in error_comment(world)


def test_a_partial_review_posts_its_findings_and_lists_the_unread_files(world):
    world.open_buggy_pull(after={"wide.py": f"x = '{'y' * 150_000}'\n"})
    run = world.action()
    assert (run.code, run.outcome, world.labelled) == (3, ("incomplete", "too_large"), False)
    assert world.places == [("deploy.py", 8)]
    assert all("`wide.py`" in text for text in (error_comment(world), world.reviews[0]["body"], run.summary))
