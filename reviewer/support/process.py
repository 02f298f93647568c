"""Runs child processes and threads so that none outlives the program."""

import contextlib
import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import NamedTuple, TypeVar

T = TypeVar("T")
_children: set[subprocess.Popen[bytes]] = set()
_stopping = threading.Event()


class ProcessResult(NamedTuple):
    """The exit code and output of a child process that has ended."""

    code: int
    stdout: bytes
    stderr: str
    timed_out: bool


def run(
    command: Sequence[str],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    seconds: float | None = None,
    max_bytes: int | None = None,
    merge_stderr: bool = False,
    keep_terminal: bool = False,
) -> ProcessResult:
    """Runs `command` and waits for it. It is killed after `seconds`, or after `max_bytes` of output.

    The child gets its own process group, and whatever it started is killed when it ends. With `keep_terminal` it
    stays in our group instead, so that it can ask for a passphrase, and what it started is left running.
    """
    # Files instead of pipes: nothing can deadlock, and a grandchild that keeps one open does not block us.
    with (
        tempfile.TemporaryFile() as stdin_file,
        tempfile.TemporaryFile() as stdout_file,
        tempfile.TemporaryFile() as stderr_file,
    ):
        stdin_file.write(stdin)
        stdin_file.seek(0)
        child = subprocess.Popen(
            command,
            cwd=cwd,
            env=env,
            stdin=stdin_file,
            stdout=subprocess.PIPE if max_bytes else stdout_file,
            stderr=subprocess.STDOUT if merge_stderr else stderr_file,
            start_new_session=not keep_terminal,
        )
        _children.add(child)
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            _kill(child)

        timer = threading.Timer(threading.TIMEOUT_MAX if seconds is None else seconds, expire)
        timer.daemon = True
        with child:
            try:
                timer.start()
                piped_output = child.stdout.read(max_bytes or 0) if child.stdout else b""
                if len(piped_output) != max_bytes and not _stopping.is_set():
                    child.wait()
            finally:
                timer.cancel()
                _kill(child)
                child.wait()  # after Ctrl-C, `Popen` would not wait for it
                _children.discard(child)
        stdout_file.seek(0)
        stderr_file.seek(0)
        return ProcessResult(
            code=child.returncode,
            stdout=piped_output or stdout_file.read(),
            stderr=stderr_file.read().decode(errors="replace"),
            timed_out=expired.is_set(),
        )


def stop_children() -> None:
    """Kills every child process, and any that a thread starts later. Call it when the program exits."""
    _stopping.set()
    for child in list(_children):
        _kill(child)


def _kill(child: subprocess.Popen[bytes]) -> None:
    """Kills the child, with its process group if it has its own."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    child.kill()


def in_background(work: Callable[[], T]) -> Future[T]:
    """Runs `work` in a daemon thread. Unlike an executor's thread, it does not keep the program from exiting."""
    future: Future[T] = Future()

    def target() -> None:
        try:
            future.set_result(work())
        except BaseException as error:  # noqa: BLE001 - raised again by `result()`
            future.set_exception(error)

    threading.Thread(target=target, daemon=True).start()
    return future
