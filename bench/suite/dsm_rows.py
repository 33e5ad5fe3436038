"""The DSM's comparisons: steps against their floors, and programs against threads."""

from dsm_probes import Floors, Growth, Program, Steps
from rows import Reference, Row

# Each program's target on two nodes, as a multiple of its time on two threads.
PROGRAMS: dict[str, float | None] = {
    "lu": 1.15,
    "barnes-spatial": 1.15,
    "raytrace": 1.15,
    "water-nsquared": 1.15,
    "water-spatial": 1.15,
    "water-spatial-fl": 1.15,
    "fft": 2,
    "radix": 2,
    "lu-ncb": None,
    "cholesky": None,
    "barnes": None,
    "fmm": None,
    "ocean": None,
    "ocean-ncp": None,
    "radiosity": None,
    "volrend": None,
}


def step_rows() -> list[Row]:
    def row(step: str, title: str, factor: float | None) -> Row:
        floor = Reference("floor", (Floors(),), factor=factor)
        return Row("step-" + step.replace("_", "-"), title, step + "_us", Steps(), (floor,))

    return [
        row("random_read", "random read miss", 2),
        row("random_read_again", "  fetched again", None),
        row("sequential_read", "sequential read, a page", 1.5),
        row("sequential_read_again", "  fetched again", None),
        row("overwrite", "overwrite and release, a page", 1.5),
        row("overwrite_again", "  fetched again", None),
        row("barrier", "empty barrier", 4),
        row("lock_hand_over", "contended lock, a hand-over", 4),
    ]


def program_rows() -> list[Row]:
    def row(name: str, nodes: int, factor: float | None) -> Row:
        threads = Program(name, f"--native -t {nodes}")
        return Row(
            f"{nodes}n-{name}",
            f"timed part on {nodes} node(s)",
            "seconds",
            Program(name, f"-n {nodes}"),
            (Reference(f"--native -t {nodes}", (threads,), factor=factor),),
        )

    return [
        *(row(name, 1, 1.03) for name in PROGRAMS),
        *(row(name, 2, factor) for name, factor in PROGRAMS.items()),
    ]


def growth_rows() -> list[Row]:
    large = Growth(640)
    tenth = Reference("a tenth of the data", (Growth(64),), factor=11)
    return [
        Row("growth-time", "protocol time, 640 MiB a node", "seconds", large, (tenth,)),
        Row("growth-memory", "memory beyond touched + 2%", "resident_mib", large, limit=64),
    ]


DSM_GROUPS = [step_rows(), program_rows(), growth_rows()]
