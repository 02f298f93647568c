"""The `diff` command reviews local changes."""

from dataclasses import replace
from pathlib import Path

from reviewer.changes.local import load_local_change
from reviewer.cli import dry_run
from reviewer.cli.branch_memory import BranchMemory
from reviewer.cli.session import CommandSession
from reviewer.config.exclusions import Exclusions
from reviewer.config.globs import split_list
from reviewer.domain.history import History, ReviewMode
from reviewer.domain.result import Report, result_of
from reviewer.git.repository import Repository
from reviewer.review.pipeline import review_change
from reviewer.support.errors import UsageError
from reviewer.support.retry import Deadline


def run(session: CommandSession) -> int:
    """Reviews the local changes and prints the result. A review of a whole branch is remembered for the next run."""
    args = session.args
    dry_run.check_flags(args)
    repository = Repository(Path.cwd(), Deadline(session.timeout_seconds))
    _check_exclude_patterns(args.exclude or [], repository.root)
    span = repository.resolve_range(args.range, args.staged, args.base)
    session.apply_policy(repository.read_policy(otherwise=span.rules_from))
    if not args.dry_run:
        session.choose_engine()

    memory = None
    is_whole_branch = repository.branches.current and not (args.range or args.staged or args.paths)
    if is_whole_branch:
        snapshots = session.scratch / "snapshots"
        memory = BranchMemory(repository, base=args.base or "", settings=session.settings, snapshots=snapshots)
    change, tree = load_local_change(
        repository,
        span,
        Exclusions(session.settings.exclude),
        session.scratch / "local",
        args.staged,
        pathspecs=args.paths,
        since=memory.version if memory else None,
        snapshots=memory.snapshots if memory else None,
    )
    if memory and not change.paths:
        # There are no changes, as after `git stash`. Leave the memory as it is for when they come back.
        memory = None
        change = replace(change, push=None)

    history = History()
    mode = ReviewMode.PUSH
    if memory:
        history = memory.load_history(change, tree)
        if args.full or memory.has_other_engine_settings:
            mode = ReviewMode.FULL
    if args.dry_run:
        return dry_run.print_requests(session, change, tree, history=history, mode=mode)

    review = review_change(session.create_reviewer(), change, tree, history=history, mode=mode)
    report = memory.save_review(review, change, tree) if memory else Report.from_review(review)
    return session.finish(result_of(report))


def _check_exclude_patterns(patterns: list[str], root: Path) -> None:
    """Rejects a path as the shell completes it, which is a valid pattern but would exclude nothing."""
    for pattern in split_list("\n".join(patterns)):
        is_absolute = pattern.startswith(f"{root}/")
        is_relative_to_subfolder = pattern.startswith("./") and not root.samefile(".")
        if is_absolute or is_relative_to_subfolder:
            raise UsageError(f"--exclude patterns are relative to the repository's root, so {pattern} would not match.")
