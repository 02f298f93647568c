"""Defines the flags of the writer's commands: `findings`, `reply`, `fix`, `ship`, `merge` and `loop`."""

import argparse
from typing import Any, get_args

from reviewer.cli.arguments.shared import (
    Subcommands,
    add_as_writer,
    add_command,
    add_exclude,
    add_fail_on,
    add_format,
    add_pull_request,
    add_review_flags,
    add_reviewer_login,
    add_setting,
    one_of,
    parse_finding_id,
    parse_positive_int,
)
from reviewer.config.settings import DEFAULT_MODEL, Effort

_REPEATABLE: dict[str, Any] = {"action": "append", "default": []}
_DEFAULT_ENGINE = "codex if it is logged in and OPENAI_BASE_URL is not set, otherwise openai"
_TIMEOUT_HELP = "the time limit for each step, such as one run of the writer or one check"


def add_writer_commands(commands: Subcommands) -> None:
    """Adds the commands that read, answer and fix findings."""
    _add_findings(commands)
    _add_reply(commands)
    _add_fix(commands)
    _add_ship(commands)
    _add_merge(commands)
    _add_loop(commands)


def _add_findings(commands: Subcommands) -> None:
    parser = add_command(
        commands,
        "findings",
        summary="list the findings on a pull request",
        description="List the findings that were posted on a pull request, with their ids and states. "
        "This calls no model.",
        examples=["42", "42 --wait --format json"],
    )
    add_pull_request(parser)
    parser.add_argument(
        "--wait", action="store_true", help="wait until the latest commit's review finishes, is skipped or fails"
    )
    add_setting(parser, "timeout_minutes", "MINUTES", "the time limit for --wait")
    add_fail_on(parser)
    add_format(parser, "sarif", "markdown")


def _add_reply(commands: Subcommands) -> None:
    parser = add_command(
        commands,
        "reply",
        summary="say that a finding is fixed, or skip it",
        description="Post a reply on a pull request that says that one finding is fixed, or skips it.",
        examples=["42 F-1234abcd --fixed", '42 F-1234abcd --skipped "This is intended."'],
    )
    add_pull_request(parser, required=True)
    parser.add_argument("id", type=parse_finding_id, metavar="ID", help="the finding's id, as `findings` shows it")
    answer = parser.add_mutually_exclusive_group(required=True)
    answer.add_argument("--fixed", action="store_true", help="say that it is fixed; Codex checks this on the next push")
    answer.add_argument("--skipped", metavar="REASON", help="say that it will not be fixed, and why")
    add_as_writer(parser)


def _add_fix(commands: Subcommands) -> None:
    parser = add_command(
        commands,
        "fix",
        summary="have a coding agent fix a pull request's open findings",
        description="Have a coding agent (the writer) fix or skip each open finding on a pull request, once, "
        "and act on failed CI jobs and maintainers' review comments. "
        "Then run the checks, commit, push, and reply to each finding.",
        examples=["42 --check pytest"],
    )
    add_pull_request(parser)
    parser.add_argument(
        "--only", **_REPEATABLE, type=parse_finding_id, metavar="ID", help="work on this finding alone (repeatable)"
    )
    parser.add_argument("--no-push", action="store_true", help="commit the fixes, but do not push or reply")
    add_exclude(parser)
    add_setting(parser, "timeout_minutes", "MINUTES", _TIMEOUT_HELP)
    _add_commit_flags(parser)
    _add_writer_flags(parser)


def _add_ship(commands: Subcommands) -> None:
    parser = add_command(
        commands,
        "ship",
        summary="have a coding agent turn an issue into a reviewed pull request",
        description="Have a coding agent (the writer) implement an issue on a new branch. Then open a pull request, "
        "wait for its review, and have the writer fix the findings once. Run the same command again to resume.",
        examples=["17 --check pytest --merge"],
    )
    parser.add_argument("issue", metavar="ISSUE", help="the issue's number or URL")
    parser.add_argument("--merge", action="store_true", help="then do what `codex-review merge` does")
    parser.add_argument(
        "--base", default="", metavar="BRANCH", help="start from and merge into this branch instead of the default one"
    )
    parser.add_argument(
        "--review-here", action="store_true", help="run and post the review yourself instead of waiting for the action"
    )
    parser.add_argument(
        "--trust-issue",
        action="store_true",
        help="do not ask for confirmation if someone without write access wrote or edited the issue",
    )
    _add_commit_flags(parser)
    add_reviewer_login(parser)
    _add_writer_flags(parser)
    add_review_flags(parser, default_engine=_DEFAULT_ENGINE, timeout_help=_TIMEOUT_HELP)


def _add_merge(commands: Subcommands) -> None:
    parser = add_command(
        commands,
        "merge",
        summary="merge a pull request once its review and CI have passed",
        description="Wait for the review of a pull request's latest commit and for all of its CI. If no finding, "
        "maintainer's comment or check blocks it, merge it, close the issues that its description closes, and delete "
        "its branch. This calls no model.",
        examples=["", "42 --timeout-minutes 60"],
    )
    add_pull_request(parser)
    add_setting(parser, "timeout_minutes", "MINUTES", "the time limit for the review, and again for CI")
    add_format(parser)


def _add_loop(commands: Subcommands) -> None:
    parser = add_command(
        commands,
        "loop",
        summary="have a coding agent write and fix code locally until the review passes",
        description="Have a coding agent (the writer) implement a task in the working tree. Then run the checks, "
        "review the change and fix the findings, until the review passes. Nothing is committed or pushed.",
        examples=['"Add a --quiet flag" --check pytest'],
    )
    parser.add_argument(
        "task", nargs="?", metavar="TASK", help="what to implement (default: review and fix the current changes)"
    )
    parser.add_argument(
        "--max-rounds",
        type=parse_positive_int,
        default=3,
        metavar="N",
        help="the maximum number of reviews (default: 3)",
    )
    parser.add_argument(
        "--resume", action="store_true", help="start with the checks, and keep the last run's checks and guards"
    )
    parser.add_argument(
        "--session",
        metavar="NAME",
        help="keep the codex or claude reviewer's conversation across runs, under this name",
    )
    _add_writer_flags(parser)
    add_review_flags(parser, default_engine=_DEFAULT_ENGINE, timeout_help=_TIMEOUT_HELP)


def _add_commit_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--allow-workflows",
        action="store_true",
        help="allow pushing changes to .github/workflows, .github/actions and the policy file",
    )
    parser.add_argument("--signoff", action="store_true", help="add your Signed-off-by line to the writer's commits")


def _add_writer_flags(parser: argparse.ArgumentParser) -> None:
    add_format(parser)
    efforts = tuple(effort for effort in get_args(Effort) if effort not in ("none", "minimal"))
    group = parser.add_argument_group("writer options")
    group.add_argument(
        "--writer", **one_of(("claude", "codex")), default="claude", help="the coding agent to run (default: claude)"
    )
    group.add_argument(
        "--writer-model", default="", metavar="MODEL", help=f"its model (default: opus, or {DEFAULT_MODEL} for codex)"
    )
    group.add_argument("--writer-effort", **one_of(efforts), help="its reasoning effort (default: high)")
    group.add_argument(
        "--check",
        **_REPEATABLE,
        metavar="COMMAND",
        help="a shell command that must pass; if it fails, the writer is asked to repair the code (repeatable)",
    )
    group.add_argument(
        "--guard",
        **_REPEATABLE,
        metavar="COMMAND",
        help="a shell command that runs before the checks; if it fails, the run stops (repeatable)",
    )
