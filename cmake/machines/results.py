"""The table of what passed, failed or was skipped, and the logs of the failures."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from commands import SOURCE, STORE, Failure, Skip


class Abandoned(Exception):
    """A step that the machine's other checks need did not pass. The table already says so."""


@dataclass
class Results:
    """Of one machine."""

    machine: str
    description: list[str] = field(default_factory=list)
    rows: list[tuple[str, str, str]] = field(default_factory=list)

    def describe(self, fact: str) -> None:
        self.description.append(fact)

    @contextmanager
    def check(self, name: str) -> Iterator[None]:
        """Records how the block ends. The next check runs in any case."""
        try:
            yield
        except (Failure, Skip) as problem:
            self.record(name, problem)
        else:
            self._add("ok", name, "")

    def record(self, name: str, problem: Failure | Skip) -> None:
        if isinstance(problem, Skip):
            self._add("skip", name, str(problem))
            return
        log = STORE / "logs" / f"{self.machine}-{len(self.rows) + 1}.txt"
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_text(f"{name}\n{problem}\n")
        self._add("FAIL", name, f"see {log.relative_to(SOURCE)}")

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        """A check without which the machine's later ones cannot run."""
        with self.check(name):
            yield
        if self.rows[-1][0] != "ok":
            raise Abandoned

    def count(self, verdict: str) -> int:
        return sum(row[0] == verdict for row in self.rows)

    def table(self) -> str:
        heading = ": ".join(filter(None, [self.machine, "; ".join(self.description)]))
        return "\n".join([heading, *(f"  {format_row(*row)}" for row in self.rows)])

    def _add(self, verdict: str, name: str, note: str) -> None:
        self.rows.append((verdict, name, note))
        print(f"{self.machine}: {format_row(verdict, name, note)}", file=sys.stderr)


def format_row(verdict: str, name: str, note: str) -> str:
    return f"{verdict:<5} {name:<48} {note}".rstrip()
