"""Helpers that show what a run wrote to the pull request."""

from tests.support.standins import is_write, visible


def writes(world):
    return [(r.method, r.path.rpartition("/")[2]) for r in world.hub.server.requests if is_write(r)]


def notice(world):
    (only,) = world.notices
    return visible(only["body"])
