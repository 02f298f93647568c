"""`fix` catches up with other people's pushes, pushes only what passed, and does not blame the writer for the rest."""

import shlex

import pytest

from tests.support.author_machine import DRAFT, FINAL, TASK
from tests.support.fakes import NUMBER

slow = pytest.mark.slow
FIX = ("fix", NUMBER)
THEIRS = {"theirs.py": "x = 1\n"}


@pytest.fixture
def machine(world, machine):
    world.repo.commit("main", {"uv.lock": "1\n", ".gitignore": "local.ini\n"})
    world.github.body = TASK
    world.push({"deploy.py": DRAFT})
    machine.review()
    machine.clone("feature")
    world.github.on_push = lambda: None
    return machine


def test_a_push_during_the_pass_is_caught_up_with_and_checked(machine):
    machine.during("fix", lambda: machine.world.push(THEIRS))
    report = machine.report(*FIX, "--guard", "true", "--check", "ls")
    assert machine.turns == ["fix"] and machine.on_github("feature") == FINAL
    assert ["theirs.py" in run["output"] for run in report["checks"]] == [False, False, False, True]
    assert machine.on_github("feature", "theirs.py") and report["changed"] == ["deploy.py"]
    assert machine.answers[0].startswith(f"Fixed in {machine.github.head[:7]}.")


@slow
def test_a_push_at_the_last_moment_is_caught_up_with(machine):
    other = machine.world.root / "other"
    machine.git("clone", "-b", "feature", machine.world.repo.path, other)
    machine.git(
        "-C", other, "-c", "user.name=A", "-c", "user.email=a@b.test", "commit", "--allow-empty", "-m", "Theirs"
    )
    machine.hook("pre-push", f"git -C {machine.world.repo.path} fetch -qu {other} feature:feature")
    machine.report(*FIX)
    assert machine.messages_on_github("feature")[1] == "Theirs\n" and machine.on_github("feature") == FINAL


@slow
@pytest.mark.parametrize("has_stopped", [False, True])
def test_a_push_between_runs_is_caught_up_with(machine, has_stopped):
    if has_stopped:
        machine.report(*FIX, "--guard", "false", code=1)
    machine.world.push(THEIRS)
    machine.report(*FIX, "--guard", "true")
    assert machine.turns == ["fix"] and machine.on_github("feature") == FINAL and machine.read("theirs.py")


def test_a_conflict_stops_the_run_and_it_resumes_once_that_is_resolved(machine):
    machine.during("fix", lambda: machine.world.push({"deploy.py": DRAFT.replace("hour >", "hour ==")}))
    assert "conflicts with that in deploy.py" in machine.report(*FIX, code=1)["message"]
    assert machine.read("deploy.py") == FINAL and not machine.git("status", "--porcelain") and not machine.answers
    machine.git("fetch")
    machine.git("rebase", "-X", "theirs", "origin/feature")
    machine.report(*FIX)
    assert machine.turns == ["fix"] and machine.on_github("feature") == FINAL and len(machine.answers) == 2


@slow
def test_catching_up_overwrites_no_ignored_file(machine):
    machine.write({"local.ini": "mine\n"})
    machine.during("fix", lambda: machine.world.push({".gitignore": "", "local.ini": "theirs\n"}))
    assert "local.ini" in machine.report(*FIX, code=1)["message"] and machine.read("local.ini") == "mine\n"


@slow
def test_a_push_to_a_forks_branch_is_not_run(machine):
    machine.github.fork = True
    machine.during("fix", lambda: machine.world.push(THEIRS))
    assert "would run their code" in machine.report(*FIX, "--check", "true", code=1)["message"]
    assert not (machine.path / "theirs.py").exists() and machine.on_github("feature") == DRAFT


@pytest.mark.parametrize("path", ["uv.lock", pytest.param("deploy.py", marks=slow)])
def test_a_file_that_a_check_changed_stops_the_push_until_it_is_committed(machine, path):
    check = f"touch left.log; grep -q checked {path} || echo '# checked' >>{path}"
    message = machine.report(*FIX, "--check", check, code=1)["message"]
    assert f"a check changed {path}" in message and machine.report(*FIX, code=1)["message"] == message
    assert machine.on_github("feature") == DRAFT
    machine.git(*shlex.split(message.split("`")[1])[1:])
    machine.report(*FIX)
    assert "# checked" in machine.on_github("feature", path) and "left.log" not in machine.files_on_github("feature")
    assert machine.turns == ["fix"]


def test_a_resumed_run_keeps_each_kind_of_command_until_it_is_replaced(machine):
    machine.report(*FIX, "--guard", "false", "--check", "echo kept", code=1)
    assert machine.report(*FIX, code=1)["message"] == "The guard `false` failed."
    assert machine.report(*FIX, "--guard", "true")["checks"][-1]["output"] == "kept\n"


@pytest.mark.parametrize("check", ["no-such-program -q", pytest.param("echo 'unclosed", marks=slow)])
def test_a_check_that_is_not_a_command_costs_no_repair(machine, check):
    assert "could not be run" in machine.report(*FIX, "--check", check, code=1)["message"]
    assert machine.turns == ["fix"]


@slow
def test_a_refused_lfs_upload_costs_no_repair(machine):
    machine.hook("pre-push", "echo 'Uploading LFS objects:   0% (0/1), done.'; echo 'batch response: No quota'; exit 2")
    assert "Git LFS could not upload" in machine.report(*FIX, code=1)["message"] and machine.turns == ["fix"]


@slow
def test_a_stale_submodule_costs_no_repair(machine):
    machine.git("init", "vendor")
    machine.git("-C", "vendor", "commit", "--allow-empty", "-m", "One")
    machine.commit({})
    machine.git("push")
    machine.git("-C", "vendor", "commit", "--allow-empty", "-m", "Two")
    message = machine.report(*FIX, "--check", "false", code=1)["message"]
    assert "vendor. Run `git submodule update" in message and machine.turns == ["fix"]


@slow
def test_a_branch_that_the_user_switches_to_during_the_pre_push_hook_is_not_pushed(machine):
    machine.hook("pre-push", "git switch -qc mine && git commit -q --allow-empty -m Private")
    assert machine.run(*FIX).code == 2 and machine.on_github("feature") == DRAFT
    assert machine.git("branch", "--show-current") == "mine"


@slow
def test_a_local_secret_that_occurs_in_gits_output_does_not_confuse_the_run(machine):
    machine.write({".env": f"RELEASE_KEY={machine.github.head}\n"})
    machine.report(*FIX)
    assert machine.on_github("feature") == FINAL
