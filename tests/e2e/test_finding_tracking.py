"""What later pushes do to a finding."""

import re

from tests.support.fakes import BUG, DEPLOY, error, visible_text
from tests.support.standard_pull import BUGGY_CODE, FIXED_CODE, TITLE, assert_nothing_new, reply, summary


def test_a_fault_with_an_old_title_in_other_code_is_not_lost_when_the_old_one_closes(reviewed):
    reviewed.model.findings.clear()
    reviewed.model.plant("deploy.py", 9, "late = minute > 59", title=TITLE)
    reviewed.model.verdict = lambda call: "refuted" if "earlier version" in call.text else "confirmed"
    reviewed.sync({"deploy.py": FIXED_CODE + "late = minute > 59\n"}, verify="false")
    assert reviewed.states == [(TITLE, "fixed"), (TITLE, "open")]


def test_a_finding_that_closes_hides_no_new_fault_on_its_lines(reviewed):
    reviewed.model.findings.clear()
    reviewed.model.plant("deploy.py", 8, BUG, title="The cutoff is None")
    reviewed.model.verdict = lambda call: "refuted" if "earlier version" in call.text else "confirmed"
    reviewed.sync({"deploy.py": BUGGY_CODE.replace("= 15", "= None")})
    assert reviewed.states == [(TITLE, "fixed"), ("The cutoff is None", "open")]


def test_a_finding_that_closes_is_not_raised_again_in_the_same_run(reviewed):
    reviewed.model.verdict = lambda call: "refuted"
    reviewed.sync({"deploy.py": BUGGY_CODE.replace("= 15", "= 14")}, verify="false")
    assert reviewed.states == [(TITLE, "fixed")]


def test_a_skip_does_not_silence_a_worse_fault_around_its_line(reviewed):
    reply(reviewed, "Skipped: intended")
    reviewed.model.plant("deploy.py", 8, f"    eval(day)\n{BUG}", title="Injection", severity="critical")
    reviewed.sync({"deploy.py": DEPLOY.format(f"    eval(day)\n{BUG}")})
    assert reviewed.states == [(TITLE, "skipped"), ("Injection", "open")]


def test_a_skip_does_not_jump_to_an_unrelated_file(world):
    world.open_pull({}, {"demo.py": "a = 1\nverify = False\nb = 2\n"})
    world.model.plant("demo.py", 2, "verify = False")
    world.action()
    reply(world, "Skipped: only a demo")
    world.model.findings.clear()
    world.model.plant("pay.py", 2, "verify = False", title="No TLS check")
    world.sync({"demo.py": None, "pay.py": "import bank\nverify = False\nbank.pay()\n"})
    assert world.states == [(TITLE, "skipped"), ("No TLS check", "open")]


def test_an_oversized_file_does_not_stop_the_recheck(world):
    world.open_buggy_pull(after={"long.js": "x" * 200_000})
    world.action()
    world.model.verdict = lambda call: "refuted"
    run = world.sync({"deploy.py": DEPLOY.format("    return False")})
    assert (run.outcome, world.states) == (("incomplete", "too_large"), [(TITLE, "fixed")])


def test_a_finding_follows_its_file_through_two_renames(reviewed):
    for old, new in (("deploy.py", "ops/window.py"), ("ops/window.py", "gate.py")):
        reviewed.model.findings.clear()
        reviewed.model.plant(new, 9, BUG, title=f"Other words for {new}", category="logic")
        reviewed.sync({old: None, new: f"import os\n{BUGGY_CODE}"})
        assert reviewed.files_read == [new]
        assert [(f["path"], f["line"]) for f in reviewed.result["findings"]] == [(new, 9)]
        assert_nothing_new(reviewed)


