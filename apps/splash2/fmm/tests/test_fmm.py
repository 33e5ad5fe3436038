"""FMM on native threads."""

from pathlib import Path

import pytest
from particle_programs import Outcome, assert_every_stale_page_is_caught, native, respellings

BASE = {
    "clusters": "two cluster",
    "model": "plummer",
    "particles": 600,
    "precision": 1e-6,
    "workers": 3,
    "steps": 3,
    "dt": 0.025,
    "softening": 0.0,
    "partition": "cost zones",
}
FIELD_ERROR = "Largest field error against direct sums"


@pytest.fixture(autouse=True)
def empty_directory(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def parameters(**chosen: object) -> str:
    return "".join(f"{value}\n" for value in (BASE | chosen).values())


def positions(outcome: Outcome) -> list[str]:
    assert outcome.status == 0, outcome.stderr
    return outcome.stdout.split("PARTICLE POSITIONS")[1].strip().splitlines()


@pytest.mark.parametrize("workers", [1, 2, 5, 8, 33])
def test_any_number_of_workers_verifies(workers: int) -> None:
    native("fmm", "--size", "test", "-p", workers, "--verify").assert_verified()


@pytest.mark.parametrize(("precision", "terms"), [(0.1, 4), (1e-3, 12), (1e-6, 23), (4e-11, 40)])
def test_the_field_is_as_precise_as_asked(precision: float, terms: int) -> None:
    outcome = native("fmm", "--verify", stdin=parameters(precision=precision))
    outcome.assert_verified()
    assert f" {terms} terms" in outcome.stdout
    # An error of nothing would mean that no expansion had been used.
    assert precision * 1e-6 < outcome.figure(FIELD_ERROR) < precision


@pytest.mark.parametrize(
    "chosen",
    [
        {"particles": 2, "workers": 2},
        {"particles": 40, "steps": 10},
        {"particles": 41, "workers": 41},
        {"particles": 100},
        {"clusters": "one cluster", "model": "uniform"},
        {"model": "uniform", "particles": 601, "partition": "orb"},
        {"softening": 0.05, "dt": 1, "steps": 10},
        {"particles": 16384, "steps": 1},
    ],
    ids=str,
)
def test_unusual_problems_verify(chosen: dict) -> None:
    native("fmm", "--verify", stdin=parameters(**chosen)).assert_verified()


def test_two_particles_fall_together_as_a_force_of_one_over_r_says() -> None:
    # They start at rest, 2√2 apart, with charges of 1/4: on each axis the acceleration is 1/16.
    text = parameters(particles=2, workers=1, steps=10, dt=0.01)
    first = positions(native("fmm", "-o", stdin=text))[0]
    x = float(first.split("(")[1].split(",")[0])
    assert x == pytest.approx(-1 + 0.1**2 / 2 / 16, abs=1e-5)


def test_every_stale_page_is_caught() -> None:
    assert_every_stale_page_is_caught("fmm", parameters())


def test_the_originals_output_and_times_file() -> None:
    outcome = native("fmm", "-s", "-o", stdin=parameters())
    for line in ["Finished FMM", "PROCESS STATISTICS", "TIMING INFORMATION"]:
        assert line in outcome.stdout
    assert len(positions(outcome)) == 600
    table = Path("times").read_text()
    assert table in outcome.stdout
    rows = [row.split() for row in table.splitlines()[2:]]
    assert [row[0] for row in rows] == ["0", "1", "2"]
    assert outcome.figure("Total time for steps 3 to 3") == int(rows[0][1])


def test_respelled_input_reads_the_same() -> None:
    clean = positions(native("fmm", "-o", stdin=parameters()))
    spaced = parameters().replace("\n", "\n\n").replace(" ", "  ")
    for other in [*respellings(parameters()), spaced]:
        assert positions(native("fmm", "-o", stdin=other)) == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "input:1: the input ends"),
        ("two cluster\nplummer\n600\n", "input:3: the input ends where the precision"),
        (parameters(clusters="three cluster"), "input:1: expected 'one cluster' or 'two cluster'"),
        (parameters(particles=10**12), "input:3: the number of particles"),
        (parameters(precision=1e-12), "input:4: the precision"),
        (parameters(steps=11), "input:6: the number of steps"),
        (parameters(softening="inf"), "input:8: the softening"),
        (parameters() + "more\n", "input:10: unexpected"),
        (parameters(particles=2), "3 workers cannot share 2 particles: use 1 to 2"),
    ],
)
def test_bad_input_is_refused(text: str, message: str) -> None:
    native("fmm", stdin=text).assert_refused(message)
