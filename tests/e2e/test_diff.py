"""`codex-review diff` in a working repository."""

import pytest

from tests.support.checkout import (
    EVERYTHING,
    contents,
    new_code,
    read,
    repo_with_local_changes,
    without_memory,
    write,
)
from tests.support.fakes.repo import GIT_ENV
from tests.support.fakes.world import PROGRAM
from tests.support.local_review import diff, look_up, rows

pytestmark = pytest.mark.usefixtures("no_personal_settings")


@pytest.fixture
def repo(tmp_path):
    return repo_with_local_changes(tmp_path / "repo")


def test_outside_a_repository_is_wrong_usage(world, tmp_path):
    (tmp_path / "plain").mkdir()
    run = world.cli("diff", cwd=tmp_path / "plain", env={"GIT_CEILING_DIRECTORIES": str(tmp_path)})
    assert run.code == 2
    assert "inside a git repository" in run.stderr


def test_from_a_subfolder_the_whole_change_is_reviewed_under_its_full_paths(world, repo):
    world.model.plant("sub/untracked.py", 9, "untracked")
    before = contents(repo.path)
    code, result = diff(world, "--fail-on", "high", cwd=repo.path / "sub")
    assert (code, [(f["path"], f["line"]) for f in result["findings"]]) == (1, [("sub/untracked.py", 1)])
    assert new_code(world.model.prompts()) == EVERYTHING
    assert without_memory(contents(repo.path)) == before


def test_a_repository_named_by_relative_variables(world, repo):
    code, _ = diff(world, cwd=repo.path / "sub", env={"GIT_DIR": "../.git", "GIT_WORK_TREE": ".."})
    assert (code, new_code(world.model.prompts())) == (0, EVERYTHING)


def test_personal_settings_and_attributes_change_nothing_and_run_nothing(world, repo, tmp_path):
    plain = read(repo.path)[1]
    trap = tmp_path / "hooks/post-index-change"
    write(tmp_path, {"hooks/post-index-change": f"#!/bin/sh\ntouch {tmp_path}/ran\n", "attributes": "* -diff\n"})
    trap.chmod(0o755)
    settings = f"""
        [core]
        hooksPath = {trap.parent}\nfsmonitor = {trap}\npager = {trap}\nattributesFile = {tmp_path}/attributes
        autocrlf = true\nsafecrlf = true\nsplitIndex = true\nabbrev = 4\nbigFileThreshold = 1\nuntrackedCache = true
        [diff]\nexternal = {trap}\nnoprefix = true\ncontext = 0\nrenames = false\nrelative = true\norderFile = /missing
        [diff "x"]\ntextconv = {trap}
        [color]\nui = always
        [grep]\ncolumn = true\npatternType = perl
        [log]\nshowSignature = true
        [i18n]\nlogOutputEncoding = UTF-16
        [status]\nshowUntrackedFiles = no
        [init]\ntemplateDir = {tmp_path}
    """
    write(tmp_path, {".gitconfig": settings, "repo/.git/info/attributes": "staged.py diff=x\n"})
    results, before = look_up(world, ("search", {"text": "kept"})), contents(repo.path)

    code, _ = diff(world, cwd=repo.path / "sub", env={"GIT_EXTERNAL_DIFF": str(trap), "GIT_DIFF_OPTS": "-u0"})

    assert (code, rows(world.model.calls[0].text)) == (0, rows(plain))
    assert results == ["far/kept.py:1: kept"]
    assert without_memory(contents(repo.path)) == before
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("how", "expected"), [((), {"staged"}), (("-a",), {"staged", "unstaged"}), (("sub/unstaged.py",), {"unstaged"})]
)
def test_a_pre_commit_hook_reviews_just_what_is_being_committed(world, repo, how, expected):
    write(repo.path, {".git/hooks/pre-commit": f"#!/bin/sh\ncd sub && exec {PROGRAM} diff --staged --fail-on high\n"})
    (repo.path / ".git/hooks/pre-commit").chmod(0o755)
    world.model.plant("sub/unstaged.py", 1, "unstaged", seen="1 +unstaged")
    head = repo.sha("HEAD")
    run = world.run(["git", "commit", "-m", "next", *how], GIT_ENV | world.cli_env(), repo.path)
    assert new_code(world.model.prompts()) == expected
    assert (run.code != 0) == (repo.sha("HEAD") == head) == ("unstaged" in expected)


@pytest.mark.parametrize(
    ("folder", "args", "expected"),
    [
        (".", ["--", "sub"], {"unstaged", "untracked"}),
        (".", ["--", "./sub/", "committed.py"], {"unstaged", "untracked", "committed"}),
        (".", ["--", "*staged.py"], {"staged", "unstaged"}),
        (".", ["--", ":!sub"], {"staged", "committed"}),
        (".", ["--", "far"], set()),
        (".", ["--staged", "--", "."], {"staged"}),
        (".", ["main...", "--", "committed.py", "sub"], {"committed"}),
        ("sub", ["--", "."], {"unstaged", "untracked"}),
        ("sub", ["--", "../staged.py"], {"staged"}),
    ],
)
def test_paths_mean_what_they_mean_to_git(world, repo, folder, args, expected):
    code, _ = diff(world, *args, cwd=repo.path / folder)
    assert (code, new_code(world.model.prompts())) == (0, expected)


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["--", "subb"], "No file matches subb"),
        (["--", "sub", "--format", "json"], "Options go before `--`"),
        (["--", "/"], "outside this repository"),
        (["sub"], "A path goes after `--`"),
        (["--base", "nope"], "Unknown branch: nope"),
        (["--base", ""], "must not be empty"),
        (["--base", "main", "--staged"], "not allowed with"),
    ],
)
def test_a_mistaken_path_or_base_is_no_clean_review(world, repo, args, said):
    run = world.cli("diff", *args, cwd=repo.path)
    assert (run.code, world.model.calls) == (2, []) and said in run.stderr


def test_paths_name_only_their_own_left_out_files(world, repo):
    write(repo.path, {"sub/.env": "A=1\n", ".env": "B=2\n", "poetry.lock": "x\n"})
    _, result = diff(world, "--", "sub", cwd=repo.path)
    assert [file["path"] for file in result["not_read"]] == ["sub/.env"]
