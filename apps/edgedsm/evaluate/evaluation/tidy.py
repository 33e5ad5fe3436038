"""A sweep as one CSV table: a row for each run, or for each size of a netbench run."""

import csv
import io

from .common import Json, printable
from .results import Results, Run, Sample, settings_of


def as_csv(results: Results) -> str:
    rows = [row for s in results.samples for run in s.runs for row in _rows(s, run)]
    # Each part's columns stay together, whichever row first has them.
    columns = dict.fromkeys(name for part in range(3) for row in rows for name in row[part])
    text = io.StringIO()
    writer = csv.DictWriter(text, list(columns), lineterminator="\n")
    writer.writeheader()
    for identity, settings, measured in rows:
        writer.writerow({k: _cell(v) for k, v in (settings | measured | identity).items()})
    return text.getvalue()


def _rows(sample: Sample, run: Run) -> list[tuple[Json, Json, Json]]:
    identity = {
        "run": run.name,
        "experiment": sample.experiment,
        "baseline": not sample.experiment,
        "program": sample.command[0],
        "command": sample.command_text,
        "repeat": run.repeat,
        "status": run.status,
        "reason": run.reason,
    }
    given = sample.settings | settings_of(run.config)
    settings = {name.replace("-", "_"): value for name, value in given.items()}
    if not run.usable:
        return [(identity, settings, {})]
    load = {"workers": run.workers, "cores": run.config["cpus"]}
    load["oversubscribed"] = run.oversubscribed
    if run.sizes:
        return [(identity, settings, load | figures) for figures in run.sizes.values()]
    sequential = sample.sequential_seconds()
    speedup = sequential / run.metrics["roi_seconds"] if sequential else None
    return [(identity, settings, load | {"speedup": speedup} | run.metrics)]


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
