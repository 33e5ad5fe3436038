"""Bar figures, with a row for each sample: the time breakdown, the network and the links."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from . import labels
from .canvas import Axes, Canvas, Chart, pages
from .colours import TOTAL
from .common import Json, rounded
from .look import PAGE, Look
from .metrics import CAUSES, PATH_PARTS, WAKEUPS
from .results import Sample, by_command

MOST_ROWS = 32
MOST_ROWS_IN_PAPER = 20
MOST_LINKS = 32


@dataclass(frozen=True)
class Panel:
    title: str
    parts: Mapping[str, str]  # the metrics to stack, by their name in the key; "" has no entry
    shares: bool = False  # every bar is 100% long
    unit: str = ""  # of the total at a bar's end
    scale: float = 1
    keeps_zeros: bool = False  # a part that is zero in every bar still has its entry in the key

    def stack(self, sample: Sample) -> dict[str, float]:
        means = {name: sample.mean(metric) for name, metric in self.parts.items()}
        return {name: mean * self.scale for name, mean in means.items() if mean is not None}


@dataclass(frozen=True)
class BarFigure:
    kind: str
    title: str
    caption: str
    panels: Sequence[Panel]
    # Each command has its own axis, so that a long program does not flatten a short one's bars.
    axis_per_command: bool = False


WAKEUP_PARTS = {"other wake-ups" if k == "other" else k: f"{k}_wakeups_per_frame" for k in WAKEUPS}
EXTRA_PARTS = {
    "acknowledgements": "ack_percent",
    "negative ones": "nack_percent",
    "probes": "probe_percent",
    "resends": "retransmitted_percent",
}
CAUSE_PARTS = {cause: f"traffic_{cause}" for cause in CAUSES}
LINK_PARTS = {f"link {number}": f"link{number}_tx_bytes" for number in range(MOST_LINKS)}

CRITICAL_PATH = BarFigure(
    "path",
    "Critical path",
    "What the chain of events that sets the run's length consists of. A bar ends with its seconds.",
    [Panel("seconds", {part: f"path_{part}" for part in PATH_PARTS}, unit=" s")],
    axis_per_command=True,
)
NETWORK_FIGURES = (
    BarFigure(
        "utilisation",
        "Link utilisation",
        "The busiest link of any node, in its busier direction, as a mean over the timed part and "
        "with headers. Only a link with a set rate has a share.",
        [
            Panel("share of its rate (%)", {"": "link_utilisation_percent"}),
            Panel("MB/s", {"": "busiest_link_mb_per_s"}),
        ],
    ),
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
            Panel("wake-ups a data frame", WAKEUP_PARTS),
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
    [
        Panel(
            "share of the bytes (%)",
            LINK_PARTS,
            shares=True,
            unit=" MB",
            scale=1e-6,
            keeps_zeros=True,
        )
    ],
)


def _breakdown(samples: Sequence[Sample]) -> BarFigure:
    parts = {name.replace("_", " "): f"time_{name}" for s in samples for name in s.accounts}
    return BarFigure(
        "breakdown",
        "Time breakdown",
        "Where a worker's time goes in the timed part. A bar ends with its seconds.",
        [Panel("seconds a worker", parts, unit=" s")],
        axis_per_command=True,
    )


def bar_figures(samples: Sequence[Sample], look: Look = PAGE) -> Iterator[Chart]:
    names = dict(zip(samples, labels.row_labels(samples), strict=True))
    programs = [sample for sample in samples if not sample.sizes]
    networked = [sample for sample in samples if sample.mean("net_data_frames")]
    for figure, chosen in [
        (_breakdown(programs), programs),
        (CRITICAL_PATH, programs),
        *((figure, [s for s in networked if not s.sizes]) for figure in NETWORK_FIGURES),
        (LINK_BALANCE, [sample for sample in networked if sample.values("link1_tx_bytes")]),
    ]:
        # A column has room for only one panel.
        alone = look.paper and len(figure.panels) > 1
        for panels in [[panel] for panel in figure.panels] if alone else [list(figure.panels)]:
            rows = [sample for sample in chosen if any(panel.stack(sample) for panel in panels)]
            kind = f"{figure.kind} {panels[0].title}" if alone else figure.kind
            for page in _pages(rows, MOST_ROWS_IN_PAPER if look.paper else MOST_ROWS):
                if shown := _without_zeros(panels, page):
                    yield _chart(figure, kind, shown, {s: names[s] for s in page}, look)


def _without_zeros(panels: Sequence[Panel], samples: Sequence[Sample]) -> list[Panel]:
    """Leaves out each panel and each part that is zero in all the samples."""
    shown = []
    for panel in panels:
        used = {part for sample in samples for part, value in panel.stack(sample).items() if value}
        parts = {k: v for k, v in panel.parts.items() if k in used or panel.keeps_zeros}
        shown += [replace(panel, parts=parts)] if used else []
    return shown


def _pages(rows: Sequence[Sample], size: int) -> list[list[Sample]]:
    """A command's rows stay together, if they fit on one page."""
    filled: list[list[Sample]] = []
    for group in by_command(rows):
        for part in pages(group, size):
            if not filled or len(filled[-1]) + len(part) > size:
                filled.append([])
            filled[-1] += part
    return filled


