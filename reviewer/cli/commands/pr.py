"""The `pr` command reviews a pull request, and posts the review only with `--post`."""

from pathlib import Path

from reviewer.changes.local.untracked import describe_masked_secrets, register_local_secrets
from reviewer.changes.pull_request import load_change
from reviewer.cli import dry_run
from reviewer.cli.github_lookup import resolve_reference
from reviewer.cli.session import CommandSession
from reviewer.domain.change import Change
from reviewer.domain.history import ReviewMode
from reviewer.domain.result import Report, result_of
from reviewer.engines.choose import warm_up
from reviewer.git.repository import Repository
from reviewer.git.tree import Tree
from reviewer.github.pulls import PullApi
from reviewer.pull.run import review_pull
from reviewer.pull.state.pull_state import PullState, read_state
from reviewer.pull.trigger import Trigger
from reviewer.review.pipeline import review_change
from reviewer.support.errors import UsageError
from reviewer.support.process import in_background
from reviewer.support.retry import Deadline


def run(session: CommandSession) -> int:
    """Reviews the pull request and prints the result."""
    args = session.args
    dry_run.check_flags(args)
    if args.post and args.dry_run:
        raise UsageError("--post cannot be used with --dry-run, because a dry run produces no review.")
    repo, number = resolve_reference(args.pr, "pull", session.timeout_seconds)
    api = PullApi(repo, number)
    session.apply_policy(repo.read_policy())
    mode = ReviewMode.FULL if args.full else ReviewMode.REQUEST
    checkout = _find_checkout(session)
    if checkout:
        register_local_secrets(checkout.git)

    if args.post:
        # The engines come first, so that a key that is missing on this machine is not reported on the pull request.
        reviewer = session.create_reviewer(session.create_engines())
        session.screen.show_progress("Reading the pull request")
        trigger = Trigger(mode, reviewer_login=args.reviewer)
        result = review_pull(api, reviewer, trigger, session.scratch)
        for note in describe_masked_secrets():  # The names of the user's variables are not posted.
            session.screen.print_message(note, "yellow")
        return session.finish(result, repo.url)

    local_exclusions = session.apply_local_exclusions(checkout.root) if checkout else None
    session.screen.show_progress("Reading the pull request")
    download = in_background(lambda: _download_pull(session, api))
    if not args.dry_run:  # Importing the SDK takes about as long as the download.
        session.choose_engine()
        warm_up(session.settings.engine)
    state, change, tree = download.result()
    history = state.history.with_nothing_read()
    if args.dry_run:
        return dry_run.print_requests(session, change, tree, history=history, mode=mode)

    review = review_change(session.create_reviewer(), change, tree, history=history, mode=mode)
    report = Report.from_review(review).adding(*state.trust.notes, *describe_masked_secrets())
    cannot_pass = local_exclusions.explain_unreviewed(change) if local_exclusions else ""
    return session.finish(result_of(report), repo.url, cannot_pass=cannot_pass)


def _find_checkout(session: CommandSession) -> Repository | None:
    """Returns the repository that the command runs in. With a pull request's URL, there need not be one."""
    try:
        return Repository(Path.cwd(), Deadline(session.timeout_seconds))
    except UsageError:
        return None


def _download_pull(session: CommandSession, api: PullApi) -> tuple[PullState, Change, Tree | None]:
    deadline = Deadline(session.timeout_seconds)
    state = read_state(api, reviewer_login=session.args.reviewer)
    last_reviewed = state.history.with_nothing_read().version
    change, tree, _ = load_change(
        api, state.pull, last_reviewed, session.settings, session.scratch, deadline, will_comment=False
    )
    return state, change, tree
