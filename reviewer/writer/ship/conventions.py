"""Finds a repository's pull request template and its review workflows."""

import re

from reviewer.github import shipping
from reviewer.github.repository import RepositoryApi
from reviewer.support.text import clip, decode_file
from reviewer.writer.workspace.checkout import Checkout

_MAX_TEMPLATE_CHARACTERS = 20_000
_TEMPLATE_FOLDERS = (".github/", "", "docs/")
_WORKFLOWS = ".github/workflows/"
# The action may be used under any name, but a workflow that uses it contains one of these.
_REVIEW_WORKFLOW_PATTERN = r"^[^#]*(codex-review|codex-pr-reviewer|openai_api_key *: *\$\{\{)"


def read_pull_template(checkout: Checkout, commit: str) -> str:
    """Returns the pull request template at `commit`, or "" if there is none or several to choose from."""
    paths = sorted(checkout.list_paths("ls-tree", "-r", "-z", "--name-only", commit))
    for name in (r"pull_request_template(\.\w+)?", r"pull_request_template/[^/]+\.md"):
        for folder in _TEMPLATE_FOLDERS:
            pattern = re.compile(re.escape(folder) + name, re.IGNORECASE)
            found = [path for path in paths if pattern.fullmatch(path)]
            if len(found) == 1:
                text = decode_file(checkout.git("cat-file", "blob", f"{commit}:{found[0]}"))
                return clip(text.replace("\r\n", "\n"), _MAX_TEMPLATE_CHARACTERS)
    return ""


def has_review_workflow(checkout: Checkout, commit: str) -> bool:
    """Returns True if a workflow at `commit` appears to run this action."""
    search = ("grep", "-l", "-E", "-e", _REVIEW_WORKFLOW_PATTERN, commit, "--", _WORKFLOWS)
    return bool(checkout.git.attempt(*search).stdout)


def is_review_workflow(repo: RepositoryApi, commit: str, path: str) -> bool:
    """Returns True if the file at `commit` is a workflow that appears to run this action."""
    if not path.startswith(_WORKFLOWS):
        return False
    lines = shipping.read_text_file(repo, commit, path).split("\n")
    return any(re.match(_REVIEW_WORKFLOW_PATTERN, line) for line in lines)
