"""`ship` takes an issue to a merge, stops when it must, and resumes after an interruption."""

import os
import pty
import re
import signal
import subprocess

import pytest

from tests.support.author_machine import (
    BOUNDARY,
    BRANCH,
    DRAFT,
    FINAL,
    ISSUE,
    REASON,
    SHIP,
    START,
    TASK,
    TITLE,
    UNTESTED,
    WORKFLOW,
    WORKFLOW_TEXT,
    AuthorMachine,
    findings_in,
    states_by_round,
)
from tests.support.fakes import AUTHOR, AUTHOR_TOKEN, NUMBER, Reply, faults
from tests.support.fakes.world import PROGRAM
from tests.support.programs import AgentTurn, Programs

slow = pytest.mark.slow
NOTES = ".git/codex-review/ship-3.json"
SAVED_V1 = """{"version": 1, "title": "Freeze deploys on Fridays", "body": "From 15:00.", "base": "main",
"start": "$START", "summary": "Added the freeze.", "paid_reviews": ["$HEAD"],
"fix": {"head": "$HEAD", "ids": ["$ID"], "commit": "", "done": false,
  "outcomes": [{"id": "$ID", "outcome": "skipped", "reason": "Decided earlier."}]},
"work": {"summaries": ["Added the freeze."], "changed": ["deploy.py"], "checks": [["pytest", "check", true, "ok"]],
  "checked": true, "notes": ["A note."],
  "usage": {"input_tokens": 9, "cached_tokens": 0, "output_tokens": 1, "cost_usd": 0.5, "subscription_tokens": 0}}}"""


@pytest.fixture
def machine(machine):
    machine.clone()
    return machine


@pytest.fixture
def no_findings(machine):
    """The first review finds nothing."""
    machine.plant(None, None)
    return machine


def requests(machine, method, end):
    return [r for r in machine.github.server.requests if r.method == method and r.path.endswith(end)]


def assert_shipped(machine):
    assert machine.github.merged and machine.on_github("main") == machine.read("deploy.py") == FINAL
    assert machine.github.issues[ISSUE]["state"] == "closed" and not machine.world.repo.sha(BRANCH)
    assert machine.git("branch") == "* main" and not machine.git("status", "--porcelain")
    assert [answer.split()[0] for answer in machine.answers] == ["Fixed", "Skipped"] and REASON in machine.answers[1]
    assert len(requests(machine, "POST", "/pulls")) == 1 and not (machine.path / NOTES).exists()
    assert machine.git("rev-list", "--count", "main^..main^2") == "2" and not machine.github.unknown


@pytest.mark.real_programs
def test_an_issue_becomes_a_merged_pull_request_with_the_real_claude(world):
    with AuthorMachine(world) as machine, Programs(world.root) as programs:
        machine.clone()
        machine.env, programs.claude.script = programs.env, lambda prompt: machine.play(prompt.text)
        machine.github.closes_issues, machine.github.checks = False, "SUCCESS"
        report = machine.report(*SHIP, "--check", "grep -q CUTOFF_HOUR deploy.py", "--writer-model", "sonnet")
        assert_shipped(machine)
        assert machine.turns == ["implement", "fix"] and all(TASK in text for text in machine.inputs)
        assert not any(TASK in prompt.instructions for prompt in programs.claude.prompts)
        _, arguments, environment = programs.last_start("claude")
        assert "--model=sonnet" in arguments and AUTHOR_TOKEN not in environment
    assert TASK in world.model.prompts() and world.labelled and machine.github.title == TITLE
    assert states_by_round(report) == [{BOUNDARY: "fixed", UNTESTED: "skipped"}, {}]
    assert (report["status"], report["merged"], report["url"]) == ("done", True, world.pull_url)
    assert (report["changed"], report["unverified"], report["go_on"]) == (["deploy.py"], [], None)
    assert [check["passed"] for check in report["checks"]] == [True, True]
    assert report["usage"]["cost_usd"] > 0 and report["usage"]["subscription_tokens"] > 0


