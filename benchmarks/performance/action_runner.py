"""Reviews a generated pull request with this action or with PR-Agent, and measures the cost."""

import contextlib
import re
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from benchmarks.performance.cached_github import CachedGitHub
from benchmarks.performance.environments import VirtualEnv
from benchmarks.performance.timing import run_timed
from tests.support.fakes import ACTION_TOKEN, KEY, World, message, module
from tests.support.fakes.wire import ChatCall

LINES_PER_FILE = 60
COLUMNS = ("time, s", "CPU, s", "peak, MB", "GitHub requests", "model requests", "tokens", "lines read")
_TITLE = "Boundary is off by one"
_PR_AGENT_ANSWER = f"""review:
  estimated_effort_to_review_[1-5]: 2
  relevant_tests: "No"
  key_issues_to_review:
    - relevant_file: src/m0.py
      issue_header: Possible bug
      issue_content: {_TITLE}
      start_line: 3
      end_line: 3
  security_concerns: "No"
"""


class Measurement(NamedTuple):
    """The cost of one review, and how much of the pull request it read."""

    seconds: float
    cpu_seconds: float
    megabytes: float
    github_requests: float
    model_requests: float
    tokens: float  # characters sent to the model, over four
    lines_read: float  # the share of the pull request's lines
    fake_github_seconds: float

    @property
    def cells(self) -> tuple[str, ...]:
        """The table cells for `COLUMNS`."""
        costs = f"{self.seconds:.2f}", f"{self.cpu_seconds:.2f}", f"{self.megabytes:.0f}"
        requests = f"{self.github_requests:g}", f"{self.model_requests:g}"
        return *costs, *requests, f"{self.tokens:,.0f}", f"{self.lines_read:.1%}"


class ActionRunner(World):
    """Runs either tool on a pull request that adds `files` files with one bug to a repository of `other_files`."""

    forks = False  # start-up is part of what is measured

    def __init__(self, root: Path, files: int, other_files: int) -> None:
        super().__init__(root)
        self.files = files
        before = {f"lib/p{n // 100}/o{n}.py": module(f"o{n}", 5) for n in range(other_files)}
        after = {f"src/m{n}.py": module(f"m{n}", LINES_PER_FILE) for n in range(files)}
        self.first_head = self.open_pull({"README.md": "app\n", **before}, after)
        self.second_head = self.push({"src/m1.py": module("m1", LINES_PER_FILE + 1)})
        self.github.server.close()
        self.github = CachedGitHub(self.repo)
        self.model.plant("src/m0.py", 3, module("m0", 3).split("\n")[2], _TITLE)
        self.model.script = lambda call: {"output": [message(_PR_AGENT_ANSWER)]} if isinstance(call, ChatCall) else None

    def first_review(self, environment: VirtualEnv) -> Measurement:
        """Measures this action's first review of the pull request."""
        self.github.reset()
        self.github.head = self.first_head
        return self._run_action(environment, self.event("opened"))

    def push_one_line(self, environment: VirtualEnv) -> Measurement:
        """Measures this action's review of a one-line push. Call it right after `first_review`."""
        self.github.head = self.second_head
        sample = self._run_action(environment, self.event("synchronize") | {"before": self.first_head})
        if f"m1_value_{LINES_PER_FILE + 1}" not in self.model.prompts():
            raise SystemExit("The review of the push did not read the pushed line.")
        return sample

    def _run_action(self, environment: VirtualEnv, event: Mapping[str, object]) -> Measurement:
        env = self.action_env(event, token_budget=50_000_000)  # the default would stop 3,000 files short
        return self._measure(
            [environment.program("codex-review"), "action"],
            env,
            # If the git fetch failed, the action would review only the patches and look faster than it is.
            lambda: self.labelled and self.places == [("src/m0.py", 3)] and "patches alone" not in self.posted,
        )

    def pr_agent_review(self, environment: VirtualEnv) -> Measurement:
        """Measures PR-Agent's default review, without the description and suggestions that it also writes."""
        self.github.reset()
        self.github.head = self.first_head
        env = self.action_env() | {
            "GITHUB_TOKEN": ACTION_TOKEN, "GITHUB__BASE_URL": self.github.api,
            "OPENAI_KEY": KEY, "OPENAI__API_BASE": self.model.url,
            "GITHUB_ACTION_CONFIG__AUTO_REVIEW": "true", "GITHUB_ACTION_CONFIG__AUTO_DESCRIBE": "false",
            "GITHUB_ACTION_CONFIG__AUTO_IMPROVE": "false", "OTEL__IS_ENABLED": "false",
            # Else it downloads a price list and a tokenizer, both of which it ships.
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "TIKTOKEN_CACHE_DIR": str(environment.packages / "litellm/litellm_core_utils/tokenizers"),
        }  # fmt: skip
        command = [environment.program("python"), "-I", "-m", "pr_agent.servers.github_action_runner"]
        return self._measure(command, env, lambda: _TITLE in self.posted)  # it exits 0 after a failure too

    def _measure(self, command: list[str], env: Mapping[str, str], was_posted: Callable[[], bool]) -> Measurement:
        for log in (self.github.server.requests, self.model.server.requests, self.model.calls):
            log.clear()
        self.github.busy_seconds = 0.0
        run = run_timed(command, env)
        if self.github.unknown:
            raise SystemExit(
                f"{' '.join(command)} asked for routes that the fake GitHub does not have: {self.github.unknown}"
            )
        if not was_posted():
            raise SystemExit(f"{run.log[-3000:]}\n{' '.join(command)} posted no review")
        sent = "".join(call.text for call in self.model.calls)
        share_read = len(set(re.findall(r"\bm\d+_value_\d+\b", sent))) / (self.files * LINES_PER_FILE)
        requests = len(self.github.server.requests), len(self.model.calls)
        return Measurement(
            run.seconds, run.cpu_seconds, run.megabytes, *requests, len(sent) / 4, share_read, self.github.busy_seconds
        )


@contextlib.contextmanager
def action_runner(files: int, other_files: int = 0) -> Iterator[ActionRunner]:
    """Yields an `ActionRunner` in a temporary folder."""
    with tempfile.TemporaryDirectory() as root, ActionRunner(Path(root), files, other_files) as runner:
        yield runner


def measure_medians(runs: Mapping[str, Callable[[], Measurement]], repeats: int) -> dict[str, Measurement]:
    """Returns the median measurement of each run.

    The runs take turns, so that a busy machine slows all of them alike. An extra first round warms the caches.
    """
    samples: dict[str, list[Measurement]] = defaultdict(list)
    for repeat in range(repeats + 1):
        for name, run in runs.items():
            samples[name].append(run())
            print(f"{name}, {repeat or 'warm-up'}: {samples[name][-1].seconds:.2f} s", file=sys.stderr)
    return {
        name: Measurement(*map(statistics.median, zip(*measured[1:], strict=True)))
        for name, measured in samples.items()
    }
