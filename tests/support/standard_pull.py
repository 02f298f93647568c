"""Constants and checks for the standard test pull request, which has one bug in deploy.py."""

from tests.support.fakes import AUTHOR, BUG, DEPLOY, module, visible_text

TITLE = "Boundary is off by one"
BUGGY_CODE, FIXED_CODE = DEPLOY.format(BUG), DEPLOY.format(BUG.replace(">", ">="))
STABLE = module("stable", 40)
EDITED = STABLE.replace("compute(30,", "recompute(30,")
REVIEWED, SKIPPED = ("reviewed", None), ("skipped", None)
BOTH = ["deploy.py", "stable.py"]


def summary(world):
    return visible_text(world.reviews[-1]["body"])


def assert_nothing_new(world):
    assert (len(world.reviews), len(world.inline), world.states) == (1, 1, [(TITLE, "open")])
    assert world.labelled and f"Commit {world.github.head[:7]}" in summary(world)


def reply(world, text, login=AUTHOR):
    world.github.reply_to(login, world.inline[0], text)