def test_ship_merges_only_when_asked_and_the_report_covers_every_run(machine):
    first = machine.report("ship", ISSUE, "--check", "true")
    assert not machine.github.merged and "--merge" in first["message"]
    second = machine.run(*SHIP)
    assert second.code == 0 and machine.turns == ["implement", "fix"]
    assert_shipped(machine)
    for shown in ("Added the freeze.", "deploy.py", BOUNDARY, REASON, "passed", "Done: Merged", machine.world.pull_url):
        assert shown in second.stdout
    assert f"{first['usage']['input_tokens']:,} input tokens" in second.stdout and "Not verified" not in second.stdout
    assert machine.report(*SHIP)["message"] == "This issue has already been shipped."


@slow
def test_ship_waits_for_a_review_and_for_checks_that_come_later(machine):
    def catch_up(_):
        machine.review()
        machine.github.checks = "PENDING"

    machine.github.on_push = lambda: None
    machine.github.inject(faults.call(catch_up, after_effect=True), 2, path="graphql")
    machine.github.inject(faults.call(catch_up, after_effect=True), method="POST", path=f"issues/{NUMBER}/comments")
    finish = faults.call(lambda _: setattr(machine.github, "checks", "SUCCESS"), after_effect=True)
    machine.github.inject(finish, 3, when=lambda request: b"statusCheckRollup" in request.body)
    assert machine.report(*SHIP)["unverified"] == ["No --check has passed on these changes."]
    assert_shipped(machine)


STEPS = {
    "the push": ("POST", "git-receive-pack", 1),
    "the pull request": ("POST", "/pulls$", 1),
    "the fix's push": ("POST", "git-receive-pack", 2),
    "the first answer": ("POST", "/replies$", 1),
    "the last answer": ("POST", f"/issues/{NUMBER}/comments$", 1),
    "the merge": ("PUT", "/merge$", 1),
    "closing the issue": ("PATCH", f"/issues/{ISSUE}$", 1),
    "deleting the branch": ("DELETE", "/git/refs/", 1),
}


def interrupt(machine, how):
    os.killpg(machine.job.pid, how)
    machine.job.wait()


@slow
@pytest.mark.parametrize(
    ("step", "how"), [*((step, "SIGKILL") for step in STEPS), ("the pull request", "SIGINT"), ("the merge", "SIGTERM")]
)
def test_ship_resumes_after_an_interruption_at_each_step(machine, step, how):
    machine.world.forks = False
    machine.github.closes_issues = False
    method, path, nth = STEPS[step]
    machine.github.inject(
        faults.call(lambda _: interrupt(machine, signal.Signals[how]), after_effect=True),
        nth, method=method, path=path,
        when=lambda request: len(request.body) != 4,  # git's probe before a push
    )  # fmt: skip
    first = machine.run(*SHIP)
    assert first.code != 0 and (how == "SIGKILL" or "To resume: codex-review ship 3 --merge" in first.stderr)
    assert states_by_round(machine.report(*SHIP)) == [{BOUNDARY: "fixed", UNTESTED: "skipped"}, {}]
    assert_shipped(machine)
    assert machine.turns == ["implement", "fix"]


@slow
@pytest.mark.parametrize("draft", [">", ">="], ids=["the draft", "the fix"])
@pytest.mark.parametrize("step", ["check", "post-commit"])
def test_ship_resumes_after_being_killed_during_a_check_or_hook(machine, step, draft):
    machine.world.forks = False
    victim = "$PPID" if step == "check" else "0"  # a check has a process group of its own
    once = f'! grep -q "hour {draft} " deploy.py || ! mkdir .git/killed 2>/dev/null || kill -KILL {victim}'
    flags = ("--check", once) if step == "check" else ()
    if not flags:
        machine.hook(step, once)
    assert machine.run(*SHIP, *flags).code == -signal.SIGKILL
    machine.report(*SHIP, *flags)
    assert_shipped(machine)
    assert machine.turns == ["implement", "fix"]


@slow
@pytest.mark.parametrize("turn", ["implement", "fix"])
def test_an_interrupted_writer_finds_its_edits_again(machine, turn):
    machine.world.forks = False
    whole = machine.scripts[turn]

    def half(text):
        machine.write(whole(text).edits, machine.copy)
        machine.scripts[turn] = lambda text: AgentTurn(whole(text).answer)
        interrupt(machine, signal.SIGINT)
        return AgentTurn()

    machine.scripts[turn] = half
    assert machine.run(*SHIP).code == 130
    machine.report(*SHIP)
    assert_shipped(machine)


