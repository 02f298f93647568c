"""Secrets, and ignored and excluded files, reach no model and no output."""

import base64
import json
import random
import textwrap

import pytest

from reviewer.support.mask import MASK
from tests.support.checkout import repo_with_local_changes, write
from tests.support.fakes import AUTHOR_TOKEN, KEY
from tests.support.local_review import diff, local_tree, look_up
from tests.support.standard_pull import REVIEWED

PEM = "-----BEGIN {0} KEY-----\nHIDDENb3BlbnNzaC1rZXktdjEAAAAABG5vbmU\n-----END {0} KEY-----\n".format("RSA PRIVATE")


pytestmark = pytest.mark.usefixtures("no_personal_settings")


@pytest.fixture
def repo(tmp_path):
    return repo_with_local_changes(tmp_path / "repo")


PRIVATE = {
    "settings.local": "HIDDEN\n", "build/out.py": "HIDDEN\n", "mine.py": "HIDDEN\n", "vendor/lib.py": "HIDDEN\n",
    ".env": "HIDDEN\n", "sub/.env.production": "HIDDEN\n", "PROD.ENV": "HIDDEN\n", "id_ed25519": "HIDDEN\n",
    ".aws/credentials": "HIDDEN\n", "tls.key": "HIDDEN\n", "notes.txt": PEM, "account.json": PEM.replace("\n", "\\n"),
}  # fmt: skip


@pytest.fixture
def with_secrets(repo):
    repo.commit("feature", {"deploy/.env": "HIDDEN\n", "old.env": "HIDDEN once\n"})
    repo.git("branch", "-f", "main")
    repo.git("rm", "-q", "--cached", "old.env")
    write(repo.path, PRIVATE | {".git/info/exclude": "mine.py\n", ".env.example": "TOKEN=\n"})
    repo.git("add", "-N", ".env.example")
    return repo


def test_ignored_excluded_and_secret_files_reach_no_model(world, with_secrets):
    names = [*PRIVATE, "deploy/.env", "old.env", ".git/config", "../repo/.env", str(with_secrets.path / ".env")]
    calls = [("search", {"text": "HID"}), *(("read_file", {"path": name}) for name in names)]
    for name in names:  # the judge is shown the code around a finding
        world.model.plant(name, 1, None, f"About {name}", seen="TOKEN=")

    def script(call):
        batch = calls[len(call.asked) :][:10] if call.kind == "find" else []
        return {"output": [call.tool_call(name, **arguments) for name, arguments in batch]} if batch else None

    world.model.script = script
    code, result = diff(world, "--exclude", "vendor/", cwd=with_secrets.path)

    assert (code, len(result["findings"])) == (0, len(names))
    assert world.model.calls[2].tool_results[0].startswith("Nothing found in what was searched.")
    assert len(world.model.calls[2].tool_results) == len(calls)
    assert not any("HIDDEN" in call.text for call in world.model.calls)
    named = {file["path"] for file in result["not_read"]}
    assert named == {*PRIVATE, "old.env"} - {"settings.local", "build/out.py", "mine.py"}


def test_the_export_holds_no_ignored_excluded_or_secret_file_and_no_agents_settings(with_secrets):
    write(with_secrets.path, {".claude/settings.json": "{}", "sub/.Codex/config.toml": "x", ".mcp.json": "{}"})
    folder = local_tree(with_secrets.path, exclude=["vendor/"]).export()
    assert {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()} == {
        ".env.example", ".gitignore", "committed.py", "far/kept.py", "staged.py", "sub/unstaged.py", "sub/untracked.py",
    }  # fmt: skip


SETTINGS = "".join(f"SETTING_{number}=value-{number}\n" for number in range(12))
STATES = ["committed", "edited", "deleted", "renamed", "staged", "unstaged", "untracked", "ignored", "uncached"]


def secret_file(rng, kind):
    """A name, the name that it may move to, a text, and the parts of that text that must go nowhere."""
    word = "".join(rng.choices("abcdefghijkmnpqrstuvwxyzABCDEFGHJKLMNPQRSTUVWXYZ23456789", k=36))
    body = textwrap.wrap(base64.b64encode(rng.randbytes(900)).decode(), 64)
    pem = PEM.replace(PEM.split("\n")[1], "\n".join(body))
    backup = rng.choice(["", "", "~", ".bak", ".local"])
    kinds = {
        "dotenv": (f".env{backup}", ".env.example", f"{SETTINGS}PLAIN={word}\n{SETTINGS}", [word]),
        "quoted": ("prod.env", "settings.txt", f'{SETTINGS}NOTE="first\n{word} and more\n"\n', [word]),
        "key": ("master.key", "master.txt", f"{word}\n", [word]),
        "json": ("credentials.json", "old.json", json.dumps({"user": "app", "code": word}, indent=1), [word]),
        "token": ("client.py", "moved.py", f'{SETTINGS}{"x" * 50} = "ghp_{word}"\n' + "    pass\n" * 9, [word]),
        "pem": ("signing.py", "signer.py", f'KEY = """\n{pem}"""\n', [line[1:] for line in body]),
    }
    return kinds[kind]


