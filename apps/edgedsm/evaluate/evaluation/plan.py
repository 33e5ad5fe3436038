"""Expands experiments into points, each checked by the command before anything runs."""

import itertools
import math
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .command import Checked, Edgedsm
from .common import Refusal
from .sweep_file import OUTPUT_SETTINGS, Experiment, SweepFile

MOST_POINTS = 2000
MOST_RUNS = 20_000
BASELINE_SETTINGS = {
    "native": {"native": "on", "threads": "1"},
    "one-node": {"nodes": "1", "threads": "1"},
}
# Settings whose value may be a file that a run reads.
INPUT_SETTINGS = ("hosts", "protocol", "policy", "machine")
# A one-node baseline takes these from its point, so that both times are on one clock.
CLOCK_SETTINGS = ("virtual-time", "cpu-speed", "machine")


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
    return any(re.fullmatch(r"-p|-[a-z]*p\d+", word) for word in command[1:])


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
                except Refusal as error:
                    place = f"experiment '{experiment.name}', {shlex.join(command)}"
                    raise Refusal(f"{place} ({describe(given)}): {error}") from None
                self._add(experiment, command, spelt, checked).baseline = baseline

    def _check(self, settings: dict[str, str], command: list[str]) -> Checked:
        checked = self.edgedsm.check(settings, command)
        values = (settings.get(name) for name in INPUT_SETTINGS)
        inputs = [Path(value) for value in values if value and Path(value).is_file()]
        self.plan.files |= {checked.program, *inputs}
        return checked

    def _baseline(
        self, experiment: Experiment, command: list[str], given: dict[str, str], run: Checked
    ) -> str | None:
        if experiment.baseline == "none" or is_netbench(command):
            return None
        if not self.edgedsm.bundles(run.program) and experiment.baseline == "native":
            command = [_native_build(run.program), *command[1:]]
        if fixes_workers(command):
            raise Refusal('-p would make the baseline parallel; drop it, or set baseline = "none"')
        settings = BASELINE_SETTINGS[experiment.baseline]
        if experiment.baseline == "one-node" and given.get("virtual-time") == "on":
            settings = settings | {name: given[name] for name in CLOCK_SETTINGS if name in given}
        key = (experiment.verify, *settings.items(), *command)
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
        point = Point(
            name=f"{len(self.plan.points) + 1:04}-{program}",
            experiment=experiment.name,
            command=command,
            settings={k: "on" if k in OUTPUT_SETTINGS else v for k, v in settings.items()},
            added=[word for word in wanted if word not in command],
            verify=experiment.verify,
            timeout=experiment.timeout,
        )
        self.plan.points.append(point)
        return point
