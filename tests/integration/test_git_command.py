"""Tests the time limits of git commands."""

import pytest

from reviewer.git.command import create_scratch_repository
from reviewer.support.retry import Deadline


@pytest.mark.parametrize(("seconds", "timed_out"), [(0, True), (None, False)])
def test_zero_seconds_is_a_limit_and_none_is_not(tmp_path, seconds, timed_out):
    git = create_scratch_repository(tmp_path / "repository", Deadline(60))
    finished = git.attempt("-c", "alias.wait=!sleep 1", "wait", seconds=seconds)
    assert finished.timed_out is timed_out
    assert bool(finished.code) is timed_out
