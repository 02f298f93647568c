"""The `merge` command merges a pull request once its review and its CI have passed."""

import contextlib
from pathlib import Path

from reviewer.cli.commands import writer_setup
from reviewer.cli.github_lookup import find_remotes, resolve_reference
from reviewer.cli.session import CommandSession
from reviewer.git.repository import Repository
from reviewer.github.pulls import PullApi
from reviewer.github.repository import RepositoryApi
from reviewer.support.errors import UsageError
from reviewer.support.retry import Deadline
from reviewer.writer.ship.cleanup import Clone
from reviewer.writer.ship.merge import Merger
from reviewer.writer.ship.reviews import ActionReviews


def run(session: CommandSession) -> int:
    """Merges the pull request and cleans up, or says why it cannot be merged."""
    args = session.args
    with writer_setup.record_outcome(session) as report:
        repo, number = resolve_reference(args.pr, "pull", writer_setup.WHOLE_RUN_SECONDS)
        report.url = f"{repo.url}/pull/{number}"
        session.apply_policy(repo.read_policy())
        progress = session.screen.show_step
        merger = Merger(
            api=PullApi(repo, number),
            reviews=ActionReviews(args.reviewer, session.timeout_seconds, progress),
            settings=session.settings,
            report=report,
            progress=progress,
        )
        if merger.api.read_position().state != "MERGED":
            merger.merge(merger.require_review())
        merger.finish(_find_clone(session, repo))
    return writer_setup.print_report(session, report)


def _find_clone(session: CommandSession, repo: RepositoryApi) -> Clone | None:
    """Returns the current checkout, if it is a clone of `repo` and no other command is working in it."""
    with contextlib.suppress(UsageError):
        if remotes := find_remotes(repo, Repository(Path.cwd(), Deadline(writer_setup.WHOLE_RUN_SECONDS))):
            return Clone(writer_setup.open_checkout(session, repo), remotes[0])
    return None
