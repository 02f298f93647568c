"""A fix pass over many findings posts as little as it can, and each answer still counts."""

import pytest

from tests.support.desk import DRAFT, FINAL, REASON, Desk, fates
from tests.support.standins import BUG, NUMBER, Reply

pytestmark = pytest.mark.slow
OUTCOMES = {"No test covers Mondays": "fixed", "The docs lack the hour": "fixed", "Holidays are ignored": REASON}


@pytest.fixture
def desk(world):
    with Desk(world) as desk:
        desk.plant(None, None)
        for number, title in enumerate(OUTCOMES):
            world.model.plant(f"missing_{number}.py", None, None, title, BUG, severity="medium")
        world.push({"deploy.py": DRAFT})
        desk.review()
        desk.hub.on_push = lambda: None
        desk.clone("feature")
        desk.fixes({"deploy.py": FINAL}, OUTCOMES)
        yield desk


def test_claims_without_a_thread_share_a_comment_and_a_skip_has_its_own(desk):
    (states,) = fates(desk.report("fix", NUMBER))
    assert [states[title] for title in OUTCOMES] == ["fixed", "fixed", "skipped"]
    assert [answer.count("F-") for answer in desk.answers] == [1, 2]
    assert all(answer.endswith("(the writer model)") for answer in desk.answers)


def test_a_shared_comment_is_not_posted_twice(desk):
    def store_and_refuse(request, handle):
        handle(request)
        return Reply(403, {"message": "No"})

    desk.hub.inject(store_and_refuse, 2, method="POST", path=f"issues/{NUMBER}/comments")
    desk.report("fix", NUMBER, code=3)
    desk.report("fix", NUMBER)
    assert len(desk.answers) == 2 and desk.turns == ["fix"]


def test_without_write_access_each_answer_is_posted_once_and_the_pass_ends(desk):
    desk.hub.members.clear()
    desk.hub.inject(lambda *_: Reply(403, {"message": "No"}), 2, method="POST", path=f"issues/{NUMBER}/comments")
    desk.report("fix", NUMBER, code=3)
    report = desk.report("fix", NUMBER, code=1)
    assert "write access" in report["unverified"][0] and report["message"] == "3 findings still open."
    assert len(desk.answers) == 2 and not (desk.path / ".git/codex-review/fix-7.json").exists()
