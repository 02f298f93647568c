"""`findings`, `reply`, `fix`, `ship` and `loop`."""

import functools
import os
import re
import shlex
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from reviewer.cli.hosting import locate, remotes_of
from reviewer.cli.session import Session, local_failure
from reviewer.core.decision import Decision, Kind, Role
from reviewer.core.errors import UsageError
from reviewer.core.exclusions import Excluded
from reviewer.engines.choose import make_agent
from reviewer.git.command import authorised
from reviewer.git.local import Repository
from reviewer.git.untracked import keep_local_secrets
from reviewer.github.pulls import PullApi
from reviewer.github.repository import Repo
from reviewer.handoff import answers, show
from reviewer.handoff.author import Author
from reviewer.handoff.checkout import Checkout
from reviewer.handoff.draft import Draft
from reviewer.handoff.fix import fix as fix_pull
from reviewer.handoff.loop import Loop
from reviewer.handoff.notes import FixNotes, Notes, ShipNotes
from reviewer.handoff.opening import Order
from reviewer.handoff.report import Report, Stop
from reviewer.handoff.reviews import ByTheAction, OnThisMachine, Reviews
from reviewer.handoff.ship import Ship
from reviewer.handoff.writer import Editor, Writer
from reviewer.retry import Deadline

_WHOLE_RUN_SECONDS = 7 * 24 * 3600  # each step has its own limit
_EXIT_CODES = {"done": 0, "stopped": 1, "failed": 3}


def findings(session: Session) -> int:
    args = session.args
    api = PullApi(*locate(args.pr, "pull", session.seconds + 60))
    if args.wait:
        session.screen.progress("Waiting for the review of the current head")
        _, review = answers.wait_for_review(api, args.reviewer, session.seconds)
    else:
        review = answers.standing(api, args.reviewer).result
    if review.status == "pending":
        review = review.with_notes(f"{review.report.head[:7]} has not been reviewed yet.")
    return session.finish(review, api.repo.url)


def reply(session: Session) -> int:
    args = session.args
    if not args.fixed and not args.skipped.strip():
        raise UsageError("A skip needs a reason.")
    kind, role = Kind.DECLINED, Role.PERSON
    if args.fixed:
        kind = Kind.CLAIMED
    if args.as_writer or os.environ.get("CLAUDECODE"):
        role = Role.WRITER
    api = PullApi(*locate(args.pr, "pull", session.seconds))
    url = answers.answer(api, answers.standing(api, args.reviewer), args.id, Decision(kind, role, args.skipped or ""))
    session.screen.write(f"{args.id} is answered: {url}\n")
    return 0


def fix(session: Session) -> int:
    def work(report: Report) -> None:
        args = session.args
        api = PullApi(*locate(args.pr, "pull", _WHOLE_RUN_SECONDS))
        checkout = _checkout(session, api.repo)
        notes = FixNotes.load(checkout.notes_file(f"fix-{api.number}"))
        author = _author(session, _writer(session, checkout, notes, report), api.repo)
        now = answers.standing(api, args.reviewer)
        if now.pull.is_fork:
            tracked = checkout.repository.branches.setting(f"branch.{now.pull.branch}.remote")
            author = replace(author, remote=tracked or author.remote)
        fix_pull(author, api, now, notes, only=list(dict.fromkeys(args.only)), push=not args.no_push)

    return _reported(session, work)


def ship(session: Session) -> int:
    def work(report: Report) -> None:
        args, screen = session.args, session.screen
        repo, number = locate(args.issue, "issues", _WHOLE_RUN_SECONDS)
        checkout = _checkout(session, repo)
        reviews = _reviews(session)
        notes = ShipNotes.load(checkout.notes_file(f"ship-{number}"))
        author = _author(session, _writer(session, checkout, notes, report), repo)
        order = Order(
            repo=repo,
            issue=number,
            base=args.base.strip(),
            merge=args.merge,
            confirm=lambda question: args.trust_issue or screen.confirm(question),
        )
        Ship(author, order, reviews, notes).run()

    return _reported(session, work)


