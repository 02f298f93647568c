"""Fixtures that the end-to-end tests share."""

import pytest

from tests.support.author_machine import AuthorMachine
from tests.support.standard_pull import EDITED, REVIEWED, STABLE


@pytest.fixture
def reviewed(world):
    """One open finding in deploy.py, and none in stable.py. The judge goes by the code that it is shown."""
    world.open_buggy_pull(before={"stable.py": STABLE}, after={"stable.py": EDITED})
    world.model.verdict = lambda call: (
        "refuted" if "+    return day == FRIDAY and hour >=" in call.text else "confirmed"
    )
    assert (world.action().outcome, world.places, world.labelled) == (REVIEWED, [("deploy.py", 8)], True)
    return world


@pytest.fixture
def machine(world):
    """The author's machine, before anything is cloned. A test file adds its own set-up by overriding this."""
    with AuthorMachine(world) as machine:
        yield machine
