"""Every finding and every note reaches the reader, with its text."""

import json

import pytest

from tests.support.decisions import first_review, reply_in_thread, unrelated_edit
from tests.support.fakes import BOT, BUG, Reply, answer, faults, module, visible_text
from tests.support.standard_pull import BUGGY_CODE, REVIEWED, TITLE

WORSE = "Anyone can lift the freeze"
HALF_AN_EMOJI = "\ud83d"


@pytest.mark.parametrize("category", ["bug", "security"])
@pytest.mark.parametrize("reply", [None, "Skipped: it is rare.", "Fixed"], ids=["open", "declined", "claimed"])
def test_a_worse_finding_on_the_line_of_an_older_one_is_reported(world, reply, category):
    world.open_pull({}, {"deploy.py": BUGGY_CODE})
    world.model.plant("deploy.py", 8, BUG, severity="medium")
    world.action()
    if reply:
        reply_in_thread(world, reply)
    world.model.plant("deploy.py", 8, BUG, WORSE, severity="critical", category=category)
    world.sync(unrelated_edit())
    assert world.findings()[WORSE]["state"] == "open" and f"Why: {WORSE}." in world.posted
    assert world.gate("critical") == 1


def test_a_worse_finding_is_reported_although_its_title_and_line_are_those_of_a_declined_one(world):
    world.open_pull({}, {"deploy.py": BUGGY_CODE})
    world.model.plant("deploy.py", 8, BUG, severity="low")
    world.action()
    reply_in_thread(world, "Skipped: too small to matter.")
    world.model.findings[0][1]["severity"] = "critical"
    world.sync(unrelated_edit())
    fates = {(finding["severity"], finding["state"]) for finding in world.result["findings"]}
    assert (fates, world.gate("critical")) == ({("low", "skipped"), ("critical", "open")}, 1)


def test_a_small_finding_hides_no_worse_one_in_the_same_answer(world):
    world.open_pull({}, {"deploy.py": BUGGY_CODE})
    world.model.plant("deploy.py", 8, BUG, severity="low")
    world.model.plant("deploy.py", 8, BUG, WORSE, severity="critical")
    world.action()
    assert world.findings()[WORSE]["severity"] == "critical"


@pytest.mark.parametrize(("path", "line"), [("deploy.py", 10), ("other.py", 1)], ids=["same file", "another file"])
def test_an_old_title_does_not_hide_a_fault_at_another_place(world, path, line):
    first_review(world)
    reply_in_thread(world, "Skipped: on purpose here.")
    faulty = "LAST_DAY = len(DAYS)"
    world.model.plant(path, line, faulty)
    world.sync({path: f"{BUGGY_CODE}\n{faulty}\n" if path == "deploy.py" else f"{faulty}\n"})
    assert world.places == [("deploy.py", 8), (path, line)]
    assert world.states == [(TITLE, "open"), (TITLE, "skipped")]


@pytest.mark.parametrize("second_title", ["Input is evaluated", "The footer runs as code"])
@pytest.mark.parametrize("gap", [0, 20])
def test_two_places_with_one_partial_quote_are_both_reported(world, second_title, gap):
    world.open_pull({}, {"page.py": f"header = eval(text)\n{module('between', gap)}footer = [eval(text), 1]\n"})
    world.model.plant("page.py", 1, "eval(text)", "Input is evaluated")
    world.model.plant("page.py", gap + 2, "eval(text)", second_title)
    world.action()
    assert world.places == [("page.py", 1), ("page.py", gap + 2)]
    assert len({finding["id"] for finding in world.result["findings"]}) == 2


def test_each_of_150_long_findings_keeps_its_text_through_later_pushes(world):
    files = {f"part{number}.py": module(f"part{number}", 10) for number in range(15)}
    world.open_pull({}, files)
    bodies = {}
    for path, text in files.items():
        for line, code in enumerate(text.splitlines(), 1):
            title = f"Value {line} of {path} overflows"
            bodies[title] = f"{title}. " + "It wraps around, and the sum turns negative. " * 24 + "Widen it."
            world.model.plant(path, line, code, title, body=bodies[title])
    assert world.action().outcome == REVIEWED
    world.model.plant("last.py", 1, "broken()", "One more")
    assert world.sync({"other.py": "other = 1\n"}).outcome == REVIEWED
    assert world.sync({"last.py": "broken()\n"}).outcome == REVIEWED
    listed = {title: finding["body"] for title, finding in world.findings().items()}
    assert listed == bodies | {"One more": "Why: One more."}
    shown = world.posted
    assert [title for title, body in bodies.items() if body not in shown] == []


