"""Counters against answers worked out from the programs, also when the job fails."""

import os
import re
import signal
from pathlib import Path

import pytest

from jobs import BUILD, Job, run

PROGRAM = BUILD / "tests" / "dsm-observed"
PAGE = 4096
# Nothing that guesses.
PLAIN = ["--read-ahead", 0, "--history", "off", "--migrate", "off", "--keep-open", 0]
LEVERS = """update background-fetch loans cheap-pages lock-tenure fewer-releases home-atomics
short-stamps""".split()


def levers(*on: str) -> list[str]:
    return [f"--{name}={'on' if name in on else 'off'}" for name in LEVERS]


def timed(name: str, *options: object, on: tuple[str, ...] = (), plain: list = PLAIN) -> list[dict]:
    nodes = run(*plain, *levers(*on), *options, PROGRAM, name).stats["nodes"]
    for part in nodes + [node["roi"] for node in nodes]:
        network = part["network"]
        assert sum(part["traffic"].values()) == sum(part["bytes_to"]) == network["payload_bytes"]
        assert sum(part["latency"]["lock"]["counts"]) == part["dsm"]["lock_waits"]
        cpu_ns = network["service_cpu_ns"] + network["caller_cpu_ns"]
        assert part["protocol_cpu_seconds"] == pytest.approx(cpu_ns / 1e9)
    assert not any(node["partial"] for node in nodes)
    return [node["roi"] for node in nodes]


def expect(nodes: list[dict], group: str, **answers: list[int]) -> None:
    assert {name: [node[group][name] for node in nodes] for name in answers} == answers


@pytest.mark.parametrize("stages", ["auto", "none"])
def test_five_turns_each(stages: str) -> None:
    nodes = timed("turns", "--stages", stages)
    # Node 0's first write comes before node 1 has a copy, and so needs no notice.
    expect(nodes, "dsm", lock_waits=[5, 5], lock_transfers=[5, 4], barriers=[10, 10])
    expect(nodes, "dsm", barrier_rounds=[10, 10], write_notices=[4, 0], invalidations=[0, 4])
    expect(nodes, "dsm", home_lookups=[0, 1], pages_fetched=[0, 5], notice_overflows=[0, 0])
    expect(nodes, "dsm", notice_requests=[0, 0])
    assert [sum(node["latency"]["miss"]["counts"]) for node in nodes] == [0, 5]
    expect(nodes, "traffic", diff=[0, 0])
    assert all(node["traffic"]["lock"] > 0 for node in nodes)
    # A round's message is 16 bytes and a stamp.
    assert all(node["traffic"]["barrier"] >= 10 * 16 for node in nodes)
    if stages == "auto":
        # Each notice is 8 bytes, and so is the log's length that follows it.
        expect(nodes, "traffic", page=[5 * PAGE, 0], notice=[4 * 16, 0])
        # A stamp is 8 bytes a node, and a lock is named by 8 more.
        expect(nodes, "traffic", lock=[5 * 24, 4 * 24], barrier=[10 * 32, 10 * 32])
    else:
        assert 5 * PAGE < nodes[0]["traffic"]["page"] < 5 * (PAGE + 100)


@pytest.mark.parametrize(("carry", "carried"), [(8, 6), (0, 0)])
def test_a_page_that_each_lock_takes_away_comes_with_the_grant(carry: int, carried: int) -> None:
    # The third miss asks for four pages, and the one after those for eight.
    nodes = timed("relay", "--carry", carry)
    expect(nodes, "dsm", pages_carried=[carried, 0], carried_pages_used=[0, carried])
    expect(nodes, "dsm", pages_fetched=[0, 10 - carried], invalidations=[0, 9])
    assert nodes[1]["dsm"]["read_faults"] == 10 - carried


def test_a_condition_a_seed_and_a_diff() -> None:
    nodes = timed("wait-once")
    expect(nodes, "dsm", cond_waits=[0, 1], pages_seeded=[1, 0], diff_bytes=[0, 3])
    # The diff is followed by an 8-byte version.
    expect(nodes, "traffic", diff=[0, 3 + 8], page=[2 * PAGE, 0])


