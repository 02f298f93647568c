"""The requests about one repository, and about one of its pull requests."""

import base64
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future
from typing import NamedTuple
from urllib.parse import quote

from reviewer.core.errors import GitHubPermissionError, GitHubUnavailableError
from reviewer.core.policy import POLICY_FILE
from reviewer.github.client import Client, GitHubError, Json, NotFound, TooMuchAtOnce
from reviewer.github.files import LineComment, ListedFile
from reviewer.github.values import (
    LIST_FIELDS,
    PAGE_FIELDS,
    POSITION_FIELDS,
    POST_FIELDS,
    PULL_FIELDS,
    Position,
    Post,
    Pull,
    Thread,
    login_of,
    post_from_rest,
    posts_of,
)
from reviewer.process import in_background

_FEW_COMMENTS = 10  # a rate limit on so small a review is not about its size
_PULLS_PER_QUERY = 20  # each may bring 10,400 nodes, and a query 500,000
_POLICY_FIELD = f'policy: object(expression: "HEAD:{POLICY_FILE}") {{ ... on Blob {{ oid text isTruncated }} }}'


class CommentsRefused(GitHubUnavailableError):
    """GitHub refused a review because of its comments on lines."""


class PendingReviewInTheWay(GitHubPermissionError):
    def __init__(self, cause: str) -> None:
        advice = "Submit or discard the pending review that this token's user has on the pull request."
        super().__init__(cause, advice=advice)


class Bases(NamedTuple):
    merge_base: str = ""
    tip: str = ""  # the commit that the base branch names now


class Posted(NamedTuple):
    url: str
    author: str


class Repo:
    def __init__(self, client: Client, server_url: str, name: str) -> None:
        self.client, self.name = client, name
        self.url = f"{server_url.rstrip('/')}/{name}"
        self.path = f"/repos/{name}"
        self._may_write: dict[str, bool] = {}
        self._comparing: dict[tuple[str, str], Future[Bases]] = {}

    def issue(self, number: int) -> Json:
        found: Json = self.client.call("GET", f"{self.path}/issues/{number}")
        return found

    def may_write(self, login: str) -> bool:
        """`author_association` cannot tell: it hides private members, and a member may have no access."""
        if login not in self._may_write:
            try:
                reply = self.client.call("GET", f"{self.path}/collaborators/{quote(login)}/permission")
                self._may_write[login] = reply["permission"] in ("admin", "write")
            except NotFound:
                self._may_write[login] = False
        return self._may_write[login]

    def query(self, fields: str, declared: str = "", variables: Json | None = None) -> Json:
        """The repository's fields. `declared` names the types of further `variables`."""
        owner, _, name = self.name.partition("/")
        query = f"""query($owner: String!, $name: String!{declared}) {{
            repository(owner: $owner, name: $name) {{ {fields} }} }}"""
        sent = {"owner": owner, "name": name, **(variables or {})}
        found: Json = self.client.graphql(query, sent, optional="closingIssuesReferences")["repository"]
        return found

    def policy(self) -> bytes | None:
        """The policy file at the default branch's tip, if it has one."""
        return self.policy_in(self.query(_POLICY_FIELD))

    def policy_in(self, repository: Json) -> bytes | None:
        blob = repository["policy"]
        if not blob:
            return None
        if blob["text"] is None or blob["isTruncated"]:  # to GitHub, UTF-16 is no text
            return base64.b64decode(self.client.call("GET", f"{self.path}/git/blobs/{blob['oid']}")["content"])
        return str(blob["text"]).encode(errors="replace")

    def latest_pulls(self, number: int) -> Iterator[tuple[int, Pull]]:
        """The newest first, each with its number."""
        cursor = None
        for left in range(number, 0, -_PULLS_PER_QUERY):
            order = "orderBy: {field: CREATED_AT, direction: DESC}"
            arguments = f"first: {min(left, _PULLS_PER_QUERY)}, after: $after, {order}"
            fields = f"pullRequests({arguments}) {{ {PAGE_FIELDS} nodes {{ number {PULL_FIELDS} }} }}"
            page = self.query(fields, ", $after: String", {"after": cursor})["pullRequests"]
            for node in filter(None, page["nodes"]):
                yield node["number"], PullApi(self, node["number"]).pull_from(node)
            if not page["pageInfo"]["hasNextPage"]:
                return
            cursor = page["pageInfo"]["endCursor"]

    def recent_threads(self, but_not_in: int) -> list[Thread]:
        """The other pull requests' threads among the latest 200 comments, the most recently active first."""
        items: list[Json] = []
        for page in (1, 2):
            query = f"sort=updated&direction=desc&per_page=100&page={page}"
            items += self.client.call("GET", f"{self.path}/pulls/comments?{query}")
            if len(items) < 100:
                break
        by_root: dict[int, dict[int, Post]] = {}
        for item in items:
            if not item["pull_request_url"].endswith(f"/{but_not_in}"):
                by_root.setdefault(item.get("in_reply_to_id") or item["id"], {})[item["id"]] = post_from_rest(item)
        threads = []
        for root, posts in by_root.items():
            if root in posts:
                in_order = sorted(posts.values(), key=lambda post: post.moment)
                threads.append(Thread("", tuple(in_order), resolved_by=None, can_resolve=False))
        return threads

    def set_status(self, commit: str, context: str, state: str, description: str, url: str) -> None:
        sent = {"context": context, "state": state, "description": description, "target_url": url or None}
        self.client.call("POST", f"{self.path}/statuses/{commit}", sent)

    def start_comparing(self, base: str, head: str) -> None:
        """So that the answer is there if `compare` is asked for these two."""
        self._comparing[base, head] = in_background(lambda: self._compare(base, head))

    def compare(self, base: str, head: str) -> Bases:
        if started := self._comparing.pop((base, head), None):
            return started.result()
        return self._compare(base, head)

    def _compare(self, base: str, head: str) -> Bases:
        reply = self.client.call("GET", f"{self.path}/compare/{quote(base)}...{head}?per_page=1")
        return Bases(reply["merge_base_commit"]["sha"], reply["base_commit"]["sha"])

    def files_between(self, base: str, head: str) -> list[ListedFile]:
        """The first 300."""
        reply = self.client.call("GET", f"{self.path}/compare/{base}...{head}?per_page=1")
        return list(map(ListedFile.of, reply["files"]))


