"""A second `diff` pays only for what has changed, and still shows every open finding."""

import shutil

import pytest

from tests.support.checkout import contents, write
from tests.support.fakes import faults, module
from tests.support.fakes.world import BUG, DEPLOY
from tests.support.local_review import diff

FIXED = {"deploy.py": DEPLOY.format(BUG.replace(">", ">="))}
DRAFT_NOTE = "Untracked files included: draft.py"
THE_BUG = [("deploy.py", 8)]


@pytest.fixture
def reviewed(world):
    """A branch with a bug, a committed file and an untracked one, after its first `diff`."""
    world.open_buggy_pull(after={"stable.py": module("stable", 5)})
    write(world.repo.path, {"draft.py": module("draft", 5)})
    assert run_diff(world) == THE_BUG
    return world


def run_diff(world, *args, files=None):
    """The findings of one more run. The model's calls are this run's."""
    write(world.repo.path, files or {})
    world.model.calls.clear()
    code, world.shown = diff(world, *args)
    assert (code, world.shown["error"]) == (0, None)
    return [(finding["path"], finding["line"]) for finding in world.shown["findings"]]


def memory_files(world):
    return contents(world.repo.path / ".git/codex-review")


def sent_text(world):
    return "\n".join(call.text for call in world.model.calls)


def test_without_an_edit_the_result_is_the_same_and_free(world):
    world.open_buggy_pull()
    world.model.findings[0][1]["suggestion"] = "    return False"
    run_diff(world)
    first = world.shown["findings"]
    run_diff(world)
    assert (world.shown["findings"], world.shown["status"], world.model.calls) == (first, "reviewed", [])
    run = world.cli("diff", "--fail-on", "high")
    assert run.code == 1 and BUG in run.stdout


def test_only_the_edited_file_is_read_and_the_finding_follows_its_line(reviewed):
    assert run_diff(reviewed, files={"deploy.py": "import os\n" + DEPLOY.format(BUG)}) == [("deploy.py", 9)]
    assert reviewed.files_read == ["deploy.py"]
    assert run_diff(reviewed, files={"draft.py": module("draft", 6)}) == [("deploy.py", 9)]
    assert reviewed.files_read == ["draft.py"]


def test_a_fixed_finding_goes_away_and_returns_with_its_fault(reviewed):
    reviewed.model.verdict = lambda call: "refuted"
    assert run_diff(reviewed, "--fail-on", "low", files=FIXED) == []
    assert reviewed.shown["notes"] == [DRAFT_NOTE, "1 earlier finding fixed."]
    assert (run_diff(reviewed), reviewed.shown["notes"], reviewed.model.calls) == ([], [DRAFT_NOTE], [])
    reviewed.model.verdict = lambda call: "confirmed"
    assert run_diff(reviewed, files={"deploy.py": DEPLOY.format(BUG)}) == THE_BUG


def test_a_commit_a_new_message_or_a_rebase_costs_nothing_and_closes_nothing(reviewed):
    reviewed.model.verdict = lambda call: "refuted"
    reviewed.repo.commit("feature", {}, "-m", "It is all intended")
    assert (run_diff(reviewed), reviewed.model.calls) == (THE_BUG, [])
    reviewed.repo.commit("main", {"theirs.py": "theirs\n"})
    reviewed.repo.git("rebase", "-q", "main", "feature")
    assert (run_diff(reviewed), reviewed.model.calls) == (THE_BUG, [])


@pytest.mark.parametrize("flags", [["--full"], ["--effort", "low"], ["--verify-model", "gpt-6.3-astra"]])
def test_full_or_changed_settings_review_everything_again_and_repeat_no_finding(reviewed, flags):
    assert (run_diff(reviewed, *flags), reviewed.files_read) == (THE_BUG, ["deploy.py", "draft.py", "stable.py"])


def test_a_new_task_has_everything_read_against_it_once(reviewed):
    task = "Deploys stop at 16:00.\nAlso on holidays."
    assert (run_diff(reviewed, "--task", task), len(reviewed.files_read)) == (THE_BUG, 3)
    assert task in reviewed.model.prompts()
    assert (run_diff(reviewed, "--task", task), reviewed.model.calls) == (THE_BUG, [])


def test_staged_changes_and_the_branch_are_remembered_apart(reviewed):
    reviewed.repo.git("add", "draft.py")
    assert (run_diff(reviewed, "--staged"), reviewed.files_read) == ([], ["draft.py"])
    assert (run_diff(reviewed), reviewed.model.calls) == (THE_BUG, [])


def test_a_higher_min_severity_hides_a_remembered_finding(reviewed):
    assert run_diff(reviewed, "--min-severity", "critical") == []


@pytest.mark.parametrize("args", [["main...feature"], ["main"], ["--staged", "--", "draft.py"], ["--", "stable.py"]])
def test_a_partial_diff_neither_reads_nor_writes_the_memory(reviewed, args):
    before = memory_files(reviewed)
    reviewed.model.findings.clear()
    reviewed.repo.git("add", "draft.py")
    assert run_diff(reviewed, *args) == []
    assert reviewed.model.calls and memory_files(reviewed) == before


def test_each_branch_and_base_has_its_own_memory(reviewed):
    reviewed.model.findings.clear()
    reviewed.repo.git("switch", "-qc", "other")
    assert run_diff(reviewed) == [] and "stable.py" in reviewed.files_read
    reviewed.repo.git("switch", "-q", "feature")
    assert run_diff(reviewed, "--base", "other") == []
    assert (run_diff(reviewed), reviewed.model.calls) == (THE_BUG, [])


