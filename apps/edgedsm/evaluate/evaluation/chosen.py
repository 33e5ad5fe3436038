"""The figure whose axes, series and baseline the user chose on the command line."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from . import labels
from .canvas import Axes, Canvas, Chart, pages, shape, share_scale, value_label
from .common import Json, Refusal, in_bytes, printable, suggestion
from .curves import Dot, draw_curve
from .look import PAGE, Look
from .results import Sample, settings_of

DIMENSIONS = ("program", "workers", "bytes")


@dataclass(frozen=True)
class Choice:
    """A dimension is a setting, or one of `DIMENSIONS`."""

    x: str | None = None
    y: str | None = None  # speedup, or a metric
    series: Sequence[str] | None = None
    baseline: tuple[str, str] | None = None  # a dimension and its value

    def check(self, samples: Sequence[Sample]) -> None:
        runs = [run for sample in samples for run in sample.good]
        dimensions = {*DIMENSIONS, *(name for run in runs for name in settings_of(run.config))}
        dimensions |= {name for sample in samples for name in sample.settings}
        metrics = {name for run in runs for m in (run.metrics, *run.sizes.values()) for name in m}
        asked = [("--x", self.x), ("--baseline", self.baseline and self.baseline[0])]
        for flag, name in [*asked, *(("--series", name) for name in self.series or [])]:
            if name is not None and name not in dimensions:
                cure = suggestion(name, dimensions) or f"; there are also {', '.join(DIMENSIONS)}"
                raise Refusal(f"{flag} '{name}': the runs have no such setting{cure}")
        if self.y not in (None, "speedup", *metrics):
            cure = suggestion(str(self.y), [*metrics, "speedup"]) or "; see results.csv's columns"
            raise Refusal(f"--y '{self.y}': the runs have no such number{cure}")


@dataclass(frozen=True)
class _Point:
    sample: Sample
    size: int | None  # of netbench's operations
    place: dict[str, str]  # its value in each dimension


@dataclass(frozen=True)
class _Mark:
    point: _Point
    panel: str
    series: str
    x: str
    mean: float
    values: list[float]
    sources: list[Sample]

    @property
    def marks(self) -> str:
        return labels.marks(*self.sources)


def chosen_figures(samples: Sequence[Sample], choice: Choice, look: Look = PAGE) -> Iterator[Chart]:
    good = [sample for sample in samples if sample.good]
    sized = any(sample.sizes for sample in good)
    x = choice.x or ("bytes" if sized else "workers")
    y = choice.y or _default_y(good, choice)
    marks = _marks(good, x, y, choice)
    panels = list(dict.fromkeys(mark.panel for mark in marks))
    for page in pages(panels, look.most_panels):
        yield _chart([mark for mark in marks if mark.panel in page], x, y, choice, look)


def _default_y(samples: Sequence[Sample], choice: Choice) -> str:
    if any(sample.sizes for sample in samples):
        return "mb_per_s"
    return "speedup" if choice.baseline or any(s.speedup() for s in samples) else "roi_seconds"


def _marks(samples: Sequence[Sample], x: str, y: str, choice: Choice) -> list[_Mark]:
    free = ["program", *labels.varying(samples), "bytes"]
    named = [x, *(choice.series or []), *(choice.baseline or ())[:1]]
    points = [
        _Point(sample, size, {d: _place(sample, size, d, samples) for d in (*free, *named)})
        for sample in samples
        for size in _sizes(sample)
    ]

    def meant(dimension: str) -> str:
        """The workers follow from the nodes and the threads."""
        return ("nodes" if "nodes" in free else "threads") if dimension == "workers" else dimension

    rest = [d for d in free if d != meant(x) and (d != "bytes" or any(p.size for p in points))]
    compared = [d for d in (choice.baseline or ())[:1] if meant(d) in rest]
    series = choice.series or compared or [d for d in rest if d not in ("program", "bytes")]
    panel = [d for d in rest if d not in map(meant, series)]
    bases = {}
    kept = [d for d in free if not choice.baseline or d != meant(choice.baseline[0])]
    if choice.baseline:
        name, value = choice.baseline
        bases = {_label(p, kept): p for p in points if p.place[name].lower() == value.lower()}
    marks = []
    for point in points:
        base = bases.get(_label(point, kept))
        if (base or not choice.baseline) and (measured := _measure(point, y, base)):
            place = (_label(point, panel), _label(point, series), point.place[x])
            marks.append(_Mark(point, *place, *measured))
    return marks


def _sizes(sample: Sample) -> Sequence[int | None]:
    sizes: list[int | None] = [*sample.sizes]
    return sizes or [None]


def _place(sample: Sample, size: int | None, dimension: str, among: Sequence[Sample]) -> str:
    if dimension == "program":
        return labels.command_label(sample, among)
    if dimension == "bytes":
        return in_bytes(size or 0)
    return str(sample.workers) if dimension == "workers" else printable(sample.setting(dimension))


def _label(point: _Point, dimensions: Sequence[str]) -> str:
    return ", ".join(f"{d}=" * (d != "program") + point.place[d] for d in dimensions)


def _measure(
    point: _Point, y: str, base: _Point | None
) -> tuple[float, list[float], list[Sample]] | None:
    """The mean, the repeats' values, and the samples that they come from."""
    sample = point.sample
    metric = "roi_seconds" if y == "speedup" else y
    values = sample.values(metric, point.size)
    if base:
        unit, other = base.sample.mean(metric, base.size), base.sample
    elif y == "speedup" and sample.baseline:
        unit, other = sample.sequential_seconds(), sample.baseline
    else:
        unit, other = None if y == "speedup" else 1, sample
    if not (values and unit):
        return None
    if y == "speedup":
        return unit / fmean(values), [unit / value for value in values], [sample, other]
    return fmean(values) / unit, [value / unit for value in values], [sample, other]


