"""Jobs on hosts whose NICs differ in name, order and MTU, run by a user with no privilege."""

import json
import re

import pytest

from jobs import ACTOR, EDGEDSM, needs_lab, needs_runs, run
from sites import open_site

LU = ["lu", "--size", "test", "--verify"]


def assert_every_link_worked(result, link_type):
    assert result.stats["verified"] is True
    for node in result.stats["nodes"]:
        assert [link["type"] for link in node["links"]] == [link_type] * 2
        assert all(link["rx_frames"] > 0 for link in node["links"])


@pytest.mark.parametrize("link_type", ["packet", "udp"])
def test_crossed_names_and_the_smallest_mtu_are_found(site, link_type):
    result = site.run("--link-type", link_type, "--scheduler", "srr", *LU)
    assert_every_link_worked(result, link_type)
    assert result.stats["totals"]["foreign_frames"] == 0 and "ARP" not in result.stderr
    for node in result.stats["nodes"]:
        assert all(link["tx_bytes"] <= 1514 * link["tx_frames"] for link in node["links"])


@pytest.mark.parametrize(
    ("link_type", "secure"), [("packet", "off"), ("packet", "on"), ("udp", "on")]
)
def test_two_nodes_share_a_host(site, link_type, secure):
    hosts = "alpha:2 nics=a0,a1\nbeta:2 nics=b0,b1"
    result = site.run("--link-type", link_type, f"--secure={secure}", *LU, hosts=hosts)
    assert_every_link_worked(result, link_type)


@pytest.mark.parametrize("secure", ["off", "on"])
def test_a_switch_with_a_smaller_mtu_is_found_and_mentioned(site, secure):
    narrow, widen = (
        f"ip link set beta-b1 mtu {mtu} gso_max_segs {segments}"
        for mtu, segments in ((1500, 1), (9000, 65535))
    )
    with site.changed("login", narrow, widen):
        result = site.run(f"--secure={secure}", *LU, hosts="alpha nics=a0\nbeta nics=b1")
    assert result.stats["verified"] is True
    assert result.stats["totals"]["retransmitted_frames"] == 0
    assert "frames of 9000 bytes, but only 1500 get through" in result.stderr


@pytest.mark.parametrize(
    ("hosts", "cause"),
    [
        ("alpha nics=a0,a1\ngamma nics=stray,g0", "stray does not reach a1 of host alpha"),
        ("alpha nics=a0,a1\nbeta nics=b0", "every host needs as many"),
        ("alpha nics=a0\nbeta nics=a0", "on host beta: there is no interface named 'a0'"),
    ],
)
def test_nics_that_do_not_fit_are_named(site, hosts, cause):
    result = site.run(*LU, hosts=hosts, check=False)
    assert result.status == 1 and cause in result.stderr


def test_udp_links_on_one_subnet_use_their_own_nics_or_the_cure_is_given():
    hosts = "alpha nics=a0,a1\nbeta nics=b0,b1"
    transfer = "--link-type udp --scheduler srr netbench two-way --bytes 1M --count 2".split()
    with open_site() as site:

        def show(host, nic):
            return json.loads(site.administer(f"ip -j -s link show {nic}", host))[0]

        site.administer("ip link set alpha-a1 master rail0; ip link set beta-b0 master rail0")
        for host, nic, address in (("alpha", "a1", 12), ("beta", "b0", 13)):
            move = f"ip address flush {nic}; ip address add 10.99.10.{address}/24 dev {nic}"
            site.administer(move, host)
        # What alpha learns when b1 is the first to answer for b0's address. It is permanent, or
        # b0's own request might correct it before the first probe.
        wrong = f"10.99.10.13 lladdr {show('beta', 'b1')['address']} nud permanent"
        for nic in ("a0", "a1"):
            site.administer(f"ip neighbour replace {wrong} dev {nic}", "alpha")
        result = site.run(*transfer, hosts=hosts)
        # It names the first detour, and alpha's NICs may race to answer for each other too.
        named = "(b0 of host beta|a[01] of host alpha)"
        assert re.search(f"frames for {named} arrive on another of its NICs", result.stderr)
        doctor = site.command(
            EDGEDSM, "doctor", "--link-type=udp", "--hosts", site.host_file(hosts)
        )
        assert re.search(r"warn +ARP +frames for", doctor.stdout)

        for host in ("alpha", "beta"):
            for name, value in re.findall(r"(net\.ipv4\S+)=(\d)", result.stderr):
                site.administer(f"echo {value} >/proc/sys/{name.replace('.', '/')}", host)
            site.administer("ip neighbour flush nud all", host)
        nics = [("alpha", "a0"), ("alpha", "a1"), ("beta", "b0"), ("beta", "b1")]
        before = [show(*nic)["stats64"]["rx"]["bytes"] for nic in nics]
        assert "ARP" not in site.run(*transfer, hosts=hosts).stderr
        for nic, earlier in zip(nics, before, strict=True):
            assert show(*nic)["stats64"]["rx"]["bytes"] - earlier > 500_000


