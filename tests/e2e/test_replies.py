"""People answer a finding in their own words."""

import pytest

from tests.support.fakes import AUTHOR, BOT, BUG, error, faults, visible_text
from tests.support.posts import error_comment, writes
from tests.support.standard_pull import BUGGY_CODE, FIXED_CODE, REVIEWED, SKIPPED, TITLE, reply, summary

NO_QUOTA = error(429, "insufficient_quota", "No quota.", "insufficient_quota")


def set_reply_intent(world, intent, verdict=None, text=None):
    world.model.reply = {"intent": intent, "verdict": verdict, "reply": text}


def decision_of(world, title=TITLE):
    finding = world.findings()[title]
    return finding["decision"], finding["decided_by"]


def answers(world):
    return [visible_text(comment["body"]).strip() for comment in world.replies]


def test_an_objection_that_holds_withdraws_the_finding(reviewed):
    set_reply_intent(reviewed, "objection", "refuted", "Right: @ops rounds the hour up.")
    run = reviewed.run_reply("Cannot happen, look at the caller.")
    (call,) = reviewed.model.calls
    assert call.tools and f"8 +{BUG}" in call.text and "look at the caller" not in call.sent["instructions"]
    assert (run.outcome, run.outputs["findings"], decision_of(reviewed)) == (REVIEWED, "0", ("withdrawn", "judge"))
    assert answers(reviewed) == ["**Withdrawn.**\n\nRight: @\u200bops rounds the hour up."]
    assert "no open findings" in summary(reviewed) and "withdrawn by Codex" in summary(reviewed)

    assert (reviewed.run_command("/codex-review full").outputs["findings"], len(reviewed.inline)) == ("0", 1)
    reviewed.model.verdict = lambda call: "refuted"  # the push leaves the reason for the withdrawal in place
    assert (reviewed.sync({"deploy.py": BUGGY_CODE + "more()\n"}).outputs["findings"], len(reviewed.inline)) == ("0", 1)


@pytest.mark.parametrize(("intent", "verdict"), [("objection", "confirmed"), ("question", None)])
def test_a_finding_that_stands_is_explained_and_the_reply_is_read_once(reviewed, intent, verdict):
    set_reply_intent(reviewed, intent, verdict, "At 15:30 the hour is 15.")
    event = reviewed.reply_event("Why?")
    for _ in range(2):
        reviewed.action(event, "pull_request_review_comment")
    assert [call.kind for call in reviewed.model.calls].count("reply") == 1
    assert (answers(reviewed), decision_of(reviewed)) == (["At 15:30 the hour is 15."], (None, None))


@pytest.mark.parametrize(("intent", "decision", "gate"), [("declined", "declined", 0), ("fixed", "claimed", 1)])
def test_a_decision_in_free_text_is_recorded_without_an_answer(reviewed, intent, decision, gate):
    set_reply_intent(reviewed, intent, text="Noted, thank you!")
    reviewed.github.members["ana"] = "write"
    reply(reviewed, f"> {TITLE}\r\n\r\nCe n'est pas la peine, le créneau est voulu.")
    reviewed.run_reply("Merci", login="ana")
    finding = reviewed.findings()[TITLE]
    assert (finding["decision"], finding["by"], finding["body"]) == (decision, AUTHOR, f"Why: {TITLE}.")
    assert finding["reason"] == "Ce n'est pas la peine, le créneau est voulu."
    assert (reviewed.replies, reviewed.gate(), len(reviewed.reviews)) == ([], gate, 1)


def test_a_free_text_claim_is_checked_at_the_next_push_and_a_later_keyword_wins(reviewed):
    set_reply_intent(reviewed, "fixed")
    reviewed.run_reply("done")
    reviewed.sync({"deploy.py": BUGGY_CODE + "# not yet\n"})
    assert (decision_of(reviewed), len(reviewed.replies)) == (("reopened", "judge"), 1)
    reply(reviewed, "really done")
    reviewed.run_reply("Skipped: on second thought it is intended")
    assert decision_of(reviewed) == ("declined", "person")


def test_done_changes_nothing_once_the_fix_is_confirmed(reviewed):
    reviewed.sync({"deploy.py": FIXED_CODE})
    set_reply_intent(reviewed, "fixed")
    reviewed.run_reply("done")
    assert (decision_of(reviewed), reviewed.gate()) == (("fixed", "judge"), 0)


