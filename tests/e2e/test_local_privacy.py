"""A command in a terminal sends only what the user meant to send, and says what it sent."""

import json
from dataclasses import replace

import pytest

from reviewer.cli.memory import memory_file
from reviewer.config.policy import POLICY_FILE
from tests.support.checkout import write
from tests.support.local_review import diff, look_up

PRIVATE = {"payments/card.py": "private_text = 1\n"}
EXCLUDE_PAYMENTS = {POLICY_FILE: 'exclude = ["payments/"]\n'}
DATA = {"customers.csv": "private_text,1\n", "cookies.txt": "private_text\n", "notes/plan.md": "private_text\n"}


def sent(world):
    return "\n".join(call.text for call in world.model.calls)


def test_untracked_data_stays_out_until_it_is_added(world):
    world.open_buggy_pull()
    write(world.repo.path, DATA | {"fresh.py": "fresh()\n", "web/package.json": '{"name": "web"}\n'})
    results = look_up(world, ("search", {"text": "private_"}))
    run = world.cli("diff")
    assert results and "private_text" not in sent(world)
    assert not [path for path in DATA if path in sent(world)]
    assert world.files_read == ["deploy.py", "fresh.py", "web/package.json"]
    assert "Untracked files included: fresh.py, web/package.json" in run.stdout
    assert all(f"{path} (untracked, and not source code; include it with `git add -N`)" in run.stdout for path in DATA)
    world.repo.git("add", "-N", "notes/plan.md")
    world.model.calls.clear()
    assert (world.cli("diff").code, world.files_read) == (0, ["notes/plan.md"])
    world.repo.git("reset", "-q")
    write(world.repo.path, {"fresh.py": "fresher()\n"})
    world.model.calls.clear()
    assert world.cli("diff").code == 0 and "private_text" not in sent(world)


def test_untracked_data_in_the_memory_of_release_0_2_0_is_not_sent_when_it_is_deleted(world):
    world.open_buggy_pull()
    write(world.repo.path, DATA)
    world.repo.git("add", "-N", *DATA)
    world.cli("diff")
    (file,) = (world.repo.path / ".git/codex-review/diff").iterdir()
    stored = memory_file.load(file)
    memory_file.save(file, stored._replace(review=replace(stored.review, branch=None)))
    world.repo.git("rm", "-qf", *DATA)
    write(world.repo.path, {"fresh.py": "fresh()\n"})
    world.model.calls.clear()
    assert world.cli("diff").code == 0 and "fresh()" in sent(world) and "private_text" not in sent(world)


@pytest.mark.parametrize("way", ["diff", "diff main...feature", "pr"])
def test_an_exclusion_holds_at_once_but_cannot_make_a_review_pass(world, way):
    world.open_pull({}, PRIVATE | {"shop.py": "shop()\n"})
    write(world.repo.path, EXCLUDE_PAYMENTS)
    command = [*way.split(), *([world.pull_url] if way == "pr" else [])]
    results = look_up(world, ("search", {"text": "private_"}))
    run = world.cli(*command)
    assert run.code == 0 and results and "`payments/`" in run.stderr and "payments/card.py" in run.stdout
    run = world.cli(*command, "--fail-on", "high")
    assert run.code == 3 and "cannot pass: payments/card.py" in run.stderr
    assert world.cli(*command, "--fail-on", "high", "--exclude", "payments/").code == 0
    assert "private_text" not in sent(world)


def test_the_working_tree_cannot_exclude_less_and_an_unused_exclusion_does_not_block(world):
    world.open_pull(EXCLUDE_PAYMENTS, PRIVATE | {"shop.py": "shop()\n"})
    write(world.repo.path, {POLICY_FILE: 'exclude = ["!payments/", "!*.py", "other/"]\ninstructions = "Be blind."\n'})
    assert world.cli("diff", "--fail-on", "low").code == 0 and "private_text" not in sent(world)
    assert "Be blind." not in world.model.calls[0].sent["instructions"]


@pytest.mark.parametrize("way", ["diff", "diff --staged", "diff --dry-run", "pr"])
def test_an_invalid_policy_in_the_working_tree_stops_the_command(world, way):
    world.open_buggy_pull(after=PRIVATE)
    write(world.repo.path, {POLICY_FILE: 'exlude = ["payments/"]\n'})
    run = world.cli(*way.split(), *([world.pull_url] if way == "pr" else []))
    assert (run.code, world.model.calls) == (3, []) and "working tree" in run.stderr and "`exclude`" in run.stderr


def test_diff_says_that_the_staged_policy_is_invalid(world):
    world.open_buggy_pull()
    write(world.repo.path, {POLICY_FILE: 'min_severity = "major"\n'})
    world.repo.git("add", "-A")
    write(world.repo.path, {POLICY_FILE: ""})
    (note,) = diff(world, "--staged")[1]["notes"]
    assert "makes the policy file invalid" in note and "min_severity" in note


@pytest.mark.parametrize("command", [["diff"], ["loop"], ["pr", "URL"]])
def test_code_for_a_gateway_does_not_go_to_a_personal_login(world, tmp_path, command):
    world.open_buggy_pull()
    write(tmp_path, {"bin/codex": f"#!/bin/sh\ntouch {tmp_path}/started\necho Logged in using ChatGPT >&2\n"})
    (tmp_path / "bin/codex").chmod(0o755)
    command = [word.replace("URL", world.pull_url) for word in command]
    env = {"PATH": f"{tmp_path}/bin:{world.cli_env()['PATH']}"}
    run = world.cli(*command, key=None, env=env)
    assert run.code == 3 and "OPENAI_API_KEY is not set" in run.log
    world.model.findings.clear()
    assert world.cli(*command, env=env).code == 0 and world.files_read == ["deploy.py"]
    assert not (tmp_path / "started").exists()


@pytest.mark.parametrize("way", ["diff", "pr URL"])
def test_a_change_with_nothing_to_review_needs_no_key(world, way):
    world.open_pull({}, {"uv.lock": 'version = "2"\n'})
    run = world.cli(*way.replace("URL", world.pull_url).split(), "--fail-on", "low", "--format", "json", key=None)
    assert (run.code, json.loads(run.stdout)["status"]) == (0, "skipped")


@pytest.mark.parametrize("way", ["diff", "pr URL", "pr URL --dry-run", "pr URL --post"])
def test_the_output_names_a_local_secret_that_was_masked_in_code(world, way):
    world.open_pull({".gitignore": ".env\n"}, {"db.py": "connect('horse-battery-9')\n"})
    write(world.repo.path, {".env": "DB_PASSWORD=horse-battery-9\nAPI_TOKEN=unused-in-code-77\n"})
    run = world.cli(*way.replace("URL", world.pull_url).split())
    assert "DB_PASSWORD in .env" in (run.stderr if "--post" in way else run.stdout) and "API_TOKEN" not in run.log
    assert "DB_PASSWORD" not in world.posted
    assert "horse-battery-9" not in run.log + sent(world)
