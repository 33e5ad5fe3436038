"""OpenMP's constructs across nodes, in programs built as a user would."""

import functools
import subprocess
from pathlib import Path

import pytest

from jobs import EDGEDSM, run

SOURCES = Path(__file__).with_name("openmp")
COMPILERS = {".c": ["cc"], ".cpp": ["c++", "-std=c++20"], ".f90": ["fortran"]}
CASES = {
    "teams.c": "regions nested schedules nowait_loops ordered doacross sections singles exclusion"
    " scans cancels targets allocators from_a_pthread shares",
    "tasks.cpp": "stolen_at_the_end steals_and_waits_acquire waiter_helps_its_thief recursion"
    " objects_are_copied dependences groups nested_reductions taskloops detached cancelled_group",
    "newer_entries.c": "device_copies registered_scalars no_foreign_runtime affinity_formats",
}
JOBS = ["-n 1 -t 3", "-n 2 -t 2", "-n 4", "-n 2 --protocol sc", "-n 2 --virtual-time"]


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")

    @functools.cache
    def program(name):
        source = SOURCES / name
        command = [EDGEDSM, *COMPILERS[source.suffix], "--distribute", "-fopenmp"]
        subprocess.run([*command, source, "-o", source.stem], cwd=folder, check=True)
        return folder / source.stem

    return program


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("source", CASES)
def test_constructs(build, source, job):
    names = CASES[source].split()
    result = run(*job.split(), build(source), *names, env={"OMP_CANCELLATION": "true"})
    assert result.stdout == "".join(f"{name} passed\n" for name in names)


@pytest.mark.parametrize(("nodes", "vm"), [(1, "auto"), (2, "auto"), (4, "mprotect")])
def test_fortran_routines_and_internal_procedures(build, nodes, vm):
    result = run("-n", nodes, "--vm", vm, build("routines.f90"))
    assert result.stdout == f"16 338350 {nodes - 1}\n"


def test_homes_still_move_in_a_program_with_tasks(build):
    result = run("-n", 2, "-t", 2, build("tasks.cpp"), "steps_with_moving_homes")
    assert result.stdout == "steps_with_moving_homes passed\n"
    assert result.stats["nodes"][1]["dsm"]["pages_migrated"] > 0


def test_the_variables_reach_every_node(build):
    env = {"OMP_NUM_THREADS": "4, 3", "OMP_SCHEDULE": " Guided,5", "OMP_STACKSIZE": "32 M"}
    result = run("-n", 2, build("teams.c"), "settings", env=env | {"OMP_DISPLAY_ENV": "true"})
    assert "node 1: 4 threads, then 3; schedule 3,5\n" in result.stdout
    assert result.stderr.count("OMP_SCHEDULE = 'GUIDED,5'") == 1


@pytest.mark.parametrize(
    ("name", "value"),
    [("OMP_NUM_THREADS", "0"), ("OMP_SCHEDULE", "dynamic,x"), ("OMP_STACKSIZE", "4 pages")],
)
def test_a_bad_variable_is_named(build, name, value):
    result = run("-n", 1, build("teams.c"), "regions", env={name: value}, check=False)
    assert result.status != 0 and f"{name} is `{value}`, and must be" in result.stderr


@pytest.mark.parametrize(("levels", "warnings"), [(1, 0), (2, 2)])
def test_each_node_says_once_that_a_nested_team_is_cut(build, levels, warnings):
    result = run("-n", 2, build("teams.c"), "nested", env={"OMP_MAX_ACTIVE_LEVELS": str(levels)})
    assert result.stderr.count("asks for 3 threads gets one") == warnings


def test_a_team_beyond_the_limit_is_refused(build):
    result = run("-n", 1, build("teams.c"), "too_many_threads", check=False)
    assert result.status != 0 and "5000 threads, and the limit is 1024" in result.stderr


def test_a_plain_region_costs_only_its_barriers(build):
    def counters(times):
        stats = run("-n", 2, build("teams.c"), "plain_regions", env={"TIMES": str(times)}).stats
        return stats["nodes"][1]["dsm"]

    few, many = counters(10), counters(210)
    assert many["barriers"] - few["barriers"] == 200 * 3
    for name in ("read_faults", "write_faults", "lock_waits", "remote_atomics"):
        assert many[name] - few[name] < 20, name


def test_a_region_starts_with_one_message_to_each_node(build):
    def messages(times):
        stats = run("-n", 6, build("teams.c"), "plain_regions", env={"TIMES": str(times)}).stats
        return stats["dsm"]["barrier_rounds"]

    # Each of its two barriers takes four messages from each node.
    assert messages(60) - messages(10) == 50 * (5 + 2 * 6 * 4)


def test_fortran_s_own_signal_handlers_hide_no_deadlock(build):
    result = run("-n", 2, "--timeout", 30, build("stuck.f90"), check=False)
    assert "deadlock: every worker is waiting for another" in result.stderr
