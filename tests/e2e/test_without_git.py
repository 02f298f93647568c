"""Reviews that have only GitHub's list of files to go by."""

import pytest

from tests.support.fakes import Reply, faults, module
from tests.support.standard_pull import REVIEWED, TITLE

ALWAYS = float("inf")


@pytest.mark.parametrize("git_failures", [0, ALWAYS])
def test_a_files_list_that_lags_behind_the_head_hides_nothing(world, git_failures):
    world.github.inject(faults.status(500), path="/info/refs", times=git_failures)
    world.open_pull({}, {"a.py": "first_draft()\n"})
    stale = world.github.files()
    world.push({"a.py": "second_draft()\n", "b.py": "broken()\n"})
    world.github.fail("GET", "/files$", Reply(200, stale))
    world.model.plant("b.py", 1, "broken()")
    assert (world.action().outcome, world.files_read) == (REVIEWED, ["a.py", "b.py"])
    assert "second_draft()" in world.model.prompts() and "first_draft()" not in world.model.prompts()
    assert f"Why: {TITLE}." in world.posted


def test_without_git_the_patches_are_reviewed_and_a_file_without_one_is_named(world):
    world.open_buggy_pull(after={"big.py": module("big", 9000), "empty.py": ""})
    world.github.inject(faults.status(500), path="/info/refs", times=ALWAYS)
    run = world.action()
    assert (run.outcome, world.places, world.labelled) == (("incomplete", "too_large"), [("deploy.py", 8)], False)
    assert [file["path"] for file in world.result["not_read"] if file["error"]] == ["big.py"]
    assert "patches alone" in world.posted
