"""A DSM program gives the right answer with each limit at the smallest value that is accepted."""

import pytest

from jobs import needs_lab, run

pytestmark = needs_lab

# Each node's diffs and replies come to more than the smallest queue holds.
LARGE = ("radix", "-n4194304", "--verify")
SMALL = ("radix", "--verify")

# A limit, its smallest value, the one below that, and the options under which it matters.
LIMITS = [
    ("--frame-bytes", "576", "575", ""),
    ("--window-frames", "4", "3", ""),
    ("--rx-ring-bytes", "262144", "262143", ""),
    ("--rx-ring-bytes", "262144", "262143", "--link-type udp"),
    ("--rx-ring-bytes", "262144", "262143", "--link-type pcap"),
    ("--tx-ring-frames", "2", "1", "--copy-mode cp"),
    ("--spin-us", "0", "-1", ""),
    ("--burst-us", "0", "-1", ""),
    ("--mtu", "576", "575", ""),
    ("--mtu", "576", "575", "--link-type udp"),
    ("--mtu", "576", "575", "--secure"),
    ("--mtu", "576", "575", "--secure --link-type udp --links 26xmax --loss 0.01"),
    ("--switch-buffer", "9014", "9013", "--links 1G"),
    ("--host-buffer", "9014", "9013", "--links 1G"),
    ("--delay", "20us", "19us", ""),
]


def assert_smallest_works(limit, smallest, too_small, options, program):
    refused = run(*options, limit, too_small, *program, check=False)
    assert refused.status == 2 and limit in refused.stderr
    assert run(*options, limit, smallest, *program).stats["verified"] is True


@pytest.mark.parametrize(("limit", "smallest", "too_small", "options"), LIMITS)
def test_a_limit_at_its_smallest(limit, smallest, too_small, options):
    assert_smallest_works(limit, smallest, too_small, ["-n", 3, *options.split()], SMALL)


def test_the_smallest_queue():
    assert_smallest_works("--queue-bytes", "4194304", "4194303", ["-n", 2], LARGE)


def test_an_mtu_too_small_for_the_links_is_refused_with_the_cure():
    result = run("--mtu", 576, "--link-type", "udp", "--links", "32xmax", *SMALL, check=False)
    assert result.status == 1 and "raise the MTU by 16" in result.stderr


def test_all_limits_at_their_smallest_together():
    options = (
        "--window-frames 4 --rx-ring-bytes 256K --tx-ring-frames 2 --copy-mode cp --queue-bytes 4M "
        "--mtu 576 --links 1G --switch-buffer 1K --host-buffer 1K"
    )
    assert run("-n", 3, *options.split(), *SMALL).stats["verified"] is True
