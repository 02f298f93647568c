"""`fix`: one pass by the writer, with a true answer for each finding and the user's work intact."""

import base64
import re

import pytest

from tests.support.author_machine import (
    BOUNDARY,
    DRAFT,
    FINAL,
    FIX_SUBJECT,
    ISSUE,
    REASON,
    TASK,
    UNTESTED,
    WORKFLOW,
    findings_in,
    fix_turn,
    states_by_round,
)
from tests.support.fakes import AUTHOR, AUTHOR_TOKEN, KEY, NUMBER, Reply, is_write
from tests.support.programs import AgentTurn, Programs

slow = pytest.mark.slow
FIX = ("fix", NUMBER)
NOTES = ".git/codex-review/fix-7.json"
SAVED_V1 = """{"version": 1,
"current": {"head": "$HEAD", "ids": ["$ID"], "commit": "", "done": false,
  "outcomes": [{"id": "$ID", "outcome": "fixed", "reason": "It is `>=` now."}]},
"work": {"summaries": ["Moved the boundary."], "changed": ["deploy.py"], "checks": [["make", "guard", false, ""]],
  "checked": false, "notes": [],
  "usage": {"input_tokens": 9, "cached_tokens": 0, "output_tokens": 1, "cost_usd": null, "subscription_tokens": 0}}}"""
BOTH = {BOUNDARY: "fixed", UNTESTED: REASON}


@pytest.fixture
def machine(world, machine):
    world.github.body = TASK
    world.push({"deploy.py": DRAFT})
    machine.review()
    machine.clone("feature")
    return machine


def assert_answered(machine):
    assert machine.on_github("feature") == FINAL and not (machine.path / NOTES).exists()
    fixed, skipped = machine.answers
    assert (
        fixed.startswith(f"Fixed in {machine.github.head[:7]}.")
        and skipped.startswith("Skipped F-")
        and REASON in skipped
    )


def assert_nothing_left_the_checkout(machine):
    assert machine.on_github("feature") == DRAFT and not machine.answers and machine.read("deploy.py") == FINAL


def test_one_pass_fixes_pushes_and_answers(machine):
    machine.github.on_push = lambda: None
    report = machine.report(*FIX, "--check", "echo fine", "--guard", "true")
    assert_answered(machine)
    assert machine.turns == ["fix"] and TASK in machine.inputs[0] and f"Why: {BOUNDARY}." in machine.inputs[0]
    assert states_by_round(report) == [{BOUNDARY: "open", UNTESTED: "skipped"}] and report["changed"] == ["deploy.py"]
    assert [(c["kind"], c["output"]) for c in report["checks"]] == [("guard", ""), ("check", "fine\n")]
    assert len(report["unverified"]) == 1 and "no review has confirmed it" in report["unverified"][0]
    assert "next review checks" in machine.report(*FIX)["message"] and machine.turns == ["fix"]
    machine.review()
    assert machine.report(*FIX)["message"] == "There are no open findings." and machine.turns == ["fix"]


@pytest.mark.real_programs
def test_the_real_codex_can_be_the_writer(machine):
    with Programs(machine.world.root) as programs:
        machine.env, programs.codex.script = programs.env, lambda prompt: machine.play(prompt.text)
        machine.report(*FIX, "--writer", "codex", "--writer-model", "gpt-6.3-astra", "--writer-effort", "low")
        sent = programs.codex.prompts[0].sent
        assert (sent["model"], sent["reasoning"]["effort"]) == ("gpt-6.3-astra", "low")
        assert AUTHOR_TOKEN not in programs.last_start("codex")[2]
    assert_answered(machine)


def test_fixed_without_a_change_and_silence_leave_findings_open(machine):
    machine.script_fix({}, {BOUNDARY: "fixed"})
    run = machine.run(*FIX)
    assert run.code == 1 and not machine.answers and "Stopped: 2 findings still open" in run.stdout
    assert "fixed, but changed nothing" in run.stdout and "gave no answer" in run.stdout
    assert f"Why: {BOUNDARY}." in run.stdout


@slow
def test_a_fix_that_the_next_review_rejects_is_reported_open(machine):
    machine.script_fix({"deploy.py": DRAFT + "# done\n"}, BOTH)
    assert states_by_round(machine.report(*FIX, code=1)) == [{BOUNDARY: "open", UNTESTED: "skipped"}]


