"""Reads sweeps and statistics files, and decides which runs may enter a figure or a ratio."""

import json
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean

from . import metrics, outputs, regions, schemas
from .common import MOST_JSON_BYTES, Json, Refusal, counted, printable, read_json, read_text
from .folder import MANIFEST, Folder, Slot
from .metrics import Metrics
from .plan import MOST_RUNS, fixes_workers, is_netbench
from .protocols import additions_to_published, without_implied

SCHEMA = 1
# Entries of a file's `config` that are not settings, or cannot change a result.
NOT_SETTINGS = {"program", "arguments", "version", "hosts", "kernel", "cpus", "protocol_settings"}
NO_EFFECT = {"stats", "quiet", "timeout"}
OUTPUTS = ("pcap", "trace")
DAMAGE = (KeyError, TypeError, ValueError, AttributeError, IndexError, ArithmeticError)
MOST_DAMAGE_SHOWN = 10
WHOLE_PART_NOTE = "Counters, causes and the critical path cover the whole timed part."


@dataclass(frozen=True)
class Cause:
    """One reason for which a run was slow."""

    kind: str
    where: str
    advice: str
    seconds: float


@dataclass
class Run:
    """`status` is verified or unchecked if it may be used; else failed, unverified or missing."""

    name: str
    status: str
    reason: str = ""
    repeat: int = 1
    config: Json = field(default_factory=dict)
    machine: str = ""
    workers: int = 0
    oversubscribed: bool = False
    metrics: Metrics = field(default_factory=dict)
    sizes: dict[int, Metrics] = field(default_factory=dict)  # netbench's figures, by bytes
    matrix: list[list[float]] = field(default_factory=list)
    latency: dict[str, Counter[float]] = field(default_factory=dict)
    virtual_time: Json | None = None  # the modelled machine, if the times are projected
    path_causes: dict[str, dict[str, float]] = field(default_factory=dict)  # by kind and name
    causes: list[Cause] = field(default_factory=list)
    damaged: bool = False

    @property
    def projected(self) -> bool:
        return self.virtual_time is not None

    @property
    def cpu_speed(self) -> float:
        return float(self.virtual_time["cpu_speed"]) if self.virtual_time else 1.0

    @property
    def usable(self) -> bool:
        return self.status in ("verified", "unchecked")


