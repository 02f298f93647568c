"""The JSON schema that is sent with a request."""

import json

import pytest

from reviewer.review.base_prompt import schema_of
from reviewer.review.docket import Judged
from reviewer.review.findings import Found


@pytest.mark.parametrize("shape", [Found, Judged])
def test_docstrings_are_not_sent_to_the_model(shape):
    assert '"description"' in json.dumps(shape.model_json_schema())
    assert '"description"' not in json.dumps(schema_of(shape))
