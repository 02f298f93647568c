"""Runs every command on a generated pull request, from `diff` to `fix`. It times each and checks its result."""

import contextlib
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.performance.cached_github import LATENCY, size_in_kilobytes
from benchmarks.performance.sample_project import FOLDER, ProjectGenerator, SourceFile, texts_by_path
from benchmarks.performance.timing import run_timed
from tests.support.author_machine import AuthorMachine
from tests.support.fakes import NUMBER, World
from tests.support.fakes.github_graphql import schema
from tests.support.fakes.world import PROGRAM

_BUDGET = 50_000_000  # the default token budget is too small for the largest sizes
_PULL_REQUESTS = 50  # for `stats`, each like this one


class Size(NamedTuple):
    """The size of a generated pull request and its repository."""

    files: int
    findings: int
    other_files: int  # files that the pull request leaves alone

    def times(self, factor: int) -> "Size":
        """Returns a size that is `factor` times as large."""
        return Size(self.files * factor, self.findings * factor, self.other_files * factor)


class Cost(NamedTuple):
    """The time, GitHub requests and tokens that one command used."""

    seconds: float
    cpu_seconds: float
    github_requests: float
    tokens: float  # characters sent to the model, over four


class CommandRunner:
    """Opens a generated pull request on the fake GitHub and measures commands on it."""

    def __init__(self, desk: AuthorMachine, size: Size, seed: int) -> None:
        self.desk = desk
        self.world = desk.world
        self.size = size
        self.generator = ProjectGenerator(seed)
        self.world.github.on_push = lambda: None
        self.world.github.latency = LATENCY
        pull = self.generator.generate_pull(*size)
        self.sources = pull.changed
        self.world.open_pull(texts_by_path(pull.base), dict.fromkeys(pull.old_paths) | texts_by_path(self.sources))
        self.world.repo.git("repack", "-adq")  # as on a server, which does not compress each file anew for a fetch
        self._plant_findings()
        schema()  # parsed now, so that no command waits for it

    def run_all(self) -> Iterator[tuple[str, Cost]]:
        """Runs each command in turn, and yields its name and cost."""
        self.desk.clone("feature")
        yield "`diff`", self._run_and_expect_findings("diff", "--token-budget", str(_BUDGET))
        yield "`diff`, unchanged", self._run_and_expect_findings("diff", "--token-budget", str(_BUDGET))
        self.desk.write(texts_by_path([self.generator.add_line(self.sources[0])]))
        yield "`diff`, after a one-line edit", self._run_and_expect_findings("diff", "--token-budget", str(_BUDGET))
        yield "`pr`", self._run_and_expect_findings("pr", str(NUMBER), "--token-budget", str(_BUDGET))
        yield "action, first review", self.first_review()
        yield "action, a push to a quarter of the files", self._push_edits()
        yield "action, a reply", self._reply()
        yield "action, a push that renames the folder", self._push_rename()
        yield "`findings`", self._run_and_expect_findings("findings", str(NUMBER))
        yield f"`stats --last {_PULL_REQUESTS}`", self._stats()
        yield "`fix`", self._fix()

    def first_review(self) -> Cost:
        """Measures the action's first review of the pull request."""
        return self._review("opened")

    def push_one_line(self) -> Cost:
        """Pushes one new line and measures the action's review of it."""
        self.sources[0] = self.generator.add_line(self.sources[0])
        self.world.push(texts_by_path(self.sources[:1]))
        cost = self._review("synchronize")
        _expect(self.sources[0].functions[0][-1].strip() in self.world.model.prompts(), "the pushed line was not read")
        return cost

    def _push_edits(self) -> Cost:
        self.sources[::4] = [self.generator.edit(source) for source in self.sources[::4]]
        self.world.push(texts_by_path(self.sources[::4]))
        return self._review("synchronize")

    def _push_rename(self) -> Cost:
        removed = dict.fromkeys(texts_by_path(self.sources))
        self.sources = [replace(source, path=source.path.replace(FOLDER, "apps", 1)) for source in self.sources]
        self.world.push(removed | texts_by_path(self.sources))
        return self._review("synchronize")

    def _review(self, action: str) -> Cost:
        self._plant_findings()
        event = self.world.event(action)
        event["repository"]["size"] = size_in_kilobytes(self.world.repo)
        if action == "synchronize":
            event["before"] = self.world.repo.sha(f"{self.world.github.head}^")
        cost = self._action(event, "pull_request")
        _expect(self.world.labelled and "patches alone" not in self.world.posted, "the review is not complete")
        places = sorted((f["path"], f["line"]) for f in self.world.result["findings"] if f["state"] == "open")
        _expect(
            places == sorted((s.path, s.bug_line) for s in self._files_with_bugs()),
            "a finding is lost, repeated or misplaced",
        )
        return cost

    def _reply(self) -> Cost:
        self.world.model.reply = {"intent": "question", "verdict": None, "reply": "A short list loses its end."}
        event = self.world.reply_event("Why does that matter here?")
        cost = self._action(event, "pull_request_review_comment")
        _expect(len(self.world.replies) == 1, "the question got no answer")
        return cost

    def _run_and_expect_findings(self, *args: str) -> Cost:
        cost, log = self._cli(*args)
        output = " ".join(log.split())
        _expect(
            all(_title(source) in output for source in self._files_with_bugs()), f"`{args[0]}` lacks a finding:\n{log}"
        )
        return cost

    def _stats(self) -> Cost:
        self.world.github.copies = _PULL_REQUESTS
        cost, log = self._cli("stats", "--last", str(_PULL_REQUESTS), "--format", "json")
        _expect(f'"raised": {self.size.findings * _PULL_REQUESTS},' in log, f"`stats` counts wrongly:\n{log}")
        return cost

    def _fix(self) -> Cost:
        self.desk.clone("feature")
        edits = {source.path: source.text.replace(source.bug, "") for source in self._files_with_bugs()}
        self.desk.script_fix(edits, {_title(source): "fixed" for source in self._files_with_bugs()})
        cost, _ = self._cli("fix", str(NUMBER))
        _expect(all(self.desk.on_github("feature", path) == edits[path] for path in edits), "a fix was not pushed")
        return cost

    def _files_with_bugs(self) -> list[SourceFile]:
        return [source for source in self.sources if source.bug]

    def _plant_findings(self) -> None:
        self.world.model.findings.clear()
        for source in self._files_with_bugs():
            body = "When the list is shorter than this offset, the last entries are dropped without an error. " * 4
            self.world.model.plant(source.path, source.bug_line, source.bug.rstrip(), _title(source), body=body)

    def _action(self, event: Mapping[str, Any], name: str) -> Cost:
        env = self.world.action_env(event, name, token_budget=_BUDGET, json_path=self.world.root / "result.json")
        return self._measure(["action"], env, Path(env["GITHUB_WORKSPACE"]))[0]

    def _cli(self, *args: str) -> tuple[Cost, str]:
        return self._measure(args, self.world.cli_env() | self.desk.env, self.desk.path)

    def _measure(self, args: Sequence[str], env: Mapping[str, str], cwd: Path) -> tuple[Cost, str]:
        hub = self.world.github
        model = self.world.model
        hub.files()  # computed now, so that no command waits for it
        for log in (hub.server.requests, model.server.requests, model.calls):
            log.clear()
        run = run_timed([PROGRAM, *args], env, cwd)
        _expect(not hub.unknown, f"the fake GitHub does not have the routes {hub.unknown}")
        tokens = sum(len(call.text) for call in model.calls) / 4
        return Cost(run.seconds, run.cpu_seconds, len(hub.server.requests), tokens), run.log


@contextlib.contextmanager
def command_runner(size: Size, seed: int) -> Iterator[CommandRunner]:
    """Yields a `CommandRunner` in a temporary folder."""
    with tempfile.TemporaryDirectory() as root, World(Path(root)) as world, AuthorMachine(world) as desk:
        yield CommandRunner(desk, size, seed)


def _title(source: SourceFile) -> str:
    return f"Entries are lost in {Path(source.path).name}"


def _expect(condition: bool, problem: str) -> None:
    """Stops the benchmark unless the condition holds, because a command that failed would look fast."""
    if not condition:
        raise SystemExit(f"Not measured: {problem}")
