"""What closes a finding, what does not, and what opens it again."""

import pytest

from tests.support.decisions import (
    CLAIMED,
    DECLINED,
    FIXED,
    OPEN,
    REOPENED,
    WITHDRAWN,
    confirm_all,
    first_review,
    listed_decision,
    refute_all,
    reply_in_thread,
    unrelated_edit,
)
from tests.support.fakes import AUTHOR, BUG, faults, module
from tests.support.standard_pull import BUGGY_CODE, FIXED_CODE, REVIEWED, TITLE

CALLER = "from deploy import is_blocked\n\n\ndef may_deploy(day, hour):\n    return not is_blocked(day, hour)\n"
CAREFUL_CALLER = CALLER.replace("not is_blocked(day, hour)", "not is_blocked(day, hour + 1)")


def catch_up(world, *how):
    world.repo.commit("main", {"upstream.py": "upstream = 1\n"})
    world.repo.git("switch", "-q", "feature")
    world.repo.git(*how)


PUSHES_WITHOUT_CODE = {
    "an empty commit": lambda world: world.push({}),
    "a new commit message": lambda world: world.push({}, "--amend", "-m", "Better words"),
    "a rebase": lambda world: catch_up(world, "rebase", "main"),
    "a merge of the base": lambda world: catch_up(world, "merge", "--no-edit", "main"),
    "a change to docs": lambda world: world.push({"README.md": "Deploys freeze.\n", "docs/freeze.rst": "At 15.\n"}),
}


@pytest.mark.parametrize("expected", [OPEN, CLAIMED], ids=["open", "claimed"])
@pytest.mark.parametrize("push", PUSHES_WITHOUT_CODE)
def test_no_finding_is_closed_by(world, push, expected):
    first_review(world)
    if expected == CLAIMED:
        reply_in_thread(world, "Fixed")
    refute_all(world)
    PUSHES_WITHOUT_CODE[push](world)
    assert (world.sync().outcome, world.labelled) == (REVIEWED, True)
    assert (listed_decision(world), world.replies, world.gate()) == (expected, [], 1)


def test_a_rebase_that_shifts_the_findings_line_closes_nothing(world):
    world.model.plant("deploy.py", 28, BUG)
    top = module("top", 20)
    world.open_pull({"deploy.py": top + FIXED_CODE}, {"deploy.py": top + BUGGY_CODE})
    world.action()
    refute_all(world)
    world.repo.commit("main", {"deploy.py": "import os\n" + top + FIXED_CODE})
    catch_up(world, "rebase", "main")
    assert world.sync().outcome == REVIEWED
    assert (listed_decision(world), world.findings()[TITLE]["line"]) == (OPEN, 29)


def test_a_change_to_docs_can_close_a_finding_about_docs(world):
    world.open_pull({}, {"README.md": "Run `rm -rf /` to install.\n"})
    world.model.plant("README.md", 1, "Run `rm -rf /` to install.")
    world.action()
    refute_all(world)
    world.sync({"README.md": "Run `make` to install.\n"})
    assert listed_decision(world) == FIXED


@pytest.mark.parametrize("files", [unrelated_edit(), {}], ids=["edited too", "untouched"])
def test_excluding_a_file_closes_none_of_its_findings(world, files):
    first_review(world)
    refute_all(world)
    assert world.sync(files | {"other.py": "other = 1\n"}, exclude="deploy.py").outcome == REVIEWED
    assert (listed_decision(world), world.replies, world.gate()) == (OPEN, [], 1)


def test_moving_a_file_into_an_excluded_folder_closes_none_of_its_findings(world):
    first_review(world, exclude="private/")
    refute_all(world)
    world.sync({"deploy.py": None, "private/deploy.py": BUGGY_CODE, "other.py": "other = 1\n"}, exclude="private/")
    assert (listed_decision(world), world.replies) == (OPEN, [])


def test_a_file_that_grows_too_large_to_show_closes_none_of_its_findings(world):
    first_review(world)
    world.model.findings.clear()
    world.model.verdict = lambda call: "confirmed" if "if day > FRIDAY" in call.text else "refuted"
    world.sync({"deploy.py": BUGGY_CODE + module("row", 100_000), "other.py": "other = 1\n"}, token_budget=200_000)
    assert (listed_decision(world), world.replies) == (OPEN, [])


def test_a_fix_that_the_judge_could_not_look_at_closes_on_the_re_run(world):
    first_review(world)
    refute_all(world)
    world.model.inject(faults.status(500), when=lambda request: b'"verdicts"' in request.body, times=float("inf"))
    world.sync({"deploy.py": FIXED_CODE})
    assert listed_decision(world) == OPEN
    world.clear_faults()
    world.sync()
    assert listed_decision(world) == FIXED


