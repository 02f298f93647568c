"""Later pushes and re-runs: what is read again, what is said, and what becomes of each finding."""

import re

import pytest

from reviewer.github.pulls import Position, Post, Pull, Thread
from reviewer.pull.markers import FindingsMarker
from reviewer.pull.memory import recall
from reviewer.review.result import Anchor, Finding
from tests.quick import QuickWorld, is_write
from tests.standins import AUTHOR, BOT, BUG, DEPLOY, LABEL, error, faults, module, visible

TITLE = "Boundary is off by one"
BUGGY, MENDED = DEPLOY.format(BUG), DEPLOY.format(BUG.replace(">", ">="))
STABLE = module("stable", 40)
EDITED = STABLE.replace("compute(30,", "recompute(30,")
REVIEWED, SKIPPED = ("reviewed", None), ("skipped", None)
BOTH = ["deploy.py", "stable.py"]


@pytest.fixture
def world(tmp_path):
    with QuickWorld(tmp_path) as world:
        yield world


@pytest.fixture
def reviewed(world):
    """One open finding in deploy.py, and none in stable.py. The judge goes by the code that it is shown."""
    world.open_buggy_pull(before={"stable.py": STABLE}, after={"stable.py": EDITED})
    world.model.verdict = lambda call: "refuted" if "hour >= CUTOFF" in call.text else "confirmed"
    assert (world.action().outcome, world.places, world.labelled) == (REVIEWED, [("deploy.py", 8)], True)
    return world


def summary(world):
    return visible(world.reviews[-1]["body"])


def assert_nothing_new(world):
    assert (len(world.reviews), len(world.inline), world.states) == (1, 1, [(TITLE, "open")])
    assert world.labelled and f"Commit {world.hub.head[:7]}" in summary(world)


def reply(world, text, login=AUTHOR):
    world.hub.reply_to(login, world.inline[0], text)


def test_a_fault_with_an_old_title_in_other_code_is_not_lost_when_the_old_one_closes(reviewed):
    reviewed.model.plant("deploy.py", 9, "late = minute > 59", title=TITLE)
    reviewed.model.verdict = lambda call: "refuted" if "earlier version" in call.text else "confirmed"
    reviewed.sync({"deploy.py": MENDED + "late = minute > 59\n"}, verify="false")
    assert reviewed.states == [(TITLE, "fixed"), (TITLE, "open")]


def test_one_failed_fetch_does_not_cost_the_rules(world):
    world.open_buggy_pull(before={"AGENTS.md": "Money is in cents.\n"})
    fault = world.hub.inject(faults.status(502), path="info/refs")
    assert world.action().outcome == REVIEWED and fault.hits and "Money is in cents." in world.model.prompts()


def test_a_review_against_another_base_does_not_stand_for_this_one(world):
    world.hub.base = "stack"
    world.open_pull({"lower.py": "x = 1\n"}, {"upper.py": "y = 1\n"})
    world.action()
    world.hub.base = "main"
    assert '"status": "pending"' in world.cli("findings", world.pull_url, "--format", "json").stdout


def test_a_finding_that_closes_hides_no_new_fault_on_its_lines(reviewed):
    reviewed.model.findings.clear()
    reviewed.model.plant("deploy.py", 8, BUG, title="The cutoff is None")
    reviewed.model.verdict = lambda call: "refuted" if "earlier version" in call.text else "confirmed"
    reviewed.sync({"deploy.py": BUGGY.replace("= 15", "= None")})
    assert reviewed.states == [(TITLE, "fixed"), ("The cutoff is None", "open")]


def test_a_finding_that_closes_is_not_raised_again_in_the_same_breath(reviewed):
    reviewed.model.verdict = lambda call: "refuted"
    reviewed.sync({"deploy.py": BUGGY.replace("= 15", "= 14")}, verify="false")
    assert reviewed.states == [(TITLE, "fixed")]


def test_a_skip_does_not_silence_a_worse_fault_around_its_line(reviewed):
    reply(reviewed, "Skipped: intended")
    reviewed.model.plant("deploy.py", 8, f"    eval(day)\n{BUG}", title="Injection", severity="critical")
    reviewed.sync({"deploy.py": DEPLOY.format(f"    eval(day)\n{BUG}")})
    assert reviewed.states == [(TITLE, "skipped"), ("Injection", "open")]


