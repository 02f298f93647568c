"""Runs the product as a process and collects its output."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Run:
    """The exit code and the output of a finished process."""

    code: int
    stdout: str
    stderr: str
    seconds: float
    outputs: dict
    summary: str

    @property
    def log(self):
        return self.stdout + self.stderr

    @property
    def outcome(self):
        return self.outputs.get("status"), self.outputs.get("error") or None


class Job(subprocess.Popen):
    """A running process. It writes to files, not pipes, so it never blocks while nobody reads."""

    def __init__(self, command, env, cwd, root, stdin=""):
        self._env, self._folder, self._started = env, Path(tempfile.mkdtemp(dir=root)), time.monotonic()
        (self._folder / "in").write_text(stdin)
        with (
            (self._folder / "in").open("rb") as given,
            (self._folder / "out").open("wb") as out,
            (self._folder / "err").open("wb") as err,
        ):
            super().__init__(command, env=env, cwd=cwd, stdin=given, stdout=out, stderr=err, start_new_session=True)

    def finish(self, timeout=120):
        try:
            self.wait(timeout)
        finally:
            seconds = time.monotonic() - self._started
            self.stop()
            stdout, stderr = (_read(self._folder / name) for name in ("out", "err"))
            print((stdout + stderr)[-3000:])  # pytest shows it when the test fails
        output, summary = (_read(self._env.get(name, os.devnull)) for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"))
        pairs = re.findall(r"(?ms)^(\w+)(?:=([^\n]*)|<<([^\n]+)\n(.*?)\n?^\3)$", output)
        outputs = {key: short or long for key, short, _, long in pairs}
        return Run(self.returncode, stdout, stderr, seconds, outputs, summary)

    def stop(self):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self.wait()


def _read(path):
    return Path(path).read_bytes().decode(errors="replace")
