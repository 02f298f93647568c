"""Decides whose comments count on a pull request."""

from dataclasses import dataclass

from reviewer.github.client import Forbidden
from reviewer.github.models import Post, PullRequest
from reviewer.github.repository import RepositoryApi
from reviewer.pull.state.keywords import find_mentions, parse_answers
from reviewer.pull.state.markers import FindingsMarker, has_marker
from reviewer.pull.state.slash_commands import Verb, parse_command

ACTIONS_BOT = "github-actions[bot]"
_MAY_NOT_ASK = "Answers to findings are not counted, because this token may not look up who has write access."


@dataclass(frozen=True)
class Trust:
    """The accounts whose comments count: the reviewer's own, and those of maintainers (people with write access)."""

    reviewer_login: str = ""  # another account whose reviews count
    maintainers: frozenset[str] = frozenset()  # only the logins of `logins_to_check` were looked up
    notes: tuple[str, ...] = ()  # for the reader, if the look-up was refused

    def is_reviewer(self, post: Post) -> bool:
        """True if the reviewer posted this. Only its markers prove that code was read."""
        return post.is_mine or post.author.casefold() in (ACTIONS_BOT, self.reviewer_login.casefold())

    def is_maintainer(self, login: str | None) -> bool:
        """True if this person has write access, and so may answer findings and give commands."""
        return login in self.maintainers

    def trusts_markers(self, post: Post) -> bool:
        """True if the findings and decisions in this post's markers count."""
        return self.is_reviewer(post) or self.is_maintainer(post.author)


def read_trust(repo: RepositoryApi, pull: PullRequest, reviewer_login: str) -> Trust:
    """Asks GitHub which of the pull request's participants have write access."""
    logins = sorted(logins_to_check(pull, reviewer_login))
    try:
        return Trust(reviewer_login, frozenset(login for login in logins if repo.has_write_access(login)))
    except Forbidden:
        return Trust(reviewer_login, notes=(_MAY_NOT_ASK,))


def logins_to_check(pull: PullRequest, reviewer_login: str) -> set[str]:
    """Returns the people whose write access makes a difference. Each look-up costs a request."""
    is_reviewer = Trust(reviewer_login).is_reviewer
    logins = set()
    for post in pull.reviews:
        if has_marker(post.body) and not is_reviewer(post):
            logins.add(post.author)
    for post in pull.comments:
        command = parse_command(post.body)
        if parse_answers(post) or find_mentions(post) or (command and command.verb not in (Verb.HELP, Verb.WAIVE)):
            logins.add(post.author)
    for thread in pull.threads:
        if thread.posts and FindingsMarker.is_in(thread.posts[0].body):
            logins.add(thread.resolved_by or "")
            for post in thread.posts:
                if not (has_marker(post.body) and is_reviewer(post)):
                    logins.add(post.author)
    return {login for login in logins if login and not login.endswith("[bot]")}
