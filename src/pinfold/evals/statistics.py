"""Intervals and tests. Pure functions. A case's credit is from 0 to 1, and intervals are at 95%."""

import math
from collections import defaultdict
from collections.abc import Sequence

Interval = tuple[float, float]
_Z = 1.959964
_EXACT_UP_TO = 40  # changed cases; past that the normal curve is as good
_STEPS = 100  # in the largest change, when changes are counted as whole numbers


def wilson(successes: float, total: int) -> Interval:
    """With partial credit it errs on the wide side: no scores vary more than 0 and 1 do."""
    if not total:
        return 0.0, 1.0
    centre = successes + _Z**2 / 2
    spread = _Z * math.sqrt(max(0, successes * (total - successes)) / total + _Z**2 / 4)
    low = (centre - spread) / (total + _Z**2)
    high = (centre + spread) / (total + _Z**2)
    return round(max(0.0, low), 4), round(min(1.0, high), 4)


def best_of(credits: Sequence[float], draws: int) -> float:
    """The mean, over every choice of `draws` repeats, of the best among them: pass@k."""
    choices = math.comb(len(credits), draws)
    # A repeat is the best of each choice whose other members all rank below it.
    weighted = (credit * math.comb(rank, draws - 1) for rank, credit in enumerate(sorted(credits)))
    return math.fsum(weighted) / choices


def paired_interval(changes: Sequence[float]) -> Interval:
    """For the mean change between two runs of the same cases, by Bonett and Price's method.

    One gain and one loss are added, so that a few cases that all agree do not claim certainty.
    """
    padded = [*changes, 1.0, -1.0]
    mean = math.fsum(padded) / len(padded)
    spread = _Z * math.sqrt(math.fsum((change - mean) ** 2 for change in padded)) / len(padded)
    return round(max(-1.0, mean - spread), 4), round(min(1.0, mean + spread), 4)


def chance_of_loss(changes: Sequence[float]) -> float:
    """How often noise alone would lose this much: a one-sided, paired permutation test.

    Under noise, each change was as likely to go the other way. Ties count half (the mid-p value),
    so on passes and failures this is McNemar's mid-p test.
    """
    changed = [change for change in changes if change]
    if not changed:
        return 0.5
    if len(changed) > _EXACT_UP_TO:
        deviations = math.fsum(changed) / math.hypot(*changed)
        return math.erfc(-deviations / math.sqrt(2)) / 2
    largest = max(map(abs, changed))
    steps = [round(change / largest * _STEPS) for change in changed]
    chances = {0: 1.0}  # of each sum
    for step in steps:
        spread: dict[int, float] = defaultdict(float)
        for total, chance in chances.items():
            spread[total + step] += chance / 2
            spread[total - step] += chance / 2
        chances = spread
    observed = sum(steps)
    worse = math.fsum(chance for total, chance in chances.items() if total < observed)
    return worse + chances[observed] / 2


def cohens_kappa(pairs: Sequence[tuple[str, str]]) -> float:
    """Agreement beyond chance: 1 is perfect, and 0 is what a constant answer gets."""
    total = len(pairs)
    agreed = sum(first == second for first, second in pairs)
    firsts = [first for first, _ in pairs]
    seconds = [second for _, second in pairs]
    by_chance = sum(firsts.count(answer) * seconds.count(answer) for answer in set(firsts))
    if by_chance == total * total:
        return 0.0
    return (agreed * total - by_chance) / (total * total - by_chance)
