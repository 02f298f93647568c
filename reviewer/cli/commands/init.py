"""The `init` command writes the workflow with an example policy, the Claude Code skill, or both."""

import json
import re
from importlib.metadata import distribution
from pathlib import Path

from reviewer.cli.screen import Screen
from reviewer.cli.session import CommandSession
from reviewer.config.policy import POLICY_FILE
from reviewer.git.repository import Repository
from reviewer.support.errors import UsageError
from reviewer.support.retry import Deadline

_TEMPLATES = Path(__file__).parent.parent / "templates"
_WORKFLOW_FILE = ".github/workflows/codex-review.yml"
_SKILL_FILE = ".claude/skills/codex-review/SKILL.md"
_ACTION_PLACEHOLDER = "<OWNER>/<REPO>@<COMMIT>"
_GIT_SECONDS = 60
# The template is the README's workflow word for word, so it cannot hold placeholders for these.
_EDITS_FOR_REQUIRED_STATUS = {
    "  workflow_dispatch:\n": "  merge_group:\n  workflow_dispatch:\n",
    "issues: write }": "issues: write, statuses: write }",
    "|| inputs.pr_number }}-": "|| inputs.pr_number ||\n        github.event.merge_group.head_sha }}-",
}


def run(session: CommandSession) -> int:
    """Writes the requested files that do not exist yet, and prints what the user has to do next."""
    args = session.args
    screen = session.screen
    root = Repository(Path.cwd(), Deadline(_GIT_SECONDS)).root
    action = (args.action or "").strip()
    if action and not re.fullmatch(r"\w[\w.-]*/[\w./-]+@[\w./+-]+", action, re.ASCII):
        raise UsageError("--action must have the form OWNER/REPO@REF, where REF is a commit or a tag.")

    if args.skill:
        _create_file(screen, root, _SKILL_FILE, _read_template("skill.md"))
    wants_workflow = action or args.required or not args.skill
    if wants_workflow:
        action = action or _find_install_source() or _ACTION_PLACEHOLDER
        _create_workflow(screen, root, action=action, required=args.required)
        if _create_file(screen, root, POLICY_FILE, _read_template("policy.toml")):
            screen.write("  This optional policy file has every setting commented out.\n")
            screen.write("  Changes to it take effect once they are on the default branch.\n")
    return 0


def render_workflow(action: str, *, required: bool) -> str:
    """Returns the workflow's text. With `required`, the action may set a commit status, also in a merge queue."""
    text = _read_template("workflow.yml")
    if required:
        for original, replacement in _EDITS_FOR_REQUIRED_STATUS.items():
            text = text.replace(original, replacement)
    return text.replace(_ACTION_PLACEHOLDER, action)


def _create_workflow(screen: Screen, root: Path, *, action: str, required: bool) -> None:
    steps = []
    if _create_file(screen, root, _WORKFLOW_FILE, render_workflow(action, required=required)):
        if action == _ACTION_PLACEHOLDER:
            steps.append(f"Replace the placeholder {action} with this action's GitHub repository and commit.")
        steps.append("Add the repository secret OPENAI_API_KEY (Settings > Secrets and variables > Actions).")
        steps.append("Commit the workflow and push it.")
        if required:
            steps.append("Require the status check `codex-review` in the branch's protection rule or ruleset.")
    elif required:
        steps.append("To require the review, the workflow needs the `merge_group` event and `statuses: write`.")
    for step in steps:
        screen.write(f"  - {step}\n")


def _read_template(name: str) -> str:
    return (_TEMPLATES / name).read_text(encoding="utf-8")


def _find_install_source() -> str | None:
    """Returns OWNER/REPO@COMMIT if this program was installed from a GitHub URL."""
    source = json.loads(distribution("codex-pr-reviewer").read_text("direct_url.json") or "{}")
    url = re.fullmatch(r"\w+://(?:[^@/]+@)?github\.com/([\w.-]+/[\w.-]+?)(?:\.git)?/?", source.get("url", ""))
    commit = source.get("vcs_info", {}).get("commit_id")
    if url and commit:
        return f"{url[1]}@{commit}"
    return None


def _create_file(screen: Screen, root: Path, path: str, text: str) -> bool:
    """Writes a new file and says so. Returns False if the file already exists."""
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    try:
        with (root / path).open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        screen.write(f"{path} already exists and was not changed.\n")
        return False
    screen.write(f"Wrote {path}.\n")
    return True