@pytest.mark.parametrize(("log", "overflows"), [(16, 1), (128, 0)])
def test_a_notice_log_that_is_too_short(log: int, overflows: int) -> None:
    nodes = timed("many-notices", "--notice-log", log)
    expect(nodes, "dsm", write_notices=[40, 0], notice_overflows=[0, overflows])
    expect(nodes, "dsm", notice_requests=[0, overflows])


def test_a_page_that_keeps_being_fetched_is_updated_instead() -> None:
    # The third fetch earns it updates, which the next notice asks for: it is missed once more.
    nodes = timed("relay", "--carry", 0, on=("update",))
    expect(nodes, "dsm", pages_fetched=[0, 4], invalidations=[0, 3], read_faults=[0, 4])
    # A changed byte travels as its line's number, the line's mask and its word.
    expect(nodes, "dsm", updates_sent=[6, 0], update_bytes=[6 * 18, 0], updates_applied=[0, 6])


def test_updates_that_go_unread_are_stopped() -> None:
    nodes = timed("lost-interest", on=("update",))
    expect(nodes, "dsm", pages_fetched=[0, 4], updates_stopped=[0, 1])
    # Each costs 49 parts of a fetch's 64: six lead to the trial, and three more fail it.
    expect(nodes, "dsm", updates_sent=[9, 0], updates_applied=[0, 9], invalidations=[0, 4])


def test_an_atomic_runs_at_its_home() -> None:
    at_home = timed("atomics", on=("home-atomics",))
    expect(at_home, "dsm", remote_atomics=[0, 50], lock_transfers=[0, 0], pages_fetched=[0, 0])
    expect(timed("atomics"), "dsm", remote_atomics=[0, 0])


def test_no_release_for_a_lock_that_has_had_one_or_a_signal_that_nobody_awaits() -> None:
    # A barrier's release counts once the node has left the barrier, and its peer may leave first.
    # So two barriers lie between each unlock and the next request.
    expect(timed("distant-turns", on=("fewer-releases",)), "dsm", releases_spared=[5, 4])
    expect(
        timed("signals", on=("fewer-releases",)), "dsm", signals_spared=[20, 20], intervals=[0, 1]
    )
    expect(timed("signals"), "dsm", signals_spared=[0, 0], intervals=[0, 20])
    expect(
        timed("wait-once", on=("fewer-releases",)), "dsm", signals_spared=[0, 0], cond_waits=[0, 1]
    )


def test_a_signal_reaches_a_waiter_that_its_node_has_not_synchronised_with() -> None:
    expect(timed("ticks", on=("fewer-releases", "home-atomics")), "dsm", cond_waits=[0, 1])


def test_pages_of_zeros_are_not_sent() -> None:
    nodes = timed("many-notices", on=("cheap-pages", "background-fetch"))
    expect(nodes, "dsm", zero_pages=[40, 0], pages_fetched=[0, 40])
    assert nodes[0]["traffic"]["page"] < PAGE


def test_a_home_makes_no_twin_for_pages_that_it_keeps_rewriting() -> None:
    blind, seeing = (timed("sweeps", on=on, plain=[])[0]["dsm"] for on in [("cheap-pages",), ()])
    assert seeing["blind_opens"] == 0
    assert blind["blind_opens"] > blind["twins"]
    assert blind["blind_opens"] + blind["twins"] == seeing["twins"]


def test_what_an_epoch_needed_is_fetched_at_the_next_barrier() -> None:
    early, late = (timed("sweeps", on=on, plain=[])[1]["dsm"] for on in [("background-fetch",), ()])
    assert early["pages_fetched"] == late["pages_fetched"] == 6 * 64
    assert late["pages_fetched_early"] == 0
    # The first sweeps show what is needed, and how often.
    assert early["pages_fetched_early"] >= 3 * 64


def test_a_short_stamp_leaves_out_what_its_receiver_knows() -> None:
    # Node 1 makes no notices, and hears of node 0's from node 0: it sends only a count of zero.
    short, whole = (timed("turns", on=on)[1]["dsm"] for on in [("short-stamps",), ()])
    assert whole["timestamp_bytes"] == 16 * short["timestamp_bytes"] > 0


def test_the_counters_of_sc() -> None:
    nodes = timed("turns", "--protocol", "sc", "--protocol-options", "hold-us=100000")
    expect(nodes, "dsm", page_requests=[5, 5], pages_fetched=[0, 5], invalidations=[0, 4])
    # Each turn but the first recalls the page, mostly from a node that has just faulted on it.
    assert 1 <= sum(node["dsm"]["recalls_delayed"] for node in nodes) <= 9


