"""Damaged statistics and mistyped sweep files give a message, and the good runs are kept."""

import contextlib
import json

import pytest

from evaluation import distributions, page, tables
from evaluation.common import Refusal
from evaluation.compare import comparison
from evaluation.results import read_inputs
from evaluation.sweep_file import parse_sweep
from evaluation.tidy import as_csv
from sweeps import edgedsm, netbench, projected, statistics, write_files, write_sweep

ABSENT = object()
WRONG = [ABSENT, None, "x", -1, 0, 10**400, [], [{}], {}]


def damaged(value):
    """Copies of a JSON value, each with one part missing or wrong."""
    if not isinstance(value, dict | list):
        return
    for key in value if isinstance(value, dict) else range(min(1, len(value))):
        for wrong in [*WRONG, *damaged(value[key])]:
            copy = value.copy()
            if wrong is ABSENT:
                del copy[key]
            else:
                copy[key] = wrong
            yield copy


def show(path):
    """All that the three commands do with results, short of drawing."""
    (results,) = read_inputs([path])
    page.summary(results)
    as_csv(results)
    for samples in results.experiments().values():
        page.numbers(tables.tables(samples), samples)
        for sample in samples:
            if sample.good and all(run.matrix for run in sample.good):
                distributions.mean_matrix(sample)
    with contextlib.suppress(Refusal):
        json.dumps(comparison(results, results), allow_nan=False)
    return results


def test_no_damage_to_a_statistics_file_costs_the_good_run(tmp_path):
    write_files(tmp_path, projected(1))
    for stats in damaged(projected(2)):
        (tmp_path / "x.json").write_text(json.dumps(stats))
        samples = show(tmp_path).samples
        assert 1 in samples[0].values("roi_seconds")
        assert all(sample.projected for sample in samples if sample.good)


def test_no_damage_to_netbenchs_lines_costs_the_good_run(tmp_path):
    write_sweep(tmp_path, [("e", ["netbench", "ping-pong"], {}, [netbench(100), netbench(200)])])
    for line in damaged(netbench(200)[1][1]):
        (tmp_path / "runs/p0-2.out").write_text(json.dumps(line))
        assert show(tmp_path).samples[0].values("mb_per_s", 4096)[0] == 100


def test_a_damaged_manifest_is_read_or_refused_by_name(tmp_path):
    write_sweep(tmp_path, [("e", ["fft"], {"nodes": "2"}, [statistics(1)])])
    for manifest in damaged(json.loads((tmp_path / "sweep.json").read_text())):
        (tmp_path / "sweep.json").write_text(json.dumps(manifest))
        try:
            show(tmp_path)
        except Refusal as error:
            assert str(tmp_path) in str(error)


def test_the_message_has_the_file_the_place_and_the_cause(tmp_path):
    stats = statistics(2)
    stats["nodes"][1]["time"]["lock"] = "long"
    write_files(tmp_path, statistics(1))
    (tmp_path / "x.json").write_text(json.dumps(stats))
    (tmp_path / "y.json").write_text('{\n"schema": 1,')
    result = edgedsm("compare", tmp_path, tmp_path)
    assert result.returncode == 0 and "A: 2 files not readable: left out." in result.stdout
    assert "x.json: damaged: nodes[1].time.lock must be number" in result.stdout
    assert "y.json: not JSON" in result.stdout and "line 2 column 13" in result.stdout


@pytest.mark.parametrize(
    "key", "title repeats programs arguments verify baseline timeout nodes quick experiment".split()
)
def test_a_value_of_the_wrong_type_in_a_sweep_file_is_refused_by_name(key):
    for value in ("1979-05-27", "[[1]]", "[{}, 1]", "{ a = 1 }"):
        text = ('programs = "fft"\n' if key != "programs" else "") + f"{key} = {value}"
        with pytest.raises(Refusal, match=key):
            parse_sweep(text, "s", False, ["nodes"])
