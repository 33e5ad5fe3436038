"""Projected times are marked wherever they appear, and no speedup mixes clocks unannounced."""

import csv
import io
import json
from pathlib import Path

import pytest

from evaluation import bars, curves, page, tables
from evaluation.command import Checked
from evaluation.compare import comparison
from evaluation.plan import make_plan
from evaluation.results import read_inputs
from evaluation.sweep_file import parse_sweep
from evaluation.tidy import as_csv
from sweeps import edgedsm, projected, statistics, write_files, write_sweep

VIRTUAL = {"virtual-time": "on"}


def sweep_with(folder, baseline, *runs):
    points = [
        (
            "e",
            ["fft"],
            {"nodes": str(len(run["nodes"]))} | (VIRTUAL if "clock" in run else {}),
            [run],
        )
        for run in runs
    ]
    return read_inputs([write_sweep(folder, [("", ["fft"], {}, [baseline]), *points])])[0]


def test_a_measured_baseline_is_scaled_and_that_is_said_everywhere(tmp_path):
    results = sweep_with(tmp_path, statistics(8, native=True), projected(2, 16, speed=0.5))
    samples = results.experiments()["e"]
    assert samples[0].speedup() == 8
    assert "1 projected speedup over a measured baseline" in results.cautions()[0]
    (chart,) = curves.scaling(samples)
    assert "divided by cpu-speed" in chart.figure.texts[0].get_text()
    assert "divided by cpu-speed" in tables.tables(samples)[0].note
    _, row = csv.DictReader(io.StringIO(as_csv(results)))
    assert (row["clock"], row["baseline_clock"], row["speedup"]) == ("virtual", "real", "8.0")
    assert (row["cores"], row["node_cores"], row["path_misses"]) == ("2", "3", "0.5")
    assert "Projected from runs on one machine (h, 2 cores)" in page.summary(results)


def test_a_projected_baseline_serves_only_its_own_clock_and_speed(tmp_path):
    runs = [projected(2, 4, speed=0.5), projected(2, 8, speed=1), statistics(2)]
    results = sweep_with(tmp_path, projected(8, 1, speed=0.5), *runs)
    assert [sample.speedup() for sample in results.experiments()["e"]] == [4, None, None]
    assert [caution[:26] for caution in results.cautions()] == ["2 points without a speedup"]


def test_a_one_node_baseline_runs_on_its_points_clock():
    class Command:
        path = Path("edgedsm")

        def check(self, settings, command):
            return Checked(dict(settings), Path(command[0]))

        def bundles(self, program):
            return True

        def libraries(self):
            return []

    text = f"""programs = "fft"\nbaseline = "one-node"\nnodes = [2, 4]\n[[experiment]]
        [[experiment]]\nvirtual-time = true\ncpu-speed = [1, 0.5]\ndelay = "30us"
        machine = "{__file__}"
        """
    names = ["nodes", "virtual-time", "cpu-speed", "delay", "machine"]
    plan = make_plan(parse_sweep(text, "s", False, names), Command())
    points = {point.name: point for point in plan.points}
    assert len(points) == 6 + 3 and Path(__file__) in plan.files
    for point in (point for point in plan.points if point.experiment):
        shared = {k: v for k, v in point.settings.items() if k != "delay"}
        assert points[point.baseline].settings == shared | {"nodes": "1", "threads": "1"}


def test_the_axis_says_projected_unless_only_some_points_are(tmp_path):
    def drawn(name, *runs):
        results = sweep_with(tmp_path / name, statistics(8, native=True), *runs)
        (chart,) = curves.scaling(results.experiments()["e"])
        axes = chart.figure.axes[0]
        return axes.get_ylabel(), [(text.get_text(), text.xy) for text in axes.texts]

    assert drawn("all", projected(4, 2), projected(1, 16)) == ("projected speedup", [])
    assert drawn("some", statistics(4), projected(1, 16)) == ("speedup", [("§", (16, 8))])


def test_only_the_modelled_cores_can_be_too_few(tmp_path):
    crowded = projected(1, 2, threads=4)
    crowded["nodes"][0]["workers"] = 4
    (results,) = read_inputs([write_files(tmp_path, projected(1, 16), crowded)])
    assert [sample.oversubscribed for sample in results.samples] == [False, True]


def test_the_breakdown_and_the_critical_path(tmp_path):
    samples = read_inputs([write_files(tmp_path, projected(2), projected(6))])[0].samples
    drawn = {chart.kind: chart.figure for chart in bars.bar_figures(samples)}
    assert [text.get_text() for text in drawn["breakdown"].legends[0].texts][-3:] == [
        "traps",
        "serving",
        "preempted",
    ]
    assert [bar.get_width() for bar in drawn["breakdown"].axes[0].patches] == pytest.approx(
        [1.2, 1, 0.5, 0.5, 0.4, 0.24, 0.16]
    )
    path = drawn["path"].axes[0]
    assert [bar.get_width() for bar in path.patches] == pytest.approx([2, 1, 0.4, 0.2, 0.24, 0.16])
    assert path.get_yticklabels()[0].get_text() == "fft §"
    found = {table.kind: table for table in tables.tables(samples)}
    assert found["shares"].rows == [["fft §", "4.00", "50.0", "25.0", "10.0", "5.0", "6.0", "4.0"]]
    assert [row[1:] for row in found["blame"].rows] == [
        ["lock", "queue", "0.400", "10.0"],
        ["allocation", "<grid|*>", "0.800", "20.0"],
        ["allocation", "tree", "0.200", "5.0"],
    ]
    assert all("§ projected" in table.note for table in found.values())


def test_compare_says_when_the_clocks_or_the_accounts_differ(tmp_path):
    real = write_files(tmp_path / "real", statistics(2))
    virtual = write_files(tmp_path / "virtual", projected(3))
    printed = edgedsm("compare", real, virtual).stdout
    assert "clock: real in A, virtual in B" in printed and "fft §" in printed
    assert "The clocks differ: B is projected in virtual time, A is measured." in printed
    assert "Only in A does compute include traps, serving, preempted." in printed
    assert "does barrier include" not in printed

    finer = projected(3)
    for node in finer["nodes"]:
        node["time"] |= {"serial": 0, "idle": 0}
    printed = edgedsm("compare", virtual, write_files(tmp_path / "finer", finer)).stdout
    assert "Only in A does barrier include serial, idle." in printed

    other = projected(6)
    other["virtual_time"]["machine"]["frame_seconds"] *= 2
    a, b = (read_inputs([folder])[0] for folder in (virtual, write_files(tmp_path / "b", other)))
    result = json.loads(json.dumps(comparison(a, b)))
    assert list(result["differences"]) == ["modelled costs"] and result["notes"] == []
    assert result["points"][0]["critical_path"]["misses"] == {"a": 0.75, "b": 1.5}


def test_runs_on_different_clocks_are_never_repeats_of_one_point(tmp_path):
    write_sweep(tmp_path, [("e", ["fft"], {}, [statistics(2), projected(4)])])
    (results,) = read_inputs([tmp_path])
    assert results.samples[0].values("roi_seconds") == [2]
    assert "p0-2.json: its nodes or its clock differ" in results.cautions()[-1]
