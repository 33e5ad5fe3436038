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
    result = run(build(tmp_path, "heat.c", "-fopenmp"), env=env)
    assert "--distribute" not in result.stderr
    *bands, total = result.stdout.splitlines()
    assert sorted(bands) == [
        "node 0: rows 1 to 127 on 3 threads",
        "node 1: rows 128 to 254 on 3 threads",
    ]
    assert float(total.split()[-1]) == pytest.approx(heat_by_python(), rel=1e-11)


def collatz_by_python(limit):
    steps = {1: 0}

    def steps_from(number):
        if number not in steps:
            steps[number] = 1 + steps_from(3 * number + 1 if number % 2 else number // 2)
        return steps[number]

    return sum(map(steps_from, range(1, limit + 1)))


def test_threads_that_stay_on_node_zero_are_reported_once(tmp_path):
    program = build(tmp_path, "collatz.c", "-fopenmp")
    env = {"OMP_NUM_THREADS": "3", "OMP_WAIT_POLICY": "passive"}
    assert run("-n", 2, program, 8, env=env).stderr.count("--distribute") == 1
    assert "--distribute" not in run("-n", 1, program, 8, env=env).stderr


def test_the_openmp_tutorial(tmp_path):
    def tallies(stats):
        source = (EXAMPLES / "collatz.c").read_text().splitlines()
        line = next(number for number, text in enumerate(source, 1) if "calloc(" in text)
        return next(b for b in stats["sharing"]["objects"] if f"collatz.c:{line}" in b["name"])

    total = collatz_by_python(200 * 8)
    program = build(tmp_path, "collatz.c", "--distribute", "-fopenmp", "-g")
    assert run("-n", 1, program, 8).stdout == f"{total} steps, by 1 threads\n"
    projected = run("-n", 8, "--virtual-time", program, 8)
    assert projected.stdout == f"{total} steps, by 8 threads\n"
    (region,) = projected.stats["regions"]
    assert region["runs"] == 200 and region["name"].startswith("main._omp_fn.0 (collatz.c:")
    assert 0 < region["seconds"] <= projected.stats["roi_seconds"]
    assert sum(region["time"].values()) > 4 * region["seconds"]

    packed = run("-n", 3, "--sharing", program, 8)
    assert "False sharing in" in packed.stderr
    program = build(tmp_path, "collatz.c", "--distribute", "-fopenmp", "-g", "-DSPACING=512")
    padded = run("-n", 3, "--sharing", program, 8)
    assert "False sharing in" not in padded.stderr
    assert padded.stdout == packed.stdout == f"{total} steps, by 3 threads\n"
    assert tallies(padded.stats)["faults"] * 10 < tallies(packed.stats)["faults"]
