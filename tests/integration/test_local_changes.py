"""What is read from a working repository."""

import os
import shutil

import pytest

from reviewer.git.search import search
from reviewer.support.errors import UsageError
from tests.support.checkout import (
    EVERYTHING,
    contents,
    git,
    new_code,
    read,
    repo_with_local_changes,
    write,
)
from tests.support.fakes import module
from tests.support.fakes.repo import Repo
from tests.support.local_review import added, local_tree, paths, rows

pytestmark = pytest.mark.usefixtures("no_personal_settings")


@pytest.fixture
def repo(tmp_path):
    return repo_with_local_changes(tmp_path / "repo")


def reasons(change):
    return {file.path: file.reason for file in change.hidden_files}


@pytest.mark.parametrize(
    ("revisions", "expected", "removed"),
    [
        (None, EVERYTHING, {"old"}),
        ("HEAD", EVERYTHING - {"committed"}, {"old"}),
        ("main", EVERYTHING, {"old", "later"}),
        ("main...", {"committed"}, set()),
        ("main..feature", {"committed"}, {"later"}),
        ("...main", {"later"}, set()),
        ("HEAD~1..HEAD", {"committed"}, set()),
        ("main^!", {"later"}, set()),
        ("HEAD..HEAD", set(), set()),
    ],
)
def test_ranges(repo, revisions, expected, removed):
    _, text = read(repo.path, revisions)
    assert new_code(text) == expected
    assert {code for _, mark, _, code in rows(text) if mark == "-"} == removed


def test_staged_reads_the_index_and_so_do_the_tools(repo):
    write(repo.path, {"staged.py": "edited since\n"})
    _, text = read(repo.path, staged=True)
    tree = local_tree(repo.path, staged=True)
    assert new_code(text) == {"staged"}
    assert (tree.lines("staged.py"), tree.lines("sub/untracked.py")) == (["staged"], None)


@pytest.mark.parametrize("revisions", ["nope", "main..nope", "--output=x", "HEAD:committed.py", "a..b..c"])
def test_an_unknown_revision_is_wrong_usage(repo, revisions):
    with pytest.raises(UsageError, match="Unknown revision"):
        read(repo.path, revisions)


def test_a_linked_work_tree_has_its_own_change(repo, tmp_path):
    linked = tmp_path / "linked: é"
    repo.git("worktree", "add", "-q", "-b", "other", linked, "main")
    write(linked, {"later.py": "in the linked one\n"})
    assert new_code(read(linked)[1]) == {"in the linked one"}


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_before_the_first_commit_and_the_root_commit(tmp_path, object_format):
    folder = tmp_path / "new"
    write(folder, {"a.py": "first\n", "b.py": "second\n"})
    git(folder, "init", "-q", "-b", "trunk", f"--object-format={object_format}")
    assert new_code(read(folder)[1]) == {"first", "second"}
    assert read(folder, staged=True)[0].files == ()
    git(folder, "add", "a.py")
    assert new_code(read(folder, staged=True)[1]) == {"first"}
    git(folder, "commit", "-q", "-m", "Begin\n\nBecause.")
    change, text = read(folder, "HEAD^!")
    assert (change.title, change.description, new_code(text)) == ("Begin", "Because.", {"first"})
    with pytest.raises(UsageError, match="--base BRANCH"):
        read(folder)


def test_a_detached_head(repo):
    repo.git("switch", "-q", "--detach")
    assert new_code(read(repo.path)[1]) == EVERYTHING


def test_the_remotes_default_branch_outranks_main(repo, tmp_path):
    git(tmp_path, "clone", "-q", repo.path, "clone")  # its origin/HEAD is `feature`
    git(tmp_path / "clone", "branch", "main", "origin/main")
    write(tmp_path / "clone", {"mine.py": "mine\n"})
    assert new_code(read(tmp_path / "clone")[1]) == {"mine"}


def test_conflicts_are_read_as_they_stand_but_cannot_be_staged(repo):
    repo.commit("feature", {"later.py": "ours\n"})
    repo.git("merge", "main", check=False)
    assert {"<<<<<<< HEAD", "ours", "======="} <= new_code(read(repo.path)[1])
    with pytest.raises(UsageError, match="conflicts"):
        read(repo.path, staged=True)


def test_submodules_and_nested_repositories_are_named_and_not_entered(repo, tmp_path):
    inner = Repo(tmp_path / "inner")
    inner.commit("main", {"lib.py": "HIDDEN\n"})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", inner.path, "vendor")
    write(repo.path, {"vendor/lib.py": "HIDDEN edit\n"})
    git(repo.path, "clone", "-q", inner.path, "nested")
    change, text = read(repo.path)
    tree = local_tree(repo.path)
    assert reasons(change) == {
        "vendor/": "edits inside a submodule: run `codex-review diff` there",
        "nested/": "another repository",
    }
    assert ("vendor", f"Subproject commit {inner.sha('main')}") in added(text)
    assert "HIDDEN" not in text and not search(tree, "HIDDEN").hits


