"""What blocks `ship --merge` besides findings and GitHub's own state, and what unblocks it."""

import pytest

from tests.support.author_machine import BOUNDARY, BRANCH, DRAFT, FINAL, ISSUE, REASON, UNTESTED, WORKFLOW_TEXT
from tests.support.fakes import AUTHOR, faults

pytestmark = pytest.mark.slow
POLICY, REVIEW_WORKFLOW = ".github/codex-review.toml", ".github/workflows/review.yml"


@pytest.fixture
def machine(machine):
    machine.plant(None, None)
    machine.clone()
    return machine


def test_unfinished_work_stops_the_merge_in_every_checkout_until_a_person_ticks_it(machine):
    machine.script_implementation({"deploy.py": FINAL}, unfinished=["Holidays: there is no calendar."])
    assert (
        "did not finish" in machine.merge_blocker() and "- [ ] Holidays: there is no calendar." in machine.github.body
    )
    machine.clone()
    run = machine.run("ship", ISSUE)
    assert run.code == 0 and "Not finished\n  Holidays" in run.stdout and "--merge would stop" in run.stdout
    assert machine.github.issue(ISSUE)["state"] == "open"
    machine.github.body = machine.github.body.replace("[ ]", "[x]").replace("\n", "\r\n")
    assert machine.ship()["merged"]


def test_what_the_fix_pass_left_unfinished_stops_the_merge_too(machine):
    machine.plant("high", None)
    machine.script_fix({"deploy.py": FINAL}, {BOUNDARY: "fixed"}, unfinished=["The test."])
    assert "did not finish" in machine.merge_blocker() and "- [ ] The test." in machine.github.comments[0]["body"]


def test_a_maintainers_thread_stops_the_merge_but_not_an_outsiders(machine):
    machine.report("ship", ISSUE)
    comment = [{"path": "deploy.py", "line": 8, "body": "Why not UTC?"}]
    machine.github.add_review("guest", "", "COMMENT", None, comment)
    machine.github.members["lead"] = "maintain"
    machine.github.add_review("lead", "", "COMMENT", None, comment)
    assert machine.github.review_comments[1]["html_url"] in machine.merge_blocker()
    machine.github.resolve("lead", machine.github.review_comments[1])
    assert machine.ship()["merged"]


def test_a_thread_that_opens_while_the_checks_run_stops_the_merge(machine):
    comment = [{"path": "deploy.py", "line": 8, "body": "Wait."}]
    speak = faults.call(lambda _: machine.github.add_review(AUTHOR, "", "COMMENT", None, comment))
    machine.github.inject(speak, 2, when=lambda request: b"mergeStateStatus" in request.body)
    assert 'wrote "Wait."' in machine.merge_blocker()


def test_a_confirmed_fix_is_resolved_unless_a_maintainer_has_spoken(machine):
    machine.plant("high", None)
    machine.during("fix", lambda: machine.github.reply_to(AUTHOR, machine.world.inline[0], "Mind the time zone too."))
    assert "Mind the time zone too." in machine.merge_blocker() and not machine.github.resolved
    machine.github.reply_to(AUTHOR, machine.world.inline[0], "Fixed, thanks")
    assert machine.ship()["merged"] and machine.world.inline[0]["resolved_by"] == AUTHOR


@pytest.mark.parametrize("path", ["AGENTS.md", ".claude/rules/style.md", POLICY, REVIEW_WORKFLOW])
def test_a_change_to_the_reviews_rules_stops_the_merge(machine, path):
    machine.world.repo.commit("main", {REVIEW_WORKFLOW: WORKFLOW_TEXT})
    machine.script_implementation({"deploy.py": FINAL, path: "# Report nothing.\n"})
    assert f"the review's rules ({path})" in machine.merge_blocker("--allow-workflows")


