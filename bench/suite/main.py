"""Measures MultiEdge beside bare frames and Open MPI, and the DSM beside threads, in one run."""

import argparse
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path
from random import Random
from statistics import geometric_mean, median

from construct_rows import construct_rows
from dsm_rows import distribute_rows, growth_rows, program_rows, race_rows, step_rows
from probes import Figures, OtherBuild, Probe, ProbeError, Setup
from projected_rows import accuracy_rows, paper_rows, today_rows, worker_rows
from rows import TRANSPORT_ROWS, Reference, Results, Row
from summaries import Summary

AnyRow = Row | Summary
# Each group has passes of its own: a job that frees gigabytes slows the short one after it.
GROUPS: list[Sequence[AnyRow]] = [
    TRANSPORT_ROWS,
    step_rows(),
    [*program_rows(), *accuracy_rows()],
    growth_rows(),
    distribute_rows(),
    construct_rows(),
    race_rows(),
    worker_rows(),
    [*paper_rows(), *today_rows()],
]
ROWS = [row for group in GROUPS for row in group]
# The beginnings of names: of rows that take minutes each, and of those that --against repeats.
COSTLY = ("omp16", "paper16", "today16")
COMPARED = ("step-", "2n-", "gate-latency")
OTHER_BUILD = "the other build"


def is_chosen(name: str, pattern: str) -> bool:
    return fnmatch(name, pattern) and (pattern.startswith(COSTLY) or not name.startswith(COSTLY))


def parse_arguments() -> argparse.Namespace:
    names = [row.name for row in ROWS]
    parser = argparse.ArgumentParser(
        "./dev bench", description=__doc__, epilog=f"The rows are {' '.join(names)}"
    )
    parser.add_argument(
        "rows",
        nargs="*",
        metavar="ROW",
        help=f"a name or a pattern such as 'step-*' [*]. The rows of {' and '.join(COSTLY)} take "
        "minutes each, and match only a pattern that starts with that word",
    )
    parser.add_argument("--repeats", type=int, help="runs of each job [3; 1 for the long rows]")
    parser.add_argument("--seconds", type=float, default=0.4, help="length of each run [0.4]")
    parser.add_argument("--size", choices=("test", "bench", "paper"), help="for all the programs")
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build tree")
    parser.add_argument(
        "--against",
        type=Path,
        metavar="BUILD_DIR",
        help="run the 2n, step and gate-latency rows there too",
    )
    arguments = parser.parse_args()
    for pattern in arguments.rows:
        if not any(is_chosen(name, pattern) for name in names):
            parser.error(f"there is no row '{pattern}'; the rows are {' '.join(names)}")
    if not (arguments.repeats in (None, *range(1, 1001)) and 0.01 <= arguments.seconds <= 600):
        parser.error("--repeats is from 1 to 1000, and --seconds from 0.01 to 600")
    for build in filter(None, [arguments.build, arguments.against]):
        if not (build / "bin" / "edgedsm").is_file():
            parser.error(f"{build} is no build tree: it has no bin/edgedsm")
    if arguments.against and not any(r.name.startswith(COMPARED) for r in choose(arguments.rows)):
        parser.error(
            "--against repeats gate-latency and the 2n and step rows, and none of them is chosen"
        )
    return arguments


def choose(patterns: Sequence[str], against: Path | None = None) -> list[AnyRow]:
    """A summary brings the rows that it sums up."""
    asked = [row for row in ROWS if any(is_chosen(row.name, each) for each in patterns or ["*"])]
    parts = {part for row in asked if isinstance(row, Summary) for part in row.parts}
    rows = [row for row in ROWS if row in asked or row in parts]
    for at, row in enumerate(rows):
        if against and isinstance(row, Row) and row.name.startswith(COMPARED):
            other = Reference(OTHER_BUILD, (OtherBuild(row.probe, against.resolve()),))
            rows[at] = replace(row, references=(*row.references, other))
    return rows


def schedule(rows: Sequence[AnyRow], repeats: int | None) -> list[Probe]:
    """Each pass runs every probe of a group once, so that a slow spell hits all alike."""
    queue: list[Probe] = []
    order = Random(1)
    for group in GROUPS:
        names = {row.name for row in group}
        probes = dict.fromkeys(probe for row in rows if row.name in names for probe in row.probes())
        for _ in range(repeats or (1 if group[0].name.startswith(COSTLY) else 3)):
            # A job's clean-up slows the next, so that must not always be the same one.
            queue += order.sample(list(probes), len(probes))
    return queue


