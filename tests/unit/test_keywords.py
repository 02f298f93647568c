"""Which words answer a finding."""

import pytest

from reviewer.domain.decision import Decision, DecisionKind, Role
from reviewer.github.models import Post
from reviewer.pull.state.keywords import find_mentions, format_answer, parse_answers

A, B = "F-0000aaaa", "F-0000bbbb"


def answered(text, in_thread):
    """What `text` makes of the findings A and B, as a reply to A or as a comment."""
    answers = parse_answers(Post(2, text, "", "2", "dev", is_mine=False), A if in_thread else None)
    return {
        id_: "fixed" if decision.kind is DecisionKind.CLAIMED else decision.reason
        for id_, _, decision in answers
        if id_ in (A, B)
    }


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
        "Good catch\nSkipped: by design", "Thanks for the review\n\nSkipped: by design",
        "We talked about it.\nSkipped: by design", "> it may be empty\nSkipped: by design",
        f"Here is my answer:\nSkipped {A}: by design",
    ],
)  # fmt: skip
def test_ways_to_say_skipped(text):
    assert answered(text, in_thread=True) == {A: "by design"}


@pytest.mark.parametrize(
    "text",
    [
        "Not fixed", "Fixed?", "Fixed in which commit?", "Fixed-size buffers are the cause", "Fixed point is used",
        "Skipped tests hide this", "Skipped", "Skipped:", "> Skipped: by design\n\nWhy?", "```\nFixed\n```",
        "I will get it fixed", "Fixed F-0000cccc", "Passed: 9\nSkipped: 2", "Skipped: 2 tests", "Fixed: 0, Failed: 1",
        "Skipped: 0, Time elapsed: 0.1 s", "~~~\nSkipped: by design\n~~~", "````\n```\nFixed\n```\n````",
        "- ```\n  Fixed\n  ```", "Output:\n\n    Skipped: no database", "<pre>\nFixed\n</pre>",
        "Skipped:\n```\ncode\n```", "Reopen", "Reopened tickets pile up",
        "This is wrong, the output says\nskipped: no tests found", "It prints:\r\nSkipped: no database",
        "I think these are\nskipped because the runner lacks docker. Is that a problem?",
    ],
)  # fmt: skip
def test_what_is_no_answer(text):
    assert answered(text, in_thread=True) == {}


@pytest.mark.parametrize("reason", ["404 is what the client expects", "100% of callers, all told", "see `a` above"])
def test_a_reason_may_begin_with_a_number_or_follow_code(reason):
    assert answered(f"```\nlog\n```\nSkipped: {reason}", in_thread=True) == {A: reason}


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


@pytest.mark.parametrize("reason", ["it is inside a `<code>` element", "3 callers, all check it", "2", "<pre> <!--"])
def test_nothing_in_its_reason_makes_the_writer_a_person(reason):
    skip = Decision(DecisionKind.DECLINED, Role.WRITER, reason, "dev")
    assert [answer.decision for answer in parse_answers(Post(2, format_answer(skip), "", "2", "dev", False), A)] == [
        skip
    ]


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        (f"Skipped {A}", [A]), (f"Thanks.\r\nIs `{A.upper()}` the same as {B}, or {A}?", [A, B]),
        (f"Skipped {A}: the same as {B}", []), (f"Skipped {A}: rare\nWhy {B}?", [B]), (f"> Skip {A}\n\nWhy?", []),
        (f"```\nSkip {A}\n```", []), (f"/codex-review focus on {A}", []), (f"See RE{A}", []),
    ],
)  # fmt: skip
def test_which_ids_a_comment_discusses(text, ids):
    assert list(find_mentions(Post(2, text, "", "2", "dev", is_mine=False))) == ids


def test_a_person_who_quotes_the_writer_stays_a_person():
    quoted = format_answer(Decision(DecisionKind.DECLINED, Role.WRITER, "by design", "dev"))
    (answer,) = parse_answers(Post(2, f"Skipped: I agree\n\n> {quoted}", "", "2", "dev", False), A)
    assert answer.decision.role is Role.PERSON
