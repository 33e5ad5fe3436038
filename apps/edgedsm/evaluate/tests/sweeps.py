"""For the tests of sweep, report and compare: the command, and statistics with known answers."""

import itertools
import json
import os
import subprocess
from pathlib import Path

from jobs import EDGEDSM

ENVIRONMENT = {k: v for k, v in os.environ.items() if not k.startswith("EDGEDSM_")}
RELEASED = Path(__file__).with_name("release-0.1.0")
SERIAL = itertools.count()


def edgedsm(*arguments, env=None, command=EDGEDSM, cwd=None):
    return subprocess.run(
        [command, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=ENVIRONMENT | (env or {}),
        cwd=cwd,
        timeout=600,
    )


def node(number, nodes, seconds, fetched):
    network = {
        "data_frames": 1000,
        "ack_frames": 30,
        "nack_frames": 5,
        "probe_frames": 5,
        "retransmitted_frames": 10,
        "out_of_order_frames": 200,
        "out_of_order_distance": 600,
        "wakeups": 400,
        "receive_wakeups": 300,
        "send_wakeups": 60,
        "other_wakeups": 40,
    }
    bounds = [1, 2, 4, 8]
    timed = {
        "network": network,
        "links": [{"tx_bytes": sent, "kernel_drops": 1, "tx_drops": 2} for sent in (3e6, 1e6)],
        "bytes_to": [(number + 1) * 1e6 * (to != number) for to in range(nodes)],
        "dsm": {"pages_fetched": fetched, "barriers": 7},
        "traffic": {"page": 6e5, "diff": 3e5, "notice": 1e5, "lock": 0, "barrier": 0, "other": 0},
        "latency": {
            "miss": {"upper_us": bounds, "counts": [0, 3, 1, 1]},
            "lock": {"upper_us": bounds, "counts": [0, 0, 0, 0]},
        },
        "protocol_cpu_seconds": seconds / 10,
    }
    shares = {"compute": 0.5, "data": 0.25, "lock": 0, "barrier": 0.125, "protocol": 0.125}
    time = {account: share * seconds for account, share in shares.items()}
    # The whole run's counters differ, so that taking them by mistake shows.
    return {"time": time, "workers": 1, "roi": timed, "network": dict.fromkeys(network, 1)}


def statistics(seconds, nodes=2, native=False, verified=True, fetched=100, **config):
    nodes = 1 if native else nodes
    settings = {"nodes": nodes, "native": native, "threads": 1, "protocol": "genima"}
    machine = {"version": "0.1.0", "hosts": ["h"] * nodes, "kernel": "Linux", "cpus": 2}
    return {
        "schema": 1,
        "config": settings | {"program": "fft", "arguments": []} | machine | config,
        "failed": verified is False,
        "failure": "the check failed" if verified is False else None,
        "verified": verified,
        "roi_seconds": seconds,
        "run_seconds": next(SERIAL),
        "nodes": [{} if native else node(n, nodes, seconds, fetched) for n in range(nodes)],
    }


def projected(seconds, nodes=2, speed=1, verified=True, **config):
    settings = {"virtual_time": True, "cores": 3, "cpu_speed": speed}
    stats = statistics(seconds, nodes, verified=verified, **settings, **config)
    for node in stats["nodes"]:
        shares = {"compute": 0.3, "traps": 0.1, "serving": 0.06, "preempted": 0.04}
        node["time"] |= {account: share * seconds for account, share in shares.items()}
    shares = dict(compute=0.5, misses=0.25, locks=0.1, barriers=0.05, wire=0.06, protocol=0.04)
    causes = {"lock": {"queue": 0.1}, "barrier": {}, "allocation": {"tree": 0.05, "<grid|*>": 0.2}}
    path = {"seconds": seconds} | {part: share * seconds for part, share in shares.items()}
    for kind, named in causes.items():
        path[f"by_{kind}"] = [{"name": k, "seconds": v * seconds} for k, v in named.items()]
    model = {"cores": 3, "cpu_speed": speed, "delay_seconds": 0, "machine": {"frame_seconds": 1e-6}}
    return stats | {"clock": "virtual", "virtual_time": model, "critical_path": path}


def write_files(folder, *runs):
    folder.mkdir(exist_ok=True)
    for stats in runs:
        (folder / f"{next(SERIAL):05}.json").write_text(json.dumps(stats))
    return folder


def write_sweep(folder, points, title="known"):
    """A folder of format 1, written out here so that it stays as this release stores it.

    A point is (experiment, command, settings, its repeats' statistics). One without an experiment
    is the baseline of all. A repeat may be a pair of statistics and netbench's lines.
    """
    (folder / "runs").mkdir(parents=True)
    baseline = next((f"p{at}" for at, point in enumerate(points) if not point[0]), None)
    stored = []
    for at, (experiment, command, settings, runs) in enumerate(points):
        stored.append(
            {
                "name": f"p{at}",
                "experiment": experiment,
                "command": command,
                "settings": settings,
                "added": [],
                "verify": True,
                "timeout": 600,
                "baseline": baseline if experiment and command[0] != "netbench" else None,
            }
        )
        for repeat, run in enumerate(runs, 1):
            stats, lines = run if isinstance(run, tuple) else (run, [])
            stem = folder / "runs" / f"p{at}-{repeat}"
            stem.with_suffix(".json").write_text(json.dumps(stats))
            stem.with_suffix(".status").write_text(f"{int(stats['failed'])}\n")
            stem.with_suffix(".out").write_text("".join(json.dumps(x) + "\n" for x in lines))
            stem.with_suffix(".err").write_text("")
    repeats = max(len(point[3]) for point in points)
    manifest = {"format": 1, "title": title, "repeats": repeats, "points": stored, "origin": {}}
    (folder / "sweep.json").write_text(json.dumps(manifest))
    return folder


def netbench(rate):
    cpu = {"node0": {"total": 50}}
    figures = {"latency_us": 9, "overhead_us": 1, "cpu_percent": cpu}
    lines = [{"bytes": size, "mb_per_s": rate * size / 4096} | figures for size in (64, 4096)]
    return statistics(1, program="netbench"), lines