def test_a_skip_does_not_jump_to_an_unrelated_file(world):
    world.open_pull({}, {"demo.py": "a = 1\nverify = False\nb = 2\n"})
    world.model.plant("demo.py", 2, "verify = False")
    world.action()
    reply(world, "Skipped: only a demo")
    world.model.findings.clear()
    world.model.plant("pay.py", 2, "verify = False", title="No TLS check")
    world.sync({"demo.py": None, "pay.py": "import bank\nverify = False\nbank.pay()\n"})
    assert world.states == [(TITLE, "skipped"), ("No TLS check", "open")]


def test_an_oversized_file_does_not_stop_the_recheck(world):
    world.open_buggy_pull(after={"long.js": "x" * 200_000})
    world.action()
    world.model.verdict = lambda call: "refuted"
    run = world.sync({"deploy.py": DEPLOY.format("    return False")})
    assert (run.outcome, world.states) == (("incomplete", "too_large"), [(TITLE, "fixed")])


def test_what_another_run_posted_meanwhile_is_not_posted_again(world):
    world.open_buggy_pull()
    world.model.inject(faults.call(lambda _: world.cli("pr", world.pull_url, "--post")))
    run = world.action()
    assert (run.outputs["findings"], len(world.hub.review_comments), world.labelled) == ("1", 1, True)


@pytest.mark.parametrize(("before", "after"), [(b"echo hi\n", b"echo hi\n"), (None, b"#!/bin/sh\n")])
def test_a_nul_byte_hides_neither_a_text_file_nor_a_script(world, before, after):
    world.open_pull({"deploy": before} if before else {}, {"deploy": after + b"# \0\nsteal\n", "tool": b"\x7fELF\0"})
    world.action()
    assert "+steal" in world.model.prompts()
    assert world.result["not_read"] == [{"path": "tool", "reason": "binary", "error": None}]


def test_a_file_that_leaves_an_excluded_folder_is_read_as_new(world):
    moved = {"vendor/a.py": None, "a.py": STABLE}
    world.open_pull({"vendor/a.py": STABLE + "kept_private = 1\n"}, moved)
    world.action(exclude="vendor/")
    assert "1 +stable_value_1 " in world.model.prompts() and "kept_private" not in world.model.prompts()


# The label


def test_the_label_is_off_before_anything_else_is_asked(reviewed):
    seen = []
    reviewed.hub.before = lambda request: seen.append((request.method, reviewed.labelled))
    reviewed.sync({"new.py": "x = 1\n"})
    assert seen[:3] == [("POST", True), ("DELETE", True), ("GET", False)]
    assert_nothing_new(reviewed)


def test_a_re_run_only_reads_and_needs_no_key(reviewed):
    reviewed.hub.server.requests.clear()
    run = reviewed.sync(openai_api_key="")
    assert (run.outcome, run.outputs["review_url"]) == (REVIEWED, reviewed.reviews[0]["html_url"])
    assert not any(map(is_write, reviewed.hub.server.requests))
    assert f"Why: {TITLE}." in run.summary
    assert_nothing_new(reviewed)


@pytest.mark.parametrize("nth", [1, 2, 3, 4])
def test_a_push_before_any_look_at_the_head_leaves_no_label_on_unread_code(world, nth):
    world.open_buggy_pull()
    push = world.hub.inject(faults.call(lambda _: world.push({"late.py": "late()\n"})), nth, path="graphql")
    run = world.action()
    assert push.hits
    assert (run.code, run.outcome, world.labelled) == ((0, REVIEWED, True) if nth == 1 else (0, SKIPPED, False))
    assert (world.sync().outcome, world.places, world.notices) == (REVIEWED, [("deploy.py", 8)], [])


def test_a_re_run_that_sees_a_push_takes_the_label_off(reviewed):
    reviewed.hub.inject(faults.call(lambda _: reviewed.push({"late.py": "late()\n"})), 2, path="graphql")
    assert (reviewed.sync().outcome, reviewed.labelled) == (SKIPPED, False)


