"""Replays real follow-up pushes, and gives the input tokens of each as a share of the review before it.

A case is a merged pull request whose last commit was written at least an hour after the one before. The action reviews
the pull request without that commit, and then with it, against a fake GitHub and a fake model that finds nothing.
"""

import argparse
import contextlib
import io
import itertools
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.tables import table
from tests.support.fakes import World
from tests.support.fakes.world import PROGRAM

MIN_PAUSE_SECONDS = 3600
PULL_LINES = range(100, 5000)
SMALL_PUSH = 0.05  # of the pull request's changed lines


class Case(NamedTuple):
    """One pull request, before and after its last push."""

    repository: Path
    base: str
    first: str
    second: str
    pull_lines: int
    push_lines: int

    @property
    def is_small(self) -> bool:
        """True if the push changes few of the pull request's lines."""
        return self.push_lines < SMALL_PUSH * self.pull_lines


def git(repository: Path, *args: str) -> str:
    """Runs git and returns its output, or "" if it fails."""
    done = subprocess.run(["git", "-C", repository, *args], capture_output=True, text=True, check=False)
    return "" if done.returncode else done.stdout.strip()


def count_changed_lines(repository: Path, old: str, new: str) -> int:
    """Counts the added and removed lines between two commits."""
    rows = [row.split("\t") for row in git(repository, "diff", "--numstat", old, new).splitlines()]
    return sum(int(added) + int(removed) for added, removed, _ in rows if added != "-")


def find_cases(repository: Path, revision: str) -> Iterator[Case]:
    """Yields the cases in a repository's history, newest first."""
    for row in git(repository, "log", "--merges", "--grep=^Merge pull request", "--format=%P", revision).splitlines():
        target, second = row.split()[:2]
        commits = git(repository, "log", "-2", "--first-parent", "--format=%at %P", f"{target}..{second}").splitlines()
        if len(commits) < 2:
            continue
        written, first, *merged = commits[0].split()
        if merged or int(written) - int(commits[1].split()[0]) < MIN_PAUSE_SECONDS:
            continue
        base = git(repository, "merge-base", target, second)
        pull_lines = count_changed_lines(repository, base, first)
        if pull_lines in PULL_LINES and (push_lines := count_changed_lines(repository, first, second)):
            yield Case(repository, base, first, second, pull_lines, push_lines)


def measure(case: Case, program: str) -> tuple[int, int] | None:
    """Returns the input tokens of the first review and of the push, or None if git or the review left something out."""
    objects = git(case.repository, "rev-parse", "--path-format=absolute", "--git-path", "objects")
    tokens = []
    with tempfile.TemporaryDirectory() as folder, World(Path(folder)) as world:
        (world.repo.path / ".git/objects/info/alternates").write_text(objects)
        world.repo.git("update-ref", "refs/heads/main", case.base)
        world.github.opened = True
        for head, action in ((case.first, "opened"), (case.second, "synchronize")):
            world.repo.git("update-ref", f"refs/heads/{world.github.branch}", head)
            env = world.action_env(world.event(action), json_path=world.root / "result.json")
            with contextlib.redirect_stdout(io.StringIO()):  # the fake prints each run's log
                run = world.run([program, "action"], env, env["GITHUB_WORKSPACE"])
            if run.outcome[0] != "reviewed" or "patches alone" in world.posted:
                return None
            tokens.append(world.result["usage"]["input_tokens"])
    return tokens[0], tokens[1]


def summarize(name: str, shares: Sequence[float]) -> str:
    """Describes the shares of a group of pushes."""
    if not shares:
        return f"{name}: none."
    cheap = sum(share <= 1 / 5 for share in shares)
    return f"{name}: median {statistics.median(shares):.0%}; {cheap} of {len(shares)} take a fifth or less."


def main() -> None:
    """Runs the benchmark and prints its table."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pushes", description=__doc__)
    parser.add_argument("repositories", nargs="+", metavar="PATH[@COMMIT]", help="clones whose history has merges")
    parser.add_argument("--each", type=int, default=10, metavar="N", help="pushes from each repository; default: 10")
    parser.add_argument("--program", default=PROGRAM, metavar="PATH", help="the codex-review to measure")
    args = parser.parse_args()
    rows = []
    shares: dict[Case, float] = {}
    for given in args.repositories:
        path, _, revision = given.partition("@")
        for case in itertools.islice(find_cases(Path(path), revision or "HEAD"), args.each):
            if not (tokens := measure(case, args.program)):
                print(path, case.second[:9], "is skipped, because it was not reviewed in full", file=sys.stderr)
                continue
            first, push = tokens
            shares[case] = push / first
            rows.append((case.second[:9], case.pull_lines, case.push_lines, first, push, f"{push / first:.0%}"))
            print(path, *rows[-1], file=sys.stderr)
    print(table(("push", "lines before", "lines pushed", "first review's tokens", "push's tokens", "share"), rows))
    print(summarize("All pushes", list(shares.values())))
    print(summarize("Pushes of under 5% of the lines", [share for case, share in shares.items() if case.is_small]))


if __name__ == "__main__":
    main()
