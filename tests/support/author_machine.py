"""The pull request author's machine, for the tests of `fix`, `ship` and `loop`."""

import json
import re
import subprocess
import sys
from pathlib import Path

from tests.support.docs import ROOT
from tests.support.fakes import AUTHOR, BUG, DEPLOY, Reply
from tests.support.fakes.model import FINDING_ID
from tests.support.fakes.repo import GIT_ENV
from tests.support.fakes.schemas import fill
from tests.support.fakes.server import Server
from tests.support.programs import AgentTurn

ISSUE, BRANCH = 3, "codex-review/issue-3"
TITLE, TASK = "Freeze deploys on Fridays", "Block deploys from 15:00 sharp on Fridays."
RIGHT = BUG.replace(">", ">=")
START, DRAFT, FINAL = (DEPLOY.format(line) for line in ("    return False", BUG, RIGHT))
BOUNDARY, UNTESTED = "Boundary is off by one", "No test covers holidays"
REASON = "Holidays are not part of the issue."
FIX_SUBJECT = "Block the cutoff hour too"
WORKFLOW = ".github/workflows/ci.yml"
WORKFLOW_TEXT = (ROOT / "reviewer/cli/templates/workflow.yml").read_text()
CONVERSATION = "7d3c1b1e-52a4-4c0e-9a57-0d6f3f0c2a11"
SHIP = ("ship", ISSUE, "--merge", "--timeout-minutes", "1")

# The real `claude` takes seconds to start. This one hands its input to the test, and prints what comes back.
_CLAUDE = """#!{python} -IS
import http.client, json, os, sys
if "status" in sys.argv:
    sys.exit(print('{{"loggedIn": true, "apiProvider": "firstParty", "authMethod": "claude.ai"}}'))
server = http.client.HTTPConnection("127.0.0.1", {port})
server.request("POST", "/", json.dumps([sys.stdin.read(), dict(os.environ), os.getcwd(), sys.argv]))
print(server.getresponse().read().decode())
"""


def findings_in(text):
    """Returns the id of each finding that a prompt shows, by title."""
    # Earlier releases, which `samples/capture.py` runs, put the finding's place between its id and its title.
    return {title: id_ for id_, title in re.findall(r"(?m)^(F-[0-9a-f]{8})(?: at .*?\))?: (.*)$", text)}


def fix_turn(text, edits, outcomes, **more):
    """Returns a fix turn. `outcomes` maps a finding's title to "fixed", or to the reason for skipping it."""
    answers = [
        {"id": id_, "outcome": "fixed" if outcomes[title] == "fixed" else "skipped", "reason": outcomes[title]}
        for title, id_ in findings_in(text).items()
        if title in outcomes
    ]
    return AgentTurn(
        {"summary": "Went through the findings.", "subject": FIX_SUBJECT, "answers": answers} | more, edits
    )


def turn_kind(text):
    return (
        "repair"
        if "<check-" in text
        else "fix"
        if re.search("<(finding|failed-job|review-comment)-", text)
        else "implement"
    )


def states_by_round(report):
    """Returns, for each round of a report, the state of each finding by title."""
    return [{finding["title"]: finding["state"] for finding in round_["findings"]} for round_ in report["rounds"]]


