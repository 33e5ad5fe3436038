"""What a guest boots from: Debian's own kernel, its drivers, and a disk made from a tree."""

import lzma
import shutil
from dataclasses import dataclass
from pathlib import Path

import trees
from commands import STORE, Failure, call, need

# The disk, the NICs, VLANs and bonds, and what the lab is made of.
DRIVERS = """crc32c_generic virtio_pci virtio_blk ext4 virtio_net e1000e 8021q bonding
             veth bridge sch_tbf nf_tables nft_numgen nft_hash""".split()


@dataclass(frozen=True)
class Image:
    architecture: str
    kernel: Path
    initramfs: Path
    disk: Path


def modules_in_order(folder: Path) -> list[Path]:
    """The files of the drivers that the kernel lacks, each after those that it depends on."""

    def name_of(file: Path) -> str:
        return file.name.split(".")[0].replace("-", "_")

    files = {name_of(file): file for file in folder.rglob("*.ko*")}
    built_in = {name_of(Path(line)) for line in (folder / "modules.builtin").read_text().split()}
    ordered: list[Path] = []

    def add(name: str) -> None:
        if name in built_in or files.get(name) in ordered:
            return
        if name not in files:
            raise Failure(f"the kernel in {folder} has no driver {name}")
        for other in call("modinfo", "--field=depends", files[name]).replace(",", " ").split():
            add(name_of(Path(other)))
        ordered.append(files[name])

    for driver in DRIVERS:
        add(driver)
    return ordered


def pack_initramfs(kernel_tree: Path, archive: Path) -> None:
    staged = archive.with_suffix(".files")
    shutil.rmtree(staged, ignore_errors=True)
    for folder in ("dev", "disk", "modules"):
        (staged / folder).mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("init.sh"), staged / "init")
    shutil.copy(next(kernel_tree.glob("**/bin/busybox")), staged)
    modules = next(kernel_tree.glob("**/lib/modules/*/modules.builtin")).parent
    for index, file in enumerate(modules_in_order(modules)):
        code = lzma.decompress(file.read_bytes()) if file.suffix == ".xz" else file.read_bytes()
        (staged / "modules" / f"{index:02}-{file.name.removesuffix('.xz')}").write_bytes(code)
    call("sh", "-c", 'find . | cpio --create --format=newc >"$0"', archive, folder=staged)


def make(root: Path, release: int, architecture: str) -> Image:
    need("cpio", "mke2fs", "modinfo")
    name = f"kernel-{release}-{architecture}"
    packages = [f"linux-image-{architecture}", "busybox-static"]
    kernel_tree = trees.unpacked(name, release, architecture, packages)
    (kernel,) = kernel_tree.glob("boot/vmlinuz-*")
    image = Image(architecture, kernel, STORE / f"{name}.cpio", STORE / f"{root.name}.disk")
    pack_initramfs(kernel_tree, image.initramfs)
    image.disk.unlink(missing_ok=True)
    call("mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-d", root, image.disk, "2G")
    return image
