"""Helpers for testing how findings are closed and reopened. They see the product only as a user does."""

from tests.support.fakes import AUTHOR, error
from tests.support.standard_pull import BUGGY_CODE, REVIEWED, TITLE

TOO_LONG = error(400, "context_length_exceeded", "Your input exceeds the context window of this model.")
OPEN, CLAIMED = ("open", None, None), ("open", "claimed", "person")
FIXED, WITHDRAWN = ("fixed", "fixed", "judge"), ("skipped", "withdrawn", "judge")
DECLINED, DECLINED_BY_WRITER = ("skipped", "declined", "person"), ("skipped", "declined", "writer")
REOPENED, REOPENED_BY_PERSON = ("open", "reopened", "judge"), ("open", "reopened", "person")


def first_review(world, before=None, after=None, **inputs):
    """Reviews the usual pull request. Returns the comment that starts its one finding's thread."""
    world.open_buggy_pull(before, after)
    assert world.action(**inputs).outcome == REVIEWED
    (thread,) = world.inline
    return thread


def decision_fields(finding):
    return finding["state"], finding["decision"], finding["decided_by"]


def listed_decision(world, title=TITLE):
    """Returns a finding's state, its decision and who made it, as `findings` lists them."""
    return decision_fields(world.findings()[title])


def reply_in_thread(world, text, login=AUTHOR):
    """Replies in the first finding's thread."""
    world.github.reply_to(login, world.inline[0], text)


def refute_all(world):
    """From now on the model finds nothing, and the judge refutes whatever it is asked about."""
    world.model.findings.clear()
    world.model.verdict = lambda call: "refuted"


def confirm_all(world):
    world.model.verdict = lambda call: "confirmed"


def unrelated_edit(number=1):
    """A push that changes deploy.py, and leaves its fault."""
    return {"deploy.py": f"{BUGGY_CODE}\n\nATTEMPTS = {number}\n"}


def refuse(world, text):
    """The model refuses every request that holds `text`, however small it is made."""
    world.model.script = lambda call: TOO_LONG if text in call.text else None


def posts(world):
    """Everything that stands on the pull request, by id."""
    hub = world.github
    return {item["id"]: item["body"] for item in (*hub.reviews, *hub.review_comments, *hub.comments)}
