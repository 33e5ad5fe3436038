"""`edgedsm compare`: B's ratios to A, and the counters that moved most."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import fmean

from . import labels
from .common import Json, Refusal, in_bytes, printable, rounded
from .metrics import LATER_ACCOUNTS, PATH_PARTS
from .pairs import pair
from .plan import is_netbench
from .ratio import CONFIDENCE, ratio_of_means
from .results import Results, Sample, read_inputs

MOST_COUNTERS = 6
COUNTER_PREFIXES = ("net_", "dsm_", "traffic_", "host_drops", "queue_drops")
# Added to both sides when ranking, so that a step from 0 to 1 does not outrank a halving.
SMALL_COUNT = 20
LEAST_MOVE = 0.02
UNITS = {"roi_seconds": "seconds", "mb_per_s": "MB/s", "latency_us": "latency µs"}


def compare(a: Path, b: Path, as_json: bool) -> int:
    result = comparison(read_inputs([a])[0], read_inputs([b])[0])
    if as_json:
        print(json.dumps(result, indent=1))
    else:
        print("\n".join(map(printable, _lines(result))))
    return 0


def comparison(a: Results, b: Results) -> Json:
    sides = {"A": a, "B": b}
    for results in sides.values():
        if not any(sample.good for sample in results.samples):
            _, run = results.left_out()[0]
            raise Refusal(f"{results.origin} has no good run; {run.name}: {run.reason}")
    pairing = pair(a, b)
    notes = [f"{side}: {text}" for side, results in sides.items() for text in results.cautions()]
    notes += [f"Only in A: {name}" for name in pairing.only_in_a]
    notes += [f"Only in B: {name}" for name in pairing.only_in_b]
    points = []
    for label, (first, second) in pairing.pairs.items():
        name = label or first.command_text
        if cause := obstacle(first, second):
            notes.append(f"Not compared: {name}: {cause}")
        else:
            points.append(compared_point(name, first, second))
            notes += [note for note in _unlike(first, second) if note not in notes]
    if not points:
        raise Refusal(notes[-1])
    return {
        "a": a.origin,
        "b": b.origin,
        "confidence": CONFIDENCE,
        "differences": {name: {"a": x, "b": y} for name, (x, y) in pairing.differences.items()},
        "points": points,
        "notes": notes,
    }


def _unlike(a: Sample, b: Sample) -> Iterator[str]:
    """Ways in which the two sides' numbers do not mean the same."""
    if a.projected != b.projected:
        virtual, real = ("A", "B") if a.projected else ("B", "A")
        yield f"The clocks differ: {virtual} is projected in virtual time, {real} is measured."
    if a.regions != b.regions:
        yield "A and B do not time the same parallel regions."
    for earlier, accounts in LATER_ACCOUNTS.items():
        split = [bool(s.values(f"time_{accounts[0]}")) for s in (a, b) if s.values("time_compute")]
        if len(set(split)) > 1:
            older = "B" if split[0] else "A"
            yield f"Only in {older} does {earlier} include {', '.join(accounts)}."


def obstacle(a: Sample, b: Sample, sides: tuple[str, str] = ("A", "B")) -> str:
    if not (a.good and b.good):
        return f"no good run in {sides[bool(a.good)]}"
    if is_netbench(a.command) or is_netbench(b.command):
        if not (a.sizes and b.sizes):
            return "netbench compares only with netbench, and only a sweep keeps its figures"
        if not set(a.sizes) & set(b.sizes):
            return "no size is in both"
    return ""


def measures(a: Sample, b: Sample) -> list[tuple[str, int | None]]:
    """The metrics to compare, each with netbench's size."""
    if not a.sizes:
        return [("roi_seconds", None)]
    wanted = ["mb_per_s", "latency_us"] if "ping-pong" in a.command else ["mb_per_s"]
    return [
        (m, size) for m in wanted for size in a.sizes if a.values(m, size) and b.values(m, size)
    ]


