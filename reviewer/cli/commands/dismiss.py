"""The `dismiss` command skips a finding of `diff` on the current branch."""

from pathlib import Path

from reviewer.cli.memory import memory_file
from reviewer.cli.memory.dismissals import Dismissals
from reviewer.cli.memory.memory_file import StoredDismissal
from reviewer.cli.session import CommandSession
from reviewer.domain.decision import Decision, DecisionKind, Role
from reviewer.domain.finding import TrackedFinding
from reviewer.git.repository import Repository
from reviewer.support.errors import UsageError
from reviewer.support.retry import Deadline
from reviewer.support.text import one_line


def run(session: CommandSession) -> int:
    """Stores the dismissal. It calls neither a model nor GitHub."""
    args = session.args
    repository = Repository(Path.cwd(), Deadline(session.timeout_seconds))
    dismissals = Dismissals(repository)
    earlier = dismissals.by_id.get(args.id)
    if earlier and earlier.decision.role is Role.PERSON and session.role is Role.WRITER:
        session.screen.write(f"A person has already dismissed {args.id}.\n")
        return 0
    record, exclusions = _find_remembered(repository, args.id)
    decision = Decision(DecisionKind.DECLINED, session.role, args.reason)
    dismissals.add(StoredDismissal(record, decision, exclusions))
    session.screen.write(f"Dismissed {record.id} on this branch: {one_line(record.finding.title)}\n")
    if session.role is Role.WRITER and not record.finding.is_minor:
        session.screen.write(
            "This counts as the writer's skip, so the next `diff` checks the reason and may reopen it.\n"
        )
    return 0


def _find_remembered(repository: Repository, finding_id: str) -> tuple[TrackedFinding, str]:
    """Returns the finding from the latest review of this branch that has it, and that review's digest of exclusions."""
    branch = repository.branches.current
    for file in memory_file.list_newest_first(repository.state_folder / memory_file.FOLDER):
        stored = memory_file.load(file)
        if stored and stored.review.branch in (branch, None):
            for record in stored.review.records:
                if record.id == finding_id:
                    return record, stored.review.exclusions
    raise UsageError(
        f"No remembered review of this branch has a finding {finding_id}. Take the id from the latest `diff`. "
        "To skip a finding on a pull request, use `reply`."
    )
