"""What makes a report readable: its labels, its colours, its causes and its floor."""

import pytest
from matplotlib.colors import to_hex

from evaluation import bars, colours, curves, labels, tables
from evaluation.look import COLOURS, Look
from evaluation.results import read_inputs
from sweeps import edgedsm, projected, statistics, write_files, write_sweep


def samples_of(folder, *runs):
    return read_inputs([write_files(folder, *runs)])[0].samples


def figures(samples):
    return {chart.kind: chart.figure for chart in bars.bar_figures(samples)}


def key(figure):
    (legend,) = figure.legends
    pairs = zip(legend.texts, legend.get_patches(), strict=True)
    return {text.get_text(): to_hex(patch.get_facecolor()) for text, patch in pairs}


def test_paths_are_as_short_as_tells_them_apart(tmp_path):
    programs = ["/home/me/old/bin/cg", "/home/me/new/bin/cg", "/home/me/lu"]
    runs = (statistics(1, program=x, arguments=[f"--in=/data/{x[-2:]}.mtx"]) for x in programs)
    names = labels.row_labels(samples_of(tmp_path, *runs))
    assert names == ["old/bin/cg --in=cg.mtx", "new/bin/cg --in=cg.mtx", "lu --in=lu.mtx"]
    assert Look(names={"/home/me/lu": "LU"}).name(names[2]) == "LU --in=lu.mtx"


def test_the_breakdown_has_any_account_and_an_axis_for_each_program(tmp_path):
    runs = [statistics(8, 2), statistics(4, 4), statistics(400, program="lu")]
    runs[0]["nodes"][0]["time"] |= {"serial": 2, "not_yet_known": 1}
    figure = figures(samples_of(tmp_path, *runs))["breakdown"]
    assert list(key(figure)) == "compute data barrier protocol serial".split() + ["not yet known"]
    fft, lu = figure.axes
    assert [bar.get_width() for bar in fft.patches] == [4, 2, 1, 1, 1, 0.5, 2, 1, 0.5, 0.5]
    assert fft.get_xlim()[1] < 20 < 400 < lu.get_xlim()[1]


def test_a_panel_of_zeros_is_left_out(tmp_path):
    stats = statistics(1)
    for node in stats["nodes"]:
        node["roi"]["traffic"] = dict.fromkeys(node["roi"]["traffic"], 0)
        for link in node["roi"]["links"]:
            link |= {"kernel_drops": 0, "tx_drops": 0}
    drawn = figures(samples_of(tmp_path, stats))
    assert "causes" not in drawn
    assert [axes.get_xlabel() for axes in drawn["network"].axes] == [
        "extra frames (%)",
        "out of order (%)",
        "mean distance",
    ]


@pytest.mark.parametrize(
    ("links", "percent"), [("2x100M", 12), ("1G,0.01g", 40), ("max,100M", 4), ("2xmax", None)]
)
def test_the_utilisation_is_that_of_the_busiest_link(tmp_path, links, percent):
    (sample,) = samples_of(tmp_path, statistics(2, links=links))
    assert sample.mean("link_utilisation_percent") == pytest.approx(percent)
    widths = [axes.patches[0].get_width() for axes in figures([sample])["utilisation"].axes]
    assert widths == pytest.approx([percent, 1.5] if percent else [1.5])


def test_a_colour_means_one_thing_on_the_whole_page(tmp_path):
    drawn = figures(samples_of(tmp_path, projected(2)))
    names = {}
    for figure in drawn.values():
        for name, colour in key(figure).items() if figure.legends else ():
            names.setdefault(colour, set()).add(name)
    assert len(names) > 15 and not names.keys() & set(COLOURS)
    shared = [found for found in names.values() if len(found) > 1]
    assert {"data", "misses", "page"} in shared
    assert all(any(found <= set(row) for row in colours.MEANINGS) for found in shared)


def test_the_floor_is_drawn_as_a_speedup(tmp_path):
    runs = [projected(4, 4) | {"floor_seconds": 2.5}, projected(2, 8) | {"floor_seconds": 1.25}]
    points = [("e", ["fft"], {"nodes": str(len(run["nodes"]))}, [run]) for run in runs]
    write_sweep(tmp_path, [("", ["fft"], {}, [projected(10, 1)]), *points])
    (chart,) = curves.scaling(read_inputs([tmp_path])[0].experiments()["e"])
    axes = chart.figure.axes[0]
    assert [[4, 4], [8, 8]] in [line.get_xydata().tolist() for line in axes.lines]
    assert axes.get_ylim()[1] > 8 and "at the floor" in str(chart.figure.legends[0].texts)
    assert [row["at_floor"] for row in chart.data] == [4, 8]


def test_the_causes_lead_the_page_and_stay_text(tmp_path):
    def cause(kind, seconds):
        return {"kind": kind, "seconds": seconds, "where": "<b>.c:8", "advice": "Use a reduction."}

    first = statistics(4) | {"causes": [cause("lock", 1), cause("atomics", 0.5)]}
    second = statistics(4) | {"causes": [cause("atomics", 2.5)]}
    (table,) = tables.leading_tables(samples_of(tmp_path / "runs", first, second))
    assert [row[1:] for row in table.rows] == [
        ["atomics", "<b>.c:8", "Use a reduction.", "1.50", "38"],
        ["lock", "<b>.c:8", "Use a reduction.", "0.500", "12"],
    ]
    assert edgedsm("report", tmp_path / "runs", "-o", tmp_path / "r.html").returncode == 0
    page = (tmp_path / "r.html").read_text()
    assert page.index("&lt;b&gt;.c:8") < page.index("<figure>")
    assert tables.leading_tables(samples_of(tmp_path / "old", statistics(4))) == []
