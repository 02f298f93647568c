"""Makes the API requests that concern a whole repository."""

import base64
from collections.abc import Iterator
from concurrent.futures import Future
from typing import NamedTuple
from urllib.parse import quote

from reviewer.config.policy import POLICY_FILE
from reviewer.github.client import PAGE_SIZE, GitHubClient, Json, NotFound, QueryTooHeavy
from reviewer.github.files import ListedFile
from reviewer.github.models import Post, PullRequest, Thread, parse_rest_post
from reviewer.github.queries import PAGE_FIELDS, PULL_FIELDS, RepositoryQueries
from reviewer.support.process import in_background

POLICY_FIELD = f'policy: object(expression: "HEAD:{POLICY_FILE}") {{ ... on Blob {{ oid text isTruncated }} }}'
_PULLS_PER_QUERY = 20  # Each pull request can add 10,400 nodes, and GitHub allows 500,000 in a query.


class BaseCommits(NamedTuple):
    """Holds a pull request's merge base and the current tip of its base branch. Both are empty when unknown."""

    merge_base: str = ""
    tip: str = ""


class RepositoryApi:
    """Reads from and writes to one repository on GitHub. `name` is OWNER/REPO."""

    def __init__(self, client: GitHubClient, server_url: str, name: str) -> None:
        self.client = client
        self.name = name
        self.url = f"{server_url.rstrip('/')}/{name}"
        self.path = f"/repos/{name}"
        self.queries = RepositoryQueries(client, name)
        self._write_access: dict[str, bool] = {}
        self._started_comparisons: dict[tuple[str, str], Future[BaseCommits]] = {}

    def read_issue(self, number: int) -> Json:
        """Returns an issue as the REST API describes it."""
        issue: Json = self.client.call("GET", f"{self.path}/issues/{number}")
        return issue

    def has_write_access(self, login: str) -> bool:
        """Returns True if the user has write access to the repository.

        A comment's `author_association` is not enough: it hides private members, and a member may have no access.
        """
        if login not in self._write_access:
            try:
                response = self.client.call("GET", f"{self.path}/collaborators/{quote(login)}/permission")
                self._write_access[login] = response["permission"] in ("admin", "write")
            except NotFound:
                self._write_access[login] = False
        return self._write_access[login]

    def read_policy(self) -> bytes | None:
        """Returns the policy file on the default branch, or None if there is none."""
        return self.extract_policy(self.queries.run(POLICY_FIELD))

    def extract_policy(self, repository: Json) -> bytes | None:
        """Returns the policy file from the result of a query for `POLICY_FIELD`."""
        blob = repository["policy"]
        if not blob:
            return None
        if blob["text"] is None or blob["isTruncated"]:  # GraphQL treats a UTF-16 file as binary.
            response = self.client.call("GET", f"{self.path}/git/blobs/{blob['oid']}")
            return base64.b64decode(response["content"])
        return str(blob["text"]).encode(errors="replace")

    def list_latest_pulls(self, limit: int) -> Iterator[tuple[int, PullRequest]]:
        """Yields up to `limit` pull requests with their numbers, newest first.

        The pages are halved whenever GitHub finds one too heavy.
        """
        order = "orderBy: {field: CREATED_AT, direction: DESC}"
        cursor = None
        remaining = limit
        page_size = _PULLS_PER_QUERY
        while remaining > 0:
            page_size = min(page_size, remaining)
            arguments = f"first: {page_size}, after: $after, {order}"
            fields = f"pullRequests({arguments}) {{ {PAGE_FIELDS} nodes {{ number {PULL_FIELDS} }} }}"
            try:
                page = self.queries.run(fields, after=cursor, can_shrink=page_size > 1)["pullRequests"]
            except QueryTooHeavy:
                page_size //= 2
                continue
            remaining -= page_size
            for node in page["nodes"]:
                if node:
                    yield node["number"], self.queries.complete_pull(node["number"], node)
            if not page["pageInfo"]["hasNextPage"]:
                return
            cursor = page["pageInfo"]["endCursor"]

    def list_recent_threads(self, but_not_in: int) -> list[Thread]:
        """Returns the threads among the latest 200 review comments, most recently active first.

        Threads of the pull request numbered `but_not_in` are left out.
        """
        comments: list[Json] = []
        for page in (1, 2):
            query = f"sort=updated&direction=desc&per_page={PAGE_SIZE}&page={page}"
            comments += self.client.call("GET", f"{self.path}/pulls/comments?{query}")
            if len(comments) < PAGE_SIZE:
                break
        posts_by_root: dict[int, dict[int, Post]] = {}
        for comment in comments:
            if not comment["pull_request_url"].endswith(f"/{but_not_in}"):
                root = comment.get("in_reply_to_id") or comment["id"]
                posts_by_root.setdefault(root, {})[comment["id"]] = parse_rest_post(comment)
        threads = []
        for root, posts in posts_by_root.items():
            if root in posts:
                in_order = sorted(posts.values(), key=lambda post: post.moment)
                threads.append(Thread(id="", posts=tuple(in_order), resolved_by=None, can_resolve=False))
        return threads

    def set_status(self, commit: str, context: str, state: str, description: str, url: str) -> None:
        """Sets a commit status."""
        payload = {"context": context, "state": state, "description": description, "target_url": url or None}
        self.client.call("POST", f"{self.path}/statuses/{commit}", payload)

    def start_comparing(self, base: str, head: str) -> Future[BaseCommits]:
        """Starts a comparison in the background, so that a later `compare` of the same commits need not wait."""
        self._started_comparisons[base, head] = in_background(lambda: self._request_comparison(base, head))
        return self._started_comparisons[base, head]

    def compare(self, base: str, head: str) -> BaseCommits:
        """Returns the merge base of `base` and `head`, and the commit that `base` points to."""
        if started := self._started_comparisons.pop((base, head), None):
            return started.result()
        return self._request_comparison(base, head)

    def _request_comparison(self, base: str, head: str) -> BaseCommits:
        response = self.client.call("GET", f"{self.path}/compare/{quote(base)}...{head}?per_page=1")
        return BaseCommits(merge_base=response["merge_base_commit"]["sha"], tip=response["base_commit"]["sha"])

    def list_files_between(self, base: str, head: str) -> list[ListedFile]:
        """Returns the files that changed between two commits. GitHub lists only the first 300."""
        response = self.client.call("GET", f"{self.path}/compare/{base}...{head}?per_page=1")
        return [ListedFile.from_json(entry) for entry in response["files"]]