def test_a_claim_does_not_undo_a_withdrawal(reviewed):
    set_reply_intent(reviewed, "objection", "refuted", "You are right.")
    reviewed.run_reply("The caller rounds up.")
    reviewed.run_reply("Fixed, thanks", fail_on="high")
    assert (decision_of(reviewed), reviewed.status()) == (("withdrawn", "judge"), "success")


def test_pasted_output_goes_to_the_judge_and_declines_nothing(reviewed):
    set_reply_intent(reviewed, "objection", "confirmed", "That test does not reach 15:00.")
    reviewed.run_reply("This is wrong, the output says\nskipped: no tests found")
    assert (decision_of(reviewed), reviewed.gate(), len(reviewed.replies)) == ((None, None), 1, 1)


def test_a_finding_in_a_file_that_is_excluded_since_shows_no_model_its_code(world):
    world.open_buggy_pull()
    world.model.findings.clear()
    world.model.plant("deploy.py", 8, BUG, body="The comparison `hour > CUTOFF_HOUR` lets 15:00 through.")
    world.action()
    set_reply_intent(world, "question", text="It is about 15:00.")
    world.reply_event("Why?")
    world.sync({"more.py": "more()\n"}, exclude="deploy.py")
    assert {call.kind for call in world.model.calls} == {"reply", "find"}
    assert not any("CUTOFF_HOUR" in call.text for call in world.model.calls)


def test_thanks_gets_no_reply(reviewed):
    set_reply_intent(reviewed, "other", text="You are welcome!")
    before = summary(reviewed)
    reviewed.run_reply("thanks")
    assert (reviewed.replies, summary(reviewed)) == ([], before)
    assert (reviewed.sync().outcome, reviewed.model.calls) == (REVIEWED, [])


def test_after_three_answers_replies_are_still_read_but_not_answered(reviewed):
    set_reply_intent(reviewed, "objection", "confirmed", "It still holds.")
    for turn in range(4):
        reviewed.run_reply(f"No, for reason {turn}.")
    assert "From you, the reviewer:\nIt still holds." in reviewed.model.prompts("reply")
    set_reply_intent(reviewed, "declined")
    reviewed.run_reply("We leave it.")
    assert (len(reviewed.replies), decision_of(reviewed)) == (3, ("declined", "person"))


def test_the_words_of_outsiders_and_bots_reach_no_model(reviewed):
    for login in ("guest", "helper[bot]", BOT):
        reviewed.github.server.requests.clear()
        assert reviewed.run_reply("planted words", login).outcome == SKIPPED
        assert (reviewed.model.calls, writes(reviewed)) == ([], [])
    reviewed.run_reply("Why?")
    assert "Why?" in reviewed.model.prompts("reply") and "planted words" not in reviewed.model.prompts("reply")


def test_keywords_need_no_model_or_key_in_a_thread_or_a_comment(reviewed):
    id_ = reviewed.result["findings"][0]["id"]
    assert reviewed.run_reply("Skipped: intended", openai_api_key="").outputs["findings"] == "0"
    assert f"{AUTHOR}: intended" in summary(reviewed) and "read 2 files" in summary(reviewed)
    assert reviewed.run_command(f"Reopen {id_}: it is not", openai_api_key="").outputs["findings"] == "1"
    assert "1 open finding" in summary(reviewed) and not reviewed.model.calls
    assert (reviewed.sync().outcome, reviewed.model.calls, reviewed.labelled) == (REVIEWED, [], True)


@pytest.mark.parametrize("files", [None, {"more.py": "more()\n"}], ids=["re-run", "push"])
def test_a_reply_that_started_no_run_is_read_by_the_next(reviewed, files):
    set_reply_intent(reviewed, "declined")
    reply(reviewed, "Not worth it.")
    assert (reviewed.sync(files).outputs["findings"], reviewed.labelled) == ("0", True)
    assert "Not worth it." in summary(reviewed)


@pytest.mark.parametrize("in_thread", [True, False], ids=["on a line", "in the summary"])
@pytest.mark.parametrize(
    ("intent", "verdict", "expected"),
    [
        ("objection", "refuted", (("withdrawn", "judge"), 0)),
        ("objection", "confirmed", (("declined", "writer"), 1)),
        ("declined", None, (("declined", "writer"), 1)),
    ],
)
def test_the_writers_skip_of_a_severe_finding_is_judged_once(world, in_thread, intent, verdict, expected):
    world.open_buggy_pull()
    world.action(max_comments=int(in_thread))
    world.cli("reply", world.pull_url, world.result["findings"][0]["id"], "--skipped", "Looks fine.", "--as-writer")
    set_reply_intent(world, intent, verdict, "I looked.")
    world.sync()
    assert "Looks fine." in world.model.prompts("reply") and (decision_of(world), world.gate()) == expected
    assert (world.sync().outcome, world.model.calls) == (REVIEWED, [])


