"""Today's code reads everything that earlier releases stored in pull requests and checkouts.

The samples are those releases' own output. The tests check ids, decisions and behaviour, not wording.
"""

import json
from pathlib import Path

import pytest

from tests.support import decisions
from tests.support.author_machine import (
    BOUNDARY,
    BRANCH,
    DRAFT,
    FINAL,
    FIX_SUBJECT,
    ISSUE,
    REASON,
    UNTESTED,
    AuthorMachine,
    states_by_round,
)
from tests.support.decisions import decision_fields, posts
from tests.support.fakes import AUTHOR, BUG, NUMBER, module
from tests.support.local_review import diff
from tests.support.posts import writes
from tests.support.programs import Programs
from tests.support.standard_pull import REVIEWED, SKIPPED, TITLE
from tests.support.upgrade import (
    FAULTS,
    MORE_FAULTS,
    MOVED_TO,
    RELEASE_0_1,
    RELEASE_0_2,
    UNDOCUMENTED,
    action_inputs,
    change_model_url,
    faulty_file,
    faulty_line,
    load,
    load_checkout,
    plant_faults,
    plant_more_faults,
)
from tests.support.upgrade import UNTESTED as NO_TEST

TODAYS_ACTION = Path(__file__).parents[2] / "action.yml"
STORED_FIELDS = (
    *("id", "path", "line", "side", "severity", "category", "title", "body", "suggestion", "url"),
    *("end_line", "cell", "other_places", "worth", "minor", "decision", "decided_by", "by"),  # since 0.2.0
)
DECISIONS = {
    FAULTS["open"]: decisions.OPEN,
    FAULTS["mended"]: decisions.FIXED,
    FAULTS["skipped"]: decisions.DECLINED,
    FAULTS["agent"]: decisions.DECLINED_BY_WRITER,
    FAULTS["claimed"]: decisions.CLAIMED,
    FAULTS["overruled"]: decisions.REOPENED,
    FAULTS["resolved"]: decisions.DECLINED,
    FAULTS["moved"]: decisions.OPEN,
    NO_TEST: decisions.OPEN,
    UNDOCUMENTED: decisions.DECLINED,
}


@pytest.fixture(params=[RELEASE_0_1, RELEASE_0_2], ids=lambda folder: folder.name)
def release(request):
    """The folder of one release's samples."""
    return request.param


@pytest.fixture
def inputs(release):
    """The action's inputs under the workflow that the release wrote."""
    return action_inputs(release)


def assert_same_findings(findings, listed):
    """Checks findings against those that a release listed. Both map titles to findings."""
    assert findings.keys() == listed.keys()
    for title, old in listed.items():
        fields = [field for field in STORED_FIELDS if field in old]
        if old.get("decision"):
            fields.append("reason")
        if title != FAULTS["claimed"]:  # whether a claimed fix counts as open is today's rule, not stored data
            fields.append("state")
        assert {field: findings[title][field] for field in fields} == {field: old[field] for field in fields}


def decisions_by_title(world):
    return {title: decision_fields(finding) for title, finding in world.findings().items()}


@pytest.mark.parametrize("name", ["settled", "incomplete", "own_label"])
def test_findings_lists_each_finding_as_the_release_did(world, release, name):
    sample = load(world, release, name)
    assert_same_findings(world.findings(), sample["listed"])


def test_each_stored_decision_keeps_its_author_and_reason(world, release):
    load(world, release, "settled")
    findings = world.findings()
    assert {title: decision_fields(finding) for title, finding in findings.items()} == DECISIONS
    assert findings[FAULTS["skipped"]]["reason"] == "it holds ten entries at most."
    assert findings[FAULTS["agent"]]["reason"].startswith("It is no secret.")
    assert findings[FAULTS["mended"]]["reason"] == "Read the code."
    assert (world.gate("critical"), world.gate("high")) == (0, 1)


