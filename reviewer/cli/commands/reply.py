"""The `reply` command answers one finding on a pull request: it claims a fix, or skips the finding."""

from reviewer.cli.github_lookup import resolve_reference
from reviewer.cli.session import CommandSession
from reviewer.domain.decision import Decision, DecisionKind
from reviewer.github.pulls import PullApi
from reviewer.support.errors import UsageError
from reviewer.writer.fix import answers


def run(session: CommandSession) -> int:
    """Posts the reply and prints its URL."""
    args = session.args
    if not args.fixed and not args.skipped.strip():
        raise UsageError("--skipped needs a reason.")
    kind = DecisionKind.CLAIMED if args.fixed else DecisionKind.DECLINED
    decision = Decision(kind, session.role, args.skipped or "")

    repo, number = resolve_reference(args.pr, "pull", session.timeout_seconds)
    api = PullApi(repo, number)
    state = answers.read_pull_state(api, args.reviewer)
    url = answers.post_answer(api, state, args.id, decision)
    session.screen.write(f"Replied to {args.id}: {url}\n")
    return 0
