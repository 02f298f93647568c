"""The `ship` command has the writer turn an issue into a reviewed pull request, and can merge it."""

from reviewer.cli.commands import writer_setup
from reviewer.cli.github_lookup import resolve_reference
from reviewer.cli.session import CommandSession
from reviewer.writer.resume_state import ShipState, shared_state_path
from reviewer.writer.ship.opening import ShipRequest
from reviewer.writer.ship.reviews import ActionReviews, LocalReviews, ReviewSource
from reviewer.writer.ship.run import Ship


def run(session: CommandSession) -> int:
    """Takes the issue as far as it can, and prints a report of what was done."""
    args = session.args
    with writer_setup.record_outcome(session) as report:
        repo, issue_number = resolve_reference(args.issue, "issues", writer_setup.WHOLE_RUN_SECONDS)
        checkout = writer_setup.open_checkout(session, repo)
        review_source = _choose_review_source(session)
        resume_state = ShipState.load(shared_state_path(checkout.repository, f"ship-{issue_number}.json"))
        writer = writer_setup.create_writer(session, checkout, resume_state=resume_state, report=report)
        committer = writer_setup.create_committer(session, writer, repo, require_remote=True)
        request = ShipRequest(
            repo=repo,
            issue=issue_number,
            base=args.base.strip(),
            merge=args.merge,
            trust_issue=args.trust_issue,
            confirm=session.screen.confirm,
            announce=session.screen.print_message,
        )
        Ship(committer, request, review_source, resume_state).run()
    return writer_setup.print_report(session, report)


def _choose_review_source(session: CommandSession) -> ReviewSource:
    login = session.args.reviewer
    if not session.args.review_here:
        return ActionReviews(login, session.timeout_seconds, session.screen.show_step)
    engines = session.create_engines(prefer_subscription=True)
    return LocalReviews(login, session.timeout_seconds, lambda: session.create_reviewer(engines))
