"""Figures with a panel for each sample: the traffic matrix and the latency histograms."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from . import labels
from .canvas import Axes, Canvas, Chart, pages, shape
from .common import Json
from .look import PAGE, Look
from .results import Sample, largest_clusters

WAITS = {"miss": "page misses", "lock": "lock waits"}


def distributions(samples: Sequence[Sample], look: Look = PAGE) -> Iterator[Chart]:
    """For each command, only its samples with the most nodes."""
    titles = dict(zip(samples, labels.row_labels(samples), strict=True))
    programs = largest_clusters([sample for sample in samples if not sample.sizes])
    largest = [sample for sample in programs if all(len(run.matrix) > 1 for run in sample.good)]
    busy = [sample for sample in largest if any(map(any, mean_matrix(sample)))]
    for page in pages(busy, look.most_panels):
        yield _matrices(page, titles, look)
    timed = [sample for sample in largest if any(histogram(sample, kind) for kind in WAITS)]
    for page in pages(timed, look.most_panels):
        yield _histograms(page, titles, look)


def mean_matrix(sample: Sample) -> list[list[float]]:
    """In 10^6 bytes."""
    repeats = [run.matrix for run in sample.good]
    nodes = range(len(repeats[0]))
    return [[fmean(m[sender][to] for m in repeats) / 1e6 for to in nodes] for sender in nodes]


def histogram(sample: Sample, kind: str) -> Counter[float]:
    """Of all repeats, without empty buckets."""
    return sum((run.latency[kind] for run in sample.good), Counter())


def _matrices(samples: Sequence[Sample], titles: dict[Sample, str], look: Look) -> Chart:
    rows, columns = shape(len(samples), look)
    columns = max(columns, min(3, look.most_columns))
    canvas = Canvas(
        (0.73 * look.width / columns + 0.5 - 0.3 * look.paper) * rows, samples, look=look
    )
    data: list[Json] = []
    for axes, sample in zip(canvas.grid(len(samples), columns), samples, strict=True):
        matrix = mean_matrix(sample)
        data += [
            {"point": titles[sample], "from": sender, "to": to, "megabytes": cell}
            | {"marks": labels.marks(sample)}
            for sender, row in enumerate(matrix)
            for to, cell in enumerate(row)
        ]
        edges = [node - 0.5 for node in range(len(matrix) + 1)]
        most = max(map(max, matrix)) or 1
        mesh = axes.pcolormesh(edges, edges, matrix, cmap="Greys", vmin=0, vmax=most)
        axes.invert_yaxis()
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(min(4, len(matrix)), integer=True))
        axes.set(xlabel="to node", ylabel="from node")
        axes.set_title(look.text(titles[sample], 0.85 / columns) + labels.marks(sample))
        canvas.figure.colorbar(mesh, ax=axes, label="MB", aspect=12, ticks=MaxNLocator(4))
    caption = "Payload from node to node in the timed part, for each program's largest cluster."
    return canvas.chart("matrix", "Traffic matrix", caption, data)


def _histograms(samples: Sequence[Sample], titles: dict[Sample, str], look: Look) -> Chart:
    rows, columns = shape(len(samples), look)
    keys = [(Patch(**_fill(at, look)), name) for at, name in enumerate(WAITS.values())]
    canvas = Canvas((1.4 if look.paper else 2.1) * rows + 0.1, samples, keys, look)
    for axes, sample in zip(canvas.grid(len(samples), columns), samples, strict=True):
        _draw_histograms(axes, sample, look)
        axes.set_title(look.text(titles[sample], 0.85 / columns) + labels.marks(sample))
    data = [
        {"point": titles[sample], "kind": kind, "upper_us": bound, "count": count}
        | {"marks": labels.marks(sample)}
        for sample in samples
        for kind in WAITS
        for bound, count in sorted(histogram(sample, kind).items())
    ]
    caption = (
        "How long misses and lock waits took, over all nodes and repeats, for each program's "
        "largest cluster. Each kind adds up to 100%."
    )
    return canvas.chart("waits", "Latency of misses and locks", caption, data)


def _fill(number: int, look: Look) -> dict[str, Any]:
    """The two kinds overlap, so the second must let the first show through."""
    if not look.paper:
        return look.part(list(WAITS.values())[number], number) | {"alpha": 0.7}
    return look.fill(2) | {"facecolor": "none"} if number else look.fill(0)


def _draw_histograms(axes: Axes, sample: Sample, look: Look) -> None:
    counts = [histogram(sample, kind) for kind in WAITS]
    used = [bound for count in counts for bound in count]
    known = {bound for run in sample.good for count in run.latency.values() for bound in count}
    bounds = sorted(bound for bound in known if min(used) <= bound <= max(used))
    for number, count in enumerate(counts):
        if count:
            shares = [100 * count[bound] / count.total() for bound in bounds]
            axes.stairs(shares, range(-1, len(bounds)), fill=True, **_fill(number, look))
    ticks = range(0, len(bounds), (len(bounds) + 3) // 4)
    axes.set_xticks(ticks, ["∞" if math.isinf(bounds[t]) else f"{bounds[t]:.10g}" for t in ticks])
    axes.set(xlabel="µs", ylabel="share (%)")
    axes.grid(True, axis="y")
