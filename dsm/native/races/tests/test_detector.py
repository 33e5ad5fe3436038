"""`edgedsm cc --races` and `--native`."""

import csv
import subprocess
from pathlib import Path

import pytest
from machines import machine_text

from jobs import BUILD, EDGEDSM, run

HERE = Path(__file__).parent
PARMACS = [HERE.parents[2] / "parmacs/tests" / name for name in ("team.c.in", "macros.c.in")]
pytestmark = pytest.mark.skipif(
    "-fsanitize" in (BUILD / "CMakeCache.txt").read_text(),
    reason="a library with sanitizers needs programs with them",
)


def build(program, *words, command="cc"):
    done = subprocess.run([EDGEDSM, command, "-O1", *words, "-o", program], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    return program


def line(file, tag):
    lines = (HERE / file).read_text().splitlines()
    return f"{file}:{next(at for at, text in enumerate(lines, 1) if f'/* {tag} */' in text)}"


def races_of(program, scenario):
    result = run("-n", 4, program, scenario, check=False)
    found = [text for text in result.stderr.splitlines() if text.startswith("edgedsm: data race")]
    assert result.status == (66 if found else 0), result.stderr
    assert f"--races: {len(found)} data race" in result.stderr
    return found


@pytest.fixture(scope="module")
def workers(tmp_path_factory):
    return build(tmp_path_factory.mktemp("races") / "workers", "--races", HERE / "workers.c")


@pytest.fixture(scope="module")
def threads(tmp_path_factory):
    words = ["--races", "--distribute", "-fopenmp", HERE / "threads.c"]
    return build(tmp_path_factory.mktemp("races") / "threads", *words)


def test_the_dsms_synchronisation_is_understood(workers):
    assert run("-n", 2, "-t", 3, workers, "orderly").stdout == f"2 nodes, 6 slots, {6 * 1225} 3\n"


@pytest.mark.parametrize(
    ("scenario", "variable", "sides"),
    [
        ("flag", "`flag`", {"worker 3 writes": "sets", "worker 0 reads": "spins"}),
        ("epoch", "`counter`", {"worker 0 writes": "early", "worker 1 reads": "late"}),
        ("mixed", "`counter`", {"worker 1 writes": "atomic", "worker 2 writes": "plain"}),
        (
            "locks",
            f"byte 40 of `grid`, allocated at {line('workers.c', 'allocates')}",
            {"worker 1 writes": "stores", "worker 2 writes": "stores"},
        ),
    ],
)
def test_a_race_is_named_with_both_lines_and_workers(workers, scenario, variable, sides):
    (race,) = races_of(workers, scenario)
    assert f"data race on {variable}: " in race
    for side, tag in sides.items():
        assert f"{side} at {line('workers.c', tag)}" in race


def test_openmp_and_posix_synchronisation_is_understood(threads, tmp_path):
    native = build(tmp_path / "native", "--native", "--distribute", "-fopenmp", HERE / "threads.c")
    expected = run("--native", "-t", 6, native, "orderly").stdout
    assert expected.startswith("6 threads, ")
    assert run("-n", 3, "-t", 2, threads, "orderly").stdout == expected


def test_races_in_openmp_and_posix_threads(threads):
    (race,) = races_of(threads, "nowait")
    assert f"worker 0 writes at {line('threads.c', 'fills')}" in race
    assert f"worker 1 reads at {line('threads.c', 'peeks')}" in race
    race = races_of(threads, "posix")[0]
    assert "on `sum`" in race and race.count(line("threads.c", "adds")) == 2


@pytest.mark.parametrize(("option", "job"), [("--races", "-n2"), ("--native", "--native")])
def test_parmacs(tmp_path, option, job):
    program = build(tmp_path / "macros", option, *PARMACS, command="c++")
    for family in ("locks", "conditions", "pauses", "subscripts", "atomics"):
        assert run(job, "-t", 2, program, family, 4).stdout.endswith(f"{family} passed\n")


def test_a_native_build_is_a_sweeps_baseline(tmp_path):
    build(tmp_path / "own", HERE / "workers.c")
    build(tmp_path / "own-native", "--native", HERE / "workers.c")
    (tmp_path / "own.toml").write_text('programs = "./own idle"\nverify = false\nrepeats = 1\n')
    subprocess.run([EDGEDSM, "sweep", "own.toml", "-o", "out"], cwd=tmp_path, check=True)
    with open(tmp_path / "out/results.csv") as table:
        (row,) = (row for row in csv.DictReader(table) if row["command"] == "./own idle")
    assert float(row["speedup"]) > 0

    refused = run("-n", 2, tmp_path / "own-native", check=False)
    assert refused.status != 0 and "edgedsm run --native" in refused.stderr


def test_virtual_time_is_refused(workers, tmp_path):
    machine = tmp_path / "machine.toml"
    machine.write_text(machine_text())
    refused = run("--virtual-time", "--machine", machine, workers, "flag", check=False)
    assert refused.status == 1 and "--virtual-time does not apply" in refused.stderr
