"""The message for a worker that spins on a stale page."""

import re
from pathlib import Path

import pytest

from jobs import BUILD, Job

SOURCE = (Path(__file__).parent / "programs" / "spinning.c").read_text()


def line(tag):
    return SOURCE[: SOURCE.index(f"/* {tag} */")].count("\n") + 1


@pytest.mark.parametrize("options", [[], ["--vm", "mprotect", "--protocol", "hlrc"]])
def test_each_spinner_is_told_of_once_and_still_sees_the_old_value(options):
    def told():
        pattern = r"worker (\d) spins at spinning.c:(\d+) on a stale copy of (.*?): node (\d) has"
        return sorted(re.findall(pattern, job.output("stderr")))

    with Job("-n", 4, *options, BUILD / "tests" / "dsm-spinning") as job:
        job.wait_until(lambda: len(told()) >= 3, "three workers had been told of")
        job.process.terminate()
        result = job.process.wait(), job.output(), job.output("stderr")
        assert told() == [
            ("0", str(line("at home")), "`answer`", "1"),
            ("1", str(line("away")), "`ready`", "0"),
            ("2", str(line("dozing")), "`levels` + 24", "0"),
        ]
    assert result[1] == "" and "edsm_atomic_load" in result[2]
