"""The routes of GitHub's REST API that the product uses, with the refusals of the real service."""

import base64
import re

from .github import NUMBER, GitHubRefusal, require
from .server import Reply

ROUTES = []
PULL, ISSUE = f"/pulls/{NUMBER}", f"/issues/{NUMBER}"


def route(method, pattern):
    return lambda handler: ROUTES.append((method, re.compile(pattern), handler)) or handler


@route("GET", "")
def get_repository(hub, _):
    return hub.repository()


@route("GET", "/collaborators/([^/]+)/permission")
def get_permission(hub, _, login):
    role = hub.members.get(login, "read")
    legacy = {"maintain": "write", "triage": "read"}.get(role, role)
    return {"permission": legacy, "role_name": role, "user": hub.user(login)}


@route("GET", r"/compare/(.+)\.\.\.(.+)")
def compare(hub, request, base, head):
    base, head = hub.repo.sha(base), hub.repo.sha(head)
    if not (base and head and (fork_point := hub.repo.merge_base(base, head))):
        raise GitHubRefusal(404, "Not Found")
    behind, ahead = map(int, hub.repo.git("rev-list", "--count", "--left-right", f"{base}...{head}").split())
    first_page = request.query.get("page", "1") == "1"
    return {
        "url": f"{hub.url}/compare/{base}...{head}",
        "base_commit": {"sha": base}, "merge_base_commit": {"sha": fork_point},
        "status": [["identical", "ahead"], ["behind", "diverged"]][bool(behind)][bool(ahead)],
        "ahead_by": ahead, "behind_by": behind, "total_commits": ahead, "commits": [],
    } | ({"files": hub.repo.files(base, head)[:300]} if first_page else {})  # fmt: skip


@route("GET", "/git/blobs/([0-9a-f]+)")
def get_blob(hub, _, oid):
    return {
        "sha": oid,
        "encoding": "base64",
        "content": base64.encodebytes(hub.repo.git("cat-file", "blob", oid)).decode(),
    }


@route("DELETE", "/git/refs/heads/(.+)")
def delete_branch(hub, _, branch):
    if not hub.repo.sha(f"refs/heads/{branch}"):
        raise GitHubRefusal(422, "Reference does not exist")
    if branch == hub.branch and hub.head:
        hub.state = "closed"
    hub.repo.delete(branch)
    return Reply(204)


@route("GET", "/branches/(.+)")
def get_branch(hub, _, branch):
    if not (sha := hub.repo.sha(f"refs/heads/{branch}")):
        raise GitHubRefusal(404, "Branch not found")
    return {"name": branch, "commit": {"sha": sha}, "protected": branch in hub.protected}


@route("GET", r"/actions/jobs/(\d+)/logs")
def get_job_log(hub, _, id_):
    """Redirects to the store of logs. `localhost` stands for that other host."""
    job = hub.check_runs[int(id_) - 1][0]
    if job not in hub.job_logs:
        raise GitHubRefusal(410, "Gone")
    return Reply(302, b"", {"Location": f"{hub.server.url.replace('127.0.0.1', 'localhost')}/job-logs/{id_}"})


@route("GET", "/pulls")
def list_pulls(hub, request):
    if (base := request.query.get("base", hub.base)) != hub.base:
        return [{"number": NUMBER + 1, "state": "open"}] if base in hub.stacked_on else []
    head = f"{'guest' if hub.fork else 'acme'}:{hub.branch}"
    wanted = request.query.get("head", head) == head and request.query.get("state", "open") in ("all", hub.state)
    return [hub.pull()] if hub.opened and wanted else []


@route("POST", "/pulls")
def create_pull(hub, request):
    sent = request.json
    branch = sent["head"].removeprefix("acme:")
    for field, name in (("base", sent["base"]), ("head", branch)):
        if not hub.repo.sha(f"refs/heads/{name}"):
            raise GitHubRefusal(
                422, "Validation Failed", {"resource": "PullRequest", "field": field, "code": "invalid"}
            )
    if hub.opened:
        raise _invalid_pull(f"A pull request already exists for acme:{hub.branch}.")
    if not hub.repo.git("rev-list", f"{sent['base']}..{branch}"):
        raise _invalid_pull(f"No commits between {sent['base']} and {branch}")
    hub.title, hub.body, hub.draft = sent["title"], sent.get("body") or "", sent.get("draft", False)
    hub.base, hub.branch, hub.author, hub.opened = sent["base"], branch, request.login, True
    return Reply(201, hub.pull())


def _invalid_pull(message):
    return GitHubRefusal(422, "Validation Failed", {"resource": "PullRequest", "code": "custom", "message": message})


@route("GET", PULL)
def get_pull(hub, _):
    return hub.pull()


@route("GET", f"{PULL}/files")
def list_files(hub, _):
    return hub.files()


