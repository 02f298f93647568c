"""Takes one change through every command that reviews, writes or merges, in a generated or a real repository."""

import os
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.performance.cached_github import size_in_kilobytes
from benchmarks.performance.sample_project import ProjectGenerator, texts_by_path
from benchmarks.performance.timing import TimedRun, run_timed
from reviewer.files.paths import is_program
from reviewer.git.command import Git
from reviewer.support.retry import Deadline
from tests.support.author_machine import DRAFT, FINAL, ISSUE, TASK, AuthorMachine
from tests.support.fakes import NUMBER, World
from tests.support.fakes.world import PROGRAM

_BUDGET = ("--token-budget", "50000000")  # the default is too small for the largest changes
# These would change what the commands do, or what the fake servers expect of them.
_SETTINGS = (".github/", ".gitattributes", ".gitignore", "deploy.py")


class Case(NamedTuple):
    """The files of a repository, and the files that a change writes."""

    name: str
    base: Mapping[str, str | bytes]
    changed: Mapping[str, str | bytes]


def generate_case(files: int, other_files: int, seed: int) -> Case:
    """Returns a generated change of `files` files."""
    pull = ProjectGenerator(seed).generate_pull(files, 0, other_files)
    return Case("generated", texts_by_path(pull.base), texts_by_path(pull.changed))


def read_case(source: str) -> Case:
    """Returns the source files that the commit at `PATH[@COMMIT]` adds or edits, and the files of its parent.

    Other changed files are left out, because `merge` refuses a lock file or an image, which no model has read.
    """
    path, _, commit = source.partition("@")
    commit = commit or "HEAD"
    git = Git(Path(path), os.environ, Deadline(600))
    before = _list_files(git, f"{commit}^")
    after = {
        name: oid for name, oid in _list_files(git, commit).items() if before.get(name) != oid and is_program(name)
    }
    blobs = git.blobs(git.sizes({*before.values(), *after.values()}))
    return Case(
        name=git.text("rev-parse", "--short", commit),
        base={name: blobs[oid] for name, oid in before.items() if oid in blobs},
        changed={name: blobs[oid] for name, oid in after.items() if oid in blobs},
    )


def _list_files(git: Git, commit: str) -> dict[str, str]:
    entries = git.entries(commit)
    return {name: entry.oid for name, entry in entries.items() if entry.is_file and not name.startswith(_SETTINGS)}


def run_commands(case: Case) -> Iterator[tuple[str, TimedRun]]:
    """Yields the name and the cost of each command. The change gets one bug, which the writer fixes."""
    draft = {**case.changed, "deploy.py": DRAFT}
    with tempfile.TemporaryDirectory() as root, World(Path(root)) as world, AuthorMachine(world) as desk:
        _set_up(desk, case)
        world.push(draft)
        _clone(desk, "feature")
        yield "`diff`", _run(desk, ["diff", *_BUDGET], expected="deploy.py")
        event = world.event()
        event["repository"]["size"] = size_in_kilobytes(world.repo)
        env = world.action_env(event, token_budget=_BUDGET[1])
        yield "action, first review", run_timed([PROGRAM, "action"], env, Path(env["GITHUB_WORKSPACE"]))
        _expect(world.labelled and "patches alone" not in world.posted, "the review is not complete")
        yield "`fix`", _run(desk, ["fix", str(NUMBER)])
        _expect(desk.on_github("feature") == FINAL, "`fix` pushed no fix")
        yield "`merge`", _run(desk, ["merge", str(NUMBER)], expected="Merged")

    with tempfile.TemporaryDirectory() as root, World(Path(root)) as world, AuthorMachine(world) as desk:
        _set_up(desk, case)
        desk.script_implementation(draft)
        _clone(desk, "main")
        yield "`loop`, two turns", _run(desk, ["loop", TASK, *_BUDGET])
        _expect(desk.read("deploy.py") == FINAL, "`loop` did not fix the bug")
        desk.git("reset", "--hard")
        desk.git("clean", "-fd")
        yield "`ship --merge`, two turns", _run(desk, ["ship", str(ISSUE), "--merge"], expected="Merged")
        _expect(desk.on_github("main") == FINAL, "`ship` did not merge the fix")


def _set_up(desk: AuthorMachine, case: Case) -> None:
    world = desk.world
    world.repo.commit("main", case.base)
    world.repo.git("repack", "-adq")  # as on a server, which does not compress each file anew for a fetch
    world.github.on_push = lambda: world.github.opened and world.action(token_budget=_BUDGET[1])
    desk.plant(untested=None)


def _clone(desk: AuthorMachine, branch: str) -> None:
    """git reads each file again and again while it is as new as the index, which is not so in a checkout in use."""
    desk.clone(branch)
    time.sleep(1)
    desk.git("status")


def _run(desk: AuthorMachine, args: Sequence[str], expected: str = "") -> TimedRun:
    run = run_timed([PROGRAM, *args], desk.world.cli_env() | desk.env, desk.path)
    _expect(expected in run.log, f"`{args[0]}` did not print {expected!r}:\n{run.log}")
    return run


def _expect(condition: bool, problem: str) -> None:
    """Stops the benchmark unless the condition holds, because a command that failed would look fast."""
    if not condition:
        raise SystemExit(f"Not measured: {problem}")
