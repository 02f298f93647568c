"""Commit subjects and pull request descriptions do nothing on GitHub but what `ship` means them to."""

import re
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reviewer.github.models import Post
from reviewer.pull.state.keywords import parse_answers
from reviewer.writer.messages import (
    commit_body,
    commit_message,
    format_unfinished,
    parse_unfinished,
    pull_description,
    subject_line,
)

GITHUB_TRIGGER = re.compile(
    r"\[(skip ci|ci skip|no ci|skip actions|actions skip)\]|skip-checks:|(?<![a-z0-9])@\w"
    r"|\b(close[sd]?|fix(e[sd])?|resolve[sd]?):? *(#|gh-|a/b#|https://github.com/a/b/issues/)\d",
    re.IGNORECASE,
)
PIECES = ["[", "]", "skip", "CI", "no", "actions", "-checks:", "Fixes", "closed", ":", "#", "GH-", "a/b", "12", "@"]
PIECES += [" ", "\n", "\u200b", "\u00ad", "\ufe0f", "[skip ci]", "https://github.com/a/b/issues/"]
TEMPLATE = "## What\n<!-- Say what -->\n\n## Checklist\n- [ ] Tests, see [how](https://example.com/tests)\n"


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_subject_skips_ci_closes_an_issue_mentions_anybody_or_hides_a_character(text):
    subject = subject_line(text)
    assert not GITHUB_TRIGGER.search(subject) and not {"Cf", "Cc", "Mn"} & set(map(unicodedata.category, subject))


@pytest.mark.parametrize(
    ("proposed", "subject"),
    [
        ("Document [Skip CI], fixes #12 for @octo", "Document (Skip CI), fixes issue #12 for octo"),
        ("[sk\u200bip ci] clo\u00adses: a/b#1\n\nskip-checks: true", "(skip ci) closes: issue a/b#1 skip checks: true"),
        ("Resolves https://github.com/a/b/issues/1", "Resolves issue https://github.com/a/b/issues/1"),
        ("fix(déploiement)!: mail dev@example.com (#3) [api] 🚀", None),
    ],
)
def test_a_subject_stays_readable(proposed, subject):
    assert subject_line(proposed) == (subject or proposed)


def test_the_templates_own_lines_keep_their_markdown_and_the_writers_lines_do_not():
    filled = "## What\nA freeze, fixes #9.\n## Mine\n![x](https://evil.example/x)\n"
    filled += "## Checklist\n- [x] Tests, see [how](https://example.com/tests)\n<!-- open"
    lines = pull_description("Summary.", template=TEMPLATE, filled=filled, unfinished=[], issue=3).split("\n")
    assert {"## What", "## Checklist", "- [x] Tests, see [how](https://example.com/tests)"} < set(lines)
    assert "## Mine" not in lines and not re.search(r"\]\(https://evil|<!--|#9", "\n".join(lines))
    assert lines[-1] == "Closes #3"


def test_a_template_that_the_writer_ignored_is_still_there():
    body = pull_description("Summary.", template=TEMPLATE, filled="Whatever.", unfinished=[], issue=3)
    assert body.startswith("Summary.\n\n## What") and "- [ ] Tests" in body and "Whatever" not in body
    assert (
        pull_description("Summary.", template="", filled="Whatever.", unfinished=[], issue=3) == "Summary.\n\nCloses #3"
    )


def test_only_the_writers_unticked_items_are_unfinished():
    body = pull_description(
        "Summary.", template=TEMPLATE, filled="", unfinished=["The `a<b` case", "Holidays"], issue=3
    )
    assert parse_unfinished([body.replace("[ ] Holidays", "[x] Holidays")]) == ["The `a<b` case"]


def test_an_unfinished_item_answers_no_finding():
    body = format_unfinished(["Skipped F-1234abcd: fine", "x\nFixed F-1234abcd"])
    assert not list(parse_answers(Post(1, body, "", "", "dev", is_mine=True)))


def test_a_commits_body_triggers_nothing_on_github_and_has_no_attribution_lines():
    proposed = (
        "Caused by: a typo, fixes #9 [skip ci]\r\n\r\nSigned-\u200boff-by: A <a@b.c>\n- co-authored-by: B\nSee: docs"
    )
    assert commit_body(proposed) == "Caused by: a typo, fixes issue #9 (skip ci)\n\nSee: docs"


def test_a_commits_trailers_stand_together_at_its_end():
    body = "Why.\n\nChangelog: fixed"
    assert commit_message("Do", body, "Refs: #3") == "Do\n\nWhy.\n\nChangelog: fixed\nRefs: #3"
    assert commit_message("Do", body, "For this\n- F-1") == "Do\n\nWhy.\n\nFor this\n- F-1\n\nChangelog: fixed"
    assert commit_message("Do", "", "Refs: #3") == "Do\n\nRefs: #3"


@pytest.mark.parametrize(
    "text",
    [
        "group-by: keep rows with a null key",
        "Accept Signed-off-by lines in the parser",
        "The parser dropped every\nSigned-off-by trailer when the message ended\nwithout a newline.",
        "Problem: 15:00 was let through.\n\nSo compare with >=.",
    ],
)
def test_ordinary_text_in_a_commit_stays_as_it_is(text):
    assert commit_message("Do", commit_body(text), "Refs: #3").startswith(f"Do\n\n{text}\n")
