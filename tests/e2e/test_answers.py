"""What an answer, or a resolved thread, does to a finding."""

from tests.support.fakes import AUTHOR
from tests.support.standard_pull import BUGGY_CODE, FIXED_CODE, TITLE, assert_nothing_new, reply, summary


def test_a_false_claim_of_a_fix_is_rejected_only_once(reviewed):
    reply(reviewed, "Fixed!")
    assert (reviewed.sync().outputs["findings"], reviewed.model.calls) == ("1", [])
    reviewed.sync({"deploy.py": BUGGY_CODE + "# no fix\n"})
    assert_nothing_new(reviewed)
    assert reviewed.sync().outputs["findings"] == "1"
    reply(reviewed, "Fixed now, sorry")
    reviewed.sync({"deploy.py": FIXED_CODE})
    assert [(f["state"], f["verified"]) for f in reviewed.result["findings"]] == [("fixed", True)]
    assert [reply["body"].split()[0] for reply in reviewed.replies] == ["**Reopened.**", "**Fixed**"]


def test_a_claim_about_a_commit_that_was_already_judged_does_not_close(reviewed):
    reviewed.sync({"deploy.py": BUGGY_CODE + "# no fix\n"})
    reply(reviewed, f"Fixed in {reviewed.github.head[:7]}")
    assert reviewed.sync().outputs["findings"] == "1"


def test_a_skipped_finding_stays_visible_and_the_model_is_reported(reviewed):
    reply(reviewed, "Skipped: a stranger's view", login="guest")
    assert reviewed.sync().outputs["findings"] == "1"
    reviewed.github.comment(AUTHOR, f"Skipped {reviewed.result['findings'][0]['id']}: agreed with @ops")
    reviewed.sync({"deploy.py": f"import os\n{BUGGY_CODE}"})
    assert (reviewed.states, len(reviewed.inline), reviewed.model.prompts("judge")) == ([(TITLE, "skipped")], 1, "")
    assert "(skipped: agreed with @ops)" in reviewed.model.prompts()
    assert "dev: agreed with @\u200bops" in summary(reviewed)


def test_a_resolved_thread_is_skipped_until_it_is_reopened(reviewed):
    reviewed.github.resolved.add(reviewed.inline[0]["id"])
    reviewed.sync({"b.py": "b()\n"})
    assert "resolved by dev, no reason given" in summary(reviewed)
    reviewed.github.resolved.clear()
    reviewed.sync({"c.py": "c()\n"})
    assert_nothing_new(reviewed)
