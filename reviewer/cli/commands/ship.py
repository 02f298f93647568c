"""The `ship` command has the writer turn an issue into a reviewed pull request, and can merge it."""

from reviewer.cli.commands import writer_setup
from reviewer.cli.hosting import locate
from reviewer.cli.session import Session
from reviewer.handoff.notes import ShipNotes
from reviewer.handoff.opening import Order
from reviewer.handoff.reviews import ByTheAction, OnThisMachine, Reviews
from reviewer.handoff.ship import Ship


def run(session: Session) -> int:
    """Takes the issue as far as it can, and prints a report of what was done."""
    args = session.args
    with writer_setup.record_outcome(session) as report:
        repo, issue_number = locate(args.issue, "issues", writer_setup.WHOLE_RUN_SECONDS)
        checkout = writer_setup.open_checkout(session, repo)
        review_source = _choose_review_source(session)
        resume_state = ShipNotes.load(checkout.notes_file(f"ship-{issue_number}"))
        writer = writer_setup.create_writer(session, checkout, resume_state=resume_state, report=report)
        committer = writer_setup.create_committer(session, writer, repo, require_remote=True)
        request = Order(
            repo=repo,
            issue=issue_number,
            base=args.base.strip(),
            merge=args.merge,
            confirm=lambda question: args.trust_issue or session.screen.confirm(question),
        )
        Ship(committer, request, review_source, resume_state).run()
    return writer_setup.print_report(session, report)


def _choose_review_source(session: Session) -> Reviews:
    login = session.args.reviewer
    if not session.args.review_here:
        return ByTheAction(login, session.timeout_seconds, session.screen.progress)
    engines = session.create_engines(prefer_subscription=True)
    return OnThisMachine(login, session.timeout_seconds, lambda: session.create_reviewer(engines))
