"""How a pull request's checks are judged, and by which method it is merged."""

import pytest

from reviewer.github import shipping
from reviewer.github.checks import read_merge_readiness
from reviewer.github.client import GitHubClient
from reviewer.github.job_logs import read_failed_jobs
from reviewer.github.pulls import PullApi
from reviewer.github.repository import RepositoryApi
from reviewer.support.retry import Deadline
from tests.support.fakes import AUTHOR_TOKEN, NUMBER
from tests.support.fakes.github import NAME


@pytest.fixture
def api(world):
    world.open_buggy_pull()
    return PullApi(
        RepositoryApi(GitHubClient(world.github.api, AUTHOR_TOKEN, Deadline(60)), world.github.server.url, NAME), NUMBER
    )


def test_each_check_counts_by_its_latest_run(world, api):
    runs = {
        "run again": ["FAILURE", "SUCCESS"],
        "cancelled first": ["CANCELLED", "SUCCESS"],
        "cancelled last": ["SUCCESS", "CANCELLED"],
        "not needed": ["SKIPPED"],
        "broke later": ["SUCCESS", "TIMED_OUT"],
        "skipped later": ["FAILURE", "SKIPPED"],
        "never ran": ["CANCELLED"],
        "queued again": ["FAILURE", None],
        **{f"shard {number}": ["SUCCESS"] for number in range(120)},
    }
    world.github.check_runs = [(job, conclusion) for job in runs for conclusion in runs[job]]
    world.github.check_runs += [("merged code", "FAILURE", "pull_request"), ("merged code", "SUCCESS", "push")]
    ready = read_merge_readiness(api)
    assert set(ready.failed) == {"CI / broke later", "CI / skipped later", "CI / never ran", "CI / merged code"}
    assert ready.running == ("CI / queued again",)


def test_a_workflow_counts_even_if_no_job_shows_its_state(world, api):
    world.github.check_runs = [("test", "FAILURE")]
    world.github.suites = [
        *[(f"Passed {number}", "COMPLETED", "SUCCESS") for number in range(120)],
        ("CI", "COMPLETED", "FAILURE"),
        ("Queued", "QUEUED", None),
        ("Broken", "COMPLETED", "STARTUP_FAILURE"),
        ("Unapproved", "COMPLETED", "ACTION_REQUIRED"),
        ("Replaced", "COMPLETED", "CANCELLED"),
        ("Replaced", "COMPLETED", "SUCCESS"),
    ]
    ready = read_merge_readiness(api)
    assert set(ready.failed) == {"CI / test", "Broken (workflow)", "Unapproved (workflow)"}
    assert ready.running == ("Queued (workflow)",)


def test_a_cancelled_job_has_not_failed_while_the_run_that_replaces_it_is_queued(world, api):
    world.github.check_runs = [("test", "CANCELLED")]
    world.github.suites = [("CI", "COMPLETED", "CANCELLED"), ("CI", "QUEUED", None)]
    ready = read_merge_readiness(api)
    assert (ready.failed, ready.running) == ((), ("CI (workflow)",))


def test_a_failed_job_comes_with_the_masked_end_of_its_log(world, api):
    """The fake's store of logs refuses a request that carries a token."""
    lines = [*["noise"] * 100_000, f"\x1b[31mFAILED\x1b[0m with {AUTHOR_TOKEN}", "##[error]Exit code 1.", "Cleaning up"]
    world.github.job_logs["test"] = "".join(f"2026-01-01T00:00:00.1234567Z {line}\r\n" for line in lines)
    world.github.check_runs = [("test", "FAILURE"), ("old", "FAILURE"), ("retried", "FAILURE"), ("retried", "SUCCESS")]
    world.github.checks = "FAILURE"
    logs = dict(read_failed_jobs(api))
    assert logs.keys() == {"CI / test", "CI / old"} and "not available" in logs["CI / old"]
    log = logs["CI / test"]
    assert (
        "noise\nFAILED with " in log and log.endswith("Exit code 1.") and AUTHOR_TOKEN not in log and len(log) <= 8000
    )


@pytest.mark.parametrize(("conclusion", "failures"), [("SUCCESS", 0), ("FAILURE", 1)])
def test_a_token_that_cannot_read_the_checks_uses_their_combined_state(world, api, conclusion, failures):
    world.github.check_runs, world.github.can_read_checks = [("test", conclusion)], False
    assert len(read_merge_readiness(api).failed) == failures


@pytest.mark.parametrize(
    ("setting", "value", "method"),
    [
        ("rules", [{"type": "deletion"}], "merge"),
        ("rules", [{"type": "required_linear_history"}], "squash"),
        ("rules", [{"type": "pull_request", "parameters": {"allowed_merge_methods": ["rebase"]}}], "rebase"),
        ("needs_linear_history", True, "squash"),
    ],
)
def test_it_merges_by_a_method_that_the_branch_allows(world, api, setting, value, method):
    setattr(world.github, setting, value)
    shipping.merge(api, world.github.head, "main")
    assert world.github.merged == method
