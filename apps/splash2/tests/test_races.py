"""The programs have no data race. `./dev test-long` builds and checks all sixteen."""

import os

import pytest
from test_suite import PROGRAMS

from jobs import BUILD, run

CHECKED = PROGRAMS if os.environ.get("ALL_PROGRAMS") else ["cholesky", "radix"]


@pytest.mark.parametrize("program", CHECKED)
def test_it_has_no_race(program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run("-n", 2, "-t", 2, BUILD / "tests/races" / program, "--size", "test", "--verify")
    assert result.stats["verified"] is True
    assert "--races: 0 data races reported; the job's 4 slots" in result.stderr
