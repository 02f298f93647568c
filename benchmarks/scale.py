"""Measures how the action's cost grows with the pull request and the repository. Exits with 1 if it grows too fast."""

import argparse
import contextlib
import functools

from benchmarks.performance import environments
from benchmarks.performance.action_runner import COLUMNS, action_runner, measure_medians
from benchmarks.tables import table

# Each size is (changed files, other files).
MEDIUM = (300, 0)
LARGE = (3000, 0)
TINY = (10, 0)
HUGE = (10, 50_000)
MAX_MEGABYTES = 400


def main() -> int:
    """Runs the benchmark, prints its table and returns the exit code."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    environments.add_flags(parser)
    parser.add_argument("--repeats", type=int, default=3, metavar="N", help="default: 3")
    args = parser.parse_args()
    if args.repeats < 1:
        parser.error("--repeats must be at least 1")
    environment = environments.install_action(args.python, args.tools)
    with contextlib.ExitStack() as stack:
        runs = {}
        for files, others in (MEDIUM, LARGE, TINY, HUGE):
            runner = stack.enter_context(action_runner(files, others))
            runs[f"{files:,} in {files + others + 1:,}"] = functools.partial(runner.first_review, environment)
        results = measure_medians(runs, args.repeats)
    print(table(("files changed", *COLUMNS), [(name, *sample.cells) for name, sample in results.items()]))
    medium, large, tiny, huge = results.values()
    growth = LARGE[0] / MEDIUM[0]
    time_growth = large.seconds / medium.seconds
    memory_growth = large.megabytes / medium.megabytes
    print(
        f"{growth:g} times the change takes {time_growth:.1f} times the time and {memory_growth:.1f} times the memory. "
        f"{HUGE[1]:,} more files add {huge.seconds - tiny.seconds:.2f} s and {huge.megabytes - tiny.megabytes:.0f} MB. "
        f"Medians of {args.repeats} interleaved runs on Python {environments.python_version(args.python)}; "
        "the fake GitHub has its git packs ready, so the time that GitHub takes to make them is not counted."
    )
    all_read = all(sample.lines_read == 1 for sample in results.values())
    return int(not all_read or max(time_growth, memory_growth) > growth or large.megabytes >= MAX_MEGABYTES)


if __name__ == "__main__":
    raise SystemExit(main())
