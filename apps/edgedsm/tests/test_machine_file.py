"""Machine files, `edgedsm calibrate`, and the options of virtual time."""

import os
import subprocess
import tomllib
from pathlib import Path

import pytest
from machines import COSTS, machine_text

from jobs import EDGEDSM, PATIENCE_S, assert_counts_equal_the_kernels, needs_lab, needs_runs, run

needs_two_cores = pytest.mark.skipif(
    len(os.sched_getaffinity(0)) < 2, reason="measuring the lab takes two cores"
)


def run_with(tmp_path, content, *options):
    machine = tmp_path / "m.toml"
    machine.write_bytes(content if isinstance(content, bytes) else content.encode())
    return run("--virtual-time", "--machine", machine, *options, "true", check=False)


def calibrate(*arguments):
    command = [EDGEDSM, "calibrate", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, check=False)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (machine_text(send_frame=-1e-6), "line 4: send_frame is negative"),
        (machine_text(send_frame='"2us"'), "line 4: send_frame must be a number"),
        (machine_text(send_frame="nan"), "line 4: send_frame must be a number"),
        (machine_text(send_frame=25), "line 4: send_frame is over the limit"),
        (machine_text(send_frame="="), "line 4: "),
        (machine_text(send_frame=None), "line 2: [seconds] lacks send_frame"),
        (machine_text(send_run=1e-6), "line 2: [seconds] lacks send_run_frame"),
        (machine_text(shootdown=-1), "line 16: shootdown is negative"),
        (machine_text(send_fame=0), "line 16: there is no cost named 'send_fame'"),
        (machine_text().replace("format = 1", "format = 3"), "line 1: format 3 is of a later"),
        (machine_text().replace("format = 1", "format = 'a'"), "line 1: the format must be"),
        ("cores = 2\n" + machine_text(), "line 1: 'cores' is no key"),
        ("format = 1\n", "line 1: no [seconds] table"),
        ("", "line 1: there is no `format = 2`"),
        (b"\x7fELF\0\xff", "line 1: "),
    ],
)
def test_a_bad_machine_file_is_refused_with_its_line(tmp_path, content, complaint):
    result = run_with(tmp_path, content)
    assert result.status == 2
    assert f"m.toml, {complaint}" in result.stderr


@pytest.mark.parametrize(
    ("path", "complaint"),
    [("/no/such.toml", "No such file"), ("/", "Is a directory"), ("/dev/zero", "no machine file")],
)
def test_what_is_no_machine_file_is_refused(path, complaint):
    result = run("--virtual-time", "--machine", path, "true", check=False)
    assert result.status == 2
    assert complaint in result.stderr


def stream_with(machine, *options):
    transfer = "netbench one-way --bytes 1M --count 4".split()
    stats = run("--virtual-time", "--machine", machine, "--links", "max", *options, *transfer).stats
    assert stats["verified"] is True
    assert_counts_equal_the_kernels(stats)
    return stats


def test_a_file_of_the_first_release_opens_whole_and_projects_single_frames():
    machine = Path(__file__).with_name("machine-format-1.toml")
    stats = stream_with(machine)
    assert stats["virtual_time"]["machine"] == tomllib.loads(machine.read_text())["seconds"]
    assert stats["nodes"][0]["links"][0]["runs"] == "off"


def test_a_run_is_charged_as_one_packet(tmp_path):
    of_runs = dict.fromkeys(["send_run_byte", "receive_run_frame", "receive_run_byte"], 0)
    machine = tmp_path / "m.toml"
    machine.write_text(machine_text(send_run=0.01, send_run_frame=0.001, **of_runs))
    # On several cores, the service thread may send some runs while the caller sends others.
    stats = stream_with(machine, "--cores", 1)
    (link,) = stats["nodes"][0]["links"]
    assert link["tx_run_frames"] > 5 * link["tx_runs"] > 0
    expected = 0.01 * link["tx_runs"] + 0.001 * link["tx_run_frames"]
    assert stats["nodes"][0]["roi_seconds"] == pytest.approx(expected, rel=0.1)
    assert stream_with(machine, "--runs", "off")["nodes"][0]["links"][0]["tx_runs"] == 0


