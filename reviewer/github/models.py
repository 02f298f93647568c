"""Defines a pull request and its comments as plain values, and parses them from GitHub's JSON."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from reviewer.domain.change import Issue
from reviewer.github.client import Json


class PostTime(NamedTuple):
    """Sorts posts by time. GitHub's timestamps are whole seconds, so the id breaks ties."""

    time: str = ""
    id: int = 0


class Post(NamedTuple):
    """Represents a top-level comment, a review, or a comment in a review thread."""

    id: int
    body: str
    url: str
    created: str
    author: str
    is_mine: bool  # True if the token's user wrote it.
    updated: str = ""
    published: str = ""  # Later than `created` if it was drafted in a pending review. REST does not give it.
    is_hidden: bool = False  # Somebody has hidden it, for example as resolved or outdated.
    review_state: str = ""  # For a review: APPROVED, CHANGES_REQUESTED, COMMENTED or DISMISSED.

    @property
    def moment(self) -> PostTime:
        """Returns the key that sorts posts by when others could first see them."""
        return PostTime(self.published or self.created, self.id)


class Thread(NamedTuple):
    """Represents a review thread. Its first post is the inline comment that started it."""

    id: str
    posts: tuple[Post, ...]
    resolved_by: str | None  # A login, or None while the thread is unresolved.
    can_resolve: bool


class PullPosition(NamedTuple):
    """Holds a pull request's state, head commit and base branch. A change in any of them outdates a running review."""

    state: str  # OPEN, CLOSED or MERGED
    head: str
    base_branch: str

    @classmethod
    def from_json(cls, pull: Json) -> Self:
        """Parses the GraphQL fields `POSITION_FIELDS`."""
        return cls(state=pull["state"], head=pull["headRefOid"], base_branch=pull["baseRefName"])


class LinkedIssue(NamedTuple):
    """Represents an issue that a pull request closes, with the OWNER/REPO that it belongs to."""

    repository: str
    issue: Issue


@dataclass(frozen=True)
class PullRequest:
    """Represents a pull request as it was when it was read."""

    position: PullPosition
    title: str = ""
    body: str = ""
    url: str = ""
    author: str = ""
    is_draft: bool = False
    is_fork: bool = False
    base_commit: str = ""
    branch: str = ""
    labels: tuple[str, ...] = ()
    closes: tuple[LinkedIssue, ...] = ()
    comments: tuple[Post, ...] = ()
    reviews: tuple[Post, ...] = ()
    threads: tuple[Thread, ...] = ()

    @classmethod
    def from_json(cls, pull: Json, *, comments: list[Json], reviews: list[Json], threads: list[Thread]) -> Self:
        """Parses the GraphQL fields `PULL_FIELDS`, given the complete lists of comments, reviews and threads."""
        closes = []
        references = pull["closingIssuesReferences"] or {}
        for node in references.get("nodes") or []:
            if node:
                issue = Issue(node["number"], node["title"], node["body"] or "")
                closes.append(LinkedIssue(node["repository"]["nameWithOwner"], issue))
        return cls(
            position=PullPosition.from_json(pull),
            title=pull["title"],
            body=pull["body"] or "",
            url=pull["url"],
            author=parse_login(pull.get("author")),
            is_draft=pull["isDraft"],
            is_fork=pull["isCrossRepository"],
            base_commit=pull["baseRefOid"],
            branch=pull["headRefName"],
            labels=tuple(label["name"] for label in pull["labels"]["nodes"]),
            closes=tuple(closes),
            comments=parse_graphql_posts(comments),
            reviews=parse_graphql_posts(reviews),
            threads=tuple(threads),
        )

    @property
    def head(self) -> str:
        """Returns the SHA of the head commit."""
        return self.position.head

    @property
    def is_open(self) -> bool:
        """Returns True if the pull request is neither closed nor merged."""
        return self.position.state == "OPEN"

    @property
    def posts(self) -> list[Post]:
        """Returns all comments, reviews and thread comments."""
        posts = [*self.comments, *self.reviews]
        for thread in self.threads:
            posts += thread.posts
        return posts

    @property
    def post_ids(self) -> frozenset[int]:
        """Returns the ids of all posts."""
        return frozenset(post.id for post in self.posts)

    def has_label(self, name: str) -> bool:
        """Returns True if the pull request has this label, in any letter case."""
        return any(label.casefold() == name.casefold() for label in self.labels)


def parse_login(actor: Json | None) -> str:
    """Returns a user's login as REST spells it. GraphQL omits the `[bot]` suffix."""
    if actor is None:
        return "ghost"
    if actor.get("__typename") == "Bot":
        return f"{actor['login']}[bot]"
    return str(actor["login"])


def parse_rest_post(item: Json) -> Post:
    """Parses a comment from the REST API, which does not say whether the token's user wrote it."""
    return Post(
        id=item["id"],
        body=item["body"] or "",
        url=item["html_url"],
        created=item["created_at"],
        author=parse_login(item["user"]),
        is_mine=False,
        is_hidden=bool(item.get("minimized")),
    )


def parse_graphql_posts(nodes: list[Json]) -> tuple[Post, ...]:
    """Parses comments or reviews from the GraphQL API, leaving out pending ones."""
    posts = []
    for node in nodes:
        if node.get("state") == "PENDING":  # Only its author can see a pending review.
            continue
        post = Post(
            id=int(node["fullDatabaseId"]),
            body=node["body"],
            url=node["url"],
            created=node["createdAt"],
            author=parse_login(node["author"]),
            is_mine=node["viewerDidAuthor"],
            updated=node["updatedAt"],
            published=node.get("publishedAt") or "",
            is_hidden=node.get("isMinimized", False),
            review_state=node.get("state", ""),
        )
        posts.append(post)
    return tuple(posts)
