"""Correct programs give the right result, at the cost in faults and messages that is promised."""

import pytest

from jobs import BUILD, run

BOTH_VMS = pytest.mark.parametrize("vm", ["auto", "mprotect"])


def case(name, *options):
    result = run(*options, BUILD / "tests" / "dsm-working", name)
    assert "done\n" in result.stdout
    return result


def total(stats, counter):
    return sum(node["dsm"][counter] for node in stats["nodes"])


def timed(stats, counter):
    return [node["roi"]["dsm"][counter] for node in stats["nodes"]]


@pytest.mark.parametrize("nodes", [1, 3, 33, 65, 128])
def test_a_locked_counter_is_right(nodes):
    case("locked-counter", "-n", nodes)


def test_more_nodes_than_the_limit_are_refused():
    result = run("-n", 129, BUILD / "tests" / "dsm-working", "locked-counter", check=False)
    assert result.status != 0 and "128" in result.stderr


def test_a_node_takes_its_own_lock_again_without_messages():
    stats = case("own-lock-again").stats
    assert total(stats, "lock_waits") < 10
    assert stats["totals"]["data_frames"] < 100


@pytest.mark.parametrize("stages", ["auto", "none"])
def test_locks_that_are_asked_for_early_share_frames_and_stay_right(stages):
    case("sweep-of-locks", "-n", 3, "-t", 2, "--stages", stages)
    early, singly = (
        case("sweep-of-locks", "--stages", stages, "--lock-ahead", ahead).stats["totals"]
        for ahead in [128, 0]
    )
    assert early["data_frames"] * 2 < singly["data_frames"]


@pytest.mark.parametrize("stages", ["auto", "none"])
def test_locks_are_fair_to_nodes_and_to_workers(stages):
    case("polling-under-a-lock", "-n", 3, "-t", 2, "--stages", stages)


@BOTH_VMS
def test_pages_that_only_their_home_uses_cost_nothing(vm):
    stats = case("first-touch", "-n", 4, "--vm", vm).stats
    for counter in ["read_faults", "write_faults", "pages_fetched", "diffs", "write_notices"]:
        assert timed(stats, counter) == [0, 0, 0, 0], counter
    assert total(stats, "pages_seeded") >= 3 * 256
    assert total(stats, "read_faults") < 4 * 256 / 2


@BOTH_VMS
def test_counters_have_known_answers(vm):
    stats = case("known-counts", "--vm", vm, "--read-ahead", 0).stats
    known = {
        "read_faults": 10,
        "write_faults": 4,
        "fetches": 10,
        "pages_fetched": 10,
        "fetch_retries": 0,
        "twins": 4,
        "diffs": 4,
        "diff_bytes": 12,
        "write_notices": 4,
        "intervals": 1,
    }
    for counter, answer in known.items():
        assert timed(stats, counter) == [0, answer], counter


@BOTH_VMS
def test_placed_pages_have_the_homes_asked_for(vm):
    assert timed(case("placements", "-n", 3, "--vm", vm).stats, "diffs") == [0, 0, 0]


def test_a_home_moves_to_its_only_writer():
    moved = case("one-remote-writer", "--loans", "off").stats
    assert (total(moved, "pages_migrated"), total(moved, "diffs")) == (50, 100)
    fixed = case("one-remote-writer", "--migrate", "off", "--loans", "off").stats
    assert (total(fixed, "pages_migrated"), total(fixed, "diffs")) == (0, 500)


def test_prefetched_pages_do_not_fault():
    assert timed(case("prefetch", "-n", 3).stats, "read_faults") == [0, 0, 0]


@BOTH_VMS
def test_any_worker_allocates_and_frees(vm):
    case("heap-across-nodes", "-n", 3, "-t", 2, "--vm", vm)


@BOTH_VMS
def test_more_runs_of_pages_than_the_kernel_allows_mappings(vm):
    case("alternate-pages", "--vm", vm)


def test_a_huge_allocation_takes_only_what_is_touched():
    case("sparse-27-gib", "-n", 4, "--memory", "16M")


def test_workers_start_workers_beyond_the_slots():
    case("nested-starts", "-n", 3)


def test_time_accounts_add_up_and_name_the_wait():
    stats = case("known-times", "-n", 3).stats
    for node in stats["nodes"]:
        assert sum(node["time"].values()) == pytest.approx(stats["roi_seconds"], rel=0.02)
    sleeper, *waiters = (node["time"] for node in stats["nodes"])
    # What the kernel and the service thread took from the worker is moved out of its computing.
    losses = sleeper["traps"] + sleeper["serving"] + sleeper["preempted"]
    assert sleeper["compute"] >= max(0.1 - losses, 0.09)
    assert all(time["lock"] > 0 and time["barrier"] > 0 for time in waiters)


def test_a_long_wait_is_no_deadlock():
    case("long-wait")


def test_constructors_and_destructors_run_on_node_0_only():
    output = case("statics", "-n", 3).stdout
    assert output == "constructed on node 0\ndone\ndestroyed on node 0 with 43\n"


def test_the_back_end_in_use_is_recorded():
    assert [node["vm"] for node in case("statics", "--vm", "mprotect").stats["nodes"]] == [
        "mprotect"
    ] * 2


@pytest.mark.parametrize(("nodes", "messages"), [(2, 1), (5, 4), (16, 6), (64, 9)])
def test_a_barrier_takes_log_n_rounds_of_three_messages(nodes, messages):
    stats = case("ten-barriers", "-n", nodes, "--links", "max").stats
    assert [node["dsm"]["barrier_rounds"] for node in stats["nodes"]] == [10 * messages] * nodes
    assert [node["dsm"]["barrier_meetings"] for node in stats["nodes"]] == [10] * nodes
