"""Finds a repository's pull request template and its review workflows."""

import os
import re

from reviewer.support.text import clip, decode_file
from reviewer.writer.workspace.checkout import Checkout

_MAX_TEMPLATE_CHARACTERS = 20_000
_TEMPLATE_FOLDERS = (".github/", "", "docs/")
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


def find_review_workflows(checkout: Checkout, commit: str) -> set[str]:
    """Returns the paths of the workflows at `commit` that appear to run this action."""
    search = ("grep", "-l", "-z", "-E", "-e", _REVIEW_WORKFLOW_PATTERN, commit, "--", ".github/workflows/")
    names = checkout.git.attempt(*search).stdout.split(b"\0")[:-1]
    return {os.fsdecode(name).removeprefix(f"{commit}:") for name in names}