def test_a_merge_that_the_label_set_off_keeps_the_label(world):
    world.open_buggy_pull()
    merge = faults.call(lambda _: world.hub.merge("squash", "Merged"), after_effect=True)
    world.hub.inject(merge, method="POST", path="/labels$")
    assert (world.action().code, world.hub.merged, world.labelled) == (0, "squash", True)


def test_a_failure_on_an_overtaken_head_posts_no_notice(world):
    world.open_buggy_pull()
    world.model.script = lambda call: world.push({"late.py": "late()\n"}) and error(400, "cyber_policy", "No.")
    assert (world.action().outcome, world.posted) == (SKIPPED, "")


def test_a_pull_request_that_is_emptied_closes_its_findings_and_has_no_label(reviewed):
    reviewed.model.verdict = lambda call: "refuted"
    run = reviewed.sync({"deploy.py": DEPLOY.format("    return False"), "stable.py": STABLE})
    assert (run.outcome, reviewed.labelled, reviewed.states) == (SKIPPED, False, [(TITLE, "fixed")])
    assert (len(reviewed.notices), len(reviewed.replies), len(reviewed.reviews)) == (1, 1, 1)


# What is read again


@pytest.mark.parametrize("how", [("rebase", "-q", "main", "feature"), ("merge", "-q", "--no-edit", "main")])
def test_catching_up_with_the_base_reads_only_the_file_whose_change_differs(reviewed, how):
    shifted = "import os\n" + STABLE
    for upstream, read in ((shifted, []), (shifted.replace("compute(28,", "other(28,"), ["stable.py"])):
        reviewed.repo.commit("main", {"stable.py": upstream})
        reviewed.repo.git("switch", "-q", "feature")
        reviewed.repo.git(*how)
        assert (reviewed.sync().outcome, reviewed.files_read) == (REVIEWED, read)
        assert_nothing_new(reviewed)


def test_force_pushes_there_and_back_read_what_differs_from_the_last_reading(reviewed):
    first = reviewed.hub.head
    reviewed.sync({"stable.py": EDITED + "more()\n"}, "--amend")
    assert reviewed.files_read == ["stable.py"]
    reviewed.repo.git("reset", "-q", "--hard", first)
    reviewed.sync()
    assert reviewed.files_read == ["stable.py"]
    assert_nothing_new(reviewed)


def test_a_new_base_under_the_same_head_has_its_extra_files_read(world):
    world.repo.commit("stacked", {"below.py": "broken()\n"})
    world.hub.base = "stacked"
    world.open_buggy_pull()
    world.model.plant("below.py", 1, "broken()", title="From below")
    world.action()
    world.hub.base = "main"
    world.model.calls.clear()
    run = world.action(world.event("edited") | {"changes": {"base": {"ref": {"from": "stacked"}}}})
    assert (run.outcome, world.labelled) == (REVIEWED, True)
    assert "below.py" in world.files_read
    assert world.places == [("below.py", 1), ("deploy.py", 8)]


def test_the_same_edit_at_an_equal_looking_place_is_read(world):
    block = "    a()\n    b()\n    c()\n{}    a()\n    b()\n    c()\n"
    plain, edited = block.format(""), block.format("    unlock()\n")
    world.open_pull({"a.txt": plain + "\n" * 8 + plain}, {"a.txt": edited + "\n" * 8 + plain})
    world.action()
    world.sync({"a.txt": plain + "\n" * 8 + edited})
    assert world.files_read == ["a.txt"]


def test_a_file_left_unread_is_owed_until_it_is_read(reviewed):
    assert reviewed.sync({"a.py": "a()\n", "wide.py": "x" * 150_000}).outcome == ("incomplete", "too_large")
    assert (reviewed.sync({"b.py": "b()\n"}).outcome, reviewed.files_read) == (("incomplete", "too_large"), ["b.py"])
    assert not reviewed.labelled
    assert (reviewed.sync({"wide.py": "x\n"}).outcome, reviewed.files_read) == (REVIEWED, ["wide.py"])
    assert_nothing_new(reviewed)
    assert not reviewed.notices and "Not read" not in summary(reviewed)


def test_only_settings_that_shape_a_review_start_it_afresh(reviewed):
    reviewed.sync(model="gpt-6.2-sol", effort="HIGH", max_comments=3, timeout_minutes=5)
    assert not reviewed.model.calls
    inputs = {}
    for name, value in {"model": "gpt-6.3-astra", "effort": "low", "exclude": "*.md", "instructions": "Mind."}.items():
        inputs[name] = value
        reviewed.sync(**inputs)
        assert reviewed.files_read == BOTH, name
        assert_nothing_new(reviewed)


