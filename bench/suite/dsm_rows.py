"""The DSM's comparisons: steps against their floors, and programs against threads."""

from statistics import geometric_mean

from dsm_probes import Floors, Growth, Malloc, Pass, Program, SparseWrites, Steps, UnderDetector
from rows import Reference, Row
from summaries import Summary

# The programs that scale in the MultiEdge paper.
SCALING = "lu barnes-spatial raytrace water-nsquared water-spatial water-spatial-fl".split()
PROGRAMS = (
    SCALING + "fft radix lu-ncb cholesky barnes fmm ocean ocean-ncp radiosity volrend".split()
)
# The most that a program may take on two nodes, as a multiple of its time on two threads.
WORST = 2.5


def step_rows() -> list[Row]:
    def row(step: str, title: str, factor: float | None) -> Row:
        floor = Reference("floor", (Floors(),), factor=factor)
        return Row("step-" + step.replace("_", "-"), title, step + "_us", Steps(), (floor,))

    return [
        row("random_read", "random read miss", 1.6),
        row("random_read_again", "  fetched again", None),
        row("sequential_read", "sequential read, a page", 1.5),
        row("sequential_read_again", "  fetched again", None),
        row("overwrite", "overwrite and release, a page", 1.5),
        row("overwrite_again", "  fetched again", None),
        row("barrier", "empty barrier", 4),
        row("lock_hand_over", "contended lock, a hand-over", 4),
    ]


def program_rows() -> list[Row | Summary]:
    def row(name: str, nodes: int, factor: float | None) -> Row:
        threads = Program(name, f"--native -t {nodes}")
        return Row(
            f"{nodes}n-{name}",
            f"timed part on {nodes} node(s)",
            "seconds",
            Program(name, f"-n {nodes}"),
            (Reference(f"--native -t {nodes}", (threads,), factor=factor),),
        )

    two = tuple(row(name, 2, WORST) for name in PROGRAMS)
    small_blocks = Reference("--block 4K", (Program("radix", "-n 2"),), factor=2)
    large_blocks = Program("radix", "-n 2 --block 64K")
    return [
        *(row(name, 1, 1.03) for name in PROGRAMS),
        *two,
        Summary("2n-geomean", "geometric mean of the sixteen", two, geometric_mean, 1.4),
        Summary("2n-worst", "the worst of them", two, max, WORST),
        Summary(
            "2n-six", "mean of Table 1's six that scale", two[: len(SCALING)], geometric_mean, 1.15
        ),
        Row("block-radix", "--block 64K on 2 nodes", "seconds", large_blocks, (small_blocks,)),
        Row("sparse", "a word on each of 400 pages", "payload_mb", SparseWrites(), limit=60),
    ]


def race_rows() -> list[Row]:
    def row(name: str) -> Row:
        native = Reference("--native -t 2", (Program(name, "--native -t 2"),), factor=15)
        return Row(f"races-{name}", "under --races", "seconds", UnderDetector(name), (native,))

    return [row("cholesky"), row("radix")]


def distribute_rows() -> list[Row]:
    glibc = Reference("glibc", (Malloc(shared=False),), factor=3)
    return [
        Row(f"malloc-{held}", title, f"{held}_us", Malloc(shared=True), (glibc,))
        for held, title in [("one", "small malloc and free"), ("many", "  10,000 at a time")]
    ]


def growth_rows() -> list[Row]:
    large = Growth(640)
    bounded = Pass("--memory 256M")
    unbounded = Reference("with no bound", (Pass(""),), factor=0.9)
    tenth = Reference("a tenth of the data", (Growth(64),), factor=11)
    return [
        Row("growth-time", "protocol time, 640 MiB a node", "seconds", large, (tenth,)),
        Row("growth-memory", "memory beyond touched + 2%", "resident_mib", large, limit=64),
        Row("memory-pass", "reading 3 times a node's bound", "mb_per_s", bounded, (unbounded,)),
    ]
