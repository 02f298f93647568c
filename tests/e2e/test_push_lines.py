"""A push is read as the lines that its author changed."""

import json
import re

import pytest

from tests.support.author_machine import BOUNDARY, DRAFT, FINAL, RIGHT, TASK, states_by_round
from tests.support.fakes import AUTHOR, BUG, module
from tests.support.standard_pull import REVIEWED

SHOP = module("shop", 80)
LINE_40 = SHOP.splitlines()[39]


def changed_rows(world):
    return re.findall(r"(?m)^\d+ ([-+].*)$", world.model.prompts())


def catch_up(world, upstream, resolved):
    """Commits on the base, and merges that into the pull request with `resolved` as the result."""
    world.repo.commit("main", upstream)
    world.repo.git("switch", "-q", "feature")
    world.repo.git("merge", "--no-commit", "main", check=False)
    for path, text in resolved.items():
        (world.repo.path / path).write_text(text)
    world.repo.git("commit", "-qam", "Merge main")
    return world.sync()


def test_an_edit_is_shown_with_what_it_replaced_and_gets_a_comment_on_the_pull_requests_diff(world):
    world.open_pull({}, {"shop.py": SHOP})
    world.action()
    world.model.plant("shop.py", 40, "broken()")
    assert world.sync({"shop.py": SHOP.replace(LINE_40, "broken()")}).outcome == REVIEWED
    assert changed_rows(world) == [f"-{LINE_40}", "+broken()"]
    assert (world.places, world.labelled) == ([("shop.py", 40)], True)
    assert "shop_value_79 " not in world.model.prompts() + world.model.prompts("judge")


def test_diff_reads_only_the_lines_edited_since_its_last_run(world):
    world.open_pull({}, {"shop.py": SHOP})
    world.cli("diff", "--base", "main")
    world.model.calls.clear()
    (world.repo.path / "shop.py").write_text(SHOP.replace(LINE_40, "edited()"))
    world.cli("diff", "--base", "main")
    assert changed_rows(world) == [f"-{LINE_40}", "+edited()"]


def test_loop_reads_only_the_lines_that_the_writers_fix_changed(machine):
    machine.plant(untested=None)
    machine.clone()
    helper = "def helper():\n    return 1\n"
    machine.script_implementation({"deploy.py": DRAFT, "shop.py": SHOP, "old.py": module("old", 30), "tool.py": helper})
    fix = {"deploy.py": FINAL, "shop.py": SHOP.replace(LINE_40, "edited()"), "tool.py": None}
    machine.script_fix(fix | {"old.py": None, "new.py": module("old", 30)}, {BOUNDARY: "fixed"})
    assert states_by_round(machine.report("loop", TASK, "--engine", "openai")) == [{BOUNDARY: "fixed"}, {}]

    _, second = (call.text for call in machine.world.model.calls if call.kind == "find")
    expected = [f"-{BUG}", f"+{RIGHT}", f"-{LINE_40}", "+edited()", "-def helper():", "-    return 1"]
    assert sorted(re.findall(r"(?m)^\d+ ([-+].*)$", second)) == sorted(expected)
    assert "renamed from old.py" in second


def test_the_base_branchs_changes_are_not_the_push_and_start_no_recheck(world):
    world.open_pull({"shop.py": SHOP}, {"shop.py": SHOP + "mine = 1\n"})
    world.model.plant("shop.py", 81, "mine = 1")
    world.action()
    theirs = "import os\n" + SHOP.replace("compute(78,", "theirs(78,")
    assert catch_up(world, {"shop.py": theirs}, {}).outcome == REVIEWED
    assert (world.model.calls, world.result["findings"][0]["line"]) == ([], 82)

    theirs = theirs.replace(LINE_40, "theirs()")
    catch_up(world, {"shop.py": theirs}, {"shop.py": theirs + "mine = 2\n"})
    assert changed_rows(world) == ["-mine = 1", "+mine = 2"]
    assert "+theirs()" not in world.model.prompts("judge")


@pytest.mark.parametrize(
    ("resolution", "shown"),
    [
        ("mine()", ["-theirs()", "+mine()"]),
        ("theirs()", ["-mine()"]),
        ("theirs()\nmine()", ["+mine()"]),
        ("both()", ["-mine()", "-theirs()", "+both()"]),
    ],
)
def test_the_resolution_of_a_conflict_is_read(world, resolution, shown):
    world.open_pull({"shop.py": SHOP}, {"shop.py": SHOP.replace(LINE_40, "mine()") + "more()\n"})
    world.action()
    resolved = SHOP.replace(LINE_40, resolution) + "more()\n"
    catch_up(world, {"shop.py": SHOP.replace(LINE_40, "theirs()")}, {"shop.py": resolved})
    assert (changed_rows(world), world.labelled) == (shown, True)


