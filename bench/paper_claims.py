"""What each paper reports, and where the same quantity is in the results of its sweep."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from evaluation import labels
from evaluation.common import Refusal, rounded
from evaluation.results import Results, Sample

Ours = Callable[[Results], str]
ABSENT = "not measured"


@dataclass(frozen=True)
class Claim:
    quantity: str
    paper: str
    ours: Ours
    comparable: str


@dataclass(frozen=True)
class Choice:
    """The samples of an experiment whose commands have one of `words`, and that have `settings`."""

    experiment: str
    words: Sequence[str] = ()
    settings: str = ""

    def among(self, results: Results) -> list[Sample]:
        wanted = dict(setting.split("=") for setting in self.settings.split())
        samples = [
            sample
            for sample in results.experiments().get(self.experiment, [])
            if wanted.items() <= sample.settings.items()
            and (not self.words or any(self._names(word, sample) for word in self.words))
        ]
        if not samples:
            raise Refusal(f"{results.origin} has no point for {self}")
        most = max(int(sample.settings.get("nodes", 0)) for sample in samples)
        return [sample for sample in samples if int(sample.settings.get("nodes", 0)) == most]

    @staticmethod
    def _names(word: str, sample: Sample) -> bool:
        """A word is a program, or a netbench mode; a + after it asks for misaligned buffers."""
        misaligned = "--misalign" in sample.command
        return word.rstrip("+") in sample.command[:2] and word.endswith("+") == misaligned


def pick(experiment: str, words: str = "", settings: str = "") -> Choice:
    return Choice(experiment, words.split(), settings)


def across(choice: Choice, value: Callable[[Sample], float | None]) -> Ours:
    """The least and the most, over the chosen samples."""

    def ours(results: Results) -> str:
        samples = choice.among(results)
        values = [x for sample in samples if (x := value(sample)) is not None]
        if len(values) < len(samples):
            return ABSENT
        span = " to ".join(dict.fromkeys(map(rounded, (min(values), max(values)))))
        return span + labels.marks(*samples, *(sample.baseline for sample in samples))

    return ours


def _over_sizes(sample: Sample, metric: str) -> list[float]:
    return [mean for size in sample.sizes if (mean := sample.mean(metric, size)) is not None]


def peak(choice: Choice, metric: str = "mb_per_s") -> Ours:
    return across(choice, lambda sample: max(_over_sizes(sample, metric), default=None))


def least(choice: Choice, metric: str) -> Ours:
    return across(choice, lambda sample: min(_over_sizes(sample, metric), default=None))


def at(choice: Choice, metric: str, size: int | None = None) -> Ours:
    return across(choice, lambda sample: sample.mean(metric, size))


def speedup(choice: Choice) -> Ours:
    def ours(results: Results) -> str:
        nodes = choice.among(results)[0].settings["nodes"]
        return f"{across(choice, Sample.speedup)(results)} on {nodes}"

    return ours


def gain(over: Choice, under: Choice, metric: str = "mb_per_s", size: int | None = None) -> Ours:
    """The ratio at `size`, or of the two peaks."""

    def ours(results: Results) -> str:
        (first,), (second,) = over.among(results), under.among(results)
        a, b = (
            s.mean(metric, size) if size else max(_over_sizes(s, metric), default=None)
            for s in (first, second)
        )
        return rounded(a / b) + labels.marks(first, second) if a and b else ABSENT

    return ours


def each(*parts: Ours) -> Ours:
    return lambda results: ", ".join(part(results) for part in parts)


LINKS = "yes, if the cores keep up"
PROTOCOL = "yes"
SHAPE = "direction only"
CORES = "no: needs more cores"
BURST = "no: the shaper's burst"
HARDWARE = "no: other hardware"

MICRO, ONE, TEN, TWO = "micro-benchmarks", "one 1G link", "one 10G link", "two 1G links"
MODES = ("ping-pong", "one-way", "two-way")
STREAMS = ("one-way", "two-way")

# fmt: off
MULTIEDGE = [
    Claim("one-way on 1L-1G, MB/s", "about 120", peak(pick(MICRO, "one-way", "net=1L-1G")), LINKS),
    Claim("one-way on 2L-1G, MB/s", "about 240", peak(pick(MICRO, "one-way", "net=2L-1G")), LINKS),
    Claim("ping-pong, one-way, two-way on 1L-10G, MB/s", "710, 1100, 1500",
          each(*(peak(pick(MICRO, mode, "net=1L-10G")) for mode in MODES)), HARDWARE),
    Claim("least latency on 1L-10G, µs", "about 30",
          least(pick(MICRO, "ping-pong", "net=1L-10G"), "latency_us"), HARDWARE),
    Claim("least host overhead on 1L-10G, µs", "about 2",
          least(pick(MICRO, "one-way", "net=1L-10G"), "overhead_us"), HARDWARE),
    Claim("most frames out of order, one-way on 2L-1G, %", "45 to 50",
          peak(pick(MICRO, "one-way", "net=2L-1G"), "out_of_order_percent"), SHAPE),
    Claim("most extra frames in a micro-benchmark, %", "5.5",
          peak(pick(MICRO), "extra_frames_percent"), PROTOCOL),
    Claim("speedup of Barnes, Raytrace, Water-Nsquared on 1L-1G", "13 to 14 on 16 nodes",
          speedup(pick(ONE, "barnes-spatial raytrace water-nsquared")), CORES),
    Claim("speedup of LU and both Water-Spatials on 1L-1G", "6 to 8 on 16 nodes",
          speedup(pick(ONE, "lu water-spatial water-spatial-fl")), CORES),
    Claim("speedup of FFT and Radix on 1L-1G", "poor", speedup(pick(ONE, "fft radix")), SHAPE),
    Claim("speedup of FFT and Radix on 1L-10G", "still poor; the others 3 to 4 on 4 nodes",
          speedup(pick(TEN, "fft radix")), SHAPE),
    Claim("programs' protocol CPU time on 1L-1G, %", "at most 11",
          at(pick(ONE), "protocol_cpu_percent"), HARDWARE),
    Claim("programs' interrupts or wake-ups a frame on 1L-1G", "0.1 to 0.4",
          at(pick(ONE), "wakeups_per_frame"), SHAPE),
    Claim("programs' extra frames on 1L-1G, %", "at most 15",
          at(pick(ONE), "extra_frames_percent"), PROTOCOL),
    Claim("programs' frames out of order on 1L-1G, %", "close to 0",
          at(pick(ONE), "out_of_order_percent"), PROTOCOL),
    Claim("programs' frames out of order on 2L-1G, %", "10 to 50",
          at(pick(TWO, "", "net=2L-1G"), "out_of_order_percent"), SHAPE),
    Claim("extra frames of FFT and Radix on 2L-1G, %", "at most 4",
          at(pick(TWO, "fft radix", "net=2L-1G"), "extra_frames_percent"), PROTOCOL),
    Claim("speedup of FFT and Radix on 2L-1G, and on 2Lu-1G", "no significant difference",
          each(*(speedup(pick(TWO, "fft radix", f"net={net}")) for net in ("2L-1G", "2Lu-1G"))),
          SHAPE),
]

SPATIAL = [
    Claim("one-way on 1 and 4 links of 1G, MB/s", "in proportion to the links",
          each(*(peak(pick("base", "one-way", f"links={x}")) for x in ("1G", "4x1G"))), LINKS),
    Claim("one-way on 8x1, MB/s", "about 550",
          peak(pick("base", "one-way", "links=8x1G")), HARDWARE),
    Claim("one-way on 1x10, MB/s", "800", peak(pick("base", "one-way", "links=10G")), HARDWARE),
    Claim("two-way on 8x1, MB/s", "800 to 900",
          peak(pick("base", "two-way", "links=8x1G")), HARDWARE),
    Claim("latency of 4 bytes, µs", "18 to 22",
          at(pick("base", "ping-pong"), "latency_us", 4), HARDWARE),
    Claim("polling over base on 8x1: one-way, two-way", "up to 1.38, 1.25",
          each(*(gain(pick("polling", m, "links=8x1G"), pick("base", m, "links=8x1G"))
                 for m in STREAMS)), CORES),
    Claim("no copies over base on 8x1: one-way, two-way", "1.665, 1.875",
          each(*(gain(pick("no copies", m, "links=8x1G"), pick("base", m, "links=8x1G"))
                 for m in STREAMS)), SHAPE),
    Claim("WSRR over SRR on 1x10 + 4x1, one-way", "above 1",
          gain(pick("schedulers", "one-way", "scheduler=wsrr"),
               pick("schedulers", "one-way", "scheduler=srr")), SHAPE),
    Claim("WD over WSRR on 1x10 + 4x1: one-way, two-way", "1.11, 1.125",
          each(*(gain(pick("schedulers", m, "scheduler=wd"),
                      pick("schedulers", m, "scheduler=wsrr")) for m in STREAMS)), SHAPE),
]

MULTICORE = [
    Claim("CP, two-way, MB/s", "about 1500",
          peak(pick("copies", "two-way", "copy-mode=cp")), HARDWARE),
    Claim("Map: one-way, two-way, MB/s", "3500, 4500",
          each(*(peak(pick("copies", m, "copy-mode=map")) for m in STREAMS)), HARDWARE),
    Claim("Map over CP: ping-pong, one-way, two-way", "2, almost 3, almost 3",
          each(*(gain(pick("copies", m, "copy-mode=map"), pick("copies", m, "copy-mode=cp"))
                 for m in MODES)), "no: other mechanism"),
    Claim("NoCP, one-way, MB/s", "fills the links",
          peak(pick("copies", "one-way", "copy-mode=nocp")), CORES),
    Claim("latency of 4 bytes: NoCP, CP, µs", "11.7, 13.4",
          each(*(at(pick("copies", "ping-pong", f"copy-mode={mode}"), "latency_us", 4)
                 for mode in ("nocp", "cp"))), HARDWARE),
    Claim("one-way with 1 and 4 receive threads, MB/s", "3500, 4900",
          each(*(peak(pick("threads", "one-way", f"receive-threads={n} send-threads=0"))
                 for n in (1, 4))), CORES),
    Claim("two-way with 1RT, 4RT, 2ST-4RT, MB/s", "4500, 6000, 7200",
          each(*(peak(pick("threads", "two-way", f"receive-threads={r} send-threads={s}"))
                 for r, s in ((1, 0), (4, 0), (4, 1)))), CORES),
    Claim("misaligned over aligned, one-way at 1 MiB", "approaches 1",
          gain(pick("alignment", "one-way+"), pick("alignment", "one-way"), size=1 << 20),
          "no: other mechanism"),
]

SPLITS = ("srr", "sampled")
MULTIRAIL = [
    Claim("each rail alone, MB/s", "1170, 837",
          each(*(peak(pick("one rail", "", f"links={x}")) for x in ("9360M", "6696M"))), BURST),
    Claim("equal split, sampled split, MB/s", "1670, 1987",
          each(*(peak(pick("two rails", "", f"scheduler={x}")) for x in SPLITS)), BURST),
    Claim("at a tenth of the rates: each rail alone at 4 MiB, MB/s", "117, 83.7 when scaled",
          each(*(at(pick("one slow rail", "", f"links={x}"), "mb_per_s", 4 << 20)
                 for x in ("936M", "670M"))), LINKS),
    Claim("at a tenth: equal split, sampled split at 4 MiB, MB/s", "167, 199 when scaled",
          each(*(at(pick("two slow rails", "", f"scheduler={x}"), "mb_per_s", 4 << 20)
                 for x in SPLITS)), LINKS),
    Claim("latency with a second sending core over without, at 64 KiB", "down to 0.7, estimated",
          gain(pick("small messages", "", "send-threads=1"),
               pick("small messages", "", "send-threads=0"), "latency_us", 64 << 10), CORES),
]
# fmt: on

CLAIMS = {
    "multiedge": MULTIEDGE,
    "spatial": SPATIAL,
    "multicore": MULTICORE,
    "multirail": MULTIRAIL,
}
