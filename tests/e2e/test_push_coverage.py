"""The model is shown whatever a push or an edit changes, and re-runs finish what one run could not."""

import re

import pytest

from tests.support.decisions import first_review, refuse
from tests.support.fakes import error, module
from tests.support.standard_pull import REVIEWED

TAX = "def add_tax(amount):\n    return amount * 1.2\n"
ROUNDING = "def round_cents(amount):\n    return round(amount, 2)\n"
BILL = "from money import add_tax\n\n\ndef bill(cart):\n    return add_tax(cart.sum)\n"
USE = "add_tax(cart.sum)"
WITH_RATE = "def add_tax(amount, rate):\n    return amount * rate\n"
# money.py on the base, money.py in the first push, the second push, and what must be shown of that.
REMOVALS = {
    "a new file is deleted": (None, TAX, {"money.py": None}, "def add_tax(amount)"),
    "a new function is deleted": (None, f"{TAX}\n\n{ROUNDING}", {"money.py": ROUNDING}, "def add_tax(amount)"),
    "a new function is renamed": (None, TAX, {"money.py": TAX.replace("add_tax", "taxed")}, "def add_tax(amount)"),
    "a file is restored to the base": (WITH_RATE, TAX, {"money.py": WITH_RATE}, "def add_tax(amount, rate)"),
    "a new file is renamed": (None, TAX, {"money.py": None, "prices.py": TAX}, "money.py"),
}


@pytest.mark.parametrize("flags", [(), ("--amend",)], ids=["a new commit", "a force push"])
@pytest.mark.parametrize("case", REMOVALS)
def test_code_that_a_push_takes_away_is_shown_with_its_callers(world, case, flags):
    on_base, at_first, push, shown = REMOVALS[case]
    world.open_pull({"money.py": on_base} if on_base else {}, {"money.py": at_first, "bill.py": BILL})
    world.action()
    assert (world.sync(push, *flags).outcome, world.labelled) == (REVIEWED, True)
    prompts = world.model.prompts()
    assert shown in prompts
    assert ("from money import add_tax" if case == "a new file is renamed" else USE) in prompts


def test_a_function_of_the_base_that_a_push_deletes_is_shown_with_its_callers(world):
    rest = module("rest", 10)
    world.open_pull({"money.py": f"{rest}\n{TAX}", "bill.py": BILL}, {"money.py": f"{module('new', 40)}{rest}\n{TAX}"})
    world.action()
    world.sync({"money.py": module("new", 40) + rest})
    assert USE in world.model.prompts()


def test_a_renamed_file_of_the_base_is_shown_with_its_importers(world):
    world.open_pull({"money.py": TAX, "bill.py": BILL}, {"other.py": "other = 1\n"})
    world.action()
    assert world.sync({"money.py": None, "prices.py": TAX}).outcome == REVIEWED
    assert "prices.py" in world.model.prompts() and "from money import add_tax" in world.model.prompts()


def test_a_caller_that_a_push_left_broken_gets_its_comment(world):
    world.open_pull({}, {"money.py": TAX, "bill.py": BILL})
    world.action()
    world.model.plant("bill.py", 5, f"    return {USE}", "The function is gone", seen="def add_tax")
    world.sync({"money.py": None})
    assert (world.places, world.gate()) == ([("bill.py", 5)], 1)


def test_a_push_that_the_model_could_not_be_shown_is_shown_on_the_re_run(world):
    world.open_pull({}, {"money.py": TAX, "bill.py": BILL})
    world.action()
    assert world.sync({"money.py": None}, openai_api_key="sk-wrong").outcome[0] != "reviewed"
    assert not world.labelled
    assert world.sync().outcome == REVIEWED and "def add_tax(amount)" in world.model.prompts()


def test_deleting_a_line_that_is_too_large_for_the_model_lets_the_review_finish(world):
    too_large = error(400, "context_length_exceeded", "Too long.")
    world.model.script = lambda call: too_large if "HUGE = " in call.text else None
    world.open_pull({}, {"bill.py": BILL, "table.py": f"{TAX}HUGE = {list(range(5000))}\n"})
    assert world.action().outcome == ("incomplete", "too_large")
    assert (world.sync({"table.py": TAX}).outcome, world.labelled) == (REVIEWED, True)


def edit_description(world):
    world.github.body = "Fixes #3. Holidays count too."


def edit_issue(world):
    world.github.issues[3]["body"] = "Holidays count too."


def edit_rules(world):
    world.repo.commit("main", {"AGENTS.md": "Holidays count too.\n"})


@pytest.mark.parametrize("pushed_since", [False, True])
@pytest.mark.parametrize("edit", [edit_description, edit_issue, edit_rules])
def test_the_command_reviews_again_after_the_description_issue_or_rules_change(world, edit, pushed_since):
    world.open_buggy_pull(before={"AGENTS.md": "Be exact.\n"})
    world.github.body, world.github.issues[3] = "Fixes #3.", {"title": "Freeze", "body": "On Fridays."}
    world.action()
    assert (world.run_command().outcome, world.model.calls) == (REVIEWED, [])
    edit(world)
    if pushed_since:
        world.sync({"other.py": "other = 1\n"})
    assert (world.run_command().outcome, world.labelled, len(world.inline)) == (REVIEWED, True, 1)
    assert "deploy.py" in world.files_read and "Holidays count too." in world.model.prompts()
    assert (world.run_command().outcome, world.model.calls) == (REVIEWED, [])


@pytest.mark.parametrize("has_findings", [False, True])
def test_a_re_run_of_an_incomplete_review_is_incomplete(world, has_findings):
    world.open_buggy_pull(after={"late.py": module("late", 200)})
    if not has_findings:
        world.model.findings.clear()
    refuse(world, "late_value_")
    for _ in range(3):
        assert (world.sync().outcome, world.labelled, len(world.bot_comments)) == (
            ("incomplete", "too_large"),
            False,
            1,
        )
    assert world.files_read == ["late.py"]
    assert [file["path"] for file in world.result["not_read"]] == ["late.py"]


def test_a_push_after_a_failed_run_is_read_from_the_last_reviewed_head(world):
    first_review(world)
    assert world.sync({"first.py": "first = 1\n"}, openai_api_key="sk-wrong").outcome == ("failed", "invalid_key")
    assert world.sync({"second.py": "second = 2\n"}).outcome == REVIEWED
    assert world.files_read == ["first.py", "second.py"]


@pytest.mark.slow
def test_re_runs_finish_3600_files_under_a_small_budget(world):
    files = {f"pkg{number // 60}/m{number}.py": module(f"m{number}", 2) for number in range(3600)}
    world.open_pull({}, files)
    read = set()
    while len(read) < len(files):
        assert not world.labelled
        run = world.sync(token_budget=60_000)
        now = set(re.findall(r"\+(m\d+)_value_2 ", world.model.prompts()))
        assert now and not now & read
        read |= now
        assert run.outcome == (REVIEWED if len(read) == len(files) else ("incomplete", "over_budget"))
    assert len(world.jobs) > 2 and (world.labelled, world.bot_comments) == (True, [])
    assert (world.sync(token_budget=60_000).outcome, world.model.calls) == (REVIEWED, [])
