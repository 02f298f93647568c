"""The GitHub client, with the real PyGithub against loopback servers."""

import contextlib

import pytest

from reviewer.github.client import GitHubClient, GitHubError, SecondaryRateLimit
from reviewer.support import retry
from tests.support.fakes.server import Reply, Server
from tests.support.networks import over_tls

TOKEN = "ghs_standin0123456789"
CREATED = Reply(201, {"id": 1})


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(retry, "FIRST_WAIT_SECONDS", 0.001)


@pytest.fixture
def server():
    with contextlib.closing(Server(lambda request: CREATED)) as server:
        yield server


def client_of(url):
    return GitHubClient(url, TOKEN, retry.Deadline(30))


@pytest.mark.parametrize("status", [301, 307])
@pytest.mark.parametrize("prefix", ["", "/api/v3"])
def test_a_renamed_repository_can_be_written_to(server, status, prefix):
    moved = Reply(status, {"message": "Moved"}, {"Location": f"{server.url}{prefix}/repositories/7/labels"})
    server.handle = lambda request: moved if "/repos/" in request.path else CREATED
    assert client_of(server.url + prefix).call("POST", "/repos/old/name/labels", {"name": "x"}) == {"id": 1}
    last = server.requests[-1]
    assert (last.method, last.path, last.json) == ("POST", f"{prefix}/repositories/7/labels", {"name": "x"})


@pytest.mark.parametrize(("status", "host"), [(301, "localhost"), (307, "localhost"), (307, "127.0.0.1")])
def test_the_token_follows_no_redirect_to_another_server(server, status, host):
    moved = Reply(status, {}, {"Location": f"http://{host}:{server.server_port}/labels"})
    with contextlib.closing(Server(lambda request: moved)) as first, pytest.raises(GitHubError, match="another host"):
        client_of(first.url).call("POST", "/labels", {})
    assert (len(first.requests), server.requests) == (1, [])


@pytest.mark.parametrize(
    "refusal",
    [
        Reply(403, {"message": "You have exceeded a secondary rate limit."}, {"Retry-After": "0"}),
        Reply(422, {"message": "Unprocessable Entity", "errors": ["was submitted too quickly"]}),
    ],
)
@pytest.mark.parametrize(("can_shrink", "attempts"), [(True, 1), (False, 5)])
def test_a_rate_limited_write_is_not_retried_if_the_caller_can_shrink_it(server, refusal, can_shrink, attempts):
    server.handle = lambda request: refusal
    with pytest.raises(SecondaryRateLimit):
        client_of(server.url).create("/reviews", {}, lambda: None, can_shrink=can_shrink)
    assert len(server.requests) == attempts


@pytest.mark.parametrize("kind", ["RATE_LIMITED", "RATE_LIMIT"])
def test_graphqls_rate_limit_lasts_until_its_reset(server, kind):
    headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "99999999999"}
    server.handle = lambda request: Reply(200, {"errors": [{"type": kind, "message": "Limit exceeded."}]}, headers)
    with pytest.raises(GitHubError, match="429"):
        client_of(server.url).graphql("{ viewer { login } }", {})
    assert len(server.requests) == 1


def test_a_private_certificate_authority_is_reported_and_can_be_trusted(tmp_path, monkeypatch):
    with (
        over_tls(tmp_path / "private", lambda request: CREATED) as (private, its_certificate),
        over_tls(tmp_path / "public", lambda request: CREATED) as (public, public_authorities),
    ):
        monkeypatch.setattr("certifi.where", lambda: public_authorities)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
        with pytest.raises(GitHubError, match="certificate") as raised:
            client_of(private).call("GET", "/user")
        assert "SSL_CERT_FILE" in raised.value.advice
        monkeypatch.setenv("SSL_CERT_FILE", its_certificate)
        assert client_of(private).call("GET", "/user") == client_of(public).call("GET", "/user") == {"id": 1}
