"""`loop`: write, check, review and fix on this machine, and never a "clean" that no review gave."""

import shlex

import pytest

from tests.support.author_machine import BOUNDARY, DRAFT, FINAL, REASON, START, TASK, UNTESTED, states_by_round
from tests.support.fakes import AUTHOR_TOKEN, BUG, message
from tests.support.programs import AgentTurn, Programs

slow, real = pytest.mark.slow, pytest.mark.real_programs
LOOP = ("loop", TASK, "--engine", "openai")


@pytest.fixture
def machine(machine):
    machine.plant(untested=None)
    machine.clone()
    return machine


@pytest.fixture
def programs(machine):
    with Programs(machine.world.root) as programs:
        machine.env, programs.codex.script, programs.claude.script = programs.env, machine.script, machine.script
        yield programs


def kinds(model):
    return [prompt.kind for prompt in model.prompts]


@real
@pytest.mark.parametrize(
    ("flags", "writer", "reviewer"),
    [((), "claude", "codex"), (("--writer", "codex", "--engine", "claude"), "codex", "claude")],
    ids=["by default claude writes and codex reviews, even with a key", "the other way round"],
)
def test_each_program_takes_each_role(machine, programs, flags, writer, reviewer):
    # With a server, no command chooses Codex. The proxy keeps a wrong choice from reaching OpenAI.
    machine.env = programs.env | {"OPENAI_BASE_URL": "", "HTTPS_PROXY": machine.world.model.server.url}
    report = machine.report("loop", TASK, *flags, "--check", "true")
    assert states_by_round(report) == [{BOUNDARY: "fixed"}, {}] and machine.read("deploy.py") == FINAL
    assert kinds(getattr(programs, writer)) == ["write", "write"]
    assert (
        sorted(kinds(getattr(programs, reviewer))) == ["find", "find", "judge", "judge"]
        and not machine.world.model.calls
    )
    assert all(TASK in prompt.text for prompt in (*programs.codex.prompts, *programs.claude.prompts))
    assert report["usage"]["cost_usd"] == 0 and report["usage"]["subscription_tokens"] > 0


@real
def test_the_key_reviews_when_codex_is_logged_out_but_keeps_no_session(machine, programs):
    programs.log_out("codex")
    machine.write({"deploy.py": FINAL})
    assert machine.report("loop")["usage"]["cost_usd"] > 0 and not programs.codex.prompts
    assert machine.run("loop", "--session", "main").code == 2


@real
@pytest.mark.parametrize("name", ["codex", "claude"])
def test_a_session_keeps_the_reviewers_conversation_but_not_the_judges(machine, programs, name):
    flags = ("--resume", "--engine", name, "--session", "main", "--max-rounds", "1")
    machine.write({"deploy.py": DRAFT})
    machine.report("loop", "The first feature", *flags, code=1)
    machine.report("loop", "The second feature", *flags, code=1)
    _, _, finder, judge = getattr(programs, name).prompts
    assert "The first feature" in finder.text and "The first feature" not in judge.text
    assert (machine.path / ".git/codex-review/sessions/main.json").exists()


def test_loop_continues_until_clean_and_commits_nothing(machine):
    head = machine.git("rev-parse", "HEAD")
    run = machine.run(*LOOP, "--check", "env >.git/seen")
    assert run.code == 0 and machine.turns == ["implement", "fix"] and machine.read("deploy.py") == FINAL
    assert (
        TASK in machine.inputs[1]
        and TASK in machine.world.model.prompts()
        and AUTHOR_TOKEN not in machine.read(".git/seen")
    )
    for shown in ("Added the freeze.", BOUNDARY, "· fixed ·", "Done: Clean after 2 reviews."):
        assert shown in run.stdout
    assert machine.git("rev-parse", "HEAD") == head and not machine.git("diff", "--cached")
    assert "Not verified" not in run.stdout and "To resume" not in run.stdout


def test_running_out_of_rounds_is_reported_and_the_next_command_continues(machine):
    report = machine.report(*LOOP, "--max-rounds", "1", code=1)
    assert report["message"] == "Reached --max-rounds: 1 finding open after 1 review." and machine.turns == [
        "implement"
    ]
    assert (report["changed"], report["unverified"]) == (["deploy.py"], ["No --check has passed on these changes."])
    machine.report(*shlex.split(report["go_on"])[1:], "--max-rounds", "2")
    assert machine.turns == ["implement", "fix"]