@dataclass(eq=False)
class Sample:
    """The repeats of one command with one set of settings."""

    experiment: str  # empty for a sweep's baseline
    command: list[str]
    settings: dict[str, str]
    runs: list[Run]
    baseline: "Sample | None" = None
    # If there are any, only these parallel regions are timed.
    regions: list[str] = field(default_factory=list, kw_only=True)

    @property
    def good(self) -> list[Run]:
        return [run for run in self.runs if run.usable]

    @property
    def command_text(self) -> str:
        return printable(shlex.join(self.command))

    @property
    def unchecked(self) -> bool:
        return any(run.status == "unchecked" for run in self.runs)

    @property
    def incomplete(self) -> bool:
        return len(self.good) < len(self.runs)

    @property
    def oversubscribed(self) -> bool:
        return any(run.oversubscribed for run in self.good)

    @property
    def projected(self) -> bool:
        return any(run.projected for run in self.good)

    @property
    def additions(self) -> list[str]:
        """What its runs added to the published protocol that they name."""
        found = (x for run in self.good for x in additions_to_published(settings_of(run.config)))
        return list(dict.fromkeys(found))

    @property
    def mixes_clocks(self) -> bool:
        """Whether its speedup is a measured time over a projected one."""
        return bool(
            self.projected and self.baseline and not self.baseline.projected and self.speedup()
        )

    @property
    def workers(self) -> int:
        return self.good[0].workers

    @property
    def sizes(self) -> list[int]:
        return sorted({size for run in self.good for size in run.sizes})

    @property
    def accounts(self) -> list[str]:
        """The time accounts that its runs have."""
        names = dict.fromkeys(name for run in self.good for name in run.metrics)
        return [name.removeprefix("time_") for name in names if name.startswith("time_")]

    def causes(self) -> list[Cause]:
        """With their mean seconds over the repeats, the costliest first."""
        merged: dict[tuple[str, str], Cause] = {}
        for cause in (cause for run in self.good for cause in run.causes):
            known = merged.get((cause.kind, cause.where), replace(cause, seconds=0))
            seconds = known.seconds + cause.seconds / len(self.good)
            merged[cause.kind, cause.where] = replace(known, seconds=seconds)
        return sorted(merged.values(), key=lambda cause: -cause.seconds)

    def setting(self, name: str) -> str:
        """Its value, also where the sweep left it to its default."""
        used = settings_of(self.good[0].config) if self.good else {}
        return self.settings.get(name) or used.get(name) or "default"

    def path_causes(self, kind: str) -> list[tuple[str, float]]:
        """Names with their mean seconds on the critical path, the largest first."""
        names = dict.fromkeys(name for run in self.good for name in run.path_causes[kind])
        means = {x: fmean(run.path_causes[kind].get(x, 0) for run in self.good) for x in names}
        return sorted(means.items(), key=lambda cause: -cause[1])

    def values(self, metric: str, size: int | None = None) -> list[float]:
        found = (run.metrics if size is None else run.sizes.get(size, {}) for run in self.good)
        return [measured[metric] for measured in found if metric in measured]

    def mean(self, metric: str, size: int | None = None) -> float | None:
        values = self.values(metric, size)
        return fmean(values) if values else None

    def sequential_seconds(self) -> float | None:
        """The baseline's mean time, if it and this sample ran the workers that they were given.

        Under a projection, a measured baseline is scaled to the modelled processor's speed.
        """
        if self.baseline is None or not self.good or not self.baseline.good:
            return None
        for run in self.good + self.baseline.good:
            if run.workers != run.config["nodes"] * run.config["threads"]:
                return None
        seconds, ours = fmean(self.baseline.values("roi_seconds")), self.good[0]
        if not self.baseline.projected:
            return seconds / ours.cpu_speed
        return (
            seconds
            if ours.projected and ours.cpu_speed == self.baseline.good[0].cpu_speed
            else None
        )

    def speedup(self) -> float | None:
        sequential, seconds = self.sequential_seconds(), self.mean("roi_seconds")
        return sequential / seconds if sequential and seconds else None


@dataclass
class Results:
    title: str
    origin: str
    samples: list[Sample]
    retries: int = 0
    unread: list[str] = field(default_factory=list)  # why, for each file that is in no sample

    def left_out(self) -> list[tuple[Sample, Run]]:
        return [(sample, run) for sample in self.samples for run in sample.runs if not run.usable]

    def cautions(self) -> list[str]:
        """What a reader must know before using the numbers."""
        count = Counter(run.status for sample in self.samples for run in sample.runs)
        odd = sum(bool(s.good and s.baseline and not s.speedup()) for s in self.samples)
        mixed = sum(sample.mixes_clocks for sample in self.samples)
        extended = [sample.additions for sample in self.samples if sample.additions]
        added = ", ".join(dict.fromkeys(name for names in extended for name in names))
        narrow = sum(bool(sample.regions) for sample in self.samples)
        notes = [
            (narrow, "point", f"timed in chosen regions only. {WHOLE_PART_NOTE}"),
            (len(self.unread), "file", "not readable: left out."),
            (count["failed"], "run", "failed: left out."),
            (count["unverified"], "run", "not verified: left out."),
            (count["missing"], "run", "not done yet: the sweep is unfinished."),
            (count["unchecked"], "run", "used although the result was not checked."),
            (self.retries, "earlier attempt", "failed, and then tried again: see retried/."),
            (odd, "point", "without a speedup: no good baseline run, or other workers than set."),
            (len(extended), "point", f"of hlrc or of named stages, with additions: {added}."),
            (mixed, "projected speedup", "over a measured baseline, divided by cpu-speed."),
        ]
        damage = self.unread + [run.reason for _, run in self.left_out() if run.damaged]
        counts = [f"{counted(number, noun)} {text}" for number, noun, text in notes if number]
        return counts + damage[:MOST_DAMAGE_SHOWN]

    def experiments(self) -> dict[str, list[Sample]]:
        found: dict[str, list[Sample]] = {}
        for sample in self.samples:
            if sample.experiment:
                found.setdefault(sample.experiment, []).append(sample)
        return found


