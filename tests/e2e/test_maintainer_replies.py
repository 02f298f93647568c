"""`ship --merge` does not merge while a maintainer's reply to a finding is unanswered, and says what to do."""

import re

import pytest

from tests.support.author_machine import BOUNDARY, ISSUE, SHIP, UNTESTED
from tests.support.fakes import AUTHOR, BOT

pytestmark = pytest.mark.slow
OBJECTION = "No, 15:00 must be blocked. Do not merge this."
ANSWERED = {"intent": "objection", "verdict": "confirmed", "reply": "See line 8."}
PASSED_OVER = {"intent": "other", "verdict": None, "reply": None}
WITHDRAWN = {"intent": "objection", "verdict": "refuted", "reply": "Right."}
DECLINED = {"intent": "declined", "verdict": None, "reply": None}


@pytest.fixture
def machine(machine):
    machine.github.members["lead"] = "maintain"
    machine.clone()
    return machine


def skipped_by_the_writer(machine):
    """A medium finding, which passes the gate like that."""
    machine.plant("medium", None)
    machine.script_fix({}, {BOUNDARY: "15:00 is meant to be allowed."})
    machine.report("ship", ISSUE)


def say(machine, words, understood, login="lead"):
    machine.world.model.reply = understood
    machine.world.run_reply(words, login)


def run_suggested_command(machine, message):
    assert machine.run(*re.search("`codex-review (reply .*?)`", message)[1].split()).code == 0


@pytest.mark.parametrize(
    ("understood", "resolver"), [(ANSWERED, None), (PASSED_OVER, BOT), (ANSWERED, AUTHOR), (None, "lead")]
)
def test_a_late_objection_stops_the_merge_whoever_replied_or_resolved(machine, understood, resolver):
    skipped_by_the_writer(machine)
    say(machine, "The caller rounds up.", WITHDRAWN, AUTHOR)
    if resolver:
        machine.github.resolve(resolver, machine.world.inline[0])
    if understood:
        say(machine, OBJECTION, understood)
    else:
        machine.github.reply_to("lead", machine.world.inline[0], f"{OBJECTION}\n\n> {machine.answers[0]}")
    machine.github.reply_to(AUTHOR, machine.world.inline[0], "Thanks")
    (objection,) = (post for post in machine.github.review_comments if OBJECTION in post["body"])
    message = machine.merge_blocker()
    assert objection["html_url"] in message
    run_suggested_command(machine, message)
    assert machine.ship()["merged"]


def test_each_objection_to_a_confirmed_fix_needs_its_own_answer_from_a_person(machine):
    machine.report("ship", ISSUE)
    assert machine.github.resolved
    for _ in range(2):
        machine.github.reply_to("lead", machine.world.inline[0], "Thanks, but mind the time zone.")
        machine.run("reply", 7, machine.world.findings()[BOUNDARY]["id"], "--fixed", "--as-writer")
        run_suggested_command(machine, machine.merge_blocker())
    report = machine.ship()
    assert report["merged"] and report["rounds"][0]["findings"][0]["decision"] == "fixed"


def test_a_remark_that_was_answered_ends_when_a_maintainer_resolves_its_thread(machine):
    skipped_by_the_writer(machine)
    thread = machine.world.inline[0]
    machine.github.reply_to("lead", thread, "Which caller relies on that?")
    machine.run("reply", 7, machine.world.findings()[BOUNDARY]["id"], "--skipped", "The scheduler does.", "--as-writer")
    assert "is waiting for an answer" in machine.merge_blocker()
    machine.github.resolve("lead", thread)
    assert machine.ship()["merged"]


def test_a_review_under_a_maintainers_token_resolves_no_thread_over_an_objection(machine):
    machine.plant("high", None)
    machine.world.model.reply = PASSED_OVER
    machine.github.on_push = lambda: None
    machine.during("fix", lambda: machine.github.reply_to("lead", machine.github.review_comments[0], OBJECTION))
    run = machine.run(*SHIP, "--review-here", "--engine", "openai")
    assert (run.code, bool(machine.github.resolved)) == (1, False)
    assert "is waiting for an answer" in run.stdout + run.stderr


def test_courtesies_and_outsiders_do_not_stop_the_merge(machine):
    machine.report("ship", ISSUE)
    machine.github.resolved.clear()
    for words in ("Thanks!", "> Fixed in 1a2b3c4\r\n\r\nGood catch, thank you 👍🏽", "LGTM"):
        machine.github.reply_to("lead", machine.world.inline[0], words)
    machine.github.reply_to("guest", machine.world.inline[0], OBJECTION)
    assert machine.ship()["merged"] and machine.github.resolved


@pytest.mark.parametrize("understood", [DECLINED, WITHDRAWN])
def test_a_free_text_reply_that_led_to_a_decision_does_not_stop_the_merge(machine, understood):
    skipped_by_the_writer(machine)
    say(machine, "We leave it: the caller rounds up.", understood)
    assert machine.ship()["merged"]


def test_an_answer_in_a_comment_counts_for_a_finding_with_or_without_a_thread(machine):
    machine.report("ship", ISSUE)
    ids = {title: finding["id"] for title, finding in machine.world.findings().items()}
    machine.github.reply_to("lead", machine.world.inline[0], OBJECTION)
    machine.github.comment("lead", f"Fixed {ids[BOUNDARY]}\nReopen {ids[UNTESTED]}: it needs that test")
    message = machine.merge_blocker()
    assert ids[UNTESTED] in message and ids[BOUNDARY] not in message
    run_suggested_command(machine, message)
    assert machine.ship()["merged"]
