"""What each construct of OpenMP and pthreads costs, beside libgomp and glibc."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path

from probes import Figures, Setup, run
from rows import Reference, Row

SOURCE = Path(__file__).parents[1] / "dsmbench" / "constructbench.cpp"
CONSTRUCTS = """region reduction barrier static dynamic guided ordered single task critical lock
trylock read-lock semaphore own-atomic shared-atomic real-atomic flush large-malloc file-call
stream-call thread-start""".split()
CLUSTERS = {
    "1": ("on one node of two threads", "-n 1 -t 2"),
    "2": ("on two nodes", "-n 2 --links max"),
    "16": ("projected on 16 nodes", "-n 16 --virtual-time --links 2x25G --delay 2us"),
}


@functools.cache
def program_for(build: Path, is_distributed: bool) -> Path:
    program = build / "bench" / ("constructbench" if is_distributed else "constructbench-libgomp")
    ours = [str(build / "bin" / "edgedsm"), "c++", "--distribute"]
    options = ["-std=c++20", "-O2", "-fopenmp", str(SOURCE), "-o", str(program)]
    run([*(ours if is_distributed else ["g++"]), *options])
    return program


@dataclass(frozen=True)
class Constructs:
    """With no options, it is two threads of libgomp's."""

    options: str = ""

    def measure(self, setup: Setup) -> Figures:
        program = program_for(setup.build, bool(self.options))
        native = ["env", "OMP_NUM_THREADS=2", str(program)]
        command = setup.command(self.options, program, limit=600) if self.options else native
        figures: Figures = json.loads(run(command))
        return figures


def construct_rows() -> list[Row]:
    libgomp = (Reference("libgomp", (Constructs(),)),)
    return [
        Row(f"omp{nodes}-{name}", title, f"{name}_us", Constructs(options), libgomp)
        for nodes, (title, options) in CLUSTERS.items()
        for name in CONSTRUCTS
    ]
