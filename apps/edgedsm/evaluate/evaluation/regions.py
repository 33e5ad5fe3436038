"""Narrows a run's times to the parallel regions that the user has chosen."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from .common import Json, Refusal
from .metrics import Metrics

MOST_NAMES_SHOWN = 8


def _is_named(name: str, pattern: str) -> bool:
    """A name such as `solve._omp_fn.0 (cg.c:24)` also answers to each part, and to `solve`."""
    parts = re.fullmatch(r"(.*) \((.*:\d+)\)", name)
    function, place = parts.groups() if parts else (name, name)
    spellings = (name, function, place, re.split(r"\._omp_fn|\(", function)[0])
    return any(pattern == spelling or fnmatchcase(spelling, pattern) for spelling in spellings)


def chosen_regions(stats: Json, patterns: Sequence[str]) -> list[Json]:
    regions = stats.get("regions") or []
    names = [region["name"] for region in regions]
    for pattern in patterns:
        if not any(_is_named(name, pattern) for name in names):
            known = ", ".join(names[:MOST_NAMES_SHOWN]) or "none, as it needs --distribute"
            raise Refusal(f"no parallel region is named '{pattern}'; the run has {known}")
    return [region for region in regions if any(_is_named(region["name"], p) for p in patterns)]


def narrowed(whole: Metrics, regions: Sequence[Json], workers: int) -> Metrics:
    """The counters stay those of the whole timed part. Its floor does not hold for the regions."""
    metrics = {k: v for k, v in whole.items() if not k.startswith(("time_", "floor_"))}
    metrics["whole_roi_seconds"] = whole["roi_seconds"]
    metrics["roi_seconds"] = sum(region["seconds"] for region in regions)
    for account in dict.fromkeys(account for region in regions for account in region["time"]):
        spent = sum(region["time"].get(account, 0) for region in regions)
        metrics[f"time_{account}"] = spent / workers
    return metrics
