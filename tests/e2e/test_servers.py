"""Connections to model servers: which key goes where, certificates, proxies and `--verbose`."""

import contextlib
import re
import socket

import pytest

from reviewer.engines.http.connection import Connection
from tests.support.fakes import KEY, error, faults
from tests.support.fakes.model import FakeModel
from tests.support.local_review import look_up
from tests.support.networks import over_tls, socks_proxy


@pytest.fixture
def judge():
    model = FakeModel()
    with contextlib.closing(model.server):
        yield model


def action_with(world, variables, **inputs):
    ordinary = world.action_env
    world.action_env = lambda *args, **options: ordinary(*args, **options) | variables
    return world.action(**inputs)


@pytest.mark.parametrize(("key", "sent"), [("house-key", "Bearer house-key"), ("", None)])
def test_a_judge_from_another_vendor_gets_only_its_own_key(world, judge, key, sent):
    world.open_buggy_pull()
    judge.verdict = lambda call: "refuted"
    openais = {
        "OPENAI_API_KEY": KEY,
        "OPENAI_ORG_ID": KEY,
        "OPENAI_CUSTOM_HEADERS": f"X-Key: {KEY}\nauthorization: {KEY}",
    }
    inputs = {"verify_engine": "chat", "verify_base_url": judge.url, "verify_api_key": key, "verify_model": "house"}
    run = action_with(world, openais, **inputs)
    assert (run.outputs["status"], run.outputs["findings"]) == ("reviewed", "0")
    assert {request.headers.get("authorization") for request in judge.server.requests} == {sent}
    assert KEY not in str([request.headers for request in judge.server.requests])
    assert [(call.kind, call.sent["model"]) for call in judge.calls] == [("judge", "house")]
    assert "house-key" not in str([request.headers for request in world.model.server.requests])


@pytest.mark.parametrize(("given", "kind"), [("verify_api_key", "bad_config"), ("verify_base_url", "missing_key")])
def test_half_of_a_judges_server_is_named_before_anything_is_sent(world, judge, given, kind):
    world.open_buggy_pull()
    run = world.action(**{given: judge.url})
    assert (run.outcome, world.model.server.requests, judge.server.requests) == (("failed", kind), [], [])
    assert "`verify_api_key`" in run.summary and "`verify_base_url`" in run.summary


@pytest.mark.parametrize("status", [400, 401, 403])
def test_a_gateway_that_refuses_a_request_without_the_custom_headers_is_explained(world, judge, status):
    world.open_buggy_pull()
    judge.script = lambda call: error(status, None, "Missing X-Team")
    action_with(world, {"OPENAI_CUSTOM_HEADERS": "X-Team: payments"}, base_url=judge.url)
    message = world.result["message"]
    assert "`OPENAI_CUSTOM_HEADERS` were not sent" in message and "set `OPENAI_BASE_URL`" in message
    assert "new API key" not in message


@pytest.mark.parametrize("through_proxy", [False, True])
def test_the_connection_to_the_model_has_tcp_keepalive(judge, monkeypatch, through_proxy):
    opened = []
    connect = socket.create_connection
    monkeypatch.setattr(socket, "create_connection", lambda *a, **k: opened.append(connect(*a, **k)) or opened[-1])
    judge.server.inject(faults.status(200))
    with socks_proxy() as (proxy, ports):
        monkeypatch.setenv("all_proxy", proxy)
        monkeypatch.setenv("no_proxy", "elsewhere.test" if through_proxy else "*")
        monkeypatch.delenv("http_proxy", raising=False)
        monkeypatch.delenv("HTTP_PROXY", raising=False)
        with Connection(url=judge.url, key=KEY, model="m", endpoint="/responses").stream({"stream": True}, 60):
            assert opened[0].getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
    assert bool(ports) == through_proxy


def test_a_private_authority_is_named_and_then_trusted(world, tmp_path):
    world.open_buggy_pull()
    with over_tls(tmp_path / "tls", world.model.handle) as (url, certificate):
        run = world.action(base_url=f"{url}/v1")
        assert run.outcome == ("failed", "unavailable") and re.search("(?s)certificate.*SSL_CERT_FILE", run.summary)
        assert action_with(world, {"SSL_CERT_FILE": certificate}, base_url=f"{url}/v1").outcome == ("reviewed", None)


@pytest.mark.parametrize("scheme", ["socks5", "socks"])
def test_a_socks_proxy_carries_the_model_and_github(world, scheme):
    world.open_buggy_pull()
    with socks_proxy() as (proxy, ports):
        run = action_with(world, {"ALL_PROXY": proxy.replace("socks5", scheme), "NO_PROXY": "", "no_proxy": ""})
    assert run.outcome == ("reviewed", None)
    assert set(ports) == {world.model.server.server_port, world.github.server.server_port}


def test_a_proxy_that_the_sdk_cannot_use_matters_only_where_it_applies(world):
    world.open_buggy_pull()
    with socks_proxy() as (proxy, ports):
        unusable = {"ALL_PROXY": proxy.replace("socks5://", "socks4://me:hunter22@")}
        assert world.cli("diff", "--full", env=unusable | {"NO_PROXY": "example.com, 127.0.0.1"}).code == 0
        refused = world.cli("diff", "--full", env=unusable)
        assert (refused.code, ports) == (3, []) and "NO_PROXY" in refused.log and "hunter22" not in refused.log
        assert world.cli("diff", "--full", env=unusable | {"HTTP_PROXY": proxy}).code == 0
    assert set(ports) == {world.model.server.server_port}


def test_requests_name_who_caused_them_only_by_a_digest(world):
    world.open_buggy_pull()
    action_with(world, {"GITHUB_ACTOR": "octocat"})
    (identifier,) = {call.sent["safety_identifier"] for call in world.model.calls}
    assert re.fullmatch("[0-9a-f]{64}", identifier)


def test_verbose_traces_requests_look_ups_and_verdicts_as_harmless_lines(world):
    world.open_buggy_pull()
    look_up(world, ("search", {"text": f"##[error]{KEY}\n::stop-commands::x\x1b[2J"}))
    run = world.action(verbose=True)
    lines = run.stderr.splitlines()
    assert all(line.startswith("trace: ") for line in lines)
    for expected in (r"find 1: [\d,]+ tokens in", r"look-up .*tokens: search", r"judge 1: [\d,]+ tokens", "confirmed"):
        assert re.search(expected, run.stderr)
    assert not re.search(rf"{KEY}|##\[|\x1b", run.stderr)
    assert world.action(name="issue_comment", event=world.comment_event("/codex-review full")).stderr == ""