def test_a_dry_run_shows_what_is_left_to_send_and_writes_nothing(reviewed):
    before = memory_files(reviewed)
    write(reviewed.repo.path, {"new.py": "fresh()\n"})
    shown = reviewed.cli("diff", "--dry-run").stdout
    assert "fresh()" in shown and "stable_value_1" not in shown and memory_files(reviewed) == before


def test_a_failed_run_leaves_the_memory_unchanged(reviewed):
    before = memory_files(reviewed)
    write(reviewed.repo.path, {"new.py": "fresh()\n"})
    reviewed.model.inject(faults.status(400), times=float("inf"))
    assert (diff(reviewed)[0], memory_files(reviewed)) == (3, before)
    reviewed.clear_faults()
    assert (run_diff(reviewed), reviewed.files_read) == (THE_BUG, ["new.py"])


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9], lambda data: data.replace(b"diff 1", b"diff 2", 1), bytes.swapcase],
)
def test_a_damaged_memory_file_causes_a_full_review(reviewed, damage):
    (file,) = (reviewed.repo.path / ".git/codex-review/diff").iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert run_diff(reviewed) == THE_BUG and "stable.py" in reviewed.files_read
    assert (run_diff(reviewed), reviewed.model.calls) == (THE_BUG, [])


def test_the_memory_survives_git_gc(reviewed):
    reviewed.repo.commit("feature", {"stable.py": module("stable", 7)}, "--amend")
    reviewed.repo.git("reflog", "expire", "--expire=now", "--all")
    reviewed.repo.git("gc", "-q", "--prune=now")
    assert run_diff(reviewed) == THE_BUG and "stable.py" in reviewed.files_read


def test_a_review_that_cannot_be_stored_is_still_shown(reviewed):
    shutil.rmtree(reviewed.repo.path / ".git/codex-review")
    write(reviewed.repo.path, {".git/codex-review": ""})
    assert run_diff(reviewed) == THE_BUG and "could not be remembered" in reviewed.shown["notes"][-1]


def test_concurrent_runs_leave_no_line_unreviewed(reviewed):
    def other_run():
        write(reviewed.repo.path, {"later.py": "later()\n"})
        return reviewed.cli("diff").code

    codes = reviewed.during_model_call(other_run)
    assert (run_diff(reviewed, files={"new.py": "fresh()\n"}), codes) == (THE_BUG, [0])
    assert (run_diff(reviewed), reviewed.files_read) == (THE_BUG, ["later.py"])


def test_the_memory_does_not_grow_with_edits_or_branches(reviewed):
    folder = reviewed.repo.path / ".git/codex-review/diff"
    reviewed.constants["reviewer.cli.memory.memory_file.MAX_FILES"] = 2
    sizes = []
    for name in ("one", "two", "six"):
        run_diff(reviewed, files={"draft.py": module(name, 300)})
        sizes.append(sum(file.stat().st_size for file in folder.iterdir()))
    assert max(sizes) < 1.1 * min(sizes)
    for name in ("one", "two"):
        reviewed.repo.git("switch", "-qc", name)
        run_diff(reviewed)
    assert len(list(folder.iterdir())) == 2


def test_a_finding_in_a_newly_excluded_file_is_neither_shown_nor_sent(reviewed):
    assert run_diff(reviewed, "--exclude", "deploy.py,draft.py") == []
    assert not any(text in sent_text(reviewed) for text in ("off by one", BUG, "draft_value"))
    assert (run_diff(reviewed), reviewed.model.calls) == (THE_BUG, [])


@pytest.mark.parametrize("files", [{".gitignore": "draft.py\n"}, {"draft.py": "", ".git/info/exclude": "draft.py\n"}])
def test_a_finding_in_a_newly_ignored_file_is_neither_shown_nor_sent(reviewed, files):
    reviewed.model.plant("draft.py", 6, "private()", "A private matter")
    assert len(run_diff(reviewed, files={"draft.py": module("draft", 5) + "private()\n"})) == 2
    assert run_diff(reviewed, files=files | {"new.py": "fresh()\n"}) == THE_BUG
    assert "private" not in sent_text(reviewed) and "draft_value" not in sent_text(reviewed)


def test_a_finding_about_a_file_that_is_no_longer_tracked_stays(world):
    world.open_pull({"config.py": "LIMIT = 5\n"}, {".gitignore": "config.py\n"})
    world.repo.git("rm", "-q", "--cached", "config.py")
    world.model.plant("config.py", 1, "LIMIT = 5")
    assert run_diff(world) == run_diff(world) == [("config.py", 1)]


def test_findings_are_withdrawn_once_their_work_is_merged(reviewed):
    reviewed.repo.git("branch", "-f", "main", "feature")
    assert (run_diff(reviewed), reviewed.model.calls) == ([], [])


def test_findings_return_when_stashed_work_is_restored(world):
    world.open_pull({"deploy.py": DEPLOY.format("    return False")}, {})
    world.model.plant("deploy.py", 8, BUG)
    assert run_diff(world, files={"deploy.py": DEPLOY.format(BUG)}) == THE_BUG
    world.repo.git("stash", "-q")
    assert (run_diff(world), world.model.calls) == ([], [])
    world.repo.git("stash", "pop", "-q")
    assert (run_diff(world), world.model.calls) == (THE_BUG, [])
