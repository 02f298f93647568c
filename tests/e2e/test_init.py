"""`init`, and the pre-commit hook."""

import re
from pathlib import Path

import yaml

from reviewer.config.policy import POLICY_FILE, apply_policy
from reviewer.config.settings import Settings
from tests.support.workflow import WORKFLOW, action_reference

ROOT = Path(__file__).parents[2]


def test_init_fills_in_the_action_or_says_that_it_could_not(world):
    assert world.cli("init", "--action", "a/b@c\n- run: x").code == 2
    assert "placeholder" in world.cli("init").stdout and action_reference(world) == "<OWNER>/<REPO>@<COMMIT>"
    (world.repo.path / WORKFLOW).unlink()
    assert "placeholder" not in world.cli("init", "--action", "acme/reviewer@v1").stdout
    assert "already exists" in world.cli("init", "--action", "acme/other@v2").stdout
    assert action_reference(world) == "acme/reviewer@v1"


def test_init_installs_the_skill(world):
    assert world.cli("init", "--skill").code == 0
    _, header, body = (world.repo.path / ".claude/skills/codex-review/SKILL.md").read_text().split("---\n", 2)
    assert yaml.safe_load(header)["name"] == "codex-review" and "codex-review findings PR --wait" in body


def test_the_pre_commit_hook_stops_a_faulty_commit(world):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    world.open_pull({}, {"a.py": "fine()\n"})
    world.model.plant("a.py", 1, "broken()")
    (world.repo.path / "a.py").write_text("broken()\n")
    command = [*hook["entry"].split()[1:], *hook["args"]]
    assert world.cli(*command).code == 0
    world.repo.git("add", "a.py")
    assert world.cli(*command).code == 1


def test_the_example_policy_changes_nothing_until_it_is_uncommented(world):
    world.cli("init")
    example = (world.repo.path / POLICY_FILE).read_text()
    assert apply_policy(Settings(), example.encode()) == Settings()
    assert apply_policy(Settings(), re.sub(r"(?m)^# (\w+ =)", r"\1", example).encode()).exclude
    (world.repo.path / POLICY_FILE).write_text("verify = false\n")
    world.cli("init")
    assert (world.repo.path / POLICY_FILE).read_text() == "verify = false\n"


def test_only_required_asks_for_the_status_permission(world):
    world.cli("init")
    assert "statuses: write" not in (world.repo.path / WORKFLOW).read_text()
    assert "statuses: write" in world.cli("init", "--required").stdout
    (world.repo.path / WORKFLOW).unlink()
    world.cli("init", "--required")
    assert "statuses: write" in (world.repo.path / WORKFLOW).read_text()
