"""The numbers that a statistics file yields. They cover the timed part, unless named otherwise."""

import math
from collections import Counter
from collections.abc import Iterable

from .common import Json
from .link_load import link_load

Metrics = dict[str, float]
# Older files lack these accounts, and count their time in the one that is the key.
LATER_ACCOUNTS = {
    "compute": ("traps", "serving", "preempted"),
    "lock": ("atomics", "condition"),
    "barrier": ("serial", "idle"),
    "protocol": ("calls",),
}
# Every file has these. Any other account that a file has is used too.
FIRST_ACCOUNTS = ("compute", "data", "lock", "barrier", "protocol")
PATH_PARTS = ("compute", "misses", "locks", "barriers", "wire", "protocol")
PATH_KINDS = ("lock", "barrier", "allocation")
CAUSES = ("page", "diff", "notice", "lock", "barrier", "other")
EXTRA_FRAMES = ("ack", "nack", "probe", "retransmitted")
WAKEUPS = ("receive", "send", "other")


def numbers(group: Json, prefix: str = "") -> Metrics:
    """Flattens nested objects, joining their names with underscores."""
    found: Metrics = {}
    for name, value in group.items():
        if isinstance(value, dict):
            found |= numbers(value, f"{prefix}{name}_")
        elif type(value) in (int, float):
            if not math.isfinite(value):
                raise ValueError(f"{name} is {value}")
            found[prefix + name] = value
    return found


def metrics_of(stats: Json) -> Metrics:
    """What the file does not have is absent, never zero."""
    seconds = stats["roi_seconds"]
    nodes = stats["nodes"]
    timed = [node.get("roi", {}) for node in nodes]
    metrics: Metrics = {"roi_seconds": seconds}
    if all("time" in node for node in nodes):
        # A node gives the mean of its own workers.
        weights = [node.get("workers", 1) for node in nodes]
        times = [node["time"] for node in nodes]
        for account in dict.fromkeys(account for time in times for account in time):
            spent = sum(w * time.get(account, 0) for w, time in zip(weights, times, strict=True))
            metrics[f"time_{account}"] = spent / sum(weights)
    if (stats.get("floor_seconds") or 0) >= 1e-12:
        metrics["floor_seconds"] = stats["floor_seconds"]
    if path := stats.get("critical_path"):
        metrics |= {f"path_{part}": path[part] for part in ("seconds", *PATH_PARTS)}
    for group, prefix in (("network", "net_"), ("dsm", "dsm_"), ("traffic", "traffic_")):
        metrics |= _sum(numbers(part.get(group, {}), prefix) for part in timed)
    if all("protocol_cpu_seconds" in part for part in timed):
        cpu = sum(part["protocol_cpu_seconds"] for part in timed)
        metrics["protocol_cpu_seconds"] = cpu
        metrics["protocol_cpu_percent"] = 100 * cpu / (len(nodes) * seconds)
    links = [link for part in timed for link in part.get("links", [])]
    if links:
        metrics["host_drops"] = sum(link["kernel_drops"] + link["tx_drops"] for link in links)
        if len({len(part.get("links", [])) for part in timed}) > 1:
            raise ValueError("the nodes differ in the number of roi.links")
        for number in range(len(timed[0]["links"])):
            metrics[f"link{number}_tx_bytes"] = sum(p["links"][number]["tx_bytes"] for p in timed)
    lab = [link["kernel"] for node in nodes for link in node.get("links", []) if "kernel" in link]
    if lab:
        metrics["queue_drops_whole_run"] = sum(k["queue_drops"] + k["switch_drops"] for k in lab)
    return metrics | _per_frame(metrics) | link_load(stats)


def _sum(parts: Iterable[Metrics]) -> Metrics:
    total: Metrics = {}
    for part in parts:
        for name, value in part.items():
            total[name] = total.get(name, 0) + value
    return total


def _per_frame(counts: Metrics) -> Metrics:
    data = counts.get("net_data_frames")
    if not data:
        return {}
    rates = {f"{k}_percent": 100 * counts[f"net_{k}_frames"] / data for k in EXTRA_FRAMES}
    rates["extra_frames_percent"] = sum(rates.values())
    early = counts["net_out_of_order_frames"]
    rates["out_of_order_percent"] = 100 * early / data
    if early:
        rates["out_of_order_mean_distance"] = counts["net_out_of_order_distance"] / early
    rates |= {f"{k}_wakeups_per_frame": counts[f"net_{k}_wakeups"] / data for k in WAKEUPS}
    rates["wakeups_per_frame"] = counts["net_wakeups"] / data
    return rates


def workers_of(stats: Json) -> list[int]:
    return [int(node.get("workers", stats["config"]["threads"])) for node in stats["nodes"]]


def is_projected(stats: Json) -> bool:
    return bool(stats.get("clock", "real") == "virtual")


def path_causes(stats: Json, kind: str) -> dict[str, float]:
    """Seconds on the critical path, by the name of a lock, a barrier or an allocation."""
    listed = (stats.get("critical_path") or {}).get(f"by_{kind}", [])
    return _sum({cause["name"]: cause["seconds"]} for cause in listed)


def is_oversubscribed(stats: Json) -> bool:
    """Whether some host had more workers than cores. In virtual time, each node is a host."""
    if is_projected(stats):
        return max(workers_of(stats)) > int(stats["virtual_time"]["cores"])
    workers: Counter[str] = Counter()
    for host, count in zip(stats["config"]["hosts"], workers_of(stats), strict=True):
        workers[host] += count
    return max(workers.values()) > int(stats["config"]["cpus"])


def traffic_matrix(stats: Json) -> list[list[float]]:
    """Payload bytes, a row for each sender. Empty if there was no network."""
    rows = [node.get("roi", {}).get("bytes_to") for node in stats["nodes"]]
    if not all(rows):
        return []
    if any(len(row) != len(rows) for row in rows):
        raise ValueError("bytes_to does not have an entry for each node")
    return [[float(cell) for cell in row] for row in rows]


def latency_histogram(stats: Json, kind: str) -> Counter[float]:
    """Counts of all nodes, by their bucket's upper bound in microseconds."""
    histogram: Counter[float] = Counter()
    for node in stats["nodes"]:
        buckets = node.get("roi", {}).get("latency", {}).get(kind)
        if buckets:
            if len(buckets["upper_us"]) != len(buckets["counts"]):
                raise ValueError(f"roi.latency.{kind} has not a count for each bound")
            # The last bucket also holds all that is longer than its bound.
            bounds = [*map(float, buckets["upper_us"][:-1]), math.inf]
            histogram.update(dict(zip(bounds, map(int, buckets["counts"]), strict=True)))
    return histogram
