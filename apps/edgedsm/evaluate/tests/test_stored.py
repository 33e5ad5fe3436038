"""Sweeps and statistics that an earlier release wrote still give what they gave then."""

import csv
import io
import json
from pathlib import Path

import pytest

from evaluation.command import Edgedsm
from evaluation.folder import Folder
from evaluation.labels import marks, varying
from evaluation.plan import make_plan
from evaluation.results import read_inputs
from evaluation.sweep_file import read_sweep_file
from evaluation.tidy import as_csv
from jobs import EDGEDSM
from sweeps import RELEASED, edgedsm


def test_every_cell_of_the_released_table_comes_out_again():
    then = list(csv.DictReader(io.StringIO((RELEASED / "sweep/results.csv").read_text())))
    now = list(csv.DictReader(io.StringIO(as_csv(read_inputs([RELEASED / "sweep"])[0]))))
    assert len(then) == 10
    assert [{name: row[name] for name in then[0]} for row in now] == then


def test_the_released_sweep_file_gives_the_stored_points():
    command = Edgedsm(EDGEDSM.resolve())
    source = read_sweep_file(RELEASED / "sweep/source.toml", False, command.setting_names)
    assert make_plan(source, command).points == Folder.open(RELEASED / "sweep").points


def test_a_comparison_keeps_its_released_fields():
    then = json.loads((RELEASED / "compare.json").read_text())
    now = json.loads(edgedsm("compare", "sweep", "sweep", "--json", cwd=RELEASED).stdout)

    # That release's hlrc had additions to the published protocol.
    (hlrc,) = (point for point in then["points"] if "hlrc" in point["point"])
    hlrc["marks"] = "¶"
    added = "migrate, read-ahead, history, lock-ahead, keep-open, carry"
    note = f"1 point of hlrc or of named stages, with additions: {added}."
    then["notes"] += [f"A: {note}", f"B: {note}"]

    def check(old, new):
        if isinstance(old, dict):
            for key in old:
                check(old[key], new[key])
        elif isinstance(old, list):
            for pair in zip(old, new, strict=True):
                check(*pair)
        else:
            assert new == pytest.approx(old)

    check(then, now)


def test_released_statistics_files_make_a_report(tmp_path):
    result = edgedsm("report", "run.json", "failed.json", "-o", tmp_path / "r.html", cwd=RELEASED)
    assert result.returncode == 0 and "1 run failed" in result.stderr, result.stderr
    page = (tmp_path / "r.html").read_text()
    assert "<td>0.00786</td>" in page and "Measured on one machine (example, 2 cores)" in page


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_statistics_file_saved_by_an_editor_reads_the_same(tmp_path, encoding):
    def metrics(path: Path):
        return read_inputs([path])[0].samples[0].good[0].metrics

    text = "\ufeff" + (RELEASED / "run.json").read_text().replace("\n", "\r\n")
    (tmp_path / "run.json").write_bytes(text.encode(encoding))
    assert metrics(tmp_path / "run.json") == metrics(RELEASED / "run.json")


def test_the_released_hlrc_is_marked_since_it_was_not_the_published_one():
    results = read_inputs([RELEASED / "sweep"])[0]
    samples = results.experiments()["protocols"]
    assert {s.settings["protocol"]: "¶" in marks(s) for s in samples} == {
        "genima": False,
        "hlrc": True,
    }
    assert any("additions: migrate, read-ahead, history" in line for line in results.cautions())


def test_files_that_differ_in_the_protocol_do_not_also_differ_in_its_defaults(tmp_path):
    for protocol in ["genima", "hlrc"]:
        file = tmp_path / f"{protocol}.json"
        job = ["-n", 2, "--protocol", protocol, "--stats", file, "fft", "--size", "test"]
        assert edgedsm("run", *job).returncode == 0
    samples = read_inputs(sorted(tmp_path.glob("*.json")))[0].samples
    assert varying(samples) == ["protocol"]
    assert not any("¶" in marks(sample) for sample in samples)
