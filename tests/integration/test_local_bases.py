"""Which work is in hand: the base of a local change, and what a merge or a submodule adds to it."""

import pytest

from reviewer.config.policy import POLICY_FILE
from reviewer.git.repository import Repository
from reviewer.support.errors import UsageError
from reviewer.support.retry import Deadline
from tests.support.checkout import git, new_code, read, write
from tests.support.fakes import module
from tests.support.fakes.repo import Repo

pytestmark = pytest.mark.usefixtures("no_personal_settings")


@pytest.fixture
def team(tmp_path):
    repo = Repo(tmp_path / "team")
    repo.commit("main", {"a.py": "first\n" + module("a", 20)})
    return repo


@pytest.fixture
def clone(team, tmp_path):
    """Made before others merged `theirs.py`."""
    git(tmp_path, "clone", "-q", team.path, "clone")
    team.commit("main", {"theirs.py": "theirs\n"})
    write(tmp_path / "clone", {"mine.py": "mine\n"})
    return tmp_path / "clone"


@pytest.mark.parametrize("remote", ["origin", "github"])
def test_the_local_default_branch_lags_behind_its_remote(clone, remote):
    git(clone, "remote", "set-head", "origin", "--delete")
    git(clone, "remote", "rename", "origin", "renamed")
    git(clone, "remote", "rename", "renamed", remote)
    git(clone, "fetch", "-q", remote)
    git(clone, "switch", "-qc", "work", f"{remote}/main")
    assert new_code(read(clone)[1]) == {"mine"}


@pytest.mark.parametrize("ahead", ["upstream", "origin"])
def test_a_fork_and_its_upstream_of_which_one_lags(team, clone, ahead):
    git(clone, "remote", "add", "upstream", team.path)
    git(clone, "update-ref", "refs/remotes/upstream/main", "origin/main")
    git(clone, "fetch", "-q", ahead)
    git(clone, "switch", "-qc", "work", f"{ahead}/main")
    assert new_code(read(clone)[1]) == {"mine"}


@pytest.mark.parametrize("tracking_branch", ["work", "main"])
def test_the_base_is_on_a_tracked_remote_but_the_policy_stays_with_origin(team, clone, tracking_branch):
    team.commit("main", {POLICY_FILE: "# ours"})
    git(clone, "fetch", "-q", "origin")
    team.commit("main", {POLICY_FILE: "# theirs", "newer.py": "newer\n"})
    git(clone, "remote", "add", "-f", "company", team.path)
    git(clone, "switch", "-qc", "work", "--no-track", "company/main")
    git(clone, "branch", "--set-upstream-to=company/main", tracking_branch)
    assert new_code(read(clone)[1]) == {"mine"}
    assert Repository(clone, Deadline(60)).read_policy() == b"# ours"


def test_unpushed_commits_on_the_default_branch_are_the_users_work(clone):
    git(clone, "add", "-A")
    git(clone, "commit", "-qm", "mine")
    git(clone, "switch", "-qc", "work")
    assert new_code(read(clone)[1]) == {"mine"}


@pytest.mark.parametrize("has_local_copy", [True, False])
def test_a_named_base_counts_at_its_newest_copy(team, clone, has_local_copy):
    lower = team.commit("lower", {"lower.py": "lower\n"})
    git(clone, "fetch", "-q")
    git(clone, "switch", "-qc", "upper", "origin/lower")
    if has_local_copy:
        git(clone, "branch", "lower", "main")
    assert Repository(clone, Deadline(60)).resolve_range(None, base="lower").base == lower


@pytest.mark.parametrize("revisions", [None, "HEAD^!", "HEAD~1..HEAD"])
def test_a_shallow_clone_says_what_it_lacks(team, tmp_path, revisions):
    team.commit("feature", {"b.py": "second\n"})
    team.git("switch", "-q", "main")
    git(tmp_path, "clone", "-q", "--depth=1", "--branch=feature", team.path.as_uri(), "shallow")
    with pytest.raises(UsageError, match="git fetch --unshallow"):
        read(tmp_path / "shallow", revisions)


@pytest.mark.parametrize("strategy", ["ort", "resolve"])
def test_during_a_merge_only_the_resolution_is_staged_work(team, strategy):
    team.commit("feature", {"a.py": "ours\n" + module("a", 20), "mine.py": "mine\n"})
    team.commit("main", {"a.py": "also first\n" + module("a", 20), "theirs.py": "theirs\n"})
    team.git("switch", "-q", "feature")
    team.git("merge", "-s", strategy, "main", check=False)
    write(team.path, {"a.py": "resolved\n" + module("a", 20), "extra.py": "extra\n"})
    team.git("add", "-A")
    assert new_code(read(team.path, staged=True)[1]) == {"resolved", "extra"}
    assert new_code(read(team.path)[1]) == {"resolved", "extra", "mine"}


def test_a_file_that_git_merged_by_itself_is_not_staged_work(team):
    team.commit("feature", {"a.py": "ours\n" + module("a", 20)})
    team.commit("main", {"a.py": "first\n" + module("a", 21)})
    team.git("switch", "-q", "feature")
    team.git("merge", "--no-commit", "main")
    assert read(team.path, staged=True)[0].files == ()


@pytest.mark.parametrize(("files", "named"), [({}, []), ({"lib.py": "edit\n"}, ["a b/"]), ({"n.py": "x\n"}, ["a b/"])])
def test_uncommitted_work_in_a_submodule_is_named(team, tmp_path, files, named):
    inner = Repo(tmp_path / "inner")
    inner.commit("main", {"lib.py": "lib\n"})
    team.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", inner.path, "a b")
    team.commit("main", {})
    write(team.path / "a b", files)
    assert [file.path for file in read(team.path)[0].hidden_files] == named
