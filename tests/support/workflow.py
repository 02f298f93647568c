"""Reads the workflow that `init` writes."""

import yaml

WORKFLOW = ".github/workflows/codex-review.yml"


def action_reference(world):
    (job,) = yaml.safe_load((world.repo.path / WORKFLOW).read_text())["jobs"].values()
    return job["steps"][0]["uses"]
