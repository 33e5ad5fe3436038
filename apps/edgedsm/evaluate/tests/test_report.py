"""`edgedsm report`, on statistics with known answers, and its page in a browser."""

import html
import json
import math
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from evaluation import bars, curves, distributions
from evaluation.results import read_inputs
from sweeps import edgedsm, netbench, statistics, write_files, write_sweep

HOSTILE = r"</title><script>alert(1)</script> & $\nocommand{$ _x"
FFT = ["fft", HOSTILE]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_sweep(
        tmp_path_factory.mktemp("sweep"),
        [
            ("", FFT, {"native": "on"}, [statistics(s, native=True) for s in (7, 9)]),
            (HOSTILE, FFT, {"nodes": "2"}, [statistics(3), statistics(5)]),
            (
                HOSTILE,
                FFT,
                {"nodes": "3"},
                [statistics(0.01, 3, verified=v) for v in (False, None)],
            ),
            (HOSTILE, FFT, {"nodes": "4"}, [statistics(2, 4), statistics(0.01, 4, verified=False)]),
            ("wire", ["netbench", "one-way"], {}, [netbench(100), netbench(140)]),
        ],
        title=HOSTILE,
    )


@pytest.fixture(scope="module")
def samples(folder):
    return read_inputs([folder])[0].experiments()[HOSTILE]


@pytest.fixture(scope="module")
def page(folder, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "my report.html"
    figures = path.with_name("my report-figures")
    figures.mkdir()
    for name, content in {".figures": "stale\n", "stale.pdf": "", "mine.pdf": ""}.items():
        (figures / name).write_text(content)
    result = edgedsm("report", folder, "-o", path)
    assert result.returncode == 0, result.stderr
    assert "2 runs failed" in result.stderr and "1 run not verified" in result.stderr
    return path


def test_the_metrics_have_their_known_answers(samples):
    expected = {
        "roi_seconds": 3,
        "time_compute": 1.5,
        "time_data": 0.75,
        "net_data_frames": 2000,
        "ack_percent": 3,
        "retransmitted_percent": 1,
        "extra_frames_percent": 5,
        "out_of_order_percent": 20,
        "out_of_order_mean_distance": 3,
        "receive_wakeups_per_frame": 0.3,
        "protocol_cpu_percent": 10,
        "host_drops": 12,
        "link0_tx_bytes": 6e6,
        "traffic_diff": 6e5,
        "dsm_pages_fetched": 200,
    }
    metrics = samples[0].runs[0].metrics
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)
    assert distributions.mean_matrix(samples[0]) == [[0, 1], [2, 0]]
    assert distributions.histogram(samples[0], "miss") == {2: 12, 4: 4, math.inf: 4}


def test_the_speedup_curve_has_only_good_runs_and_marks_the_rest(samples):
    (chart,) = curves.scaling(samples)
    curve, filled, hollow, _ideal = chart.figure.axes[0].lines
    assert curve.get_xydata().tolist() == [[2, 2], [4, 4]]
    assert list(filled.get_xdata()) == [2] and list(hollow.get_xdata()) == [4]
    assert hollow.get_markerfacecolor() == "white"
    assert [(text.get_text(), text.xy) for text in chart.figure.axes[0].texts] == [("‡", (4, 4))]
    assert "more workers than cores" in chart.figure.texts[0].get_text()


def test_the_bars_have_the_lengths_of_their_seconds_or_shares(samples):
    drawn = {chart.kind: chart.figure.axes[0] for chart in bars.bar_figures(samples)}
    breakdown = drawn["breakdown"]
    rows = [label.get_text() for label in breakdown.get_yticklabels()]
    assert rows == ["fft, nodes=2", "fft, nodes=4 *‡"]
    assert [bar.get_width() for bar in breakdown.patches] == [2, 1, 0.5, 0.5, 1, 0.5, 0.25, 0.25]
    assert [text.get_text() for text in breakdown.texts] == ["4.00 s", "2.00 s"]
    assert [bar.get_width() for bar in drawn["links"].patches[:2]] == [75, 25]


def test_an_idle_link_shows_in_the_balance(tmp_path):
    stats = statistics(1)
    for node in stats["nodes"]:
        node["roi"]["links"][1]["tx_bytes"] = 0
    *_, links = bars.bar_figures(read_inputs([write_files(tmp_path, stats)])[0].samples)
    assert [bar.get_width() for bar in links.figure.axes[0].patches] == [100, 0]


