"""A comment on the pull request that names a finding's id is handled like a reply in its thread."""

import pytest

from tests.support.fakes import AUTHOR, BOT, BUG, faults, module, visible_text
from tests.support.standard_pull import FIXED_CODE, TITLE, summary


@pytest.fixture
def ids(world):
    """The ids of two findings that have no thread."""
    world.open_buggy_pull(after={"m.py": module("m", 2)})
    world.model.plant("m.py", 1, module("m", 1).strip(), title="Second fault")
    world.action(max_comments=0)
    return [finding["id"] for finding in world.result["findings"]]


def answer_with(world, intent, verdict=None, text=None):
    world.model.reply = {"intent": intent, "verdict": verdict, "reply": text}


def test_one_comment_answers_every_id_and_only_once(world, ids):
    answer_with(world, "objection", "refuted", "You are right.")
    event = world.comment_event(f"{ids[0]} and {ids[1]} are wrong, like F-deadbeef.")
    for _ in range(2):
        run = world.action(event, "issue_comment")
    (comment,) = world.bot_comments
    text = visible_text(comment["body"])
    assert text.count("You are right.") == 2 and "no finding `F-deadbeef`" in text
    assert run.outputs["findings"] == "0" and "no open findings" in summary(world)
    assert [call.kind for call in world.model.calls].count("reply") == 2


def test_replies_and_comments_share_the_limit_on_answers(reviewed):
    (finding,) = reviewed.result["findings"]
    answer_with(reviewed, "question", text="Because of 15:30.")
    for _ in range(2):
        reviewed.run_reply("Why?")
        reviewed.run_command(f"Why {finding['id']}?")
    assert (len(reviewed.replies), len(reviewed.bot_comments)) == (2, 1)
    assert "Because of 15:30." in reviewed.model.prompts("reply")


def test_a_decision_that_needs_no_answer_is_stored_without_a_comment(world, ids):
    answer_with(world, "declined")
    world.run_command(f"We accept {ids[0]} and {ids[1]} for now.")
    assert (world.bot_comments, [state for _, state in world.states]) == ([], ["skipped", "skipped"])
    run = world.sync({"more.py": "x = 1\n"})  # this rewrites the summary, which holds the decisions
    world.run_command()
    assert (run.outputs["findings"], world.model.prompts("reply")) == ("0", "")


def test_quoted_ids_and_outsiders_are_not_read(world, ids):
    world.github.comment("guest", f"{ids[0]} is wrong.")
    world.github.comment(AUTHOR, f"> {ids[0]} is wrong.\n\nI will look.")
    world.run_command()
    assert (world.model.calls, world.bot_comments) == ([], [])


def test_a_forks_summary_says_who_can_answer(world):
    world.github.fork = True
    world.open_buggy_pull()
    world.run_command()
    assert "Only maintainers can answer" in summary(world)


def test_a_reply_counts_from_when_it_was_published(reviewed):
    draft = reviewed.github.reply_to(AUTHOR, reviewed.inline[0], "Reopen: this must be fixed.")
    reviewed.github.reply_to(AUTHOR, reviewed.inline[0], "Skipped: rare.")
    draft["published_at"] = "2099-01-01T00:00:00Z"
    assert reviewed.findings()[TITLE]["decision"] == "reopened"


def test_a_reply_that_was_stored_by_its_drafting_time_is_not_read_again(reviewed):
    answer_with(reviewed, "question", text="Because.")
    reviewed.run_reply("Why?")
    question = next(comment for comment in reviewed.github.review_comments if comment["body"] == "Why?")
    question["published_at"] = "2099-01-01T00:00:00Z"
    reviewed.run_command()
    assert reviewed.model.calls == []


def test_a_request_repairs_a_finding_whose_closing_reply_was_deleted(reviewed):
    reviewed.sync({"deploy.py": FIXED_CODE})
    reviewed.github.review_comments.remove(reviewed.replies[0])
    assert reviewed.findings()[TITLE]["state"] == "open"
    reviewed.run_command()
    assert (reviewed.states, len(reviewed.replies), reviewed.files_read) == ([(TITLE, "fixed")], 1, [])


def post_from_two_runs(world, second_title):
    """The second run does not see the first one's review, as when both post at the same moment."""
    world.open_buggy_pull()
    world.action()
    hub = world.github
    reviews, comments = list(hub.reviews), list(hub.review_comments)
    hub.reviews.clear()
    hub.review_comments.clear()
    world.model.findings.clear()
    world.model.plant("deploy.py", 8, BUG, title=second_title)
    world.action()
    hub.reviews[:0], hub.review_comments[:0] = reviews, comments


@pytest.mark.parametrize("thread", [0, 1])
def test_an_answer_counts_in_either_thread_of_a_finding_that_two_runs_posted(world, thread):
    post_from_two_runs(world, TITLE)
    answer_with(world, "objection", "refuted", "Right.")
    world.run_reply("This cannot happen.", thread=thread)
    (answer,) = world.replies
    assert (answer["in_reply_to_id"], answer["user"]["login"]) == (world.inline[thread]["id"], BOT)
    assert world.states == [(TITLE, "skipped")]


def test_two_bugs_that_got_one_id_stay_apart(world):
    post_from_two_runs(world, "Another bug")
    world.run_reply("Skipped: rare.")
    assert world.states == [("Another bug", "open"), (TITLE, "skipped")]


@pytest.mark.parametrize("max_comments", [25, 0])
def test_the_second_of_two_bugs_that_got_one_id_is_posted_with_its_own(world, max_comments):
    world.open_buggy_pull()
    world.model.findings.clear()
    world.model.plant("deploy.py", 8, BUG, title="Another bug")

    def run_first(_):
        world.model.findings.clear()
        world.model.plant("deploy.py", 8, BUG)
        world.action()

    world.github.inject(faults.call(run_first), when=lambda request: request.path.endswith("/reviews"))
    assert world.action(max_comments=max_comments).outputs["findings"] == "2"
    findings = world.findings()
    first, second = findings[TITLE]["id"], findings["Another bug"]["id"]
    assert "2 open findings" in summary(world) and findings["Another bug"]["body"] == "Why: Another bug."
    shown = [line for line in summary(world).splitlines() if "**High:** Another bug" in line]
    shown += [comment["body"] for comment in world.inline[1:]]
    assert shown and all(second in text and first not in text for text in shown)
