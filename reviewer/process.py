"""Child processes and threads that never outlive the run."""

import contextlib
import ctypes
import functools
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

# glibc sets aside 64 MB of addresses for each thread, which `ulimit -v` counts: eight parts would not fit in 1 GB.
with contextlib.suppress(AttributeError):
    ctypes.CDLL(None).mallopt(-8, 1)  # M_ARENA_MAX


class Finished(NamedTuple):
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
) -> Finished:
    """Run `command` in its own process group, which is killed after `seconds` or `max_bytes` of output."""
    # Files instead of pipes: nothing can deadlock, and a grandchild that keeps one open holds nobody up.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        given.write(stdin)
        given.seek(0)
        sink = subprocess.PIPE if max_bytes else out
        child = subprocess.Popen(
            command, cwd=cwd, env=env, stdin=given, stdout=sink, stderr=err, start_new_session=True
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
                head = child.stdout.read(max_bytes or 0) if child.stdout else b""
                if len(head) != max_bytes and not _stopping.is_set():
                    child.wait()
            finally:
                timer.cancel()
                _kill(child)
                _children.discard(child)
        out.seek(0)
        err.seek(0)
        return Finished(child.returncode, head or out.read(), err.read().decode(errors="replace"), expired.is_set())


def stop_children() -> None:
    """For the way out: kills every child, and any that a thread is about to start."""
    _stopping.set()
    for child in list(_children):
        _kill(child)


def _kill(child: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)


def in_background(work: Callable[[], T]) -> Future[T]:
    """Unlike an executor's, this thread does not keep the program from ending."""
    future: Future[T] = Future()

    def target() -> None:
        try:
            future.set_result(work())
        except BaseException as error:  # noqa: BLE001 - raised again by `result()`
            future.set_exception(error)

    threading.Thread(target=target, daemon=True).start()
    return future


def once(work: Callable[[], T]) -> Callable[[], T]:
    """Returns a thread-safe function that calls `work` and remembers its first successful result.

    Callers wait while another thread runs `work`. If `work` raises, the next caller tries again.
    """
    lock = threading.Lock()
    cached = functools.cache(work)

    def call() -> T:
        with lock:
            return cached()

    return call
