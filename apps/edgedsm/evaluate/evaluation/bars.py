"""Bar figures, with a row for each sample: the time breakdown, the network and the links."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from . import labels
from .canvas import COLOURS, Axes, Canvas, Chart, pages, wrapped
from .common import rounded
from .metrics import ACCOUNTS, CAUSES, WAKEUPS
from .results import Sample

MOST_ROWS = 32
MOST_LINKS = 32
HATCHES = ("", "////", "....", "xxxx")


@dataclass(frozen=True)
class Panel:
    title: str
    parts: Mapping[str, str]  # the metrics to stack, by their name in the key; "" has no entry
    shares: bool = False  # every bar is 100% long
    unit: str = ""  # of the total at a bar's end
    scale: float = 1

    def stack(self, sample: Sample) -> dict[str, float]:
        means = {name: sample.mean(metric) for name, metric in self.parts.items()}
        return {name: mean * self.scale for name, mean in means.items() if mean is not None}


@dataclass(frozen=True)
class BarFigure:
    kind: str
    title: str
    caption: str
    panels: Sequence[Panel]


TIME_PARTS = {account: f"time_{account}" for account in ACCOUNTS}
EXTRA_PARTS = {
    "acknowledgements": "ack_percent",
    "negative ones": "nack_percent",
    "probes": "probe_percent",
    "resends": "retransmitted_percent",
}
CAUSE_PARTS = {cause: f"traffic_{cause}" for cause in CAUSES}
LINK_PARTS = {f"link {number}": f"link{number}_tx_bytes" for number in range(MOST_LINKS)}

BREAKDOWN = BarFigure(
    "breakdown",
    "Time breakdown",
    "Where a worker's time goes in the timed part. A bar ends with its seconds.",
    [Panel("share of the timed part (%)", TIME_PARTS, shares=True, unit=" s")],
)
NETWORK_FIGURES = (
    BarFigure(
        "network",
        "Network statistics",
        "Percentages are of the data frames. Host drops are at the nodes' rings and sockets. Queue "
        "drops are at the lab's shaped links and switches, and cover the whole run. Neither "
        "counts the frames that --loss or --cut take.",
        [
            Panel("extra frames (%)", EXTRA_PARTS),
            Panel("out of order (%)", {"": "out_of_order_percent"}),
            Panel("mean distance", {"": "out_of_order_mean_distance"}),
            Panel("host drops", {"": "host_drops"}),
            Panel("queue drops", {"": "queue_drops_whole_run"}),
        ],
    ),
    BarFigure(
        "host",
        "Wake-ups and protocol CPU time",
        "A wake-up stands where the papers count an interrupt. 100% is one core of each node.",
        [
            Panel("wake-ups a data frame", {k: f"{k}_wakeups_per_frame" for k in WAKEUPS}),
            Panel("protocol CPU time (%)", {"": "protocol_cpu_percent"}),
        ],
    ),
    BarFigure(
        "causes",
        "Traffic by cause",
        "Payload that all nodes sent in the timed part. A bar ends with its total.",
        [Panel("share of the payload (%)", CAUSE_PARTS, shares=True, unit=" MB", scale=1e-6)],
    ),
)
LINK_BALANCE = BarFigure(
    "links",
    "Link balance",
    "Bytes that all nodes sent on each link, headers included. A bar ends with its total.",
    [Panel("share of the bytes (%)", LINK_PARTS, shares=True, unit=" MB", scale=1e-6)],
)


def bar_figures(samples: Sequence[Sample]) -> Iterator[Chart]:
    programs = [sample for sample in samples if not sample.sizes]
    networked = [sample for sample in samples if sample.mean("net_data_frames")]
    yield from draw(BREAKDOWN, programs, samples)
    for figure in NETWORK_FIGURES:
        yield from draw(figure, [sample for sample in networked if not sample.sizes], samples)
    yield from draw(LINK_BALANCE, [s for s in networked if s.values("link1_tx_bytes")], samples)


def draw(figure: BarFigure, chosen: Sequence[Sample], among: Sequence[Sample]) -> Iterator[Chart]:
    names = dict(zip(among, labels.row_labels(among), strict=True))
    rows = [sample for sample in chosen if any(panel.stack(sample) for panel in figure.panels)]
    for page in pages(rows, MOST_ROWS):
        panels = [panel for panel in figure.panels if any(map(panel.stack, page))]
        parts = dict.fromkeys(k for panel in panels for s in page for k in panel.stack(s) if k)
        styles = {part: _style(number) for number, part in enumerate(parts)}
        texts = [f"{wrapped(names[s], 56)} {labels.marks(s)}".strip() for s in page]
        row_height = 0.09 + 0.135 * max(text.count("\n") + 1 for text in texts)
        keys = [(Patch(**style), part) for part, style in styles.items()]
        canvas = Canvas(row_height * len(page) + 0.6, page, keys)
        for at, axes in enumerate(canvas.grid(len(panels), len(panels))):
            _draw_panel(axes, panels[at], page, styles | {"": {"facecolor": "#8a8f98"}})
            axes.set_yticks(range(len(page)), texts if at == 0 else [""] * len(page))
        yield Chart(figure.kind, figure.title, figure.caption, canvas.figure)


def _style(number: int) -> dict[str, str]:
    turn, colour = divmod(number, len(COLOURS))
    return {"facecolor": COLOURS[colour], "hatch": HATCHES[turn], "edgecolor": "white"}


def _draw_panel(
    axes: Axes, panel: Panel, samples: Sequence[Sample], styles: Mapping[str, dict[str, str]]
) -> None:
    longest = 0.0
    for row, stack in enumerate(map(panel.stack, samples)):
        if not stack:
            continue
        total = sum(stack.values())
        end = 0.0
        for part, value in stack.items():
            length = 100 * value / total if panel.shares and total else value
            axes.barh(row, length, left=end, height=0.74, linewidth=0.3, **styles[part])
            end += length
        text = rounded(total) + panel.unit
        axes.annotate(text, (end, row), (3, 0), textcoords="offset points", va="center", size=7.5)
        longest = max(longest, end)
    if panel.shares:
        axes.set(xlim=(0, 112), xticks=range(0, 101, 25))
    else:
        axes.set_xlim(0, 1.35 * longest or 1)
        axes.xaxis.set_major_locator(MaxNLocator(3))
    axes.set(ylim=(len(samples) - 0.5, -0.5), xlabel=panel.title)
    axes.tick_params(axis="y", length=0)
    axes.grid(True, axis="x")
