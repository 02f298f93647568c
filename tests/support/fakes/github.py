"""The state of the fake GitHub: one repository with at most one pull request."""

import itertools
import re
import threading
import time
from datetime import UTC, datetime, timedelta

from .repo import hunk_at
from .server import Reply

NAME, NUMBER = "acme/app", 7
BOT, AUTHOR = "github-actions[bot]", "dev"
ACTION_TOKEN, AUTHOR_TOKEN = "standin-action-token.part_two.part-three", "standin-author-token"
BODY_CHARS = 65_536
EPOCH = datetime(2026, 1, 1, tzinfo=UTC)


class GitHubRefusal(Exception):
    """An error response from the fake GitHub."""

    def __init__(self, status, message, *errors):
        super().__init__(message)
        self.reply = Reply(status, {"message": message, "errors": list(errors), "status": str(status)})


def require(allowed):
    if not allowed:
        raise GitHubRefusal(403, "Resource not accessible by integration")


def check_body(body):
    if len(body) > BODY_CHARS:
        raise GitHubRefusal(422, "Validation Failed", "Body is too long (maximum is 65536 characters)")


class GitHubState:
    """The repository's pull request, comments, statuses and permissions. Tests set and read these fields."""

    def __init__(self, repo, site):
        self.repo, self.lock = repo, threading.RLock()
        self.api, self.html = f"{site}/api/v3", f"{site}/{NAME}"
        self.url = f"{self.api}/repos/{NAME}"

        self.opened = False  # until `World.push` or POST /pulls
        self.title, self.body, self.state = "Change the deploy window", "", "open"
        self.base, self.branch, self.draft, self.fork = "main", "feature", False, False
        self.author = None  # `AUTHOR`, or "guest" for a fork
        self.merged = None  # the method, once merged
        self.merge_state, self.review_decision = "CLEAN", None
        self.checks = None  # the state of the head's one commit status, if it has one
        self.check_runs = []  # of the workflow "CI", oldest first: (job, conclusion) or (job, conclusion, event)
        self.job_logs = {}  # by the job's name
        self.suites = []  # of workflow runs that have no check run yet: (workflow, status, conclusion)
        self.has_merge_queue = False
        self.protected = {"main"}
        self.stacked_on = set()  # the base branches of other open pull requests
        self.can_read_checks = True  # a fine-grained token cannot
        self.rules, self.needs_linear_history = [], False  # the base's rulesets, and its classic protection
        self.merge_methods = {"merge", "squash", "rebase"}
        self.closes_issues, self.deletes_branch = True, False  # by itself, at a merge

        self.tokens = {ACTION_TOKEN: BOT, AUTHOR_TOKEN: AUTHOR}
        self.members = {AUTHOR: "write"}  # login to role, as the permission check gives it
        self.associations = {}  # where it is not MEMBER for a member: one whose membership is private shows as none
        self.can_write, self.can_resolve = True, False  # resolving a thread takes `contents: write`
        self.can_create_labels = True  # takes `issues: write`, also when a label is created by adding it
        self.can_set_status = True  # takes `statuses: write`

        self.statuses, self.reactions = [], []
        self.older_comments = []  # in the threads of other pull requests
        self.copies = 1  # how often the repository's list of pull requests holds this one
        self.labels, self.repo_labels = [], set()
        self.issues = {}  # number to title and body; state, state_reason, user and editor may be given too
        self.issue_comments = {}  # by the issue's number
        self.reviews, self.review_comments, self.comments, self.resolved = [], [], [], set()
        self._ids, self._seconds, self._started = itertools.count(4_000_000_001), 0, time.monotonic()
        self._head = self._base_tip = self._merged_at = ""

    @property
    def head(self):
        """A pull request keeps its last head when it is merged or its branch goes."""
        if not self.merged:
            self._head = self.repo.sha(f"refs/heads/{self.branch}") or self._head
        return self._head

    @property
    def base_tip(self):
        if not self.merged:
            self._base_tip = self.repo.sha(f"refs/heads/{self.base}")
        return self._base_tip

    @property
    def linked_issues(self):
        numbers = re.findall(r"(?i)\b(?:clos(?:e[sd]?)|fix(?:e[sd])?|resolve[sd]?):? #(\d+)", self.body)
        return [number for number in dict.fromkeys(map(int, numbers)) if number in self.issues]

    def now(self):
        """Whole seconds as on GitHub, but never the same one twice."""
        self._seconds = max(self._seconds + 1, int(time.monotonic() - self._started))
        return f"{EPOCH + timedelta(seconds=self._seconds):%Y-%m-%dT%H:%M:%SZ}"

    def continue_ids_after(self, items):
        """Continues ids and timestamps after those of `items`, which were loaded from a sample."""
        self._ids = itertools.count(max(item["id"] for item in items) + 1)
        latest = max(datetime.fromisoformat(item["updated_at"]) for item in items)
        self._seconds = int((latest - EPOCH).total_seconds())

    def latest_statuses(self, sha):
        """The latest status of each context on a commit."""
        return list({status["context"]: status for status in self.statuses if status["sha"] == sha}.values())

    def files(self, head=None):
        return self.repo.files(self.base_tip, head or self.head)[:3000]

    def user(self, login):
        kind = "Bot" if login.endswith("[bot]") else "User"
        return {"login": login, "id": len(login), "type": kind, "url": f"{self.api}/users/{login}"}

    def by(self, login):
        usual = "MEMBER" if login in self.members else "NONE"
        return {"user": self.user(login), "author_association": self.associations.get(login, usual)}

    def repository(self):
        return {
            "id": 1, "name": "app", "full_name": NAME, "owner": self.user("acme"), "private": True, "url": self.url,
            "html_url": self.html, "clone_url": f"{self.html}.git", "default_branch": "main", "fork": False,
            "allow_merge_commit": "merge" in self.merge_methods, "allow_squash_merge": "squash" in self.merge_methods,
            "allow_rebase_merge": "rebase" in self.merge_methods, "delete_branch_on_merge": self.deletes_branch,
        }  # fmt: skip

    def pull(self):
        source = self.repository() | ({"id": 2, "full_name": "guest/app", "fork": True} if self.fork else {})
        return self.by(self.author or ("guest" if self.fork else AUTHOR)) | {
            "id": 70, "node_id": "PR_7", "number": NUMBER, "state": self.state, "draft": self.draft,
            "merged": bool(self.merged), "merged_at": self._merged_at if self.merged else None,
            "title": self.title, "body": self.body or None, "labels": self.label_list(),
            "url": f"{self.url}/pulls/{NUMBER}", "issue_url": f"{self.url}/issues/{NUMBER}",
            "html_url": f"{self.html}/pull/{NUMBER}",
            "base": {"ref": self.base, "sha": self.base_tip, "repo": self.repository()},
            "head": {"ref": self.branch, "sha": self.head, "repo": source},
        }  # fmt: skip

    def issue(self, number):
        links = {"number": number, "url": f"{self.url}/issues/{number}", "html_url": f"{self.html}/issues/{number}"}
        if number == NUMBER and self.opened:
            return self.pull() | links | {"pull_request": {"url": f"{self.url}/pulls/{NUMBER}"}}
        if number not in self.issues:
            raise GitHubRefusal(404, "Not Found")
        return self.by(AUTHOR) | links | {"state": "open", "state_reason": None, "body": None} | self.issues[number]

    def label_list(self):
        return [{"name": name, "url": f"{self.url}/labels/{name}"} for name in self.labels]

    def find(self, id_):
        for item in (*self.comments, *self.review_comments, *self.reviews):
            if str(id_) == str(item["id"]):
                return item
        raise GitHubRefusal(404, "Not Found")

    def record(self, into, kind, login, body, **fields):
        check_body(body)
        with self.lock:
            id_, now = next(self._ids), self.now()
            links = {"url": f"{self.url}/{kind}/{id_}", "html_url": f"{self.html}/pull/{NUMBER}#{id_}"}
            item = {"id": id_, "node_id": f"N_{id_}", "body": body, "created_at": now, "updated_at": now}
            into.append(item | links | self.by(login) | fields)
            return into[-1]

    def comment(self, login, body):
        return self.record(self.comments, "issues/comments", login, body)

    def comment_on_issue(self, number, login, body):
        return self.record(self.issue_comments.setdefault(number, []), "issues/comments", login, body)

    def edit(self, id_, body):
        check_body(body)
        item = self.find(id_)
        item.update(body=body, updated_at=self.now())
        return item

    def record_review(self, login, body, state, commit):
        fields = {"state": state, "commit_id": commit, "pull_request_url": f"{self.url}/pulls/{NUMBER}"}
        return self.record(self.reviews, f"pulls/{NUMBER}/reviews", login, body, **fields)

    def reply_to(self, login, parent, body):
        check_body(body)
        where = {key: parent.get(key) for key in ("path", "line", "side", "commit_id")}
        review = self.record_review(login, "", "COMMENTED", self.head)
        links = {"in_reply_to_id": parent["id"], "pull_request_review_id": review["id"]}
        return self.record(self.review_comments, "pulls/comments", login, body, **where, **links)

    def start_over(self):
        """What was said in threads so far becomes an older pull request's, and this one is new."""
        self.older_comments += self.review_comments
        self.reviews, self.review_comments, self.comments, self.labels = [], [], [], []

    def hide(self, item):
        item["minimized"] = True

    def resolve(self, login, root):
        self.resolved.add(root["id"])
        root["resolved_by"] = login

    def add_review(self, login, body, event, commit, comments):
        """All or nothing: one comment outside the diff refuses the whole review."""
        commit = commit or self.head
        patches = {file["filename"]: file.get("patch", "") for file in self.files(commit)}
        for comment in comments:
            _check_comment(comment, patches)
        if event == "COMMENT" and not body and not comments:
            raise GitHubRefusal(422, "Unprocessable Entity", "Body is required")
        if any(review["state"] == "PENDING" and review["user"]["login"] == login for review in self.reviews):
            raise GitHubRefusal(422, "Unprocessable Entity", "User can only have one pending review per pull request")
        states = {"COMMENT": "COMMENTED", "APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED"}
        review = self.record_review(login, body, states.get(event, "PENDING"), commit)
        for comment in comments:
            where = {"side": "RIGHT", "commit_id": commit, "pull_request_review_id": review["id"]}
            self.record(self.review_comments, "pulls/comments", login, **where | comment)
        return review

    def merge(self, method, title):
        head, _ = self.head, self.base_tip  # the last look at both, before they freeze
        if not (sha := self.repo.merge(self.base, head, method, title)):
            raise GitHubRefusal(405, "Pull Request is not mergeable")
        self._merged_at, self.merged, self.state = self.now(), method, "closed"
        if self.closes_issues and self.base == "main":
            for number in self.linked_issues:
                self.issues[number]["state"] = "closed"
        if self.deletes_branch:
            self.repo.delete(self.branch)
        return sha


def _check_comment(comment, patches):
    if comment.get("path") not in patches:
        raise GitHubRefusal(422, "Unprocessable Entity", "Path could not be resolved")
    patch, side = patches[comment["path"]], comment.get("side", "RIGHT")
    hunk = hunk_at(patch, side, comment.get("line") or 0)
    if hunk is None:
        raise GitHubRefusal(422, "Unprocessable Entity", "Line could not be resolved")
    if "start_line" in comment:
        start = comment["start_line"] or 0
        if start >= comment["line"] or hunk_at(patch, comment.get("start_side", side), start) != hunk:
            raise GitHubRefusal(422, "Unprocessable Entity", "Start position could not be resolved")
    if not comment.get("body"):
        raise GitHubRefusal(422, "Unprocessable Entity", "Body is required")
    check_body(comment["body"])
