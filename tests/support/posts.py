"""Helpers that show what a run wrote to the pull request."""

from tests.support.fakes import is_write, visible_text


def writes(world):
    return [(r.method, r.path.rpartition("/")[2]) for r in world.github.server.requests if is_write(r)]


def error_comment(world):
    (only,) = world.bot_comments
    return visible_text(only["body"])
