"""A sweep as one CSV table: a row for each run, or for each size of a netbench run."""

import csv
import io
from collections.abc import Sequence

from .common import Json, printable
from .results import Results, Run, Sample, settings_of

# Settings whose names another column has.
COLUMNS = {"cores": "node_cores"}


def as_csv(results: Results) -> str:
    rows = [row for s in results.samples for run in s.runs for row in _rows(s, run)]
    # Each part's columns stay together, whichever row first has them.
    columns = dict.fromkeys(name for part in range(3) for row in rows for name in row[part])
    merged = [settings | measured | identity for identity, settings, measured in rows]
    return rows_as_csv(merged, list(columns))


def rows_as_csv(rows: Sequence[Json], columns: Sequence[str] = ()) -> str:
    columns = columns or list(dict.fromkeys(name for row in rows for name in row))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)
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
    settings = {COLUMNS.get(name, name.replace("-", "_")): value for name, value in given.items()}
    if not run.usable:
        return [(identity, settings, {})]
    load = {"workers": run.workers, "cores": run.config["cpus"]}
    load["oversubscribed"] = run.oversubscribed
    load["clock"] = _clock(run.projected)
    if run.sizes:
        return [(identity, settings, load | figures) for figures in run.sizes.values()]
    sequential = sample.sequential_seconds()
    speedup = sequential / run.metrics["roi_seconds"] if sequential else None
    if speedup and sample.baseline:
        load["baseline_clock"] = _clock(sample.baseline.projected)
    return [(identity, settings, load | {"speedup": speedup} | run.metrics)]


def _clock(projected: bool) -> str:
    return "virtual" if projected else "real"


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
