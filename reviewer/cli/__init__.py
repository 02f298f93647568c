"""The `codex-review` command."""

import contextlib
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path
from types import FrameType

from reviewer import process
from reviewer.startup import speed_up_imports


def main() -> None:
    speed_up_imports()
    scratch = Path(tempfile.mkdtemp(prefix="codex-review-"))
    tempfile.tempdir = str(scratch)  # so that what a stopped thread leaves behind is removed too
    stopped_by = [signal.SIGINT.value]

    def stop(number: int, _: FrameType | None) -> None:
        stopped_by[0] = number
        sys.unraisablehook = lambda _: None  # an object that this leaves half made would complain when it is collected
        raise KeyboardInterrupt

    signals = [n for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) != signal.SIG_IGN]
    try:
        for number in signals:
            signal.signal(number, stop)
        code = _run(sys.argv[1:], scratch)
    except KeyboardInterrupt:
        code = 128 + stopped_by[0]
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
        from reviewer.action.job import run_job

        return run_job(os.environ, scratch)
    from reviewer.cli.app import run

    return run(arguments, scratch)