@needs_two_cores
@needs_lab
@needs_runs
@pytest.mark.parametrize(("option", "has_runs"), [("--offload=off", True), ("--runs=off", False)])
def test_calibrate_measures_runs_where_the_link_has_them(option, has_runs):
    done = calibrate(option)
    assert done.returncode == 0, done.stderr
    costs = tomllib.loads(done.stdout)["seconds"]
    assert (costs.get("send_run", 0) + costs.get("send_run_frame", 0) > 0) == has_runs


def test_a_file_from_another_editor_reads_the_same(tmp_path):
    result = run_with(tmp_path, "\ufeff" + machine_text().replace("\n", "\r\n\r\n"))
    assert result.stats["virtual_time"]["machine"] == COSTS


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (("--cpu-speed", 0), "--cpu-speed"),
        (("--cores", -1), "--cores"),
        (("--cores", 0), "--cores"),
        (("--delay", 30), "needs a unit"),
        (("--native",), "--native cannot be combined with --virtual-time"),
        (("--hosts", "hosts.txt"), "--hosts cannot be combined with --virtual-time"),
        (("--lab", "loopback"), "--lab cannot be combined"),
        (("--link-type", "udp"), "--link-type cannot be combined"),
        (("--offload=off",), "--offload cannot be combined"),
        (("--runs", "whole"), "a machine file with the costs of runs"),
        (("--copy-mode", "map"), "--copy-mode map cannot be combined"),
    ],
)
def test_bad_options_are_refused(tmp_path, options, complaint):
    result = run_with(tmp_path, machine_text(), *options)
    assert result.status == 2
    assert complaint in result.stderr


@pytest.mark.parametrize("option", ["--cores", "--cpu-speed", "--machine"])
def test_its_options_need_virtual_time(option):
    result = run(option, 2, "true", check=False)
    assert result.status == 2
    assert f"{option} applies only with --virtual-time" in result.stderr


@needs_two_cores
def test_calibrate_writes_a_file_that_a_run_takes(tmp_path):
    done = calibrate("-o", tmp_path / "lab.toml")
    assert done.returncode == 0, done.stderr
    text = (tmp_path / "lab.toml").read_text()
    costs = tomllib.loads(text)["seconds"]
    assert costs["send_call"] + costs["send_frame"] > 0 and costs["system_call"] > 0
    assert "shootdown" in costs or "took a share of the cores" in done.stderr
    assert run_with(tmp_path, text).stats["virtual_time"]["machine"] == costs


def test_calibrate_refuses_before_it_measures(tmp_path):
    (tmp_path / "hosts").write_text("alone\n")
    assert "takes two hosts" in calibrate("--hosts", tmp_path / "hosts").stderr
    assert "/no/such/m.toml" in calibrate("-o", "/no/such/m.toml").stderr
    hosts = tmp_path / "hosts"
    assert "same file as --hosts" in calibrate("--hosts", hosts, "-o", hosts).stderr
    assert "given as -o m.toml" in calibrate("m.toml").stderr


@needs_two_cores
def test_without_a_file_the_lab_is_measured_and_remembered(tmp_path):
    cache = {"XDG_CACHE_HOME": str(tmp_path)}
    first = run("--virtual-time", "true", env=cache)
    assert "measuring the lab" in first.stderr
    kept = tmp_path / "edgedsm" / f"lab-2-{os.uname().nodename}-{os.uname().release}.toml"
    assert kept.exists() != ("the machine was busy" in first.stderr)
    kept.write_text(machine_text())
    second = run("--virtual-time", "true", env=cache)
    assert "measuring" not in second.stderr
    assert second.stats["virtual_time"]["machine"] == COSTS


@needs_two_cores
def test_calibrate_measures_between_two_hosts(site):
    done = site.command(EDGEDSM, "calibrate", "--hosts", site.host_file())
    assert done.returncode == 0, done.stderr
    file = tomllib.loads(done.stdout)
    assert "from host" in file["source"]
    assert file["seconds"]["send_call"] + file["seconds"]["send_frame"] > 0
