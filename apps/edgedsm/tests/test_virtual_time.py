"""Virtual time against arithmetic. Every figure here is projected; none is the host's wall time."""

import json
import os
import re
import shutil
import struct

import pytest
from machines import COSTS, machine_text
from pytest import approx

from jobs import BUILD, EDGEDSM, assert_counts_equal_the_kernels, run

PROJECTED = BUILD / "tests" / "projected"
PARTS = ("compute", "misses", "locks", "barriers", "wire", "protocol")
GATHERED_BITS = 8 * 2**21


@pytest.fixture
def project(tmp_path):
    def start(case, *options, costs=None, **more):
        machine = tmp_path / "machine.toml"
        machine.write_text(machine_text(**(costs or {})))
        result = run("--virtual-time", "--machine", machine, *options, PROJECTED, case, **more)
        if result.status == 0:
            assert_adds_up(result.stats)
        return result

    return start


def assert_adds_up(stats):
    path = stats["critical_path"]
    assert stats["clock"] == "virtual"
    assert path["seconds"] == approx(stats["roi_seconds"])
    assert sum(path[part] for part in PARTS) == approx(path["seconds"])
    assert 0 <= stats["floor_seconds"] == max(stats["floor"].values()) <= stats["roi_seconds"]
    lists = {"locks": "by_lock", "barriers": "by_barrier", "misses": "by_allocation"}
    for part, name in lists.items():
        seconds = [item["seconds"] for item in path[name]]
        assert sum(seconds) == approx(path[part])
        assert seconds == sorted(seconds, reverse=True)
    assert sum(stats["nodes"][0]["time"].values()) == approx(stats["roi_seconds"], rel=0.01)


@pytest.mark.parametrize(("nodes", "threads"), [(1, 1), (2, 1), (4, 4), (128, 1)])
def test_even_work_scales_with_the_workers(project, nodes, threads):
    stats = project("even", "-n", nodes, "-t", threads).stats
    assert 0 < stats["roi_seconds"] - 1000 / (nodes * threads) < 0.2
    assert stats["critical_path"]["compute"] == approx(1000 / (nodes * threads), abs=0.1)


@pytest.mark.parametrize("nodes", [2, 9])
def test_a_serial_part_obeys_amdahls_law(project, nodes):
    assert 0 < project("amdahl", "-n", nodes).stats["roi_seconds"] - (100 + 900 / nodes) < 0.2


@pytest.mark.parametrize(
    ("options", "seconds"),
    [
        (("-n", 6), 0.1),
        (("-n", 2, "--lead-us", 500), 0.1),
        (("-n", 2, "--cpu-speed", 0.25), 0.4),
        (("-n", 1, "-t", 3), 0.1),
        (("-n", 1, "-t", 3, "--cores", 1), 0.3),
    ],
)
def test_computing_takes_its_cpu_time_however_few_cores_the_host_has(project, options, seconds):
    one_core = ("taskset", "-c", min(os.sched_getaffinity(0)))
    stats = project("computing", *options, wrapper=one_core).stats
    assert stats["roi_seconds"] == approx(seconds, rel=0.25)


@pytest.mark.parametrize(("nodes", "rounds"), [(2, 1), (4, 1), (8, 2)])
def test_barriers_cost_their_delays(project, nodes, rounds):
    stats = project("barriers", "-n", nodes, "--delay", "50ms").stats
    # Two more barriers and the marks of the timed part lie within it.
    assert 100 * rounds <= stats["roi_seconds"] / 0.05 <= 103 * rounds + 5
    assert stats["critical_path"]["wire"] > 0.98 * stats["roi_seconds"]
    assert stats["critical_path"]["by_barrier"][0]["name"] == "gate"


def test_the_machines_costs_are_charged(project):
    stats = project("barriers", costs={"send_call": 0.0003, "latency": 0.0002}).stats
    assert stats["roi_seconds"] > 100 * 0.0005
    assert len(stats["virtual_time"].pop("program_digest")) == 16
    assert stats["virtual_time"] == {
        "reference": None,
        "cores": 2,
        "cpu_speed": 1,
        "delay_seconds": 0,
        "machine": COSTS | {"send_call": 0.0003, "latency": 0.0002},
    }


@pytest.mark.parametrize(("links", "rate"), [("100M", 1e8), ("100M,100M", 2e8)])
def test_a_gather_cannot_beat_its_links(project, links, rate):
    stats = project("gather", "-n", 4, "--links", links, "--mtu", 1500).stats
    assert stats["verified"]
    assert 1 < stats["roi_seconds"] / (3 * GATHERED_BITS / rate) < 1.6
    assert stats["critical_path"]["by_allocation"][0]["name"] == "harvest"
    assert_counts_equal_the_kernels(stats)


