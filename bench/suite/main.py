"""Measures MultiEdge beside bare frames and Open MPI, and the DSM beside threads, in one run."""

import argparse
import os
import sys
from fnmatch import fnmatch
from pathlib import Path
from random import Random
from statistics import median

from dsm_rows import DSM_GROUPS
from probes import Figures, Probe, ProbeError, Setup
from rows import TRANSPORT_ROWS, Results, Row

# Each group has passes of its own: a job that frees gigabytes slows the short one after it.
GROUPS = [TRANSPORT_ROWS, *DSM_GROUPS]
ROWS = [row for group in GROUPS for row in group]


def parse_arguments() -> argparse.Namespace:
    names = [row.name for row in ROWS]
    parser = argparse.ArgumentParser("./dev bench", description=__doc__)
    parser.add_argument(
        "rows",
        nargs="*",
        metavar="ROW",
        help="a name or a pattern such as 'step-*'; default: all of " + " ".join(names),
    )
    parser.add_argument("--repeats", type=int, default=3, help="runs of each job [3]")
    parser.add_argument("--seconds", type=float, default=0.4, help="length of each run [0.4]")
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build tree")
    arguments = parser.parse_args()
    for name in arguments.rows:
        if not any(fnmatch(known, name) for known in names):
            parser.error(f"there is no row '{name}'; the rows are {' '.join(names)}")
    if not (1 <= arguments.repeats <= 1000 and 0.01 <= arguments.seconds <= 600):
        parser.error("--repeats is from 1 to 1000, and --seconds from 0.01 to 600")
    return arguments


def measure(rows: list[Row], setup: Setup, repeats: int) -> tuple[Results, dict[Probe, str]]:
    """Each pass runs every probe of a group once, so that a slow spell hits all alike."""
    results: dict[Probe, list[Figures]] = {probe: [] for row in rows for probe in row.probes()}
    failures: dict[Probe, str] = {}
    queue: list[Probe] = []
    order = Random(1)
    for group in GROUPS:
        probes = dict.fromkeys(probe for row in rows if row in group for probe in row.probes())
        for _ in range(repeats):
            # A job's clean-up slows the next, so that must not always be the same one.
            queue += order.sample(list(probes), len(probes))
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
    measured = f"{row.name:<28}{row.title:<32}{written(median(ours), unit):>17}"
    lines = [f"{measured}{'':9}{target:<13}{verdict:<8}{spread}"]
    for reference in row.references:
        theirs = row.value_of(results, reference)
        target = "" if reference.factor is None else f"{sign} {reference.factor:.2f} x"
        ratio = f"{median(ours) / theirs:.2f} x"
        shown = f"{'':30}{reference.name:<30}{written(theirs, unit):>17}{ratio:>8} {target:<21}"
        lines.append(f"{shown}best runs {row.ratio_of_best(results, reference):.2f} x")
    return [line.rstrip() for line in lines]


def fault_of(row: Row, results: Results, failures: dict[Probe, str]) -> str | None:
    if any(probe in failures for probe in row.probes()):
        return "a job failed, as shown above"
    if row.witness and not all(figures[row.witness] for figures in results[row.probe]):
        return f"a run counted no {row.witness}, so it met no fault"
    return None


def main() -> int:
    arguments = parse_arguments()
    rows = [row for row in ROWS if any(fnmatch(row.name, name) for name in arguments.rows or ["*"])]
    load = os.getloadavg()[0]
    setup = Setup(arguments.build.resolve(), arguments.seconds)
    results, failures = measure(rows, setup, arguments.repeats)

    cpus = len(os.sched_getaffinity(0))
    print(f"Lab links (veth, no real NIC) on Linux {os.uname().release} with {cpus} CPUs.")
    print(f"Medians of {arguments.repeats} runs of {arguments.seconds} s; load {load:.1f} before.")
    for name, value in sorted(os.environ.items()):
        if name.startswith("EDGEDSM_"):
            print(f"Not a default: {name}={value}")
    print(f"\n{'row':<28}{'':32}{'measured':>17}{'ratio':>8} {'target':<21}range")
    status = 0
    for row in rows:
        if fault := fault_of(row, results, failures):
            print(f"{row.name:<28}{row.title:<32}FAILED: {fault}")
            status = 1
        else:
            print(*describe(row, results), sep="\n")
    return status


if __name__ == "__main__":
    sys.exit(main())