@pytest.mark.parametrize("action_file", [None, TODAYS_ACTION], ids=["old defaults", "today's defaults"])
@pytest.mark.parametrize(("name", "label"), [("settled", "reviewed_by_codex"), ("own_label", "ai-reviewed")])
def test_a_re_run_calls_no_model_and_posts_nothing(world, release, name, label, action_file):
    inputs = action_inputs(release, action_file)
    load(world, release, name)
    assert world.action(**inputs | {"label": label}).outcome == REVIEWED
    assert (world.model.calls, world.github.labels) == ([], [label])
    assert [name for method, name in writes(world) if method != "PUT"] == [world.github.head]  # the status


def test_a_push_reads_only_the_pushed_file(world, release, inputs):
    load(world, release, "settled")
    plant_faults(world, moved=MOVED_TO)
    threads, replies = len(world.inline), len(world.replies)
    assert world.sync({"open.py": faulty_file("open") + "more = 1\n"}, **inputs).outcome == REVIEWED
    assert (world.files_read, len(world.inline), world.labelled) == (["open.py"], threads, True)
    assert decisions_by_title(world) == DECISIONS | {FAULTS["claimed"]: decisions.REOPENED}
    assert [reply["path"] for reply in world.replies[replies:]] == ["claimed.py"]


def test_a_full_review_repeats_no_finding_and_loses_no_text(world, release, inputs):
    sample = load(world, release, "settled")
    plant_faults(world, moved=MOVED_TO)
    threads = len(world.inline)
    assert world.run_command("/codex-review full", **inputs).outcome == REVIEWED
    assert len(world.files_read) == len(FAULTS) and len(world.inline) == threads
    expected, findings = sample["listed"], world.findings()
    claimed = findings.pop(FAULTS["claimed"])
    assert (claimed["id"], decision_fields(claimed)) == (expected.pop(FAULTS["claimed"])["id"], decisions.REOPENED)
    expected[FAULTS["mended"]] |= {"line": None, "end_line": None}  # its code is gone
    assert_same_findings(findings, expected)


def test_a_request_repairs_a_finding_whose_old_closing_reply_was_deleted(world, release, inputs):
    load(world, release, "settled")
    (closing,) = [reply for reply in world.replies if reply["path"] == "mended.py"]
    world.github.review_comments.remove(closing)
    world.model.verdicts = {FAULTS["mended"]: "refuted"}
    world.run_command(**inputs)
    assert decisions_by_title(world)[FAULTS["mended"]] == decisions.FIXED


def test_an_old_finding_is_fixed_and_an_old_fix_is_reverted(world, release, inputs):
    load(world, release, "settled")
    world.model.verdicts = {FAULTS["moved"]: "refuted"}
    threads = len(world.inline)
    world.sync({MOVED_TO: module("moved", 6), "mended.py": faulty_file("mended")}, **inputs)
    now = decisions_by_title(world)
    assert (now[FAULTS["moved"]], now[FAULTS["mended"]], len(world.inline)) == (
        decisions.FIXED,
        decisions.REOPENED,
        threads,
    )


def test_a_push_under_a_custom_label_continues_from_the_old_summary(world, release, inputs):
    load(world, release, "own_label")
    world.model.plant("deploy.py", 8, BUG)
    assert world.sync({"more.py": "more = 1\n"}, **inputs | {"label": "ai-reviewed"}).outcome == REVIEWED
    assert (world.files_read, world.github.labels, world.states) == (["more.py"], ["ai-reviewed"], [(TITLE, "open")])
    assert len(world.inline) == 1


def test_an_incomplete_review_is_finished_without_reading_a_file_twice(world, release, inputs):
    load(world, release, "incomplete")
    world.model.plant("deploy.py", 8, BUG)
    assert (len(world.bot_comments), world.gate()) == (1, 3)
    assert world.action(**inputs).outcome == REVIEWED
    assert (world.files_read, world.labelled, world.bot_comments, len(world.inline)) == (["late.py"], True, [], 1)


