"""The judge decides which new findings repeat earlier ones, and a withdrawn finding can come back."""

import pytest

from reviewer.domain.decision import Decision, DecisionKind, Role
from reviewer.domain.history import History
from tests.support.decisions import (
    DECLINED,
    REOPENED,
    WITHDRAWN,
    first_review,
    listed_decision,
    refute_all,
    reply_in_thread,
    unrelated_edit,
)
from tests.support.fakes import BUG, DEPLOY, error, module
from tests.support.local_review import diff, review
from tests.support.standard_pull import BUGGY_CODE, TITLE

REWORDED = "Fifteen sharp slips through"
EDITED = BUG + "  # local time"
GUARD = "if hour == 15:\n    refuse()\n"


def replant(world, *args, **options):
    world.model.findings.clear()
    world.model.calls.clear()
    world.model.plant(*args, **options)


def break_the_judge(world):
    world.model.script = lambda call: error(400, "cyber_policy", "Flagged.") if call.kind == "judge" else None


@pytest.mark.parametrize("verify", ["true", "false"])
@pytest.mark.parametrize(
    ("repeats", "severity", "is_posted"),
    [(TITLE, "high", False), (None, "high", True), (TITLE, "critical", True)],
    ids=["the same bug", "another bug", "more severe"],
)
def test_the_judge_decides_whether_a_finding_on_a_skipped_line_is_new(world, verify, repeats, severity, is_posted):
    first_review(world, verify=verify)
    reply_in_thread(world, "Skipped: on purpose.")
    replant(world, "deploy.py", 8, BUG, REWORDED, repeats=repeats, severity=severity)
    world.sync(unrelated_edit(), verify=verify)
    assert (REWORDED in world.posted, listed_decision(world)) == (is_posted, DECLINED)


@pytest.mark.parametrize(("line", "comments"), [(BUG, 1), (EDITED, 2)], ids=["unchanged", "edited"])
def test_without_a_verdict_the_same_title_is_dropped_only_on_unchanged_lines(world, line, comments):
    first_review(world)
    reply_in_thread(world, "Skipped: on purpose.")
    replant(world, "deploy.py", 8, line)
    break_the_judge(world)
    world.sync({"deploy.py": DEPLOY.format(line) + "ATTEMPTS = 1\n"})
    assert len(world.inline) == comments


def test_an_edit_beyond_the_stored_part_of_a_quote_is_not_taken_for_unchanged_lines(world):
    code = module("step", 12)
    world.open_pull({}, {"steps.py": code})
    world.model.plant("steps.py", 1, code.rstrip())
    world.action()
    reply_in_thread(world, "Skipped: on purpose.")
    edited = code.replace("step_value_12", "another_bug")
    replant(world, "steps.py", 1, edited.rstrip(), seen="another_bug")
    world.sync({"steps.py": edited})
    assert sorted(state for _, state in world.states) == ["open", "skipped"]


def test_without_verification_a_verdict_neither_drops_nor_rates_a_new_finding(world):
    first_review(world, verify="false")
    reply_in_thread(world, "Skipped: on purpose.")
    replant(world, "deploy.py", 8, BUG, "Another fault", severity="low")
    world.model.verdicts, world.model.worth = {"Another fault": "refuted"}, {"Another fault": 1}
    world.sync(unrelated_edit(), verify="false")
    finding = world.findings()["Another fault"]
    assert (finding["state"], finding["minor"], finding["worth"]) == ("open", False, None)


def test_a_finding_that_shares_its_cause_with_a_repeat_is_a_repeat_too(world):
    first_review(world)
    replant(world, "deploy.py", 8, BUG, REWORDED, repeats=TITLE)
    world.model.plant("deploy.py", 8, BUG, "A third wording")
    world.model.same_as = {"A third wording": REWORDED}
    world.sync(unrelated_edit())
    assert list(world.findings()) == [TITLE]


