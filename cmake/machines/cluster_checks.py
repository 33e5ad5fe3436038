"""Jobs between two guests, which an ordinary user starts over ssh."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from commands import Failure, expect
from lab_checks import CONFORMANCE, verified
from pair import Pair, await_carrier, user_command
from results import Results

NICS = {"virtio_net": ("virtio0", "virtio1"), "e1000e": ("intel0", "intel1")}
LINK_TYPES = ("packet", "udp")
IP_AND_UDP_HEADER_BYTES = 28


@dataclass(frozen=True)
class Links:
    pair: Pair
    nics: tuple[str, ...]
    type: str

    def options(self) -> str:
        nics = ",".join(self.nics)
        return f"--hosts hosts --host-timeout 120 --nics {nics} --link-type {self.type}"

    def doctor(self, mtu: int = 1500) -> None:
        output = self.pair.as_user(f"edgedsm doctor {self.options()}")
        size = mtu - (IP_AND_UDP_HEADER_BYTES if self.type == "udp" else 0)
        for nic in self.nics:
            expect(f"{nic} of host alpha and {nic} of host beta: frames of {size} bytes", output)

    def command(self, program: str) -> str:
        return f"edgedsm run {self.options()} --stats run.json {program}"

    def run(self, program: str) -> str:
        """Beta's kernel must have counted, on each NIC, the bytes that the job got there."""
        before = self.received_bytes()
        output = self.pair.as_user(self.command(program))
        links = self.pair.statistics()["nodes"][1]["links"]
        for nic, link, old, new in zip(
            self.nics, links, before, self.received_bytes(), strict=True
        ):
            # Drivers differ in the headers that they count.
            if link["type"] != self.type or not 0 < link["rx_bytes"] // 2 < new - old:
                raise Failure(f"{nic} received {new - old} bytes, but its link says {link}")
        return output

    def verify(self, program: str) -> None:
        expect("VERIFIED", self.run(program))

    def received_bytes(self) -> list[int]:
        files = " ".join(f"/sys/class/net/{nic}/statistics/rx_bytes" for nic in self.nics)
        return [int(count) for count in self.pair.beta.run(f"cat {files}").split()]


def netbench(links: Links) -> None:
    for mode in ("ping-pong", "two-way", "one-way --op read"):
        expect('"checked":true', links.run(f"netbench {mode} --bytes 8,64K --count 20 --json"))


def await_traffic(nic: str) -> str:
    """Shell that ends when the NIC has received another megabyte, or after ten minutes."""
    counter = f"$(cat /sys/class/net/{nic}/statistics/rx_bytes)"
    return (
        f"goal=$(({counter} + 1000000)); tries=1200; "
        f"until [ {counter} -gt $goal ]; do [ $((tries -= 1)) -gt 0 ]; sleep 0.5; done"
    )


def link_down(links: Links) -> None:
    """The stream runs until it is told to end, so the order of events depends on no timing."""
    pair, (kept, lost) = links.pair, links.nics
    job = user_command(links.command("netbench one-way --bytes 64K --seconds 600 --json"))
    pair.alpha.run(f"rm -f /tmp/status; (set +e; {job}; echo $? >/tmp/status) >/tmp/job 2>&1 &")
    try:
        pair.beta.run(f"{await_traffic(lost)}; ip link set {lost} down")
        # More than netbench's ring of 4 MiB, which a lost frame would have kept from turning.
        pair.beta.run("; ".join([await_traffic(kept)] * 6))
    finally:
        pair.on_both("kill -USR1 $(pidof netbench) || true")
        output = pair.alpha.run("until [ -s /tmp/status ]; do sleep 0.5; done; cat /tmp/job")
        pair.beta.run(f"ip link set {lost} up")
        await_carrier(pair, lost)
    if int(pair.alpha.run("cat /tmp/status")) != 0:
        raise Failure(f"the job failed\n{output}")
    expect('"checked":true', output)
    if pair.statistics()["totals"]["link_failures"] == 0:
        raise Failure(f"no link was given up\n{output}")


