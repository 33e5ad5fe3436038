"""Stands in for `edgedsm settings` and `edgedsm run`, with times that follow from arithmetic.

A program computes for 2 s on this processor and shares that evenly; on several nodes a quarter of
its time goes to waiting. Radix fails on 8 nodes, and on 2 nodes half the computing is not counted.
Each run adds a line to `log`, beside the command.
"""

import json
import sys
from pathlib import Path

from sweeps import projected

PREFIX = Path(sys.argv[0]).parents[1]
DEFAULTS = {"nodes": "2", "net": "", "virtual-time": "off", "cpu-speed": "1", "delay": "0us"}
DEFAULTS |= {"runs": "auto", "threads": "1", "slack-us": "0", "reference": ""}


def main(subcommand, *words):
    end = words.index("--") if words else 0
    settings = DEFAULTS | dict(word[2:].split("=", 1) for word in words[:end])
    if subcommand == "settings":
        print(*(f"{name}={value}" for name, value in settings.items()), sep="\n")
        print(f"\n{PREFIX}/libexec/edgedsm/program\n" if words else "", end="")
        return 0
    nodes, speed = int(settings["nodes"]), float(settings["cpu-speed"])
    failed = (words[end + 1], nodes) == ("radix", 8)
    stats = projected(2 / speed / nodes / (0.75 if nodes > 1 else 1), nodes, speed, not failed)
    for node in stats["nodes"]:
        node["time"]["compute"] = (1 if nodes == 2 else 2) / speed / nodes
    Path(settings["stats"]).write_text(json.dumps(stats))
    with open(PREFIX / "log", "a") as log:
        print(*words, file=log)
    return int(failed)
