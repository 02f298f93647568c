"""Defines the flags and argument types that several commands share."""

import argparse
import textwrap
from collections.abc import Sequence
from typing import Any, TypeAlias, get_args

from reviewer.config.settings import DEFAULT_MODEL, Effort, EngineName, Settings
from reviewer.domain.finding import SEVERITIES

Subcommands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

_HELP_WIDTH = 79
_EXIT_CODES = """exit codes:
  0  success
  1  a finding is at or above --fail-on, or fix, ship, loop or merge needs your help
  2  invalid usage
  3  the command failed, or the review is incomplete"""


def add_command(
    commands: Subcommands, name: str, *, summary: str, description: str, examples: Sequence[str]
) -> argparse.ArgumentParser:
    """Adds a command. Each example holds the arguments that follow the command's name."""
    return commands.add_parser(
        name,
        help=summary,
        description=textwrap.fill(description, _HELP_WIDTH, break_on_hyphens=False),
        epilog=format_epilog([f"{name} {example}".strip() for example in examples]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )


def format_epilog(examples: Sequence[str]) -> str:
    """Returns the end of a help text: the examples and the exit codes."""
    lines = "\n".join(f"  codex-review {example}" for example in examples)
    return f"examples:\n{lines}\n\n{_EXIT_CODES}"


def one_of(choices: tuple[str, ...]) -> dict[str, Any]:
    """Returns the `add_argument` options for a value from `choices`, typed in any letter case."""
    return {"choices": choices, "type": lambda text: text.strip().lower()}


def parse_positive_int(text: str) -> int:
    """Parses an argument that must be a positive integer."""
    if not text.strip().isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("must be a whole number, 1 or greater")
    return int(text)


def parse_non_empty(text: str) -> str:
    """Parses an argument that must not be blank."""
    if not text.strip():
        raise argparse.ArgumentTypeError("must not be empty")
    return text.strip()


def parse_finding_id(text: str) -> str:
    """Parses a finding's id, typed in any letter case and with or without its prefix."""
    return f"F-{text.strip().lower().removeprefix('f-')}"


def add_as_writer(parser: argparse.ArgumentParser) -> None:
    """Adds `--as-writer`."""
    help_text = "mark the answer as a coding agent's, not a person's (automatic if CLAUDECODE is set)"
    parser.add_argument("--as-writer", action="store_true", help=help_text)


def add_setting(parser: argparse._ActionsContainer, name: str, metavar: str, help_text: str) -> None:
    """Adds the flag for a field of `Settings`, which validates the value and supplies the default."""
    default = Settings.model_fields[name].default
    if default:
        help_text += f" (default: {default})"
    parser.add_argument(f"--{name.replace('_', '-')}", metavar=metavar, help=help_text)


def add_format(parser: argparse.ArgumentParser, *extra_formats: str) -> None:
    """Adds `--format`, which always offers text and JSON."""
    formats = one_of(("text", "json", *extra_formats))
    parser.add_argument("--format", **formats, default="text", help="the output format (default: text)")


def add_fail_on(parser: argparse.ArgumentParser) -> None:
    """Adds `--fail-on`."""
    help_text = "exit with 1 if an unresolved finding has this severity or a higher one"
    parser.add_argument("--fail-on", **one_of(SEVERITIES), help=help_text)


def add_exclude(parser: argparse._ActionsContainer) -> None:
    """Adds `--exclude`."""
    help_text = "files that no model may see, as comma-separated gitignore patterns (repeatable)"
    parser.add_argument("--exclude", action="append", metavar="PATTERNS", help=help_text)


def add_pull_request(parser: argparse.ArgumentParser, *, required: bool = False) -> None:
    """Adds the argument that names a pull request, and `--reviewer`."""
    help_text = "the pull request's number or URL"
    if required:
        parser.add_argument("pr", metavar="PR", help=help_text)
    else:
        parser.add_argument("pr", nargs="?", metavar="PR", help=f"{help_text} (default: the current branch's)")
    add_reviewer_login(parser)


def add_reviewer_login(parser: argparse.ArgumentParser) -> None:
    """Adds `--reviewer`."""
    help_text = "also trust reviews posted by this account, if the action runs with a custom token"
    parser.add_argument("--reviewer", default="", metavar="LOGIN", help=help_text)


def add_review_flags(
    parser: argparse.ArgumentParser,
    *,
    default_engine: str = "openai if OPENAI_API_KEY or OPENAI_BASE_URL is set, otherwise codex",
    timeout_help: str = "the time limit for one review",
) -> None:
    """Adds the flags that configure a review and the verification of its findings."""
    engines = one_of(get_args(EngineName))

    review = parser.add_argument_group("review options")
    review.add_argument(
        "--engine",
        **engines,
        help="what runs the review: the OpenAI API, a Chat Completions server, or a logged-in codex or claude "
        f"program (default: {default_engine})",
    )
    add_setting(review, "model", "MODEL", f"the model that reviews (default: {DEFAULT_MODEL}, or opus for claude)")
    review.add_argument(
        "--effort", **one_of(get_args(Effort)), help="the model's reasoning effort (default: high, or unset for chat)"
    )
    add_setting(review, "base_url", "URL", "the URL of another API server; its key is read from CODEX_REVIEW_API_KEY")
    add_exclude(review)
    add_setting(review, "instructions", "TEXT", "extra instructions for the reviewer")
    review.add_argument("--min-severity", **one_of(SEVERITIES), help="the lowest severity to report (default: low)")
    add_setting(review, "token_budget", "N", "the limit on input plus output tokens for one review")
    add_setting(review, "timeout_minutes", "MINUTES", timeout_help)
    review.add_argument(
        "--verbose", action="store_const", const="true", help="log each request, tool call and verdict to stderr"
    )

    verify = parser.add_argument_group(
        "verification options",
        "A second model call drops incorrect findings, and scores the others from\n"
        "0 to 100 by how much they are worth fixing.",
    )
    verify.add_argument("--verify", nargs="?", const="true", metavar="BOOL", help="verify findings (default: true)")
    verify.add_argument(
        "--no-verify", dest="verify", action="store_const", const="false", help="report findings without verifying them"
    )
    add_setting(verify, "min_worth", "N", "list medium and low findings that score less than this as minor")
    verify.add_argument("--verify-engine", **engines, help="the engine that verifies (default: the same as --engine)")
    add_setting(verify, "verify_model", "MODEL", "the model that verifies")
    add_setting(
        verify,
        "verify_base_url",
        "URL",
        "the API server that verifies; its key is read from CODEX_REVIEW_VERIFY_API_KEY",
    )
