"""Measures the time and peak memory of a process."""

import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

# A small launcher, because a child forked from this large process would inherit its peak memory.
# An alarm ends a run that hangs: `call` with a time-out polls, and would round each time up to the next 50 ms.
_LAUNCHER = """import resource, signal, subprocess, sys, time
signal.signal(signal.SIGALRM, lambda *_: sys.exit("It did not end in ten minutes."))
signal.alarm(600)
started = time.monotonic()
code = subprocess.call(sys.argv[1:], stdout=sys.stderr)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.monotonic() - started, used.ru_utime + used.ru_stime, used.ru_maxrss)
sys.exit(code)"""
_RSS_BYTES = 1 if sys.platform == "darwin" else 1024


class TimedRun(NamedTuple):
    """The time, memory and output of a finished process."""

    seconds: float
    cpu_seconds: float  # with those of the processes that it started, such as git
    megabytes: float  # resident, of the largest process that it started or was
    log: str


def run_timed(command: Sequence[str], env: Mapping[str, str], cwd: Path | None = None) -> TimedRun:
    """Runs a command and measures it. Stops the benchmark if the command fails or takes over ten minutes."""
    launch = [sys.executable, "-I", "-S", "-c", _LAUNCHER, *command]
    folder = cwd or env["HOME"]
    process = subprocess.run(launch, env=env, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if process.returncode:
        raise SystemExit(f"{process.stderr[-3000:]}\n{' '.join(command)} failed with {process.returncode}.")
    seconds, cpu_seconds, peak = process.stdout.split()
    return TimedRun(float(seconds), float(cpu_seconds), int(peak) * _RSS_BYTES / 1e6, process.stderr)
