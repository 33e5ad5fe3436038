"""A projection's computing is charged from a run on one node."""

import json
import os
import shutil

import pytest
from machines import machine_text
from pytest import approx

from jobs import BUILD, run

PROGRAMS = BUILD / "libexec/edgedsm"
LU = (PROGRAMS / "lu", "--size", "test")
WATER = (PROGRAMS / "water-nsquared", "--size", "test")


@pytest.fixture
def project(tmp_path):
    machine = tmp_path / "machine.toml"
    machine.write_text(machine_text())
    return lambda *words, **more: run("--virtual-time", "--machine", machine, *words, **more)


@pytest.fixture
def saved(tmp_path):
    def save(stats):
        (tmp_path / "one.json").write_text(json.dumps(stats))
        return tmp_path / "one.json"

    return save


def with_seconds(stats, seconds):
    """Gives each epoch that time for each of its steps, or for none."""
    for worker in stats["virtual_time"]["epochs"]:
        worker["ns"] = [int(seconds * 1e9 * max(steps, 1)) for steps in worker["steps"]]
    return stats


def total(stats):
    return sum(sum(worker["ns"]) for worker in stats["virtual_time"]["epochs"]) / 1e9


def test_computing_is_charged_no_more_than_the_reference_took(project, saved):
    one = project("-n", 1, "-t", 4, *LU).stats
    for worker in one["virtual_time"]["epochs"]:
        worker["ns"] = [ns // 2 for ns in worker["ns"]]
    charges = project("-n", 4, "--reference", saved(one), *LU).stats["virtual_time"]["reference"]
    assert charges["fits"] is True
    assert total(one) / 2 < charges["charged_seconds"] < 0.9 * charges["measured_seconds"]


def test_a_reference_adds_no_time(project, saved):
    one = with_seconds(project("-n", 1, "-t", 4, *WATER).stats, 100)
    charges = project("-n", 4, "--reference", saved(one), *WATER).stats["virtual_time"]["reference"]
    assert charges["charged_seconds"] == approx(charges["measured_seconds"])


def test_only_a_reference_may_take_locks_out_of_order(project):
    assert project("-n", 1, "-t", 4, "--slack-us", 500, *WATER, "--verify").stats["verified"]
    result = project("-n", 2, "--slack-us", 500, *WATER, check=False)
    assert result.status == 2 and "--slack-us is only for a reference" in result.stderr


def test_a_run_with_other_barriers_says_so(project, saved):
    one = project("-n", 1, "-t", 2, *LU).stats
    one["virtual_time"]["epochs"][1] = {"count": 1, "ns": [10**9], "steps": [0]}
    result = project("-n", 2, "--reference", saved(one), *LU)
    assert result.stats["virtual_time"]["reference"]["fits"] is False
    assert "other barriers than in the reference" in result.stderr


def test_a_reference_of_another_run_is_refused(project, saved, tmp_path):
    one = project("-n", 1, "-t", 2, *LU).stats
    other = shutil.copy(LU[0], tmp_path / "lu")
    with open(other, "ab") as file:
        file.write(b"x")
    damaged = json.loads(json.dumps(one))
    damaged["virtual_time"]["epochs"][0]["ns"].pop()
    for stats, words, cause in [
        (one, ("-n", 4, *LU), "it had 2 workers, and this run has 4"),
        (one, ("-n", 2, *LU, "--verify"), 'it had other arguments, ["--size","test"]'),
        (one, ("-n", 2, other, *LU[1:]), "it is of another binary"),
        (one, ("-n", 1, "-t", 2, *LU), "a run on one node is a reference itself"),
        (one | {"clock": "real"}, ("-n", 2, *LU), "not of a run with --virtual-time -n 1"),
        (damaged, ("-n", 2, *LU), "its epochs are damaged"),
        ([], ("-n", 2, *LU), "not a file that --stats wrote"),
    ]:
        result = project("--reference", saved(stats), *words, check=False)
        assert result.status == 2 and cause in result.stderr


def test_only_a_bundled_program_makes_its_own_reference(project):
    crowded = ("-n", 2, "-t", len(os.sched_getaffinity(0)))
    own = project(*crowded, "lu", *LU[1:])
    assert own.stats["virtual_time"]["reference"]["fits"] is True
    for words in [LU, ("--reference", "none", "lu", *LU[1:])]:
        result = project(*crowded, *words)
        assert result.stats["virtual_time"]["reference"] is None
        assert "see --reference" in result.stderr and "on one node first" not in result.stderr
