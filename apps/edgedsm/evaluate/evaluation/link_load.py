"""How busy a run's busiest link was."""

import re

from .common import Json

BITS = {"g": 1e9, "m": 1e6}


def _rates(links: str) -> list[float]:
    """Bits a second for each link of a checked `--links`, and zero for one without a limit."""
    found = re.findall(
        r"(?:^|,)(?:(\d\d?)x)?(?:max|(\d*\.?\d+(?:e\d)?)([gm]))(?=,|$)", links.lower()
    )
    return [
        float(number) * BITS[unit] if unit else 0
        for count, number, unit in found
        for _ in range(int(count or 1))
    ]


def link_load(stats: Json) -> dict[str, float]:
    """Of the busier direction of one node's link, as a mean over the timed part."""
    rates = _rates(stats["config"].get("links") or "")
    loads = [
        (number, max(link["tx_bytes"], link.get("rx_bytes", 0)) / stats["roi_seconds"])
        for node in stats["nodes"]
        for number, link in enumerate(node.get("roi", {}).get("links", []))
    ]
    shares = [800 * load / rates[at] for at, load in loads if at < len(rates) and rates[at]]
    found = {"busiest_link_mb_per_s": max(load for _, load in loads) / 1e6} if loads else {}
    return found | ({"link_utilisation_percent": max(shares)} if shares else {})
