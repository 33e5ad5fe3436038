#!/usr/bin/env python3
"""Runs the conformance program on one protocol, across clusters, networks and settings."""

import argparse
import itertools
import json
import os
import random
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

# The timed part's counters and the program's output in; what is wrong with them, if anything, out.
Check = Callable[[dict[str, int], str], str | None]

# Round robin gives the slow link every other frame, and small frames split what one step sends.
SLOW_LINK = "--links max,20M --scheduler srr --mtu 576"
GROWTH_LIMIT_KIB = 512
LEVERS = """update background-fetch loans cheap-pages lock-tenure fewer-releases home-atomics
short-stamps""".split()


@dataclass(frozen=True)
class Job:
    options: str
    cases: str
    check: Check | None = None


def counted(name: str, least: int, most: int) -> Check:
    def check(counters: dict[str, int], _output: str) -> str | None:
        if name not in counters:
            return f"the protocol has no counter {name}"
        if least <= counters[name] <= most:
            return None
        wanted = str(least) if least == most else f"from {least} to {most}"
        return f"{name} is {counters[name]} in the timed part, not {wanted}"

    return check


def bounded_memory(_counters: dict[str, int], output: str) -> str | None:
    growths = [int(found) for found in re.findall(r"grew by (-?\d+) KiB", output)]
    if not growths:
        return "no node reported its memory"
    if max(growths) > GROWTH_LIMIT_KIB:
        return f"a node's memory grew by {max(growths)} KiB; the limit is {GROWTH_LIMIT_KIB}"
    return None


def quick_jobs(racy: bool) -> list[Job]:
    """Between them, these have each kind of cluster, network and setting at least once."""
    more = " racy" if racy else ""
    # The published protocols have none of these by default, and users may add them.
    ahead = "--migrate on --read-ahead 256 --history on --keep-open 2 --lock-ahead 128"
    added = f"{ahead} --carry 8"
    return [
        Job(f"-n 3 {SLOW_LINK} {added}", "ordering"),
        # A page that comes with the grant would hide a lost notice, or take the place of a fetch.
        Job(f"-n 3 --loss 0.1 --mtu 576 {ahead} --carry 0", "--rounds 200 many-notices"),
        Job(
            f"-n 3 -t 2 --loss 0.03 --mtu 1500 {ahead} --carry 0",
            "--rounds 300 busy-page overtaken-fetch",
        ),
        Job(f"-n 3 --loss 0.1 --mtu 576 {added}", "--rounds 30 own-writes early-page"),
        Job(f"-n 2 --loss 0.1 --mtu 1500 {added}", "--rounds 100 initial-contents barrier-votes"),
        Job(f"-n 3 --notice-log 16 {added}", "lagging-home lagging-move"),
        Job(f"-n 3 -t 2 --loss 0.03 --mtu 1500 --vm mprotect {added}", f"sharing{more}"),
        Job("-n 2 -t 2 --block 64K --homes cyclic --notice-log 16", f"sharing{more}"),
        Job("-n 5 --loss 0.01 --block 16K --notice-log 16 --homes node0", "--rounds 2 random"),
        Job(f"-n 3 -t 2 {added}", "--rounds 3 random"),
        Job(f"-n 2 {added}", "--rounds 24 restored-word"),
    ]


def cost_jobs() -> list[Job]:
    return [
        Job("-n 4 -t 2", "constant-table", counted("pages_fetched", 3 * 16, 3 * 16)),
        Job("-n 2 -t 8 --update off", "one-miss", counted("pages_fetched", 20, 20)),
        # Each page of locks asks node 0 for its home, at most; the locks themselves send nothing.
        Job("-n 2", "many-locks", counted("data_frames", 1, 1000)),
    ]


def hand_over_job(count: int) -> Job:
    return Job("-n 3 --notice-log 64", f"--rounds {count} hand-overs", bounded_memory)


def drawn_jobs(draw: random.Random, racy: bool) -> Iterator[Job]:
    """Without end. A slow link gets small blocks and one group, to keep each job short."""
    while True:
        nodes = draw.choice([2, 3, 3, 4, 5, 8])
        slow = draw.random() < 0.3
        options = [
            f"-n {nodes} -t {draw.choice([1, 2, 3] if nodes < 5 else [1, 2])}",
            SLOW_LINK if slow else draw.choice(["--mtu 1500", "--mtu 9000", "--links 4xmax"]),
            f"--loss {draw.choice([0, 0, 0.005, 0.03])}",
            f"--block {'4K' if slow else draw.choice(['4K', '4K', '8K', '16K', '32K', '64K'])}",
            f"--vm {draw.choice(['auto', 'mprotect'])}",
            f"--notice-log {draw.choice(['16', '64', '512', '32K'])}",
            f"--homes {draw.choice(['first-touch', 'first-touch', 'cyclic', 'node0'])}",
            f"--migrate={draw.choice(['on', 'on', 'off'])}",
            f"--read-ahead {draw.choice([0, 8, 256])}",
            f"--keep-open {draw.choice([0, 2])}",
            f"--carry {draw.choice([0, 1, 8, 64])}",
            *(f"--{lever} {draw.choice(['auto', 'auto', 'off'])}" for lever in LEVERS),
        ]
        randoms = f"--rounds {1 if slow else 4} random"
        cases = draw.choice(["ordering", "sharing", randoms, randoms, *(["racy"] if racy else [])])
        yield Job(" ".join(options), cases)


