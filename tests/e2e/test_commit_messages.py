"""Repositories whose hooks have rules for a commit's message."""

import pytest

from tests.support.desk import BOUNDARY, BRANCH, DRAFT, FINAL, FIX_SUBJECT, ISSUE, TITLE, Desk
from tests.support.programs import Play
from tests.support.standins import NUMBER

pytestmark = pytest.mark.slow
FIX = ("fix", NUMBER)
SIGN_OFF = "Signed-off-by: dev <dev@example.com>"
MESSAGE = {"commit-msg": 'cat "$1"', "pre-push": "git log -1 --format=%B"}


@pytest.fixture
def desk(world):
    with Desk(world) as desk:
        desk.plant("high", None)
        yield desk


@pytest.fixture
def reviewed(desk):
    desk.world.push({"deploy.py": DRAFT})
    desk.review()
    desk.hub.on_push = lambda: None
    desk.clone("feature")
    return desk


def require_trailer(desk, hook, name, complaint):
    trailers = f"{MESSAGE[hook]} | git interpret-trailers --parse"
    desk.hook(hook, f"{trailers} | grep -q '^{name}: ' || {{ echo {complaint}; exit 1; }}")


@pytest.mark.parametrize("hook", MESSAGE)
def test_a_complaint_about_the_body_goes_back_to_the_writer(reviewed, hook):
    desk, before = reviewed, reviewed.hub.head
    require_trailer(desk, hook, "Changelog", "Add a Changelog trailer")
    desk.fixes({"deploy.py": FINAL}, {BOUNDARY: "fixed"}, body="15:00 was let through.")
    mended = {"subject": FIX_SUBJECT, "body": "15:00 was let through.\n\nChangelog: fixed"}
    desk.plays["repair"] = lambda text: Play(mended)
    desk.report(*FIX)
    assert "Add a Changelog trailer" in desk.inputs[1] and "15:00 was let through." in desk.inputs[1]
    message = desk.messages_on_github("feature")[0]
    assert message.startswith(f"{FIX_SUBJECT}\n\n15:00 was let through.\n\n") and "Signed-off-by" not in message
    assert desk.git("rev-parse", "HEAD^") == before and desk.answers[0].startswith(f"Fixed in {desk.hub.head[:7]}")


@pytest.mark.parametrize("hook", MESSAGE)
def test_only_the_user_signs_off(desk, hook):
    desk.clone()
    require_trailer(desk, hook, "Signed-off-by", "Sign off your work")
    desk.plays["repair"] = lambda text: Play({"subject": TITLE, "body": SIGN_OFF})
    assert "add --signoff" in desk.stopped() and not desk.world.repo.sha(BRANCH)
    desk.report("ship", ISSUE, "--signoff")
    fix, first, older, *_ = desk.messages_on_github(BRANCH)
    assert first == f"{TITLE}\n\nRefs: #3\n{SIGN_OFF}\n" and fix.endswith(f"\n\n{SIGN_OFF}\n") and older == "change\n"
    assert desk.turns == ["implement", "repair", "fix"]


def test_a_silent_hook_gets_the_advice_where_the_log_is_signed_off(reviewed):
    reviewed.git("commit", "--allow-empty", "--signoff", "-m", "By hand")
    reviewed.git("push")
    reviewed.hook("commit-msg", 'grep -q ^Signed-off-by "$1"')
    assert "add --signoff" in reviewed.report(*FIX, code=1)["message"]


def test_code_that_pre_push_refused_is_in_no_pushed_commit(reviewed):
    desk = reviewed
    desk.hook("pre-push", "! git log -p @{upstream}.. | grep breakpoint")
    desk.fixes({"deploy.py": f"{FINAL}breakpoint()\n"}, {BOUNDARY: "fixed"})
    desk.plays["repair"] = lambda text: Play({}, {"deploy.py": FINAL})
    desk.report(*FIX)
    assert desk.on_github("feature") == FINAL and not desk.git("status", "--porcelain")


def test_the_users_own_commit_is_never_amended(reviewed):
    desk = reviewed
    desk.hook("pre-push", "exit 1")
    assert "--signoff" not in desk.report(*FIX, code=1)["message"]
    desk.commit({"deploy.py": f"{FINAL}# mine\n"})
    mine = desk.git("rev-parse", "HEAD")
    desk.plays["repair"] = lambda text: Play({"subject": "Another subject"})
    desk.report(*FIX, "--signoff", code=1)
    desk.hook("pre-push", "")
    desk.report(*FIX, "--signoff")
    assert desk.hub.head == mine
