"""The peers run on lab links, and `./dev bench` draws the right verdicts. No speed is asserted."""

import subprocess
import sys
from pathlib import Path

import pytest

from jobs import BUILD, needs_lab

SUITE = Path(__file__).parents[1] / "suite"
sys.path.insert(0, str(SUITE))

from main import ROWS, choose, over_other_build, schedule  # noqa: E402
from probes import OtherBuild, Setup, Transfer  # noqa: E402

needs_mpi = pytest.mark.skipif(not (BUILD / "bench/mpi").exists(), reason="Open MPI is missing")


@needs_lab
@pytest.mark.parametrize("mode", ["ping-pong", "one-way"])
@pytest.mark.parametrize(
    ("program", "way"),
    [("bare", "ring"), ("bare", "sendmmsg")]
    + [pytest.param("mpi", way, marks=needs_mpi) for way in ("put", "get", "send")],
)
def test_a_peers_payload_crosses_the_links(program, way, mode):
    """`measure` refuses a result that the kernel's byte counts do not bear out."""
    figures = Transfer(program, "", f"{mode} --op {way} --bytes 64K").measure(Setup(BUILD, 0.05))
    assert figures["operations"] > 0
    assert figures["bytes"] == (9000 if program == "bare" else 65536)


def verdict(name, ours, *theirs):
    (row,) = [row for row in ROWS if row.name == name]
    values = [ours, *([value] for value in theirs)]
    pairs = zip(row.probes(), values, strict=True)
    return row.is_met({probe: [{row.figure: each} for each in runs] for probe, runs in pairs})


def test_verdicts_use_medians_and_each_peers_best_way():
    assert verdict("latency", [1, 5.2, 99], 4, 5, 1, 1) is True
    assert verdict("latency", [1, 5.3, 99], 4, 5, 99, 99) is False
    assert verdict("4k", [1199], 300, 400, 900, 1000) is False
    assert verdict("4k", [600], 100, 200, 900, 1000) is True
    assert verdict("1L-1G", [118.7]) is False
    assert verdict("resends", [0, 0, 1]) is False
    assert verdict("4k-read", [1], 1) is None
    assert [verdict("vt-max-fft", [x], 100) for x in (84, 86, 114, 116)] == [
        False,
        True,
        True,
        False,
    ]
    assert [verdict("paper16-lu", [x]) for x in (10.9, 11)] == [False, True]


def timed(rows, seconds):
    """Results in which each probe took `seconds(probe)`."""
    return {probe: [{"seconds": seconds(probe)}] for probe in schedule(rows, 1)}


def test_summaries_combine_their_rows_ratios():
    slow = {"lu": 4, "fmm": 16}
    rows = choose(["2n-geomean", "2n-worst", "2n-six", "vt-max-within"])

    def seconds(probe):
        return 2 * (slow.get(probe.name, 1) if probe.options == "-n 2" else 1)

    results = timed(rows, seconds)
    found = {row.name: (row.value(results), row.is_met(results)) for row in rows[16:19] + rows[-1:]}
    assert found == {
        "2n-geomean": (pytest.approx(64 ** (1 / 16)), True),
        "2n-worst": (16, False),
        "2n-six": (pytest.approx(4 ** (1 / 6)), False),
        "vt-max-within": (14, True),
    }
    # Threads, two real nodes and two virtual ones: the real runs serve both kinds of row.
    assert len(results) == 3 * 16


def test_long_rows_run_only_when_named_and_then_once():
    assert not [row for row in choose(["*", "*-lu"]) if "16-" in row.name]
    assert [probe.name for probe in schedule(choose(["paper16-*lu"]), None)] == ["lu"]


def test_another_build_runs_in_the_same_passes(tmp_path):
    rows = choose(["2n-fft", "2n-lu", "1n-lu"], against=tmp_path)
    queue = schedule(rows, 2)
    assert [sum(isinstance(p, OtherBuild) for p in part) for part in (queue[:8], queue[8:])] == [
        2,
        2,
    ]
    other = {"fft": 0.5, "lu": 8}
    results = timed(rows, lambda p: other[p.probe.name] if isinstance(p, OtherBuild) else 1)
    assert over_other_build(rows, results) == [
        "2n-* over the other build: 2 rows, geometric mean 0.50 x, worst 2.00 x (2n-fft)"
    ]


@needs_lab
def test_the_suite_prints_the_rows_asked_for():
    options = ["--build", BUILD, "--repeats", "1", "--seconds", "0.05"]
    command = [sys.executable, SUITE / "main.py", *options, "1L-1G", "start-2", "idle-m*"]
    command += ["step-barrier", "2n-fft", "sparse", "omp2-barrier", "--size", "test"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    judged = [
        line.split()[0] for line in output.splitlines() if " met " in line or "MISSED" in line
    ]
    assert judged == ["1L-1G", "start-2", "idle-memory", "step-barrier", "2n-fft", "sparse"]
    assert "omp2-barrier" in output and "libgomp" in output
