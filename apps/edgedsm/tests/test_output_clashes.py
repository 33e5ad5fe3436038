"""No file that `edgedsm run` writes may replace the program, an input or another output."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from jobs import EDGEDSM, PATIENCE_S


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("prog").write_text("#!/bin/sh\n")
    Path("prog").chmod(0o755)
    Path("alias").symlink_to("prog")
    Path("twin").hardlink_to("prog")
    Path("data").write_text("mine\n")
    Path("piped").write_text("mine\n")
    Path("hosts").write_text("localhost\n")
    shutil.copy("/bin/true", "other")


def run(line):
    with open("piped") as source:
        command = [EDGEDSM, "run", "-n", "1", *line.split()]
        return subprocess.run(
            command, stdin=source, capture_output=True, text=True, timeout=PATIENCE_S
        )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--stats ./prog ./prog", "same file as the program"),
        ("--trace alias ./prog", "same file as the program"),
        ("--pcap twin ./prog", "same file as the program"),
        ("--stats other ./prog", "a program or a library"),
        ("--stats data ./prog data", "argument 'data'"),
        ("--stats data ./prog --input=./data", "argument '--input=./data'"),
        ("--stats data ./prog -fdata", "argument '-fdata'"),
        ("--stats new.png ./prog --png new.png", "argument 'new.png'"),
        ("--stats piped ./prog", "same file as standard input"),
        ("--stats hosts --hosts hosts ./prog", "same file as --hosts"),
        ("--stats new --trace ./new ./prog", "same file as --stats"),
    ],
)
def test_a_clash_is_refused_and_every_file_stays(line, cause):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(line)
    assert result.returncode == 2 and cause in result.stderr, result.stderr
    assert before == {path: path.read_bytes() for path in Path().iterdir()}


def test_earlier_results_and_devices_may_be_written():
    result = run("--stats data --trace /dev/null ./prog --size test")
    assert result.returncode == 0, result.stderr
    assert json.loads(Path("data").read_text())["config"]["arguments"] == ["--size", "test"]
