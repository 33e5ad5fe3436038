"""Stands in for `edgedsm settings` and `edgedsm run`, and adds each run to `log` beside it."""

import json
import sys
from pathlib import Path

from sweeps import projected

PREFIX = Path(sys.argv[0]).parents[1]
NAMES = ("virtual-time", "cpu-speed", "cores", "machine", "delay", "reference", "slack-us")
DEFAULTS = {"nodes": "2", "threads": "1"} | dict.fromkeys(NAMES, "")


def main(subcommand, *words):
    end = words.index("--") if words else 0
    given = dict(word[2:].split("=", 1) for word in words[:end])
    command = list(words[end + 1 :])
    if subcommand == "settings":
        print(*(f"{name}={value}" for name, value in (DEFAULTS | given).items()), sep="\n")
        if command:
            print(
                f"\n{PREFIX}/libexec/edgedsm/{command[0]}"
                if command[0] == "fft"
                else f"\n{command[0]}"
            )
        return 0
    with open(PREFIX / "log", "a") as log:
        print(json.dumps(given | {"command": command, "input": sys.stdin.read()}), file=log)
    if (PREFIX / "broken").exists() and given["nodes"] == "1":
        return 3
    Path(given["stats"]).write_text(json.dumps(projected(1, int(given["nodes"]))))
    return 0
