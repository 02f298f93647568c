"""`/codex-review pause`, `resume`, `waive` and `help`."""

import pytest

from tests.support.fakes import AUTHOR, faults, module, visible_text
from tests.support.posts import writes
from tests.support.standard_pull import REVIEWED, SKIPPED

NO_KEY = {"openai_api_key": ""}


@pytest.mark.parametrize("word", ["", "full", "pause", "resume", "waive The provider is down.", "help"])
def test_a_command_is_acknowledged_but_an_outsiders_is_ignored(reviewed, word):
    reviewed.github.server.requests.clear()
    run = reviewed.action(reviewed.comment_event(f"/codex-review {word}", "guest"), "issue_comment")
    assert (run.outcome, writes(reviewed)) == (SKIPPED, [])
    event = reviewed.comment_event(f"/codex-review {word}")
    assert reviewed.action(event, "issue_comment").code == 0
    assert reviewed.github.reactions == [(event["comment"]["id"], "eyes")]


def test_while_paused_a_push_only_takes_the_label_off_and_sets_the_status(reviewed):
    reviewed.run_command("/Codex-Review  PAUSE.")
    reviewed.github.comment("guest", "/codex-review resume")
    reviewed.github.server.requests.clear()
    run = reviewed.sync({"more.py": "more()\n"})
    assert (run.outcome, reviewed.model.calls, reviewed.status()) == (SKIPPED, [], "pending")
    assert writes(reviewed) == [("DELETE", "reviewed_by_codex"), ("POST", reviewed.github.head)]
    assert "/codex-review resume" in run.summary
    assert (reviewed.run_command("/codex-review resume").outcome, reviewed.files_read) == (REVIEWED, ["more.py"])
    assert reviewed.sync({"later.py": "later()\n"}).outcome == REVIEWED


def test_an_outsider_cannot_pause(reviewed):
    reviewed.github.comment("guest", "/codex-review pause")
    assert reviewed.sync({"more.py": "more()\n"}).outcome == REVIEWED


@pytest.mark.parametrize("word", ["help", "puase", "waive"])
def test_help_and_invalid_commands_get_the_command_list_once(reviewed, word):
    event = reviewed.comment_event(f"/codex-review {word}")
    for _ in range(2):
        reviewed.action(event, "issue_comment", **NO_KEY)
    (listed,) = reviewed.bot_comments
    assert all(text in listed["body"] for text in ("/codex-review waive REASON", "Skipped: REASON"))
    assert ("nothing was done" in listed["body"]) == (word != "help")
    assert reviewed.sync().outputs["findings"] == "1"  # its examples are nobody's answer


def test_a_comment_with_a_misspelled_keyword_is_read_as_a_reply(reviewed):
    (finding,) = reviewed.findings().values()
    reviewed.model.reply = {"intent": "declined", "verdict": None, "reply": None}
    reviewed.run_command(f"Skip {finding['id']}: by design")
    assert ("by design" in reviewed.model.prompts("reply"), reviewed.gate()) == (True, 0)


def test_a_waiver_that_fails_says_why_beside_the_error_comment_of_the_outage(world):
    world.open_buggy_pull()
    world.github.can_set_status = False
    world.action(**NO_KEY)
    run = world.run_command("/codex-review waive Outage", **NO_KEY)
    outage, answer = world.bot_comments
    assert run.outcome == ("failed", "github_permission")
    assert "missing_key" in outage["body"] and "statuses: write" in answer["body"]


def test_a_pause_holds_though_github_cannot_be_read_at_the_time(reviewed):
    reviewed.github.inject(faults.status(500), path="graphql", times=float("inf"))
    assert reviewed.run_command("/codex-review pause").outcome == SKIPPED
    reviewed.clear_faults()
    assert reviewed.sync({"more.py": "more()\n"}).outcome == SKIPPED


def test_a_waiver_only_turns_the_status_of_one_commit_green(world):
    world.open_buggy_pull()
    world.action(**NO_KEY)
    assert world.status() == "error"
    world.run_command(f"/codex-review waive: Outage 🔥 @ops {'x' * 200}", **NO_KEY)
    assert (world.status(), world.labelled, world.gate()) == ("success", False, 3)
    assert world.github.statuses[-1]["description"].startswith(f"Waived by {AUTHOR}: Outage")
    assert "@ops" not in world.posted
    world.sync(**NO_KEY)
    assert world.status() == "success"
    world.sync({"more.py": "more()\n"}, **NO_KEY)
    assert world.status() == "error"


def test_a_waiver_overrides_a_blocking_finding(reviewed):
    reviewed.sync(fail_on="high")
    assert reviewed.status() == "failure"
    reviewed.run_command("/codex-review waive Hotfix.", fail_on="high")
    reviewed.run_reply("Fixed", fail_on="high")
    assert (reviewed.status(), reviewed.gate()) == ("success", 1)


@pytest.mark.parametrize("has_run", [False, True], ids=["a push", "a push and its notice"])
def test_a_waiver_is_refused_when_the_head_has_moved_and_a_re_run_does_not_revive_it(world, has_run):
    world.open_buggy_pull()
    world.action(**NO_KEY)
    event = world.comment_event("/codex-review waive Outage.")
    world.push({"slipped_in.py": "unread()\n"})
    if has_run:
        world.sync(**NO_KEY)
    for _ in range(2):
        world.action(event, "issue_comment", **NO_KEY)
    assert world.status() != "success"
    assert sum("Not waived" in visible_text(comment["body"]) for comment in world.bot_comments) == 1


def test_an_answer_that_updates_the_summary_first_does_not_void_a_waiver(reviewed):
    event = reviewed.comment_event("/codex-review waive Hotfix.")
    reviewed.run_reply("Fixed", fail_on="high")
    reviewed.action(event, "issue_comment", fail_on="high")
    assert reviewed.status() == "success"


def test_re_runs_of_a_full_review_finish_it(world):
    world.open_pull({}, {f"m{n}.py": module(f"m{n}", 900) for n in range(6)})
    world.action()
    event = world.comment_event("/codex-review full")
    runs = [world.action(event, "issue_comment", attempt=attempt, token_budget=70_000) for attempt in (1, 2)]
    assert [run.outputs["status"] for run in runs] == ["incomplete", "reviewed"]
