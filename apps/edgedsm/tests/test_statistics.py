"""The statistics file and the closing table."""

import json
import os

import pytest

from jobs import ACTOR, Job, run


def reporting(*reports):
    return [ACTOR, *(f"{node}:report={json.dumps(report)}" for node, report in enumerate(reports))]


def node_report(scale, **more):
    return {
        "network": {
            "data_frames": 100 * scale,
            "ack_frames": 3 * scale,
            "nack_frames": scale,
            "probe_frames": 2 * scale,
            "retransmitted_frames": scale,
            "out_of_order_frames": 40 * scale,
            "wire_bytes": 2**60 + scale,
        },
        "links": [{"tx_frames": 70 * scale, "tx_bytes": 500_000 * scale}, {"tx_frames": scale}],
        "dsm": {"read_faults": 5 * scale},
        "time": {"compute": 1.0 * scale, "data": 0.5, "lock": 0, "barrier": 0, "protocol": 0},
        "roi": {"network": {"data_frames": 10 * scale}, "dsm": {"read_faults": scale}},
    } | more


TWO_NODES = reporting(
    node_report(1, roi_seconds=2.0, verified=True), node_report(2, roi_seconds=9, verified=None)
)


def test_counters_are_summed_exactly_and_the_verdict_is_node_0s():
    stats = run(*TWO_NODES).stats
    assert (stats["schema"], stats["verified"], stats["roi_seconds"]) == (1, True, 2.0)
    assert (stats["failed"], stats["failure"], stats["exit_status"]) == (False, None, 0)
    assert stats["totals"]["data_frames"] == 300
    assert stats["totals"]["wire_bytes"] == 2**61 + 3
    assert stats["dsm"] == {"read_faults": 15}
    assert stats["roi"] == {"totals": {"data_frames": 30}, "dsm": {"read_faults": 3}}
    assert stats["nodes"][1]["links"][0]["tx_frames"] == 140
    assert stats["config"]["kernel"].split()[1] == os.uname().release


def test_the_table_shows_time_links_and_percentages():
    rows = [" ".join(line.split()) for line in run(*TWO_NODES).stderr.splitlines()]
    assert "edgedsm: actor on 2 nodes x 1 worker, timed part 2.000 s, verified" in rows
    assert "s a worker 1.500 0.500 0.000 0.000 0.000" in rows
    assert "share 75.0% 25.0% 0.0% 0.0% 0.0%" in rows
    assert "0 max 210 1.5 MB" in rows
    assert "extra frames 7.0% (resent 1.0%), out of order 40.0%" in rows
    assert "timed part" not in run("--quiet", *TWO_NODES).stderr


def test_a_failed_run_keeps_what_was_reported():
    stats = run(*reporting(node_report(1)), "exchange=1", "1:fail=no", check=False).stats
    assert (stats["failed"], stats["verified"], stats["totals"]["data_frames"]) == (True, None, 100)


def test_any_argument_gives_valid_json():
    arguments = run("true", 'a"\n', os.fsdecode(b"\xff")).stats["config"]["arguments"]
    assert arguments == ['a"\n', "\ufffd"]


@pytest.mark.parametrize("path", ["absent/stats.json", ".", "/proc/stats.json", "x" * 300])
def test_an_unwritable_path_is_refused_before_the_run(tmp_path, path):
    result = run("--stats", tmp_path / path, "echo", "ran", stats=False, check=False)
    assert (result.status, result.stdout) == (2, "")
    assert "cannot write it" in result.stderr


def test_the_file_is_replaced_in_one_step_through_a_link(tmp_path):
    (tmp_path / "stats.json").write_text("old")
    (tmp_path / "link").symlink_to("stats.json")
    with (
        open(tmp_path / "stats.json") as reader,
        Job("--stats", tmp_path / "link", ACTOR, "hang", stats=False) as job,
    ):
        job.wait_until(lambda: "hanging" in job.output(), "a node ran")
        assert (tmp_path / "link").read_text() == "old"
        job.process.terminate()
        job.finish(check=False)
        assert reader.read() == "old"
    assert json.loads((tmp_path / "stats.json").read_text())["failed"] is True
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link", "stats.json"]


def test_statistics_sent_to_stdout_follow_the_programs_output():
    output = run("-n", 1, "--stats", "/dev/stdout", "echo", "first", stats=False).stdout
    first, rest = output.split("\n", 1)
    assert (first, json.loads(rest)["schema"]) == ("first", 1)
