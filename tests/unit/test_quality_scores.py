"""The quality benchmark's arithmetic, on known answers."""

import itertools
import random
import statistics

import pytest

from benchmarks.corpus import Case
from benchmarks.scoring import report
from benchmarks.scoring.scores import Counts, bootstrap_interval, count_matches, total
from benchmarks.selection import MARTIAN_IDS


def test_scores_are_summed_over_cases_before_dividing():
    counts = total([Counts(1, 1, 5), Counts(2, 3, 1)])
    assert counts == (3, 4, 6)
    assert (counts.precision, counts.recall, counts.f1) == (0.75, 0.5, 0.6)


@pytest.mark.parametrize("counts", [Counts(0, 0, 3), Counts(0, 3, 0), total([])])
def test_nothing_found_or_nothing_labelled_scores_zero(counts):
    assert (counts.precision, counts.recall, counts.f1) == (0, 0, 0)


@pytest.mark.parametrize(
    ("pairs", "most"),
    [([], 0), ([(1, 1), (1, 1)], 1), ([(1, 1), (2, 1)], 1), ([(1, 1), (1, 2)], 1), ([(1, 1), (1, 2), (2, 1)], 2)],
)
def test_a_finding_or_a_label_is_matched_once(pairs, most):
    assert count_matches(pairs) == most


def test_matching_equals_an_exhaustive_search():
    rng = random.Random(0)
    for _ in range(200):
        pairs = rng.sample(list(itertools.product(range(5), repeat=2)), rng.randrange(12))
        best = max(len(set(enumerate(order)) & set(pairs)) for order in itertools.permutations(range(5)))
        assert count_matches(pairs) == best


def test_the_interval_of_a_fair_coin_is_the_binomial_one():
    assert bootstrap_interval([0, 1] * 50, statistics.fmean) == pytest.approx((0.40, 0.60), abs=0.011)
    assert bootstrap_interval([0.25] * 9, statistics.fmean) == (0.25, 0.25)


def test_the_seed_decides_the_interval():
    values = [n**0.5 for n in range(9)]
    assert (
        bootstrap_interval(values, sum, 1) == bootstrap_interval(values, sum, 1) != bootstrap_interval(values, sum, 2)
    )


def test_the_baselines_f1_follows_from_their_precision_and_recall():
    assert len(MARTIAN_IDS) == 13
    for precision, recall, f1, *_ in report.BASELINES["percent"].values():
        assert statistics.harmonic_mean([precision, recall]) == pytest.approx(f1, abs=0.1)


def make_scored_case(id_, source="martian", labels=3):
    case = Case(
        id=id_, source=source, repo="a/b", base="0" * 40, head="1" * 40, title="t", labels=[{"text": "x"}] * labels
    )
    usage = {"input_tokens": 1, "output_tokens": 1, "subscription_tokens": 0, "cost_usd": 0.5}
    review = {"findings": [], "seconds": 1, "usage": usage, "absent": []}
    counts = Counts(1, 2, labels)
    return report.ScoredCase(case, counts, counts, counts, review, {"usage": usage})


def test_baselines_are_shown_for_exactly_their_cases(monkeypatch):
    def format_report(cases, failed=()):
        return "\n".join(report.format_scores(cases, failed, verify=False, seed=0))

    monkeypatch.setattr("benchmarks.scoring.scores.RESAMPLES", 10)
    cases = [make_scored_case(id_) for id_ in sorted(MARTIAN_IDS)]
    assert "| Cursor Bugbot | 51.3 |" in format_report(cases)
    assert "$6.50 ($0.500 per case)" in format_report(cases)
    assert "same cases as martian (13). Only a figure from the same judge" in format_report(
        [*cases, make_scored_case("x", "other")]
    )
    assert "Bugbot" not in format_report(cases[1:], [(cases[0].case, "no answer")])
    assert "Bugbot" not in format_report([*cases, make_scored_case("one-more", labels=0)])
    assert "Bugbot" not in format_report([*cases[1:], make_scored_case(cases[0].case.id, labels=4)])
