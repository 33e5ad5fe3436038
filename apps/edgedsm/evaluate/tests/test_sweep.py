"""`edgedsm sweep`, on real runs."""

import fcntl
import json
import os
import pty
import re
import shutil
import signal
import subprocess
import termios
from pathlib import Path

import pandas
import pytest

from jobs import BUILD, EDGEDSM, wait_until
from sweeps import ENVIRONMENT, edgedsm

FFT = 'programs = "fft -m10"\n'
ONCE = 'repeats = 1\nbaseline = "none"\nnodes = 1\n'


def sweep(folder, text, *more, **options):
    (folder / "s.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    goal = [] if "--list" in more else ["-o", folder / "out"]
    return edgedsm("sweep", folder / "s.toml", *goal, *more, **options)


def table(folder):
    return pandas.read_csv(folder / "out" / "results.csv", float_precision="round_trip")


def script(folder, body):
    """A program that does `body`, and then becomes FFT."""
    path = folder / "program"
    path.write_text(f'#!/bin/sh\n{body}\nexec {BUILD}/libexec/edgedsm/fft -m10 "$@"\n')
    path.chmod(0o755)
    return path


def test_the_table_agrees_with_each_runs_own_files(tmp_path):
    result = sweep(
        tmp_path,
        f"""repeats = 2
        [[experiment]]
        name = "=1+1"
        {FFT}nodes = [1, 2]
        read_ahead = 0
        [[experiment]]
        programs = "netbench one-way --bytes 64,4K --count 20"
        """,
    )
    assert result.returncode == 0, result.stderr
    rows = table(tmp_path)
    assert set(rows.status) == {"verified"}
    runs = tmp_path / "out" / "runs"

    sequential = rows[rows.baseline]
    assert list(sequential.native) == ["on", "on"] and set(sequential.workers) == {1}
    parallel = rows[rows.experiment == "'=1+1"]
    assert list(parallel.nodes) == [1, 1, 2, 2] and set(parallel.read_ahead) == {0}
    for row in parallel.itertuples():
        stats = json.loads((runs / f"{row.run}.json").read_text())
        assert row.roi_seconds == stats["roi_seconds"]
        assert row.net_data_frames == stats["roi"]["totals"]["data_frames"]
        assert row.dsm_pages_fetched == stats["roi"]["dsm"]["pages_fetched"]
        assert row.speedup == pytest.approx(sequential.roi_seconds.mean() / row.roi_seconds)

    network = rows[rows.program == "netbench"]
    assert list(network.bytes) == [64, 4096, 64, 4096]
    printed = (runs / f"{network.run.iloc[0]}.out").read_text().splitlines()
    assert list(network.mb_per_s[:2]) == [json.loads(line)["mb_per_s"] for line in printed]

    in_time = sorted(runs.glob("*.status"), key=lambda path: path.stat().st_mtime_ns)
    assert [path.stem[-1] for path in in_time] == list("11112222")


def test_a_sweep_in_virtual_time_keeps_its_clock_and_its_critical_path(tmp_path):
    settings = "virtual-time = true\ncores = 1\n"
    text = f'{FFT}{settings}cpu-speed = 0.5\ndelay = "2ms"\nrepeats = 1\nbaseline = "one-node"'
    result = sweep(tmp_path, text, env={"XDG_CACHE_HOME": str(tmp_path)})
    assert result.returncode == 0, result.stderr
    alone, row = table(tmp_path).itertuples()
    assert (row.clock, row.baseline_clock, row.node_cores) == ("virtual", "virtual", 1)
    assert alone.cpu_speed == 0.5 and row.speedup == pytest.approx(
        alone.roi_seconds / row.roi_seconds
    )
    assert 0.002 <= row.path_wire <= row.path_seconds


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (FFT + "node = 2", "unknown key 'node' in the top level; did you mean 'nodes'?"),
        (FFT + "[[experiment]]\nquick.shedular = 1", "did you mean 'scheduler'?"),
        (FFT + "[[experiment]]\nrepeats = 2", "belongs above the first table"),
        (FFT + "[experiment]", "two brackets"),
        (FFT + 'net = ["1L-1G", "3L"]', "(net=3L): --net '3L': expected one of"),
        (FFT + 'net = "8x1"\nnodes = [2, 4]', "back to back, not 4"),
        (FFT + 'block = ["4K", 4096]', "listed twice"),
        (FFT + "nodes = []", "empty list"),
        (FFT + "Nodes = 1\nnodes = 2", "given twice"),
        (FFT + "repeats = 0", "expected 1 to 1000"),
        (FFT + 'stats = "x"', "sets 'stats' itself"),
        (FFT + f"seed = {list(range(50))}\nspin-us = {list(range(50))}", "2500 points"),
        (FFT + "nodes = 1 2", "line 2"),
        (FFT + "nodes = " + "9" * 5000, "s.toml: not TOML"),
        (FFT + "#" * (1 << 20), "larger than the limit of 1MiB"),
        ('programs = "ftt"', "there is no program 'ftt'"),
        ('programs = "fft -p2"', "would make the baseline parallel"),
        ('programs = "/bin/true"', "make /bin/true-native with"),
        ("", "name what to run"),
        (b"# \xe9\n", "line 1 is not UTF-8"),
    ],
    ids=lambda value: repr(value[-24:]),
)
def test_a_bad_file_is_refused_before_any_run(tmp_path, text, complaint):
    result = sweep(tmp_path, text)
    assert result.returncode == 2 and complaint in result.stderr, result.stderr
    assert not (tmp_path / "out").exists()


