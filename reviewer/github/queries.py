"""Holds the GraphQL queries for pull requests, and reads every page of their lists."""

from collections.abc import Callable

from reviewer.github.client import GitHubClient, Json
from reviewer.github.models import PullRequest, Thread, parse_graphql_posts, parse_login

PAGE_FIELDS = "pageInfo { hasNextPage endCursor }"
POSITION_FIELDS = "state headRefOid baseRefName"
_POST_FIELDS = """fullDatabaseId body url createdAt publishedAt updatedAt isMinimized viewerDidAuthor
author { __typename login }"""
_LIST_FIELDS = {
    "comments": _POST_FIELDS,
    "reviews": f"{_POST_FIELDS} state",
    "reviewThreads": "id isResolved viewerCanResolve resolvedBy { login } "
    f"comments(first: 100) {{ {PAGE_FIELDS} nodes {{ {_POST_FIELDS} state }} }}",
}
_FIRST_PAGES = [f"{name}(first: 100) {{ {PAGE_FIELDS} nodes {{ {inner} }} }}" for name, inner in _LIST_FIELDS.items()]
PULL_FIELDS = f"""{POSITION_FIELDS} {" ".join(_FIRST_PAGES)}
title body isDraft url isCrossRepository baseRefOid headRefName author {{ __typename login }}
labels(first: 100) {{ nodes {{ name }} }}
closingIssuesReferences(first: 10) {{ nodes {{ number title body repository {{ nameWithOwner }} }} }}"""
_THREAD_COMMENTS_QUERY = f"""query($id: ID!, $after: String) {{ node(id: $id) {{ ... on PullRequestReviewThread {{
    comments(first: 100, after: $after) {{ {PAGE_FIELDS} nodes {{ {_POST_FIELDS} state }} }} }} }} }}"""


class RepositoryQueries:
    """Runs GraphQL queries against one repository."""

    def __init__(self, client: GitHubClient, full_name: str) -> None:
        self._client = client
        self._owner, _, self._name = full_name.partition("/")

    def run(
        self,
        fields: str,
        *,
        number: int | None = None,
        after: str | None = None,
        optional: str = "",
        can_shrink: bool = False,
    ) -> Json:
        """Returns the given fields of the repository.

        `fields` may use the variables `$number` and `$after` when those arguments are given. An error inside the
        field named `optional` leaves that field empty. By default this is the list of linked issues, which the token
        may not be allowed to read. `can_shrink` is as for `GitHubClient.graphql`.
        """
        declarations = "$owner: String!, $name: String!"
        variables: Json = {"owner": self._owner, "name": self._name}
        if number is not None:
            declarations += ", $number: Int!"
            variables["number"] = number
        if "$after" in fields:
            declarations += ", $after: String"
            variables["after"] = after
        query = f"query({declarations}) {{ repository(owner: $owner, name: $name) {{ {fields} }} }}"
        data = self._client.graphql(
            query, variables, optional=optional or "closingIssuesReferences", can_shrink=can_shrink
        )
        repository: Json = data["repository"]
        return repository

    def run_on_pull(self, number: int, fields: str, *, after: str | None = None, optional: str = "") -> Json:
        """Returns the given fields of one pull request."""
        repository = self.run(select_pull(fields), number=number, after=after, optional=optional)
        pull: Json = repository["pullRequest"]
        return pull

    def complete_pull(self, number: int, node: Json) -> PullRequest:
        """Builds a pull request from its `PULL_FIELDS`, and fetches the remaining pages of each list."""
        threads = [self._complete_thread(thread) for thread in self._complete_list(number, node, "reviewThreads")]
        comments = self._complete_list(number, node, "comments")
        reviews = self._complete_list(number, node, "reviews")
        return PullRequest.from_json(node, comments=comments, reviews=reviews, threads=threads)

    def _complete_list(self, number: int, pull: Json, name: str) -> list[Json]:
        fields = f"{name}(first: 100, after: $after) {{ {PAGE_FIELDS} nodes {{ {_LIST_FIELDS[name]} }} }}"
        return _collect_nodes(pull[name], lambda after: self.run_on_pull(number, fields, after=after)[name])

    def _complete_thread(self, thread: Json) -> Thread:
        def fetch_page(after: str) -> Json:
            data = self._client.graphql(_THREAD_COMMENTS_QUERY, {"id": thread["id"], "after": after})
            page: Json = data["node"]["comments"]
            return page

        return Thread(
            id=thread["id"],
            posts=parse_graphql_posts(_collect_nodes(thread["comments"], fetch_page)),
            resolved_by=parse_login(thread["resolvedBy"]) if thread["isResolved"] else None,
            can_resolve=thread["viewerCanResolve"],
        )


def select_pull(fields: str) -> str:
    """Returns the repository field that selects `fields` of the pull request `$number`."""
    return f"pullRequest(number: $number) {{ {fields} }}"


def _collect_nodes(first_page: Json, fetch_page: Callable[[str], Json]) -> list[Json]:
    page = first_page
    nodes = list(page["nodes"])
    while page["pageInfo"]["hasNextPage"]:
        page = fetch_page(page["pageInfo"]["endCursor"])
        nodes += page["nodes"]
    return [node for node in nodes if node]
