"""Which replies, and whose, close or reopen a finding, and whether it then blocks merging."""

import pytest

from tests.support.decisions import (
    DECLINED,
    DECLINED_BY_WRITER,
    OPEN,
    REOPENED_BY_PERSON,
    first_review,
    listed_decision,
    refuse,
    refute_all,
    reply_in_thread,
    unrelated_edit,
)
from tests.support.fakes import AUTHOR, faults, module
from tests.support.standard_pull import FIXED_CODE, TITLE

SKIP = "Skipped: the freeze starts after 15:00."
NO_ANSWERS = {
    "a test run's counts": "I can reproduce it:\n\nPassed: 40\nSkipped: 2\nFailed: 1",
    "a bare count": "Skipped: 2",
    "counts on one line": "Skipped: 2, Failed: 1, Total: 43",
    "backticks": f"The log says:\n```\n{SKIP}\n```",
    "tildes": f"The log says:\n~~~text\n{SKIP}\n~~~",
    "a fence inside a longer one": f"````md\n```\n{SKIP}\n```\n````",
    "backticks inside tildes": f"~~~\n```\n```\n{SKIP}\n~~~",
    "a fence in a list": f"1. Run it:\n\n    ```\n    {SKIP}\n    ```",
    "a fence that opens a list item": f"- ```\n  {SKIP}\n  ```",
    "a fence that is never closed": f"~~~\n{SKIP}",
    "a fence with Windows line ends": f"~~~\r\n{SKIP}\r\n~~~\r\n",
    "a quote": f"> {SKIP}\n\nWho said so?",
}
# The role that the permission check gives, the association that the comment shows, and whether the person counts.
PEOPLE = {
    "a private member who may write": ("write", "CONTRIBUTOR", True),
    "a maintainer": ("maintain", "COLLABORATOR", True),
    "an administrator": ("admin", "OWNER", True),
    "a member who may only read": ("read", "MEMBER", False),
    "a collaborator who may only triage": ("triage", "COLLABORATOR", False),
    "an outsider": ("read", "NONE", False),
}


def skip_by_command(world, *flags, **env):
    id_ = world.findings()[TITLE]["id"]
    assert world.cli("reply", world.pull_url, id_, "--skipped", "It is meant so.", *flags, env=env).code == 0


@pytest.mark.parametrize("kind", NO_ANSWERS)
def test_pasted_text_does_not_count_as_an_answer(world, kind):
    first_review(world)
    reply_in_thread(world, NO_ANSWERS[kind])
    assert listed_decision(world) == OPEN


@pytest.mark.parametrize("text", [f"~~~\nFixed\n~~~\n{SKIP}", "Skipped: 2 callers rely on it."])
def test_an_answer_may_follow_a_fence_or_begin_with_a_number(world, text):
    first_review(world)
    reply_in_thread(world, text)
    assert listed_decision(world) == DECLINED


@pytest.mark.parametrize("how", ["reply", "resolve"])
@pytest.mark.parametrize("person", PEOPLE)
def test_write_access_decides_who_may_close_a_finding(world, person, how):
    thread = first_review(world)
    world.github.members["sam"], world.github.associations["sam"], counts = PEOPLE[person]
    if how == "reply":
        reply_in_thread(world, SKIP, login="sam")
    else:
        world.github.resolve("sam", thread)
    assert (listed_decision(world), world.gate()) == ((DECLINED, 0) if counts else (OPEN, 1))
    assert world.sync(unrelated_edit()).outputs["findings"] == ("0" if counts else "1")


def test_an_outsiders_answer_unblocks_nothing_while_the_permission_check_is_down(world):
    first_review(world)
    reply_in_thread(world, SKIP, login="guest")
    world.github.inject(faults.status(500), path="/permission$", times=float("inf"))
    assert world.gate() in (1, 3)


def test_a_person_reopens_a_declined_finding_until_the_next_answer(world):
    first_review(world)
    reply_in_thread(world, SKIP)
    reply_in_thread(world, "Reopen: nobody asked me.", login="guest")
    assert listed_decision(world) == DECLINED
    reply_in_thread(world, "Reopen: the issue says 15:00 sharp.")
    world.sync(unrelated_edit())
    finding = world.findings()[TITLE]
    assert (listed_decision(world), world.gate()) == (REOPENED_BY_PERSON, 1)
    assert (finding["by"], finding["reason"]) == (AUTHOR, "the issue says 15:00 sharp.")
    reply_in_thread(world, "Skipped: the issue was wrong.")
    assert (listed_decision(world), world.gate()) == (DECLINED, 0)


def test_a_person_reopens_what_the_judge_called_fixed(world):
    first_review(world)
    refute_all(world)
    world.sync({"deploy.py": FIXED_CODE})
    reply_in_thread(world, "Reopen: it is still wrong in summer time.")
    world.sync({})
    assert (listed_decision(world), world.gate()) == (REOPENED_BY_PERSON, 1)


def test_reopening_overrides_a_thread_that_is_still_resolved(world):
    world.github.resolve(AUTHOR, first_review(world))
    reply_in_thread(world, "Reopen: resolved by mistake.")
    assert (listed_decision(world), world.gate()) == (REOPENED_BY_PERSON, 1)


def test_a_finding_without_a_thread_is_reopened_by_its_id(world):
    world.open_buggy_pull()
    world.action(max_comments=0)
    id_ = world.result["findings"][0]["id"]
    world.github.comment(AUTHOR, f"Skipped {id_}: later.")
    world.github.comment(AUTHOR, f"Reopen {id_}: now.")
    assert listed_decision(world) == REOPENED_BY_PERSON


@pytest.mark.parametrize(("severity", "code"), [("critical", 1), ("high", 1), ("medium", 0), ("low", 0)])
def test_the_writers_skip_unblocks_only_findings_below_high(world, severity, code):
    world.open_buggy_pull()
    world.model.findings[0][1]["severity"] = severity
    world.action()
    skip_by_command(world, "--as-writer")
    assert (listed_decision(world), world.gate("low")) == (DECLINED_BY_WRITER, code)


def test_reply_speaks_as_the_writer_when_a_coding_agent_runs_it(world):
    first_review(world)
    skip_by_command(world, CLAUDECODE="1")
    assert (listed_decision(world), world.gate()) == (DECLINED_BY_WRITER, 1)


@pytest.mark.parametrize("how", ["reply", "resolve"])
def test_a_person_can_agree_with_the_writers_skip(world, how):
    thread = first_review(world)
    skip_by_command(world, "--as-writer")
    if how == "reply":
        skip_by_command(world)
    else:
        world.github.resolve(AUTHOR, thread)
    assert (listed_decision(world), world.gate()) == (DECLINED, 0)


def test_no_answer_unblocks_a_commit_without_a_complete_review(world):
    world.open_buggy_pull()
    assert world.gate() == 3
    world.action()
    reply_in_thread(world, SKIP)
    assert world.gate() == 0
    world.push({"late.py": module("late", 200), "early.py": "early = 1\n"})
    assert world.gate() == 3
    refuse(world, "late_value_200 ")
    assert (world.sync().outcome[0], world.gate()) == ("incomplete", 3)
