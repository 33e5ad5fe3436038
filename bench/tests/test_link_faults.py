"""MultiEdge on lab links that break. Each step waits for frames to cross, never for a time."""

import os
import re
import signal
import time
from pathlib import Path

import pytest

from jobs import BUILD, Job, assert_counts_equal_the_kernels, needs_lab, run

pytestmark = needs_lab

# More than netbench's ring holds, so it cannot cross while one frame is still missing.
LAP_BYTES = 5 << 20

RECREATE = """
ip link add node1lab1 mtu 9000 master rail1 up type veth \
    peer name lab1 address 02:ed:00:01:00:02 mtu 9000 netns {node}
"""
CUT = """
nft 'table netdev test {{ chain cut {{
    type filter hook ingress devices = {{ node0lab1, node1lab1 }} priority 0; policy drop;
}}; }}'
"""
# What breaks link 1 of node 1, and what mends it: shell commands, in the node or at the switch.
FAULTS = {
    "cut": ([("switch", CUT)], [("switch", "nft delete table netdev test")]),
    "down": ([("node", "ip link set lab1 down")], [("node", "ip link set lab1 up")]),
    "deleted": (
        [("node", "ip link delete lab1")],
        [("switch", RECREATE), ("node", "ip link set lab1 up")],
    ),
    "carrier lost": (
        [("switch", "ip link set node1lab1 down")],
        [("switch", "ip link set node1lab1 up")],
    ),
    "own MTU lowered": (
        [("node", "ip link set lab1 mtu 1500")],
        [("node", "ip link set lab1 mtu 9000")],
    ),
    "switch's MTU lowered": (
        [("switch", "ip link set node1lab1 mtu 1500")],
        [("switch", "ip link set node1lab1 mtu 9000")],
    ),
}


def apply(job, steps):
    for place, script in steps:
        process = job.node(1) if place == "node" else job.launcher()
        job.inside(process, "sh", "-c", script.format(node=job.node(1)))


def received_bytes(process, link):
    for line in Path(f"/proc/{process}/net/dev").read_text().splitlines():
        name, _, counters = line.partition(":")
        if name.strip() == f"lab{link}":
            return int(counters.split()[0])
    return 0


def await_traffic(job, link, amount):
    """Until each node has received that many more bytes on the link."""
    goals = {node: received_bytes(node, link) + amount for node in (job.node(0), job.node(1))}
    job.wait_until(
        lambda: all(received_bytes(node, link) >= goal for node, goal in goals.items()),
        f"link {link} had carried {amount} more bytes each way",
    )


def endless_transfer(*options):
    transfer = ("netbench", "two-way", "--bytes", "64K", "--count", "1G")
    return Job("--links", "400M,400M", *options, *transfer)


def end_transfer(job):
    for node in (job.node(0), job.node(1)):
        os.kill(node, signal.SIGUSR1)
    stats = job.finish().stats
    assert stats["verified"] is True
    return stats


def assert_nothing_spun(stats):
    """A loop around a poll or a send that returns at once makes some 500,000 turns a second."""
    for node in stats["nodes"]:
        frames = sum(link["tx_frames"] + link["rx_frames"] for link in node["links"])
        turns = node["network"]["wakeups"] + sum(link["tx_batches"] for link in node["links"])
        assert turns < 3 * frames + 5000 * stats["run_seconds"]


@pytest.mark.parametrize(
    ("fault", "options"),
    [(fault, "--copy-mode gather") for fault in FAULTS]
    + [(fault, "--copy-mode cp") for fault in ("down", "deleted", "own MTU lowered")]
    + [(fault, "--link-type pcap") for fault in ("down", "deleted")]
    + [(fault, "--link-type udp") for fault in ("cut", "down", "own MTU lowered")],
)
def test_a_transfer_outlives_a_broken_link_and_uses_it_again(fault, options):
    breaking, mending = FAULTS[fault]
    with endless_transfer(*options.split()) as job:
        await_traffic(job, 1, 1 << 20)
        apply(job, breaking)
        await_traffic(job, 0, LAP_BYTES)
        apply(job, mending)
        await_traffic(job, 1, 1 << 20)
        stats = end_transfer(job)
    assert stats["totals"]["retransmitted_frames"] > 0
    assert_nothing_spun(stats)