def test_the_histograms_hold_the_time_that_the_accounts_do() -> None:
    node = run(*PLAIN, PROGRAM, "turns").stats["nodes"][1]
    latency = node["roi"]["latency"]["miss"]
    assert latency["upper_us"][:7] == [1, 2, 3, 4, 6, 8, 12]
    buckets = list(
        zip([0, *latency["upper_us"]], latency["upper_us"], latency["counts"], strict=False)
    )
    least = sum(lower * count for lower, _, count in buckets) / 1e6
    most = sum(upper * count for _, upper, count in buckets) / 1e6
    assert 0 < least <= node["time"]["data"] + node["time"]["protocol"]
    assert node["time"]["data"] <= most


def test_the_manual_defines_every_counter_and_no_other() -> None:
    manual = (Path(__file__).parents[2] / "docs" / "statistics.md").read_text()

    def defined(heading: str) -> set[str]:
        section = manual.split(f"### {heading}\n")[1].split("\n#")[0]
        first_cells = re.findall(r"^\| (`[^|]*) \|", section, re.MULTILINE)
        return set(re.findall(r"`(\w+)`", " ".join(first_cells)))

    lrc, sc = (
        run("--protocol", name, PROGRAM, "turns").stats["nodes"][0] for name in ["genima", "sc"]
    )
    assert defined("Nodes") == set(lrc)
    assert defined("Time accounts") == set(lrc["time"])
    assert defined("Network counters") == set(lrc["network"])
    assert defined("Traffic by cause") == set(lrc["traffic"])
    assert defined("DSM counters") == set(lrc["dsm"]) | set(sc["dsm"])
    link = lrc["links"][0]
    assert defined("Links") | {"kernel"} >= set(link) | set(link.get("kernel", []))


def assert_has_the_turns(stats: dict) -> None:
    assert (stats["failed"], stats["roi_seconds"]) == (True, None)
    assert [node["partial"] for node in stats["nodes"]] == [True, True]
    expect(
        [node["roi"] for node in stats["nodes"]], "dsm", write_notices=[4, 0], pages_fetched=[0, 5]
    )
    assert stats["dsm"]["pages_fetched"] == 5
    assert stats["totals"]["data_frames"] > 20


@pytest.mark.parametrize(
    ("name", "cause"), [("crash", "SIGABRT"), ("deadlock", "deadlock"), ("misuse", "not held")]
)
def test_a_failed_run_has_its_counters(name: str, cause: str) -> None:
    stats = run(*PLAIN, *levers(), PROGRAM, name, check=False).stats
    assert cause in stats["failure"]
    assert_has_the_turns(stats)


@pytest.mark.parametrize("ending", ["ctrl-c", "terminate", "quit"])
def test_an_interrupted_run_has_its_counters(ending: str) -> None:
    with Job(*PLAIN, *levers(), PROGRAM, "doze") as job:
        job.wait_until(lambda: "asleep" in job.output(), "the turns were over")
        if ending == "ctrl-c":
            # A terminal signals every process at once. Here the launcher cannot ask in time.
            launcher, nodes = job.launcher(), [job.node(0), job.node(1)]
            os.kill(launcher, signal.SIGSTOP)
            for process in [*nodes, launcher]:
                os.kill(process, signal.SIGINT)
            job.wait_until(lambda: not set(nodes) & set(job.processes()), "the nodes had ended")
            os.kill(launcher, signal.SIGCONT)
        else:
            job.process.send_signal(signal.SIGTERM if ending == "terminate" else signal.SIGQUIT)
        stats = job.finish(check=False).stats
    assert "interrupted" in stats["failure"]
    assert_has_the_turns(stats)


def test_a_node_that_cannot_answer_has_its_last_post() -> None:
    with Job(*PLAIN, *levers(), PROGRAM, "doze") as job:
        job.wait_until(lambda: "asleep" in job.output(), "the turns were over")
        os.kill(job.node(1), signal.SIGSTOP)
        job.process.terminate()
        stats = job.finish(check=False).stats
    answered, stopped = stats["nodes"]
    assert answered["dsm"]["write_notices"] == 4
    assert stopped["partial"] and stopped["counted_seconds"] < answered["counted_seconds"]