def test_senders_share_a_switch_port_whose_queue_is_bounded(project):
    options = ("-n", 4, "--links", "100M", "--mtu", 1500, "--switch-buffer", "32K")
    # With loans the workers would keep their pages, and send nothing.
    stats = project("incast", *options, "--loans", "off").stats
    assert stats["verified"]
    assert stats["roi_seconds"] > 3 * GATHERED_BITS / 1e8
    assert stats["nodes"][0]["links"][0]["kernel"]["switch_drops"] > 0


@pytest.mark.parametrize("protocol", ["hlrc", "genima", "sc"])
def test_lost_frames_and_a_cut_link_are_made_up_for(project, protocol):
    options = ("-n", 3, "--links", "400G,1G,1G", "--loss", 0.02, "--cut", "1@0")
    stats = project("gather", *options, "--protocol", protocol).stats
    assert stats["verified"]
    assert stats["totals"]["retransmitted_frames"] > 0
    assert [link["rx_frames"] > 0 for link in stats["nodes"][0]["links"]] == [True, False, True]


@pytest.mark.parametrize("shape", [("-n", 4), ("-n", 1, "-t", 4)])
def test_a_lock_goes_to_those_who_ask_first_in_virtual_time(project, shape):
    result = project("queue", *shape)
    assert sorted(result.stdout.splitlines()) == [f"{w} is number {3 - w}" for w in range(4)]
    assert result.stats["roi_seconds"] == approx(4, abs=0.1)
    assert result.stats["critical_path"]["compute"] == approx(4, abs=0.1)
    assert result.stats["critical_path"]["by_lock"][0]["name"] == "counter_lock"


def test_serving_takes_a_workers_time_only_if_no_core_is_spare(project):
    shared, spare = (
        project("served", "--cores", cores, costs={"preemption": 3e-4}).stats["nodes"][0]
        for cores in (1, 2)
    )
    assert spare["time"]["preempted"] == 0
    assert shared["time"]["preempted"] > 50 * 3e-4
    assert shared["time"]["compute"] == approx(0.3, rel=0.2)


def test_closing_copies_interrupts_once_for_each_page_table_but_no_lone_receive_thread(project):
    one_core = ("taskset", "-c", min(os.sched_getaffinity(0)))

    def shootdowns(threads):
        options = ("-t", threads, "--cheap-pages", "off", "--progress", "poll")
        stats = project("copies", *options, costs={"shootdown": 0.1}, wrapper=one_core).stats
        if stats["nodes"][0]["vm"] != "uffd":
            pytest.skip("needs userfaultfd")
        return round(stats["roi_seconds"] / 0.1)

    assert 16 <= shootdowns(2) <= 20
    assert 1 <= shootdowns(1) <= 3


def test_a_shootdown_is_charged_to_the_caller_and_to_the_workers_beside_it(project):
    # On one core the host interrupts nobody, so the whole cost is the model's.
    one_core = ("taskset", "-c", min(os.sched_getaffinity(0)))

    def times(*options, **costs):
        options = ("--keep-open", 0, *options)
        stats = project("protections", *options, costs=costs, wrapper=one_core).stats
        node = stats["nodes"][0]
        return {name: seconds * node["workers"] for name, seconds in node["time"].items()}

    def waits(time):
        return sum(time.values()) - time["compute"] - time["preempted"] - time["barrier"]

    charged = times("-t", 3, shootdown=0.1)
    assert 2 * 20 * 0.1 <= charged["preempted"] + 0.01 < 2 * 30 * 0.1
    assert waits(charged) >= 20 * 0.1
    for free in (times("-t", 3), times("-t", 3, "--cores", 1, shootdown=0.1)):
        assert free["preempted"] < 1 and waits(free) < 1


@pytest.mark.parametrize("vm", ["auto", "mprotect"])
@pytest.mark.parametrize(
    ("case", "pages", "unused"),
    [
        ("few-guesses", 16, 12),
        ("many-guesses", 8192, approx(6144, rel=0.2)),
        ("good-guesses", 8192, 0),
    ],
)
def test_pages_that_are_fetched_and_never_used_are_counted(project, vm, case, pages, unused):
    for stats in (project(case, "--vm", vm).stats, run("--vm", vm, PROJECTED, case).stats):
        counted = stats["roi"]["dsm"]
        assert stats["verified"]
        assert (counted["pages_fetched"], counted["pages_unused_estimate"]) == (pages, unused)
        assert counted["read_faults"] < 4