@slow
def test_fix_fails_when_there_is_no_review(machine):
    machine.github.reviews.clear()
    machine.github.review_comments.clear()
    assert "no review to answer" in machine.report(*FIX, code=1)["message"] and not machine.turns


@slow
def test_the_writers_text_is_escaped(machine):
    machine.script_fix({}, {BOUNDARY: f"Ask @everyone\x1b[2J\nFixed\n{KEY} <!-- x -->", UNTESTED: "Fixed elsewhere?"})
    run = machine.run(*FIX)
    assert run.code == 0 and run.stdout.count("· skipped by ") == 2 and "\x1b" not in run.log and KEY not in run.log
    assert not any(live in machine.answers[0] for live in ("@everyone", "\n", KEY, "<!--"))


@slow
def test_an_unusable_answer_keeps_the_edits_and_says_how_to_resume(machine):
    machine.scripts["fix"] = lambda text: AgentTurn("All done!", {"deploy.py": FINAL})
    report = machine.report(*FIX, code=3)
    assert (report["error"], report["changed"]) == ("bad_output", ["deploy.py"])
    assert_nothing_left_the_checkout(machine)
    machine.script_fix({}, BOTH)
    assert machine.report(*report["go_on"].split()[1:])["usage"]["input_tokens"] == 200
    assert_answered(machine)


@slow
def test_a_failing_check_goes_back_to_the_writer(machine):
    machine.scripts["repair"] = lambda text: AgentTurn({"summary": "Added it."}, {"needed.txt": "here\n"})
    report = machine.report(*FIX, "--check", "cat needed.txt")
    assert machine.turns == ["fix", "repair"] and "No such file" in machine.inputs[1]
    assert machine.on_github("feature", "needed.txt") and [c["passed"] for c in report["checks"]] == [False, True]


@slow
@pytest.mark.parametrize(("flag", "turns"), [("--check", ["fix", "repair"]), ("--guard", ["fix"])])
def test_a_failure_stops_the_push_and_the_pass_resumes_later(machine, flag, turns):
    run = machine.run(*FIX, flag, "echo not yet; false")
    assert run.code == 1 and "  not yet\n" in run.stdout and f"To resume: codex-review fix 7 {flag} 'echo" in run.stdout
    assert_nothing_left_the_checkout(machine)
    machine.report(*FIX, flag, "true")
    assert_answered(machine)
    assert machine.turns == turns


def test_no_token_reaches_the_writer_a_check_or_a_hook(machine):
    machine.git("config", "--unset", "credential.helper")  # so that git needs the token
    machine.env |= {"GH_TOKEN": AUTHOR_TOKEN, "HOMEBREW_GITHUB_API_TOKEN": AUTHOR_TOKEN}
    for name in ("pre-commit", "reference-transaction", "pre-push"):
        machine.hook(name, f'{{ echo {name} "$@"; cat; env; }} >>.git/seen')
    old = machine.github.head
    machine.report(*FIX, "--check", "env >>.git/seen")
    assert_answered(machine)
    seen = machine.read(".git/seen") + str(machine.writer_env) + machine.read(".git/config")
    assert AUTHOR_TOKEN not in seen and base64.b64encode(f"x-access-token:{AUTHOR_TOKEN}".encode()).decode() not in seen
    update = f"refs/heads/feature {machine.github.head} refs/heads/feature {old}"
    assert seen.count(f"pre-push origin {machine.github.html}.git\n{update}\n") == 1 and "pre-commit\n" in seen


@slow
@pytest.mark.parametrize("name", ["pre-commit", "pre-push"])
def test_a_refusing_hook_is_obeyed(machine, name):
    machine.hook(name, "echo lint says no; exit 1")
    report = machine.report(*FIX, code=1)
    assert "A hook still refuses" in report["message"] and "lint says no" in report["checks"][-1]["output"]
    assert_nothing_left_the_checkout(machine)
    machine.hook(name, "")
    machine.report(*FIX)
    assert_answered(machine)
    assert machine.turns == ["fix", "repair"]


