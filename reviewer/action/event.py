"""Reads what the event that started the job asks for.

The pull request's state is never taken from the event, because a re-run gets the old payload.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from reviewer.changes.early_fetch import EventCommits
from reviewer.github.client import Json
from reviewer.github.models import Post, parse_rest_post
from reviewer.pull.state.keywords import find_mentions, parse_answers
from reviewer.pull.state.markers import has_marker
from reviewer.pull.state.slash_commands import Command, parse_command
from reviewer.support.errors import BadConfigError


@dataclass(frozen=True)
class IgnoredEvent:
    """The event needs no run."""

    reason: str


@dataclass(frozen=True)
class PushEvent:
    """The pull request was opened, or has a new head or base."""

    number: int
    is_dependabot: bool
    event_commits: EventCommits | None


@dataclass(frozen=True)
class ManualEvent:
    """A person or a schedule started the workflow."""

    number: int | None


@dataclass(frozen=True)
class CommandEvent:
    """A comment on the pull request holds a `/codex-review` command."""

    number: int
    comment: Post
    command: Command


@dataclass(frozen=True)
class ReplyEvent:
    """Somebody replied in a thread, or named a finding in a comment on the pull request."""

    number: int
    comment: Post


@dataclass(frozen=True)
class MergeQueueEvent:
    """A merge queue needs the status for the commit that it tests."""

    number: int | None
    commit: str  # the commit that the queue tests


Event = IgnoredEvent | PushEvent | ManualEvent | CommandEvent | ReplyEvent | MergeQueueEvent


def read_event(env: Mapping[str, str]) -> Event:
    """Reads and classifies the event in the file at `GITHUB_EVENT_PATH`."""
    try:
        payload = dict(json.loads(Path(env["GITHUB_EVENT_PATH"]).read_bytes()))
    except (KeyError, OSError, TypeError, ValueError):
        advice = "`codex-review action` is for GitHub's runner. In a terminal, use `codex-review diff` or `pr`."
        raise BadConfigError("There is no event at `GITHUB_EVENT_PATH`.", advice=advice) from None
    name = env.get("GITHUB_EVENT_NAME", "")
    if name == "issue_comment":
        return _read_comment(payload)
    if name == "pull_request_review_comment":
        return _read_reply(payload)
    if name == "merge_group":
        group = payload["merge_group"]
        return MergeQueueEvent(_number_in(group["head_ref"], r".*/pr-(\d{1,9})-[0-9a-f]+"), group["head_sha"])
    pull = payload.get("pull_request") or {}
    if pull and name in ("pull_request", "pull_request_target"):
        return _read_push(payload, env.get("GITHUB_ACTOR", ""))
    typed = str((payload.get("inputs") or {}).get("pr_number") or "")
    return ManualEvent(pull.get("number") or _number_in(typed, r"#?(\d{1,9})"))


def _read_push(payload: Json, actor: str) -> Event:
    if payload.get("action") == "edited" and "base" not in (payload.get("changes") or {}):
        return IgnoredEvent("The edit did not change the base branch.")
    pull = payload["pull_request"]
    logins = [actor, *(user.get("login", "") for user in (pull.get("user"), payload.get("sender")) if user)]
    is_dependabot = "dependabot[bot]" in logins
    return PushEvent(pull["number"], is_dependabot, _read_event_commits(payload))


def _read_event_commits(payload: Json) -> EventCommits | None:
    base = payload["pull_request"].get("base", {})
    head = payload["pull_request"].get("head", {})
    if not (head.get("sha") and base.get("ref")):
        return None
    return EventCommits(
        head=head["sha"],
        base_branch=base["ref"],
        other_commits=tuple(commit for commit in (base.get("sha"), payload.get("before")) if commit),
        repository_kb=payload.get("repository", {}).get("size"),
    )


def _read_comment(payload: Json) -> Event:
    comment = parse_rest_post(payload["comment"])
    number = payload["issue"]["number"]
    if "pull_request" in payload["issue"] and payload["action"] == "created":
        if command := parse_command(comment.body):
            return CommandEvent(number, comment, command)
        if parse_answers(comment) or find_mentions(comment):
            return ReplyEvent(number, comment)
    return IgnoredEvent("The comment is not a `/codex-review` command, and names no finding.")


def _read_reply(payload: Json) -> Event:
    comment = parse_rest_post(payload["comment"])
    if payload["action"] != "created" or not payload["comment"].get("in_reply_to_id") or has_marker(comment.body):
        return IgnoredEvent("The comment is not a person's reply to a finding.")
    return ReplyEvent(payload["pull_request"]["number"], comment)


def _number_in(text: str, pattern: str) -> int | None:
    if match := re.fullmatch(pattern, text.strip()):
        return int(match[1])
    return None
