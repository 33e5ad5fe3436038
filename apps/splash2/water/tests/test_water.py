"""The three Waters on native threads."""

import random
from pathlib import Path

import pytest
from particle_programs import Outcome, assert_every_stale_page_is_caught, native, respellings

PROGRAMS = ["water-nsquared", "water-spatial", "water-spatial-fl"]
every_program = pytest.mark.parametrize("program", PROGRAMS)


@pytest.fixture(autouse=True)
def empty_directory(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def parameters(**chosen: object) -> str:
    values = {"dt": 1.5e-16, "molecules": 64, "steps": 3, "order": 6, "interval": 3, "workers": 2}
    form = "{dt} {molecules} {steps} {order}\n-1 3000 {interval} 0\n{workers} {cutoff}\n"
    return form.format(**(values | {"cutoff": 6.212752} | chosen))


def reports(outcome: Outcome) -> list[list[float]]:
    """For each: step, the four energies, their total, temperature and virial."""
    assert outcome.status == 0, outcome.stderr
    table = outcome.stdout.split("ANGSTROM")[1].split("COMPUTESTART")[0]
    numbers = [float(word) for word in table.split()]
    assert numbers
    return [numbers[first : first + 8] for first in range(0, len(numbers), 8)]


def write_momenta(seed: int, count: int = 5299) -> None:
    generator = random.Random(seed)
    Path("random.in").write_text("".join(f"{generator.gauss(0, 1)}\n" for _ in range(count)))


@every_program
def test_the_base_input_gives_the_originals_total(program: str) -> None:
    outcome = native(program, "--verify", stdin=parameters(molecules=512))
    outcome.assert_verified()
    assert "Momenta are generated: there is no random.in" in outcome.stdout
    assert outcome.figure("Exited Happily with XTT") == pytest.approx(10.0255, abs=3e-4)


@pytest.mark.parametrize("seed", range(4))
def test_any_random_momenta_give_nearly_the_originals_energies(seed: int) -> None:
    write_momenta(seed)
    outcome = native("water-nsquared", stdin=parameters(molecules=512))
    assert "Momenta are read from random.in" in outcome.stdout
    kinetic, intramolecular, intermolecular, reaction = reports(outcome)[0][1:5]
    # The margins cover the spread between sets of momenta. The total hardly depends on them.
    assert kinetic == pytest.approx(1.57495, abs=0.05)
    assert intramolecular == pytest.approx(0.05127, abs=0.008)
    assert intermolecular == pytest.approx(10.55761, abs=0.07)
    assert reaction == pytest.approx(-2.15831, abs=0.03)
    assert outcome.figure("XTT") == pytest.approx(10.0255, abs=3e-4)


@pytest.mark.parametrize(("cutoff", "limit"), [(6.212752, 1e-3), (0, 2e-4)])
def test_energy_drifts_no_more_than_in_the_original(cutoff: float, limit: float) -> None:
    def total(steps: int) -> float:
        text = parameters(molecules=512, steps=steps, interval=steps, cutoff=cutoff)
        return native("water-nsquared", stdin=text).figure("XTT")

    assert total(30) == pytest.approx(total(1), rel=limit)


def test_every_order_follows_the_same_path() -> None:
    def kinetic(order: int, **chosen: object) -> float:
        return reports(native("water-nsquared", stdin=parameters(order=order, **chosen)))[0][1]

    exact = kinetic(6, dt=1.5e-17, steps=200, interval=200)
    for order in range(2, 8):
        assert kinetic(order, steps=20, interval=20) == pytest.approx(exact, rel=3e-3)


def test_the_programs_agree_while_molecules_change_cells() -> None:
    # Five cells a side, so the search does not cover the box; 150 is not a cube.
    text = parameters(molecules=150, steps=120, dt=3e-16, interval=40, cutoff=3.2, workers=5)
    outcomes = [native(program, "--verify", stdin=text) for program in PROGRAMS]
    for outcome in outcomes:
        outcome.assert_verified()
        assert [report[0] for report in reports(outcome)] == [40, 80, 120]
        assert reports(outcome)[-1] == pytest.approx(reports(outcomes[0])[-1], abs=2e-3)


@every_program
@pytest.mark.parametrize("workers", [1, 3, 7, 11, 20, 26, 27])
def test_any_number_of_workers_up_to_one_for_each_cell(program: str, workers: int) -> None:
    text = parameters(molecules=27, cutoff=3, workers=workers)
    native(program, "--verify", stdin=text).assert_verified()


@every_program
def test_more_workers_are_refused(program: str) -> None:
    text = parameters(molecules=27, cutoff=3, workers=28)
    native(program, stdin=text).assert_refused("use 1 to 27")


@every_program
def test_every_stale_page_is_caught(program: str) -> None:
    # By step 40 the predictor is good, and a lost correction is at its hardest to see.
    assert_every_stale_page_is_caught(program, parameters(molecules=27, cutoff=4, steps=40))


def test_a_print_interval_beyond_the_run_reports_the_last_step() -> None:
    assert reports(native("water-spatial", stdin=parameters(steps=2, interval=9)))[0][0] == 2


def test_respelled_input_reads_the_same() -> None:
    clean = reports(native("water-spatial", stdin=parameters()))
    for other in [*respellings(parameters()), parameters(dt="1.5D-16").replace(" ", "\n\n")]:
        assert reports(native("water-spatial", stdin=other)) == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "input:1: the input ends"),
        ("1.5e-16 64 3 6\n-1 3000", "input:2: the input ends where the print interval"),
        (parameters(dt=0.15), "input:1: the time step in seconds"),
        (parameters(molecules=10**9), "input:1: the number of molecules"),
        (parameters(order=8), "input:1: the integrator's order"),
        (parameters(interval=0), "input:2: the print interval"),
        (parameters(cutoff=7), "input:3: the cutoff must be from 2 to half the box (6.212752)"),
        (parameters() + "1", "input:4: unexpected"),
        (parameters(dt=1e-14), "a molecule flew apart in step 1"),
        (parameters(steps=501), "use 500 steps or fewer"),
    ],
)
def test_bad_input_is_refused(text: str, message: str) -> None:
    native("water-spatial", "--verify", stdin=text).assert_refused(message)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\n2\n3\n", "random.in:3: the input ends"),
        ("1\n2\nthree\n", "random.in:3: a momentum"),
        ("0\n" * 600, "random.in:577: the momenta along one axis are all alike"),
    ],
    ids=["short", "not a number", "constant"],
)
def test_bad_momenta_are_refused(text: str, message: str) -> None:
    Path("random.in").write_text(text)
    native("water-nsquared", stdin=parameters()).assert_refused(message)


def test_momenta_are_generated_beyond_the_original_files_588_molecules() -> None:
    write_momenta(0)
    assert "are read" in native("water-nsquared", stdin=parameters(molecules=588)).stdout
    outcome = native("water-nsquared", stdin=parameters(molecules=589))
    assert outcome.status == 0
    assert "random.in has too few numbers for 589 molecules" in outcome.stdout
