"""Runs the action on very large input with 1 GB of memory. Usage: python -m benchmarks.limits"""

import tempfile
from pathlib import Path

from benchmarks.performance.timing import run_timed
from benchmarks.tables import table
from tests.support.fakes import World
from tests.support.fakes.world import PROGRAM

_MEMORY_LIMIT = ["sh", "-c", 'ulimit -v 1000000 && exec "$@"', "capped"]
_CASES = {
    "a 200 MB file": ({"dump.sql": "insert into t values (1);\n" * 8_000_000}, ""),
    "a 5 MB line of JavaScript": ({"bundle.js": "is_blocked(1);" * 360_000}, ""),
    "a 5 MB line of Python": ({"table.py": "is_blocked(1);" * 360_000}, ""),
    "a 65,000-character description": ({}, "word " * 13_000),
}


def measure(files: dict[str, str], description: str) -> tuple[str, ...]:
    """Reviews one pull request and returns its status, the reasons for unread files, its time and its peak memory."""
    with tempfile.TemporaryDirectory() as root, World(Path(root)) as world:
        world.repo.git("config", "core.bigFileThreshold", "20m")  # keeps the fake GitHub from diffing it
        world.open_buggy_pull(after=files)
        world.github.body += description
        env = world.action_env(fail_on_error="false", json_path=world.root / "result.json")
        run = run_timed([*_MEMORY_LIMIT, PROGRAM, "action"], env)
        if world.places != [("deploy.py", 8)]:
            raise SystemExit(f"{run.log[-3000:]}\nThe pull request's small file was not reviewed.")
        reasons = "; ".join(file["reason"] for file in world.result["not_read"])
        return world.result["status"], reasons, f"{run.seconds:.1f}", f"{run.megabytes:.0f}"


def main() -> None:
    """Runs every case and prints a table."""
    rows = [(name, *measure(*arguments)) for name, arguments in _CASES.items()]
    print(table(("input", "outcome", "why it was not read", "time, s", "peak, MB"), rows), end="")


if __name__ == "__main__":
    main()
