"""The ratio of two means, with its confidence interval."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, variance

from scipy.special import stdtrit

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Ratio:
    a: float
    b: float
    ratio: float
    interval: tuple[float, float] | None

    @property
    def verdict(self) -> str:
        if self.interval is None:
            return "needs repeats"
        low, high = self.interval
        return "higher" if low > 1 else "lower" if high < 1 else "within noise"


def ratio_of_means(a: Sequence[float], b: Sequence[float]) -> Ratio:
    """B over A, for positive values. The interval is Welch's, on the logarithm of the ratio."""
    return _with_interval(fmean(a), fmean(b), [a, b], 1)


def geometric_mean(pairs: Sequence[tuple[Sequence[float], Sequence[float]]]) -> Ratio:
    """Of each pair's B over A. The interval covers the runs' noise, not the choice of pairs."""
    a, b = (statistics.geometric_mean(fmean(pair[side]) for pair in pairs) for side in (0, 1))
    return _with_interval(a, b, [side for pair in pairs for side in pair], len(pairs))


def _with_interval(a: float, b: float, sides: Sequence[Sequence[float]], pairs: int) -> Ratio:
    ratio = b / a
    if min(map(len, sides)) < 2:
        return Ratio(a, b, ratio, None)
    # To first order, the variance of a mean's logarithm is its own over its square.
    parts = [(variance(side) / (len(side) * fmean(side) ** 2), len(side)) for side in sides]
    factor = 1.0
    if whole := sum(part for part, _ in parts):
        freedom = whole**2 / sum(part**2 / (count - 1) for part, count in parts)
        factor = math.exp(float(stdtrit(freedom, (1 + CONFIDENCE) / 2)) * math.sqrt(whole) / pairs)
    return Ratio(a, b, ratio, (ratio / factor, ratio * factor))
