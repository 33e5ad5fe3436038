"""PARMACS programs, built by `edgedsm cc` and run on several nodes."""

import subprocess
from pathlib import Path

import pytest

from jobs import EDGEDSM, run

HERE = Path(__file__).parent
STRICT = ["-O2", "-Wall", "-Wextra", "-Wshadow", "-Werror"]
FAMILIES = ["locks", "conditions", "pauses", "subscripts", "fences", "atomics"]


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def build(folder, name, *options, command="cc"):
    sources = [HERE / "team.c.in", HERE / f"{name}.c.in"]
    output_of(EDGEDSM, command, *STRICT, *options, *sources, "-o", folder / name)
    return folder / name


@pytest.fixture(scope="module")
def macros(tmp_path_factory):
    options = ["-std=c89", "-pedantic", "-D_DEFAULT_SOURCE"]
    return build(tmp_path_factory.mktemp("macros"), "macros", *options)


@pytest.fixture(scope="module")
def habits(tmp_path_factory):
    return build(tmp_path_factory.mktemp("habits"), "habits")


def play(program, scenario, *, nodes=3, threads=1, workers=None, singly=False, **options):
    arguments = [scenario, workers or nodes * threads, *(["singly"] if singly else [])]
    result = run("-n", nodes, "-t", threads, program, *arguments, **options)
    assert result.stdout.endswith(f"{scenario} passed\n")
    return result


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_of_macros(macros, family):
    play(macros, family, nodes=3, threads=2)


@pytest.mark.parametrize("singly", [False, True])
@pytest.mark.parametrize("workers", [1, 2, 7])
def test_both_creates_with_fewer_and_more_workers_than_slots(macros, workers, singly):
    play(macros, "locks", workers=workers, singly=singly)


@pytest.mark.parametrize("singly", [False, True])
def test_both_creates_get_the_fast_barrier(macros, singly):
    assert play(macros, "locks", singly=singly).stats["dsm"]["barrier_rounds"] > 0


def test_the_macros_work_in_cxx(tmp_path):
    play(build(tmp_path, "macros", command="c++"), "atomics")


@pytest.mark.parametrize(("flags", "prefix"), [(["-s", "-Ulen", "-Uindex"], ""), (["-P"], "m4_")])
def test_a_makefile_may_run_m4_itself(tmp_path, flags, prefix):
    m4 = ["m4", *flags, output_of(EDGEDSM, "cc", "--print-macros").rstrip("\n")]
    (tmp_path / "team.h").write_text(output_of(*m4, HERE / "team.h.in"))
    for name in ("team.c", "macros.c"):
        text = (HERE / f"{name}.in").read_text()
        text = text.replace('#include "team.h"', f"{prefix}include(team.h)")
        (tmp_path / name).write_text(output_of(*m4, "-", input=text, cwd=tmp_path))
    output_of(EDGEDSM, "cc", *STRICT, "-I", HERE, "team.c", "macros.c", cwd=tmp_path)
    play(tmp_path / "a.out", "atomics")


def test_names_that_are_not_calls_stay_as_they_are():
    text = 'puts("LOCK and BARRIER"); index(a, b); len(c); /* CREATE */\n'
    m4 = ["m4", output_of(EDGEDSM, "cc", "--print-macros").rstrip("\n"), "-"]
    assert output_of(*m4, input=text).endswith(text)


def test_monitors_are_refused(tmp_path):
    (tmp_path / "monitor.c.in").write_text("MAIN_ENV\nvoid f(void) { MENTER(m) }\n")
    command = [EDGEDSM, "cc", "-c", "monitor.c.in"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode != 0
    assert "no PARMACS monitors" in done.stderr


@pytest.mark.parametrize("scenario", ["statics", "vast"])
@pytest.mark.parametrize("vm", ["auto", "mprotect"])
def test_large_and_sparse_memory(habits, scenario, vm):
    play(habits, scenario, env={"EDGEDSM_VM": vm})


def test_function_pointers_and_stdout_in_shared_memory(habits):
    lines = play(habits, "pointers").stdout.splitlines()[:-1]
    assert sorted(lines) == [f"{worker} gives {2 * worker} and 4" for worker in range(3)]


def test_main_reads_stdin(habits):
    lines = play(habits, "stdin", stdin="1 20\n300\n").stdout.splitlines()[:-1]
    assert sorted(lines) == [f"{worker} has 321" for worker in range(3)]


def test_files_from_any_worker(habits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    play(habits, "files", nodes=2, threads=2)
    parts = b"".join((tmp_path / f"part-{worker}").read_bytes() for worker in range(4))
    assert parts == bytes(at % 251 for at in range(400_000))
    for worker in range(4):
        assert (tmp_path / f"unclosed-{worker}").read_text() == f"left open by {worker}"


def test_polling_under_a_lock_ends(habits):
    play(habits, "polling", nodes=3, threads=2)


def test_a_node_takes_its_own_lock_without_messages(habits):
    roi = play(habits, "own-lock").stats["roi"]
    assert roi["dsm"]["lock_transfers"] < 20
    assert roi["totals"]["data_frames"] < 1000


def test_initialising_touches_nothing(habits):
    # The locks cover 4096 pages. What remains is the workers' start and end.
    roi = play(habits, "initialise").stats["roi"]
    assert roi["dsm"]["read_faults"] + roi["dsm"]["write_faults"] < 50
    assert roi["totals"]["data_frames"] < 500
