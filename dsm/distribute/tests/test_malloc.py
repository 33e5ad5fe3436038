"""Under --distribute, malloc and its kin give shared memory, and seldom send a message."""

import re
import subprocess
from pathlib import Path

import pytest

from jobs import BUILD, run

SOURCE = Path(__file__).parent / "programs" / "malloc.cpp"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("malloc") / "malloc"
    command = [BUILD / "bin" / "edgedsm", "c++", "--distribute", "-std=c++20", "-O1", "-g"]
    subprocess.run([*command, SOURCE, "-o", path], check=True)
    return path


def case(program, name, *options):
    result = run(*options, program, name)
    assert "done\n" in result.stdout
    return result.stats


@pytest.mark.parametrize(
    "options", [["-n", 1], ["-n", 3, "-t", 2], ["--block", "16K", "--vm", "mprotect"]]
)
def test_every_way_to_allocate_gives_shared_memory(program, options):
    case(program, "every-way", *options)


@pytest.mark.parametrize("name", ["library-blocks", "growing-block"])
def test_blocks_serve_another_node(program, name):
    case(program, name)


def test_fortran_allocates_shared_memory(tmp_path):
    command = [BUILD / "bin" / "edgedsm", "fortran", "--distribute"]
    subprocess.run([*command, SOURCE.with_name("results.f90"), "-o", tmp_path / "f"], check=True)
    assert "done\n" in run(tmp_path / "f").stdout


@pytest.mark.parametrize("name", ["steady-small", "steady-large"])
def test_a_repeated_step_takes_no_message_and_no_fault(program, name):
    for node in case(program, name)["nodes"]:
        timed = node["roi"]["dsm"]
        assert timed["read_faults"] + timed["write_faults"] < 20
        assert timed["heap_requests"] == 0


def test_blocks_go_back_to_their_node_in_batches(program):
    stats = case(program, "producer-and-consumer", "--heap", "32M")
    consumer = stats["nodes"][1]["dsm"]
    assert consumer["blocks_returned"] > 39_000
    assert consumer["intervals"] < 400 and consumer["heap_requests"] < 1000


def test_calloc_leaves_new_pages_untouched(program):
    assert case(program, "sparse-calloc")["nodes"][1]["dsm"]["write_faults"] < 50


@pytest.mark.parametrize("name", ["full-heap", "mappings"])
def test_a_small_heap_is_used_again(program, name):
    case(program, name, "--heap", "64M")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("private-block", r"are not shared memory"),
        ("small-twice", r"double free of 0x"),
        ("large-twice", r"double free of 0x"),
    ],
)
def test_misuse_is_named(program, name, cause):
    result = run(program, name, check=False)
    assert result.status != 0 and re.search(cause, result.stderr)


def test_blocks_are_named_by_the_place_that_allocated_them(program):
    def place(text):
        lines = SOURCE.read_text().splitlines()
        return f"malloc.cpp:{next(at for at, line in enumerate(lines, 1) if text in line)}"

    profile = case(program, "named-blocks", "--sharing")["sharing"]
    names = [entry["name"] for entry in profile["objects"]]
    assert f"make_tallies ({place('long* make_tallies')})" in names
    assert f"named_blocks ({place('samples(5000)')})" in names
