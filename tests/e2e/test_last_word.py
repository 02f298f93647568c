"""`ship --merge` does not merge over what a maintainer said about a finding, and says how to go on."""

import re

import pytest

from tests.support.desk import BOUNDARY, ISSUE, SHIP, UNTESTED, Desk
from tests.support.standins import AUTHOR, BOT

pytestmark = pytest.mark.slow
OBJECTION = "No, 15:00 must be blocked. Do not merge this."
ANSWERED = {"intent": "objection", "verdict": "confirmed", "reply": "See line 8."}
PASSED_OVER = {"intent": "other", "verdict": None, "reply": None}
WITHDRAWN = {"intent": "objection", "verdict": "refuted", "reply": "Right."}
DECLINED = {"intent": "declined", "verdict": None, "reply": None}


@pytest.fixture
def desk(world):
    with Desk(world) as desk:
        desk.hub.members["lead"] = "maintain"
        desk.clone()
        yield desk


def skipped_by_the_writer(desk):
    """A medium finding, which passes the gate like that."""
    desk.plant("medium", None)
    desk.fixes({}, {BOUNDARY: "15:00 is meant to be allowed."})
    desk.report("ship", ISSUE)


def say(desk, words, understood, login="lead"):
    desk.world.model.reply = understood
    desk.world.say(words, login)


def do_as_told(desk, message):
    assert desk.run(*re.search("`codex-review (reply .*?)`", message)[1].split()).code == 0


@pytest.mark.parametrize(
    ("understood", "resolver"), [(ANSWERED, None), (PASSED_OVER, BOT), (ANSWERED, AUTHOR), (None, "lead")]
)
def test_a_late_objection_stops_it_whoever_replied_or_resolved(desk, understood, resolver):
    skipped_by_the_writer(desk)
    say(desk, "The caller rounds up.", WITHDRAWN, AUTHOR)
    if resolver:
        desk.hub.resolve(resolver, desk.world.inline[0])
    if understood:
        say(desk, OBJECTION, understood)
    else:
        desk.hub.reply_to("lead", desk.world.inline[0], f"{OBJECTION}\n\n> {desk.answers[0]}")
    desk.hub.reply_to(AUTHOR, desk.world.inline[0], "Thanks")
    (objection,) = (post for post in desk.hub.review_comments if OBJECTION in post["body"])
    message = desk.stopped()
    assert objection["html_url"] in message
    do_as_told(desk, message)
    assert desk.ship()["merged"]


def test_each_objection_to_a_confirmed_fix_takes_a_persons_answer_of_its_own(desk):
    desk.report("ship", ISSUE)
    assert desk.hub.resolved
    for _ in range(2):
        desk.hub.reply_to("lead", desk.world.inline[0], "Thanks, but mind the time zone.")
        desk.run("reply", 7, desk.world.findings()[BOUNDARY]["id"], "--fixed", "--as-writer")
        do_as_told(desk, desk.stopped())
    report = desk.ship()
    assert report["merged"] and report["rounds"][0]["findings"][0]["decision"] == "fixed"


def test_a_remark_that_was_answered_ends_when_a_maintainer_resolves_its_thread(desk):
    skipped_by_the_writer(desk)
    thread = desk.world.inline[0]
    desk.hub.reply_to("lead", thread, "Which caller relies on that?")
    desk.run("reply", 7, desk.world.findings()[BOUNDARY]["id"], "--skipped", "The scheduler does.", "--as-writer")
    assert "last word" in desk.stopped()
    desk.hub.resolve("lead", thread)
    assert desk.ship()["merged"]


def test_a_review_under_a_maintainers_token_resolves_no_thread_over_an_objection(desk):
    desk.plant("high", None)
    desk.world.model.reply = PASSED_OVER
    desk.hub.on_push = lambda: None
    desk.during("fix", lambda: desk.hub.reply_to("lead", desk.hub.review_comments[0], OBJECTION))
    run = desk.run(*SHIP, "--review-here", "--engine", "openai")
    assert (run.code, bool(desk.hub.resolved)) == (1, False)
    assert "last word" in run.stdout + run.stderr


def test_courtesies_and_outsiders_stop_nothing(desk):
    desk.report("ship", ISSUE)
    desk.hub.resolved.clear()
    for words in ("Thanks!", "> Fixed in 1a2b3c4\r\n\r\nGood catch, thank you 👍🏽", "LGTM"):
        desk.hub.reply_to("lead", desk.world.inline[0], words)
    desk.hub.reply_to("guest", desk.world.inline[0], OBJECTION)
    assert desk.ship()["merged"] and desk.hub.resolved


@pytest.mark.parametrize("understood", [DECLINED, WITHDRAWN])
def test_own_words_that_led_to_a_decision_stop_nothing(desk, understood):
    skipped_by_the_writer(desk)
    say(desk, "We leave it: the caller rounds up.", understood)
    assert desk.ship()["merged"]


def test_an_answer_in_a_comment_counts_for_a_finding_with_or_without_a_thread(desk):
    desk.report("ship", ISSUE)
    ids = {title: finding["id"] for title, finding in desk.world.findings().items()}
    desk.hub.reply_to("lead", desk.world.inline[0], OBJECTION)
    desk.hub.comment("lead", f"Fixed {ids[BOUNDARY]}\nReopen {ids[UNTESTED]}: it needs that test")
    message = desk.stopped()
    assert ids[UNTESTED] in message and ids[BOUNDARY] not in message
    do_as_told(desk, message)
    assert desk.ship()["merged"]
