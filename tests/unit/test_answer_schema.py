"""The JSON schema that is sent with a request."""

import json

import pytest

from reviewer.review.finder_answer import FinderAnswer
from reviewer.review.prompt.base import answer_schema
from reviewer.review.prompt.judge_prompt import JudgeAnswer


@pytest.mark.parametrize("shape", [FinderAnswer, JudgeAnswer])
def test_docstrings_are_not_sent_to_the_model(shape):
    assert '"description"' in json.dumps(shape.model_json_schema())
    assert '"description"' not in json.dumps(answer_schema(shape))