def test_a_fault_that_comes_back_is_reopened_and_closed_again(reviewed):
    reviewed.github.can_resolve = True
    reviewed.sync({"deploy.py": FIXED_CODE})
    (closing,) = reviewed.replies
    assert visible_text(closing["body"]).strip() == f"**Fixed** as of {reviewed.github.head[:7]}. Read the code."
    assert "no open findings" in summary(reviewed) and "**Fixed**" in summary(reviewed)
    assert reviewed.sync({"deploy.py": BUGGY_CODE}).outputs["findings"] == "1"
    assert f"{TITLE} (fixed: Read the code.)" in reviewed.model.prompts()
    assert (reviewed.states, len(reviewed.inline)) == ([(TITLE, "open")], 1)
    reviewed.sync({"deploy.py": FIXED_CODE})
    assert [reply["body"].split()[0] for reply in reviewed.replies] == ["**Fixed**", "**Reopened.**", "**Fixed**"]


def test_a_fault_that_comes_back_as_it_was_last_edited_is_reopened(reviewed):
    reviewed.model.findings.clear()
    edited = {"deploy.py": BUGGY_CODE.replace("and hour", "and local_hour")}
    reviewed.sync(edited)
    reviewed.model.verdicts = {TITLE: "refuted"}
    reviewed.sync({"deploy.py": FIXED_CODE})
    assert reviewed.states == [(TITLE, "fixed")]
    reviewed.model.verdicts = {}
    reviewed.sync(edited)
    assert reviewed.states == [(TITLE, "open")]


def test_a_fault_that_comes_back_after_its_thread_was_deleted_stays_open(reviewed):
    reviewed.sync({"deploy.py": FIXED_CODE})
    reviewed.github.review_comments.clear()
    reviewed.sync({"deploy.py": BUGGY_CODE})
    assert (reviewed.sync().outputs["findings"], reviewed.states) == ("1", [(TITLE, "open")])


def test_a_closed_thread_that_a_person_reopens_is_not_resolved_again(reviewed):
    reviewed.github.can_resolve = True
    reviewed.sync({"deploy.py": FIXED_CODE})
    reviewed.github.resolved.clear()
    reviewed.sync({"b.py": "b()\n"})
    assert (reviewed.github.resolved, len(reviewed.replies)) == (set(), 1)


def test_of_equal_lines_only_the_one_not_yet_raised_is_new(world):
    f, g = "def f():\n    load()\n    return None\n", "def g():\n    save()\n    return None\n"
    world.open_pull({}, {"a.py": f})
    world.model.plant("a.py", 3, "    return None", title="f drops its result")
    world.action()
    world.model.findings.clear()
    world.model.plant("a.py", 3, "    return None", title="g drops its result")
    world.model.plant("a.py", 7, "    return None", title="The result of f is lost", repeats="f drops its result")
    world.sync({"a.py": f"{g}\n{f}"})
    found = [(finding["line"], finding["title"]) for finding in world.result["findings"]]
    assert (found, len(world.inline)) == ([(3, "g drops its result"), (7, "f drops its result")], 2)


def test_a_finding_in_an_old_summary_is_rechecked_with_its_explanation(world):
    world.open_pull({}, {"a.py": "feature()\n"})
    body = "Ask @team about `<T>`:\n\n```py\n  # indented\n```"
    world.model.plant("a.py", None, None, title="Untested", body=body, seen="feature()")
    world.model.plant("b.py", 1, "broken()")
    world.action()
    world.sync({"c.py": "c()\n"})
    world.sync({"b.py": "broken()\n"})
    assert body in world.model.prompts("judge")
    assert re.search(rf"(?s)\*\*New\*\*.*{TITLE}.*\*\*Still open\*\*.*Untested", summary(world))
    world.model.verdicts = {"Untested": "refuted"}
    world.sync({"test_a.py": "test()\n"})
    world.sync()
    assert (world.states, len(world.reviews)) == ([(TITLE, "open"), ("Untested", "fixed")], 2)


def test_a_judge_that_fails_closes_nothing(reviewed):
    reviewed.model.findings.clear()
    reviewed.model.script = lambda call: error(400, "cyber_policy", "No.") if call.kind == "judge" else None
    assert reviewed.sync({"deploy.py": FIXED_CODE}).outputs["findings"] == "1"
    assert "unverified" in summary(reviewed) and not reviewed.replies