def by_command(samples: Sequence[Sample]) -> list[list[Sample]]:
    groups: dict[str, list[Sample]] = {}
    for sample in samples:
        groups.setdefault(sample.command_text, []).append(sample)
    return list(groups.values())


def largest_clusters(samples: Sequence[Sample]) -> list[Sample]:
    """For each command, its good samples with the most nodes."""
    largest: list[Sample] = []
    for group in by_command([sample for sample in samples if sample.good]):
        most = max(sample.good[0].config["nodes"] for sample in group)
        largest += [sample for sample in group if sample.good[0].config["nodes"] == most]
    return largest


def read_inputs(paths: Sequence[Path]) -> list[Results]:
    """Each sweep by itself, then all single files together."""
    found: list[Results] = []
    files: list[Path] = []
    for path in paths:
        if path.name == MANIFEST or (path / MANIFEST).exists():
            found.append(read_sweep(path if path.is_dir() else path.parent))
        elif not path.is_dir():
            files.append(path)
        elif inside := sorted(path.glob("*.json")):
            files += inside
        else:
            raise Refusal(f"{path}: holds neither a sweep nor statistics files (*.json)")
    return found + ([_read_files(files)] if files else [])


def read_sweep(path: Path) -> Results:
    folder = Folder.open(path)
    samples = {
        p.name: Sample(p.experiment, p.command, p.settings, [], regions=p.regions)
        for p in folder.points
    }
    for point in folder.points:
        samples[point.name].baseline = samples.get(point.baseline or "")
    for slot in folder.slots():
        sample, run = samples[slot.point.name], read_run(slot)
        if run.usable and sample.good and _shape(run) != _shape(sample.good[0]):
            cause = f"{slot.file('json')}: its nodes or its clock differ from an earlier repeat's"
            run = Run(run.name, "failed", cause, run.repeat, damaged=True)
        sample.runs.append(run)
    return Results(folder.title, str(path), list(samples.values()), folder.retries())


def _shape(run: Run) -> tuple[object, ...]:
    """What the repeats of a point must share."""
    return run.config["nodes"], run.projected, run.cpu_speed


def read_run(slot: Slot) -> Run:
    try:
        run = _read_finished(slot)
    except (Refusal, OSError) as error:
        run = Run(slot.name, "failed", str(error), damaged=True)
    run.repeat = slot.repeat
    return run


def _read_finished(slot: Slot) -> Run:
    status = slot.exit_status()
    if status is None:
        return Run(slot.name, "missing", "not run yet")
    if status != 0 and not slot.file("json").exists():
        return Run(slot.name, "failed", f"exit status {status}{_last_words(slot)}")
    must_verify = slot.point.verify and not slot.point.compares_output
    run = _judge(slot.name, slot.file("json"), must_verify, slot.point.regions)
    if status != 0:
        reason = run.reason or f"exit status {status}"
        return Run(run.name, "failed", reason + _last_words(slot, reason), config=run.config)
    if run.usable and is_netbench(slot.point.command):
        run.sizes = _read_sizes(slot.file("out"))
    return _compared(run, slot) if run.usable and slot.point.compares_output else run


def _compared(run: Run, slot: Slot) -> Run:
    """The baseline's first run sets the standard, also for the baseline's other repeats."""
    standard = slot.baseline or replace(slot, repeat=1)
    if missing := outputs.missing_output(slot):
        return Run(run.name, "failed", missing, config=run.config)
    if standard.name != slot.name and not read_run(standard).usable:
        reason = f"there is no output to compare with, as the baseline's run {standard.name} is bad"
        return Run(run.name, "unverified", reason, config=run.config)
    if difference := outputs.difference(slot, standard):
        return Run(run.name, "failed", difference, config=run.config)
    return replace(run, status="verified")


