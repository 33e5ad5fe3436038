#!/usr/bin/env python3
"""Proves the suite: breaks the protocol in one place at a time, and expects the suite to fail.

Each break is made in a scratch copy of the source, from which only the library is rebuilt.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BOTH = "Flags::backward_fence | Flags::forward_fence"


@dataclass(frozen=True)
class Mutant:
    """Is without `name`: in `file`, `old` has become `new`. `suite` is what to test it under."""

    name: str
    suite: str
    file: str
    old: str
    new: str


def lrc(name: str, suite: str, file: str, old: str, new: str) -> Mutant:
    return Mutant(name, suite, f"dsm/protocol/lrc/{file}", old, new)


# A deposit's fences also order the diffs before it, so some breaks show only with `dw` off.
EAGER = "--stages dw,rf,dd,nil"
LAZY = "--stages rf,dd,nil"
MUTANTS = [
    lrc("version-backward", LAZY, "versions.cpp", BOTH, "Flags::forward_fence"),
    lrc("version-forward", LAZY, "versions.cpp", BOTH, "Flags::backward_fence"),
    lrc("head-backward", EAGER, "notice_log.cpp", BOTH, "Flags::forward_fence"),
    lrc("head-forward", EAGER, "notice_log.cpp", BOTH, "Flags::backward_fence"),
    lrc("miss-forward", LAZY, "fetcher.cpp", "Flags::forward_fence", "Flags::none"),
    Mutant(
        "stamp-backward", LAZY, "dsm/runtime/messenger.cpp", "Flags::backward_fence", "Flags::none"
    ),
    Mutant(
        "seed-backward", LAZY, "dsm/memory/directory.cpp", "Flags::backward_fence", "Flags::none"
    ),
    lrc("notice-wait", EAGER, "invalidation.cpp", "awaited != writers.end()", "false"),
    lrc("home-wait", LAZY, "invalidation.cpp", "!versions_.holds(required)", "false"),
    lrc("version-check", LAZY, "fetcher.cpp", "!versions_.confirmed(home)", "false"),
    lrc(
        "invalidation",
        LAZY,
        "invalidation.cpp",
        "state.state != State::clean && state.state != State::dirty",
        "state.state != State::clean",
    ),
    lrc("overtaken-fetch", LAZY, "invalidation.cpp", "state.state == State::fetching", "false"),
    lrc("parcel-of-home", LAZY, "parcels.cpp", "applied[index(parcel.home)]", "0"),
    lrc("parcel-of-self", LAZY, "parcels.cpp", "versions_.published()[index(parcel.home)]", "0"),
    lrc("parcel-of-others", LAZY, "parcels.cpp", "versions_.required(parcel.home)", "{}"),
    Mutant(
        "sc-invalidation",
        "--protocol sc",
        "dsm/protocol/sc/sc.cpp",
        "copies_[message.page].right = std::min(copies_[message.page].right, left);",
        "",
    ),
]


def refresh(source: str | Path, copy: str | Path) -> None:
    """A file that differs gets a new time, or an earlier break would stay in the build."""
    if not Path(copy).exists() or Path(copy).read_bytes() != Path(source).read_bytes():
        shutil.copy(source, copy)


class Scratch:
    """A copy of the source, and a build of its library."""

    def __init__(self, folder: Path) -> None:
        self.source = folder / "source"
        self.build = folder / "build"
        for part in ["apps", "bench", "cmake", "dsm", "transport"]:
            shutil.copytree(
                SOURCE / part, self.source / part, copy_function=refresh, dirs_exist_ok=True
            )
        refresh(SOURCE / "CMakeLists.txt", self.source / "CMakeLists.txt")
        self._cmake("-S", str(self.source), "-B", str(self.build), "-DEDGEDSM_TESTS=OFF")

    def _cmake(self, *arguments: str) -> None:
        done = subprocess.run(["cmake", *arguments], capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"{done.stdout}{done.stderr}mutants.py: the scratch copy does not build")

    def make(self, mutant: Mutant | None) -> None:
        """Builds the library with this break alone, or with none."""
        for file in {other.file for other in MUTANTS}:
            text = (SOURCE / file).read_text()
            if mutant and mutant.file == file:
                text = text.replace(mutant.old, mutant.new)
            if (self.source / file).read_text() != text:
                (self.source / file).write_text(text)
        cores = str(len(os.sched_getaffinity(0)))
        self._cmake("--build", str(self.build), "--target", "edgedsm_runtime", "-j", cores)


def failure(suite: Path, scratch: Scratch, options: str, seed: int) -> str | None:
    """Runs the quick suite on the scratch library. Returns its complaint, if it has one."""
    done = subprocess.run(
        [str(suite), *options.split(), "--seed", str(seed), "--timeout", "60"],
        env=os.environ | {"LD_LIBRARY_PATH": str(scratch.build / "lib")},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode == 0:
        return None
    lines = done.stdout.splitlines()
    complaints = [line for line in lines if line.startswith("FAILED: ")]
    if not complaints:
        sys.exit(f"{done.stdout}{done.stderr}mutants.py: the suite did not run")
    cases = [line.split(":")[0] for line in lines if line.endswith(" rounds")]
    return f"{cases[-1] if cases else 'start-up'}: {complaints[0].removeprefix('FAILED: ')}"


def prove(mutants: list[Mutant], suite: Path, scratch: Scratch, repeat: int) -> int:
    scratch.make(None)
    for options in sorted({mutant.suite for mutant in mutants}):
        if complaint := failure(suite, scratch, options, 1):
            sys.exit(f"mutants.py: the unbroken library fails under {options}: {complaint}")
        print(f"unbroken          passes with {options}", flush=True)
    survivors = []
    for mutant in mutants:
        scratch.make(mutant)
        found = [failure(suite, scratch, mutant.suite, 1 + 100 * run) for run in range(repeat)]
        caught = [complaint for complaint in found if complaint]
        if len(caught) != repeat:
            survivors.append(mutant.name)
        print(f"{mutant.name:<17} caught {len(caught)}/{repeat}", *caught[:1], flush=True)
    print(f"SURVIVED: {' '.join(survivors)}" if survivors else "PASSED: every break was caught")
    return 1 if survivors else 0


def main() -> int:
    names = [mutant.name for mutant in MUTANTS]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="MUTANT", help=f"out of {', '.join(names)} [all]")
    add("--build", type=Path, default=SOURCE / "build", help="the project's build tree [build]")
    add("--scratch", type=Path, help="keep the copy and its build here, for the next run")
    add("--repeat", type=int, default=1, help="runs of the suite that must each fail [1]")
    add("--check-patches", action="store_true", help="only check that each break still applies")
    given = parser.parse_args()
    if unknown := set(given.names) - set(names):
        parser.error(f"there is no mutant {min(unknown)}")
    if given.repeat < 1:
        parser.error("--repeat must be at least 1")

    for mutant in MUTANTS:
        if (count := (SOURCE / mutant.file).read_text().count(mutant.old)) != 1:
            sys.exit(
                f"mutants.py: {mutant.name} no longer applies: "
                f"{mutant.file} has `{mutant.old}` {count} times, not once"
            )
    if given.check_patches:
        print(f"all {len(MUTANTS)} breaks apply")
        return 0
    suite = given.build / "bin" / "edgedsm-conform"
    if not suite.exists():
        parser.error(f"{suite} is missing: build the project first")
    chosen = [mutant for mutant in MUTANTS if mutant.name in (given.names or names)]
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Scratch((given.scratch or Path(temporary)).resolve())
        return prove(chosen, suite, scratch, given.repeat)


if __name__ == "__main__":
    sys.exit(main())