def test_every_note_reaches_the_reader(world):
    folders = [f"team{letter}" for letter in "abcdefghi"]
    damaged_rules = {f"{folder}/AGENTS.md": f"Prüfe {folder}.".encode("latin-1") for folder in folders}
    world.open_pull(damaged_rules, {f"{folder}/code.py": f"{folder} = 1\n" for folder in folders})
    world.github.body = "Fixes #404"
    world.model.plant("teama/code.py", 1, "teama = 1", severity="low")
    run = world.action(min_severity="high")
    in_terminal = world.cli("pr", world.pull_url, "--min-severity", "high").stdout
    for place in (world.posted, run.summary, in_terminal, "\n".join(world.result["notes"])):
        told = [*(f"{folder}/AGENTS.md" for folder in folders), "404", "1 finding below"]
        assert [words for words in told if words not in " ".join(place.split())] == []


@pytest.mark.parametrize("status", [422, 502])
def test_a_review_that_github_stored_without_its_comments_is_completed(world, status):
    world.open_buggy_pull()

    def store_only_the_body(request, _):
        world.github.record_review(BOT, request.json["body"], "COMMENTED", world.github.head)
        return Reply(status, {"message": "Something went wrong"})

    world.github.inject(store_only_the_body, method="POST", path="/reviews$")
    assert (world.action().outcome, world.labelled) == (REVIEWED, True)
    assert world.posted.count(f"Why: {TITLE}.") == 1 and world.posted.count("Summary from the model.") == 1
    assert world.findings()[TITLE]["body"] == f"Why: {TITLE}."


def test_a_run_that_died_after_a_review_without_comments_is_completed_by_the_next(world):
    world.open_buggy_pull()

    def store_only_the_body_and_go_down(request, _):
        world.github.record_review(BOT, request.json["body"], "COMMENTED", world.github.head)
        world.github.inject(faults.status(500), times=float("inf"))
        return Reply(502, {"message": "Bad Gateway"})

    world.github.inject(store_only_the_body_and_go_down, method="POST", path="/reviews$")
    assert world.action().outcome[0] == "failed"
    world.clear_faults()
    assert world.gate("high") != 0
    assert (world.action().outcome, world.labelled) == (REVIEWED, True)
    assert world.posted.count(f"Why: {TITLE}.") == 1


@pytest.mark.parametrize("field", ["title", "body", "suggestion", "quote", "path"])
def test_a_lone_surrogate_in_a_finding_loses_nothing(world, field):
    world.open_buggy_pull(after={"other.py": "broken()\n"})
    world.model.plant("other.py", 1, "broken()", "It is broken", suggestion="mended()")
    world.model.findings[1][1][field] += HALF_AN_EMOJI
    assert (world.action(sarif_path=world.root / "result.sarif").outcome, world.labelled) == (REVIEWED, True)
    assert f"Why: {TITLE}." in world.posted and "Why: It is broken." in world.posted
    assert len(world.findings()) == 2
    run = world.cli("diff", "main...feature")
    assert run.code == 0 and "Why: It is broken." in run.stdout


def test_a_lone_surrogate_in_the_summary_or_a_verdict_loses_nothing(world):
    world.open_buggy_pull()
    finding = world.model.findings[0][1]

    def script(call):
        if call.kind == "find":
            return answer(summary=f"Freezes {HALF_AN_EMOJI} Fridays.", findings=[finding])
        reason = f"It {HALF_AN_EMOJI} holds."
        return answer(verdicts=[{"id": id_, "reason": reason, "verdict": "confirmed"} for id_ in call.findings])

    world.model.script = script
    assert world.action().outcome == REVIEWED
    assert "Fridays." in visible_text(world.reviews[0]["body"]) and world.result["findings"][0]["verified"] is True


def test_the_job_summary_lists_what_was_dropped_as_a_repeat(world):
    first_review(world)
    world.model.plant("deploy.py", 8, BUG, "Fifteen sharp slips through", seen="ATTEMPTS", repeats=TITLE)
    run = world.sync(unrelated_edit())
    assert "Fifteen sharp slips through" in run.summary
    assert "Fifteen sharp" not in world.posted + json.dumps(world.result["findings"])
