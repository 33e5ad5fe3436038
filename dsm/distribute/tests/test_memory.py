"""Programs whose data fits only on all nodes together."""

import re
import subprocess
from pathlib import Path

import pytest

from jobs import EDGEDSM, run

SOURCE = Path(__file__).with_name("programs") / "beyond_a_node.cpp"
BOUND_MIB = 32
RUNTIME_MIB = 64
PAGES_A_MIB = 256
SMALL_NODES = ("-n", 4, "--memory", f"{BOUND_MIB}M")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("memory") / "program"
    words = ["c++", "-std=c++20", "--distribute", "-fopenmp", "-O2", SOURCE, "-o", path]
    subprocess.run([EDGEDSM, *words], check=True)
    return path


def run_rightly(*arguments):
    result = run(*arguments)
    assert result.stdout.startswith("0 mistakes")
    return result


@pytest.mark.parametrize(
    ("case", "options"),
    [
        ("main-writes", ""),
        ("main-writes", "--vm mprotect"),
        ("main-writes", "--protocol hlrc"),
        ("main-reads", ""),
        ("main-reads", "--block 64K"),
        ("all-read", "-t 2"),
        ("all-write-each-page", ""),
        ("atomics", ""),
        ("file", ""),
        ("locale", ""),
    ],
)
def test_three_times_a_nodes_memory_is_right_and_within_the_bound(program, case, options):
    result = run_rightly(*SMALL_NODES, *options.split(), program, case, 3 * BOUND_MIB)
    kernels_peak = int(re.search(r"has had (\d+) MiB", result.stdout)[1])
    peaks = [node["peak_memory_bytes"] >> 20 for node in result.stats["nodes"]]
    assert BOUND_MIB < kernels_peak <= BOUND_MIB + RUNTIME_MIB
    assert peaks[0] > BOUND_MIB and max(peaks) <= BOUND_MIB + RUNTIME_MIB
    moved = result.stats["dsm"]["pages_evicted"] + result.stats["dsm"]["pages_spilled"]
    assert moved * result.stats["config"]["block"] >= BOUND_MIB << 20


def test_a_program_that_fits_evicts_nothing(program):
    counters = run_rightly("-n", 4, "--memory", "128M", program, "all-read", 64).stats["dsm"]
    assert counters["pages_evicted"] == counters["pages_spilled"] == counters["pages_reloaded"] == 0


def test_one_thread_uses_the_memory_of_nodes_that_run_no_worker(program):
    result = run_rightly(*SMALL_NODES, "--memory-nodes", 3, program, "main-reads", 3 * BOUND_MIB)
    assert [node["workers"] for node in result.stats["nodes"]] == [1, 0, 0, 0]
    assert "1 node x 1 worker and 3 memory nodes" in result.stderr
    assert "got no thread" not in result.stderr
    assert all(node["time"]["serial"] == 0 for node in result.stats["nodes"])


def test_hosts_may_differ_in_size(program, tmp_path):
    script = tmp_path / "sized"
    script.write_text(
        '#!/bin/sh\n[ "$EDGEDSM_NODE" != 1 ] || export EDGEDSM_MEMORY=256M\nexec "$@"\n'
    )
    script.chmod(0o755)
    stats = run_rightly("-n", 2, "--memory", "32M", script, program, "main-writes", 160).stats
    small, large = (node["peak_memory_bytes"] >> 20 for node in stats["nodes"])
    assert small <= BOUND_MIB + RUNTIME_MIB < 128 < large


def test_a_stream_does_not_push_out_the_pages_in_use(program):
    counters = run_rightly("-n", 8, "--memory", "48M", program, "stream", 160).stats["dsm"]
    assert counters["pages_evicted"] > 100 * PAGES_A_MIB
    # Each of the hot array's 2,048 pages is used twenty times.
    assert counters["pages_reloaded"] < 2 * 2048


@pytest.mark.parametrize("case", ["main-writes", "main-reads"])
def test_when_all_nodes_are_full_the_job_ends_with_each_nodes_use(program, case):
    result = run(*SMALL_NODES, program, case, 5 * BOUND_MIB, check=False)
    assert result.status == 1 and "does not fit on all nodes together" in result.stderr
    uses = re.findall(r"node (\d) holds (\d+) MiB", result.stderr)[:4]
    assert [node for node, _ in uses] == list("0123")
    assert all(int(held) > 0.8 * BOUND_MIB for _, held in uses)


def test_thrashing_is_named_in_virtual_time(program):
    result = run_rightly(
        *SMALL_NODES, "--memory-nodes", 3, "--virtual-time", program, "main-writes", 96
    )
    assert result.stats["clock"] == "virtual"
    assert "thrashing" in [cause["kind"] for cause in result.stats["causes"][:2]]
    assert "memory was short" in result.stderr


def test_large_writes_stay_whole_where_memory_is_ample(program):
    run_rightly("-n", 2, "-t", 2, program, "appends", 20)


@pytest.mark.parametrize("case", ["locks-destroyed", "locks-freed"])
def test_the_tables_of_locks_shrink(program, case):
    assert run_rightly("-n", 2, program, case, 2).stats["dsm"]["locks_retired"] > 1 << 16


@pytest.mark.parametrize(
    ("options", "cause"),
    [("--memory 8M", "at least 16M"), ("-n 2 --memory-nodes 2", "--memory-nodes 2")],
)
def test_a_job_that_could_not_work_is_refused(options, cause):
    result = run(*options.split(), "fft", check=False)
    assert result.status == 2 and cause in result.stderr