class AuthorMachine:
    """A checkout with a scripted coding agent, connected to a fake GitHub that reviews every push.

    By default the first draft has `>` for `>=`. The agent fixes that, and skips a second finding.
    """

    def __init__(self, world):
        self.world, self.github, self.env, self.path, self.job = world, world.github, {}, None, None
        self.scripts = {
            "implement": lambda text: AgentTurn(
                {"summary": "Added the freeze.", "subject": TITLE}, {"deploy.py": DRAFT}
            ),
            "fix": lambda text: fix_turn(text, {"deploy.py": FINAL}, {BOUNDARY: "fixed", UNTESTED: REASON}),
            "repair": lambda text: AgentTurn({"summary": "Found no cause."}),
        }
        self.turns, self.inputs, self.writer_env = [], [], {}
        self.resumed = []  # for each turn, whether it continued the conversation
        self.copy, self.shown = None, {}  # the folder of the writer's latest turn, and the files that it found there
        self._server = Server(self._write)
        program = world.root / "bin" / "claude"
        program.parent.mkdir()
        program.write_text(_CLAUDE.format(python=sys.executable, port=self._server.server_port))
        program.chmod(0o755)
        self.env["PATH"] = f"{program.parent}:{GIT_ENV['PATH']}"
        world.repo.commit("main", {"deploy.py": START})
        world.github.issues[ISSUE] = {"title": TITLE, "body": TASK}
        world.github.on_push = self.review
        world.model.verdict = lambda call: "refuted" if BOUNDARY in call.text and RIGHT in call.text else "confirmed"
        world.model.verdicts[UNTESTED] = "confirmed"
        self.plant()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.close()

    def plant(self, boundary="high", untested="low"):
        """Sets the severities of the model's two findings, one on a line and one in the summary. None omits one."""
        self.world.model.findings.clear()
        if boundary:
            self.world.model.plant("deploy.py", 8, BUG, BOUNDARY, severity=boundary)
        if untested:
            self.world.model.plant("test_deploy.py", None, None, UNTESTED, BUG, severity=untested, category="tests")

    def review(self):
        if self.github.opened:
            self.world.action()

    def play(self, text):
        text = text[text.rindex("<task-") :]  # a real program also sends the earlier turns
        self.turns.append(turn_kind(text))
        self.inputs.append(text)
        return self.scripts[self.turns[-1]](text)

    def script(self, prompt):
        """For the real programs' models, in any role. The reviewer finds the first planted fault."""
        if prompt.kind == "write":
            return self.play(prompt.text)
        is_mended = RIGHT in prompt.text
        if prompt.kind == "judge":
            verdict = {"verdict": "refuted" if is_mended else "confirmed", "worth": 90}
            return {"verdicts": [{"id": id_} | verdict for id_ in set(FINDING_ID.findall(prompt.text))]}
        return {"findings": [] if is_mended else [self.world.model.findings[0][1]]}

    def _write(self, request):
        text, self.writer_env, folder, arguments = request.json
        self.copy = Path(folder)
        self.resumed.append(f"--resume={CONVERSATION}" in arguments)
        file = next(word.partition("=")[2] for word in arguments if word.startswith("--append-system-prompt-file="))
        self.instructions = Path(file).read_text()
        self.shown = {str(f.relative_to(folder)): f.read_bytes() for f in self.copy.rglob("*") if f.is_file()}
        play = self.play(text)
        self.write(play.edits, self.copy)
        schema = next(json.loads(word.partition("=")[2]) for word in arguments if word.startswith("--json-schema="))
        counts = {"inputTokens": 100, "cacheReadInputTokens": 0, "cacheCreationInputTokens": 0, "outputTokens": 20}
        unsaid = {"subject": "", "body": "", "description": ""}
        answer = None if isinstance(play.answer, str) else fill(schema, unsaid | play.answer)
        turns = len(self.resumed) - max(number for number, resumed in enumerate(self.resumed) if not resumed)
        totals = {name: amount * turns for name, amount in counts.items()}  # of the whole conversation
        result = {"type": "result", "session_id": CONVERSATION, "modelUsage": {"opus": totals}}
        return Reply(200, result | {"structured_output": answer})

    def script_fix(self, edits, outcomes, **more):
        self.scripts["fix"] = lambda text: fix_turn(text, edits, outcomes, **more)

    def script_implementation(self, edits, **more):
        self.scripts["implement"] = lambda text: AgentTurn(
            {"summary": "Added the freeze.", "subject": TITLE} | more, edits
        )

    def during(self, turn, act):
        """Calls `act` in the writer's next turn of this kind, before its edits."""
        usual = self.scripts[turn]

        def play(text):
            self.scripts[turn] = usual
            act()
            return usual(text)

        self.scripts[turn] = play

    def clone(self, branch="main"):
        self.path = self.world.clone(branch)

    def git(self, *args):
        env = GIT_ENV | {"HOME": str(self.world.root)}
        done = subprocess.run(["git", *args], cwd=self.path, env=env, check=True, capture_output=True, text=True)
        return done.stdout.strip()

    def write(self, files, folder=None):
        """In the checkout, unless a folder is given. None deletes a file."""
        for name, text in files.items():
            file = (folder or self.path) / name
            if text is None:
                file.unlink()
            else:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(text if isinstance(text, bytes) else text.encode())

    def read(self, name):
        return (self.path / name).read_text()

    def commit(self, files):
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "-m", "By hand")

    def hook(self, name, script):
        self.write({f".git/hooks/{name}": f"#!/bin/sh\n{script}\n"})
        (self.path / ".git/hooks" / name).chmod(0o755)

    def run(self, *args):
        self.job = self.world.start_cli(*args, cwd=self.path, env=self.env)
        return self.job.finish()

    def report(self, *args, code=0):
        run = self.run(*args, "--format", "json")
        assert run.code == code, run.stdout[:600] + run.stderr
        return json.loads(run.stdout)

    def ship(self, *flags, code=0):
        return self.report(*SHIP, *flags, code=code)

    def merge_blocker(self, *flags):
        """Runs `ship --merge`, checks that it did not try to merge, and returns its reason."""
        report = self.ship(*flags, code=1)
        assert (report["status"], report["merged"]) == ("stopped", False)
        assert not any(request.path.endswith("/merge") for request in self.github.server.requests)
        return report["message"]

    def on_github(self, branch, path="deploy.py"):
        return self.world.repo.git("show", f"{branch}:{path}", check=False).decode()

    def files_on_github(self, branch):
        return self.world.repo.git("ls-tree", "-r", "-z", "--name-only", branch).decode().split("\0")[:-1]

    def messages_on_github(self, branch):
        """Newest first."""
        return self.world.repo.git("log", "-z", "--format=%B", branch).decode().split("\0")[:-1]

    @property
    def answers(self):
        """What the author's account has posted: in threads, then in comments."""
        return [
            c["body"] for c in (*self.github.review_comments, *self.github.comments) if c["user"]["login"] == AUTHOR
        ]