def test_a_setting_in_the_environment_is_refused(tmp_path):
    result = sweep(tmp_path, FFT, env={"EDGEDSM_LOSS": "0.1"})
    assert result.returncode == 2 and "EDGEDSM_LOSS is set" in result.stderr


def test_variants_of_a_file_give_the_same_points(tmp_path):
    text = FFT + 'link-type = ["packet", "udp"]\n[quick]\nnodes = 3\n'
    clean = sweep(tmp_path, text, "--list", "--quick").stdout
    assert "fft -m10 (link-type=udp, nodes=3)" in clean and "3 points x 3 repeats" in clean
    windows = text.replace("\n", "\r\n\r\n")
    shouted = text.replace("link-type", "Link_Type").replace("udp", "UDP")
    big_endian = ("\ufeff" + text).encode("utf-16-be")
    for variant in (windows.encode("utf-8-sig"), windows.encode("utf-16"), big_endian, shouted):
        assert sweep(tmp_path, variant, "--list", "--quick").stdout == clean


def test_a_name_in_any_script_survives_an_ascii_terminal(tmp_path):
    text = f'{FFT}[[experiment]]\nname = "é 👨\u200d🔧"'
    assert "é 👨\u200d🔧: fft" in sweep(tmp_path, text, "--list").stdout
    assert r"\xe9" in sweep(tmp_path, text, "--list", env={"PYTHONIOENCODING": "ascii"}).stdout


def test_bad_runs_are_named_and_carry_no_numbers(tmp_path):
    result = sweep(
        tmp_path,
        f"""{ONCE}
        [[experiment]]
        programs = ["fft -m10 --corrupt 0", "{script(tmp_path, "")}", "true", "fft -m10"]
        [[experiment]]
        programs = "sleep 600"
        timeout = 0.2
        """,
    )
    assert result.returncode == 1 and "1 of 5 runs are good" in result.stderr
    rows = table(tmp_path)
    assert list(rows.status) == ["failed", "unverified", "failed", "verified", "failed"]
    assert list(rows.roi_seconds.notna()) == [False, False, False, True, False]
    assert "no timed part" in rows.reason[2] and "0.2" in rows.reason[4]


