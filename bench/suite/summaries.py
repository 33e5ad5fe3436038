"""Rows that sum up other rows: a mean, the worst, or how many met their targets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from probes import Probe
from rows import Results, Row


@dataclass(frozen=True)
class Summary:
    name: str
    title: str
    parts: tuple[Row, ...]
    # Of the parts' ratios to their first references, or of their values where they have none.
    # None counts the parts that met their targets.
    combine: Callable[[Sequence[float]], float] | None
    limit: float
    more_is_better: bool = False

    def probes(self) -> list[Probe]:
        return [probe for part in self.parts for probe in part.probes()]

    def value(self, results: Results) -> float:
        if self.combine is None:
            return sum(bool(part.is_met(results)) for part in self.parts)
        return self.combine([part.ratio(results) for part in self.parts])

    def is_met(self, results: Results) -> bool:
        value = self.value(results)
        return value >= self.limit if self.more_is_better else value <= self.limit