def _last_words(slot: Slot, known: str = "\0") -> str:
    with open(slot.file("err"), "rb") as file:
        file.seek(max(0, slot.file("err").stat().st_size - 4096))
        lines = file.read().decode(errors="replace").splitlines()
    news = [line.strip() for line in lines if line.strip() and known not in line]
    return f" ({news[-1][:300]})" if news else ""


def _read_sizes(path: Path) -> dict[int, Metrics]:
    try:
        lines = [json.loads(x) for x in read_text(path, MOST_JSON_BYTES).splitlines() if x.strip()]
        sizes = {int(line["bytes"]): metrics.numbers(line) for line in lines}
        if not sizes or len(sizes) < len(lines) or not all(0 < size < 1 << 60 for size in sizes):
            raise ValueError("expected one line for each size")
        for size, figures in sizes.items():
            positive = (figures["mb_per_s"], figures.get("latency_us", 1))
            if (
                min(positive) < 1e-12
                or not 0 <= min(figures.values()) <= max(figures.values()) < 1e30
            ):
                raise ValueError(f"a figure for {size} bytes is out of range")
    except (*DAMAGE, RecursionError) as error:
        raise Refusal(f"{path}: not netbench's figures: {_cause(error)}") from None
    return sizes


def _judge(name: str, path: Path, must_verify: bool, timed: Sequence[str] = ()) -> Run:
    stats = read_json(path)
    if "schema" not in stats:
        raise Refusal(f"{path}: not a statistics file of `edgedsm run --stats`")
    if stats["schema"] != SCHEMA:
        raise Refusal(f"{path}: has schema {stats['schema']!r}, but this EdgeDSM reads {SCHEMA}")
    schemas.require("any run", stats, path)
    config = stats["config"]
    if stats["failed"] or stats["verified"] is False:
        return Run(name, "failed", stats.get("failure") or "its check failed", config=config)
    if (stats.get("roi_seconds") or 0) < 1e-12:
        return Run(name, "failed", "the program reported no timed part", config=config)
    if must_verify and stats["verified"] is not True:
        reason = (
            "the program did not check its result; verify-lines or verify-files compares it "
            "with the baseline's, and verify = false accepts that"
        )
        return Run(name, "unverified", reason, config=config)
    schemas.require("good run", stats, path)
    if metrics.is_projected(stats):
        schemas.require("virtual run", stats, path)
    try:
        run = _good_run(name, stats)
    except DAMAGE as error:
        raise Refusal(f"{path}: damaged: {_cause(error)}") from None
    return _in_regions(run, stats, timed) if timed else run


def _in_regions(run: Run, stats: Json, names: Sequence[str]) -> Run:
    try:
        run.metrics = regions.narrowed(
            run.metrics, regions.chosen_regions(stats, names), run.workers
        )
    except Refusal as error:
        return Run(run.name, "failed", str(error), config=run.config)
    if run.metrics["roi_seconds"] < 1e-12:
        return Run(run.name, "failed", "the chosen regions took no time", config=run.config)
    return run


def _cause(error: BaseException) -> str:
    return f"it lacks {error}" if isinstance(error, KeyError) else str(error)


def _good_run(name: str, stats: Json) -> Run:
    config = stats["config"]
    if not len(stats["nodes"]) == len(config["hosts"]) == config["nodes"]:
        raise ValueError("nodes and config.hosts do not have an entry for each of config.nodes")
    if config.get("virtual_time") is True and not metrics.is_projected(stats):
        raise ValueError("config.virtual_time is set, but clock is not virtual")
    if not sum(metrics.workers_of(stats)):
        raise ValueError("no node has a worker")
    return Run(
        name,
        "verified" if stats["verified"] is True else "unchecked",
        config=config,
        machine=_machine(config, metrics.is_projected(stats)),
        workers=sum(metrics.workers_of(stats)),
        oversubscribed=metrics.is_oversubscribed(stats),
        metrics=metrics.metrics_of(stats),
        matrix=metrics.traffic_matrix(stats),
        latency={kind: metrics.latency_histogram(stats, kind) for kind in ("miss", "lock")},
        virtual_time=stats["virtual_time"] if metrics.is_projected(stats) else None,
        path_causes={kind: metrics.path_causes(stats, kind) for kind in metrics.PATH_KINDS},
        causes=[
            Cause(x["kind"], x.get("where") or "", x.get("advice") or "", x["seconds"])
            for x in stats.get("causes") or []
        ],
    )


