"""Tests that a review of local work loads no GitHub client, which is slow to import."""

import os
import subprocess
import sys

DIFF = """
import sys
from importlib.metadata import entry_points

(script,) = entry_points(group="console_scripts", name="codex-review")
sys.argv = ["codex-review", "diff", "--dry-run"]
sys.exit(script.load()())
"""


def test_a_local_diff_does_not_import_pygithub(tmp_path):
    subprocess.run(["git", "init", "-q", str(tmp_path)], check=True)
    (tmp_path / "cart.py").write_text("total = 1\n")
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    run = subprocess.run([sys.executable, "-c", DIFF], cwd=tmp_path, env=env, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert run.returncode == 0
    assert "cart.py" in run.stdout
    assert "unidiff" in imported
    assert "github" not in imported