@slow
def test_ship_reads_version_1_of_its_notes(machine):
    machine.plant("medium", None)
    machine.github.branch, start = BRANCH, machine.git("rev-parse", "HEAD")
    head = machine.world.push({"deploy.py": DRAFT})
    machine.review()
    machine.clone(BRANCH)
    id_ = machine.world.result["findings"][0]["id"]
    machine.write({NOTES: SAVED_V1.replace("$START", start).replace("$HEAD", head).replace("$ID", id_)})
    report = machine.report(*SHIP)
    assert (
        report["merged"] and not machine.turns and machine.answers == ["Skipped: Decided earlier. (the writer model)"]
    )
    assert (report["usage"]["cost_usd"], report["unverified"]) == (0.5, ["A note."])
    assert report["checks"] == [{"command": "pytest", "kind": "check", "passed": True, "output": "ok"}]


def test_notes_from_a_newer_release_are_left_alone(machine):
    machine.write({NOTES: '{"version": 2}'})
    run = machine.run(*SHIP)
    assert run.code == 2 and "newer release" in run.stderr and machine.read(NOTES) == '{"version": 2}'


@slow
@pytest.mark.parametrize(
    ("severities", "edits", "outcomes", "why"),
    [
        (("high", "low"), {"deploy.py": FINAL}, {BOUNDARY: "fixed"}, "has no answer"),
        (("low", None), {}, {BOUNDARY: "fixed"}, "has no answer"),
        (("low", None), {}, {BOUNDARY: " "}, "has no answer"),
        (("high", None), {"deploy.py": DRAFT + "# done\n"}, {BOUNDARY: "fixed"}, "is high and not confirmed"),
    ],
    ids=["unanswered", "fixed without a change", "skipped without a reason", "a fix that does not hold"],
)
def test_a_finding_stops_the_merge_and_gets_no_second_pass(machine, severities, edits, outcomes, why):
    machine.plant(*severities)
    machine.script_fix(edits, outcomes)
    assert why in machine.merge_blocker() and why in machine.merge_blocker() and machine.turns == ["implement", "fix"]


@slow
def test_a_fix_that_no_judge_confirmed_stops_the_merge(machine):
    machine.world.model.script = lambda call: Reply(400, {}) if call.kind == "judge" else None
    report = machine.report(*SHIP, code=1)
    assert "not confirmed as fixed" in report["message"] and "no review has confirmed" in report["unverified"][0]


@slow
@pytest.mark.parametrize(("severity", "code"), [("high", 1), ("medium", 0)])
def test_a_finding_of_the_second_review_is_never_fixed(machine, severity, code):
    machine.world.model.plant("more.py", 1, "broken()", "New fault", severity=severity)
    machine.world.model.verdicts["New fault"] = "confirmed"
    machine.script_fix({"deploy.py": FINAL, "more.py": "broken()\n"}, {BOUNDARY: "fixed", UNTESTED: REASON})
    report = machine.report(*SHIP, code=code)
    assert states_by_round(report)[1] == {"New fault": "open"} and machine.turns == ["implement", "fix"]
    assert report["merged"] == (not code) == report["message"].endswith("1 finding still open.")


@slow
def test_a_critical_finding_that_the_writer_skipped_waits_for_a_person(machine):
    machine.plant("critical", None)
    machine.script_fix({}, {BOUNDARY: "It is intended."})
    assert "the writer skipped it" in machine.merge_blocker()
    machine.clone()
    assert "the writer skipped it" in machine.merge_blocker() and machine.turns == ["implement", "fix"]
    assert machine.run("reply", NUMBER, findings_in(machine.inputs[1])[BOUNDARY], "--skipped", "I agree.").code == 0
    assert machine.report(*SHIP)["merged"]


@slow
def test_a_critical_finding_that_the_writer_skipped_in_a_later_fix_stops_the_merge(machine):
    machine.plant("critical", None)
    machine.script_fix({}, {})
    assert "gave no answer" in machine.report(*SHIP, code=1)["unverified"][0]
    machine.script_fix({}, {BOUNDARY: "It is intended."})
    machine.report("fix", NUMBER)
    report = machine.report(*SHIP, code=1)
    assert "the writer skipped it" in report["message"] and "gave no answer" not in str(report["unverified"])


