"""What is compared with what, and the target for each comparison."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median

from probes import EmptyJob, Figures, IdleJob, Probe, Transfer

Results = Mapping[Probe, list[Figures]]

UNITS = {
    "mb_per_s": "MB/s",
    "ops_per_s": "ops/s",
    "stall_ms": "ms",
    "seconds": "s",
    "wall_seconds": "s",
    "speedup": "x",
    "payload_mb": "MB",
    "resident_mib": "MiB",
    "cpu_percent": "%",
    "extra_frames_percent": "%",
    "retransmitted_frames": "frames",
}


@dataclass(frozen=True)
class Reference:
    """A fixed value, or the best of several ways that a peer has."""

    name: str
    probes: tuple[Probe, ...] = ()
    value: float = 0
    # The target, as a multiple of the reference. None only shows the reference.
    factor: float | None = None
    # Or the target is to differ from the reference by at most this fraction, either way.
    tolerance: float | None = None


@dataclass(frozen=True)
class Row:
    """Its target is met if `limit` is, or that of any one reference."""

    name: str
    title: str
    figure: str
    probe: Probe
    references: tuple[Reference, ...] = ()
    limit: float | None = None
    # A counter that shows that the run met what the row is about.
    witness: str | None = None

    def probes(self) -> list[Probe]:
        return [self.probe, *(probe for each in self.references for probe in each.probes)]

    def unit(self) -> str:
        return "us" if self.figure.endswith("_us") else UNITS[self.figure]

    def more_is_better(self) -> bool:
        return self.figure.endswith(("_per_s", "speedup"))

    def values(self, results: Results, probe: Probe) -> list[float]:
        return [figures[self.figure] for figures in results[probe]]

    def best(self, values: list[float]) -> float:
        return max(values) if self.more_is_better() else min(values)

    def value_of(self, results: Results, reference: Reference) -> float:
        medians = [median(self.values(results, probe)) for probe in reference.probes]
        return self.best(medians or [reference.value])

    def ratio(self, results: Results, reference: Reference | None = None) -> float:
        """Over that reference, or else the first. A row without any measures a ratio itself."""
        reference = reference or next(iter(self.references), Reference("", value=1))
        return median(self.values(results, self.probe)) / self.value_of(results, reference)

    def ratio_of_best(self, results: Results, reference: Reference) -> float:
        """Each side's best run: where other work only ever slows a run, this is the steadier."""
        theirs = [value for probe in reference.probes for value in self.values(results, probe)]
        return self.best(self.values(results, self.probe)) / self.best(theirs or [reference.value])

    def is_met(self, results: Results) -> bool | None:
        """None if the row has no target."""
        for each in self.references:
            if each.tolerance is not None:
                return abs(self.ratio(results, each) - 1) <= each.tolerance
        bounds = [
            each.factor * self.value_of(results, each)
            for each in self.references
            if each.factor is not None
        ]
        bounds += [] if self.limit is None else [self.limit]
        if not bounds:
            return None
        # A limit of zero says "never", which a median would not show.
        summary = max if self.limit == 0 else median
        ours = summary(self.values(results, self.probe))
        return ours >= min(bounds) if self.more_is_better() else ours <= max(bounds)


PING = "ping-pong --bytes 8"
LARGE = "one-way --bytes 1M"


def netbench(arguments: str, lab: str = "") -> Transfer:
    return Transfer("netbench", lab, arguments)


def bare(arguments: str, lab: str = "", factor: float | None = None) -> Reference:
    ways = (Transfer("bare", lab, f"{arguments} --op {way}") for way in ("sendmmsg", "ring"))
    return Reference("bare frames", tuple(ways), factor=factor)


def mpi(
    arguments: str, lab: str = "", factor: float | None = None, ways: str = "put send"
) -> Reference:
    probes = (Transfer("mpi", lab, f"{arguments} --op {way}") for way in ways.split())
    return Reference(f"Open MPI {'/'.join(ways.split())}", tuple(probes), factor=factor)


def nominal(gigabits: float, factor: float) -> Reference:
    return Reference("nominal", value=gigabits * 125, factor=factor)


def latency_rows() -> list[Row]:
    read = netbench(PING + " --op read")
    return [
        Row(
            "latency",
            "8 B write, one way",
            "latency_us",
            netbench(PING),
            (bare(PING, factor=1.3), mpi(PING)),
        ),
        Row(
            "read-latency",
            "8 B read, half a round trip",
            "latency_us",
            read,
            (bare(PING), mpi(PING, ways="get")),
        ),
    ]


