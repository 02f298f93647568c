"""Reading the settings."""

import pytest

from reviewer.config.settings import read_settings


@pytest.mark.parametrize(
    ("name", "value"),
    [("base_url", "http://host:port/v1"), ("base_url", "localhost:8080"), ("exclude", "[z-a]"), ("model", "a b")],
)
def test_a_setting_that_would_fail_later_is_refused_by_name(name, value):
    settings, wrong = read_settings({name: value, "max_comments": "3"})
    assert (wrong.kind, settings.max_comments) == ("bad_config", 3)
    assert wrong.cause.startswith(f"`{name}` is not valid")
