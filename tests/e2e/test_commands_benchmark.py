"""The benchmark of all commands: it runs each command, and refuses to time one that failed."""

import ast

import pytest

from benchmarks.performance.command_runner import Size, command_runner
from benchmarks.performance.repository_runner import read_case, run_commands
from benchmarks.performance.sample_project import ProjectGenerator

SMALL = Size(files=10, findings=2, other_files=5)


def test_a_seed_gives_one_pull_request_of_the_size_asked_for():
    pull = ProjectGenerator(1).generate_pull(files=20, bugs=4, other_files=30)
    assert pull == ProjectGenerator(1).generate_pull(20, 4, 30) != ProjectGenerator(2).generate_pull(20, 4, 30)
    assert (len(pull.changed), len(pull.old_paths), len(pull.base)) == (20, 2, 30 + 14)
    buggy = [source for source in pull.changed if source.bug]
    assert [source.text.splitlines(True)[source.bug_line - 1] for source in buggy] == [source.bug for source in buggy]
    assert len(buggy) == 4
    python = [source for source in pull.changed if source.path.endswith(".py")]
    assert python and all(ast.parse(source.text).body for source in python)


@pytest.mark.slow
def test_every_command_is_measured():
    with command_runner(SMALL, seed=0) as runner:
        costs = dict(runner.run_all())
    assert len(costs) == 11
    assert costs["`diff`"].tokens > costs["`diff`, after a one-line edit"].tokens > costs["`diff`, unchanged"].tokens
    assert costs["action, first review"].github_requests > costs["`diff`"].github_requests == 0


@pytest.mark.slow
def test_a_real_commit_goes_through_every_command_that_writes_or_merges(world):
    world.open_pull({"a.py": "a = 1\n", "b.py": "b = 1\n", ".gitignore": "*.log\n"}, {"a.py": "a = 2\n"})
    case = read_case(f"{world.repo.path}@feature")
    assert (case.base, case.changed) == ({"a.py": b"a = 1\n", "b.py": b"b = 1\n"}, {"a.py": b"a = 2\n"})
    assert [run.cpu_seconds > 0 for _, run in run_commands(case)] == [True] * 6


@pytest.mark.slow
def test_a_review_that_loses_its_findings_is_not_timed():
    with command_runner(SMALL, seed=0) as runner:
        runner.world.model.verdict = lambda call: "refuted"
        with pytest.raises(SystemExit, match="a finding is lost"):
            runner.first_review()