@pytest.mark.parametrize(("findings", "requests"), [(25, 1), (26, 2), (60, 3)])
def test_one_request_rechecks_up_to_25_findings_across_files(world, findings, requests):
    world.open_pull({}, {f"job{number}.py": f"start_{number}()\n" for number in range(findings)})
    for number in range(findings):
        world.model.plant(f"job{number}.py", 1, f"start_{number}()", f"Job {number} never ends")
    world.action()
    world.model.findings.clear()
    world.model.verdicts = {"Job 7 never ends": "refuted"}
    world.sync({"job7.py": "start_once()\n"})
    asked = [call.findings for call in world.model.calls if call.kind == "judge"]
    assert (len(asked), sum(map(len, asked))) == (requests, findings) and max(map(len, asked)) <= 25
    assert [title for title, state in world.states if state != "open"] == ["Job 7 never ends"]


@pytest.mark.parametrize("can_resolve", [False, True])
@pytest.mark.parametrize("found_again", [False, True])
def test_reverting_a_fix_reopens_its_finding_in_its_thread(world, found_again, can_resolve):
    world.github.can_resolve = can_resolve
    thread = first_review(world)
    id_ = world.result["findings"][0]["id"]
    refute_all(world)
    world.sync({"deploy.py": FIXED_CODE})
    assert (listed_decision(world), world.gate()) == (FIXED, 0)

    confirm_all(world)
    if found_again:
        world.model.plant("deploy.py", 8, BUG, "The same fault in other words", repeats=TITLE)
    world.sync({"deploy.py": BUGGY_CODE})
    world.sync(unrelated_edit())

    assert ([finding["id"] for finding in world.result["findings"]], listed_decision(world), world.gate()) == (
        [id_],
        REOPENED,
        1,
    )
    assert [reply["in_reply_to_id"] for reply in world.replies] == [thread["id"]] * 2


def test_a_finding_without_a_thread_is_fixed_reopened_and_fixed_again(world):
    world.open_buggy_pull()
    world.action(max_comments=0)
    for text, judge, expected in [(FIXED_CODE, refute_all, FIXED), (BUGGY_CODE, confirm_all, REOPENED)] * 2:
        judge(world)
        world.sync({"deploy.py": text}, max_comments=0)
        assert (listed_decision(world), world.findings()[TITLE]["body"]) == (expected, f"Why: {TITLE}.")


def test_a_fix_in_another_file_is_checked_again_only_when_that_file_changes(world):
    first_review(world, before={"gate.py": CALLER})
    refute_all(world)
    world.sync({"gate.py": CAREFUL_CALLER})
    assert listed_decision(world) == FIXED and "hour + 1" in world.model.prompts("judge")
    confirm_all(world)
    world.sync({"other.py": "other = 1\n"})
    assert listed_decision(world) == FIXED
    world.sync({"gate.py": CALLER})
    assert (listed_decision(world), len(world.inline)) == (REOPENED, 1)


def test_a_claim_waits_for_the_judge(world):
    first_review(world)
    reply_in_thread(world, "Fixed")
    assert (listed_decision(world), world.gate()) == (CLAIMED, 1)
    refute_all(world)
    world.sync({"deploy.py": FIXED_CODE})
    assert (listed_decision(world), world.gate()) == (FIXED, 0)


def test_each_false_claim_of_a_fix_gets_one_reply(world):
    first_review(world)
    for claims in (1, 2):
        reply_in_thread(world, "Fixed")
        world.sync(unrelated_edit(claims))
        world.sync()
        world.sync(unrelated_edit(claims + 10))
        assert (listed_decision(world), len(world.replies), world.gate()) == (REOPENED, claims, 1)


def test_a_claim_after_the_judges_verdict_changes_nothing(world):
    first_review(world)
    refute_all(world)
    world.sync({"deploy.py": FIXED_CODE})
    reply_in_thread(world, f"Fixed in {world.github.head[:7]}.")
    assert (listed_decision(world), world.gate()) == (FIXED, 0)


@pytest.mark.parametrize(("judge", "expected"), [(refute_all, FIXED), (confirm_all, DECLINED)])
def test_a_resolved_thread_counts_as_a_fix_if_the_push_fixed_it(world, judge, expected):
    world.github.resolve(AUTHOR, first_review(world))
    assert listed_decision(world) == DECLINED
    judge(world)
    world.sync({"deploy.py": FIXED_CODE} if expected == FIXED else unrelated_edit())
    assert (listed_decision(world), world.gate()) == (expected, 0)


def test_a_skip_by_keyword_is_not_sent_to_the_judge(world):
    first_review(world)
    reply_in_thread(world, "Skipped: on purpose.")
    refute_all(world)
    world.sync({"deploy.py": FIXED_CODE})
    assert (listed_decision(world), world.model.prompts("judge")) == (DECLINED, "")


@pytest.mark.parametrize("command", ["/codex-review full", "/codex-review"])
def test_a_finding_that_is_refuted_with_the_code_unchanged_is_withdrawn(world, command):
    first_review(world)
    refute_all(world)
    if command == "/codex-review":
        world.github.body = "Block deploys after 15:00 on Fridays, but not at 15:00."
    assert world.run_command(command).outcome == REVIEWED
    assert (listed_decision(world), len(world.replies), world.gate("low")) == (WITHDRAWN, 1, 0)