def test_a_failing_guard_stops_at_once(machine):
    report = machine.report(*LOOP, "--guard", "false", "--check", "true", code=1)
    assert report["message"] == "The guard `false` failed." and len(report["checks"]) == 1
    assert machine.turns == ["implement"] and not machine.world.model.calls and machine.read("deploy.py") == DRAFT


@slow
def test_loop_starts_from_the_current_changes(machine):
    assert machine.report("loop", "--engine", "openai")["rounds"] == [] and not machine.turns
    machine.git("switch", "-c", "mine")
    machine.commit({"deploy.py": DRAFT})
    machine.write({"new.py": "x = 1\n"})
    assert machine.report("loop", "--engine", "openai")["changed"] == ["deploy.py", "new.py"] and machine.turns == [
        "fix"
    ]


@slow
def test_loop_starts_in_a_repository_without_commits(machine):
    machine.git("init", machine.world.root / "empty")
    machine.path = machine.world.root / "empty"
    assert states_by_round(machine.report(*LOOP)) == [{BOUNDARY: "fixed"}, {}]


@slow
def test_a_failing_check_goes_back_to_the_writer_before_any_review(machine):
    machine.scripts["repair"] = lambda text: AgentTurn({"summary": "Moved the boundary."}, {"deploy.py": FINAL})
    report = machine.report(*LOOP, "--check", "grep '>=' deploy.py || { echo 15:00 is allowed; false; }")
    assert (
        machine.turns == ["implement", "repair"]
        and "\n15:00 is allowed" in machine.inputs[1]
        and TASK in machine.inputs[1]
    )
    assert states_by_round(report) == [{}] and BUG not in machine.world.model.prompts()


@slow
def test_a_check_that_keeps_failing_ends_the_loop(machine):
    machine.scripts["repair"] = lambda text: AgentTurn({"summary": "Tried."}, {"tries.txt": str(len(machine.turns))})
    assert machine.report(*LOOP, "--check", "false", code=1)["message"] == "The check `false` still fails."
    assert machine.turns == ["implement", "repair", "repair"] and not machine.world.model.calls


@slow
@pytest.mark.parametrize(
    ("edits", "why"),
    [
        ({"deploy.py": DRAFT + "# done\n"}, "Round 2 resolved no finding"),
        ({}, "changed nothing and skipped nothing"),
    ],
)
def test_a_round_that_resolves_nothing_ends_the_loop(machine, edits, why):
    machine.script_fix(edits, {BOUNDARY: "fixed"})
    assert why in machine.report(*LOOP, code=1)["message"] and machine.turns == ["implement", "fix"]


@slow
def test_undoing_the_task_is_not_clean(machine):
    machine.script_fix({"deploy.py": START}, {BOUNDARY: "fixed"})
    machine.world.model.verdict = lambda call: "refuted" if "fix" in machine.turns else "confirmed"
    assert "no changed lines" in machine.report(*LOOP, code=1)["message"]


@slow
@pytest.mark.parametrize(("verdict", "code", "state"), [("refuted", 0, "skipped"), ("confirmed", 1, "open")])
def test_the_reviewer_checks_a_finding_that_the_writer_skipped(machine, verdict, code, state):
    machine.plant(None, "low")
    machine.script_fix({}, {UNTESTED: REASON})
    machine.world.model.verdicts.clear()
    machine.world.model.verdict = lambda call: verdict if REASON in call.text else "confirmed"
    report = machine.report(*LOOP, code=code)
    assert states_by_round(report) == [{UNTESTED: state}, {}] and REASON in machine.world.model.prompts("judge")


@slow
@pytest.mark.parametrize(("kind", "rounds"), [("find", []), ("judge", [{BOUNDARY: "open"}] * 2)])
def test_an_unusable_review_is_never_clean(machine, kind, rounds):
    machine.world.model.script = lambda call: {"output": [message("Looks good!")]} if call.kind == kind else None
    report = machine.report(*LOOP, code=3)
    assert (report["status"], report["error"], states_by_round(report)) == ("failed", "bad_output", rounds)


