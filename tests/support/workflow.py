"""Reads the workflow that `init` writes."""

import yaml

WORKFLOW = ".github/workflows/codex-review.yml"


def uses(world):
    (job,) = yaml.safe_load((world.repo.path / WORKFLOW).read_text())["jobs"].values()
    return job["steps"][0]["uses"]