def _both(a: Sample, b: Sample, prefix: str, names: Sequence[str]) -> Json:
    means = {name: (a.mean(prefix + name), b.mean(prefix + name)) for name in names}
    return {name: {"a": x, "b": y} for name, (x, y) in means.items() if None not in (x, y)}


def compared_point(name: str, a: Sample, b: Sample) -> Json:
    ratios = []
    for metric, size in measures(a, b):
        ratio = ratio_of_means(a.values(metric, size), b.values(metric, size))
        ratios.append({"metric": metric, "bytes": size, **asdict(ratio), "verdict": ratio.verdict})
    return {
        "point": name,
        "marks": labels.marks(a, b),
        "runs": {"a": len(a.good), "b": len(b.good)},
        "ratios": ratios,
        "clock": {side: "virtual" if s.projected else "real" for side, s in (("a", a), ("b", b))},
        "time": _both(a, b, "time_", a.accounts),
        "critical_path": _both(a, b, "path_", PATH_PARTS),
        # netbench runs for a fixed time, so its counters only repeat its rate.
        "counters": [] if a.sizes else _moved_most(a, b),
    }


def _moved_most(a: Sample, b: Sample) -> list[Json]:
    moves = []
    for name in a.good[0].metrics:
        before, after = a.values(name), b.values(name)
        if not (name.startswith(COUNTER_PREFIXES) and after):
            continue
        apart = max(before) < min(after) or max(after) < min(before)
        x, y = fmean(before), fmean(after)
        move = abs(y - x) / (abs(x) + abs(y) + SMALL_COUNT)
        if apart and move >= LEAST_MOVE:
            moves.append((move, {"name": name, "a": x, "b": y, "ratio": y / x if x else None}))
    moves.sort(key=lambda move: -move[0])
    return [counter for _, counter in moves[:MOST_COUNTERS]]


def measure_name(ratio: Json) -> str:
    return UNITS[ratio["metric"]] + (
        f" at {in_bytes(ratio['bytes'])}" if ratio.get("bytes") else ""
    )


def interval_text(ratio: Json) -> str:
    interval = " to ".join(map(rounded, ratio["interval"] or []))
    return ", ".join(filter(None, [interval, ratio["verdict"]]))


def _row(name: str, cells: Sequence[str], rest: str = "") -> str:
    return f"  {name:<28}{''.join(f'{cell:>12}' for cell in cells)}  {rest}".rstrip()


def _lines(result: Json) -> Iterator[str]:
    yield f"A: {result['a']}"
    yield f"B: {result['b']}"
    for name, values in result["differences"].items():
        yield f"{name}: {' | '.join(values['a'])} in A, {' | '.join(values['b'])} in B"
    for point in result["points"]:
        yield ""
        yield from _point_lines(point)
    used = labels.legend("".join(point["marks"] for point in result["points"]))
    if closing := [*filter(None, [used]), *result["notes"]]:
        yield ""
        yield from closing


def _point_lines(point: Json) -> Iterator[str]:
    yield f"{point['point']} {point['marks']}".rstrip()
    runs = f"runs: {point['runs']['a']} and {point['runs']['b']}"
    yield _row(runs, ["A", "B", "B/A"], f"{CONFIDENCE:.0%} interval")
    for ratio in point["ratios"]:
        cells = [rounded(ratio[key]) for key in ("a", "b", "ratio")]
        yield _row(measure_name(ratio), cells, interval_text(ratio))
    for group, prefix in (("time", ""), ("critical_path", "critical path: ")):
        for part, seconds in point[group].items():
            yield _row(f"  {prefix}{part}", [rounded(seconds["a"]), rounded(seconds["b"])])
    for counter in point["counters"]:
        change = "from 0" if counter["ratio"] is None else rounded(counter["ratio"])
        means = [f"{x:.0f}" if x.is_integer() else rounded(x) for x in (counter["a"], counter["b"])]
        yield _row(counter["name"], [*means, change])