def command_of(job: Job, seed: int, given: argparse.Namespace) -> list[str]:
    options = ["--protocol", given.protocol, "--stages", given.stages]
    if given.protocol_options:
        options += ["--protocol-options", given.protocol_options]
    options += [*job.options.split(), "--seed", str(seed), "--timeout", f"{given.timeout:g}"]
    return [given.edgedsm, "run", *options, "conformance", "--seed", str(seed), *job.cases.split()]


def run_job(job: Job, command: list[str]) -> tuple[str | None, str]:
    """Returns what went wrong, if anything, and the job's output."""
    # A variable would change a run without showing in the command that reproduces it.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("EDGEDSM_")}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "stats.json"
        done = subprocess.run(
            [*command[:2], "--quiet", "--stats", str(path), *command[2:]],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment,
            text=True,
            errors="replace",
            check=False,
        )
        if not path.exists():
            raise ValueError(f"cannot start `{shlex.join(command)}`:\n{done.stdout.strip()}")
        statistics = json.loads(path.read_text())
    if done.returncode != 0:
        return statistics["failure"], done.stdout
    if statistics["verified"] is not True:
        return "the program ended without its verdict", done.stdout
    counters = statistics["roi"]["totals"] | statistics["roi"]["dsm"]
    return (job.check(counters, done.stdout) if job.check else None), done.stdout


def within(kind: Callable[[str], float], least: float, most: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        value = kind(text)
        if not least <= value <= most:
            raise argparse.ArgumentTypeError(f"expected a number from {least} to {most}")
        return value

    return number


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="edgedsm-conform", description=__doc__)
    add = parser.add_argument
    add("--protocol", default="genima", help="genima, hlrc, sc or PATH.so [genima]")
    add("--protocol-options", default="", metavar="NAME=VALUE,...", help="its own settings")
    add("--stages", default="auto", help="as for `edgedsm run` [auto]")
    add("--minutes", type=within(float, 0.01, 100_000), help="go on to random set-ups this long")
    add("--seed", type=within(int, 0, 2**31), help="first seed [1; with --minutes, a fresh one]")
    add("--racy", action="store_true", help="also cases that need sequential consistency [sc]")
    add("--costs", action="store_true", help="also check counts of fetches [built-in protocols]")
    add(
        "--hand-overs",
        type=within(int, 10, 10**9),
        metavar="N",
        help="run only this: N lock hand-overs with no barrier, in bounded memory",
    )
    add("--timeout", type=within(float, 1, 10**6), default=120, help="seconds for a job [120]")
    add("--edgedsm", default=str(Path(__file__).with_name("edgedsm")), help="the command to use")
    given = parser.parse_args()
    if given.hand_overs and given.minutes:
        parser.error("--hand-overs runs one job, so --minutes does not apply")
    return given


def plan(given: argparse.Namespace, seed: int) -> Iterator[Job]:
    if given.hand_overs:
        yield hand_over_job(given.hand_overs)
        return
    end = time.monotonic() + 60 * (given.minutes or 0)
    racy = given.racy or given.protocol == "sc"
    yield from quick_jobs(racy)
    if "dw" in given.stages or (given.protocol, given.stages) == ("genima", "auto"):
        # Only a deposit can overwrite a notice unasked, and few rounds hit the moment.
        yield Job(f"-n 3 {SLOW_LINK} --notice-log 512", "--rounds 200 log-wraps")
    if given.costs or not given.protocol.endswith(".so"):
        yield from cost_jobs()
    drawn = drawn_jobs(random.Random(seed), racy)
    yield from itertools.takewhile(lambda _: time.monotonic() < end, drawn)


def main() -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    given = parse()
    first = given.seed
    if first is None:
        first = random.randrange(2**31) if given.minutes else 1
    passed = 0
    for job in plan(given, first):
        # A job's random programs take the few seeds from its own on.
        command = command_of(job, first + 8 * passed, given)
        start = time.monotonic()
        try:
            wrong, output = run_job(job, command)
        except (OSError, ValueError) as error:
            print(f"edgedsm-conform: {error}", file=sys.stderr)
            return 2
        if wrong:
            print(f"{output}FAILED: {wrong}\nTo reproduce:\n  {shlex.join(command)}")
            return 1
        passed += 1
        print(f"ok {time.monotonic() - start:5.1f} s  {job.options}: {job.cases}", flush=True)
    print(f"PASSED: {passed} jobs from seed {first}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
