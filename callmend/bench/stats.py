"""The little statistics that reports need."""

import math
from bisect import bisect
from collections import Counter
from itertools import accumulate
from statistics import NormalDist

_Z = NormalDist().inv_cdf(0.975)


def wilson(hits: float, total: int) -> tuple[float, float]:
    """Return the 95% Wilson interval of a share. `hits` may be a sum of scores between 0 and 1."""
    if not total:
        return 0.0, 1.0
    centre = hits + _Z**2 / 2
    spread = _Z * math.sqrt(hits * (total - hits) / total + _Z**2 / 4)
    scale = total + _Z**2
    return max(0.0, (centre - spread) / scale), min(1.0, (centre + spread) / scale)


def percent(share: float, decimals: int = 1) -> str:
    """Format a share so that it reads 0% or 100% only when it is."""
    if math.isclose(share, round(share), abs_tol=1e-12):
        return f"{round(share):.0%}"
    least = 0.01 / 10**decimals
    return f"{min(max(share, least), 1 - least):.{decimals}%}"


def rate(hits: float, total: int) -> str:
    """Format a share with its 95% interval, as in `93.3% (85.3% to 97.1%)`."""
    if not total:
        return "-"
    decimals = 2 if total > 1000 else 1
    low, high = wilson(hits, total)
    return f"{percent(hits / total, decimals)} ({percent(low, decimals)} to {percent(high, decimals)})"


def paired_test(gained: int, lost: int) -> float:
    """Return the two-sided p-value of the exact McNemar test, from the pairs that differ."""
    pairs = gained + lost
    # Logarithms, since the binomials themselves have thousands of digits on a large trace.
    whole = math.lgamma(pairs + 1) - pairs * math.log(2)
    tail = sum(math.exp(whole - math.lgamma(k + 1) - math.lgamma(pairs - k + 1)) for k in range(min(gained, lost) + 1))
    return min(1.0, 2 * tail)


def median(counts: Counter[float]) -> float | None:
    """Return the median of values that are given with how often each occurred."""
    if not counts:
        return None
    values = sorted(counts)
    running_totals = list(accumulate(counts[value] for value in values))
    total = running_totals[-1]
    lower = values[bisect(running_totals, (total - 1) // 2)]
    upper = values[bisect(running_totals, total // 2)]
    return (lower + upper) / 2
