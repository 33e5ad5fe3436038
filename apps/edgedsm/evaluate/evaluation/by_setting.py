"""`edgedsm compare DIR --by SETTING`: the ratios between one setting's values within a sweep."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from . import labels
from .common import Json, Refusal, counted, printable, rounded, suggestion
from .compare import UNITS, compared_point, interval_text, measure_name, measures, obstacle
from .ratio import CONFIDENCE, geometric_mean
from .results import Results, Sample, read_inputs


def compare_by(path: Path, setting: str, base: str | None, as_json: bool) -> int:
    result = comparison_by(read_inputs([path])[0], setting, base)
    print(json.dumps(result, indent=1) if as_json else "\n".join(map(printable, _lines(result))))
    return 0


def comparison_by(results: Results, setting: str, base: str | None) -> Json:
    samples = [sample for sample in results.samples if sample.experiment]
    varying = labels.varying(samples)
    if setting not in varying:
        known = f"; they differ in {', '.join(varying)}" if varying else ""
        cure = suggestion(setting, varying) or known
        raise Refusal(f"--by {setting}: the points of {results.origin} do not differ in it{cure}")
    groups = _groups(results, setting)
    values = list(dict.fromkeys(value for group in groups.values() for value in group))
    chosen = [value for value in values if value.lower() == (base or values[0]).lower()]
    if not chosen:
        raise Refusal(f"--base {base}: the values of {setting} are {', '.join(values)}")
    notes = results.cautions()
    others = [value for value in values if value != chosen[0]]
    blocks = [_block(groups, setting, chosen[0], value, notes) for value in others]
    if not any(block["points"] for block in blocks):
        raise Refusal(f"--by {setting}: no two good points differ in that alone")
    return {
        "origin": results.origin,
        "by": setting,
        "base": chosen[0],
        "confidence": CONFIDENCE,
        "values": [block for block in blocks if block["points"]],
        "notes": notes,
    }


def _groups(results: Results, setting: str) -> dict[str, dict[str, Sample]]:
    """By a label for all else, and then by the setting's value.

    If no experiment varies the setting by itself, then experiments are compared with each other.
    """
    experiments = results.experiments()
    parts = {name: own for name, own in experiments.items() if setting in labels.varying(own)}
    parts = parts or {"": [sample for own in experiments.values() for sample in own]}
    groups: dict[str, dict[str, Sample]] = {}
    for name, samples in parts.items():
        others = [other for other in labels.varying(samples) if other != setting]
        if setting == "virtual-time":  # these exist on one side only
            others = [other for other in others if other not in ("cores", "machine")]
        for sample in samples:
            words = [name * (len(parts) > 1), labels.command_label(sample, samples)]
            label = ", ".join(filter(None, [*words, labels.settings_label(sample, others)]))
            group = groups.setdefault(label, {})
            if group.setdefault(sample.setting(setting), sample) is not sample:
                raise Refusal(f"'{label}' is there twice with {setting}={sample.setting(setting)}")
    return groups


def _block(
    groups: dict[str, dict[str, Sample]], setting: str, base: str, value: str, notes: list[str]
) -> Json:
    pairs = {}
    for label, group in groups.items():
        if base in group and value in group:
            cause = obstacle(group[base], group[value], (base, value))
        else:
            cause = f"it has no {setting}={value if base in group else base}"
        if not cause:
            pairs[label] = (group[base], group[value])
        elif base in group or value in group:
            notes.append(f"Not compared: {label}: {cause}")
    if any(a.projected != b.projected for a, b in pairs.values()):
        notes.append(f"{base} and {value} differ in their clock: one is projected, one measured.")
    return {
        "value": value,
        "points": [compared_point(label, *pair) for label, pair in pairs.items()],
        "geometric_means": list(_means(list(pairs.values()))),
    }


def _means(pairs: Sequence[tuple[Sample, Sample]]) -> Iterator[Json]:
    for metric in UNITS:
        own = [(a, b, size) for a, b in pairs for name, size in measures(a, b) if name == metric]
        if own:
            mean = geometric_mean([(a.values(metric, n), b.values(metric, n)) for a, b, n in own])
            marks = labels.marks(*(sample for a, b, _ in own for sample in (a, b)))
            about = {"metric": metric, "count": len(own), "marks": marks}
            yield about | asdict(mean) | {"verdict": mean.verdict}


def _lines(result: Json) -> Iterator[str]:
    used = ""
    for block in result["values"]:
        rows = [["", "", result["base"], block["value"], "ratio", f"{CONFIDENCE:.0%} interval"]]
        for point in block["points"]:
            used += point["marks"]
            rows += [_cells(point["point"], point["marks"], ratio) for ratio in point["ratios"]]
        for mean in block["geometric_means"]:
            name = f"geometric mean of {counted(mean['count'], 'ratio')}"
            rows.append(_cells(name, mean["marks"], mean))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        yield f"{result['by']}: {block['value']} over {result['base']}"
        for row in rows:
            cells = [f"{row[at]:{'<<>>><'[at]}{width}}" for at, width in enumerate(widths)]
            yield f"  {'  '.join(cells)}".rstrip()
        yield ""
    yield from filter(None, [labels.legend(used), *result["notes"]])


def _cells(name: str, marks: str, ratio: Json) -> list[str]:
    numbers = [rounded(ratio[key]) for key in ("a", "b", "ratio")]
    return [f"{name} {marks}".strip(), measure_name(ratio), *numbers, interval_text(ratio)]
