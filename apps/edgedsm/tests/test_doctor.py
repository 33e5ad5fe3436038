"""`edgedsm doctor`, on hosts where things are taken away."""

import re
import sys
from pathlib import Path

import pytest

from jobs import EDGEDSM, HELPER
from sites import HOST_FILE

DENY = [sys.executable, "-S", Path(__file__).with_name("deny.py")]
NETLINK_NETFILTER = 12


def doctor(site, *arguments, under=(), hosts=None, host="login"):
    """Gives the status, and by subject the lines of each finding."""
    if hosts is not None:
        arguments = ("--hosts", site.host_file(hosts), *arguments)
    done = site.command(*under, EDGEDSM, "doctor", *arguments, host=host)
    assert done.stderr == ""
    findings = {}
    for mark, subject, fact in re.findall(
        r"^  (\S+) +(.{14}) (.*\n(?:   .*\n)?)", done.stdout, re.M
    ):
        findings[subject.strip()] = findings.get(subject.strip(), "") + f"{mark} {fact}"
    assert (done.returncode == 1) == ("  FAIL " in done.stdout), done.stdout
    return done.returncode, findings


def test_a_healthy_host_passes_and_its_nics_are_listed(site):
    status, found = doctor(site, host="gamma")
    assert status == 0
    for subject in ("memfd", "DSM", "addresses", "lab", "raw sockets"):
        assert found[subject].startswith("ok"), found[subject]
    assert found["g0"].startswith("ok 10000 Mbit/s, MTU 9000, ") and "MTU 1500" in found["g1"]


def test_dockers_restrictions_are_named_with_their_cure(site):
    status, found = doctor(site, under=[*DENY, "unshare,userfaultfd,personality"])
    assert status == 0
    for subject, effect in (
        ("lab", "loopback"),
        ("userfaultfd", "mprotect"),
        ("addresses", "differ"),
    ):
        assert found[subject].startswith("warn") and effect in found[subject]
        assert "seccomp=unconfined" in found[subject]


def test_userfaultfd_is_judged_by_the_runtimes_own_probe(site):
    # Linux 6.1 has every feature bit, and refuses only the runtime's UFFDIO_CONTINUE.
    _, found = doctor(site, under=[*DENY, "ioctl:1:0xc020aa07"])
    assert found["userfaultfd"].startswith("warn") and "mprotect" in found["userfaultfd"]


def test_a_kernel_without_nftables_is_named(site):
    status, found = doctor(site, under=[*DENY, f"socket:2:{NETLINK_NETFILTER}"])
    assert status == 0 and found["lab"].startswith("ok")
    assert found["lab loss"].startswith("warn could not") and "nf_tables" in found["lab loss"]


def test_a_link_type_that_cannot_be_opened_fails(site):
    status, found = doctor(site, "--nics", "a0", "--link-type", "pcap", host="alpha")
    assert status == 1 and found["a0"].startswith("FAIL") and "CAP_NET_RAW" in found["a0"]


def test_a_limit_under_which_no_job_runs_fails(site):
    status, found = doctor(site, under=["prlimit", f"--fsize={1 << 20}"])
    assert status == 1 and found["DSM"].startswith("FAIL") and "ulimit -f" in found["DSM"]


def test_hosts_that_pass_alone_but_cannot_run_a_job_together_fail(site):
    wrapper = site.folder / "preloading"
    wrapper.write_text(f'#!/bin/sh\nLD_PRELOAD=libresolv.so.2 exec "{EDGEDSM}" "$@"\n')
    wrapper.chmod(0o755)
    status, found = doctor(site, hosts=f"alpha nics=a0\nbeta nics=b1 edgedsm={wrapper}")
    assert status == 1 and found["job"].startswith("FAIL") and "libresolv" in found["job"]


def test_a_filter_that_kills_is_survived(site):
    status, found = doctor(site, under=[*DENY, "memfd_create=kill"])
    assert status == 1 and found["memfd"].startswith("FAIL") and "SIGSYS" in found["memfd"]


def test_ubuntus_restriction_is_named_with_its_cure(site):
    as_ubuntu = """mount -t tmpfs none /proc/sys/kernel
        echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns; exec "$@" """
    under = ["unshare", "-Urm", "sh", "-ec", as_ubuntu, "-", *DENY, "unshare"]
    _, found = doctor(site, under=under)
    assert "sysctl kernel.apparmor_restrict_unprivileged_userns=0" in found["lab"]


def test_tight_limits_are_named(site):
    _, found = doctor(site, under=["prlimit", "--nofile=100", f"--as={8 << 30}"])
    assert "ulimit -n" in found["open files"] and "8192 MiB" in found["DSM"]


def test_a_helper_without_the_capability_fails_raw_links_only(site):
    options = ["--nics", "a0", "--raw-helper", site.plain_helper]
    status, found = doctor(site, *options, host="alpha")
    assert status == 1 and f"setcap cap_net_raw=ep {site.plain_helper}" in found["raw sockets"]
    assert doctor(site, *options, "--link-type", "udp", host="alpha")[0] == 0
    assert doctor(site, "--nics", "a0", "--raw-helper", HELPER, host="alpha")[0] == 0


def test_each_link_between_each_pair_of_hosts_is_probed(site):
    status, found = doctor(site, hosts=HOST_FILE)
    assert status == 0
    for link, nics in (("link 0", ("a0", "b1", "g0")), ("link 1", ("a1", "b0", "g1"))):
        a, b, g = (
            f"{n} of host {h}" for n, h in zip(nics, ("alpha", "beta", "gamma"), strict=True)
        )
        pairs = ((a, b), (a, g), (b, g))
        assert found[link].splitlines() == [
            f"ok {x} and {y}: frames of 1500 bytes" for x, y in pairs
        ]
    assert found["job"].startswith("ok")
    assert "g1 of host gamma holds every link to frames of 1500" in found["MTU"]


def test_a_switch_with_a_smaller_mtu_is_found(site):
    narrow, widen = (f"ip link set beta-b1 mtu {mtu}" for mtu in (1500, 9000))
    with site.changed("login", narrow, widen):
        _, found = doctor(site, hosts="alpha nics=a0\nbeta nics=b1")
    assert "frames of 1500 bytes, though the NICs send 9000" in found["link 0"]


@pytest.mark.parametrize(
    ("hosts", "subject", "cause"),
    [
        ("alpha nics=a0\ngamma nics=stray", "links", "stray does not reach a0 of host alpha"),
        ("alpha nics=a0\nbeta nics=a0", "a0", "FAIL there is no interface named 'a0'"),
        ("alpha\nbeta port=23", "start", "host beta: cannot start there: ssh: connect"),
    ],
)
def test_a_fault_in_the_cluster_is_named(site, hosts, subject, cause):
    status, found = doctor(site, hosts=hosts)
    assert status == 1 and cause in found[subject]


def test_unnamed_nics_are_listed_and_not_probed(site):
    status, found = doctor(site, hosts="alpha:4\nbeta")
    assert status == 0 and "b1" in found and "not probed" in found["links"]
