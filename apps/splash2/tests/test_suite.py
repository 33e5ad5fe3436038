"""What each of the sixteen programs must do."""

import re
from pathlib import Path

import pytest
from bundled import verified

from jobs import assert_every_link_carried_frames, needs_lab, run

PROGRAMS = [
    "barnes",
    "barnes-spatial",
    "cholesky",
    "fft",
    "fmm",
    "lu",
    "lu-ncb",
    "ocean",
    "ocean-ncp",
    "radiosity",
    "radix",
    "raytrace",
    "volrend",
    "water-nsquared",
    "water-spatial",
    "water-spatial-fl",
]
each_program = pytest.mark.parametrize("program", PROGRAMS)


@pytest.fixture(autouse=True)
def keep_output_files_out_of_the_tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_table_lists_every_program():
    lists = "".join(path.read_text() for path in Path(__file__).parents[1].glob("*/CMakeLists.txt"))
    assert sorted(re.findall(r"edgedsm_program\(([\w-]+)", lists)) == PROGRAMS


@each_program
@pytest.mark.parametrize("threads", [1, 8])
def test_verifies_natively(program, threads):
    verified(program, "--native", "-t", threads)


@each_program
def test_a_stale_page_fails_the_check(program):
    result = run("--native", "-t", 4, program, "--size", "test", "--corrupt", 5, check=False)
    assert result.status == 1
    assert "VERIFICATION FAILED" in result.stdout.splitlines()
    assert "VERIFIED" not in result.stdout
    assert result.stats["verified"] is False


@needs_lab
@each_program
def test_verifies_on_four_nodes_of_two_workers(program):
    assert_every_link_carried_frames(verified(program, "-n", 4, "-t", 2))


@needs_lab
@each_program
def test_verifies_on_eight_nodes_that_lose_frames(program):
    assert_every_link_carried_frames(verified(program, "-n", 8, "--loss", 0.005, "--seed", 1))