def test_merging_a_stacked_parent_leaves_nothing_to_read(world):
    world.open_pull({}, {"shop.py": SHOP + "mine = 1\n"})
    world.action()
    catch_up(world, {"shop.py": SHOP}, {"shop.py": SHOP + "mine = 1\n"})
    assert (world.model.calls, world.labelled) == ([], True)


@pytest.mark.parametrize(("target", "lines"), [("other/shop.py", 0), ("strict/shop.py", 80), ("shop.pyi", 80)])
def test_a_renamed_file_is_read_again_only_under_other_rules(world, target, lines):
    rules = {
        "AGENTS.md": "Be exact.\n",
        "strict/AGENTS.md": "No globals.\n",
        ".claude/rules/stubs.md": "---\npaths: '*.pyi'\n---\nNo values.\n",
    }
    world.open_pull(rules, {"shop.py": SHOP})
    world.action()
    assert world.sync({"shop.py": None, target: SHOP}).outcome == REVIEWED
    assert len(changed_rows(world)) == lines and "renamed from shop.py" in world.model.prompts()


def test_running_a_notebook_again_leaves_nothing_to_read(world):
    def notebook(output):
        cell = {"cell_type": "code", "source": ["total = 1\n"], "outputs": [{"text": output}]}
        return {"a.ipynb": json.dumps({"nbformat": 4, "cells": [cell]}, indent=1)}

    world.open_pull({}, notebook("first"))
    world.action()
    assert "+total = 1" in changed_rows(world)
    assert (world.sync(notebook("second")).outcome, world.model.calls) == (REVIEWED, [])


def test_a_file_that_no_run_has_read_is_read_whole_after_a_small_push(world):
    world.open_pull({}, {"a.py": "a()\n", "shop.py": SHOP + "x" * 150_000 + "\n"})
    assert world.action().outcome == ("incomplete", "too_large")
    assert world.sync({"shop.py": SHOP}).outcome == REVIEWED
    assert len(changed_rows(world)) == 80


def test_only_the_judge_is_shown_a_lock_files_push_and_never_an_excluded_one(world):
    locks = ("package-lock.json", "private/yarn.lock")
    world.open_pull(dict.fromkeys(locks, "{}\n"), {"a.py": "broken()\n"})
    world.model.plant("a.py", 1, "broken()")
    world.action(exclude="private/")
    world.sync({path: f'"entry of {path}"\n' + "filler\n" * 9000 for path in locks}, exclude="private/")
    shown = world.model.prompts("judge")
    assert "entry of package-lock.json" in shown and "entry of private" not in shown
    assert shown.count("filler") <= 500 and not world.model.prompts()


def test_200_skipped_findings_are_followed_at_all_their_places_through_a_formatter(world):
    def code(call, top=""):
        return top + "".join(f"fine_{n} = 1\n{call.format(n)}\n" for n in range(400))

    world.open_pull({}, {"src/orders/checkout.py": code("step_{}(order, 'a')")})
    for n in range(400):
        world.model.plant("src/orders/checkout.py", 2 * n + 2, f"step_{n}(order, 'a')", f"Fault {n}")
    world.model.same_as = {f"Fault {n + 1}": f"Fault {n}" for n in range(0, 400, 2)}
    world.action()
    first = world.result["findings"]
    assert len(first) >= 200 and any("Also at" in finding["body"] for finding in first)
    world.github.comment(AUTHOR, "\n".join(f"Skipped {finding['id']}: on purpose." for finding in first))
    planted = list(world.model.findings)
    world.model.findings.clear()

    for pushes in range(1, 4):
        world.sync({"src/orders/checkout.py": code('step_{}(order, "a")', top="import os\n" * pushes)})
        lines = {finding["id"]: finding["line"] - pushes for finding in world.result["findings"]}
        assert lines == {finding["id"]: finding["line"] for finding in first}

    world.model.findings += planted
    world.sync({"src/orders/checkout.py": code("step_{}(order, 'a')")})
    assert [finding["state"] for finding in world.result["findings"]] == ["skipped"] * len(first)


def test_the_real_changes_in_a_reindented_block_stand_out(world):
    body = [f"    step_{n}()" for n in range(6)]
    nested = ["    if ready:", *(f"    {line}" for line in body)]
    nested[4] = "        other_step()"
    world.open_pull(*({"a.py": "\n".join(["def f():", *lines, ""])} for lines in (body, nested)))
    world.action()
    shown = world.model.prompts()
    assert changed_rows(world) == [f"-{line}" for line in body] + [f"+{line}" for line in nested]
    real = "[more than the indentation changed:]\n{}\n[only the indentation changed, by +4:]"
    assert all(real.format(row) in shown for row in ("5 -    step_3()", "2 +    if ready:", "6 +        other_step()"))
