"""A QEMU guest. Its cables are socket pairs, and a serial port is its only tie to this host."""

import os
import platform
import re
import select
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from commands import Failure, need
from images import Image

# Only a hang reaches this, even in an emulator on a busy host.
PATIENCE_S = 900
STATUS = re.compile(rb"\n@status (\d+)\n")
# For each of Debian's architectures: Linux's name for it, a board, its console and its CPU.
BOARDS = {
    "amd64": ("x86_64", "q35", "ttyS0", "max"),
    "arm64": ("aarch64", "virt", "ttyAMA0", "neoverse-n1"),
}


@dataclass(frozen=True)
class Plug:
    device: str
    mac: str
    cable: socket.socket


def why_emulated(architecture: str) -> str | None:
    """None if KVM can run the guest."""
    if BOARDS[architecture][0] != platform.machine():
        return "another architecture"
    if not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return "no access to /dev/kvm"
    # Some virtual machines offer a KVM without them, which boots only kernels made for it.
    if architecture == "amd64" and not {"vmx", "svm"} & {
        *Path("/proc/cpuinfo").read_text().split()
    }:
        return "the CPU has no virtualisation extensions"
    return None


def qemu_command(image: Image, plugs: Sequence[Plug]) -> list[str]:
    machine, board, console, cpu = BOARDS[image.architecture]
    if why_emulated(image.architecture):
        processor = f"-accel tcg -cpu {cpu} -smp 1"
    else:
        processor = "-accel kvm -cpu host -smp 2"
    words = f"qemu-system-{machine} -machine {board} {processor} -m 2G".split()
    words += "-nodefaults -nic none -display none -serial stdio -no-reboot".split()
    words += ["-kernel", str(image.kernel), "-initrd", str(image.initramfs)]
    # The kernel's check of its timer fails when a busy host keeps the guest waiting.
    words += ["-append", f"console={console} loglevel=1 panic=-1 no_timer_check cryptomgr.notests"]
    disk = str(image.disk).replace(",", ",,")
    words += ["-drive", f"file={disk},format=raw,if=virtio,snapshot=on"]
    for index, plug in enumerate(plugs):
        words += ["-netdev", f"socket,id=cable{index},fd={plug.cable.fileno()}"]
        words += ["-device", f"{plug.device},netdev=cable{index},mac={plug.mac},romfile="]
    return words


class Guest:
    def __init__(self, name: str, qemu: subprocess.Popen[bytes]) -> None:
        assert qemu.stdin and qemu.stdout
        self.name = name
        self._keys, self._screen = qemu.stdin.fileno(), qemu.stdout.fileno()

    def run(self, command: str) -> str:
        """Runs one line of shell as root, and returns its output."""
        assert "\n" not in command and len(command) < 4000, "a terminal takes no more"
        os.write(self._keys, f"{command}\n".encode())
        return self.answer(command)

    def answer(self, to: str) -> str:
        heard, deadline = b"", time.monotonic() + PATIENCE_S
        while not (end := STATUS.search(heard)):
            if not select.select([self._screen], [], [], max(0, deadline - time.monotonic()))[0]:
                raise self._failure(f"no answer in {PATIENCE_S} s", to, heard)
            if not (more := os.read(self._screen, 1 << 16)):
                raise self._failure("the guest ended", to, heard)
            heard += more
        if status := int(end[1]):
            raise self._failure(f"status {status}", to, heard[: end.start()])
        return heard[: end.start()].decode(errors="replace")

    def _failure(self, cause: str, command: str, heard: bytes) -> Failure:
        return Failure(f"{self.name}: {cause}: {command}\n{heard.decode(errors='replace')}")


@contextmanager
def powered(name: str, image: Image, plugs: Sequence[Plug]) -> Iterator[Guest]:
    """The guest is still booting: its first `answer` says that it is up."""
    command = qemu_command(image, plugs)
    need(command[0], "setpriv")
    with subprocess.Popen(
        ["setpriv", "--pdeathsig", "KILL", *command],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        pass_fds=[plug.cable.fileno() for plug in plugs],
    ) as qemu:
        try:
            yield Guest(name, qemu)
        finally:
            qemu.kill()
