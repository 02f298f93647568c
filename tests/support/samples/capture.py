"""Records the samples of a release by running that release against the fake GitHub and the fake model.

Usage: python -m tests.support.samples.capture RELEASE CHECKOUT [SAMPLE...]

CHECKOUT is the release's commit after `scripts/setup dev`: aa86ea7 for 0.1.0, and 61916fa for 0.2.0.
The samples are what users have, so never record them with a later version.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from tests.support.author_machine import BOUNDARY, BRANCH, DRAFT, FINAL, ISSUE, REASON, UNTESTED, AuthorMachine
from tests.support.decisions import refuse
from tests.support.fakes import AUTHOR, NUMBER, World, error, faults, module
from tests.support.fakes.repo import GIT_ENV
from tests.support.programs import Programs
from tests.support.upgrade import (
    FAULTS,
    MORE_FAULTS,
    MOVED_TO,
    SAMPLES,
    UNDOCUMENTED,
    action_inputs,
    dump,
    dump_checkout,
    faulty_file,
    faulty_line,
    plant_faults,
    plant_more_faults,
)

DATES = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2026-01-01T00:00:00Z")


class Released(World):
    """A test environment that runs an earlier release instead of today's code."""

    def __init__(self, root, release, checkout):
        super().__init__(root)
        self.release = release
        self.checkout = checkout

    @property
    def program(self):
        return [str(self.checkout / ".venv/bin/codex-review")]

    def cli_env(self, *args):
        return super().cli_env(*args) | DATES

    def start_action(self, event=None, name="pull_request", **inputs):
        return super().start_action(event, name, **action_inputs(self.release) | inputs)


def workflow(world):
    shutil.copyfile(world.checkout / "action.yml", world.release / "action.yml")
    assert world.cli("init", "--action", "acme/codex-pr-reviewer@v1").code == 0
    shutil.copyfile(world.repo.path / ".github/workflows/codex-review.yml", world.release / "workflow.yml")


def settled(world):
    """Records two reviews, and a finding with each kind of decision."""
    hub = world.github
    hub.body = "Adds eight modules."
    world.open_pull({"README.md": "An app.\n"}, {f"{name}.py": faulty_file(name) for name in FAULTS})
    plant_faults(world)
    world.action()
    ids = {title: finding["id"] for title, finding in world.findings().items()}
    thread = {comment["path"]: comment for comment in world.inline}
    hub.reply_to(AUTHOR, thread["skipped.py"], "Skipped: it holds ten entries at most.")
    hub.comment(AUTHOR, f"Skipped {ids[UNDOCUMENTED]}: the manual comes later.")
    world.cli("reply", world.pull_url, ids[FAULTS["agent"]], "--skipped", "It is no secret. (the writer model)")
    hub.reply_to(AUTHOR, thread["overruled.py"], "Fixed")
    hub.resolve(AUTHOR, thread["resolved.py"])
    world.model.findings.clear()
    world.model.verdicts = {FAULTS["mended"]: "refuted"}
    mended = faulty_file("mended").replace(faulty_line("mended"), "mended_result = safe()")
    world.sync({"mended.py": mended, "moved.py": None, MOVED_TO: "import os\n\n" + faulty_file("moved")})
    hub.reply_to(AUTHOR, thread["claimed.py"], "Fixed")
    return dump(world, listed=world.findings())


def incomplete(world):
    """The model read deploy.py, and refused late.py."""
    world.open_buggy_pull(after={"late.py": module("late", 200)})
    refuse(world, "late_value_200 ")
    assert world.action().outcome == ("incomplete", "too_large")
    return dump(world, listed=world.findings())


def failed(world):
    world.open_buggy_pull()
    assert world.action(openai_api_key="sk-wrong").outcome == ("failed", "invalid_key")
    return dump(world)


def own_label(world):
    world.open_buggy_pull()
    assert world.action(label="ai-reviewed").outcome == ("reviewed", None)
    return dump(world, listed=world.findings())


