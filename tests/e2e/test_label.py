"""The label is on only while the current head is reviewed."""

import json
import re
import threading

import pytest

from tests.support.fakes import BUG, DEPLOY, LABEL, World, error, faults, visible_text
from tests.support.posts import writes
from tests.support.standard_pull import REVIEWED, SKIPPED, STABLE, TITLE, assert_nothing_new


def test_the_console_script_reviews_a_pull_request(tmp_path):
    with World(tmp_path) as world:
        world.forks = False
        head = world.open_buggy_pull(after={"uv.lock": "locked\n"})
        world.model.findings[0][1].update(line=2, suggestion=BUG.replace(">", ">="))
        world.model.plant("deploy.py", None, None, title="No test at 15:00", seen=BUG, severity="low")
        run = world.action(json_path="out/r.json", sarif_path="out/r.sarif")

        (review,), (comment,) = world.reviews, world.inline
        assert run.code == 0
        assert run.outputs == {"status": "reviewed", "error": "", "findings": "2", "review_url": review["html_url"]}
        assert writes(world)[:2] == [("POST", world.github.head), ("POST", "reviews")]
        assert sorted(writes(world)[2:]) == sorted([("POST", world.github.head), ("POST", "labels")])
        assert len(world.github.server.requests) <= 16
        assert (review["state"], review["commit_id"], world.github.labels) == ("COMMENTED", head, [LABEL])
        assert (comment["path"], comment["line"], comment["side"]) == ("deploy.py", 8, "RIGHT")
        assert f"```suggestion\n{BUG.replace('>', '>=')}\n```" in comment["body"]
        in_order = ["2 findings", "Summary from the model.", TITLE, f"/blob/{head}/deploy.py#L8", "No test at 15:00"]
        in_order += ["Why: No test at 15:00.", "uv.lock", f"Commit {head[:7]}", "gpt-6.2-sol"]
        assert re.search(".*".join(map(re.escape, in_order)), visible_text(review["body"]), re.DOTALL)
        assert all(text in run.summary for text in (f"Why: {TITLE}.", "Why: No test at 15:00.", "input tokens"))
        assert "<!--" not in run.summary
        (out,) = tmp_path.glob("*/workspace/out")
        assert [f["line"] for f in json.loads((out / "r.json").read_text())["findings"]] == [8, None]
        assert len(json.loads((out / "r.sarif").read_text())["runs"][0]["results"]) == 2


def test_a_label_with_any_name_goes_on_and_off(world):
    world.open_buggy_pull()
    name = "ai/read? ✓ 100%"
    world.action(label=name)
    assert world.github.labels == [name]
    world.sync({"b.py": "b()\n"}, label=name, openai_api_key="")
    assert world.github.labels == []


def test_the_label_is_off_first_and_waits_for_no_fetch(reviewed):
    is_off, waits = threading.Event(), []
    reviewed.github.inject(faults.call(lambda _: is_off.set(), after_effect=True), method="DELETE")
    reviewed.github.inject(faults.call(lambda _: waits.append(is_off.wait(15))), path="/compare/")
    reviewed.github.server.requests.clear()
    reviewed.sync({"new.py": "x = 1\n"})
    assert (waits, writes(reviewed)[0]) == ([True], ("DELETE", "reviewed_by_codex"))
    assert_nothing_new(reviewed)


def test_a_re_run_only_reads_and_needs_no_key(reviewed):
    reviewed.github.server.requests.clear()
    run = reviewed.sync(openai_api_key="")
    assert (run.outcome, run.outputs["review_url"]) == (REVIEWED, reviewed.reviews[0]["html_url"])
    assert writes(reviewed) == [("POST", reviewed.github.head)]  # the status
    assert f"Why: {TITLE}." in run.summary
    assert_nothing_new(reviewed)


@pytest.mark.parametrize("nth", [1, 2, 3, 4])
def test_a_push_at_any_point_of_a_run_leaves_no_label_on_unreviewed_code(world, nth):
    world.open_buggy_pull()
    push = world.github.inject(faults.call(lambda _: world.push({"late.py": "late()\n"})), nth, path="graphql")
    run = world.action()
    assert push.hits
    assert (run.code, run.outcome, world.labelled) == ((0, REVIEWED, True) if nth == 1 else (0, SKIPPED, False))
    assert (world.sync().outcome, world.places, world.bot_comments) == (REVIEWED, [("deploy.py", 8)], [])


def test_a_re_run_that_sees_a_push_takes_the_label_off(reviewed):
    reviewed.github.inject(faults.call(lambda _: reviewed.push({"late.py": "late()\n"})), 2, path="graphql")
    assert (reviewed.sync().outcome, reviewed.labelled) == (SKIPPED, False)


def test_a_merge_triggered_by_the_label_keeps_the_label(world):
    world.open_buggy_pull()
    merge = faults.call(lambda _: world.github.merge("squash", "Merged"), after_effect=True)
    world.github.inject(merge, method="POST", path="/labels$")
    assert (world.action().code, world.github.merged, world.labelled) == (0, "squash", True)


def test_a_failure_on_an_outdated_commit_posts_no_error_comment(world):
    world.open_buggy_pull()
    world.model.script = lambda call: world.push({"late.py": "late()\n"}) and error(400, "cyber_policy", "No.")
    assert (world.action().outcome, world.posted) == (SKIPPED, "")


def test_a_pull_request_that_is_emptied_closes_its_findings_and_has_no_label(reviewed):
    reviewed.model.verdict = lambda call: "refuted"
    run = reviewed.sync({"deploy.py": DEPLOY.format("    return False"), "stable.py": STABLE})
    assert (run.outcome, reviewed.labelled, reviewed.states) == (SKIPPED, False, [(TITLE, "fixed")])
    assert (len(reviewed.bot_comments), len(reviewed.replies), len(reviewed.reviews)) == (1, 1, 1)