@route("PUT", f"{PULL}/merge")
def merge(hub, request):
    sent = request.json or {}
    method = sent.get("merge_method", "merge")
    if method not in hub.merge_methods or (method == "merge" and hub.needs_linear_history):
        raise GitHubRefusal(405, f"{method.title()} merges are not allowed on this repository.")
    if hub.state != "open" or hub.draft or hub.merge_state in ("BLOCKED", "BEHIND", "DIRTY"):
        raise GitHubRefusal(405, "Pull Request is not mergeable")
    if sent.get("sha", hub.head) != hub.head:
        raise GitHubRefusal(409, "Head branch was modified. Review and try the merge again.")
    sha = hub.merge(method, sent.get("commit_title") or f"{hub.title} (#{NUMBER})")
    return {"sha": sha, "merged": True, "message": "Pull Request successfully merged"}


@route("POST", f"{PULL}/reviews")
def create_review(hub, request):
    get = request.json.get
    return hub.add_review(request.login, get("body", ""), get("event"), get("commit_id"), get("comments", []))


@route("POST", rf"{PULL}/comments/(\d+)/replies")
def create_reply(hub, request, id_):
    parent = hub.find(id_)
    if parent not in hub.review_comments or parent.get("in_reply_to_id"):
        raise GitHubRefusal(404, "Parent comment not found")
    return Reply(201, hub.reply_to(request.login, parent, request.json["body"]))


@route("GET", r"/issues/(\d+)")
def get_issue(hub, _, number):
    return hub.issue(int(number))


@route("GET", rf"/issues/(?!{NUMBER}/)(\d+)/comments")
def list_issue_comments(hub, _, number):
    return hub.issue_comments.get(hub.issue(int(number))["number"], [])


@route("GET", "/rules/branches/(.+)")
def list_rules(hub, _, branch):
    """Every token here may bypass them, so a merge is not held to them."""
    return hub.rules if branch == hub.base else []


@route("PATCH", r"/issues/(\d+)")
def edit_issue(hub, request, number):
    hub.issues.get(int(number), {}).update(request.json)
    return hub.issue(int(number))


@route("POST", f"{ISSUE}/comments")
def create_comment(hub, request):
    return Reply(201, hub.comment(request.login, request.json["body"]))


@route("PUT", rf"{PULL}/reviews/(\d+)")
@route("PATCH", r"/(?:issues|pulls)/comments/(\d+)")
def edit_item(hub, request, id_):
    return hub.edit(id_, request.json["body"])


@route("GET", r"/pulls/comments/(\d+)")
def get_review_comment(hub, _, id_):
    return hub.find(id_)


@route("DELETE", r"/issues/comments/(\d+)")
def delete_comment(hub, _, id_):
    hub.comments.remove(hub.find(id_))
    return Reply(204)


@route("GET", "/pulls/comments")
def list_repository_comments(hub, _):
    listed = []
    for number, comments in ((NUMBER - 1, hub.older_comments), (NUMBER, hub.review_comments)):
        listed += [comment | {"pull_request_url": f"{hub.url}/pulls/{number}"} for comment in comments]
    return sorted(listed, key=lambda comment: comment["updated_at"], reverse=True)


@route("POST", r"/issues/comments/(\d+)/reactions")
def react(hub, request, id_):
    hub.reactions.append((hub.find(id_)["id"], request.json["content"]))
    return Reply(201, request.json)


@route("POST", "/statuses/([0-9a-f]{40})")
def create_status(hub, request, sha):
    require(hub.can_set_status)
    description = request.json["description"]
    if len(description) > 140 or max(description) > "\uffff":
        raise GitHubRefusal(422, "Validation Failed", {"resource": "Status", "code": "custom", "field": "description"})
    hub.statuses.append(request.json | {"sha": sha, "created_at": hub.now(), "creator": hub.user(request.login)})
    return Reply(201, hub.statuses[-1])


@route("GET", "/commits/([0-9a-f]{40})/status")
def get_combined_status(hub, _, sha):
    latest = hub.latest_statuses(sha)
    states = {status["state"] for status in latest}
    state = "failure" if states & {"error", "failure"} else "success" if states == {"success"} else "pending"
    return {"sha": sha, "state": state, "statuses": latest, "total_count": len(latest)}


@route("GET", "/commits/([0-9a-f]{40})/statuses")
def list_statuses(hub, _, sha):
    return [status for status in reversed(hub.statuses) if status["sha"] == sha]


@route("POST", f"{ISSUE}/labels")
def add_labels(hub, request):
    names = request.json["labels"] if isinstance(request.json, dict) else request.json
    require(hub.can_create_labels or hub.repo_labels.issuperset(names))
    hub.labels += [name for name in names if name not in hub.labels]
    hub.repo_labels.update(names)
    return hub.label_list()


@route("DELETE", f"{ISSUE}/labels/(.+)")
def remove_label(hub, _, name):
    if name not in hub.labels:
        raise GitHubRefusal(404, "Label does not exist")
    hub.labels.remove(name)
    return hub.label_list()


# Where the product looks for a write whose answer went missing.
route("GET", f"{PULL}/reviews")(lambda hub, _: hub.reviews)
route("GET", f"{PULL}/comments")(lambda hub, _: hub.review_comments)
route("GET", f"{ISSUE}/comments")(lambda hub, _: hub.comments)
