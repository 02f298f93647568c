"""`codex-review action`: runs one job, from the runner's variables to the exit code."""

import time
from collections.abc import Mapping
from pathlib import Path

from reviewer.action.event import read_event
from reviewer.action.outputs import check_result_files, write_outputs
from reviewer.action.respond import respond
from reviewer.config.settings import Settings, read_settings
from reviewer.domain.result import Failed, RunResult, Skipped
from reviewer.engines.choose import AGENT_ENGINES
from reviewer.github.client import GitHubClient
from reviewer.github.repository import RepositoryApi
from reviewer.pull.trigger import Trigger
from reviewer.support.errors import BadConfigError, ReviewError, as_review_error
from reviewer.support.logs import show_debug_log
from reviewer.support.retry import Deadline

_POLICY_ONLY = ("skip_authors", "skip_labels")
INPUTS = tuple(name for name in Settings.model_fields if name not in _POLICY_ONLY)


def run_job(env: Mapping[str, str], scratch: Path) -> int:
    """Responds to the event that started the job, writes the job's outputs, and returns its exit code."""
    started = time.monotonic()
    settings, setup_error = _read_inputs(env)
    if settings.verbose:
        show_debug_log()
    api_url = env.get("GITHUB_API_URL") or "https://api.github.com"
    client = GitHubClient(api_url, settings.github_token.get_secret_value(), Deadline(settings.timeout_minutes * 60))
    repo = RepositoryApi(client, env.get("GITHUB_SERVER_URL") or "https://github.com", env.get("GITHUB_REPOSITORY", ""))
    event_name = env.get("GITHUB_EVENT_NAME", "")
    trigger = Trigger(
        labels_forks=event_name == "pull_request_target",
        forks_lack_secrets=event_name in ("pull_request", "pull_request_review_comment"),
        sets_status=True,
        is_rerun=env.get("GITHUB_RUN_ATTEMPT", "1") != "1",
        run_url=f"{repo.url}/actions/runs/{env['GITHUB_RUN_ID']}" if env.get("GITHUB_RUN_ID") else "",
    )

    def finish(result: RunResult) -> int:
        seconds = time.monotonic() - started
        write_outputs(result, settings, env, repository_url=repo.url, run_url=trigger.run_url, seconds=seconds)
        return 3 if result.error and settings.fail_on_error else 0

    try:
        event = read_event(env)
        result = respond(event, repo, settings=settings, trigger=trigger, scratch=scratch, setup_error=setup_error)
    except Exception as error:  # noqa: BLE001 - the job summary always shows the outcome
        result = Failed(as_review_error(error))
    except KeyboardInterrupt:
        finish(Skipped("The job was cancelled."))  # usually by a newer push, which has a run of its own
        raise
    return finish(result)


def _read_inputs(env: Mapping[str, str]) -> tuple[Settings, ReviewError | None]:
    """An invalid input is returned and not raised, so that it can be reported on the pull request."""
    settings, error = read_settings({name: env.get(f"INPUT_{name.upper()}") for name in INPUTS})
    for name in ("engine", "verify_engine"):
        if getattr(settings, name) in AGENT_ENGINES:
            error = BadConfigError(f"In the action, `{name}` must be `openai` or `chat`.")
    return settings, check_result_files(settings) or error