def test_the_program_runs_with_no_capability(site):
    look = "become=grep ^Cap[PE] /proc/self/status"
    result = site.run(ACTOR, "write=over", "report={}", look, hosts="alpha nics=a0\nbeta nics=b1")
    assert "over" in result.stdout.splitlines()
    sets = [line.split()[1] for line in result.stdout.splitlines() if line.startswith("Cap")]
    assert sets == ["0" * 16] * 4


def test_without_the_capability_the_cure_is_given(site):
    result = site.run("--raw-helper", site.plain_helper, *LU, check=False)
    assert result.status == 1
    assert f"setcap cap_net_raw=ep {site.plain_helper}" in result.stderr
    assert "--link-type udp" in result.stderr


@needs_lab
@needs_runs
@pytest.mark.parametrize("link_type", ["packet", "udp"])
@pytest.mark.parametrize(
    ("option", "runs"),
    [
        ("--runs=auto", "whole"),
        ("--runs=off", "off"),
        ("--offload=off", "cut"),
        ("--loss=0.01", "cut"),
    ],
)
def test_the_lab_passes_runs_whole_unless_each_frame_may_be_lost(link_type, option, runs):
    transfer = "netbench one-way --bytes 1M --count 4".split()
    stats = run("--link-type", link_type, "--mtu", 1500, "--links", "max", option, *transfer).stats
    (link,) = stats["nodes"][0]["links"]
    assert stats["verified"] is True and link["runs"] == runs
    assert (link["tx_run_frames"] > link["tx_frames"] / 2) == (runs != "off")
    assert (link["kernel"]["tx_frames"] < link["tx_frames"] / 2) == (runs == "whole")
    assert link["kernel"]["tx_frames"] == link["tx_frames"] or runs == "whole"
    # A lost run would take 44 frames with it.
    assert stats["totals"]["retransmitted_frames"] < link["tx_frames"] / 40


@needs_lab
@pytest.mark.parametrize("options", ["--link-type udp --udp-offload=off", "--net 1L-10G"])
def test_single_frames_are_sent_on_request_and_on_the_papers_networks(options):
    stats = run(*options.split(), *"netbench one-way --bytes 1M --count 1".split()).stats
    assert {(link["runs"], link["tx_runs"]) for link in stats["nodes"][0]["links"]} == {("off", 0)}


@needs_runs
def test_the_probe_finds_how_runs_arrive(site):
    hosts = "alpha nics=a0\nbeta nics=b1"
    transfer = "netbench two-way --bytes 1M --count 2".split()

    def outcome():
        result = site.run(*transfer, hosts=hosts)
        assert result.stats["verified"] is True
        assert result.stats["totals"]["retransmitted_frames"] == 0
        doctor = site.command(EDGEDSM, "doctor", "--hosts", site.host_file(hosts)).stdout
        return [node["links"][0]["runs"] for node in result.stats["nodes"]], result.stderr, doctor

    runs, _, doctor = outcome()
    assert runs == ["whole", "whole"] and re.search("ok +runs +they reach host beta whole", doctor)

    cut, mend = (f"ip link set beta-b1 gso_max_segs {count}" for count in (1, 65535))
    with site.changed("login", cut, mend):
        runs, _, doctor = outcome()
    assert runs == ["whole", "cut"] and "they reach host beta cut into frames" in doctor

    block = (
        "nft 'add table netdev wall; add chain netdev wall in { type filter hook ingress device "
        "alpha-a0 priority 0; }; add rule netdev wall in ip daddr 224.0.0.254 drop'"
    )
    with site.changed("login", block, "nft delete table netdev wall"):
        runs, notice, doctor = outcome()
    cause = "runs from a0 of host alpha do not reach b1 of host beta"
    assert runs == ["off", "off"] and cause in notice and re.search(f"warn +runs +{cause}", doctor)
