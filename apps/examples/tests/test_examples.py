"""The examples, built and run as the guide says."""

import subprocess
from pathlib import Path

import pytest

from jobs import EDGEDSM, run

EXAMPLES = Path(__file__).parents[1]
DOCS = EXAMPLES.parents[1] / "docs"


def build(folder, name, *options):
    command = "c++ -std=c++20" if name.endswith(".cpp") else "cc"
    strict = ["-O2", "-Wall", "-Wextra", "-Werror"]
    words = [
        EDGEDSM,
        *command.split(),
        *strict,
        *options,
        EXAMPLES / name,
        "-o",
        folder / "example",
    ]
    subprocess.run(words, check=True)
    return folder / "example"


@pytest.mark.parametrize(
    ("name", "total"),
    [("first.c", sum(range(1001))), ("first.cpp", sum(i * i for i in range(1000)))],
)
def test_first_programs(tmp_path, name, total):
    output = run("-n", 3, "-t", 2, build(tmp_path, name)).stdout
    assert output == f"{total}, from 6 workers on 3 nodes\n"
    source = (EXAMPLES / name).read_text()
    assert len(source.splitlines()) <= 20
    assert source in (DOCS / "programming.md").read_text()


def test_primes(tmp_path):
    assert run("-n", 3, build(tmp_path, "primes.c.in"), 3).stdout == "9592 primes\n"


def heat_by_python(size=256, steps=20):
    plate = [[(i * 7 + j * 13) % 10 if i else 100 for j in range(size)] for i in range(size)]
    for _ in range(steps):
        plate[1:-1] = [
            [row[0], *((up[j] + down[j] + row[j - 1] + row[j + 1]) / 4 for j in range(1, size - 1))]
            + [row[-1]]
            for up, row, down in zip(plate, plate[1:], plate[2:], strict=False)
        ]
    return sum(value * value for row in plate for value in row)


def test_openmp_inside_each_worker(tmp_path):
    env = {"OMP_NUM_THREADS": "3", "OMP_WAIT_POLICY": "passive"}
    *bands, total = run(build(tmp_path, "heat.c", "-fopenmp"), env=env).stdout.splitlines()
    assert sorted(bands) == [
        "node 0: rows 1 to 127 on 3 threads",
        "node 1: rows 128 to 254 on 3 threads",
    ]
    assert float(total.split()[-1]) == pytest.approx(heat_by_python(), rel=1e-11)
