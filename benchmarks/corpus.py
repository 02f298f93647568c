"""Reads a corpus of labelled pull requests and rebuilds their code. The file format is in docs/quality.md."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field, ValidationError

_REPRODUCIBLE_GIT_ENV = {
    "GIT_AUTHOR_NAME": "dev", "GIT_AUTHOR_EMAIL": "dev@example.com", "GIT_AUTHOR_DATE": "2026-01-01T00:00:00Z",
    "GIT_COMMITTER_NAME": "dev", "GIT_COMMITTER_EMAIL": "dev@example.com", "GIT_COMMITTER_DATE": "2026-01-01T00:00:00Z",
    "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1",
}  # fmt: skip


class CaseError(Exception):
    """One case could not be measured. The other cases still run, and the report names this one."""


class Label(BaseModel):
    """A known issue in a pull request, with its location if the corpus gives one."""

    text: str
    path: str | None = None
    line_from: int | None = None
    line_to: int | None = None
    side: Literal["left", "right"] | None = None


class Case(BaseModel):
    """One pull request of the corpus, with its known issues."""

    id: str = Field(pattern=r"^\w[\w.-]*$")
    source: str = "unnamed"
    repo: str = Field(pattern=r"^\w[\w-]*/[\w.-]+$")
    base: str = Field(pattern=r"^[0-9a-f]{40}$")
    head: str = Field(pattern=r"^[0-9a-f]{40}$")
    title: str = Field(min_length=1)
    description: str = ""
    labels: list[Label]


class LocalCase(Case):
    """A case whose commits are in a repository on this machine. `repo` is the path of its git directory."""

    repo: str


class Commits(NamedTuple):
    """The two commits of a rebuilt case."""

    base: str
    head: str
    absent: list[str]  # unchanged files whose content the mirror lacks, left out of both


def read(path: Path) -> list[Case]:
    """Reads a corpus file. Raises `ValueError` if it is empty, has an invalid line or repeats an id."""
    cases: dict[str, Case] = {}
    for number, row in enumerate(path.read_bytes().split(b"\n"), 1):
        if not row.strip():
            continue
        try:
            case = Case.model_validate_json(row)
        except ValidationError as invalid:
            first_error = invalid.errors()[0]
            raise ValueError(
                f"{path}:{number}: {'.'.join(map(str, first_error['loc'])) or 'line'}: {first_error['msg']}"
            ) from None
        if case.id in cases:
            raise ValueError(f"{path} repeats the id {case.id}")
        cases[case.id] = case
    if not cases:
        raise ValueError(f"{path} has no cases")
    return list(cases.values())


def rebuild(case: Case, folder: Path, mirror: Path | None) -> Commits:
    """Creates a repository in `folder` with the case's base on `main` and its head on `feature`.

    Only those two trees are copied, and the head's message is the case's title and description. A reviewer therefore
    cannot find a later fix or any other commit message.
    """
    folder.mkdir(parents=True, exist_ok=True)
    if isinstance(case, LocalCase):
        repository = contextlib.nullcontext(Path(case.repo))
    else:
        repository = _source_repository(case.repo, [case.base, case.head], mirror)
    with tempfile.TemporaryDirectory() as scratch, repository as source:
        env = _REPRODUCIBLE_GIT_ENV | {"GIT_INDEX_FILE": f"{scratch}/index"}
        env["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = str(source.resolve() / "objects")

        def git(*args: str, stdin: str = "") -> str:
            return run_git(folder, env, *args, stdin=stdin).removesuffix("\n")

        def absent_from(commit: str) -> dict[str, str]:
            listed = git("rev-list", "--objects", "--missing=print", "--quiet", f"{commit}^{{tree}}")
            missing = set(listed.replace("?", "").split())
            paths = {}
            for entry in git("ls-tree", "-r", "-z", commit).split("\0")[:-1]:
                details, path = entry.split("\t", 1)
                if (blob := details.split()[-1]) in missing:
                    paths[path] = blob
            return paths

        def copy(commit: str, branch: str, message: str, *parent: str) -> str:
            git("read-tree", commit)
            git("update-index", "--force-remove", "--", *absent)
            new_commit = git("commit-tree", git("write-tree"), *parent, stdin=message)
            git("update-ref", f"refs/heads/{branch}", new_commit)
            return new_commit

        git("init", "-q", "--template=", "-b", "main")
        absent = absent_from(case.base)
        if changed := absent.items() ^ absent_from(case.head).items():
            raise CaseError(f"the mirror lacks {min(changed)[0]}, which the pull request changes")
        base = copy(case.base, "main", "Base")
        head = copy(case.head, "feature", f"{case.title}\n\n{case.description}".strip(), "-p", base)
        git("pack-objects", "-q", "--revs", "--window=0", ".git/objects/pack/pack", stdin=f"{head}\n")
    return Commits(base, head, sorted(absent))


def read_files(repo: str, commit: str, paths: Sequence[str], mirror: Path | None) -> dict[str, str]:
    """Returns the text of files at a commit, by path. Git checks what it receives against the commit's id."""
    with _source_repository(repo, [commit], mirror) as source:
        return {path: run_git(source, {"GIT_DIR": "."}, "cat-file", "blob", f"{commit}:{path}") for path in paths}


@contextlib.contextmanager
def _source_repository(repo: str, commits: Sequence[str], mirror: Path | None) -> Iterator[Path]:
    """Yields a bare repository that contains the commits: the mirror's, or a temporary one fetched from GitHub."""
    if mirror:
        source = mirror / repo.replace("/", "+") / "repo"
        if not (source / "objects").is_dir():
            raise CaseError(f"{source} is not a bare repository")
        yield source
        return
    url = f"{os.environ.get('GITHUB_SERVER_URL', 'https://github.com')}/{repo}"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run_git(folder, {}, "init", "-q", "--bare")
        run_git(folder, {"GIT_TERMINAL_PROMPT": "0"}, "fetch", "-q", "--depth=1", "--no-tags", url, *commits)
        yield folder


def run_git(folder: Path, env: Mapping[str, str], *args: str, stdin: str = "") -> str:
    """Runs git in a folder and returns its output. Raises `CaseError` if git fails."""
    # A git hook's variables would point every command at the user's own repository.
    hook_variables = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")
    env = {name: value for name, value in os.environ.items() if name not in hook_variables} | dict(env)
    process = subprocess.run(["git", *args], cwd=folder, env=env, input=stdin.encode(), capture_output=True)
    if process.returncode:
        raise CaseError(f"git {args[0]}: {' '.join(process.stderr.decode(errors='replace').split())[-300:]}")
    return os.fsdecode(process.stdout)
