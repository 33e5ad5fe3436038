"""System calls, stdio and C++ streams, with arguments in protected shared pages."""

import os

import pytest

from jobs import BUILD, run

GROUPS = ["descriptors", "fortified", "sockets", "stdio", "paths", "process"]


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def play(group, program="library_calls", vm="auto"):
    # The program makes its buffers invalid before each call, which a carried page would undo.
    result = run("--vm", vm, "--carry", 0, BUILD / "tests" / program, group)
    assert result.stats["verified"] is True
    return result


@pytest.mark.parametrize("group", GROUPS)
def test_plain_calls(group):
    play(group)


@pytest.mark.parametrize("group", GROUPS)
def test_fortified_and_large_file_calls(group):
    play(group, "library_calls_fortified", "mprotect")


def test_cxx_streams_on_every_node():
    numbers, last = play("streams").stdout.splitlines()
    assert len(numbers) >= 300_000 and numbers.startswith("0 2 4 6 8 10 13 ")
    assert last == "node 1"


def test_a_bound_workers_threads_are_not_bound():
    processors = len(os.sched_getaffinity(0))
    if processors == 1:
        pytest.skip("there is only one processor")
    assert int(play("threads").stdout) == processors


@pytest.mark.parametrize("vm", ["auto", "mprotect"])
def test_forked_children_stay_out_of_the_job(vm):
    assert play("children", vm=vm).stderr.count("a forked child has touched a static") == 2
