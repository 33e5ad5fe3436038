"""Reads sweeps and statistics files, and decides which runs may enter a figure or a ratio."""

import json
import math
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from . import metrics
from .common import MOST_JSON_BYTES, Json, Refusal, counted, printable, read_json, read_text
from .folder import MANIFEST, Folder, Slot
from .metrics import Metrics
from .plan import MOST_RUNS, fixes_workers, is_netbench

SCHEMA = 1
# Entries of a file's `config` that are not settings, or cannot change a result.
NOT_SETTINGS = {"program", "arguments", "version", "hosts", "kernel", "cpus", "protocol_settings"}
NO_EFFECT = {"stats", "quiet", "timeout"}
OUTPUTS = ("pcap", "trace")
DAMAGE = (KeyError, TypeError, ValueError, AttributeError, IndexError, ZeroDivisionError)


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
    def workers(self) -> int:
        return self.good[0].workers

    @property
    def sizes(self) -> list[int]:
        return sorted({size for run in self.good for size in run.sizes})

    def values(self, metric: str, size: int | None = None) -> list[float]:
        found = (run.metrics if size is None else run.sizes.get(size, {}) for run in self.good)
        return [measured[metric] for measured in found if metric in measured]

    def mean(self, metric: str, size: int | None = None) -> float | None:
        values = self.values(metric, size)
        return fmean(values) if values else None

    def sequential_seconds(self) -> float | None:
        """The baseline's mean time, if it and this sample ran the workers that they were given."""
        if self.baseline is None or not self.good:
            return None
        for run in self.good + self.baseline.good:
            if run.workers != run.config["nodes"] * run.config["threads"]:
                return None
        return self.baseline.mean("roi_seconds")

    def speedup(self) -> float | None:
        sequential, seconds = self.sequential_seconds(), self.mean("roi_seconds")
        return sequential / seconds if sequential and seconds else None


@dataclass
class Results:
    title: str
    origin: str
    samples: list[Sample]
    retries: int = 0

    def left_out(self) -> list[tuple[Sample, Run]]:
        return [(sample, run) for sample in self.samples for run in sample.runs if not run.usable]

    def cautions(self) -> list[str]:
        """What a reader must know before using the numbers."""
        count = Counter(run.status for sample in self.samples for run in sample.runs)
        odd = sum(bool(s.good and s.baseline and not s.speedup()) for s in self.samples)
        notes = [
            (count["failed"], "run", "failed: left out."),
            (count["unverified"], "run", "not verified: left out."),
            (count["missing"], "run", "not done yet: the sweep is unfinished."),
            (count["unchecked"], "run", "used although the result was not checked."),
            (self.retries, "earlier attempt", "failed, and then tried again: see retried/."),
            (odd, "point", "without a speedup: no good baseline run, or other workers than set."),
        ]
        return [f"{counted(number, noun)} {text}" for number, noun, text in notes if number]

    def experiments(self) -> dict[str, list[Sample]]:
        found: dict[str, list[Sample]] = {}
        for sample in self.samples:
            if sample.experiment:
                found.setdefault(sample.experiment, []).append(sample)
        return found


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
    samples = {p.name: Sample(p.experiment, p.command, p.settings, []) for p in folder.points}
    for point in folder.points:
        samples[point.name].baseline = samples.get(point.baseline or "")
    for slot in folder.slots():
        samples[slot.point.name].runs.append(read_run(slot))
    return Results(folder.title, str(path), list(samples.values()), folder.retries())


def read_run(slot: Slot) -> Run:
    try:
        run = _read_finished(slot)
    except (Refusal, OSError) as error:
        run = Run(slot.name, "failed", str(error))
    run.repeat = slot.repeat
    return run


