"""Which GitHub, and which token, a command uses."""

import os
import shutil

import pytest

from reviewer.cli.github_lookup import find_base_repository, resolve_reference
from reviewer.support.errors import ReviewError, UsageError
from tests.support.checkout import write
from tests.support.fakes.repo import Repo


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """`locate` sends nothing. The `gh` here prints its arguments as the token."""
    repo, gh = Repo(tmp_path / "checkout"), tmp_path / "gh"
    gh.write_text('#!/bin/sh\necho "$1-$2$3=$4"\n')
    gh.chmod(0o755)
    for name in [name for name in os.environ if name.startswith(("GH_", "GIT"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(repo.path)
    return repo


@pytest.mark.parametrize(
    "remote",
    [
        "https://github.com/acme/app.js.git",
        "https://dev@GitHub.com/acme/app.js/",
        "git@github.com:acme/app.js.git",
        "ssh://git@ssh.github.com:443/acme/app.js",
    ],
)
def test_a_number_is_looked_up_in_the_remote(checkout, remote):
    checkout.git("remote", "add", "origin", remote)
    repo, number = resolve_reference("#42", "pull", 1)
    assert (repo.url, number) == ("https://github.com/acme/app.js", 42)


@pytest.mark.parametrize(
    "remotes",
    [
        {},
        {"origin": "git@github.com.example:acme/app"},
        {"origin": "git@github.com:dev/app", "upstream": "git@github.com:acme/app"},
    ],
)
def test_a_number_is_rejected_unless_the_remotes_name_one_repository(checkout, remotes):
    for name, url in remotes.items():
        checkout.git("remote", "add", name, url)
    with pytest.raises(UsageError, match="Give the URL"):
        resolve_reference("42", "pull", 1)


@pytest.mark.parametrize(
    ("env", "host", "api"),
    [
        ({}, "github.com", "https://api.github.com"),
        ({"GH_HOST": "GitHub.com"}, "github.com", "https://api.github.com"),
        ({"GH_HOST": "git.example"}, "git.example", "https://git.example/api/v3"),
        ({"GH_HOST": "acme.ghe.com"}, "acme.ghe.com", "https://api.acme.ghe.com"),
        ({"GITHUB_API_URL": "https://git.example/api/v3/"}, "git.example", "https://git.example/api/v3"),
    ],
)
def test_the_token_is_sent_only_to_the_configured_host(checkout, monkeypatch, env, host, api):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    client = resolve_reference(f"https://{host}/acme/app/pull/42/files", "pull", 1)[0].client
    assert (client.api_url, client.token) == (api, f"auth-token--hostname={host}")
    for url in (f"https://{host}.example/acme/app/pull/42", f"https://{host}@other.example/acme/app/pull/42"):
        with pytest.raises(UsageError, match="token is not sent"):
            resolve_reference(url, "pull", 1)


def test_the_token_is_read_from_the_environment(checkout, monkeypatch, tmp_path):
    url = "https://github.com/acme/app/issues/42"
    (tmp_path / "gh").write_text("#!/bin/sh\necho not logged in >&2; exit 1\n")
    with pytest.raises(ReviewError, match="no usable GitHub token"):
        resolve_reference(url, "issues", 1)
    for name in ("GH_TOKEN", "GITHUB_TOKEN"):
        monkeypatch.setenv(name, f"from-{name}\n")
        assert resolve_reference(url, "issues", 1)[0].client.token == f"from-{name}"


@pytest.mark.skipif(not shutil.which("ssh"), reason="needs ssh")
@pytest.mark.parametrize("remote", ["git@work:acme/app.git", "work:acme/app", "ssh://git@work/acme/app.git"])
def test_an_ssh_host_alias_is_resolved(checkout, tmp_path, remote):
    write(tmp_path, {".ssh/config": "Host work\n  HostName GitHub.com\nHost lab\n  HostName gitlab.example\n"})
    checkout.git("remote", "add", "origin", remote)
    checkout.git("remote", "add", "upstream", "git@lab:other/app.git")
    assert resolve_reference("42", "pull", 1)[0].url == "https://github.com/acme/app"


def test_statistics_are_about_the_repository_that_a_fork_contributes_to(checkout):
    checkout.git("remote", "add", "origin", "git@github.com:dev/app")
    checkout.git("remote", "add", "upstream", "git@github.com:acme/app")
    assert find_base_repository(1).name == "acme/app"