def stopped_fix(world):
    """The writer has edited and answered, but a guard stopped the commit."""
    with AuthorMachine(world) as machine:
        world.push({"deploy.py": DRAFT})
        machine.review()
        machine.clone("feature")
        machine.report("fix", NUMBER, "--guard", "false", code=1)
        (world.release / f"fix-{NUMBER}.json").write_text(machine.read(f".git/codex-review/fix-{NUMBER}.json"))
        return dump(world, edits={"deploy.py": machine.read("deploy.py")})


def stopped_ship(world):
    """The fix is pushed and reviewed, but GitHub refused the first answer."""
    with AuthorMachine(world) as machine:
        machine.clone()
        refusal = faults.status(403, "Forbidden")
        world.github.inject(refusal, method="POST", path="/replies$", when=lambda request: b"Fixed in" in request.body)
        machine.report("ship", ISSUE, "--merge", "--check", "true", code=3)
        assert world.github.branch == BRANCH and machine.turns == ["implement", "fix"]
        (world.release / f"ship-{ISSUE}.json").write_text(machine.read(f".git/codex-review/ship-{ISSUE}.json"))
        return dump(world)


def session(world):
    with AuthorMachine(world) as machine, Programs(world.root) as programs:
        machine.clone()
        machine.env, programs.claude.script = programs.env, lambda prompt: {"findings": []}
        machine.write({"deploy.py": DRAFT})
        machine.report("loop", "--engine", "claude", "--session", "main")
        (world.release / "session.json").write_text(machine.read(".git/codex-review/sessions/main.json"))


def discussed(world):
    """Records findings that are minor, merged, removed or in a notebook, and replies that a model has read."""
    files = {f"{name}.py": faulty_file(name) for name in (*MORE_FAULTS, "other_place")}
    cell = {"cell_type": "code", "metadata": {}, "outputs": [], "source": "mean = total / 0"}
    files["mean.ipynb"] = json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 4}, indent=1)
    files["guard.py"] = module("guard", 4)
    files["twice.py"] = "first()\nclose(file)\nsecond()\nclose(file)\nflush(file)\n"
    world.open_pull({"guard.py": module("guard", 4) + "check_access(user)\n"}, files)
    plant_more_faults(world)
    world.model.plant("mean.ipynb", None, "mean = total / 0", "The mean divides by zero")
    world.model.plant("guard.py", 5, "check_access(user)", "The access check is gone")
    world.model.plant("twice.py", 4, "close(file)", "The file is closed twice")
    world.model.plant("twice.py", 4, "close(file)\nflush(file)", "A closed file is flushed", category="security")
    world.action()
    threads = [comment["path"] for comment in world.inline]
    replies = [
        ("withdrawn.py", "The caller rounds up.", "objection", "refuted", "You are right."),
        ("explained.py", "Why does that matter?", "question", None, "The caller never sees the failure."),
        ("worded.py", "We leave it, the names are ours.", "declined", None, None),
        ("reopened.py", "Skipped: the port is fixed.", "other", None, None),
        ("reopened.py", "Reopen: it comes from the user now.", "other", None, None),
    ]
    world.github.resolve(AUTHOR, world.inline[threads.index("withdrawn.py")])
    world.github.resolve(AUTHOR, world.inline[threads.index("merged.py")])
    world.run_reply("Reopen: it was resolved by mistake.", thread=threads.index("merged.py"))
    for path, text, intent, verdict, answer in replies:
        world.model.reply = {"intent": intent, "verdict": verdict, "reply": answer}
        world.run_reply(text, thread=threads.index(path))
    world.model.plant("later.py", 7, faulty_line("later"), "The result is ignored")
    world.sync({"later.py": faulty_file("later"), "other_place.py": "import os\n" + faulty_file("other_place")})
    assert "codex-review:superseded" in world.reviews[0]["body"]
    return dump(world, listed=world.findings())


def unverified(world):
    """Records a review, and then two pushes on which the judge gave no verdict. Git failed for the second."""
    world.open_buggy_pull()
    world.action()
    world.model.script = lambda call: error(400, None, "Refused.") if call.kind == "judge" else None
    world.sync({"deploy.py": DRAFT + "# Edited.\n"})
    world.break_git()
    world.sync({"more.py": "more = 1\n"})
    return dump(world, listed=world.findings())


