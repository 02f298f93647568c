"""The forms in which a model's answer is taken."""

import json

import pytest

from reviewer.engines.protocol import MalformedAnswer, ModelOutput, parse_answer
from reviewer.review.finder_answer import FinderAnswer
from reviewer.review.prompt.judge_prompt import JudgeAnswer
from reviewer.review.replies import ReplyAssessment


class Item(ModelOutput):
    title: str
    suggestion: str | None


class Items(ModelOutput):
    items: list[Item]


TITLE = "Use ```json {} ``` and </think> as text"
WHOLE = json.dumps({"items": [{"title": TITLE}]}, indent=1)
DRAFT = '{"items": []}'


@pytest.mark.parametrize(
    "text",
    [
        WHOLE,
        f"```json\n{WHOLE}\n```",
        f"\r\n```JSON\r\n{WHOLE}\r\n```\r\n",
        f"```\n{WHOLE}```\nI hope that helps.",
        f"Here is my review:\n```json\n{WHOLE}\n```",
        f"<think>Perhaps\n```json\n{DRAFT}\n```</think>\n{WHOLE}",
        f"Perhaps {DRAFT}.</think>\n\n```json\n{WHOLE}\n```",
    ],
)
def test_the_answer_is_found_and_a_left_out_nullable_field_is_null(text):
    assert parse_answer(text, Items) == Items(items=[Item(title=TITLE, suggestion=None)])


@pytest.mark.parametrize(
    "text", ["", "Fine.", WHOLE[:-3], f"<think>Perhaps {DRAFT}", f"{DRAFT} or {WHOLE}", '{"items": [{}]}', "{" * 9999]
)
def test_a_draft_or_a_fragment_is_no_answer(text):
    with pytest.raises(MalformedAnswer):
        parse_answer(text, Items)


@pytest.mark.parametrize("shape", [FinderAnswer, JudgeAnswer, ReplyAssessment])
def test_no_shape_is_left_for_the_threads_to_build(shape):
    """They would race, and the loser's part would stay unread."""

    class Fresh(shape):
        pass

    assert isinstance(Fresh.__pydantic_core_schema__, dict)


@pytest.mark.parametrize(("given", "taken"), [("Edge case", "edge_case"), ("SECURITY", "security"), ("speed", "bug")])
def test_a_loose_severity_or_category_loses_no_finding(given, taken):
    finding = {"path": "a.py", "title": "Slow", "body": "It is.", "severity": "High", "category": given}
    (reported,) = parse_answer(json.dumps({"summary": "", "findings": [finding]}), FinderAnswer).findings
    assert (reported.severity, reported.category) == ("high", taken)
