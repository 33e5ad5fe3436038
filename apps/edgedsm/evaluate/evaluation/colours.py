"""The colour of each thing that a bar on the page can show. No curve or series has one of these."""

import colorsys
import zlib
from typing import Any

# Names in one row mean the same thing in different figures.
MEANINGS = {
    ("compute",): "#332288",
    ("data", "misses", "page", "page misses"): "#ddcc77",
    ("lock", "locks", "lock waits"): "#cc3344",
    ("barrier", "barriers"): "#88ddcc",
    ("protocol",): "#117733",
    ("traps",): "#aa4499",
    ("serving",): "#aacc44",
    ("preempted",): "#663300",
    ("serial",): "#ffaabb",
    ("atomics",): "#882255",
    ("condition",): "#ff7700",
    ("calls",): "#9988ee",
    ("idle",): "#dddddd",
    ("wire",): "#ee8866",
    ("diff",): "#997700",
    ("notice",): "#225555",
    ("other",): "#bbbbbb",
    ("acknowledgements",): "#bbccee",
    ("negative ones",): "#663333",
    ("probes",): "#ccddaa",
    ("resends",): "#ee3377",
    ("receive",): "#6644aa",
    ("send",): "#eebb99",
    ("other wake-ups",): "#446622",
}
COLOUR_OF = {name: colour for names, colour in MEANINGS.items() for name in names}
# A bar with no parts has the grey of a total, and links have shades of slate.
TOTAL = "#8a8f98"
LINKS = ("#34495e", "#a9bccf", "#5d7a96", "#d3dde7")


def part_colour(name: str) -> dict[str, Any]:
    if name in COLOUR_OF:
        return {"facecolor": COLOUR_OF[name]}
    if name.startswith("link ") and name[5:].isdecimal():
        turn, place = divmod(int(name[5:]), len(LINKS))
        return {"facecolor": LINKS[place], "hatch": ("", "////", "....", "xxxx")[turn % 4]}
    # An account of a later release gets its hue from its name, so it is the same in every figure.
    hue = zlib.crc32(name.encode(errors="replace")) % 360 / 360
    return {"facecolor": colorsys.hls_to_rgb(hue, 0.45, 0.6), "hatch": "\\\\\\\\"}