def test_an_old_error_comment_goes_when_a_review_succeeds(world, release, inputs):
    load(world, release, "failed")
    assert len(world.bot_comments) == 1
    assert (world.action(**inputs).outcome, world.bot_comments, world.labelled) == (REVIEWED, [], True)


def test_a_second_failure_takes_over_the_old_error_comment(world, release, inputs):
    load(world, release, "failed")
    before = posts(world)
    assert world.action(**inputs, openai_api_key="").outcome == ("failed", "missing_key")
    assert posts(world).keys() == before.keys() and "missing_key" in world.posted


def test_a_stopped_fix_resumes_without_asking_the_writer_again(world, machine):
    sample = load(world, RELEASE_0_1, "stopped_fix")
    machine.clone("feature")
    machine.write({**sample["edits"], f".git/codex-review/fix-{NUMBER}.json": (RELEASE_0_1 / "fix-7.json").read_text()})
    machine.write({"made_since.csv": "private\n"})
    report = machine.report("fix", NUMBER)
    assert machine.files_on_github("feature") == ["deploy.py"] and machine.read("made_since.csv")
    assert (machine.turns, machine.on_github("feature")) == ([], FINAL)
    assert states_by_round(report) == [{BOUNDARY: "fixed", UNTESTED: "skipped"}]
    assert report["summaries"] == ["Went through the findings."] and report["usage"]["input_tokens"] == 100
    assert decisions_by_title(world) == {BOUNDARY: decisions.FIXED, UNTESTED: decisions.DECLINED_BY_WRITER}


def test_a_stopped_ship_resumes_and_merges(world, machine):
    notes = f".git/codex-review/ship-{ISSUE}.json"
    load(world, RELEASE_0_1, "stopped_ship")
    machine.clone(BRANCH)
    machine.write({notes: (RELEASE_0_1 / "ship-3.json").read_text()})
    report = machine.report("ship", ISSUE, "--merge", "--timeout-minutes", "1")
    assert (report["merged"], machine.turns, machine.on_github("main")) == (True, [], FINAL)
    assert states_by_round(report) == [{BOUNDARY: "fixed", UNTESTED: "skipped"}, {}]
    assert report["summaries"] == ["Added the freeze.", "Went through the findings."]
    skips = [comment["body"] for comment in world.github.comments if comment["user"]["login"] == AUTHOR]
    assert len(skips) == 1 and REASON in skips[0]
    assert not world.model.calls and not (machine.path / notes).exists()


@pytest.mark.real_programs
def test_an_old_session_file_resumes_its_conversation(world, release):
    """The program keeps the turns in its own home, so the sample is pointed at a conversation that this one has."""
    name = ".git/codex-review/sessions/main.json"
    flags = ("--resume", "--engine", "claude", "--session", "main")
    with AuthorMachine(world) as machine, Programs(world.root) as programs:
        machine.clone()
        machine.env, programs.claude.script = programs.env, lambda prompt: {"findings": []}
        machine.write({"deploy.py": DRAFT})
        machine.report("loop", "The first feature", *flags)
        sample = (release / "session.json").read_text()
        machine.write({name: sample.replace(json.loads(sample)["id"], json.loads(machine.read(name))["id"])})
        machine.write({"deploy.py": FINAL})
        machine.report("loop", "The second feature", *flags)
    assert "The first feature" in programs.claude.prompts[-1].text


@pytest.mark.parametrize("name", ["discussed", "unverified", "paused", "uncommitted_fix", "ship_after_pull"])
def test_findings_lists_the_places_and_decisions_that_only_0_2_0_stored(world, name):
    sample = load(world, RELEASE_0_2, name)
    assert_same_findings(world.findings(), sample["listed"])


