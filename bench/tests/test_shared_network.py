"""MultiEdge beside junk, another job, and the frames of a job that has died."""

import contextlib
import json
import os
import signal
import socket
import struct
import subprocess
import sys
import threading
from pathlib import Path

from test_link_faults import LAP_BYTES, await_traffic, end_transfer, endless_transfer

from jobs import BUILD, PATIENCE_S, Job, entering, needs_lab

pytestmark = needs_lab


class Guest:
    """A netbench job on the interfaces of another job's two nodes. This is its launcher."""

    def __init__(self, host, arguments, **settings):
        self.channels, self.nodes, self.endings = [], [], [None, None]
        self.shares = [None, None]
        self.meeting = threading.Barrier(2)
        for node in (0, 1):
            ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            place = {"NODE": node, "INDEX_ON_HOST": node, "NODES": 2, "NODES_ON_HOST": 2}
            variables = place | {"CONTROL_FD": theirs.fileno(), "NICS": "lab0,lab1"} | settings
            command = [BUILD / "libexec/edgedsm/netbench", *arguments.split(), "--json"]
            with theirs:
                self.nodes.append(
                    subprocess.Popen(
                        [*entering(host.node(node)), *command],
                        env=os.environ | {f"EDGEDSM_{k}": str(v) for k, v in variables.items()},
                        pass_fds=[theirs.fileno()],
                        stdout=subprocess.DEVNULL,
                    )
                )
            self.channels.append(ours)
        self.servers = [threading.Thread(target=self.serve, args=[node]) for node in (0, 1)]
        for server in self.servers:
            server.start()

    def serve(self, node):
        with (
            self.channels[node] as channel,
            contextlib.suppress(OSError, threading.BrokenBarrierError),
        ):
            while packet := channel.recv(65536):
                kind, body = packet[:1], packet[1:]
                if kind in (b"R", b"F"):
                    self.endings[node] = json.loads(body) if kind == b"R" else body.decode()
                elif kind == b"X":
                    self.shares[node] = struct.pack("I", len(body)) + body
                    self.meeting.wait()
                    answer = b"X" + b"".join(self.shares)
                    self.meeting.wait()
                    channel.send(answer)

    def ending(self, node):
        """The node's report, or the cause of its failure."""
        self.servers[node].join(PATIENCE_S)
        return self.endings[node]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.meeting.abort()
        for process in self.nodes:
            process.kill()
            process.wait()


def test_copies_damaged_frames_and_noise_change_nothing():
    with endless_transfer() as job:
        await_traffic(job, 0, 1 << 20)
        job.inside(job.node(0), sys.executable, Path(__file__).with_name("junk.py"), "lab0", 300)
        await_traffic(job, 0, LAP_BYTES)
        network = end_transfer(job)["nodes"][1]["network"]
    assert network["duplicate_frames"] > 0
    assert network["corrupt_frames"] > 0
    assert network["foreign_frames"] > 0


def test_two_jobs_share_the_same_interfaces_and_bridges():
    with endless_transfer() as job:
        await_traffic(job, 0, 1 << 20)
        with Guest(job, "two-way --bytes 50000 --count 200") as guest:
            assert [guest.ending(node)["verified"] for node in (0, 1)] == [True, True]
        stats = end_transfer(job)
    assert stats["totals"]["corrupt_frames"] == stats["totals"]["link_failures"] == 0


def test_a_restarted_peer_is_not_taken_for_the_old_one():
    """The old node 0 goes on resending to the address where the new node 1 listens."""
    with (
        Job("--links", "400M,400M", "sleep", 300) as lab,
        Guest(lab, "two-way --bytes 64K --count 1G", PEER_TIMEOUT=3) as old,
    ):
        await_traffic(lab, 0, 1 << 20)
        old.nodes[1].kill()
        with Guest(lab, "two-way --bytes 50000 --count 1G") as new:
            assert "operations on node 1 failed" in old.ending(0)
            await_traffic(lab, 0, LAP_BYTES)
            for process in new.nodes:
                process.send_signal(signal.SIGUSR1)
            assert [new.ending(node)["verified"] for node in (0, 1)] == [True, True]
