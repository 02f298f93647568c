"""The `findings` and `reply` commands."""

import json

import pytest

from tests.support.author_machine import BOUNDARY, DRAFT, UNTESTED
from tests.support.fakes import AUTHOR, AUTHOR_TOKEN, NUMBER, faults, is_write

FINDINGS = ("findings", NUMBER)


@pytest.fixture
def machine(world, machine):
    world.push({"deploy.py": DRAFT})
    machine.clone()
    return machine


@pytest.fixture
def ids(machine):
    machine.review()
    return {finding["title"]: finding["id"] for finding in machine.world.result["findings"]}


def test_findings_lists_each_with_its_text_and_state(machine, ids):
    machine.github.comment(AUTHOR, f"Skipped {ids[UNTESTED]}: Typed by hand.")
    machine.github.reply_to("guest", machine.world.inline[0], "Fixed")
    machine.github.server.requests.clear()
    listed = machine.report(*FINDINGS, "--fail-on", "high", code=1)
    assert [(f["id"], f["line"], f["body"], f["state"], f["reason"]) for f in listed["findings"]] == [
        (ids[BOUNDARY], 8, f"Why: {BOUNDARY}.", "open", None),
        (ids[UNTESTED], None, f"Why: {UNTESTED}.", "skipped", "Typed by hand."),
    ]
    text = machine.run(*FINDINGS).stdout
    assert f"HIGH deploy.py:8 {BOUNDARY}" in text and "dev: Typed by hand." in text and "1 open finding" in text
    assert not any(map(is_write, machine.github.server.requests))


def test_wait_ends_with_the_review_of_the_current_head(machine, ids):
    head = machine.world.push({"more.py": "x = 1\n"})
    machine.github.inject(faults.call(lambda _: machine.review(), after_effect=True), path="graphql")
    listed = machine.report(*FINDINGS, "--wait")
    assert (listed["status"], listed["head"]) == ("reviewed", head)


@pytest.mark.parametrize(
    ("inputs", "outcome"),
    [({"exclude": "*.py"}, (0, "skipped", None)), ({"openai_api_key": ""}, (3, "failed", "missing_key"))],
)
def test_wait_ends_with_an_error_comment(machine, inputs, outcome):
    machine.world.action(**inputs)
    run = machine.run(*FINDINGS, "--wait", "--format", "json")
    assert (run.code, *map(json.loads(run.stdout).get, ("status", "error"))) == outcome


def test_wait_ends_at_the_time_limit_or_when_closed_but_not_at_an_old_error_comment(machine):
    machine.world.action(openai_api_key="")
    machine.world.push({"more.py": "x = 1\n"})
    listed = machine.report(*FINDINGS, "--wait", "--timeout-minutes", "0.001", code=3)
    assert (listed["status"], listed["error"]) == ("pending", "no_review")
    machine.github.state = "closed"
    assert machine.report(*FINDINGS, "--wait")["status"] == "skipped"


def test_a_wrong_number_gets_advice_for_a_person(machine):
    for command in ("findings", "ship"):
        assert "Check the number or URL" in machine.report(command, 99, code=3)["message"]


def test_another_accounts_review_counts_only_when_named(machine):
    machine.github.tokens["another-apps-token"] = "helper[bot]"
    machine.world.action(github_token="another-apps-token")
    assert machine.report(*FINDINGS)["status"] == "pending"
    listed = machine.report(*FINDINGS, "--reviewer", "Helper[bot]")
    assert (listed["status"], len(listed["findings"])) == ("reviewed", 2)


def test_reply_answers_in_the_thread_or_in_a_comment_and_only_once(machine, ids):
    for _ in range(2):
        assert machine.run("reply", NUMBER, ids[BOUNDARY].upper(), "--fixed").code == 0
    run = machine.run("reply", NUMBER, ids[UNTESTED], "--skipped", f"Not\nnow: {AUTHOR_TOKEN}")
    assert machine.answers == ["Fixed.", f"Skipped {ids[UNTESTED]}: Not now: [masked secret]"]
    assert machine.github.comments[0]["html_url"] in run.stdout
    machine.world.sync({"deploy.py": DRAFT + "# not fixed\n"})
    assert machine.world.states == [(BOUNDARY, "open"), (UNTESTED, "skipped")]


def test_reply_refuses_what_would_not_count(machine, ids):
    assert machine.run("reply", NUMBER, ids[BOUNDARY], "--skipped", " ").code == 2
    assert machine.run("reply", NUMBER, "F-00000000", "--fixed").code == 2 and not machine.answers
    machine.github.members.clear()
    run = machine.run("reply", NUMBER, ids[BOUNDARY], "--fixed")
    assert run.code == 3 and "Ask a maintainer" in run.stderr


def test_wait_says_that_reviews_are_paused(machine):
    machine.github.comment(AUTHOR, "/codex-review pause")
    listed = machine.report(*FINDINGS, "--wait", code=3)
    assert listed["error"] == "no_review" and "paused" in listed["message"]