def _read_finished(slot: Slot) -> Run:
    status = slot.exit_status()
    if status is None:
        return Run(slot.name, "missing", "not run yet")
    if status != 0 and not slot.file("json").exists():
        return Run(slot.name, "failed", f"exit status {status}{_last_words(slot)}")
    run = _judge(slot.name, slot.file("json"), slot.point.verify)
    if status != 0:
        reason = run.reason or f"exit status {status}"
        return Run(run.name, "failed", reason + _last_words(slot, reason), config=run.config)
    if run.usable and is_netbench(slot.point.command):
        run.sizes = _read_sizes(slot.file("out"))
    return run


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
        if not sizes or len(sizes) < len(lines) or not all(x["mb_per_s"] > 0 for x in lines):
            raise ValueError("expected one line for each size, with a rate above 0")
    except DAMAGE as error:
        raise Refusal(f"{path}: not netbench's figures ({error})") from None
    return sizes


def _judge(name: str, path: Path, must_verify: bool) -> Run:
    stats = read_json(path)
    if "schema" not in stats:
        raise Refusal(f"{path}: not a statistics file of `edgedsm run --stats`")
    if stats["schema"] != SCHEMA:
        raise Refusal(f"{path}: has schema {stats['schema']!r}, but this EdgeDSM reads {SCHEMA}")
    try:
        config = stats["config"]
        shlex.join([config["program"], *config["arguments"]])
        if stats["failed"] or stats["verified"] is False:
            return Run(name, "failed", str(stats["failure"] or "its check failed"), config=config)
        seconds = stats["roi_seconds"]
        if seconds is None or not 0 < seconds < math.inf:
            return Run(name, "failed", "the program reported no timed part", config=config)
        if must_verify and stats["verified"] is not True:
            reason = "the program did not check its result; verify = false accepts that"
            return Run(name, "unverified", reason, config=config)
        return Run(
            name,
            "verified" if stats["verified"] is True else "unchecked",
            config=config,
            machine=_machine(config),
            workers=sum(metrics.workers_of(stats)),
            oversubscribed=metrics.is_oversubscribed(stats),
            metrics=metrics.metrics_of(stats),
            matrix=metrics.traffic_matrix(stats),
            latency={kind: metrics.latency_histogram(stats, kind) for kind in ("miss", "lock")},
        )
    except DAMAGE as error:
        raise Refusal(f"{path}: damaged ({type(error).__name__}: {error})") from None


def _machine(config: Json) -> str:
    hosts = list(dict.fromkeys(config["hosts"]))
    if len(hosts) > 1:
        cores = counted(config["cpus"], "core")
        place = f"{len(hosts)} hosts ({hosts[0]} to {hosts[-1]}, taken to have {cores} each)"
    else:
        place = f"one machine ({hosts[0]}, {counted(config['cpus'], 'core')})"
        if not config["native"] and len(config["hosts"]) > 1:
            place += ", virtual links"
    return printable(f"{place}, {config['kernel']}, EdgeDSM {config['version']}")


def settings_of(config: Json) -> dict[str, str]:
    """Every setting of a run, spelt as on the command line."""
    settings = {k: v for k, v in config.items() if k not in NOT_SETTINGS | NO_EFFECT}
    settings |= {name: bool(settings[name]) for name in OUTPUTS if name in settings}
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
    for path in files:
        run = _judge(str(path), path, must_verify=False)
        if (first := seen.setdefault(hash(path.read_bytes()), path)) is not path:
            raise Refusal(f"{first} and {path} are the same run, which would count twice")
        command = [run.config["program"], *(x for x in run.config["arguments"] if x != "--verify")]
        settings = settings_of(run.config) | platform_of(run.config)
        key = json.dumps([command, settings], sort_keys=True)
        sample = samples.setdefault(key, Sample("runs", command, settings, []))
        run.repeat = len(sample.runs) + 1
        sample.runs.append(run)
    for sample in samples.values():
        baselines = [other for other in samples.values() if _is_baseline(other, sample)]
        sample.baseline = baselines[0] if len(baselines) == 1 else None
    origin = str(files[0]) + (f" and {len(files) - 1} more" if len(files) > 1 else "")
    return Results("Single runs", origin, list(samples.values()))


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
