"""A finding follows its code, and is not raised again where that code has gone."""

import json

import pytest

from tests.support.decisions import DECLINED, OPEN, decision_fields, first_review, reply_in_thread
from tests.support.fakes import BUG, DEPLOY, faults, is_write, module, visible_text
from tests.support.standard_pull import BUGGY_CODE, REVIEWED, TITLE

EDITED_BUG = "    return day == FRIDAY and (hour > CUTOFF_HOUR)  # local time"
# Each journey is a list of pushes: the files, and then the path, line and text of the faulty line.
JOURNEYS = {
    "an edit of its line": [({"deploy.py": DEPLOY.format(EDITED_BUG)}, "deploy.py", 8, EDITED_BUG)],
    "an edit of its line, reverted": [
        ({"deploy.py": DEPLOY.format(EDITED_BUG)}, "deploy.py", 8, EDITED_BUG),
        ({"deploy.py": BUGGY_CODE}, "deploy.py", 8, BUG),
    ],
    "an edit of its line, then lines above it": [
        ({"deploy.py": DEPLOY.format(EDITED_BUG)}, "deploy.py", 8, EDITED_BUG),
        ({"deploy.py": module("top", 5) + DEPLOY.format(EDITED_BUG)}, "deploy.py", 13, EDITED_BUG),
    ],
    "a rename": [({"deploy.py": None, "ops/freeze.py": BUGGY_CODE}, "ops/freeze.py", 8, BUG)],
    "a rename with an edit of its line": [
        ({"deploy.py": None, "freeze.py": DEPLOY.format(EDITED_BUG)}, "freeze.py", 8, EDITED_BUG)
    ],
    "a rename, reverted": [
        ({"deploy.py": None, "freeze.py": BUGGY_CODE}, "freeze.py", 8, BUG),
        ({"deploy.py": BUGGY_CODE, "freeze.py": None}, "deploy.py", 8, BUG),
    ],
    "a move to another file": [
        ({"deploy.py": "import rules\n", "rules.py": module("rule", 30) + BUGGY_CODE}, "rules.py", 38, BUG)
    ],
}


@pytest.mark.parametrize("expected", [OPEN, DECLINED], ids=["open", "declined"])
@pytest.mark.parametrize("journey", JOURNEYS)
def test_a_finding_follows_its_code_through(world, journey, expected):
    first_review(world, before={"rules.py": module("rule", 30)})
    id_ = world.result["findings"][0]["id"]
    if expected == DECLINED:
        reply_in_thread(world, "Skipped: the freeze starts after 15:00.")
    for files, path, line, text in JOURNEYS[journey]:
        world.model.findings.clear()
        world.model.plant(path, line, text, "The same fault in other words", repeats=TITLE)
        assert world.sync(files).outcome == REVIEWED
        (finding,) = world.findings().values()
        assert (finding["id"], finding["path"], finding["line"], decision_fields(finding)) == (
            id_,
            path,
            line,
            expected,
        )
    assert (len(world.inline), world.replies) == (1, [])


@pytest.mark.parametrize("on_base", [True, False], ids=["changed files", "new files"])
def test_40_findings_follow_a_renamed_folder_of_200_files(world, on_base):
    def plant_in(folder):
        world.model.findings.clear()
        for number in range(0, 200, 5):
            world.model.plant(f"{folder}/m{number}.py", 21, f"crash_{number}()", f"Crash {number} at start")

    before = {f"m{number}.py": module(f"m{number}", 20) for number in range(200)}
    after = {name: f"{text}crash_{number}()\n" for number, (name, text) in enumerate(before.items())}
    base = {f"old/{name}": text for name, text in before.items() if on_base}
    world.open_pull(base, {f"old/{name}": text for name, text in after.items()})
    plant_in("old")
    world.action()
    expected = {f["id"]: (f["path"].replace("old/", "new/"), 21, "open") for f in world.result["findings"]}
    comments = len(world.inline)

    plant_in("new")
    run = world.sync({f"old/{name}": None for name in after} | {f"new/{name}": text for name, text in after.items()})

    assert (run.outcome, len(expected), len(world.inline)) == (REVIEWED, 40, comments)
    assert {f["id"]: (f["path"], f["line"], f["state"]) for f in world.findings().values()} == expected


def test_pr_without_post_respects_the_teams_decisions(world):
    first_review(world)
    id_ = world.result["findings"][0]["id"]
    assert world.cli("pr", world.pull_url, "--fail-on", "high").code == 1
    reply_in_thread(world, "Skipped: the freeze starts after 15:00.")
    world.push({"deploy.py": "import os\n" + BUGGY_CODE})
    requests = len(world.github.server.requests)

    run = world.cli("pr", world.pull_url, "--fail-on", "high", "--format", "json")

    (finding,) = json.loads(run.stdout)["findings"]
    assert (run.code, finding["id"], finding["line"], decision_fields(finding)) == (0, id_, 9, DECLINED)
    assert not any(map(is_write, world.github.server.requests[requests:]))


def test_an_older_summary_points_to_the_newer_and_keeps_its_findings(world):
    world.model.plant("test_deploy.py", None, None, "No test at 15:00", seen=BUG)
    first_review(world)
    for name in ("second", "third"):
        world.model.plant(f"{name}.py", 1, f"{name}()", f"The {name} fault")
        world.sync({f"{name}.py": f"{name}()\n"})
    first, second, third = world.reviews
    assert any(later["html_url"] in visible_text(first["body"]) for later in (second, third))
    assert third["html_url"] in visible_text(second["body"])
    findings = world.findings()
    assert findings["No test at 15:00"]["body"] == "Why: No test at 15:00." and findings[TITLE]["state"] == "open"


def test_a_fix_reverted_while_the_judge_is_down_gets_no_new_finding(world):
    first_review(world)
    world.model.verdicts = {TITLE: "refuted"}
    world.sync({"deploy.py": DEPLOY.format(BUG.replace(">", ">="))})
    world.model.verdicts = {}
    world.model.inject(faults.status(500), when=lambda request: b'"verdicts"' in request.body, times=float("inf"))
    world.sync({"deploy.py": BUGGY_CODE})
    assert world.gate() != 0
    world.clear_faults()
    world.sync()
    assert (world.states, len(world.inline)) == ([(TITLE, "open")], 1)
