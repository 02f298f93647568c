"""`scripts/quality --history`, on a small repository with a fake model."""

import json
import sys
from pathlib import Path

import pytest

from benchmarks.history import build_cases
from tests.support.fakes import KEY, message, module
from tests.support.fakes.repo import Repo

ROOT = Path(__file__).parents[2]


@pytest.fixture
def past(tmp_path):
    repo = Repo(tmp_path / "past")
    repo.commit("main", {"README.md": "An app.\n"})
    return repo


def add(repo, name, text, lines=10):
    repo.commit("main", {f"{name}.py": module(name, lines)})
    repo.git("commit", "-q", "--amend", "-m", text)
    return repo.sha("main")


def run(world, repo, *flags, key=KEY):
    command = [sys.executable, "-m", "benchmarks.quality", "--history", repo.path, "--out", world.root / "out", *flags]
    return world.run(command, world.cli_env(key) | {"PYTHONPATH": str(ROOT)}, world.root)


@pytest.mark.parametrize(
    ("later", "is_bug"),
    [
        ("Revert it\n\nThis reverts commit {id}.", True),
        ("Check the limit\n\nFixes: {id:.12} (Add a cache)", True),
        ("Check the limit\r\n\r\nA REGRESSION from #12.", True),
        ("Fix a crash that was introduced in https://github.com/acme/app/pull/12", True),
        ("Check the limit, broken by `{id:.7}`", True),
        ("Check the limit\n\nFixes #12", False),
        ("Follow-up to #12", False),
        ("Document the option introduced in #12", False),
        ("Fix a bug that was not caused by #12", False),
        ("Fix a regression from other/project#12", False),
    ],
)
def test_only_a_commit_that_is_named_as_a_cause_is_a_bug(past, later, is_bug):
    cause = add(past, "cache", "Add a cache (#12)")
    add(past, "limit", later.format(id=cause))
    if is_bug:
        assert [case.head for case in build_cases(past.path, 20) if case.labels] == [cause]
    else:
        with pytest.raises(ValueError, match="No commit"):
            build_cases(past.path, 20)


def test_the_report_says_what_became_of_each_bug_and_the_reviewer_sees_nothing_later(world, past):
    bugs = [add(past, name, f"Add {name}\n\nThe reason for {name}.") for name in ("leak", "race", "typo")]
    add(past, "large", "Add a large module", lines=400)
    others = [add(past, name, f"Add {name}") for name in ("fine", "good")]
    for bug in bugs:
        add(past, f"fix_{bug[:7]}", f"Repair it later\n\nFixes: {bug[:10]}", lines=1)
    for name in ("leak", "race", "fine"):
        world.model.plant(f"{name}.py", 1, module(name, 1).strip(), f"About {name}", severity="medium")
    world.model.worth["About race"] = 10
    pair = {"output": [message(json.dumps({"pairs": [{"reason": "The same.", "finding": 1, "label": 1}]}))]}
    world.model.script = lambda call: pair if "later fixed or reverted" in call.text else None

    done = run(world, past)

    assert done.code == 0
    for row in ("got a comment | 1", "found but rated minor | 1", "found but dropped | 0", "not found | 1"):
        assert f"| {row} |" in done.stdout
    assert "Comments on the 2 other commits: 1." in done.stdout
    assert f"- {others[0][:10]}, `fine.py:1` (medium): About fine" in done.stdout
    reviews = "\n".join(call.text for call in world.model.calls if "later fixed or reverted" not in call.text)
    assert "The reason for leak." in reviews and "Repair it later" not in reviews and "fix_" not in reviews


def test_a_dry_run_lists_the_cases_and_their_cost_without_a_key(world, past):
    bug = add(past, "cache", "Add a cache")
    add(past, "limit", f"Check the limit\n\nFixes: {bug}")
    done = run(world, past, "--dry-run", key=None)
    assert (done.code, world.model.calls) == (0, [])
    assert f"| {bug[:10]} | bugs | Add a cache |" in done.stdout and "input tokens ($0." in done.stdout


def test_a_folder_that_is_no_repository_is_refused(world, past):
    past.path = world.root / "nowhere"
    done = run(world, past, "--dry-run")
    assert done.code == 2 and "needs the folder of a git repository" in done.stderr
