"""Small jobs in the lab of one machine, which show that a build runs."""

import re
import shlex
from collections.abc import Callable
from pathlib import Path

from commands import SOURCE, call, expect
from results import Results

RUN = "edgedsm run --lab namespaces --timeout 600 --peer-timeout 120"
CONFORMANCE = "conformance --rounds 2"


def verified(program: str) -> str:
    return f"{program} --size test --verify"


def splash_programs() -> list[str]:
    """Those that docs/programs.md lists, so that a program that was not built fails."""
    rows = (SOURCE / "docs/programs.md").read_text().splitlines()
    return [row.split("`")[1] for row in rows if row.startswith("| [`")]


def run_all(results: Results, shell: Callable[[str], str], programs: list[str]) -> None:
    """`shell` runs a command line in which `edgedsm` is the build under test."""
    back_ends = ["mprotect", "uffd"]
    if [int(part) for part in re.findall(r"\d+", shell("uname -r"))[:2]] < [6, 4]:
        back_ends.remove("uffd")
        with results.check("lab: --vm uffd is refused before Linux 6.4"):
            expect("(Linux 6.4)", shell(f"! {RUN} --vm uffd {CONFORMANCE}"))
    for vm in back_ends:
        with results.check(f"lab: conformance, 3 nodes, 2% loss, {vm}"):
            expect("VERIFIED", shell(f"{RUN} -n 3 --loss 0.02 --vm {vm} {CONFORMANCE}"))
    with results.check(f"lab: {len(programs)} SPLASH-2 programs, 2 nodes"):
        for program in programs:
            expect("VERIFIED", shell(f"{RUN} -n 2 {verified(program)}"))


def distribute(results: Results, shell: Callable[[str], str]) -> None:
    """Each of two nodes must add its bit, with the compiler's own atomic, to a word on a stack."""
    source = [
        "#include <edgedsm/edgedsm.h>",
        "#include <stdio.h>",
        "int main(void) {",
        "  int nodes = 0;",
        "#pragma omp parallel",
        "  __sync_fetch_and_or(&nodes, 1 << edsm_node());",
        '  printf("nodes %d.", nodes);',
        "}",
    ]
    steps = [
        "folder=$(mktemp -d)",
        "trap 'rm -r $folder' EXIT",
        f"printf '%s\\n' {shlex.join(source)} >$folder/bits.c",
        # A tree that was only unpacked has no `cc`.
        "EDGEDSM_CC=gcc edgedsm cc --distribute -O2 -fopenmp $folder/bits.c -o $folder/bits",
        f"{RUN} -n 2 $folder/bits",
    ]
    with results.check("lab: an OpenMP program, by --distribute"):
        expect("nodes 3.", shell(" && ".join(steps)))


def shell_of(build: Path) -> Callable[[str], str]:
    return lambda command: call("sh", "-c", f'PATH="$0:$PATH"; {command}', build / "bin")
