"""Under --distribute, inheritance, signals and mappings are those of one process."""

import functools
import os
import signal
import subprocess
from pathlib import Path

import pytest
from machines import machine_text

from jobs import EDGEDSM, Job, run

SOURCES = Path(__file__).with_name("process")
SIGNALS = """only_taker_sleeps threads_inherit runtime_computes_quietly raises broken_pipe waits
    kills_of_threads timers jumps alternate_stack timer_threads teams_inherit
    single_while_main_is_busy storm ends_with_traps"""
MAPPINGS = "protections reservations dropped_pages later_writes writes_reach_the_file left_mapped"


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")

    @functools.cache
    def program(name):
        options = ["--distribute", "-fopenmp", "-O1", "-D_FORTIFY_SOURCE=2"]
        command = [EDGEDSM, "cc", *options, SOURCES / f"{name}.c", "-o", name, "-lm"]
        subprocess.run(command, cwd=folder, check=True)
        return folder / name

    return program


def check_cases(program, names, *options, **more):
    result = run(*options, program, *names.split(), **more)
    assert result.stdout == "".join(f"{name} passed\n" for name in names.split())


@pytest.mark.parametrize("job", ["-n 1", "-n 4", "-n 2 --vm mprotect"])
def test_inheritance_and_signals(build, job):
    check_cases(build("signals"), SIGNALS, *job.split())


def test_inheritance_and_signals_in_virtual_time(build, tmp_path):
    (tmp_path / "machine").write_text(machine_text())
    options = ["-n", 2, "--virtual-time", "--machine", tmp_path / "machine", "--cpu-speed", 1.5]
    names = "threads_inherit runtime_computes_quietly raises waits kills_of_threads teams_inherit"
    check_cases(build("signals"), names + " single_while_main_is_busy", *options)


@pytest.mark.parametrize("targets", ["command", "nodes", "all"])
def test_a_signal_from_outside_reaches_the_handler_once(build, targets):
    with Job("-n", 3, build("signals"), "counts_outside_signals") as job:
        job.wait_until(lambda: "ready" in job.output(), "the handler was installed")
        nodes = [job.node(number) for number in (2, 1, 0)]
        command = [job.process.pid]
        chosen = {"command": command, "nodes": nodes, "all": [*command, job.launcher(), *nodes]}
        for process in chosen[targets]:
            os.kill(process, signal.SIGTERM)
        job.wait_until(lambda: "saved" in job.output(), "the handler had run")
        # It comes behind any copy of the first signal that the launcher still holds.
        job.process.send_signal(signal.SIGUSR2)
        assert job.finish().stdout == "ready\nsaved\n1\ncounts_outside_signals passed\n"


def test_a_handler_saves_its_work_and_dies_of_its_signal(build):
    with Job("-n", 2, build("signals"), "saves_and_dies") as job:
        job.wait_until(lambda: "ready" in job.output(), "the handler was installed")
        job.process.send_signal(signal.SIGTERM)
        result = job.finish(check=False)
    assert (result.status, result.stdout) == (128 + signal.SIGTERM, "ready\nsaved\n")
    assert "interrupted by SIGTERM" in result.stderr


@pytest.mark.parametrize("job", ["-n 1", "-n 2 -t 2", "-n 4 --vm mprotect", "-n 2 --protocol sc"])
def test_mappings(build, job, tmp_path):
    check_cases(build("mappings"), MAPPINGS, *job.split(), env={"FOLDER": str(tmp_path)})
    assert (tmp_path / "file").read_bytes()[4096:4101] == b"\1\2\3\4\0"


@pytest.mark.parametrize(
    ("name", "status", "cause"),
    [
        ("refused", 128 + signal.SIGSEGV, "node 1: SIGSEGV"),
        ("fixed_after_unmapping", 1, "or has unmapped, cannot work"),
    ],
)
def test_misuse_of_a_mapping_is_named(build, name, status, cause, tmp_path):
    result = run("-n", 2, build("mappings"), name, env={"FOLDER": str(tmp_path)}, check=False)
    assert result.status == status and cause in result.stderr
