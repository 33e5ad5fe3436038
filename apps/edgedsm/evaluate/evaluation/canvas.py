"""What all figures share: their style, their footnote and their files."""

import io
import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import matplotlib
from matplotlib.figure import Figure

from . import labels
from .results import Sample

Axes = Any
Item = TypeVar("Item")
WIDTH = 9.0
MOST_PANELS = 12
# Okabe and Ito's colours, which people with any common colour blindness tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#333333", "#b8ab2e")
MARKERS = "osD^vP<X>"
BURST_NOTE = "A shaped link passes 1 ms of traffic at once, so ping-pong can exceed its rate"
DASHES = ("-", "--", "-.", ":")

matplotlib.rcdefaults()
matplotlib.rcParams.update(
    {
        "text.parse_math": False,  # a dollar in a user's text is a dollar
        "font.size": 8.5,
        "axes.titlesize": 9,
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

    def render(self, form: str) -> bytes:
        undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(form)
        data = io.BytesIO()
        self.figure.savefig(data, format=form, metadata=undated)
        # The layout is the slow part, and holds for the other formats.
        self.figure.set_layout_engine("none")
        return data.getvalue()


def pages(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def wrapped(text: str, columns: int) -> str:
    return textwrap.fill(text, columns, max_lines=6, break_on_hyphens=False, placeholder=" …")


def line_style(number: int) -> dict[str, str]:
    return {
        "color": COLOURS[number % len(COLOURS)],
        "marker": MARKERS[number % len(MARKERS)],
        "linestyle": DASHES[number // len(COLOURS) % len(DASHES)],
    }


def _gains_from_bursts(sample: Sample) -> bool:
    links = (run.config.get("links") or "max" for run in sample.good)
    rates = (rate for listed in links for rate in listed.split(","))
    return "ping-pong" in sample.command and any(not rate.endswith("max") for rate in rates)


class Canvas:
    """A figure that says by itself where it was measured, as it will travel without its page."""

    def __init__(
        self,
        height: float,
        samples: Sequence[Sample],
        keys: Sequence[tuple[Any, str]] = (),
        hollow: bool = False,
    ) -> None:
        used = labels.legend(labels.marks(*samples))
        if hollow:
            used = used.replace(labels.OVERSUBSCRIBED, "Hollow points:")
        notes = [used, *(f"Measured on {machine}" for machine in labels.machines(samples))]
        if any(map(_gains_from_bursts, samples)):
            notes.insert(1, BURST_NOTE)
        note = "\n".join(wrapped(line, 165) for line in notes if line)
        note_height = 0.125 * (note.count("\n") + 1) + 0.08

        names = [wrapped(name, 125) for _, name in keys]
        columns = max(1, min(len(keys), 135 // (max(map(len, names), default=0) + 9)))
        lines = math.ceil(sum(name.count("\n") + 1 for name in names) / columns)
        key_height = 0.18 * lines + 0.1 * bool(keys)

        whole = height + note_height + key_height
        self.figure = Figure(figsize=(WIDTH, whole), layout="constrained")
        engine: Any = self.figure.get_layout_engine()
        engine.set(rect=(0, note_height / whole, 1, height / whole))
        self.figure.text(0.006, 0.04 / whole, note, fontsize=7, color="#555555", va="bottom")
        if keys:
            handles = [handle for handle, _ in keys]
            self.figure.legend(handles, names, loc="upper center", ncols=columns, borderaxespad=0)

    def grid(self, count: int, columns: int) -> list[Axes]:
        rows = math.ceil(count / columns)
        cells = self.figure.add_gridspec(rows, columns)
        return [self.figure.add_subplot(cells[divmod(at, columns)]) for at in range(count)]


def shape(panels: int) -> tuple[int, int]:
    """Rows and columns."""
    columns = panels if panels <= 4 else 3 if panels in (5, 6, 9) else 4
    return math.ceil(panels / columns), columns
