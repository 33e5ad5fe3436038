"""Virtual time: how near it comes to real time, what it costs, and the speedups it projects."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from dsm_probes import Program, run_with_stats
from dsm_rows import PROGRAMS
from probes import Figures, Setup
from rows import Reference, Row
from summaries import Summary

PAPER = tomllib.loads((Path(__file__).parents[1] / "table1.toml").read_text())
PAPER_TARGETS = {"13 to 14": 14, "6 to 8": 11}  # ours, by the paper's speedup
LINKS = {"max": "", "1G": " --net 1L-1G"}
# A shaped link of the lab passes a millisecond's traffic at once after a pause.
LIKE_THE_LAB = "--virtual-time --cores 1 --link-burst-us 1000"
DAY_SECONDS = 86400


@dataclass(frozen=True)
class Speedup:
    """On 16 nodes at the paper's size, over the same program on one node. Both are projected.

    With `paper_seconds`, the processor is slowed until the program computes for that long, and the
    speedup is over that time.
    """

    name: str
    network: str
    paper_seconds: float | None = None

    def measure(self, setup: Setup) -> Figures:
        def project(options: str) -> dict[str, Any]:
            words = (self.name, "--size", setup.size or "paper")
            return run_with_stats(setup, f"--virtual-time {options}", *words, limit=DAY_SECONDS)[1]

        alone = project("-n 1")
        sequential, speed = alone["roi_seconds"], 1
        if self.paper_seconds:
            computing = alone["nodes"][0]["time"]["compute"]
            speed = max(PAPER["least_cpu_speed"], computing / self.paper_seconds)
            sequential = computing / speed
        seconds = project(f"-n 16 {self.network} --cpu-speed {speed}")["roi_seconds"]
        return {"speedup": sequential / seconds}


@dataclass(frozen=True)
class GridWorkers:
    """A grid that changes hands on two projected nodes: one worker's time over that of eight."""

    def measure(self, setup: Setup) -> Figures:
        def project(threads: int) -> float:
            options = f"--virtual-time -n 2 -t {threads} --links 4x100G"
            stats = run_with_stats(setup, options, setup.build / "bench" / "gridbench")[1]
            return float(stats["roi_seconds"])

        return {"speedup": project(1) / project(8)}


def worker_rows() -> list[Row]:
    return [Row("grid-workers", "projected, -t 1 over -t 8", "speedup", GridWorkers(), limit=3.5)]


def accuracy_rows() -> list[Row | Summary]:
    """The unshaped real runs are those of the 2n rows."""
    found: list[Row | Summary] = []
    costs = []
    for links, lab in LINKS.items():
        times = []
        for name in PROGRAMS:
            real = (Program(name, f"-n 2{lab}"),)
            virtual = Program(name, f"-n 2{lab} {LIKE_THE_LAB}")
            near = (Reference("measured", real, tolerance=0.15),)
            times.append(
                Row(f"vt-{links}-{name}", "projected on 2 nodes", "seconds", virtual, near)
            )
            cost = (Reference("in real time", real, factor=3),)
            title = "wall time of projecting"
            costs.append(Row(f"vt-cost-{links}-{name}", title, "wall_seconds", virtual, cost))
        title = "projections within 15%, of 16"
        found += [*times, Summary(f"vt-{links}-within", title, tuple(times), None, 14, True)]
    return [*found, *costs, Summary("vt-cost-worst", "the costliest", tuple(costs), max, 3)]


def paper_rows() -> list[Row]:
    return [
        Row(
            f"paper16-{name}",
            "projected, the paper's machine",
            "speedup",
            Speedup(name, f"--net 1L-1G --delay {PAPER['delay']}", row["seconds"]),
            limit=PAPER_TARGETS[row["speedup_1g"]],
        )
        for name, row in PAPER["programs"].items()
        if row["speedup_1g"] in PAPER_TARGETS
    ]


def today_rows() -> list[Row | Summary]:
    network = "--links 2x25G --delay 2us"
    rows = tuple(
        Row(f"today16-{name}", "projected, 2x25G", "speedup", Speedup(name, network), limit=2)
        for name in PROGRAMS
    )
    return [*rows, Summary("today16-mean", "mean of the sixteen", rows, geometric_mean, 8, True)]
