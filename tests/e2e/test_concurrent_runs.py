"""Two runs on one pull request: at the same time, or as two jobs with a label each."""

import pytest

from tests.support.decisions import first_review, posts, refute_all, reply_in_thread, unrelated_edit
from tests.support.fakes import BUG, LABEL, is_write
from tests.support.standard_pull import BUGGY_CODE, FIXED_CODE, REVIEWED, TITLE

WRONG_KEY = {"openai_api_key": "sk-wrong"}
SECURITY = {"label": "security-reviewed", "instructions": "Look for holes only."}


def other_run(world, who):
    if who == "action":
        return world.action(json_path="")
    return world.cli("pr", world.pull_url, "--post")


def threads(world):
    return [comment for comment in world.github.review_comments if not comment.get("in_reply_to_id")]


@pytest.mark.parametrize("who", ["action", "pr --post"])
def test_what_another_run_posted_meanwhile_hides_no_worse_finding(world, who):
    world.open_pull({}, {"deploy.py": BUGGY_CODE})

    def review_mildly():
        world.model.plant("deploy.py", 8, BUG, severity="low")
        other_run(world, who)
        world.model.findings[0][1].update(severity="critical", title="Deploys run during the freeze")

    world.during_model_call(review_mildly)
    assert world.action().outcome == REVIEWED
    severities = {title: finding["severity"] for title, finding in world.findings().items()}
    assert severities == {TITLE: "low", "Deploys run during the freeze": "critical"}
    assert (len(threads(world)), world.gate("critical")) == (2, 1)


@pytest.mark.parametrize("who", ["action", "pr --post"])
def test_what_another_run_posted_meanwhile_hides_no_other_finding_on_its_line(world, who):
    world.open_buggy_pull()

    def review_first():
        other_run(world, who)
        world.model.findings[0][1].update(title="The day is compared as text")

    world.during_model_call(review_first)
    assert (world.action().outcome, world.labelled) == (REVIEWED, True)
    assert (list(world.findings()), len(threads(world))) == ([TITLE, "The day is compared as text"], 2)


@pytest.mark.parametrize("who", ["action", "pr --post"])
def test_a_fix_that_two_runs_see_is_reported_once(world, who):
    first_review(world)
    refute_all(world)
    world.during_model_call(lambda: other_run(world, who))
    assert world.sync({"deploy.py": FIXED_CODE}).outcome == REVIEWED
    assert (len(world.github.review_comments), world.findings()[TITLE]["decision"]) == (2, "fixed")


def test_pr_post_continues_from_the_last_review_whoever_made_it(world):
    first_review(world)
    world.push({"first.py": "first = 1\n"})
    other_run(world, "pr --post")
    world.sync({"second.py": "second = 2\n"})
    world.push({"third.py": "third = 3\n"})
    world.model.calls.clear()
    other_run(world, "pr --post")
    assert world.files_read == ["third.py"]


def test_an_answer_given_while_the_model_reads_counts_in_that_run(world):
    first_review(world)
    world.during_model_call(lambda: reply_in_thread(world, "Skipped: on purpose."))
    run = world.sync(unrelated_edit())
    assert (run.outputs["findings"], world.states, world.gate()) == ("0", [(TITLE, "skipped")], 0)


def test_a_run_that_fails_after_another_succeeded_writes_nothing(world):
    world.open_buggy_pull()

    def succeed():
        assert other_run(world, "action").outcome == REVIEWED
        return len(world.github.server.requests)

    requests_by_then = world.during_model_call(succeed)
    world.action(**WRONG_KEY)
    assert not any(map(is_write, world.github.server.requests[requests_by_then[0] :]))
    assert (world.labelled, world.bot_comments, len(world.reviews)) == (True, [], 1)


def test_a_run_that_succeeds_after_another_failed_takes_the_error_comment_away(world):
    world.open_buggy_pull()
    failed = world.during_model_call(lambda: (world.action(**WRONG_KEY).outcome, len(world.bot_comments)))
    assert world.action().outcome == REVIEWED
    assert failed == [(("failed", "invalid_key"), 1)]
    assert (world.labelled, world.bot_comments) == (True, [])


def test_two_runs_that_both_fail_leave_one_error_comment(world):
    world.open_buggy_pull()
    world.during_model_call(lambda: world.action(**WRONG_KEY))
    assert world.action(**WRONG_KEY).outcome == ("failed", "invalid_key")
    assert (world.labelled, len(world.bot_comments)) == (False, 1)


@pytest.mark.parametrize(("first", "second"), [({}, SECURITY), (SECURITY, {})], ids=["usual first", "own first"])
class TestJobsWithDifferentLabels:
    def test_neither_edits_the_others_summary(self, world, first, second):
        first_review(world, **first)
        (summary,) = world.reviews
        body = summary["body"]
        assert world.action(**second).outcome == REVIEWED
        world.model.plant("new.py", 1, "broken()", "A new fault")
        assert world.sync({"new.py": "broken()\n"}, **second).outcome == REVIEWED
        assert summary["body"] == body

    def test_each_job_remembers_what_it_reviewed(self, world, first, second):
        first_review(world, **first)
        world.action(**second)
        assert sorted(world.github.labels) == [LABEL, SECURITY["label"]]
        before = posts(world)
        for job in (first, second):
            assert (world.sync(**job).outcome, world.model.calls) == (REVIEWED, [])
        assert posts(world) == before

    def test_one_jobs_review_does_not_add_the_other_jobs_label(self, world, first, second):
        first_review(world, **first)
        world.sync(**second | {"instructions": first.get("instructions", "")})
        assert world.files_read == ["deploy.py"]

    def test_neither_edits_or_deletes_the_others_error_comment(self, world, first, second):
        world.open_buggy_pull()
        world.action(**first | WRONG_KEY)
        (notice,) = world.bot_comments
        body = notice["body"]
        world.action(**second, openai_api_key="")
        assert len(world.bot_comments) == 2
        assert world.action(**second).outcome == REVIEWED
        assert [comment["body"] for comment in world.bot_comments] == [body]
        assert world.github.labels == [second.get("label", LABEL)]
