"""Parses the commands that people give in a `/codex-review` comment."""

import re
from enum import StrEnum
from typing import NamedTuple

from reviewer.domain.history import ReviewMode

HELP = """### Codex review: commands

Anyone with write access can post these as a comment on the pull request.

| Comment | What it does |
|---|---|
| `/codex-review` | Reviews the changes that have not been reviewed yet. If the description or the rules have changed, \
it reviews everything. |
| `/codex-review full` | Reviews everything again, and rechecks each open finding. |
| `/codex-review focus TEXT` | Does the same, and pays particular attention to TEXT, in that review only. |
| `/codex-review pause` | Stops reviewing new pushes. |
| `/codex-review resume` | Reviews the latest commit, and new pushes from then on. |
| `/codex-review waive REASON` | Sets the `codex-review` status of the latest commit to success. \
The pull request does not get the label. |

To answer a finding, reply in its thread, in your own words or with `Fixed`, `Skipped: REASON` or `Reopen: REASON`.
You can also post a comment that names the finding's id, such as `Why is F-1234abcd a bug?` or \
`Skipped F-1234abcd: REASON`."""

_COMMAND = re.compile(r"\s*/codex-review(?=\s|$)[^\S\n]*(?P<word>\S*)(?P<rest>.*)", re.IGNORECASE | re.DOTALL)


class Verb(StrEnum):
    """The word that follows `/codex-review`."""

    REVIEW = "review"  # also meant if no word follows
    FULL = "full"
    FOCUS = "focus"
    PAUSE = "pause"
    RESUME = "resume"
    WAIVE = "waive"
    HELP = "help"


REVIEW_MODES = {
    Verb.REVIEW: ReviewMode.REQUEST,
    Verb.RESUME: ReviewMode.REQUEST,
    Verb.FULL: ReviewMode.FULL,
    Verb.FOCUS: ReviewMode.FULL,
}


class Command(NamedTuple):
    """A `/codex-review` command, with the text that follows its verb."""

    verb: Verb
    text: str = ""
    mistake: str = ""  # why the comment is read as `help`, if it asked for something else


def parse_command(body: str) -> Command | None:
    """Returns the command in a comment, if any. An unknown verb, or one that lacks its text, is read as `help`."""
    if not (match := _COMMAND.match(body)):
        return None
    word = match["word"].casefold().rstrip(".,:!") or Verb.REVIEW
    text = " ".join(match["rest"].split())
    if word not in list(Verb):
        return Command(Verb.HELP, mistake="That is not a command, so nothing was done.")
    if word in (Verb.WAIVE, Verb.FOCUS) and not text:
        missing = "a reason" if word == Verb.WAIVE else "a topic"
        return Command(Verb.HELP, mistake=f"`/codex-review {word}` needs {missing} after it, so nothing was done.")
    return Command(Verb(word), text)
