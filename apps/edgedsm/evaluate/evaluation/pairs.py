"""Decides which sample of one side is compared with which of the other."""

import json
from dataclasses import dataclass

from . import labels
from .common import Refusal
from .results import Results, Sample, platform_of, settings_of


@dataclass
class Pairing:
    pairs: dict[str, tuple[Sample, Sample]]  # by a label
    only_in_a: list[str]
    only_in_b: list[str]
    # What differs between the two samples of some pair: A's values, and B's.
    differences: dict[str, tuple[list[str], list[str]]]


def pair(a: Results, b: Results) -> Pairing:
    """Samples pair when they agree in all that varies within a side.

    What is constant within each side is the subject of the comparison, and may differ.
    """
    sides = [[sample for sample in side.samples if sample.experiment] for side in (a, b)]
    by_experiment = any(len({sample.experiment for sample in side}) > 1 for side in sides)
    by_command = any(len({sample.command_text for sample in side}) > 1 for side in sides)
    axes: dict[str, dict[str, None]] = {}
    for results in (a, b):
        for name, samples in results.experiments().items():
            axes.setdefault(name * by_experiment, {}).update(dict.fromkeys(labels.varying(samples)))
    all_axes = {name for names in axes.values() for name in names}

    def label(sample: Sample) -> str:
        if not sample.experiment:
            kind = "native baseline" if "native" in sample.settings else "one-node baseline"
            speed = [name for name in ("cpu-speed", "machine") if name in sample.settings]
            parts = [sample.command_text * by_command, kind]
            parts.append(labels.settings_label(sample, (x for x in speed if x in all_axes)))
            return ", ".join(filter(None, parts))
        experiment = sample.experiment * by_experiment
        settings = labels.settings_label(sample, axes[experiment])
        parts = [experiment, sample.command_text * by_command, settings]
        return ", ".join(filter(None, parts))

    def labelled(results: Results) -> dict[str, Sample]:
        found: dict[str, Sample] = {}
        for sample in results.samples:
            name = label(sample)
            while name in found:  # a baseline with a check, and one without
                name += " again"
            found[name] = sample
        return found

    left, right = labelled(a), labelled(b)
    pairs = {name: (left[name], right[name]) for name in left if name in right}
    if not any(first.experiment for first, _ in pairs.values()):
        examples = [label(side[0]) or side[0].command_text for side in sides]
        raise Refusal(f"no point is in both: A has '{examples[0]}', and B has '{examples[1]}'")
    return Pairing(
        pairs,
        [name for name in left if name not in right],
        [name for name in right if name not in left],
        _differences(list(pairs.values())),
    )


def _facts(sample: Sample) -> dict[str, str]:
    run = sample.good[0]
    facts = {"command": sample.command_text, "clock": "virtual" if run.projected else "real"}
    if costs := (run.virtual_time or {}).get("machine"):
        facts["modelled costs"] = json.dumps(costs, sort_keys=True)
    return facts | settings_of(run.config) | platform_of(run.config)


def _differences(pairs: list[tuple[Sample, Sample]]) -> dict[str, tuple[list[str], list[str]]]:
    found: dict[str, tuple[list[str], list[str]]] = {}
    for first, second in pairs:
        if not (first.good and second.good):
            continue
        a, b = _facts(first), _facts(second)
        if a["clock"] != b["clock"]:
            for facts in (a, b):
                facts.pop("modelled costs", None)
        for name in a | b:
            if a.get(name) != b.get(name):
                for values, facts in zip(found.setdefault(name, ([], [])), (a, b), strict=True):
                    if (value := facts.get(name) or "none") not in values:
                        values.append(value)
    return found
