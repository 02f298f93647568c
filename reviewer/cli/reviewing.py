"""`diff` and `pr`."""

from dataclasses import replace
from pathlib import Path

from reviewer.cli import dry_run
from reviewer.cli.memory import Memory
from reviewer.cli.session import Session
from reviewer.core.change import Change
from reviewer.core.errors import UsageError
from reviewer.core.exclusions import Excluded
from reviewer.core.globs import split_list
from reviewer.core.history import History, Occasion
from reviewer.core.result import Report, result_of
from reviewer.git.local import Repository, Span
from reviewer.git.local_change import load_local_change
from reviewer.git.tree import Tree
from reviewer.process import in_background
from reviewer.retry import Deadline
from reviewer.review.pipeline import review_change


def diff(session: Session) -> int:
    args = session.args
    dry_run.check_flags(args)
    repository = Repository(Path.cwd(), Deadline(session.seconds))
    _refuse_relative_exclusions(args.exclude or [], repository.root)
    span = repository.span(args.range, args.staged, args.base)
    session.use_policy(repository.policy(otherwise=span.rules_from))
    if not args.dry_run:
        session.choose_engine()
    if repository.branches.current and not (args.range or args.staged or args.paths):
        return _diff_of_branch(session, repository, span)
    excluded = Excluded(session.settings.exclude)
    change, tree = load_local_change(
        repository, span, excluded, session.scratch / "local", args.staged, pathspecs=args.paths
    )
    return _diff_afresh(session, change, tree)


def _diff_afresh(session: Session, change: Change, tree: Tree) -> int:
    if session.args.dry_run:
        return dry_run.show(session, change, tree, History(), Occasion.PUSH)
    return session.finish(result_of(Report.from_review(review_change(session.reviewer(), change, tree))))


def _diff_of_branch(session: Session, repository: Repository, span: Span) -> int:
    """Only a whole branch is remembered."""
    args, settings, snapshots = session.args, session.settings, session.scratch / "snapshots"
    memory = Memory(repository, args.base or "", settings, snapshots)
    change, tree = load_local_change(
        repository,
        span,
        Excluded(settings.exclude),
        session.scratch / "local",
        since=memory.version,
        snapshots=snapshots,
    )
    if not change.paths:  # no work is in hand, as after `git stash`: the memory waits for its return
        return _diff_afresh(session, replace(change, push=None), tree)
    history, occasion = memory.history(change, tree), memory.occasion
    if args.full:
        occasion = Occasion.FULL
    if args.dry_run:
        return dry_run.show(session, change, tree, history, occasion)
    review = review_change(session.reviewer(), change, tree, history=history, mode=occasion)
    return session.finish(result_of(memory.keep(review, change, tree)))


def _refuse_relative_exclusions(given: list[str], root: Path) -> None:
    """A path as the shell completes it would be accepted, and exclude nothing."""
    for pattern in split_list("\n".join(given)):
        if pattern.startswith(f"{root}/") or (pattern.startswith("./") and not root.samefile(".")):
            raise UsageError(f"--exclude starts at the repository's root, so {pattern} would not match.")


def pr(session: Session) -> int:
    from reviewer.cli.hosting import locate
    from reviewer.github.pulls import PullApi
    from reviewer.pull.pull_state import read_state
    from reviewer.pull.run import review_pull
    from reviewer.pull.source import load_change
    from reviewer.pull.trigger import Trigger

    args = session.args
    dry_run.check_flags(args)
    if args.post and args.dry_run:
        raise UsageError("--dry-run sends nothing, so it has nothing to --post.")
    api = PullApi(*locate(args.pr, "pull", session.seconds))
    session.use_policy(api.repo.policy())
    occasion = Occasion.REQUEST
    if args.full:
        occasion = Occasion.FULL
    if args.post:
        reviewer = session.reviewer(session.engines())
        session.screen.progress("Reading the pull request")
        trigger = Trigger(occasion, reviewer_login=args.reviewer)
        return session.finish(review_pull(api, reviewer, trigger, session.scratch), api.repo.url)

    def load() -> tuple[Change, Tree | None, History, tuple[str, ...]]:
        deadline = Deadline(session.seconds)
        now = read_state(api, reviewer_login=args.reviewer)
        history = now.history.with_nothing_read()
        change, tree, _ = load_change(
            api, now.pull, history.version, session.settings, session.scratch, deadline, will_comment=False
        )
        return change, tree, history, now.trust.notes

    loading = in_background(load)  # while the SDK is imported
    engines = None
    if not args.dry_run:
        engines = session.engines()
    session.screen.progress("Reading the pull request")
    change, tree, history, notes = loading.result()
    if args.dry_run:
        return dry_run.show(session, change, tree, history, occasion)
    review = review_change(session.reviewer(engines), change, tree, history=history, mode=occasion)
    return session.finish(result_of(Report.from_review(review).adding(*notes)), api.repo.url)
