"""`--delay` in the lab. A busy machine may make a frame late, but never early."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest

from jobs import BUILD, Job, needs_lab, run

pytestmark = needs_lab

STAMPS = Path(__file__).with_name("stamps.py")
C_API_TEST = BUILD / "tests" / "c_api_test"


@pytest.mark.parametrize("options", ["-n 3", "-n 3 --links 1G,max", "--direct"])
def test_every_frame_arrives_once_in_order_and_never_early(options, tmp_path):
    stats = run(*options.split(), "--delay", "40ms", sys.executable, STAMPS, tmp_path, 20).stats
    assert stats["config"]["delay"] == "40ms"
    nodes = range(len(stats["nodes"]))
    for node in nodes:
        links = json.loads((tmp_path / f"{node}.json").read_text())
        assert len(links) == 2
        for frames in links:
            assert min(age for _, _, age in frames) >= 0.04
            for sender in nodes:
                numbers = [number for source, number, _ in frames if source == sender]
                assert numbers == ([] if sender == node else list(range(20)))


@pytest.mark.parametrize("link_type", ["packet", "pcap", "udp"])
def test_a_job_runs_at_the_shortest_delay(link_type):
    stats = run("-n", 3, "--delay", "20us", "--link-type", link_type, C_API_TEST).stats
    assert all(link["kernel"]["rx_frames"] > 0 for link in stats["nodes"][0]["links"])


def broadcast(count):
    """A node's command that sends frames on link 0, if it is node 0, and does not wait for them."""
    script = f"""
import os, socket
link = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, 0)
for _ in range({count} if os.environ["EDGEDSM_NODE"] == "0" else 0):
    link.sendto(bytes(100), ("lab0", 0x88B6, 0, 0, bytes([255] * 6)))
"""
    return sys.executable, "-c", script


def test_a_relay_that_overflows_says_so():
    result = run("--links", "max", "--delay", "1s", *broadcast(20_000))
    assert "--delay 1s was not kept" in result.stderr and "lost" in result.stderr


def test_a_relay_that_is_late_says_so():
    with Job("--delay", "20us", "sleep", 300) as job:
        sender, receiver, launcher = job.node(0), job.node(1), job.launcher()
        os.kill(launcher, signal.SIGSTOP)
        job.inside(sender, "env", "EDGEDSM_NODE=0", *broadcast(1))
        os.kill(launcher, signal.SIGCONT)

        def arrived():
            (link,) = json.loads(job.inside(receiver, "ip", "-j", "-s", "link", "show", "lab0"))
            return link["stats64"]["rx"]["packets"] == 1

        job.wait_until(arrived, "the frame arrived")
        job.process.terminate()
        assert "late on average" in job.finish(check=False).stderr