@slow
@pytest.mark.parametrize(("answer", "code"), [("All done!", 3), ({"summary": "Nothing to do."}, 1)])
def test_a_writer_without_a_result_is_never_clean(machine, answer, code):
    machine.scripts["implement"] = lambda text: AgentTurn(answer)
    assert machine.report(*LOOP, code=code)["rounds"] == [] and not machine.world.model.calls


@slow
def test_a_check_from_before_the_last_edit_does_not_count(machine):
    machine.scripts["fix"] = lambda text: AgentTurn("Oops.", {"deploy.py": FINAL})
    assert machine.report(*LOOP, "--check", "true", code=3)["unverified"] == ["No --check has passed on these changes."]


def test_a_session_name_cannot_be_a_path(machine):
    assert machine.run("loop", "--session", "../../config").code == 2


def test_uncommitted_work_is_saved_before_the_writer_can_overwrite_it(machine):
    machine.write({"deploy.py": "my_afternoon = 1\n", "new.py": "mine = 1\n", ".env": "PASSWORD=mine\n"})
    machine.git("add", "deploy.py")
    machine.world.during_model_call(lambda: machine.write({"deploy.py": DRAFT + "my_evening = 1\n"}))
    first, second = machine.report(*LOOP)["saved"]
    assert machine.git("ls-tree", "--name-only", first).split() == ["deploy.py", "new.py"] == sorted(machine.shown)
    assert machine.git("show", f"{first}:deploy.py") == machine.git("show", ":deploy.py") == "my_afternoon = 1"
    assert "my_evening" in machine.git("show", f"{second}:deploy.py") and machine.read("deploy.py") == FINAL


def test_minor_findings_alone_start_no_round(machine):
    machine.plant(None, "low")
    machine.world.model.worth = {UNTESTED: 10}
    machine.script_implementation({"deploy.py": DRAFT}, unfinished=["The holidays."])
    report = machine.report(*LOOP)
    assert (states_by_round(report), machine.turns, report["saved"]) == ([{UNTESTED: "open"}], ["implement"], [])
    assert "1 minor finding open" in report["message"] and report["unfinished"] == ["The holidays."]


def test_the_policy_keeps_files_from_the_writer_and_the_reviewer(machine):
    machine.commit({".github/codex-review.toml": 'exclude = ["legal/"]\n', "legal/deal.txt": "old terms\n"})
    machine.git("push")
    machine.write({"legal/deal.txt": "new terms\n", ".github/codex-review.toml": ""})
    machine.report(*LOOP)
    assert "legal/deal.txt" not in machine.shown and "new terms" not in machine.world.model.prompts()


@slow
def test_an_edit_to_gitignore_uncovers_nothing(machine):
    machine.commit({".gitignore": "private/\n", "private/plan.txt": "our plan\n"})
    machine.script_implementation({"deploy.py": DRAFT, ".gitignore": ""})
    assert "no longer ignores private/plan.txt" in machine.report(*LOOP, code=1)["message"]
    assert machine.turns == ["implement"] and not machine.world.model.calls


def test_the_writer_cannot_hide_its_code_by_ignoring_it(machine):
    machine.script_implementation({"deploy.py": DRAFT, "helper.py": "broken()\n"})
    machine.script_fix({"deploy.py": FINAL, ".gitignore": "helper.py\n"}, {BOUNDARY: "fixed"})
    assert "git ignores helper.py" in machine.report(*LOOP, code=1)["message"]


@slow
def test_unfinished_work_is_still_listed_when_a_loop_without_a_task_resumes(machine):
    machine.write({"deploy.py": DRAFT})
    machine.script_fix({"deploy.py": FINAL}, {BOUNDARY: "fixed"}, unfinished=["The test."])
    stopped = machine.report("loop", "--engine", "openai", "--guard", "! grep '>=' deploy.py", code=1)
    machine.write({"deploy.py": FINAL.replace(">=", "==")})
    report = machine.report(*shlex.split(stopped["go_on"])[1:])
    assert report["unfinished"] == ["The test."] and "Clean" not in report["message"]
