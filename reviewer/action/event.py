"""What an event asks for. The pull request's state is not taken from it: a re-run gets an old payload."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from reviewer.core.errors import BadConfigError
from reviewer.github.client import Json
from reviewer.github.values import Post, post_from_rest
from reviewer.pull.answers import answers_in, misses_the_set_words
from reviewer.pull.commands import Command, Verb, command_in
from reviewer.pull.markers import has_marker


@dataclass(frozen=True)
class Ignored:
    why: str


@dataclass(frozen=True)
class Pushed:
    """The pull request was opened, or has a new head or base."""

    number: int
    is_dependabots: bool
    base_branch: str  # these two only let a run ask ahead for what it will probably need
    head: str


@dataclass(frozen=True)
class Dispatched:
    """A person or a schedule started the workflow."""

    number: int | None


@dataclass(frozen=True)
class Commanded:
    number: int
    comment: Post
    command: Command


@dataclass(frozen=True)
class Replied:
    number: int
    comment: Post


@dataclass(frozen=True)
class Queued:
    number: int | None
    commit: str  # the merge queue's own


Event = Ignored | Pushed | Dispatched | Commanded | Replied | Queued


def read_event(env: Mapping[str, str]) -> Event:
    try:
        payload = dict(json.loads(Path(env["GITHUB_EVENT_PATH"]).read_bytes()))
    except (KeyError, OSError, TypeError, ValueError):
        advice = "`codex-review action` is for GitHub's runner. In a terminal, use `codex-review diff` or `pr`."
        raise BadConfigError("There is no event at `GITHUB_EVENT_PATH`.", advice=advice) from None
    name = env.get("GITHUB_EVENT_NAME", "")
    if name == "issue_comment":
        return _comment(payload)
    if name == "pull_request_review_comment":
        return _reply(payload)
    if name == "merge_group":
        group = payload["merge_group"]
        return Queued(_number_in(group["head_ref"], r".*/pr-(\d{1,9})-[0-9a-f]+"), group["head_sha"])
    pull = payload.get("pull_request") or {}
    if pull and name in ("pull_request", "pull_request_target"):
        return _push(payload, env.get("GITHUB_ACTOR", ""))
    typed = str((payload.get("inputs") or {}).get("pr_number") or "")
    return Dispatched(pull.get("number") or _number_in(typed, r"#?(\d{1,9})"))


def _push(payload: Json, actor: str) -> Event:
    if payload.get("action") == "edited" and "base" not in (payload.get("changes") or {}):
        return Ignored("The edit did not change the base branch.")
    pull, logins = payload["pull_request"], [actor]
    for user in filter(None, (pull.get("user"), payload.get("sender"))):
        logins.append(user.get("login", ""))
    is_dependabots = "dependabot[bot]" in logins
    base, head = pull.get("base", {}), pull.get("head", {})
    return Pushed(pull["number"], is_dependabots, base.get("ref", ""), head.get("sha", ""))


def _comment(payload: Json) -> Event:
    comment, number = post_from_rest(payload["comment"]), payload["issue"]["number"]
    if "pull_request" in payload["issue"] and payload["action"] == "created":
        if command := command_in(comment.body):
            return Commanded(number, comment, command)
        if any(answers_in(comment)):
            return Replied(number, comment)
        if misses_the_set_words(comment):
            return Commanded(number, comment, Command(Verb.HELP))
    return Ignored("This is neither a `/codex-review` command nor an answer to a finding of a pull request.")


def _reply(payload: Json) -> Event:
    comment = post_from_rest(payload["comment"])
    if payload["action"] != "created" or not payload["comment"].get("in_reply_to_id") or has_marker(comment.body):
        return Ignored("This is not a person's reply to a finding.")
    return Replied(payload["pull_request"]["number"], comment)


def _number_in(text: str, pattern: str) -> int | None:
    if match := re.fullmatch(pattern, text.strip()):
        return int(match[1])
    return None
