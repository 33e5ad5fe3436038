"""The machines that boot: Debian 12, Debian 13, and Debian 13 on AArch64."""

import platform
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import builds
import cluster_checks
import guests
import images
import lab_checks
import pair
import trees
from commands import SOURCE, Skip, Word, call, expect
from results import Results

APT_INSTALL = ["apt-get", "install", "-qq", "--yes", "--no-install-recommends"]
# The tests of --distribute whose code depends on the processor, less those that need more packages.
GUEST_TESTS = {
    "test_atomics.py": "",
    "test_flags.py": "not virtual_time",
    "test_libraries.py": "not (virtual_time or debian or fortran)",
}


def need_x86() -> None:
    if platform.machine() != "x86_64":
        raise Skip("it is built on an x86-64 host")


def guest_tree(release: int, folder: Path) -> Path:
    """A bare system, into which apt installs the package in `folder` and what that depends on."""
    root = trees.installed(f"guest-{release}-amd64", release, pair.PACKAGES)
    (package,) = folder.glob("edgedsm_*.deb")
    trees.inside(root, "apt-get", "update", "-qq")
    trees.inside(root, *APT_INSTALL, "--reinstall", f"/built/{package.name}", built=folder)
    return root


@contextmanager
def cluster(results: Results, root: Path, release: int, architecture: str) -> Iterator[pair.Pair]:
    pair.add_user(root)
    with pair.booted(images.make(root, release, architecture)) as both:
        results.describe(both.alpha.run("uname -srm").strip())
        cause = guests.why_emulated(architecture)
        results.describe(f"emulated: {cause}" if cause else "KVM")
        yield both


def builder(folder: Path, **more: Path) -> builds.Runner:
    """Runs commands in the source inside a bare Debian 13, where `folder` stands for build/."""
    tree = trees.installed("builder-13", 13, [])
    folder.mkdir(exist_ok=True)
    folders = {"edgedsm": SOURCE, "edgedsm/build": folder, **more}

    def run(*words: Word) -> str:
        return trees.inside(tree, "env", "--chdir=/edgedsm", *words, **folders)

    return run


def debian_12(results: Results, _level: int) -> None:
    need_x86()
    if platform.freedesktop_os_release().get("VERSION_CODENAME") != trees.SUITES[12]:
        raise Skip("its package is built on the host, which is not Debian 12")
    folder = SOURCE / "build-debian-12"
    results.describe(call("c++", "--version").splitlines()[0])
    with results.step("the package builds and installs"):
        builds.build(folder.name, {"EDGEDSM_WERROR": "OFF"})
        builds.pack(folder.name)
        root = guest_tree(12, folder)
    with cluster(results, root, 12, "amd64") as both:
        for driver in cluster_checks.NICS:
            cluster_checks.runs(results, both, driver)
            cluster_checks.plain(results, both, driver)
            cluster_checks.awkward(results, both, driver)
        lab_checks.run_all(results, both.as_user, ["fft", "lu", "radix"])


def debian_13(results: Results, level: int) -> None:
    need_x86()
    folder = SOURCE / "build-debian-13"
    run = builder(folder)
    with results.step("./dev installs what a build needs"):
        run("./dev", "build", "help")
    with results.check("apt knows all of packages.txt"):
        run(*APT_INSTALL, "--simulate", *builds.packages_of())
    results.describe(f"{run('c++', '--version').splitlines()[0]}, -O{level}")
    with results.step("builds without a warning"):
        builds.build("build", builds.optimised(level), run=run)
    with results.check("./dev demo"):
        if level == 0:
            raise Skip("its problems are too large for -O0")
        expect("VERIFIED", run("./dev", "demo"))
    with results.step("the package builds and installs"):
        run(*APT_INSTALL, "dpkg-dev", "file")
        builds.pack("build", run)
        root = guest_tree(13, folder)
    with cluster(results, root, 13, "amd64") as both:
        for driver in cluster_checks.NICS:
            cluster_checks.runs(results, both, driver)
        cluster_checks.plain(results, both, "virtio_net")
        cluster_checks.awkward(results, both, "virtio_net")
        lab_checks.run_all(results, both.as_user, ["fft", "lu", "radix"])


def copy_tests(root: Path) -> None:
    for folder in ("apps/edgedsm/tests", "dsm/distribute/tests"):
        shutil.copytree(SOURCE / folder, root / "source" / folder, dirs_exist_ok=True)
    shutil.copy(SOURCE / "pyproject.toml", root / "source")
    # A tree that was only unpacked lacks Debian's alternatives.
    for name, compiler in {"cc": "gcc", "c++": "g++"}.items():
        (root / "usr/bin" / name).unlink(missing_ok=True)
        (root / "usr/bin" / name).symlink_to(compiler)


def pytest_command(file: str, chosen: str) -> str:
    test = f"/source/dsm/distribute/tests/{file}"
    return f"EDGEDSM_BUILD_DIR=/usr python3 -B -m pytest -q {test} -k {shlex.quote(chosen)}"


def cross_builder() -> tuple[Path, builds.Runner]:
    """An AArch64 tree, and a way to run commands that cross-build for it."""
    needed = builds.packages_of("build", architecture="arm64")
    libraries = [name for name in needed if name.endswith("-dev")]
    for_tests = ("libboost", "libgtest")
    packages = [name for name in libraries if not name.startswith(for_tests)]
    # One tree is both the cross compiler's view of the target, and the guests' disk.
    packages += ["base-files", "dash", "coreutils", "g++", "python3-pytest", *pair.PACKAGES]
    root = trees.unpacked("guest-13-arm64", 13, "arm64", packages)
    folder = SOURCE / "build-aarch64"
    run = builder(folder, target=root)

    def cross(*words: Word) -> str:
        files = "/target/usr/lib/aarch64-linux-gnu/pkgconfig:/target/usr/share/pkgconfig"
        return run(f"PKG_CONFIG_LIBDIR={files}", "PKG_CONFIG_SYSROOT_DIR=/target", *words)

    return root, cross


def cross_settings(level: int) -> dict[str, Word]:
    return {
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_SYSTEM_PROCESSOR": "aarch64",
        "CMAKE_SYSROOT": "/target",
        "CMAKE_C_COMPILER": "aarch64-linux-gnu-gcc",
        "CMAKE_CXX_COMPILER": "aarch64-linux-gnu-g++",
        "CMAKE_FIND_ROOT_PATH_MODE_PROGRAM": "NEVER",
        **builds.optimised(level),
    }


def aarch64(results: Results, level: int) -> None:
    need_x86()
    root, run = cross_builder()
    with results.step("cross-builds without a warning"):
        run("apt-get", "update", "-qq")
        run(*APT_INSTALL, "g++-aarch64-linux-gnu", "cmake", "ninja-build", "pkg-config", "m4")
        compiler = run("aarch64-linux-gnu-g++", "--version").splitlines()[0]
        results.describe(f"{compiler}, -O{level}")
        builds.build("build", cross_settings(level), run=run)
        run("cmake", "--install", "build", "--prefix", "/target/usr")
    copy_tests(root)
    with cluster(results, root, 13, "arm64") as both:
        cluster_checks.plain(results, both, "virtio_net")
        lab_checks.run_all(results, both.as_user, lab_checks.splash_programs())
        lab_checks.distribute(results, both.as_user)
        both.alpha.run("ln -sf /proc/self/fd/0 /dev/stdin")
        for file, chosen in GUEST_TESTS.items():
            with results.check(f"--distribute: {file}"):
                both.as_user(pytest_command(file, chosen))
