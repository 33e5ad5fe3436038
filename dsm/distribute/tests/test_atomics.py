"""Atomics, fences and thread-locals of programs that were built with --distribute."""

import platform
import subprocess
from pathlib import Path

import pytest

from jobs import EDGEDSM, run

SOURCES = Path(__file__).with_name("atomics")
X86 = platform.machine() == "x86_64"


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    built = {}

    def build_once(name, *options):
        if (name, options) not in built:
            program = built[name, options] = tmp_path_factory.mktemp("atomics") / "program"
            command = ["cc"] if name.endswith(".c") else ["c++", "-std=c++20"]
            words = [*command, "--distribute", "-fopenmp", *options, *["-mcx16"] * X86]
            subprocess.run([EDGEDSM, *words, SOURCES / name, "-lm", "-o", program], check=True)
        return built[name, options]

    return build_once


@pytest.mark.parametrize(
    ("nodes", "options"),
    [(1, "-t 2"), (2, "-t 2"), (4, ""), (2, "--protocol sc"), (2, "--home-atomics off")],
)
def test_every_form_is_atomic(build, nodes, options):
    done = run("-n", nodes, *options.split(), build("forms.c", "-O2"))
    assert done.stdout == f"last node {nodes - 1}\n"


@pytest.mark.parametrize("options", ["-O0 -pipe", "-O2 -flto -g", "-O2 -march=native"])
def test_however_it_is_compiled(build, options):
    assert run("-n", 2, build("forms.c", *options.split())).stdout == "last node 1\n"


@pytest.mark.parametrize(
    ("nodes", "options"), [(1, "-t 2"), (2, ""), (4, ""), (2, "--protocol sc")]
)
def test_each_ordering_hands_data_over(build, nodes, options):
    done = run("-n", nodes, *options.split(), build("hand_overs.cpp", "-O2"))
    assert done.stdout == f"last node {nodes - 1}\n"


@pytest.mark.parametrize(
    ("action", "round_trips", "releases"),
    [("relaxed", 100, False), ("release", 100, True), ("home", 0, False), ("static", 0, False)],
)
def test_an_atomic_costs_what_its_order_asks(build, action, round_trips, releases):
    done = run("-n", 2, "--loans", "off", build("costs.cpp", "-O2"), action)
    assert done.stdout == "100\n"
    counters = done.stats["nodes"][1]["dsm"]
    assert counters["remote_atomics"] == round_trips
    assert (counters["intervals"] >= 99) == releases


@pytest.mark.parametrize("options", ["-O0", "-O1", "-Os", "-O2 -g", "-O3 -march=native -fno-plt"])
def test_a_floating_point_update_is_exact_and_takes_one_round_trip(build, options):
    program = build("folds.c", *options.split())
    done = run("-n", 2, "--loans", "off", program)
    assert done.stdout == "19\n"
    assert done.stats["nodes"][1]["dsm"]["remote_atomics"] == (19 if X86 else 38)
    for layout in (["-n", 2], ["-n", 1, "-t", 2]):
        assert run(*layout, program, "with the other cases").stdout == "19\n"


def test_a_thread_that_spins_on_a_remote_word_seldom_asks(build):
    done = run("-n", 2, "--virtual-time", build("idle.c", "-O2"), "spin")
    assert done.stdout == "20\n"
    home, spinner = (node["dsm"] for node in done.stats["nodes"])
    assert home["atomics_parked"] >= 20
    # Each round lasts 1.5 ms, which is a hundred round trips.
    assert spinner["remote_atomics"] < 20 * 20


def test_a_compare_and_swap_loop_may_guess_with_plain_loads(build):
    done = run("-n", 2, "--virtual-time", "--loans", "off", build("idle.c", "-O2"), "guess")
    assert done.stdout == "40\n"
    assert done.stats["nodes"][1]["dsm"]["remote_atomics"] <= 3 * 20


def test_a_compare_and_swap_that_changes_nothing_opens_no_page(build):
    done = run("-n", 2, build("idle.c", "-O2"), "load")
    assert done.stdout == "0\n"
    home = done.stats["nodes"][0]["dsm"]
    assert home["write_faults"] + home["twins"] + home["blind_opens"] < 20


@pytest.mark.parametrize("action", ["relaxed", "release"])
def test_a_node_that_has_a_pages_atomics_to_itself_runs_them_itself(build, action):
    done = run("-n", 2, build("costs.cpp", "-O2"), action)
    assert done.stdout == "100\n"
    home, worker = (node["dsm"] for node in done.stats["nodes"])
    assert home["pages_delegated"] == 1
    assert worker["remote_atomics"] < 10 and worker["intervals"] < 10
