"""A world for tests that run the action many times: it starts by `launcher.py`, and hardly waits before a retry."""

import atexit
import functools
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.standins import BOT, World, message

LAUNCHER = str(Path(__file__).with_name("launcher.py"))


@functools.cache
def _address():
    folder = tempfile.TemporaryDirectory()  # a socket's path must be short
    address = f"{folder.name}/socket"
    server = subprocess.Popen(
        [sys.executable, "-I", LAUNCHER, "serve", address], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    atexit.register(folder.cleanup)
    atexit.register(server.communicate)
    assert server.stdout.readline() == b"ready\n"
    return address


class QuickWorld(World):
    def __init__(self, root):
        super().__init__(root)
        self.constants = {"reviewer.retry.FIRST_WAIT_SECONDS": 0.001}

    def start_action(self, event=None, name="pull_request", **inputs):
        env = self.action_env(event, name, **{"json_path": self.root / "result.json"} | inputs)
        command = [sys.executable, "-IS", LAUNCHER, "run", _address(), json.dumps(self.constants), "action"]
        return self.start(command, env, env["GITHUB_WORKSPACE"])

    def sync(self, files=None, *flags, **inputs):
        """A push, or with no `files` whatever moved the branch, and its run. The model's calls are this run's."""
        if files is not None:
            self.push(files, *flags)
        self.model.calls.clear()
        return self.action(self.event("synchronize"), **inputs)

    @property
    def result(self):
        """The last run's JSON."""
        return json.loads((self.root / "result.json").read_text())

    @property
    def states(self):
        return sorted((finding["title"], finding["state"]) for finding in self.result["findings"])

    @property
    def replies(self):
        return [c for c in self.hub.review_comments if c.get("in_reply_to_id") and c["user"]["login"] == BOT]

    @property
    def files_read(self):
        return sorted(set(re.findall(r"(?m)^File: (\S+) \(", self.model.prompts())))


def answer(**fields):
    """For `Model.script`: the model's whole answer."""
    return {"output": [message(json.dumps(fields))]}


def is_write(request):
    return request.method != "GET" and not re.search("graphql|git-upload-pack", request.path)
