"""The `findings` command lists the findings that were posted on a pull request."""

from reviewer.cli.github_lookup import resolve_reference
from reviewer.cli.session import CommandSession
from reviewer.github.pulls import PullApi
from reviewer.writer.fix import answers

_EXTRA_REQUEST_SECONDS = 60  # The last request may start just before `--wait` runs out.


def run(session: CommandSession) -> int:
    """Prints the pull request's review. With `--wait`, it first waits for the review of the latest commit."""
    args = session.args
    repo, number = resolve_reference(args.pr, "pull", session.timeout_seconds + _EXTRA_REQUEST_SECONDS)
    api = PullApi(repo, number)
    if args.wait:
        session.screen.show_progress("Waiting for the review of the latest commit")
        _, result = answers.wait_for_review(api, args.reviewer, session.timeout_seconds)
    else:
        result = answers.read_pull_state(api, args.reviewer).result
    if result.status == "pending":
        result = result.with_notes(f"{result.report.head[:7]} has not been reviewed yet.")
    return session.finish(result, repo.url)
