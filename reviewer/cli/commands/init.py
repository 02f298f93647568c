"""`init`: writes the workflow and the policy, or the skill, and never over an existing file."""

import json
import re
from importlib.metadata import distribution
from pathlib import Path

from reviewer.cli.session import Session
from reviewer.cli.workflow import PLACEHOLDER, workflow_text
from reviewer.core.errors import UsageError
from reviewer.core.policy import POLICY_FILE
from reviewer.git.local import Repository
from reviewer.retry import Deadline


def init(session: Session) -> int:
    root, given = Repository(Path.cwd(), Deadline(60)).root, (session.args.action or "").strip()
    if given and not re.fullmatch(r"\w[\w.-]*/[\w./-]+@[\w./+-]+", given, re.ASCII):
        raise UsageError("--action takes OWNER/REPO@REF, with a commit or a tag as REF.")
    if session.args.skill:
        _create(session, root, ".claude/skills/codex-review/SKILL.md", _template("skill.md"))
    if given or session.args.required or not session.args.skill:
        _set_up_the_action(session, root, given or _installed_from() or PLACEHOLDER)
    return 0


def _set_up_the_action(session: Session, root: Path, action: str) -> None:
    workflow = workflow_text(action, session.args.required)
    if _create(session, root, ".github/workflows/codex-review.yml", workflow):
        if action == PLACEHOLDER:
            session.screen.write(f"Replace the placeholder {action} in it with where this action lives on GitHub.\n")
        session.screen.write("Add the repository secret OPENAI_API_KEY, then commit the file.\n")
        if session.args.required:
            session.screen.write("Then require the status `codex-review` in the branch's protection or ruleset.\n")
    elif session.args.required:
        session.screen.write("For a required review it needs the event `merge_group` and `statuses: write`.\n")
    if _create(session, root, POLICY_FILE, _template("policy.toml")):
        session.screen.write("It is the team's policy, all commented out. It holds once it is on the default branch.\n")


def _template(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _installed_from() -> str | None:
    source = json.loads(distribution("codex-pr-reviewer").read_text("direct_url.json") or "{}")
    url = re.fullmatch(r"\w+://(?:[^@/]+@)?github\.com/([\w.-]+/[\w.-]+?)(?:\.git)?/?", source.get("url", ""))
    commit = source.get("vcs_info", {}).get("commit_id")
    if url and commit:
        return f"{url[1]}@{commit}"
    return None


def _create(session: Session, root: Path, path: str, text: str) -> bool:
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    try:
        with (root / path).open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        session.screen.write(f"{path} already exists, and was left as it is.\n")
        return False
    session.screen.write(f"Wrote {path}.\n")
    return True
