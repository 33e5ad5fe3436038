"""FFT, LU and Radix on clusters of several shapes, with each of the run-time choices."""

import ctypes
import os
import platform

import pytest
from bundled import verified

from jobs import (
    assert_counts_equal_the_kernels,
    assert_every_link_carried_frames,
    needs_lab,
)

# Each value of a column meets each value of every other; one node has no frames to lose or order.
CLUSTERS = [
    # nodes, workers a node, ordering, loss, page protection
    (1, 1, "relaxed", 0, "uffd"),
    (1, 2, "strict", 0, "mprotect"),
    (2, 1, "relaxed", 0, "mprotect"),
    (2, 2, "strict", 0.02, "uffd"),
    (4, 1, "strict", 0, "uffd"),
    (4, 1, "strict", 0.02, "mprotect"),
    (4, 2, "relaxed", 0.02, "mprotect"),
    (4, 2, "relaxed", 0, "uffd"),
    (16, 1, "relaxed", 0.02, "uffd"),
    (16, 2, "strict", 0, "mprotect"),
]
CASES = [(program, *cluster) for program in ("fft", "lu", "radix") for cluster in CLUSTERS] + [
    ("lu", 3, 1, "strict", 0.02, "mprotect"),
    ("lu", 3, 2, "relaxed", 0, "uffd"),
]


def userfaultfd_is_usable():
    """Asked of the system, so that a broken back end fails instead of being skipped."""
    release = tuple(int(part) for part in platform.release().split("-")[0].split(".")[:2])
    system_call = {"x86_64": 323, "aarch64": 282}.get(platform.machine())
    if release < (6, 4) or system_call is None:
        return False
    user_mode_only = 1
    descriptor = ctypes.CDLL(None).syscall(system_call, user_mode_only)
    if descriptor >= 0:
        os.close(descriptor)
    return descriptor >= 0


@needs_lab
@pytest.mark.parametrize(("program", "nodes", "workers", "ordering", "loss", "vm"), CASES)
def test_verifies(program, nodes, workers, ordering, loss, vm):
    if vm == "uffd" and not userfaultfd_is_usable():
        pytest.skip("userfaultfd is forbidden here, or the kernel is older than 6.4")
    shape = ["-n", nodes, "-t", workers]
    stats = verified(
        program, *shape, "--ordering", ordering, "--vm", vm, "--loss", loss, "--seed", 1
    )
    assert len(stats["nodes"]) == nodes
    if nodes == 1:
        return
    assert all(node["dsm"]["pages_fetched"] > 0 for node in stats["nodes"])
    assert_every_link_carried_frames(stats)
    if not loss:
        assert_counts_equal_the_kernels(stats)
    # A short run may lose none of its data frames, by chance.
    elif stats["totals"]["data_frames"] * loss > 20:
        assert stats["totals"]["retransmitted_frames"] > 0
