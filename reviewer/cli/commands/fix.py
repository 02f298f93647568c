"""The `fix` command has the writer fix or skip each open finding on a pull request, and act on its other feedback."""

from dataclasses import replace

from reviewer.cli.commands import writer_setup
from reviewer.cli.github_lookup import resolve_reference
from reviewer.cli.session import CommandSession
from reviewer.github.pulls import PullApi
from reviewer.writer.fix import answers
from reviewer.writer.fix.run import fix
from reviewer.writer.resume_state import FixState, shared_state_path


def run(session: CommandSession) -> int:
    """Runs the writer on the open findings, and prints a report of what was done."""
    args = session.args
    with writer_setup.record_outcome(session) as report:
        repo, number = resolve_reference(args.pr, "pull", writer_setup.WHOLE_RUN_SECONDS)
        api = PullApi(repo, number)
        checkout = writer_setup.open_checkout(session, repo)
        resume_state = FixState.load(shared_state_path(checkout.repository, f"fix-{number}.json"))
        writer = writer_setup.create_writer(session, checkout, resume_state=resume_state, report=report)
        committer = writer_setup.create_committer(session, writer, repo, require_remote=False)
        state = answers.read_pull_state(api, args.reviewer)
        if state.pull.is_fork:
            fork_remote = checkout.repository.branches.setting(f"branch.{state.pull.branch}.remote")
            committer = replace(committer, remote=fork_remote or committer.remote, is_fork=True)
        finding_ids = list(dict.fromkeys(args.only))
        fix(committer, api, state, resume_state, only=finding_ids, push=not args.no_push)
    return writer_setup.print_report(session, report)
