"""This module holds what `fix`, `ship` and `loop` share: setting up the writer, and reporting how the run ended."""

import contextlib
import functools
import shlex
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from reviewer.cli.hosting import remotes_of
from reviewer.cli.session import Session, to_review_error
from reviewer.core.errors import UsageError
from reviewer.core.exclusions import Excluded
from reviewer.engines.choose import make_agent
from reviewer.git.command import authorised
from reviewer.git.local import Repository
from reviewer.git.untracked import keep_local_secrets
from reviewer.github.repository import Repo
from reviewer.handoff import show
from reviewer.handoff.author import Author
from reviewer.handoff.checkout import Checkout
from reviewer.handoff.draft import Draft
from reviewer.handoff.notes import Notes
from reviewer.handoff.report import Report, Stop
from reviewer.handoff.writer import Editor, Writer
from reviewer.retry import Deadline

WHOLE_RUN_SECONDS = 7 * 24 * 3600  # In effect there is no overall limit, because each step has its own.
_EXIT_CODES = {"done": 0, "stopped": 1, "failed": 3}


def open_checkout(session: Session, repo: Repo | None) -> Checkout:
    """Locks the current checkout for this run. Given `repo`, it also sets git's credentials and applies the policy."""
    repository = Repository(Path.cwd(), Deadline(WHOLE_RUN_SECONDS))
    credentials = []
    if repo:
        credentials = [*authorised(repo.url, repo.client.token), *authorised(f"{repo.url}.git", repo.client.token)]
    checkout = Checkout(repository, session.timeout_seconds, credentials)
    checkout.lock()
    keep_local_secrets(repository.git)
    if repo:
        session.apply_policy(repo.policy())
    return checkout


def create_writer(session: Session, checkout: Checkout, *, resume_state: Notes, report: Report) -> Writer:
    """Creates the writer from the flags. The coding agent itself is started only when it is first needed."""
    args = session.args
    screen = session.screen
    if not all(command.strip() for command in (*args.check, *args.guard)):
        raise UsageError("--check and --guard need a command. An empty one would always pass.")

    @functools.cache
    def create_agent() -> Editor:
        agent = make_agent(args.writer, args.writer_model.strip(), args.writer_effort)
        screen.say(f"Writer: {agent.name}, {agent.model}, paid by {agent.payer}", "dim")
        return agent

    return Writer(
        editor=create_agent,
        checkout=checkout,
        draft=Draft(checkout, Excluded(session.settings.exclude), resume_state, report),
        checks=args.check,
        guards=args.guard,
        settings=session.settings,
        report=report,
        progress=screen.progress,
        tell=lambda text: screen.say(text, "yellow"),
    )


def create_committer(session: Session, writer: Writer, repo: Repo, *, require_remote: bool) -> Author:
    """Creates the object that commits the writer's edits and pushes them to the remote for `repo`."""
    args = session.args
    remotes = remotes_of(repo, writer.checkout.repository)
    if require_remote and not remotes:
        raise UsageError(f"No remote of this checkout points to {repo.url}. Run the command in a clone of it.")
    remote = "origin"
    if remotes and remote not in remotes:
        remote = remotes[0]
    return Author(writer, remote, args.reviewer, args.allow_workflows, args.signoff)


@contextlib.contextmanager
def record_outcome(session: Session) -> Iterator[Report]:
    """Yields an empty report. If the block stops or fails, the reason is recorded in the report and not raised."""
    report = Report(go_on=shlex.join(["codex-review", *sys.argv[1:]]))
    try:
        yield report
        report.go_on = ""
    except Stop as stop:
        report.status = "stopped"
        report.message = str(stop)
    except UsageError:
        raise
    except Exception as error:  # noqa: BLE001 - the report still has to show what was done before the failure
        report.status = "failed"
        report.error = to_review_error(error)
        report.message = f"{report.error.cause} {session.get_advice(report.error)} ({report.error.kind})"
    except KeyboardInterrupt:
        session.screen.say(f"Interrupted. Any edits are left in place. To resume: {report.go_on}")
        raise


def print_report(session: Session, report: Report) -> int:
    """Prints the report in the chosen format, and returns the exit code."""
    report.seconds = time.monotonic() - session.started
    if session.args.format == "json":
        session.screen.write(show.as_json(report))
    else:
        session.screen.show(show.render(report))
    return _EXIT_CODES[report.status]