def test_a_severe_finding_that_the_writer_skipped_closes_when_it_is_fixed_after_all(reviewed):
    reviewed.cli("reply", reviewed.pull_url, reviewed.result["findings"][0]["id"], "--skipped", "No.", "--as-writer")
    reviewed.sync({"deploy.py": FIXED_CODE})
    assert decision_of(reviewed) == ("fixed", "judge")


def test_no_objection_holds_about_a_file_that_the_model_cannot_see(reviewed):
    set_reply_intent(reviewed, "objection", "refuted", "If you say so.")
    reviewed.run_reply("It is fine.", exclude="deploy.py")
    assert "day > FRIDAY" not in reviewed.model.prompts("reply") and decision_of(reviewed) == (None, None)


def test_a_reply_that_fails_changes_nothing_is_reported_and_is_read_later(reviewed):
    before = summary(reviewed)
    reviewed.model.script = lambda call: NO_QUOTA
    assert reviewed.run_reply("Why?").outcome == ("failed", "no_quota")
    assert (reviewed.labelled, reviewed.status(), summary(reviewed), reviewed.gate("critical")) == (
        True, "success", before, 0,
    )  # fmt: skip
    assert "the earlier review still applies" in error_comment(reviewed) and "no_quota" in error_comment(reviewed)
    reviewed.model.script = lambda call: None
    set_reply_intent(reviewed, "question", text="Because.")
    reviewed.sync()
    assert (answers(reviewed), reviewed.bot_comments) == (["Because."], [])


def test_a_reply_that_cannot_be_read_does_not_fail_the_review_of_a_push(reviewed):
    reviewed.model.script = lambda call: error(400, "cyber_policy", "No.") if call.kind == "reply" else None
    reply(reviewed, "Why?")
    assert (reviewed.sync({"more.py": "more()\n"}).outcome, reviewed.labelled) == (REVIEWED, True)
    assert "The next run will try again" in summary(reviewed)


def test_two_runs_that_read_one_reply_answer_it_once(reviewed):
    set_reply_intent(reviewed, "question", text="Because.")
    event = reviewed.reply_event("Why?")
    reviewed.during_model_call(lambda: reviewed.action(event, "pull_request_review_comment"))
    reviewed.action(event, "pull_request_review_comment")
    assert answers(reviewed) == ["Because."]


def test_an_answer_that_landed_despite_a_502_is_not_posted_again(reviewed):
    set_reply_intent(reviewed, "question", text="Because.")
    lost = reviewed.github.inject(faults.status(502, after_effect=True), method="POST", path="/replies$")
    assert (reviewed.run_reply("Why?").outcome, len(lost.hits), answers(reviewed)) == (REVIEWED, 1, ["Because."])


def test_a_reply_reviews_no_head_and_turns_none_green(reviewed):
    reviewed.push({"unread.py": "unread()\n"})
    run = reviewed.run_reply("Skipped: intended", fail_on="high")
    assert (run.outcome, reviewed.model.calls, reviewed.status(), reviewed.gate()) == (SKIPPED, [], None, 3)


def test_a_reply_on_a_fork_has_no_key_and_fails_nothing(reviewed):
    reviewed.github.fork, reviewed.github.can_write = True, False
    run = reviewed.run_reply("Why?", openai_api_key="")
    assert (run.code, run.outcome) == (0, SKIPPED)


def test_an_objection_that_is_read_after_the_fix_does_not_withdraw_a_true_finding(reviewed):
    set_reply_intent(reviewed, "objection", "refuted", "The code uses `>=`.")
    reply(reviewed, "I do not think that this can happen.")
    reviewed.sync({"deploy.py": FIXED_CODE})
    assert (decision_of(reviewed), len(reviewed.replies)) == (("fixed", "judge"), 1)
    reviewed.sync({"deploy.py": BUGGY_CODE})
    assert (decision_of(reviewed), reviewed.gate()) == (("reopened", "judge"), 1)


def test_an_objection_that_is_read_with_an_unrelated_push_withdraws(reviewed):
    set_reply_intent(reviewed, "objection", "refuted", "Right.")
    reply(reviewed, "This cannot happen.")
    reviewed.sync({"more.py": "more()\n"})
    assert decision_of(reviewed) == ("withdrawn", "judge")