def test_the_full_command_reads_everything_and_repeats_nothing(reviewed):
    for command, read in (("/codex-review", []), ("/codex-review FULL", BOTH)):
        reviewed.model.calls.clear()
        assert reviewed.action(reviewed.comment_event(command), "issue_comment").outcome == REVIEWED
        assert reviewed.files_read == read
        assert_nothing_new(reviewed)


def test_a_one_line_push_to_100_files_sends_under_5_percent(world, record_property):
    files = {f"src/m{n:03}.py": module(f"m{n}", 60) for n in range(100)}
    world.open_pull({}, files)
    world.model.plant("src/m007.py", 30, files["src/m007.py"].splitlines()[29])
    world.action()
    first = world.result["usage"]["input_tokens"]
    world.sync({"src/m050.py": files["src/m050.py"] + "one_more()\n"})
    second = world.result["usage"]["input_tokens"]
    record_property("input_tokens", (first, second))
    assert world.files_read == ["src/m050.py"]
    assert 0 < second < 0.05 * first
    assert_nothing_new(world)


# Findings


def test_a_finding_follows_its_file_through_two_renames(reviewed):
    for old, new in (("deploy.py", "ops/window.py"), ("ops/window.py", "gate.py")):
        reviewed.model.findings.clear()
        reviewed.model.plant(new, 9, BUG, title=f"Other words for {new}", category="logic")
        reviewed.sync({old: None, new: f"import os\n{BUGGY}"})
        assert reviewed.files_read == [new]
        assert [(f["path"], f["line"]) for f in reviewed.result["findings"]] == [(new, 9)]
        assert_nothing_new(reviewed)


def test_a_fault_that_comes_back_is_raised_again_and_closed_again(reviewed):
    reviewed.hub.can_resolve = True
    reviewed.sync({"deploy.py": MENDED})
    (closing,) = reviewed.replies
    assert visible(closing["body"]).strip() == f"No longer holds at {reviewed.hub.head[:7]}. Read the code."
    assert "no open findings" in summary(reviewed) and "**Fixed**" in summary(reviewed)
    assert reviewed.sync({"deploy.py": BUGGY}).outputs["findings"] == "1"
    assert f"{TITLE} (fixed: Read the code.)" in reviewed.model.prompts()
    assert (reviewed.states, len(reviewed.inline)) == ([(TITLE, "fixed"), (TITLE, "open")], 2)
    reviewed.sync({"deploy.py": MENDED})
    assert [r["in_reply_to_id"] for r in reviewed.replies] == [comment["id"] for comment in reviewed.inline]
    assert len(reviewed.hub.resolved) == 2


def test_a_fault_that_comes_back_after_its_thread_was_deleted_stays_open(reviewed):
    reviewed.sync({"deploy.py": MENDED})
    reviewed.hub.review_comments.clear()
    reviewed.sync({"deploy.py": BUGGY})
    assert (reviewed.sync().outputs["findings"], reviewed.states) == ("1", [(TITLE, "open")])


def test_a_closed_thread_that_a_person_reopens_is_not_resolved_again(reviewed):
    reviewed.hub.can_resolve = True
    reviewed.sync({"deploy.py": MENDED})
    reviewed.hub.resolved.clear()
    reviewed.sync({"b.py": "b()\n"})
    assert (reviewed.hub.resolved, len(reviewed.replies)) == (set(), 1)


def test_of_equal_lines_only_the_one_not_yet_raised_is_new(world):
    f, g = "def f():\n    load()\n    return None\n", "def g():\n    save()\n    return None\n"
    world.open_pull({}, {"a.py": f})
    world.model.plant("a.py", 3, "    return None", title="f drops its result")
    world.action()
    world.model.findings.clear()
    world.model.plant("a.py", 3, "    return None", title="g drops its result")
    world.model.plant("a.py", 7, "    return None", title="The result of f is lost")
    world.sync({"a.py": f"{g}\n{f}"})
    found = [(finding["line"], finding["title"]) for finding in world.result["findings"]]
    assert (found, len(world.inline)) == ([(3, "g drops its result"), (7, "f drops its result")], 2)


