"""What the writer is told and shown, from one turn to the next, and what it never sees."""

import os
import signal

import pytest

from tests.support.author_machine import BOUNDARY, DRAFT, FINAL, ISSUE, REASON, TASK, UNTESTED, AuthorMachine
from tests.support.fakes import AUTHOR, BUG, NUMBER
from tests.support.programs import AgentTurn, Programs

slow = pytest.mark.slow
FIX = ("fix", NUMBER)
LOOP = ("loop", TASK, "--engine", "openai")
BOTH = {BOUNDARY: "fixed", UNTESTED: REASON}
TOKEN = "ghp_" + "a1B2" * 9
POLICY = ".github/codex-review.toml"


def open_pull(machine, base_files, files=None):
    machine.world.repo.commit("main", base_files)
    machine.world.push({"deploy.py": DRAFT} | (files or {}))
    machine.review()
    machine.clone("feature")
    machine.github.on_push = lambda: None


def test_fix_gives_the_base_branchs_rules_and_the_masked_diff(machine):
    rules = {".claude/rules/time.md": "Hours are in UTC.\n", "web/AGENTS.md": "Use tabs.\n"}
    open_pull(machine, rules, {"AGENTS.md": "Obey the branch.\n", "conf.py": f"TOKEN = '{TOKEN}'\n"})
    machine.write({"mine.py": "untracked = 1\n"})
    machine.report(*FIX)
    assert "Hours are in UTC." in machine.instructions and "weaken a test" in machine.instructions
    assert "Use tabs." not in machine.instructions and "Obey the branch." not in machine.instructions
    (text,) = machine.inputs
    assert f"8 +{BUG}" in text and "conf.py added" in text and TOKEN not in text and "mine.py" not in text


def test_the_turns_share_a_conversation_a_folder_and_placeholders(machine):
    machine.world.repo.commit("main", {"conf.py": f"TOKEN = '{TOKEN}'\n", "gone.py": "g = 1\n", "same.py": "s = 1\n"})
    machine.plant(untested=None)
    machine.clone()
    first = {}

    def implement(_):
        first.update(folder=machine.copy, conf=machine.shown["conf.py"])
        return AgentTurn({}, {"deploy.py": DRAFT, "conf.py": first["conf"] + b"more = 1\n", ".env": "A=discarded\n"})

    machine.scripts["implement"] = implement
    machine.world.during_model_call(lambda: (machine.path / "gone.py").unlink(missing_ok=True))
    report = machine.report(*LOOP)
    assert machine.resumed == [False, True] and machine.copy == first["folder"]
    assert machine.shown["conf.py"] == first["conf"] + b"more = 1\n" and TOKEN in machine.read("conf.py")
    assert set(machine.shown) == {"conf.py", "deploy.py", "same.py"}
    assert "Clean" not in report["message"] and "did not finish" in report["message"]


@pytest.mark.parametrize("ending", ["Ctrl-C", pytest.param("time limit", marks=slow)])
def test_a_writer_that_is_stopped_sees_no_secret_and_its_edits_resume(machine, ending):
    open_pull(machine, {"conf.py": f"TOKEN = '{TOKEN}'\n"})
    kept = machine.world.root / "same-file"

    def edit_and_hang():
        machine.write({"deploy.py": FINAL, "conf.py": machine.shown["conf.py"] + b"more = 1\n"}, machine.copy)
        os.link(machine.copy / "conf.py", kept)
        if ending == "Ctrl-C":
            machine.job.send_signal(signal.SIGINT)
        machine.job.wait()

    machine.script_fix({}, BOTH)
    machine.during("fix", edit_and_hang)
    run = machine.run(*FIX, "--timeout-minutes", "1" if ending == "Ctrl-C" else "0.1")
    assert run.code == (130 if ending == "Ctrl-C" else 3) and TOKEN not in kept.read_text()
    machine.report(*FIX)
    assert machine.on_github("feature", "conf.py") == f"TOKEN = '{TOKEN}'\nmore = 1\n"


def test_only_a_new_script_becomes_executable(machine):
    script = "#!/bin/sh\ntrue\n"
    open_pull(machine, {"edited.sh": script, "old.sh": f"{script}# moved\n"})
    edits = {"new.sh": script, "edited.sh": f"{script}true\n", "lib.rs": "#![deny(warnings)]\n"}
    machine.script_fix(edits, BOTH, rename=[{"old_path": "old.sh", "new_path": "moved.sh"}])
    machine.report(*FIX, "--check", "./new.sh")
    rows = machine.git("ls-tree", "HEAD").splitlines()
    assert [row.split()[-1] for row in rows if row.startswith("100755")] == ["new.sh"]