def test_a_link_that_leads_nowhere_from_the_start_is_used_once_it_does():
    with endless_transfer("--cut", "1@0") as job:
        await_traffic(job, 0, LAP_BYTES)
        assert received_bytes(job.node(1), 1) == 0
        job.inside(job.launcher(), "nft", "flush chain netdev lab cut1")
        await_traffic(job, 1, 1 << 20)
        assert_nothing_spun(end_transfer(job))


@pytest.mark.parametrize("link", [0, 1])
def test_a_job_ends_well_with_a_link_that_never_worked(link):
    stats = run(
        "-n", 3, "--cut", f"{link}@0", "netbench", "incast", "--bytes", "8,1M", "--count", 8
    ).stats
    assert stats["verified"] is True
    assert [node["links"][link]["rx_frames"] for node in stats["nodes"]] == [0, 0, 0]


def is_at_rest(process):
    """Every thread sleeps, and the kernel charges the process no clock tick for a while."""

    def threads():
        paths = Path(f"/proc/{process}/task").glob("*/stat")
        return [path.read_text().rsplit(")", 1)[1].split() for path in paths]

    def ticks():
        return sum(int(fields[11]) + int(fields[12]) for fields in threads())

    before = ticks()
    time.sleep(0.2)
    return ticks() == before and all(fields[0] == "S" for fields in threads())


@pytest.mark.parametrize("fault", ["down", "deleted", "carrier lost"])
def test_an_idle_node_stays_at_rest_when_a_link_breaks(fault):
    with Job("bash", "-c", 'exec "$0" < <(sleep 300)', BUILD / "bench" / "idle") as job:
        job.wait_until(lambda: "idle" in job.output(), "the job had started")
        apply(job, FAULTS[fault][0])
        node = job.node(1)
        job.wait_until(lambda: is_at_rest(node), "the node was at rest")


def test_a_peer_with_no_link_left_fails_every_pending_operation():
    """netbench names the failure only after all of its handles have completed."""
    with endless_transfer("--peer-timeout", 2) as job:
        await_traffic(job, 1, 1 << 20)
        job.inside(job.launcher(), "sh", "-c", "ip link delete rail0; ip link delete rail1")
        result = job.finish(check=False)
    assert result.status == 1
    assert re.search(
        r"node (0: operations on node 1|1: operations on node 0) failed", result.stderr
    )


def test_a_job_with_no_link_at_all_says_so():
    result = run("--loss", 1, "--peer-timeout", 0.5, "netbench", "ping-pong", check=False)
    assert result.status == 1
    assert re.search(r"node [01]: .*node [01]", result.stderr)


def test_a_tiny_ring_wraps_on_a_slow_link_and_closes_at_once():
    options = "--links 20M --mtu 1500 --copy-mode cp --tx-ring-frames 2".split()
    stats = run(*options, "netbench", "one-way", "--bytes", "256K", "--count", 3).stats
    assert stats["verified"] is True
    assert stats["nodes"][0]["links"][0]["tx_frames"] > 500
    assert stats["totals"]["corrupt_frames"] == 0
    assert_nothing_spun(stats)


@pytest.mark.parametrize("options", ["--copy-mode gather", "--copy-mode cp", "--link-type udp"])
def test_a_full_transmit_queue_loses_nothing(options):
    lab = "--links 100M --mtu 1500 --host-buffer 6K".split()
    stats = run(*lab, *options.split(), "netbench", "one-way", "--bytes", "1M", "--count", 3).stats
    assert stats["verified"] is True
    assert stats["nodes"][0]["links"][0]["kernel"]["queue_drops"] > 0
    assert_nothing_spun(stats)
    if "udp" not in options:
        assert_counts_equal_the_kernels(stats)