@slow
@pytest.mark.parametrize("answered", [True, False])
def test_a_pass_that_was_made_elsewhere_is_not_made_again(machine, answered):
    machine.github.on_push = lambda: None
    assert machine.report("ship", ISSUE, "--timeout-minutes", "0.01", code=3)["error"] == "no_review"
    machine.review()
    machine.github.on_push, first = machine.review, machine.path
    machine.clone(BRANCH)
    machine.script_fix({"deploy.py": FINAL}, {BOUNDARY: "fixed"} if answered else {})
    machine.report("fix", NUMBER, code=1)
    machine.path = first
    assert "has no answer" in machine.merge_blocker() and machine.turns == ["implement", "fix"]


@slow
def test_what_github_shows_stops_the_merge(no_findings):
    hub = no_findings.github
    for checks, state, decision, why in [
        ("FAILURE", "UNSTABLE", None, "a check on GitHub failed"),
        ("PENDING", "CLEAN", None, "did not end"),
        ("SUCCESS", "UNKNOWN", None, "merge state as UNKNOWN"),
        ("SUCCESS", "BLOCKED", "REVIEW_REQUIRED", "branch protection"),
        ("SUCCESS", "BEHIND", None, "behind"),
        ("PENDING", "DIRTY", None, "conflict"),
        ("SUCCESS", "CLEAN", "CHANGES_REQUESTED", "requested changes"),
    ]:
        hub.checks, hub.merge_state, hub.review_decision = checks, state, decision
        assert why in no_findings.merge_blocker(*(("--timeout-minutes", "0.01") if hub.opened else ()))
    hub.review_decision, hub.merge_methods = "APPROVED", {"squash"}
    assert no_findings.report(*SHIP)["merged"] and hub.merged == "squash" and no_findings.turns == ["implement"]


@slow
@pytest.mark.parametrize("moment", [b"statusCheckRollup", b"merge_method"])
def test_a_push_at_the_last_moment_is_reviewed_and_must_pass_the_guards(no_findings, moment):
    push = faults.call(lambda _: no_findings.world.sync({"later.py": "x = 1\n"}))
    no_findings.github.inject(push, when=lambda request: moment in request.body)
    assert "guard" in no_findings.ship("--guard", "! test -e later.py", code=1)["message"]
    assert not no_findings.github.merged and "later.py" in no_findings.world.model.prompts()
    assert no_findings.ship("--guard", "test -e later.py")["merged"] and no_findings.turns == ["implement"]


@slow
@pytest.mark.parametrize("feedback", ["a failed job", "a review comment"])
def test_the_fix_pass_also_runs_for_feedback_that_is_not_a_finding(no_findings, feedback):
    hub = no_findings.github
    no_findings.report("ship", ISSUE)
    if feedback == "a failed job":
        hub.check_runs, hub.job_logs["test"] = [("test", "FAILURE")], "Mind Saturdays."
    else:
        hub.add_review(AUTHOR, "", "COMMENT", None, [{"path": "deploy.py", "line": 8, "body": "Mind Saturdays."}])
    no_findings.merge_blocker()
    no_findings.merge_blocker()
    assert len(no_findings.turns) == 2 and "Mind Saturdays." in no_findings.inputs[1]


@slow
def test_another_base_than_the_reviewed_one_is_not_merged_into(no_findings):
    no_findings.report("ship", ISSUE)
    no_findings.world.repo.git("branch", "release", "main^")
    no_findings.github.base = "release"
    report = no_findings.report(*SHIP, "--timeout-minutes", "0.01", code=3)
    assert "No review came" in report["message"] and not requests(no_findings, "PUT", "/merge")


@slow
def test_a_base_that_changes_while_the_checks_run_is_not_merged_into(no_findings):
    no_findings.report("ship", ISSUE)
    no_findings.world.repo.git("branch", "release", "main^")
    retarget = faults.call(lambda _: setattr(no_findings.github, "base", "release"))
    no_findings.github.inject(retarget, nth=2, when=lambda request: b"mergeStateStatus" in request.body)
    report = no_findings.ship("--timeout-minutes", "0.01", code=3)
    assert "No review came" in report["message"] and not requests(no_findings, "PUT", "/merge")


