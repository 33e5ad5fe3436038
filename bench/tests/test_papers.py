"""`./dev papers`: its claims find their points, and its projections follow from Table 1."""

import pytest

import papers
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
