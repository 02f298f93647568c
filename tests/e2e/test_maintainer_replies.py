"""A maintainer's comment stops a merge until it is cleared, and the message says how to clear it."""

import re

import pytest

from tests.support.author_machine import BOUNDARY, ISSUE, SHIP, UNTESTED
from tests.support.fakes import AUTHOR, BOT, NUMBER

pytestmark = pytest.mark.slow
OBJECTION = "No, 15:00 must be blocked. Do not merge this."
PASSED_OVER = {"intent": "other", "verdict": None, "reply": None}
WITHDRAWN = {"intent": "objection", "verdict": "refuted", "reply": "Right."}


@pytest.fixture
def machine(machine):
    machine.github.members["lead"] = "maintain"
    machine.clone()
    return machine


def ship_with_a_skipped_finding(machine):
    """The writer skips a medium finding, which does not block merging. Returns its thread."""
    machine.plant("medium", None)
    machine.script_fix({}, {BOUNDARY: "15:00 is meant to be allowed."})
    machine.report("ship", ISSUE)
    return machine.world.inline[0]


def merge_blocker(machine):
    message = machine.report("merge", NUMBER, code=1)["message"]
    assert not machine.github.merged
    return message


def run_suggested_command(machine, message):
    assert machine.run(*re.search("`codex-review (reply .*?)`", message)[1].split()).code == 0


def test_every_comment_stops_the_merge_until_it_is_cleared_in_its_own_way(machine):
    hub = machine.github
    thread = ship_with_a_skipped_finding(machine)
    hub.members["second"] = "admin"
    hub.add_review("second", "Fine so far.", "APPROVE", None, [])
    on_the_pull = hub.comment("lead", "> The summary\r\n\r\nThanks")
    review = hub.add_review("second", "Wait for the release.", "COMMENT", None, [])
    on_the_finding = hub.reply_to("lead", thread, OBJECTION)
    hub.add_review("lead", "", "COMMENT", None, [{"path": "deploy.py", "line": 8, "body": "Why not UTC?"}])
    own_thread = hub.review_comments[-1]

    hub.resolve("guest", own_thread)
    hub.resolve(BOT, thread)
    hub.add_review(AUTHOR, "", "APPROVE", None, [])
    machine.run("reply", NUMBER, machine.world.findings()[BOUNDARY]["id"], "--skipped", "No.", "--as-writer")
    message = merge_blocker(machine)
    assert all(post["html_url"] in message for post in (on_the_pull, review, on_the_finding, own_thread))
    assert 'lead wrote "Thanks"' in message and "can hide it. An approval by second also clears it" in message

    hub.hide(on_the_pull)
    hub.add_review("second", "Go ahead.", "APPROVE", None, [])
    hub.resolve(AUTHOR, own_thread)
    message = merge_blocker(machine)
    assert message.count(" wrote ") == 1 and OBJECTION in message
    run_suggested_command(machine, message)
    assert machine.report("merge", NUMBER)["merged"]


def test_commands_keywords_approvals_and_outsiders_do_not_stop_the_merge(machine):
    hub = machine.github
    thread = ship_with_a_skipped_finding(machine)
    hub.add_review("lead", "Looks good.", "APPROVE", None, [])
    hub.reply_to("lead", thread, "Skipped: the caller rounds up.")
    hub.comment("lead", " /codex-review help")
    hub.comment("guest", OBJECTION)
    hub.add_review("lead", OBJECTION, None, None, [])  # pending
    assert machine.ship()["merged"]


def test_a_keyword_further_down_does_not_excuse_the_text_above_it(machine):
    thread = ship_with_a_skipped_finding(machine)
    machine.github.reply_to("lead", thread, "> Boundary\r\n\r\n**Skipped:** the caller rounds up.")
    machine.github.comment("lead", f"{OBJECTION}\r\n\r\n- Fixed: the typo\r\n- Still broken: holidays")
    message = merge_blocker(machine)
    assert OBJECTION in message and message.count(" wrote ") == 1


def test_a_comment_that_was_drafted_before_an_answer_and_published_after_it_still_stops_the_merge(machine):
    hub = machine.github
    thread = ship_with_a_skipped_finding(machine)
    drafted = hub.reply_to("lead", thread, OBJECTION)
    hub.reply_to(AUTHOR, thread, "Skipped: the caller rounds up.")
    drafted["published_at"] = hub.now()
    assert OBJECTION in merge_blocker(machine)


def test_a_thread_that_we_resolved_with_a_maintainers_token_clears_no_later_comment(machine):
    machine.report("ship", ISSUE)
    assert machine.world.inline[0]["resolved_by"] == AUTHOR
    for _ in range(2):
        machine.github.reply_to("lead", machine.world.inline[0], "Thanks, but mind the time zone.")
        run_suggested_command(machine, machine.merge_blocker())
    report = machine.ship()
    assert report["merged"] and report["rounds"][0]["findings"][0]["decision"] == "fixed"


@pytest.mark.parametrize("understood", [PASSED_OVER, WITHDRAWN])
def test_a_review_under_a_maintainers_token_resolves_no_thread_over_a_comment(machine, understood):
    machine.plant("high", None)
    machine.world.model.reply = understood
    machine.github.on_push = lambda: None
    machine.during("fix", lambda: machine.github.reply_to("lead", machine.github.review_comments[0], OBJECTION))
    run = machine.run(*SHIP, "--review-here", "--engine", "openai")
    assert (run.code, bool(machine.github.resolved)) == (1, False) and OBJECTION in run.stdout


def test_an_answer_in_a_comment_counts_for_a_finding_with_or_without_a_thread(machine):
    machine.report("ship", ISSUE)
    ids = {title: finding["id"] for title, finding in machine.world.findings().items()}
    machine.github.reply_to("lead", machine.world.inline[0], OBJECTION)
    machine.github.comment("lead", f"Fixed {ids[BOUNDARY]}")
    machine.github.comment("lead", f"Reopen {ids[UNTESTED]}: it needs that test")
    message = machine.merge_blocker()
    assert ids[UNTESTED] in message and ids[BOUNDARY] not in message
    run_suggested_command(machine, message)
    assert machine.ship()["merged"]
