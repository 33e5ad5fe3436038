"""Single measurements of the DSM, and of the floors under its basic steps."""

import json
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from probes import Figures, Setup, Transfer, run

ONE_LINK = "--links max"


def run_with_stats(
    setup: Setup, options: str, *words: object, limit: float = 60
) -> tuple[str, dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        stats_file = Path(folder, "stats.json")
        output = run(setup.command(options, "--stats", stats_file, *words, limit=limit))
        return output, json.loads(stats_file.read_text())


@dataclass(frozen=True)
class Steps:
    """dsmbench, on two nodes with one unshaped link."""

    def measure(self, setup: Setup) -> Figures:
        lines = run(setup.command(ONE_LINK, "dsmbench", "--json")).splitlines()
        return {f"{step['step']}_us": step["us"] for step in map(json.loads, lines)}


@dataclass(frozen=True)
class Floors:
    """What each step would cost with no protocol, from bare frames and bare system calls."""

    def measure(self, setup: Setup) -> Figures:
        def bare(arguments: str, figure: str) -> list[float]:
            ways = (
                Transfer("bare", ONE_LINK, f"{arguments} --op {way}")
                for way in ("sendmmsg", "ring")
            )
            return [way.measure(setup)[figure] for way in ways]

        small_frame = min(bare("ping-pong --bytes 8", "latency_us"))
        page_frame = min(bare("ping-pong --bytes 4K", "latency_us"))
        page_on_link = 4096 / max(bare("one-way --bytes 1M", "mb_per_s"))
        kernel = json.loads(run([str(setup.build / "bench" / "vmprobe")]))
        floors = {"barrier_us": small_frame, "lock_hand_over_us": 2 * small_frame}
        for suffix, fresh in [("_us", kernel["fresh_page_us"]), ("_again_us", 0)]:
            floors["random_read" + suffix] = kernel["trap_us"] + small_frame + page_frame + fresh
            floors["sequential_read" + suffix] = page_on_link + fresh
            floors["overwrite" + suffix] = 2 * (page_on_link + fresh)
        return floors


@dataclass(frozen=True)
class Program:
    """The timed part of a bundled program, and the wall time of its whole job."""

    name: str
    options: str

    def measure(self, setup: Setup) -> Figures:
        start = time.monotonic()
        words = (self.name, "--size", setup.size or "bench")
        _, stats = run_with_stats(setup, self.options, *words, limit=300)
        return {"seconds": stats["roi_seconds"], "wall_seconds": time.monotonic() - start}


@dataclass(frozen=True)
class UnderDetector:
    """The timed part of a bundled program that is built as `edgedsm c++ --races` would."""

    name: str

    def measure(self, setup: Setup) -> Figures:
        program = str(setup.build / "tests" / "races" / self.name)
        return Program(program, "--native -t 2").measure(setup)


@dataclass(frozen=True)
class SparseWrites:
    """Four nodes that each change one word on each of 400 pages and read them all, 150 times."""

    def measure(self, setup: Setup) -> Figures:
        rounds = 3 if setup.size == "test" else 150
        _, stats = run_with_stats(setup, "-n 4", setup.build / "bench" / "sparse", 400, rounds)
        return {"payload_mb": stats["totals"]["payload_bytes"] / 1e6}


@dataclass(frozen=True)
class Malloc:
    """A small malloc and its free: under --distribute, or the C library's."""

    shared: bool

    def measure(self, setup: Setup) -> Figures:
        program = setup.build / "bench" / "mallocbench"
        command = setup.command("", program) if self.shared else [f"{program}-glibc"]
        figures: Figures = json.loads(run(command))
        return figures


@dataclass(frozen=True)
class Pass:
    """`main` reads 768 MiB that four nodes have written."""

    options: str

    def measure(self, setup: Setup) -> Figures:
        command = setup.command(f"-n 4 {self.options}", setup.build / "bench" / "passbench", 768)
        figures: Figures = json.loads(run(command))
        return figures


@dataclass(frozen=True)
class Growth:
    """Two nodes that each write this much, and then read and rewrite the other's."""

    mebibytes: int

    def measure(self, setup: Setup) -> Figures:
        output, stats = run_with_stats(setup, "", setup.build / "bench" / "growth", self.mebibytes)
        memory = json.loads(output)
        return {
            "seconds": max(node["time"]["protocol"] for node in stats["nodes"]),
            "resident_mib": memory["held_mib"] - 1.02 * memory["touched_mib"],
        }
