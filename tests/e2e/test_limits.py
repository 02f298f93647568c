"""Very large input gets a clear outcome, with the product and each git that it starts held to 1 GB."""

import json
import sys
import threading

import pytest

from tests.support.fakes import BUG, faults, module
from tests.support.fakes.world import PROGRAM
from tests.support.local_review import added, look_up, paths

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
CAP = ["sh", "-c", 'ulimit -v 1000000 && exec "$@"', "capped"]
DUMP = b"insert into t values (1);\n"


@pytest.fixture(params=["action", "diff"])
def capped(request, world):
    """Reviews the pull request, or its branch, and returns the JSON result."""

    def run():
        result = world.root / "result.json"
        if request.param == "action":
            env = world.action_env(json_path=result)
            done = world.run([*CAP, PROGRAM, "action"], env, env["GITHUB_WORKSPACE"])
        else:
            done = world.run([*CAP, PROGRAM, "diff", "--json-path", result], world.cli_env(), world.repo.path)
        data = json.loads(result.read_text())
        assert (done.code, "Traceback" in done.log) == (0 if data["status"] == "reviewed" else 3, False)
        assert data["notes"] == []  # git worked, and so did the judge
        assert request.param == "diff" or world.labelled == (data["status"] == "reviewed")
        return data

    return run


def assert_only_too_large(result, path, why):
    assert (result["status"], result["error"]) == ("incomplete", "too_large")
    assert [(file["path"], why in file["reason"]) for file in result["not_read"] if file["error"]] == [(path, True)]
    assert [(finding["path"], finding["line"]) for finding in result["findings"]] == [("deploy.py", 8)]


def test_the_memory_limit_is_enforced(world):
    run = world.run([*CAP, sys.executable, "-c", "bytearray(1_100_000_000)"], world.cli_env(), world.root)
    assert "MemoryError" in run.stderr


@pytest.mark.slow
def test_a_200_mb_file(world, capped):
    world.repo.git("config", "core.bigFileThreshold", "20m")  # keeps the stand-in from diffing it
    world.open_buggy_pull(after={"dump.sql": DUMP * 8_000_000})
    results = look_up(world, ("read_file", {"path": "dump.sql"}), ("search", {"text": "CUTOFF_HOUR ="}))
    assert_only_too_large(capped(), "dump.sql", "larger than 20 MB")
    assert results[0].startswith("Not shown")
    assert "deploy.py:2: CUTOFF_HOUR = 15" in results[1] and results[1].endswith("dump.sql")


@pytest.mark.slow
@pytest.mark.parametrize("capped", ["diff"], indirect=True)
@pytest.mark.parametrize("tracked", [True, False])
def test_a_200_mb_file_that_is_not_committed(world, capped, tracked):
    world.open_buggy_pull({"dump.sql": "small\n"} if tracked else {})
    (world.repo.path / "dump.sql").write_bytes(DUMP * 8_000_000)
    (world.repo.path / "weights.bin").write_bytes(bytes(30_000_000))
    world.repo.git("add", "-N", "dump.sql", "weights.bin")  # untracked data is not sent at all
    result = capped()
    assert_only_too_large(result, "dump.sql", "larger than 20 MB")
    assert {"path": "weights.bin", "reason": "binary", "error": None} in result["not_read"]


@pytest.mark.slow
def test_millions_of_short_lines(world, capped):
    world.open_buggy_pull(after={"column.sql": "1\n" * 2_500_000})
    assert_only_too_large(capped(), "column.sql", "50,000 lines")


def test_a_5_mb_line(world, capped):
    world.open_buggy_pull(after={"app.js": "is_blocked(1);" * 360_000})
    results = look_up(world, ("search", {"text": "is_blocked"}))
    assert_only_too_large(capped(), "app.js", "over 2 MB")
    assert len(results[0]) < 1500
    assert "deploy.py:5: def is_blocked(day, hour):" in results[0]


@pytest.mark.slow
def test_a_long_line_is_read_whole_or_named(world, capped):
    world.open_buggy_pull(after={"fits.js": "a" * 99_000, "long.js": "b" * 101_000})
    assert_only_too_large(capped(), "long.js", "100,000 characters")
    assert ("fits.js", "a" * 99_000) in added(world.model.prompts())


def test_a_65000_character_description(world, capped):
    world.open_buggy_pull()
    world.github.body = ("Fixes " + " " * 30_000 + "<!-- [`é" * 5000)[:64_990] + " The end."
    world.repo.git("commit", "--amend", "-m", f"Title\n\n{world.github.body}")
    result = capped()
    assert (result["status"], len(result["findings"])) == ("reviewed", 1)
    assert world.github.body in world.model.prompts()


@pytest.mark.slow
def test_eight_parts_at_once_with_tools(world, capped):
    files = {f"m{number}.py": module(f"m{number}", 1200) for number in range(16)}
    world.open_buggy_pull(after=files)
    results = look_up(world, ("search", {"text": BUG}), ("read_file", {"path": "m1.py"}))
    together = threading.Barrier(8, timeout=60)
    world.model.inject(faults.call(lambda request: together.wait()), times=8)
    assert capped()["status"] == "reviewed"
    assert set(paths(world.model.prompts())) == {*files, "deploy.py"}
    assert sum(f"deploy.py:8: {BUG}" in result for result in results) == 16
