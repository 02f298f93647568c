"""The arithmetic: one-to-one matching, precision, recall, F1, and their intervals."""

import random
import statistics
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

T = TypeVar("T")
RESAMPLES = 10_000


class Counts(NamedTuple):
    matched: int
    findings: int
    labels: int

    @property
    def precision(self) -> float:
        return self.matched / (self.findings or 1)

    @property
    def recall(self) -> float:
        return self.matched / (self.labels or 1)

    @property
    def f1(self) -> float:
        return 2 * self.matched / (self.findings + self.labels or 1)


def total(cases: Iterable[Counts]) -> Counts:
    """Summed before dividing, so that each finding and each label weighs the same."""
    return Counts(*map(sum, zip(Counts(0, 0, 0), *cases, strict=True)))


def most_matches(pairs: Iterable[tuple[int, int]]) -> int:
    """The most (finding, label) pairs that share no finding and no label, by augmenting paths."""
    labels_of: dict[int, list[int]] = {}
    for finding, label in pairs:
        labels_of.setdefault(finding, []).append(label)
    holder: dict[int, int] = {}

    def seat(finding: int, tried: set[int]) -> bool:
        for label in labels_of[finding]:
            if label not in tried:
                tried.add(label)
                if label not in holder or seat(holder[label], tried):
                    holder[label] = finding
                    return True
        return False

    return sum(seat(finding, set()) for finding in labels_of)


def interval(cases: Sequence[T], measure: Callable[[Sequence[T]], float], seed: int = 0) -> tuple[float, float]:
    """The 95% percentile bootstrap. Whole cases are drawn, since the findings of one are not independent."""
    chance = random.Random(seed)
    values = [measure(chance.choices(cases, k=len(cases))) for _ in range(RESAMPLES)]
    cuts = statistics.quantiles(values, n=40, method="inclusive")
    return cuts[0], cuts[-1]
