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
from pathlib import Path

from breaks import DSM, Mutant
from breaks import MUTANTS as ALL_MUTANTS

SOURCE = DSM.parent
MUTANTS = [mutant for mutant in ALL_MUTANTS if mutant.suite]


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
            text = (DSM / file).read_text()
            if mutant and mutant.file == file:
                start, end = mutant.span(text)
                text = f"{text[:start]}({mutant.new}){text[end:]}"
            if (self.source / "dsm" / file).read_text() != text:
                (self.source / "dsm" / file).write_text(text)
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
    for options in sorted({mutant.suite or "" for mutant in mutants}):
        if complaint := failure(suite, scratch, options, 1):
            sys.exit(f"mutants.py: the unbroken library fails under {options}: {complaint}")
        print(f"unbroken          passes with {options}", flush=True)
    survivors = []
    for mutant in mutants:
        scratch.make(mutant)
        found = [
            failure(suite, scratch, mutant.suite or "", 1 + 100 * run) for run in range(repeat)
        ]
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
        mutant.span((DSM / mutant.file).read_text())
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
