"""The test environment: one repository, one pull request and one model, and ways to run the product on them."""

import atexit
import functools
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from . import faults
from .github import ACTION_TOKEN, AUTHOR, AUTHOR_TOKEN, BOT, NAME, NUMBER
from .github_server import FakeGitHub
from .job import Job
from .model import KEY, FakeModel
from .repo import Repo

PROGRAM = str(Path(sys.executable).with_name("codex-review"))
LAUNCHER = str(Path(__file__).parents[1] / "launcher.py")
LABEL = "reviewed_by_codex"
BUG = "    return day == FRIDAY and hour > CUTOFF_HOUR"
DEPLOY = "FRIDAY = 4\nCUTOFF_HOUR = 15\n\n\ndef is_blocked(day, hour):\n    if day > FRIDAY:\n        return True\n{}\n"


def module(name, lines):
    """Python source in which every line is unique."""
    return "".join(f"{name}_value_{line} = compute({line}, 'entry {line} of {name}')\n" for line in range(1, lines + 1))


def visible_text(markdown):
    """What a reader sees: no hidden markers. Code spans and escaped characters cannot open one."""
    return re.sub(r"(?s)((`+).*?\2|\\.)|<!--.*?-->", lambda match: match[1] or "", markdown)


@functools.cache
def _launcher_address():
    folder = tempfile.TemporaryDirectory()  # a socket's path must be short
    address = f"{folder.name}/socket"
    server = subprocess.Popen(
        [sys.executable, "-I", LAUNCHER, "serve", address],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={"LANG": "C.UTF-8", "PATH": os.environ["PATH"]},
    )
    atexit.register(folder.cleanup)
    atexit.register(server.communicate)
    assert server.stdout.readline() == b"ready\n"
    return address