def _chart(
    figure: BarFigure, kind: str, panels: Sequence[Panel], rows: Mapping[Sample, str], look: Look
) -> Chart:
    samples = list(rows)
    present = {part for panel in panels for sample in samples for part in panel.stack(sample)}
    parts = [part for panel in panels for part in panel.parts if part and part in present]
    order = [part for panel in figure.panels for part in panel.parts if part]
    styles = {part: look.part(part, order.index(part)) for part in parts}
    keys = [(Patch(**style), part) for part, style in styles.items()]
    styles[""] = look.fill(0) | {"facecolor": TOTAL}
    texts = {s: f"{look.text(rows[s], 0.47)} {labels.marks(s)}".strip() for s in samples}
    lines = max(text.count("\n") + 1 for text in texts.values())
    row_height = (0.04 if look.paper else 0.09) + look.font_size / 63 * lines
    groups = by_command(samples)
    if not figure.axis_per_command or len(groups) == len(samples):
        groups = [samples]
    canvas = Canvas(row_height * len(samples) + 0.25 + 0.3 * len(groups), samples, keys, look)
    cells = canvas.grid(len(groups) * len(panels), len(panels), list(map(len, groups)))
    for at, axes in enumerate(cells):
        group, panel = groups[at // len(panels)], panels[at % len(panels)]
        _draw_panel(axes, panel, group, styles, look)
        axes.set_yticks(range(len(group)), [texts[s] if panel is panels[0] else "" for s in group])
        if group is not groups[-1]:
            axes.set_xlabel("")
    data: list[Json] = [
        {"point": rows[sample], "metric": panel.parts[part], "value": value / panel.scale}
        | {"marks": labels.marks(sample)}
        for panel in panels
        for sample in samples
        for part, value in panel.stack(sample).items()
    ]
    return canvas.chart(kind, figure.title, figure.caption, data)


def _draw_panel(
    axes: Axes,
    panel: Panel,
    samples: Sequence[Sample],
    styles: Mapping[str, dict[str, Any]],
    look: Look,
) -> None:
    longest = 0.0
    for row, stack in enumerate(map(panel.stack, samples)):
        if not stack:
            continue
        total = sum(stack.values())
        end = 0.0
        for part, value in stack.items():
            length = 100 * value / total if panel.shares and total else value
            axes.barh(row, length, left=end, height=0.74, **styles[part])
            end += length
        text = rounded(total) + panel.unit
        axes.annotate(text, (end, row), (3, 0), textcoords="offset points", va="center", size=7)
        longest = max(longest, end)
    if panel.shares:
        axes.set(xlim=(0, 112), xticks=range(0, 101, 50 if look.paper else 25))
    else:
        axes.set_xlim(0, (1.2 if panel.unit else 1.35) * longest or 1)
        axes.xaxis.set_major_locator(MaxNLocator(3))
    axes.set(ylim=(len(samples) - 0.5, -0.5), xlabel=look.name(panel.title))
    axes.tick_params(axis="y", length=0)
    axes.grid(True, axis="x")
