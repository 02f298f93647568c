"""In a terminal, each key goes to its own server alone."""

import contextlib

import pytest

from reviewer.cli.api_keys import JUDGE_KEY, OPENAI_KEY, SERVER_KEY, choose_key_variables
from tests.support.checkout import write
from tests.support.fakes import KEY
from tests.support.fakes.model import FakeModel

HOUSE, JUDGE = "house-key-0123456789", "judge-key-0123456789"


@pytest.fixture
def other(world):
    """Another vendor's server."""
    world.open_buggy_pull()
    model = FakeModel()
    model.findings = world.model.findings
    with contextlib.closing(model.server):
        yield model


def keys_sent(model):
    headers = str([request.headers for request in model.server.requests])
    return {key for key in (KEY, HOUSE, JUDGE) if key in headers}


@pytest.mark.parametrize(("env", "sent"), [({}, set()), ({SERVER_KEY: f"{HOUSE}\n", JUDGE_KEY: JUDGE}, {HOUSE})])
def test_a_server_that_a_flag_names_gets_only_its_own_key(world, other, env, sent):
    run = world.cli("diff", "--engine", "chat", "--base-url", other.url, "--model", "m", env=env)
    assert (run.code, keys_sent(other), world.model.server.requests) == (0, sent, [])


@pytest.mark.parametrize(("env", "sent"), [({SERVER_KEY: HOUSE}, set()), ({JUDGE_KEY: JUDGE}, {JUDGE})])
def test_the_judges_server_gets_only_its_own_key(world, other, env, sent):
    flags = ["--verify-engine", "chat", "--verify-base-url", other.url, "--verify-model", "m"]
    assert world.cli("diff", *flags, env=env).code == 0
    assert ([call.kind for call in other.calls], keys_sent(other), keys_sent(world.model)) == (["judge"], sent, {KEY})


@pytest.mark.parametrize(("env", "error"), [({}, "missing_key"), ({SERVER_KEY: HOUSE}, "invalid_key")])
def test_a_missing_or_wrong_key_names_its_variable_and_no_other_engine_steps_in(world, other, env, error):
    run = world.cli("diff", "--base-url", other.url, env=env)
    assert (run.code, world.model.calls) == (3, []) and error in run.stderr and SERVER_KEY in run.stderr
    assert KEY not in keys_sent(other)


def test_a_key_that_is_not_used_is_still_masked(world, other):
    write(world.repo.path, {"try.sh": f"one {KEY} two {HOUSE} three {JUDGE}\n"})
    run = world.cli("diff", "--dry-run", "--base-url", other.url, env={SERVER_KEY: HOUSE, JUDGE_KEY: JUDGE})
    assert "three" in run.stdout and not any(key in run.log for key in (KEY, HOUSE, JUDGE))


@pytest.mark.parametrize(
    ("url", "variable"),
    [
        ("https://api.openai.com/v1", OPENAI_KEY),
        ("https://eu.api.openai.com/v1/", OPENAI_KEY),
        ("https://Gateway.example/ours/v1/", OPENAI_KEY),
        ("https://gateway.example/theirs/v1", SERVER_KEY),
        ("http://api.openai.com/v1", SERVER_KEY),
        ("https://api.openai.com.example/v1", SERVER_KEY),
        ("https://api.openai.com@other.example/v1", SERVER_KEY),
    ],
)
def test_the_openai_key_is_sent_only_to_openais_addresses(monkeypatch, url, variable):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.example/ours/v1")
    monkeypatch.delenv(SERVER_KEY, raising=False)
    assert choose_key_variables(url, "").reviewer == variable
