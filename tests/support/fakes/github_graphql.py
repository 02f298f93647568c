"""GitHub's GraphQL API over the same state, validated against `github.graphql`."""

import functools
from pathlib import Path

import graphql

from .github import AUTHOR, BOT, NAME, NUMBER, GitHubRefusal, require

ERROR_TYPES = {403: "FORBIDDEN", 404: "NOT_FOUND", 422: "UNPROCESSABLE"}


@functools.cache
def schema():
    return graphql.build_schema(Path(__file__).with_name("github.graphql").read_text())


def connection(nodes):
    def resolve(_, first=None, last=None, after=None, before=None):
        if not 0 < (first or last or 0) <= 100:
            raise GitHubRefusal(422, "You must provide a `first` or `last` value of at most 100")
        start, end = int(after or 0), int(before or len(nodes))
        start, end = (start, min(start + first, end)) if first else (max(end - last, start), end)
        info = {"hasNextPage": end < len(nodes), "hasPreviousPage": start > 0}
        cursors = {"startCursor": str(start), "endCursor": str(end)} if start < end else {}
        return {"nodes": nodes[start:end], "totalCount": len(nodes), "pageInfo": info | cursors}

    return resolve


def actor(user):
    """GraphQL names a bot without the suffix that REST gives it. A deleted account is null."""
    return user and {"__typename": user["type"], "login": user["login"].removesuffix("[bot]")}


def combine_states(nodes):
    states = {node.get("state") or node["conclusion"] or "PENDING" for node in nodes} - {"SUCCESS", "SKIPPED"}
    return "FAILURE" if states - {"PENDING"} else "PENDING" if states else "SUCCESS"