def test_throughput_is_the_mean_at_each_size(folder):
    (results,) = read_inputs([folder])
    chart = next(curves.against_size(results.experiments()["wire"]))
    assert chart.figure.axes[0].lines[0].get_xydata().tolist() == [[64, 1.875], [4096, 120]]
    assert chart.figure.axes[0].get_title() == "netbench one-way"


@pytest.mark.parametrize(("links", "noted"), [("max,1G", True), ("2xmax", False)])
def test_ping_pong_on_a_shaped_link_warns_of_the_burst(tmp_path, links, noted):
    stats, lines = netbench(100)
    stats["config"]["links"] = links
    write_sweep(tmp_path, [("wire", ["netbench", "ping-pong"], {}, [(stats, lines)])])
    chart = next(curves.against_size(read_inputs([tmp_path])[0].samples))
    assert ("can exceed its rate" in chart.figure.texts[0].get_text()) == noted


def test_single_files_are_pooled_and_find_their_baseline(tmp_path):
    other_workers = statistics(1, protocol="sc")
    other_workers["nodes"][0]["workers"] = 2
    write_files(
        tmp_path,
        statistics(8, native=True),
        statistics(1),
        statistics(3),
        statistics(1, kernel="another"),
        other_workers,
        statistics(1, native=True, arguments=["-p2"]),
        statistics(1, arguments=["-p2"]),
    )
    (results,) = read_inputs([tmp_path])
    assert [sample.speedup() for sample in results.samples] == [1, 4, None, None, None, None]


def test_each_figure_is_svg_and_pdf_and_text_stays_text(page):
    figures = page.with_name("my report-figures")
    kinds = {path.stem.rpartition("-")[2] for path in figures.glob("*.svg")}
    assert kinds == {
        *"speedup breakdown utilisation network host causes links matrix waits".split(),
        *"throughput latency cpu".split(),
    }
    for path in figures.glob("*.svg"):
        assert path.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
        assert "Measured on one machine" in "".join(ElementTree.parse(path).getroot().itertext())
    words = " ".join(ElementTree.parse(next(figures.glob("*speedup.svg"))).getroot().itertext())
    assert "<script>alert(1)</script>" in words and r"$\nocommand{$" in words
    assert (figures / "mine.pdf").exists() and not (figures / "stale.pdf").exists()


PROBE = """<iframe src="report.html" width="400" onload="
const page = this.contentDocument;
const all = (selector) => [...page.querySelectorAll(selector)];
document.querySelector('pre').textContent = JSON.stringify({
  title: page.title,
  headings: all('h1, h2').map((heading) => heading.textContent),
  scripts: page.scripts.length,
  drawn: all('img').map((image) => image.naturalWidth > 0),
  fetched: this.contentWindow.performance.getEntriesByType('resource').map((entry) => entry.name),
  links: all('figure a').map((link) => decodeURIComponent(link.getAttribute('href'))),
  warning: all('.warning')[0].innerText,
  rows: all('.numbers tr').map((row) => [...row.cells].map((cell) => cell.textContent)),
  overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
});"></iframe><pre></pre>"""


def test_the_page_by_itself_in_chromium(page, tmp_path):
    chromium = shutil.which("chromium")
    assert chromium, "this test needs chromium on PATH; `./dev test` installs it"
    shutil.copy(page, tmp_path / "report.html")
    (tmp_path / "probe.html").write_text(PROBE)
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
    ).split()
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path}/profile"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    browser = subprocess.run(
        [chromium, *flags, (tmp_path / "probe.html").as_uri()],
        capture_output=True,
        text=True,
        timeout=300,
    )
    found = re.search("<pre>(.+)</pre>", browser.stdout)
    assert found, browser.stderr
    seen = json.loads(html.unescape(found[1]))

    assert seen["title"] == HOSTILE and seen["headings"] == [HOSTILE, HOSTILE, "wire"]
    assert seen["scripts"] == 0 and seen["fetched"] == [] and not seen["overflows"]
    assert seen["drawn"] == [True] * 13
    assert len(seen["links"]) == 26 and all((page.parent / x).is_file() for x in seen["links"])
    assert "2 runs failed" in seen["warning"] and "p3-2" in seen["warning"]
    assert ["fft, nodes=2", "2", "2 of 2", "4.00", "3.00", "5.00", "8.00", "2.00"] in seen["rows"]
    assert ["fft, nodes=3 ‡", "–", "0 of 2", "–", "–", "–", "–", "–"] in seen["rows"]


def test_only_a_page_is_ever_overwritten(tmp_path):
    (source,) = write_files(tmp_path, statistics(1)).iterdir()
    assert "ends in .html" in edgedsm("report", source, "-o", source).stderr
    assert json.loads(source.read_text())["schema"] == 1
