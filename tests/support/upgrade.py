"""Saves and loads samples of what earlier releases stored. `samples/capture.py` records them."""

import base64
import hashlib
import json
import subprocess
from pathlib import Path

import yaml

from tests.support.fakes import module
from tests.support.fakes.repo import GIT_ENV

SAMPLES = Path(__file__).with_name("samples")
RELEASE_0_1, RELEASE_0_2 = SAMPLES / "0.1.0", SAMPLES / "0.2.0"
SITE = "https://github.example"  # stands for the stand-in's address, which changes with every test
HUB_FIELDS = ("title", "body", "branch", "labels", "issues", "reviews", "review_comments", "comments")

# The files of the sample `settled`, each with the title of its one fault.
FAULTS = {
    "open": "The limit is never applied",
    "mended": "The lock is not released",
    "skipped": "The cache can grow for ever",
    "agent": "The token is compared in plain",
    "claimed": "The retry has no pause",
    "overruled": "The total is rounded twice",
    "resolved": "The order of rows is not fixed",
    "moved": "The file is left unclosed",
}
UNTESTED, UNDOCUMENTED = "No test covers the limit", "The manual omits the cache"  # these have no line
MOVED_TO = "lib/moved.py"

# The sample `discussed`, which release 0.1.0 could not have written, has these faults too.
MORE_FAULTS = {
    "withdrawn": "The hour is off by one",
    "explained": "The error is swallowed",
    "worded": "The name is not escaped",
    "reopened": "The port is not checked",
    "minor": "The variable is unused",
    "merged": "The timeout is missing",
}
OTHER_PLACE = "The timeout is missing here too"  # in other_place.py, and merged into the fault of merged.py


def faulty_line(name):
    return f"{name}_result = risky('{name}')"


def faulty_file(name):
    return f"{module(name, 6)}{faulty_line(name)}\n"


def plant_faults(world, moved="moved.py"):
    for name, title in FAULTS.items():
        path = moved if name == "moved" else f"{name}.py"
        suggestion = "open_result = limited(risky('open'))" if name == "open" else None
        world.model.plant(path, 7, faulty_line(name), title, suggestion=suggestion)
    world.model.plant("test_open.py", None, None, UNTESTED, faulty_line("open"), severity="medium", category="tests")
    world.model.plant("manual.md", None, None, UNDOCUMENTED, faulty_line("skipped"), severity="low")


def plant_more_faults(world):
    for name, title in (MORE_FAULTS | {"other_place": OTHER_PLACE}).items():
        world.model.plant(f"{name}.py", 7, faulty_line(name), title, severity="medium")
    world.model.worth = {MORE_FAULTS["minor"]: 20}
    world.model.same_as = {OTHER_PLACE: MORE_FAULTS["merged"]}


def action_inputs(release, action_file=None):
    """Returns what a runner passes under the workflow that a release wrote, without the keys and the address."""
    declared = yaml.safe_load((action_file or release / "action.yml").read_text())["inputs"]
    inputs = {name: about.get("default", "") for name, about in declared.items()}
    (step,) = yaml.safe_load((release / "workflow.yml").read_text())["jobs"]["review"]["steps"]
    assert set(step["with"]) <= set(declared), "the workflow passes an input that the action no longer has"
    for name in ("openai_api_key", "github_token", "base_url", "json_path"):
        del inputs[name]
    return inputs


def dump(world, **more):
    """Returns the repository and the pull request as the JSON text of a sample."""
    hub = world.github
    sample = {name: getattr(hub, name) for name in HUB_FIELDS}
    sample["resolved"] = sorted(hub.resolved)
    sample["git"] = world.repo.git("fast-export", "--branches").decode().split("\n")
    sample["head"] = hub.head
    sample["opened"] = hub.opened
    return json.dumps(sample | more, indent=1, ensure_ascii=False).replace(hub.server.url, SITE) + "\n"


def load(world, release, name):
    """Makes the world's repository and pull request those of a sample, and returns the sample."""
    hub, repo = world.github, world.repo
    sample = json.loads((release / f"{name}.json").read_text(encoding="utf-8").replace(SITE, hub.server.url))
    history = "\n".join(sample["git"]).encode()
    subprocess.run(["git", "fast-import", "--quiet", "--force"], input=history, cwd=repo.path, env=GIT_ENV, check=True)
    repo.git("reset", "--hard")
    for field in HUB_FIELDS:
        setattr(hub, field, sample[field])
    hub.issues = {int(number): issue for number, issue in hub.issues.items()}
    hub.resolved = set(sample["resolved"])
    hub.repo_labels = set(hub.labels)
    hub.opened = sample.get("opened", True)
    if posts := [*hub.reviews, *hub.review_comments, *hub.comments]:
        hub.continue_ids_after(posts)
    assert hub.head == sample["head"]
    return sample


def dump_checkout(folder):
    """Returns a checkout's branch, its uncommitted files, and the files under `.git/codex-review`."""
    changed = _git(folder, "ls-files", "--modified", "--others").splitlines()
    stored = {}
    for file in sorted((folder / ".git/codex-review").rglob("*")):
        name = str(file.relative_to(folder))
        if file.suffix == ".json":
            stored[name] = {"lines": file.read_text().split("\n")}
        elif file.is_file():
            stored[name] = {"base64": base64.b64encode(file.read_bytes()).decode()}
    return {
        "branch": _git(folder, "branch", "--show-current"),
        "head": _git(folder, "rev-parse", "HEAD"),
        "edits": {name: (folder / name).read_text() for name in changed},
        "stored": stored,
    }


def load_checkout(folder, checkout):
    """Restores the result of `dump_checkout` in a clone of the sample's repository."""
    _git(folder, "switch", "-C", checkout["branch"], checkout["head"])
    files = {name: text.encode() for name, text in checkout["edits"].items()}
    for name, content in checkout["stored"].items():
        files[name] = (
            "\n".join(content["lines"]).encode() if "lines" in content else base64.b64decode(content["base64"])
        )
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def change_model_url(memory_file, old_url, new_url):
    """Makes a `diff` memory of release 0.2.0 one that was written with the model at another address.

    The memory holds a digest of the address, and the fake model's port differs in every test.
    """
    old_digest, new_digest = _settings_digest(old_url), _settings_digest(new_url)
    content = memory_file.read_bytes().partition(b"\n")[2]
    assert old_digest in content
    content = content.replace(old_digest, new_digest)
    memory_file.write_bytes(b"codex-review diff 1 %s\n%s" % (hashlib.sha256(content).hexdigest().encode(), content))


def _settings_digest(model_url):
    settings = ["openai", model_url, True, None, "", ""]  # the engine, its address, and the `verify` settings
    return hashlib.sha256(json.dumps(settings).encode()).hexdigest()[:24].encode()


def _git(folder, *args):
    done = subprocess.run(["git", *args], cwd=folder, env=GIT_ENV, check=True, capture_output=True, text=True)
    return done.stdout.strip()
