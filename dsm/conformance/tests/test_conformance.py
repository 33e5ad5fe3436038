"""Every protocol and stage passes the suite, and the suite fails a wrong protocol."""

import shlex
import subprocess
from pathlib import Path

import pytest

from jobs import BUILD, needs_lab, run


def conform(*arguments):
    command = [BUILD / "bin" / "edgedsm-conform", *arguments]
    return subprocess.run([str(word) for word in command], capture_output=True, text=True)


def assert_passes(*arguments):
    done = conform(*arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.splitlines()[-1].startswith("PASSED")


@needs_lab
@pytest.mark.parametrize("protocol", ["hlrc", "genima", "sc", "self_invalidate.so"])
def test_the_protocol_passes(protocol):
    assert_passes("--protocol", BUILD / "lib" / protocol if "." in protocol else protocol)


@needs_lab
@pytest.mark.parametrize("stages", ["dw", "dw,rf", "dw,rf,dd", "rf,dd,nil"])
def test_the_stages_pass(stages):
    assert_passes("--stages", stages)


@needs_lab
def test_hand_overs_without_a_barrier_take_bounded_memory():
    assert_passes("--hand-overs", 100_000, "--timeout", 600)


@needs_lab
def test_a_wrong_protocol_fails_with_a_command_that_fails_again():
    done = conform("--protocol", BUILD / "tests" / "incoherent.so", "--timeout", 2)
    assert done.returncode == 1
    *_, heading, command = done.stdout.splitlines()
    assert heading == "To reproduce:"
    assert subprocess.run(shlex.split(command), capture_output=True).returncode not in (0, 2)


def test_a_wrong_read_names_the_place():
    wrong = BUILD / "tests" / "incoherent.so"
    result = run("--protocol", wrong, "conformance", "bytes", check=False)
    assert result.status == 1
    assert "an interleaved byte is" in result.stdout
    assert result.stats["verified"] is False


def test_the_mutants_still_apply():
    mutants = Path(__file__).parents[1] / "mutants.py"
    done = subprocess.run([mutants, "--check-patches"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--minutes 0", "--minutes"),
        ("--hand-overs 100 --minutes 1", "--minutes does not apply"),
        ("--protocol mesi", "--protocol 'mesi'"),
        ("--stages fast", "--stages 'fast'"),
    ],
)
def test_the_suite_refuses(arguments, message):
    done = conform(*arguments.split())
    assert done.returncode == 2
    assert message in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nothing", "no option, case or group 'nothing'"),
        ("--seed", "--seed ''"),
        ("--seed -1", "--seed '-1'"),
        ("--rounds 0", "--rounds '0': expected a whole number from 1"),
    ],
)
def test_the_program_refuses(arguments, message):
    result = run("conformance", *arguments.split(), check=False)
    assert result.status == 2
    assert message in result.stderr
