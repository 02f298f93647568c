"""Compares this action with PR-Agent 0.49 against a fake GitHub and model. Exits with 1 if a target is missed."""

import argparse
import os
import platform
import statistics
import tempfile

from benchmarks.performance import environments
from benchmarks.performance.action_runner import COLUMNS, LINES_PER_FILE, Measurement, action_runner, measure_medians
from benchmarks.performance.cached_github import LATENCY
from benchmarks.performance.environments import VirtualEnv
from benchmarks.performance.timing import run_timed
from benchmarks.tables import table
from tests.support.fakes.world import PROGRAM

TARGET_FILES = 10
ACTION = "this action"
PR_AGENT = "PR-Agent"
PUSH = "one-line push"
_PR_AGENT_PYTHONS = ("3.12.", "3.13.", "3.14.")


def measure(files: int, action_env: VirtualEnv, pr_agent_env: VirtualEnv, repeats: int) -> dict[str, Measurement]:
    """Returns the median cost of the action's review, a one-line push and PR-Agent's review of one pull request."""
    with action_runner(files) as runner:
        return measure_medians(
            {
                ACTION: lambda: runner.first_review(action_env),
                PUSH: lambda: runner.push_one_line(action_env),
                PR_AGENT: lambda: runner.pr_agent_review(pr_agent_env),
            },
            repeats,
        )


def check_targets(
    action_cost: Measurement, pr_agent_cost: Measurement, action_env: VirtualEnv, pr_agent_env: VirtualEnv
) -> tuple[str, bool]:
    """Returns a table that compares both tools with the targets, and whether every target is met."""
    action_count, action_size = action_env.size()
    pr_agent_count, pr_agent_size = pr_agent_env.size()
    requests = action_cost.github_requests
    rows = [
        _ratio_target("time, s", action_cost.seconds, pr_agent_cost.seconds, ratio=8),
        _ratio_target("peak memory, MB", action_cost.megabytes, pr_agent_cost.megabytes, ratio=3),
        ("GitHub requests, git included", requests, pr_agent_cost.github_requests, "16 or fewer", requests <= 16),
        _ratio_target("installed, MB without bytecode", action_size, pr_agent_size, ratio=3),
    ]
    table_rows = []
    all_met = True
    for name, action_figure, pr_agent_figure, target, met in rows:
        figures = (
            f"{round(action_figure, 2):.4g}",
            f"{round(pr_agent_figure, 2):.4g}",
            f"{pr_agent_figure / action_figure:.2f}",
        )
        table_rows.append((name, *figures, target, "yes" if met else "**no**"))
        all_met &= met
    table_rows.append(
        ("installed packages", str(action_count), str(pr_agent_count), f"{pr_agent_count / action_count:.2f}", "", "")
    )
    return table((f"{TARGET_FILES} files", ACTION, PR_AGENT, "ratio", "target", "met"), table_rows), all_met


def _ratio_target(name: str, action: float, pr_agent: float, ratio: int) -> tuple[str, float, float, str, bool]:
    return name, action, pr_agent, f"{ratio} times less", action * ratio <= pr_agent


def format_sizes(results: dict[int, dict[str, Measurement]]) -> str:
    """Formats the cost of both tools at each pull request size as a table."""
    rows = []
    for files, result in results.items():
        for tool in (ACTION, PR_AGENT):
            rows.append((files, tool, *result[tool].cells))
    return table(("files", "tool", *COLUMNS), rows)


def format_pushes(results: dict[int, dict[str, Measurement]]) -> str:
    """Formats the cost of a one-line push, relative to the first review, as a table."""
    header = (f"{PUSH} after a review of", "time, s", "of the first", "tokens", "of the first", "GitHub requests")
    rows = []
    for files, result in results.items():
        push = result[PUSH]
        first = result[ACTION]
        time = f"{push.seconds:.2f}", f"{push.seconds / first.seconds:.0%}"
        tokens = f"{push.tokens:,.0f}", f"{push.tokens / first.tokens:.1%}"
        rows.append((f"{files} files", *time, *tokens, f"{push.github_requests:g}"))
    return table(header, rows)


def measure_start_up(repeats: int) -> str:
    """Times `codex-review --help`. It uses this environment, because the action's has no terminal libraries."""
    with tempfile.TemporaryDirectory() as home:
        log = run_timed([PROGRAM, "--help"], {"HOME": home, "PYTHONPROFILEIMPORTTIME": "1"}).log
        seconds = statistics.median(run_timed([PROGRAM, "--help"], {"HOME": home}).seconds for _ in range(repeats))
    sdks = " and ".join(sorted({"openai", "github"} & {row.rpartition("|")[2].strip() for row in log.split("\n")}))
    return (
        f"`codex-review --help`: {seconds:.2f} s on Python {platform.python_version()}, importing {sdks or 'no SDK'}."
    )


def main() -> int:
    """Runs the benchmark, prints its tables and returns the exit code."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    environments.add_flags(parser)
    parser.add_argument("--peer-python", metavar="PYTHON", help="the one for PR-Agent (default: that of --python)")
    parser.add_argument("--repeats", type=int, default=5, metavar="N", help="default: 5")
    parser.add_argument("--files", type=int, nargs="*", default=[100, 300], metavar="N", help="sizes besides 10")
    args = parser.parse_args()
    if args.repeats < 1 or min(args.files, default=2) < 2:
        parser.error("--repeats must be at least 1, and --files at least 2")
    peer_python = args.peer_python or args.python
    action_python = environments.python_version(args.python)
    pr_agent_python = environments.python_version(peer_python)
    if not pr_agent_python.startswith(_PR_AGENT_PYTHONS):
        parser.error(f"PR-Agent runs on Python 3.12 to 3.14, not {pr_agent_python}. Name one with --peer-python.")
    action_env = environments.install_action(args.python, args.tools)
    pr_agent_env = environments.install_pr_agent(peer_python, args.tools)
    results = {
        files: measure(files, action_env, pr_agent_env, args.repeats) for files in sorted({TARGET_FILES, *args.files})
    }
    action_cost = results[TARGET_FILES][ACTION]
    pr_agent_cost = results[TARGET_FILES][PR_AGENT]
    ratios, met = check_targets(action_cost, pr_agent_cost, action_env, pr_agent_env)
    method = (
        f"Medians of {args.repeats} interleaved runs after a warm-up; {ACTION} on Python {action_python} "
        f"and {PR_AGENT} on {pr_agent_python}; {os.cpu_count()} cores, {platform.system()} {platform.machine()}. "
        f"New files of {LINES_PER_FILE} lines, one finding. GitHub answers in "
        f"{LATENCY * 1000:.0f} ms, the model at once. Within those waits, on {TARGET_FILES} files, the fake GitHub "
        f"worked {action_cost.fake_github_seconds * 1000:.0f} ms for {ACTION} "
        f"and {pr_agent_cost.fake_github_seconds * 1000:.0f} ms for {PR_AGENT}. "
        "Tokens are the characters sent, divided by four."
    )
    print(
        ratios, format_sizes(results), format_pushes(results), measure_start_up(args.repeats) + "\n", method, sep="\n"
    )
    return int(not met)


if __name__ == "__main__":
    raise SystemExit(main())
