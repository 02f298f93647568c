"""This action and PR-Agent 0.49, side by side on loopback servers. Exits 1 if a target is missed."""

import argparse
import os
import platform
import statistics
import tempfile

from benchmarks import installs
from benchmarks.hub import LATENCY
from benchmarks.installs import Install
from benchmarks.stopwatch import timed
from benchmarks.tables import table
from benchmarks.trial import COLUMNS, LINES, Sample, medians, trial
from tests.support.standins.world import PROGRAM

TARGET_FILES = 10
OURS, PEER, PUSH = "this action", "PR-Agent", "one-line push"
_PEER_PYTHONS = ("3.12.", "3.13.", "3.14.")


def measure(files: int, ours: Install, peer: Install, repeats: int) -> dict[str, Sample]:
    with trial(files) as it:
        return medians(
            {OURS: lambda: it.ours(ours), PUSH: lambda: it.follow_up(ours), PEER: lambda: it.peer(peer)}, repeats
        )


def targets(a: Sample, b: Sample, ours: Install, peer: Install) -> tuple[str, bool]:
    (our_count, our_size), (peer_count, peer_size) = ours.size(), peer.size()
    rows = [
        ("time, s", a.seconds, b.seconds, "6 times less", a.seconds * 6 <= b.seconds),
        ("peak memory, MB", a.megabytes, b.megabytes, "3 times less", a.megabytes * 3 <= b.megabytes),
        ("GitHub requests, git included", a.github_requests, b.github_requests, "16 or fewer", a.github_requests <= 16),
        ("installed, MB without bytecode", our_size, peer_size, "3 times less", our_size * 3 <= peer_size),
    ]
    shown, all_met = [], True
    for name, our_figure, peer_figure, aim, met in rows:
        figures = f"{round(our_figure, 2):.4g}", f"{round(peer_figure, 2):.4g}", f"{peer_figure / our_figure:.2f}"
        shown.append((name, *figures, aim, "yes" if met else "**no**"))
        all_met &= met
    shown.append(("installed packages", str(our_count), str(peer_count), f"{peer_count / our_count:.2f}", "", ""))
    return table((f"{TARGET_FILES} files", OURS, PEER, "ratio", "target", "met"), shown), all_met


def sizes(results: dict[int, dict[str, Sample]]) -> str:
    rows = []
    for files, result in results.items():
        for tool in (OURS, PEER):
            rows.append((files, tool, *result[tool].cells))
    return table(("files", "tool", *COLUMNS), rows)


def follow_ups(results: dict[int, dict[str, Sample]]) -> str:
    head = (f"{PUSH} after a review of", "time, s", "of the first", "tokens", "of the first", "GitHub requests")
    rows = []
    for files, result in results.items():
        push, first = result[PUSH], result[OURS]
        time = f"{push.seconds:.2f}", f"{push.seconds / first.seconds:.0%}"
        tokens = f"{push.tokens:,.0f}", f"{push.tokens / first.tokens:.1%}"
        rows.append((f"{files} files", *time, *tokens, f"{push.github_requests:g}"))
    return table(head, rows)


def start_up(repeats: int) -> str:
    """From this environment, since the action's has no terminal libraries."""
    with tempfile.TemporaryDirectory() as home:
        log = timed([PROGRAM, "--help"], {"HOME": home, "PYTHONPROFILEIMPORTTIME": "1"}).log
        seconds = statistics.median(timed([PROGRAM, "--help"], {"HOME": home}).seconds for _ in range(repeats))
    sdks = " and ".join(sorted({"openai", "github"} & {row.rpartition("|")[2].strip() for row in log.split("\n")}))
    return (
        f"`codex-review --help`: {seconds:.2f} s on Python {platform.python_version()}, importing {sdks or 'no SDK'}."
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    installs.add_flags(parser)
    parser.add_argument("--peer-python", metavar="PYTHON", help="the one for PR-Agent (default: that of --python)")
    parser.add_argument("--repeats", type=int, default=5, metavar="N", help="default: 5")
    parser.add_argument("--files", type=int, nargs="*", default=[100, 300], metavar="N", help="sizes besides 10")
    args = parser.parse_args()
    if args.repeats < 1 or min(args.files, default=2) < 2:
        parser.error("--repeats starts at 1, and --files at 2")
    peer_python = args.peer_python or args.python
    our_version, peer_version = installs.version(args.python), installs.version(peer_python)
    if not peer_version.startswith(_PEER_PYTHONS):
        parser.error(f"PR-Agent runs on Python 3.12 to 3.14, not {peer_version}. Name one with --peer-python.")
    ours, peer = installs.ours(args.python, args.tools), installs.peer(peer_python, args.tools)
    results = {files: measure(files, ours, peer, args.repeats) for files in sorted({TARGET_FILES, *args.files})}
    a, b = results[TARGET_FILES][OURS], results[TARGET_FILES][PEER]
    ratios, met = targets(a, b, ours, peer)
    method = (
        f"Medians of {args.repeats} interleaved runs after a warm-up; {OURS} on Python {our_version} and {PEER} on "
        f"{peer_version}; {os.cpu_count()} cores, {platform.system()} {platform.machine()}. "
        f"New files of {LINES} lines, one finding. GitHub answers in "
        f"{LATENCY * 1000:.0f} ms, the model at once. Within those waits, on {TARGET_FILES} files, the stand-in GitHub "
        f"worked {a.standin_seconds * 1000:.0f} ms for {OURS} and {b.standin_seconds * 1000:.0f} ms for {PEER}. "
        "Tokens are the characters sent, over four."
    )
    print(ratios, sizes(results), follow_ups(results), start_up(args.repeats) + "\n", method, sep="\n")
    return int(not met)


if __name__ == "__main__":
    raise SystemExit(main())
