#!/usr/bin/env python3
"""Proves the simulator: it must catch each mutant.

Each has a recorded seed, whose program and cluster are known to expose it. A change to the code
changes what a schedule does, so other schedules of that seed are tried too, up to a bound.

All mutants are compiled into one binary, and the variable EDGEDSM_MUTANT picks one. Each
`invariant` is then off, so only a wrong value, a hang, a crash or an illegal change of a page's
state counts.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "conformance"))
from breaks import DSM, MUTANTS, Mutant  # noqa: E402

SEEDS = DSM / "sim" / "mutant_seeds.json"
FOLDERS = ["base", "net", "coherence", "sync", "heap", "sim"]
MOST_SCHEDULES = 5000
SWITCH = """#pragma once
#include <cstdlib>
#include <string_view>
inline const std::string_view mutant =
    std::getenv("EDGEDSM_MUTANT") ? std::getenv("EDGEDSM_MUTANT") : "";
"""
WITHOUT_ASSERTIONS = "!mutant.empty()" + "".join(
    f' && mutant != "{mutant.name}"' for mutant in MUTANTS if mutant.by_invariant
)
ASSERTIONS = Mutant("", "base/failure.hpp", "if («!holds»)", "false")


def with_switches(file: str, text: str) -> str:
    places: dict[tuple[int, int], list[Mutant]] = {}
    for mutant in [*MUTANTS, ASSERTIONS]:
        if mutant.file == file:
            places.setdefault(mutant.span(text), []).append(mutant)
    for (start, end), mutants in sorted(places.items(), reverse=True):
        expression = text[start:end]
        for mutant in mutants:
            chosen = f'mutant == "{mutant.name}"' if mutant.name else WITHOUT_ASSERTIONS
            expression = f"({chosen} ? ({mutant.new}) : ({expression}))"
        text = text[:start] + expression + text[end:]
    return text


def write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def generate(folder: Path, transport: list[str]) -> None:
    """Copies the sources with the switches in, and joins them into three files to compile."""
    batches: dict[str, list[str]] = {"transport": transport, "layers": [], "simulator": []}
    for source in sorted(path for part in FOLDERS for path in (DSM / part).rglob("*.?pp")):
        file = source.relative_to(DSM).as_posix()
        write_if_changed(folder / file, with_switches(file, source.read_text()))
        if source.suffix == ".cpp":
            batches["layers" if file.startswith("coherence/") else "simulator"].append(file)
    write_if_changed(folder / "switch.hpp", SWITCH)
    for name, files in batches.items():
        lines = [f'#include "{file}"\n' for file in ["switch.hpp", *files]]
        write_if_changed(folder / f"{name}.cpp", "".join(lines))


def failure(
    binary: Path, name: str, count: int, first: int, *options: str
) -> tuple[int, str] | None:
    """The first failing seed, and its cause."""
    done = subprocess.run(
        [str(binary), *options, str(count), str(first)],
        env=os.environ | {"EDGEDSM_MUTANT": name},
        capture_output=True,
        text=True,
        timeout=60 + count / 10,
        check=False,
    )
    found = re.search(r"^FAILED seed (\d+): (.*)", done.stdout, re.MULTILINE)
    return (int(found[1]), found[2]) if found else None


def check(binary: Path, names: list[str], search: int) -> int:
    seeds: dict[str, int] = json.loads(SEEDS.read_text())
    survivors = []
    for name in names:
        recorded = seeds.get(name)
        found = failure(binary, name, MOST_SCHEDULES, recorded, "--schedules") if recorded else None
        found = found or (failure(binary, name, search, 1) if search else None)
        if not found:
            survivors.append(name)
            continue
        if failure(binary, "", 1, found[0]):
            sys.exit(f"prove.py: seed {found[0]} fails without any mutant")
        print(f"{name:<24} seed {found[0]:<14} {found[1]}", flush=True)
        if search:
            seeds[name] = found[0]
            kept = {mutant.name: seeds[mutant.name] for mutant in MUTANTS if mutant.name in seeds}
            SEEDS.write_text(json.dumps(kept, indent=2) + "\n")
    if survivors:
        print(f"SURVIVED: {' '.join(survivors)}")
        print("Their seeds no longer expose them: record new ones with --search COUNT")
    print(f"{len(names) - len(survivors)} passed, {len(survivors)} failed")
    return 1 if survivors else 0


def main() -> int:
    names = list(dict.fromkeys(mutant.name for mutant in MUTANTS))
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="MUTANT", help=f"out of {', '.join(names)} [all]")
    add("--binary", type=Path, default=DSM.parent / "build/tests/dsm-simulate-sanitized")
    add(
        "--search",
        type=int,
        default=0,
        metavar="COUNT",
        help="try so many seeds for a survivor, and record the one that catches it",
    )
    add("--generate", nargs="+", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.generate:
        generate(Path(given.generate[0]), given.generate[1:])
        return 0
    if unknown := set(given.names) - set(names):
        parser.error(f"there is no mutant {min(unknown)}")
    if not given.binary.exists():
        parser.error(f"{given.binary} is missing: build the project first")
    return check(given.binary, given.names or names, given.search)


if __name__ == "__main__":
    sys.exit(main())
