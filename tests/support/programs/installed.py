"""Runs the real programs in `.tools`, each with a temporary home and only a loopback server to talk to."""

import base64
import contextlib
import http.client
import json
import os
import shlex
import socket
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.fakes.server import Reply, Server

from .models import ClaudeModel, CodexModel

TOOLS = Path(__file__).resolve().parents[3] / ".tools"
YEAR_2100 = 4_102_444_800
CLAUDE_TOKEN = "sk-ant-oat01-standin-subscription"
# So small a model never stops by itself: this favours the token `",` and forbids the three that end in `},`.
BE_BRIEF = [[1002, 6], [6663, -100], [7950, -100], [24885, -100]]


def _unsigned_jwt(claims):
    parts = (base64.urlsafe_b64encode(json.dumps(part).encode()) for part in ({"alg": "none"}, claims))
    return ".".join(part.decode().rstrip("=") for part in parts) + ".none"


CHATGPT_TOKEN = _unsigned_jwt(
    {"exp": YEAR_2100, "https://api.openai.com/auth": {"chatgpt_plan_type": "plus", "chatgpt_account_id": "standin"}}
)


def installed(name):
    if not (TOOLS / name).exists():
        pytest.fail(f".tools/{name} is missing: run scripts/install-programs", pytrace=False)
    return TOOLS / name


class Programs:
    """The real `codex` and `claude`, logged in and on the PATH of `env`. Each has a scripted model."""

    def __init__(self, root):
        self._real = {name: installed(f"bin/{name}") for name in ("codex", "claude")}
        self.root = root / "programs"
        self.homes = {name: self.root / "home" / f".{name}" for name in self._real}
        for folder in (self.root / "bin", self.root / "tmp", *self.homes.values()):
            folder.mkdir(parents=True)
        self.codex, self.claude = CodexModel(), ClaudeModel()
        self.env = {
            "PATH": f"{self.root}/bin{os.pathsep}{os.environ['PATH']}",
            "HOME": f"{self.root}/home",
            "TMPDIR": f"{self.root}/tmp",  # Codex installs no helpers in a home below the temporary folder
        }
        self._wrap_codex(self.codex.server.url)
        self._wrap_claude(self.claude.server.url)
        for name in self._real:
            self.log_in(name)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.codex.server.close()
        self.claude.server.close()

    def log_in(self, name, key=None):
        """On a subscription, or with an API `key`."""
        self.log_out(name)
        if name == "codex":
            tokens = {"id_token": CHATGPT_TOKEN, "access_token": CHATGPT_TOKEN, "refresh_token": "standin"}
            plan = {"tokens": tokens | {"account_id": "standin"}, "last_refresh": time.strftime("%Y-%m-%dT%H:%M:%SZ")}
            file, login = "auth.json", {"OPENAI_API_KEY": key} if key else plan
        elif key:
            file, login = "../.claude.json", {"primaryApiKey": key}
        else:
            plan = {"accessToken": CLAUDE_TOKEN, "expiresAt": YEAR_2100 * 1000, "scopes": ["user:inference"]}
            file, login = ".credentials.json", {"claudeAiOauth": plan | {"subscriptionType": "max"}}
        (self.homes[name] / file).write_text(json.dumps(login))

    def log_out(self, name):
        for file in ("auth.json",) if name == "codex" else (".credentials.json", "../.claude.json"):
            (self.homes[name] / file).unlink(missing_ok=True)

    def last_start(self, name):
        """The process id, command line and environment of the program's latest start."""
        pid, _, rest = (self.root / f"{name}.start").read_text().partition("\n")
        return int(pid), *rest.split("\0", 1)

    def _wrap_codex(self, url):
        provider = f'name="standin",base_url="{url}/v1",wire_api="responses",requires_openai_auth=true'
        settings = (
            'model_provider="standin"',
            f"model_providers.standin={{{provider},request_max_retries=0,stream_max_retries=1}}",
            f'chatgpt_base_url="{url}/backend-api"',
            "analytics.enabled=false",
            "check_for_update_on_startup=false",
        )
        flags = shlex.join(f"--config={setting}" for setting in settings)
        before = f'if [ "$1" = exec ]; then shift; set -- exec {flags} "$@"; fi'
        self._wrap("codex", url, before, CODEX_REFRESH_TOKEN_URL_OVERRIDE=f"{url}/oauth/token")

    def _wrap_claude(self, url):
        quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1", "DISABLE_TELEMETRY": "1"}
        self._wrap("claude", url, "", ANTHROPIC_BASE_URL=url, **quiet)

    def _wrap(self, name, url, before, **variables):
        variables |= {"HTTPS_PROXY": url, "NO_PROXY": "127.0.0.1"}  # any other request ends at the server too
        lines = (
            "#!/bin/sh",
            f"""{{ printf '%s\\n%s\\0' $$ "$*"; env; }} >{shlex.quote(f"{self.root}/{name}.start")}""",
            f"export {shlex.join(f'{key}={value}' for key, value in variables.items())}",
            before,
            f'exec {shlex.quote(str(self._real[name]))} "$@"\n',
        )
        (self.root / "bin" / name).write_text("\n".join(lines))
        (self.root / "bin" / name).chmod(0o755)


@contextlib.contextmanager
def llama_server(folder, context=8192):
    """The base URL of a real Chat Completions server with a small model."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [installed("bin/llama-server"), "--model", installed("model.gguf"), "--host", "127.0.0.1"]
    command += ["--port", str(port), "--offline", "--no-ui", "--ctx-size", str(context), "--parallel", "1"]
    command += ["--threads", "1", "--seed", "1", "--temp", "0", "--repeat-penalty", "1.2"]
    log = folder / "llama-server.log"
    with log.open("w") as out, subprocess.Popen(command, env={"HOME": str(folder)}, stdout=out, stderr=out) as server:
        relay = Server(lambda request: _relay(port, request))
        try:
            deadline = time.monotonic() + 60
            while not _is_ready(port):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield f"{relay.url}/v1"
        finally:
            server.kill()
            relay.close()


def _relay(port, request):
    """Adds the one sampling setting that llama-server takes only in a request. All else passes as it is."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        body = json.dumps(request.json | {"logit_bias": BE_BRIEF})
        connection.request("POST", request.path, body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        return Reply(response.status, response.read(), {"Content-Type": response.getheader("Content-Type")})


def _is_ready(port):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
        except OSError:
            return False
