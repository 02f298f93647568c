"""The commands and their flags."""

import argparse
import textwrap
from importlib.metadata import version

import shtab

from reviewer.cli.flags import (
    add_format,
    add_pull_request,
    add_review_flags,
    add_reviewer_login,
    add_setting,
    choice,
    named,
    positive,
)
from reviewer.cli.handoff_flags import add_handoff_commands
from reviewer.core.severity import SEVERITIES

_EXIT_CODES = """exit codes:
  0 done    1 findings at or above --fail-on, or a handoff that needs a person
  2 wrong usage    3 failed or incomplete"""


def parse(arguments: list[str]) -> argparse.Namespace:
    """argparse would take the first path of `diff -- PATH` for the range."""
    if arguments[:1] != ["diff"] or "--" not in arguments:
        return build_parser().parse_args(arguments)
    at = arguments.index("--")
    args = build_parser().parse_args(arguments[:at])
    args.paths = arguments[at + 1 :]
    return args


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="codex-review",
        description="Codex reviews a change for bugs, regressions, unmet requirements, edge cases and missing tests.",
        epilog=_examples("diff", "pr 42 --post", 'loop "Freeze deploys on Fridays" --check pytest', "ship 17 --merge"),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=version("codex-pr-reviewer"))
    shtab.add_argument_to(parser, "--completion", help="print the shell's completion script")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str, *examples: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.", allow_abbrev=False,
            epilog=_examples(*(f"{name} {example}".strip() for example in examples)),
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )  # fmt: skip

    diff = command(
        "diff", "review local changes",
        "", "--staged --fail-on high", "HEAD~1..HEAD", "--base feature", "-- src/web", "--engine claude",
    )  # fmt: skip
    diff.usage = "%(prog)s [RANGE | --staged | --base BRANCH] [options] [-- PATH ...]"
    diff.set_defaults(paths=[])
    what = diff.add_mutually_exclusive_group()
    what.add_argument(
        "range", nargs="?", metavar="RANGE",
        help="A..B, A...B, C^!, or one revision up to the working tree (default: all since the default branch)",
    )  # fmt: skip
    what.add_argument("--staged", action="store_true", help="review the index alone")
    what.add_argument("--base", type=named, metavar="BRANCH", help="all since this branch, not the default one")
    diff.add_argument("--full", action="store_true", help="read again what is remembered from the last run")

    pr = command("pr", "review a pull request", "", "42", "https://github.com/OWNER/REPO/pull/42 --post")
    add_pull_request(pr)
    pr.add_argument("--post", action="store_true", help="post the review and set the label, as the action does")
    pr.add_argument("--full", action="store_true", help="read everything, and check every open finding again")
    add_setting(pr, "label", "NAME", "the label for --post")
    add_setting(pr, "max_comments", "N", "comments on lines for --post")

    for reviewing in (diff, pr):
        add_review_flags(reviewing)
        add_format(reviewing, "sarif", "markdown")
        reviewing.add_argument(
            "--fail-on", **choice(SEVERITIES), help="exit 1 on an unsettled finding at least this severe"
        )
        reviewing.add_argument("--dry-run", action="store_true", help="show what would be sent; needs no key")
        add_setting(reviewing, "json_path", "FILE", "also write the result there as JSON")
        add_setting(reviewing, "sarif_path", "FILE", "also write the result there as SARIF")

    init = command("init", "write the GitHub workflow, or the Claude Code skill", "--action OWNER/REPO@REF", "--skill")
    init.add_argument("--action", metavar="OWNER/REPO@REF", help="where the action lives on GitHub")
    init.add_argument("--skill", action="store_true", help="write the skill that teaches Claude Code the handoff")
    init.add_argument("--required", action="store_true", help="a workflow whose status a merge can be made to wait for")

    stats = command("stats", "count what became of the findings on recent pull requests", "", "--last 100")
    stats.add_argument("--last", type=positive, default=50, metavar="N", help="pull requests to count (default: 50)")
    add_format(stats)
    add_reviewer_login(stats)

    add_handoff_commands(command)

    command("action", "run as the GitHub Action (reads the runner's variables)", "")
    return parser


def _examples(*examples: str) -> str:
    lines = textwrap.indent("\n".join(f"codex-review {example}" for example in examples), "  ")
    return f"examples:\n{lines}\n\n{_EXIT_CODES}"
