"""How a figure is set: for the report's page, or for a column of a paper that may print in grey."""

import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .colours import part_colour
from .common import printable
from .paths import short_path

# Okabe and Ito's colours, which people with any common colour blindness tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#333333", "#b8ab2e")
MARKERS = "osD^vP<X>"
DASHES = ("-", "--", "-.", ":")
HATCHES = ("", "////", "....", "xxxx")
# Each differs from all the others in its grey or its hatching, and from the next in its grey.
GREY_FILLS = (
    ("0.82", ""),
    ("0.2", ""),
    ("1", "//////"),
    ("0.55", ""),
    ("1", "......"),
    ("0.7", "\\\\\\\\\\\\"),
    ("1", ""),
    ("0.85", "xxxxxx"),
)


@dataclass(frozen=True)
class Look:
    width: float = 9.0  # inches
    paper: bool = False
    names: Mapping[str, str] = field(default_factory=dict)  # the user's labels, for ours
    renamed: set[str] = field(default_factory=set)  # those of ours that were met

    @property
    def font_size(self) -> float:
        return 7.5 if self.paper else 8.5

    @property
    def most_columns(self) -> int:
        return max(1, min(4, int(self.width / 1.6)))

    @property
    def most_panels(self) -> int:
        return 4 * self.most_columns if self.paper else 12

    def letters(self, share: float = 1) -> int:
        """How many fit into that share of the width."""
        return max(8, int(share * self.width * 113 / self.font_size))

    def name(self, text: str) -> str:
        """`text`, with the user's labels in place of whole words or phrases of ours."""

        # The user may name a path in full, although the figures shorten it.
        written = {" ".join(map(short_path, name.split(" "))): name for name in self.names}
        written |= {name: name for name in self.names}

        def label(found: re.Match[str]) -> str:
            self.renamed.add(written[found[0]])
            return printable(self.names[written[found[0]]])

        if not self.names:
            return text
        ours = "|".join(map(re.escape, sorted(written, key=len, reverse=True)))
        parts = re.sub(rf"(?<![^\s,])(?:{ours})(?![^\s,])", label, text).split(", ")
        return ", ".join(filter(None, map(str.strip, parts)))

    def text(self, text: str, share: float = 1) -> str:
        return wrapped(self.name(text), self.letters(share))

    def line(self, number: int) -> dict[str, Any]:
        turn = number if self.paper else number // len(COLOURS)
        return {
            "color": COLOURS[number % len(COLOURS)],
            "marker": MARKERS[number % len(MARKERS)],
            "linestyle": DASHES[turn % len(DASHES)],
            "markersize": 3.5 if self.paper else 4.5,
            "linewidth": 1 if self.paper else 1.3,
        }

    def fill(self, number: int) -> dict[str, Any]:
        turn, place = divmod(number, len(COLOURS))
        if not self.paper:
            hatch = HATCHES[turn % len(HATCHES)]
            return {"facecolor": COLOURS[place], "hatch": hatch, "edgecolor": "white", "lw": 0.3}
        grey, hatch = GREY_FILLS[place]
        hatch += ("", "----", "||||", "oo")[turn % 4]
        return {"facecolor": grey, "hatch": hatch, "edgecolor": "black", "lw": 0.4}

    def part(self, name: str, number: int) -> dict[str, Any]:
        """For a part of a bar. On the page its name sets its colour, in whichever figure it is."""
        return self.fill(number) if self.paper else self.fill(0) | part_colour(name)


PAGE = Look()


def wrapped(text: str, columns: int) -> str:
    return textwrap.fill(text, columns, max_lines=6, break_on_hyphens=False, placeholder=" …")
