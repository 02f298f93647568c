"""What is read again after a push, or on a re-run."""

import pytest

from tests.support.fakes import module
from tests.support.standard_pull import BOTH, EDITED, REVIEWED, STABLE, assert_nothing_new, summary


def test_a_review_against_another_base_does_not_count(world):
    world.github.base = "stack"
    world.open_pull({"lower.py": "x = 1\n"}, {"upper.py": "y = 1\n"})
    world.action()
    world.github.base = "main"
    assert '"status": "pending"' in world.cli("findings", world.pull_url, "--format", "json").stdout


@pytest.mark.parametrize("how", [("rebase", "-q", "main", "feature"), ("merge", "-q", "--no-edit", "main")])
def test_catching_up_with_the_base_reads_nothing(reviewed, how):
    shifted = "import os\n" + STABLE
    for upstream in (shifted, shifted.replace("compute(28,", "other(28,")):
        reviewed.repo.commit("main", {"stable.py": upstream})
        reviewed.repo.git("switch", "-q", "feature")
        reviewed.repo.git(*how)
        assert (reviewed.sync().outcome, reviewed.model.calls) == (REVIEWED, [])
        assert_nothing_new(reviewed)


def test_force_pushes_there_and_back_read_what_differs_from_the_last_reading(reviewed):
    first = reviewed.github.head
    reviewed.sync({"stable.py": EDITED + "more()\n"}, "--amend")
    assert reviewed.files_read == ["stable.py"]
    reviewed.repo.git("reset", "-q", "--hard", first)
    reviewed.sync()
    assert reviewed.files_read == ["stable.py"]
    assert_nothing_new(reviewed)


def test_a_new_base_under_the_same_head_has_its_extra_files_read(world):
    world.repo.commit("stacked", {"below.py": "broken()\n"})
    world.github.base = "stacked"
    world.open_buggy_pull()
    world.model.plant("below.py", 1, "broken()", title="From below")
    world.action()
    world.github.base = "main"
    world.model.calls.clear()
    run = world.action(world.event("edited") | {"changes": {"base": {"ref": {"from": "stacked"}}}})
    assert (run.outcome, world.labelled) == (REVIEWED, True)
    assert "below.py" in world.files_read
    assert world.places == [("below.py", 1), ("deploy.py", 8)]


def test_the_same_edit_at_an_equal_looking_place_is_read(world):
    block = "    a()\n    b()\n    c()\n{}    a()\n    b()\n    c()\n"
    plain, edited = block.format(""), block.format("    unlock()\n")
    world.open_pull({"a.txt": plain + "\n" * 8 + plain}, {"a.txt": edited + "\n" * 8 + plain})
    world.action()
    world.sync({"a.txt": plain + "\n" * 8 + edited})
    assert world.files_read == ["a.txt"]


def test_a_file_left_unread_is_retried_until_it_is_read(reviewed):
    assert reviewed.sync({"a.py": "a()\n", "wide.py": "x" * 150_000}).outcome == ("incomplete", "too_large")
    assert (reviewed.sync({"b.py": "b()\n"}).outcome, reviewed.files_read) == (("incomplete", "too_large"), ["b.py"])
    assert not reviewed.labelled
    assert (reviewed.sync({"wide.py": "x\n"}).outcome, reviewed.files_read) == (REVIEWED, ["wide.py"])
    assert_nothing_new(reviewed)
    assert not reviewed.bot_comments and "Not read" not in summary(reviewed)


def test_only_settings_that_affect_findings_cause_a_full_review(reviewed):
    reviewed.sync(model="gpt-6.2-sol", effort="HIGH", max_comments=3, timeout_minutes=5)
    assert not reviewed.model.calls
    inputs = {}
    for name, value in {"model": "gpt-6.3-astra", "effort": "low", "exclude": "*.md", "instructions": "Mind."}.items():
        inputs[name] = value
        reviewed.sync(**inputs)
        assert reviewed.files_read == BOTH, name
        assert_nothing_new(reviewed)


def test_the_full_command_reads_everything_and_repeats_nothing(reviewed):
    for command, read in (("/codex-review", []), ("/codex-review FULL", BOTH)):
        reviewed.model.calls.clear()
        assert reviewed.action(reviewed.comment_event(command), "issue_comment").outcome == REVIEWED
        assert reviewed.files_read == read
        assert_nothing_new(reviewed)


def test_a_one_line_push_to_100_files_sends_under_5_percent(world, record_property):
    files = {f"src/m{n:03}.py": module(f"m{n}", 60) for n in range(100)}
    world.open_pull({}, files)
    world.model.plant("src/m007.py", 30, files["src/m007.py"].splitlines()[29])
    world.action()
    first = world.result["usage"]["input_tokens"]
    world.sync({"src/m050.py": files["src/m050.py"] + "one_more()\n"})
    second = world.result["usage"]["input_tokens"]
    record_property("input_tokens", (first, second))
    assert world.files_read == ["src/m050.py"]
    assert 0 < second < 0.05 * first
    assert_nothing_new(world)