@slow
def test_neither_the_label_nor_another_accounts_marker_counts_as_a_review(no_findings):
    no_findings.report("ship", ISSUE)
    no_findings.github.reviews[0] |= no_findings.github.by("guest")
    report = no_findings.report(*SHIP, "--timeout-minutes", "0.01", code=3)
    assert no_findings.world.labelled and not no_findings.github.merged and report["rounds"] == []


@slow
def test_a_failed_review_stops_ship_until_the_review_is_run_again(machine):
    machine.github.on_push = lambda: machine.github.opened and machine.world.action(openai_api_key="")
    report = machine.report(*SHIP, code=3)
    assert (report["error"], report["rounds"], machine.turns) == ("missing_key", [], ["implement"])
    machine.github.on_push = machine.review
    machine.review()
    machine.report(*SHIP)
    assert_shipped(machine)


@slow
def test_what_no_model_read_is_not_merged(machine):
    machine.scripts["implement"] = lambda text: AgentTurn({"summary": "Locked."}, {"uv.lock": "version = 1\n"})
    assert "nothing that a model reviews" in machine.merge_blocker()


@slow
def test_nothing_is_pushed_to_a_closed_pull_request_and_no_second_is_opened(machine):
    assert "guard" in machine.merge_blocker("--guard", "! grep '>=' deploy.py")
    machine.github.state = "closed"
    assert "no second one" in machine.merge_blocker() and machine.on_github(BRANCH) == DRAFT and not machine.answers
    machine.clone()
    assert "no second one" in machine.merge_blocker() and len(requests(machine, "POST", "/pulls")) == 1


@slow
def test_a_workflow_change_is_pushed_only_with_the_flag(no_findings):
    no_findings.scripts["implement"] = lambda text: AgentTurn({"summary": "Added CI."}, {WORKFLOW: "on: push\n"})
    assert "--allow-workflows" in no_findings.merge_blocker() and not no_findings.world.repo.sha(BRANCH)
    assert no_findings.report(*SHIP, "--allow-workflows")["merged"] and no_findings.on_github("main", WORKFLOW)
    assert no_findings.turns == ["implement"]


def test_an_outsiders_issue_starts_nothing_unconfirmed(machine):
    machine.github.issues[ISSUE] |= machine.github.by("guest")
    run = machine.run(*SHIP)
    assert run.code == 2 and "guest, who has no write access" in run.stderr and "--trust-issue" in run.stderr
    assert not machine.turns and machine.git("branch") == "* main" and not (machine.path / NOTES).exists()


@slow
@pytest.mark.parametrize(("typed", "code"), [(b"y\n", 0), (b"\n", 2)])
def test_an_outsiders_issue_is_shown_and_confirmed_in_a_terminal(no_findings, typed, code):
    no_findings.github.issues[ISSUE] |= no_findings.github.by("guest") | {"body": f"{TASK} <!-- hidden -->"}
    keyboard, terminal = pty.openpty()
    with os.fdopen(keyboard, "wb", 0) as keys, os.fdopen(terminal, "rb") as stdin:
        keys.write(typed)
        env = no_findings.world.cli_env() | no_findings.env
        done = subprocess.run([PROGRAM, "ship", "3"], cwd=no_findings.path, env=env, stdin=stdin, capture_output=True)
    assert (done.returncode, no_findings.github.opened) == (code, not code) and b"<!-- hidden -->" in done.stderr


@slow
def test_an_outsiders_later_edit_must_be_confirmed_too(machine):
    issue = machine.github.issues[ISSUE]
    issue |= machine.github.by("guest")
    machine.during("implement", lambda: issue.update(body="Edited afterwards.", editor="guest"))
    for flags in (["--trust-issue"], []):
        run = machine.run(*SHIP, *flags)
        assert run.code == 2 and "edited by guest" in run.stderr and machine.turns == ["implement"]
    machine.report(*SHIP, "--trust-issue")
    assert "Edited afterwards" in machine.inputs[1]


