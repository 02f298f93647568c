"""Parses the arguments, runs the chosen command and returns its exit code."""

import importlib
from pathlib import Path

from reviewer.cli.arguments.parser import parse
from reviewer.support.errors import UsageError
from reviewer.support.startup import fast_imports


def run(arguments: list[str], scratch: Path) -> int:
    """Runs the command that `arguments` name. Only that command's modules are imported, to keep start-up fast."""
    try:
        args = parse(arguments or ["--help"])
    except SystemExit as exit_request:
        if not arguments:
            return 2
        return int(exit_request.code or 0)

    with fast_imports():
        from reviewer.cli.session import CommandSession

    session = CommandSession(args, scratch)
    try:
        with fast_imports():
            command = importlib.import_module(f"reviewer.cli.commands.{args.command}")
        exit_code: int = command.run(session)
    except UsageError as error:
        session.screen.print_message(f"codex-review: {error}", "red")
        return 2
    except BrokenPipeError:
        raise
    except Exception as error:  # noqa: BLE001 - every failure is printed in the format that the user asked for
        return session.fail(error)
    finally:
        session.screen.stop_spinner()
    return exit_code
