"""A sweep's progress on stderr: a bar on a terminal, and otherwise a line a run."""

import os
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from statistics import fmean

from .common import printable
from .folder import Slot

BAR_WIDTH = 20


class Progress:
    def __init__(self, total: int, waiting: Sequence[Slot]) -> None:
        self._total = total
        self._waiting = list(waiting)
        self._seconds: dict[str, list[float]] = defaultdict(list)
        self._started = 0.0
        self._terminal = sys.stderr.isatty()

    def start(self, slot: Slot) -> None:
        self._started = time.monotonic()
        if self._terminal:
            done = self._total - len(self._waiting)
            bar = ("#" * (BAR_WIDTH * done // self._total)).ljust(BAR_WIDTH, ".")
            line = printable(f"[{bar}] {done}/{self._total}{self._time_left()}  {slot.point}")
            columns = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            print(f"\r\x1b[K{line[: columns - 1]}", end="", file=sys.stderr, flush=True)

    def finish(self, slot: Slot, outcome: str, good: bool) -> None:
        self._seconds[slot.point.name].append(time.monotonic() - self._started)
        self._waiting.remove(slot)
        self.erase()
        if not (good and self._terminal):
            done = self._total - len(self._waiting)
            print(printable(f"[{done}/{self._total}] {slot.point}: {outcome}"), file=sys.stderr)

    def erase(self) -> None:
        if self._terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def _time_left(self) -> str:
        if not self._seconds:
            return ""
        known = {name: fmean(seconds) for name, seconds in self._seconds.items()}
        guess = fmean(known.values())
        left = sum(known.get(slot.point.name, guess) for slot in self._waiting)
        return f", about {timedelta(seconds=round(left))} left"