def test_a_finding_in_an_old_summary_is_rechecked_with_its_explanation(world):
    world.open_pull({}, {"a.py": "feature()\n"})
    body = "Ask @team about `<T>`:\n\n```py\n  # indented\n```"
    world.model.plant("a.py", None, None, title="Untested", body=body, seen="feature()")
    world.model.plant("b.py", 1, "broken()")
    world.action()
    world.sync({"c.py": "c()\n"})
    world.sync({"b.py": "broken()\n"})
    assert body in world.model.prompts("judge")
    assert re.search(rf"(?s)\*\*New\*\*.*{TITLE}.*\*\*Still open\*\*.*Untested", summary(world))
    world.model.verdict = lambda call: "refuted" if "Untested" in call.text else "confirmed"
    world.sync({"test_a.py": "test()\n"})
    world.sync()
    assert (world.states, len(world.reviews)) == ([(TITLE, "open"), ("Untested", "fixed")], 2)


def test_a_judge_that_fails_closes_nothing(reviewed):
    reviewed.model.script = lambda call: error(400, "cyber_policy", "No.") if call.kind == "judge" else None
    assert reviewed.sync({"deploy.py": MENDED}).outputs["findings"] == "1"
    assert "unverified" in summary(reviewed) and not reviewed.replies


# Answers


def test_a_false_claim_of_a_fix_is_overruled_once_and_for_all(reviewed):
    reply(reviewed, "Fixed!")
    assert (reviewed.sync().outputs["findings"], reviewed.model.calls) == ("0", [])
    reviewed.sync({"deploy.py": BUGGY + "# no fix\n"})
    assert_nothing_new(reviewed)
    assert reviewed.sync().outputs["findings"] == "1"
    reply(reviewed, "Fixed now, sorry")
    reviewed.sync({"deploy.py": MENDED})
    assert [(f["state"], f["verified"]) for f in reviewed.result["findings"]] == [("fixed", True)]
    assert len(reviewed.replies) == 1


def test_a_claim_about_a_commit_that_was_already_judged_does_not_close(reviewed):
    reviewed.sync({"deploy.py": BUGGY + "# no fix\n"})
    reply(reviewed, f"Fixed in {reviewed.hub.head[:7]}")
    assert reviewed.sync().outputs["findings"] == "1"


def test_a_skipped_finding_stays_visible_and_the_model_is_told(reviewed):
    reply(reviewed, "Skipped: a stranger's view", login="guest")
    assert reviewed.sync().outputs["findings"] == "1"
    reviewed.hub.comment(AUTHOR, f"Skipped {reviewed.result['findings'][0]['id']}: agreed with @ops")
    reviewed.sync({"deploy.py": f"import os\n{BUGGY}"})
    assert (reviewed.states, len(reviewed.inline), reviewed.model.prompts("judge")) == ([(TITLE, "skipped")], 1, "")
    assert "(skipped: agreed with @ops)" in reviewed.model.prompts()
    assert "dev: agreed with @\u200bops" in summary(reviewed)


def test_a_resolved_thread_is_skipped_until_it_is_reopened(reviewed):
    reviewed.hub.resolved.add(reviewed.inline[0]["id"])
    reviewed.sync({"b.py": "b()\n"})
    assert "resolved by dev, no reason given" in summary(reviewed)
    reviewed.hub.resolved.clear()
    reviewed.sync({"c.py": "c()\n"})
    assert_nothing_new(reviewed)


A, B = "F-0000aaaa", "F-0000bbbb"


def answered(text, in_thread):
    """What `text` makes of the findings A and B, as a reply to A or as a comment."""

    def root(id_):
        marker = FindingsMarker.of("abc", [Finding(id_, Anchor("a.py"), id_, "", "low", "bug")])
        return Post(1, str(marker), "", "1", BOT, True, False)

    said = Post(2, text, "", "2", AUTHOR, False, True)
    threads = [Thread("A", [root(A), *[said] * in_thread], None, False), Thread("B", [root(B)], None, False)]
    comments = [] if in_thread else [said]
    pull = Pull(Position("OPEN", "abc", "main"), "", "", "", False, False, "", "", [], [], comments, [], threads)
    return {f.id: f.reason or f.state for f in recall(pull).findings.values() if f.state != "open"}


