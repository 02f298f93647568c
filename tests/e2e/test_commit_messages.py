"""Repositories whose hooks have rules for a commit's message."""

import pytest

from tests.support.author_machine import BOUNDARY, BRANCH, DRAFT, FINAL, FIX_SUBJECT, ISSUE, TITLE
from tests.support.fakes import NUMBER
from tests.support.programs import AgentTurn

pytestmark = pytest.mark.slow
FIX = ("fix", NUMBER)
SIGN_OFF = "Signed-off-by: dev <dev@example.com>"
MESSAGE = {"commit-msg": 'cat "$1"', "pre-push": "git log -1 --format=%B"}


@pytest.fixture
def machine(machine):
    machine.plant("high", None)
    return machine


@pytest.fixture
def reviewed(machine):
    machine.world.push({"deploy.py": DRAFT})
    machine.review()
    machine.github.on_push = lambda: None
    machine.clone("feature")
    return machine


def require_trailer(machine, hook, name, complaint):
    trailers = f"{MESSAGE[hook]} | git interpret-trailers --parse"
    machine.hook(hook, f"{trailers} | grep -q '^{name}: ' || {{ echo {complaint}; exit 1; }}")


@pytest.mark.parametrize("hook", MESSAGE)
def test_a_complaint_about_the_body_goes_back_to_the_writer(reviewed, hook):
    machine, before = reviewed, reviewed.github.head
    require_trailer(machine, hook, "Changelog", "Add a Changelog trailer")
    machine.script_fix({"deploy.py": FINAL}, {BOUNDARY: "fixed"}, body="15:00 was let through.")
    mended = {"subject": FIX_SUBJECT, "body": "15:00 was let through.\n\nChangelog: fixed"}
    machine.scripts["repair"] = lambda text: AgentTurn(mended)
    machine.report(*FIX)
    assert "Add a Changelog trailer" in machine.inputs[1] and "15:00 was let through." in machine.inputs[1]
    message = machine.messages_on_github("feature")[0]
    assert message.startswith(f"{FIX_SUBJECT}\n\n15:00 was let through.\n\n") and "Signed-off-by" not in message
    assert machine.git("rev-parse", "HEAD^") == before and machine.answers[0].startswith(
        f"Fixed in {machine.github.head[:7]}"
    )


@pytest.mark.parametrize("hook", MESSAGE)
def test_only_the_user_signs_off(machine, hook):
    machine.clone()
    require_trailer(machine, hook, "Signed-off-by", "Sign off your work")
    machine.scripts["repair"] = lambda text: AgentTurn({"subject": TITLE, "body": SIGN_OFF})
    assert "add --signoff" in machine.merge_blocker() and not machine.world.repo.sha(BRANCH)
    machine.report("ship", ISSUE, "--signoff")
    fix, first, older, *_ = machine.messages_on_github(BRANCH)
    assert first == f"{TITLE}\n\nRefs: #3\n{SIGN_OFF}\n" and fix.endswith(f"\n\n{SIGN_OFF}\n") and older == "change\n"
    assert machine.turns == ["implement", "repair", "fix"]


def test_a_silent_hook_gets_the_advice_where_the_log_is_signed_off(reviewed):
    reviewed.git("commit", "--allow-empty", "--signoff", "-m", "By hand")
    reviewed.git("push")
    reviewed.hook("commit-msg", 'grep -q ^Signed-off-by "$1"')
    assert "add --signoff" in reviewed.report(*FIX, code=1)["message"]


def test_code_that_pre_push_refused_is_in_no_pushed_commit(reviewed):
    machine = reviewed
    machine.hook("pre-push", "! git log -p @{upstream}.. | grep breakpoint")
    machine.script_fix({"deploy.py": f"{FINAL}breakpoint()\n"}, {BOUNDARY: "fixed"})
    machine.scripts["repair"] = lambda text: AgentTurn({}, {"deploy.py": FINAL})
    machine.report(*FIX)
    assert machine.on_github("feature") == FINAL and not machine.git("status", "--porcelain")


def test_the_users_own_commit_is_never_amended(reviewed):
    machine = reviewed
    machine.hook("pre-push", "exit 1")
    assert "--signoff" not in machine.report(*FIX, code=1)["message"]
    machine.commit({"deploy.py": f"{FINAL}# mine\n"})
    mine = machine.git("rev-parse", "HEAD")
    machine.scripts["repair"] = lambda text: AgentTurn({"subject": "Another subject"})
    machine.report(*FIX, "--signoff", code=1)
    machine.hook("pre-push", "")
    machine.report(*FIX, "--signoff")
    assert machine.github.head == mine
