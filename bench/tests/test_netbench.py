"""netbench on lab links: every mode, and every setting of the transport."""

import json

import pytest

from jobs import (
    BUILD,
    assert_counts_equal_the_kernels,
    assert_every_link_carried_frames,
    needs_lab,
    run,
)

pytestmark = needs_lab


def netbench(lab, arguments, **more):
    result = run(*lab.split(), "netbench", *arguments.split(), "--json", **more)
    return [json.loads(line) for line in result.stdout.splitlines()], result.stats


@pytest.mark.parametrize("operation", ["write", "read"])
@pytest.mark.parametrize(
    ("nodes", "mode", "flows"),
    [(2, "ping-pong", 2), (2, "one-way", 1), (2, "two-way", 2), (5, "incast", 4)],
)
def test_each_mode_delivers_what_it_reports(nodes, mode, flows, operation):
    arguments = f"{mode} --op {operation} --bytes 4,9001,300K --count 40 --misalign 3"
    lines, stats = netbench(f"-n {nodes}", arguments)
    operations = 40 if (mode, operation) == ("ping-pong", "read") else 40 * flows
    assert [line["bytes"] for line in lines] == [4, 9001, 307200]
    for line in lines:
        assert (line["operations"], line["checked"]) == (operations, True)
        assert line["ops_per_s"] == pytest.approx(operations / line["seconds"])
        assert line["mb_per_s"] == pytest.approx(line["ops_per_s"] * line["bytes"] / 1e6, abs=1e-5)
        assert 0 < line["latency_us"] <= line["latency_p99_us"]
    payload = operations * (4 + 9001 + 307200)
    assert payload <= stats["totals"]["payload_bytes"] < 1.001 * payload
    assert stats["verified"] is True
    assert_every_link_carried_frames(stats)
    assert_counts_equal_the_kernels(stats)


def test_the_default_sizes_make_a_table():
    rows = run("netbench", "one-way", "--seconds", 0.01).stdout.splitlines()
    assert rows[0] == "one-way, write" and "MB/s" in rows[1]
    assert [int(row.split()[0]) for row in rows[2:]] == [4**power for power in range(1, 12)]


SETTINGS = [
    "--link-type pcap",
    "--link-type udp",
    "--link-type udp --mtu 1500 --loss 0.02",
    "--link-type pcap --loss 0.05",
    "--direct --loss 0.05",
    "--ordering strict --loss 0.05",
    "--scheduler srr",
    "--scheduler wsrr --weights 3,1",
    "--scheduler wd --links 2G,1G",
    "--scheduler sampled",
    "--progress interrupt",
    "--progress poll",
    "--spin-us 0",
    "--receive-threads 2",
    "--send-threads 2",
    "--bind-threads=off",
    "--threads 4",
    "--copy-mode cp",
    "--copy-mode map",
    "--any-address",
    "--window-frames 4",
    "--rx-ring-bytes 256K",
    "--copy-mode cp --tx-ring-frames 2",
    "--queue-bytes 16M",
    "--peer-timeout 60",
    "--links 32xmax",
    "--mtu 576",
    "--mtu 65535",
    "--net 8x1",
    "--loss 0.1",
]


@pytest.mark.parametrize("operation", ["write", "read"])
@pytest.mark.parametrize("setting", SETTINGS)
def test_every_byte_arrives_under_each_setting(setting, operation):
    lines, stats = netbench(setting, f"two-way --op {operation} --bytes 24,64K --count 100")
    assert [(line["operations"], line["checked"]) for line in lines] == [(200, True)] * 2
    assert_every_link_carried_frames(stats, stats["config"]["link_type"])
    if "--loss" in setting:
        links = [link for node in stats["nodes"] for link in node["links"]]
        lost = sum(link["tx_frames"] - link["rx_frames"] for link in links)
        assert lost > 10 and stats["totals"]["retransmitted_frames"] > 0
    elif stats["config"]["link_type"] != "udp":
        assert_counts_equal_the_kernels(stats)


def test_loopback_carries_it_too():
    lines, stats = netbench("--lab loopback", "two-way --bytes 64K --count 100")
    assert lines[0]["operations"] == 200
    for node in stats["nodes"]:
        assert [(link["type"], link["tx_frames"] > 0) for link in node["links"]] == [
            ("udp", True)
        ] * 2


def test_the_artificial_bound_is_marked_as_unchecked():
    lines, stats = netbench("--copy-mode nocp", "one-way --bytes 1M --count 5")
    assert (lines[0]["checked"], stats["verified"]) == (False, None)
    assert stats["totals"]["discarded_bytes"] > 0


def test_a_wrong_byte_fails_the_job():
    """Only the nodes' sizes differ, so the checker looks for its bytes in the wrong places."""
    script = "exec $0 one-way --count 9 --bytes $((4000 + 8 * EDGEDSM_NODE))"
    result = run("sh", "-c", script, BUILD / "libexec/edgedsm/netbench", check=False)
    assert result.status == 1
    assert "node 1: byte 4000 of 4008 is wrong in operation 0 from node 0" in result.stderr


def test_replies_that_fill_the_smallest_queue_fail_nothing():
    lines, _ = netbench("--queue-bytes 4M", "two-way --op read --bytes 4M --count 8")
    assert len(lines) == 1


def test_a_small_switch_buffer_survives_an_incast():
    lines, _ = netbench("-n 16 --net 1L-1G --switch-buffer 32K", "incast --bytes 64K --count 16")
    assert lines[0]["operations"] == 15 * 16


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("netbench", "takes one mode"),
        ("netbench sideways", "takes one mode"),
        ("netbench one-way --bytes 0", "--bytes '0'"),
        ("netbench one-way --bytes 8,65M", "--bytes '65M'"),
        ("netbench one-way --op swap", "--op 'swap'"),
        ("netbench one-way --fast", "no option '--fast'"),
        ("-n 3 netbench two-way", "needs 2 nodes, not 3"),
        ("-n 1 netbench incast", "at least 2 nodes"),
        ("--native netbench one-way", "no --native build"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    result = run(*arguments.split(), check=False)
    assert result.status != 0 and cause in result.stderr


@needs_lab
@pytest.mark.parametrize(
    ("options", "multicasts"),
    [
        ("--mtu 1500", True),
        ("--secure --loss 0.01", True),
        ("--runs off --delay 50us", True),
        ("--multicast=off --loss 0.01", False),
        ("--link-type udp", False),
    ],
)
def test_a_write_to_all_leaves_its_writer_once(options, multicasts):
    transfer = "netbench fan-out --op write-to-all --bytes 1M --count 4".split()
    stats = run("-n", 5, *options.split(), *transfer).stats
    writer = stats["nodes"][0]
    assert stats["verified"] is True and writer["network"]["to_all_bytes"] == 4 << 20
    assert (writer["network"]["multicast_frames"] > 0) == multicasts
    assert (stats["totals"]["relayed_parts"] > 0) != multicasts
    assert sum(link["kernel"]["tx_bytes"] for link in writer["links"]) < 1.5 * (4 << 20)
    if "loss" not in options and "udp" not in options:
        assert_counts_equal_the_kernels(stats)


@needs_lab
@pytest.mark.parametrize("options", ["--mtu 1500", "--loss 0.02"])
def test_long_reads_are_answered_in_place(options):
    transfer = "netbench two-way --op read --in-place --bytes 64K,3M --count 6".split()
    stats = run(*options.split(), *transfer).stats
    assert stats["verified"] is True and stats["totals"]["corrupt_frames"] == 0