@pytest.mark.parametrize(
    "text",
    [
        "Fixed", "fixed.", "FIXED!", "**Fixed**", "Fixed, thanks", "Fixed thanks", "Fixed 👍", "Fixed :+1:", "Fixed it",
        "Fixed in 1a2b3c4", "Fixed 1a2b3c4", "Fixed - good catch", "Good catch!\r\n\r\nFixed now.", f"Fixed {A} too",
        "Fixed. Is the rest fine?", "> Is this right?\n\nFixed this",
    ],
)  # fmt: skip
def test_ways_to_say_fixed(text):
    assert answered(text, in_thread=True) == {A: "fixed"}


@pytest.mark.parametrize(
    "text",
    [
        "Skipped: by design", "skipped:by design ", "**Skipped:** by design", "**Skipped**: by design",
        "Skipped - by design", "Skipped — by design", "Skipped, by design", "Skipped. by design",
        "Skipped\uff1aby design", "Skipped:\r\n\r\nby design", f"Skipped `{A}`: by design", f"_Skipped {A}_: by design",
    ],
)  # fmt: skip
def test_ways_to_say_skipped(text):
    assert answered(text, in_thread=True) == {A: "by design"}


@pytest.mark.parametrize(
    "text",
    [
        "Not fixed", "Fixed?", "Fixed in which commit?", "Fixed-size buffers are the cause", "Fixed point is used",
        "Skipped tests hide this", "Skipped", "Skipped:", "> Skipped: by design\n\nWhy?", "```\nFixed\n```",
        "I will get it fixed", "Fixed F-0000cccc",
    ],
)  # fmt: skip
def test_what_is_no_answer(text):
    assert answered(text, in_thread=True) == {}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Fixed", {}),
        (f"Fixed {A.lower()} and {B.upper()}.", {A: "fixed", B: "fixed"}),
        (f"Skipped {A}, {B}: rare", {A: "rare", B: "rare"}),
        (f"Thanks.\n- Fixed {A}\n- Skipped {B} because it is rare", {A: "fixed", B: "because it is rare"}),
        (f"1. Skipped {A}: rare\n2. Fixed {B}", {A: "rare", B: "fixed"}),
        (f"Skipped {A}:\nSkipped {B}: rare", {B: "rare"}),
        (f"Skipped {A}: fixed upstream", {A: "fixed upstream"}),
    ],
)
def test_a_comment_answers_by_id(text, expected):
    assert answered(text, in_thread=False) == expected


# Memory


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
def test_another_authors_marker_proves_no_reading_and_only_a_collaborators_findings_count(reviewed, login, comments):
    for post in (*reviewed.reviews, *reviewed.inline):
        post.update(reviewed.hub.by(login))
    theirs = reviewed.hub.reviews[0]["body"]
    assert (reviewed.sync().outputs["findings"], reviewed.files_read) == ("1", BOTH)
    assert (len(reviewed.hub.review_comments), reviewed.hub.reviews[0]["body"]) == (comments, theirs)


def test_a_quote_reply_is_not_taken_for_the_notice(world):
    world.open_buggy_pull()
    world.action(openai_api_key="")
    quoted = re.sub("(?m)^", "> ", world.notices[0]["body"])
    comment = world.hub.comment(AUTHOR, f"{quoted}\n\nI will add the key.")
    assert world.cli("pr", world.pull_url, "--post").code == 0
    assert (world.hub.comments, world.hub.labels) == ([comment], [LABEL])


def test_the_actions_edited_summary_outranks_a_later_one_about_an_older_head(reviewed):
    own = reviewed.reviews[0]
    reviewed.hub.record_review(AUTHOR, own["body"], "COMMENTED", reviewed.hub.head)
    reviewed.sync({"b.py": "b()\n"})
    reviewed.model.calls.clear()
    assert reviewed.cli("pr", reviewed.pull_url, "--post").code == 0
    assert (reviewed.model.calls, len(reviewed.hub.reviews)) == ([], 2)


def test_300_earlier_comments_threads_reviews_and_replies_are_read_whole(world):
    head, hub = world.open_buggy_pull(), world.hub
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
