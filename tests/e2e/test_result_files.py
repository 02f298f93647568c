"""`--json-path` and `--sarif-path` are written when there is a result, and only then."""

import json
from pathlib import Path

import pytest

EARLIER = '{"from": "the last run"}\n'
NO_RESULT = {
    "a dry run": (("diff", "main...feature", "--dry-run"), 0),
    "a dry run of a pull request": (("pr", "$PULL", "--dry-run"), 0),
    "an unknown revision": (("diff", "no-such-revision"), 2),
    "a wrong flag": (("diff", "--min-severity", "dreadful"), 2),
    "flags that exclude each other": (("pr", "$PULL", "--post", "--dry-run"), 2),
    "no pull request's address": (("pr", "not-a-number"), 2),
}


@pytest.mark.parametrize("case", NO_RESULT)
def test_a_run_without_a_result_leaves_the_files_as_they_were(world, case):
    world.open_buggy_pull()
    arguments, code = NO_RESULT[case]
    existing, absent = world.root / "last.json", world.root / "last.sarif"
    existing.write_text(EARLIER)
    arguments = [argument.replace("$PULL", world.pull_url) for argument in arguments]
    assert world.cli(*arguments, "--json-path", existing, "--sarif-path", absent).code == code
    assert (existing.read_text(), absent.exists()) == (EARLIER, False)


@pytest.mark.parametrize(("key", "status"), [({}, "reviewed"), ({"key": "sk-wrong"}, "failed")])
def test_a_result_replaces_the_file(world, key, status):
    world.open_buggy_pull()
    path = world.root / "last.json"
    path.write_text(EARLIER * 1000)
    world.cli("diff", "main...feature", "--json-path", path, **key)
    assert json.loads(path.read_text())["status"] == status


def test_a_path_that_cannot_be_written_is_refused_before_the_model_is_paid(world):
    world.open_buggy_pull()
    run = world.cli("diff", "main...feature", "--json-path", world.root)
    assert (run.code, world.model.calls) == (2, [])


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_reported_after_the_result(world):
    world.open_buggy_pull()
    run = world.cli("diff", "--format", "json", "--json-path", "/dev/full")
    assert (run.code, json.loads(run.stdout)["status"]) == (3, "reviewed") and "Cannot write /dev/full" in run.stderr
