"""The ratio of two means, with its confidence interval."""

import math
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
    mean_a, mean_b = fmean(a), fmean(b)
    ratio = mean_b / mean_a
    if min(len(a), len(b)) < 2:
        return Ratio(mean_a, mean_b, ratio, None)
    # To first order, the variance of a mean's logarithm is its own over its square.
    part_a = variance(a) / (len(a) * mean_a**2)
    part_b = variance(b) / (len(b) * mean_b**2)
    factor = 1.0
    if whole := part_a + part_b:
        freedom = whole**2 / (part_a**2 / (len(a) - 1) + part_b**2 / (len(b) - 1))
        factor = math.exp(float(stdtrit(freedom, (1 + CONFIDENCE) / 2)) * math.sqrt(whole))
    return Ratio(mean_a, mean_b, ratio, (ratio / factor, ratio * factor))
