"""Child processes, and what start-up changes in the interpreter."""

import os
import subprocess
import sys

import pytest

from reviewer.support import process

RECORD_MALLOPT = """
import ctypes, types
calls = []
ctypes.CDLL = lambda name: types.SimpleNamespace(mallopt=lambda *arguments: calls.append(arguments))
"""


def python_output(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split("\n")


def test_the_allocator_is_changed_by_main_and_not_by_an_import():
    code = """
import reviewer.support.process, reviewer.support.startup, reviewer.cli
print(calls)
reviewer.cli._run = lambda *_: print(calls) or 0
reviewer.cli.main()
"""
    assert python_output(RECORD_MALLOPT + code) == ["[]", "[(-8, 1)]", ""]


def test_a_command_runs_with_the_garbage_collector_as_it_was():
    code = """
import gc, reviewer.cli, reviewer.cli.app
before = gc.get_threshold()
reviewer.cli.app.run = lambda *_: print(gc.isenabled(), gc.get_threshold() == before) or 0
reviewer.cli.main()
"""
    assert python_output(code) == ["True True", ""]


def test_no_collection_runs_during_slow_imports_and_a_failed_import_restores_the_collector():
    code = """
import contextlib, gc
from reviewer.support.startup import fast_imports
with contextlib.suppress(ImportError), fast_imports():
    collections = gc.get_stats()
    objects = [[] for _ in range(50_000)]
    print(gc.get_stats() == collections)
    raise ImportError
print(gc.isenabled())
"""
    assert python_output(code) == ["True", "True", ""]


@pytest.mark.parametrize("keep_terminal", [False, True])
def test_a_child_stays_in_our_session_only_to_keep_the_terminal(keep_terminal):
    finished = process.run([sys.executable, "-c", "import os; print(os.getsid(0))"], keep_terminal=keep_terminal)
    assert (int(finished.stdout) == os.getsid(0)) == keep_terminal


@pytest.mark.parametrize("keep_terminal", [False, True])
def test_a_child_is_killed_at_the_time_limit(keep_terminal):
    finished = process.run(["sleep", "60"], seconds=0.01, keep_terminal=keep_terminal)
    assert (finished.code, finished.timed_out) == (-9, True)


def test_merged_output_keeps_its_order():
    finished = process.run(["sh", "-c", "echo 1; echo 2 >&2; cat"], stdin=b"3", merge_stderr=True)
    assert (finished.stdout, finished.stderr) == (b"1\n2\n3", "")
