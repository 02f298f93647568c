"""The console script: help, imports, completion and installation."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from reviewer.cli.arguments.parser import parse
from tests.support.fakes.world import PROGRAM
from tests.support.workflow import action_reference

ROOT = Path(__file__).parents[2]
COMMANDS = ["diff", "pr", "init", "stats", "findings", "reply", "fix", "ship", "loop"]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_that_the_parser_takes(command):
    shown = subprocess.run([PROGRAM, command, "--help"], capture_output=True, text=True, check=True).stdout
    examples = re.findall(r"(?m)^  codex-review (.*)", shown)
    assert {parse(shlex.split(example)).command for example in examples} == {command}


def imported(command, env, cwd):
    done = subprocess.run(command, env=env | {"PYTHONPROFILEIMPORTTIME": "1"}, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0
    return set(re.findall(r"(?m)\| +(\w+)[\w.]*$", done.stderr))


def test_help_imports_no_sdk_and_the_action_no_terminal_library(world):
    assert not {"openai", "github"} & imported([PROGRAM, "--help"], world.cli_env(), world.root)
    world.open_buggy_pull()
    modules = imported([PROGRAM, "action"], world.action_env(), world.root)
    assert "openai" in modules and not {"rich", "shtab", "pygments"} & modules


def test_bash_completes_commands_and_flags(world):
    script = world.cli("--completion", "bash").stdout
    function = re.search(r"complete .*-F (\S+) codex-review", script)[1]
    ask = f'{script}\nCOMP_WORDS=(codex-review diff --sta); COMP_CWORD=2; {function}; echo "${{COMPREPLY[@]}}"'
    assert subprocess.run(["bash", "-c", ask], capture_output=True, text=True).stdout.split() == ["--staged"]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout_it_reviews(world, tmp_path, source):
    """It gets a new environment, so a dependency that `pyproject.toml` does not name would be missing."""

    def pip(*arguments, python=tmp_path / "venv/bin/python", env=None):
        command = [sys.executable, "-m", "pip", "--python", python, "-q", *arguments]
        subprocess.run(command, env=os.environ | (env or {}), check=True)

    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    (packages,) = (tmp_path / "venv").glob("lib/*/site-packages")
    if source == "wheel":
        pip("wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, ROOT, python=sys.executable)
        pip("install", "--no-compile", *tmp_path.glob("*.whl"))
    else:
        url = "https://github.com/acme/reviewer"
        local = {
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": f"url.{ROOT.as_uri()}.insteadOf",
            "GIT_CONFIG_VALUE_0": url,
        }
        pip("install", "--no-compile", f"git+{url}", env=local)
    assert (packages / "reviewer/writer/prompts/writer.md").exists()
    world.open_buggy_pull()
    program = str(tmp_path / "venv/bin/codex-review")
    reviewed = world.run([program, "diff"], world.cli_env(), world.repo.path)
    assert reviewed.code == 0 and "deploy.py:8" in reviewed.stdout
    world.run([program, "init"], world.cli_env(), world.repo.path)
    assert (world.repo.path / ".github/codex-review.toml").exists()
    assert re.fullmatch("<OWNER>.*" if source == "wheel" else "acme/reviewer@[0-9a-f]{40}", action_reference(world))


def test_a_diff_with_nothing_new_imports_no_sdk(world):
    world.open_buggy_pull()
    world.cli("diff")
    assert not {"openai", "github"} & imported([PROGRAM, "diff"], world.cli_env(), world.repo.path)
