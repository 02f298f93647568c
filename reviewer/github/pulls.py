"""Makes the API requests that concern one pull request."""

from collections.abc import Collection, Sequence
from typing import NamedTuple
from urllib.parse import quote

from reviewer.github.client import GitHubError, Json, SecondaryRateLimit
from reviewer.github.files import InlineComment, ListedFile
from reviewer.github.models import Post, PullPosition, PullRequest, Thread, parse_login, parse_rest_post
from reviewer.github.queries import POSITION_FIELDS, PULL_FIELDS, select_pull
from reviewer.github.repository import POLICY_FIELD, BaseCommits, RepositoryApi
from reviewer.support.errors import GitHubPermissionError, GitHubUnavailableError

_SMALL_REVIEW_COMMENTS = 10  # If a review this small is rate limited, its size is not the cause.


class InlineCommentsRejected(GitHubUnavailableError):
    """GitHub rejected a review because of its inline comments."""


class PendingReviewError(GitHubPermissionError):
    """GitHub rejected a write because the token's user has a pending review on the pull request."""

    def __init__(self, cause: str) -> None:
        advice = "Submit or discard the pending review that this token's user has on the pull request."
        super().__init__(cause, advice=advice)


class CreatedPost(NamedTuple):
    """Describes a comment or review that was just created."""

    url: str
    author: str


class PostedStatus(NamedTuple):
    """Describes a commit status that was set earlier."""

    state: str
    description: str
    created: str


