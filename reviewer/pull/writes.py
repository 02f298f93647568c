"""The writes that a plan is made of, and the code that applies one."""

from collections.abc import Sequence
from dataclasses import dataclass

from reviewer.core.errors import ReviewError
from reviewer.github.client import Forbidden, GitHubError, NotFound
from reviewer.github.files import LineComment
from reviewer.github.pulls import PullApi
from reviewer.github.values import Thread


@dataclass(frozen=True)
class PostReview:
    commit: str
    body: str
    comments: tuple[LineComment, ...] = ()


@dataclass(frozen=True)
class EditReview:
    id: int
    body: str


@dataclass(frozen=True)
class Reply:
    thread: Thread
    body: str


@dataclass(frozen=True)
class Resolve:
    thread: Thread


@dataclass(frozen=True)
class PutComment:
    body: str
    replaces: int | None = None


@dataclass(frozen=True)
class DeleteComment:
    id: int


@dataclass(frozen=True)
class EditThreadComment:
    id: int
    body: str


@dataclass(frozen=True)
class Acknowledge:
    comment_id: int


@dataclass(frozen=True)
class SetStatus:
    commit: str
    context: str
    state: str
    description: str
    url: str
    is_required: bool  # if not, a token that may not set it is no failure


@dataclass(frozen=True)
class AddLabel:
    name: str


@dataclass(frozen=True)
class RemoveLabel:
    name: str


@dataclass(frozen=True)
class BestEffort:
    """A write without which the result is still true."""

    write: "Write"
    note: str = ""  # what the reader is told if it fails


Write = (
    PostReview | EditReview | Reply | EditThreadComment | Resolve | PutComment | DeleteComment | Acknowledge
    | SetStatus | AddLabel | RemoveLabel | BestEffort
)  # fmt: skip


def apply(api: PullApi, plan: Sequence[Write], known: frozenset[int] = frozenset()) -> list[str]:
    """Returns a note on each best effort that failed. `known` has the ids of the posts that the plan knew of."""
    notes = []
    for write in plan:
        if not isinstance(write, BestEffort):
            _send(api, write, known)
            continue
        try:
            _send(api, write.write, known)
        except ReviewError as error:
            if write.note:
                notes.append(f"{write.note} {error.cause}")
    return notes


def _send(api: PullApi, write: Write, known: frozenset[int]) -> None:
    match write:
        case PostReview(commit, body, comments):
            api.post_review(commit, body, comments, known)
        case EditReview(id_, body):
            api.edit_review(id_, body)
        case Reply(thread, body):
            api.reply(thread, body, known)
        case Resolve(thread):
            api.resolve(thread)
        case PutComment(body, int(id_)):
            try:
                api.edit_comment(id_, body)
            except NotFound:  # somebody has deleted it meanwhile
                api.post_comment(body, known)
        case PutComment(body):
            api.post_comment(body, known)
        case DeleteComment(id_):
            api.delete_comment(id_)
        case EditThreadComment(id_, body):
            api.edit_thread_comment(id_, body)
        case Acknowledge(comment_id):
            api.acknowledge(comment_id)
        case SetStatus():
            _set_status(api, write)
        case AddLabel(name):
            try:
                api.add_label(name)
            except GitHubError as error:
                cause = f"The review is posted, but the label is not. {error.cause}"
                raise error.reworded(cause=cause) from None
        case RemoveLabel(name):
            api.remove_label(name)


def _set_status(api: PullApi, write: SetStatus) -> None:
    try:
        api.repo.set_status(write.commit, write.context, write.state, write.description, write.url)
    except (Forbidden, NotFound) as error:
        if write.is_required:
            cause = f"The commit status could not be set. {error.cause}"
            advice = "Add `statuses: write` to the job's `permissions`: `fail_on`, waivers and merge queues need it."
            raise error.reworded(cause=cause, advice=advice) from None
