"""Programs that synchronise by volatile flags, spin locks and OpenMP's implied flushes."""

import functools
import os
import platform
import subprocess
from pathlib import Path

import pytest
from machines import machine_text

from jobs import BUILD, EDGEDSM, run

SOURCE = Path(__file__).with_name("atomics") / "flags.c"
X86 = platform.machine() == "x86_64"
FLAGS = "relay late_look test_and_test_and_set wide_flags locals"
DISTRIBUTED = "-O2 --distribute -fopenmp"


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    @functools.cache
    def program(options):
        output = tmp_path_factory.mktemp("flags") / "flags"
        subprocess.run([EDGEDSM, "cc", *options.split(), SOURCE, "-o", output], check=True)
        return output

    return program


def check(program, names, job):
    result = run(*job.split(), program, *names.split())
    assert result.stdout == "".join(f"{name} passed\n" for name in names.split())
    assert "spins" not in result.stderr
    return result.stats


@pytest.mark.parametrize(
    "job", ["-n 1 -t 2", "-n 2 -t 2", "-n 3", "-n 2 --protocol hlrc --vm mprotect --block 64K"]
)
def test_a_loop_on_a_flag_ends_and_sees_what_came_before(build, job):
    check(build(DISTRIBUTED), FLAGS + " implied_flushes plain_unlock", job)


@pytest.mark.parametrize(
    "options", ["-O2", "-O0 -fstack-protector-all", *["-O2 -masm=intel"] * X86]
)
def test_also_without_distribute(build, options):
    check(build(options), FLAGS, "-n 2")


def test_an_object_whose_code_is_made_at_the_link(tmp_path):
    options = ["-O2", "-flto", "-fPIC", "-I", BUILD / "include"]
    subprocess.run(
        [os.environ.get("EDGEDSM_CC", "cc"), *options, "-c", SOURCE], cwd=tmp_path, check=True
    )
    subprocess.run([EDGEDSM, "cc", *options, "flags.o"], cwd=tmp_path, check=True)
    check(tmp_path / "a.out", FLAGS, "-n 2")


def test_in_virtual_time(build, tmp_path):
    (tmp_path / "machine").write_text(machine_text())
    check(build(DISTRIBUTED), FLAGS, f"-n 2 --virtual-time --machine {tmp_path}/machine")


def test_a_volatile_that_one_node_uses_costs_a_few_messages_for_each_page(build):
    stats = check(build(DISTRIBUTED), "private_use", "-n 2")
    for node in stats["nodes"]:
        assert 1 <= node["dsm"]["rights_obtained"] <= 30