class World:
    """A repository, a fake GitHub and a fake model, with methods that run the action or the command line.

    The product starts through `launcher.py`, with `constants` replaced so that it hardly waits before a retry.
    Set `forks` to False for the real console script: in tests of start-up, of terminals and of being killed.
    """

    forks = True

    def __init__(self, root):
        self.root, self.repo, self.jobs = root, Repo(root / "origin"), []
        self.github, self.model = FakeGitHub(self.repo), FakeModel()
        self.constants = {"reviewer.support.retry.FIRST_WAIT_SECONDS": 0.001}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.github.on_push = lambda: None
        for job in self.jobs:
            job.stop()
        self.github.server.close()
        self.model.server.close()
        if self.github.unknown:
            print("unknown to the stand-in:", self.github.unknown)

    def open_pull(self, before, after):
        self.repo.commit(self.github.base, before)
        return self.push(after)

    def push(self, files, *flags):
        """Commits on the pull request's branch. The first commit opens it."""
        sha = self.repo.commit(self.github.branch, files, *flags, start=self.github.base)
        self.github.opened = True
        return sha

    def open_buggy_pull(self, before=None, after=None):
        """The usual pull request: line 8 of deploy.py has `>` where the description asks for `>=`."""
        self.github.body = "Block deploys from 15:00 sharp on Fridays."
        self.model.plant("deploy.py", 8, BUG)
        before = {"deploy.py": DEPLOY.format("    return False"), **(before or {})}
        return self.open_pull(before, {"deploy.py": DEPLOY.format(BUG), **(after or {})})

    def clone(self, branch="main"):
        """The author's own checkout, able to commit and push."""
        path = Path(tempfile.mkdtemp(dir=self.root))
        helper = f"!f() {{ echo username={AUTHOR}; echo password={AUTHOR_TOKEN}; }}; f"
        settings = (f"credential.helper={helper}", f"user.name={AUTHOR}", "user.email=dev@example.com")
        self.repo.git(
            "clone", "-q", "-b", branch, *(f"--config={s}" for s in settings), f"{self.github.html}.git", path
        )
        return path

    def event(self, action="opened"):
        pull = self.github.pull()
        about = {"number": NUMBER, "pull_request": pull, "repository": self.github.repository()}
        return {"action": action, "sender": pull["user"]} | about

    def comment_event(self, body="/codex-review", login=AUTHOR):
        """Posts a comment, and returns the payload of its `issue_comment` event."""
        comment = self.github.comment(login, body)
        about = {"issue": self.github.issue(NUMBER), "comment": comment, "repository": self.github.repository()}
        return {"action": "created", "sender": comment["user"]} | about

    def action_env(self, event=None, name="pull_request", attempt=1, **inputs):
        """The environment of one job. Its workspace is no checkout, and holds modules that must never be imported."""
        job = Path(tempfile.mkdtemp(dir=self.root))
        (job / "workspace").mkdir()
        for trap in ("json.py", "openai.py", "reviewer.py"):
            (job / "workspace" / trap).write_text("raise SystemExit('imported from the workspace')")
        (job / "event.json").write_text(json.dumps(self.event() if event is None else event))
        (job / "output").touch()
        (job / "summary").touch()
        inputs = {"openai_api_key": KEY, "github_token": ACTION_TOKEN, "base_url": self.model.url} | inputs
        return self._base_env(job) | {f"INPUT_{key.upper()}": str(value) for key, value in inputs.items()} | {
            "CI": "true", "GITHUB_ACTIONS": "true", "GITHUB_REPOSITORY": NAME, "GITHUB_SHA": "f" * 40,
            "GITHUB_EVENT_NAME": name, "GITHUB_EVENT_PATH": f"{job}/event.json",
            "GITHUB_RUN_ID": "4242", "GITHUB_RUN_ATTEMPT": str(attempt), "GITHUB_WORKSPACE": f"{job}/workspace",
            "GITHUB_OUTPUT": f"{job}/output", "GITHUB_STEP_SUMMARY": f"{job}/summary",
        }  # fmt: skip

    def cli_env(self, key=KEY):
        return self._base_env(self.root) | {"GITHUB_TOKEN": AUTHOR_TOKEN} | ({"OPENAI_API_KEY": key} if key else {})

    def _base_env(self, home):
        site = self.github.server.url
        return {
            "PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8", "OPENAI_BASE_URL": self.model.url,
            "GITHUB_SERVER_URL": site, "GITHUB_API_URL": self.github.api, "GITHUB_GRAPHQL_URL": f"{site}/api/graphql",
        }  # fmt: skip

    def start(self, command, env, cwd, stdin=""):
        """A running `Popen`; its `finish()` gives the `Run`. It is killed when the world closes."""
        job = Job(command, env, cwd, self.root, stdin)
        self.jobs.append(job)
        return job

    @property
    def program(self):
        if not self.forks:
            return [PROGRAM]
        return [sys.executable, "-IS", LAUNCHER, "run", _launcher_address(), json.dumps(self.constants)]

    def start_action(self, event=None, name="pull_request", **inputs):
        env = self.action_env(event, name, **{"json_path": self.root / "result.json"} | inputs)
        return self.start([*self.program, "action"], env, env["GITHUB_WORKSPACE"])

    def start_cli(self, *args, cwd=None, key=KEY, env=None, stdin=""):
        command = [*self.program, *map(str, args)]
        return self.start(command, self.cli_env(key) | (env or {}), cwd or self.repo.path, stdin)

    def run(self, command, env, cwd):
        return self.start(command, env, cwd).finish()

    def action(self, event=None, name="pull_request", **inputs):
        return self.start_action(event, name, **inputs).finish()

    def cli(self, *args, **options):
        return self.start_cli(*args, **options).finish()

    def sync(self, files=None, *flags, **inputs):
        """A push, or with no `files` whatever moved the branch, and its run. The model's calls are this run's."""
        if files is not None:
            self.push(files, *flags)
        self.model.calls.clear()
        return self.action(self.event("synchronize"), **inputs)

    def run_command(self, command="/codex-review", **inputs):
        """A comment, and its run. The model's calls are this run's."""
        self.model.calls.clear()
        return self.action(self.comment_event(command), "issue_comment", **inputs)

    def reply_event(self, body, login=AUTHOR, thread=0):
        """Posts a reply to a finding, and returns the payload of its `pull_request_review_comment` event."""
        comment = self.github.reply_to(login, self.inline[thread], body)
        return self.event("created") | {"comment": comment, "sender": comment["user"]}

    def run_reply(self, body, login=AUTHOR, thread=0, **inputs):
        """A reply to a finding, and its run. The model's calls are this run's."""
        self.model.calls.clear()
        return self.action(self.reply_event(body, login, thread), "pull_request_review_comment", **inputs)

    def status(self, commit=None, context="codex-review"):
        """The latest state of the commit status."""
        states = [
            s["state"]
            for s in self.github.statuses
            if (s["sha"], s["context"]) == (commit or self.github.head, context)
        ]
        return states[-1] if states else None

    def findings(self, *flags):
        """What `codex-review findings` lists, by title."""
        listed = json.loads(self.cli("findings", self.pull_url, "--format", "json", *flags).stdout)["findings"]
        by_title = {finding["title"]: finding for finding in listed}
        assert len(by_title) == len(listed), "two findings have one title"
        return by_title

    def gate(self, severity="high"):
        """0 if the pull request passes, 1 if a finding blocks it, 3 if its head lacks a complete review."""
        return self.cli("findings", self.pull_url, "--fail-on", severity).code

    def during_model_call(self, act):
        """Calls `act` once, while the next request to the model waits. Returns a list that will hold its result."""
        results = []
        self.model.inject(faults.call(lambda _: results.append(act())))
        return results

    def break_git(self):
        """Nothing can be fetched until `clear_faults`."""
        self.github.inject(faults.status(500), path="/info/refs", times=float("inf"))

    def clear_faults(self):
        """Ends every injected fault."""
        self.github.server.injections.clear()
        self.model.server.injections.clear()

    @property
    def result(self):
        """The JSON of the action's last run."""
        return json.loads((self.root / "result.json").read_text())

    @property
    def states(self):
        return sorted((finding["title"], finding["state"]) for finding in self.result["findings"])

    @property
    def replies(self):
        return [comment for comment in _by_bot(self.github.review_comments) if comment.get("in_reply_to_id")]

    @property
    def files_read(self):
        return sorted(set(re.findall(r"(?m)^File: (\S+) \(", self.model.prompts())))

    @property
    def pull_url(self):
        return f"{self.github.html}/pull/{NUMBER}"

    @property
    def labelled(self):
        return LABEL in self.github.labels

    @property
    def reviews(self):
        return [review for review in _by_bot(self.github.reviews) if review["body"]]

    @property
    def inline(self):
        return [comment for comment in _by_bot(self.github.review_comments) if not comment.get("in_reply_to_id")]

    @property
    def places(self):
        return sorted((comment["path"], comment["line"]) for comment in self.inline)

    @property
    def bot_comments(self):
        return _by_bot(self.github.comments)

    @property
    def posted(self):
        return "\n\n".join(visible_text(item["body"]) for item in (*self.reviews, *self.inline, *self.bot_comments))


def _by_bot(items):
    return [item for item in items if item["user"] and item["user"]["login"] == BOT]
