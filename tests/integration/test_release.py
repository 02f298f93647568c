import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml

from tests.support.fakes.repo import GIT_ENV, Repo

ROOT = Path(__file__).parents[2]
VERSION = "v" + tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
IMAGE = "registry.example/acme/app@sha256:" + "ab" * 32
NO_IDENTITY = {name: value for name, value in GIT_ENV.items() if not name.endswith(("_NAME", "_EMAIL"))}


@pytest.fixture
def repo(tmp_path):
    repo = Repo(tmp_path / "project")
    repo.commit("main", {name: (ROOT / name).read_bytes() for name in ("action.yml", "pyproject.toml", "Dockerfile")})
    return repo


def pin(repo, *args):
    command = [ROOT / "scripts/pin-image", *args]
    return subprocess.run(command, cwd=repo.path, env=NO_IDENTITY, capture_output=True, text=True)


def test_the_tag_is_a_child_commit_that_differs_only_in_the_image(repo):
    head = repo.sha("main")
    done = pin(repo, VERSION, IMAGE)

    assert (done.returncode, done.stdout.strip()) == (0, repo.sha(VERSION))
    assert repo.sha(f"{VERSION}^") == head
    assert repo.git("diff", "--numstat", head, VERSION) == b"1\t1\taction.yml\n"
    assert yaml.safe_load(repo.git("show", f"{VERSION}:action.yml"))["runs"]["image"] == f"docker://{IMAGE}"
    assert (repo.sha("HEAD"), repo.git("status", "--porcelain")) == (head, b"")


def test_without_an_image_it_only_checks(repo):
    assert pin(repo, VERSION).returncode == 0
    assert not repo.git("tag")


@pytest.mark.parametrize("image", [[], [IMAGE.replace("ab", "cd")]])
def test_a_published_tag_never_moves(repo, image):
    published = pin(repo, VERSION, IMAGE).stdout.strip()
    done = pin(repo, VERSION, *image)

    assert done.returncode == 2
    assert "never moves" in done.stderr
    assert repo.sha(VERSION) == published


@pytest.mark.parametrize(
    ("args", "reason"),
    [
        ([], "usage"),
        (["v1", IMAGE], "not a version"),
        (["v999.0.0", IMAGE], "pyproject.toml"),
        ([VERSION, "registry.example/acme/app:latest"], "digest"),
        ([VERSION, ""], "digest"),
    ],
)
def test_bad_arguments_tag_nothing(repo, args, reason):
    done = pin(repo, *args)

    assert done.returncode == 2
    assert reason in done.stderr
    assert not repo.git("tag")


def test_an_action_that_is_already_pinned_is_refused(repo):
    repo.commit("main", {"action.yml": f"runs:\n  using: docker\n  image: docker://{IMAGE}\n"})
    done = pin(repo, VERSION, IMAGE)

    assert done.returncode == 2
    assert "image: Dockerfile" in done.stderr
    assert not repo.git("tag")


def test_this_repository_is_reviewed_by_the_workflow_that_users_get():
    paths = (".github/workflows/codex-review.yml", "reviewer/cli/templates/workflow.yml")
    own, shipped = (yaml.safe_load((ROOT / path).read_text()) for path in paths)
    (checkout, action), (published,) = (workflow["jobs"]["review"].pop("steps") for workflow in (own, shipped))

    assert own == shipped
    assert action == published | {"uses": "./"}
    assert checkout["with"]["ref"] == "${{ github.event.repository.default_branch }}"