def loop(session: Session) -> int:
    def work(report: Report) -> None:
        args, task = session.args, (session.args.task or "").strip()
        checkout = _checkout(session, repo=None)
        span = checkout.repository.span(None)
        session.use_policy(checkout.repository.policy(otherwise=span.rules_from))
        engines = session.engines(prefer_subscription=True, conversation=_conversation(checkout, args.session))
        writer = _writer(session, checkout, Notes(), report)
        rounds = Loop(writer, lambda: session.reviewer(engines), span, task, session.scratch)
        try:
            if task and not args.resume:
                rounds.implement()
                report.go_on = report.go_on.replace(" loop ", " loop --resume ", 1)
            rounds.run(args.max_rounds)
        finally:
            report.changed = sorted(checkout.edited(span.base) | checkout.untracked())

    return _reported(session, work)


def _conversation(checkout: Checkout, name: str | None) -> Path | None:
    if name is None:
        return None
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise UsageError("--session takes a name of letters, digits, dots and dashes.")
    return checkout.notes_file(f"sessions/{name.casefold()}")


def _checkout(session: Session, repo: Repo | None) -> Checkout:
    """Locks the checkout for this run, and puts the policy of `repo` in force."""
    repository, credentials = Repository(Path.cwd(), Deadline(_WHOLE_RUN_SECONDS)), []
    if repo:
        credentials = [*authorised(repo.url, repo.client.token), *authorised(f"{repo.url}.git", repo.client.token)]
    checkout = Checkout(repository, session.seconds, credentials)
    checkout.lock()
    keep_local_secrets(repository.git)
    if repo:
        session.use_policy(repo.policy())
    return checkout


def _reviews(session: Session) -> Reviews:
    login = session.args.reviewer
    if not session.args.review_here:
        return ByTheAction(login, session.seconds, session.screen.progress)
    engines = session.engines(prefer_subscription=True)
    return OnThisMachine(login, session.seconds, lambda: session.reviewer(engines))


def _writer(session: Session, checkout: Checkout, notes: Notes, report: Report) -> Writer:
    args, screen = session.args, session.screen
    if not all(map(str.strip, (*args.check, *args.guard))):
        raise UsageError("--check and --guard take a command. An empty one would always pass.")

    @functools.cache
    def editor() -> Editor:
        agent = make_agent(args.writer, args.writer_model.strip(), args.writer_effort)
        screen.say(f"Writer: {agent.name}, {agent.model}, paid by {agent.payer}", "dim")
        return agent

    return Writer(
        editor=editor,
        checkout=checkout,
        draft=Draft(checkout, Excluded(session.settings.exclude), notes, report),
        checks=args.check,
        guards=args.guard,
        settings=session.settings,
        report=report,
        progress=screen.progress,
        tell=lambda text: screen.say(text, "yellow"),
    )


def _author(session: Session, writer: Writer, repo: Repo) -> Author:
    remotes = remotes_of(repo, writer.checkout.repository)
    if not remotes and session.args.command == "ship":
        raise UsageError(f"No remote of this checkout is {repo.url}.")
    remote = "origin"
    if remotes and remote not in remotes:
        remote = remotes[0]
    return Author(writer, remote, session.args.reviewer, session.args.allow_workflows, session.args.signoff)


def _reported(session: Session, work: Callable[[Report], None]) -> int:
    report = Report(go_on=shlex.join(["codex-review", *sys.argv[1:]]))
    try:
        work(report)
        report.go_on = ""
    except Stop as stop:
        report.status, report.message = "stopped", str(stop)
    except UsageError:
        raise
    except Exception as error:  # noqa: BLE001 - the report says what was done up to here
        report.status, report.error = "failed", local_failure(error)
        report.message = f"{report.error.cause} {session.advice(report.error)} ({report.error.kind})"
    except KeyboardInterrupt:
        session.screen.say(f"Interrupted. Any edits are left in place. To resume: {report.go_on}")
        raise
    report.seconds = time.monotonic() - session.started
    if session.args.format == "json":
        session.screen.write(show.as_json(report))
    else:
        session.screen.show(show.render(report))
    return _EXIT_CODES[report.status]
