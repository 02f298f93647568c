"""Helpers that run a review in the test's own process, and parse the requests sent to the model."""

import json
import re
import tempfile
from pathlib import Path

from reviewer.changes.local.load import load_local_change
from reviewer.config.exclusions import Exclusions
from reviewer.config.settings import read_settings
from reviewer.engines.choose import make_engines
from reviewer.git.repository import Repository
from reviewer.review.pipeline import review_change
from reviewer.review.reviewer import Reviewer
from reviewer.support.retry import Deadline
from tests.support.fakes import KEY, module

DIFF = re.compile(r"^<(diff-\w+)>\n(.*?)\n</\1>$", re.DOTALL | re.MULTILINE)


def local_change(*args, **options):
    return change_and_tree(*args, **options)[0]


def local_tree(*args, **options):
    return change_and_tree(*args, **options)[1]


def change_and_tree(folder, revisions=None, exclude=(), staged=False):
    repository = Repository(folder, Deadline(120))
    scratch = Path(tempfile.mkdtemp(dir=folder.parent)) / "scratch"
    return load_local_change(
        repository, repository.resolve_range(revisions, staged), Exclusions(exclude), scratch, staged
    )


def review(world, history=None, **given):
    """Does what `diff main...feature` does, without the cost of starting a process."""
    given = {"openai_api_key": KEY, "base_url": world.model.url} | given
    settings, error = read_settings({name: str(value) for name, value in given.items()})
    assert error is None
    change, tree = change_and_tree(world.repo.path, "main...feature", settings.exclude)
    engines = make_engines(settings)
    reviewer = Reviewer(settings, lambda _: engines, Deadline(settings.timeout_minutes * 60), print)
    return review_change(reviewer, change, tree, history=history)


def plant_one_in_each(world, severities, lines=3, more=None, **fields):
    """A pull request in which `mN.py` has the finding "Fault N" on its first line."""
    world.open_pull({}, {f"m{n}.py": module(f"m{n}", lines) for n in range(len(severities))} | (more or {}))
    for n, severity in enumerate(severities):
        world.model.plant(f"m{n}.py", 1, module(f"m{n}", 1).strip(), f"Fault {n}", severity=severity, **fields)


def diff(world, *args, **options):
    """The console script's exit code and result."""
    run = world.cli("diff", "--format", "json", *args, **options)
    return run.code, json.loads(run.stdout)


def rows(text):
    """(path, mark, number, code) for each numbered line in the diffs of these requests."""
    found, path = [], None
    for _, block in DIFF.findall(text):
        for line in block.split("\n"):
            if heading := re.fullmatch(r"File: (.*?) \((?:added|removed|modified|renamed).*\)", line):
                path = json.loads(heading[1]) if heading[1].startswith('"') else heading[1]
            elif numbered := re.fullmatch(r"(\d+) ([-+ ])(.*)", line):
                found.append((path, numbered[2], int(numbered[1]), numbered[3]))
            else:
                assert not line or line.startswith(("...", "[only the indent", "[more than the indent")), line
    return found


def paths(text):
    return list(dict.fromkeys(path for path, *_ in rows(text)))


def added(text):
    return {(path, code) for path, mark, _, code in rows(text) if mark == "+"}


def look_up(world, *calls):
    """Has the model make these (tool, arguments) calls once. The list returned will hold their results."""
    results = []

    def script(call):
        if call.kind == "find" and call.tools and not call.asked:
            return {"output": [call.tool_call(name, **arguments) for name, arguments in calls]}
        results.extend(call.tool_results)
        return None

    world.model.script = script
    return results