@slow
@pytest.mark.parametrize("by", ["writer", "hook"])
def test_a_workflow_change_is_pushed_only_with_the_flag(machine, by):
    command = f"mkdir -p .github/workflows; echo 'on: push' >{WORKFLOW}; git add {WORKFLOW}"
    machine.script_fix({"deploy.py": FINAL} | ({WORKFLOW: "on: push\n"} if by == "writer" else {}), BOTH)
    machine.hook("pre-commit", command if by == "hook" else "")
    report = machine.report(*FIX, code=1)
    assert WORKFLOW in report["message"] and "--allow-workflows" not in report["go_on"]
    assert_nothing_left_the_checkout(machine)
    machine.report(*FIX, "--allow-workflows")
    assert machine.on_github("feature", WORKFLOW) and machine.turns == ["fix"]


@slow
def test_an_untracked_secret_is_not_committed(machine):
    machine.write({".env": "PASSWORD=mine\n"})
    assert machine.report(*FIX)["unverified"][0].endswith("not committed: .env")
    assert not machine.on_github("feature", ".env") and machine.read(".env")


@slow
def test_fix_starts_only_on_the_clean_head_of_an_open_pull_request(machine):
    def refusal(*flags):
        run = machine.run(*FIX, *flags)
        assert run.code == 2 and not machine.turns
        return run.stderr

    assert "empty" in refusal("--guard", " ")
    machine.write({"deploy.py": "x = 1\n"})
    assert "Commit your changes first: deploy.py" in refusal()
    machine.commit({})
    assert "Pull or push first" in refusal()
    machine.git("switch", "main")
    assert "git switch feature" in refusal()
    machine.github.state = "closed"
    assert "closed" in refusal()


@slow
def test_a_forks_branch_is_pushed_to_the_fork_or_nowhere(machine):
    fork, head = machine.world.root / "fork.git", machine.github.head
    machine.git("clone", "--bare", ".", fork)
    machine.github.fork = True
    machine.world.repo.delete("feature")
    assert machine.run(*FIX).code == 2 and not machine.turns
    machine.git("config", "branch.feature.remote", fork)
    machine.report(*FIX)
    assert machine.git("-C", fork, "rev-parse", "feature^") == head and not machine.world.repo.sha("feature")


@slow
def test_a_switch_of_branch_during_the_pass_commits_nothing(machine):
    def switching(text):
        machine.git("switch", "-c", "other")
        return fix_turn(text, {"deploy.py": FINAL}, BOTH)

    machine.scripts["fix"] = switching
    kept = machine.report(*FIX, code=1)["message"].rpartition(" ")[2]
    assert (
        machine.git("rev-parse", "other") == machine.github.head
        and machine.read("deploy.py") == DRAFT
        and not machine.answers
    )
    assert machine.git("show", f"{kept}:deploy.py") == FINAL.strip()


@slow
def test_answers_that_could_not_be_posted_are_posted_next_time(machine):
    machine.github.fail("POST", f"issues/{NUMBER}/comments", Reply(403, {"message": "No"}))
    report = machine.report(*FIX, code=3)
    assert report["error"] == "github_permission" and len(machine.answers) == 1
    machine.report(*FIX)
    assert_answered(machine)
    assert machine.turns == ["fix"]


def test_fix_reads_version_1_of_its_notes(machine):
    id_ = machine.world.result["findings"][0]["id"]
    machine.write({"deploy.py": FINAL, NOTES: SAVED_V1.replace("$HEAD", machine.github.head).replace("$ID", id_)})
    report = machine.report(*FIX)
    assert not machine.turns and machine.answers == [
        f"Fixed in {machine.github.head[:7]}. It is `>=` now. (the writer model)"
    ]
    assert (report["summaries"], report["usage"]["cost_usd"]) == (["Moved the boundary."], None)


def test_the_writer_reads_the_log_and_what_maintainers_said(machine):
    machine.github.body = f"Closes #{ISSUE}"
    machine.github.associations = {AUTHOR: "NONE", "guest": "MEMBER"}  # neither says who has write access
    for login in (AUTHOR, "guest", "helper[bot]"):
        machine.github.reply_to(login, machine.world.inline[0], f"In the thread by {login}.")
        machine.github.comment_on_issue(ISSUE, login, f"Under the issue by {login}.")
    machine.github.on_push = lambda: None
    machine.report(*FIX)
    assert re.findall(r"\w+ the \w+ by [^.]+", machine.inputs[0]) == ["Under the issue by dev", "In the thread by dev"]
    assert "change\nchange\nstart" in machine.inputs[0] and machine.messages_on_github("feature")[0].startswith(
        FIX_SUBJECT
    )