class PullApi:
    """Reads from and writes to one pull request.

    Each method that creates a post takes `known`, the ids of the posts that existed before. If the response to a write
    is lost, the method looks for a new post with the same text before it tries again.
    """

    def __init__(self, repo: RepositoryApi, number: int) -> None:
        self.repo = repo
        self.number = number
        self._client = repo.client
        self._bases: dict[PullPosition, BaseCommits] = {}
        self._pull_path = f"{repo.path}/pulls/{number}"
        self._issue_path = f"{repo.path}/issues/{number}"

    def read_position(self) -> PullPosition:
        """Returns the pull request's current state, head commit and base branch."""
        return PullPosition.from_json(self.repo.queries.run_on_pull(self.number, POSITION_FIELDS))

    def read(self) -> PullRequest:
        """Returns the pull request with all its comments, reviews and threads."""
        node = self.repo.queries.run_on_pull(self.number, PULL_FIELDS)
        return self.repo.queries.complete_pull(self.number, node)

    def read_with_policy(self) -> tuple[PullRequest, bytes | None]:
        """Returns the pull request and the repository's policy file, which are read in one request."""
        repository = self.repo.queries.run(f"{POLICY_FIELD} {select_pull(PULL_FIELDS)}", number=self.number)
        pull = self.repo.queries.complete_pull(self.number, repository["pullRequest"])
        return pull, self.repo.extract_policy(repository)

    def read_bases(self, pull: PullRequest) -> BaseCommits:
        """Returns the merge base and the base branch's tip, which are empty if GitHub cannot compute them.

        The result is cached for each head commit.
        """
        if pull.position not in self._bases:
            base = pull.position.base_branch if pull.is_open else pull.base_commit
            try:
                self._bases[pull.position] = self.repo.compare(base, pull.head)
            except GitHubError:
                self._bases[pull.position] = BaseCommits()
        return self._bases[pull.position]

    def set_bases(self, pull: PullRequest, bases: BaseCommits) -> None:
        """Records the bases that git found when GitHub could not compute them."""
        self._bases[pull.position] = bases

    def read_policy_at(self, commit: str) -> bytes | None:
        """Returns the policy file as it is in a commit, or None if the commit has none."""
        return self.repo.extract_policy(self.repo.queries.run(POLICY_FIELD.replace('"HEAD:', f'"{commit}:')))

    def read_statuses(self, commit: str, context: str) -> list[PostedStatus]:
        """Returns the statuses of this name that a commit has had, newest first."""
        statuses = []
        for item in self._client.pages(f"{self.repo.path}/commits/{commit}/statuses"):
            if item["context"].casefold() == context.casefold():
                statuses.append(PostedStatus(item["state"], item["description"] or "", item.get("created_at", "")))
        return statuses

    def list_files(self) -> list[ListedFile]:
        """Returns the changed files."""
        return [ListedFile.from_json(entry) for entry in self._client.pages(f"{self._pull_path}/files")]

    def list_comments(self) -> list[Post]:
        """Returns the top-level comments. It uses REST, so it works when GraphQL is down."""
        return [parse_rest_post(item) for item in self._client.pages(f"{self._issue_path}/comments")]

    def post_review(
        self, commit: str, body: str, comments: Sequence[InlineComment], known: Collection[int]
    ) -> CreatedPost:
        """Submits a review with inline comments. The review neither approves nor requests changes."""
        inline_comments = [comment.as_json() for comment in comments]
        payload = {"commit_id": commit, "event": "COMMENT", "body": body, "comments": inline_comments}
        path = f"{self._pull_path}/reviews"
        return self._create_post(path, payload, list_path=path, known=known)

    def edit_review(self, id_: int, body: str) -> None:
        """Replaces the body of a review."""
        self._client.call("PUT", f"{self._pull_path}/reviews/{id_}", {"body": body})

    def reply(self, thread: Thread, body: str, known: Collection[int]) -> CreatedPost:
        """Posts a reply in a review thread."""
        root = thread.posts[0].id
        path = f"{self._pull_path}/comments"
        payload = {"body": body}
        return self._create_post(f"{path}/{root}/replies", payload, list_path=path, known=known, in_reply_to=root)

    def resolve(self, thread: Thread) -> None:
        """Marks a review thread as resolved."""
        mutation = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { id } } }"
        self._client.graphql(mutation, {"id": thread.id})

    def post_comment(self, body: str, known: Collection[int]) -> CreatedPost:
        """Posts a top-level comment."""
        path = f"{self._issue_path}/comments"
        return self._create_post(path, {"body": body}, list_path=path, known=known)

    def edit_comment(self, id_: int, body: str) -> None:
        """Replaces the body of a top-level comment."""
        self._client.call("PATCH", f"{self.repo.path}/issues/comments/{id_}", {"body": body})

    def edit_thread_comment(self, id_: int, body: str) -> None:
        """Replaces the body of a comment in a review thread."""
        self._client.call("PATCH", f"{self.repo.path}/pulls/comments/{id_}", {"body": body})

    def add_eyes_reaction(self, comment_id: int) -> None:
        """Adds the "eyes" reaction to a top-level comment."""
        self._client.call("POST", f"{self.repo.path}/issues/comments/{comment_id}/reactions", {"content": "eyes"})

    def delete_comment(self, id_: int) -> None:
        """Deletes a top-level comment, if it still exists."""
        self._client.delete(f"{self.repo.path}/issues/comments/{id_}")

    def add_label(self, name: str) -> None:
        """Adds a label to the pull request."""
        self._client.call("POST", f"{self._issue_path}/labels", {"labels": [name]})

    def remove_label(self, name: str) -> None:
        """Removes a label from the pull request, if it has it."""
        self._client.delete(f"{self._issue_path}/labels/{quote(name, safe='')}")

    def _create_post(
        self, path: str, payload: Json, *, list_path: str, known: Collection[int], in_reply_to: int | None = None
    ) -> CreatedPost:
        def find_created() -> Json | None:
            for item in self._client.pages(list_path):
                is_new = item["id"] not in known and item.get("state") != "PENDING"  # A pending review is not public.
                is_in_same_thread = item.get("in_reply_to_id") == in_reply_to
                if is_new and is_in_same_thread and (item["body"] or "").split() == payload["body"].split():
                    return item
            return None

        can_shrink = len(payload.get("comments", ())) > _SMALL_REVIEW_COMMENTS
        try:
            created = self._client.create(path, payload, find_created, can_shrink=can_shrink)
        except SecondaryRateLimit:
            raise
        except GitHubError as error:
            if "pending review" in error.cause:  # GitHub has no error code for this.
                raise PendingReviewError(error.cause) from None
            if error.status == 422 and payload.get("comments"):
                raise InlineCommentsRejected(error.cause) from None
            raise
        return CreatedPost(url=created["html_url"], author=parse_login(created["user"]))