def test_replies_that_a_model_has_read_are_not_read_or_answered_again(world):
    load(world, RELEASE_0_2, "discussed")
    before = posts(world)
    assert world.action(**action_inputs(RELEASE_0_2)).outcome == REVIEWED
    assert (world.model.calls, world.labelled, posts(world).keys()) == ([], True, before.keys())


def test_a_full_review_keeps_minor_and_merged_findings_and_their_decisions(world):
    sample = load(world, RELEASE_0_2, "discussed")
    plant_more_faults(world)
    # Code was pushed after the withdrawal, so that finding would reopen if the judge now confirmed it.
    (withdrawn,) = [title for title, finding in world.findings().items() if finding["decision"] == "withdrawn"]
    world.model.verdicts[withdrawn] = "refuted"
    before = len(world.inline), len(world.replies)
    assert world.run_command("/codex-review full", **action_inputs(RELEASE_0_2)).outcome == REVIEWED
    assert (len(world.inline), len(world.replies)) == before
    # The sample's last push added a line above the one other place. Release 0.2.0 did not store that it had moved.
    (place,) = [place for finding in sample["listed"].values() for place in finding["other_places"]]
    place.update(line=8, end_line=8)
    assert_same_findings(world.findings(), sample["listed"])


def test_a_new_summary_marks_each_older_one_as_outdated_once(world):
    load(world, RELEASE_0_2, "discussed")
    world.model.plant("new.py", 7, faulty_line("new"), "The new result is ignored")
    assert world.sync({"new.py": faulty_file("new")}, **action_inputs(RELEASE_0_2)).outcome == REVIEWED
    assert [review["body"].count("codex-review:superseded") for review in world.reviews] == [1, 1, 0]
    assert world.findings()[MORE_FAULTS["minor"]]["body"] == f"Why: {MORE_FAULTS['minor']}."


def test_an_unverified_finding_is_verified_by_the_next_run(world):
    sample = load(world, RELEASE_0_2, "unverified")
    world.model.plant("deploy.py", 8, BUG)
    assert sample["listed"][TITLE]["verified"] is False
    assert world.action(**action_inputs(RELEASE_0_2)).outcome == REVIEWED
    assert TITLE in world.model.prompts("judge") and (world.labelled, len(world.inline)) == (True, 1)
    finding = world.findings()[TITLE]
    assert (finding["id"], finding["verified"]) == (sample["listed"][TITLE]["id"], True)


def test_a_push_that_the_model_refused_is_shown_to_it_again(world):
    load(world, RELEASE_0_2, "missed_push")
    assert world.gate() == 3
    assert world.action(**action_inputs(RELEASE_0_2)).outcome == REVIEWED
    assert "late_value_200 " in world.model.prompts() and world.labelled


def test_a_waiver_holds_for_its_commit_and_is_not_answered_again(world):
    sample = load(world, RELEASE_0_2, "waived")
    inputs = action_inputs(RELEASE_0_2) | {"openai_api_key": ""}
    before = posts(world)
    world.sync(**inputs)
    assert (world.status(), world.labelled) == ("success", False)
    assert all(text in world.github.statuses[-1]["description"] for text in (AUTHOR, "The provider is down"))
    world.action(sample["event"], "issue_comment", **inputs)
    assert posts(world).keys() == before.keys()
    world.sync({"more.py": "more = 1\n"}, **inputs)
    assert world.status() == "error"


def test_a_pause_holds_until_reviews_are_resumed(world):
    load(world, RELEASE_0_2, "paused")
    inputs = action_inputs(RELEASE_0_2)
    assert (world.sync({"more.py": "more = 1\n"}, **inputs).outcome, world.model.calls) == (SKIPPED, [])
    assert (world.run_command("/codex-review resume", **inputs).outcome, world.files_read) == (REVIEWED, ["more.py"])
    assert (world.states, len(world.inline), world.labelled) == ([(TITLE, "open")], 1, True)


