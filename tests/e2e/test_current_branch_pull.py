"""Without a number, a command is about the current branch's pull request."""

import json
import os
from unittest import mock
from urllib.parse import urlencode

import pytest

from reviewer.cli.github_lookup import find_remotes
from reviewer.git.repository import Repository
from reviewer.github.client import GitHubClient
from reviewer.github.repository import RepositoryApi
from reviewer.support.retry import Deadline
from tests.support.fakes.github import AUTHOR_TOKEN
from tests.support.fakes.server import Reply


@pytest.fixture
def checkout(world):
    """The pull request's branch, in a repository whose `origin` is GitHub."""
    world.open_buggy_pull()
    world.repo.git("remote", "add", "origin", f"{world.github.html}.git")
    return world.repo


def reviewed(world, *flags):
    run = world.cli("pr", "--format", "json", *flags)
    assert run.code == 0, run.log
    return [finding["path"] for finding in json.loads(run.stdout)["findings"]]


def track(checkout, branch, merge):
    checkout.git("switch", "-qc", branch)
    checkout.git("config", f"branch.{branch}.remote", "origin")
    checkout.git("config", f"branch.{branch}.merge", merge)
    checkout.git("update-ref", "refs/remotes/origin/feature", "feature")


def serve_as(world, name, **details):
    """Another repository's details."""
    world.github.fail("GET", f"/repos/{name}$", Reply(200, world.github.repository() | details), times=float("inf"))


def test_pr_and_findings_find_the_branchs_pull_request(world, checkout):
    assert reviewed(world, "--post") == ["deploy.py"] and world.labelled
    assert world.cli("findings", "--fail-on", "high").code == 1


@pytest.mark.parametrize("merge", ["refs/heads/feature", "refs/pull/7/head"])
def test_the_pull_request_is_found_under_another_local_branch_name(world, checkout, merge):
    track(checkout, "mine", merge)
    assert reviewed(world) == ["deploy.py"]


def test_a_stacked_branch_does_not_take_the_one_below_for_its_own(world, checkout):
    track(checkout, "upper", "refs/heads/feature")
    checkout.commit("upper", {"more.py": "more\n"})
    run = world.cli("pr", "--post")
    assert (run.code, world.model.calls) == (2, []) and "upper has no open pull request" in run.stderr


def test_without_a_branch_the_command_asks_for_the_number(world, checkout):
    checkout.git("switch", "-q", "--detach")
    run = world.cli("findings")
    assert run.code == 2 and "number or URL" in run.stderr


def test_a_forks_branch_has_its_pull_request_in_the_parent(world, checkout):
    world.github.fork = True
    checkout.git("remote", "set-url", "origin", f"{world.github.server.url}/guest/app.git")
    serve_as(world, "guest/app", owner={"login": "guest"}, parent=world.github.repository())
    world.github.fail("GET", "/repos/guest/app/pulls", Reply(200, []))
    assert reviewed(world) == ["deploy.py"]


def test_a_renamed_repository_is_found_and_written_to(world, checkout):
    checkout.git("remote", "set-url", "origin", f"{world.github.server.url}/former/name.git")
    answer = world.github.server.handle

    def with_redirects(request):
        if "/repos/former/name" in request.path:
            moved = world.github.server.url + request.path.replace("former/name", "acme/app")
            moved += f"?{urlencode(request.query)}"
            return Reply(301 if request.method == "GET" else 307, {"message": "Moved"}, {"Location": moved})
        if request.path == "/api/graphql":  # GraphQL answers under the former name too
            request.body = request.body.replace(b'"former"', b'"acme"').replace(b'"name": "name"', b'"name": "app"')
        request.path = request.path.replace("former/name", "acme/app")
        return answer(request)

    world.github.server.handle = with_redirects
    assert reviewed(world, "7", "--post") == ["deploy.py"] and world.labelled
    assert reviewed(world) == ["deploy.py"]
    repo = RepositoryApi(
        GitHubClient(world.github.api, AUTHOR_TOKEN, Deadline(30)), world.github.server.url, "acme/app"
    )
    with mock.patch.dict(os.environ, world.cli_env()):
        assert find_remotes(repo, Repository(checkout.path, Deadline(30))) == ["origin"]
