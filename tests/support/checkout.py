"""Helpers that set up a local git checkout and read its changes."""

import subprocess

from reviewer.config.settings import Settings
from reviewer.review.preparation import first_requests
from tests.support.fakes.repo import Repo
from tests.support.local_review import added, change_and_tree


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def git(folder, *args):
    return subprocess.run(["git", *map(str, args)], cwd=folder, check=True, capture_output=True).stdout.decode()


def contents(folder):
    return {path: path.is_file() and (path.stat().st_mode, path.read_bytes()) for path in folder.rglob("*")}


def read(folder, *args, **options):
    """The change and the text of its requests. The work tree, index and objects stay as they are, byte for byte."""
    common = (folder / git(folder, "rev-parse", "--git-common-dir").strip()).resolve()
    before = contents(folder), contents(common)
    change, tree = change_and_tree(folder, *args, **options)
    text = "\n".join(request.instructions + request.input for request in first_requests(change, tree, Settings()))
    assert (contents(folder), contents(common)) == before
    return change, text


def new_code(text):
    return {code for _, code in added(text)}


def without_memory(files):
    """`contents`, but for what `diff` remembers."""
    return {path: content for path, content in files.items() if ".git/codex-review" not in str(path)}


EVERYTHING = {"committed", "staged", "unstaged", "untracked"}


def repo_with_local_changes(folder):
    """On `feature`, with one committed, staged, unstaged and untracked file each. `main` has moved on."""
    repo = Repo(folder)
    repo.commit("main", {"sub/unstaged.py": "old\n", "far/kept.py": "kept\n", ".gitignore": "*.local\nbuild/\n"})
    repo.commit("feature", {"committed.py": "committed\n"})
    repo.commit("main", {"later.py": "later\n"})
    repo.git("switch", "-q", "feature")
    write(repo.path, {"staged.py": "staged\n", "sub/unstaged.py": "unstaged\n", "sub/untracked.py": "untracked\n"})
    repo.git("add", "staged.py")
    return repo
