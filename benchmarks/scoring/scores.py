"""Computes one-to-one matches, precision, recall, F1 and their confidence intervals."""

import random
import statistics
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

T = TypeVar("T")
RESAMPLES = 10_000


class Counts(NamedTuple):
    """The numbers of matches, findings and labels."""

    matched: int
    findings: int
    labels: int

    @property
    def precision(self) -> float:
        """The share of findings that match a label."""
        return self.matched / (self.findings or 1)

    @property
    def recall(self) -> float:
        """The share of labels that match a finding."""
        return self.matched / (self.labels or 1)

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        return 2 * self.matched / (self.findings + self.labels or 1)


def total(cases: Iterable[Counts]) -> Counts:
    """Sums the counts of several cases, so that every finding and every label has the same weight."""
    return Counts(*map(sum, zip(Counts(0, 0, 0), *cases, strict=True)))


def count_matches(pairs: Iterable[tuple[int, int]]) -> int:
    """Returns the largest number of (finding, label) pairs that share no finding and no label.

    This is maximum bipartite matching by augmenting paths.
    """
    labels_of: dict[int, list[int]] = {}
    for finding, label in pairs:
        labels_of.setdefault(finding, []).append(label)
    finding_of: dict[int, int] = {}

    def assign(finding: int, tried: set[int]) -> bool:
        for label in labels_of[finding]:
            if label not in tried:
                tried.add(label)
                if label not in finding_of or assign(finding_of[label], tried):
                    finding_of[label] = finding
                    return True
        return False

    return sum(assign(finding, set()) for finding in labels_of)


def bootstrap_interval(
    cases: Sequence[T], measure: Callable[[Sequence[T]], float], seed: int = 0
) -> tuple[float, float]:
    """Returns the 95% percentile bootstrap interval of `measure`.

    Whole cases are resampled, because the findings of one case are not independent.
    """
    rng = random.Random(seed)
    values = [measure(rng.choices(cases, k=len(cases))) for _ in range(RESAMPLES)]
    quantiles = statistics.quantiles(values, n=40, method="inclusive")
    return quantiles[0], quantiles[-1]
