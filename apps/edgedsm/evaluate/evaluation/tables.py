"""The tables of an experiment, as text that the page and the paper's files both set."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from . import labels
from .common import in_bytes, rounded
from .look import PAGE, Look
from .metrics import PATH_KINDS, PATH_PARTS
from .results import Sample, largest_clusters

MOST_CAUSES = 3


@dataclass(frozen=True)
class Table:
    kind: str
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str
    text_columns: int = 1  # the others hold numbers


def _names(samples: Sequence[Sample], look: Look) -> dict[Sample, str]:
    return dict(zip(samples, map(look.name, labels.row_labels(samples)), strict=True))


def leading_tables(samples: Sequence[Sample], look: Look = PAGE) -> list[Table]:
    """What a reader should see before the figures: why the runs were slow, if they say so."""
    names = _names(samples, look)
    shown = [sample for sample in largest_clusters(samples) if sample.causes()]
    table = Table(
        "slow",
        "Why it is slow, for each program's largest cluster",
        ["", "cause", "where", "advice", "seconds", "share %"],
        [row for sample in shown for row in _advice_rows(sample, names[sample])],
        _legend(*shown),
        text_columns=4,
    )
    return [table] if shown else []


def _advice_rows(sample: Sample, name: str) -> list[list[str]]:
    whole = sample.mean("whole_roi_seconds") or fmean(sample.values("roi_seconds"))
    return [
        [
            _marked(name, sample),
            x.kind,
            x.where,
            x.advice,
            number(x.seconds),
            f"{100 * x.seconds / whole:.0f}",
        ]
        for x in sample.causes()[:MOST_CAUSES]
    ]


def tables(samples: Sequence[Sample], look: Look = PAGE) -> list[Table]:
    names = _names(samples, look)
    programs = [sample for sample in samples if not sample.sizes]
    sized = [sample for sample in samples if sample.sizes]
    traced = [sample for sample in samples if sample.mean("path_seconds")]
    found = [
        Table(
            "times",
            "Times and speedups",
            ["", "workers", "good runs", "seconds", "least", "most", "baseline", "speedup"],
            [_program_row(sample, names[sample]) for sample in programs],
            ". ".join([_legend(*programs, *(s.baseline for s in programs)), *_mixed(programs)]),
        ),
        Table(
            "sizes",
            "Rates and latencies",
            ["", "bytes", "good runs", "MB/s", "least", "most", "latency µs", "issue µs"],
            [_size_row(sample, names[sample], size) for sample in sized for size in sample.sizes],
            _legend(*sized),
        ),
        Table(
            "shares",
            "The critical path",
            ["", "seconds", *(f"{part} %" for part in PATH_PARTS)],
            [_path_row(sample, names[sample]) for sample in traced],
            _legend(*traced),
        ),
        Table(
            "blame",
            "What costs most on the critical path, for each program's largest cluster",
            ["", "kind", "name", "seconds", "% of the path"],
            [row for s in largest_clusters(traced) for row in _cause_rows(s, names[s])],
            _legend(*traced),
            text_columns=3,
        ),
    ]
    return [table for table in found if table.rows]


def path_shares(sample: Sample) -> list[str]:
    """In percent, for each of `PATH_PARTS`."""
    return [_share(sample.mean(f"path_{part}"), sample) for part in PATH_PARTS]


def number(value: float | None) -> str:
    return "–" if value is None else rounded(value)


def _share(seconds: float | None, sample: Sample) -> str:
    whole = sample.mean("path_seconds")
    return f"{100 * seconds / whole:.1f}" if whole and seconds is not None else "–"


def _legend(*samples: Sample | None) -> str:
    return labels.legend(labels.marks(*samples))


def _mixed(samples: Sequence[Sample]) -> list[str]:
    return [labels.MIXED_CLOCKS] * any(sample.mixes_clocks for sample in samples)


def _marked(name: str, *samples: Sample | None) -> str:
    return f"{name} {labels.marks(*samples)}".strip()


def _spread(sample: Sample, metric: str, size: int | None = None) -> list[str]:
    values = sample.values(metric, size)
    ends = (sample.mean(metric, size), min(values, default=None), max(values, default=None))
    return [f"{len(sample.good)} of {len(sample.runs)}", *map(number, ends)]


def _program_row(sample: Sample, name: str) -> list[str]:
    return [
        _marked(name, sample, sample.baseline),
        str(sample.workers) if sample.good else "–",
        *_spread(sample, "roi_seconds"),
        number(sample.sequential_seconds()),
        number(sample.speedup()),
    ]


def _size_row(sample: Sample, name: str, size: int) -> list[str]:
    return [
        _marked(name, sample),
        in_bytes(size),
        *_spread(sample, "mb_per_s", size),
        number(sample.mean("latency_us", size)),
        number(sample.mean("overhead_us", size)),
    ]


def _path_row(sample: Sample, name: str) -> list[str]:
    return [_marked(name, sample), number(sample.mean("path_seconds")), *path_shares(sample)]


def _cause_rows(sample: Sample, name: str) -> list[list[str]]:
    return [
        [_marked(name, sample), kind, cause, number(seconds), _share(seconds, sample)]
        for kind in PATH_KINDS
        for cause, seconds in sample.path_causes(kind)[:MOST_CAUSES]
    ]
