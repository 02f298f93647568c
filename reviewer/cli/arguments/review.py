"""Defines the flags of the review commands: `diff`, `dismiss`, `pr`, `init` and `stats`."""

import argparse

from reviewer.cli.arguments.shared import (
    Subcommands,
    add_as_writer,
    add_command,
    add_fail_on,
    add_format,
    add_pull_request,
    add_review_flags,
    add_reviewer_login,
    add_setting,
    parse_finding_id,
    parse_non_empty,
    parse_positive_int,
)


def add_review_commands(commands: Subcommands) -> None:
    """Adds the commands that run, set up or measure reviews."""
    _add_diff(commands)
    _add_dismiss(commands)
    _add_pr(commands)
    _add_init(commands)
    _add_stats(commands)


def _add_diff(commands: Subcommands) -> None:
    parser = add_command(
        commands,
        "diff",
        summary="review local changes",
        description="Review local changes. By default that is everything since the current branch left the default "
        "branch, including uncommitted edits and untracked source files. A second run reads only the lines that "
        "changed since the first.",
        examples=["", "--staged --fail-on high", "HEAD~1..HEAD", "--base feature", "-- src/web", "--engine claude"],
    )
    parser.usage = "%(prog)s [RANGE | --staged | --base BRANCH] [options] [-- PATH ...]"
    parser.set_defaults(paths=[])
    scope = parser.add_mutually_exclusive_group()
    scope.add_argument(
        "range",
        nargs="?",
        metavar="RANGE",
        help="the commits to review: A..B, A...B, C^! for one commit, or a revision to compare with the working tree",
    )
    scope.add_argument("--staged", action="store_true", help="review only the staged changes")
    scope.add_argument(
        "--base", type=parse_non_empty, metavar="BRANCH", help="compare with this branch instead of the default branch"
    )
    parser.add_argument("--full", action="store_true", help="also review what is unchanged since the last run")
    parser.add_argument(
        "--task",
        type=str.strip,
        default="",
        metavar="TEXT",
        help="the requirement to check the change against (default: the commit messages)",
    )
    _add_output_flags(parser)
    add_review_flags(parser)


def _add_dismiss(commands: Subcommands) -> None:
    parser = add_command(
        commands,
        "dismiss",
        summary="skip a wrong finding of diff on this branch",
        description="Skip a finding of `diff` or `diff --staged`, so that neither reports it again on this branch. "
        "This is stored only on your machine, and has no effect on a pull request.",
        examples=['F-1234abcd "The cutoff is exclusive."'],
    )
    parser.add_argument("id", type=parse_finding_id, metavar="ID", help="the finding's id, as `diff` shows it")
    parser.add_argument("reason", type=parse_non_empty, metavar="REASON", help="why the code can stay as it is")
    add_as_writer(parser)


def _add_pr(commands: Subcommands) -> None:
    parser = add_command(
        commands,
        "pr",
        summary="review a pull request",
        description="Review a pull request and print the result. Nothing is written to GitHub unless you pass --post.",
        examples=["", "42", "https://github.com/OWNER/REPO/pull/42 --post"],
    )
    add_pull_request(parser)
    parser.add_argument("--post", action="store_true", help="post the review and add the label, as the action does")
    parser.add_argument("--full", action="store_true", help="review every file, and check every open finding again")
    add_setting(parser, "label", "NAME", "the label that --post adds")
    add_setting(parser, "max_comments", "N", "the maximum number of inline comments that --post writes")
    _add_output_flags(parser)
    add_review_flags(parser)


def _add_init(commands: Subcommands) -> None:
    parser = add_command(
        commands,
        "init",
        summary="set up the GitHub workflow or the Claude Code skill",
        description="Write the GitHub workflow that reviews every pull request, and an example policy file. "
        "Existing files are never overwritten.",
        examples=["", "--action OWNER/REPO@REF", "--skill"],
    )
    parser.add_argument(
        "--action",
        metavar="OWNER/REPO@REF",
        help="the workflow's `uses:` value (default: the GitHub commit that you installed from, or a placeholder)",
    )
    parser.add_argument(
        "--required", action="store_true", help="let the workflow set a commit status that you can require for merging"
    )
    parser.add_argument(
        "--skill", action="store_true", help="write a skill that teaches Claude Code to request and answer reviews"
    )


def _add_stats(commands: Subcommands) -> None:
    parser = add_command(
        commands,
        "stats",
        summary="show what happened to the findings on recent pull requests",
        description="Count how many findings on this repository's latest pull requests were fixed, skipped, "
        "withdrawn or ignored, and show what the reviews cost.",
        examples=["", "--last 100"],
    )
    parser.add_argument(
        "--last",
        type=parse_positive_int,
        default=50,
        metavar="N",
        help="the number of pull requests to count (default: 50)",
    )
    add_format(parser)
    add_reviewer_login(parser)


def _add_output_flags(parser: argparse.ArgumentParser) -> None:
    add_format(parser, "sarif", "markdown")
    add_fail_on(parser)
    parser.add_argument(
        "--dry-run", action="store_true", help="print what would be sent to the model, and its cost; needs no API key"
    )
    add_setting(parser, "json_path", "FILE", "also write the result to this file as JSON")
    add_setting(parser, "sarif_path", "FILE", "also write the result to this file as SARIF")
