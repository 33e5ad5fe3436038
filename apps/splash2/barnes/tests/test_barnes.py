"""Barnes and Barnes-Spatial on native threads."""

import pytest
from particle_programs import assert_every_stale_page_is_caught, native, respellings

both = pytest.mark.parametrize("program", ["barnes", "barnes-spatial"])
FIELDS = "infile bodies seed outfile dt eps tolerance fcells fleaves stop dtout workers"


def parameters(**chosen: object) -> str:
    values = {"bodies": 300, "workers": 3} | chosen
    return "".join(f"{values.get(name, '')}\n" for name in FIELDS.split())


def untimed(stdout: str) -> list[str]:
    return [line for line in stdout.splitlines() if " = " not in line]


@pytest.mark.parametrize("workers", [1, 2, 5, 8, 33])
def test_both_builds_make_the_same_tree_and_forces(workers: int) -> None:
    locked = native("barnes", "--size", "test", "-p", workers, "--verify")
    spatial = native("barnes-spatial", "--size", "test", "-p", workers, "--verify")
    locked.assert_verified()
    assert untimed(spatial.stdout) == untimed(locked.stdout)


@both
@pytest.mark.parametrize(
    "chosen",
    [
        {"bodies": 2, "workers": 2},
        {"bodies": 11, "workers": 11},
        {"bodies": 301, "seed": 7, "eps": 0, "stop": 2},
        {"tolerance": 2},
        {"bodies": 6000, "fleaves": 0.001, "fcells": 0.001, "stop": 0.025, "workers": 2},
    ],
    ids=["two bodies", "a body each", "long and unsoftened", "loose", "pools grow"],
)
def test_unusual_problems_verify(program: str, chosen: dict) -> None:
    native(program, "--verify", stdin=parameters(**chosen)).assert_verified()


def test_no_tolerance_gives_direct_sums() -> None:
    outcome = native("barnes", "--verify", stdin=parameters(tolerance=0))
    assert outcome.figure("Acceleration error against direct sums") < 1e-13


@both
def test_every_stale_page_is_caught(program: str) -> None:
    assert_every_stale_page_is_caught(program, parameters())


def test_blank_lines_give_the_originals_defaults_and_its_output() -> None:
    outcome = native("barnes", stdin="\n" * 12)
    assert "16384 0.02500 0.0500 1.00 0.250 0.075 2.00 1" in " ".join(outcome.stdout.split())
    span = outcome.figure("COMPUTEEND") - outcome.figure("COMPUTESTART")
    assert outcome.figure("COMPUTETIME") == span
    phases = ["PARTITIONTIME", "TREEBUILDTIME", "FORCECALCTIME", "RESTTIME"]
    assert outcome.figure("TRACKTIME") == sum(map(outcome.figure, phases))


def test_the_templates_placeholder_leaves_the_workers_to_p() -> None:
    template = native("barnes", "-p3", "--verify", stdin=parameters(workers="NUMPROCS"))
    template.assert_verified()
    filled = native("barnes", "--verify", stdin=parameters(workers=3))
    assert untimed(template.stdout) == untimed(filled.stdout)


def test_respelled_input_reads_the_same() -> None:
    text = parameters(seed=5, dt="1e-2", tolerance=0.7)
    clean = native("barnes", "--verify", stdin=text)
    clean.assert_verified()
    for other in respellings(text):
        assert untimed(native("barnes", "--verify", stdin=other).stdout) == untimed(clean.stdout)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "input:1: the input ends"),
        ("\n300\n123\n", "input:3: the input ends where the output file's name"),
        (parameters()[1:], "input:1: this line should be blank"),
        (parameters(bodies="many"), "input:2: the number of bodies"),
        (parameters(bodies=10**12), "input:2: the number of bodies"),
        (parameters(dt="nan"), "input:5: the time step"),
        (parameters(stop=1e5), "input:10: the stop time 100000 is too far off"),
        (parameters(workers=0), "input:12: the number of workers"),
        (parameters() + "4\n", "input:13: unexpected"),
        (parameters(bodies=4, workers=5), "5 workers cannot share 4 bodies: use 1 to 4"),
    ],
)
def test_bad_input_is_refused(text: str, message: str) -> None:
    native("barnes", stdin=text).assert_refused(message)
