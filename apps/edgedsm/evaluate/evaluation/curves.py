"""Line figures: speedup against workers, and netbench's figures against size."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullLocator

from . import labels
from .canvas import Axes, Canvas, Chart, pages, shape, share_scale, value_label
from .common import Json, in_bytes, printable
from .look import PAGE, Look
from .results import Sample, by_command

FLOOR = {"linestyle": (0, (5, 2)), "linewidth": 0.8, "marker": "_", "markersize": 7}


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    values: list[float]  # of the repeats
    marks: str
    floor: float | None = None  # what y would be if the run took no more than its floor


class Series:
    """Which curve each sample is on. A curve looks the same in every panel."""

    def __init__(self, samples: Sequence[Sample], look: Look, along: Sequence[str] = ()) -> None:
        self._look = look
        self._samples = samples
        self._settings = [name for name in labels.varying(samples) if name not in along]
        self._names = list(dict.fromkeys(map(self._name, samples)))

    def _name(self, sample: Sample) -> str:
        return labels.settings_label(sample, self._settings, self._samples)

    def keys(self, shown: Sequence[Sample]) -> list[tuple[Line2D, str]]:
        present = set(map(self._name, shown))
        named = [(at, name) for at, name in enumerate(self._names) if name and name in present]
        return [(Line2D([], [], **self._look.line(at)), name) for at, name in named]

    def draw(
        self,
        canvas: Canvas,
        axes: Axes,
        samples: Sequence[Sample],
        dots_of: Callable[[Sample], list[Dot]],
        columns: tuple[str, str],
    ) -> list[Json]:
        """Gives the data that it drew, with x and y under the names in `columns`."""
        data = []
        for number, name in enumerate(self._names):
            dots = [dot for s in samples if self._name(s) == name for dot in dots_of(s)]
            shown = [replace(dot, marks=canvas.beside(dot.marks)) for dot in dots]
            draw_curve(axes, shown, self._look.line(number))
            data += [
                {"command": samples[0].command_text, "series": name}
                | dict(zip(columns, (dot.x, dot.y), strict=True))
                | {"least": min(dot.values), "most": max(dot.values), "marks": dot.marks}
                | ({"at_floor": dot.floor} if dot.floor else {})
                for dot in dots
            ]
        axes.grid(True)
        return data


def draw_curve(axes: Axes, dots: list[Dot], style: dict[str, Any]) -> None:
    if not dots:
        return
    dots = sorted(dots, key=lambda dot: dot.x)
    colour = style["color"]
    xs = [dot.x for dot in dots]
    axes.plot(xs, [dot.y for dot in dots], **(style | {"marker": ""}))
    lows, highs = [min(dot.values) for dot in dots], [max(dot.values) for dot in dots]
    axes.vlines(xs, lows, highs, color=colour, linewidth=0.8)
    for hollow in (False, True):
        chosen = [dot for dot in dots if (labels.OVERSUBSCRIBED in dot.marks) == hollow]
        axes.plot(
            [dot.x for dot in chosen],
            [dot.y for dot in chosen],
            markerfacecolor="white" if hollow else colour,
            zorder=3,
            **(style | {"linestyle": ""}),
        )
    if floors := [(dot.x, dot.floor) for dot in dots if dot.floor]:
        axes.plot(*zip(*floors, strict=True), color=colour, **FLOOR)
    for dot in dots:
        if text := dot.marks.replace(labels.OVERSUBSCRIBED, ""):
            place = {"xytext": (3, 3), "textcoords": "offset points"}
            axes.annotate(text, (dot.x, dot.y), color=colour, **place)


def _speedup_dots(sample: Sample) -> list[Dot]:
    sequential, speedup = sample.sequential_seconds(), sample.speedup()
    if not (sequential and speedup):
        return []
    values = [sequential / seconds for seconds in sample.values("roi_seconds")]
    floor, marks = sample.mean("floor_seconds"), labels.marks(sample, sample.baseline)
    return [Dot(sample.workers, speedup, values, marks, sequential / floor if floor else None)]


def _time_dots(sample: Sample) -> list[Dot]:
    seconds = sample.mean("roi_seconds")
    values = sample.values("roi_seconds")
    floor = sample.mean("floor_seconds")
    return [Dot(sample.workers, seconds, values, labels.marks(sample), floor)] if seconds else []


def scaling(samples: Sequence[Sample], look: Look = PAGE) -> Iterator[Chart]:
    """Speedups where there is a baseline, and otherwise times."""
    groups = by_command([sample for sample in samples if sample.good and not sample.sizes])
    relative = [group for group in groups if any(sample.speedup() for sample in group)]
    absolute = [g for g in groups if g not in relative and len({s.workers for s in g}) > 1]
    drawn = [sample for group in relative + absolute for sample in group]
    series = Series(drawn, look, ["nodes" if "nodes" in labels.varying(drawn) else "threads"])
    for page in pages(relative, look.most_panels):
        yield _scaling_chart(page, series, look, relative=True)
    for page in pages(absolute, look.most_panels):
        yield _scaling_chart(page, series, look, relative=False)


def _scaling_chart(
    groups: Sequence[list[Sample]], series: Series, look: Look, relative: bool
) -> Chart:
    samples = [sample for group in groups for sample in group]
    keys = series.keys(samples)
    has_floor = any(sample.values("floor_seconds") for sample in samples)
    if has_floor:
        keys.append((Line2D([], [], color="#555555", **FLOOR), "at the floor"))
    ideal = {"color": "#999999", "linestyle": ":", "linewidth": 1}
    if relative:
        keys.append((Line2D([], [], **ideal), "ideal"))
    baselines = [sample.baseline for sample in samples if relative and sample.baseline]
    rows, columns = shape(len(groups), look)
    height = (1.25 + 0.5 * (columns == 1) if look.paper else 2.4) * rows + 0.2
    canvas = Canvas(height, samples + baselines, keys, look, hollow=True, speedups=relative)
    unit = "speedup" if relative else "seconds"
    data = []
    for at, axes in enumerate(canvas.grid(len(groups), columns)):
        group = groups[at]
        dots = _speedup_dots if relative else _time_dots
        data += series.draw(canvas, axes, group, dots, ("workers", unit))
        workers = sorted({sample.workers for sample in group})
        axes.set_ylim(0, 1.08 * max(axes.get_ylim()[1], relative))
        if relative:
            axes.plot([0, workers[-1]], [0, workers[-1]], **ideal)
        axes.set_xlim(0, 1.06 * workers[-1])
        axes.set_xticks(
            [w for w in workers if w == workers[0] or (8 if look.paper else 12) * w > workers[-1]]
        )
        whole = printable(" ".join(labels.short_command(group[0], samples)))
        title = labels.command_label(group[0], samples) if look.paper else whole
        axes.set_title(look.text(title, 0.9 / columns))
        if not look.paper or at + columns >= len(groups):
            axes.set_xlabel(look.name("workers"))
        if at % columns == 0:
            axes.set_ylabel(value_label(look.name(unit), samples))
    if relative and look.paper:
        share_scale(canvas.figure.axes)
    spread = "Points are means; a vertical line spans a point's repeats."
    if has_floor:
        spread += (
            " The floor is the least time that the run's work, data and synchronisation could take."
        )
    if not relative:
        return canvas.chart("time", "Time against workers", f"The timed part. {spread}", data)
    caption = f"The sequential baseline's time over the timed part's. {spread}"
    return canvas.chart("speedup", "Speedup", caption, data)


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


def against_size(samples: Sequence[Sample], look: Look = PAGE) -> Iterator[Chart]:
    groups = by_command([sample for sample in samples if sample.sizes])
    series = Series([sample for group in groups for sample in group], look)
    for figure in SIZE_FIGURES:
        for page in pages(groups, look.most_panels):
            yield _size_chart(page, series, figure, look)


def _size_dots(metric: str) -> Callable[[Sample], list[Dot]]:
    def dots(sample: Sample) -> list[Dot]:
        means = {size: sample.mean(metric, size) for size in sample.sizes}
        marks = labels.marks(sample)
        return [Dot(x, y, sample.values(metric, x), marks) for x, y in means.items() if y]

    return dots


def _size_chart(
    groups: Sequence[list[Sample]], series: Series, figure: SizeFigure, look: Look
) -> Chart:
    samples = [sample for group in groups for sample in group]
    rows, columns = shape(len(groups), look)
    height = (1.6 if look.paper else 2.5) * rows + 0.2
    canvas = Canvas(height, samples, series.keys(samples), look, hollow=True)
    data = []
    for axes, group in zip(canvas.grid(len(groups), columns), groups, strict=True):
        metric, unit = figure.ping_pong if "ping-pong" in group[0].command else figure.stream
        axes.set_xscale("log", base=2)
        if figure.logarithmic:
            axes.set_yscale("log")
        data += series.draw(canvas, axes, group, _size_dots(metric), ("bytes", metric))
        sizes = sorted({size for sample in group for size in sample.sizes})
        ticks = sizes[:: math.ceil(len(sizes) / (3 if look.width / columns < 2 else 6))]
        axes.set_xticks(ticks, [in_bytes(size) for size in ticks])
        axes.xaxis.set_minor_locator(NullLocator())
        if figure.logarithmic:
            _label_decades(axes)
        else:
            axes.set_ylim(bottom=0)
        axes.set_title(look.text(labels.command_label(group[0], samples), 0.9 / columns))
        axes.set_xlabel(look.name("bytes an operation"))
        axes.set_ylabel(value_label(look.name(unit), samples))
    caption = f"{figure.caption} Points are means; a vertical line spans a point's repeats."
    return canvas.chart(figure.kind, figure.title, caption, data)


def _label_decades(axes: Axes) -> None:
    low, high = axes.get_ylim()
    axes.set_ylim(10 ** math.floor(math.log10(low)), 10 ** math.ceil(math.log10(high)))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.10g}"))
    axes.yaxis.set_minor_locator(NullLocator())