def test_each_repeat_meets_its_original_among_200_skipped_findings(world):
    files = {f"m{n}.py": module(f"m{n}", 20) for n in range(10)}
    places = [(path, *line) for path, text in files.items() for line in enumerate(text.splitlines(), 1)]
    world.open_pull({}, files)
    for path, line, code in places:
        world.model.plant(path, line, code, f"Overflow {path} {line}.", body="It wraps around. " * 100)
    skip = Decision(DecisionKind.DECLINED, Role.PERSON, "It cannot get that large. " * 20)
    history = History(tuple(record.with_decision(skip) for record in review(world).findings.new))
    world.model.findings.clear()
    world.model.calls.clear()
    for path, line, code in places[::8]:
        world.model.plant(path, line, code, f"Other words {path} {line}.", repeats=f"Overflow {path} {line}.")

    findings = review(world, history).findings

    (judge,) = (call for call in world.model.calls if call.kind == "judge")
    assert (len(history.records), findings.new, len(findings.repeats)) == (200, (), 25)
    assert len(judge.text) < 60_000


def withdraw_for_a_guard(world):
    first_review(world, after={"caller.py": f"{GUARD}deploy()\n"})
    world.model.reply = {"intent": "objection", "verdict": "refuted", "reply": "caller.py:1 guards it."}
    reply_in_thread(world, "The caller guards that.")
    world.action()
    assert listed_decision(world) == WITHDRAWN


@pytest.mark.parametrize(
    ("title", "repeats", "verdict", "expected"),
    [
        (TITLE, None, "confirmed", REOPENED),
        (REWORDED, TITLE, "confirmed", REOPENED),
        (TITLE, None, "refuted", WITHDRAWN),
    ],
    ids=["same title", "reworded", "refuted again"],
)
def test_after_a_push_to_any_code_the_judge_may_reopen_a_withdrawn_finding(world, title, repeats, verdict, expected):
    withdraw_for_a_guard(world)
    replant(world, "deploy.py", 8, BUG, title, seen="deploy()", repeats=repeats)
    world.model.verdict = lambda call: verdict
    world.sync({"caller.py": "deploy()\n"})
    assert (listed_decision(world), len(world.findings()), len(world.inline)) == (expected, 1, 1)
    assert "caller.py:1 guards it." in world.model.prompts("judge")


def test_a_withdrawn_finding_stays_withdrawn_after_a_push_that_changes_no_code(world):
    withdraw_for_a_guard(world)
    replant(world, "deploy.py", 8, BUG, REWORDED, seen="Some words", repeats=TITLE)
    world.sync({"NOTES.md": "Some words\n"})
    assert REWORDED in world.model.prompts("judge")
    assert (listed_decision(world), len(world.findings())) == (WITHDRAWN, 1)


def test_a_push_to_docs_can_reopen_a_withdrawn_finding_about_docs(world):
    world.open_pull({}, {"README.md": "Make a backup.\nRun `wipe`.\n"})
    world.model.plant("README.md", 2, "Run `wipe`.")
    world.action()
    world.model.reply = {"intent": "objection", "verdict": "refuted", "reply": "Line 1 asks for a backup."}
    reply_in_thread(world, "The line above covers that.")
    world.action()
    assert listed_decision(world) == WITHDRAWN
    world.sync({"README.md": "Run `wipe`.\n"})
    assert listed_decision(world) == REOPENED


def test_a_finding_stays_open_if_its_recheck_is_refuted_but_its_new_report_is_confirmed(world):
    first_review(world)
    replant(world, "deploy.py", 8, EDITED, REWORDED, repeats=TITLE)
    world.model.verdicts = {TITLE: "refuted"}
    world.sync({"deploy.py": DEPLOY.format(EDITED)})
    assert (world.states, world.replies) == ([(TITLE, "open")], [])


def merge_into_base(world, files):
    world.repo.commit("main", files)
    world.repo.git("switch", "-q", "feature")
    world.repo.git("merge", "-q", "--no-edit", "-X", "theirs", "main")


