"""Posting a review: nothing is lost or doubled, whatever GitHub accepts."""

import re

import pytest

from tests.support.fakes import ACTION_TOKEN, BOT, KEY, Reply, answer, faults, module, visible_text
from tests.support.posts import error_comment
from tests.support.standard_pull import REVIEWED, TITLE

ALWAYS = float("inf")


def test_a_pending_review_is_explained_and_left_alone(world):
    head = world.open_buggy_pull()
    pending = world.github.record_review(BOT, "Another workflow's draft", "PENDING", head)
    run = world.action()
    assert (run.outcome, world.labelled, world.github.reviews) == (("failed", "github_permission"), False, [pending])
    assert "Submit or discard the pending review" in error_comment(world)
    assert f"Why: {TITLE}." in run.summary


def test_a_review_that_a_502_left_pending_gets_no_label(world):
    head = world.open_buggy_pull()

    def half_done(request, _):
        world.github.record_review(BOT, request.json["body"], "PENDING", head)
        return Reply(502, {"message": "Server Error"})

    world.github.inject(half_done, method="POST", path="/reviews$")
    assert (world.action().outcome, world.labelled) == (("failed", "github_permission"), False)
    assert "pending review" in error_comment(world)


@pytest.mark.parametrize("reason", ["Path could not be resolved", "was submitted too quickly"])
def test_refused_comments_move_to_the_summary_and_are_remembered(world, reason):
    world.open_buggy_pull()
    refusal = faults.answer(Reply(422, {"message": "Unprocessable Entity", "errors": [reason]}))
    world.github.inject(refusal, method="POST", path="/reviews$", when=lambda r: r.json["comments"], times=ALWAYS)
    assert (world.action().outcome, world.inline) == (REVIEWED, [])
    assert f"Why: {TITLE}." in visible_text(world.reviews[0]["body"])
    world.sync(effort="low")
    assert (world.states, len(world.reviews)) == ([(TITLE, "open")], 1)


def test_a_422_after_the_review_landed_posts_no_second_one(world):
    world.open_buggy_pull()
    world.github.inject(faults.status(422, after_effect=True), method="POST", path="/reviews$")
    assert (world.action().outcome, len(world.reviews), len(world.inline)) == (REVIEWED, 1, 1)


@pytest.mark.parametrize("count", [150, pytest.param(1000, marks=pytest.mark.slow)])
def test_a_flood_loses_no_finding_and_overflows_no_body(world, count):
    source = module("m", count)
    world.open_pull({}, {"m.py": source})
    titles = [f"Fault {n} here: {'<@#> ' * 30}".strip() for n in range(count)]
    for n, (title, text) in enumerate(zip(titles, source.splitlines(), strict=True)):
        severity = "critical" if n == count - 1 else "low"
        world.model.plant("m.py", n + 1, text, title=title, body=f"Reason {n}. {'word ' * 100}", severity=severity)
    run = world.action(verify="false")
    assert (run.outcome, run.outputs["findings"], len(world.inline)) == (REVIEWED, str(count), 25)
    assert ("m.py", count) in world.places
    assert set(re.findall(r"Fault (\d+) here", world.posted)) == set(map(str, range(count)))
    assert set(re.findall(r"Fault (\d+) here", run.summary)) == set(map(str, range(count)))
    assert all(finding["body"].startswith("Reason ") for finding in world.result["findings"])
    assert len(run.summary.encode()) < 2**20
    posts = len(world.reviews)

    for verdict, state in (("confirmed", "open"), ("refuted", "fixed")):
        world.model.verdict = lambda call, verdict=verdict: verdict
        assert world.sync({"m.py": f"{source}# {verdict}\n"}).outcome == REVIEWED
        assert world.states == sorted((title, state) for title in titles)
        assert max(len(post["body"]) for post in (*world.reviews, *world.inline)) < 60_000
    assert (len(world.reviews), len(world.inline), len(world.replies)) == (posts, 25, 25)
    assert (world.sync().outputs["findings"], world.model.calls) == ("0", [])


def test_max_comments_keeps_the_most_severe_on_their_lines(world):
    world.open_pull({}, {"a.py": "one()\ntwo()\nthree()\n"})
    for line, (quote, severity) in enumerate({"one()": "low", "two()": "critical", "three()": "medium"}.items(), 1):
        world.model.plant("a.py", line, quote, title=f"A {severity} fault", severity=severity)
    run = world.action(max_comments=1, min_severity="Medium")
    assert (world.places, run.outputs["findings"]) == ([("a.py", 2)], "2")
    assert "Why: A medium fault." in world.posted
    assert "A low fault" not in world.posted


def test_a_model_that_repeats_a_secret_or_a_command_shows_neither(world):
    world.open_pull({}, {"a.py": "broken()\n"})
    text = f"{KEY} {ACTION_TOKEN}\n::add-mask::x ##[error]y"
    world.model.plant("a.py", 1, "broken()", title=text, body=text, suggestion=text)
    world.model.plant(text, None, text, title="Elsewhere", seen="broken()")
    found = [finding for _, finding in world.model.findings]
    world.model.script = lambda call: answer(summary=text, findings=found) if call.kind == "find" else None
    run = world.action()
    shown = run.log + run.summary + str([world.reviews, world.inline, world.result])
    assert run.outputs["findings"] == "2"
    assert KEY not in shown and ACTION_TOKEN not in shown
    assert not re.search(r"(?m)^\s*::|##\[", run.log)
