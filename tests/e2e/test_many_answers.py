"""A fix pass over many findings posts as little as it can, and each answer still counts."""

import pytest

from tests.support.author_machine import DRAFT, FINAL, REASON, states_by_round
from tests.support.fakes import BUG, NUMBER, Reply

pytestmark = pytest.mark.slow
OUTCOMES = {"No test covers Mondays": "fixed", "The docs lack the hour": "fixed", "Holidays are ignored": REASON}


@pytest.fixture
def machine(world, machine):
    machine.plant(None, None)
    for number, title in enumerate(OUTCOMES):
        world.model.plant(f"missing_{number}.py", None, None, title, BUG, severity="medium")
    world.push({"deploy.py": DRAFT})
    machine.review()
    machine.github.on_push = lambda: None
    machine.clone("feature")
    machine.script_fix({"deploy.py": FINAL}, OUTCOMES)
    return machine


def test_claims_without_a_thread_share_a_comment_and_a_skip_has_its_own(machine):
    (states,) = states_by_round(machine.report("fix", NUMBER))
    assert [states[title] for title in OUTCOMES] == ["open", "open", "skipped"]  # a claimed fix is still open
    assert [answer.count("F-") for answer in machine.answers] == [1, 2]
    assert all(answer.endswith("(the writer model)") for answer in machine.answers)


def test_a_shared_comment_is_not_posted_twice(machine):
    def store_and_refuse(request, handle):
        handle(request)
        return Reply(403, {"message": "No"})

    machine.github.inject(store_and_refuse, 2, method="POST", path=f"issues/{NUMBER}/comments")
    machine.report("fix", NUMBER, code=3)
    machine.report("fix", NUMBER)
    assert len(machine.answers) == 2 and machine.turns == ["fix"]


def test_without_write_access_each_answer_is_posted_once_and_the_pass_ends(machine):
    machine.github.members.clear()
    machine.github.inject(lambda *_: Reply(403, {"message": "No"}), 2, method="POST", path=f"issues/{NUMBER}/comments")
    machine.report("fix", NUMBER, code=3)
    report = machine.report("fix", NUMBER, code=1)
    assert "write access" in report["unverified"][0] and report["message"] == "3 findings still open."
    assert len(machine.answers) == 2 and not (machine.path / ".git/codex-review/fix-7.json").exists()
