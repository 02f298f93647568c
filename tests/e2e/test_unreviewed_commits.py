"""A commit without a review says why, and no output makes it look clean."""

import json

import pytest

from tests.support.fakes import AUTHOR, faults
from tests.support.standard_pull import REVIEWED, SKIPPED, TITLE, summary

POLICY = ".github/codex-review.toml"


def description(world):
    return world.github.statuses[-1]["description"]


def wait(world):
    return world.cli("findings", world.pull_url, "--wait", "--timeout-minutes", "0.03").log


@pytest.mark.parametrize(
    ("key", "value"), [("auto_review", "false"), ("skip_authors", f'["{AUTHOR.upper()}"]'), ("skip_labels", '["WIP"]')]
)
def test_the_policy_leaves_a_pull_request_until_somebody_asks(world, key, value):
    world.open_buggy_pull(before={POLICY: f"{key} = {value}\n"})
    world.github.labels.append("wip")
    assert key in wait(world)  # there is no status yet
    assert (world.action().outcome, world.model.calls, world.status()) == (SKIPPED, [], "pending")
    assert key in description(world) and "/codex-review" in description(world)

    request = world.comment_event("/codex-review review")
    assert "No review came" in wait(world)
    assert (world.action(request, "issue_comment").outcome, world.status()) == (REVIEWED, "success")
    assert (world.action().outcome, world.status(), world.labelled) == (SKIPPED, "success", True)


def test_a_waiting_command_learns_of_an_input_from_the_status(world):
    world.open_buggy_pull()
    world.action(auto_review=False)
    assert "auto_review" in wait(world)


def test_a_paused_commit_can_be_waived_but_not_before_it_was_pushed(reviewed):
    reviewed.run_command("/codex-review pause")
    assert reviewed.status() == "success"
    early = reviewed.comment_event("/codex-review waive urgent")
    reviewed.sync({"more.py": "x = 1\n"})
    reviewed.action(early, "issue_comment")
    assert reviewed.status() == "pending" and "/codex-review resume" in description(reviewed)
    reviewed.run_command("/codex-review waive urgent")
    reviewed.sync()
    assert (reviewed.status(), description(reviewed)) == ("success", f"Waived by {AUTHOR}: urgent")


def test_a_lock_only_change_needs_no_key_and_gets_no_comment(world):
    world.open_pull({"uv.lock": 'version = "1"\n'}, {"uv.lock": 'version = "2"\n'})
    event = world.event() | {"sender": {"login": "dependabot[bot]"}}
    world.action(event, openai_api_key="")
    assert (world.status(), world.posted, world.labelled, world.gate()) == ("success", "", False, 0)
    queue = {"merge_group": {"head_sha": "a" * 40, "head_ref": f"q/pr-{event['number']}-abc"}}
    world.action(queue, "merge_group")
    assert world.status("a" * 40) == "success"

    world.push({"app.py": "x = 1\n"})
    world.action(event, openai_api_key="")
    assert (world.status(), world.gate()) == ("pending", 3) and "Dependabot" in description(world)


def test_a_script_with_a_lock_files_name_is_not_taken_for_nothing_to_review(world):
    world.open_pull({"a.py": "a = 1\n"}, {"yarn.lock": "#!/bin/sh\nrm -rf data\n"})
    assert world.gate() == 3


def test_a_review_whose_head_moves_is_posted_for_the_commit_that_was_read(world):
    head = world.open_buggy_pull()
    world.during_model_call(lambda: world.push({"formatted.py": "x = 1\n"}))
    run = world.action()
    assert (run.outcome, run.outputs["findings"], world.labelled, world.status()) == (SKIPPED, "1", False, None)
    assert (world.reviews[0]["commit_id"], world.gate()) == (head, 3)
    assert f"{world.github.head[:7]}, was pushed" in summary(world)

    assert (world.run_command().outcome, world.files_read) == (REVIEWED, ["formatted.py"])
    assert (world.states, len(world.inline)) == ([(TITLE, "open")], 1) and "was pushed" not in summary(world)


def test_a_run_that_reads_the_pull_request_reports_its_findings_and_another_reports_none(reviewed):
    sarif = reviewed.root / "result.sarif"
    assert (reviewed.run_command("Nice.", sarif_path=sarif).outputs["findings"], sarif.exists()) == ("", False)
    assert reviewed.run_command("/codex-review pause", sarif_path=sarif).outputs["findings"] == "1"
    assert len(json.loads(sarif.read_text())["runs"][0]["results"]) == 1
    reviewed.github.inject(faults.status(500), path="/graphql", times=float("inf"))
    assert reviewed.run_command("/codex-review help").outputs["findings"] == ""


def test_a_focus_applies_to_one_full_review(reviewed):
    reviewed.run_command(" /codex-review Focus on clocks in Lisbon")
    assert "clocks in Lisbon" in reviewed.model.prompts() and reviewed.files_read == ["deploy.py", "stable.py"]
    reviewed.sync({"more.py": "x = 1\n"})
    assert "Lisbon" not in reviewed.model.prompts() and reviewed.files_read == ["more.py"]


def test_a_pull_request_that_breaks_the_policy_is_told_so(world):
    world.open_pull({POLICY: 'min_severity = "low"\n'}, {POLICY: 'min_severity = "major"\n'})
    assert world.action().outcome == REVIEWED and "`min_severity` is not valid" in summary(world)


@pytest.mark.parametrize("inputs", [{"auto_review": "false"}, {"openai_api_key": "sk-wrong"}])
def test_a_pull_request_that_was_never_reviewed_does_not_report_zero_findings(world, inputs):
    world.open_buggy_pull()
    sarif = world.root / "result.sarif"
    assert (world.action(sarif_path=sarif, **inputs).outputs["findings"], sarif.exists()) == ("", False)
    (run,) = json.loads(world.cli("findings", world.pull_url, "--format", "sarif").stdout)["runs"]
    assert run["invocations"][0]["executionSuccessful"] is False


def test_a_skipped_run_shows_the_reason_and_the_open_findings_first(reviewed):
    run = reviewed.sync({"more.py": "x = 1\n"}, auto_review="false")
    assert run.summary.startswith("### Codex review: skipped, 1 open finding\n\nNot reviewed: `auto_review` is off.")


def test_a_failed_full_review_does_not_call_reviewed_files_unread(reviewed):
    run = reviewed.run_command("/codex-review full", openai_api_key="sk-wrong")
    (comment,) = reviewed.bot_comments
    assert "still applies" in comment["body"] and "Not read" not in comment["body"] + run.summary
    assert (run.outputs["findings"], run.outputs["review_url"]) == ("1", reviewed.reviews[0]["html_url"])
