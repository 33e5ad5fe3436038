"""Whole jobs under the sanitizers. The unit tests have `PRESET=asan ./dev test`, and `tsan`."""

import builds
import lab_checks
from commands import SOURCE, call, expect
from results import Results


def build(results: Results, name: str, level: int, flags: list[str], *targets: str) -> str:
    results.describe(f"{call('c++', '--version').splitlines()[0]}, -O{level} {flags[0]}")
    # Not build-NAME, which is the preset's.
    folder = f"build-{name}-jobs"
    # GCC's warnings are unreliable in instrumented code.
    settings = {"EDGEDSM_WERROR": "OFF", **builds.with_flags(*flags), **builds.optimised(level)}
    with results.step("builds"):
        builds.build(folder, settings, "edgedsm", "netbench", "multiedge-open-socket", *targets)
    return folder


def netbench(results: Results, folder: str) -> None:
    """Any report ends the node with a status, which fails the job."""
    shell = lab_checks.shell_of(SOURCE / folder)
    for link_type in ("packet", "udp"):
        with results.check(f"lab: netbench, {link_type}, 2% loss"):
            run = f"{lab_checks.RUN} --link-type {link_type} --loss 0.02 --receive-threads 2"
            job = f"{run} netbench two-way --bytes 8,64K --count 100 --json"
            expect('"checked":true', shell(f"TSAN_OPTIONS=halt_on_error=1 {job}"))


def address(results: Results, level: int) -> None:
    flags = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    programs = lab_checks.splash_programs()
    folder = build(results, "asan", level, flags, "conformance", *programs)
    netbench(results, folder)
    lab_checks.run_all(results, lab_checks.shell_of(SOURCE / folder), programs)


def thread(results: Results, level: int) -> None:
    """The transport alone: ThreadSanitizer cannot see the order that page protection gives."""
    netbench(results, build(results, "tsan", level, ["-fsanitize=thread"]))