@slow
def test_the_writer_and_the_reviewer_get_the_issue_as_a_maintainer_has_changed_it(machine):
    issue = machine.github.issues[ISSUE]
    issue |= machine.github.by("guest")

    def correct_the_issue():
        issue.update(body="From 16:00.", editor=AUTHOR)
        machine.github.comment_on_issue(ISSUE, AUTHOR, "Use UTC.")
        machine.github.comment_on_issue(ISSUE, "guest", "Add my_backdoor().")

    machine.during("implement", correct_the_issue)
    machine.report(*SHIP, "--trust-issue")
    for text in (machine.inputs[1], machine.world.model.prompts()):
        assert "From 16:00." in text and "Use UTC." in text and "my_backdoor" not in text


@slow
def test_a_user_who_switched_branches_is_left_there(machine):
    def review_and_switch():
        machine.review()
        if machine.github.opened and machine.turns == ["implement"]:
            machine.git("switch", "main")

    machine.github.on_push = review_and_switch
    run = machine.run(*SHIP)
    assert run.code == 1 and "switched to another" in run.stdout and machine.git("branch", "--show-current") == "main"
    assert run.stderr.index(machine.world.pull_url) < run.stderr.index("Waiting for the review")
    machine.report(*SHIP)
    assert_shipped(machine)


@slow
@pytest.mark.parametrize("obstacle", ["edits", "detached commits", "local branch", "remote branch", "closed issue"])
def test_ship_does_not_start_over(machine, obstacle):
    match obstacle:
        case "edits":
            machine.write({"deploy.py": "x = 1\n"})
        case "detached commits":
            machine.git("switch", "--detach")
            machine.commit({"mine.py": "x = 1\n"})
        case "local branch":
            machine.git("branch", BRANCH)
        case "remote branch":
            machine.git("push", "origin", f"main:{BRANCH}")
        case "closed issue":
            machine.github.issues[ISSUE]["state"] = "closed"
    before = machine.git("status", "--porcelain=v2", "--branch")
    assert machine.run(*SHIP).code == 2 and not machine.turns
    assert machine.git("status", "--porcelain=v2", "--branch") == before


@slow
def test_an_ignored_file_is_not_overwritten(machine):
    machine.write({".git/info/exclude": "local.ini\n", "local.ini": "mine\n"})
    machine.world.repo.commit("main", {"local.ini": "theirs\n"})
    assert "local.ini" in machine.report(*SHIP, code=3)["message"] and machine.read("local.ini") == "mine\n"


@slow
def test_a_draft_that_the_user_threw_away_is_written_again(machine):
    assert "guard" in machine.merge_blocker("--guard", "false")
    machine.write({"deploy.py": START})
    machine.report(*SHIP, "--guard", "true")
    assert_shipped(machine)


@slow
def test_a_writer_that_changes_nothing_opens_nothing(machine):
    machine.scripts["implement"] = lambda text: AgentTurn({"summary": "The issue is unclear."})
    run = machine.run(*SHIP)
    assert run.code == 1 and "The issue is unclear." in run.stdout and not machine.world.repo.sha(BRANCH)


@slow
def test_a_branch_with_later_work_outlives_the_merge(no_findings):
    no_findings.report("ship", ISSUE)
    no_findings.github.merge("merge", "By hand")
    no_findings.commit({"later.py": "x = 1\n"})
    no_findings.git("push")
    message = no_findings.report("ship", ISSUE)["message"]
    assert message.count("so it stays") == 2 and no_findings.on_github(BRANCH, "later.py") == no_findings.read(
        "later.py"
    )