def unshaped_rows() -> list[Row]:
    page, small = "one-way --bytes 4K", "one-way --bytes 64"
    return [
        Row(
            "4k",
            "4 KiB writes",
            "mb_per_s",
            netbench(page),
            (mpi(page, factor=3), bare(LARGE)),
        ),
        Row("64", "64 B writes", "ops_per_s", netbench(small), (mpi(small, factor=2.2),)),
        Row(
            "64-unhinted",
            "64 B writes, --hint=off",
            "ops_per_s",
            netbench(small + " --hint=off"),
            (mpi(small),),
        ),
        Row(
            "1m", "1 MiB writes", "mb_per_s", netbench(LARGE), (bare(LARGE, factor=0.9), mpi(LARGE))
        ),
        Row(
            "4k-read",
            "4 KiB reads",
            "mb_per_s",
            netbench(page + " --op read"),
            (mpi(page, ways="get"),),
        ),
        Row(
            "1m-read",
            "1 MiB reads",
            "mb_per_s",
            netbench(LARGE + " --op read"),
            (bare(LARGE), mpi(LARGE, ways="get")),
        ),
    ]


def gate_rows(offload: bool) -> list[Row]:
    """One unshaped link beside Open MPI. The least ratios are set for a link with offload."""
    jumbo = "--links max" + ("" if offload else " --offload=off")
    small = f"{jumbo} --mtu 1500"
    family = "gate-" if offload else "gate-cut-"

    def row(
        name: str, title: str, arguments: str, lab: str, least: float | None, ours: str = ""
    ) -> Row:
        reads = "read" in name
        theirs = mpi(arguments, lab, least if offload else None, "get" if reads else "put send")
        lab_option, option = (ours, "") if ours == "--secure" else ("", ours)
        probe = netbench(
            f"{arguments} {'--op read' if reads else ''} {option}".strip(),
            f"{lab} {lab_option}".strip(),
        )
        return Row(
            family + name, title, "ops_per_s" if name == "64" else "mb_per_s", probe, (theirs,)
        )

    rows = [
        row("1m", "1 MiB writes", LARGE, jumbo, 0.9),
        row("1m-read", "1 MiB reads", LARGE, jumbo, 0.9),
        row("1m-read-in-place", "1 MiB reads, --in-place", LARGE, jumbo, None, "--in-place"),
        row("1m-1500", "1 MiB writes, MTU 1500", LARGE, small, 0.7),
        row("1m-read-1500", "1 MiB reads, MTU 1500", LARGE, small, 0.7),
        row("secure", "1 MiB writes, --secure", LARGE, jumbo, 0.55, "--secure"),
        row("4k", "4 KiB writes", "one-way --bytes 4K", jumbo, 3),
        row("64", "64 B writes", "one-way --bytes 64", jumbo, 1.7),
    ]
    if not offload:
        return rows
    ping = netbench(PING, jumbo)
    return [
        *rows,
        Row("gate-latency", "8 B write, one way", "latency_us", ping, (bare(PING, jumbo, 1.15),)),
    ]


def to_all_rows() -> list[Row]:
    lab, each = "-n 8 --links 1G", "fan-out --bytes 1M"
    once = f"{each} --op write-to-all"
    ways = (
        Reference("down a tree", (netbench(once, lab + " --multicast=off"),)),
        Reference("a write to each", (netbench(each, lab),)),
    )
    return [
        Row("to-all", "1 MiB to 7 nodes on 1G, multicast", "mb_per_s", netbench(once, lab), ways)
    ]


def wire_rows() -> list[Row]:
    """What runs gain, and what it costs to do without privilege, and to encrypt."""
    rows = []
    for suffix, lab in [("", ""), ("-1500", "--mtu 1500")]:
        udp = f"{lab} --link-type udp"
        raw = Reference("packet link", (netbench(LARGE, lab),))
        plain = Reference("no offload", (netbench(LARGE, udp + " --udp-offload=off"),))
        peers = (raw, plain, mpi(LARGE, lab))
        single = Reference("--runs off", (netbench(LARGE, lab + " --runs off"),))
        secure = netbench(LARGE, lab + " --secure")
        rows += [
            Row("runs" + suffix, "1 MiB writes", "mb_per_s", netbench(LARGE, lab), (single,)),
            Row("udp" + suffix, "1 MiB writes, UDP", "mb_per_s", netbench(LARGE, udp), peers),
            Row("secure" + suffix, "1 MiB writes, --secure", "mb_per_s", secure, (raw,)),
        ]
    clear = (Reference("in the clear", (netbench(PING),)),)
    ping = netbench(PING, "--secure")
    return [*rows, Row("secure-latency", "8 B write, --secure", "latency_us", ping, clear)]


