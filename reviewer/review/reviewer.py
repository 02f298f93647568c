"""What a review needs from the program that runs it."""

from collections.abc import Callable
from dataclasses import dataclass

from reviewer.config.settings import Settings
from reviewer.engines.choose import Engines
from reviewer.support.retry import Deadline


@dataclass(frozen=True)
class Reviewer:
    """The settings, the models and the time limit of a run, and where it shows its progress."""

    settings: Settings
    engines: Callable[[Settings], Engines]  # called only when a model is needed
    deadline: Deadline
    progress: Callable[[str], None]
    focus: str = ""  # what a maintainer asked this run to pay particular attention to; it is in no stored digest
