"""Fetching the code behind a pull request."""

import base64
import os
import shutil
import threading

import pytest

from reviewer.changes import fetch
from reviewer.config.exclusions import Exclusions
from reviewer.domain.change import Version
from reviewer.git.search import search
from reviewer.support.retry import Deadline
from tests.support.fakes import ACTION_TOKEN, faults, module
from tests.support.fakes.world import PROGRAM
from tests.support.local_review import added, look_up
from tests.support.networks import over_tls, socks_proxy
from tests.support.sizes import lines_in
from tests.support.standard_pull import REVIEWED


@pytest.mark.slow
def test_files_past_githubs_list_are_read_and_their_findings_go_in_the_summary(world):
    files = {f"pkg{n // 100:02}/m{n:04}.py": module(f"m{n}", 2) for n in range(3100)}
    world.open_pull({}, files)
    for n in (0, 3099):
        world.model.plant(f"pkg{n // 100:02}/m{n:04}.py", 1, module(f"m{n}", 1), f"Fault {n}")
    assert (world.action().outcome, world.labelled) == (("reviewed", None), True)
    assert added(world.model.prompts()) == lines_in(files)
    assert world.places == [("pkg00/m0000.py", 1)]
    assert "Fault 3099" in world.reviews[0]["body"]


def test_of_a_large_repository_only_nearby_folders_are_fetched_until_more_is_asked_for(world, monkeypatch):
    monkeypatch.setattr(fetch, "NEARBY_FILES", 10)
    files = {f"{team}/m{n}.py": f"{team}_{n} = shared\n" for team in ("near", "far", "farther") for n in range(8)}
    head = world.open_pull(files, {"near/m0.py": "changed\n"})
    base = world.repo.sha("main")
    source = fetch.Remote(world.root / "fetched", f"{world.github.html}.git", ACTION_TOKEN, Deadline(600))
    tree = source.fetch_change(Version(head, base), base, None, Exclusions()).tree

    def at_hand():
        entries = source.git.entries(head)
        here = source.git.sizes(entry.oid for entry in entries.values())
        return {path for path, entry in entries.items() if entry.is_file and entry.oid in here}

    near = {path for path in files if path.startswith("near/")}
    assert at_hand() == near
    assert tree.find_words(files, {"shared"}, 10**6).keys() == near - {"near/m0.py"}
    assert tree.lines("far/m3.py") == ["far_3 = shared"]
    assert at_hand() == near | {"far/m3.py"}
    assert [match.path for match in search(tree, "_5 =", "far").hits] == ["far/m5.py"]
    assert "farther/m5.py" not in at_hand()
    assert [match.path for match in search(tree, "_5 =").hits] == ["far/m5.py", "farther/m5.py", "near/m5.py"]


def test_a_run_that_reviews_nothing_fetches_only_the_changed_files_until_more_is_asked_for(world):
    head = world.open_pull({"a.py": "a = 1\n", "b.py": "b = 1\n"}, {"a.py": "a = 2\n"})
    base = world.repo.sha("main")
    remote = fetch.Remote(world.root / "fetched", f"{world.github.html}.git", ACTION_TOKEN, Deadline(600))
    tree = remote.fetch_change(Version(head, base), base, None, Exclusions(), with_nearby=False).tree
    assert dict(tree.texts(["a.py", "b.py"])) == {"a.py": "a = 2\n"}
    assert [match.path for match in search(tree, "b = 1").hits] == ["b.py"]


def test_the_token_is_in_no_url_argument_file_or_prompt(world):
    world.open_buggy_pull()
    spy, scratch, on_disk = world.root / "bin/git", world.root / "scratch", []
    spy.parent.mkdir()
    scratch.mkdir()
    spy.write_text(f'#!/bin/sh\necho "$@" >> {world.root}/arguments\nexec {shutil.which("git")} "$@"\n')
    spy.chmod(0o755)
    world.model.script = lambda call: on_disk.extend(p.read_bytes() for p in scratch.rglob("*") if p.is_file())
    env = world.action_env() | {"PATH": f"{spy.parent}{os.pathsep}{os.environ['PATH']}", "TMPDIR": str(scratch)}

    run = world.run([PROGRAM, "action"], env, env["GITHUB_WORKSPACE"])

    arguments = (world.root / "arguments").read_text()
    assert (run.outcome, "fetch" in arguments, bool(on_disk)) == (("reviewed", None), True, True)
    urls = [(request.path, request.query) for request in world.github.server.requests]
    everything = repr([arguments, on_disk, urls, run.log, world.model.server.requests, world.model.prompts()])
    assert ACTION_TOKEN not in everything
    assert base64.b64encode(f"x-access-token:{ACTION_TOKEN}".encode()).decode() not in everything
    assert list(scratch.iterdir()) == []


