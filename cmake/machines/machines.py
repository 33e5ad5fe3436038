"""Tests EdgeDSM on other kernels, drivers, compilers and processors than this host has.

Downloads and builds are kept in build-*/ for the next run. The exit status is 1 if a check fails,
and 3 if none does but a check of a machine that you named was skipped, or all checks were.
"""

import argparse
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import compilers
import debian
import sanitizers
from commands import Failure, Skip
from results import Abandoned, Results

# Each takes where its results go, and the level of optimisation.
MACHINES: dict[str, Callable[[Results, int], None]] = {
    "debian-12": debian.debian_12,
    "debian-13": debian.debian_13,
    "gcc": partial(compilers.check, "gcc"),
    "clang": partial(compilers.check, "clang"),
    "aarch64": debian.aarch64,
    "asan": sanitizers.address,
    "tsan": sanitizers.thread,
}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev test-machines", description=__doc__)
    parser.add_argument(
        "machines", nargs="*", metavar="MACHINE", help=f"{', '.join(MACHINES)}; default: all"
    )
    parser.add_argument(
        "-O",
        dest="level",
        type=int,
        choices=range(4),
        default=3,
        help="how far all but debian-12 optimise; a lower level builds sooner (default: 3)",
    )
    options = parser.parse_args()
    for name in options.machines:
        if name not in MACHINES:
            parser.error(f"there is no machine '{name}'; there are {', '.join(MACHINES)}")
    return options


def test(name: str, level: int) -> Results:
    results = Results(name)
    try:
        with suppress(Abandoned):
            MACHINES[name](results, level)
    except (Failure, Skip) as problem:
        results.record("the machine is set up", problem)
    return results


def main() -> int:
    options = parse()
    tested = [test(name, options.level) for name in options.machines or MACHINES]
    print("\n" + "\n\n".join(results.table() for results in tested))
    passed, failed, skipped = (sum(r.count(v) for r in tested) for v in ("ok", "FAIL", "skip"))
    print(f"\n{passed} passed, {failed} failed, {skipped} skipped")
    if failed:
        return 1
    return 3 if skipped and (options.machines or not passed) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
