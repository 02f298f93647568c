"""A run starts its requests early and side by side, and never relies on what the event says."""

import threading

import pytest

from tests.support.fakes import faults
from tests.support.standard_pull import REVIEWED

SMALL, LARGE = 100, 5_000_000


def event_of(world, kilobytes, action="opened", **more):
    event = world.event(action) | more
    event["repository"]["size"] = kilobytes
    return event


def fetches(world):
    return sum(request.path.endswith("/git-upload-pack") for request in world.github.server.requests)


@pytest.mark.parametrize(("kilobytes", "steps"), [(SMALL, 1), (LARGE, 2), (None, 2)])
def test_git_does_not_wait_for_the_api_and_fetches_a_small_repository_in_one_step(world, kilobytes, steps):
    world.open_buggy_pull(before={"AGENTS.md": "Money is in cents.\n"})
    asked, waits = threading.Event(), []
    world.github.inject(faults.call(lambda _: asked.set()), path="/git-upload-pack")
    for path in ("/graphql", "/compare/"):
        world.github.inject(faults.call(lambda _: waits.append(asked.wait(30))), path=path)
    assert (world.action(event_of(world, kilobytes)).outcome, waits, fetches(world)) == (REVIEWED, [True, True], steps)
    assert "Money is in cents." in world.model.prompts() and world.model.calls[0].tools


@pytest.mark.parametrize(("kilobytes", "total"), [(SMALL, 2), (LARGE, 3)])
def test_the_merge_base_is_fetched_in_parallel_with_the_events_commits(world, kilobytes, total):
    world.open_buggy_pull(before={"shared.py": "a = 1\n"}, after={"shared.py": "a = 2\n"})
    world.repo.commit("main", {"shared.py": "a = 3\n"})
    event = event_of(world, kilobytes)
    world.repo.commit("main", {"AGENTS.md": "Money is in cents.\n"})  # after the event
    both_arrived = threading.Barrier(2, timeout=30)
    world.github.inject(faults.call(lambda _: both_arrived.wait()), path="/git-upload-pack", times=2)
    assert (world.action(event).outcome, world.result["notes"], both_arrived.broken) == (REVIEWED, [], False)
    assert all(text in world.model.prompts() for text in ("a = 1", "a = 2", "Money is in cents."))
    assert "a = 3" not in world.model.prompts() and fetches(world) == total


def test_a_later_push_to_a_small_repository_needs_one_fetch(world):
    before = world.open_buggy_pull()
    world.action()
    world.push({"new.py": "x = 1\n"})
    world.github.server.requests.clear()
    assert (world.action(event_of(world, SMALL, "synchronize", before=before)).outcome, fetches(world)) == (REVIEWED, 1)


def test_a_commit_of_the_event_that_the_server_no_longer_has_does_no_harm(world):
    world.open_buggy_pull()
    assert (world.action(event_of(world, SMALL, before="1" * 40)).outcome, world.result["notes"]) == (REVIEWED, [])


def test_a_head_that_is_newer_than_the_event_is_fetched_too(world):
    world.open_buggy_pull()
    event = event_of(world, SMALL)
    world.push({"new.py": "x = 1\n"})
    assert (world.action(event).outcome, world.result["notes"]) == (REVIEWED, [])
    assert sorted(world.files_read) == ["deploy.py", "new.py"]


def test_a_changed_file_over_a_megabyte_is_fetched_from_a_small_repository(world):
    rows = "".join(f"row_{number} = '{'x' * 60}'\n" for number in range(16_000))
    world.open_buggy_pull(before={"rows.py": rows}, after={"rows.py": rows + "last_row = 1\n"})
    assert world.action(event_of(world, SMALL)).outcome == REVIEWED
    assert "last_row = 1" in world.model.prompts()


@pytest.mark.parametrize(("fail_on", "is_label_first"), [("", True), ("high", False)])
def test_only_with_fail_on_does_the_label_wait_for_the_status(world, fail_on, is_label_first):
    world.open_buggy_pull()
    labelled, seen = threading.Event(), []
    world.github.inject(faults.call(lambda _: labelled.set()), path="/labels$")
    wait = faults.call(lambda _: seen.append(labelled.wait(15 if is_label_first else 1)))
    world.github.inject(wait, nth=2, path="/statuses/")
    assert (world.action(fail_on=fail_on).outcome, world.labelled, seen) == (REVIEWED, True, [is_label_first])
