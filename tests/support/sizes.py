"""Helpers that build changes of a given size and return the model requests for them."""

from reviewer.config.settings import Settings
from reviewer.review.preparation import first_requests
from tests.support.fakes import module
from tests.support.local_review import change_and_tree


def requests_for(world, before, after):
    world.open_pull(before, after)
    return first_requests(*change_and_tree(world.repo.path, "main...feature"), Settings())


def lines_in(files):
    return {(path, line) for path, text in files.items() for line in text.splitlines()}


def modules(count, lines=1200, folder="src"):
    """At 1,200 lines, each takes a part of its own."""
    return {f"{folder}/m{number}.py": module(f"m{number}", lines) for number in range(count)}
