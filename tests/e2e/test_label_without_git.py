"""When git is unavailable, GitHub's file lists alone add the label only if they can be confirmed."""

import pytest

from tests.support.decisions import OPEN, first_review, listed_decision, refute_all
from tests.support.fakes import Reply, faults, module
from tests.support.standard_pull import REVIEWED

ALWAYS = float("inf")


def break_compare(world):
    world.github.inject(faults.status(500), path="/compare/", times=ALWAYS)


def freeze_files_list(world):
    """GitHub goes on listing the files as they are now."""
    world.github.fail("GET", "/files$", Reply(200, world.github.files()), times=ALWAYS)


def test_a_rename_gets_no_label_until_git_confirms_it(world):
    """GitHub lists a rename whose patch is too large just as it lists one without changes."""
    text = module("kept", 20)
    world.open_pull({"old.py": text}, {"old.py": None, "new.py": text, "other.py": "other = 1\n"})
    world.break_git()
    assert (world.action().outcome[0], world.labelled) == ("incomplete", False)
    assert [file["path"] for file in world.result["not_read"] if file["error"]] == ["new.py"]
    world.clear_faults()
    assert (world.action().outcome, world.labelled, world.bot_comments) == (REVIEWED, True, [])


def test_a_files_list_that_nothing_confirms_gets_no_label(world):
    world.open_pull({}, {"first.py": "first = 1\n"})
    freeze_files_list(world)
    world.push({"second.py": "second = 2\n"})
    world.break_git()
    break_compare(world)
    assert (world.action().outcome[0], world.labelled, world.gate()) == ("incomplete", False, 3)


def test_a_stale_list_of_more_files_than_a_comparison_holds_gets_no_label(world):
    world.open_pull({}, {f"m{number:03}.py": f"m = {number}\n" for number in range(310)})
    stale = world.github.files()
    world.push({"z.py": "unseen = 1\n"})
    world.github.files = lambda head=None: stale
    world.break_git()
    assert (world.action().outcome[0], world.labelled) == ("incomplete", False)


@pytest.mark.parametrize("has_git", [False, True])
def test_a_patch_against_a_former_base_is_not_taken_for_the_change(world, has_git):
    world.repo.commit("main", {"app.py": module("app", 30)})
    world.repo.commit("stacked", {"app.py": "from_the_stack()\n" + module("app", 30)})
    world.github.base = "stacked"
    world.push({"app.py": "from_the_stack()\n" + module("app", 30) + "from_the_top()\n"})
    freeze_files_list(world)
    world.github.base = "main"
    if not has_git:
        world.break_git()
        break_compare(world)
    world.action()
    assert ("+from_the_stack()" in world.model.prompts(), world.labelled) == (has_git, has_git)


@pytest.mark.parametrize("push", [None, {"other.py": "other = 1\n"}], ids=["a re-run", "a push"])
def test_what_was_reviewed_without_rules_and_tools_is_read_again_once_git_works(world, push):
    world.break_git()
    first_review(world, before={"AGENTS.md": "Money is in cents.\n"})
    assert "Money is in cents." not in world.model.prompts()
    world.clear_faults()
    assert (world.sync(push).outcome, len(world.inline)) == (REVIEWED, 1)
    assert "deploy.py" in world.files_read and "Money is in cents." in world.model.prompts()
    assert world.model.calls[0].tools and not any("patches alone" in note for note in world.result["notes"])
    assert (world.sync().outcome, world.model.calls) == (REVIEWED, [])


def test_an_empty_commit_closes_nothing_without_git_either(world):
    first_review(world)
    refute_all(world)
    world.break_git()
    world.sync({})
    assert (listed_decision(world), world.replies) == (OPEN, [])
