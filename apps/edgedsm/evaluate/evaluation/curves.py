"""Line figures: speedup against workers, and netbench's figures against size."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullLocator

from . import labels
from .canvas import MOST_PANELS, Axes, Canvas, Chart, line_style, pages, shape, wrapped
from .common import in_bytes
from .results import Sample


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    values: list[float]  # of the repeats
    marks: str


def by_command(samples: Sequence[Sample]) -> list[list[Sample]]:
    groups: dict[str, list[Sample]] = {}
    for sample in samples:
        groups.setdefault(sample.command_text, []).append(sample)
    return list(groups.values())


class Series:
    """Which curve each sample is on. A curve looks the same in every panel."""

    def __init__(self, samples: Sequence[Sample], along: Sequence[str] = ()) -> None:
        self._settings = [name for name in labels.varying(samples) if name not in along]
        self._names = list(dict.fromkeys(map(self._name, samples)))

    def _name(self, sample: Sample) -> str:
        return labels.settings_label(sample, self._settings)

    def keys(self) -> list[tuple[Line2D, str]]:
        named = [(at, name) for at, name in enumerate(self._names) if name]
        return [(Line2D([], [], markersize=4.5, **line_style(at)), name) for at, name in named]

    def draw(
        self, axes: Axes, samples: Sequence[Sample], dots_of: Callable[[Sample], list[Dot]]
    ) -> None:
        for number, name in enumerate(self._names):
            dots = [dot for s in samples if self._name(s) == name for dot in dots_of(s)]
            _draw_curve(axes, sorted(dots, key=lambda dot: dot.x), line_style(number))
        axes.grid(True)


def _draw_curve(axes: Axes, dots: list[Dot], style: dict[str, str]) -> None:
    if not dots:
        return
    colour = style["color"]
    xs = [dot.x for dot in dots]
    axes.plot(xs, [dot.y for dot in dots], linewidth=1.3, **(style | {"marker": ""}))
    lows, highs = [min(dot.values) for dot in dots], [max(dot.values) for dot in dots]
    axes.vlines(xs, lows, highs, color=colour, linewidth=0.8)
    for hollow in (False, True):
        chosen = [dot for dot in dots if (labels.OVERSUBSCRIBED in dot.marks) == hollow]
        axes.plot(
            [dot.x for dot in chosen],
            [dot.y for dot in chosen],
            markersize=4.5,
            markerfacecolor="white" if hollow else colour,
            zorder=3,
            **(style | {"linestyle": ""}),
        )
    for dot in dots:
        if text := dot.marks.replace(labels.OVERSUBSCRIBED, ""):
            place = {"xytext": (3, 3), "textcoords": "offset points"}
            axes.annotate(text, (dot.x, dot.y), color=colour, **place)


def _speedup_dots(sample: Sample) -> list[Dot]:
    sequential, speedup = sample.sequential_seconds(), sample.speedup()
    if not (sequential and speedup):
        return []
    values = [sequential / seconds for seconds in sample.values("roi_seconds")]
    return [Dot(sample.workers, speedup, values, labels.marks(sample, sample.baseline))]


def _time_dots(sample: Sample) -> list[Dot]:
    seconds = sample.mean("roi_seconds")
    values = sample.values("roi_seconds")
    return [Dot(sample.workers, seconds, values, labels.marks(sample))] if seconds else []


def scaling(samples: Sequence[Sample]) -> Iterator[Chart]:
    """Speedups where there is a baseline, and otherwise times."""
    groups = by_command([sample for sample in samples if sample.good and not sample.sizes])
    relative = [group for group in groups if any(sample.speedup() for sample in group)]
    absolute = [g for g in groups if g not in relative and len({s.workers for s in g}) > 1]
    for page in pages(relative, MOST_PANELS):
        yield _scaling_chart(page, relative=True)
    for page in pages(absolute, MOST_PANELS):
        yield _scaling_chart(page, relative=False)


def _scaling_chart(groups: Sequence[list[Sample]], relative: bool) -> Chart:
    samples = [sample for group in groups for sample in group]
    series = Series(samples, ["nodes" if "nodes" in labels.varying(samples) else "threads"])
    keys = series.keys()
    ideal = {"color": "#999999", "linestyle": ":", "linewidth": 1}
    if relative:
        keys.append((Line2D([], [], **ideal), "ideal"))
    baselines = [sample.baseline for sample in samples if relative and sample.baseline]
    rows, columns = shape(len(groups))
    canvas = Canvas(2.4 * rows + 0.2, samples + baselines, keys, hollow=True)
    for at, axes in enumerate(canvas.grid(len(groups), columns)):
        group = groups[at]
        series.draw(axes, group, _speedup_dots if relative else _time_dots)
        workers = sorted({sample.workers for sample in group})
        axes.set_ylim(0, 1.08 * max(axes.get_ylim()[1], relative))
        if relative:
            axes.plot([0, workers[-1]], [0, workers[-1]], **ideal)
        axes.set_xlim(0, 1.06 * workers[-1])
        axes.set_xticks([w for w in workers if w == workers[0] or 12 * w > workers[-1]])
        axes.set_title(wrapped(group[0].command_text, 120 // columns))
        axes.set_xlabel("workers")
        if at % columns == 0:
            axes.set_ylabel("speedup" if relative else "seconds")
    spread = "Points are means; a vertical line spans a point's repeats."
    if not relative:
        return Chart("time", "Time against workers", f"The timed part. {spread}", canvas.figure)
    caption = f"The sequential baseline's time over the timed part's. {spread}"
    return Chart("speedup", "Speedup", caption, canvas.figure)


@dataclass(frozen=True)
class SizeFigure:
    kind: str
    title: str
    caption: str
    # The metric and its axis label, in a ping-pong and in a stream.
    ping_pong: tuple[str, str]
    stream: tuple[str, str]
    logarithmic: bool = False


SIZE_FIGURES = (
    SizeFigure(
        "throughput",
        "Throughput against size",
        "Payload delivered, in 10^6 bytes a second; both directions are summed.",
        ("mb_per_s", "MB/s"),
        ("mb_per_s", "MB/s"),
    ),
    SizeFigure(
        "latency",
        "Latency against size",
        "In ping-pong, half the median round trip. In a stream, the host's time to issue one.",
        ("latency_us", "latency (µs)"),
        ("overhead_us", "host overhead (µs)"),
        logarithmic=True,
    ),
    SizeFigure(
        "cpu",
        "CPU use against size",
        "Node 0, which sends in one-way; 100% is one core, and spinning counts.",
        ("cpu_percent_node0_total", "CPU of node 0 (%)"),
        ("cpu_percent_node0_total", "CPU of node 0 (%)"),
    ),
)


def against_size(samples: Sequence[Sample]) -> Iterator[Chart]:
    groups = by_command([sample for sample in samples if sample.sizes])
    for figure in SIZE_FIGURES:
        for page in pages(groups, MOST_PANELS):
            yield _size_chart(page, figure)


def _size_dots(metric: str) -> Callable[[Sample], list[Dot]]:
    def dots(sample: Sample) -> list[Dot]:
        means = {size: sample.mean(metric, size) for size in sample.sizes}
        marks = labels.marks(sample)
        return [Dot(x, y, sample.values(metric, x), marks) for x, y in means.items() if y]

    return dots


def _size_chart(groups: Sequence[list[Sample]], figure: SizeFigure) -> Chart:
    samples = [sample for group in groups for sample in group]
    series = Series(samples)
    rows, columns = shape(len(groups))
    canvas = Canvas(2.5 * rows + 0.2, samples, series.keys(), hollow=True)
    for axes, group in zip(canvas.grid(len(groups), columns), groups, strict=True):
        metric, unit = figure.ping_pong if "ping-pong" in group[0].command else figure.stream
        axes.set_xscale("log", base=2)
        if figure.logarithmic:
            axes.set_yscale("log")
        series.draw(axes, group, _size_dots(metric))
        sizes = sorted({size for sample in group for size in sample.sizes})
        ticks = sizes[:: (len(sizes) + 5) // 6]
        axes.set_xticks(ticks, [in_bytes(size) for size in ticks])
        axes.xaxis.set_minor_locator(NullLocator())
        if figure.logarithmic:
            _label_decades(axes)
        else:
            axes.set_ylim(bottom=0)
        axes.set_title(wrapped(labels.command_label(group[0], samples), 120 // columns))
        axes.set(xlabel="bytes an operation", ylabel=unit)
    caption = f"{figure.caption} Points are means; a vertical line spans a point's repeats."
    return Chart(figure.kind, figure.title, caption, canvas.figure)


def _label_decades(axes: Axes) -> None:
    low, high = axes.get_ylim()
    axes.set_ylim(10 ** math.floor(math.log10(low)), 10 ** math.ceil(math.log10(high)))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.10g}"))
    axes.yaxis.set_minor_locator(NullLocator())