def _numeric(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def _chart(marks: Sequence[_Mark], x: str, y: str, choice: Choice, look: Look) -> Chart:
    panels = list(dict.fromkeys(mark.panel for mark in marks))
    series = list(dict.fromkeys(mark.series for mark in marks))
    xs = list(dict.fromkeys(mark.x for mark in marks))
    if ordered := x == "bytes" or all(map(_numeric, xs)):
        size_of = {mark.x: mark.point.size or 0 for mark in marks}
        xs.sort(key=lambda text: size_of[text] if x == "bytes" else float(text))
    # Counts of processors keep their scale. Other settings are often powers, and are set evenly.
    to_scale = x in ("workers", "nodes", "threads") and ordered
    places = {text: float(text) if to_scale else at for at, text in enumerate(xs)}
    keys = [
        (Line2D([], [], **look.line(at)) if ordered else Patch(**look.fill(at)), name)
        for at, name in enumerate(series)
        if name
    ]
    samples = [mark.point.sample for mark in marks]
    sources = [sample for mark in marks for sample in mark.sources]
    over = f" over {'='.join(choice.baseline)}" if choice.baseline else ""
    rows, columns = shape(len(panels), look)
    canvas = Canvas(
        (1.3 if look.paper else 2.4) * rows + 0.6,
        sources,
        keys,
        look,
        hollow=ordered,
        value_axis=True,
        speedups=y == "speedup" and not choice.baseline,
    )
    for at, axes in enumerate(canvas.grid(len(panels), columns)):
        for number, name in enumerate(series):
            own = [mark for mark in marks if (mark.panel, mark.series) == (panels[at], name)]
            dots = [Dot(places[m.x], m.mean, m.values, canvas.beside(m.marks)) for m in own]
            if ordered:
                draw_curve(axes, dots, look.line(number))
            else:
                _draw_bars(axes, dots, number, len(series), look)
        _finish(axes, places, ordered, look.letters(1 / columns), look)
        axes.set_title(look.text(panels[at], 0.9 / columns))
        if at + columns >= len(panels):
            axes.set_xlabel(look.name(x) * (x != "program"))
        elif not ordered:
            axes.tick_params(labelbottom=False)
        if at % columns == 0:
            axes.set_ylabel(
                look.text(
                    value_label(look.name(y + over), samples),
                    (1.3 if look.paper else 2.2) / look.width,
                )
            )
    if choice.baseline or y == "speedup":
        share_scale(canvas.figure.axes)
    caption = "Points and bars are means; a vertical line spans the repeats."
    data = [_datum(mark, x, y) for mark in marks]
    title = f"{look.name(y + over)} by {look.name(x)}"
    return canvas.chart("chosen", title[0].upper() + title[1:], caption, data)


def _draw_bars(axes: Axes, dots: Sequence[Dot], number: int, count: int, look: Look) -> None:
    width = 0.8 / count
    for dot in dots:
        middle = dot.x + (number - (count - 1) / 2) * width
        axes.bar(middle, dot.y, width, **look.fill(number))
        axes.vlines(middle, min(dot.values), max(dot.values), color="black", linewidth=0.7)
        if dot.marks:
            place = {"xytext": (0, 1), "textcoords": "offset points", "ha": "center"}
            axes.annotate(dot.marks, (middle, max(dot.values)), **place)


def _finish(axes: Axes, places: dict[str, float], ordered: bool, room: int, look: Look) -> None:
    last = max(places.values())
    if not ordered:
        axes.set_xlim(-0.6, last + 0.6)
    ticks = {
        look.name(text) if not ordered else text: place
        for number, (text, place) in enumerate(places.items())
        if not ordered or number == 0 or place == number or 8 * place > last
    }
    crowded = (max(map(len, ticks)) + 1) * len(ticks) > 0.85 * room
    slant = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axes.set_xticks(list(ticks.values()), list(ticks), **slant)
    axes.set_ylim(min(0, axes.get_ylim()[0]), 1.08 * axes.get_ylim()[1])
    axes.grid(True, axis="both" if ordered else "y")


def _datum(mark: _Mark, x: str, y: str) -> Json:
    ends = {"least": min(mark.values), "most": max(mark.values), "marks": mark.marks}
    place = mark.point.size if x == "bytes" else mark.x
    return {"panel": mark.panel, "series": mark.series, x: place, y: mark.mean} | ends
