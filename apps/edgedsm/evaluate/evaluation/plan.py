"""Expands experiments into points, each checked by the command before anything runs."""

import itertools
import math
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .command import Checked, Edgedsm
from .common import Refusal
from .placeholders import filled, workers_of
from .sweep_file import OUTPUT_SETTINGS, Experiment, SweepFile

MOST_POINTS = 2000
MOST_RUNS = 20_000
BASELINE_SETTINGS = {
    "native": {"native": "on", "threads": "1"},
    "one-node": {"nodes": "1", "threads": "1"},
}
# Settings whose value may be a file that a run reads.
INPUT_SETTINGS = ("hosts", "protocol", "policy", "machine", "reference")
# A one-node baseline takes these from its point, so that both times are on one clock.
CLOCK_SETTINGS = ("virtual-time", "cpu-speed", "machine")
# A projection's reference also needs the heap, or a large program would not fit into it.
REFERENCE_SETTINGS = (*CLOCK_SETTINGS, "heap")


@dataclass
class Point:
    """A command with its settings, which is run once in each repeat. Stored in sweep.json."""

    name: str
    experiment: str  # empty for a baseline
    command: list[str]
    settings: dict[str, str]
    added: list[str]  # arguments that the sweep appends
    verify: bool
    timeout: float
    baseline: str | None = None  # the name of another point
    # A sweep of format 1 has none of the following.
    filled: list[str] = field(default_factory=list)  # the command as it is run, if that differs
    stdin: str = ""
    verify_lines: list[str] = field(default_factory=list)
    verify_files: list[str] = field(default_factory=list)
    regions: list[str] = field(default_factory=list)
    reference: dict[str, str] = field(default_factory=dict)  # the settings of its reference run

    @property
    def words(self) -> list[str]:
        """The program and all its arguments, as they are run."""
        return (self.filled or self.command) + self.added

    @property
    def compares_output(self) -> bool:
        return bool(self.verify_lines or self.verify_files)

    def __str__(self) -> str:
        return f"{shlex.join(self.command)} ({describe(self.settings) or 'default settings'})"


@dataclass
class Plan:
    title: str
    repeats: int
    points: list[Point] = field(default_factory=list)
    files: set[Path] = field(default_factory=set)  # on which the results depend


def describe(settings: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items())


def is_netbench(command: Sequence[str]) -> bool:
    return Path(command[0]).name == "netbench"


def fixes_workers(command: Sequence[str]) -> bool:
    """Whether it has the SPLASH-2 programs' -p, which overrides nodes and threads."""
    return any(
        re.fullmatch(r"-p|-[a-z]*p\d+", word) and (word, following.lower()) != ("-p", "{workers}")
        for word, following in itertools.pairwise([*command[1:], ""])
    )


def reference_run(workers: int) -> dict[str, str]:
    """The settings that make a projection the reference for one with that many workers."""
    return {"nodes": "1", "threads": str(workers), "slack-us": "500"}


def make_plan(sweep: SweepFile, edgedsm: Edgedsm) -> Plan:
    size = sum(len(e.commands) * math.prod(map(len, e.axes.values())) for e in sweep.experiments)
    _check_size(size, sweep.repeats)
    planner = _Planner(edgedsm, Plan(sweep.title, sweep.repeats))
    for experiment in sweep.experiments:
        planner.add_experiment(experiment)
    _check_size(len(planner.plan.points), sweep.repeats)
    planner.plan.files |= {edgedsm.path, *edgedsm.libraries()}
    return planner.plan


def _native_build(program: Path) -> str:
    native = f"{program}-native"
    if not Path(native).is_file():
        raise Refusal(
            f"it has no native build: make {shlex.quote(native)} with `edgedsm cc --native`, "
            'or set baseline = "one-node"'
        )
    return native if "/" in native else f"./{native}"


def _check_size(points: int, repeats: int) -> None:
    if points > MOST_POINTS or points * repeats > MOST_RUNS:
        raise Refusal(
            f"the sweep has {points} points and {points * repeats} runs; the limits are "
            f"{MOST_POINTS} and {MOST_RUNS}, so split it"
        )


