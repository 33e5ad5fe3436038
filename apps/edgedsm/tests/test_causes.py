"""A run names the cause that was planted in it, and the line."""

import signal
import subprocess
from pathlib import Path
from typing import Any

import pytest
from pytest import approx

from jobs import EDGEDSM, Job, Result, run

OPENMP = Path(__file__).with_name("planted_openmp.c")
WORKERS = Path(__file__).with_name("planted_workers.c")
VIRTUAL = ("--virtual-time", "--machine", str(Path(__file__).with_name("machine-format-1.toml")))
# The delay and the slow link dwarf whatever a busy host adds to the projected computing.
SLOW_NETWORK = (*VIRTUAL, "--delay", "5ms", "--links", "10M")


def build(folder: Path, source: Path, *options: str) -> Path:
    program = folder / source.stem
    subprocess.run([EDGEDSM, "cc", "-O1", *options, source, "-o", program], check=True, timeout=300)
    return program


@pytest.fixture(scope="module")
def openmp(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return build(tmp_path_factory.mktemp("openmp"), OPENMP, "-g", "--distribute", "-fopenmp")


@pytest.fixture(scope="module")
def workers(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return build(tmp_path_factory.mktemp("workers"), WORKERS, "-g")


def marked(source: Path, mark: str) -> str:
    lines = enumerate(source.read_text().splitlines(), 1)
    (number,) = (number for number, line in lines if line.endswith(f"// {mark}"))
    return f"{source.name}:{number}"


def first_cause(result: Result) -> dict[str, Any]:
    causes = result.stats["causes"]
    assert [c["seconds"] for c in causes] == sorted((c["seconds"] for c in causes), reverse=True)
    assert sum(cause["share"] for cause in causes) <= 1.001
    assert f"{causes[0]['share']:.0%}: {causes[0]['what']}\n" in result.stderr
    assert causes[0]["advice"] in result.stderr
    return causes[0]


@pytest.mark.parametrize(
    ("kind", "mark", "account"),
    [
        ("serial", "serial", "serial"),
        ("imbalance", "imbalance", "barrier"),
        ("barriers", "barriers", "barrier"),
        ("lock", "lock", "lock"),
        ("atomics", "atomics", "atomics"),
        ("calls-on-node-zero", "calls-on-node-zero", "calls"),
        ("false-sharing", "false-sharing", None),
        ("transfer", "moved", "data"),
        ("hot-home", "moved", "data"),
    ],
)
def test_the_first_cause_is_the_planted_one(
    openmp: Path, kind: str, mark: str, account: str | None
) -> None:
    result = run("-n", 4, *SLOW_NETWORK, openmp, kind)
    cause = first_cause(result)
    line = marked(OPENMP, mark)
    assert cause["kind"] == kind, result.stderr
    if kind == "serial":  # A region is named by its function too.
        assert cause["where"].endswith(f"({line})")
    else:
        assert cause["where"] == line
    assert all(cause["seconds"] > 2 * other["seconds"] for other in result.stats["causes"][1:])
    time = result.stats["nodes"][3]["time"]
    assert sum(time.values()) == approx(result.stats["roi_seconds"], rel=0.01)
    assert account is None or max(time, key=time.get) == account
    assert "got no thread" not in result.stderr


def test_false_sharing_is_found_when_two_nodes_lend_the_pages(openmp: Path) -> None:
    result = run("-n", 2, *SLOW_NETWORK, openmp, "false-sharing")
    assert result.stats["dsm"]["pages_lent"] > 0
    assert first_cause(result)["kind"] == "false-sharing"


def test_serial_time_is_that_of_every_slot_but_mains(openmp: Path) -> None:
    result = run("-n", 2, "-t", 2, *VIRTUAL, openmp, "serial")
    assert first_cause(result)["seconds"] == approx(20 * 3 / 4, rel=0.05)
    assert [node["time"]["serial"] for node in result.stats["nodes"]] == approx([10, 20], rel=0.05)


def test_a_thread_that_has_ended_is_idle_and_at_no_barrier(workers: Path) -> None:
    result = run("-n", 2, "-t", 2, *VIRTUAL, workers, "uneven")
    cause = first_cause(result)
    assert (cause["kind"], cause["where"]) == ("imbalance", marked(WORKERS, "join"))
    assert cause["seconds"] == approx(10 * 3 / 4, rel=0.05)
    time = result.stats["nodes"][1]["time"]
    assert (time["barrier"], time["idle"]) == (0, approx(10, rel=0.05))


def test_a_main_that_only_joins_and_untimed_parts_are_no_cause(workers: Path) -> None:
    stats = run("-n", 2, "-t", 2, *VIRTUAL, workers, "even").stats
    assert sum(cause["share"] for cause in stats["causes"]) < 0.05


def test_writes_under_a_lock_are_not_false_sharing(workers: Path) -> None:
    dsm = run("-n", 4, *VIRTUAL, workers, "turns").stats["dsm"]
    assert dsm["diffs"] >= 30
    assert dsm["falsely_shared_diffs"] == 0


def test_without_debug_information_the_function_is_named(tmp_path: Path) -> None:
    cause = first_cause(run("-n", 4, *VIRTUAL, build(tmp_path, WORKERS), "queue"))
    assert (cause["kind"], cause["where"].split("+")[0]) == ("lock", "queue")


def test_nodes_without_a_thread_are_named(openmp: Path) -> None:
    result = run("-n", 2, "-t", 2, openmp, "barriers", env={"OMP_NUM_THREADS": "2"})
    assert "node 1 got no thread" in result.stderr


def assert_atomics_are_named(result: Result) -> None:
    """Their rank is not checked, since it would depend on real times."""
    (cause,) = (cause for cause in result.stats["causes"] if cause["kind"] == "atomics")
    assert cause["what"].startswith(f"{result.stats['roi']['dsm']['remote_atomics']} atomics")
    assert "as far as it came" in result.stderr
    assert "where the workers' time was lost" in result.stderr


@pytest.mark.parametrize("clock", [(), VIRTUAL], ids=["real", "virtual"])
def test_an_interrupted_run_says_why_it_was_slow(openmp: Path, clock: tuple[str, ...]) -> None:
    with Job("-n", 2, *clock, openmp, "long") as job:
        job.wait_until(lambda: "under way" in job.output(), "the atomics ran")
        job.process.send_signal(signal.SIGINT)
        result = job.finish(check=False)
    assert result.status == 128 + signal.SIGINT
    assert_atomics_are_named(result)


def test_a_run_that_times_out_says_why_it_was_slow(openmp: Path) -> None:
    result = run("-n", 2, "--timeout", 8, openmp, "long", check=False)
    assert result.status == 124
    assert_atomics_are_named(result)
