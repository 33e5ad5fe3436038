"""Building the working tree in another way than `./dev build`, into a folder that is kept."""

import os
import shlex
from collections.abc import Callable
from pathlib import Path

from commands import SOURCE, Word, call

# Runs a command whose current folder is the source, here or in a Debian tree.
Runner = Callable[..., str]
JOBS = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", len(os.sched_getaffinity(0))))


def packages_of(*sections: str, architecture: str = "amd64") -> list[str]:
    """Those sections of packages.txt; all of it if none is named."""
    packages, wanted = [], False
    for line in (SOURCE / "packages.txt").read_text().splitlines():
        if line.startswith("["):
            wanted = not sections or line.strip("[]") in sections
        elif wanted and line and not line.startswith("#"):
            name, *only_on = line.split()
            if only_on in ([], [architecture]):
                packages.append(name)
    return packages


def optimised(level: int) -> dict[str, Word]:
    return {f"CMAKE_{language}_FLAGS_RELEASE": f"-O{level} -DNDEBUG" for language in ("C", "CXX")}


def with_flags(*flags: Word) -> dict[str, Word]:
    text = shlex.join(map(str, flags))
    return {"CMAKE_C_FLAGS": text, "CMAKE_CXX_FLAGS": text}


def configure(folder: str, settings: dict[str, Word], run: Runner = call) -> None:
    """The release preset, by default without the tests and with warnings as errors."""
    settings = {"EDGEDSM_TESTS": "OFF", "EDGEDSM_WERROR": "ON", **settings}
    definitions = [f"-D{name}={value}" for name, value in settings.items()]
    run("cmake", "--preset", "release", "-B", folder, "-G", "Ninja", *definitions)


def build(folder: str, settings: dict[str, Word], *targets: str, run: Runner = call) -> None:
    configure(folder, settings, run)
    run("ninja", "-C", folder, "-j", JOBS, "-k", 0, *targets)


def pack(folder: str, run: Runner = call) -> None:
    """Makes the Debian package, as the only one in the folder."""
    run("sh", "-c", 'rm -f "$0"/edgedsm_*.deb', folder)
    run("cpack", "--config", Path(folder, "CPackConfig.cmake"), "-B", folder)
