"""Flags, and what is said when one is wrong."""

import json
import re
import subprocess

import pytest


def test_without_any_way_to_a_model_one_message_lists_them(world, tmp_path):
    world.open_buggy_pull()
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(subprocess.check_output(["sh", "-c", "command -v git"], text=True).strip())
    run = world.cli("diff", "--format", "json", key=None, env={"PATH": str(tmp_path / "bin"), "OPENAI_BASE_URL": ""})
    assert (run.code, json.loads(run.stdout)["error"]) == (3, "missing_key")
    assert all(
        way in run.stderr for way in ("export OPENAI_API_KEY=", "codex login", "--engine claude", "--engine chat")
    )


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--token-budget", "lots"], "--token-budget"),
        (["--base-url", "localhost"], "--base-url"),
        (["--effort", "x"], "--effort"),
    ],
)
def test_a_wrong_flag_is_named(world, flags, named):
    world.open_buggy_pull()
    run = world.cli("diff", *flags)
    assert (run.code, world.model.calls) == (2, []) and named in run.stderr


def test_flags_as_people_type_them(world):
    world.open_buggy_pull(after={"a.snap": "snap-text\n", "gen/b.py": "gen_text = 1\n"})
    run = world.cli(
        "diff", "--effort", " LOW ", "--fail-on", "High", "--exclude", "*.snap, x", "--exclude", "gen/", "--no-verify"
    )
    (call,) = world.model.calls
    assert (run.code, call.sent["reasoning"]["effort"]) == (1, "low") and not re.search("snap-text|gen_text", call.text)


def test_a_dry_run_shows_exactly_what_is_sent(world):
    world.open_buggy_pull()
    dry = json.loads(world.cli("diff", "--dry-run", "--format", "json", key=None).stdout)
    world.cli("diff")
    sent = world.model.calls[0].sent
    assert dry["requests"] == [{"instructions": sent["instructions"], "input": sent["input"][0]["content"]}]
    assert dry["estimate"]["cost_usd"] > 0


@pytest.mark.parametrize("command", ["diff", "pr"])
@pytest.mark.parametrize("form", ["sarif", "markdown"])
def test_a_dry_run_refuses_a_format_that_it_cannot_print(world, command, form):
    world.open_buggy_pull()
    run = world.cli(command, "--dry-run", "--format", form)
    assert (run.code, run.stdout) == (2, "") and "--format text or json" in run.stderr


@pytest.mark.parametrize("flags", [[], ["--format", "markdown"], ["--format", "json"], ["--dry-run"], ["##[group]x"]])
def test_in_a_workflow_nothing_printed_is_a_command(world, flags):
    world.open_pull({}, {"a.py": "say('##[warning]x')\n"})
    world.model.plant("a.py", 1, "say('##[warning]x')", body="See:\n::warning::x")
    log = world.cli("diff", *flags, env={"GITHUB_ACTIONS": "true"}).log
    assert re.search("warning|group", log) and not re.search(r"(?m)^\s*::warning|##\[(warning|group)", log)
