"""`codex-review action`: one job, from the runner's variables to its exit code."""

import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from reviewer.action.event import read_event
from reviewer.action.outputs import prepare_files, write_outputs
from reviewer.action.routing import Router
from reviewer.core.errors import BadConfigError, classified
from reviewer.core.review import Review
from reviewer.core.settings import Settings, read_settings
from reviewer.engines.choose import PROGRAMS
from reviewer.github.client import Client
from reviewer.github.pulls import Repo
from reviewer.logs import show_debug_log
from reviewer.retry import Deadline

INPUTS = tuple(Settings.model_fields)


def run_job(env: Mapping[str, str], scratch: Path) -> int:
    started = time.monotonic()
    settings, setup_error = read_settings({name: env.get(f"INPUT_{name.upper()}") for name in INPUTS})
    if settings.verbose:
        show_debug_log()
    for name in ("engine", "verify_engine"):
        if getattr(settings, name) in PROGRAMS:
            setup_error = BadConfigError(f"`{name}` must be `openai` or `chat` in the action.")
    setup_error = prepare_files(settings) or setup_error
    seconds = settings.timeout_minutes * 60
    token = settings.github_token.get_secret_value()
    client = Client(env.get("GITHUB_API_URL") or "https://api.github.com", token, Deadline(seconds))
    repo = Repo(client, env.get("GITHUB_SERVER_URL") or "https://github.com", env.get("GITHUB_REPOSITORY", ""))
    run_url = f"{repo.url}/actions/runs/{env['GITHUB_RUN_ID']}" if env.get("GITHUB_RUN_ID") else ""
    is_rerun = env.get("GITHUB_RUN_ATTEMPT", "1") != "1"
    router = Router(repo, settings, setup_error, env.get("GITHUB_EVENT_NAME", ""), is_rerun, run_url, scratch)
    try:
        review = router.respond(read_event(env))
    except Exception as error:  # noqa: BLE001 - the job summary always tells the outcome
        review = Review().failed(classified(error))
    except KeyboardInterrupt:
        # Mostly a newer push, whose own run will speak.
        write_outputs(Review().skipped("The job was cancelled."), settings, env, repo.url, run_url)
        raise
    review = replace(review, seconds=time.monotonic() - started)
    write_outputs(review, settings, env, repo.url, run_url)
    return 3 if review.error and settings.fail_on_error else 0
