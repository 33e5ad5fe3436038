"""What all figures share: their style, their footnote and their files."""

import io
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import matplotlib
from matplotlib.figure import Figure

from . import labels
from .common import Json
from .look import PAGE, Look, wrapped
from .results import Sample

Axes = Any
Item = TypeVar("Item")
BURST_NOTE = "A shaped link passes 1 ms of traffic at once, so ping-pong can exceed its rate"

matplotlib.rcdefaults()
matplotlib.rcParams.update(
    {
        "text.parse_math": False,  # a dollar in a user's text is a dollar
        "font.size": PAGE.font_size,
        "axes.titlesize": "medium",
        "hatch.linewidth": 0.5,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "axes.formatter.useoffset": False,
        "axes.formatter.limits": (-9, 15),
        "grid.color": "#e4e4e4",
        "legend.frameon": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "edgedsm",
        "pdf.fonttype": 42,  # publishers refuse Type 3
    }
)


@dataclass
class Chart:
    kind: str
    title: str
    caption: str
    figure: Figure
    data: Sequence[Json]  # a row for each point or part of a bar
    provenance: Sequence[str]

    def render(self, form: str) -> bytes:
        undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(form)
        data = io.BytesIO()
        self.figure.savefig(data, format=form, metadata=undated)
        # The layout is the slow part, and holds for the other formats.
        self.figure.set_layout_engine("none")
        return data.getvalue()


def pages(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


@contextmanager
def fonts(look: Look) -> Iterator[None]:
    """Figures of this look must be made and rendered within it."""
    with matplotlib.rc_context({"font.size": look.font_size}):
        yield


def value_label(name: str, samples: Sequence[Sample]) -> str:
    """Where all points are projected their axis says so, and they need no marks of their own."""
    return f"projected {name}" if all(sample.projected for sample in samples) else name


def _gains_from_bursts(sample: Sample) -> bool:
    links = (run.config.get("links") or "max" for run in sample.good)
    rates = (rate for listed in links for rate in listed.split(","))
    return "ping-pong" in sample.command and any(not rate.endswith("max") for rate in rates)


class Canvas:
    """A figure that says by itself where it was measured, as it will travel without its page.

    In a paper that is left to the caption, but the figure still explains its marks. `hollow` is for
    curves; these, and figures with `value_axis`, name their axis with `value_label`.
    """

    def __init__(
        self,
        height: float,
        samples: Sequence[Sample],
        keys: Sequence[tuple[Any, str]] = (),
        look: Look = PAGE,
        hollow: bool = False,
        speedups: bool = False,
        value_axis: bool = False,
    ) -> None:
        self._provenance = labels.provenance(samples)
        shown = [sample for sample in samples if sample.experiment]
        self._all_projected = (hollow or value_axis) and all(sample.projected for sample in shown)
        used = labels.legend(self.beside(labels.marks(*samples)))
        notes = [used.replace(labels.OVERSUBSCRIBED, "Hollow points:") if hollow else used]
        notes += [BURST_NOTE] * any(map(_gains_from_bursts, samples))
        notes += [labels.MIXED_CLOCKS] * (speedups and any(s.mixes_clocks for s in samples))
        notes += [] if look.paper else self._provenance
        note = "\n".join(wrapped(line, int(18 * look.width)) for line in notes if line)
        note_height = 0.125 * len(note.splitlines()) + 0.08 * bool(note)

        names = [look.text(name, 0.85) for _, name in keys]
        longest = max((len(line) for name in names for line in name.splitlines()), default=0)
        columns = max(1, min(len(keys), look.letters(1.12) // (longest + 7)))
        parts = [names[at::columns] for at in range(columns)]
        lines = max(sum(name.count("\n") + 1 for name in part) for part in parts)
        key_height = look.font_size / 47 * lines + 0.08 * bool(keys)

        whole = height + note_height + key_height
        self.figure = Figure(figsize=(look.width, whole), layout="constrained")
        engine: Any = self.figure.get_layout_engine()
        engine.set(rect=(0, note_height / whole, 1, height / whole))
        colour = "black" if look.paper else "#555555"
        self.figure.text(0.006, 0.04 / whole, note, fontsize=7, color=colour, va="bottom")
        if keys:
            place = {"loc": "upper center", "borderaxespad": 0, "columnspacing": 1.2}
            self.figure.legend([handle for handle, _ in keys], names, ncols=columns, **place)

    def beside(self, marks: str) -> str:
        """Those of a point's marks that its axis does not give already."""
        return marks.replace(labels.PROJECTED, "") if self._all_projected else marks

    def chart(self, kind: str, title: str, caption: str, data: Sequence[Json]) -> Chart:
        return Chart(kind, title, caption, self.figure, data, self._provenance)

    def grid(self, count: int, columns: int, heights: Sequence[int] | None = None) -> list[Axes]:
        rows = math.ceil(count / columns)
        cells = self.figure.add_gridspec(rows, columns, height_ratios=heights)
        return [self.figure.add_subplot(cells[divmod(at, columns)]) for at in range(count)]


def share_scale(panels: Sequence[Axes]) -> None:
    """Gives the panels one y axis, so that their heights can be compared."""
    lows, highs = zip(*(axes.get_ylim() for axes in panels), strict=True)
    for axes in panels:
        axes.set_ylim(min(lows), max(highs))
        axes.locator_params(axis="y", nbins=5)


def shape(panels: int, look: Look) -> tuple[int, int]:
    """Rows and columns."""
    columns = panels if panels <= 4 else 3 if panels in (5, 6, 9) else 4
    columns = min(columns, look.most_columns)
    return math.ceil(panels / columns), columns