class PullApi:
    """Each method that creates a post takes `known`, the ids of the posts that were there before.

    When the answer to a write is lost, it looks for a new post with the same text before it tries again.
    """

    def __init__(self, repo: Repo, number: int) -> None:
        self.repo, self.number = repo, number
        self._client = repo.client
        self._bases: dict[Position, Bases] = {}
        self._pull, self._issue = f"{repo.path}/pulls/{number}", f"{repo.path}/issues/{number}"

    def query(self, fields: str, after: str | None = None) -> Json:
        """The pull request's fields."""
        found: Json = self._query_beside(fields, "", after)["pullRequest"]
        return found

    def _query_beside(self, fields: str, repository_fields: str, after: str | None = None) -> Json:
        declared, variables = ", $number: Int!", dict[str, object](number=self.number)
        if after:
            declared += ", $after: String"
            variables["after"] = after
        return self.repo.query(f"{repository_fields} pullRequest(number: $number) {{ {fields} }}", declared, variables)

    def position(self) -> Position:
        return Position.of(self.query(POSITION_FIELDS))

    def read(self) -> Pull:
        return self.pull_from(self.query(PULL_FIELDS))

    def read_with_policy(self) -> tuple[Pull, bytes | None]:
        """One request serves both."""
        repository = self._query_beside(PULL_FIELDS, _POLICY_FIELD)
        return self.pull_from(repository["pullRequest"]), self.repo.policy_in(repository)

    def pull_from(self, pull: Json) -> Pull:
        """Asks for the further pages of each list."""
        threads = list(map(self._thread, self._all("reviewThreads", pull)))
        return Pull.of(pull, self._all("comments", pull), self._all("reviews", pull), threads)

    def _all(self, name: str, pull: Json) -> list[Json]:
        fields = f"{name}(first: 100, after: $after) {{ {PAGE_FIELDS} nodes {{ {LIST_FIELDS[name]} }} }}"
        return _every_node(pull[name], lambda after: self.query(fields, after)[name])

    def _thread(self, thread: Json) -> Thread:
        query = f"""query($id: ID!, $after: String) {{ node(id: $id) {{ ... on PullRequestReviewThread {{
            comments(first: 100, after: $after) {{ {PAGE_FIELDS} nodes {{ {POST_FIELDS} state }} }} }} }} }}"""
        nodes = _every_node(
            thread["comments"],
            lambda after: self._client.graphql(query, {"id": thread["id"], "after": after})["node"]["comments"],
        )
        resolved_by = None
        if thread["isResolved"]:
            resolved_by = login_of(thread["resolvedBy"])
        return Thread(thread["id"], posts_of(nodes), resolved_by, thread["viewerCanResolve"])

    def bases(self, pull: Pull) -> Bases:
        """Returns the merge base and the base branch's tip, which are empty if GitHub cannot tell. Asks once a head."""
        if pull.position not in self._bases:
            base = pull.position.base_branch if pull.is_open else pull.base_commit
            try:
                self._bases[pull.position] = self.repo.compare(base, pull.head)
            except GitHubError:
                self._bases[pull.position] = Bases()
        return self._bases[pull.position]

    def set_bases(self, pull: Pull, bases: Bases) -> None:
        """Records the bases that git found after GitHub could not tell them."""
        self._bases[pull.position] = bases

    def files(self) -> list[ListedFile]:
        return list(map(ListedFile.of, self._client.pages(f"{self._pull}/files")))

    def comments(self) -> list[Post]:
        """Over REST, for when GraphQL is down."""
        return list(map(post_from_rest, self._client.pages(f"{self._issue}/comments")))

    def _create(
        self, path: str, listed_at: str, sent: Json, known: Collection[int], in_reply_to: int | None = None
    ) -> Posted:
        def is_ours(item: Json) -> bool:
            is_new = item["id"] not in known and item.get("state") != "PENDING"  # nobody sees a pending review
            is_in_place = item.get("in_reply_to_id") == in_reply_to
            return is_new and is_in_place and (item["body"] or "").split() == sent["body"].split()

        def landed() -> Json | None:
            return next(filter(is_ours, self._client.pages(listed_at)), None)

        try:
            item = self._client.create(path, sent, landed, can_shrink=len(sent.get("comments", ())) > _FEW_COMMENTS)
        except TooMuchAtOnce:
            raise
        except GitHubError as error:
            if "pending review" in error.cause:  # GitHub gives it no code
                raise PendingReviewInTheWay(error.cause) from None
            if error.status == 422 and sent.get("comments"):
                raise CommentsRefused(error.cause) from None
            raise
        return Posted(item["html_url"], login_of(item["user"]))

    def post_review(self, commit: str, body: str, comments: Sequence[LineComment], known: Collection[int]) -> Posted:
        placed = [comment.as_json() for comment in comments]
        sent = {"commit_id": commit, "event": "COMMENT", "body": body, "comments": placed}
        return self._create(f"{self._pull}/reviews", f"{self._pull}/reviews", sent, known)

    def edit_review(self, id_: int, body: str) -> None:
        self._client.call("PUT", f"{self._pull}/reviews/{id_}", {"body": body})

    def reply(self, thread: Thread, body: str, known: Collection[int]) -> Posted:
        root, comments = thread.posts[0].id, f"{self._pull}/comments"
        return self._create(f"{comments}/{root}/replies", comments, {"body": body}, known, in_reply_to=root)

    def resolve(self, thread: Thread) -> None:
        mutation = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { id } } }"
        self._client.graphql(mutation, {"id": thread.id})

    def post_comment(self, body: str, known: Collection[int]) -> Posted:
        path = f"{self._issue}/comments"
        return self._create(path, path, {"body": body}, known)

    def edit_comment(self, id_: int, body: str) -> None:
        self._client.call("PATCH", f"{self.repo.path}/issues/comments/{id_}", {"body": body})

    def edit_thread_comment(self, id_: int, body: str) -> None:
        self._client.call("PATCH", f"{self.repo.path}/pulls/comments/{id_}", {"body": body})

    def acknowledge(self, comment_id: int) -> None:
        self._client.call("POST", f"{self.repo.path}/issues/comments/{comment_id}/reactions", {"content": "eyes"})

    def delete_comment(self, id_: int) -> None:
        self._client.delete(f"{self.repo.path}/issues/comments/{id_}")

    def add_label(self, name: str) -> None:
        self._client.call("POST", f"{self._issue}/labels", {"labels": [name]})

    def remove_label(self, name: str) -> None:
        self._client.delete(f"{self._issue}/labels/{quote(name, safe='')}")


def _every_node(page: Json, page_after: Callable[[str], Json]) -> list[Json]:
    nodes = list(page["nodes"])
    while page["pageInfo"]["hasNextPage"]:
        page = page_after(page["pageInfo"]["endCursor"])
        nodes += page["nodes"]
    return [*filter(None, nodes)]
