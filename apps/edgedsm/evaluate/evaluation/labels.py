"""Names for samples, with the marks that must stay with their numbers."""

from collections.abc import Collection, Iterable, Sequence

from .common import printable
from .paths import short_path
from .plan import is_netbench
from .results import Sample

OVERSUBSCRIBED = "*"
UNCHECKED = "†"
INCOMPLETE = "‡"
PROJECTED = "§"
EXTENDED = "¶"
MEANINGS = {
    PROJECTED: "projected in virtual time",
    OVERSUBSCRIBED: "more workers than cores",
    UNCHECKED: "result not checked",
    INCOMPLETE: "failed, unverified or missing runs left out",
    EXTENDED: "the published protocol with additions",
}
MIXED_CLOCKS = "The baseline of a projected speedup is measured, and divided by cpu-speed."
# The lab derives these from the links.
DERIVED = ("nics",)


def varying(samples: Sequence[Sample]) -> list[str]:
    """The settings in which the samples differ."""
    names = dict.fromkeys(name for sample in samples for name in sample.settings)
    differing = [name for name in names if len({s.settings.get(name) for s in samples}) > 1]
    return [name for name in differing if name not in DERIVED or "links" not in differing]


def settings_label(sample: Sample, names: Iterable[str], among: Sequence[Sample] = ()) -> str:
    """With `among`, paths are as short as still tells them from those of these samples."""

    def value(name: str) -> str:
        written = sample.settings.get(name) or "default"
        return short_path(written, (s.settings.get(name, "") for s in among)) if among else written

    return printable(", ".join(f"{name}={value(name)}" for name in names))


def short_command(sample: Sample, among: Sequence[Sample]) -> list[str]:
    words = {word for other in among for word in other.command}
    return [short_path(word, words) for word in sample.command]


def command_label(sample: Sample, among: Sequence[Sample]) -> str:
    """The command, less the arguments at its end that all the samples share."""
    commands = [other.command for other in among]
    kept = 2 if any(map(is_netbench, commands)) else 1  # netbench's mode is part of its name
    shared = 0
    while all(len(c) > shared + kept and c[~shared] == commands[0][~shared] for c in commands):
        shared += 1
    return printable(" ".join(short_command(sample, among)[: len(sample.command) - shared]))


def row_labels(samples: Sequence[Sample]) -> list[str]:
    names = varying(samples)
    parts = (
        (command_label(sample, samples), settings_label(sample, names, samples))
        for sample in samples
    )
    return [", ".join(filter(None, part)) for part in parts]


def marks(*samples: Sample | None) -> str:
    present = [sample for sample in samples if sample]
    return (
        PROJECTED * any(sample.projected for sample in present)
        + OVERSUBSCRIBED * any(sample.oversubscribed for sample in present)
        + UNCHECKED * any(sample.unchecked for sample in present)
        + INCOMPLETE * any(sample.incomplete for sample in present)
        + EXTENDED * any(sample.additions for sample in present)
    )


def legend(used: Collection[str]) -> str:
    return "   ".join(f"{mark} {meaning}" for mark, meaning in MEANINGS.items() if mark in used)


def machines(samples: Iterable[Sample]) -> list[str]:
    found = dict.fromkeys(run.machine for sample in samples for run in sample.good)
    # A native run's description is that of a run in the lab, less the links.
    return [m for m in found if all(m == o or m != o.replace(", virtual links", "") for o in found)]


def provenance(samples: Sequence[Sample]) -> list[str]:
    """Where the numbers come from: a sentence for each machine and clock, with no full stop."""
    measured = machines(sample for sample in samples if not sample.projected)
    projected = machines(sample for sample in samples if sample.projected)
    return [f"Measured on {m}" for m in measured] + [
        f"Projected from runs on {m}" for m in projected
    ]