def shaped_rows() -> list[Row]:
    def row(name: str, lab: str, *references: Reference) -> Row:
        return Row(name, "1 MiB writes", "mb_per_s", netbench(LARGE, lab), references)

    def beside_peers(net: str) -> Row:
        lab = f"--net {net}"
        return row(net, lab, bare(LARGE, lab, 0.9), mpi(LARGE, lab))

    incast = netbench("incast --bytes 64K", "-n 16 --net 1L-1G --switch-buffer 128K")
    return [
        row("1L-1G", "--net 1L-1G", nominal(1, 0.95)),
        row("2Lu-1G", "--net 2Lu-1G", nominal(2, 0.95)),
        beside_peers("8x1"),
        beside_peers("1x10"),
        row("4G+1G+1G", "--links 4G,1G,1G", nominal(6, 0.9)),
        row("3G+500M", "--links 3G,500M", nominal(3.5, 0.9)),
        Row("incast", "15 to 1 on 1G, 128 KiB buffer", "mb_per_s", incast, (nominal(1, 0.85),)),
    ]


def scheduler_rows() -> list[Row]:
    def row(name: str, title: str, figure: str, arguments: str, lab: str) -> Row:
        others = tuple(
            Reference(other, (netbench(arguments, f"{lab} --scheduler {other}"),))
            for other in ("srr", "wsrr", "sampled")
        )
        return Row("wd-" + name, title, figure, netbench(arguments, lab), others)

    return [
        row("equal", "1 MiB writes", "mb_per_s", LARGE, ""),
        row("unequal", "1 MiB writes on 4G,1G,1G", "mb_per_s", LARGE, "--links 4G,1G,1G"),
        row("latency", "8 B write, one way", "latency_us", PING, ""),
    ]


def reliability_rows() -> list[Row]:
    rows = []
    for suffix, lab in [("", ""), ("-2Lu-1G", "--net 2Lu-1G")]:
        clean = netbench(LARGE, lab)
        lossy = netbench(LARGE, lab + " --loss 0.01")
        # The lab cuts runs so that it can lose single frames, so the reference cuts them too.
        lossless = (Reference("no loss", (netbench(LARGE, lab + " --offload=off"),), factor=0.85),)
        rows += [
            Row("extra" + suffix, "extra frames, one way", "extra_frames_percent", clean, limit=3),
            Row("resends" + suffix, "resends without loss", "retransmitted_frames", clean, limit=0),
            Row(
                "loss" + suffix,
                "1 MiB writes, 1% loss",
                "mb_per_s",
                lossy,
                lossless,
                witness="retransmitted_frames",
            ),
        ]
    cut = Transfer("netbench", "--net 2Lu-1G --cut 1@0.8", "one-way --bytes 64K", least_seconds=1.5)
    return [
        *rows,
        Row(
            "cut",
            "longest stall, 1 of 2 links cut",
            "stall_ms",
            cut,
            limit=50,
            witness="link_failures",
        ),
    ]


def job_rows() -> list[Row]:
    return [
        Row("start-2", "an empty job on 2 nodes", "seconds", EmptyJob(2), limit=0.5),
        Row("start-16", "an empty job on 16 nodes", "seconds", EmptyJob(16), limit=2),
        Row("idle-memory", "an idle node, resident", "resident_mib", IdleJob(), limit=64),
        Row("idle-cpu", "an idle node, of one core", "cpu_percent", IdleJob(), limit=1),
    ]


TRANSPORT_ROWS = [
    *latency_rows(),
    *unshaped_rows(),
    *gate_rows(offload=True),
    *gate_rows(offload=False),
    *wire_rows(),
    *to_all_rows(),
    *shaped_rows(),
    *scheduler_rows(),
    *reliability_rows(),
    *job_rows(),
]
