"""The figure that the user chooses, and the files that a report writes for a paper."""

import csv
import re

import pytest

from evaluation import bars, latex
from evaluation.chosen import Choice, chosen_figures
from evaluation.common import Refusal
from evaluation.look import Look
from evaluation.results import read_sweep
from evaluation.tables import Table
from sweeps import edgedsm, netbench, statistics, write_sweep

SECONDS = {("fft", "genima"): 8, ("fft", "hlrc"): 16, ("=lu", "genima"): 4, ("=lu", "hlrc"): 12}


def timed_only(seconds, nodes):
    """Without counters, and so with few figures to draw."""
    return statistics(seconds, nodes) | {"nodes": [{}] * nodes}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    points = [
        ("e", [program], {"nodes": str(n), "protocol": protocol}, [timed_only(seconds / n, n)])
        for (program, protocol), seconds in SECONDS.items()
        for n in (1, 2)
    ]
    baseline = ("", ["fft"], {}, [statistics(4, native=True)])
    return write_sweep(tmp_path_factory.mktemp("sweep"), [baseline, *points])


def drawn(folder, **choice):
    (chart,) = chosen_figures(read_sweep(folder).experiments()["e"], Choice(**choice))
    return chart.figure


def test_a_named_axis_gives_bars_relative_to_the_chosen_baseline(folder):
    figure = drawn(folder, x="program", baseline=("protocol", "HLRC"))
    assert [axes.get_title() for axes in figure.axes] == ["nodes=1", "nodes=2"]
    assert [bar.get_height() for bar in figure.axes[0].patches] == [2, 3, 1, 1]
    assert [label.get_text() for label in figure.axes[1].get_xticklabels()] == ["fft", "=lu"]


def test_a_numeric_axis_gives_a_curve_for_each_series(folder):
    figure = drawn(folder, x="nodes", y="roi_seconds", series=["program"])
    assert [axes.get_title() for axes in figure.axes] == ["protocol=genima", "protocol=hlrc"]
    curves = [line.get_xydata().tolist() for line in figure.axes[1].lines[::3]]
    assert curves == [[[1, 16], [2, 8]], [[1, 12], [2, 6]]]


def test_netbench_is_drawn_against_its_sizes(tmp_path):
    runs = {"srr": 100, "wd": 150}
    points = [("e", ["netbench"], {"scheduler": k}, [netbench(v)]) for k, v in runs.items()]
    figure = drawn(write_sweep(tmp_path, points), baseline=("scheduler", "srr"))
    assert list(figure.axes[0].lines[3].get_ydata()) == [1.5, 1.5]


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        (Choice(x="node"), "--x 'node': the runs have no such setting; did you mean 'nodes'?"),
        (Choice(series=["protocl"]), "did you mean 'protocol'?"),
        (Choice(y="roi_second"), "did you mean 'roi_seconds'?"),
    ],
)
def test_a_mistyped_choice_is_refused(folder, choice, cause):
    with pytest.raises(Refusal, match=re.escape(cause)):
        choice.check(read_sweep(folder).samples)


def test_a_baseline_that_no_point_has_is_refused_before_any_file_is_written(folder, tmp_path):
    result = edgedsm("report", folder, "-o", tmp_path / "r.html", "--baseline", "protocol=sc")
    assert result.returncode == 2 and "its values are genima, hlrc" in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_each_figure_is_a_column_wide_with_its_data_and_the_users_labels(folder, tmp_path):
    labels = ["--label", "protocol=hlrc", "50% HLRC", "--label", "absent", "x"]
    options = ["--x", "Program", "--width", "8.89cm", *labels]
    result = edgedsm("report", folder, "-o", tmp_path / "r.html", *options)
    assert result.returncode == 0, result.stderr
    assert "--label 'absent'" in result.stderr and "--label 'protocol" not in result.stderr
    paper = tmp_path / "r-figures" / "paper"
    assert {path.name for path in paper.glob("e-*")} == {"e-table-times.tex"} | {
        f"e-{kind}.{form}" for kind in ("chosen", "speedup") for form in ("pdf", "csv", "tex")
    }
    assert b"/MediaBox [ 0 0 252 " in (paper / "e-speedup.pdf").read_bytes()
    with open(paper / "e-chosen.csv") as file:
        rows = [(row["program"], row["speedup"]) for row in csv.DictReader(file)]
    assert rows[:2] == [("fft", "0.5"), ("fft", "1.0")] and rows[4] == ("'=lu", "1.0")
    assert (
        r"fft, nodes=2, 50\% HLRC & 2 & 1 of 1 & 8.00" in (paper / "e-table-times.tex").read_text()
    )
    assert "Measured on one machine" in (paper / "e-speedup.tex").read_text()
    assert "50% HLRC" in (tmp_path / "r-figures" / "e-speedup.svg").read_text()


def test_a_label_replaces_whole_words_only():
    look = Look(names={"lu": "LU", "nodes=1": "", "fft -m20": r"FFT \1"})
    assert look.name("lu, nodes=1, lu-ncb, nodes=16, fft -m20") == r"LU, lu-ncb, nodes=16, FFT \1"


def test_no_two_series_need_colour_to_be_told_apart():
    look = Look(3.33, paper=True)
    assert len({(s["marker"], s["linestyle"]) for s in map(look.line, range(12))}) == 12
    fills = [look.fill(number) for number in range(12)]
    assert len({(float(fill["facecolor"]), fill["hatch"]) for fill in fills}) == 12


def test_a_long_bar_figure_breaks_between_programs(tmp_path):
    points = [
        ("e", [program], {"seed": str(seed)}, [statistics(1, 1)])
        for program in "ab"
        for seed in range(12)
    ]
    charts = bars.bar_figures(read_sweep(write_sweep(tmp_path, points)).samples, Look(3.33, True))
    assert [{row["point"][0] for row in next(charts).data} for _ in "ab"] == [{"a"}, {"b"}]


def test_users_text_stays_text_in_latex():
    hostile = r"[x] \input{a} $_ #%& ^~ --size <|>"
    source = latex.table(Table("t", "T", ["", "µs"], [[hostile, "1"]], "† note"), "50%")
    assert r"\caption{T (50\%). {\textdagger} note}" in source
    assert (
        r"{}[x] {\textbackslash}input\{a\} \$\_ \#\%\& {\textasciicircum}{\textasciitilde} "
        r"-{}-size \ensuremath{<}\textbar{}\ensuremath{>} & 1 \\"
    ) in source