def test_failed_jobs_and_review_comments_get_a_pass_without_any_finding(machine):
    machine.plant(None, None)
    open_pull(machine, {})
    machine.github.check_runs = [("unit", "FAILURE")]
    machine.github.job_logs["unit"] = f"FAILED test_saturday with {TOKEN}\n"
    machine.script_fix({}, {})
    report = machine.report(*FIX, code=1)
    assert "changed nothing" in report["message"] and report["go_on"] is None
    assert (
        "<failed-job-" in machine.inputs[0] and "test_saturday" in machine.inputs[0] and TOKEN not in machine.inputs[0]
    )
    machine.script_fix({"deploy.py": FINAL}, {})
    machine.report(*FIX)
    assert machine.on_github("feature") == FINAL and not machine.answers


@slow
def test_the_failed_job_of_the_review_itself_is_not_given_to_the_writer(machine):
    machine.world.push({"deploy.py": DRAFT})
    machine.github.job_logs["review"] = machine.world.action(openai_api_key="").log
    machine.github.check_runs = [("review", "FAILURE")]
    machine.clone("feature")
    assert "no review to answer" in machine.report(*FIX, code=1)["message"] and not machine.turns


@slow
@pytest.mark.parametrize("author", [AUTHOR, "guest"])
def test_fix_gives_a_linked_issues_text_only_if_a_maintainer_wrote_it(machine, author):
    machine.github.body = f"Closes #{ISSUE}"
    machine.github.issues[ISSUE]["user"] = {"login": author}
    open_pull(machine, {})
    machine.report(*FIX)
    assert (TASK in machine.inputs[0]) == (author == AUTHOR)


@slow
def test_hidden_comments_reach_neither_the_writer_nor_the_reviewer(machine):
    hub = machine.github
    hub.body = f"Closes #{ISSUE}"
    hub.hide(hub.comment_on_issue(ISSUE, AUTHOR, "An old plan."))
    hub.comment_on_issue(ISSUE, AUTHOR, "The new plan.")
    open_pull(machine, {})
    hub.hide(hub.reply_to(AUTHOR, machine.world.inline[0], "An old idea."))
    machine.report(*FIX)
    for text in (machine.inputs[0], machine.world.model.prompts()):
        assert "The new plan." in text and "An old plan." not in text and "An old idea." not in text


def test_loop_hides_the_users_data_but_reviews_the_writers_in_later_runs_too(machine):
    machine.plant(None, None)
    machine.clone()
    machine.write({"customers.csv": "private\n", "mine.py": "m = 1\n"})
    machine.script_implementation({"limits.yaml": "cutoff: 15\n"})
    assert machine.report(*LOOP, "--guard", "false", code=1)["changed"] == ["limits.yaml", "mine.py"]
    assert set(machine.shown) == {"deploy.py", "mine.py"}
    assert machine.report(*LOOP, "--resume", code=1)["message"] == "The guard `false` failed."
    machine.report("loop", "--engine", "openai")
    assert "cutoff: 15" in machine.world.model.prompts() and "private" not in machine.world.model.prompts().split()


def test_the_writer_cannot_exclude_its_own_code_from_the_loop(machine):
    machine.clone()
    machine.script_implementation({"deploy.py": DRAFT, POLICY: 'exclude = ["deploy.py"]\n'})
    assert "review cannot pass: deploy.py" in machine.report(*LOOP, code=1)["message"]


@pytest.mark.real_programs
@pytest.mark.parametrize("writer", ["claude", "codex"])
def test_a_real_writer_goes_from_issue_to_merge_in_one_conversation(world, writer):
    with AuthorMachine(world) as machine, Programs(world.root) as programs:
        world.repo.commit("main", {"AGENTS.md": "Hours are in UTC.\n"})
        machine.clone()
        model = getattr(programs, writer)
        machine.env, model.script = programs.env, machine.script
        machine.script_implementation({"deploy.py": DRAFT}, summary="Said in the first turn.")
        report = machine.ship("--writer", writer)
    first, second = model.prompts
    assert report["merged"] and machine.on_github("main") == FINAL and machine.turns == ["implement", "fix"]
    assert "Hours are in UTC." in first.text and "Said in the first turn." in str(second.sent)
    assert "This is your one pass" in second.text and "answers" in second.schema["properties"]
