"""`--sharing`, `--trace` and `--pcap`, on programs whose behaviour is known."""

import json
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from machines import machine_text

from jobs import BUILD, needs_lab, run

ROOT = Path(__file__).parents[2]
PROGRAM = BUILD / "tests" / "dsm-observed"
DISSECTOR = ROOT / "transport" / "wireshark" / "multiedge.lua"
PLAIN = ["--read-ahead", 0, "--history", "off", "--migrate", "off", "--keep-open", 0]
ODD_NAME = '<b>"odd"\n\x1b[2J\ufffd'


def classes_of(objects: dict, name: str) -> dict:
    return {kind: count for kind, count in objects[name]["pages"].items() if count}


def writers_of(entry: dict) -> list:
    return [
        (writer["node"], [(r["name"], r["first"], r["last"]) for r in writer["ranges"]])
        for writer in entry["false_sharing"][0]["writers"]
    ]


@pytest.mark.parametrize(
    "options",
    [[], ["--vm", "mprotect"], ["--protocol", "hlrc"], ["--protocol", "sc"]],
    ids=lambda options: options[-1] if options else "default",
)
def test_sharing_finds_each_class(options: list[str]) -> None:
    result = run("-n", 3, "--sharing", *options, PROGRAM, "classes")
    sharing = result.stats["sharing"]
    objects = {entry["name"]: entry for entry in sharing["objects"]}
    source = (ROOT / "dsm/tests/programs/observed.cpp").read_text()
    line = source[: source.index("// the unnamed block")].count("\n") + 1
    expected = {
        "own": {"private": 3},
        "table": {"read-only": 2},
        ODD_NAME: {"read-only": 1},
        f"observed.cpp:{line}": {"read-only": 1},
        "mailbox": {"producer-consumer": 1},
        "token": {"migratory": 1},
        "board": {"truly shared": 1},
        "slots": {"falsely shared": 1},
        "tallies": {"falsely shared": 1},
    }
    assert {name: classes_of(objects, name) for name in expected} == expected
    assert (objects["tallies"]["kind"], objects["slots"]["kind"]) == ("static", "heap")
    assert writers_of(objects["slots"]) == [(n, [("slots", 64 * n, 64 * n + 7)]) for n in range(3)]
    assert writers_of(objects["tallies"]) == [
        (n, [("tallies", 8 * n, 8 * n + 7)]) for n in range(3)
    ]
    assert "node 2 wrote slots bytes 128-135" in result.stderr

    seconds = [entry["seconds"] for entry in sharing["objects"]]
    assert seconds == sorted(seconds, reverse=True) and objects["slots"]["seconds"] > 0
    counted = result.stats["roi"]["dsm"]
    faults = sum(entry["faults"] for entry in sharing["objects"])
    assert faults == counted["read_faults"] + counted["write_faults"]
    assert [(lock["name"], lock["waits"]) for lock in sharing["locks"]] == [("hot_lock", 3 * 12)]
    assert sharing["warnings"] == []
    assert "\x1b" not in result.stderr


def test_true_sharing_is_told_from_the_false_sharing_beside_it() -> None:
    result = run("-n", 3, "--sharing", PROGRAM, "mixtures")
    objects = {entry["name"]: entry for entry in result.stats["sharing"]["objects"]}

    def shared_bytes(name: str) -> list:
        pages = objects[name]["true_sharing"]
        return [(page["nodes"], r["first"], r["last"]) for page in pages for r in page["ranges"]]

    assert (classes_of(objects, "sums"), shared_bytes("sums")) == ({"falsely shared": 1}, [])
    assert objects["count"]["pages"]["falsely shared"] == 0
    assert classes_of(objects, "flags") == {"truly shared": 1}
    # Byte 1 is read by the home, which never loses its copy, and so shows no read.
    assert shared_bytes("flags") == [([0, 1, 2], 0, 0), ([0, 1, 2], 2, 2)]
    assert writers_of(objects["mixed"]) == [(n, [("mixed", 8 * n, 8 * n + 7)]) for n in range(3)]
    assert classes_of(objects, "mixed") == {"falsely shared": 1}
    assert shared_bytes("mixed") == [([0, 1, 2], 64, 64)]
    assert "True sharing in flags" in result.stderr and "padding will not help" in result.stderr
    assert not re.search("False sharing in (flags|count)", result.stderr)