def test_a_file_over_a_megabyte_does_not_affect_the_other_files(world):
    world.open_buggy_pull(before={"AGENTS.md": "Money is in cents.\n", "big.lock": "left-pad 1.3\n" + "-\n" * 600_000})
    results = look_up(world, ("search", {"text": "left-pad"}), ("search", {"text": "left-pad", "path": "big.lock"}))
    for nonce in range(100):  # what git sends turns on the order of these two ids
        world.push({"rows.jsonl": (f"{nonce:03}" * 333 + "\n") * 1200})
        tree, blob = world.repo.git("rev-parse", "feature^{tree}", "feature:rows.jsonl").split()
        if tree < blob:
            break
    assert (world.action().outcome, world.result["notes"]) == (REVIEWED, [])
    assert "Money is in cents." in world.model.prompts() and world.model.calls[0].tools
    assert results[0].endswith("(try one as `path`): big.lock") and results[1].startswith("big.lock:1: left-pad 1.3")


def test_when_github_cannot_list_the_files_comments_go_where_gits_hunks_say(world):
    world.open_buggy_pull(after={"wide.sql": "drop table t;\n".encode("utf-16")})
    world.model.plant("wide.sql", 1, "drop table t;", "No patch shows this")
    world.github.inject(faults.status(422), path="/files$", times=float("inf"))
    assert (world.action().outcome, world.labelled, world.places) == (REVIEWED, True, [("deploy.py", 8)])
    assert "No patch shows this" in world.reviews[0]["body"]


def test_the_model_does_not_wait_for_the_list_of_files(world):
    world.open_buggy_pull()
    asked, waits = threading.Event(), []
    world.model.script = lambda call: asked.set()
    world.github.inject(faults.call(lambda _: waits.append(asked.wait(30))), path="/files$")
    assert (world.action().outcome, world.places, waits) == (REVIEWED, [("deploy.py", 8)], [True])


@pytest.mark.parametrize(("slow", "beside_it"), [("/graphql", "/compare/"), ("/statuses/", "/git-upload-pack")])
def test_the_fetch_does_not_wait_for_answers_that_it_does_not_need(world, slow, beside_it):
    world.open_buggy_pull()
    asked, waits = threading.Event(), []
    world.github.inject(faults.call(lambda _: asked.set()), path=beside_it)
    world.github.inject(faults.call(lambda _: waits.append(asked.wait(15))), path=slow)
    assert (world.action().outcome, waits) == (REVIEWED, [True])
    assert len([request for request in world.github.server.requests if "/compare/" in request.path]) == 1


def test_an_old_events_merge_base_is_not_used_for_a_rebased_head(world):
    world.open_buggy_pull()
    old_event = world.event()
    world.repo.commit("main", {"later.py": "later\n"})
    world.repo.git("switch", "-q", "feature")
    world.repo.git("rebase", "-q", "main")
    assert (world.action(old_event).outcome, world.files_read) == (REVIEWED, ["deploy.py"])


def test_an_event_that_names_only_the_number_is_enough(world):
    world.open_buggy_pull()
    assert world.action({"pull_request": {"number": world.github.pull()["number"]}}).outcome == REVIEWED


def test_when_github_cannot_compare_git_finds_the_merge_base(world):
    world.open_buggy_pull()
    world.repo.commit("main", {"later.py": "later\n", "AGENTS.md": "Money is in cents.\n"})
    world.github.inject(faults.status(422), path="/compare/", times=float("inf"))
    assert (world.action().outcome, world.labelled, world.files_read) == (REVIEWED, True, ["deploy.py"])
    assert "Money is in cents." in world.model.prompts() and world.model.calls[0].tools


@pytest.mark.parametrize("proxy_variable", [None, "ALL_PROXY", "https_proxy"])
def test_git_trusts_a_private_authority_and_goes_through_a_socks_proxy(world, monkeypatch, proxy_variable):
    head = world.open_pull({}, {"a.py": "a = 1\n"})
    base = world.repo.sha("main")
    for name in [name for name in os.environ if name.lower().endswith("_proxy") or name == "GIT_SSL_CAINFO"]:
        monkeypatch.delenv(name)
    with (
        over_tls(world.root / "tls", world.github.server.handle) as (url, certificate),
        socks_proxy() as (proxy, ports),
    ):
        monkeypatch.setenv("SSL_CERT_FILE", certificate)
        if proxy_variable:
            monkeypatch.setenv(proxy_variable, proxy)
        address = world.github.html.replace(world.github.server.url, url)
        source = fetch.Remote(world.root / "fetched", f"{address}.git", ACTION_TOKEN, Deadline(60))
        assert source.fetch_change(Version(head, base), base, None, Exclusions()).tree.lines("a.py") == ["a = 1"]
    assert bool(ports) == bool(proxy_variable)
