"""A program's own signal handlers work, whatever they interrupt."""

import signal

import pytest

from jobs import BUILD, run

PROGRAM = BUILD / "tests" / "dsm-signalled"


@pytest.mark.parametrize("vm", ["auto", "mprotect"])
@pytest.mark.parametrize("name", ["globals", "atomics", "blocked"])
def test_handlers_use_shared_memory(name, vm):
    assert run("--vm", vm, "--carry", 0, "--timeout", 60, PROGRAM, name).stdout == "done\n"


def test_a_handler_does_not_overlap_itself():
    assert run("--timeout", 60, PROGRAM, "one-at-a-time").stdout == "done\n"


def test_a_wait_that_a_handler_ends_is_no_deadlock():
    assert run("--timeout", 60, PROGRAM, "ends-a-wait").stdout == "done\n"


def test_a_handler_can_die_of_its_signal():
    result = run("--timeout", 60, PROGRAM, "raises-again", check=False)
    assert result.status == 128 + signal.SIGALRM, result.stderr


def test_workers_inherit_from_main():
    assert run("-n", 2, PROGRAM, "inherited").stdout == "done\n"
