"""A program's timers run on the virtual clock, with --distribute and without it."""

import subprocess
from pathlib import Path

import pytest
from machines import machine_text

from jobs import EDGEDSM, run

SOURCE = Path(__file__).with_name("process") / "virtual_timers.c"
CASES = """alone watchdog refusals company sleeps file_wakes_reader file_counts file_is_closed
    alarm_ends_pause interval_timer posix_signal posix_thread""".split()


@pytest.mark.parametrize(
    ("flags", "job", "thread"),
    [
        ("", "-n 2", "main"),
        ("", "-n 1", "thread"),
        ("--distribute", "-n 1 -t 4", "main"),
        ("--distribute", "-n 4", "main"),
        ("--distribute", "-n 4", "thread"),
    ],
)
def test_timers_expire_on_the_virtual_clock(tmp_path, flags, job, thread):
    program, machine = tmp_path / "timers", tmp_path / "machine.toml"
    subprocess.run([EDGEDSM, "cc", *flags.split(), "-O1", SOURCE, "-o", program], check=True)
    machine.write_text(machine_text())
    # A signal that is forwarded to another node cuts no sleep short.
    cases = CASES if flags and thread == "thread" else [*CASES, "alarm_ends_sleep"]
    options = ("--virtual-time", "--machine", machine, *job.split())
    result = run(*options, program, thread, *cases, check=False)
    assert result.stdout == "".join(f"{name} passed\n" for name in cases), result.stderr
