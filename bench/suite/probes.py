"""Single measurements. Each runs one job, and gives its figures by name."""

import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

Figures = dict[str, float]

LAB_MPIRUN = Path(__file__).parents[1] / "peers" / "lab-mpirun.sh"


class ProbeError(Exception):
    """A job failed, or did not measure what it was meant to."""


@dataclass(frozen=True)
class Setup:
    build: Path
    seconds: float
    size: str | None = None  # for the programs, in place of each row's own

    def command(self, options: str, *words: object, limit: float = 60) -> list[str]:
        # The loopback fallback would measure something else, so it is ruled out.
        lab = (
            [] if "--native" in options or "--virtual-time" in options else ["--lab", "namespaces"]
        )
        fixed = ["run", *lab, "--quiet", "--timeout", limit + 10 * self.seconds]
        edgedsm = self.build / "bin" / "edgedsm"
        return [str(word) for word in (edgedsm, *fixed, *options.split(), *words)]


class Probe(Protocol):
    def measure(self, setup: Setup) -> Figures: ...


@dataclass(frozen=True)
class OtherBuild:
    """The same measurement, of another build tree."""

    probe: Probe
    build: Path

    def measure(self, setup: Setup) -> Figures:
        return self.probe.measure(replace(setup, build=self.build))


def run(command: list[str]) -> str:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode != 0:
        raise ProbeError(f"{' '.join(command)}\n{done.stderr.strip()}")
    return done.stdout


@dataclass(frozen=True)
class Transfer:
    """`program` is netbench, bare or mpi; `lab` holds options of `edgedsm run`."""

    program: str
    lab: str
    arguments: str
    least_seconds: float = 0

    def measure(self, setup: Setup) -> Figures:
        with tempfile.TemporaryDirectory() as folder:
            program: list[object] = [setup.build / "bench" / self.program]
            if self.program == "netbench":
                program = ["netbench"]
            elif self.program == "mpi":
                program = [LAB_MPIRUN, folder, *program]
            seconds = max(setup.seconds, self.least_seconds)
            arguments = [*self.arguments.split(), "--json", "--seconds", seconds]
            stats_file = Path(folder, "stats.json")
            output = run(setup.command(self.lab, "--stats", stats_file, *program, *arguments))
            stats = json.loads(stats_file.read_text())
        line = json.loads(output)
        if self.program != "bare" and not line["checked"]:
            raise ProbeError(f"{self}: the payload was not checked")
        links = [link for node in stats["nodes"] for link in node["links"]]
        if sum(link["kernel"]["rx_bytes"] for link in links) < line["operations"] * line["bytes"]:
            raise ProbeError(f"{self}: some of the payload did not cross the links")
        return {
            name: value
            for name, value in (stats["totals"] | line).items()
            if isinstance(value, int | float)
        }


@dataclass(frozen=True)
class EmptyJob:
    """From starting the command to its end, for a DSM program that does nothing."""

    nodes: int

    def measure(self, setup: Setup) -> Figures:
        start = time.monotonic()
        run(setup.command(f"-n {self.nodes}", setup.build / "bench" / "idle"))
        return {"seconds": time.monotonic() - start}


def children(process: int) -> list[int]:
    return [
        int(word) for word in Path(f"/proc/{process}/task/{process}/children").read_text().split()
    ]


def cpu_seconds(process: int) -> float:
    threads = Path(f"/proc/{process}/task").iterdir()
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


def resident_mib(process: int) -> float:
    """Packet rings are mapped in full, so they count."""
    pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


@dataclass(frozen=True)
class IdleJob:
    """The busier and the larger of two DSM nodes with two links and nothing to do."""

    def measure(self, setup: Setup) -> Figures:
        command = setup.command("-n 2", setup.build / "bench" / "idle")
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
            if job.stdout is None or not job.stdout.readline():
                raise ProbeError("the idle job did not start")
            (launcher,) = children(job.pid)
            nodes = children(launcher)
            time.sleep(0.2)
            seconds = 4 * setup.seconds
            before = {node: cpu_seconds(node) for node in nodes}
            time.sleep(seconds)
            busiest = max(cpu_seconds(node) - before[node] for node in nodes)
            largest = max(map(resident_mib, nodes))
        if job.returncode != 0:
            raise ProbeError("the idle job failed")
        return {"cpu_percent": 100 * busiest / seconds, "resident_mib": largest}
