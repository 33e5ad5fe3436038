"""Figures with a panel for each sample: the traffic matrix and the latency histograms."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean

from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from . import labels
from .canvas import COLOURS, MOST_PANELS, Axes, Canvas, Chart, pages, shape, wrapped
from .curves import by_command
from .results import Sample

WAITS = {"miss": "page misses", "lock": "lock waits"}


def distributions(samples: Sequence[Sample]) -> Iterator[Chart]:
    """For each command, only its samples with the most nodes."""
    titles = dict(zip(samples, labels.row_labels(samples), strict=True))
    largest: list[Sample] = []
    for group in by_command([sample for sample in samples if sample.good and not sample.sizes]):
        most = max(len(sample.good[0].matrix) for sample in group)
        largest += [sample for sample in group if len(sample.good[0].matrix) == most > 1]
    for page in pages(largest, MOST_PANELS):
        yield _matrices(page, titles)
    timed = [sample for sample in largest if any(histogram(sample, kind) for kind in WAITS)]
    for page in pages(timed, MOST_PANELS):
        yield _histograms(page, titles)


def mean_matrix(sample: Sample) -> list[list[float]]:
    """In 10^6 bytes."""
    repeats = [run.matrix for run in sample.good]
    nodes = range(len(repeats[0]))
    return [[fmean(m[sender][to] for m in repeats) / 1e6 for to in nodes] for sender in nodes]


def histogram(sample: Sample, kind: str) -> Counter[float]:
    """Of all repeats, without empty buckets."""
    return sum((run.latency[kind] for run in sample.good), Counter())


def _matrices(samples: Sequence[Sample], titles: dict[Sample, str]) -> Chart:
    rows, columns = shape(len(samples))
    columns = max(columns, 3)
    canvas = Canvas((6.6 / columns + 0.5) * rows, samples)
    for axes, sample in zip(canvas.grid(len(samples), columns), samples, strict=True):
        matrix = mean_matrix(sample)
        edges = [node - 0.5 for node in range(len(matrix) + 1)]
        most = max(map(max, matrix)) or 1
        mesh = axes.pcolormesh(edges, edges, matrix, cmap="Blues", vmin=0, vmax=most)
        axes.invert_yaxis()
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(min(4, len(matrix)), integer=True))
        axes.set(xlabel="to node", ylabel="from node")
        axes.set_title(wrapped(titles[sample], 110 // columns) + labels.marks(sample))
        canvas.figure.colorbar(mesh, ax=axes, label="MB", ticks=MaxNLocator(4))
    caption = "Payload from node to node in the timed part, for each program's largest cluster."
    return Chart("matrix", "Traffic matrix", caption, canvas.figure)


def _histograms(samples: Sequence[Sample], titles: dict[Sample, str]) -> Chart:
    rows, columns = shape(len(samples))
    keys = [(Patch(color=COLOURS[at], alpha=0.6), name) for at, name in enumerate(WAITS.values())]
    canvas = Canvas(2.1 * rows + 0.1, samples, keys)
    for axes, sample in zip(canvas.grid(len(samples), columns), samples, strict=True):
        _draw_histograms(axes, sample)
        axes.set_title(wrapped(titles[sample], 110 // columns) + labels.marks(sample))
    caption = (
        "How long misses and lock waits took, over all nodes and repeats, for each program's "
        "largest cluster. Each kind adds up to 100%."
    )
    return Chart("waits", "Latency of misses and locks", caption, canvas.figure)


def _draw_histograms(axes: Axes, sample: Sample) -> None:
    counts = [histogram(sample, kind) for kind in WAITS]
    used = [bound for count in counts for bound in count]
    known = {bound for run in sample.good for count in run.latency.values() for bound in count}
    bounds = sorted(bound for bound in known if min(used) <= bound <= max(used))
    for count, colour in zip(counts, COLOURS, strict=False):
        if count:
            shares = [100 * count[bound] / count.total() for bound in bounds]
            axes.stairs(shares, range(-1, len(bounds)), fill=True, color=colour, alpha=0.6)
    ticks = range(0, len(bounds), (len(bounds) + 3) // 4)
    axes.set_xticks(ticks, ["∞" if math.isinf(bounds[t]) else f"{bounds[t]:.10g}" for t in ticks])
    axes.set(xlabel="µs", ylabel="share (%)")
    axes.grid(True, axis="y")
