"""`edgedsm compare`, on statistics with known answers."""

import json
import math
import random

import pytest

from evaluation.by_setting import comparison_by
from evaluation.common import Refusal
from evaluation.ratio import geometric_mean, ratio_of_means
from evaluation.results import read_sweep
from sweeps import edgedsm, netbench, statistics, write_files, write_sweep


def compare(a, b):
    result = edgedsm("compare", a, b, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_an_interval_worked_out_by_hand():
    # Each mean's relative variance is 1/300, and Student's t for 4 degrees of freedom is 2.7764.
    factor = math.exp(2.7764 * math.sqrt(2 / 300))
    ratio = ratio_of_means([9, 10, 11], [4.5, 5, 5.5])
    assert ratio.interval == pytest.approx((0.5 / factor, 0.5 * factor), rel=1e-4)
    assert ratio.verdict == "lower"
    assert ratio_of_means([9, 10, 11], [9.5, 10.5, 11.5]).verdict == "within noise"
    assert ratio_of_means([10], [4, 5]).interval is None


def test_the_interval_holds_the_true_ratio_19_times_in_20():
    draw = random.Random(1).gauss
    held = 0
    for _ in range(2000):
        a, b = [draw(10, 0.5) for _ in range(4)], [draw(20, 3) for _ in range(5)]
        low, high = ratio_of_means(a, b).interval
        held += low < 2 < high
    assert 0.93 < held / 2000 < 0.97


def test_two_folders_of_runs(tmp_path):
    a = write_files(tmp_path / "a", *(statistics(s, fetched=4000) for s in (9, 10, 11)))
    runs = [statistics(s, fetched=100, protocol="hlrc") for s in (4.5, 5, 5.5)]
    b = write_files(tmp_path / "b", *runs, statistics(0.1, verified=False, protocol="hlrc"))
    lines = [" ".join(line.split()) for line in edgedsm("compare", a, b).stdout.splitlines()]
    assert "protocol: genima in A, hlrc in B" in lines
    assert "fft ‡" in lines and "B: 1 run failed: left out." in lines
    assert "seconds 10.0 5.00 0.500 0.399 to 0.627, lower" in lines
    assert [line for line in lines if line.startswith(("dsm_", "net_"))] == [
        "dsm_pages_fetched 8000 200 0.0250"
    ]


def test_single_runs_get_no_interval_and_unchecked_ones_a_mark(tmp_path):
    (a,) = write_files(tmp_path / "a", statistics(2)).iterdir()
    (b,) = write_files(tmp_path / "b", statistics(3, verified=None, program="padded")).iterdir()
    result = compare(a, b)
    (point,) = result["points"]
    assert point["marks"] == "†" and result["differences"]["command"]["b"] == ["padded"]
    assert (point["ratios"][0]["ratio"], point["ratios"][0]["interval"]) == (1.5, None)


def test_sweeps_pair_by_what_varies_in_them(tmp_path):
    def write(name, protocol, seconds, rate):
        points = [
            ("e", ["fft"], {"nodes": str(n), "protocol": protocol}, [statistics(s, n, verified=v)])
            for n, s, v in seconds
        ]
        wire = ("wire", ["netbench", "one-way"], {}, [netbench(rate)])
        return write_sweep(tmp_path / name, [*points, wire])

    a = write("a", "genima", [(1, 8, True), (2, 4, True), (3, 3, True), (4, 2, True)], 100)
    b = write("b", "hlrc", [(4, 6, True), (3, 1, False), (2, 2, True)], 150)
    result = compare(a, b)
    assert {p["point"]: [r["ratio"] for r in p["ratios"]] for p in result["points"]} == {
        "e, fft, nodes=2": [0.5],
        "e, fft, nodes=4": [3],
        "wire, netbench one-way": [1.5, 1.5],
    }
    assert "Only in A: e, fft, nodes=1" in result["notes"]
    assert "Not compared: e, fft, nodes=3: no good run in B" in result["notes"]


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"x.json": json.dumps(statistics(1, verified=False))}, "has no good run"),
        ({"x.json": json.dumps(statistics(math.nan))}, "no timed part"),
        ({"x.json": json.dumps(statistics(1))[:99]}, "x.json: not JSON"),
        ({"x.json": "{}"}, "not a statistics file"),
        ({"x.json": '{"schema": 2}'}, "has schema 2"),
        ({"x.json": json.dumps(statistics(1) | {"nodes": 4})}, "x.json: damaged"),
        ({"x.json": json.dumps(netbench(1)[0])}, "only a sweep keeps its figures"),
        (dict.fromkeys(["x.json", "y.json"], json.dumps(statistics(1))), "would count twice"),
        ({"sweep.json": '{"format": 3}'}, "a sweep of format 3"),
        ({}, "neither a sweep nor statistics files"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_compared_is_refused(tmp_path, files, complaint):
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    result = edgedsm("compare", write_files(tmp_path / "good", statistics(1)), tmp_path)
    assert (result.returncode, result.stdout) == (2, "") and complaint in result.stderr


def test_the_geometric_means_interval_holds_the_truth_19_times_in_20():
    draw = random.Random(1).gauss
    held = 0
    for _ in range(1000):
        pairs = [
            ([draw(10, 1) for _ in range(4)], [draw(b, b / 20) for _ in range(4)]) for b in (20, 80)
        ]
        low, high = geometric_mean(pairs).interval
        held += low < 4 < high
    assert 0.93 < held / 1000 < 0.98


@pytest.fixture
def protocols(tmp_path):
    times = {"fft": {"genima": 10, "hlrc": 20, "sc": 5}, "lu": {"genima": 1, "hlrc": 8}}
    points = [
        ("e", [program], {"protocol": protocol}, [statistics(s * x) for x in (0.9, 1, 1.1)])
        for program, seconds in times.items()
        for protocol, s in seconds.items()
    ]
    return write_sweep(tmp_path, points)


def test_one_settings_values_are_compared_within_a_sweep(protocols):
    printed = edgedsm("compare", protocols, "--by", "Protocol").stdout
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    assert lines[0] == "protocol: hlrc over genima"
    assert "fft seconds 10.0 20.0 2.00 1.59 to 2.51, higher" in lines
    # Four means with a relative variance of 1/300 each, and Student's t of 2.306 for 8 degrees.
    assert "geometric mean of 2 ratios seconds 3.16 12.6 4.00 3.50 to 4.57, higher" in lines
    assert "Not compared: lu: it has no protocol=sc" in lines

    result = comparison_by(read_sweep(protocols), "protocol", "HLRC")
    means = {block["value"]: block["geometric_means"][0]["ratio"] for block in result["values"]}
    assert means == pytest.approx({"genima": 0.25, "sc": 0.25})


def test_a_setting_may_differ_between_experiments_or_be_left_to_its_default(tmp_path):
    points = [
        ("plain", ["fft"], {}, [statistics(2)]),
        ("other", ["fft"], {"protocol": "sc"}, [statistics(3, protocol="sc")]),
    ]
    result = comparison_by(read_sweep(write_sweep(tmp_path, points)), "protocol", None)
    assert result["base"] == "genima"
    assert result["values"][0]["geometric_means"][0]["ratio"] == pytest.approx(1.5)


@pytest.mark.parametrize(
    ("setting", "base", "cause"),
    [("nodes", None, "they differ in protocol"), ("protocol", "lrc", "are genima, hlrc, sc")],
)
def test_a_setting_or_a_value_that_the_sweep_lacks_is_refused(protocols, setting, base, cause):
    with pytest.raises(Refusal, match=cause):
        comparison_by(read_sweep(protocols), setting, base)
