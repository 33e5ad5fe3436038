"""A worker that spins on a stale page, in a program that our assembler has not seen."""

import re
from pathlib import Path

import pytest

from jobs import BUILD, run

SOURCE = (Path(__file__).parent / "programs" / "spinning.c").read_text()


def line(tag):
    return SOURCE[: SOURCE.index(f"/* {tag} */")].count("\n") + 1


@pytest.mark.parametrize("options", [[], ["--vm", "mprotect", "--protocol", "hlrc"]])
def test_each_spinner_is_told_of_and_then_sees_the_new_value(options):
    result = run("-n", 4, *options, BUILD / "tests" / "dsm-spinning")
    pattern = r"worker (\d) spins at spinning.c:(\d+) on a stale copy of (.*?): node (\d) has"
    assert re.findall(pattern, result.stderr) == [
        ("1", str(line("away")), "`ready`", "0"),
        ("0", str(line("at home")), "`answer`", "1"),
        ("2", str(line("dozing")), "`levels` + 24", "0"),
    ]
    assert result.stdout == "the note says 42\n"