@dataclass
class _Planner:
    edgedsm: Edgedsm
    plan: Plan
    baselines: dict[tuple[object, ...], Point] = field(default_factory=dict)

    def add_experiment(self, experiment: Experiment) -> None:
        seen = set()
        for command in experiment.commands:
            for values in itertools.product(*experiment.axes.values()):
                given = {k: v for k, v in zip(experiment.axes, values, strict=True) if v}
                try:
                    checked = self._check(given, command)
                    identity = (*command, *checked.settings.items())
                    if identity in seen:
                        raise Refusal("the same run is listed twice; use repeats for that")
                    seen.add(identity)
                    spelt = {name: checked.settings[name] for name in given}
                    baseline = self._baseline(experiment, command, spelt, checked)
                    self._add(experiment, command, spelt, checked).baseline = baseline
                except Refusal as error:
                    place = f"experiment '{experiment.name}', {shlex.join(command)}"
                    raise Refusal(f"{place} ({describe(given)}): {error}") from None

    def _check(self, settings: dict[str, str], command: list[str]) -> Checked:
        checked = self.edgedsm.check(settings, command)
        values = (settings.get(name) for name in INPUT_SETTINGS)
        inputs = [Path(value) for value in values if value and Path(value).is_file()]
        self.plan.files |= {checked.program, *inputs}
        return checked

    def _baseline(
        self, experiment: Experiment, command: list[str], given: dict[str, str], run: Checked
    ) -> str | None:
        if is_netbench(command) and (experiment.verify_lines or experiment.verify_files):
            raise Refusal("netbench has no baseline with which to compare its output")
        if experiment.baseline == "none" or is_netbench(command):
            return None
        if not self.edgedsm.bundles(run.program) and experiment.baseline == "native":
            command = [_native_build(run.program), *command[1:]]
        if fixes_workers(command):
            raise Refusal('-p would make the baseline parallel; drop it, or set baseline = "none"')
        settings = BASELINE_SETTINGS[experiment.baseline]
        if experiment.baseline == "one-node" and given.get("virtual-time") == "on":
            settings = settings | {name: given[name] for name in CLOCK_SETTINGS if name in given}
        chosen = (experiment.verify_lines, experiment.verify_files, experiment.regions)
        key = (
            experiment.verify,
            experiment.stdin,
            *map(tuple, chosen),
            *settings.items(),
            *command,
        )
        if key not in self.baselines:
            point = self._add(experiment, command, settings, self._check(settings, command))
            point.experiment = ""
            self.baselines[key] = point
        self.baselines[key].timeout = max(self.baselines[key].timeout, experiment.timeout)
        return self.baselines[key].name

    def _add(
        self, experiment: Experiment, command: list[str], settings: dict[str, str], run: Checked
    ) -> Point:
        if is_netbench(command):
            wanted = ["--json"]
        else:
            wanted = ["--verify"] if experiment.verify and self.edgedsm.bundles(run.program) else []
        program = re.sub(r"[^A-Za-z0-9-]", "_", Path(command[0]).name)[:40]
        words = [filled(word, run.settings) for word in command]
        point = Point(
            name=f"{len(self.plan.points) + 1:04}-{program}",
            experiment=experiment.name,
            command=command,
            settings={k: "on" if k in OUTPUT_SETTINGS else v for k, v in settings.items()},
            added=[word for word in wanted if word not in command],
            verify=experiment.verify,
            timeout=experiment.timeout,
            filled=words if words != command else [],
            stdin=self._input(filled(experiment.stdin, run.settings)),
            verify_lines=experiment.verify_lines,
            verify_files=[filled(name, run.settings) for name in experiment.verify_files],
            regions=experiment.regions,
            reference=self._reference(command, settings, run),
        )
        self.plan.points.append(point)
        return point

    def _input(self, name: str) -> str:
        if name:
            if not (Path(name).is_file() and os.access(name, os.R_OK)):
                raise Refusal(f"stdin: '{name}' is not a file that can be read")
            self.plan.files.add(Path(name))
        return name

    def _reference(self, command: list[str], given: dict[str, str], run: Checked) -> dict[str, str]:
        """`edgedsm run` takes the reference of a bundled program itself."""
        if given.get("virtual-time") != "on" or "reference" in given:
            return {}
        if self.edgedsm.bundles(run.program) or run.settings["nodes"] == "1":
            return {}
        settings = {name: given[name] for name in REFERENCE_SETTINGS if name in given}
        settings |= reference_run(workers_of(run.settings))
        try:
            self._check(settings, command)
        except Refusal as error:
            raise Refusal(f"its reference run on one node: {error}") from None
        return settings
