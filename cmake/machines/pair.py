"""Two guests, alpha and beta, back to back, set up as an administrator would set up a cluster.

NIC                driver        address, with 1 for alpha and 2 for beta
office             virtio-net    10.99.0.x, for ssh alone
virtio0, virtio1   virtio-net    10.99.1.x, 10.99.2.x
intel0, intel1     e1000e        10.99.3.x, 10.99.4.x
"""

import json
import shlex
import shutil
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import guests
from commands import call, need
from guests import Guest, Plug
from images import Image

HOSTS = {"alpha": 1, "beta": 2}
DEVICES = {
    "office": "virtio-net-pci",
    "virtio0": "virtio-net-pci",
    "virtio1": "virtio-net-pci",
    "intel0": "e1000e",
    "intel1": "e1000e",
}
PACKAGES = ["ethtool", "iproute2", "libcap2-bin", "openssh-client", "openssh-server"]
HELPER = "/usr/libexec/edgedsm/helpers/multiedge-open-socket"
# An emulated host is slow, and no check is about time.
PATIENT = "EDGEDSM_PEER_TIMEOUT=120 EDGEDSM_TIMEOUT=600"


@dataclass(frozen=True)
class Pair:
    alpha: Guest
    beta: Guest

    def on_both(self, command: str) -> None:
        """`$host` in the command is the last byte of the guest's addresses."""
        for guest in (self.alpha, self.beta):
            guest.run(f"host={HOSTS[guest.name]}; {command}")

    def as_user(self, command: str) -> str:
        """Runs it on alpha as an ordinary user, in whose home the file `hosts` names both."""
        return self.alpha.run(user_command(command))

    def statistics(self) -> dict[str, Any]:
        return dict(json.loads(self.as_user("cat run.json")))


def user_command(command: str) -> str:
    script = f"export PATH=/usr/bin:/fallback {PATIENT}; {command}"
    return f"/busybox su -l tester -c {shlex.quote(script)}"


def add_user(root: Path) -> None:
    """Gives the tree a user who can log in to each guest from the other, with a scratch key."""
    need("ssh-keygen")
    home = root / "home/tester"
    shutil.rmtree(home, ignore_errors=True)
    keys = home / ".ssh"
    keys.mkdir(parents=True, mode=0o700)
    for key in (keys / "id_ed25519", keys / "host"):
        call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "scratch", "-f", key)
    shutil.move(keys / "host", root / "etc/ssh/scratch_key")
    files = {
        keys / "authorized_keys": (keys / "id_ed25519.pub").read_text(),
        keys / "known_hosts": "* " + (keys / "host.pub").read_text(),
        keys / "config": "KexAlgorithms curve25519-sha256\n",
        home / "hosts": "".join(f"{host}\n" for host in HOSTS),
        root / "etc/ssh/scratch_config": "HostKey /etc/ssh/scratch_key\nLoginGraceTime 0\n",
        root / "etc/hosts": "".join(f"10.99.0.{n} {host}\n" for host, n in HOSTS.items()),
        root / "etc/passwd": "root:*:0:0::/root:/bin/sh\nsshd:*:100:65534::/run/sshd:/bin/false\n"
        "tester:*:1000:1000::/home/tester:/bin/sh\n",
    }
    for path, text in files.items():
        path.write_text(text)
    call("chown", "-R", "1000:1000", home)
    call("chmod", "-R", "go-w", home)


def mac(host: str, nic: str) -> str:
    return f"02:00:00:00:{list(DEVICES).index(nic):02}:{HOSTS[host]:02}"


def administer(guest: Guest) -> None:
    steps = [f"hostname {guest.name}", "ip link set lo up"]
    for subnet, nic in enumerate(DEVICES):
        steps += [
            f"file=$(grep -l {mac(guest.name, nic)} /sys/class/net/*/address)",
            "folder=${file%/*}",
            f"ip link set ${{folder##*/}} name {nic} up",
            f"ip address add 10.99.{subnet}.{HOSTS[guest.name]}/24 dev {nic}",
        ]
    steps += [f"setcap cap_net_raw=ep {HELPER}", "mkdir /run/sshd"]
    guest.run("; ".join([*steps, "/usr/sbin/sshd -f /etc/ssh/scratch_config"]))


def await_carrier(pair: Pair, *nics: str) -> None:
    for nic in nics:
        pair.on_both(f"until grep -q up /sys/class/net/{nic}/operstate; do sleep 0.5; done")


@contextmanager
def booted(image: Image) -> Iterator[Pair]:
    with ExitStack() as stack:
        cables = {nic: [*map(stack.enter_context, socket.socketpair())] for nic in DEVICES}
        both = []
        for end, host in enumerate(HOSTS):
            plugs = [Plug(DEVICES[nic], mac(host, nic), cables[nic][end]) for nic in DEVICES]
            both.append(stack.enter_context(guests.powered(host, image, plugs)))
        for guest in both:
            guest.answer("booting")
            administer(guest)
        pair = Pair(*both)
        await_carrier(pair, *DEVICES)
        yield pair
