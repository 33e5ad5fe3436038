"""`./dev papers`: its claims find their points, and its projections follow from Table 1."""

import sys

import pytest

import papers
import projection
from evaluation.command import Edgedsm
from evaluation.plan import make_plan
from evaluation.results import Results, Sample, read_sweep
from evaluation.sweep_file import read_sweep_file
from jobs import BUILD, EDGEDSM
from paper_claims import ABSENT, CLAIMS, peak, pick, speedup
from sweeps import netbench, statistics, write_sweep


@pytest.mark.parametrize("quick", [True, False], ids=["quick", "full"])
@pytest.mark.parametrize("name", CLAIMS)
def test_a_shipped_sweep_is_valid_and_has_a_point_for_each_claim(name, quick):
    command = Edgedsm(EDGEDSM.resolve())
    path = BUILD / "share" / "edgedsm" / "sweeps" / f"{name}.toml"
    plan = make_plan(read_sweep_file(path, quick, command.setting_names), command)
    samples = [Sample(p.experiment, p.command, p.settings, []) for p in plan.points]
    page = papers.PAGE.read_text()
    for claim in CLAIMS[name]:
        assert claim.ours(Results(name, name, samples)).startswith(ABSENT)
        assert f"| {claim.quantity} | {claim.paper} |" in page
    assert f"<!-- {name} -->\nnew\n<!-- end -->" in papers.with_table(page, name, "new")


def test_a_claim_has_the_value_and_the_marks_of_its_largest_cluster(tmp_path):
    points = [
        ("", ["fft"], {"native": "on"}, [statistics(s, native=True) for s in (7, 9)]),
        ("e", ["fft"], {"nodes": "2"}, [statistics(3), statistics(5)]),
        ("e", ["fft"], {"nodes": "4"}, [statistics(2, 4), statistics(1, 4, verified=False)]),
        ("wire", ["netbench", "one-way"], {}, [netbench(100), netbench(140)]),
    ]
    results = read_sweep(write_sweep(tmp_path, points))
    assert peak(pick("wire", "one-way"))(results) == "120"
    assert speedup(pick("e"))(results) == "4.00*‡ on 4"


@pytest.fixture
def build(tmp_path):
    """A build tree whose command is the model in modelled_command.py."""
    for name in ("bin/edgedsm", "libexec/edgedsm/program"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(
            f"#!{sys.executable} -BS\nimport sys\nsys.path = {sys.path}\n"
            "sys.modules['jobs'] = type('jobs', (), {'EDGEDSM': ''})\n"
            "from modelled_command import main\nsys.exit(main(*sys.argv[1:]))\n"
        )
        (tmp_path / name).chmod(0o755)
    return tmp_path


def projected_table(build, arguments):
    options = projection.parse_arguments(["--build", str(build), *arguments.split()])
    return projection.tables(projection.collect(options), options.form).splitlines()


def test_a_projection_takes_its_speed_from_table_1_and_resumes(build):
    lines = projected_table(build, "--programs LU,radix --nodes 16")
    shares = r"50.0 | 25.0 | 10.0 | 5.0 | 6.0 | 4.0 | allocation \<grid\|\*\> |"
    assert f"| lu --size bench | 1L-1G | 16 | 12.0 | 6 to 8 | {shares}" in lines
    assert f"| radix | 1L-1G | 16 | 12.0 | poor | {shares}" in lines
    runs = (build / "log").read_text().splitlines()
    assert len(runs) == 10 and all("--virtual-time=on" in run for run in runs)
    # 2 s here, against an eighth of 412.096 s, and against 4.179 s.
    assert "--net=1L-1G --delay=30us --cpu-speed=0.03883" in runs[2]
    assert "--cpu-speed=0.4786" in runs[9] and runs[9].endswith("radix --size paper --verify")

    lines = projected_table(build, "--programs radix --nodes 8,16")
    assert len((build / "log").read_text().splitlines()) == 14
    assert any(line.startswith("| radix ‡ | 1L-1G | 8 | – |") for line in lines)
    assert "1 run failed: left out." in lines
    assert "<!-- projected -->\nnew" in papers.with_table(
        papers.PAGE.read_text(), "projected", "new"
    )


def test_all_networks_share_one_reference(build):
    projected_table(build, "--programs lu --nodes 4 --networks 1L-1G,1L-10G")
    _, reference, *points = (build / "log").read_text().splitlines()
    assert "--nodes=1 --threads=4 --slack-us=500" in reference
    (path,) = [word[8:] for word in reference.split() if word.startswith("--stats=")]
    assert [f"--reference={path} " in point for point in points] == [True, True]


def test_the_page_gets_the_curves_and_the_points_that_the_paper_has(build, tmp_path):
    options = projection.parse_arguments(
        ["--build", str(build), "--programs", "radix", "--nodes", "4,16"]
    )
    page = tmp_path / "papers.md"
    page.write_text("<!-- projected -->\nold\n<!-- end -->\n")
    (tmp_path / "figures").mkdir()
    projection.write_page(projection.collect(options), options.form, page)
    text = page.read_text()
    assert "(figures/projected.svg)" in text and "| radix | 1L-1G | 16 | 12.0 |" in text
    assert "| 1L-1G | 4 |" not in text and "old" not in text
    assert "<svg" in (tmp_path / "figures" / "projected.svg").read_text()


def test_a_speed_beyond_the_limit_or_computing_that_went_missing_is_shown(build, monkeypatch):
    monkeypatch.setitem(projection.PAPER, "least_cpu_speed", 0.001)
    lines = projected_table(build, "--programs barnes-spatial --nodes 2,4")
    assert any(line.startswith("| barnes-spatial | 1L-1G | 4 | 3.00 |") for line in lines)
    assert any(line.startswith("| barnes-spatial | 1L-1G | 4 | 0.00100 | 2000 |") for line in lines)
    assert [line.split()[-2] for line in lines if "| 0.00100 |" in line] == ["0.500", "1.00"]
    (doubt,) = [line for line in lines if "too high" in line]
    assert "nodes=2" in doubt and "only 50%" in doubt


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--programs raytracer", "did you mean 'raytrace'?"),
        ("--networks 8x1", "choose from 1L-1G,1L-10G,2L-1G,2Lu-1G"),
        ("--nodes 4,0", "expected counts from 1 to 128"),
    ],
)
def test_a_bad_choice_of_points_is_refused(capsys, arguments, cause):
    with pytest.raises(SystemExit):
        projection.parse_arguments(arguments.split())
    assert cause in capsys.readouterr().err