def test_a_retry_keeps_the_failure_on_record(tmp_path):
    program = script(tmp_path, f"test -e {tmp_path}/mended || exit 3")
    text = f'{ONCE}programs = "{program} --verify"'
    assert sweep(tmp_path, text).returncode == 1
    (tmp_path / "mended").touch()
    assert sweep(tmp_path, text).returncode == 1
    assert sweep(tmp_path, text, "--retry-failed").returncode == 0
    compared = edgedsm("compare", tmp_path / "out", tmp_path / "out")
    assert "A: 1 earlier attempt failed" in compared.stdout


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT], ids=["kill", "interrupt"])
def test_resuming_loses_and_repeats_no_finished_run(tmp_path, ending):
    log, stuck = tmp_path / "log", tmp_path / "stuck"
    # The third run stops for good, the first time.
    program = script(
        tmp_path,
        f"echo >>{log}; if [ $(wc -l <{log}) = 3 ]; then echo $$ >{stuck}; exec sleep 600; fi",
    )
    text = f'programs = "{program} --verify"\nbaseline = "none"\nnodes = 1\nrepeats = 4'
    (tmp_path / "s.toml").write_text(text)
    runs = tmp_path / "out" / "runs"
    command = [EDGEDSM, "sweep", tmp_path / "s.toml", "-o", tmp_path / "out"]
    first = subprocess.Popen(
        command, env=ENVIRONMENT, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    try:
        node = wait_until(lambda: stuck.exists() and stuck.read_text().strip(), "run 3 began")
        assert "another sweep is running" in sweep(tmp_path, text).stderr
        first.send_signal(ending)
        assert first.wait() == (130 if ending == signal.SIGINT else -ending)
    finally:
        first.kill()
    wait_until(lambda: not Path(f"/proc/{node}").exists(), "the run had ended with its sweep")
    finished = {path: path.read_bytes() for path in runs.glob("*-[12].json")}
    assert len(finished) == 2
    # As if the kill had come between the end of a run and the note of it.
    next(runs.glob("*-2.status")).unlink()

    result = sweep(tmp_path, text)
    assert result.returncode == 0 and "resuming after 2 of 4 runs" in result.stderr
    assert finished == {path: path.read_bytes() for path in finished}
    assert len(log.read_text()) == 5
    assert list(table(tmp_path).status) == ["verified"] * 4


def test_resuming_refuses_what_would_mix_results(tmp_path):
    program = script(tmp_path, "")
    text = f'{ONCE}programs = "{program} --verify"\n'
    assert sweep(tmp_path, text).returncode == 0
    twice = text.replace("repeats = 1", "repeats = 2")
    assert "resuming after 1 of 2" in sweep(tmp_path, twice + "timeout = 99 # later").stderr
    before = {path: path.read_bytes() for path in (tmp_path / "out").rglob("*.*")}
    for changed, cause in [
        (twice + "threads = 2", "where it now has"),
        (twice + "verify = false", "verify or baseline"),
        (twice.replace("nodes = 1", "nodes = [1, 2]"), "had 1 points and now has 2"),
        (text, "repeats fell"),
    ]:
        result = sweep(tmp_path, changed)
        assert result.returncode == 2 and cause in result.stderr
    script(tmp_path, "# rebuilt")
    assert f"{program} has changed" in sweep(tmp_path, twice).stderr
    assert before == {path: path.read_bytes() for path in (tmp_path / "out").rglob("*.*")}


def test_a_rebuild_stops_the_sweep(tmp_path):
    program = script(tmp_path, 'touch -d 2001-01-01 "$0"')
    result = sweep(tmp_path, f'{ONCE}programs = "{program} --verify"')
    assert result.returncode == 2 and "changed during the sweep" in result.stderr
    assert list(table(tmp_path).status) == ["missing"]


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "results.csv").write_text("mine")
    assert "holds files but no sweep" in sweep(tmp_path, FFT).stderr
    assert (tmp_path / "out" / "results.csv").read_text() == "mine"


def test_a_terminal_gets_a_bar(tmp_path):
    (tmp_path / "s.toml").write_text(FFT + ONCE.replace("repeats = 1", "repeats = 2"))
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 120))
    command = [EDGEDSM, "sweep", tmp_path / "s.toml", "-o", tmp_path / "out"]
    subprocess.run(command, stderr=theirs, env=ENVIRONMENT, check=True)
    fcntl.fcntl(ours, fcntl.F_SETFL, os.O_NONBLOCK)
    assert re.search(r"50%.* 1/2 \[.*fft -m10", os.read(ours, 4096).decode())


def test_an_installed_tree_finds_its_scripts(tmp_path):
    (tmp_path / "bin").mkdir()
    command = shutil.copy(EDGEDSM, tmp_path / "bin")
    assert "evaluate.py' is missing" in edgedsm("sweep", command=command).stderr
    install = ["cmake", "--install", BUILD, "--prefix", tmp_path, "--component", "evaluation"]
    subprocess.run(install, check=True, capture_output=True)
    result = edgedsm("sweep", "none", "--list", command=command)
    assert "the shipped sweeps are multicore, multiedge, multirail, spatial" in result.stderr
