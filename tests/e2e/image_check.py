"""The built image, started as the runner starts it. Only `scripts/check-image` collects this file."""

import json
import os
import re
import subprocess
from pathlib import Path

from tests.support.fakes import module

ENGINE, IMAGE = os.environ["IMAGE_ENGINE"], os.environ["IMAGE"]
CALLER = "release_gate = is_blocked(today(), now().hour)  # NIGHTLY_TRAIN"


def buildah(*args):
    return subprocess.run(["buildah", *args], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def run_image(world, **more):
    env = world.action_env() | more
    del env["PATH"], env["LANG"]  # the runner sets neither
    job = Path(env["GITHUB_WORKSPACE"]).parent
    flags = [f"--volume={job}:{job}", *(f"--env={name}={value}" for name, value in env.items())]
    if ENGINE == "docker":
        command = ["docker", "run", "--rm", "--network=host", f"--workdir={job}/workspace", *flags, IMAGE]
    else:  # `buildah run` ignores the entry point
        entry_point = json.loads(buildah("inspect", "--type=image", IMAGE))["OCIv1"]["config"]["Entrypoint"]
        container = buildah("from", "--pull=never", IMAGE)
        command = ["buildah", "run", f"--workingdir={job}/workspace", *flags, container, "--", *entry_point]
    files = {name: env[name] for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
    return world.run(command, os.environ | files, job)


def test_the_entry_point_reviews_a_pull_request_with_git_and_search(world):
    # The large file is past the fetch's size filter, so the search meets a blob that is not there.
    world.open_buggy_pull(before={"data.py": module("data", 40_000), "train.py": f"{CALLER}\n"})
    assert (world.repo.path / "data.py").stat().st_size > 2_000_000

    def search_first(call):
        if call.kind == "find" and not call.tool_results:
            return {"output": [call.tool_call("search", text="NIGHTLY_TRAIN")]}
        return None

    world.model.script = search_first
    run = run_image(world)

    assert (run.code, run.outcome) == (0, ("reviewed", None))
    assert world.places == [("deploy.py", 8)]
    assert world.labelled
    assert any(request.path.endswith("/git-upload-pack") for request in world.github.server.requests)
    found = "\n".join(result for call in world.model.calls for result in call.tool_results)
    assert "train.py" in found
    assert CALLER in found


def test_a_run_finds_its_bytecode_ready(world):
    world.open_buggy_pull()
    run = run_image(world, PYTHONVERBOSE="1")

    assert run.outcome == ("reviewed", None)
    assert "# code object from" in run.stderr
    compiled = re.findall(r"# created '(.*?)'", run.stderr)
    assert len(compiled) <= 10, "`reviewer/action/preload.py` should load these:\n" + "\n".join(compiled)


def test_a_run_leaves_the_unused_parts_of_the_sdks_unloaded(world):
    world.open_buggy_pull()
    run = run_image(world, PYTHONPROFILEIMPORTTIME="1")

    loaded = {row.rpartition("|")[2].strip() for row in run.stderr.split("\n")}
    assert {"github.Requester", "openai._client"} <= loaded
    assert not {"github.Repository", "jwt", "openai.types.responses", "asyncio"} & loaded


def test_the_parser_runs_in_the_image(world):
    # Only the parser finds constants. If it could not start, the review would still succeed.
    world.open_pull({"limits.py": "MAX_WAIT = 7171\n"}, {"app.py": "from limits import MAX_WAIT\n\nwait(MAX_WAIT)\n"})
    assert run_image(world).outcome == ("reviewed", None)
    assert "MAX_WAIT = 7171" in world.model.prompts()
