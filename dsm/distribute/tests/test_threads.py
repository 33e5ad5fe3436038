"""pthreads, C++ threads, and input and output from any thread, under --distribute."""

import functools
import subprocess
from pathlib import Path

import pytest
from machines import machine_text

from jobs import EDGEDSM, run

SOURCES = Path(__file__).with_name("threads")
COMPILERS = {".c": ["cc"], ".cpp": ["c++", "-std=c++20"], ".f90": ["fortran"]}
ON_1_2_4 = pytest.mark.parametrize("nodes", [1, 2, 4])
POSIX = """joins stack_size exits mutexes tries conditions rwlocks barriers onces keys semaphores
    c11 processors stand_ins seldom_written"""
FILES = "standard_input large_blocks sockets folders children mappings shared_stream"
STANDARD = "containers conditions futures waits shared_pointers initialisers unwinding helpers"


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")

    @functools.cache
    def program(name, *options):
        source = SOURCES / name
        output = folder / (source.stem + "".join(options))
        command = [EDGEDSM, *COMPILERS[source.suffix], "--distribute", "-pthread", *options]
        subprocess.run([*command, source, "-o", output], cwd=folder, check=True)
        return output

    return program


def passed(names):
    return "".join(f"{name} passed\n" for name in names.split())


def run_cases(program, names, nodes, folder="", *options, **more):
    return run(
        "-n",
        nodes,
        *options,
        program,
        *names.split(),
        env={"FOLDER": str(folder)},
        **more,
    )


@ON_1_2_4
def test_pthreads(build, nodes):
    assert run_cases(build("posix.c", "-O1"), POSIX, nodes).stdout == passed(POSIX)


def test_readers_of_a_lock_do_not_take_turns(build):
    # One token would otherwise visit every node in each of 300 rounds.
    counted = run_cases(build("posix.c", "-O1"), "readers", 4).stats["dsm"]
    assert counted["lock_transfers"] < 200


def test_a_reader_with_a_lease_is_not_taken_to_spin(build):
    result = run_cases(build("posix.c", "-O1"), "long_readers", 2)
    assert "spins" not in result.stderr and result.stats["dsm"]["pages_guarded"] == 0


def test_homes_move_at_a_barrier_of_all_threads_but_main(build):
    # A page that is lent needs no move, and the schedule decides which of the two comes first.
    program = build("posix.c", "-O1")
    counted = run_cases(program, "moving_homes", 2, "", "--loans", "off").stats["dsm"]
    assert counted["pages_migrated"] == 16
    assert counted["barrier_rounds"] >= 2 * 40


@pytest.mark.parametrize("options", ["--protocol sc", "--vm mprotect"])
def test_pthreads_in_other_kinds_of_job(build, options):
    result = run_cases(build("posix.c", "-O1"), POSIX, 2, "", *options.split())
    assert result.stdout == passed(POSIX)


def test_pthreads_in_virtual_time(build, tmp_path):
    (tmp_path / "machine").write_text(machine_text())
    options = ["--virtual-time", "--machine", tmp_path / "machine"]
    assert run_cases(build("posix.c", "-O1"), POSIX, 2, "", *options).stdout == passed(POSIX)


def test_detached_threads_give_their_workers_back(build):
    assert run_cases(build("posix.c", "-O1"), "many_detached", 1).stdout == passed("many_detached")


@ON_1_2_4
def test_the_job_outlives_a_main_that_exits_as_a_thread(build, nodes):
    result = run_cases(build("posix.c", "-O1"), "main_exits", nodes)
    assert result.stdout == "the last thread ends\n"


@ON_1_2_4
def test_the_standard_library(build, nodes, tmp_path):
    result = run_cases(build("standard.cpp"), STANDARD + " streams", nodes, tmp_path, stdin="10")
    expected = passed(STANDARD + " streams") + "the sum is 16.00, not ff"
    assert sorted(result.stdout.splitlines()) == sorted(expected.splitlines())


@ON_1_2_4
def test_files_and_the_state_of_the_process(build, nodes, tmp_path):
    program = build("files.c", "-O2", "-D_FORTIFY_SOURCE=2", "-w")
    names = FILES + " standard_output process_state"
    result = run_cases(program, names, nodes, tmp_path, stdin="42 typed\nend")
    assert result.stdout == (
        passed(FILES)
        + "the epoch: Thu Jan  1 00:00:00 1970\n[Unknown error 9999]\n"
        + passed("standard_output process_state")
        + "goodbye from node 0\n"
    )


def test_a_node_whose_clock_is_far_off_tells_the_time_of_node_0(build, tmp_path):
    ahead = ["unshare", "--map-current-user", "--time", "--monotonic", "500000"]
    if subprocess.run([*ahead, "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("time namespaces are not allowed here")
    script = tmp_path / "skewed"
    program = build("files.c", "-O2", "-D_FORTIFY_SOURCE=2", "-w")
    script.write_text(
        f'#!/bin/sh\n[ "$EDGEDSM_NODE" = 0 ] && exec {program} "$@"\n'
        f'exec unshare --time --monotonic 500000 {program} "$@"\n'
    )
    script.chmod(0o700)
    assert run_cases(script, "clocks", 2, tmp_path).stdout == passed("clocks")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("private_argument", "putenv runs on node 0, and cannot take"),
    ],
)
def test_what_is_not_carried_is_refused_by_name(build, name, message, tmp_path):
    program = build("files.c", "-O2", "-D_FORTIFY_SOURCE=2", "-w")
    result = run_cases(program, name, 2, tmp_path, check=False)
    assert result.status != 0 and message in result.stderr


def test_a_plain_mutex_that_is_locked_twice_is_reported(build):
    result = run_cases(build("posix.c", "-O1"), "lock_twice", 2, check=False)
    assert result.status != 0 and "is locked again by the worker that holds it" in result.stderr


def test_fortran_units_and_random_numbers_are_as_on_one_node(build):
    one, two, four = (
        run("-n", nodes, build("units.f90"), "word", stdin="42\n").stdout.splitlines()
        for nodes in (1, 2, 4)
    )
    assert one[:3] == ["begun: 43 word 3 4", "42 4 2 1.5 2.5", "node 0"]
    assert two == four == [*one[:2], "node 1", one[3]]