@pytest.mark.parametrize(("line", "quote"), [(2, "added()"), (1, "check()")], ids=["added lines", "removed lines"])
def test_a_finding_whose_lines_join_the_base_is_withdrawn_without_a_model(world, line, quote):
    parent = "start()\nadded()\n" + module("rest", 20)
    world.open_pull({"a.py": "check()\nstart()\n" + module("rest", 20)}, {"a.py": parent + "mine()\n"})
    world.model.plant("a.py", line, quote)
    world.action()
    merge_into_base(world, {"a.py": parent})
    world.model.calls.clear()
    world.sync()
    assert (listed_decision(world), world.model.prompts("judge")) == (WITHDRAWN, "")
    assert "part of the base branch" in world.posted


def test_a_finding_that_joined_the_base_reopens_when_its_lines_return(world):
    first_review(world, after={"mine.py": "mine = 1\n"})
    merge_into_base(world, {"deploy.py": BUGGY_CODE})
    world.sync({"deploy.py": BUGGY_CODE + "STILL_CHANGED = 1\n"})
    assert listed_decision(world) == WITHDRAWN
    merge_into_base(world, {"deploy.py": DEPLOY.format("    return False")})
    world.model.findings.clear()
    world.sync({"deploy.py": BUGGY_CODE})
    assert (listed_decision(world), len(world.inline)) == (REOPENED, 1)


def test_a_finding_on_unchanged_lines_stays_open_when_the_base_moves(world):
    world.open_pull({"caller.py": "run(1)\n"}, {"run.py": "def run():\n    pass\n"})
    world.model.plant("caller.py", 1, "run(1)", seen="def run():")
    world.action()
    merge_into_base(world, {"other.py": "other = 1\n"})
    refute_all(world)
    world.sync()
    assert world.states == [(TITLE, "open")]


def test_a_finding_is_not_withdrawn_for_the_base_if_only_the_author_changed_its_file(world):
    """Which of two swapped blocks git shows as moved depends on their lengths."""
    lock, write = module("lock", 5), "write()\n" + module("write", 2)
    world.open_pull({"a.py": lock + write}, {"a.py": write + lock})
    world.model.plant("a.py", 1, "write()")
    world.action()
    merge_into_base(world, {"other.py": "other = 1\n"})
    world.sync({"a.py": write + lock.replace("compute", "edited")})
    assert world.states == [(TITLE, "open")]


def test_diff_withdraws_a_finding_whose_lines_join_the_base(world):
    world.open_buggy_pull(after={"mine.py": "mine = 1\n"})
    assert len(diff(world)[1]["findings"]) == 1
    merge_into_base(world, {"deploy.py": BUGGY_CODE})
    assert diff(world)[1]["findings"] == []


def test_a_push_that_adds_a_missing_image_starts_a_recheck_that_names_it(world):
    first_review(world)
    refute_all(world)
    world.sync({"static/logo.png": b"\x89PNG\r\n\x1a\n\0pixels"})
    assert world.states == [(TITLE, "fixed")]
    shown = world.model.prompts("judge")
    assert "File: static/logo.png (added; " in shown and "pixels" not in shown


def test_a_push_to_a_lock_file_alone_starts_a_recheck_that_shows_it(world):
    first_review(world, before={"package-lock.json": "{}\n"})
    refute_all(world)
    world.sync({"package-lock.json": '{"left-pad": "1.3.0"}\n'})
    assert world.states == [(TITLE, "fixed")]
    assert '+{"left-pad": "1.3.0"}' in world.model.prompts("judge")


@pytest.mark.parametrize(("verdict", "expected"), [("refuted", WITHDRAWN), ("confirmed", REOPENED)])
def test_the_judge_checks_a_local_skip_by_the_writer(world, verdict, expected):
    world.open_buggy_pull()
    first = review(world)
    skipped = first.findings.new[0].with_decision(Decision(DecisionKind.DECLINED, Role.WRITER, "It is intended."))
    world.model.verdict = lambda call: verdict
    (record,) = review(world, History((skipped,), first.checkpoint)).findings.all
    assert (record.state, record.kind, record.decision.role) == expected
