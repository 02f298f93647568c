"""The commands of the writer's side, and their flags."""

import argparse
from collections.abc import Callable
from typing import Any, get_args

from reviewer.cli.flags import (
    add_format,
    add_pull_request,
    add_required_pull_request,
    add_review_flags,
    add_reviewer_login,
    add_setting,
    choice,
    positive,
)
from reviewer.core.settings import DEFAULT_MODEL, Effort
from reviewer.core.severity import SEVERITIES

_REPEATABLE: dict[str, Any] = {"action": "append", "default": []}


def add_handoff_commands(command: Callable[..., argparse.ArgumentParser]) -> None:
    """`command` takes a name, a summary and examples."""
    _findings(command("findings", "list a pull request's findings and their state", "42", "42 --wait --format json"))
    _reply(command("reply", "answer one finding", "42 F-1234abcd --fixed", '42 F-1234abcd --skipped "Intended"'))
    _fix(command("fix", "have the writer make one pass over the open findings", "42 --check pytest"))
    _ship(command("ship", "from an issue to a reviewed pull request, with one fix pass", "17 --check pytest --merge"))
    _loop(command("loop", "write, check, review and fix locally until clean", '"Add a --quiet flag" --check pytest'))


def _findings(parser: argparse.ArgumentParser) -> None:
    add_pull_request(parser)
    parser.add_argument("--wait", action="store_true", help="until the current head is reviewed, skipped or failed")
    add_setting(parser, "timeout_minutes", "MINUTES", "the limit for --wait")
    parser.add_argument("--fail-on", **choice(SEVERITIES), help="exit 1 on an unsettled finding this severe")
    add_format(parser, "sarif", "markdown")


def _reply(parser: argparse.ArgumentParser) -> None:
    add_required_pull_request(parser)
    parser.add_argument("id", type=_finding_id, metavar="ID", help="the finding's id, as `findings` shows it")
    answer = parser.add_mutually_exclusive_group(required=True)
    answer.add_argument("--fixed", action="store_true", help="it is fixed; the next push is checked for that")
    answer.add_argument("--skipped", metavar="REASON", help="it stays as it is, for this reason")
    parser.add_argument(
        "--as-writer", action="store_true", help="answer as the coding agent (the default if CLAUDECODE is set)"
    )


def _fix(parser: argparse.ArgumentParser) -> None:
    add_pull_request(parser)
    parser.add_argument("--only", **_REPEATABLE, type=_finding_id, metavar="ID", help="just this finding (repeatable)")
    parser.add_argument("--no-push", action="store_true", help="commit, but neither push nor answer")
    parser.add_argument("--exclude", action="append", metavar="PATTERNS", help="keep these files from the writer")
    add_setting(parser, "timeout_minutes", "MINUTES", "the limit for each writer's turn, check and hook")
    _committing(parser)
    _writer(parser)


def _ship(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("issue", metavar="ISSUE", help="a number or URL")
    parser.add_argument("--merge", action="store_true", help="merge, close the issue and delete the branch")
    parser.add_argument("--base", default="", metavar="BRANCH", help="start from and merge into this branch")
    parser.add_argument("--review-here", action="store_true", help="review on this machine, and post the review")
    parser.add_argument("--trust-issue", action="store_true", help="confirm beforehand an outsider's issue")
    _committing(parser)
    add_reviewer_login(parser)
    _writer(parser)
    add_review_flags(parser, engine="a logged-in codex, or openai with a key")


def _loop(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", nargs="?", metavar="TASK", help="what to build (default: finish the current changes)")
    parser.add_argument("--max-rounds", type=positive, default=3, metavar="N", help="reviews at most (default: 3)")
    parser.add_argument("--resume", action="store_true", help="TASK is already written: begin with the checks")
    parser.add_argument("--session", metavar="NAME", help="keep the reviewer's conversation across runs")
    _writer(parser)
    add_review_flags(parser, engine="a logged-in codex, or openai with a key")


def _committing(parser: argparse.ArgumentParser) -> None:
    summary = "push changes to the workflows, .github/actions and the policy"
    parser.add_argument("--allow-workflows", action="store_true", help=summary)
    parser.add_argument("--signoff", action="store_true", help="add your Signed-off-by line to the writer's commits")


def _writer(parser: argparse.ArgumentParser) -> None:
    add_format(parser)
    group = parser.add_argument_group("the writer")
    group.add_argument("--writer", **choice(("claude", "codex")), default="claude", help="default: claude")
    group.add_argument("--writer-model", default="", metavar="MODEL", help=f"default: opus; for codex, {DEFAULT_MODEL}")
    group.add_argument("--writer-effort", **choice(get_args(Effort)[2:]), help="default: high")
    commands: dict[str, Any] = _REPEATABLE | {"metavar": "COMMAND"}
    group.add_argument("--check", **commands, help="must pass; a failure goes back to the writer (repeatable)")
    group.add_argument("--guard", **commands, help="must pass; a failure stops everything (repeatable)")


def _finding_id(text: str) -> str:
    return f"F-{text.strip().lower().removeprefix('f-')}"
