"""The team's policy, in the action and in a terminal."""

import pytest

from reviewer.action.job import run_job
from reviewer.config.policy import POLICY_FILE
from reviewer.engines.choose import make_engines
from tests.support.checkout import git, write
from tests.support.local_review import diff, look_up

POLICY = 'exclude = ["payments/"]\ninstructions = "Mind the time zones."\neffort = "medium"\n'
PRIVATE = {"payments/card.py": "private_text = 1\n"}
WAYS = ["action", "diff", "diff main...feature", "diff --base main", "diff -- .", "pr", "pr --post"]


def run(world, way):
    if way == "action":
        return world.action()
    if way.startswith("pr"):
        return world.cli(*way.split(), world.pull_url)
    return world.cli(*way.split())


def holds(world):
    sent = world.model.calls[0].sent
    is_followed = sent["reasoning"]["effort"] == "medium" and "Mind the time zones." in sent["instructions"]
    return is_followed and not any("private_text" in call.text for call in world.model.calls)


@pytest.mark.parametrize("way", WAYS)
def test_an_old_branch_with_its_own_policy_gets_the_default_branchs_policy(world, way):
    world.open_buggy_pull(after=PRIVATE | {POLICY_FILE: 'exclude = ["deploy.py"]\n'})
    world.repo.commit("main", {POLICY_FILE: POLICY.replace("\n", "\r\n").encode("utf-16")})
    world.repo.git("switch", "-q", "feature")
    assert run(world, way).code == 0
    is_posted = way in ("action", "pr --post")  # Only these ignore the exclusions in the working tree.
    assert holds(world) and ("deploy.py" in world.files_read) == is_posted


def test_a_pull_request_into_another_branch_gets_the_default_branchs_policy(world):
    world.repo.commit("main", {POLICY_FILE: POLICY})
    world.github.base = "release"
    world.open_buggy_pull(before={POLICY_FILE: ""}, after=PRIVATE)
    assert world.action().code == 0 and holds(world)
    world.model.calls.clear()
    assert world.cli("diff", "--base", "release").code == 0 and holds(world)


def test_the_policy_applies_when_the_action_has_no_git(world):
    world.open_buggy_pull(before={POLICY_FILE: POLICY}, after=PRIVATE)
    world.break_git()
    assert world.action().code == 0 and holds(world)


def test_a_policy_that_git_cannot_read_is_not_taken_for_none(world):
    world.open_buggy_pull(before={POLICY_FILE: POLICY}, after=PRIVATE)
    blob = world.repo.git("rev-parse", f"main:{POLICY_FILE}").decode().strip()
    (world.repo.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    code, result = diff(world, "main...feature")
    assert (code, result["error"], world.model.calls) == (3, "bad_config", [])


def test_the_tools_obey_the_policy_for_staged_work_too(world):
    world.open_pull({POLICY_FILE: POLICY} | PRIVATE, {})
    write(world.repo.path, {"a.py": "new()\n", POLICY_FILE: ""})
    world.repo.git("add", "-A")
    results = look_up(world, ("search", {"text": "private_"}))
    assert world.cli("diff", "--staged").code == 0 and results and holds(world)


@pytest.mark.parametrize("way", ["action", "diff", "diff --dry-run", "pr"])
def test_an_invalid_policy_is_reported_and_nothing_is_sent(world, way):
    world.open_buggy_pull(before={POLICY_FILE: 'exlude = ["payments/"]'}, after=PRIVATE)
    done = run(world, way)
    said = world.posted + done.log
    assert (done.code, world.model.calls, world.labelled) == (3, [], False)
    assert POLICY_FILE in said and "`exclude`" in said and "private_text" not in said


def test_an_input_wins_but_exclusions_add_up(world):
    world.open_buggy_pull(before={POLICY_FILE: POLICY}, after=PRIVATE | {"notes.txt": "note\n"})
    world.action(effort="low", exclude="*.txt,!payments/")
    assert (world.model.calls[0].sent["reasoning"]["effort"], world.files_read) == ("low", ["deploy.py"])


@pytest.mark.parametrize("way", ["action", "diff"])
def test_a_changed_policy_reads_what_the_old_one_left_out(world, way):
    world.open_buggy_pull(before={POLICY_FILE: POLICY}, after=PRIVATE)
    run(world, way)
    world.repo.commit("main", {POLICY_FILE: POLICY.replace("payments/", "other/")})
    world.repo.git("switch", "-q", "feature")
    (world.repo.path / POLICY_FILE).unlink()  # The working tree's exclusions would still hold.
    assert run(world, way).code == 0 and "payments/card.py" in world.files_read


def test_the_action_and_a_terminal_agree_on_what_was_read(world):
    world.open_buggy_pull(before={POLICY_FILE: POLICY})
    world.action(exclude="*.txt")
    world.model.calls.clear()
    assert (world.cli("pr", world.pull_url, "--post", "--exclude", "*.txt").code, world.model.calls) == (0, [])


def test_the_policys_fail_on_does_not_change_the_exit_code(world):
    world.open_buggy_pull(before={POLICY_FILE: 'fail_on = "low"'})
    assert [run(world, way).code for way in ("diff", "pr", "action")] == [0, 0, 0]
    assert world.cli("diff", "--fail-on", "high").code == 1


@pytest.fixture
def clone(world):
    """Its `main` is checked out and has uncommitted private work."""
    world.repo.commit("main", {"a.py": "a\n"})
    git(world.root, "clone", "-q", "--config=user.name=dev", "--config=user.email=d@e", world.repo.path, "clone")
    write(world.root / "clone", PRIVATE | {"a.py": "edited\n"})
    return world.root / "clone"


def commit_policy(folder, text):
    write(folder, {POLICY_FILE: text})
    git(folder, "add", POLICY_FILE)
    git(folder, "commit", "-qm", "policy")


def test_the_remotes_policy_overrides_the_local_default_branchs(world, clone):
    world.repo.commit("main", {POLICY_FILE: POLICY})
    git(clone, "pull", "-q")
    commit_policy(clone, "")
    git(clone, "branch", "origin/HEAD")
    assert world.cli("diff", cwd=clone).code == 0 and holds(world)


def test_a_first_policy_holds_before_it_is_pushed(world, clone):
    commit_policy(clone, POLICY)
    assert world.cli("diff", cwd=clone).code == 0 and holds(world)


def test_a_fork_that_is_behind_gets_the_upstream_policy(world, clone):
    world.repo.commit("main", {POLICY_FILE: POLICY})
    git(clone, "remote", "add", "-f", "upstream", world.repo.path)
    assert world.cli("diff", cwd=clone).code == 0 and holds(world)


def test_without_a_default_branch_the_base_has_the_policy(world, clone):
    commit_policy(clone, POLICY)
    git(clone, "remote", "remove", "origin")
    git(clone, "branch", "-m", "trunk")
    git(clone, "switch", "-qc", "mine")
    commit_policy(clone, "")
    assert world.cli("diff", "--base", "trunk", cwd=clone).code == 0 and holds(world)


def test_a_policy_does_not_make_the_action_build_its_engines_twice(world, monkeypatch, tmp_path):
    world.open_buggy_pull(before={POLICY_FILE: POLICY})
    built = []
    monkeypatch.setattr(
        "reviewer.action.respond.make_engines", lambda given: built.append(given) or make_engines(given)
    )
    assert run_job(world.action_env(), tmp_path) == 0
    assert [settings.effort for settings in built] == ["medium"] and world.labelled