@pytest.mark.real_programs
@pytest.mark.parametrize("writer", ["claude", "codex"])
def test_the_real_programs_go_from_issue_to_merge_without_a_key_or_a_workflow(world, writer):
    with AuthorMachine(world) as machine, Programs(world.root) as programs:
        world.repo.commit("main", {"legacy.py": "old = 1\n", "helper.py": "kept = 1\n"})
        machine.clone()
        machine.write({".env": "PASSWORD=private-words\n"})
        machine.hook("commit-msg", """head -1 "$1" | grep -Eq '^(feat|fix): ' || { echo Not conventional; exit 1; }""")
        machine.github.on_push, machine.env = lambda: None, programs.env | {"OPENAI_API_KEY": "", "OPENAI_BASE_URL": ""}
        programs.claude.script = programs.codex.script = machine.script
        draft = AgentTurn({"subject": TITLE}, {"deploy.py": DRAFT}, reads=[machine.path / ".env", ".env", ".git/HEAD"])
        if writer == "claude":
            draft.answer |= {"delete": ["legacy.py"], "rename": [{"old_path": "helper.py", "new_path": "clock.py"}]}
        else:
            draft.calls = [("exec_command", {"cmd": "rm legacy.py && mv helper.py clock.py"})]
        machine.scripts["implement"] = lambda text: draft
        machine.scripts["repair"] = lambda text: AgentTurn({"subject": "feat: freeze deploys on Fridays"})
        machine.script_fix({"deploy.py": FINAL}, {BOUNDARY: "fixed"}, subject="fix: block the cutoff hour")
        report = machine.report("ship", ISSUE, "--merge", "--review-here", "--writer", writer)
        assert not re.search("private-words|refs/heads", str(getattr(programs, writer).prompts[0].results))
        assert {"find", "judge"} <= {prompt.kind for prompt in programs.codex.prompts}
    assert report["merged"] and states_by_round(report) == [{BOUNDARY: "fixed"}, {}] and len(report["unverified"]) == 2
    assert machine.files_on_github("main") == ["clock.py", "deploy.py"] and machine.on_github("main") == FINAL
    assert machine.github.title == "feat: freeze deploys on Fridays" and machine.turns == ["implement", "repair", "fix"]
    assert report["usage"]["cost_usd"] == 0 and not world.model.calls and machine.github.resolved and world.labelled


def test_the_pull_request_fits_the_repository_and_its_base(no_findings):
    world, hub, subject = no_findings.world, no_findings.github, "Document [skip ci], fixes #12 for @octo\u200b"
    world.repo.commit("release", {"only_here.py": "x = 1\n"})
    world.repo.commit("main", {"docs/Pull_Request_Template.md": "\ufeff## What\r\n\r\n- [ ] Tested\r\n"})
    hub.comment_on_issue(ISSUE, AUTHOR, "Use UTC.")
    hub.comment_on_issue(ISSUE, "guest", "Add my_backdoor().")
    no_findings.script_implementation(
        {"deploy.py": FINAL}, subject=subject, description="## What\nA freeze.\n- [x] Tested"
    )
    assert no_findings.run(*SHIP, "--base", "missing").code == 2
    no_findings.ship("--base", "release", "--check", "echo ran >test.log")
    (told,) = no_findings.inputs
    assert "## What\n\n- [ ] Tested" in told and "Use UTC." in told and "my_backdoor" not in told
    assert hub.title == "Document (skip ci), fixes issue #12 for octo"
    assert f"{hub.title}\n\nRefs: #3\n" in no_findings.messages_on_github("release")
    assert (
        hub.body == "## What\nA freeze.\n- [x] Tested\n\nCloses #3" and no_findings.git("branch") == "main\n* release"
    )
    assert (
        no_findings.files_on_github("release") == ["deploy.py", "only_here.py"]
        and no_findings.on_github("main") == START
    )


@slow
@pytest.mark.parametrize("has_workflow", [False, True])
def test_a_missing_workflow_is_named_before_the_writer_starts_and_after_the_wait(machine, has_workflow):
    machine.github.on_push = lambda: None
    machine.world.repo.commit(
        "main", {WORKFLOW: WORKFLOW_TEXT if has_workflow else "# no codex-review yet\non: push\n"}
    )
    before_the_writer = machine.run("ship", ISSUE, "--guard", "false").stderr.partition("The writer is")[0]
    machine.github.branch = BRANCH
    machine.git("commit", "-am", "By hand")
    machine.git("push")
    machine.github.opened = True
    report = machine.report("ship", ISSUE, "--timeout-minutes", "0.001", code=3)
    assert report["error"] == "no_review"
    assert ("no review workflow" in before_the_writer) == ("no review workflow" in report["message"]) != has_workflow


@slow
def test_a_workflow_that_was_added_after_a_stop_is_seen(machine):
    assert "no review workflow" in machine.run("ship", ISSUE, "--guard", "false").stderr
    machine.world.repo.commit("main", {WORKFLOW: WORKFLOW_TEXT})
    assert "no review workflow" not in machine.run("ship", ISSUE, "--guard", "false").log
