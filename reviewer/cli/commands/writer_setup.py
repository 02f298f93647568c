"""Holds what `fix`, `ship` and `loop` share: setting up the writer, and reporting how the run ended."""

import contextlib
import functools
import shlex
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from reviewer.changes.local.untracked import describe_masked_secrets, register_local_secrets
from reviewer.cli.github_lookup import find_remotes
from reviewer.cli.session import CommandSession, to_review_error
from reviewer.engines.agents.session import SessionFile
from reviewer.engines.choose import make_agent
from reviewer.git.command import auth_settings
from reviewer.git.repository import Repository
from reviewer.github.repository import RepositoryApi
from reviewer.support.errors import UsageError
from reviewer.support.retry import Deadline
from reviewer.writer import show
from reviewer.writer.committer import Committer
from reviewer.writer.errors import UserActionNeeded
from reviewer.writer.report import WriterReport
from reviewer.writer.resume_state import ResumeState, lock_worktree
from reviewer.writer.workspace.checkout import Checkout
from reviewer.writer.workspace.checks import Checks
from reviewer.writer.workspace.pending_edits import PendingEdits
from reviewer.writer.workspace.runner import CommandRunner
from reviewer.writer.writer import CodingAgent, Writer

WHOLE_RUN_SECONDS = 7 * 24 * 3600  # In effect there is no overall limit, because each step has its own.
_EXIT_CODES = {"done": 0, "stopped": 1, "failed": 3}


def open_checkout(session: CommandSession, repo: RepositoryApi | None) -> Checkout:
    """Locks the current checkout for this run. Given `repo`, it also sets git's credentials and applies the policy."""
    repository = Repository(Path.cwd(), Deadline(WHOLE_RUN_SECONDS))
    credentials = []
    if repo:
        credentials = [
            *auth_settings(repo.url, repo.client.token),
            *auth_settings(f"{repo.url}.git", repo.client.token),
        ]
    checkout = Checkout(repository, CommandRunner(repository.root, session.timeout_seconds, credentials))
    lock_worktree(repository)
    register_local_secrets(repository.git)
    if repo:
        session.apply_policy(repo.read_policy())
    return checkout


def create_writer(
    session: CommandSession, checkout: Checkout, *, resume_state: ResumeState, report: WriterReport
) -> Writer:
    """Creates the writer from the flags. The coding agent itself is started only when it is first needed."""
    args = session.args
    screen = session.screen
    if not all(command.strip() for command in (*args.check, *args.guard)):
        raise UsageError("--check and --guard need a command. An empty one would always pass.")

    resume_state.update_commands(args.check, args.guard)
    exclusions = session.read_local_exclusions(checkout.root)

    @functools.cache
    def create_agent() -> CodingAgent:
        agent = make_agent(args.writer, args.writer_model.strip(), args.writer_effort)
        screen.print_message(f"Writer: {agent.name}, {agent.model}, paid by {agent.payer}", "dim")
        return agent

    return Writer(
        get_agent=create_agent,
        checkout=checkout,
        pending_edits=PendingEdits(
            checkout, exclusions=exclusions, state=resume_state, report=report, folder=session.scratch / "writer"
        ),
        checks=Checks(
            checkout=checkout,
            checks=resume_state.checks,
            guards=resume_state.guards,
            report=report,
            progress=screen.show_step,
        ),
        conversation=SessionFile(session.scratch / "writer-conversation.json"),
        settings=session.settings,
        report=report,
        progress=screen.show_step,
        warn=lambda text: screen.print_message(text, "yellow"),
    )


def create_committer(
    session: CommandSession, writer: Writer, repo: RepositoryApi, *, require_remote: bool
) -> Committer:
    """Creates the object that commits the writer's edits and pushes them to the remote for `repo`."""
    args = session.args
    remotes = find_remotes(repo, writer.checkout.repository)
    if require_remote and not remotes:
        raise UsageError(f"No remote of this checkout points to {repo.url}. Run the command in a clone of it.")
    remote = "origin"
    if remotes and remote not in remotes:
        remote = remotes[0]
    return Committer(
        writer=writer,
        saved=writer.pending_edits.resume_state,
        remote=remote,
        base_remote=remote if remotes else f"{repo.url}.git",
        reviewer=args.reviewer,
        allow_workflows=args.allow_workflows,
        signs_off=args.signoff,
    )


@contextlib.contextmanager
def record_outcome(session: CommandSession) -> Iterator[WriterReport]:
    """Yields an empty report. If the block stops or fails, the reason is recorded in the report and not raised."""
    report = WriterReport(resume_command=shlex.join(["codex-review", *sys.argv[1:]]))
    try:
        yield report
        report.resume_command = ""
    except UserActionNeeded as stop:
        report.status = "stopped"
        report.message = str(stop)
        if not stop.can_resume:
            report.resume_command = ""
    except UsageError:
        raise
    except Exception as error:  # noqa: BLE001 - the report still has to show what was done before the failure
        report.status = "failed"
        report.error = to_review_error(error)
        report.message = f"{report.error.cause} {session.get_advice(report.error)} ({report.error.kind})"
    except KeyboardInterrupt:
        session.screen.print_message(f"Interrupted. Any edits are left in place. To resume: {report.resume_command}")
        raise


def print_report(session: CommandSession, report: WriterReport) -> int:
    """Prints the report in the chosen format, and returns the exit code."""
    report.notes += describe_masked_secrets()
    report.seconds = time.monotonic() - session.started
    if session.args.format == "json":
        session.screen.write(show.as_json(report))
    else:
        session.screen.print_result(show.render(report))
    return _EXIT_CODES[report.status]
