"""The flags that several commands share."""

import argparse
from typing import Any, get_args

from reviewer.core.settings import DEFAULT_MODEL, Effort, EngineName, Settings
from reviewer.core.severity import SEVERITIES


def choice(choices: tuple[str, ...]) -> dict[str, Any]:
    return {"choices": choices, "type": lambda text: text.strip().lower()}


def positive(text: str) -> int:
    if not text.strip().isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("must be a whole number from 1")
    return int(text)


def named(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("must not be empty")
    return text.strip()


def add_setting(parser: argparse._ActionsContainer, name: str, metavar: str, summary: str) -> None:
    default = Settings.model_fields[name].default
    if default:
        summary += f" (default: {default})"
    parser.add_argument(f"--{name.replace('_', '-')}", metavar=metavar, help=summary)


def add_format(parser: argparse.ArgumentParser, *more: str) -> None:
    parser.add_argument("--format", **choice(("text", "json", *more)), default="text", help="what to print")


def add_pull_request(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pr", nargs="?", metavar="PR", help="a number or URL (default: the current branch's)")
    add_reviewer_login(parser)


def add_required_pull_request(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pr", metavar="PR", help="a number or URL")
    add_reviewer_login(parser)


def add_reviewer_login(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--reviewer", default="", metavar="LOGIN", help="another account whose reviews count")


def add_review_flags(parser: argparse.ArgumentParser, engine: str = "openai with a key, or a logged-in codex") -> None:
    group = parser.add_argument_group("the review")
    engines = choice(get_args(EngineName))
    group.add_argument("--engine", **engines, help=f"default: {engine}")
    add_setting(group, "model", "MODEL", f"default: {DEFAULT_MODEL}; for claude, opus")
    group.add_argument("--effort", **choice(get_args(Effort)), help="reasoning effort (default: high; unset for chat)")
    add_setting(group, "base_url", "URL", "another API's address; its key is CODEX_REVIEW_API_KEY")
    group.add_argument("--exclude", action="append", metavar="PATTERNS", help="gitignore patterns, split at commas")
    add_setting(group, "instructions", "TEXT", "your own review rules")
    group.add_argument("--min-severity", **choice(SEVERITIES), help="the least severe to report (default: low)")
    add_setting(group, "min_worth", "N", "a medium or low finding worth less, of 100, is minor")
    add_setting(group, "token_budget", "N", "input plus output tokens for one review")
    add_setting(group, "timeout_minutes", "MINUTES", "the time limit for one review")
    group.add_argument(
        "--verify", nargs="?", const="true", metavar="BOOL", help="have a judge check and weigh (default)"
    )
    group.add_argument(
        "--no-verify", dest="verify", action="store_const", const="false", help="report every finding as it is"
    )
    group.add_argument("--verify-engine", **engines, help="the engine that verifies (default: --engine)")
    add_setting(group, "verify_model", "MODEL", "the model that verifies")
    add_setting(group, "verify_base_url", "URL", "its API's address; its key is CODEX_REVIEW_VERIFY_API_KEY")
    group.add_argument("--verbose", action="store_const", const="true", help="trace each request, look-up and verdict")
