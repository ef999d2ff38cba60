import itertools
import random
from statistics import fmean

import pytest

from pinfold.evals.statistics import (
    best_of,
    chance_of_loss,
    cohens_kappa,
    paired_interval,
    wilson,
)


def test_the_interval_is_wilsons():
    assert wilson(0, 20) == (0, 0.1611)
    chance = random.Random(1)
    for _ in range(200):  # by definition, the rate is 1.96 standard errors from each end
        total = chance.randrange(2, 60)
        passed = chance.randrange(1, total)
        for end in wilson(passed, total):
            error = (end * (1 - end) / total) ** 0.5
            assert abs(passed / total - end) / error == pytest.approx(1.96, abs=0.03)


def test_pass_at_k_is_the_mean_over_every_choice_of_repeats():
    chance = random.Random(2)
    for _ in range(100):
        credits = chance.choices([0, 0.25, 1], k=chance.randint(1, 6))
        draws = chance.randint(1, len(credits))
        by_definition = fmean(map(max, itertools.combinations(credits, draws)))
        assert best_of(credits, draws) == pytest.approx(by_definition)


def test_the_paired_test_counts_every_way_that_the_changes_could_have_gone():
    chance = random.Random(3)
    for _ in range(50):
        changes = [-1, *chance.choices([-1, -0.5, 0, 0.25, 1], k=chance.randint(0, 7))]
        totals = [sum(way) for way in itertools.product(*((size, -size) for size in changes))]
        mid_p = fmean((total < sum(changes)) + (total == sum(changes)) / 2 for total in totals)
        assert chance_of_loss(changes) == pytest.approx(mid_p)
    exact = chance_of_loss([-1] * 25 + [1] * 15)
    assert chance_of_loss([-1] * 25 + [1] * 15 + [1e-9]) == pytest.approx(exact, abs=0.003)


def changes_between(chance, cases, before, after):
    return [(chance.random() < after) - (chance.random() < before) for _ in range(cases)]


@pytest.mark.parametrize("cases", [20, 200])
def test_noise_seldom_fails_and_a_real_loss_seldom_passes(cases):
    chance = random.Random(4)

    def share_failing(after):
        runs = (changes_between(chance, cases, 0.9, after) for _ in range(300))
        return fmean(chance_of_loss(changes) < 0.05 for changes in runs)

    assert share_failing(0.9) <= 0.07
    assert share_failing(0.4 if cases == 20 else 0.75) >= 0.93


@pytest.mark.parametrize(("cases", "after"), [(8, 0.9), (30, 0.6), (100, 0.8)])
def test_the_interval_of_a_difference_holds_the_truth(cases, after):
    chance = random.Random(5)
    intervals = (paired_interval(changes_between(chance, cases, 0.8, after)) for _ in range(400))
    assert 0.93 <= fmean(low <= after - 0.8 <= high for low, high in intervals) < 1


def test_kappa_is_agreement_beyond_chance():
    pairs = [("y", "y")] * 20 + [("y", "n")] * 5 + [("n", "y")] * 10 + [("n", "n")] * 15
    assert cohens_kappa(pairs) == pytest.approx((0.7 - 0.5) / (1 - 0.5))
    assert cohens_kappa([("y", "y")] * 9 + [("n", "y")]) == 0