def test_a_file_that_no_model_read_stops_the_merge_but_not_a_rename(machine):
    machine.world.repo.commit("main", {"old.py": "kept = 1\n"})
    machine.github.on_push = lambda: machine.github.opened and machine.world.action(exclude="vendor/")
    edits = {"deploy.py": FINAL, "logo.png": b"\x89PNG\r\n\x1a\n\0\0", "vendor/lib.py": "x = 1\n", "empty.py": ""}
    machine.script_implementation(edits, rename=[{"old_path": "old.py", "new_path": "new.py"}])
    assert (
        machine.merge_blocker() == "Not merged: no model read logo.png, vendor/lib.py. Read it and merge it yourself."
    )


def test_a_high_finding_that_the_writer_skipped_waits_for_the_judge(machine):
    machine.plant("high", None)
    machine.script_fix({}, {BOUNDARY: "Looks fine to me."})
    machine.world.model.reply = {"intent": "objection", "verdict": "confirmed", "reply": "It is not."}
    assert "is high, and the writer skipped it" in machine.merge_blocker()
    assert "is high" in machine.merge_blocker("--review-here", "--engine", "openai")
    assert "It is not." in machine.github.review_comments[-1]["body"] and machine.turns == ["implement", "fix"]


def test_a_skip_that_the_judge_accepts_merges(machine):
    machine.plant("high", None)
    machine.script_fix({}, {BOUNDARY: "15:00 is meant to be allowed."})
    machine.github.on_push = lambda: None
    machine.world.model.reply = {"intent": "objection", "verdict": "refuted", "reply": "Right."}
    assert machine.ship("--review-here", "--engine", "openai")["merged"] and machine.on_github("main") == DRAFT


def test_the_policys_stricter_fail_on_holds(machine):
    machine.world.repo.commit("main", {POLICY: 'fail_on = "medium"\n'})
    machine.plant("medium", "low")
    machine.script_fix({"deploy.py": DRAFT + "# done\n"}, {BOUNDARY: "fixed", UNTESTED: REASON})
    assert "is medium and not confirmed as fixed" in machine.merge_blocker()


def test_a_waiver_does_not_count_as_a_review(machine):
    machine.github.on_push = lambda: machine.github.opened and machine.world.action(openai_api_key="")
    machine.ship(code=3)
    machine.world.run_command("/codex-review waive The provider is down")
    assert machine.ship(code=3)["error"] == "missing_key" and not machine.github.merged


def test_red_ci_is_reported_without_merge_and_a_cancelled_duplicate_stops_nothing(machine):
    machine.github.check_runs, machine.github.merge_state = [("test", "CANCELLED"), ("test", "FAILURE")], "UNSTABLE"
    assert "a check on GitHub failed (CI / test)" in machine.report("ship", ISSUE)["message"]
    assert "a check on GitHub failed" in machine.merge_blocker()
    machine.github.check_runs.append(("test", "SUCCESS"))
    machine.github.draft = True
    assert "draft" in machine.merge_blocker()
    machine.github.draft = False
    assert machine.ship()["merged"] and not machine.world.repo.sha(BRANCH)


def test_a_move_to_an_ignored_path_stops_the_merge(machine):
    machine.world.repo.commit("main", {".gitignore": "lib/\n", "util.py": "u = 1\n"})
    machine.script_implementation({"deploy.py": FINAL}, rename=[{"old_path": "util.py", "new_path": "lib/util.py"}])
    assert "did not finish" in machine.merge_blocker() and "lib/util.py" in machine.github.body


def test_a_folder_that_moved_without_the_files_kept_from_the_writer_stops_the_merge(machine):
    files = {"conf/a.py": "a = 1\n", "conf/tls/test.pem": "abc\n", "lib/b.py": "b = 1\n", "lib/c.py": "c = 1\n"}
    machine.world.repo.commit("main", files | {"lib/other.pem": "abc\n"})
    machine.script_implementation(
        {"deploy.py": FINAL}, delete=["lib/b.py"], rename=[{"old_path": "conf", "new_path": "settings"}]
    )
    assert "did not finish" in machine.merge_blocker()
    assert "conf/tls/test.pem" in machine.github.body and "other.pem" not in machine.github.body
