"""The entry point of the `codex-review` command."""

import contextlib
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path
from types import FrameType

from reviewer.support import process
from reviewer.support.startup import fast_imports, limit_malloc_arenas, make_sdk_imports_lazy

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def main() -> None:
    """Runs the command and exits. However it ends, child processes and temporary files are cleaned up."""
    limit_malloc_arenas()
    make_sdk_imports_lazy()
    scratch = Path(tempfile.mkdtemp(prefix="codex-review-"))
    tempfile.tempdir = str(scratch)  # so that what a stopped thread leaves behind is removed too
    received_signal = signal.SIGINT.value

    def stop(number: int, _: FrameType | None) -> None:
        nonlocal received_signal
        received_signal = number
        sys.unraisablehook = lambda _: None  # half-built objects would print errors when they are collected
        raise KeyboardInterrupt

    # A signal that the parent process ignores, as under `nohup`, stays ignored.
    signals = [number for number in _STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    try:
        for number in signals:
            signal.signal(number, stop)
        code = _run(sys.argv[1:], scratch)
    except KeyboardInterrupt:
        code = 128 + received_signal
    except BrokenPipeError:
        code = 128 + signal.SIGPIPE
    finally:
        for number in signals:
            signal.signal(number, signal.SIG_IGN)
        process.stop_children()
        shutil.rmtree(scratch, ignore_errors=True)
    with contextlib.suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(code)  # threads may still be waiting for a model, and tearing down the SDKs takes long


def _run(arguments: list[str], scratch: Path) -> int:
    if arguments == ["action"]:  # no terminal library is imported, or even installed in the image
        with fast_imports():
            from reviewer.action.job import run_job

        return run_job(os.environ, scratch)
    with fast_imports():
        from reviewer.cli.app import run

    return run(arguments, scratch)