def test_locks_and_barriers_without_a_symbol_are_named_by_their_use(tmp_path: Path) -> None:
    source = (ROOT / "dsm/tests/programs/observed.cpp").read_text()
    lock, barrier = (
        f"observed.cpp:{source[: source.index(text)].count(chr(10)) + 1}"
        for text in ("// takes the lock", "void meet()")
    )
    nameless = tmp_path / "nameless"
    subprocess.run(["objcopy", "-w", "-N*hot_lock", "-N*barrierE", PROGRAM, nameless], check=True)
    (tmp_path / "machine").write_text(machine_text())
    sharing = run("-n", 3, "--sharing", nameless, "mixtures").stats["sharing"]
    assert f"(used at {lock})" in [entry["name"] for entry in sharing["locks"]]
    assert [(entry["name"], entry["waits"]) for entry in sharing["barriers"]] == [
        (f"(used at {barrier})", 3 * 24)
    ]
    projected = ["--virtual-time", "--machine", tmp_path / "machine"]
    path = run("-n", 3, *projected, nameless, "mixtures").stats["critical_path"]
    assert f"(used at {barrier})" in [entry["name"] for entry in path["by_barrier"]]


def test_the_tutorial_finds_its_planted_case_and_padding_removes_it() -> None:
    def profile(*arguments: str) -> tuple[dict, int]:
        stats = run("-n", 3, "--sharing", BUILD / "tests" / "false_sharing", *arguments).stats
        assert stats["verified"]
        objects = {entry["name"]: entry for entry in stats["sharing"]["objects"]}
        return classes_of(objects, "tallies"), stats["roi"]["dsm"]["pages_fetched"]

    (packed, packed_fetches), (padded, padded_fetches) = profile(), profile("padded")
    assert (packed, padded) == ({"falsely shared": 1}, {"private": 3})
    assert packed_fetches > 20 * padded_fetches


def test_a_crashed_run_keeps_its_profiles(tmp_path: Path) -> None:
    files = ["--trace", tmp_path / "trace", "--pcap", tmp_path / "pcap"]
    stats = run(*PLAIN, "--sharing", *files, PROGRAM, "crash", check=False).stats
    objects = {entry["name"]: entry for entry in stats["sharing"]["objects"]}
    assert classes_of(objects, "data") == {"producer-consumer": 1}
    events = json.loads((tmp_path / "trace").read_text())["traceEvents"]
    missed = [event["args"]["address"] for event in events if event["name"] == "miss"]
    assert missed.count(missed[-1]) == 5
    assert len(dissect(tmp_path / "pcap", "multiedge.kind")) > 20


def test_the_trace_has_each_event_and_its_arrows(tmp_path: Path) -> None:
    stats = run(*PLAIN, "--update", "off", "--trace", tmp_path / "trace", PROGRAM, "turns").stats
    events = json.loads((tmp_path / "trace").read_text())["traceEvents"]
    threads = {
        (e["pid"], e["tid"]): e["args"]["name"] for e in events if e["name"] == "thread_name"
    }
    slices = [event for event in events if event["ph"] == "X"]
    for number, node in enumerate(stats["nodes"]):
        found = Counter(event["name"] for event in slices if event["pid"] == number + 1)
        assert (found["barrier"], found["miss"]) == (10, 5 * number)
        assert found["lock"] == node["dsm"]["lock_waits"]
        assert found["hand over"] == node["dsm"]["lock_transfers"]
        assert found["release"] >= 10

    def edges(event: dict) -> tuple[int, int]:
        return round(event["ts"] * 1000), round(event["ts"] * 1000) + round(event["dur"] * 1000)

    # Slices nest, and a worker's outermost ones leave no gap.
    for thread, name in threads.items():
        spans = [edges(event) for event in slices if (event["pid"], event["tid"]) == thread]
        ends = []
        for begin, end in sorted(spans, key=lambda span: (span[0], -span[1])):
            assert not ends or not name.startswith("worker") or begin <= ends[0]
            ends = [outer for outer in ends if outer > begin]
            assert not ends or end <= ends[-1]
            ends.append(end)
    computing = [event for event in slices if event["name"] == "compute"]
    assert 0 < sum(e["args"]["cpu_us"] for e in computing) <= 2 * sum(e["dur"] for e in computing)

    def bound_to(end: dict) -> str:
        around = [
            event
            for event in slices
            if (event["pid"], event["tid"]) == (end["pid"], end["tid"])
            and edges(event)[0] <= round(end["ts"] * 1000) <= edges(event)[1]
        ]
        return min(around, key=lambda event: event["dur"])["name"]

    finishes = {event["id"]: event for event in events if event["ph"] == "f"}
    arrows = [(event, finishes[event["id"]]) for event in events if event["ph"] == "s"]
    assert all(start["ts"] < end["ts"] and start["pid"] != end["pid"] for start, end in arrows)
    assert Counter((bound_to(start), bound_to(end)) for start, end in arrows) == {
        ("hand over", "acquire"): 9,
        ("barrier", "leave"): 10,
    }