def test_a_link_is_read_as_its_target_name_and_never_followed(repo, tmp_path):
    write(tmp_path, {"outside/private.py": "HIDDEN\n"})
    (repo.path / "link.py").symlink_to("../outside/private.py")
    (repo.path / "dangling.py").symlink_to("nowhere")
    shutil.rmtree(repo.path / "far")
    (repo.path / "far").symlink_to("../outside")
    write(tmp_path, {"outside/kept.py": "HIDDEN\n"})
    repo.git("add", "-N", "far")
    os.mkfifo(repo.path / "pipe")
    _, text = read(repo.path)
    tree = local_tree(repo.path)
    assert {("link.py", "../outside/private.py"), ("dangling.py", "nowhere"), ("far", "../outside")} <= added(text)
    assert "HIDDEN" not in text
    assert tree.lines("link.py") is tree.lines("far/kept.py") is None
    assert not any(path.is_symlink() for path in tree.export().rglob("*"))


def test_a_file_and_a_folder_swap_places(repo):
    shutil.rmtree(repo.path / "far")
    (repo.path / "committed.py").unlink()
    write(repo.path, {"far": "now a file\n", "committed.py/inner.py": "now a folder\n"})
    repo.git("add", "-N", "far")
    assert {"now a file", "now a folder"} <= new_code(read(repo.path, "HEAD")[1])


@pytest.mark.parametrize(
    "command",
    [
        "sparse-checkout set --cone --sparse-index sub",
        "sparse-checkout set --no-cone /* !/far/",
        "update-index --split-index",
        "update-index --index-version 4 --untracked-cache",
        "add --intent-to-add sub/untracked.py",
    ],
)
def test_kinds_of_index(repo, command):
    repo.git(*command.split())
    _, text = read(repo.path)
    tree = local_tree(repo.path)
    assert new_code(text) == EVERYTHING
    assert "far/kept.py" not in paths(text)
    assert tree.lines("far/kept.py") == ["kept"]


@pytest.mark.parametrize("without", ["blob:none", "tree:0"])
def test_a_partial_clone_gets_what_it_lacks_and_is_not_written_to(repo, tmp_path, without):
    repo.commit("feature", {"sub/other.py": "elsewhere\n"})
    repo.commit("main", {"AGENTS.md": "Money is in cents.\n", ".gitattributes": "staged.py linguist-generated\n"})
    repo.commit("third", {"far/kept.py": "x\n"}, start="main~2")
    git(tmp_path, "clone", "-q", f"--filter={without}", repo.path.as_uri(), "clone")
    before = contents(tmp_path / "clone")
    change, text = read(tmp_path / "clone", "origin/main...origin/feature")
    tree = local_tree(tmp_path / "clone", "origin/main...origin/feature")
    assert new_code(text) == {"committed", "unstaged", "untracked", "elsewhere"}
    assert (change.rules, reasons(change)) == ({"AGENTS.md": "Money is in cents."}, {"staged.py": "generated"})
    assert tree.lines("far/kept.py") == ["kept"]
    assert contents(tmp_path / "clone") == before


def test_odd_file_names(repo):
    names = ["a b.py", "-rf.py", ":(top)x.py", "*.py", 'q"uote.py', "tab\t.py", "new\nline.py", "日本.py", "a.lock\n"]
    write(repo.path, {name: f"odd {number}\n" for number, name in enumerate(names)})
    repo.git("add", "-N", "a.lock\n")
    _, text = read(repo.path)
    tree = local_tree(repo.path)
    assert {(name, f"odd {number}") for number, name in enumerate(names)} <= added(text)
    assert sorted(match.path for match in search(tree, "odd ").hits) == sorted(names)
    assert [match.path for match in search(tree, "odd ", "*.py").hits] == ["*.py"]


def test_names_that_are_not_utf8_stay_apart(repo):
    names = [b"caf\xe9.py", b"caf\xe8.py", rb"caf\xe9.py"]
    try:
        write(repo.path, {os.fsdecode(name): f"odd {number}\n" for number, name in enumerate(names)})
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    _, text = read(repo.path)
    tree = local_tree(repo.path)
    assert new_code(text) == EVERYTHING | {"odd 0", "odd 1", "odd 2"}
    assert [tree.lines(m.path) for m in search(tree, "odd ").hits] == [["odd 2"], ["odd 1"], ["odd 0"]]


def test_renames_modes_and_empty_files_send_only_what_changed(repo):
    repo.commit("feature", {"one.py": module("one", 50), "two.py": module("two", 50)})
    (repo.path / "one.py").rename(repo.path / "moved.py")
    (repo.path / "two.py").unlink()
    (repo.path / "staged.py").chmod(0o755)
    write(repo.path, {"edited.py": module("two", 50) + "more\n", "empty.py": "", "blob.dat": "\0", "nul.py": "a\0b\n"})
    change, text = read(repo.path, "HEAD")
    assert added(text) == {("edited.py", "more"), ("nul.py", "ab")}
    assert change.renames == {"one.py": "moved.py", "two.py": "edited.py"}
    assert reasons(change) == dict.fromkeys(["moved.py", "empty.py"], "no changed lines") | {"blob.dat": "binary"}
