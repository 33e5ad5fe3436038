"""The lab's network does what its settings say, and nothing else."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from jobs import BUILD, Job, needs_lab, run

pytestmark = needs_lab

FRAMES = Path(__file__).with_name("frames.py")


def send_frames(*options, count=50, **more):
    """Which frames from node 0 reached node 1, and the kernel's counters by node and link."""
    with tempfile.TemporaryDirectory() as folder:
        result = run(*options, sys.executable, FRAMES, folder, count, **more)
    counters = [[link["kernel"] for link in node["links"]] for node in result.stats["nodes"]]
    return json.loads(result.stdout), counters


def on_node_0(*options, script, **more):
    return run(*options, "sh", "-c", f'[ "$EDGEDSM_NODE" != 0 ] || {{ {script}; }}', **more).stdout


@pytest.mark.parametrize(
    "options", ["-n 3", "-n 3 --links 1G,max,100M", "--direct", "-n 3 --delay 20us"]
)
def test_links_carry_exactly_what_is_sent_and_to_nobody_else(options):
    arrived, counters = send_frames(*options.split())
    for link, numbers in enumerate(arrived):
        assert sorted(numbers) == list(range(50))
        expected = [(50, 50_000, 0, 0), (0, 0, 50, 50_000), (0, 0, 0, 0)]
        for node, counts in zip(counters, expected, strict=False):
            keys = ("tx_frames", "tx_bytes", "rx_frames", "rx_bytes")
            assert tuple(node[link][key] for key in keys) == counts


def test_an_idle_lab_is_silent():
    for node in run("-n", 3, "sleep", 2).stats["nodes"]:
        assert [set(link["kernel"].values()) for link in node["links"]] == [{0}, {0}]


def test_rates_queues_and_mtu_are_set_on_nodes_and_switch_ports():
    options = "--links 40G,max,500M --mtu 1500 --switch-buffer 64K --host-buffer 1M".split()
    with Job(*options, "sleep", 300) as job:
        for process, prefix, limit in [(job.node(1), "", 2**20), (job.launcher(), "node1", 2**16)]:
            shapers = json.loads(job.inside(process, "tc", "-j", "-raw", "qdisc"))
            found = {
                shaper["dev"]: (shaper["options"]["rate"] * 8, shaper["options"]["limit"])
                for shaper in shapers
                if shaper["kind"] == "tbf" and shaper["dev"].startswith(prefix)
            }
            assert found == {prefix + "lab0": (40e9, limit), prefix + "lab2": (500e6, limit)}
            interfaces = json.loads(job.inside(process, "ip", "-j", "link"))
            assert {each["mtu"] for each in interfaces if each["ifname"] != "lo"} == {1500}


@pytest.mark.parametrize("options", [[], ["--direct"]])
def test_loss_drops_its_share_silently_and_the_seed_picks_the_frames(options):
    def lossy(seed):
        arrived, counters = send_frames(*options, "--loss", 0.75, "--seed", seed, count=200)
        assert [link["tx_frames"] for link in counters[0]] == [200, 200]
        return [sorted(numbers) for numbers in arrived]

    first = lossy(1)
    assert all(30 <= len(numbers) <= 70 for numbers in first)
    assert first[0] != first[1]
    assert lossy(1) == first
    assert lossy(2) != first


@pytest.mark.parametrize("options", [[], ["--direct"], ["--direct", "--delay", "20us"]])
def test_a_cut_link_carries_nothing(options):
    arrived, counters = send_frames(*options, "--cut", "1@0,0@1000")
    assert [len(numbers) for numbers in arrived] == [50, 0]
    assert counters[0][1]["tx_frames"] == 50


@pytest.mark.parametrize(("loss", "expected"), [(1, 0), (1e-12, 50)])
def test_the_extremes_of_loss(loss, expected):
    arrived, _ = send_frames("--loss", loss)
    assert [len(numbers) for numbers in arrived] == [expected] * 2


def test_a_cut_begins_and_ends():
    with Job("--cut", "1@1.5-3", "sleep", 300) as job:
        launcher = job.launcher()

        def is_cut():
            return "drop" in job.inside(launcher, "nft", "list chain netdev lab cut1")

        assert not is_cut()
        job.wait_until(is_cut, "the cut began")
        job.wait_until(lambda: not is_cut(), "the cut ended")


def test_udp_needs_no_arp_on_the_most_nodes():
    script = "ip neighbour show nud permanent"
    lines = on_node_0("-n", 128, "--links", "max", "--link-type", "udp", script=script).splitlines()
    assert len(lines) == 127
    assert any(line.startswith("10.77.0.128 dev lab0 lladdr 02:ed:00:00:00:80") for line in lines)


def test_an_ordinary_user_gets_a_lab_and_stays_that_user():
    user = os.geteuid() or 65534
    wrapper = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        for file in (BUILD / "bin" / "edgedsm", FRAMES, *BUILD.glob("lib/libmultiedge.so*")):
            shutil.copy(file, folder)
        script = f"id -u; /usr/bin/python3 {folder}/frames.py {folder} 5"
        output = run(
            *("--links", "1G,max", "--cut", "1@0", "sh", "-c", script),
            command=f"{folder}/edgedsm",
            wrapper=wrapper if os.geteuid() == 0 else [],
            env={"LD_LIBRARY_PATH": folder, "PATH": "/usr/bin:/bin"},
            stats=False,
        ).stdout.splitlines()
    assert output[:2] == [str(user)] * 2
    assert [len(numbers) for numbers in json.loads(output[2])] == [5, 0]


def forbidding(*kinds):
    """A wrapper that starts the command in a user namespace whose own limits are zero."""
    limits = "".join(f"echo 0 > /proc/sys/user/max_{kind}_namespaces && " for kind in kinds)
    return ["unshare", "--map-root-user", "sh", "-c", limits + 'exec "$@"', "sh"]


def test_root_needs_no_user_namespace():
    arrived, _ = send_frames(wrapper=forbidding("user"))
    assert [len(numbers) for numbers in arrived] == [50, 50]


def test_without_namespaces_it_says_so_and_uses_loopback():
    script = 'echo "$EDGEDSM_LINK_TYPE $EDGEDSM_NICS"'
    result = run("sh", "-c", script, wrapper=forbidding("user", "net"))
    assert result.stdout == "udp lo,lo\n" * 2
    (line,) = result.stderr.splitlines()
    assert "user namespaces are not allowed" in line and "UDP on loopback" in line
    assert result.stats["config"]["lab"] == "loopback"


@pytest.mark.parametrize(
    "wish",
    ["--loss 0.1", "--net 1L-1G", "--links 1G", "--mtu 1500", "--direct", "--cut 0@1"]
    + ["--link-type packet", "--lab namespaces"],
)
def test_without_namespaces_it_refuses_what_loopback_cannot_give(wish):
    result = run(*wish.split(), "echo", "ran", wrapper=forbidding("user", "net"), check=False)
    assert result.status != 0 and result.stdout == ""
    assert "user namespaces are not allowed" in result.stderr
