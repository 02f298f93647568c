"""The skill teaches commands that exist, and never lets the agent speak as a person."""

import re
import shlex

from reviewer.cli.arguments.parser import parse
from tests.support.docs import ROOT

SKILL = (ROOT / "reviewer/cli/templates/skill.md").read_text()


def test_skill_commands_parse_and_every_reply_uses_as_writer():
    commands = [parse(shlex.split(words)) for words in re.findall(r"`codex-review ([^`]+)`", SKILL)]
    assert {args.command for args in commands} == {"diff", "dismiss", "findings", "reply", "merge"}
    assert all(args.as_writer for args in commands if args.command in ("reply", "dismiss"))
