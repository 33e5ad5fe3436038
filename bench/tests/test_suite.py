"""The peers run on lab links, and `./dev bench` draws the right verdicts. No speed is asserted."""

import subprocess
import sys
from pathlib import Path

import pytest

from jobs import BUILD, needs_lab

SUITE = Path(__file__).parents[1] / "suite"
sys.path.insert(0, str(SUITE))

from main import ROWS  # noqa: E402
from probes import Setup, Transfer  # noqa: E402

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
    assert verdict("latency", [1, 6, 99], 4, 5, 1, 1) is True
    assert verdict("latency", [1, 6.1, 99], 4, 5, 99, 99) is False
    assert verdict("4k", [850], 300, 400, 900, 1000) is True
    assert verdict("4k", [849], 300, 400, 900, 1000) is False
    assert verdict("4k", [600], 100, 200, 900, 1000) is True
    assert verdict("1L-1G", [118.7]) is False
    assert verdict("resends", [0, 0, 1]) is False
    assert verdict("4k-read", [1], 1) is None


@needs_lab
def test_the_suite_prints_the_rows_asked_for():
    options = ["--build", BUILD, "--repeats", "1", "--seconds", "0.05"]
    command = [sys.executable, SUITE / "main.py", *options, "1L-1G", "start-2", "idle-m*"]
    command += ["step-barrier", "2n-fft"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    judged = [
        line.split()[0] for line in output.splitlines() if " met " in line or "MISSED" in line
    ]
    assert judged == ["1L-1G", "start-2", "idle-memory", "step-barrier", "2n-fft"]