def restore_stopped_work(machine, name):
    """Restores the pull request and the checkout in which release 0.2.0 stopped, and adds a file of the user's."""
    sample = load(machine.world, RELEASE_0_2, name)
    machine.clone(sample["branch"] if sample["opened"] else "main")
    load_checkout(machine.path, sample["checkout"])
    machine.git("hash-object", "-w", *sample["checkout"]["edits"])  # the notes name these objects
    machine.write({"made_since.csv": "private\n"})
    return sample


def test_a_resumed_fix_commits_the_writers_edits_and_nothing_else(world, machine):
    sample = restore_stopped_work(machine, "uncommitted_fix")
    report = machine.report("fix", NUMBER)
    assert (machine.turns, machine.files_on_github("feature")) == ([], ["NOTES.md", "deploy.py"])
    assert {path: machine.on_github("feature", path) for path in ("NOTES.md", "deploy.py")} == sample["checkout"][
        "edits"
    ]
    assert machine.messages_on_github("feature")[0].startswith(FIX_SUBJECT) and machine.read("made_since.csv")
    assert states_by_round(report) == [{BOUNDARY: "fixed", UNTESTED: "skipped"}]
    assert report["summaries"] == ["Went through the findings."] and report["usage"]["input_tokens"] == 100
    assert decisions_by_title(world) == {BOUNDARY: decisions.FIXED, UNTESTED: decisions.DECLINED_BY_WRITER}


@pytest.mark.parametrize(
    ("name", "turns", "files"),
    [("ship_before_pull", ["fix"], ["NOTES.md", "deploy.py"]), ("ship_after_pull", [], ["deploy.py"])],
)
def test_a_resumed_ship_merges_the_writers_edits_and_nothing_else(world, machine, name, turns, files):
    restore_stopped_work(machine, name)
    report = machine.ship()
    assert (report["merged"], machine.turns, machine.on_github("main")) == (True, turns, FINAL)
    assert machine.files_on_github("main") == files and machine.read("made_since.csv")
    assert states_by_round(report) == [{BOUNDARY: "fixed", UNTESTED: "skipped"}, {}]
    assert report["summaries"] == ["Added the freeze.", "Went through the findings."]
    assert len(world.inline) == 1 and sum(REASON in answer for answer in machine.answers) == 1


@pytest.fixture
def remembered(world):
    """A checkout in which release 0.2.0 ran `diff` twice, and the sample of it."""
    sample = load(world, RELEASE_0_2, "diff_memory")
    folder = world.clone("feature")
    load_checkout(folder, sample["checkout"])
    (memory_file,) = sample["checkout"]["stored"]
    change_model_url(folder / memory_file, sample["model_url"], world.model.url)
    return folder, sample


def diff_findings(world, folder):
    code, result = diff(world, cwd=folder)
    assert (code, result["status"]) == (0, "reviewed")
    return by_title(result["findings"])


def by_title(findings):
    return {finding["title"]: finding for finding in findings}


def test_an_unchanged_diff_calls_no_model_and_lists_the_same_finding(world, remembered):
    folder, sample = remembered
    assert_same_findings(diff_findings(world, folder), by_title(sample["second"]))
    assert world.model.calls == []


def test_diff_reads_only_the_edit_and_moves_the_remembered_finding(world, remembered):
    folder, sample = remembered
    (folder / "open.py").write_text("import os\n" + faulty_file("open"))
    (finding,) = diff_findings(world, folder).values()
    assert (finding["id"], finding["line"], world.files_read) == (sample["second"][0]["id"], 8, ["open.py"])


def test_diff_reopens_a_fixed_finding_under_its_old_id_when_the_fault_returns(world, remembered):
    folder, sample = remembered
    (folder / "mended.py").write_text(faulty_file("mended"))
    ids = {finding["id"] for finding in diff_findings(world, folder).values()}
    assert ids == {finding["id"] for finding in sample["first"]}
