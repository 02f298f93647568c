"""Injects each kind of network fault at each request of a run in turn.

After each, the label is true, nothing is posted twice, no secret is shown, and a re-run completes.
"""

import base64
import functools
import re
import signal
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from tests.support.fakes import ACTION_TOKEN, BUG, DEPLOY, KEY, World, faults, is_write, visible_text
from tests.support.standard_pull import TITLE

ALWAYS = float("inf")
ECHO = f"Upstream failed for Bearer {ACTION_TOKEN}"
SECRETS = (KEY, ACTION_TOKEN, base64.b64encode(f"x-access-token:{ACTION_TOKEN}".encode()).decode())
IMPATIENT = {
    "reviewer.github.client.REQUEST_SECONDS": 2,
    "reviewer.changes.fetch._FETCH_SECONDS": 2,
    "reviewer.engines.http.connection._SILENCE_SECONDS": 2,
}


def first_review(world):
    """Each scenario returns what a complete run leaves: the counts of reviews, comments and replies, and the states."""
    world.open_buggy_pull()
    return (1, 1, 0), [(TITLE, "open")]


def follow_up(world):
    """One finding is fixed and another is new."""
    world.open_buggy_pull()
    world.github.can_resolve = True
    world.action()
    world.model.verdicts = {TITLE: "refuted"}
    world.model.plant("new.py", 1, "broken()", title="New fault")
    world.push({"deploy.py": DEPLOY.format(BUG.replace(">", ">=")), "new.py": "broken()\n"})
    return (2, 2, 1), [(TITLE, "fixed"), ("New fault", "open")]


def recovery(world):
    """Nothing is new, so the summary is edited, and an earlier failure's notice goes."""
    world.open_buggy_pull()
    world.action()
    world.sync({"new.py": "fine()\n"}, effort="wrong")
    return (1, 1, 0), [(TITLE, "open")]


def objection(world):
    """A reply withdraws the finding, which changes the summary and the status."""
    world.open_buggy_pull()
    world.github.can_resolve = True
    world.action(fail_on="high")
    world.model.reply = {"intent": "objection", "verdict": "refuted", "reply": "You are right."}
    event = world.reply_event("The caller rounds up.")
    world.sync = lambda: world.action(event, "pull_request_review_comment", fail_on="high")
    return (1, 1, 1), [(TITLE, "skipped")]


def cancel(after_effect):
    def make(world):
        def fault(request, handle):
            if after_effect:
                handle(request)
            world.jobs[-1].send_signal(signal.SIGTERM)
            request.closing.wait()

        return fault

    return make


KINDS = {
    "500 before": lambda _: faults.status(500, ECHO),
    "502 after": lambda _: faults.status(502, ECHO, after_effect=True),
    "403 limit": lambda _: faults.rate_limit(403, 0),
    "429 limit": lambda _: faults.rate_limit(429, 0),
    "html": lambda _: faults.html(),
    "drop before": lambda _: faults.drop(),
    "drop after": lambda _: faults.drop(after_effect=True),
    "hang": lambda _: faults.hang(after_effect=True),
    "sigterm before": cancel(after_effect=False),
    "sigterm after": cancel(after_effect=True),
}


def name_of(request):
    return f"{request.method} {re.sub(r'[0-9a-f]{10,}', '*', request.path)}"


@functools.cache
def requests_of(scenario):
    """Each request of an undisturbed run, as its name and its number among equals: git's overlap the others."""
    with tempfile.TemporaryDirectory() as folder, World(Path(folder)) as world:
        scenario(world)
        logs = world.github.server.requests, world.model.server.requests
        for log in logs:
            log.clear()
        assert world.sync().outcome == ("reviewed", None)
    counts = Counter(name_of(request) for log in logs for request in log)
    assert len(counts) > 5, "the sweep has found nothing to break"
    written = {name_of(request) for request in logs[0] if is_write(request)}
    return [(name, nth, name in written) for name, count in counts.items() for nth in range(1, count + 1)]


def counts(world):
    return len(world.reviews), len(world.inline), len(world.replies)