def test_a_trace_that_is_cut_short_says_so(tmp_path: Path) -> None:
    result = run("--trace", tmp_path / "trace", "--trace-events", 20, PROGRAM, "turns")
    trace = json.loads((tmp_path / "trace").read_text())
    assert (
        sum(e["ph"] == "X" and e["name"] not in ("compute", "leave") for e in trace["traceEvents"])
        == 20
    )
    left_out = trace["otherData"]["events_left_out"]
    assert left_out > 40 and f"the last {left_out} events are left out" in result.stderr


def dissect(capture: Path, *fields: str) -> list[list[str]]:
    """The fields of each frame, by tshark."""
    columns = [word for field in fields for word in ("-e", field)]
    done = subprocess.run(
        ["tshark", "-n", "-X", f"lua_script:{DISSECTOR}", "-r", capture, "-T", "fields", *columns],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "Lua" not in done.stderr, done.stderr
    return [line.split("\t") for line in done.stdout.splitlines()]


@pytest.mark.parametrize(
    "options",
    [pytest.param(["--loss", 0.05, "--mtu", 1500], marks=needs_lab), ["--link-type", "udp"]],
    ids=["lossy", "udp"],
)
def test_the_capture_has_every_frame_once(tmp_path: Path, options: list) -> None:
    # So that pages travel by reads and seeds alone.
    options = ["-n", 3, "--stages", "dw,rf,dd,nil", "--carry", 0, *options]
    stats = run(*options, "--pcap", tmp_path / "pcap", PROGRAM, "classes").stats
    names = ["source", "link", "kind", "resend_of", "length", "malformed", "verb", "bytes"]
    rows = dissect(
        tmp_path / "pcap", "frame.time_delta", "frame.len", *(f"multiedge.{name}" for name in names)
    )
    assert all(float(row[0]) >= 0 for row in rows)
    frames = [dict(zip(["delta", "size", *names], row, strict=True)) for row in rows]
    # A frame of a run may be padded.
    assert all(0 <= int(f["size"]) - 14 - int(f["length"]) <= 272 for f in frames)
    assert not any(f["malformed"] for f in frames)
    for node in stats["nodes"]:
        sent, counted = [f for f in frames if f["source"] == str(node["node"])], node["network"]
        for number, link in enumerate(node["links"]):
            sizes = [int(f["size"]) for f in sent if f["link"] == str(number)]
            headers = 28 * (len(sizes) if link["type"] == "udp" else link["tx_run_frames"])
            assert (len(sizes), sum(sizes) + headers) == (link["tx_frames"], link["tx_bytes"])
        kinds = Counter(
            "report" if f["kind"] == "2" else "resend" if f["resend_of"] else "data" for f in sent
        )
        assert kinds == Counter(
            data=counted["data_frames"],
            resend=counted["retransmitted_frames"],
            report=counted["ack_frames"] + counted["nack_frames"] + counted["probe_frames"],
        )
    # Verb 12 is the result of a read: here a page, or 8 bytes of version for each node.
    results = sum(
        int(size)
        for f in frames
        for verb, size in zip(f["verb"].split(","), f["bytes"].split(","), strict=True)
        if verb == "12" and not f["resend_of"]
    )
    seeds = 4096 * stats["dsm"]["pages_seeded"]
    assert results + seeds == sum(node["traffic"]["page"] for node in stats["nodes"])
    assert "--loss" not in options or stats["totals"]["retransmitted_frames"] > 0


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--trace", "{}/absent/file"], "cannot write it"),
        (["--pcap", "{}"], "cannot write it"),
        (["--trace", "{}/file", "--pcap", "{}/file"], "a file of their own"),
        (["--native", "--sharing"], "do not apply"),
    ],
)
def test_what_cannot_work_is_refused_before_the_run(
    tmp_path: Path, options: list[str], complaint: str
) -> None:
    result = run(*(option.format(tmp_path) for option in options), "echo", "ran", check=False)
    assert (result.status, result.stdout) == (2, "")
    assert complaint in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_full_disk_is_an_error_and_the_other_files_are_still_written(tmp_path: Path) -> None:
    result = run("--trace", "/dev/full", "--pcap", tmp_path / "pcap", PROGRAM, "turns", check=False)
    assert result.status != 0 and "No space left" in result.stderr
    assert result.stats is not None and (tmp_path / "pcap").stat().st_size > 1000
