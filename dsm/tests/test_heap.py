"""A freed block is as good as new, in its space, its memory and its placement."""

import re

import pytest

from jobs import BUILD, run

PROGRAM = BUILD / "tests" / "dsm-heap"
LIBRARY = BUILD / "lib" / "self_invalidate.so"


def case(name, *options):
    result = run(*options, PROGRAM, name)
    assert "done\n" in result.stdout
    return result.stats


@pytest.mark.parametrize("protocol", ["genima", "sc", LIBRARY], ids=["genima", "sc", "library"])
@pytest.mark.parametrize("name", ["growing-placed-blocks", "small-blocks-fill-the-heap"])
def test_space_is_used_again(name, protocol):
    case(name, "-n", 3, "--heap", "8M", "--protocol", protocol)


@pytest.mark.parametrize(
    "options", [["-n", 1], ["--vm", "mprotect"], ["--protocol", "sc"], ["-n", 3, "--block", "16K"]]
)
def test_every_node_gives_the_memory_back(options):
    stats = case("memory-goes-back", *options)
    assert stats["nodes"][-1]["dsm"]["pages_renewed"] > 0


def test_a_protocols_library_keeps_a_bounded_amount():
    case("memory-is-bounded", "--protocol", LIBRARY)


@pytest.mark.parametrize(
    "name", ["first-touch-after-free", "placed-after-free", "claim-ends-with-its-block"]
)
def test_the_writer_of_a_new_block_is_its_home(name):
    assert case(name)["nodes"][1]["roi"]["dsm"]["diffs"] == 0


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("small-double-free", r"double free of 0x"),
        ("inside-a-small-block", r"free of 0x\w+, where no block starts"),
        ("inside-a-large-block", r"free of 0x\w+, where no block starts"),
    ],
)
def test_a_wrong_free_is_named(name, cause):
    result = run(PROGRAM, name, check=False)
    assert result.status != 0 and re.search(cause, result.stderr)