class Resolvers:
    """The GraphQL resolvers, for one authenticated user."""

    def __init__(self, hub, login):
        self.hub, self.login = hub, login
        self.viewer = {"login": login}
        self.may_resolve = hub.can_write and (hub.can_resolve or login in hub.members)

    def repository(self, _, owner, name):
        if f"{owner}/{name}".lower() != NAME:
            raise GitHubRefusal(404, f"Could not resolve to a Repository with the name '{owner}/{name}'.")
        return {
            "nameWithOwner": NAME, "pullRequest": self._pull, "pullRequests": self._pulls, "object": self._object,
            "issue": lambda _, number: self._issue(number),
        }  # fmt: skip

    def node(self, info, id):
        return self._pull(info, NUMBER) if id == "PR_7" else self._thread(self.hub.find(id.removeprefix("T_")))

    def resolveReviewThread(self, _, input):
        require(self.may_resolve)
        root = self.hub.find(input["threadId"].removeprefix("T_"))
        self.hub.resolve(self.login, root)
        return {"thread": self._thread(root)}

    def unresolveReviewThread(self, _, input):
        require(self.may_resolve)
        root = self.hub.find(input["threadId"].removeprefix("T_"))
        self.hub.resolved.discard(root["id"])
        return {"thread": self._thread(root)}

    def _pulls(self, info, first, after, orderBy):
        """The one pull request, as often as `hub.copies` says."""
        return connection([self._pull(info, NUMBER)] * self.hub.copies)(info, first, after=after)

    def _object(self, _, expression):
        if ":" not in expression:
            return ((sha := self.hub.repo.sha(expression)) and self._commit(sha)) or None
        name = expression.replace("HEAD:", "refs/heads/main:")
        if not (oid := self.hub.repo.git("rev-parse", "-q", "--verify", name, check=False).decode().strip()):
            return None
        content = self.hub.repo.git("cat-file", "blob", oid)
        text = None if b"\0" in content else content.decode(errors="replace")
        return {"__typename": "Blob", "oid": oid, "text": text, "isTruncated": False}

    def _items(self, items):
        return connection([
            {
                "fullDatabaseId": str(item["id"]), "body": item["body"], "url": item["html_url"],
                "author": actor(item["user"]), "authorAssociation": item["author_association"],
                "viewerDidAuthor": (item["user"] or {}).get("login") == self.login,
                "createdAt": item["created_at"], "updatedAt": item["updated_at"],
                "publishedAt": item.get("published_at", item["created_at"]),
                "isMinimized": item.get("minimized", False),
                "state": item.get("state", "SUBMITTED"),
            }
            for item in items
        ])  # fmt: skip

    def _thread(self, root):
        comments = [c for c in self.hub.review_comments if root["id"] in (c["id"], c.get("in_reply_to_id"))]
        resolved = root["id"] in self.hub.resolved
        return {
            "__typename": "PullRequestReviewThread", "id": f"T_{root['id']}", "comments": self._items(comments),
            "isResolved": resolved, "resolvedBy": {"login": root.get("resolved_by", AUTHOR)} if resolved else None,
            "viewerCanResolve": self.may_resolve and not resolved, "viewerCanUnresolve": self.may_resolve and resolved,
        }  # fmt: skip

    def _issue(self, number):
        issue = self.hub.issue(number)
        editor = issue.get("editor")
        return issue | {
            "body": issue["body"] or "", "repository": {"nameWithOwner": NAME}, "state": issue["state"].upper(),
            "stateReason": (issue["state_reason"] or "").upper() or None,
            "author": actor(issue["user"] and self.hub.user(issue["user"]["login"])),
            "editor": actor(editor and self.hub.user(editor)),
            "comments": self._items(self.hub.issue_comments.get(number, [])),
        }  # fmt: skip

    def _commit(self, sha):
        statuses = [
            {
                "__typename": "StatusContext", "context": status["context"], "state": status["state"].upper(),
                "description": status.get("description"), "targetUrl": status.get("target_url"),
                "createdAt": "2026-01-01T00:00:00Z", "creator": actor(self.hub.user(BOT)),
            }
            for status in self.hub.latest_statuses(sha)
        ]  # fmt: skip
        by_name = {status["context"]: status for status in statuses}
        status = {"state": combine_states(statuses), "contexts": statuses, "context": lambda _, name: by_name.get(name)}
        return {
            "__typename": "Commit", "oid": sha, "status": status if statuses else None,
            "statusCheckRollup": self._rollup(statuses), "checkSuites": self._suites,
        }  # fmt: skip

    def _suites(self, info, **page):
        """The first is another app's, which stays queued for ever."""
        require(self.hub.can_read_checks)
        suites = [{"status": "QUEUED"}]
        for workflow, status, conclusion in self.hub.suites:
            run = {"event": "pull_request", "workflow": {"name": workflow}}
            suites.append({"status": status, "conclusion": conclusion, "workflowRun": run})
        return connection([suite | {"createdAt": "2026-01-01T00:00:00Z"} for suite in suites])(info, **page)

    def _rollup(self, statuses):
        """A check run's id is its place in `hub.check_runs`, from 1."""
        hub, nodes = self.hub, list(statuses)
        for minute, (job, conclusion, *event) in enumerate(hub.check_runs):
            started = f"2026-01-01T{minute // 60:02}:{minute % 60:02}:00Z"
            run = {"event": event[0] if event else "pull_request", "workflow": {"name": "CI"}}
            about = {
                "databaseId": minute + 1,
                "name": job,
                "conclusion": conclusion,
                "startedAt": conclusion and started,
            }
            nodes.append({"__typename": "CheckRun", "checkSuite": {"createdAt": started, "workflowRun": run}} | about)
        if hub.checks:
            nodes.append({"__typename": "StatusContext", "context": "ci", "state": hub.checks, "createdAt": hub.now()})
        if not nodes:
            return None
        state = combine_states(nodes)
        if not hub.can_read_checks:
            nodes = [GitHubRefusal(403, "Resource not accessible by personal access token") for _ in nodes]
        return {"state": state, "contexts": connection(nodes[::-1])}  # GitHub promises no order

    def _pull(self, _, number):
        hub = self.hub
        if number != NUMBER or not hub.opened:
            raise GitHubRefusal(404, f"Could not resolve to a PullRequest with the number of {number}.")
        rest = hub.pull()
        tip = self._commit(rest["head"]["sha"])
        return {
            "__typename": "PullRequest", "id": "PR_7", "number": NUMBER, "title": hub.title, "body": hub.body,
            "state": "MERGED" if hub.merged else hub.state.upper(), "isDraft": hub.draft, "url": rest["html_url"],
            "author": actor(rest["user"]), "isCrossRepository": hub.fork,
            "baseRefName": hub.base, "baseRefOid": rest["base"]["sha"],
            "headRefName": hub.branch, "headRefOid": rest["head"]["sha"],
            "headRepository": {"nameWithOwner": rest["head"]["repo"]["full_name"]},
            "mergeStateStatus": hub.merge_state, "reviewDecision": hub.review_decision,
            "mergeable": "CONFLICTING" if hub.merge_state == "DIRTY" else "MERGEABLE",
            "isMergeQueueEnabled": hub.has_merge_queue,
            "commits": connection([{"commit": tip}]), "labels": connection(rest["labels"]),
            "comments": self._items(hub.comments), "reviews": self._items(hub.reviews),
            "reviewThreads": connection([self._thread(c) for c in hub.review_comments if not c.get("in_reply_to_id")]),
            "closingIssuesReferences": connection([self._issue(number) for number in hub.linked_issues]),
        }  # fmt: skip


def execute(hub, request):
    sent = request.json
    root = Resolvers(hub, request.login)
    result = graphql.graphql_sync(schema(), sent["query"], root, variable_values=sent.get("variables"))
    answer = result.formatted
    for error, shown in zip(result.errors or [], answer.get("errors", []), strict=True):
        if isinstance(error.original_error, GitHubRefusal):
            shown["type"] = ERROR_TYPES[error.original_error.reply.status]
        else:
            hub.unknown.append(f"GraphQL: {error.message}")
    return answer
