"""The JSON schema that is sent with a request."""

import json

import pytest

from reviewer.review.base_prompt import answer_schema
from reviewer.review.docket import JudgeAnswer
from reviewer.review.findings import FinderAnswer


@pytest.mark.parametrize("shape", [FinderAnswer, JudgeAnswer])
def test_docstrings_are_not_sent_to_the_model(shape):
    assert '"description"' in json.dumps(shape.model_json_schema())
    assert '"description"' not in json.dumps(answer_schema(shape))