@contextmanager
def vlans(pair: Pair, nics: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    tagged = tuple(f"{nic}.7" for nic in nics)
    for subnet, (nic, vlan) in enumerate(zip(nics, tagged, strict=True)):
        pair.on_both(
            f"ip link add {vlan} up link {nic} type vlan id 7; "
            f"ip address add 10.98.{subnet}.$host/24 dev {vlan}"
        )
    try:
        yield tagged
    finally:
        pair.on_both("; ".join(f"ip link delete {vlan}" for vlan in tagged))


@contextmanager
def bond(pair: Pair, nics: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """Its frames take the NICs in turn, and so overtake each other within one link."""
    pair.on_both("ip link add both type bond mode balance-rr miimon 100")
    try:
        for nic in nics:
            pair.on_both(f"ip link set {nic} down; ip link set {nic} master both")
        pair.on_both("ip link set both up; ip address add 10.97.0.$host/24 dev both")
        await_carrier(pair, *nics, "both")
        yield ("both",)
    finally:
        pair.on_both("; ".join(["ip link delete both", *(f"ip link set {nic} up" for nic in nics)]))
        await_carrier(pair, *nics)


@contextmanager
def unequal_mtus(pair: Pair, nics: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """Only the last NIC of beta keeps its MTU of 1500."""

    def set_mtu(mtu: int) -> None:
        pair.alpha.run("; ".join(f"ip link set {nic} mtu {mtu}" for nic in nics))
        pair.beta.run("; ".join(f"ip link set {nic} mtu {mtu}" for nic in nics[:-1]))
        await_carrier(pair, *nics)

    set_mtu(9000)
    try:
        yield nics
    finally:
        set_mtu(1500)


def plain(results: Results, pair: Pair, driver: str) -> None:
    with results.step(f"{driver} drives the NICs"):
        for nic in NICS[driver]:
            expect(driver, pair.beta.run(f"readlink /sys/class/net/{nic}/device/driver"))
    for link_type in LINK_TYPES:
        links, name = Links(pair, NICS[driver], link_type), f"{driver}, {link_type}"
        with results.check(f"{name}: doctor"):
            links.doctor()
        with results.check(f"{name}: netbench"):
            netbench(links)
        with results.check(f"{name}: conformance"):
            links.verify(f"-t 2 {CONFORMANCE}")
        with results.check(f"{name}: FFT, LU, Radix"):
            for program in ("fft", "lu", "radix"):
                links.verify(verified(program))


@contextmanager
def without_offload(pair: Pair, nics: tuple[str, ...]) -> Iterator[None]:
    """No checksums or segmentation in the NIC, and the kernel joins nothing that arrives."""

    def turn(state: str) -> None:
        # A driver refuses to turn on what its device lacks.
        for feature in ("tx", "rx", "gro"):
            pair.on_both("; ".join(f"ethtool -K {nic} {feature} {state} || true" for nic in nics))
        await_carrier(pair, *nics)

    turn("off")
    try:
        for nic in nics:
            expect("generic-receive-offload: off", pair.beta.run(f"ethtool -k {nic}"))
        yield
    finally:
        turn("on")


def stream_in_runs(links: Links, offload: bool) -> None:
    """A link that its kernel gives no runs must say so."""
    release = tuple(map(int, links.pair.alpha.run("uname -r").split(".")[:2]))
    sums = "tx-checksumming: on" in links.pair.beta.run(f"ethtool -k {links.nics[0]}")
    # Before 6.11, a UDP socket has runs only on a device that sums checksums.
    has_runs = (sums or release >= (6, 11)) if links.type == "udp" else release >= (6, 2)
    output = links.run("netbench two-way --bytes 1M --count 4 --json")
    expect('"checked":true', output)
    statistics = links.pair.statistics()
    if statistics["totals"]["corrupt_frames"] + statistics["totals"]["foreign_frames"] != 0:
        raise Failure(f"frames arrived damaged: {statistics['totals']}")
    for link in statistics["nodes"][1]["links"]:
        sends_runs, joins_runs = link["tx_run_frames"] > link["tx_frames"] / 2, link["rx_runs"] > 0
        # Whether the kernel finds frames to join depends on how fast they come.
        if sends_runs != has_runs or (joins_runs and not offload):
            raise Failure(f"with offload {'on' if offload else 'off'}, a link says {link}")
    if not has_runs:
        expect("so frames go one by one", output)
    # An ICMP message or a checksum error would show here.
    events = links.pair.beta.run(
        "nstat -asz IcmpOutMsgs IpForwDatagrams IpInHdrErrors UdpInCsumErrors"
    )
    if any(line.split()[1] != "0" for line in events.splitlines()[1:] if line):
        raise Failure(f"the IP stack was not quiet:\n{events}")


def write_to_all(links: Links) -> None:
    expect(
        '"checked":true',
        links.run("netbench fan-out --op write-to-all --bytes 1M --count 2 --json"),
    )
    totals = links.pair.statistics()["totals"]
    if not totals["multicast_frames"] > 10 * totals["repaired_parts"]:
        raise Failure(f"multicast did not carry it: {totals}")


def runs(results: Results, pair: Pair, driver: str) -> None:
    for link_type in LINK_TYPES:
        links, name = Links(pair, NICS[driver], link_type), f"{driver}, {link_type}"
        with results.check(f"{name}: runs, with offload"):
            stream_in_runs(links, offload=True)
        with results.check(f"{name}: runs, without offload"), without_offload(pair, links.nics):
            stream_in_runs(links, offload=False)
    with results.check(f"{driver}, packet: a write to all"):
        write_to_all(Links(pair, NICS[driver], "packet"))


def awkward(results: Results, pair: Pair, driver: str) -> None:
    set_ups = {"VLANs": vlans, "a bond": bond, "unequal MTUs": unequal_mtus}
    for link_type in LINK_TYPES:
        name = f"{driver}, {link_type}"
        for title, set_up in set_ups.items():
            with results.check(f"{name}: {title}"), set_up(pair, NICS[driver]) as nics:
                Links(pair, nics[-1:], link_type).doctor()
                Links(pair, nics, link_type).verify(verified("fft"))
        with results.check(f"{name}: a link goes down"):
            link_down(Links(pair, NICS[driver], link_type))