def test_the_floor_of_work_is_its_even_share(project):
    result = project("amdahl", "-n", 4)
    assert result.stats["floor_seconds"] == approx(1000 / 4, abs=0.1)
    assert re.search(r"floor +250 s, or 76.9% of the projected .* its work", result.stderr)


def test_the_floor_of_data_leaves_out_unused_pages(project):
    result = project("few-guesses", "--links", "1M,1M")
    assert result.stats["floor"]["data"] == approx(4 * 4096 * 8 / 2e6)
    assert "set by its data" in result.stderr


def test_the_floor_of_barriers_is_one_delay_each(project):
    stats = project("barriers", "-n", 8, "--delay", "50ms").stats
    assert stats["floor_seconds"] == stats["floor"]["synchronisation"] == approx(5, abs=0.2)


def test_the_programs_clocks_agree_with_the_statistics(project):
    result = project("clocks")
    *clocks, cpu = map(float, result.stdout.split())
    assert clocks == approx([result.stats["roi_seconds"]] * 4, abs=1.1)
    assert clocks[:2] == approx([1100] * 2, abs=0.05)
    assert cpu < 0.05
    assert "(projected, for 2 cores a node)" in result.stderr


def test_the_programs_own_threads_keep_time(project):
    stats = project("threads").stats
    assert stats["verified"]
    assert stats["roi_seconds"] == approx(523, abs=0.1)


def test_a_worker_that_spins_on_a_flag_lets_the_others_go_on(project):
    assert project("flag", "--protocol", "sc").stats["roi_seconds"] > 0.005


def test_profiles_are_on_the_virtual_clock(project, tmp_path):
    trace, pcap = tmp_path / "trace.json", tmp_path / "frames.pcap"
    stats = project("queue", "--sharing", "--trace", trace, "--pcap", pcap).stats
    assert stats["sharing"]["locks"][0]["seconds"] == approx(1, abs=0.05)
    events = json.loads(trace.read_text())["traceEvents"]
    longest = max(
        event["dur"] for event in events if event["ph"] == "X" and "lock" in event["name"]
    )
    assert longest == approx(1e6, rel=0.05)
    capture, at, seconds = pcap.read_bytes(), 24, []
    while at < len(capture):
        whole, _, length, _ = struct.unpack_from("IIII", capture, at)
        seconds.append(whole)
        at += 16 + length
    assert max(seconds) - min(seconds) in (2, 3)


def test_a_deadlock_is_reported_with_who_waits_for_what(project):
    result = project("deadlock", "-n", 3, check=False)
    assert result.status == 1
    # Not by node 0, whose own inquiry takes seconds.
    assert result.stats["failure"] == "deadlock: every worker is waiting for another"
    for text in ("worker 0 waits for lock", "worker 1 holds lock", "is `other_lock`"):
        assert text in result.stderr


def test_a_spinning_program_ends_at_the_timeout(project):
    result = project("spin", "--timeout", 0.5, check=False)
    assert result.status == 124
    assert result.stats["critical_path"] is None and result.stats["floor_seconds"] is None


def test_a_crash_ends_the_job(project):
    result = project("crash", "-n", 3, check=False)
    assert "node 1 was killed by SIGABRT" in result.stats["failure"]


def test_an_installation_may_have_a_blank_in_its_path(project, tmp_path):
    prefix = tmp_path / "my tools"
    (prefix / "bin").mkdir(parents=True)
    (prefix / "lib").symlink_to(BUILD / "lib")
    command = shutil.copy(EDGEDSM, prefix / "bin")
    assert project("even", command=command).stats["roi_seconds"] == approx(500, abs=0.2)


def test_a_wrapper_that_drops_the_preloaded_library_is_refused(project):
    result = project("even", "env", "-u", "LD_PRELOAD", check=False)
    assert "a wrapper must keep that variable" in result.stats["failure"]


def test_a_run_in_real_time_says_so_and_books_traps_apart():
    stats = run(PROJECTED, "served").stats
    assert stats["clock"] == "real"
    assert not {"virtual_time", "critical_path", "floor_seconds"} & set(stats)
    assert stats["nodes"][1]["time"]["traps"] > 0
    assert sum(stats["nodes"][0]["time"].values()) == approx(stats["roi_seconds"], rel=0.01)