def missed_push(world):
    """Records a push of which the model read the edited file, but refused the code that it removed."""
    world.open_pull({}, {"late.py": module("late", 200), "kept.py": "kept = 1\n"})
    world.action()
    refuse(world, "late_value_200 ")
    assert world.sync({"late.py": None, "kept.py": "kept = 2\n"}).outcome[0] == "incomplete"
    return dump(world)


def waived(world):
    """Records a review that failed, and a waiver of its commit."""
    world.open_buggy_pull()
    world.action(openai_api_key="")
    event = world.comment_event("/codex-review waive The provider is down.")
    world.action(event, "issue_comment", openai_api_key="")
    assert world.status() == "success"
    return dump(world, event=event)


def paused(world):
    """Records a review, and then `/codex-review pause`."""
    world.open_buggy_pull()
    world.action()
    world.run_command("/codex-review pause")
    return dump(world, listed=world.findings())


def uncommitted_fix(world):
    """Records a `fix` whose guard failed before the commit."""
    with AuthorMachine(world) as machine:
        world.push({"deploy.py": DRAFT})
        machine.review()
        machine.clone("feature")
        machine.script_fix(
            {"deploy.py": FINAL, "NOTES.md": "15:00 is blocked.\n"}, {BOUNDARY: "fixed", UNTESTED: REASON}
        )
        machine.report("fix", NUMBER, "--guard", "false", code=1)
        return dump(world, checkout=dump_checkout(machine.path), listed=world.findings())


def ship_before_pull(world):
    """Records a `ship` whose guard failed before the first commit, so that there is no pull request yet."""
    with AuthorMachine(world) as machine:
        machine.clone()
        machine.script_implementation({"deploy.py": DRAFT, "NOTES.md": "Fridays are frozen.\n"})
        machine.report("ship", ISSUE, "--merge", "--guard", "false", code=1)
        assert not world.github.opened and machine.turns == ["implement"]
        return dump(world, checkout=dump_checkout(machine.path))


def ship_after_pull(world):
    """Records a `ship` whose pull request is reviewed, and whose guard failed before the commit of the fix."""
    with AuthorMachine(world) as machine:
        machine.clone()
        machine.report("ship", ISSUE, "--merge", "--guard", "! grep -q '>=' deploy.py", code=1)
        assert world.github.opened and machine.turns == ["implement", "fix"]
        return dump(world, checkout=dump_checkout(machine.path), listed=world.findings())


def diff_memory(world):
    """Records two runs of `diff` on uncommitted work. The second finds one of the findings fixed."""
    world.open_pull({"README.md": "An app.\n"}, {"stable.py": module("stable", 5), "mended.py": faulty_file("mended")})
    folder = world.clone("feature")
    (folder / "open.py").write_text(faulty_file("open"))
    for name in ("open", "mended"):
        world.model.plant(f"{name}.py", 7, faulty_line(name), FAULTS[name], suggestion=f"{name}_result = safe()")
    first = json.loads(world.cli("diff", "--format", "json", cwd=folder).stdout)["findings"]
    (folder / "mended.py").write_text(module("mended", 6))
    world.model.verdicts = {FAULTS["mended"]: "refuted"}
    second = json.loads(world.cli("diff", "--format", "json", cwd=folder).stdout)["findings"]
    assert (len(first), len(second)) == (2, 1)
    return dump(world, checkout=dump_checkout(folder), first=first, second=second, model_url=world.model.url)


BOTH_RELEASES = (workflow, settled, incomplete, failed, own_label, session)
SCENES = {
    "0.1.0": (*BOTH_RELEASES, stopped_fix, stopped_ship),
    "0.2.0": (
        *BOTH_RELEASES,
        discussed,
        unverified,
        missed_push,
        waived,
        paused,
        uncommitted_fix,
        ship_before_pull,
        ship_after_pull,
        diff_memory,
    ),
}


def main(version, checkout, names):
    GIT_ENV.update(DATES)
    release = SAMPLES / version
    release.mkdir(exist_ok=True)
    for scene in SCENES[version]:
        if names and scene.__name__ not in names:
            continue
        with tempfile.TemporaryDirectory() as root, Released(Path(root), release, checkout) as world:
            if sample := scene(world):
                (world.release / f"{scene.__name__}.json").write_text(sample, encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]).resolve(), sys.argv[3:])