def _machine(config: Json, projected: bool) -> str:
    hosts = list(dict.fromkeys(config["hosts"]))
    if len(hosts) > 1:
        cores = counted(config["cpus"], "core")
        place = f"{len(hosts)} hosts ({hosts[0]} to {hosts[-1]}, taken to have {cores} each)"
    else:
        place = f"one machine ({hosts[0]}, {counted(config['cpus'], 'core')})"
        if not (config["native"] or projected) and len(config["hosts"]) > 1:
            place += ", virtual links"
    return printable(f"{place}, {config['kernel']}, EdgeDSM {config['version']}")


def settings_of(config: Json) -> dict[str, str]:
    """Every setting of a run, spelt as on the command line."""
    settings = {k: v for k, v in config.items() if k not in NOT_SETTINGS | NO_EFFECT}
    settings |= {name: bool(settings[name]) for name in OUTPUTS if name in settings}
    # Runs with a reference are alike, whichever file holds it.
    if settings.get("reference") not in (None, "none"):
        settings["reference"] = ""
    settings |= config.get("protocol_settings") or {}
    return {
        name.replace("_", "-"): ("off", "on")[value] if isinstance(value, bool) else str(value)
        for name, value in settings.items()
        if value is not None
    }


def _read_files(files: list[Path]) -> Results:
    """Files that agree in command, settings and machine are repeats of one sample."""
    if len(files) > MOST_RUNS:
        raise Refusal(f"{len(files)} statistics files; the limit is {MOST_RUNS}")
    samples: dict[str, Sample] = {}
    seen: dict[int, Path] = {}
    unread = []
    for path in files:
        try:
            run = _judge(str(path), path, must_verify=False)
        except Refusal as error:
            unread.append(str(error))
            continue
        if (first := seen.setdefault(hash(path.read_bytes()), path)) is not path:
            raise Refusal(f"{first} and {path} are the same run, which would count twice")
        command = [run.config["program"], *(x for x in run.config["arguments"] if x != "--verify")]
        settings = settings_of(run.config) | platform_of(run.config)
        settings |= {"virtual-time": "on"} if run.projected else {}
        key = json.dumps([command, settings], sort_keys=True)
        sample = samples.setdefault(key, Sample("runs", command, settings, []))
        run.repeat = len(sample.runs) + 1
        sample.runs.append(run)
    if not samples:
        raise Refusal(unread[0])
    # Runs that differ in the protocol alone do not also differ in each of its defaults.
    chosen = {name for sample in samples.values() for name in without_implied(sample.settings)}
    for sample in samples.values():
        sample.settings = {k: v for k, v in sample.settings.items() if k in chosen}
    for sample in samples.values():
        baselines = [other for other in samples.values() if _is_baseline(other, sample)]
        sample.baseline = baselines[0] if len(baselines) == 1 else None
    origin = str(files[0]) + (f" and {len(files) - 1} more" if len(files) > 1 else "")
    return Results("Single runs", origin, list(samples.values()), unread=unread)


def platform_of(config: Json) -> dict[str, str]:
    facts = {name: str(config.get(name)) for name in ("version", "kernel", "cpus")}
    return facts | {"hosts": ",".join(dict.fromkeys(map(str, config.get("hosts", []))))}


def _is_baseline(candidate: Sample, sample: Sample) -> bool:
    return (
        candidate.command == sample.command
        and (candidate.settings.get("native"), candidate.settings.get("threads")) == ("on", "1")
        and not fixes_workers(sample.command)
        and all(candidate.settings[k] == sample.settings[k] for k in ("version", "kernel", "cpus"))
        and candidate.settings["hosts"] in sample.settings["hosts"].split(",")
    )