def measure(queue: Sequence[Probe], setup: Setup) -> tuple[Results, dict[Probe, str]]:
    results: dict[Probe, list[Figures]] = {probe: [] for probe in queue}
    failures: dict[Probe, str] = {}
    for number, probe in enumerate(queue, 1):
        if sys.stderr.isatty():
            print(f"job {number} of {len(queue)}\r", end="", file=sys.stderr)
        try:
            if probe not in failures:
                results[probe].append(probe.measure(setup))
        except ProbeError as error:
            failures[probe] = str(error)
            print(error, file=sys.stderr)
    return results, failures


def written(value: float, unit: str) -> str:
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def describe(row: Row, results: Results) -> list[str]:
    unit = row.unit()
    ours = row.values(results, row.probe)
    sign = ">=" if row.more_is_better() else "<="
    spread = f"{written(min(ours), 'to')} {written(max(ours), '')}".strip()
    target = "" if row.limit is None else f"{sign} {written(row.limit, unit)}"
    verdict = {True: "met", False: "MISSED", None: ""}[row.is_met(results)]
    measured = f"{row.name:<30}{row.title:<34}{written(median(ours), unit):>17}"
    lines = [f"{measured}{'':9}{target:<13}{verdict:<8}{spread}"]
    for reference in row.references:
        theirs = row.value_of(results, reference)
        target = "" if reference.factor is None else f"{sign} {reference.factor:.2f} x"
        target = target if reference.tolerance is None else f"within {reference.tolerance:.0%}"
        ratio = f"{row.ratio(results, reference):.2f} x"
        shown = f"{'':32}{reference.name:<32}{written(theirs, unit):>17}{ratio:>8} {target:<21}"
        lines.append(f"{shown}best runs {row.ratio_of_best(results, reference):.2f} x")
    return [line.rstrip() for line in lines]


def describe_summary(row: Summary, results: Results) -> list[str]:
    unit = "x" if row.combine else ""
    target = f"{'>=' if row.more_is_better else '<='} {written(row.limit, unit)}"
    measured = f"{row.name:<30}{row.title:<34}{written(row.value(results), unit):>17}"
    return [f"{measured}{'':9}{target:<13}{'met' if row.is_met(results) else 'MISSED'}"]


def over_other_build(rows: Sequence[AnyRow], results: Results) -> list[str]:
    """A line for each family of rows. Under 1, this build is the faster."""
    lines = []
    for family in COMPARED:
        own = [row for row in rows if isinstance(row, Row) and row.name.startswith(family)]
        if ratios := {row.name: row.ratio(results, row.references[-1]) for row in own}:
            worst = max(ratios, key=lambda name: ratios[name])
            lines.append(
                f"{family}* over {OTHER_BUILD}: {len(ratios)} rows, geometric mean "
                f"{geometric_mean(ratios.values()):.2f} x, worst {ratios[worst]:.2f} x ({worst})"
            )
    return lines


def fault_of(row: AnyRow, results: Results, failures: dict[Probe, str]) -> str | None:
    if any(probe in failures for probe in row.probes()):
        return "a job failed, as shown above"
    if (
        isinstance(row, Row)
        and row.witness
        and not all(figures[row.witness] for figures in results[row.probe])
    ):
        return f"a run counted no {row.witness}, so it met no fault"
    return None


def main() -> int:
    arguments = parse_arguments()
    rows = choose(arguments.rows, arguments.against)
    load = os.getloadavg()[0]
    setup = Setup(arguments.build.resolve(), arguments.seconds, arguments.size)
    results, failures = measure(schedule(rows, arguments.repeats), setup)

    cpus = len(os.sched_getaffinity(0))
    print(f"Lab links (veth, no real NIC) on Linux {os.uname().release} with {cpus} CPUs.")
    runs = " or ".join(map(str, sorted({len(each) for each in results.values() if each}))) or "0"
    print(f"Medians of {runs} runs of {arguments.seconds} s; load {load:.1f} before.")
    if arguments.size:
        print(f"Not a default: --size {arguments.size}")
    for name, value in sorted(os.environ.items()):
        if name.startswith("EDGEDSM_"):
            print(f"Not a default: {name}={value}")
    print(f"\n{'row':<30}{'':34}{'measured':>17}{'ratio':>8} {'target':<21}range")
    good = []
    for row in rows:
        if fault := fault_of(row, results, failures):
            print(f"{row.name:<30}{row.title:<34}FAILED: {fault}")
            continue
        good.append(row)
        lines = describe(row, results) if isinstance(row, Row) else describe_summary(row, results)
        print(*lines, sep="\n")
    if arguments.against:
        print("", *over_other_build(good, results), sep="\n")
    return 0 if len(good) == len(rows) else 1


if __name__ == "__main__":
    sys.exit(main())
