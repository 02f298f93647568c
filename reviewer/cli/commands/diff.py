"""The `diff` command reviews local changes."""

from argparse import Namespace
from pathlib import Path

from reviewer.changes.local.load import load_local_change
from reviewer.changes.local.untracked import describe_masked_secrets
from reviewer.cli import dry_run
from reviewer.cli.memory.branch_memory import ONE_OFF, STAGED, BranchMemory
from reviewer.cli.session import CommandSession
from reviewer.config.exclusions import Exclusions
from reviewer.config.globs import split_list
from reviewer.domain.history import ReviewMode
from reviewer.domain.result import result_of
from reviewer.git.repository import Repository
from reviewer.review.pipeline import review_change
from reviewer.support.errors import UsageError
from reviewer.support.retry import Deadline


def run(session: CommandSession) -> int:
    """Reviews the local changes and prints the result."""
    args = session.args
    dry_run.check_flags(args)
    repository = Repository(Path.cwd(), Deadline(session.timeout_seconds))
    _check_exclude_patterns(args.exclude or [], repository.root)
    span = repository.resolve_range(args.range, args.staged, args.base)
    session.apply_policy(repository.read_policy(otherwise=span.rules_from))
    local_exclusions = session.apply_local_exclusions(repository.root)
    if not args.dry_run:
        session.choose_engine()

    snapshots = session.scratch / "snapshots"
    scope = _choose_memory_scope(args, repository)
    memory = BranchMemory(repository, scope=scope, settings=session.settings, task=args.task, snapshots=snapshots)
    change, tree = load_local_change(
        repository,
        span,
        Exclusions(session.settings.exclude),
        session.scratch / "local",
        staged=args.staged,
        pathspecs=args.paths,
        task=args.task,
        since=memory.since,
        snapshots=snapshots,
    )
    change = memory.trim_push(change)
    history = memory.load_history(change, tree)
    mode = ReviewMode.FULL if args.full or memory.has_other_settings else ReviewMode.PUSH
    if args.dry_run:
        return dry_run.print_requests(session, change, tree, history=history, mode=mode)

    review = review_change(session.create_reviewer(), change, tree, history=history, mode=mode)
    report = memory.save_review(review, change, tree).adding(*describe_masked_secrets())
    return session.finish(result_of(report), cannot_pass=local_exclusions.explain_unreviewed(change))


def _choose_memory_scope(args: Namespace, repository: Repository) -> str:
    """Returns which of the branch's remembered reviews this run continues."""
    if args.range or args.paths:
        return ONE_OFF
    if args.staged:
        return STAGED
    if not repository.branches.current:
        return ONE_OFF
    return args.base or ""


def _check_exclude_patterns(patterns: list[str], root: Path) -> None:
    """Rejects a path as the shell completes it, which is a valid pattern but would exclude nothing."""
    for pattern in split_list("\n".join(patterns)):
        is_absolute = pattern.startswith(f"{root}/")
        is_relative_to_subfolder = pattern.startswith("./") and not root.samefile(".")
        if is_absolute or is_relative_to_subfolder:
            raise UsageError(f"--exclude patterns are relative to the repository's root, so {pattern} would not match.")