def test_a_hook_that_formats_generates_or_leaves_a_process_is_no_failure(machine):
    format_once = "grep -q formatted deploy.py || { echo '# formatted' >>deploy.py; exit 1; }"
    generate = "echo made >made.txt; git add made.txt; echo '# unstaged' >>deploy.py"
    linger = "(while [ ! -e .git/ended ]; do sleep 1; done) &"
    machine.hook("pre-commit", f"{format_once}\n{generate}\n{linger}")
    machine.hook("pre-push", linger)
    try:
        report = machine.report(*FIX)
    finally:
        machine.write({".git/ended": ""})
    assert machine.on_github("feature") == f"{FINAL}# formatted\n# unstaged\n" and machine.on_github(
        "feature", "made.txt"
    )
    assert (machine.turns, report["checks"], machine.git("status", "--porcelain")) == (["fix"], [], "")


@slow
@pytest.mark.parametrize(
    ("name", "test"),
    [("pre-commit", "test -f needed.txt"), ("pre-push", "test -f needed.txt"), ("commit-msg", 'grep -q ^fix: "$1"')],
)
def test_a_hooks_complaint_goes_back_to_the_writer(machine, name, test):
    machine.hook(name, f"{test} || {{ echo Not like that; exit 1; }}")
    edits = {} if name == "commit-msg" else {"needed.txt": "here\n"}
    machine.scripts["repair"] = lambda text: AgentTurn({"subject": "fix: block the cutoff hour"}, edits)
    report = machine.report(*FIX)
    assert "Not like that" in machine.inputs[1] and machine.messages_on_github("feature")[0].startswith("fix: block")
    assert [(check["kind"], check["passed"]) for check in report["checks"]] == [("hook", False), ("hook", True)]
    assert machine.files_on_github("feature") == ["deploy.py", *edits]


@slow
def test_a_failure_of_git_itself_is_not_sent_to_the_writer(machine):
    machine.git("config", "commit.gpgSign", "true")
    machine.git("config", "gpg.program", "false")
    assert "gpg" in machine.report(*FIX, code=3)["message"] and machine.turns == ["fix"]


@slow
def test_only_and_no_push_work_finding_by_finding_and_claim_nothing(machine):
    ids = {finding["title"]: finding["id"] for finding in machine.world.result["findings"]}
    assert machine.run(*FIX, "--only", "F-00000000").code == 2
    machine.github.server.requests.clear()
    assert "not pushed" in machine.report("fix", "--only", ids[BOUNDARY].upper(), "--no-push")["message"]
    machine.script_fix({}, BOTH)
    machine.report(*FIX, "--only", ids[UNTESTED], "--no-push")
    assert [list(findings_in(text)) for text in machine.inputs] == [[BOUNDARY], [UNTESTED]]
    assert machine.git("show", "HEAD:deploy.py") == FINAL.strip() and not any(
        map(is_write, machine.github.server.requests)
    )
    machine.report(*FIX)
    assert_answered(machine)
    assert len(machine.turns) == 2


@slow
def test_a_thread_resolved_earlier_does_not_approve_the_writers_later_skip(machine):
    machine.report(*FIX)
    assert machine.github.resolved == {machine.world.inline[0]["id"]}
    machine.world.model.verdict = lambda call: "confirmed"
    machine.commit({"deploy.py": DRAFT})
    machine.git("push")
    machine.script_fix({}, {BOUNDARY: "Looks fine to me."})
    machine.report(*FIX)
    assert machine.world.gate("high") == 1 and not machine.github.resolved


@slow
@pytest.mark.parametrize("path", [".github/actions/build/action.yml", ".github/codex-review.toml"])
def test_actions_and_the_policy_are_guarded_like_workflows(machine, path):
    machine.script_fix({"deploy.py": FINAL, path: "# new\n"}, BOTH)
    assert "--allow-workflows" in machine.report(*FIX, code=1)["message"]
    assert_nothing_left_the_checkout(machine)