def plant_secrets(world, rng):
    """Each kind of secret in several states. Returns every path, and the beginning of each secret."""
    base, head, later, paths, secrets = {".gitignore": "ignored-*/\n"}, {"ok.py": "fine()\n"}, [], [], []
    for kind in ("dotenv", "quoted", "key", "json", "token", "pem"):
        for state in rng.sample(STATES, 4):
            name, other_name, text, parts = secret_file(rng, kind)
            path, other = f"{state}-{kind}/{name}", f"{state}-{kind}/{other_name}"
            encoding = rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16"])
            ending = rng.choice(["\n", "\r\n"])
            lines = text.split("\n")
            lines[len(lines) * 2 // 3] += "A"
            content, edited = (ending.join(rows).encode(encoding) for rows in (text.split("\n"), lines))
            paths += [path, other]
            secrets += [part[:12] for part in parts]
            if state in ("edited", "deleted", "renamed", "unstaged", "uncached"):
                base[path] = content
            head |= {
                "committed": {path: content},
                "edited": {path: edited},
                "deleted": {path: None},
                "renamed": {path: None, other: content},
            }.get(state, {})
            later.append((state, path, edited))
    world.open_pull(base, head)
    for state, path, content in later:
        if state in ("staged", "unstaged", "untracked", "ignored"):
            (world.repo.path / path).parent.mkdir(exist_ok=True)
            (world.repo.path / path).write_bytes(content)
        if state == "staged":
            world.repo.git("add", path)
        if state == "uncached":
            world.repo.git("rm", "-q", "--cached", path)
    return paths, secrets


@pytest.mark.parametrize("command", ["action", "diff", "pr"])
@pytest.mark.parametrize("seed", range(2))
def test_a_secret_in_any_state_is_in_no_request_or_output(world, seed, command):
    paths, secrets = plant_secrets(world, random.Random(f"{command} {seed}"))
    calls = [("list_files", {}), ("search", {"text": r"\w{30}", "regex": True}), ("search", {"text": "PLAIN"})]
    calls += [("read_file", {"path": path, "before": before}) for path in paths for before in (False, True)]
    for path in paths:  # the judge is shown the code around a finding
        world.model.plant(path, 13, None, f"About {path}", seen="fine()")
    world.constants["reviewer.engines.tools._CALLS_PER_TURN"] = len(calls)
    results = look_up(world, *calls)

    if command == "action":
        run = world.action(sarif_path=world.root / "result.sarif")
        shown = [run.summary, world.posted, *(path.read_text() for path in world.root.glob("result.*"))]
    else:
        arguments = {"diff": ["diff"], "pr": ["pr", world.pull_url]}[command]
        run = world.cli(*arguments, "--format", "json", "--verbose")
        shown = [world.cli(*arguments, "--dry-run").log]

    everything = "\n".join([run.log, *shown, *(call.text for call in world.model.calls)])
    assert (run.code, len(results), MASK in world.model.prompts()) == (0, len(calls), True)
    assert [secret for secret in secrets if secret in everything] == []


def test_without_git_a_patch_gives_no_secret_away(world):
    _, secrets = plant_secrets(world, random.Random(5))
    world.break_git()
    world.action()
    assert MASK in world.model.prompts()
    assert [secret for secret in secrets if secret in world.model.prompts()] == []


def test_a_committed_dotenv_is_reported_on_its_line_by_name(world):
    world.open_pull({}, {".env": "DEBUG=1\nDB_PASSWORD=HIDDEN\n", "bin/credentials": "#!/bin/sh\nuser=$1\n"})
    world.model.plant(".env", 2, f"DB_PASSWORD={MASK}")
    assert world.action().outcome == REVIEWED
    assert (world.places, "+user=$1" in world.model.prompts()) == ([(".env", 2)], True)
    assert not any("HIDDEN" in call.text for call in world.model.calls)
    assert "Read with values masked" in world.posted


def test_a_push_that_renames_or_reverts_a_dotenv_shows_none_of_it(world):
    content = f"{SETTINGS}PLAIN=HIDDEN\n"
    world.open_buggy_pull(after={"a/.env": content, "b/.env": "OTHER=HIDDEN\n"})
    world.action()
    results = look_up(world, ("read_file", {"path": "a/.env.example"}))
    assert world.sync({"a/.env": None, "a/.env.example": content, "b/.env": None}).outcome == REVIEWED
    assert f"OTHER={MASK}" in world.model.prompts() and results
    assert not any("HIDDEN" in call.text for call in world.model.calls)


def test_the_runs_keys_and_the_users_own_passwords_are_masked_in_any_file(world):
    world.open_pull({".gitignore": ".env\n"}, {"ok.py": "fine()\n"})
    secrets = [KEY, AUTHOR_TOKEN, "another-token-of-mine", "my-database-password"]
    write(world.repo.path, {".env": f"DB_PASSWORD={secrets[3]}\nMODE=development-mode\n"})
    write(world.repo.path, {"try.sh": "\n".join([*secrets, "development-mode"])})
    log = world.cli("diff", "--dry-run", env={"GH_TOKEN": secrets[2]}).log
    assert ([secret for secret in secrets if secret in log], "development-mode" in log) == ([], True)
