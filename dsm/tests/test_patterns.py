"""What the default policy learns, by the counts of faults and of pages."""

import pytest

from jobs import BUILD, run

PROGRAM = BUILD / "tests" / "dsm-patterns"
STEPS = 10
SCATTERED = 100


def timed(name: str, *options: object) -> list[dict]:
    return [node["roi"] for node in run(*options, PROGRAM, name).stats["nodes"]]


def faults(node: dict) -> int:
    return node["dsm"]["read_faults"] + node["dsm"]["write_faults"]


@pytest.mark.parametrize("name", ["settled", "changing"])
def test_a_settled_program_takes_almost_no_faults_and_moves_only_what_it_reads(name: str) -> None:
    writer, reader = timed(name)
    # A page that began with misses of its own may be updated instead.
    assert 0.95 * STEPS * SCATTERED <= reader["dsm"]["pages_fetched"] <= STEPS * SCATTERED
    # A page on trial is a run of its own here, and has one trial at most in so few steps.
    assert faults(reader) <= SCATTERED
    assert faults(writer) <= SCATTERED
    assert reader["dsm"]["fetches"] <= 2 * STEPS


def test_without_plans_each_scattered_page_is_a_miss() -> None:
    reader = timed("settled", "--history", "off", "--update", "off")[1]
    assert faults(reader) > 0.9 * STEPS * SCATTERED


def test_a_home_does_not_protect_pages_that_it_rewrites_after_each_read() -> None:
    writer = timed("settled")[0]["dsm"]
    assert writer["lapsing_copies"] >= 0.95 * STEPS * SCATTERED
    assert writer["write_faults"] + writer["blind_opens"] + writer["twins"] <= STEPS
    assert timed("settled", "--cheap-pages", "off")[0]["dsm"]["lapsing_copies"] == 0


def test_a_copy_of_a_constant_page_lapses_once_at_most() -> None:
    home, reader = timed("constant")
    assert 0 < home["dsm"]["lapsing_copies"] <= 128
    assert 128 < reader["dsm"]["pages_fetched"] <= 2 * 128 + 8


@pytest.mark.parametrize("name", ["by-rows", "by-columns"])
def test_a_part_of_a_matrix_comes_in_few_fetches_and_with_little_else(name: str) -> None:
    used = 256 * 20
    reader = timed(name)[1]["dsm"]
    assert used <= reader["pages_fetched"] <= 1.2 * used
    assert reader["fetches"] < used / 40


def test_a_loop_that_keeps_its_shape_fetches_new_data_at_its_first_miss() -> None:
    reader = timed("habit")[1]["dsm"]
    assert reader["fetches"] <= STEPS + 2
    assert 40 * STEPS <= reader["pages_fetched"] <= 42 * STEPS


def test_a_loop_that_changes_its_shape_soon_fetches_only_what_it_reads() -> None:
    assert STEPS <= timed("broken-habit")[1]["dsm"]["pages_fetched"] <= STEPS + 2


def test_a_new_routine_is_guided_by_the_one_that_last_read_its_pages() -> None:
    reader = timed("two-routines")[1]["dsm"]
    assert reader["fetches"] < SCATTERED / 4
    assert SCATTERED <= reader["pages_fetched"] <= SCATTERED + 4


def test_random_reads_bring_their_neighbours_only_if_those_are_read_too() -> None:
    assert timed("dense")[1]["dsm"]["fetches"] < 12000 / 2
    assert timed("dense", "--read-ahead", 0)[1]["dsm"]["fetches"] > 0.9 * 12000
    assert timed("sparse")[1]["dsm"]["pages_fetched"] < 4 * 500


def test_the_homes_of_pages_that_all_nodes_write_are_spread() -> None:
    def share_of_node_0(*options: object) -> float:
        sent = [node["traffic"]["page"] for node in timed("crowd", "-n", 8, *options)]
        return sent[0] / sum(sent)

    assert share_of_node_0() < 0.2
    assert share_of_node_0("--migrate", "off") > 0.9


@pytest.mark.parametrize("lapses", ["on", "off"])
def test_pages_between_lent_runs_keep_their_protection(lapses: str) -> None:
    borrower = timed("halves", "-t", 4, "--cheap-pages", lapses)[1]["dsm"]
    assert borrower["pages_returned"] + borrower["invalidations"] >= 4 * 1024


def test_a_claim_that_keeps_failing_stops_costing_meetings() -> None:
    def rounds(*options: object) -> int:
        return run("-n", 3, *options, PROGRAM, "spoiled").stats["dsm"]["barrier_rounds"]

    # A claim costs three meetings of two messages from each of three nodes, and there are 52 steps.
    assert rounds() <= rounds("--migrate", "off") + 8 * 18


def test_a_page_that_some_turns_of_an_inner_loop_need_is_planned_for_those_turns() -> None:
    reader = timed("bursts", "--update", "off")[1]
    # It reads 30 pages in each step, and each may have one trial in so few steps.
    assert reader["dsm"]["pages_fetched"] <= 1.1 * STEPS * 30
    assert faults(reader) <= 40


def test_nodes_that_sweep_over_the_same_locks_pass_them_on_in_batches() -> None:
    nodes = timed("convoy", "-n", 4, "--virtual-time")
    transfers = sum(node["dsm"]["lock_transfers"] for node in nodes)
    releases = transfers - sum(node["dsm"]["releases_spared"] for node in nodes)
    assert transfers >= 3 * STEPS * 2000
    assert releases < transfers / 20
    assert sum(node["network"]["data_frames"] for node in nodes) < transfers / 2
