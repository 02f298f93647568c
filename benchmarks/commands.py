"""Times every command on a generated project of the usual size and on one ten times as large.

It also takes one change through the commands that write and merge, in generated repositories or in real ones.
Exits with 1 if a command's CPU time grows faster than its input, or if a one-line push sends too many tokens.
"""

import argparse
import os
import platform
import statistics
import sys
from collections.abc import Iterable, Mapping

from benchmarks.performance.cached_github import LATENCY
from benchmarks.performance.command_runner import Cost, Size, command_runner
from benchmarks.performance.repository_runner import Case, generate_case, read_case, run_commands
from benchmarks.tables import table
from reviewer.cli.arguments.shared import parse_positive_int

USUAL_SIZE = Size(files=20, findings=4, other_files=500)
GROWTH = 10
# A push has every open finding checked again, so the first two differ in files alone, and the third in findings.
PUSH_SIZES = (
    Size(300, findings=1, other_files=0),
    Size(3000, findings=1, other_files=0),
    Size(300, findings=10, other_files=0),
)
REPOSITORY_SIZES = ((20, 500), (200, 5000), (20, 10_000))  # changed files, and other files
MAX_PUSH_SHARE = 0.02  # of the first review's tokens: the most that a push to either of the first two may send


def measure(size: Size, repeats: int, seed: int) -> dict[str, Cost]:
    """Runs every command `repeats` times and returns the median cost of each."""
    samples: dict[str, list[Cost]] = {}
    for _ in range(repeats):
        with command_runner(size, seed) as runner:
            for name, cost in runner.run_all():
                print(f"{size.files} files, {name}: {cost.seconds:.2f} s", file=sys.stderr)
                samples.setdefault(name, []).append(cost)
    return {name: Cost(*map(statistics.median, zip(*costs, strict=True))) for name, costs in samples.items()}


def compare(size: Size, small: Mapping[str, Cost], large: Mapping[str, Cost]) -> tuple[str, bool]:
    """Returns a table of both sizes, and whether each command's CPU time grew no faster than its input."""
    header = ["command"]
    for files in (size.files, size.files * GROWTH):
        header += [f"{files:,} files: wall, s", "CPU, s", "GitHub requests", "tokens"]
    rows = []
    growths = []
    for name in small:
        growths.append(large[name].cpu_seconds / small[name].cpu_seconds)
        rows.append([name, *_cells(small[name]), *_cells(large[name]), f"{growths[-1]:.1f}"])
    return table([*header, "CPU ratio"], rows), max(growths) <= GROWTH


def _cells(cost: Cost) -> list[str]:
    return [f"{cost.seconds:.2f}", f"{cost.cpu_seconds:.2f}", f"{cost.github_requests:g}", f"{cost.tokens:,.0f}"]


def measure_one_line_pushes(seed: int) -> tuple[str, bool]:
    """Returns a table of what a one-line push costs, and whether it stayed under `MAX_PUSH_SHARE`."""
    rows = []
    reviews = []
    pushes = []
    for size in PUSH_SIZES:
        print(f"{size.files} files, a one-line push", file=sys.stderr)
        with command_runner(size, seed) as runner:
            review = runner.first_review()
            push = runner.push_one_line()
        reviews.append(review.tokens)
        pushes.append(push.tokens)
        share = f"{push.tokens / review.tokens:.2%}"
        rows.append([f"{size.files:,}", size.findings, *_cells(review), *_cells(push), share])
    cost_columns = ("CPU, s", "GitHub requests", "tokens")
    header = (
        "files",
        "findings",
        "review: wall, s",
        *cost_columns,
        "one-line push: wall, s",
        *cost_columns,
        "share of tokens",
    )
    return table(header, rows), max(pushes[:2]) < MAX_PUSH_SHARE * reviews[0]


def measure_repositories(cases: Iterable[Case]) -> str:
    """Returns a table of each command's CPU time in each repository.

    It has no wall time, which would include the fake writer's work and the reviews that `fix` and `ship` wait for.
    """
    names: list[str] = []
    rows = []
    for case in cases:
        print(f"{case.name}, {len(case.base):,} files", file=sys.stderr)
        runs = dict(run_commands(case))
        names = list(runs)
        megabytes = sum(len(content) for content in case.base.values()) / 1e6
        seconds = [f"{run.cpu_seconds:.1f}" for run in runs.values()]
        rows.append([case.name, f"{len(case.base):,}", f"{megabytes:.0f}", len(case.changed), *seconds])
    return table(["CPU, s", "files", "MB", "changed", *names], rows)


def main() -> int:
    """Runs the benchmark, prints its tables and returns the exit code."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.commands", description=__doc__)
    parser.add_argument("--repeats", type=parse_positive_int, default=3, metavar="N", help="default: 3")
    parser.add_argument(
        "--scale", type=parse_positive_int, default=1, metavar="N", help="start from N times the usual size"
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="seed of the generated project (default: 0)")
    parser.add_argument("--only", choices=("commands", "push", "repositories"), help="measure only one of the tables")
    parser.add_argument(
        "--repositories",
        nargs="+",
        metavar="PATH[@COMMIT]",
        help="real commits, in place of the generated repositories",
    )
    args = parser.parse_args()
    results = []
    if args.only in (None, "commands"):
        size = USUAL_SIZE.times(args.scale)
        small = measure(size, args.repeats, args.seed)
        large = measure(size.times(GROWTH), args.repeats, args.seed)
        text, passed = compare(size, small, large)
        text += (
            f"\nMedians of {args.repeats}. The smaller pull request has {size.findings} findings, in a repository of "
            f"{size.other_files:,} other files; the larger has {GROWTH} times as many of both.\n"
        )
        results.append((text, passed))
    if args.only in (None, "push"):
        results.append(measure_one_line_pushes(args.seed))
    if args.only in (None, "repositories"):
        cases = (generate_case(files, other_files, args.seed) for files, other_files in REPOSITORY_SIZES)
        if args.repositories:
            cases = (read_case(source) for source in args.repositories)
        results.append((measure_repositories(cases), True))
    for text, _ in results:
        print(text)
    print(
        f"Python {platform.python_version()}, {os.cpu_count()} cores, {platform.system()} {platform.machine()}. "
        f"GitHub answers in {LATENCY * 1000:.0f} ms, the model and the writer at once. Wall time includes "
        "the fake servers' own work. CPU time and requests include git's. "
        "Tokens are the characters sent, divided by four."
    )
    return int(not all(passed for _, passed in results))


if __name__ == "__main__":
    raise SystemExit(main())
