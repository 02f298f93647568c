"""Reading the stored state back from a pull request whose comments were edited, damaged or forged."""

import re

import pytest

from tests.support.fakes import AUTHOR, BUG, LABEL, faults
from tests.support.standard_pull import BOTH, REVIEWED, TITLE, assert_nothing_new, reply, summary


def test_what_another_run_posted_meanwhile_is_not_posted_again(world):
    world.open_buggy_pull()
    world.model.inject(faults.call(lambda _: world.cli("pr", world.pull_url, "--post")))
    run = world.action()
    assert (run.outputs["findings"], len(world.github.review_comments), world.labelled) == ("1", 1, True)


def test_markers_survive_edits_to_the_text_around_them(reviewed):
    for post in (*reviewed.reviews, *reviewed.inline):
        post["body"] = f"A note.\n{post['body'].replace(TITLE, 'Reworded', 1)} P.S.".replace("\n", "\r\n")
    reviewed.sync({"b.py": "b()\n"})
    assert reviewed.files_read == ["b.py"]
    assert reviewed.result["findings"][0]["body"] == f"Why: {TITLE}."
    assert_nothing_new(reviewed)


@pytest.mark.parametrize("damage", [" v1 x", " v2 "])
def test_an_unreadable_review_marker_means_one_full_review(reviewed, damage):
    reviewed.reviews[0]["body"] = reviewed.reviews[0]["body"].replace(" v1 ", damage)
    assert (reviewed.sync().outcome, reviewed.files_read, len(reviewed.inline)) == (REVIEWED, BOTH, 1)
    assert (reviewed.sync().outputs["findings"], reviewed.model.calls) == ("1", [])


def test_an_unreadable_finding_marker_does_not_lose_the_finding(reviewed):
    reviewed.inline[0]["body"] = reviewed.inline[0]["body"].replace(" v1 ", " v1 x")
    assert (reviewed.sync().outputs["findings"], reviewed.files_read) == ("1", BOTH)
    assert (reviewed.sync().outputs["findings"], reviewed.model.calls) == ("1", [])


@pytest.mark.parametrize(("login", "comments"), [(AUTHOR, 1), ("github-actions", 2), ("other[bot]", 2)])
def test_another_authors_marker_proves_no_review_and_only_a_collaborators_findings_count(reviewed, login, comments):
    for post in (*reviewed.reviews, *reviewed.inline):
        post.update(reviewed.github.by(login))
    theirs = reviewed.github.reviews[0]["body"]
    assert (reviewed.sync().outputs["findings"], reviewed.files_read) == ("1", BOTH)
    assert (len(reviewed.github.review_comments), reviewed.github.reviews[0]["body"]) == (comments, theirs)


def test_a_quote_reply_is_not_taken_for_the_error_comment(world):
    world.open_buggy_pull()
    world.action(openai_api_key="")
    quoted = re.sub("(?m)^", "> ", world.bot_comments[0]["body"])
    comment = world.github.comment(AUTHOR, f"{quoted}\n\nI will add the key.")
    assert world.cli("pr", world.pull_url, "--post").code == 0
    assert (world.github.comments, world.github.labels) == ([comment], [LABEL])


def test_the_actions_edited_summary_overrides_a_later_one_about_an_older_head(reviewed):
    own = reviewed.reviews[0]
    reviewed.github.record_review(AUTHOR, own["body"], "COMMENTED", reviewed.github.head)
    reviewed.sync({"b.py": "b()\n"})
    reviewed.model.calls.clear()
    assert reviewed.cli("pr", reviewed.pull_url, "--post").code == 0
    assert (reviewed.model.calls, len(reviewed.github.reviews)) == ([], 2)


def test_300_earlier_comments_threads_reviews_and_replies_are_read_whole(world):
    head, hub = world.open_buggy_pull(), world.github
    world.model.plant("deploy.py", None, None, title="Untested", seen=BUG)
    for n in range(300):
        hub.comment("guest", f"Comment {n}")
        hub.add_review("guest", f"Review {n}", "COMMENT", head, [{"path": "deploy.py", "line": 8, "body": "Hm."}])
    world.action()
    for n in range(300):
        hub.record(hub.review_comments, "pulls/comments", "guest", f"Reply {n}", in_reply_to_id=world.inline[0]["id"])
    reply(world, "Skipped: the last reply")
    hub.comment(AUTHOR, f"Skipped {re.findall(r'F-[0-9a-f]{8}', summary(world))[0]}: the last comment")
    assert (world.sync().outcome, world.model.calls) == (REVIEWED, [])
    assert [finding["reason"] for finding in world.result["findings"]] == ["the last comment", "the last reply"]
