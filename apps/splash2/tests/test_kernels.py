"""The answers, output and limits of FFT, LU, Radix and Ocean, on the native build."""

import cmath
import re

import pytest
from bundled import native


def numbers_after(title, output):
    """The numbers in the paragraph that follows `title`."""
    paragraph = re.search(rf"^ *{title}\n(.*?)(\n\n|\Z)", output, re.DOTALL | re.MULTILINE)[1]
    return [float(word) for word in paragraph.replace(",", " ").split()]


def rand48(seed, count):
    state = seed << 16 | 0x330E
    return [state := (0x5DEECE66D * state + 11) % 2**48 for _ in range(count)]


def test_fft_prints_the_discrete_fourier_transform():
    parts = [state / 2**48 for state in rand48(0, 128)]
    signal = [complex(*parts[index : index + 2]) for index in range(0, 128, 2)]
    expected = []
    for frequency in range(64):
        total = sum(
            x * cmath.exp(-2j * cmath.pi * frequency * t / 64) for t, x in enumerate(signal)
        )
        expected += [total.real, total.imag]
    output = native("fft", "-m6", "-p4", "-o")
    assert numbers_after("Data values after FFT:", output) == pytest.approx(expected, abs=0.0051)


@pytest.mark.parametrize("program", ["lu", "lu-ncb"])
def test_lu_factors_the_originals_matrix(program):
    entries = [(state >> 17) / 32767 for state in rand48(1, 25)]
    rows = [[entries[5 * j + i] * (10 if i == j else 1) for j in range(5)] for i in range(5)]
    output = native(program, "-n5", "-b2", "-p4", "-o")
    before = numbers_after("Matrix before decomposition:", output)
    assert before == pytest.approx(sum(rows, []), abs=0.051)
    for pivot in range(5):
        for j in range(pivot + 1, 5):
            rows[pivot][j] /= rows[pivot][pivot]
            for i in range(pivot + 1, 5):
                rows[i][j] -= rows[i][pivot] * rows[pivot][j]
    after = numbers_after("Matrix after decomposition:", output)
    assert after == pytest.approx(sum(rows, []), abs=0.051)


def test_radix_sorts_the_originals_keys():
    output = native("radix", "-n1000", "-p3", "-o")
    keys = numbers_after("UNSORTED KEY VALUES", output)
    assert keys[:4] == [405901, 211274, 271374, 343919]
    assert numbers_after("SORTED KEY VALUES", output) == sorted(keys)


@pytest.mark.parametrize(("program", "workers"), [("ocean", 1), ("ocean", 8), ("ocean-ncp", 4)])
def test_ocean_takes_the_originals_sweeps(program, workers):
    output = native(program, "-o", "-p", workers)
    solves = re.findall(r"^iter (\d+), level 7, residual norm (\S+), work = ", output, re.MULTILINE)
    assert [int(sweeps) for sweeps, _ in solves] == [71, 31, 22, 12, 2, 5, 3, 12, 2, 4, 11, 13, 12]
    assert float(solves[0][1]) == pytest.approx(8.00274594e-08, rel=1e-7, abs=0)
    assert float(solves[-1][1]) == pytest.approx(2.45353138e-08, rel=1e-7, abs=0)


@pytest.mark.parametrize(
    ("command", "passed", "failed"),
    [
        ("fft", "TEST PASSED", "TEST FAILED"),
        ("lu -n64", "TEST PASSED", "TEST FAILED: ("),
        ("radix", "PASSED: All keys in place.", "keys out of place."),
        ("cholesky --mesh 4", "PASSED", "Max error is "),
    ],
)
def test_prints_the_lines_that_scripts_look_for(command, passed, failed):
    output = native(*command.split(), "-p2", "-st")
    assert passed in output.splitlines()
    assert re.search(r"PROCESS STATISTICS\n.*\n.*\n +0 .*\n +1 .*\n +Avg ", output)
    assert re.search(r"^Total time without initialization : [ \d]{16}$", output, re.MULTILINE)
    assert failed in native(*command.split(), "-t", "--corrupt", 0, status=1)


@pytest.mark.parametrize(
    "command",
    [
        "fft -m2 -p2",
        "fft -m8 -p16 -l7",
        "fft -m12 -p2 -n8",
        "lu -n1 -p4",
        "lu -n37 -b5 -p6",
        "lu -n20 -b64 -p3",
        "lu-ncb -n37 -b1 -p7",
        "radix -n3 -p16",
        "radix -n5000 -r2 -m1 -p7",
        "radix -n5000 -r4096 -m4294967295 -p5",
        "ocean -n4 -p4",
        "ocean -n10 -p32",
        "ocean-ncp -n18 -p16 -t 86400 -e 1e-9 -r 30000",
        "cholesky --mesh 1 -p16",
        "cholesky --mesh 4 -B1 -C1 -p6",
        "cholesky --mesh 6 -B4096 -p3",
    ],
)
def test_verifies_at_the_edges(command):
    assert native(*command.split(), "--verify").endswith("\nVERIFIED\n")


@pytest.mark.parametrize(
    "command",
    [
        "fft -m12",
        "lu -n100",
        "lu-ncb -n100",
        "radix -n20000",
        "ocean -n66",
        "ocean-ncp -n66",
        "cholesky --mesh 5",
    ],
)
def test_the_check_catches_each_stale_page(command):
    def corrupt(page):
        output = native(*command.split(), "-p2", "--corrupt", page, status=1)
        assert output.endswith("\nVERIFICATION FAILED\n")
        return int(re.search(rf"Made page {page} of (\d+) stale", output)[1])

    pages = corrupt(0)
    assert pages >= 8
    for page in range(1, pages):
        corrupt(page)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fft -m4 -p3", "these counts work: 1, 2, 4\n"),
        ("fft -m4 -p8", "these counts work: 1, 2, 4\n"),
        ("fft -m5", "-m must be even"),
        ("fft -m64", "-m must be a whole number from 2 to 30"),
        ("lu -n0", "-n must be a whole number from 1 to 131072"),
        ("lu -n131072 -b131072 -p1024", "GiB of memory"),
        ("lu -p0", "-p must be a whole number from 1 to 1024"),
        ("radix -r1000", "-r must be a power of two"),
        ("radix -n99999999999999999999", "-n must be a whole number"),
        ("ocean -n256", "such as 130 or 258"),
        ("ocean-ncp -n6 -p6", "these counts work: 1, 2, 4, 8, 16\n"),
        ("ocean -e nan", "-e must be a number"),
        ("cholesky --size test matrix", "not both"),
    ],
)
def test_refuses(command, message):
    assert message in native(*command.split(), status=2)


def test_ocean_says_when_the_model_is_unstable():
    assert "the solver gave up" in native("ocean", "-n18", "-r1", "-t600", "-p2", status=1)