def play(root, scenario, kind, name, nth, times=1):
    print(f"== {kind}: {name} number {nth}")
    with World(Path(tempfile.mkdtemp(dir=root))) as world:
        complete, states = scenario(world)
        usual = world.constants
        world.constants = usual | (IMPATIENT if kind == "hang" else {})
        server = world.model.server if "/v1/" in name else world.github.server
        injection = server.inject(KINDS[kind](world), nth, when=lambda r: name_of(r) == name, times=times)
        was_labelled = world.labelled
        run = world.sync()
        assert injection.hits
        server.injections.clear()
        world.constants = usual

        if kind.startswith("sigterm"):
            assert (run.code, run.outcome) == (143, ("skipped", None))
        elif times == 1 and (kind, server) != ("403 limit", world.model.server):  # from a model, 403 may be final
            assert (run.code, run.outcome, world.labelled, world.bot_comments) == (0, ("reviewed", None), True, [])
        elif run.code:
            assert run.code == 3 and run.outcome[1] not in (None, "internal")
            assert run.outcome[1] in visible_text(world.bot_comments[0]["body"]) and "What to do" in run.summary
        if world.labelled and was_labelled and times > 1 and name.startswith("DELETE") and "/labels/" in name:
            assert "do not trust it" in world.posted
        elif world.labelled:
            assert counts(world)[:2] == complete[:2] and f"Commit {world.github.head[:7]}" in world.reviews[-1]["body"]
        shown = (
            run.log + run.summary + str([world.result, world.reviews, world.github.review_comments, world.bot_comments])
        )
        assert len(world.bot_comments) <= 1 and "Traceback" not in run.log
        assert not any(secret in shown for secret in SECRETS)

        if world.status() == "success":
            assert counts(world)[:2] == complete[:2]

        assert (world.sync().outcome, world.labelled, world.bot_comments) == (("reviewed", None), True, [])
        assert world.status() == "success"
        unjudged = times > 1 and server is world.model.server and not run.code  # waits for the next push
        if not unjudged:
            assert (counts(world), world.states) == (complete, states)


@pytest.mark.parametrize("kind", ["502 after", "sigterm after"])
def test_a_write_that_took_effect_unseen_is_not_repeated(tmp_path, kind):
    writes = [name for name, _, written in requests_of(follow_up) if written and not name.startswith("DELETE")]
    assert len(writes) == 6
    for name in writes:
        play(tmp_path, follow_up, kind, name, 1)


def test_a_job_cancelled_at_its_first_request_leaves_no_stale_label(tmp_path):
    play(tmp_path, follow_up, "sigterm before", "POST /api/graphql", 1)


def test_an_error_comment_whose_answer_was_lost_is_posted_once(tmp_path):
    with World(tmp_path) as world:
        world.open_buggy_pull()
        lost = world.github.inject(faults.drop(after_effect=True), method="POST", path="/comments$", times=ALWAYS)
        assert world.action(openai_api_key="").outcome == ("failed", "missing_key")
        assert (len(lost.hits), len(world.bot_comments)) == (1, 1)


def test_a_retry_after_past_the_time_limit_fails_at_once(tmp_path):
    with World(tmp_path) as world:
        world.open_buggy_pull()
        limited = world.github.inject(faults.rate_limit(403, 3600), method="POST", path="/reviews$", times=ALWAYS)
        assert (world.action().outcome, len(limited.hits)) == (("failed", "github_unavailable"), 1)
        assert "rate limit" in world.posted


def test_a_review_that_github_refuses_at_every_size_fails(tmp_path):
    with World(tmp_path) as world:
        world.open_buggy_pull()
        world.github.inject(faults.rate_limit(403, 0), method="POST", path="/reviews$", times=ALWAYS)
        assert world.action().outcome == ("failed", "github_unavailable")


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("scenario", [first_review, follow_up, recovery, objection])
def test_one_fault_at_each_request(tmp_path, scenario, kind, record_property):
    cases = [(name, nth) for name, nth, written in requests_of(scenario) if written or scenario is not recovery]
    record_property("cases", len(cases))
    assert any("/statuses/" in name for name, _ in cases)
    for name, nth in cases:
        play(tmp_path, scenario, kind, name, nth)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["500 before", "502 after"])
@pytest.mark.parametrize("scenario", [first_review, follow_up, objection])
def test_a_fault_that_lasts_from_each_request_on(tmp_path, scenario, kind, record_property):
    cases = [(name, nth) for name, nth, written in requests_of(scenario) if written or kind == "500 before"]
    record_property("cases", len(cases))
    assert any("/statuses/" in name for name, _ in cases)
    for name, nth in cases:
        play(tmp_path, scenario, kind, name, nth, ALWAYS)
