"""Builds the argument parser from the review commands and the writer's commands."""

import argparse
from importlib.metadata import version

import shtab

from reviewer.cli.arguments.review import add_review_commands
from reviewer.cli.arguments.shared import add_command, format_epilog
from reviewer.cli.arguments.writer import add_writer_commands

_DESCRIPTION = """Codex reviews a change for bugs, regressions, unmet requirements, edge cases and
missing tests. The commands fix, ship and loop also run a coding agent ("the
writer") that fixes the findings.

Run `codex-review COMMAND --help` for a command's options."""


def parse(arguments: list[str]) -> argparse.Namespace:
    """Parses the command line."""
    if arguments[:1] != ["diff"] or "--" not in arguments:
        return build_parser().parse_args(arguments)
    # argparse would read the first path of `diff -- PATH` as the range.
    separator = arguments.index("--")
    args = build_parser().parse_args(arguments[:separator])
    args.paths = arguments[separator + 1 :]
    return args


def build_parser() -> argparse.ArgumentParser:
    """Builds the parser for all commands."""
    examples = ["diff", "pr 42 --post", 'loop "Add a --quiet flag" --check pytest', "ship 17 --merge"]
    parser = argparse.ArgumentParser(
        prog="codex-review",
        description=_DESCRIPTION,
        epilog=format_epilog(examples),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=version("codex-pr-reviewer"))
    shtab.add_argument_to(parser, "--completion", help="print a tab-completion script for this shell")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND", required=True)
    add_review_commands(commands)
    add_writer_commands(commands)
    add_command(
        commands,
        "action",
        summary="run as the GitHub Action (not for use by hand)",
        description="Run as the GitHub Action. The inputs and the event are read from the runner's environment.",
        examples=[""],
    )
    return parser
