"""Debian systems in folders, from the mirror that this host's apt uses."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from commands import STORE, Skip, Word, call, need

SUITES = {12: "bookworm", 13: "trixie"}
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def mirror() -> str:
    need("apt-get")
    wanted = ["Origin: Debian", "Label: Debian", "Created-By: Packages"]
    mirrors = call("apt-get", "indextargets", "--format", "$(REPO_URI)", *wanted).split()
    if not mirrors:
        raise Skip("apt knows no Debian mirror; on Debian, run apt-get update")
    return mirrors[0]


def bootstrap(name: str, release: int, packages: Iterable[str], *options: str) -> Path:
    """The tree is kept, until it is asked for with other packages or options."""
    need("mmdebstrap")
    if os.geteuid() != 0:
        raise Skip("making a Debian tree needs root")
    tree, stamp = STORE / name, STORE / f"{name}.made"
    recipe = [*options, f"--include={','.join(sorted(packages))}", SUITES[release]]
    if stamp.exists() and stamp.read_text() == " ".join(recipe):
        return tree
    STORE.mkdir(exist_ok=True)
    stamp.unlink(missing_ok=True)
    if tree.exists():
        shutil.rmtree(tree)
    # In a mount namespace, so that not even a killed run leaves /dev mounted in the tree.
    command = ["unshare", "--mount", "mmdebstrap", "--mode=root", f"--keyring={KEYRING}"]
    call(*command, *recipe, tree, f"deb {mirror()} {SUITES[release]} main")
    stamp.write_text(" ".join(recipe))
    return tree


def installed(name: str, release: int, packages: Iterable[str]) -> Path:
    """A system of this host's architecture, with apt and these packages."""
    unread = [f"--dpkgopt=path-exclude=/usr/share/{part}/*" for part in ("locale", "man", "info")]
    options = ["--variant=apt", "--dpkgopt=force-unsafe-io", *unread]
    return bootstrap(name, release, [*packages, "mount"], *options)


def unpacked(name: str, release: int, architecture: str, packages: Iterable[str]) -> Path:
    """The files of these packages and of all that they depend on. None of them is executed."""
    options = ["--variant=extract", f"--architectures={architecture}", "--skip=check/qemu"]
    return bootstrap(name, release, packages, *options)


# Not chroot, in which the kernel allows no user namespace.
ENTER = """
tree=$1
shift
mount --bind "$tree" "$tree"
cd "$tree"
while [ "$1" != -- ]; do
  mkdir -p "./$1"
  mount --bind "$2" "./$1"
  shift 2
done
shift
mount -t proc proc proc
mount --rbind /dev dev
mount --rbind /sys sys
pivot_root . mnt
umount --lazy /mnt
exec env -i HOME=/root PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive "$@"
"""


def inside(tree: Path, *words: Word, **folders: Path) -> str:
    """Runs a command in the tree, with each of the host's `folders` at /ITS_KEYWORD."""
    for name in ("hosts", "resolv.conf"):
        shutil.copy(f"/etc/{name}", tree / "etc")
    mounts = [word for name, folder in folders.items() for word in (name, str(folder))]
    private = ["unshare", "--mount", "--pid", "--fork", "--kill-child"]
    return call(*private, "sh", "-ec", ENTER, "-", tree, *mounts, "--", *words)
