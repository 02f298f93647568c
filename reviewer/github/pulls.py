"""One pull request: what it holds, and the writes that a reviewer makes."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote

from reviewer.github.client import Client, GitHubError, Json

_POST = "fullDatabaseId body url createdAt viewerDidAuthor authorAssociation author { __typename login }"
_PAGE = "pageInfo { hasNextPage endCursor }"
_LISTS = {
    "comments": _POST,
    "reviews": f"{_POST} state",
    "reviewThreads": f"id isResolved viewerCanResolve resolvedBy {{ login }} "
    f"comments(first: 100) {{ {_PAGE} nodes {{ {_POST} state }} }}",
}
_POSITION = "state headRefOid baseRefName"
_DETAILS = f"""{_POSITION} title body isDraft url isCrossRepository baseRefOid headRefName
labels(first: 100) {{ nodes {{ name }} }}
closingIssuesReferences(first: 10) {{ nodes {{ number title body repository {{ nameWithOwner }} }} }}"""
_INSIDERS = ("OWNER", "MEMBER", "COLLABORATOR")


class Post(NamedTuple):
    """A comment, a review or a comment in a thread."""

    id: int
    body: str
    url: str
    created: str
    author: str
    is_mine: bool
    by_insider: bool


class Thread(NamedTuple):
    id: str
    posts: list[Post]
    resolved_by: str | None
    can_resolve: bool


class Position(NamedTuple):
    state: str  # OPEN, CLOSED or MERGED
    head: str
    base_branch: str


@dataclass(frozen=True)
class Pull:
    position: Position
    title: str
    body: str
    url: str
    is_draft: bool
    is_fork: bool
    base_commit: str
    branch: str
    labels: list[str]
    closes: list[Json]
    comments: list[Post]
    reviews: list[Post]
    threads: list[Thread]

    @property
    def head(self) -> str:
        return self.position.head


class Repo:
    def __init__(self, client: Client, server_url: str, name: str) -> None:
        self.client, self.name = client, name
        self.url = f"{server_url.rstrip('/')}/{name}"
        self.path = f"/repos/{name}"

    def issue(self, number: int) -> Json:
        found: Json = self.client.call("GET", f"{self.path}/issues/{number}")
        return found

    def may_write(self, login: str) -> bool:
        try:
            reply = self.client.call("GET", f"{self.path}/collaborators/{quote(login)}/permission")
        except GitHubError as error:
            if error.status == 404:
                return False
            raise
        return reply["permission"] in ("admin", "write")

    def compare(self, base: str, head: str) -> tuple[str, str]:
        """The merge base, and the commit that `base` names now."""
        reply = self.client.call("GET", f"{self.path}/compare/{quote(base)}...{head}?per_page=1")
        return reply["merge_base_commit"]["sha"], reply["base_commit"]["sha"]

    def files_between(self, base: str, head: str) -> list[Json]:
        """The first 300."""
        files: list[Json] = self.client.call("GET", f"{self.path}/compare/{base}...{head}?per_page=1")["files"]
        return files


class PullApi:
    def __init__(self, repo: Repo, number: int) -> None:
        self.repo, self.number = repo, number
        self._client = repo.client
        self._pull, self._issue = f"{repo.path}/pulls/{number}", f"{repo.path}/issues/{number}"

    def query(self, fields: str, after: str | None = None) -> Json:
        owner, _, name = self.repo.name.partition("/")
        cursor = ", $after: String" if after else ""
        query = f"""query($owner: String!, $name: String!, $number: Int!{cursor}) {{
            repository(owner: $owner, name: $name) {{ pullRequest(number: $number) {{ {fields} }} }} }}"""
        variables = {"owner": owner, "name": name, "number": self.number} | ({"after": after} if after else {})
        found: Json = self._client.graphql(query, variables, "closingIssuesReferences")["repository"]["pullRequest"]
        return found

    def position(self) -> Position:
        return _position(self.query(_POSITION))

    def read(self) -> Pull:
        first_pages = (f"{name}(first: 100) {{ {_PAGE} nodes {{ {fields} }} }}" for name, fields in _LISTS.items())
        pull = self.query(" ".join([_DETAILS, *first_pages]))
        comments, reviews, threads = (self._all(name, pull[name]) for name in _LISTS)
        return Pull(
            _position(pull), pull["title"], pull["body"] or "", pull["url"], pull["isDraft"],
            pull["isCrossRepository"], pull["baseRefOid"], pull["headRefName"],
            [label["name"] for label in pull["labels"]["nodes"]],
            [*filter(None, (pull["closingIssuesReferences"] or {}).get("nodes") or [])],
            _posts(comments), _posts(reviews), [self._thread(thread) for thread in threads],
        )  # fmt: skip

    def _all(self, name: str, first: Json) -> list[Json]:
        fields = f"{name}(first: 100, after: $after) {{ {_PAGE} nodes {{ {_LISTS[name]} }} }}"
        return _every_node(first, lambda after: self.query(fields, after)[name])

    def _thread(self, thread: Json) -> Thread:
        query = f"""query($id: ID!, $after: String) {{ node(id: $id) {{ ... on PullRequestReviewThread {{
            comments(first: 100, after: $after) {{ {_PAGE} nodes {{ {_POST} state }} }} }} }} }}"""
        nodes = _every_node(
            thread["comments"],
            lambda after: self._client.graphql(query, {"id": thread["id"], "after": after})["node"]["comments"],
        )
        resolved_by = _login(thread["resolvedBy"]) if thread["isResolved"] else None
        return Thread(thread["id"], _posts(nodes), resolved_by, thread["viewerCanResolve"])

    def files(self) -> list[Json]:
        return list(self._client.pages(f"{self._pull}/files"))

    def comments(self) -> list[Post]:
        """Over REST, for when GraphQL is down. It does not tell which are the token's own."""
        return [
            Post(c["id"], c["body"], c["html_url"], c["created_at"], _login(c["user"]), False, False)
            for c in self._client.pages(f"{self._issue}/comments")
        ]

    def _create(
        self, path: str, listed_at: str, sent: Json, known: Collection[int], in_reply_to: int | None = None
    ) -> Json:
        def same(item: Json) -> bool:
            is_new = item["id"] not in known and item.get("state") != "PENDING"  # nobody sees a pending review
            in_place = item.get("in_reply_to_id") == in_reply_to
            return is_new and in_place and (item["body"] or "").split() == sent["body"].split()

        return self._client.create(path, sent, lambda: next(filter(same, self._client.pages(listed_at)), None))

    def post_review(self, commit: str, body: str, comments: list[Json], known: Collection[int]) -> str:
        """`known` has the ids of what was there before, so that an equal older post is not taken for this one."""
        sent = {"commit_id": commit, "event": "COMMENT", "body": body, "comments": comments}
        return str(self._create(f"{self._pull}/reviews", f"{self._pull}/reviews", sent, known)["html_url"])

    def edit_review(self, id_: int, body: str) -> None:
        self._client.call("PUT", f"{self._pull}/reviews/{id_}", {"body": body})

    def reply(self, thread: Thread, body: str, known: Collection[int]) -> Json:
        root, comments = thread.posts[0].id, f"{self._pull}/comments"
        return self._create(f"{comments}/{root}/replies", comments, {"body": body}, known, in_reply_to=root)

    def resolve(self, thread: Thread) -> None:
        mutation = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { id } } }"
        self._client.graphql(mutation, {"id": thread.id})

    def post_comment(self, body: str, known: Collection[int]) -> Json:
        path = f"{self._issue}/comments"
        return self._create(path, path, {"body": body}, known)

    def edit_comment(self, id_: int, body: str) -> None:
        self._client.call("PATCH", f"{self.repo.path}/issues/comments/{id_}", {"body": body})

    def delete_comment(self, id_: int) -> None:
        self._client.delete(f"{self.repo.path}/issues/comments/{id_}")

    def add_label(self, name: str) -> None:
        self._client.call("POST", f"{self._issue}/labels", {"labels": [name]})

    def remove_label(self, name: str) -> None:
        self._client.delete(f"{self._issue}/labels/{quote(name, safe='')}")


def is_insider(association: str) -> bool:
    return association in _INSIDERS


def _every_node(page: Json, page_after: Callable[[str], Json]) -> list[Json]:
    nodes = list(page["nodes"])
    while page["pageInfo"]["hasNextPage"]:
        page = page_after(page["pageInfo"]["endCursor"])
        nodes += page["nodes"]
    return [*filter(None, nodes)]


def _position(pull: Json) -> Position:
    return Position(pull["state"], pull["headRefOid"], pull["baseRefName"])


def _login(actor: Json | None) -> str:
    """As REST spells it: GraphQL leaves the suffix off a bot's name."""
    login: str = actor["login"] if actor else "ghost"
    return f"{login}[bot]" if actor and actor.get("__typename") == "Bot" else login


def _posts(nodes: list[Json]) -> list[Post]:
    return [
        Post(
            int(node["fullDatabaseId"]), node["body"], node["url"], node["createdAt"], _login(node["author"]),
            node["viewerDidAuthor"], is_insider(node["authorAssociation"]),
        )
        for node in nodes
        if node.get("state") != "PENDING"
    ]  # fmt: skip
